//! What agents and the tuner say to each other, and how a sweep stands.

use serde::{Deserialize, Serialize};

use crate::{Candidate, Collective, Fingerprint, Setting, Size, SweepSpec};

words! {
    /// Why a trial runs.
    pub enum Purpose as "purpose" {
        /// To compare algorithms.
        Screen,
        /// To compare channels and chunk sizes for the best algorithms.
        Refine,
        /// To prove a winner in fresh processes.
        Confirm,
    }
}

/// One measurement: a candidate at one size, checked and timed in turns with the default.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct Trial {
    /// Its place in the sweep, from 0.
    pub number: u32,
    /// Agents start fresh rank processes whenever this changes.
    pub launch: u32,
    /// Why it runs.
    pub purpose: Purpose,
    /// The collective.
    pub collective: Collective,
    /// The size of the whole buffer.
    pub bytes: Size,
    /// The requested setting.
    pub candidate: Candidate,
    /// How many samples to take of the candidate, and of the default.
    pub repeats: u32,
    /// About how long the back-to-back calls of one sample should last.
    pub sample_micros: u32,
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
        error: String,
    },
    /// The trial never ran, so its candidate is not to blame.
    NotRun {
        /// Why not.
        error: String,
    },
}

impl Outcome {
    /// Every value of [`Outcome::name`].
    pub const NAMES: [&str; 4] = ["Measured", "Wrong", "Failed", "NotRun"];

    /// The outcome of two groups of ranks together: the worse one, or the slower of each sample.
    pub fn merge(self, other: Self) -> Self {
        use Outcome::*;
        match (self, other) {
            (Measured { candidate, default }, Measured { candidate: theirs, default: their_default }) => {
                match (candidate.slowest(theirs), default.slowest(their_default)) {
                    (Some(candidate), Some(default)) => Measured { candidate, default },
                    _ => Failed { error: "the ranks ran different settings or repeats".into() },
                }
            }
            (Wrong { candidate, default }, Wrong { candidate: theirs, default: their_default }) => Wrong {
                candidate: candidate.saturating_add(theirs),
                default: default.saturating_add(their_default),
            },
            (worse @ Wrong { .. }, _) | (_, worse @ Wrong { .. }) => worse,
            // Ranks that never started explain why their peers failed.
            (worse @ NotRun { .. }, _) | (_, worse @ NotRun { .. }) => worse,
            (worse @ Failed { .. }, _) | (_, worse @ Failed { .. }) => worse,
        }
    }

    /// The variant's name.
    pub fn name(&self) -> &'static str {
        let [measured, wrong, failed, not_run] = Self::NAMES;
        match self {
            Self::Measured { .. } => measured,
            Self::Wrong { .. } => wrong,
            Self::Failed { .. } => failed,
            Self::NotRun { .. } => not_run,
        }
    }
}

impl Timing {
    fn slowest(mut self, other: Self) -> Option<Self> {
        if self.observed != other.observed || self.samples_us.len() != other.samples_us.len() {
            return None;
        }
        for (ours, theirs) in self.samples_us.iter_mut().zip(other.samples_us) {
            *ours = ours.max(theirs);
        }
        Some(self)
    }
}

/// An agent's first word.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Join {
    /// The agent's node, from 0.
    pub node: u32,
    /// What the node is.
    pub fingerprint: Fingerprint,
    /// The attempt that the agent was started for. Without it, the current one.
    pub attempt: Option<u32>,
}

/// A token that is good only for one sweep's agents.
#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct SweepToken {
    /// The secret.
    pub token: String,
}

/// The answer to [`Join`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct Joined {
    /// The attempt that the agent belongs to. The tuner refuses it once the sweep is resumed.
    pub attempt: u32,
}

/// What an agent should do next.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(tag = "action")]
pub enum Assignment {
    /// Run a trial and report it.
    Run {
        /// The trial.
        trial: Trial,
        /// An estimate of the share of the sweep that is done, from 0 to 1.
        progress: f64,
    },
    /// Ask again soon.
    Wait {
        /// The nodes that have yet to join or report.
        nodes: Vec<u32>,
    },
    /// The sweep has ended or is suspended.
    Stop,
}

/// One node's result for one trial.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Report {
    /// The attempt from [`Joined`].
    pub attempt: u32,
    /// The agent's node.
    pub node: u32,
    /// The trial's number.
    pub trial: u32,
    /// What the node is. It must be what the node joined with.
    pub fingerprint: Fingerprint,
    /// The time that the trial took, which is charged to the budget.
    pub elapsed_seconds: f64,
    /// How the trial ended on this node.
    pub outcome: Outcome,
}

words! {
    /// Where a sweep is in its life.
    pub enum Phase as "phase" {
        /// Not every node has joined.
        Pending,
        /// Trials are running.
        Running,
        /// Stopped on request. It can be resumed.
        Suspended,
        /// Its revision is published.
        Succeeded,
        /// It ended and published nothing.
        Failed,
    }
}

impl Phase {
    /// Whether the sweep is over for good.
    pub const fn has_ended(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed)
    }
}

/// How far the search has come.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct Stage {
    /// The purpose of the latest trial.
    pub purpose: Purpose,
    /// An estimate of the share of the sweep that is done, from 0 to 1.
    pub progress: f64,
}

words! {
    /// What a sweep decided at one size.
    pub enum Verdict as "verdict" {
        /// A candidate was confirmed faster, and has a rule.
        Tuned,
        /// Nothing was faster than the default beyond noise.
        Default,
        /// Too little was measured to decide. An earlier rule, if any, stays.
        Undecided,
    }
}

/// A sweep's result at one size.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct SizeResult {
    /// The collective.
    pub collective: Collective,
    /// The size of the whole buffer.
    pub bytes: Size,
    /// The decision.
    pub verdict: Verdict,
    /// What ran as the default.
    pub default: Option<Setting>,
    /// The default's median time per call, in microseconds.
    pub default_us: Option<f64>,
    /// What ran as the confirmed winner.
    pub tuned: Option<Setting>,
    /// The winner's median time per call, in microseconds.
    pub tuned_us: Option<f64>,
    /// The median, over the repeats, of the default's time over the winner's.
    pub speedup: Option<f64>,
}

/// A candidate that is barred at every size.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct Rejection {
    /// The collective.
    pub collective: Collective,
    /// The candidate.
    pub candidate: Candidate,
    /// What it did, and at which size.
    pub reason: String,
}

/// How a sweep stands.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct SweepStatus {
    /// The tuner's name for it.
    pub id: String,
    /// The name in its file.
    pub name: Option<String>,
    /// What it tunes.
    pub spec: SweepSpec,
    /// Where it is in its life.
    pub phase: Phase,
    /// Why it failed.
    pub message: Option<String>,
    /// 1, and one more each time that it is resumed.
    pub attempt: u32,
    /// How far the search has come.
    pub stage: Option<Stage>,
    /// The number of finished trials.
    pub trials: u32,
    /// How much of the budget is used.
    pub spent_seconds: f64,
    /// What it measures on.
    pub fingerprint: Option<Fingerprint>,
    /// The revision that it published.
    pub revision: Option<u64>,
    /// Its result at each size, once it has succeeded.
    pub results: Vec<SizeResult>,
    /// The candidates that it barred, once it has succeeded.
    pub rejected: Vec<Rejection>,
}
