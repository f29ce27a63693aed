//! From a file and flags to the sweep that `tune` runs.

use std::path::PathBuf;

use ringtune_agent::check_memory;
use ringtune_api::{Sweep, SweepSpec, SweepStatus};
use ringtune_core::{Backend, Invalid, Transport};
use ringtune_tuner::Service;

use crate::nodes::OwnNode;
use crate::{files, storage};

/// How far back `--resume` looks.
const MAX_SWEEPS_SEARCHED: u32 = 1000;

#[derive(clap::Args)]
pub struct Arguments {
    /// A Sweep file. Without one: AllReduce, AllGather and ReduceScatter from 1Ki to 16Mi
    #[arg(value_name = "SWEEP.yaml")]
    pub(super) file: Option<PathBuf>,
    /// What to tune: Cpu, Cuda or Nccl [default: Cpu]
    #[arg(long)]
    pub(super) backend: Option<Backend>,
    /// The number of nodes. Start `tune` on each, with NODE_RANK, MASTER_ADDR and MASTER_PORT set [default: 1]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub(super) nodes: Option<u32>,
    /// The number of rank processes on each node [default: 2]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub(super) ranks_per_node: Option<u32>,
    /// The number of ranks, in a sweep of one node
    #[arg(long, value_name = "N", allow_negative_numbers = true, conflicts_with = "ranks_per_node")]
    pub(super) ranks: Option<u32>,
    /// The name to publish under [default: local]
    #[arg(long, value_name = "NAME")]
    pub(super) cluster: Option<String>,
    /// How long measuring may take [default: 60; on GPUs, 600]
    #[arg(long, value_name = "SECONDS", allow_negative_numbers = true)]
    pub(super) budget: Option<u32>,
    /// How far samples may differ before the sweep is too noisy to judge [default: 65]
    #[arg(long, value_name = "PERCENT", allow_negative_numbers = true)]
    pub(super) max_noise: Option<u32>,
    /// The transport to tune: auto, shm, tcp or rdma [default: auto]
    #[arg(long)]
    pub(super) transport: Option<Transport>,
    /// Go on with the sweep of this id, whole or short. Without one: the cluster's latest unfinished sweep
    #[arg(long, value_name = "ID", conflicts_with_all = ["file", "backend", "nodes", "ranks", "ranks_per_node", "budget", "max_noise", "transport"])]
    pub(super) resume: Option<Option<String>>,
    #[command(flatten)]
    pub(super) storage: storage::Arguments,
    /// Print the profile as JSON, in place of the table. With several groups, the list of their profiles
    #[arg(long)]
    pub(super) json: bool,
}

/// The checked sweep. Flags override the file.
pub(super) fn sweep(arguments: &Arguments) -> Result<Sweep, Invalid> {
    let mut sweep = arguments
        .file
        .as_deref()
        .map_or(Ok(Sweep::new(SweepSpec::default())), |path| files::read(path, Sweep::read))?;
    let spec = &mut sweep.spec;
    if spec.suspend {
        return Err(Invalid::new("spec.suspend", "is true, so there is nothing to run; choose false"));
    }
    if let Some(image) = &spec.image {
        tracing::warn!("spec.image is for Kubernetes: this measures the machine as it is, not {image:?}");
    }
    for variable in spec.env.iter().filter(|variable| variable.value_from.is_some()) {
        tracing::warn!("spec.env: valueFrom is for Kubernetes, so {} stays as it is here", variable.name);
    }
    spec.backend = arguments.backend.unwrap_or(spec.backend);
    spec.nodes = arguments.nodes.unwrap_or(spec.nodes);
    let ranks_per_node = arguments.ranks_per_node.or(arguments.ranks);
    spec.ranks_per_node = ranks_per_node.unwrap_or(spec.ranks_per_node);
    if let Some(ranks) = arguments.ranks.filter(|_| spec.nodes > 1) {
        tracing::warn!(
            "with several nodes, write --ranks-per-node {ranks}, which is how --ranks is taken here"
        );
    }
    spec.budget_seconds = arguments.budget.or(spec.budget_seconds);
    spec.max_noise_percent = arguments.max_noise.unwrap_or(spec.max_noise_percent);
    spec.transport = arguments.transport.unwrap_or(spec.transport);
    spec.cluster = arguments.cluster.as_ref().unwrap_or(&spec.cluster).clone();
    if let Some(from_jobs) = &mut spec.from_jobs {
        // `tune` has only the nodes that it was started on, and they must all know their shape.
        from_jobs.max_nodes = spec.nodes.max(1);
        from_jobs.keep_shape |= spec.nodes > 1 || ranks_per_node.is_some();
    }
    // The file was valid, so what is wrong in these fields came from a flag.
    sweep.check().map_err(|invalid| match invalid.field.as_str() {
        "spec.nodes" => Invalid::new("--nodes", invalid.problem),
        "spec.ranksPerNode" if arguments.ranks.is_some() => Invalid::new("--ranks", invalid.problem),
        "spec.ranksPerNode" => Invalid::new("--ranks-per-node", invalid.problem),
        "spec.budgetSeconds" if arguments.budget.is_some() => Invalid::new("--budget", invalid.problem),
        "spec.maxNoisePercent" => Invalid::new("--max-noise", invalid.problem),
        "spec.transport" => Invalid::new("--transport", invalid.problem),
        "spec.cluster" => Invalid::new("--cluster", invalid.problem),
        _ => invalid,
    })?;
    if !sweep.spec.backend.capabilities().uses_gpus {
        let (largest, field) = sweep.spec.largest_buffer();
        check_memory(field, largest, sweep.spec.ranks_per_node)?;
    }
    Ok(Sweep { spec: sweep.spec.with_budget(), ..sweep })
}

pub(super) fn nothing_to_resume(cluster: &str, id: Option<&str>, place: &OwnNode) -> Invalid {
    let nodes =
        if place.is_one_of_several() { "several nodes, which NODE_RANK asks for" } else { "one node" };
    let problem = match id {
        Some(id) => format!("there is no unfinished sweep {id} of {nodes}"),
        None => format!("cluster {cluster} has no unfinished sweep of {nodes}"),
    };
    Invalid::new("--resume", problem)
}

/// Stores `wanted`, or resumes the sweep that `--resume` asks for.
pub(super) async fn start(
    service: &Service,
    wanted: &Sweep,
    arguments: &Arguments,
    place: &OwnNode,
) -> anyhow::Result<SweepStatus> {
    let Some(id) = arguments.resume.as_ref().map(Option::as_deref) else {
        return Ok(service.create_sweep(wanted).await?);
    };
    let cluster = &wanted.spec.cluster;
    let candidates = match id {
        Some(id) => vec![service.shown_sweep(id).await?],
        None => service.sweeps(Some(cluster), None, MAX_SWEEPS_SEARCHED).await?,
    };
    let is_unfinished =
        |sweep: &SweepStatus| (sweep.spec.nodes > 1) == place.is_one_of_several() && sweep.can_resume();
    let SweepStatus { id, spec, .. } =
        candidates.into_iter().find(is_unfinished).ok_or_else(|| nothing_to_resume(cluster, id, place))?;
    if arguments.cluster.is_some() && spec.cluster != *cluster {
        return Err(Invalid::new("--cluster", format!("sweep {id} is of cluster {}", spec.cluster)).into());
    }
    Ok(service.resume(&id, None).await?)
}
