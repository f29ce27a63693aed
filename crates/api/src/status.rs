//! How a sweep stands, and what it found.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Finding, Flow, Network, Purpose, SweepSpec};
use ringtune_core::{
    Candidate, Collective, Fingerprint, Framework, Parallelism, Profile, Setting, Size, describe_variables,
};

ringtune_core::named_enum! {
    /// Where a sweep is in its life.
    pub enum Phase as "phase" {
        /// Not every node has joined.
        Pending,
        /// Trials are running.
        Running,
        /// Stopped on request, or because its agents are gone. It can be resumed.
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

ringtune_core::named_enum! {
    /// What a sweep decided at one size.
    pub enum Verdict as "verdict" {
        /// A candidate was confirmed faster, and has a rule.
        Tuned,
        /// A candidate was faster in imported runs that are too few to confirm it.
        Unconfirmed,
        /// Nothing was faster than the default beyond noise.
        Default,
        /// Too little was measured to decide. An earlier rule that nothing refuted stays.
        Undecided,
    }
}

/// A sweep's result at one size.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct SizeResult {
    /// The communicator's nodes.
    pub nodes: u32,
    /// The communicator's ranks.
    pub ranks: u32,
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
    /// The winner, as its rule asks for it.
    pub winner: Option<Candidate>,
    /// What ran as the winner. Like the default's, an imported run may not tell.
    pub tuned: Option<Setting>,
    /// The winner's time per call, in microseconds: the default's over the speedup.
    pub tuned_us: Option<f64>,
    /// The median, over the repeats, of the default's time over the winner's.
    pub speedup: Option<f64>,
    /// The least and the greatest that it can be, with 95% confidence.
    pub speedup_interval: Option<[f64; 2]>,
    /// For NCCL, the untouched image's time over that of all that is published, variables included.
    pub overall_speedup: Option<f64>,
    /// How near it is to what the links allow, if they were measured and it needs them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bound: Option<Bound>,
}

/// The least time that any algorithm needs at one size, from the data that must cross the worst cut of the network.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct Bound {
    /// That time, in microseconds.
    pub time_us: f64,
    /// That time over the chosen setting's, from 0 to 1.
    pub share: f64,
    /// The cut, in words.
    pub cut: String,
}

impl Bound {
    /// The share, as in `96%`.
    pub fn percent(&self) -> String {
        if self.share < 0.005 { "under 1%".into() } else { format!("{:.0}%", self.share * 100.0) }
    }
}

/// A candidate, or a set of variables, that is barred at every size.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct Rejection {
    /// The collective.
    pub collective: Collective,
    /// The candidate, unless the variables are to blame.
    pub candidate: Option<Candidate>,
    /// The variables, if they are to blame.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// What it did, and at which size.
    pub reason: String,
}

impl std::fmt::Display for Rejection {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let barred = match self.candidate {
            Some(candidate) => candidate.to_string(),
            None if self.env.is_empty() => "the default".into(),
            None => describe_variables(&self.env),
        };
        write!(formatter, "Rejected for {}: {barred} ({})", self.collective, self.reason)
    }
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
    /// Why it failed, or why its revision is held and how to approve it.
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
    /// Its result for each workload, once it has succeeded.
    #[serde(default)]
    pub workloads: Vec<WorkloadResult>,
    /// The candidates that it barred, once it has succeeded.
    pub rejected: Vec<Rejection>,
    /// What it made of the links between its nodes, once it has measured them.
    pub network: Option<Network>,
    /// The faults in NCCL's logs, once it has read them.
    pub findings: Option<Vec<Finding>>,
    /// Why its revision was kept from jobs until someone approves it, other than by `requireApproval`: the signs of an
    /// unhealthy set-up, and what the revision would cost the published profile.
    #[serde(default)]
    pub holds: Vec<String>,
    /// When it was created, in Unix seconds.
    #[serde(default)]
    pub created_at: i64,
}

impl SweepStatus {
    /// Whether it can go on. One that failed with results only lacked room to publish them.
    pub fn can_resume(&self) -> bool {
        !self.phase.has_ended() || (self.phase == Phase::Failed && !self.results.is_empty())
    }

    /// Whether `profile` was measured on the same hardware. An NCCL profile has more facts than its sweep.
    pub fn has_hardware_of(&self, profile: &Profile) -> bool {
        let mut facts = self.fingerprint.iter().flat_map(|fingerprint| &fingerprint.0);
        match self.is_imported() {
            true => self.fingerprint == profile.fingerprint,
            false => facts.all(|(name, value)| profile.fact(name) == Some(value)),
        }
    }

    /// Whether jobs get its revision only once someone has approved it.
    pub fn needs_approval(&self) -> bool {
        self.spec.require_approval || !self.holds.is_empty()
    }

    /// Why its revision was held, and the command that approves it.
    pub fn describe_holds(&self) -> Option<String> {
        let (revision, cluster) = (self.revision.filter(|_| !self.holds.is_empty())?, &self.spec.cluster);
        Some(format!(
            "revision {revision} is held from jobs until `ringtune approve {revision} --cluster {cluster}`: {}",
            self.holds.join("; ")
        ))
    }

    /// Whether it consists of imported runs.
    pub fn is_imported(&self) -> bool {
        self.fingerprint.as_ref().is_some_and(|facts| facts.get(Fingerprint::SOURCE).is_some())
    }
}

/// One setting of a workload that was timed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct StepPoint {
    /// The setting.
    pub flows: Vec<Flow>,
    /// Its median step time, in microseconds.
    pub step_us: f64,
    /// Its least and its greatest step time.
    pub range_us: [f64; 2],
    /// The median, over the repeats, of the default's step time over this setting's.
    pub speedup: f64,
    /// The number of its steps that were timed.
    pub samples: u32,
}

/// A sweep's result for one workload.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct WorkloadResult {
    /// The workload's name.
    pub name: String,
    /// How it is spread over the ranks.
    pub parallelism: Parallelism,
    /// Whose buckets were the default, if it has buckets.
    pub framework: Option<Framework>,
    /// The communicator's nodes.
    pub nodes: u32,
    /// The communicator's ranks.
    pub ranks: u32,
    /// The decision.
    pub verdict: Verdict,
    /// The default's buckets.
    pub default: Vec<Flow>,
    /// The default's median step time, in microseconds.
    pub default_us: Option<f64>,
    /// The step time if sending took none.
    pub compute_us: f64,
    /// The setting that is published.
    pub winner: Option<Vec<Flow>>,
    /// Its step time in the runs that confirmed it: the default's over the speedup.
    pub tuned_us: Option<f64>,
    /// The median, over those repeats, of the default's step time over the winner's.
    pub speedup: Option<f64>,
    /// The least and the greatest that it can be, with 95% confidence.
    pub speedup_interval: Option<[f64; 2]>,
    /// Every setting that was timed.
    pub points: Vec<StepPoint>,
    /// The settings that crashed or hung, and how.
    pub failures: Vec<String>,
}
