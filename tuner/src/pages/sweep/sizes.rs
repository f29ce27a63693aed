//! One collective of a sweep, size by size.

use maud::{Markup, html};
use ringtune_api::{Bound, SizeResult, SweepStatus, Verdict};
use ringtune_core::text::counted;
use ringtune_core::{Collective, Shape};

use super::heat_map;
use crate::analysis::{Curves, Point};
use crate::pages::chart::{AxisScale, Chart, Mark, Series, Style, legend};
use crate::pages::columns::{self, column};
use crate::pages::parts::{self, Tone, badge};
use crate::pages::{Site, algorithm, format};

/// An import can have any number of settings. Those with the most sizes are drawn.
const MAX_LINES: usize = 20;
const MAX_ROWS: usize = 256;

pub(super) struct CollectiveSection<'a> {
    pub(super) site: &'a Site,
    pub(super) sweep: &'a SweepStatus,
    /// Whether its choices went to jobs. A revision may be held, and an import's rules withheld.
    pub(super) is_published: bool,
    pub(super) shape: Shape,
    pub(super) collective: Collective,
    pub(super) curves: &'a Curves,
    /// The id of its HTML section.
    pub(super) id: &'a str,
}

/// What the winner came to at this size, if that differs from what its rule asks for.
pub(in crate::pages) fn ran_as(result: &SizeResult) -> Markup {
    let ran = result.tuned.map(|ran| ran.to_string()).filter(|ran| *ran != choice(result));
    html! { @if let Some(ran) = ran { small { "ran as " (ran) } } }
}

/// What runs at a size, in the words of its rule.
pub(in crate::pages) fn choice(result: &SizeResult) -> String {
    let winner = result.winner.map(|asked| asked.to_string());
    winner.unwrap_or_else(|| match result.verdict {
        Verdict::Undecided => "undecided: too little was measured".into(),
        _ => "the default".into(),
    })
}

