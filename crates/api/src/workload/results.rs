//! What a sweep found for a workload.

use serde::{Deserialize, Serialize};

use super::Flow;
use crate::Verdict;
use ringtune_core::{Framework, Parallelism};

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
    /// Its median step time in the runs that confirmed it.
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
