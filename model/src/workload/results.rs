//! What a sweep found for a workload, and what a profile publishes of that.

use std::collections::BTreeSet;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Flow, Framework, Parallelism};
use crate::invalid::check_range;
use crate::{DataType, Invalid, Profile, Rule, Size, Verdict, check_name};

/// A workload's settings in a profile. What it leaves out stays as the framework has it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Buckets {
    /// How the workload is spread over the ranks.
    #[serde(default)]
    pub parallelism: Parallelism,
    /// The type of what it sends, for the frameworks that count in elements.
    #[serde(default)]
    pub datatype: DataType,
    /// The size of a bucket of gradients.
    pub bytes: Option<Size>,
    /// For Sharded, the size of a bucket of parameters.
    pub gather_bytes: Option<Size>,
    /// Rules that take the place of the profile's own, in jobs that name this workload.
    #[serde(default)]
    pub rules: Vec<Rule>,
    /// The step time with the framework's default over that with these settings.
    pub speedup: Option<f64>,
    /// The least and the greatest that this speedup can be, with 95% confidence.
    pub speedup_interval: Option<[f64; 2]>,
}

impl Buckets {
    pub(crate) fn check_sizes(&self) -> Result<(), Invalid> {
        for (field, size) in [("bytes", self.bytes), ("gatherBytes", self.gather_bytes)] {
            size.map_or(Ok(()), |size| check_bucket_size(field, size))?;
        }
        Ok(())
    }
}

pub(crate) fn check_bucket_size(field: &str, size: Size) -> Result<(), Invalid> {
    check_range(field, size, Size(1 << 10)..=Size(1 << 36))
}

/// The names of the workloads that one job runs. People write them with commas between.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Workloads(pub BTreeSet<String>);

impl FromStr for Workloads {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name =
            |name: &str| check_name("", name).map(|()| name.to_owned()).map_err(|invalid| invalid.problem);
        text.split(',').map(str::trim).map(name).collect::<Result<_, _>>().map(Self)
    }
}

impl Workloads {
    /// Those that none of `profiles` has buckets for.
    pub fn untuned<'a>(&self, profiles: impl Iterator<Item = &'a Profile> + Clone) -> Vec<&str> {
        let is_tuned = |name: &String| profiles.clone().any(|profile| profile.buckets.contains_key(name));
        self.0.iter().filter(|name| !is_tuned(name)).map(String::as_str).collect()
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
