//! What the agents have reported, kept apart from the tuners in order to audit them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::nodes::NODES;
use super::replicas::Replicas;
use super::{Count, RunRecord};
use crate::common::items;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ReportId {
    sweep: String,
    trial: u64,
    attempt: u64,
    node: u64,
}

#[derive(Clone)]
struct Sent {
    report: Value,
    is_acknowledged: bool,
}

pub struct Samples {
    sent: Mutex<BTreeMap<ReportId, Sent>>,
    measurements: AtomicUsize,
    record: Arc<RunRecord>,
}

impl Samples {
    pub fn new(record: &Arc<RunRecord>) -> Self {
        Self { sent: Mutex::default(), measurements: AtomicUsize::new(0), record: record.clone() }
    }

    /// How many acknowledged reports hold samples.
    pub fn measurements(&self) -> usize {
        self.measurements.load(SeqCst)
    }

    pub fn note_sent(&self, sweep: &str, body: &str) -> ReportId {
        let report: Value = serde_json::from_str(body).unwrap();
        let [trial, attempt, node] = ["trial", "attempt", "node"].map(|key| report[key].as_u64().unwrap());
        let id = ReportId { sweep: sweep.into(), trial, attempt, node };
        if report["outcome"]["result"] == "Wrong" {
            self.record.violation(format!("a call that succeeded gave a wrong result: {report}"));
        }
        let mut sent = self.sent.lock().unwrap();
        match sent.get(&id) {
            None => drop(sent.insert(id.clone(), Sent { report, is_acknowledged: false })),
            Some(earlier) if earlier.report == report => self.record.add(Count::Resent, 1),
            // An agent goes on only after an acknowledgement.
            Some(_) => {
                self.record.violation(format!("{id:?} was lost, since its trial was handed out again"))
            }
        }
        id
    }

    pub fn note_acknowledged(&self, id: &ReportId) {
        let mut all = self.sent.lock().unwrap();
        let sent = all.get_mut(id).unwrap();
        if !std::mem::replace(&mut sent.is_acknowledged, true) {
            let samples = samples_of(&sent.report["outcome"]).map_or(0, |sides| sides.concat().len());
            self.record.add(Count::Reports, 1);
            self.record.add(Count::Samples, samples);
            self.measurements.fetch_add(usize::from(samples > 0), SeqCst);
        }
    }

    /// Sends a stopped sweep's acknowledged reports again. A tuner takes only those that it has, which
    /// proves that it kept even the ones of a trial that another attempt had to repeat.
    pub fn send_again(&self, sweep: &str, replicas: &Replicas) -> Option<()> {
        let path = format!("/v1/sweeps/{sweep}/reports");
        let mut acknowledged = self.of_sweep(sweep).into_iter().filter(|(_, sent)| sent.is_acknowledged);
        acknowledged
            .try_for_each(|(_, sent)| replicas.call("POST", &path, &sent.report.to_string()).map(drop))
    }

    /// Compares a stopped sweep's trials with its reports, and returns the trials.
    pub fn audit(&self, sweep: &str, replicas: &Replicas) -> Option<Vec<Value>> {
        let stored = items(&replicas.call("GET", &format!("/v1/sweeps/{sweep}/trials"), "")?).to_vec();
        let sent = self.of_sweep(sweep);
        let mut explained = BTreeSet::new();
        let whole =
            sent.chunk_by(|(one, _), (other, _)| (one.trial, one.attempt) == (other.trial, other.attempt));
        for reports in whole.filter(|reports| reports.len() == NODES) {
            let id = &reports[0].0;
            let outcomes: Vec<_> = reports.iter().map(|(_, sent)| &sent.report["outcome"]).collect();
            let finished = stored.get(id.trial as usize).filter(|one| one["trial"]["number"] == id.trial);
            if finished.is_some_and(|finished| follows_from(&finished["outcome"], &outcomes)) {
                explained.insert(id.trial as usize);
            } else if reports.iter().all(|(_, sent)| sent.is_acknowledged) {
                self.record.violation(format!(
                    "{id:?} was acknowledged as {outcomes:?}, but stored as {finished:?}"
                ));
            }
        }
        for (_, finished) in stored.iter().enumerate().filter(|(number, _)| !explained.contains(number)) {
            self.record
                .violation(format!("{sweep} holds a trial that its agents did not report: {finished}"));
        }
        Some(stored)
    }

    fn of_sweep(&self, sweep: &str) -> Vec<(ReportId, Sent)> {
        let sent = self.sent.lock().unwrap();
        sent.iter().filter(|(id, _)| id.sweep == sweep).map(|(id, sent)| (id.clone(), sent.clone())).collect()
    }
}

/// The candidate's samples and the default's, if there are any.
fn samples_of(outcome: &Value) -> Option<[Vec<f64>; 2]> {
    let side = |side: &str| serde_json::from_value(outcome[side]["samplesUs"].clone()).ok();
    Some([side("candidate")?, side("default")?])
}

pub fn is_failure(outcome: &Value) -> bool {
    outcome["result"] == "Failed" || outcome["result"] == "NotRun"
}

/// Whether `stored` is what the nodes' `outcomes` come to: a failure if any failed, and else each sample's slowest.
fn follows_from(stored: &Value, outcomes: &[&Value]) -> bool {
    if outcomes.iter().any(|outcome| is_failure(outcome)) {
        return is_failure(stored) && outcomes.contains(&stored);
    }
    if stored["result"] == "Linked" {
        let links = |outcome: &Value| outcome["matrix"]["links"].as_array().cloned().unwrap_or_default();
        return outcomes.iter().flat_map(|outcome| links(outcome)).eq(links(stored));
    }
    let slowest = |ours: [Vec<f64>; 2], theirs: [Vec<f64>; 2]| {
        [0, 1].map(|side| ours[side].iter().zip(&theirs[side]).map(|(one, other)| one.max(*other)).collect())
    };
    let reported: Option<Vec<_>> = outcomes.iter().map(|outcome| samples_of(outcome)).collect();
    reported.is_some_and(|reported| reported.into_iter().reduce(slowest) == samples_of(stored))
}
