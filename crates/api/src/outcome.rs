//! How a task can end, and how the outcomes of several ranks or nodes combine.

use std::collections::BTreeSet;

use ringtune_core::{Candidate, Fingerprint, Setting};
use serde::{Deserialize, Serialize};

use crate::LinkMatrix;

/// What a GPU backend offers for one collective in one communicator.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Offer {
    /// The algorithms and protocols.
    pub choices: Vec<Candidate>,
    /// The communicator's channels.
    pub channels: u32,
    /// The nodes as NCCL counts them, which is how the plugin finds a profile.
    pub nodes: u32,
    /// The facts that show only once ranks have connected.
    pub facts: Fingerprint,
}

impl Offer {
    /// What both have. Each rank sees only the paths to its own peers, so those add up.
    fn shared_with(mut self, mut other: Self) -> Result<Self, String> {
        let paths = [&mut self, &mut other].map(|offer| offer.facts.0.remove(Fingerprint::TRANSPORT));
        let mut differences = self.facts.differences(&other.facts);
        differences.extend((self.nodes != other.nodes).then(|| "NCCL counts other nodes".into()));
        if !differences.is_empty() {
            return Err(format!("the ranks are unlike: {}", differences.join("; ")));
        }
        let paths: BTreeSet<_> = paths.iter().flatten().flat_map(|paths| paths.split(", ")).collect();
        if !paths.is_empty() {
            self.facts.0.insert(Fingerprint::TRANSPORT.into(), Vec::from_iter(paths).join(", "));
        }
        self.choices.retain(|choice| other.choices.contains(choice));
        Ok(Self { channels: self.channels.min(other.channels), ..self })
    }
}

/// The samples of one setting.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Timing {
    /// The setting that really ran.
    pub observed: Setting,
    /// For each repeat, the slowest rank's time per call, in microseconds.
    pub samples_us: Vec<f64>,
}

/// How a trial ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(tag = "result", deny_unknown_fields)]
pub enum Outcome {
    /// Every output was right.
    Measured {
        /// The candidate's samples.
        candidate: Timing,
        /// The default's samples. Sample `i` was taken next to the candidate's sample `i`.
        default: Timing,
    },
    /// A workload's outputs were right.
    #[serde(rename_all = "camelCase")]
    Stepped {
        /// For each flow, what its largest call ran with.
        observed: Vec<Setting>,
        /// For each repeat, the slowest rank's step time, in microseconds.
        candidate_us: Vec<f64>,
        /// The same with the framework's defaults, each taken next to the candidate's.
        default_us: Vec<f64>,
    },
    /// A survey's output was right.
    Offered {
        /// What it found.
        offer: Offer,
    },
    /// A probe has measured its round's links.
    Linked {
        /// Those links.
        matrix: LinkMatrix,
    },
    /// An imported run has a time for this size.
    #[serde(rename_all = "camelCase")]
    Recorded {
        /// The setting that ran, if its file tells.
        observed: Option<Setting>,
        /// The time per call, in microseconds.
        time_us: f64,
    },
    /// An output was wrong.
    Wrong {
        /// The candidate's wrong elements.
        candidate: u64,
        /// The default's wrong elements.
        default: u64,
    },
    /// A rank crashed, hung or returned an error.
    Failed {
        /// What happened.
        #[serde(deserialize_with = "ringtune_core::limits::read_message")]
        error: String,
    },
    /// The trial never ran, so its candidate is not to blame.
    NotRun {
        /// Why not.
        #[serde(deserialize_with = "ringtune_core::limits::read_message")]
        error: String,
    },
}

impl Outcome {
    /// Every value of [`Outcome::name`] that an agent can report.
    pub const NAMES: [&str; 7] = ["Measured", "Stepped", "Offered", "Linked", "Wrong", "Failed", "NotRun"];

    /// The outcome of two groups of ranks together: the worse one, or the slower of each sample.
    pub fn merge(self, other: Self) -> Self {
        use Outcome::*;
        let unlike = || Failed { error: "the ranks ran different settings or repeats".into() };
        match (self, other) {
            (Measured { candidate, default }, Measured { candidate: theirs, default: their_default }) => {
                match (candidate.slowest(theirs), default.slowest(their_default)) {
                    (Some(candidate), Some(default)) => Measured { candidate, default },
                    _ => unlike(),
                }
            }
            (
                Stepped { observed, candidate_us, default_us },
                Stepped { observed: seen, candidate_us: theirs, default_us: their_default },
            ) => match (slowest(candidate_us, theirs), slowest(default_us, their_default)) {
                (Some(candidate_us), Some(default_us)) if observed == seen => {
                    Stepped { observed, candidate_us, default_us }
                }
                _ => unlike(),
            },
            (Offered { offer }, Offered { offer: theirs }) => {
                offer.shared_with(theirs).map_or_else(|error| Failed { error }, |offer| Offered { offer })
            }
            (Linked { mut matrix }, Linked { matrix: theirs }) if matrix.nodes == theirs.nodes => {
                matrix.links.extend(theirs.links);
                matrix.links.sort_by_key(|link| link.from);
                Linked { matrix }
            }
            (Wrong { candidate, default }, Wrong { candidate: theirs, default: their_default }) => Wrong {
                candidate: candidate.saturating_add(theirs),
                default: default.saturating_add(their_default),
            },
            (worse @ Wrong { .. }, _) | (_, worse @ Wrong { .. }) => worse,
            // Ranks that never started explain why their peers failed.
            (worse @ NotRun { .. }, _) | (_, worse @ NotRun { .. }) => worse,
            (worse @ Failed { .. }, _) | (_, worse @ Failed { .. }) => worse,
            _ => Failed { error: "the ranks ran different trials".into() },
        }
    }

    /// The variant's name.
    pub fn name(&self) -> &'static str {
        let [measured, stepped, offered, linked, wrong, failed, not_run] = Self::NAMES;
        match self {
            Self::Measured { .. } => measured,
            Self::Stepped { .. } => stepped,
            Self::Offered { .. } => offered,
            Self::Linked { .. } => linked,
            Self::Recorded { .. } => "Recorded",
            Self::Wrong { .. } => wrong,
            Self::Failed { .. } => failed,
            Self::NotRun { .. } => not_run,
        }
    }
}

impl Timing {
    fn slowest(self, other: Self) -> Option<Self> {
        let samples_us =
            slowest(self.samples_us, other.samples_us).filter(|_| self.observed == other.observed)?;
        Some(Self { observed: self.observed, samples_us })
    }
}

fn slowest(ours: Vec<f64>, theirs: Vec<f64>) -> Option<Vec<f64>> {
    (ours.len() == theirs.len())
        .then(|| ours.into_iter().zip(theirs).map(|(one, other)| one.max(other)).collect())
}
