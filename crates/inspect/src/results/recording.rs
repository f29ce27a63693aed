//! From a run to what the tuner stores.

use std::collections::BTreeMap;

use ringtune_api::{Forced, RecordedTime, Recording, Testbed};
use ringtune_core::text::counted;
use ringtune_core::{Collective, DataType, Fingerprint, MAX_RANKS, describe_variables};
use ringtune_diagnosis::logs::{ALGO, PROTO, enables_ll128, only_choice};

use super::run::{Benchmark, ResultRow, Run};
use super::settings::{MAX_CHANNELS, MIN_CHANNELS};

const DEFAULT_RANKS_PER_NODE: u32 = 8;

impl Run {
    /// The flags that must be given before it can be stored.
    pub fn missing_flags(&self) -> Vec<&'static str> {
        let flags = [("--collective", self.collective.is_none()), ("--ranks", self.ranks.is_none())];
        flags
            .into_iter()
            .filter(|(_, lacks)| *lacks && (self.problems.is_empty() || self.is_wrong))
            .map(|(flag, _)| flag)
            .collect()
    }

    /// One recording for each element type and operation. A run with a problem gives none, unless its outputs were
    /// wrong: that counts against its setting. What is left out for another reason is added to the notes.
    pub fn recordings(&mut self) -> Vec<Recording> {
        let (Some(benchmark), Some(ranks @ 2..), true) =
            (&self.collective, self.ranks, self.problems.is_empty() || self.is_wrong)
        else {
            return Vec::new();
        };
        let nodes = self.nodes.unwrap_or(ranks.div_ceil(DEFAULT_RANKS_PER_NODE));
        let refusal = match benchmark {
            Benchmark::Other(name) => format!("ringtune has no {name}"),
            _ if ranks > MAX_RANKS => format!("ringtune takes at most {MAX_RANKS} ranks"),
            _ if !ranks.is_multiple_of(nodes) => format!("{ranks} ranks do not divide among {nodes} nodes"),
            Benchmark::Known(collective) => return self.record(*collective, nodes, ranks),
        };
        self.notes.push(format!("it is not stored: {refusal}"));
        Vec::new()
    }

    fn record(&mut self, collective: Collective, nodes: u32, ranks: u32) -> Vec<Recording> {
        let (forced, others) = self.split_variables(collective);
        let mut by_kind = BTreeMap::<_, Vec<_>>::new();
        let mut left_out = BTreeMap::<_, usize>::new();
        for ResultRow { bytes, datatype, op, measure, observed, .. } in &self.rows {
            let time = RecordedTime {
                bytes: *bytes,
                time_us: measure.time_us,
                is_checked: measure.wrong.is_some(),
                observed: *observed,
            };
            let reason = match datatype.parse::<DataType>() {
                Err(_) => format!("ringtune has no type {datatype}"),
                Ok(_) if *bytes == 0 || measure.time_us == 0.0 => "nothing was sent".into(),
                Ok(_) if !time.is_credible() => "the size or the time is out of range".into(),
                Ok(datatype) => {
                    let op = op.clone().filter(|op| op != "sum" && op != "none");
                    by_kind.entry((datatype, op)).or_default().push(time);
                    continue;
                }
            };
            *left_out.entry(reason).or_default() += 1;
        }
        if !self.is_wrong {
            let notes = left_out
                .iter()
                .map(|(reason, rows)| format!("{} not stored: {reason}", counted(rows, "row")));
            self.notes.extend(notes);
            self.notes.extend(
                self.nodes
                    .is_none()
                    .then(|| format!("it is taken to be of {}; see --nodes", counted(nodes, "node"))),
            );
        }
        let recording = |((datatype, op), times)| {
            let facts = [
                (Fingerprint::SOURCE, Some("nccl-tests".to_owned())),
                (Fingerprint::GPU, self.gpu.clone()),
                (Fingerprint::NCCL_VERSION, self.nccl_version.clone()),
                (Fingerprint::OPERATION, op),
                ("variables", (!others.is_empty()).then(|| describe_variables(&others))),
            ];
            let facts = facts.into_iter().filter_map(|(name, value)| Some((name, value?)));
            let fingerprint = facts.chain(self.method.clone()).collect();
            Recording {
                run: self.identity.clone(),
                testbed: Testbed { hosts: self.hosts.clone(), fingerprint, nodes, ranks, datatype },
                collective,
                forced: forced.clone(),
                fault: self.problems.iter().find(|problem| problem.starts_with("wrong")).cloned(),
                findings: Vec::new(),
                times,
            }
        };
        by_kind.into_iter().map(recording).collect()
    }

    /// Splits the variables into those that a rule can express, and the others.
    fn split_variables(&self, collective: Collective) -> (Forced, BTreeMap<String, String>) {
        let value = |name: &str| self.variables.get(name);
        let counts =
            |names: [&'static str; 2]| names.into_iter().filter_map(|name| value(name)?.parse::<u32>().ok());
        let channels = counts(MAX_CHANNELS).min();
        let pins_channels = channels.is_some() && counts(MIN_CHANNELS).max() == channels;
        let is_forcing = |name: &str| {
            [ALGO, PROTO].contains(&name)
                || MAX_CHANNELS.contains(&name)
                || (pins_channels && MIN_CHANNELS.contains(&name))
        };
        let (variables, others) = self.variables.clone().into_iter().partition(|(name, _)| is_forcing(name));
        let forced = Forced {
            variables,
            algorithm: value(ALGO).and_then(|list| only_choice(list, Some(collective))),
            protocol: value(PROTO).and_then(|list| only_choice(list, Some(collective))),
            channels,
            pins_channels,
            enables_ll128: value(PROTO).is_some_and(|list| enables_ll128(list)),
        };
        (forced, others)
    }
}
