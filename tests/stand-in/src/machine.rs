//! What a test says about the machine.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::LazyLock;

use serde::Deserialize;

pub(crate) static MACHINE: LazyLock<Machine> = LazyLock::new(|| {
    serde_json::from_str(&variable("STAND_IN").unwrap_or("{}".into())).expect("STAND_IN is valid")
});

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Machine {
    /// Below 0, the driver does not start.
    pub(crate) gpus: i32,
    pub(crate) compute_mode: i32,
    pub(crate) compute_capability: i32,
    /// Each runs one block at a time. A process's other blocks wait for one to be free.
    pub(crate) multiprocessors: i32,
    /// Only GPUs on one switch have peer access.
    pub(crate) gpus_per_switch: i32,
    /// A GPU that cannot open other processes' memory.
    pub(crate) gpu_without_ipc: Option<usize>,
    /// Whether writes to memory that was opened from another process are lost, as they can be under PCIe ACS.
    pub(crate) loses_peer_writes: bool,
    /// Whether the GPUs support GPUDirect RDMA, and exporting their memory as a DMA-BUF.
    pub(crate) has_gpu_direct: bool,
    pub(crate) has_dma_buf: bool,
    pub(crate) model: String,
    /// The path of NVIDIA's `libnccl.so.2`.
    pub(crate) nccl: Option<String>,
    /// Each changes the calls that it matches.
    pub(crate) quirks: Vec<Quirk>,
    /// A file that gets a line for each call and each abort.
    pub(crate) journal: Option<String>,
    /// Whether the journal also gets the nanoseconds that each AllReduce spends in NCCL's own code.
    pub(crate) times_nccl: bool,
}

impl Default for Machine {
    fn default() -> Self {
        Self {
            gpus: 8,
            compute_mode: 0,
            compute_capability: 9,
            multiprocessors: 4,
            gpus_per_switch: 8,
            gpu_without_ipc: None,
            loses_peer_writes: false,
            has_gpu_direct: true,
            has_dma_buf: true,
            model: "Stand-in GPU".into(),
            nccl: None,
            quirks: Vec::new(),
            journal: None,
            times_nccl: false,
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Quirk {
    /// Text to find in a call's description, such as `AllReduce ranks=2 TREE/LL128 channels=4`.
    #[serde(default)]
    when: String,
    /// The least and the greatest size of the whole buffer.
    bytes: Option<(usize, usize)>,
    /// Variables that the process must have.
    #[serde(default)]
    env: BTreeMap<String, String>,
    pub(crate) effect: Effect,
}

#[derive(Deserialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Effect {
    /// Multiplies the time.
    Time(f64),
    /// Spoils one element on the last rank, in every so many matching calls.
    WrongEvery(u64),
    /// The call never ends on the GPU.
    Hang,
    /// As `Hang`, and the communicator reports an error.
    AsyncError,
}

impl Machine {
    pub(crate) fn effects(&self, call: &str, bytes: usize) -> Vec<Effect> {
        let matches = |quirk: &&Quirk| {
            call.contains(&quirk.when)
                && quirk.bytes.is_none_or(|(least, most)| (least..=most).contains(&bytes))
                && quirk.env.iter().all(|(name, value)| variable(name).as_ref() == Some(value))
        };
        self.quirks.iter().filter(matches).map(|quirk| quirk.effect).collect()
    }

    pub(crate) fn note(&self, line: &str) {
        if let Some(path) = &self.journal {
            let mut file = std::fs::File::options().create(true).append(true).open(path).unwrap();
            file.write_all(format!("{line}\n").as_bytes()).unwrap();
        }
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok()
}
