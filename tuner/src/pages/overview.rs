//! The first page: four answers at a glance, what needs attention, what each cluster has gained, and the latest sweeps.

use maud::{Markup, html};
use ringtune_core::text::counted;

use super::glance::Glance;
use super::parts::{self, Tone, badge, cluster_link, notice, revision_link, speedup, sweep_link};
use super::{Page, Site, format, sweeps};
use crate::ProfileFigures;
use crate::overview::ClusterOverview;
use crate::store::{Counter, Published, SweepEntry};

/// As in the alert rules: long enough to outlast a weekend.
const RECENT_SECONDS: f64 = 3.0 * 86_400.0;

/// The page's parts. Clusters are added one by one, so that memory never holds the profiles of all.
pub(crate) struct OverviewPage {
    glance: Glance,
    notices: Vec<(Tone, Markup)>,
    cards: Vec<Markup>,
    unpublished: Vec<String>,
}

impl OverviewPage {
    pub(crate) fn new(glance: Glance) -> Self {
        Self { glance, notices: Vec::new(), cards: Vec::new(), unpublished: Vec::new() }
    }

    pub(crate) fn add(&mut self, site: &Site, overview: &ClusterOverview, now: i64) {
        let cluster = &overview.activity.cluster;
        self.notices.extend(notices(site, overview, now));
        for profile in overview.stale_profiles() {
            self.glance.add_stale(site, &cluster.name, profile);
        }
        if cluster.latest_revision == 0 {
            return self.unpublished.push(cluster.name.clone());
        }
        self.cards.push(html! {
            section.card {
                header {
                    h2 { (cluster_link(site, &cluster.name)) }
                    span.muted {
                        (revision_link(site, &cluster.name, cluster.current_revision))
                        @if let Some(summary) = &overview.current.summary { ", published " (format::timestamp(summary.created_at)) }
                    }
                }
                (shapes(site, overview, &overview.current, &overview.figures))
            }
        });
    }

    pub(crate) fn page(self, site: &Site, latest: &[SweepEntry]) -> Page {
        let body = html! {
            @if latest.is_empty() && self.glance.is_empty() {
                (sweeps::first_steps(site, "Nothing is tuned yet", None))
            } @else {
                (parts::heading(&[], "Overview", "What needs attention, what new jobs get, and how much faster than the default that is."))
                (self.glance.panels(site))
                (by_severity(self.notices))
                @for card in self.cards { (card) }
                @if !self.unpublished.is_empty() {
                    p.card.muted {
                        "Nothing is published yet for "
                        @for (index, name) in self.unpublished.iter().enumerate() { @if index > 0 { ", " } (cluster_link(site, name)) }
                        ". That takes a sweep that succeeds, or an import with a confirmed gain."
                    }
                }
                section.card {
                    header { h2 { "Latest sweeps" } (site.link("sweeps", "All sweeps")) }
                    (sweeps::table(site, latest))
                }
            }
        };
        Page { title: "Overview".into(), section: "", refresh: Some(sweeps::refresh(latest)), body }
    }
}

/// The profiles of one of the cluster's revisions, with their `figures`.
pub(super) fn shapes(
    site: &Site,
    overview: &ClusterOverview,
    published: &Published,
    figures: &[ProfileFigures],
) -> Markup {
    if published.profiles.is_empty() {
        return html! { p.muted { "There are no profiles, so every job runs with its defaults." } };
    }
    let cluster = &overview.activity.cluster;
    let (name, is_current) = (&cluster.name, published.number() == cluster.current_revision);
    let mut profiles: Vec<_> = published.profiles.iter().zip(figures).collect();
    profiles.sort_by_key(|(profile, _)| (profile.backend, profile.nodes, profile.ranks));
    let rows = html! {
        @for (profile, figures) in profiles {
            tr {
                td.name {
                    (site.link(&format!("clusters/{name}/profile?{}", parts::profile_query(profile)), format::shape(profile.shape())))
                    @if is_current && figures.is_first && overview.is_stale(profile) { " " (badge(Tone::Warn, "Stale")) }
                    small { (format::hardware(profile.fingerprint.as_ref())) }
                    @for workload in profile.buckets.keys() {
                        small {
                            "Steps of " (workload) ": "
                            @if let Some(gain) = figures.gain.workloads.get(workload) { (speedup(Some(*gain))) } @else { "the default is best" }
                        }
                    }
                }
                td.number { (parts::gain(figures.gain.sizes, |gain| gain.mean)) }
                td.number.wide { (parts::gain(figures.gain.sizes, |gain| gain.best)) }
                td.number.wide { (figures.rules) }
                td { (parts::trend(figures.trend)) }
                td.wide {
                    @if let Some((sweep, time)) = figures.sweep.as_ref().zip(figures.measured_at) {
                        (site.link(&format!("sweeps/{sweep}"), format::timestamp(time)))
                    } @else { (parts::nothing()) }
                }
            }
        }
    };
    parts::table("Profiles", &["Shape", "#Mean speedup", "#~Best", "#~Rules", "Trend", "~Measured"], rows)
}

