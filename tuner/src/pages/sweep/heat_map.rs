//! Speedup by size and channels.

use std::collections::BTreeSet;

use maud::{Markup, html};
use ringtune_core::text::counted;

use crate::analysis::{Curves, Point};
use crate::pages::format;

/// The factors at which a cell gets the next stronger colour.
const SHADES: [f64; 4] = [1.03, 1.1, 1.25, 1.6];

fn shade(factor: f64) -> String {
    let strength = SHADES.iter().filter(|least| factor.max(factor.recip()) >= **least).count();
    format!("{}{strength}", if factor < 1.0 { "loss" } else { "win" })
}

pub(super) fn draw(curves: &Curves) -> Markup {
    let Curves { sizes, default, winners, by_channels, .. } = curves;
    let channels = BTreeSet::from_iter(by_channels.keys().map(|(channels, _)| *channels));
    if channels.is_empty() {
        return html! { p.caption { "These runs do not tell their channels, so there is no heat map of size by channels." } };
    }
    // Imported runs may lack the default.
    let over_fastest = |point: &Point| {
        let column = channels.iter().filter_map(|count| by_channels.get(&(*count, point.bytes)));
        column.map(|other| other.time.median).fold(f64::MAX, f64::min) / point.time.median
    };
    let factor = |point: &Point| if default.is_empty() { Some(over_fastest(point)) } else { point.speedup };
    // The chosen cell shows what was confirmed, and not what looked best.
    let cell = |count: u32, bytes: u64| {
        let winner = winners.iter().find(|one| (one.bytes, one.channels) == (bytes, Some(count)));
        let point = winner.or(by_channels.get(&(count, bytes)))?;
        Some((point, factor(point)?, winner.is_some()))
    };
    // A gain needs fresh runs to confirm it. A loss needs samples that lie beyond the default's spread.
    let is_beyond_noise =
        |point: &Point, is_chosen: bool| match default.iter().find(|one| one.bytes == point.bytes) {
            _ if is_chosen => curves.is_confirmed(point.bytes),
            Some(default) => point.time.low > default.time.high,
            None => true,
        };
    html! {
        figure {
            figcaption {
                strong { "Size by channels" } " "
                span.muted {
                    @if default.is_empty() { "speed against the fastest at that size" }
                    @else { "the best speedup seen over the default; the chosen channels are outlined, and only a confirmed gain is blue" }
                }
            }
            div.scroll role="group" aria-label="Speedup by size and channels" tabindex="0" {
                table.heat {
                    thead { tr { th scope="col" { "Channels" } @for bytes in sizes { th scope="col" { (format::size(*bytes)) } } } }
                    tbody { @for count in &channels { tr {
                        th scope="row" { (count) }
                        @for bytes in sizes {
                            @if let Some((point, factor, is_chosen)) = cell(*count, *bytes) {
                                @let tip = format!("{}\n{}, {}", point.setting, format::time(point.time.median), counted(point.time.samples, "sample"));
                                @let is_sure = is_beyond_noise(point, is_chosen);
                                td class={ @if is_sure { (shade(factor)) } @else { "unsure" } @if is_chosen { " picked" } }
                                    data-tip={ (tip) @if !is_sure && factor > 1.0 { "\nNot confirmed, so it may be noise" } } { (format::factor(factor)) }
                            } @else { td.untried data-tip="Not measured" {} }
                        }
                    } } }
                }
            }
        }
    }
}
