//! One job: what is wrong, who waits for whom, what its ranks do, and where its time goes.

use maud::{Markup, html};
use ringtune_api::{Finding, JobState, Severity};
use ringtune_core::text::counted;

use super::{labels, ranks, time_in_calls};
use crate::JobDetail;
use crate::job::is_pause;
use crate::pages::parts::{self, Tone, notice, snippet};
use crate::pages::{Page, Site, format};

/// A large job has hundreds, which the command fetches together.
const MAX_LINKED_DUMPS: usize = 32;

pub(crate) fn job_page(site: &Site, job: &JobDetail) -> Page {
    let JobDetail { summary, activity, usage, .. } = job;
    let cluster = &summary.cluster;
    let breadcrumbs = [site.link("jobs", "Jobs"), site.link(&format!("clusters/{cluster}/jobs"), cluster)];
    let about = html! {
        (labels::size(summary))
        @if let Some(number @ 1..) = activity.revision { " · " (parts::revision_link(site, cluster, number)) }
        " · started " (format::timestamp(summary.started_at))
        " · last report " (format::timestamp(summary.updated_at))
    };
    let body = html! {
        (parts::heading(&breadcrumbs, html! { span.id { (summary.id) } " " (labels::state(summary.state)) }, about))
        @if summary.state == JobState::Lost {
            (notice(Tone::Warn, "Its nodes have stopped reporting", "They did not say that the job had ended. This is what they told last."))
        } @else if activity.silent_nodes > 0 {
            (notice(Tone::Warn, format!("No reports from {}", counted(activity.silent_nodes, "node")), "Nothing is known of their ranks since."))
        }
        @for one in &summary.findings { (finding(one)) }
        (ranks::waits(&activity.waits))
        (ranks::timeline(job))
        (ranks::last_calls(job))
        (time_in_calls::tiles(site, cluster, usage))
        (time_in_calls::card(usage))
        (cleared(job))
        (dumps(site, job))
    };
    Page {
        title: summary.id.clone(),
        section: "jobs",
        refresh: Some(if summary.state.is_live() { 2 } else { 30 }),
        body,
    }
}

fn finding(finding: &Finding) -> Markup {
    let tone = match finding.severity {
        Severity::Error => Tone::Bad,
        _ if is_pause(finding) => Tone::Info,
        _ => Tone::Warn,
    };
    let body = html! {
        @if let Some(culprits) = finding.describe_culprits() {
            p { b { @if is_pause(finding) { "Awaited: " } @else { "At fault: " } } (culprits) }
        }
        p.log { code { (finding.code) } " · " (finding.evidence) }
        p { (finding.advice) }
    };
    notice(tone, &finding.summary, body)
}

fn cleared(job: &JobDetail) -> Markup {
    let rows = html! {
        @for past in job.cleared_findings() {
            tr {
                td.name { (past.finding.summary) small { code { (past.finding.code) } } }
                td { (format::timestamp(past.first_at)) }
                td.number.wide { (format::duration((past.last_at - past.first_at) as f64)) }
            }
        }
    };
    html! {
        @if job.cleared_findings().next().is_some() {
            section.card #earlier {
                header { h2 { "Earlier findings" } }
                (parts::table("Earlier findings", &["Finding", "Found", "#~Lasted"], rows))
            }
        }
    }
}

fn dumps(site: &Site, JobDetail { summary, dumps, .. }: &JobDetail) -> Markup {
    let id = shlex::try_quote(&summary.id).unwrap_or_default();
    let command = format!(
        "ringtune jobs --url \"$RINGTUNE_URL\" --cluster {} --dumps dumps -- {id} &&\nringtune doctor dumps",
        summary.cluster
    );
    html! {
        @if !dumps.is_empty() {
            section.card #dumps {
                header { h2 { "Flight-recorder dumps" } span.muted { (counted(dumps.len(), "file")) ", " (format::size(dumps.iter().map(|dump| dump.bytes).sum())) } }
                (snippet(&command))
                p.actions {
                    @for dump in dumps.iter().take(MAX_LINKED_DUMPS) {
                        (site.link(&format!("v1/{}/dumps/{}", labels::path(summary), dump.name), &dump.name))
                    }
                }
            }
        }
    }
}
