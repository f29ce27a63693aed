//! The part of a Sweep that narrows or widens what is tried.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use ringtune_core::check_bucket_size;
use ringtune_core::invalid::check_list;
use ringtune_core::limits::check_count;
use ringtune_core::words::list;
use ringtune_core::{Algorithm, Backend, Invalid, Protocol, Size, VariableValue, variables};

/// Each costs a launch of every rank.
const MAX_VARIABLE_VALUES: usize = 128;
const DEFAULT_VARIABLES: &[(&str, &str)] =
    &[("NCCL_BUFFSIZE", "2097152"), ("NCCL_BUFFSIZE", "8388608"), ("NCCL_NTHREADS", "256")];
/// This takes SMs from a job's compute and overrides each communicator's own limit, which bare calls cannot show.
const DEFAULT_WORKLOAD_VARIABLE: (&str, &str) = ("NCCL_MIN_CTAS", "32");

/// The settings to try. A list that is left out means the backend's usual choices.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "crd", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Search {
    /// Algorithms. Each is tried on the collectives that have it.
    pub algorithms: Option<Vec<Algorithm>>,
    /// Protocols.
    pub protocols: Option<Vec<Protocol>>,
    /// Channel counts.
    pub channels: Option<Vec<u32>>,
    /// Chunk sizes, for the engine.
    pub chunk_sizes: Option<Vec<Size>>,
    /// Bucket sizes, for Data and Sharded workloads.
    pub bucket_sizes: Option<Vec<Size>>,
    /// Values to try for variables that NCCL reads once in each process. An empty map tries none.
    pub env: Option<BTreeMap<String, Vec<VariableValue>>>,
}

impl Search {
    pub(crate) fn variables(&self, has_workloads: bool) -> Vec<(&str, &str)> {
        let Some(listed) = &self.env else {
            return DEFAULT_VARIABLES
                .iter()
                .copied()
                .chain(has_workloads.then_some(DEFAULT_WORKLOAD_VARIABLE))
                .collect();
        };
        listed.iter().flat_map(|(name, values)| values.iter().map(|value| (&**name, &*value.0))).collect()
    }

    pub(crate) fn check(&self, backend: Backend) -> Result<(), Invalid> {
        if let Some(algorithms) = &self.algorithms {
            check_list("algorithms", algorithms, |_, _| Ok(()))?;
        }
        if let Some(protocols) = &self.protocols {
            let known = backend.protocols(Algorithm::Ring);
            check_list("protocols", protocols, |place, protocol| match known.contains(protocol) {
                true => Ok(()),
                false => Err(Invalid::new(
                    place,
                    format!("{backend} has no {protocol}; choose from {}", list(known)),
                )),
            })?;
        }
        if let Some(channels) = &self.channels {
            check_list("channels", channels, |place, count| backend.check_channels(place, *count))?;
        }
        if let Some(chunks) = &self.chunk_sizes {
            check_list("chunkSizes", chunks, |place, chunk| backend.check_chunk(place, *chunk))?;
        }
        if let Some(buckets) = &self.bucket_sizes {
            check_list("bucketSizes", buckets, |place, size| check_bucket_size(place, *size))?;
        }
        self.check_env(backend)
    }

    fn check_env(&self, backend: Backend) -> Result<(), Invalid> {
        let Some(listed) = self.env.as_ref().filter(|listed| !listed.is_empty()) else {
            return Ok(());
        };
        if !backend.capabilities().reads_variables {
            return Err(Invalid::new("env", "is for Nccl only; leave it out"));
        }
        if listed.len() > 32 {
            return Err(Invalid::new("env", "must name at most 32 variables"));
        }
        for (name, values) in listed {
            check_list(name, values, |_, value| variables::check(name, &value.0))
                .map_err(|invalid| invalid.within("env"))?;
        }
        check_count("env", self.variables(false).len(), MAX_VARIABLE_VALUES)
    }
}
