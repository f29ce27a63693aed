//! The first page: what needs attention, what each cluster has gained, and the latest sweeps.

use maud::{Markup, html};
use ringtune_core::Cluster;

use super::parts::{self, Tone, badge, cluster_link, notice, revision_link, speedup, sweep_link};
use super::{Page, Site, format, sweeps};
use crate::store::{Overview, Published, SweepEntry, Tally};

/// As in the alert rules: long enough to outlast a weekend.
const RECENT_SECONDS: f64 = 3.0 * 86_400.0;

pub(crate) fn page(site: &Site, overview: &Overview, latest: &[SweepEntry], now: i64) -> Page {
    let mut unpublished = overview.cluster_names();
    unpublished.retain(|name| overview.clusters.iter().all(|(cluster, _)| cluster.name != *name));
    let body = html! {
        @if overview.clusters.is_empty() && latest.is_empty() {
            (sweeps::first_steps("Nothing is tuned yet"))
        } @else {
            (parts::heading(&[], "Clusters", "What new jobs get, and how much faster than the default it is."))
            (attention(site, overview, None, now))
            @for (cluster, current) in &overview.clusters {
                section.card {
                    header {
                        h2 { (cluster_link(site, &cluster.name)) }
                        span.muted {
                            (revision_link(site, &cluster.name, cluster.current_revision))
                            @if let Some(summary) = &current.summary { ", published " (format::moment(summary.created_at)) }
                        }
                    }
                    (shapes(site, overview, cluster, current))
                }
            }
            @if !unpublished.is_empty() {
                p.card.muted {
                    "Nothing is published yet for "
                    @for (index, name) in unpublished.iter().enumerate() { @if index > 0 { ", " } (cluster_link(site, name)) }
                    ". That takes a sweep that succeeds, or an import with a confirmed gain."
                }
            }
            section.card {
                header { h2 { "Latest sweeps" } (site.link("sweeps", "All sweeps")) }
                (sweeps::table(site, latest))
            }
        }
    };
    Page { title: "Clusters".into(), section: "", refresh: Some(sweeps::refresh(latest)), body }
}

/// The profiles of one of `cluster`'s revisions.
pub(super) fn shapes(site: &Site, overview: &Overview, cluster: &Cluster, published: &Published) -> Markup {
    if published.profiles.is_empty() {
        return html! { p.muted { "This revision has no profiles, so every job runs with its defaults." } };
    }
    let (name, is_current) = (&cluster.name, published.number() == cluster.current_revision);
    let mut profiles: Vec<_> = published.profiles.iter().collect();
    profiles.sort_by_key(|profile| (profile.backend, profile.nodes, profile.ranks));
    let rows = html! {
        @for profile in profiles {
            @let (gain, is_in_use) = (published.gain_of(profile), is_current && published.is_newest(profile));
            tr {
                td.name {
                    (site.link(&format!("clusters/{name}/profile?{}", parts::profile_query(profile)), format::shape(profile.shape())))
                    @if is_in_use && overview.is_stale(name, published, profile) { " " (badge(Tone::Warn, "Stale")) }
                    small { (format::hardware(profile.fingerprint.as_ref())) }
                    @for (workload, buckets) in &profile.buckets { small { "Steps of " (workload) ": " (speedup(buckets.speedup)) } }
                }
                td.number { (speedup(gain.map(|gain| gain.mean))) }
                td.number.wide { (speedup(gain.map(|gain| gain.best))) }
                td.number.wide { (profile.rules.len()) }
                td { (parts::trend(overview.trend(name, profile.shape()).filter(|_| is_in_use))) }
                td.wide {
                    @if let Some(origin) = published.latest_origin_of(profile) {
                        (site.link(&format!("sweeps/{}", origin.sweep), format::moment(origin.measured_at)))
                    } @else { (parts::nothing()) }
                }
            }
        }
    };
    parts::table("Profiles", &["Shape", "#Mean speedup", "#~Best", "#~Rules", "Trend", "~Measured"], rows)
}

/// What someone should look at, in one cluster or in all. The gravest comes first.
pub(super) fn attention(site: &Site, overview: &Overview, only: Option<&str>, now: i64) -> Markup {
    let mut found = Vec::new();
    let mut add = |tone, cluster: &str, title: String, advice: Markup| {
        if only.is_none_or(|only| only == cluster) {
            found.push((tone, notice(tone, html! { (cluster_link(site, cluster)) ": " (title) }, advice)));
        }
    };
    for own in
        overview.standings.chunk_by(|one, next| (&one.cluster, one.shape) == (&next.cluster, next.shape))
    {
        let slower: Vec<_> =
            own.iter().filter(|one| one.trend.is_some_and(|trend| trend.slower > 0)).collect();
        if let Some(first) = slower.first() {
            let names = Vec::from_iter(slower.iter().map(|one| one.collective.name())).join(", ");
            let advice = html! { (format::shape(first.shape)) ". Sweep " (sweep_link(site, &first.sweep)) " lists the sizes, and what changed." };
            add(Tone::Bad, &first.cluster, format!("{names} became slower"), advice);
        }
    }
    for (cluster, tally, value) in overview.tallies.iter() {
        let its_sweeps = site.link(&format!("sweeps?cluster={cluster}"), "its sweeps");
        let (when, is_recent) = (format::moment(value as i64), now as f64 - value < RECENT_SECONDS);
        match tally {
            Tally::WrongAt if is_recent => {
                let advice = html! { "Seen " (when) ". The setting is barred, but jobs may use it by default. See " (its_sweeps) "." };
                add(Tone::Bad, cluster, "a collective gave a wrong result".into(), advice);
            }
            Tally::FailedAt(shape) if is_recent => {
                let advice =
                    html! { (format::shape(*shape)) ", " (when) ". The cause is among " (its_sweeps) "." };
                add(Tone::Bad, cluster, "the latest sweep failed".into(), advice);
            }
            Tally::SlowLinks(shape) if value > 0.0 => {
                let advice = html! { (format::shape(*shape)) ". The latest of " (its_sweeps) " names them." };
                add(Tone::Warn, cluster, "some nodes or links are slow".into(), advice);
            }
            _ => {}
        }
    }
    for (Cluster { name, .. }, current) in &overview.clusters {
        let is_stale = |profile: &&_| current.is_newest(profile) && overview.is_stale(name, current, profile);
        for profile in current.profiles.iter().filter(is_stale) {
            let advice = html! { (format::shape(profile.shape())) ". A job with another GPU model or NCCL was refused it. Sweep again in that job's image." };
            add(Tone::Warn, name, "a profile is stale".into(), advice);
        }
    }
    for waiting in overview.unapproved.chunk_by(|one, next| one.0 == next.0) {
        let (cluster, newest) = &waiting[waiting.len() - 1];
        let advice =
            html! { "No job gets " (revision_link(site, cluster, *newest)) " until it is approved." };
        add(Tone::Info, cluster, format!("{} to approve", format::count(waiting.len(), "revision")), advice);
    }
    found.sort_by_key(|(tone, _)| *tone);
    html! { @for (_, notice) in found { (notice) } }
}
