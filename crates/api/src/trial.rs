//! What agents and the tuner say to each other.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Finding, Group, LinkMatrix, Step};
use ringtune_core::MAX_FACTS;
use ringtune_core::limits::{check_count, check_each, check_names};
use ringtune_core::{
    Candidate, Collective, Fingerprint, Invalid, Profile, Setting, Size, describe_variables,
};

const MAX_FINDINGS: usize = 256;
const MAX_CHOICES: usize = 256;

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
    /// Screening and refining trials are planned in rounds, each from the results before it. For a probe, it says
    /// which nodes pair up.
    #[serde(default)]
    pub round: u32,
    /// The communicators that make the calls, all at the same time.
    pub group: Group,
    /// The collective.
    pub collective: Collective,
    /// The size of the whole buffer.
    pub bytes: Size,
    /// The requested setting. With `profiles`, the one that they should bring about.
    pub candidate: Option<Candidate>,
    /// Variables for the candidate's processes.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// Profiles for the candidate's processes to load, as a job's would.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub profiles: Vec<Profile>,
    /// How many samples to take of the candidate, and of the default.
    pub repeats: u32,
    /// Leaves the default untimed. On a steady machine its earlier samples serve for exploring.
    #[serde(default)]
    pub alone: bool,
    /// About how long the back-to-back calls of one sample should last.
    pub sample_micros: u32,
    /// A workload's step to replay, in place of single calls. A sample is then one step, both sides have the
    /// variables and the profiles, and the collective and size are those of its typical call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<Step>,
}

impl Trial {
    /// How many samples to take of the default.
    pub fn default_repeats(&self) -> u32 {
        if self.alone { 0 } else { self.repeats }
    }

    /// How many samples it takes in all.
    pub fn samples(&self) -> u32 {
        self.repeats + self.default_repeats()
    }
}

impl fmt::Display for Trial {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.purpose == Purpose::Probe {
            return write!(formatter, "links, round {}", self.round + 1);
        }
        if let Some(step) = &self.step {
            return step.fmt(formatter);
        }
        write!(formatter, "{} at {}", self.collective, self.bytes)?;
        self.candidate.map_or(Ok(()), |candidate| write!(formatter, " by {candidate}"))?;
        if self.env.is_empty() {
            Ok(())
        } else {
            write!(formatter, " with {}", describe_variables(&self.env))
        }
    }
}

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

/// A trial and how it ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Finished {
    /// What was asked for.
    pub trial: Trial,
    /// What came of it, over all nodes.
    pub outcome: Outcome,
}

/// An agent's request to take part in a sweep.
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

impl Join {
    /// Checks that it can be stored.
    pub fn check(&self) -> Result<(), Invalid> {
        self.fingerprint.check("fingerprint", MAX_FACTS)
    }
}

/// A token that is good only for one sweep's agents.
#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct SweepToken {
    /// The secret.
    pub token: String,
}

/// What the `ringtune tune` of node 0 tells those of the other nodes.
#[derive(Clone, Serialize, Deserialize)]
pub struct Invitation {
    /// The sweep's id.
    pub sweep: String,
    /// Its attempt.
    pub attempt: u32,
    /// The token for its agents.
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
    /// What NCCL's logs show on this node, after a trial that kept them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub findings: Option<Vec<Finding>>,
}

impl Report {
    /// Checks that it can be stored. Whether its numbers answer its trial is for the tuner to say.
    pub fn check(&self) -> Result<(), Invalid> {
        self.fingerprint.check("fingerprint", MAX_FACTS)?;
        check_each("findings", self.findings.as_deref().unwrap_or_default(), MAX_FINDINGS, Finding::check)?;
        match &self.outcome {
            Outcome::Offered { offer } => {
                check_count("outcome.offer.choices", offer.choices.len(), MAX_CHOICES)?;
                offer.facts.check("outcome.offer.facts", MAX_FACTS)
            }
            Outcome::Linked { matrix } => check_names("outcome.matrix.nodes", &matrix.nodes),
            _ => Ok(()),
        }
    }
}
