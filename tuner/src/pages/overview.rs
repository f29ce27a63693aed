//! The first page: what needs attention, what each cluster has gained, and the latest sweeps.

use maud::{Markup, html};
use ringtune_core::text::counted;

use super::parts::{self, Tone, badge, cluster_link, notice, revision_link, speedup, sweep_link};
use super::{Page, Site, format, sweeps};
use crate::overview::ClusterOverview;
use crate::store::{Counter, Published, SweepEntry};

/// As in the alert rules: long enough to outlast a weekend.
const RECENT_SECONDS: f64 = 3.0 * 86_400.0;

/// The page's parts. Clusters are added one by one, so that memory never holds the profiles of all.
#[derive(Default)]
pub(crate) struct OverviewPage {
    notices: Vec<(Tone, Markup)>,
    cards: Vec<Markup>,
    unpublished: Vec<String>,
}

impl OverviewPage {
    pub(crate) fn add(&mut self, site: &Site, overview: &ClusterOverview, now: i64) {
        let cluster = &overview.activity.cluster;
        self.notices.extend(notices(site, overview, now));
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
                (shapes(site, overview, &overview.current))
            }
        });
    }

    pub(crate) fn page(self, site: &Site, latest: &[SweepEntry]) -> Page {
        let body = html! {
            @if self.cards.is_empty() && latest.is_empty() {
                (sweeps::first_steps("Nothing is tuned yet"))
            } @else {
                (parts::heading(&[], "Clusters", "What new jobs get, and how much faster than the default it is."))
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
        Page { title: "Clusters".into(), section: "", refresh: Some(sweeps::refresh(latest)), body }
    }
}

/// The profiles of one of the cluster's revisions.
pub(super) fn shapes(site: &Site, overview: &ClusterOverview, published: &Published) -> Markup {
    if published.profiles.is_empty() {
        return html! { p.muted { "This revision has no profiles, so every job runs with its defaults." } };
    }
    let cluster = &overview.activity.cluster;
    let (name, is_current) = (&cluster.name, published.number() == cluster.current_revision);
    let mut profiles: Vec<_> = published.profiles.iter().collect();
    profiles.sort_by_key(|profile| (profile.backend, profile.nodes, profile.ranks));
    let rows = html! {
        @for profile in profiles {
            @let (gain, is_in_use) = (published.gain_of(profile), is_current && published.is_first(profile));
            tr {
                td.name {
                    (site.link(&format!("clusters/{name}/profile?{}", parts::profile_query(profile)), format::shape(profile.shape())))
                    @if is_in_use && overview.is_stale(profile) { " " (badge(Tone::Warn, "Stale")) }
                    small { (format::hardware(profile.fingerprint.as_ref())) }
                    @for (workload, buckets) in &profile.buckets { small { "Steps of " (workload) ": " (speedup(buckets.speedup)) } }
                }
                td.number { (speedup(gain.map(|gain| gain.mean))) }
                td.number.wide { (speedup(gain.map(|gain| gain.best))) }
                td.number.wide { (profile.rules.len()) }
                td { (parts::trend(overview.trend(profile.shape()).filter(|_| is_in_use))) }
                td.wide {
                    @if let Some(origin) = published.latest_origin_of(profile) {
                        (site.link(&format!("sweeps/{}", origin.sweep), format::timestamp(origin.measured_at)))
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
    let (mut found, ClusterOverview { activity, current, summaries }) = (Vec::new(), overview);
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
            add(Tone::Bad, &format!("{names} became slower"), advice);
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
    for profile in current.profiles.iter().filter(|one| current.is_first(one) && overview.is_stale(one)) {
        let advice = html! { (format::shape(profile.shape())) ". A job with another GPU model or NCCL was refused it. Sweep again in that job's image." };
        add(Tone::Warn, "a profile is stale", advice);
    }
    if let Some(newest) = activity.unapproved.last() {
        let advice =
            html! { "No job gets " (revision_link(site, cluster, *newest)) " until it is approved." };
        add(Tone::Info, &format!("{} to approve", counted(activity.unapproved.len(), "revision")), advice);
    }
    found
}
