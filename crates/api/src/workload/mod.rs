//! Workloads: training steps that a sweep replays, to judge settings by step time.

mod presets;
mod results;
mod training;

pub use presets::Preset;
pub use results::{StepPoint, WorkloadResult};
use serde::{Deserialize, Serialize};
pub use training::{Action, Flow, Step, Training, Transfer};

use crate::{Group, SweepSpec};
use ringtune_core::invalid::check_range;
use ringtune_core::{Backend, DataType, Framework, Invalid, Parallelism, Size, check_name};

/// The most workloads in one sweep.
pub const MAX_WORKLOADS: usize = 8;
/// The most tensors in one workload.
pub const MAX_TENSORS: usize = 8192;
/// The share of a sweep's budget that its workloads get together.
pub const WORKLOAD_SHARE: f64 = 0.6;

/// With fewer steps than this, no gain could be both found and confirmed.
const MIN_STEPS: f64 = 40.0;
const MAX_COMPUTE_MICROS: u32 = 60_000_000;

/// A training step to replay: a preset, or a list of tensors.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "crd", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Workload {
    /// The name that jobs ask for its settings by.
    pub name: String,
    /// How the model is spread over the ranks.
    #[serde(default)]
    pub parallelism: Parallelism,
    /// Whose default buckets are to be beaten. Without it, Ddp for Data and DeepSpeed for Sharded.
    pub framework: Option<Framework>,
    /// The type of what is sent. Without it, the sweep's.
    pub datatype: Option<DataType>,
    /// A well-known model, in place of tensors.
    pub preset: Option<Preset>,
    /// For a preset, each rank's samples in one step. Without it, a usual number on GPUs and 1 for Cpu.
    pub batch: Option<u32>,
    /// For a preset, the GFLOP/s that a rank sustains. Without it, 400000 on GPUs and 2000 for Cpu.
    pub gigaflops: Option<u32>,
    /// For Cpu, the cores that each rank computes on. Without it, 1.
    pub threads: Option<u32>,
    /// In the order of the forward pass: parameters for Data and Sharded, each layer's activations for Tensor and
    /// Expert, and microbatches for Pipeline.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tensors: Vec<Tensor>,
}

/// Something that is sent, and the compute that goes with it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "crd", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Tensor {
    /// Its whole size.
    pub bytes: Size,
    /// Its compute in the forward pass.
    #[serde(default)]
    pub forward_micros: u32,
    /// Its compute in the backward pass, before it can be sent.
    #[serde(default)]
    pub backward_micros: u32,
}

impl Workload {
    /// What it comes to in `spec`, which must have been checked.
    pub fn training(&self, spec: &SweepSpec) -> Training {
        let group = self.group(spec).unwrap_or(Group::whole(spec.nodes, spec.shape().ranks));
        let (datatype, is_cpu) = (self.datatype.unwrap_or(spec.element_type()), spec.backend == Backend::Cpu);
        let tensors = self.preset.map_or_else(
            || self.tensors.clone(),
            |preset| {
                let scale = presets::Scale {
                    batch: self.batch.unwrap_or(if is_cpu { 1 } else { preset.usual_batch() }).into(),
                    // An H100 at 40% of its peak, and a server's socket.
                    gigaflops: self.gigaflops.unwrap_or(if is_cpu { 2000 } else { 400_000 }).into(),
                    ranks: group.ranks.into(),
                    datatype,
                };
                preset.tensors(self.parallelism, scale)
            },
        );
        Training {
            name: self.name.clone(),
            parallelism: self.parallelism,
            framework: self.framework.or(self.parallelism.frameworks().first().copied()),
            group,
            datatype,
            threads: self.threads.unwrap_or(1),
            tensors,
        }
    }

    /// The communicators that make its calls, unless the sweep's groups have none of its kind.
    fn group(&self, spec: &SweepSpec) -> Option<Group> {
        match &spec.groups {
            Some(groups) => groups.of_kind(self.parallelism, spec.ranks_per_node),
            None => Some(Group::whole(spec.nodes, spec.shape().ranks)),
        }
    }

