//! One run of a benchmark, as it was read.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use ringtune_core::text::excerpt;
use ringtune_core::{Collective, DataType, Setting};
use serde::Serialize;
use serde_json::Value;

/// One start of a program such as `all_reduce_perf`.
///
/// [`read_runs`](crate::read_runs) gives every run in a file, also those that failed or were cut short, so that `import` can
/// say what became of each. [`Self::recordings`] gives the part that the tuner stores.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    /// The line that it begins at, in text.
    pub line: Option<u64>,
    /// What it measured, if that is known.
    pub collective: Option<Benchmark>,
    /// The ranks of its communicator, if they are known.
    pub ranks: Option<u32>,
    /// The nodes that they are on.
    pub nodes: Option<u32>,
    /// How it ended.
    pub status: RunStatus,
    /// Why its times cannot be used. It is empty if they can.
    pub problems: Vec<String>,
    /// What else its reader should know.
    pub notes: Vec<String>,
    /// Whether an output was wrong.
    pub is_wrong: bool,
    /// The hosts that it lists.
    pub hosts: BTreeSet<String>,
    /// The GPU's model.
    pub gpu: Option<String>,
    /// The release of NCCL or RCCL.
    pub nccl_version: Option<String>,
    /// The variables of NCCL's that it is known to have run under.
    pub variables: BTreeMap<String, String>,
    /// What sets its times apart from a plain run's, such as CUDA graphs or a tuner plugin.
    pub method: BTreeMap<&'static str, String>,
    /// Its rows, in their own order.
    pub rows: Vec<ResultRow>,
    /// A hash of what the file says of it, so that importing it again with other flags replaces it.
    #[serde(skip)]
    pub(super) identity: String,
}

/// How a run ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub enum RunStatus {
    /// Nothing is missing or wrong.
    Complete,
    /// Its end is missing, or a row is damaged.
    Truncated,
    /// It reported an error or a wrong output.
    Failed,
}

/// What a run measured.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Benchmark {
    /// One of ringtune's collectives.
    Known(Collective),
    /// Another, such as `Gather`.
    Other(String),
}

impl Benchmark {
    /// Takes a name such as `AllReduce`, or a program's path.
    pub(super) fn named(program: &str) -> Self {
        let file = program.rsplit(['/', '\\']).next().unwrap_or_default();
        let name = file.split("_perf").next().unwrap_or_default();
        name.parse().map(Self::Known).unwrap_or_else(|_| {
            let mut name = excerpt(name);
            if let Some(first) = name.get_mut(..1) {
                first.make_ascii_uppercase();
            }
            Self::Other(name)
        })
    }

    /// The collective, if ringtune has it.
    pub fn known(&self) -> Option<Collective> {
        match self {
            Self::Known(collective) => Some(*collective),
            Self::Other(_) => None,
        }
    }
}

impl fmt::Display for Benchmark {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Known(collective) => collective.fmt(formatter),
            Self::Other(name) => name.fmt(formatter),
        }
    }
}

/// The result at one size.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ResultRow {
    /// The size of the whole buffer.
    pub bytes: u64,
    /// The elements in the call.
    pub count: Option<u64>,
    /// The element type, as the file names it.
    pub datatype: String,
    /// The reduction, in layouts that have one.
    pub op: Option<String>,
    /// The root, in layouts that have one. It is -1 for a collective that has none.
    pub root: Option<i64>,
    /// Out of place, unless the run measured only in place.
    #[serde(flatten)]
    pub measure: Measure,
    /// In place, where the run measured both.
    pub in_place: Option<Measure>,
    /// What ran, where the file tells.
    pub observed: Option<Setting>,
}

impl ResultRow {
    pub(super) fn measures(&self) -> impl Iterator<Item = &Measure> {
        [&self.measure].into_iter().chain(&self.in_place)
    }

    /// The fields that are equal in every copy of one command.
    pub(super) fn call(&self) -> (u64, &str, Option<&str>, Option<i64>) {
        (self.bytes, &self.datatype, self.op.as_deref(), self.root)
    }
}

/// A time, and what follows from it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Measure {
    /// The time per call, in microseconds.
    pub time_us: f64,
    /// The algorithm bandwidth, in GB/s.
    pub algbw: f64,
    /// The bus bandwidth, in GB/s.
    pub busbw: f64,
    /// The wrong elements, unless the output was not checked.
    pub wrong: Option<u64>,
}

impl Measure {
    /// Refuses figures that are negative, huge or not a number.
    pub(super) fn new(time_us: f64, algbw: f64, busbw: f64, wrong: Option<u64>) -> Option<Self> {
        let are_sane = [time_us, algbw, busbw].iter().all(|figure| (0.0..1e15).contains(figure));
        are_sane.then_some(Self { time_us, algbw, busbw, wrong })
    }
}

/// The size of one element of a type that the benchmarks know.
pub(super) fn element_bytes(datatype: &str) -> Option<u64> {
    match datatype {
        "char" | "f8e4m3" | "f8e5m2" | "fp8_e4m3" | "fp8_e5m2" => Some(1),
        "int" => Some(4),
        // Every word of a long log can come here, so the first letter rules most out cheaply.
        _ if !datatype
            .bytes()
            .next()
            .is_some_and(|first| b"bdfhiu".contains(&first.to_ascii_lowercase())) =>
        {
            None
        }
        _ => datatype.parse::<DataType>().ok().map(|known| known.bytes() as u64),
    }
}

/// Whether `algbw` is about `bytes` over `time_us`. Early releases left a rank's own share out of it.
pub(super) fn agree(bytes: u64, time_us: f64, algbw: f64) -> bool {
    let over = |micros: f64| bytes as f64 / 1e3 / micros.max(1e-9);
    (over(time_us + 0.5) * 0.45 - 0.01..=over(time_us - 0.5) * 1.05 + 0.01).contains(&algbw)
}

/// The wrong elements in a report's figure. Anything but a count or the mark for unchecked counts as wrong.
pub(super) fn wrong_elements(figure: &Value) -> Option<u64> {
    if figure.is_null() || figure == "N/A" {
        return None;
    }
    let count = figure.as_f64().or_else(|| figure.as_str()?.trim().parse().ok());
    Some(count.filter(|count| *count >= 0.0).map_or(1, |count| count.ceil() as u64))
}
