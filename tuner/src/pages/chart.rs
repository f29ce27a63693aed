//! Line charts against a size. They stretch to any width, and their text keeps its size.

use maud::{Markup, html};

use super::format;

/// The colours in `pictures.css`.
const COLOURS: usize = 10;
const MAX_TICKS: usize = 8;

pub(super) struct Mark {
    pub(super) bytes: u64,
    /// The low end of the spread, the median and the high end.
    pub(super) values: [f64; 3],
    pub(super) tip: String,
    pub(super) is_ringed: bool,
    /// Whether no line leads to it from the mark before.
    pub(super) follows_gap: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Style {
    Chosen,
    Default,
    Colour(usize),
}

pub(super) struct Series {
    pub(super) name: String,
    pub(super) style: Style,
    pub(super) marks: Vec<Mark>,
}

impl Series {
    /// The marks that each piece of its line joins.
    fn runs(&self) -> impl Iterator<Item = &[Mark]> {
        self.marks.chunk_by(|_, next| !next.follows_gap)
    }

    fn class(&self) -> String {
        match self.style {
            Style::Colour(index) => format!("series c{}", index % COLOURS),
            Style::Default => "series default".into(),
            Style::Chosen => "series chosen".into(),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum AxisScale {
    FromZero,
    Logarithmic,
}

struct Axis {
    scale: AxisScale,
    ends: [f64; 2],
    ticks: Vec<f64>,
}

impl Axis {
    fn new(scale: AxisScale, least: f64, most: f64) -> Self {
        let round_numbers = |from: f64| {
            (from.log10().floor() as i32..)
                .flat_map(|power| [1.0, 2.0, 5.0].map(|digit| digit * 10_f64.powi(power)))
        };
        let (least, most) = (least.clamp(1e-12, 1e30), most.clamp(1e-12, 1e30));
        let step_for = |span: f64| round_numbers(span / 6.0).find(|step| *step * 6.0 >= span).unwrap_or(span);
        if scale == AxisScale::FromZero {
            let step = step_for(most);
            let steps = (most / step).ceil();
            return Self {
                scale,
                ends: [0.0, steps * step],
                ticks: (0..=steps as u32).map(|at| f64::from(at) * step).collect(),
            };
        }
        let margin = (most / least).powf(0.04).max(1.02);
        let ends = [least / margin, most * margin];
        let within = |tick: &f64| *tick >= ends[0];
        let mut ticks: Vec<_> =
            round_numbers(ends[0]).take_while(|tick| *tick <= ends[1]).filter(within).collect();
        if ticks.len() > MAX_TICKS {
            ticks.retain(|tick| (tick.log10() - tick.log10().round()).abs() < 1e-6);
        } else if ticks.len() < 4 {
            let step = step_for(ends[1] - ends[0]);
            ticks = ((ends[0] / step).ceil() as u64..=(ends[1] / step) as u64)
                .map(|at| at as f64 * step)
                .collect();
        }
        Self { scale, ends, ticks }
    }

    /// In percent of the axis.
    fn position(&self, value: f64) -> f64 {
        let measure =
            |value: f64| if self.scale == AxisScale::FromZero { value } else { value.max(1e-12).ln() };
        let [start, end] = self.ends.map(measure);
        ((measure(value) - start) / (end - start) * 100.0).clamp(0.0, 100.0)
    }
}

/// Each entry hides or shows its series in the charts of the enclosing section.
pub(super) fn legend(series: &[Series]) -> Markup {
    let mut entries: Vec<_> = series.iter().enumerate().collect();
    entries.sort_by_key(|(_, one)| one.style);
    html! {
        div.legend { @for (index, one) in entries {
            button type="button" class=(one.class()) data-series=(index) aria-pressed="true" { i {} span { (one.name) } }
        } }
    }
}

pub(super) struct Chart<'a> {
    pub(super) title: &'a str,
    pub(super) note: &'a str,
    pub(super) scale: AxisScale,
    pub(super) label: fn(f64) -> String,
    /// Later ones are drawn on top.
    pub(super) series: &'a [Series],
}

impl Chart<'_> {
    pub(super) fn draw(&self) -> Markup {
        let marks = self.series.iter().flat_map(|series| &series.marks);
        let mut sizes: Vec<_> = marks.clone().map(|mark| mark.bytes).collect();
        sizes.sort_unstable();
        sizes.dedup();
        let (Some(first), Some(last)) = (sizes.first(), sizes.last()) else { return html! {} };
        let [first, last] = [first, last].map(|bytes| (*bytes).max(1) as f64);
        let margin = (last / first).powf(0.03).max(1.01);
        let x_axis =
            Axis { scale: AxisScale::Logarithmic, ends: [first / margin, last * margin], ticks: Vec::new() };
        let values = marks.flat_map(|mark| mark.values);
        let y_axis =
            Axis::new(self.scale, values.clone().fold(f64::MAX, f64::min), values.fold(0.0, f64::max));
        let x = |bytes: u64| x_axis.position(bytes.max(1) as f64);
        let y = |value: f64| 100.0 - y_axis.position(value);
        let percent = |position: f64| format!("{position:.1}%");
        let mut labelled = f64::MIN;
        sizes.retain(|bytes| {
            let has_room = x(*bytes) - labelled >= 100.0 / MAX_TICKS as f64;
            labelled = if has_room { x(*bytes) } else { labelled };
            has_room
        });
        let path = |marks: &mut dyn Iterator<Item = &Mark>, which: usize| -> String {
            marks.map(|mark| format!("{:.1},{:.1} ", x(mark.bytes), y(mark.values[which]))).collect()
        };
        html! {
            figure.chart {
                figcaption { strong { (self.title) } " " span.muted { (self.note) } }
                div.plot { svg role="img" aria-label=(self.title) {
                    @for tick in &y_axis.ticks {
                        line.grid x1="0" x2="100%" y1=(percent(y(*tick))) y2=(percent(y(*tick))) {}
                        text.up x="-8" y=(percent(y(*tick))) {
                            @if *tick == 0.0 { "0" } @else { (format::trimmed((self.label)(*tick))) }
                        }
                    }
                    @for (index, bytes) in sizes.iter().enumerate() {
                        line.grid x1=(percent(x(*bytes))) x2=(percent(x(*bytes))) y1="0" y2="100%" {}
                        text.across.odd[index % 2 == 1 && sizes.len() > 4] x=(percent(x(*bytes))) y="100%" dy="18" {
                            (format::size(*bytes))
                        }
                    }
                    @for (index, series) in self.series.iter().enumerate() {
                        @let has_band = !matches!(series.style, Style::Colour(_));
                        g class=(series.class()) data-series=(index) {
                            svg viewBox="0 0 100 100" preserveAspectRatio="none" width="100%" height="100%" {
                                @for run in series.runs().filter(|run| run.len() > 1) {
                                    @if has_band { polygon points={ (path(&mut run.iter(), 0)) (path(&mut run.iter().rev(), 2)) } {} }
                                    polyline points=(path(&mut run.iter(), 1)) {}
                                }
                            }
                            @for (mark, is_alone) in series.runs().flat_map(|run| run.iter().map(|mark| (mark, run.len() == 1))) {
                                @let (at, [low, middle, high]) = (percent(x(mark.bytes)), mark.values.map(|value| percent(y(value))));
                                @if !has_band || is_alone { line x1=(at) x2=(at) y1=(low) y2=(high) {} }
                                circle.ringed[mark.is_ringed] cx=(at) cy=(middle) r=(if mark.is_ringed { 5 } else if has_band && is_alone { 3 } else { 2 }) {}
                                circle.target cx=(at) cy=(middle) r="8" data-tip=(mark.tip) {}
                            }
                        }
                    }
                } }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn axes_have_round_ticks_and_hold_every_value() {
        assert_eq!(Axis::new(AxisScale::FromZero, 3.0, 17.0).ticks, [0.0, 5.0, 10.0, 15.0, 20.0]);
        assert_eq!(Axis::new(AxisScale::Logarithmic, 3.0, 70.0).ticks, [5.0, 10.0, 20.0, 50.0]);
        assert_eq!(Axis::new(AxisScale::Logarithmic, 3.0, 7000.0).ticks, [10.0, 100.0, 1000.0]);
        for scale in [AxisScale::FromZero, AxisScale::Logarithmic] {
            for value in [0.0, 1e-9, 7.0, 1e27] {
                let axis = Axis::new(scale, value, value);
                assert!(axis.position(value).is_finite() && axis.ticks.len() >= 2, "{value}");
            }
        }
    }
}