    fn check(&self, spec: &SweepSpec) -> Result<(), Invalid> {
        check_name("name", &self.name)?;
        let parallelism = self.parallelism;
        if self.group(spec).is_none() {
            return Err(Invalid::new(
                "parallelism",
                format!("groups has no group of ranks for {parallelism}"),
            ));
        }
        if let Some(framework) = self.framework.filter(|one| !parallelism.frameworks().contains(one)) {
            let problem = format!("{framework} has no buckets for {parallelism}; leave it out");
            return Err(Invalid::new("framework", problem));
        }
        match self.threads {
            Some(_) if spec.backend != Backend::Cpu => {
                Err(Invalid::new("threads", "is for Cpu only; leave it out"))
            }
            threads => check_range("threads", threads.unwrap_or(1), 1..=1024),
        }?;
        match self.preset {
            Some(preset) => self.check_preset(preset),
            None => self.check_tensors(),
        }
    }

    fn check_preset(&self, preset: Preset) -> Result<(), Invalid> {
        if !self.tensors.is_empty() {
            return Err(Invalid::new("", "give preset or tensors, not both"));
        }
        if preset == Preset::ResNet50 && !self.parallelism.has_buckets() {
            return Err(Invalid::new("parallelism", format!("{preset} is for Data or Sharded only")));
        }
        check_range("batch", self.batch.unwrap_or(1), 1..=4096)?;
        check_range("gigaflops", self.gigaflops.unwrap_or(1), 1..=100_000_000)
    }

    fn check_tensors(&self) -> Result<(), Invalid> {
        if !(1..=MAX_TENSORS).contains(&self.tensors.len()) {
            return Err(Invalid::new(
                "tensors",
                format!("must list 1 to {MAX_TENSORS}, unless there is a preset"),
            ));
        }
        if let Some((field, _)) =
            [("batch", self.batch), ("gigaflops", self.gigaflops)].iter().find(|one| one.1.is_some())
        {
            return Err(Invalid::new(*field, "is for a preset only; tensors state their own compute"));
        }
        self.tensors.iter().enumerate().try_for_each(|(index, tensor)| {
            check_range("bytes", tensor.bytes, Size(1)..=Size(1 << 38))
                .and(check_range("forwardMicros", tensor.forward_micros, 0..=MAX_COMPUTE_MICROS))
                .and(check_range("backwardMicros", tensor.backward_micros, 0..=MAX_COMPUTE_MICROS))
                .map_err(|invalid| invalid.within(&format!("tensors[{index}]")))
        })
    }
}

impl SweepSpec {
    /// What each of its workloads comes to.
    pub fn trainings(&self) -> Vec<Training> {
        self.workloads.iter().map(|workload| workload.training(self)).collect()
    }

    pub(crate) fn check_workloads(&self) -> Result<(), Invalid> {
        if self.workloads.len() > MAX_WORKLOADS {
            return Err(Invalid::new("workloads", format!("must list at most {MAX_WORKLOADS}")));
        }
        for (index, workload) in self.workloads.iter().enumerate() {
            let place = format!("workloads[{index}]");
            workload.check(self).map_err(|invalid| invalid.within(&place))?;
            if self.workloads[..index].iter().any(|earlier| earlier.name == workload.name) {
                return Err(Invalid::new(
                    format!("{place}.name"),
                    format!("{} is listed twice", workload.name),
                ));
            }
            let training = workload.training(self);
            if training.message_sizes(&self.search).any(|(_, bytes)| bytes > 1 << 40) {
                return Err(Invalid::new(place, "would send more than 1Ti in one call"));
            }
            let seconds = training.compute_time().as_secs_f64();
            let needed = (seconds * MIN_STEPS * self.workloads.len() as f64 / WORKLOAD_SHARE).ceil();
            if needed > self.budget_seconds.into() {
                let problem = format!(
                    "{} is too short for {}, whose step computes for {seconds:.2}s; choose {needed} or more",
                    self.budget_seconds, workload.name
                );
                return Err(Invalid::new("budgetSeconds", problem));
            }
        }
        let has_buckets = self.workloads.iter().any(|workload| workload.parallelism.has_buckets());
        if self.search.bucket_sizes.is_some() && !has_buckets {
            return Err(Invalid::new("search.bucketSizes", "needs a Data or Sharded workload; leave it out"));
        }
        Ok(())
    }
}
