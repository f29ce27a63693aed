//! Tables for a terminal.

use jiff::Timestamp;
use ringtune_api::describe_speedup;
use ringtune_core::{Candidate, Protocol, Setting};

/// A heading, and each row's text under it.
pub struct Column<'a, Row> {
    heading: &'static str,
    is_number: bool,
    cell: Box<dyn Fn(&Row) -> String + 'a>,
}

pub fn words<'a, Row>(heading: &'static str, cell: impl Fn(&Row) -> String + 'a) -> Column<'a, Row> {
    Column { heading, is_number: false, cell: Box::new(cell) }
}

pub fn number<'a, Row>(heading: &'static str, cell: impl Fn(&Row) -> String + 'a) -> Column<'a, Row> {
    Column { heading, is_number: true, cell: Box::new(cell) }
}

pub fn render<'a, Row>(rows: &[Row], columns: impl IntoIterator<Item = Column<'a, Row>>) -> String {
    let mut lines = vec![String::new(); rows.len() + 1];
    for Column { heading, is_number, cell } in columns {
        let cells: Vec<_> = [heading.to_owned()].into_iter().chain(rows.iter().map(cell)).collect();
        let width = cells.iter().map(|text| text.chars().count()).max().unwrap_or(0);
        for (line, text) in lines.iter_mut().zip(cells) {
            *line += &if is_number { format!("{text:>width$}  ") } else { format!("{text:width$}  ") };
        }
    }
    Vec::from_iter(lines.iter().map(|line| line.trim_end())).join("\n")
}

pub fn setting(setting: Option<Setting>) -> String {
    setting.map_or("-".into(), |Setting { algorithm, protocol, channels, chunk_bytes, settings }| {
        match chunk_bytes {
            Some(chunk) if protocol == Protocol::Simple => {
                format!("{algorithm} {channels}x{chunk}{settings}")
            }
            Some(chunk) => format!("{algorithm}/{protocol} {channels}x{chunk}{settings}"),
            None if channels == 0 => format!("{algorithm}/{protocol}"),
            None => format!("{algorithm}/{protocol} {channels}"),
        }
    })
}

/// What ran, or else what was asked for. An imported run may tell only that.
pub fn setting_or(observed: Option<Setting>, asked: Option<Candidate>) -> String {
    asked.filter(|_| observed.is_none()).map_or_else(|| setting(observed), |candidate| candidate.to_string())
}

pub fn time(micros: impl Into<Option<f64>>) -> String {
    micros.into().map_or(String::new(), |micros| format!("{micros:.*}", if micros < 100.0 { 2 } else { 0 }))
}

pub fn moment(unix_seconds: i64) -> String {
    Timestamp::from_second(unix_seconds).unwrap_or_default().strftime("%Y-%m-%d %H:%M:%S").to_string()
}

pub fn ratio(ratio: impl Into<Option<f64>>) -> String {
    ratio.into().map_or(String::new(), |ratio| format!("{}x", describe_speedup(ratio)))
}

pub fn interval(bounds: Option<[f64; 2]>) -> String {
    bounds.map_or(String::new(), |[least, most]| {
        format!("{} to {}", describe_speedup(least), describe_speedup(most))
    })
}