impl CollectiveSection<'_> {
    pub(super) fn views(&self) -> Markup {
        let Curves { sizes, all_sizes, algorithms, .. } = self.curves;
        let times = self.series(|point| [point.time.low, point.time.median, point.time.high]);
        let rates = self.series(|point| {
            [point.time.high, point.time.median, point.time.low].map(|time| self.bandwidth(point, time))
        });
        html! {
            (self.bound())
            (legend(&times))
            div.charts {
                @if self.collective != Collective::Barrier {
                    (Chart { title: "Bus bandwidth", note: "higher is better", scale: AxisScale::FromZero, label: format::rate, series: &rates }.draw())
                }
                (Chart { title: "Latency", note: "lower is better", scale: AxisScale::Logarithmic, label: format::time, series: &times }.draw())
            }
            p.caption {
                "Rings mark the sizes where fresh runs confirmed a gain. "
                @if !algorithms.is_empty() {
                    "Each algorithm is shown at its fastest setting. Bands and whiskers span the 10th to the 90th percentile of the samples. "
                    @if !self.sweep.is_imported() { (parts::COMPARABLE_TIMES) }
                }
                @if self.curves.choices().len() > 1 { " The choice is not drawn at sizes that have no verdict." }
                @if sizes.len() < *all_sizes { " The charts show " (sizes.len()) " of " (all_sizes) " sizes." }
                @if algorithms.len() > MAX_LINES { " They show " (MAX_LINES) " of " (algorithms.len()) " lines." }
            }
            @if !algorithms.is_empty() { (heat_map::draw(self.curves)) }
            (self.results())
        }
    }

    fn own_results(&self) -> impl DoubleEndedIterator<Item = &SizeResult> {
        let own = (self.shape.nodes, self.shape.ranks, self.collective);
        self.sweep.results.iter().filter(move |one| (one.nodes, one.ranks, one.collective) == own)
    }

    /// How near the largest size comes to what the links allow.
    fn bound(&self) -> Markup {
        html! {
            @if let Some((size, bound)) = self.own_results().rev().find_map(|one| Some((one.bytes.0, one.bound.as_ref()?))) {
                @let rate = size as f64 * self.collective.bus_factor(self.shape.ranks) * 1e6 / bound.time_us;
                p {
                    "At " (format::size(size)) ", the choice reaches " strong { (bound.percent()) } " of the bound: a bus bandwidth of "
                    (format::rate(rate)) ", set by " (bound.cut) "."
                }
            }
        }
    }

    fn bandwidth(&self, point: &Point, micros: f64) -> f64 {
        point.bytes as f64 * self.collective.bus_factor(self.shape.ranks) * 1e6 / micros
    }

    fn series(&self, values: impl Fn(&Point) -> [f64; 3]) -> Vec<Series> {
        let mark = |name: &str, point: &Point, is_ringed| {
            let time = point.time;
            let tip = format!(
                "{name} at {}\n{}\n{} ({} to {}), {}\n{}",
                format::size(point.bytes),
                point.setting,
                format::time(time.median),
                format::time(time.low),
                format::time(time.high),
                format::rate(self.bandwidth(point, time.median)),
                if time.samples == 0 {
                    "its samples have expired".into()
                } else {
                    counted(time.samples, "sample")
                },
            );
            Mark { bytes: point.bytes, values: values(point), tip, is_ringed, follows_gap: false }
        };
        let line = |name: &str, style, points: &[Point]| Series {
            name: name.into(),
            style,
            marks: points.iter().map(|point| mark(name, point, false)).collect(),
        };
        let mut algorithms: Vec<_> = self.curves.algorithms.iter().enumerate().collect();
        algorithms.sort_by_key(|(_, (_, points))| std::cmp::Reverse(points.len()));
        algorithms.truncate(MAX_LINES);
        algorithms.sort_by_key(|(index, _)| *index);
        let mut series: Vec<_> = algorithms
            .into_iter()
            .map(|(index, ((_, name), points))| line(name, Style::Colour(index), points))
            .collect();
        let mut chosen =
            line(if self.is_published { "Published choice" } else { "Chosen" }, Style::Chosen, &[]);
        for (place, point) in self.curves.choices().into_iter().flat_map(|run| run.into_iter().enumerate()) {
            let mark = mark(&chosen.name, point, self.curves.is_confirmed(point.bytes));
            chosen.marks.push(Mark { follows_gap: place == 0, ..mark });
        }
        // The default comes last, so that its dashes show where it is the choice.
        series.extend([chosen, line("Default", Style::Default, &self.curves.default)]);
        series.retain(|one| !one.marks.is_empty());
        series
    }

    fn results(&self) -> Markup {
        let Self { site, sweep, shape, collective, .. } = *self;
        let results = Vec::from_iter(self.own_results());
        let is_verified = results.iter().any(|result| result.overall_speedup.is_some());
        let evidence = format!(
            "clusters/{}/evidence?{}&sweep={}&collective={collective}",
            sweep.spec.cluster,
            parts::shape_query(shape),
            sweep.id
        );
        let link = |algorithm, words: String| algorithm::link(site, shape, collective, algorithm, words);
        let chosen = |result: &SizeResult| {
            html! {
                @if let Some(winner) = result.winner { (link(winner.algorithm, choice(result))) }
                @else { span.muted { (choice(result)) } }
                @if result.verdict == Verdict::Unconfirmed { " " (badge(Tone::Warn, "Unconfirmed")) }
                (ran_as(result))
            }
        };
        let gain = |result: &SizeResult| {
            html! {
                (parts::proved_speedup(result.speedup, result.verdict == Verdict::Tuned))
                @if let Some(bounds) = result.speedup_interval { small { (format::interval(bounds)) } }
            }
        };
        let rows = &results[..results.len().min(MAX_ROWS)];
        let columns = [
            column("#Size", rows, |one| {
                Some(site.link(&format!("{evidence}&bytes={}", one.bytes.0), format::size(one.bytes.0)))
            }),
            column("~Default", rows, |one| one.default.map(|ran| link(ran.algorithm, ran.to_string()))),
            column("#~Default's time", rows, |one| one.default_us.map(format::time)),
            column("Chosen", rows, |one| Some(chosen(one))),
            column("#~Its time", rows, |one| one.tuned_us.map(format::time)),
            column("#Speedup", rows, |one| one.speedup.map(|_| gain(one))),
            column("#~Overall", rows, |one| one.overall_speedup.map(format::factor)),
            column("#Of bound", rows, |one| one.bound.as_ref().map(Bound::percent)),
        ];
        html! {
            @if !results.is_empty() {
                details id={ (self.id) "-results" } open[self.curves.algorithms.is_empty()] {
                    summary { "Result at each size" }
                    (columns::table("Results", columns))
                    @if is_verified { p.caption.wide { "Overall is all that is published, variables included, against the untouched NCCL." } }
                    @if results.len() > MAX_ROWS { p.caption { "These are the first " (MAX_ROWS) " of " (results.len()) " sizes." } }
                }
            }
        }
    }
}
