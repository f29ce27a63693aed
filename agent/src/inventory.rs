//! What this node is, and what it can hold.

use std::fs::read_to_string;
use std::sync::atomic::AtomicBool;

use ringtune_model::{Backend, Fingerprint, Invalid, Size, SweepSpec, Transport};

use crate::{Error, NcclNode, Probe, RankCommand};

/// A node that can run a sweep.
pub struct Node {
    pub(crate) fingerprint: Fingerprint,
    pub(crate) nccl: Option<NcclNode>,
}

impl Node {
    /// Checks that this node has all that `spec` needs.
    pub fn inspect(spec: &SweepSpec, command: &RankCommand, stop: &AtomicBool) -> Result<Self, Error> {
        let (largest, ranks) = (spec.sizes.max, spec.ranks_per_node);
        if spec.backend == Backend::Nccl {
            let node = Probe::run(command, stop)?.complete()?;
            node.check_ranks("spec.ranksPerNode", ranks)?;
            // Some stages keep two sets of ranks alive.
            node.check_memory("spec.sizes.max", largest, 2)?;
            if node.gpus.is_exclusive {
                return Err(Invalid::new("", "a sweep needs two processes on each GPU; set the compute mode with `nvidia-smi -c DEFAULT`").into());
            }
            return Ok(Self { fingerprint: node.fingerprint(), nccl: Some(node) });
        }
        if let Err(invalid) = check_memory("spec.sizes.max", largest, ranks) {
            // What others use now may be free for a later attempt.
            return Err(if could_ever_fit(largest, ranks) {
                Error::Rank(invalid.to_string())
            } else {
                invalid.into()
            });
        }
        Ok(Self {
            fingerprint: fingerprint(spec.transport.in_use(spec.nodes, spec.shape().ranks)),
            nccl: None,
        })
    }
}

/// The facts that a `Cpu` result depends on. `transport` is the one in use.
fn fingerprint(transport: Transport) -> Fingerprint {
    let cpuinfo = read_to_string("/proc/cpuinfo").unwrap_or_default();
    // Arm processors give a part number in place of a name.
    let processor = field(&cpuinfo, "model name").or(field(&cpuinfo, "CPU part")).unwrap_or("unknown");
    Fingerprint::from_iter([
        ("processor", processor.to_owned()),
        ("cores", std::thread::available_parallelism().map_or(1, usize::from).to_string()),
        ("instructionSet", ringtune_engine::instruction_set().to_owned()),
        ("engineVersion", ringtune_engine::VERSION.to_owned()),
        (Fingerprint::TRANSPORT, transport.to_string()),
    ])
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
