//! Trials, and the form in which they are stored and sent.

use std::collections::BTreeMap;
use std::fmt;

use ringtune_core::{Candidate, Collective, Profile, Size, describe_variables};
use ringtune_workload::{Group, Step};
use serde::{Deserialize, Serialize};

use crate::{CallSpec, CollectiveTask, Outcome, Purpose, StepTask, Task};

/// One task of a sweep, and the processes to run it in.
///
/// The tuner opens one trial at a time. Every node's agent fetches it, runs it and reports, and the trial is
/// [`Finished`] once all have.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "TrialDocument", into = "TrialDocument")]
pub struct Trial {
    /// Its place in the sweep, from 0.
    pub number: u32,
    /// Agents start fresh rank processes whenever this changes.
    pub launch: u32,
    /// Variables for those processes.
    pub env: BTreeMap<String, String>,
    /// Profiles for them to load, as a job's would.
    pub profiles: Vec<Profile>,
    /// What they do.
    pub task: Task,
}

impl fmt::Display for Trial {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.env.is_empty() || matches!(self.task, Task::Step(_)) {
            true => self.task.fmt(formatter),
            false => write!(formatter, "{} with {}", self.task, describe_variables(&self.env)),
        }
    }
}

/// A trial and how it ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Finished {
    /// What was asked for.
    #[cfg_attr(feature = "openapi", schema(value_type = TrialDocument))]
    pub trial: Trial,
    /// What came of it, over all nodes.
    pub outcome: Outcome,
}

/// One task of a sweep. `purpose` says which keys apply: a `Probe` has only its `round`, and a `Survey` only its call.
#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = Trial))]
#[serde(rename_all = "camelCase")]
pub(crate) struct TrialDocument {
    /// Its place in the sweep, from 0.
    number: u32,
    /// Agents start fresh rank processes whenever this changes.
    launch: u32,
    /// Why it runs.
    purpose: Purpose,
    /// Screening and refining trials are planned in rounds, each from the results before it. For a probe, it says
    /// which nodes pair up.
    #[serde(default)]
    round: u32,
    /// The communicators that make the calls, all at the same time.
    group: Group,
    /// The collective.
    collective: Collective,
    /// The size of the whole buffer.
    bytes: Size,
    /// The requested setting. With `profiles`, the one that they should bring about.
    candidate: Option<Candidate>,
    /// Variables for the candidate's processes.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    env: BTreeMap<String, String>,
    /// Profiles for the candidate's processes to load, as a job's would.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    profiles: Vec<Profile>,
    /// How many samples to take of the candidate, and of the default.
    repeats: u32,
    /// Leaves the default untimed. On a steady machine its earlier samples serve for exploring.
    #[serde(default)]
    alone: bool,
    /// About how long the back-to-back calls of one sample should last.
    sample_micros: u32,
    /// A workload's step to replay, in place of single calls. A sample is then one step, both sides have the
    /// variables and the profiles, and the collective and size are those of its typical call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    step: Option<Step>,
}

impl From<TrialDocument> for Trial {
    fn from(document: TrialDocument) -> Self {
        let TrialDocument {
            number,
            launch,
            purpose,
            round,
            candidate,
            env,
            profiles,
            repeats,
            alone,
            sample_micros,
            ..
        } = document;
        let call =
            CallSpec { group: document.group, collective: document.collective, bytes: document.bytes.0 };
        let task = match (purpose, document.step) {
            (Purpose::Probe, _) => Task::LinkProbe { round },
            (Purpose::Survey, _) => Task::Survey(call),
            (_, Some(step)) => Task::Step(StepTask { purpose, round, step, typical_call: call, repeats }),
            (_, None) => Task::Collective(CollectiveTask {
                purpose,
                round,
                call,
                candidate,
                repeats,
                alone,
                sample_micros,
            }),
        };
        Self { number, launch, env, profiles, task }
    }
}

impl From<Trial> for TrialDocument {
    fn from(Trial { number, launch, env, profiles, task }: Trial) -> Self {
        // The document requires a call, so a probe shows an empty one.
        let empty = CallSpec { group: Group::whole(1, 1), collective: Collective::Barrier, bytes: 0 };
        let (purpose, call) = (task.purpose(), task.call().unwrap_or(empty));
        let plain =
            |round, repeats| CollectiveTask { round, ..CollectiveTask::new(purpose, call, None, repeats) };
        let (CollectiveTask { round, candidate, repeats, alone, sample_micros, .. }, step) = match task {
            Task::LinkProbe { round } => (plain(round, 0), None),
            Task::Survey(_) => (plain(0, 0), None),
            Task::Collective(task) => (task, None),
            Task::Step(task) => (plain(task.round, task.repeats), Some(task.step)),
        };
        let (group, collective, bytes) = (call.group, call.collective, Size(call.bytes));
        Self {
            number,
            launch,
            purpose,
            round,
            group,
            collective,
            bytes,
            candidate,
            env,
            profiles,
            repeats,
            alone,
            sample_micros,
            step,
        }
    }
}
