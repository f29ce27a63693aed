//! Lists of sweeps.

use maud::{Markup, html};
use ringtune_api::{Phase, SweepGain, SweepStatus};

use super::parts::{self, Tone, cluster_link, snippet};
use super::{Page, Site, format};
use crate::store::SweepEntry;

/// `older` is the query of the next page, if there is one.
pub(crate) fn page(
    site: &Site,
    cluster: Option<&str>,
    entries: &[SweepEntry],
    older: Option<String>,
) -> Page {
    let title = cluster.map_or("Sweeps".into(), |cluster| format!("Sweeps of {cluster}"));
    let body = html! {
        @if entries.is_empty() {
            (first_steps(site, "No sweeps here", cluster))
        } @else {
            (parts::heading(&[], &title, "Each measures one shape of job, and publishes what it proves faster."))
            section.card {
                (table(site, entries))
                @if let Some(query) = older { p.actions { (site.link(&format!("sweeps?{query}"), "Older sweeps")) } }
            }
        }
    };
    Page { title, section: "sweeps", refresh: Some(refresh(entries)), body }
}

/// Seconds until a list is fetched again.
pub(super) fn refresh(entries: &[SweepEntry]) -> u32 {
    let is_active = |entry: &SweepEntry| matches!(entry.status.phase, Phase::Pending | Phase::Running);
    if entries.iter().any(is_active) { 2 } else { 10 }
}

pub(super) fn first_steps(site: &Site, title: &str, cluster: Option<&str>) -> Markup {
    let flag = cluster.map(|name| format!(" --cluster {name}")).unwrap_or_default();
    let sweep = format!(
        "kubectl apply -f - <<'EOF'\napiVersion: ringtune.dev/v1alpha1\nkind: Sweep\nmetadata: {{name: first}}\n\
         spec: {{cluster: {:?}, nodes: 2, ranksPerNode: 1}}\nEOF",
        cluster.unwrap_or("demo")
    );
    html! {
        div.empty {
            h1 { (title) }
            p { "A sweep measures a cluster and publishes its profile. It shows up here as soon as it starts." }
            h2 { "On the tuner's machine" }
            (snippet(&site.storage_command(&format!("tune{flag}"))))
            h2 { "On Kubernetes" }
            (snippet(&sweep))
            h2 { "From the output of nccl-tests" }
            (snippet(&site.storage_command(&format!("import results/*.log{flag}"))))
        }
    }
}

/// The kinds of problem that its page shows.
fn findings(sweep: &SweepStatus) -> impl Iterator<Item = &'static str> {
    let kinds = [
        ("Rejections", !sweep.rejected.is_empty()),
        ("Slow links", sweep.network.as_ref().is_some_and(|network| !network.slow.is_empty())),
        ("NCCL faults", sweep.findings.as_ref().is_some_and(|findings| !findings.is_empty())),
    ];
    kinds.into_iter().filter_map(|(kind, is_found)| is_found.then_some(kind))
}

/// The mean over sizes, and each workload's gain.
fn speedups(gain: &SweepGain) -> Markup {
    html! {
        @if gain.listed_sizes().is_some() || gain.workloads.is_empty() { div { (parts::gain(gain.sizes, |gain| gain.mean)) } }
        @for (name, speedup) in &gain.workloads { div { (parts::speedup(Some(*speedup))) " " small.clipped { "steps of " (name) } } }
    }
}

pub(super) fn table(site: &Site, entries: &[SweepEntry]) -> Markup {
    if entries.is_empty() {
        return html! { p.muted { "None yet. " (site.link("sweeps", "Start one")) "." } };
    }
    let rows = html! {
        @for entry @ SweepEntry { status: sweep, .. } in entries {
            tr {
                td.name {
                    (site.link(&format!("sweeps/{}", sweep.id), parts::sweep_name(sweep)))
                    small { (parts::cluster_on_phone(&sweep.spec.cluster)) (format::shape(sweep.spec.shape())) }
                }
                td.wide { (cluster_link(site, &sweep.spec.cluster)) }
                td.badges {
                    (parts::phase(sweep))
                    @if !sweep.phase.has_ended() { " " (parts::progress(sweep)) }
                    @if entry.awaits_approval { " " (parts::badge(Tone::Info, "Awaits approval")) }
                    @for finding in findings(sweep) { " " (parts::badge(Tone::Warn, finding)) }
                    @if let Some(message) = &sweep.message { small.clipped title=(message) { (message) } }
                }
                td.number { (speedups(&sweep.gain())) }
                td.wide { (parts::trend(entry.trend())) }
                td.number.wide { (sweep.trials) }
                td.wide { (format::timestamp(entry.created_at)) }
            }
        }
    };
    parts::table(
        "Sweeps",
        &["Sweep", "~Cluster", "Phase", "#Speedup", "~Trend", "#~Trials", "~Started"],
        rows,
    )
}
