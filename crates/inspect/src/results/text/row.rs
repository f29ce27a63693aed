//! Finds rows among a line's words, and puts together those that log lines have broken.

use std::fmt;
use std::rc::Rc;

use ringtune_core::Setting;
use ringtune_core::text::excerpt;

use super::columns::{CellKind, TableHeader};
use crate::log::nccl_setting;
use crate::results::run::{Measure, ResultRow, agree, element_bytes};
use crate::text::{split_digits, split_tail};

const UNCHECKED: &str = "N/A";
const MAX_CELLS: usize = 64;

/// The words of one line.
pub(super) struct LineWords<'a> {
    all: Vec<&'a str>,
    /// Where each row begins.
    starts: Vec<usize>,
}

impl<'a> LineWords<'a> {
    pub(super) fn of(text: &'a str, has_header: bool) -> Self {
        let split = |at_commas: bool| {
            let is_gap =
                |letter| u8::try_from(letter).is_ok_and(|byte| is_gap(byte) && (at_commas || byte != b','));
            let all: Vec<_> = text.split(is_gap).filter(|word| !word.is_empty()).collect();
            let starts = (0..all.len()).filter(|index| starts_row(&all[*index..], has_header)).collect();
            Self { all, starts }
        };
        // If another mark separates the cells, a comma belongs to a number.
        let words = split(false);
        let is_unsplit =
            || words.starts.is_empty() && words.all.iter().all(|word| element_bytes(word).is_none());
        if text.contains(',') && is_unsplit() {
            Some(split(true)).filter(|it| !it.starts.is_empty()).unwrap_or(words)
        } else {
            words
        }
    }

    pub(super) fn before_rows(&self) -> &[&'a str] {
        &self.all[..self.starts.first().copied().unwrap_or(self.all.len())]
    }

    /// Whether it has the remains of a row whose start is lost or damaged.
    pub(super) fn has_stray_cells(&self, is_in_table: bool) -> bool {
        let words = self.before_rows();
        let is_numeric = |word: &&&str| word.starts_with(|first: char| first.is_ascii_digit());
        let is_typed = |index: usize| {
            (is_in_table || index >= 2)
                && element_bytes(words[index]).is_some()
                && words[index + 1..].iter().take(6).filter(is_numeric).count() >= 4
        };
        let is_bare = self.starts.is_empty() && words.len() >= 2 && words.iter().all(|word| is_figure(word));
        (0..words.len()).any(is_typed) || (is_in_table && (is_bare || measure_start(words, 0).is_some()))
    }

    pub(super) fn rows(&self, line: u64, columns: Option<Rc<TableHeader>>) -> impl Iterator<Item = OpenRow> {
        let ends = self.starts.iter().skip(1).copied().chain([self.all.len()]);
        self.starts.iter().zip(ends).filter_map(move |(start, end)| {
            let [size, count, datatype, rest @ ..] = &self.all[*start..end] else { return None };
            let has_op = rest
                .first()
                .is_some_and(|word| word.bytes().all(|byte| byte.is_ascii_lowercase()) && !is_figure(word));
            let (op, cells) = rest.split_at(has_op.into());
            let mut row = OpenRow {
                line,
                columns: columns.clone(),
                numbers_in_prefix: self.all[..*start]
                    .iter()
                    .rev()
                    .take(4)
                    .take_while(|word| is_figure(word))
                    .count(),
                lead: ResultRow {
                    bytes: size_in(size)?,
                    count: count.parse().ok(),
                    datatype: excerpt(datatype),
                    op: op.first().map(|op| excerpt(op)),
                    ..ResultRow::default()
                },
                cells: Vec::new(),
            };
            row.take(cells);
            Some(row)
        })
    }
}

fn is_gap(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'|' | b';' | b'"' | b',')
}

/// Whether a word of `text` is an element type. Outside a table, no other line has cells.
pub(super) fn names_a_type(text: &str) -> bool {
    let mut start = 0;
    text.as_bytes().split(|byte| is_gap(*byte)).any(|word| {
        let range = start..start + word.len();
        start = range.end + 1;
        word.first().is_some_and(u8::is_ascii_alphabetic) && element_bytes(&text[range]).is_some()
    })
}

