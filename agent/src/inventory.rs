//! This node's fingerprint, and whether it has the GPUs and memory for a sweep.

use std::fs::read_to_string;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use ringtune_api::SweepSpec;
use ringtune_core::text::excerpt;
use ringtune_core::{Fingerprint, Invalid, Paths, Size, Transport};
use ringtune_engine::{RdmaOptions, rdma_network};

use crate::processes::{Processes, unexpected_reply};
use crate::protocol::{RankReply, Startup};
use crate::{BackendSetup, CudaSetup, Error, NcclSetup, Probe, RankCommand};

/// Starting the driver on a node with many GPUs can take most of a minute.
const PROBING_TIME: Duration = Duration::from_secs(90);
/// Puts all of a sweep's ranks on the first GPU, to try a sweep on a machine that has only one.
const SHARE_GPU_VARIABLE: &str = "RINGTUNE_SHARE_GPU";

impl Probe {
    /// Probes in a child process with the ranks' environment, since loading a driver can crash or hang.
    pub fn run(command: &RankCommand, stop: &AtomicBool) -> Result<Self, Error> {
        let mut process = Processes::new(0, Duration::ZERO, stop);
        process.spawn(command, &[], &Startup::Probe)?;
        match process.collect(PROBING_TIME).map(|mut replies| replies.pop()) {
            Ok(Some(RankReply::Probed(probe))) => Ok(probe),
            Ok(_) => Err(unexpected_reply()),
            Err(Error::Rank(problem)) => Err(Error::Gpu(format!("cannot look for GPUs and NCCL: {problem}"))),
            Err(error) => Err(error),
        }
    }
}

/// A node that can run a sweep.
pub struct NodeInventory {
    pub(crate) fingerprint: Fingerprint,
    pub(crate) subject: BackendSetup,
}

impl NodeInventory {
    /// Checks that this node has all that `spec` needs.
    pub fn inspect(spec: &SweepSpec, command: &RankCommand, stop: &AtomicBool) -> Result<Self, Error> {
        let ((largest, field), ranks) = (spec.largest_buffer(), spec.ranks_per_node);
        let transport = transport_facts(spec, command)?;
        if spec.backend.capabilities().uses_gpus {
            return Self::with_gpus(spec, Probe::run(command, stop)?, transport);
        }
        if let Err(invalid) = check_memory(field, largest, ranks) {
            // Other processes may have freed the memory by a later attempt.
            return Err(if could_ever_fit(largest, ranks) {
                Error::Rank(invalid.to_string())
            } else {
                invalid.into()
            });
        }
        Ok(Self { fingerprint: fingerprint(transport), subject: BackendSetup::Cpu })
    }

    fn with_gpus(spec: &SweepSpec, mut probe: Probe, transport: Fingerprint) -> Result<Self, Error> {
        let shares_gpu = std::env::var(SHARE_GPU_VARIABLE).is_ok_and(|value| value == "true");
        if let (true, Ok(gpus)) = (shares_gpu, &mut probe.gpus) {
            // Such ranks time each other. The search holds a sweep of this model for approval.
            gpus.model += " (shared)";
            (gpus.count, gpus.memory_bytes) =
                (spec.ranks_per_node, gpus.memory_bytes / u64::from(spec.ranks_per_node));
        }
        let (gpus, capabilities) = (probe.gpus.clone().map_err(Error::Gpu)?, spec.backend.capabilities());
        gpus.check_ranks("spec.ranksPerNode", spec.ranks_per_node)?;
        let (largest, field) = spec.largest_buffer();
        gpus.check_memory(field, largest, capabilities.max_rank_sets.into())?;
        if !capabilities.uses_plugin {
            let mut fingerprint = Fingerprint::from_iter([
                (Fingerprint::GPU, gpus.model),
                ("driver", gpus.driver),
                ("engineVersion", ringtune_engine::VERSION.to_owned()),
            ]);
            fingerprint.0.extend(transport.0);
            // Those facts name only the adapters that the engine uses.
            fingerprint.0.extend(gpus.wiring.0.into_iter().filter(|(name, _)| name != Fingerprint::NICS));
            return Ok(Self {
                fingerprint,
                subject: BackendSetup::Cuda(CudaSetup { shares_gpu, ..CudaSetup::new(0) }),
            });
        }
        if gpus.is_exclusive {
            let problem =
                "a sweep needs two processes on each GPU; set the compute mode with `nvidia-smi -c DEFAULT`";
            return Err(Invalid::new("", problem).into());
        }
        let node = probe.complete()?;
        Ok(Self {
            fingerprint: node.fingerprint(),
            subject: NcclSetup { groups: spec.tuned_groups(), shares_gpu, ..NcclSetup::new(node) }.into(),
        })
    }
}

