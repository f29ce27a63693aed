//! Small pieces that several pages have.

use std::collections::BTreeMap;

use maud::{Markup, Render, html};
use ringtune_api::{Finding, Gain, Phase, Severity, SweepStatus};
use ringtune_core::text::counted;
use ringtune_core::{Profile, Shape};

use super::{Site, format};
use crate::analysis::{Trend, fingerprint_id};
pub(super) use crate::ids::short_id;

pub(super) const COMPARABLE_TIMES: &str = "A machine's pace drifts, so a setting is timed in turns with the default. \
    Its time here is the default's over the speedup in those turns.";

pub(super) const STALE_ADVICE: &str =
    "A job with another GPU model or NCCL was refused it. Sweep again in that job's image.";

/// The colour of a badge or notice, worst first. Its text must be clear without the colour.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tone {
    Bad,
    Warn,
    Info,
    Good,
    Plain,
}

impl Render for Tone {
    fn render_to(&self, buffer: &mut String) {
        buffer.push_str(["bad", "warn", "info", "good", "plain"][*self as usize]);
    }
}

pub(super) fn badge(tone: Tone, text: impl Render) -> Markup {
    html! { span class={ "badge " (tone) } { (text) } }
}

pub(super) fn notice(tone: Tone, title: impl Render, body: impl Render) -> Markup {
    html! { div class={ "notice " (tone) } { strong { (title) } div { (body) } } }
}

pub(super) fn tile(label: &str, value: impl Render, note: impl Render) -> Markup {
    html! { div.tile { span.label { (label) } span.value { (value) } span.note { (note) } } }
}

pub(super) fn nothing() -> Markup {
    html! { span.muted { "–" } }
}

pub(super) fn speedup(factor: Option<f64>) -> Markup {
    proved_speedup(factor, true)
}

/// Only a speedup that `is_proved` looks like a gain.
pub(super) fn proved_speedup(factor: Option<f64>, is_proved: bool) -> Markup {
    match factor {
        Some(factor) => html! { span.gain[is_proved && factor >= 1.005] { (format::factor(factor)) } },
        None => nothing(),
    }
}

/// One figure of `gain`. It looks like a gain only if it is confirmed.
pub(super) fn gain(gain: Option<Gain>, figure: fn(Gain) -> f64) -> Markup {
    match gain {
        Some(gain) if gain.unconfirmed => html! { (format::factor(figure(gain))) small { "unconfirmed" } },
        _ => speedup(gain.map(figure)),
    }
}

pub(super) fn size_range(least: u64, most: u64) -> Markup {
    html! { span data-tip={ (least) " to " (most) " bytes, both included" } { (format::sizes(least, most)) } }
}

/// A heading that starts with `#` is of a column of numbers, and one that starts with `~` is hidden on a phone.
pub(super) fn table(label: &str, headings: &[&str], rows: Markup) -> Markup {
    html! {
        div.scroll role="group" aria-label=(label) tabindex="0" {
            table {
                thead { tr { @for heading in headings {
                    th scope="col" .number[heading.contains('#')] .wide[heading.contains('~')] {
                        (heading.trim_start_matches(['#', '~']))
                    }
                } } }
                tbody { (rows) }
            }
        }
    }
}

pub(super) fn facts<'a>(pairs: impl IntoIterator<Item = (&'a str, String)>) -> Markup {
    html! { dl.facts { @for (name, value) in pairs { div { dt { (name) } dd { (value) } } } } }
}

pub(super) fn pairs(map: &BTreeMap<String, String>) -> impl Iterator<Item = (&str, String)> {
    map.iter().map(|(name, value)| (&**name, value.clone()))
}

pub(super) fn snippet(text: &str) -> Markup {
    html! { div.snippet { pre tabindex="0" { code { (text) } } button.copy type="button" { "Copy" } } }
}

/// `ringtune` with these `arguments`, for a command that changes what is stored. It goes through the tuner if it can.
pub(super) fn writing_command(site: &Site, arguments: &str) -> Markup {
    html! {
        @if site.takes_writes {
            (snippet(&format!("ringtune {arguments} --url \"$RINGTUNE_URL\"")))
            p.caption { "It needs the tuner's token in " code { "RINGTUNE_TOKEN" } "." }
        } @else { (snippet(&site.storage_command(arguments))) }
    }
}