/// A size, a count and a type. A type that is not known here must be followed by figures, under a header.
fn starts_row(words: &[&str], has_header: bool) -> bool {
    let [size, count, datatype, rest @ ..] = words else { return false };
    let is_name = datatype.starts_with(|first: char| first.is_ascii_lowercase());
    count.bytes().all(|byte| byte.is_ascii_digit())
        && is_name
        && size_in(size).is_some()
        && (element_bytes(datatype).is_some()
            || (has_header && measure_start(&rest[..rest.len().min(7)], 0).is_some()))
}

/// A long size may follow the line's prefix without a space.
fn size_in(word: &str) -> Option<u64> {
    let (prefix, digits) = split_tail(word, |byte| byte.is_ascii_digit());
    digits.parse().ok().filter(|_| prefix.is_empty() || prefix.ends_with([':', ']', '>']))
}

/// rccl-tests marks an error that is too large with an asterisk.
fn is_figure(word: &str) -> bool {
    word == UNCHECKED || word.trim_end_matches('*').parse::<f64>().is_ok()
}

/// Where a time and two bandwidths begin, after `skipped` numbers that are the line's prefix.
fn measure_start(words: &[&str], skipped: usize) -> Option<usize> {
    let is_bandwidth = |word: &str| is_figure(word) && (word.contains('.') || word.len() >= 5);
    let is_measure = |three: &[&str]| is_figure(three[0]) && is_bandwidth(three[1]) && is_bandwidth(three[2]);
    let first = words.windows(3).position(is_measure)?;
    let figures_before = words[..first].iter().rev().take_while(|word| is_figure(word)).count();
    Some(first - figures_before + skipped).filter(|start| *start + 3 <= words.len())
}

/// The root or the check that `word` begins with, where another writer's text is stuck to it. A
/// number has no leading 0, and no root is below -1.
fn unstuck(word: &str) -> Option<&str> {
    let whole = ["-1", UNCHECKED, "0e+00", "0"].into_iter().find(|cell| word.starts_with(cell));
    let cell = whole.unwrap_or_else(|| match word.as_bytes() {
        [b'1'..=b'9', b'e', b'-' | b'+', b'0'..=b'9', b'0'..=b'9', ..] => &word[..5],
        _ => split_digits(word).0,
    });
    let rest = &word[cell.len()..];
    (!cell.is_empty()
        && !rest.starts_with(['.', ','])
        && rest.contains(|letter: char| letter.is_alphabetic() || letter == '['))
    .then_some(cell)
}

/// A row that later lines may add to.
pub(super) struct OpenRow {
    pub(super) line: u64,
    columns: Option<Rc<TableHeader>>,
    /// How many numbers the line's prefix has. A timestamp in seconds looks like a cell.
    numbers_in_prefix: usize,
    lead: ResultRow,
    /// The cells from the root on, or from the first time if there is no root.
    cells: Vec<String>,
}

impl OpenRow {
    pub(super) fn bytes(&self) -> u64 {
        self.lead.bytes
    }

    /// Takes the cells in a later line, and says whether it had any and they were needed.
    pub(super) fn extend(&mut self, words: &[&str]) -> bool {
        let most = self.columns.as_ref().map_or(8, |columns| columns.cells.len());
        let start = measure_start(words, self.numbers_in_prefix).filter(|_| self.cells.len() + 3 <= most + 1);
        start.inspect(|start| self.take(&words[*start..])).is_some()
    }

    fn take(&mut self, words: &[&str]) {
        for word in words.iter().take(MAX_CELLS.saturating_sub(self.cells.len())) {
            let index = self.cells.len();
            let (takes_text, ends_part) = match &self.columns {
                Some(columns) => {
                    match index.checked_sub(columns.has_root.into()).map(|index| columns.cells.get(index)) {
                        None => (false, true),
                        Some(column) => (
                            column.is_some_and(|column| !column.is_figure()),
                            matches!(column, Some(CellKind::Wrong | CellKind::Error)),
                        ),
                    }
                }
                None => (
                    index >= 8 && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'),
                    matches!(index % 4, 0 | 3),
                ),
            };
            if !is_figure(word) && !takes_text {
                self.cells.extend(unstuck(word).filter(|_| ends_part).map(str::to_owned));
                return;
            }
            self.cells.push(excerpt(word));
        }
    }