/// The engine's transport, and the RDMA network that it crosses, if any.
fn transport_facts(spec: &SweepSpec, command: &RankCommand) -> Result<Fingerprint, Error> {
    let (ranks, mut facts) = (spec.shape().ranks, Vec::new());
    let paths = spec.transport.paths(spec.nodes, ranks);
    if paths != Paths::AllShm && spec.backend.capabilities().uses_transports {
        match rdma_network(spec.transport, &RdmaOptions::from_variables(|name| command.variable(name)), ranks)
        {
            Ok(network) => facts.push((Fingerprint::RDMA, network)),
            Err(why) if spec.transport == Transport::Rdma => {
                return Err(Invalid::new(
                    "spec.transport",
                    format!("is Rdma, which this node cannot use: {why}"),
                )
                .into());
            }
            Err(_) => {}
        }
    }
    facts.push((Fingerprint::TRANSPORT, paths.as_transport(!facts.is_empty()).to_string()));
    Ok(Fingerprint::from_iter(facts))
}

/// The facts that a `Cpu` result depends on, with those of its `transport`.
fn fingerprint(transport: Fingerprint) -> Fingerprint {
    let mut fingerprint = Fingerprint::from_iter([
        ("processor", processor()),
        ("cores", std::thread::available_parallelism().map_or(1, usize::from).to_string()),
        ("instructionSet", ringtune_engine::instruction_set().to_owned()),
        ("engineVersion", ringtune_engine::VERSION.to_owned()),
    ]);
    fingerprint.0.extend(transport.0);
    fingerprint
}

/// The processor's model.
pub(crate) fn processor() -> String {
    let cpuinfo = read_to_string("/proc/cpuinfo").unwrap_or_default();
    // Arm processors give a part number in place of a name.
    field(&cpuinfo, "model name").or(field(&cpuinfo, "CPU part")).unwrap_or("unknown").to_owned()
}

/// The name that this node's verdicts are kept under: `RINGTUNE_NODE`, or else its host name.
pub(crate) fn node_name() -> String {
    let given = std::env::var("RINGTUNE_NODE").ok().filter(|name| !name.trim().is_empty());
    excerpt(&given.unwrap_or_else(|| rustix::system::uname().nodename().to_string_lossy().into_owned()))
}

/// Refuses a size at which `ranks` local ranks, with an input and an output each, would run the
/// node out of memory.
pub fn check_memory(field: &str, bytes: Size, ranks: u32) -> Result<(), Invalid> {
    let Some(available) = memory("MemAvailable") else {
        return Ok(());
    };
    let largest = available / (2 * u64::from(ranks.max(1)));
    if bytes.0 <= largest {
        return Ok(());
    }
    let [available, largest] = [available, largest].map(|bytes| bytes >> 20);
    let problem = format!(
        "{bytes} for the input and output of {ranks} rank(s) does not fit in the {available}Mi of \
         available memory; choose at most {largest}Mi"
    );
    Err(Invalid::new(field, problem))
}

fn could_ever_fit(bytes: Size, ranks: u32) -> bool {
    memory("MemTotal").is_none_or(|total| bytes.0 <= total / (2 * u64::from(ranks.max(1))))
}

/// One of the host's amounts of memory, or the container's limit if that is less.
fn memory(amount: &str) -> Option<u64> {
    let meminfo = read_to_string("/proc/meminfo").ok()?;
    let host = field(&meminfo, amount)?.trim_end_matches(" kB").parse::<u64>().ok()? << 10;
    let limits = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
    limits.iter().filter_map(|path| read_to_string(path).ok()?.trim().parse().ok()).chain([host]).min()
}

fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let mut fields = text.lines().filter_map(|line| line.split_once(':'));
    fields.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim())
}
