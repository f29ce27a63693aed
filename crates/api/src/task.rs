//! What agents can be asked to measure.

use std::fmt;

use ringtune_core::{Candidate, Collective, Size};
use ringtune_workload::{Group, Step};
use serde::{Deserialize, Serialize};

ringtune_core::named_enum! {
    /// Why a trial runs.
    pub enum Purpose as "purpose" {
        /// To measure the links between nodes.
        Probe,
        /// To learn what a GPU backend offers here.
        Survey,
        /// To compare values of the variables that NCCL reads once.
        ScreenEnv,
        /// To prove such values at every size.
        ConfirmEnv,
        /// To get a first time for every size and algorithm.
        Screen,
        /// To measure the settings that may be the best.
        Refine,
        /// To prove a winner in fresh processes, and to find how far it reaches.
        Confirm,
        /// To compare all that would be published with the untouched image.
        Verify,
        /// To compare a workload's buckets and channels by step time.
        ScreenStep,
        /// To prove a workload's best setting in fresh processes.
        ConfirmStep,
        /// It ran elsewhere, as one size of an imported run. Without variables, that is of the default.
        Import,
    }
}

impl Purpose {
    /// Whether the default runs in processes of its own, which have nothing of ringtune's set.
    pub const fn compares_processes(self) -> bool {
        matches!(self, Self::ScreenEnv | Self::ConfirmEnv | Self::Verify)
    }
}

/// One piece of work for all ranks of a sweep.
///
/// The search makes one for each [`Trial`](crate::Trial), and an agent's ranks run it. Each kind has its own
/// [`Outcome`](crate::Outcome) when it goes well, and [`Report::check_against`](crate::Report::check_against) refuses
/// any other.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Task {
    /// Measures the links of one round of [pairs of nodes](crate::LinkMatrix::partner). It ends as `Linked`.
    LinkProbe {
        /// The round, from 0.
        round: u32,
    },
    /// Makes one call, and learns what a GPU backend offered for it. It ends as `Offered`.
    Survey(CallSpec),
    /// It ends as `Measured`, or if it was imported, as `Recorded`.
    Collective(CollectiveTask),
    /// It ends as `Stepped`.
    Step(StepTask),
}

/// One collective at one size, in one group of ranks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CallSpec {
    /// The communicators that make the call, all at the same time.
    pub group: Group,
    /// The collective.
    pub collective: Collective,
    /// The size of the whole buffer.
    pub bytes: u64,
}

impl CallSpec {
    /// What it shares with the same call at other sizes.
    pub fn series(self) -> (Group, Collective) {
        (self.group, self.collective)
    }

    /// The same call at another size.
    pub fn at(self, bytes: u64) -> Self {
        Self { bytes, ..self }
    }
}

impl fmt::Display for CallSpec {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} at {}", self.collective, Size(self.bytes))
    }
}

/// Checks a candidate at one size, and times it in turns with the default.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct CollectiveTask {
    /// Any purpose but those of probes, surveys and steps.
    pub purpose: Purpose,
    /// Screening and refining are planned in rounds, each from the results before it.
    pub round: u32,
    /// The call.
    pub call: CallSpec,
    /// The requested setting. Where the trial has profiles, the one that they should bring about.
    pub candidate: Option<Candidate>,
    /// How many samples to take of each side.
    pub repeats: u32,
    /// Leaves the default untimed. On a steady machine its earlier samples serve for exploring.
    pub alone: bool,
    /// About how long the back-to-back calls of one sample should last.
    pub sample_micros: u32,
}

impl CollectiveTask {
    /// One that times both sides, with a single call in each sample.
    pub fn new(purpose: Purpose, call: CallSpec, candidate: Option<Candidate>, repeats: u32) -> Self {
        Self { purpose, round: 0, call, candidate, repeats, alone: false, sample_micros: 0 }
    }

    /// How many sides it times: the candidate, and perhaps the default.
    pub fn sides(&self) -> u32 {
        if self.alone { 1 } else { 2 }
    }
}

/// Replays a workload's step, in turns with the framework's default. A sample is one step.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StepTask {
    /// `ScreenStep` or `ConfirmStep`.
    pub purpose: Purpose,
    /// Screening is planned in rounds, each from the results before it.
    pub round: u32,
    /// The workload and its setting.
    pub step: Step,
    /// The call that carries the middle one of its bytes.
    pub typical_call: CallSpec,
    /// How many samples to take of each side.
    pub repeats: u32,
}

impl Task {
    /// Why it runs.
    pub fn purpose(&self) -> Purpose {
        match self {
            Self::LinkProbe { .. } => Purpose::Probe,
            Self::Survey(_) => Purpose::Survey,
            Self::Collective(CollectiveTask { purpose, .. }) | Self::Step(StepTask { purpose, .. }) => {
                *purpose
            }
        }
    }

    /// The call that it makes, or a step's typical one. A probe makes none.
    pub fn call(&self) -> Option<CallSpec> {
        match self {
            Self::LinkProbe { .. } => None,
            Self::Survey(call)
            | Self::Collective(CollectiveTask { call, .. })
            | Self::Step(StepTask { typical_call: call, .. }) => Some(*call),
        }
    }

    /// The task, if it times a single collective.
    pub fn collective(&self) -> Option<&CollectiveTask> {
        if let Self::Collective(task) = self { Some(task) } else { None }
    }

    /// The setting that it requests for a single collective.
    pub fn candidate(&self) -> Option<Candidate> {
        self.collective()?.candidate
    }

    /// How many samples it takes of the candidate, and of the default.
    pub fn samples(&self) -> [u32; 2] {
        match self {
            Self::LinkProbe { .. } | Self::Survey(_) => [0, 0],
            Self::Collective(task) => [task.repeats, if task.alone { 0 } else { task.repeats }],
            Self::Step(task) => [task.repeats; 2],
        }
    }
}

impl fmt::Display for Task {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::LinkProbe { round } => write!(formatter, "links, round {}", round + 1),
            Self::Survey(call) | Self::Collective(CollectiveTask { call, candidate: None, .. }) => {
                call.fmt(formatter)
            }
            Self::Collective(CollectiveTask { call, candidate: Some(candidate), .. }) => {
                write!(formatter, "{call} by {candidate}")
            }
            Self::Step(task) => task.step.fmt(formatter),
        }
    }
}
