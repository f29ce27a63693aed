//! Where the time in calls goes, for one job or for a cluster's.

use maud::{Markup, html};

use crate::TimeInCalls;
use crate::pages::parts::{self, Tone, badge, tile};
use crate::pages::{Site, format};

const MAX_ROWS: usize = 20;

pub(in crate::pages) fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

fn seconds(seconds: f64) -> String {
    if seconds < 120.0 { format::time(seconds * 1e6) } else { format::duration(seconds) }
}

fn bar(share: f64) -> Markup {
    html! { span.share { svg aria-hidden="true" { rect width=(format!("{:.1}%", share * 100.0)) height="100%" {} } span { (percent(share)) } } }
}

pub(super) fn tiles(site: &Site, cluster: &str, usage: &TimeInCalls) -> Markup {
    let revision = html! {
        @if usage.current_revision == 0 { "Nothing is published yet" }
        @else { "Measured for " (parts::revision_link(site, cluster, usage.current_revision)) }
    };
    html! {
        @if usage.rank_seconds > 0.0 {
            div.tiles {
                (tile("Time in calls", seconds(usage.rank_seconds), "Summed over ranks"))
                (tile("Covered", percent(usage.covered_share), revision))
                (tile("Has a rule", percent(usage.tuned_share), "Elsewhere the default runs"))
                (tile("Saved, as an estimate", usage.describe_saving(), "From the rules' measured speedups"))
            }
        }
    }
}

pub(super) fn card(usage: &TimeInCalls) -> Markup {
    let mut collectives = Vec::from_iter(usage.seconds_by(|size| size.collective));
    collectives.sort_by(|(_, one), (_, other)| other.total_cmp(one));
    let rows = html! {
        @for size in usage.sizes.iter().take(MAX_ROWS) {
            tr {
                td.name {
                    (size.collective) " of " (format::size(size.bytes.0))
                    small { @if let Some(datatype) = size.datatype { (datatype) " · " } (format::shape(size.shape)) }
                }
                td { (bar(size.share)) }
                td.number.wide { (size.calls / u64::from(size.shape.ranks.max(1))) }
                td.number.wide { (seconds(size.rank_seconds / size.calls.max(1) as f64)) }
                td.number.wide { (seconds(size.transfer_rank_seconds / size.calls.max(1) as f64)) }
                td { (badge(if size.has_rule { Tone::Good } else if size.is_covered { Tone::Info } else { Tone::Plain }, size.coverage())) }
            }
        }
    };
    html! {
        @if usage.rank_seconds > 0.0 {
            section.card #sizes {
                header {
                    h2 { "Time by collective and size" }
                    @if usage.sizes.len() > MAX_ROWS { span.muted { "The first " (MAX_ROWS) " of " (usage.sizes.len()) " sizes" } }
                }
                dl.facts {
                    @for (collective, time) in collectives { div { dt { (collective) } dd { (bar(time / usage.rank_seconds)) } } }
                }
                (parts::table("Time by size", &["Call", "Share", "#~Calls", "#~Mean time", "#~Without waiting", "Tuning"], rows))
            }
        }
    }
}
