//! rccl-tests' own reports, in JSON or CSV: one record for each size and placement.

use std::io::BufRead;

use ringtune_model::Invalid;
use serde::Deserialize;
use serde_json::Value;

use super::draft::Draft;
use super::json::wrong_elements;
use super::run::{Benchmark, Measure, Row};
use crate::input::limits::{ROWS, RUNS};
use crate::input::{for_each_line, too_many};
use crate::text::excerpt;

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Record {
    name: String,
    nodes: Option<u32>,
    /// Processes, each with `gpus_per_rank` GPUs.
    ranks: Option<u32>,
    #[serde(alias = "gpus")]
    gpus_per_rank: Option<u32>,
    size: Option<u64>,
    #[serde(rename = "type")]
    datatype: String,
    redop: String,
    in_place: u8,
    time: Option<f64>,
    alg_bw: Option<f64>,
    bus_bw: Option<f64>,
    wrong: Value,
}

pub(super) fn is_csv(head: &str) -> bool {
    head.trim_start().starts_with("numCycle,")
}

pub(super) fn read_csv(reader: impl BufRead) -> Result<Vec<Draft>, Invalid> {
    let mut records = Vec::new();
    for_each_line(reader, |_, line| {
        if !line.trim().is_empty() && !is_csv(line) {
            records.push(Record::from_csv(line).unwrap_or_default());
        }
        if records.len() > 2 * ROWS { Err(too_many("rows", ROWS)) } else { Ok(()) }
    })?;
    drafts(records)
}

/// A new run begins wherever the collective or the shape changes.
pub(super) fn drafts(records: Vec<Record>) -> Result<Vec<Draft>, Invalid> {
    let mut drafts = Vec::<Draft>::new();
    let mut awaits_in_place = false;
    for (number, record) in (1..).zip(records) {
        let row = record.row();
        let named = (!record.name.is_empty()).then(|| Benchmark::named(&record.name));
        let ranks =
            record.gpus_per_rank.map(|each| each.saturating_mul(record.ranks.unwrap_or(1))).or(record.ranks);
        let nodes = record.nodes.or(record.ranks.is_none().then_some(1));
        let goes_on =
            |last: &Draft| row.is_none() || (&last.named, last.ranks, last.nodes) == (&named, ranks, nodes);
        if !drafts.last().is_some_and(goes_on) {
            drafts.push(Draft { named, ranks, nodes, ..Draft::default() });
        }
        if drafts.len() > RUNS {
            return Err(too_many("runs", RUNS));
        }
        let draft = drafts.last_mut().expect("there is one by now");
        let is_in_place = record.in_place != 0;
        match (row, draft.rows.last_mut()) {
            (None, _) => {
                draft.damaged.add(format_args!("record {number}"), "it lacks a size, a time or a bandwidth")
            }
            (Some(row), Some(last)) if is_in_place && awaits_in_place && last.call() == row.call() => {
                last.in_place = Some(row.measure);
            }
            (Some(row), _) => {
                draft.note_method("inPlaceOnly", Some(is_in_place.into()), 0);
                draft.rows.push(row);
            }
        }
        awaits_in_place = !is_in_place;
    }
    Ok(drafts)
}

impl Record {
    /// The header of some releases lacks `nodes` though the rows have it, so a row's length gives its layout.
    fn from_csv(line: &str) -> Option<Self> {
        let cells: Vec<_> = line.split(',').map(|cell| cell.trim().trim_matches('"')).collect();
        let [_cycle, name, shape @ .., size, datatype, redop, in_place, time, alg_bw, bus_bw, wrong] =
            &cells[..]
        else {
            return None;
        };
        let shape: Vec<u32> = shape.iter().map(|cell| cell.parse().ok()).collect::<Option<_>>()?;
        let (nodes, ranks, gpus) = match shape[..] {
            [gpus] => (None, None, gpus),
            [ranks, each_node, gpus] => (ranks.checked_div(each_node), Some(ranks), gpus),
            [nodes, ranks, _, gpus] => (Some(nodes), Some(ranks), gpus),
            _ => return None,
        };
        Some(Self {
            name: (*name).into(),
            nodes,
            ranks,
            gpus_per_rank: Some(gpus),
            size: size.parse().ok(),
            datatype: (*datatype).into(),
            redop: (*redop).into(),
            in_place: in_place.parse().ok()?,
            time: time.parse().ok(),
            alg_bw: alg_bw.parse().ok(),
            bus_bw: bus_bw.parse().ok(),
            wrong: (*wrong).into(),
        })
    }

    fn row(&self) -> Option<Row> {
        Some(Row {
            bytes: self.size?,
            datatype: excerpt(&self.datatype),
            op: Some(excerpt(&self.redop)).filter(|op| !op.is_empty()),
            measure: Measure::new(self.time?, self.alg_bw?, self.bus_bw?, wrong_elements(&self.wrong))?,
            ..Row::default()
        })
    }
}
