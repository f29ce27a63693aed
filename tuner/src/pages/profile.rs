//! One profile: its rules, what changed in it, and how a job gets it.

use maud::{Markup, html};
use ringtune_core::text::counted;
use ringtune_core::{Cluster, Profile, Rule};

use super::columns::{self, column};
use super::parts::{self, Tone, badge, cluster_link, revision_link, speedup, sweep_link, tile};
use super::{Page, Site, algorithm, changes, format, revision, snippets};
use crate::analysis::{describe_buckets, describe_order};
use crate::store::Published;
use crate::{ProfileChange, ProfileFigures};

pub(crate) struct ProfileView<'a> {
    pub(crate) cluster: &'a Cluster,
    pub(crate) published: &'a Published,
    pub(crate) profile: &'a Profile,
    pub(crate) figures: &'a ProfileFigures,
    /// Whether jobs with another GPU model or NCCL have been refused it.
    pub(crate) is_stale: bool,
    /// The profiles of the revision that this one was made from.
    pub(crate) earlier: &'a [Profile],
}

pub(crate) fn page(
    site: &Site,
    ProfileView { cluster, published, profile, figures, is_stale, earlier }: ProfileView<'_>,
) -> Page {
    let (name, title, gain) = (&cluster.name, format::shape(profile.shape()), figures.gain.sizes);
    let breadcrumbs =
        [site.link("", "Overview"), cluster_link(site, name), revision_link(site, name, published.number())];
    let mut facts: Vec<_> = profile.fingerprint.iter().flat_map(|facts| parts::pairs(&facts.0)).collect();
    facts.extend(profile.node_order.as_ref().map(|groups| ("nodeOrder", describe_order(groups))));
    facts.extend(profile.digest.clone().map(|digest| ("digest", digest)));
    let body = html! {
        (parts::heading(&breadcrumbs, &title, format::hardware(profile.fingerprint.as_ref())))
        (revision::state_notice(site, cluster, published))
        @if is_stale { (parts::notice(Tone::Warn, "It is stale", parts::STALE_ADVICE)) }
        div.tiles {
            @let sizes = gain.map(|gain| format!("geometric mean of {}", counted(gain.sizes, "size")));
            (tile("Mean speedup", parts::gain(gain, |gain| gain.mean), sizes.unwrap_or_default()))
            (tile("Best speedup", parts::gain(gain, |gain| gain.best), "over the default"))
            (tile("Rules", figures.rules, "other calls keep the default"))
            @if let Some((sweep, time)) = figures.sweep.as_ref().zip(figures.measured_at) {
                (tile("Measured", format::timestamp(time), html! { "by sweep " (sweep_link(site, sweep)) }))
            }
        }
        section.card #rules {
            header { h2 { "Rules" } }
            @if profile.rules.is_empty() {
                p.muted { "No setting was proved faster than the default for a single call." }
            } @else { (rules(site, name, profile)) }
            @if !profile.env.is_empty() { h3 { "Variables that they hold under" } (parts::facts(parts::pairs(&profile.env))) }
        }
        @if !profile.buckets.is_empty() { section.card #workloads { header { h2 { "Workloads" } } (workloads(profile)) } }
        section.card #changes { (changes_since_parent(site, name, published, profile, earlier)) }
        section.card #use { header { h2 { "Use it in a job" } } (snippets::for_jobs(site, cluster, published, profile)) }
        section.card { header { h2 { "Measured on" } } (parts::facts(facts)) }
    };
    Page { title: format!("{name}: {title}"), section: "", refresh: None, body }
}

fn workloads(profile: &Profile) -> Markup {
    let rows = &Vec::from_iter(&profile.buckets);
    let setting = |buckets| describe_buckets(buckets).unwrap_or("the default, since nothing beat it".into());
    columns::table(
        "Workloads",
        [
            column("Workload", rows, |(name, one)| {
                Some(html! { (name) small { (one.parallelism) " parallel" } })
            }),
            column("Setting", rows, |(_, one)| Some(setting(*one))),
            column("#Step speedup", rows, |(_, one)| one.speedup.map(|gain| speedup(Some(gain)))),
            column("#~95% interval", rows, |(_, one)| one.speedup_interval.map(format::interval)),
        ],
    )
}

fn rules(site: &Site, cluster: &str, profile: &Profile) -> Markup {
    let (query, rules) = (parts::profile_query(profile), &profile.rules);
    let calls = |rule: &Rule| {
        html! { (rule.collective) small { (parts::size_range(rule.min_bytes.0, rule.max_bytes.0)) } }
    };
    let setting = |rule: &Rule| {
        html! {
            (algorithm::link(site, profile.shape(), rule.collective, rule.algorithm, rule.candidate().to_string()))
            @if rule.unconfirmed { " " (badge(Tone::Warn, "Unconfirmed")) }
        }
    };
    let claim = |rule: &Rule| {
        let middle = (u128::from(rule.min_bytes.0) * u128::from(rule.max_bytes.0)).isqrt();
        let evidence = format!(
            "clusters/{cluster}/evidence?{query}&collective={}&bytes={middle}&rule=true",
            rule.collective
        );
        html! { (parts::proved_speedup(rule.speedup, !rule.unconfirmed)) small { (site.link(&evidence, "Evidence")) } }
    };
    columns::table(
        "Rules",
        [
            column("Calls", rules, |rule| Some(calls(rule))),
            column("Setting", rules, |rule| Some(setting(rule))),
            column("#Least speedup", rules, |rule| Some(claim(rule))),
            column("#~95% interval", rules, |rule| rule.speedup_interval.map(format::interval)),
        ],
    )
}

fn changes_since_parent(
    site: &Site,
    cluster: &str,
    published: &Published,
    profile: &Profile,
    earlier: &[Profile],
) -> Markup {
    let Some(before) = ProfileChange::counterpart(earlier, profile) else {
        return html! {
            header { h2 { "Changes" } }
            p.muted { "This is the first profile of its shape. Until this revision, such jobs ran with their defaults." }
        };
    };
    let earlier_page = format!("clusters/{cluster}/profile?{}", parts::profile_query(before));
    html! {
        header { h2 { "Changes since " (site.link(&earlier_page, parts::revision_name(published.parent()))) } }
        (ProfileChange::between(Some(before), Some(profile)).map_or_else(changes::none, |change| changes::table(&change)))
    }
}
