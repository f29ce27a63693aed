//! `ringtune check`: a tuner on node 0, and an agent on each node.

mod summary;

use std::sync::atomic::Ordering;
use std::time::{Duration, SystemTime};

use anyhow::bail;
use ringtune_agent::{CheckAgentSettings, Probe, own_address, run_check_agent};
use ringtune_api::{CheckNode, CheckSpec, CheckStatus, Invitation, NewCheck, NodeVerdict};
use ringtune_client::Client;
use ringtune_core::limits::check_names;
use ringtune_core::text::counted;
use ringtune_core::{Backend, Invalid, Size};
use ringtune_tuner::{Service, WorkerNodes};

use crate::nodes::{MAX_WAIT_FOR_NODES, OwnNode};
use crate::process::{self, STOP};
use crate::{console, storage};

#[derive(clap::Args)]
#[command(
    after_help = "For several nodes, start it once on each, with NODE_RANK, MASTER_ADDR, MASTER_PORT and the same \
    RINGTUNE_TOKEN. Node 0 prints the result, and its flags count. RINGTUNE_RACK names a node's rack.\n\
    Exit status: 0 every node is healthy, 1 one is not, 2 wrong usage."
)]
pub struct Arguments {
    /// The number of nodes
    #[arg(long, value_name = "N", default_value_t = 1)]
    nodes: usize,
    /// What carries the data: cpu, cuda or nccl
    #[arg(long, default_value = "cpu")]
    backend: Backend,
    /// The GPUs that each node must have [default: all that it shows]
    #[arg(long, value_name = "N")]
    ranks_per_node: Option<u32>,
    /// Measure every pair of nodes
    #[arg(long)]
    thorough: bool,
    /// The size of one call [default: 1Mi for cpu, 64Mi on GPUs]
    #[arg(long)]
    size: Option<Size>,
    /// Take this check's rates as the nodes' usual ones
    #[arg(long)]
    reset_history: bool,
    /// How long to wait for all nodes, before starting with those that have come
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    start_timeout: u32,
    /// The name that the verdicts are kept under
    #[arg(long, value_name = "NAME", default_value = "local")]
    cluster: String,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    storage: storage::Arguments,
}

impl Arguments {
    fn spec(&self) -> Result<CheckSpec, Invalid> {
        let spec = CheckSpec {
            cluster: self.cluster.clone(),
            backend: self.backend,
            ranks_per_node: self.ranks_per_node,
            thorough: self.thorough,
            size: self.size,
            reset_history: self.reset_history,
            start_timeout_seconds: self.start_timeout,
        };
        spec.check().map_err(|invalid| {
            let flag = match &*invalid.field {
                "ranksPerNode" => "ranks-per-node",
                "startTimeoutSeconds" => "start-timeout",
                field => field,
            };
            Invalid::new(format!("--{flag}"), &invalid.problem)
        })?;
        spec.check_node_count("--nodes", self.nodes).map(|()| spec)
    }
}

/// What the agent of `check` needs on this node, which reaches the others as it reaches `host`.
pub fn agent_settings(
    check: &str,
    backend: Backend,
    token: &str,
    host: &str,
) -> anyhow::Result<CheckAgentSettings> {
    let (rack, rank_command) = (process::variable("RINGTUNE_RACK")?, process::rank_command([])?);
    check_names("RINGTUNE_RACK", &rack)?;
    Ok(CheckAgentSettings {
        check: check.into(),
        node: None,
        rack: rack.map(|name| name.trim().into()),
        stall: process::stall(Duration::from_secs(backend.capabilities().default_stall_seconds))?,
        address: own_address(host)?,
        first_host: None,
        secret: token.into(),
        stop: &STOP,
        rank_command,
    })
}

/// Runs this node's part of the check that node 0's tuner at `url` holds.
fn take_part(place: &OwnNode, url: &str, invitation: &Invitation) -> anyhow::Result<Client> {
    let (tuner, id) = (OwnNode::tuner(url, invitation)?, &invitation.sweep);
    let first_host = place.master.as_ref().map(|(host, _)| host.clone());
    let host = first_host.as_deref().unwrap_or("localhost");
    let settings = agent_settings(id, tuner.check_spec(id)?.backend, &invitation.token, host)?;
    let settings = CheckAgentSettings { node: Some(place.node), first_host, ..settings };
    run_check_agent(&tuner, &settings, |task| {
        if place.node == 0 {
            console::note(format_args!("Measuring round {}.", task.round + 1));
        }
    })?;
    Ok(tuner)
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let (spec, database) = (arguments.spec()?, arguments.storage.database()?);
    let place = OwnNode::find(arguments.nodes > 1)?;
    let (runtime, _) = process::start_runtime()?;
    if place.node > 0 {
        let timeout = Duration::from_secs(spec.start_timeout_seconds.into());
        let check = place.visit_first_node(timeout, |url, invitation| {
            console::note(format_args!("Checking as node {}. Node 0 shows the result.", place.node));
            Ok(take_part(&place, url, invitation)?.check(&invitation.sweep)?)
        })?;
        return conclude(&check);
    }
    // Among several nodes, one that lacks its GPUs is a result.
    if arguments.nodes == 1 && spec.backend.capabilities().uses_gpus {
        let probe = Probe::run(&process::rank_command([])?, &STOP)?;
        probe.gpus.clone().map_err(ringtune_agent::Error::Gpu)?;
        if spec.backend.capabilities().uses_plugin {
            probe.complete()?;
        }
    }
    let ((listener, url), secret) = (place.listen()?, process::token()?);
    let service = runtime.block_on(Service::open(&database))?;
    let lead = || {
        let request = NewCheck { spec, nodes: vec![CheckNode::default(); arguments.nodes] };
        let created = runtime.block_on(service.create_check(&request))?;
        let mut workers = runtime.block_on(async {
            WorkerNodes::serve_check(
                tokio::net::TcpListener::from_std(listener)?,
                service.clone(),
                &created,
                secret,
            )
        })?;
        let measured = take_part(&place, &url, workers.invitation());
        let check = runtime.block_on(async {
            // This node's agent may have been withdrawn, and the others then go on without it.
            while measured.is_ok()
                && !STOP.load(Ordering::Relaxed)
                && !service.check(&created.id, SystemTime::now()).await?.phase.has_ended()
            {
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
            service.cancel_check(&created.id).await
        })?;
        let shown = measured.and_then(|_| show(&check, &arguments));
        let _ =
            runtime.block_on(async { tokio::time::timeout(MAX_WAIT_FOR_NODES, workers.all_left()).await });
        shown.and_then(|()| conclude(&check))
    };
    let result = lead();
    runtime.block_on(service.close());
    result
}

fn show(check: &CheckStatus, arguments: &Arguments) -> anyhow::Result<()> {
    if arguments.json {
        return console::print_json(check);
    }
    console::print(summary::text(&check.results))?;
    let (cluster, storage) = (&check.spec.cluster, arguments.storage.as_flags());
    console::note(format_args!(
        "For the matrix and the nodes' history: ringtune report --check --cluster {cluster}{storage}"
    ));
    Ok(())
}

/// Every node exits alike, so that a launcher's status is the check's.
fn conclude(check: &CheckStatus) -> anyhow::Result<()> {
    let nodes = check.results.nodes.len();
    match nodes - check.results.count(NodeVerdict::Healthy) {
        _ if check.is_cancelled => bail!("the check was stopped before its end"),
        0 => Ok(()),
        others => bail!("{others} of {} did not pass", counted(nodes, "node")),
    }
}
