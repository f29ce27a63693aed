//! One profile: its rules, what changed in it, and how a job gets it.

use std::collections::BTreeSet;

use maud::{Markup, html};
use ringtune_core::text::counted;
use ringtune_core::{Buckets, Candidate, Cluster, Profile, Rule};

use super::parts::{self, Tone, badge, cluster_link, revision_link, speedup, sweep_link, tile};
use super::{Page, Site, algorithm, cluster, format, rule_changes, snippets};
use crate::store::Published;

pub(crate) struct ProfileView<'a> {
    pub(crate) cluster: &'a Cluster,
    pub(crate) published: &'a Published,
    pub(crate) profile: &'a Profile,
    /// The profiles of the revision that this one was made from.
    pub(crate) earlier: &'a [Profile],
}

pub(crate) fn page(
    site: &Site,
    ProfileView { cluster, published, profile, earlier }: ProfileView<'_>,
) -> Page {
    let (name, title, gain) = (&cluster.name, format::shape(profile.shape()), published.gain_of(profile));
    let breadcrumbs =
        [site.link("", "Clusters"), cluster_link(site, name), revision_link(site, name, published.number())];
    let mut facts: Vec<_> = profile.fingerprint.iter().flat_map(|facts| parts::pairs(&facts.0)).collect();
    facts.extend(profile.node_order.as_ref().map(|groups| ("nodeOrder", describe_order(groups))));
    facts.extend(profile.digest.clone().map(|digest| ("digest", digest)));
    let body = html! {
        (parts::heading(&breadcrumbs, &title, format::hardware(profile.fingerprint.as_ref())))
        (cluster::activation_notice(site, cluster, published))
        div.tiles {
            @let sizes = gain.map(|gain| format!("geometric mean of {}", counted(gain.sizes, "size")));
            (tile("Mean speedup", speedup(gain.map(|gain| gain.mean)), sizes.unwrap_or_default()))
            (tile("Best speedup", speedup(gain.map(|gain| gain.best)), "over the default"))
            (tile("Rules", profile.rules.len(), "other calls keep the default"))
            @if let Some(origin) = published.latest_origin_of(profile) {
                (tile("Measured", format::timestamp(origin.measured_at), html! { "by sweep " (sweep_link(site, &origin.sweep)) }))
            }
        }
        section.card #rules {
            header { h2 { "Rules" } }
            @if profile.rules.is_empty() {
                p.muted { "No setting was proved faster than the default, so every call keeps that." }
            } @else { (rules(site, name, profile)) }
            @if !profile.env.is_empty() { h3 { "Variables that they hold under" } (parts::facts(parts::pairs(&profile.env))) }
        }
        @if !profile.buckets.is_empty() { section.card #workloads { header { h2 { "Workloads" } } (workloads(profile)) } }
        section.card #changes { (changes(site, name, published, profile, earlier)) }
        section.card #use { header { h2 { "Use it in a job" } } (snippets::for_jobs(site, cluster, profile)) }
        section.card { header { h2 { "Measured on" } } (parts::facts(facts)) }
    };
    Page { title: format!("{name}: {title}"), section: "", refresh: None, body }
}

fn describe_order(groups: &[Vec<String>]) -> String {
    Vec::from_iter(groups.iter().map(|group| group.join(", "))).join(" | ")
}

fn describe_buckets(buckets: &Buckets) -> String {
    let sizes = [("buckets of", buckets.bytes), ("gathers of", buckets.gather_bytes)];
    let sizes =
        sizes.into_iter().filter_map(|(what, size)| Some(format!("{what} {}", format::size(size?.0))));
    let rules = buckets.rules.iter().map(|rule| format!("{} by {}", rule.collective, rule.candidate()));
    Vec::from_iter(sizes.chain(rules)).join("; ")
}

fn workloads(profile: &Profile) -> Markup {
    let rows = html! {
        @for (name, buckets) in &profile.buckets {
            tr {
                td.name { (name) small { (buckets.parallelism) " parallel" } }
                td.name { (describe_buckets(buckets)) }
                td.number { (speedup(buckets.speedup)) }
                td.number.wide.muted { (buckets.speedup_interval.map(format::interval).unwrap_or_default()) }
            }
        }
    };
    parts::table("Workloads", &["Workload", "Setting", "#Step speedup", "#~95% interval"], rows)
}

