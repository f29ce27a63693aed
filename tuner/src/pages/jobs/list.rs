//! Lists of jobs. A cluster's also shows where its jobs' time goes, and what to sweep.

use maud::{Markup, html};
use ringtune_api::JobSummary;
use ringtune_core::text::counted;

use super::{labels, time_in_calls};
use crate::ClusterUsage;
use crate::pages::parts::{self, Tone, notice, snippet};
use crate::pages::{Page, Site, format};

const REFRESH_SECONDS: u32 = 5;

/// One page of a list of jobs.
#[derive(Clone, Copy)]
pub(crate) struct JobList<'a> {
    pub(crate) jobs: &'a [JobSummary],
    /// The offset of the next page, if there is one.
    pub(crate) next: Option<u32>,
}

/// `clusters` are those whose jobs have made calls lately.
pub(crate) fn all_page(site: &Site, list: JobList<'_>, clusters: &[String]) -> Page {
    let body = html! {
        @if list.jobs.is_empty() && clusters.is_empty() { (first_steps("local")) } @else {
            (parts::heading(&[], "Jobs", "The jobs that are watched, and those that were. Any that need attention come first."))
            @if !clusters.is_empty() {
                p.actions {
                    span.muted { "Where the time goes in:" }
                    @for name in clusters { (site.link(&format!("clusters/{name}/jobs"), name)) }
                }
            }
            section.card { (table(site, list, "jobs")) }
        }
    };
    Page { title: "Jobs".into(), section: "jobs", refresh: Some(REFRESH_SECONDS), body }
}

pub(crate) fn cluster_page(site: &Site, list: JobList<'_>, found: &ClusterUsage) -> Page {
    let ClusterUsage { cluster, days, usage, slow_rules, best_sweep, best_sweep_file } = found;
    let title = format!("Jobs of {cluster}");
    let body = html! {
        @if list.jobs.is_empty() && usage.sizes.is_empty() { (first_steps(cluster)) } @else {
            (parts::heading(&[site.link("jobs", "Jobs")], &title, format!("The figures are of the last {}.", counted(days, "day"))))
            @if !slow_rules.is_empty() {
                (notice(Tone::Warn, format!("{} slower in jobs than measured", counted(slow_rules.len(), "rule")), html! {
                    ul { @for slow in slow_rules { li { (slow) "." } } }
                    p { "The hardware may have changed, or the jobs' computation may get in the way. A sweep of these calls tells which." }
                }))
            }
            (time_in_calls::tiles(site, cluster, usage))
            section.card { header { h2 { "Jobs" } } (table(site, list, &format!("clusters/{cluster}/jobs"))) }
            (time_in_calls::card(usage))
            @if let Some((plan, file)) = best_sweep.as_ref().zip(best_sweep_file.as_ref()) {
                section.card #sweep {
                    header { h2 { "The sweep that would gain most" } }
                    p {
                        "Ranks spent " (format::duration(plan.uncovered_rank_seconds as f64))
                        " in these transfers with no measured setting, or under a slow rule. "
                        @if plan.nodes > 1 { "Start this on each of " (plan.nodes) " nodes, with " (parts::node_variables()) " set:" }
                    }
                    (snippet(&format!("ringtune tune /dev/stdin {} <<'EOF'\n{file}EOF", site.storage)))
                    details #sweep-on-kubernetes {
                        summary { "On Kubernetes" }
                        p.muted { "Add any settings that your pods need." }
                        (snippet(&format!("kubectl create -f - <<'EOF'\n{file}EOF")))
                    }
                }
            }
        }
    };
    Page { title, section: "jobs", refresh: Some(REFRESH_SECONDS), body }
}

fn first_steps(cluster: &str) -> Markup {
    html! {
        div.empty {
            h1 { "No jobs here" }
            p { "A watched job shows up here as soon as its ranks have started." }
            h2 { "On Kubernetes" }
            p { "Give the job this label:" }
            (snippet(&format!("ringtune.dev/cluster: {cluster:?}")))
            h2 { "Elsewhere" }
            p {
                "Start each node's command like this, with the same " code { "JOB_ID" } " and the job's token in "
                code { "RINGTUNE_JOB_TOKEN" } ". The tuner needs a " code { "RINGTUNE_TOKEN" } " to take reports."
            }
            (snippet(&format!("ringtune watch --url \"$RINGTUNE_URL\" --cluster {cluster} --job \"${{JOB_ID:-${{SLURM_JOB_ID:?give every node the same JOB_ID}}}}\" -- python train.py")))
        }
    }
}

fn table(site: &Site, JobList { jobs, next }: JobList<'_>, path: &str) -> Markup {
    let rows = html! {
        @for job in jobs {
            tr {
                td.name { (site.link(&labels::path(job), &job.id)) small { (parts::cluster_on_phone(&job.cluster)) (labels::size(job)) } }
                td.wide { (site.link(&format!("clusters/{}/jobs", job.cluster), &job.cluster)) }
                td.badges.cause {
                    (labels::state(job.state))
                    @if let Some(cause) = job.headline() { small { (cause) } }
                }
                td.wide { (format::timestamp(job.started_at)) }
                td.number.wide { (format::duration((job.updated_at - job.started_at) as f64)) }
            }
        }
    };
    html! {
        @if jobs.is_empty() { p.muted { "There are no more jobs. " (site.link(path, "Back to the first")) "." } }
        @else { (parts::table("Jobs", &["Job", "~Cluster", "State", "~Started", "#~Watched for"], rows)) }
        @if let Some(offset) = next { p.actions { (site.link(&format!("{path}?offset={offset}"), "More jobs")) } }
    }
}
