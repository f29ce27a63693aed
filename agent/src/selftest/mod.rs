//! Checks of the GPU backends on this node. They prove results and decisions, and time nothing.

mod checks;

use std::sync::atomic::AtomicBool;
use std::time::Instant;

use checks::{CheckResult, Checks};
use ringtune_api::Offer;
use ringtune_core::{Backend, Collective, Transport};
use ringtune_engine::{Options, rdma_network};
use serde::Serialize;

use crate::gpu_features::GpuFeature;
use crate::{BackendSetup, CudaSetup, Error, NcclSetup, Probe, RankCommand};

const MAX_RANKS: u32 = 8;
const EXCLUSIVE_GPU: &str =
    "these checks need two processes on a GPU; set the compute mode with `nvidia-smi -c DEFAULT`";

/// One check and how it ended.
#[derive(Debug, Clone, Serialize)]
pub struct Check {
    /// The backend that it belongs to.
    pub backend: Backend,
    /// What must hold.
    pub name: String,
    /// Whether it does.
    pub passed: bool,
    /// What was found, or what went wrong.
    pub detail: String,
    /// How long it took.
    pub seconds: f64,
}

struct Recorder<'a> {
    backend: Backend,
    last_end: Instant,
    report: &'a mut dyn FnMut(Check),
}

impl Recorder<'_> {
    /// Says whether the check passed.
    fn record(&mut self, name: &str, result: CheckResult) -> bool {
        let seconds = std::mem::replace(&mut self.last_end, Instant::now()).elapsed().as_secs_f64();
        let (passed, detail) = (result.is_ok(), result.unwrap_or_else(|error| error.to_string()));
        (self.report)(Check { backend: self.backend, name: name.into(), passed, detail, seconds });
        passed
    }
}

/// Runs the checks of `backends` and gives each to `report`. Those that depend on a failed one do not run.
pub fn run_selftest(
    backends: &[Backend],
    command: &RankCommand,
    stop: &AtomicBool,
    mut report: impl FnMut(Check),
) -> Result<(), Error> {
    let mut recorder = Recorder { backend: Backend::Cuda, last_end: Instant::now(), report: &mut report };
    let probe = Probe::run(command, stop)?;
    let count = probe.gpus.as_ref().map_or(0, |gpus| gpus.count);
    let ranks = count.clamp(2, MAX_RANKS);
    for &backend in backends {
        let (checks, gpus) =
            (Checks { backend, command, stop, ranks, shares_gpu: count < ranks }, probe.gpus.clone());
        recorder.backend = backend;
        let needs_two_processes = checks.shares_gpu || backend.capabilities().max_rank_sets > 1;
        let gpus = gpus.and_then(|gpus| match gpus.is_exclusive && needs_two_processes {
            true => Err(EXCLUSIVE_GPU.into()),
            false => Ok(format!("{} x {}, driver {}", gpus.count, gpus.model, gpus.driver)),
        });
        let has_gpu = recorder.record("A GPU and its driver work", gpus.map_err(Error::Gpu));
        match backend {
            Backend::Nccl => check_nccl(&mut recorder, &checks, probe.clone()),
            _ if has_gpu => check_cuda(&mut recorder, &checks),
            _ => {}
        }
    }
    Ok(())
}

fn check_cuda(recorder: &mut Recorder<'_>, checks: &Checks<'_>) {
    let setup = |avoids_peer_access| {
        let mut setup = CudaSetup::new(0);
        (setup.shares_gpu, setup.avoids_peer_access) = (checks.shares_gpu, avoids_peer_access);
        BackendSetup::Cuda(setup)
    };
    if check_results(recorder, checks, setup(false)).is_some() {
        for feature in GpuFeature::ALL {
            let (name, detail) = feature.describe();
            let checked = checks
                .connect(setup(false), Transport::Auto)
                .and_then(|(mut pool, _)| pool.check_gpu_feature(feature));
            recorder.record(name, checked.map(|()| detail.into()));
        }
        recorder
            .record("The path through host memory is right", checks.check_path(setup(true), Transport::Auto));
        recorder.record("The path through sockets is right", checks.check_path(setup(false), Transport::Tcp));
        let rdma = Options::from_env_without_profile().map(|options| options.rdma);
        if rdma.is_ok_and(|options| rdma_network(Transport::Rdma, &options, checks.ranks).is_ok()) {
            recorder
                .record("The path through RDMA is right", checks.check_path(setup(false), Transport::Rdma));
        }
        recorder
            .record("A hung call is noticed and ended", checks.check_hang(setup(false), "made no progress"));
    }
}

fn check_nccl(recorder: &mut Recorder<'_>, checks: &Checks<'_>, probe: Probe) {
    let library = probe.library.clone().and_then(|found| {
        found.check_measurable().map(|()| format!("{} at {}", found.version, found.path.display()))
    });
    recorder.record("NCCL loads", library.map_err(Error::Gpu));
    recorder.record(
        "The plugin loads",
        probe.plugin.clone().map(|path| path.display().to_string()).map_err(Error::Gpu),
    );
    let Ok(node) = probe.complete() else {
        return;
    };
    let setup = NcclSetup { shares_gpu: checks.shares_gpu, ..NcclSetup::new(node) };
    if let Some(offer) = check_results(recorder, checks, NcclSetup { surveys: true, ..setup.clone() }.into())
    {
        recorder
            .record("A rule applies up to its edges and no further", checks.check_profile(&setup, &offer));
        // Aborting may wait for the rank that stayed out. Ending the process frees the GPU then.
        recorder
            .record("A hung call is noticed and ended", checks.check_hang(setup.into(), "did not end in"));
    }
}

/// The checks that both backends have. Returns what was offered, if the ranks connected.
fn check_results(recorder: &mut Recorder<'_>, checks: &Checks<'_>, setup: BackendSetup) -> Option<Offer> {
    let (mut pool, offer) = match checks.connect(setup, Transport::Auto) {
        Ok(connected) => connected,
        Err(error) => {
            recorder.record("Ranks connect", Err(error));
            return None;
        }
    };
    recorder.record("Ranks connect", Ok(checks.describe(&offer)));
    let is_right =
        |one: Collective| recorder.record(&format!("{one} is right"), checks.check_sizes(&mut pool, one));
    // A pool is of no use after a failure.
    let _ = checks.collectives().all(is_right)
        && recorder.record("Every type and operation is right", checks.check_types(&mut pool))
        && recorder.record(
            "Every offered setting runs when asked for, and is right",
            checks.check_settings(&mut pool),
        )
        && recorder.record("Training steps replay, and are right", checks.check_steps(&mut pool));
    Some(offer)
}
