//! Grids: recorded times of many settings at many sizes, as CSV.

use std::collections::BTreeMap;

use ringtune_core::words::same_word;
use ringtune_core::{Candidate, Invalid, Size};

const COLUMNS: [&str; 5] = ["bytes", "algorithm", "protocol", "channels", "time_us"];
const MAX_SIZES: usize = 200;
const MAX_ROWS_PER_SIZE: usize = 2000;

/// The times at each size.
#[derive(Debug, Clone, PartialEq)]
pub struct Grid(pub BTreeMap<u64, GridRow>);

/// The times at one size, in microseconds.
#[derive(Debug, Clone, PartialEq)]
pub struct GridRow {
    /// The default's.
    pub default_us: f64,
    /// Each setting's. An empty protocol or channel count means that it was not varied.
    pub settings: BTreeMap<Candidate, f64>,
}

impl Grid {
    /// Reads a grid, also as a spreadsheet saves one: with semicolons or tabs, decimal commas, any letter case,
    /// and its columns in any order.
    pub fn read(bytes: &[u8]) -> Result<Self, Invalid> {
        let text = ringtune_core::document::decode(bytes)
            .map_err(|problem| Invalid::new("", problem))?
            .replace("\r\n", "\n")
            .replace('\r', "\n");
        let is_blank =
            |line: &str| line.trim().is_empty() || line.starts_with('#') || line.starts_with("sep=");
        let text: String =
            text.lines().flat_map(|line| [if is_blank(line) { "" } else { line }, "\n"]).collect();
        let header = text
            .lines()
            .find(|line| !line.is_empty())
            .ok_or_else(|| Invalid::new("", "is empty; expected a CSV table"))?;
        let delimiter =
            [b'\t', b';', b'|'].into_iter().find(|one| header.as_bytes().contains(one)).unwrap_or(b',');
        let mut reader = csv::ReaderBuilder::new()
            .delimiter(delimiter)
            .trim(csv::Trim::All)
            .flexible(true)
            .from_reader(text.as_bytes());
        let headers = reader.headers().map_err(|error| Invalid::new("", error))?.clone();
        let places = COLUMNS.map(|name| place_of(name, &headers));
        let places: Vec<_> = places.into_iter().collect::<Result<_, _>>()?;
        let mut times = BTreeMap::<u64, BTreeMap<Option<Candidate>, f64>>::new();
        for record in reader.records() {
            let record = record.map_err(|error| Invalid::new("", error))?;
            if record.iter().all(str::is_empty) {
                continue;
            }
            // The CSV reader's position for a row is that of the blank lines before it.
            let start = record.position().map_or(0, |position| position.byte() as usize);
            let at_line = |problem: String| {
                let line = 1
                    + text[..start].matches('\n').count()
                    + text[start..].bytes().take_while(|byte| *byte == b'\n').count();
                Invalid::new(format!("line {line}"), problem)
            };
            if record.len() < headers.len() || record.iter().skip(headers.len()).any(|cell| !cell.is_empty())
            {
                let (cells, columns) = (record.len(), headers.len());
                return Err(at_line(format!(
                    "has {cells} cells for {columns} columns; a decimal comma needs quotes, or semicolons between cells"
                )));
            }
            let (size, setting, time) =
                read_row(std::array::from_fn(|column| &record[places[column]]), delimiter)
                    .map_err(at_line)?;
            if times.entry(size).or_default().insert(setting, time).is_some() {
                let name = setting.map_or("the default".into(), |one| one.to_string());
                return Err(at_line(format!("repeats {name} at {size} bytes; give one time for each")));
            }
        }
        if !(1..=MAX_SIZES).contains(&times.len()) {
            return Err(Invalid::new("", format!("has {} sizes; expected 1 to {MAX_SIZES}", times.len())));
        }
        if let Some((size, _)) = times.iter().find(|(_, settings)| settings.len() > MAX_ROWS_PER_SIZE) {
            return Err(Invalid::new("", format!("has more than {MAX_ROWS_PER_SIZE} rows at {size} bytes")));
        }
        let row = |(size, mut settings): (u64, BTreeMap<_, f64>)| {
            let lacking =
                || Invalid::new("", format!("has no row with the algorithm `default` at {size} bytes"));
            let default_us = settings.remove(&None).ok_or_else(lacking)?;
            Ok((
                size,
                GridRow {
                    default_us,
                    settings: settings.into_iter().filter_map(|(one, time)| Some((one?, time))).collect(),
                },
            ))
        };
        let grid = Self(times.into_iter().map(row).collect::<Result<_, Invalid>>()?);
        if grid.0.values().all(|row| row.settings.is_empty()) {
            return Err(Invalid::new("", "has only the default's rows, so there is nothing to search"));
        }
        Ok(grid)
    }
}

