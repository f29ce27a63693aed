//! One sweep or import: the page, which is also the report.

mod findings;
mod heat_map;
mod links;
mod sizes;
mod workloads;

pub(super) use findings::rejection;
use maud::{Markup, html};
use ringtune_api::{Phase, Purpose, SweepStatus};
use ringtune_core::text::counted;
use ringtune_core::{Collective, Shape};
pub(super) use sizes::{choice, ran_as};

use super::parts::{self, Tone, cluster_link, notice, snippet, speedup, tile};
use super::{Page, Site, format};
use crate::Finished;
use crate::analysis::Curves;
use crate::store::SweepEntry;
use ringtune_search::link_matrix;

pub(crate) fn page(site: &Site, entry: &SweepEntry, history: &[Finished]) -> Page {
    let (sweep, matrix) = (&entry.status, link_matrix(history));
    let (spec, mut curves) = (&sweep.spec, Curves::all(sweep, history));
    curves.retain(|_, curves| !curves.default.is_empty() || !curves.algorithms.is_empty());
    let is_published = sweep.revision.is_some() && !entry.awaits_approval && !sweep.is_imported();
    let title =
        format!("{} {}", if sweep.is_imported() { "Import" } else { "Sweep" }, parts::sweep_name(sweep));
    let trainings = spec.trainings();
    let mut breadcrumbs = vec![cluster_link(site, &spec.cluster)];
    breadcrumbs.extend(sweep.revision.map(|number| parts::revision_link(site, &spec.cluster, number)));
    let summary = html! {
        (format::shape(spec.shape())) " · "
        @if sweep.fingerprint.is_some() { (format::hardware(sweep.fingerprint.as_ref())) " · " }
        (format::timestamp(entry.created_at))
    };
    let name = |(nodes, ranks, collective): (u32, u32, Collective)| match spec.has_groups() {
        true => (
            format!("{collective}-{ranks}-on-{nodes}"),
            format!("{collective} in groups of {ranks} on {}", counted(nodes, "node")),
        ),
        false => (collective.to_string(), collective.to_string()),
    };
    let body = html! {
        (parts::heading(&breadcrumbs, html! { (title) " " (parts::phase(sweep)) }, summary))
        (state(site, entry))
        @if entry.is_expired {
            (notice(Tone::Info, "Its samples have expired", "No live revision rests on it, so only its results are kept. Its charts lack the settings that lost."))
        }
        (tiles(entry))
        (findings::all(site, entry, history))
        nav.contents aria-label="On this page" {
            @for result in &sweep.workloads { a href={ "#" (workloads::id(result)) } { (result.name) } }
            @for (id, heading) in curves.keys().copied().map(name) { a href={ "#" (id) } { (heading) } }
            @if !matrix.links.is_empty() { a href="#links" { "Links" } }
            a href="#setup" { "Setup" }
            @if let Some(href) = site.href(&format!("v1/clusters/{}/report?sweep={}", spec.cluster, sweep.id)) {
                a.aside href=(href) download={ "ringtune-" (parts::sweep_name(sweep)) ".html" } { "Download as one file" }
            }
        }
        @for result in &sweep.workloads {
            section.card id=(workloads::id(result)) { (workloads::views(result, trainings.iter().find(|one| one.name == result.name), is_published)) }
        }
        @for (family @ (nodes, ranks, collective), curves) in &curves {
            @let ((id, heading), shape) = (name(*family), Shape { backend: spec.backend, nodes: *nodes, ranks: *ranks });
            section.card id=(id) {
                header { h2 { (heading) } }
                (sizes::CollectiveSection { site, sweep, is_published, shape, collective: *collective, curves, id: &id }.views())
            }
        }
        @if !matrix.links.is_empty() { section.card #links { (links::views(&matrix, sweep.network.as_ref())) } }
        section.card #setup { header { h2 { "Setup" } } (setup(sweep)) }
    };
    let refresh = (!sweep.phase.has_ended()).then(|| super::sweeps::refresh(std::slice::from_ref(entry)));
    Page { title, section: "sweeps", refresh, body }
}

/// What a sweep without results is doing, and what to do about it.
fn state(site: &Site, entry: &SweepEntry) -> Markup {
    let sweep @ SweepStatus { id, spec, .. } = &entry.status;
    let resume = html! {
        @if spec.nodes > 1 { p { "Start this on each node, with " (parts::node_variables()) " set:" } }
        (snippet(&format!("ringtune tune --resume {id} {}", site.storage)))
    };
    match sweep.phase {
        Phase::Succeeded if entry.awaits_approval => {
            let advice = html! {
                @if sweep.holds.is_empty() { p { "The sweep asked for that. To give the revision to jobs:" } } @else {
                    ul { @for reason in &sweep.holds { li { (reason) } } }
                    p { "Mend the cause and sweep again, or give the revision to jobs as it is:" }
                }
                (parts::writing_command(site, &format!("approve {} --cluster {}", sweep.revision.unwrap_or_default(), spec.cluster)))
            };
            notice(Tone::Warn, "Its revision is held for approval", advice)
        }
        Phase::Succeeded => html! {},
        Phase::Running => {
            let activity = match sweep.stage.map(|stage| stage.purpose) {
                Some(Purpose::Probe) => "Measuring the links",
                Some(Purpose::ScreenStep) => "Replaying workloads",
                Some(Purpose::Survey) => "Learning what the hardware offers",
                Some(Purpose::Confirm | Purpose::ConfirmEnv | Purpose::ConfirmStep | Purpose::Verify) => {
                    "Confirming the winners in fresh processes"
                }
                _ => "Searching",
            };
            notice(Tone::Info, activity, parts::progress(sweep))
        }
        Phase::Pending => {
            let advice = html! {
                p { "It starts once an agent has joined on " (counted(spec.nodes, "node")) ". On Kubernetes, "
                    code { "kubectl describe sweep" } " says what its pods wait for. Elsewhere:" }
                @if site.takes_writes {
                    @if spec.nodes > 1 { p { "Start this on each node, with " (parts::node_variables()) " set:" } }
                    (parts::writing_command(site, &format!("agent --sweep {id}")))
                } @else { (resume) }
            };
            notice(Tone::Info, "Waiting for its agents", advice)
        }
        Phase::Suspended => {
            let advice = html! {
                @if let Some(cause) = &sweep.message { p { "It has stopped, because " (cause) "." } }
                p { "Its trials are kept. On Kubernetes, " code { "kubectl describe sweep" } " says why it stopped, and whether it goes on. Elsewhere:" }
                (resume)
            };
            notice(Tone::Warn, "Stopped before its end", advice)
        }
        Phase::Failed => {
            let advice = html! {
                p { (sweep.message.as_deref().unwrap_or_default()) }
                p { "Jobs keep the revision that they had." @if !sweep.can_resume() { " Mend the cause, and start a new sweep." } }
            };
            notice(Tone::Bad, "It failed, and published nothing", advice)
        }
    }
}

fn tiles(entry: &SweepEntry) -> Markup {
    let sweep = &entry.status;
    let spent = match sweep.is_imported() {
        true => "one for each size of each run".into(),
        false => format!(
            "in {} on {}",
            format::duration(sweep.spent_seconds),
            counted(sweep.spec.shape().ranks, "rank")
        ),
    };
    let gain = sweep.gain();
    let best = sweep
        .results
        .iter()
        .filter(|result| result.gain() > 1.0)
        .max_by(|one, other| one.gain().total_cmp(&other.gain()));
    html! {
        div.tiles {
            @for (name, step) in &gain.workloads { (tile("Step speedup", speedup(Some(*step)), format!("of workload {name}"))) }
            @if let Some(sizes) = gain.listed_sizes() {
                (tile("Mean speedup", parts::gain(Some(sizes), |gain| gain.mean), format!("{} of {} faster", gain.faster, counted(sizes.sizes, "size"))))
                @let position = best.map(|best| format!("{} at {}", best.collective, format::size(best.bytes.0)));
                (tile("Best speedup", parts::gain(Some(sizes), |gain| gain.best), position.unwrap_or("no size was faster".into())))
            }
            @if let Some(trend) = entry.trend() {
                (tile("Since the sweep before", parts::trend(Some(trend)), format!("of {} compared", trend.compared)))
            }
            (tile("Trials", sweep.trials, spent))
            @if !sweep.phase.has_ended() {
                @let budget = f64::from(sweep.spec.budget());
                (tile("Budget left", format::duration((budget - sweep.spent_seconds).max(0.0)), format!("of {}; it may need less", format::duration(budget))))
            }
        }
    }
}

fn setup(sweep: &SweepStatus) -> Markup {
    let spec = &sweep.spec;
    // Workloads add sizes of their own.
    let measured = sweep.results.iter().map(|result| result.bytes);
    let (min, max) = measured.clone().min().zip(measured.max()).unwrap_or((spec.sizes.min, spec.sizes.max));
    let sizes = format::sizes(min.0, max.0);
    let own = [("id", sweep.id.clone()), ("datatype", spec.element_type().to_string()), ("sizes", sizes)];
    let image = spec.image.clone().map(|image| ("image", image));
    let attempts = (sweep.attempt > 1).then(|| ("attempts", sweep.attempt.to_string()));
    let found = sweep.fingerprint.iter().flat_map(|facts| parts::pairs(&facts.0));
    parts::facts(own.into_iter().chain(image).chain(attempts).chain(found))
}