/// What each node of a `ringtune tune` of several needs.
pub(super) fn node_variables() -> Markup {
    html! { code { "NODE_RANK" } ", " code { "MASTER_ADDR" } ", " code { "MASTER_PORT" } " and " code { "RINGTUNE_TOKEN" } }
}

/// The name of a row's cluster, on a phone. A wider screen has a column for it.
pub(super) fn cluster_on_phone(cluster: &str) -> Markup {
    html! { span.narrow { (cluster) " · " } }
}

pub(super) fn trend(trend: Option<Trend>) -> Markup {
    match trend {
        Some(Trend { slower: slower @ 1.., .. }) => badge(Tone::Bad, counted(slower, "size") + " slower"),
        Some(Trend { faster: faster @ 1.., .. }) => badge(Tone::Good, counted(faster, "size") + " faster"),
        Some(_) => badge(Tone::Plain, "No change"),
        None => nothing(),
    }
}

pub(super) fn phase(sweep: &SweepStatus) -> Markup {
    match sweep.phase {
        Phase::Succeeded if sweep.is_imported() => badge(Tone::Plain, "Imported"),
        Phase::Succeeded => badge(Tone::Good, sweep.phase.name()),
        Phase::Failed => badge(Tone::Bad, sweep.phase.name()),
        Phase::Suspended => badge(Tone::Warn, sweep.phase.name()),
        Phase::Pending | Phase::Running => badge(Tone::Info, sweep.phase.name()),
    }
}

pub(super) fn progress(sweep: &SweepStatus) -> Markup {
    let percent = sweep.stage.map_or(0, |stage| (stage.progress * 100.0) as u32);
    html! { span.progress { progress max="100" value=(percent) aria-label="Progress" {} (percent) "%" } }
}

pub(super) fn sweep_name(sweep: &SweepStatus) -> &str {
    sweep.name.as_deref().unwrap_or(short_id(&sweep.id))
}

pub(super) fn sweep_link(site: &Site, id: &str) -> Markup {
    site.link(&format!("sweeps/{id}"), html! { code { (short_id(id)) } })
}

pub(super) fn cluster_link(site: &Site, cluster: &str) -> Markup {
    site.link(&format!("clusters/{cluster}"), cluster)
}

pub(super) fn revision_link(site: &Site, cluster: &str, number: u64) -> Markup {
    site.link(&format!("clusters/{cluster}?revision={number}"), revision_name(number))
}

/// Revision 0 is empty, and no sweep has published it.
pub(super) fn revision_name(number: u64) -> String {
    if number == 0 { "the defaults".into() } else { format!("revision {number}") }
}

pub(super) fn shape_query(Shape { backend, nodes, ranks }: Shape) -> String {
    format!("backend={backend}&nodes={nodes}&ranks={ranks}")
}

/// What selects `profile`, here and in the API.
pub(super) fn profile_query(profile: &Profile) -> String {
    let revision = profile.revision.unwrap_or_default();
    format!("{}&fingerprint={}&revision={revision}", shape_query(profile.shape()), fingerprint_id(profile))
}

/// `breadcrumbs` leads to the page, `title` names it, and `summary` says what it is about.
pub(super) fn heading(breadcrumbs: &[Markup], title: impl Render, summary: impl Render) -> Markup {
    html! {
        div.heading {
            @if !breadcrumbs.is_empty() { p.trail { @for step in breadcrumbs { span { (step) } } } }
            h1 { (title) }
            p.summary { (summary) }
        }
    }
}

pub(super) fn finding(finding @ Finding { code, severity, summary, advice, .. }: &Finding) -> Markup {
    let tone = if *severity == Severity::Error { Tone::Bad } else { Tone::Warn };
    notice(
        tone,
        summary,
        html! {
            @if let Some(culprits) = finding.describe_culprits() { p { "At fault: " (culprits) } }
            p { (advice) }
            p.log { code { (finding.located_evidence()) } " (" (code) ")" }
        },
    )
}