fn place_of(name: &str, headers: &csv::StringRecord) -> Result<usize, Invalid> {
    let mut places =
        headers.iter().enumerate().filter(|(_, header)| same_word(header, name)).map(|(place, _)| place);
    match (places.next(), places.next()) {
        (Some(place), None) => Ok(place),
        (Some(_), Some(_)) => Err(Invalid::new("", format!("has two columns named {name}"))),
        _ => Err(Invalid::new(
            "",
            format!("has no column {name}; its first row must name {}", COLUMNS.join(", ")),
        )),
    }
}

fn read_row(
    [bytes, algorithm, protocol, channels, time]: [&str; 5],
    delimiter: u8,
) -> Result<(u64, Option<Candidate>, f64), String> {
    let size: Size = whole(bytes).parse().map_err(|problem| format!("bytes: {problem}"))?;
    if !(1..=1 << 50).contains(&size.0) {
        return Err(format!("bytes: {bytes} is not from 1 to 1024Ti"));
    }
    let time = read_time(time, delimiter).map_err(|problem| format!("time_us: {time:?} {problem}"))?;
    if same_word(algorithm, "default") {
        return Ok((size.0, None, time));
    }
    let given = |cell: &str| !cell.is_empty();
    let count = |cell: &str| {
        whole(cell)
            .parse()
            .ok()
            .filter(|count| *count > 0)
            .ok_or(format!("channels: {cell:?} is not a whole number above 0"))
    };
    let candidate = Candidate {
        algorithm: algorithm.parse().map_err(|error| format!("{error}, or default"))?,
        protocol: given(protocol)
            .then(|| protocol.parse())
            .transpose()
            .map_err(|error: ringtune_core::UnknownWord| error.to_string())?,
        channels: given(channels).then(|| count(channels)).transpose()?,
        chunk_bytes: None,
        settings: ringtune_core::Switches::NONE,
    };
    Ok((size.0, Some(candidate), time))
}

/// Data frames write a whole number in a column with gaps as `8.0`. Three zeros could be a thousand.
fn whole(cell: &str) -> &str {
    [".0", ",0", ".00", ",00"].into_iter().find_map(|zeros| cell.strip_suffix(zeros)).unwrap_or(cell)
}

fn read_time(cell: &str, delimiter: u8) -> Result<f64, &'static str> {
    // Where cells are split by commas, "1,205" may be over a thousand.
    let could_be_thousands = |mark| {
        cell.split_once(mark).is_some_and(|(head, tail): (&str, &str)| {
            (1..=3).contains(&head.len()) && !head.starts_with('0') && tail.len() == 3
        })
    };
    if (cell.contains(',') && cell.contains('.')) || (delimiter == b',' && could_be_thousands(',')) {
        return Err("may hold a thousands separator; save the numbers without one");
    }
    let time = cell.replace(',', ".").parse().ok().filter(|time| (1e-6..=1e12).contains(time));
    time.ok_or("is not a time in microseconds above 0")
}