    /// Without a header, only the number of figures and their agreement tell a root from a time.
    fn has_root(&self) -> bool {
        let figure = |index: usize| self.cells.get(index).and_then(|cell| cell.parse().ok());
        let is_time = |index| {
            figure(index)
                .zip(figure(index + 1))
                .is_some_and(|(time, algbw)| agree(self.lead.bytes, time, algbw))
        };
        match &self.columns {
            Some(columns) => columns.has_root,
            None => figures_in(&self.cells) % 4 == 1 && (is_time(1) || !is_time(0)),
        }
    }

    /// The row, unless it is cut short or damaged.
    pub(super) fn read(&self) -> Option<ResultRow> {
        let (root, cells) = self.cells.split_at_checked(self.has_root().into())?;
        let root = root.first().map(|root| root.parse()).transpose().ok()?;
        let columns = match &self.columns {
            Some(columns) => (cells.len() <= columns.cells.len()).then(|| columns.cells.clone())?,
            None => TableHeader::guess(figures_in(cells))?,
        };
        // The in-place cells may be missing altogether, but not in part.
        if columns.get(cells.len()).is_some_and(|next| next.is_figure() && *next != CellKind::Time) {
            return None;
        }
        let named: Vec<_> = columns.into_iter().zip(cells.iter().map(String::as_str)).collect();
        let unit = self.columns.as_ref().map_or(1.0, |columns| columns.micros_per_unit);
        let mut measures =
            named.chunk_by(|_, (next, _)| *next != CellKind::Time).map(|part| measure(part, unit));
        let measure = measures.next()??;
        let in_place = measures.next().map_or(Some(None), |second| second.map(Some))?;
        Some(ResultRow { root, measure, in_place, observed: setting(&named), ..self.lead.clone() })
    }
}

impl fmt::Display for OpenRow {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ResultRow { bytes, count, datatype, op, .. } = &self.lead;
        let (count, op) = (count.unwrap_or_default(), op.as_deref().unwrap_or_default());
        write!(formatter, "{bytes} {count} {datatype} {op} {}", self.cells.join(" "))
    }
}

fn figures_in(cells: &[String]) -> usize {
    cells.iter().take_while(|cell| is_figure(cell)).count()
}

fn cell<'a>(named: &[(CellKind, &'a str)], wanted: CellKind) -> Option<&'a str> {
    named.iter().find(|(column, _)| *column == wanted).map(|(_, cell)| *cell)
}

fn measure(named: &[(CellKind, &str)], micros_per_unit: f64) -> Option<Measure> {
    let figure = |column| cell(named, column)?.parse::<f64>().ok();
    let check = |column| cell(named, column).filter(|cell| *cell != UNCHECKED);
    // Without a header, a figure below 1 in the last place is a deviation, and so rounds down to no wrong element.
    let count =
        |cell: &str| cell.parse::<f64>().ok().filter(|count| *count >= 0.0).map_or(1, |count| count as u64);
    let deviates = |cell: &str| u64::from(!cell.parse::<f64>().is_ok_and(f64::is_finite));
    let wrong = check(CellKind::Wrong).map(count).or(check(CellKind::Error).map(deviates));
    Measure::new(
        figure(CellKind::Time)? * micros_per_unit,
        figure(CellKind::Algbw)?,
        figure(CellKind::Busbw)?,
        wrong,
    )
}

fn setting(named: &[(CellKind, &str)]) -> Option<Setting> {
    Some(nccl_setting(
        cell(named, CellKind::Algorithm)?.parse().ok()?,
        cell(named, CellKind::Protocol)?.parse().ok()?,
        cell(named, CellKind::Channels).and_then(|count| count.parse().ok()),
    ))
}