fn range(least: u64, most: u64) -> Markup {
    html! {
        span data-tip={ (least) " to " (most) " bytes, both included" } {
            (format::sizes(least, most))
        }
    }
}

fn rules(site: &Site, cluster: &str, profile: &Profile) -> Markup {
    let query = parts::profile_query(profile);
    let evidence = |rule: &Rule| {
        let middle = (u128::from(rule.min_bytes.0) * u128::from(rule.max_bytes.0)).isqrt();
        format!("clusters/{cluster}/evidence?{query}&collective={}&bytes={middle}", rule.collective)
    };
    let rows = html! {
        @for rule in &profile.rules {
            tr {
                td { (rule.collective) small { (range(rule.min_bytes.0, rule.max_bytes.0)) } }
                td.name {
                    (algorithm::link(site, profile.shape(), rule.collective, rule.algorithm, rule.candidate().to_string()))
                    @if rule.unconfirmed { " " (badge(Tone::Warn, "Unconfirmed")) }
                }
                td.number { (speedup(rule.speedup)) small { (site.link(&evidence(rule), "Evidence")) } }
                td.number.wide.muted { (rule.speedup_interval.map(format::interval).unwrap_or_default()) }
            }
        }
    };
    parts::table("Rules", &["Calls", "Setting", "#Least speedup", "#~95% interval"], rows)
}

fn changes(
    site: &Site,
    cluster: &str,
    published: &Published,
    profile: &Profile,
    earlier: &[Profile],
) -> Markup {
    let parent = published.summary.as_ref().map_or(0, |summary| summary.parent);
    let mut same_shape = earlier.iter().filter(|one| one.shape() == profile.shape());
    let before = same_shape.clone().find(|one| one.fingerprint == profile.fingerprint).or(same_shape.next());
    let Some(before) = before else {
        return html! {
            header { h2 { "Changes" } }
            p.muted { "This is the first profile of its shape. Until this revision, such jobs ran with their defaults." }
        };
    };
    let mut others = Vec::new();
    let facts = |profile: &Profile| profile.fingerprint.clone().unwrap_or_default().0;
    for (old, new) in [(facts(before), facts(profile)), (before.env.clone(), profile.env.clone())] {
        for name in BTreeSet::from_iter(old.keys().chain(new.keys())) {
            others.push((name.clone(), old.get(name).cloned(), new.get(name).cloned()));
        }
    }
    let order = |profile: &Profile| profile.node_order.as_deref().map(describe_order);
    others.push(("nodeOrder".into(), order(before), order(profile)));
    for name in BTreeSet::from_iter(before.buckets.keys().chain(profile.buckets.keys())) {
        let [old, new] = [before, profile].map(|side| side.buckets.get(name).map(describe_buckets));
        others.push((format!("Workload {name}"), old, new));
    }
    others.retain(|(_, old, new)| old != new);
    let ranges = rule_changes::between(&before.rules, &profile.rules);
    let choice = |candidate: Option<Candidate>| candidate.map(|candidate| candidate.to_string());
    let sides = |old: &Option<String>, new: &Option<String>, neither: &str| {
        html! {
            td.name { @if let Some(old) = old { del { (old) } } @else { span.muted { (neither) } } }
            td.name { @if let Some(new) = new { ins { (new) } } @else { span.muted { (neither) } } }
        }
    };
    let rows = html! {
        @for (name, old, new) in &others { tr { td.name { (name) } (sides(old, new, "none")) } }
        @for change in &ranges {
            tr {
                td { (change.collective) small { (range(*change.bytes.start(), *change.bytes.end())) } }
                (sides(&choice(change.before), &choice(change.after), "the default"))
            }
        }
    };
    let earlier_page = format!("clusters/{cluster}/profile?{}", parts::profile_query(before));
    html! {
        header { h2 { "Changes since " (site.link(&earlier_page, format!("revision {parent}"))) } }
        @if others.is_empty() && ranges.is_empty() {
            p.muted { "None: every call runs as it did." }
        } @else { (parts::table("Changes", &["What", "Before", "Now"], rows)) }
    }
}