pub(super) fn by_severity(mut notices: Vec<(Tone, Markup)>) -> Markup {
    notices.sort_by_key(|(tone, _)| *tone);
    html! { @for (_, notice) in notices { (notice) } }
}

/// What someone should look at in one cluster.
pub(super) fn notices(site: &Site, overview: &ClusterOverview, now: i64) -> Vec<(Tone, Markup)> {
    let (mut found, ClusterOverview { activity, current, summaries, .. }) = (Vec::new(), overview);
    let cluster = &activity.cluster.name;
    let mut add = |tone, title: &str, advice: Markup| {
        found.push((tone, notice(tone, html! { (cluster_link(site, cluster)) ": " (title) }, advice)));
    };
    for own in summaries.chunk_by(|one, next| one.shape == next.shape) {
        let slower: Vec<_> =
            own.iter().filter(|one| one.trend.is_some_and(|trend| trend.slower > 0)).collect();
        if let Some(first) = slower.first() {
            let names = Vec::from_iter(slower.iter().map(|one| one.collective.name())).join(", ");
            let advice = html! { (format::shape(first.shape)) ". Sweep " (sweep_link(site, &first.sweep)) " lists the sizes, and what changed." };
            match current.origins.iter().any(|origin| origin.sweep == first.sweep) {
                true => add(Tone::Bad, &format!("{names} became slower"), advice),
                // It was rolled back or held. The cause may still be in the cluster.
                false => {
                    add(Tone::Info, &format!("a sweep that jobs do not use measured {names} slower"), advice)
                }
            }
        }
    }
    let its_sweeps = site.link(&format!("sweeps?cluster={cluster}"), "its sweeps");
    for (counter, value) in &activity.counters {
        let (when, is_recent) = (format::timestamp(*value as i64), now as f64 - value < RECENT_SECONDS);
        match counter {
            Counter::WrongAt if is_recent => {
                let advice = html! { "Seen " (when) ". The setting is disqualified, but jobs may use it by default. See " (its_sweeps) "." };
                add(Tone::Bad, "a collective gave a wrong result", advice);
            }
            Counter::FailedAt(shape) if is_recent => {
                let advice =
                    html! { (format::shape(*shape)) ", " (when) ". The cause is among " (its_sweeps) "." };
                add(Tone::Bad, "the latest sweep failed", advice);
            }
            Counter::SlowLinks(shape) if *value > 0.0 => {
                let advice = html! { (format::shape(*shape)) ". The latest of " (its_sweeps) " names them." };
                add(Tone::Warn, "some nodes or links are slow", advice);
            }
            _ => {}
        }
    }
    for profile in overview.stale_profiles() {
        let advice = html! { (format::shape(profile.shape())) ". " (parts::STALE_ADVICE) };
        add(Tone::Warn, "a profile is stale", advice);
    }
    if let Some(newest) = activity.unapproved.last() {
        let advice =
            html! { "No job gets " (revision_link(site, cluster, *newest)) " until it is approved." };
        add(Tone::Info, &format!("{} to approve", counted(activity.unapproved.len(), "revision")), advice);
    }
    found
}
