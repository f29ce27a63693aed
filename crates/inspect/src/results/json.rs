//! The JSON that nccl-tests writes with `-J`, and rccl-tests with `-Z json`.

use std::collections::BTreeSet;
use std::io::Read;

use ringtune_core::limits::too_many;
use ringtune_core::text::excerpt;
use ringtune_core::{Invalid, NcclVersion};
use serde::Deserialize;
use serde_json::Value;

use super::draft::RunDraft;
use super::rccl;
use super::run::{Benchmark, Measure, ResultRow, wrong_elements};
use super::settings::tuning_variable;
use crate::input::limits::{MAX_REPORT_BYTES, MAX_ROWS, MAX_RUNS};
use crate::input::read_whole;

/// A whole run of nccl-tests. A record of rccl-tests reads as an empty one.
#[derive(Deserialize, Default)]
#[serde(default)]
struct JsonRun {
    args: Vec<String>,
    /// It may hold secrets. Any type is accepted, so that no error quotes it.
    env: Value,
    nccl_version: Option<u32>,
    config: Option<JsonConfig>,
    results: Option<Vec<JsonRow>>,
    out_of_bounds: Option<JsonSummary>,
    #[serde(alias = "average_bus_bandwidith")]
    average_bus_bandwidth: Option<JsonSummary>,
    errors: Vec<String>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct JsonConfig {
    nthreads: Option<u32>,
    ngpus: Option<u32>,
    aggregated_iterations: Option<u64>,
    graph: Option<u64>,
    blocking_collectives: Value,
    devices: Vec<JsonDevice>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct JsonDevice {
    rank: Option<u32>,
    group: i64,
    hostname: Option<String>,
    device_info: Option<String>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct JsonRow {
    size: Option<u64>,
    count: Option<u64>,
    #[serde(rename = "type")]
    datatype: String,
    redop: String,
    root: Value,
    out_of_place: Option<JsonFigures>,
    in_place: Option<JsonFigures>,
}

/// A figure can be the text `nan`.
#[derive(Deserialize, Default)]
#[serde(default)]
struct JsonFigures {
    time: Value,
    cpu_time: Value,
    alg_bw: Value,
    bus_bw: Value,
    nwrong: Value,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct JsonSummary {
    count: u64,
    #[serde(alias = "bandwidith")]
    bandwidth: Value,
    okay: Value,
}

/// A launcher's prefix can begin with a bracket too.
pub(super) fn is_json(head: &str) -> bool {
    let mut letters = head.chars().filter(|letter| !letter.is_whitespace());
    matches!((letters.next(), letters.next()), (Some('{'), Some('"' | '}')) | (Some('['), Some('{')))
}

pub(super) fn is_among_other_text(head: &str) -> bool {
    !is_json(head) && head.contains("\"nccl_version\"")
}

pub(super) fn read(reader: impl Read) -> Result<Vec<RunDraft>, Invalid> {
    let mut text = read_whole(reader, MAX_REPORT_BYTES, "results in JSON")?;
    let is_cut = close_brackets(&mut text);
    let reports: Vec<JsonRun> = documents(&text)?;
    let is_report = |report: &JsonRun| {
        report.results.is_some() || report.config.is_some() || report.nccl_version.is_some()
    };
    let mut drafts: Vec<_> = reports.into_iter().filter(is_report).map(JsonRun::draft).collect();
    if drafts.is_empty() && text.contains("\"busBw\"") {
        drafts = rccl::drafts(documents(&text)?)?;
    }
    if drafts.len() > MAX_RUNS {
        return Err(too_many("runs", MAX_RUNS));
    }
    if drafts.iter().map(|draft| draft.rows.len()).sum::<usize>() > MAX_ROWS {
        return Err(too_many("rows", MAX_ROWS));
    }
    if let Some(last) = drafts.last_mut() {
        last.lacks_end |= is_cut;
    }
    Ok(drafts)
}

/// Objects one after another, or lists of them.
fn documents<T: serde::de::DeserializeOwned>(text: &str) -> Result<Vec<T>, Invalid> {
    if memchr::memchr_iter(b'{', text.as_bytes()).count() > 8 * MAX_ROWS {
        return Err(too_many("rows", MAX_ROWS));
    }
    let stream = serde_json::Deserializer::from_str(text);
    let all = match text.trim_start().starts_with('[') {
        true => stream.into_iter::<Vec<T>>().try_fold(Vec::new(), |mut all, list| {
            all.extend(list?);
            Ok(all)
        }),
        false => stream.into_iter().collect(),
    };
    all.map_err(|error: serde_json::Error| {
        Invalid::new("", format!("is not nccl-tests' JSON: {}", excerpt(&error.to_string())))
    })
}

/// A run that is killed leaves its file open. This drops what follows the last whole value in a list or object,
/// closes the rest, and says whether it had to.
fn close_brackets(text: &mut String) -> bool {
    let (mut open, mut is_quoted, mut is_escaped) = (Vec::new(), false, false);
    // Where to cut, and how many brackets are open there.
    let mut whole = (0, 0);
    for (place, byte) in text.bytes().enumerate() {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = is_quoted,
            b'"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            b'{' => open.push(b'}'),
            b'[' => open.push(b']'),
            b'}' | b']' => whole = (place + 1, open.pop().map_or(0, |_| open.len())),
            b',' => whole = (place, open.len()),
            _ => {}
        }
    }
    if open.is_empty() || whole.0 == 0 {
        return false;
    }
    text.truncate(whole.0);
    text.extend(open[..whole.1].iter().rev().map(|byte| char::from(*byte)));
    true
}

impl JsonRun {
    fn draft(self) -> RunDraft {
        let program = self.args.first().filter(|program| program.contains("_perf"));
        let mut draft =
            RunDraft { named: program.map(|program| Benchmark::named(program)), ..RunDraft::default() };
        draft.settings.version = self.nccl_version.filter(|code| *code > 0).map(NcclVersion::from_code);
        let listed =
            self.env.as_array().into_iter().flatten().filter_map(|word| Some(word.as_str()?.to_owned()));
        let mapped = self.env.as_object().into_iter().flatten();
        for word in
            listed.chain(mapped.filter_map(|(name, value)| Some(format!("{name}={}", value.as_str()?))))
        {
            if let Some((name, value)) = tuning_variable(&word) {
                draft.settings.set(name, value);
            }
        }
        self.config.unwrap_or_default().describe(&mut draft);
        for (index, entry) in self.results.into_iter().flatten().enumerate() {
            match entry.row(&mut draft) {
                Some(row) => draft.rows.push(row),
                None => draft
                    .damaged
                    .add(format_args!("results[{index}]"), "it lacks a size, a time or a bandwidth"),
            }
        }
        draft.lacks_end = self.out_of_bounds.is_none();
        draft.failed_checks = self.out_of_bounds.map_or(0, |one| one.count.max((one.okay == false).into()));
        let average = self.average_bus_bandwidth.unwrap_or_default();
        draft.mean_busbw = average.bandwidth.as_f64();
        // NCCL's last error can be one that it recovered from.
        let error = self.errors.iter().find(|error| !error.trim().is_empty() && draft.lacks_end);
        draft.failure = error.map(|error| excerpt(error));
        if average.okay == false {
            draft.failure = Some("its bandwidth is below the least that was asked for".into());
        }
        draft
    }
}

impl JsonConfig {
    fn describe(self, draft: &mut RunDraft) {
        draft.note_method("aggregatedCalls", self.aggregated_iterations, 1);
        draft.note_method("graphLaunches", self.graph, 0);
        draft.note_method("blocking", self.blocking_collectives.as_bool().map(u64::from), 0);
        let Some(first) = self.devices.first() else { return };
        // Only each process's first rank is listed.
        let each = self.nthreads.unwrap_or(1).saturating_mul(self.ngpus.unwrap_or(1)).max(1);
        let own = self.devices.iter().zip(0..).filter(|(device, _)| device.group == first.group);
        let process = |(device, index): (&JsonDevice, u32)| device.rank.map_or(index, |rank| rank / each);
        let processes = BTreeSet::from_iter(own.clone().map(process)).len() as u32;
        draft.ranks = Some(processes.saturating_mul(each));
        draft.hosts = own.clone().filter_map(|(device, _)| device.hostname.as_deref().map(excerpt)).collect();
        draft.gpus = own.filter_map(|(device, _)| device.device_info.as_deref().map(excerpt)).collect();
    }
}

impl JsonRow {
    fn row(self, draft: &mut RunDraft) -> Option<ResultRow> {
        let (measure, in_place) = match (self.out_of_place, self.in_place) {
            (Some(first), Some(second)) => (first.measure(draft)?, Some(second.measure(draft)?)),
            (Some(only), None) => (only.measure(draft)?, None),
            (None, only) => {
                let measure = only?.measure(draft)?;
                draft.note_method("inPlaceOnly", Some(1), 0);
                (measure, None)
            }
        };
        Some(ResultRow {
            bytes: self.size?,
            count: self.count,
            datatype: excerpt(&self.datatype),
            op: Some(excerpt(&self.redop)).filter(|op| !op.is_empty()),
            root: self.root.as_i64().or_else(|| self.root.as_str()?.trim().parse().ok()),
            measure,
            in_place,
            observed: None,
        })
    }
}

impl JsonFigures {
    fn measure(self, draft: &mut RunDraft) -> Option<Measure> {
        draft.has_cpu_times |= self.time.is_null() && !self.cpu_time.is_null();
        let time = self.time.as_f64().or(self.cpu_time.as_f64())?;
        Measure::new(time, self.alg_bw.as_f64()?, self.bus_bw.as_f64()?, wrong_elements(&self.nwrong))
    }
}
