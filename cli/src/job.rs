//! The flags with which `fetch` and `exec` are told about a job.

use ringtune_core::{JobTraits, NcclVersion, Profile, Workloads};

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// The job's NCCL, as in 2.27.5 [default: for exec, the one that it finds; for fetch, the one that was measured]
    #[arg(long, env = "RINGTUNE_NCCL_VERSION", value_name = "VERSION")]
    nccl_version: Option<NcclVersion>,
    /// The GPU model whose profiles the job gets. State it for a job on several models [default: the node's, if it shows one]
    #[arg(long, value_name = "MODEL")]
    gpu: Option<String>,
    /// With --ranks, the shape whose variables the job gets where profiles differ in theirs
    #[arg(long, value_name = "N", requires = "ranks")]
    nodes: Option<u32>,
    /// That shape's ranks on all of its nodes together
    #[arg(long, value_name = "N", requires = "nodes")]
    ranks: Option<u32>,
    /// The workloads whose buckets and rules the job gets. Separate several with commas
    #[arg(long = "workload", env = "RINGTUNE_WORKLOAD", value_name = "NAME")]
    workloads: Option<Workloads>,
}

impl Arguments {
    /// Fits `profiles` to the job's workloads, and says whether it names any.
    pub fn fit_workloads(&self, profiles: &mut [Profile]) -> bool {
        let Some(workloads) = &self.workloads else { return false };
        for name in workloads.untuned(profiles.iter()) {
            tracing::warn!("workload {name} is not tuned, so it keeps its framework's buckets");
        }
        profiles.iter_mut().for_each(|profile| profile.fit_workloads(workloads));
        true
    }

    pub fn traits(&self) -> JobTraits {
        JobTraits { version: self.nccl_version, gpu: self.gpu.clone(), shape: self.nodes.zip(self.ranks) }
    }
}
