//! What a profile publishes for a workload: bucket sizes, and the rules that go with them.

use std::collections::BTreeSet;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::invalid::check_range;
use crate::{Collective, DataType, Invalid, Rule, Size, check_name};

named_enum! {
    /// How a job spreads a model over its ranks, which decides what it sends.
    #[derive(Default)]
    pub enum Parallelism as "parallelism" {
        /// Buckets of gradients are reduced during the backward pass.
        #[default]
        Data | "ddp",
        /// FSDP and ZeRO-3: buckets of parameters are gathered ahead of use, and gradients are scattered.
        Sharded | "fsdp" | "zero3",
        /// Each layer waits for an AllReduce of its activations.
        Tensor,
        /// Ranks are stages, which pass microbatches on and their gradients back.
        Pipeline,
        /// A mixture of experts: each layer waits for an AllToAll, a ReduceScatter and another AllToAll.
        Expert | "moe",
    }
}

impl Parallelism {
    /// What it calls.
    pub const fn collectives(self) -> &'static [Collective] {
        use Collective::*;
        match self {
            Self::Data => &[AllReduce],
            Self::Sharded => &[ReduceScatter, AllGather],
            Self::Tensor => &[AllReduce],
            Self::Pipeline => &[SendRecv],
            Self::Expert => &[AllToAll, ReduceScatter],
        }
    }

    /// Whether it fuses tensors into buckets.
    pub const fn has_buckets(self) -> bool {
        matches!(self, Self::Data | Self::Sharded)
    }

    /// The frameworks whose bucket options apply to it, the default first.
    pub const fn frameworks(self) -> &'static [Framework] {
        match self {
            Self::Data => Framework::ALL,
            Self::Sharded => &[Framework::DeepSpeed],
            _ => &[],
        }
    }
}

named_enum! {
    /// A training framework that has an option for the size of buckets.
    pub enum Framework as "framework" {
        /// PyTorch's DistributedDataParallel.
        Ddp | "pytorch",
        /// DeepSpeed's ZeRO.
        DeepSpeed,
        /// Megatron-LM.
        Megatron,
        /// Horovod.
        Horovod,
    }
}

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

/// Checks that `size` is one that a bucket can have.
pub fn check_bucket_size(field: &str, size: Size) -> Result<(), Invalid> {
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
