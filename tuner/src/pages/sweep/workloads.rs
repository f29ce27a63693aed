//! A workload's step time against the size of its buckets.

use std::collections::BTreeMap;

use maud::{Markup, html};
use ringtune_api::{Flow, StepPoint, Training, Verdict, WorkloadResult};
use ringtune_core::Collective;
use ringtune_core::text::counted;

use crate::analysis::comparable_steps;
use crate::pages::chart::{AxisScale, Chart, Mark, Series, Style, legend};
use crate::pages::format;
use crate::pages::parts::{self, Tone, notice, speedup, tile};

pub(super) fn id(result: &WorkloadResult) -> String {
    format!("workload-{}", result.name)
}

pub(super) fn views(result: &WorkloadResult, training: Option<&Training>, is_published: bool) -> Markup {
    let time =
        |micros: Option<f64>| micros.map_or_else(parts::nothing, |micros| html! { (format::time(micros)) });
    let chosen = match (&result.winner, result.verdict) {
        (Some(flows), _) => Flow::describe(flows),
        (None, Verdict::Undecided) => "undecided: too little was measured".into(),
        (None, _) => "nothing beat the default".into(),
    };
    let mut points = comparable_steps(result);
    points.sort_by(|one, other| other.speedup.total_cmp(&one.speedup));
    let rows = html! {
        @for point in &points {
            @let is_winner = result.winner.as_ref() == Some(&point.flows);
            tr.selected[is_winner] {
                td.name { (Flow::describe(&point.flows)) @if is_winner { " " (parts::badge(Tone::Good, "Confirmed")) } }
                td.number { (format::time(point.step_us)) }
                td.number.wide { (format::time(point.range_us[0])) " to " (format::time(point.range_us[1])) }
                td.number { (parts::proved_speedup(Some(point.speedup), is_winner)) }
                td.number.wide { (point.samples) }
            }
        }
    };
    let default_size = |flow: &Flow| {
        Some(flow.bucket_bytes.or_else(|| Some(training?.default_buckets(flow.collective)?[1]))?.0)
    };
    let bucketed: Vec<_> =
        result.default.iter().filter_map(|flow| Some((flow.collective, default_size(flow)?))).collect();
    let default = result
        .framework
        .map_or("with the profile's rules".into(), |framework| format!("with {framework}'s buckets"));
    html! {
        header {
            h2 { "Workload " (result.name) }
            span.muted { (result.parallelism) " parallel, " (counted(result.ranks, "rank")) }
        }
        div.tiles {
            (tile("Default step", time(result.default_us), default))
            (tile("Tuned step", time(result.tuned_us), chosen))
            @let interval = result.speedup_interval.map(|bounds| format!("95% interval {}", format::interval(bounds)));
            (tile("Speedup", speedup(result.speedup), interval.unwrap_or_default()))
            (tile("Compute alone", format::time(result.compute_us), "if sending took no time"))
        }
        @for failure in &result.failures { (notice(Tone::Warn, "A setting failed", failure)) }
        @if !result.points.is_empty() {
            div.charts { @for (collective, default_bytes) in &bucketed {
                @let (series, title) = (series(result, &points, *collective, *default_bytes, is_published), format!("Step time by {collective}'s bucket size"));
                section id={ (id(result)) "-" (collective) } {
                    (legend(&series))
                    (Chart { title: &title, note: "lower is better", scale: AxisScale::Logarithmic, label: format::time, series: &series }.draw())
                }
            } }
            p.caption {
                @if !bucketed.is_empty() { "Rings mark the default's buckets and the chosen ones. Whiskers span the fastest to the slowest step. " }
                "Only a chosen setting is confirmed. " (parts::COMPARABLE_TIMES)
            }
            details id={ (id(result)) "-settings" } open[bucketed.is_empty()] {
                summary { "Every setting that was timed" }
                (parts::table("Settings", &["Setting", "#Step", "#~Range", "#Speedup", "#~Steps"], rows))
            }
        }
    }
}

/// A line for each setting of `collective`'s calls, at the best of whatever else was varied. `default_bytes` is its default bucket.
fn series(
    result: &WorkloadResult,
    points: &[StepPoint],
    collective: Collective,
    default_bytes: u64,
    is_published: bool,
) -> Vec<Series> {
    let flow_in = |flows: &[Flow]| flows.iter().find(|flow| flow.collective == collective).copied();
    let bucket = |flows: &[Flow]| {
        flow_in(flows).and_then(|flow| flow.bucket_bytes).map_or(default_bytes, |size| size.0)
    };
    let mut lines = BTreeMap::<_, BTreeMap<_, &StepPoint>>::new();
    for point in points {
        let line = lines.entry(flow_in(&point.flows).and_then(|flow| flow.candidate)).or_default();
        let best = line.entry(bucket(&point.flows)).or_insert(point);
        if point.speedup > best.speedup {
            *best = point;
        }
    }
    let mark = |(bytes, point): (&u64, &&StepPoint)| Mark {
        bytes: *bytes,
        values: [point.range_us[0], point.step_us, point.range_us[1]],
        tip: format!(
            "{}\n{}, {} over the default\n{}",
            Flow::describe(&point.flows),
            format::time(point.step_us),
            format::factor(point.speedup),
            counted(point.samples, "step")
        ),
        is_ringed: false,
        follows_gap: false,
    };
    let mut series: Vec<_> = (0..)
        .zip(&lines)
        .map(|(index, (candidate, points))| Series {
            name: candidate.map_or("With the profile's rules".into(), |candidate| candidate.to_string()),
            style: Style::Colour(index),
            marks: points.iter().map(mark).collect(),
        })
        .collect();
    let level = |name: &str, bytes, micros: f64, is_ringed| Mark {
        bytes,
        values: [micros; 3],
        tip: format!("{name}\n{}", format::time(micros)),
        is_ringed,
        follows_gap: false,
    };
    if let Some(micros) = result.default_us {
        let sizes = lines.values().flat_map(BTreeMap::keys).copied().chain([default_bytes]);
        let mut bucket_sizes = vec![
            sizes.clone().min().unwrap_or(default_bytes),
            default_bytes,
            sizes.max().unwrap_or(default_bytes),
        ];
        bucket_sizes.dedup();
        let name = format!("The default, in buckets of {}", format::size(default_bytes));
        let marks = bucket_sizes
            .into_iter()
            .map(|bytes| level(&name, bytes, micros, bytes == default_bytes))
            .collect();
        series.push(Series { name: "Default".into(), style: Style::Default, marks });
    }
    if let Some((flows, micros)) = result.winner.as_ref().zip(result.tuned_us) {
        let marks = vec![level(&Flow::describe(flows), bucket(flows), micros, true)];
        let name = if is_published { "Published choice" } else { "Chosen" };
        series.push(Series { name: name.into(), style: Style::Chosen, marks });
    }
    series
}
