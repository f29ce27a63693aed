//! Small pieces that the pages of checks share.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use maud::{Markup, html};
use ringtune_api::{NodeResult, NodeVerdict, Phase, RailResult, path_segment};
use ringtune_diagnosis::describe_rate;

use crate::pages::Site;
use crate::pages::parts::{self, Tone};

/// How many times slower than its reference a cell must be to get the next stronger colour.
const SHADES: [f64; 4] = [1.1, 1.2, 2.0, 4.0];

pub(crate) fn worst_first(nodes: &[NodeResult]) -> Vec<&NodeResult> {
    let mut nodes = Vec::from_iter(nodes);
    nodes.sort_by_key(|node| Reverse(node.verdict));
    nodes
}

pub(super) fn tone(verdict: NodeVerdict) -> Tone {
    match verdict {
        NodeVerdict::Healthy => Tone::Good,
        NodeVerdict::Unmeasured => Tone::Plain,
        NodeVerdict::Slow => Tone::Warn,
        NodeVerdict::Failed => Tone::Bad,
    }
}

pub(in crate::pages) fn badge(verdict: NodeVerdict) -> Markup {
    parts::badge(tone(verdict), verdict.name())
}

/// For a check that has not run to its end.
pub(super) fn unfinished(phase: Phase, is_cancelled: bool) -> Markup {
    html! {
        @if is_cancelled { (parts::badge(Tone::Plain, "Cancelled")) }
        @else if !phase.has_ended() { (parts::badge(Tone::Info, phase.name())) }
    }
}

pub(in crate::pages) fn node_link(site: &Site, cluster: &str, node: &str) -> Markup {
    site.link(&format!("clusters/{cluster}/nodes/{}", path_segment(node)), node)
}

pub(super) fn check_link(site: &Site, id: &str) -> Markup {
    site.link(&format!("checks/{id}"), html! { code { (parts::short_id(id)) } })
}

/// The class of a cell that carried `rate`, where `reference` would be right.
pub(super) fn shade(rate: f64, reference: f64) -> String {
    format!("loss{}", SHADES.iter().filter(|least| reference / rate >= **least).count())
}

/// The rails that any of `results` has, and a heading for each.
pub(super) fn rails<'a>(results: impl IntoIterator<Item = &'a NodeResult>) -> Vec<(u32, String)> {
    let numbers =
        BTreeSet::from_iter(results.into_iter().flat_map(|result| &result.rails).map(|rail| rail.rail));
    let heading = |rail: &u32| if numbers.len() == 1 { "Network".into() } else { format!("Rail {rail}") };
    numbers.iter().map(|rail| (*rail, heading(rail))).collect()
}

/// The slower direction of each of a node's `rails`, as cells of a heat table.
pub(super) fn rail_cells(result: &NodeResult, rails: &[(u32, String)]) -> Markup {
    let cell = |own: &RailResult| {
        let (sent, received) = own.sent.zip(own.received)?;
        let [out, back] = [sent, received].map(describe_rate);
        let peers =
            own.typical.map(|typical| format!("\nIts peers: {}", describe_rate(typical))).unwrap_or_default();
        let tip =
            format!("{}\nSent {out}, received {back}{peers}", own.adapter.as_ref().unwrap_or(&result.name));
        let slower = sent.min(received);
        Some(html! {
            td class={ (shade(slower, own.typical.unwrap_or(slower))) @if own.is_at_fault { " picked" } } data-tip=(tip) {
                (describe_rate(slower))
            }
        })
    };
    html! {
        @for (number, _) in rails {
            @if let Some(cell) = result.rails.iter().find(|own| own.rail == *number).and_then(cell) { (cell) }
            @else { td.untried data-tip="Not measured" {} }
        }
    }
}
