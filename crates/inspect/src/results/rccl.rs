//! rccl-tests' own reports, in JSON or CSV: one record for each size and placement.

use ringtune_core::Invalid;
use ringtune_core::limits::too_many;
use ringtune_core::text::excerpt;
use serde::Deserialize;
use serde_json::Value;

use super::draft::RunDraft;
use super::run::{Benchmark, Measure, ResultRow, wrong_elements};
use crate::input::limits::MAX_RUNS;

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct RcclRecord {
    pub(super) name: String,
    pub(super) nodes: Option<u32>,
    /// Processes, each with `gpus_per_rank` GPUs.
    pub(super) ranks: Option<u32>,
    #[serde(alias = "gpus")]
    pub(super) gpus_per_rank: Option<u32>,
    pub(super) size: Option<u64>,
    #[serde(rename = "type")]
    pub(super) datatype: String,
    pub(super) redop: String,
    pub(super) in_place: u8,
    pub(super) time: Option<f64>,
    pub(super) alg_bw: Option<f64>,
    pub(super) bus_bw: Option<f64>,
    pub(super) wrong: Value,
}

/// A new run begins wherever the collective or the shape changes.
pub(super) fn drafts(records: Vec<RcclRecord>) -> Result<Vec<RunDraft>, Invalid> {
    let mut drafts = Vec::<RunDraft>::new();
    let mut awaits_in_place = false;
    for (number, record) in (1..).zip(records) {
        let row = record.row();
        let named = (!record.name.is_empty()).then(|| Benchmark::named(&record.name));
        let ranks =
            record.gpus_per_rank.map(|each| each.saturating_mul(record.ranks.unwrap_or(1))).or(record.ranks);
        let nodes = record.nodes.or(record.ranks.is_none().then_some(1));
        let goes_on = |last: &RunDraft| {
            row.is_none() || (&last.named, last.ranks, last.nodes) == (&named, ranks, nodes)
        };
        if !drafts.last().is_some_and(goes_on) {
            drafts.push(RunDraft { named, ranks, nodes, ..RunDraft::default() });
        }
        if drafts.len() > MAX_RUNS {
            return Err(too_many("runs", MAX_RUNS));
        }
        let draft = drafts.last_mut().expect("there is one by now");
        let is_in_place = record.in_place != 0;
        match (row, draft.rows.last_mut()) {
            (None, _) => draft.damaged.add(
                format_args!("record {number}"),
                "a size, a count, a time or a bandwidth is missing or is no plain number",
            ),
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

impl RcclRecord {
    fn row(&self) -> Option<ResultRow> {
        Some(ResultRow {
            bytes: self.size?,
            datatype: excerpt(&self.datatype),
            op: Some(excerpt(&self.redop)).filter(|op| !op.is_empty()),
            measure: Measure::new(self.time?, self.alg_bw?, self.bus_bw?, wrong_elements(&self.wrong))?,
            ..ResultRow::default()
        })
    }
}
