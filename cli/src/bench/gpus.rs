//! `bench` on GPUs. CUDA and NCCL are loaded only in rank processes, so even a single rank gets one.

use ringtune_agent::{BackendSetup, CudaSetup, Error, NcclSetup, Probe, RowRequest};
use ringtune_core::{Backend, Invalid, JobTraits, Profile, Selection, Size};

use crate::process::{self, STOP};

/// Checks the node for `local_ranks` ranks from `first_gpu` on, and for NCCL picks the profiles that fit it.
pub(super) fn subject(
    backend: Backend,
    profiles: &[Profile],
    requests: &[RowRequest],
    first_gpu: u32,
    local_ranks: u32,
    shape: Option<(u32, u32)>,
) -> anyhow::Result<BackendSetup> {
    if !backend.capabilities().uses_gpus {
        return Ok(BackendSetup::Cpu);
    }
    let probe = Probe::run(&process::rank_command([])?, &STOP)?;
    let gpus = probe.gpus.clone().map_err(Error::Gpu)?;
    gpus.check_ranks(
        if first_gpu == 0 { "--ranks" } else { "LOCAL_RANK" },
        first_gpu.saturating_add(local_ranks),
    )?;
    gpus.check_memory("--maxbytes", requests.last().map_or(Size(0), |request| request.bytes), 1)?;
    if !backend.capabilities().uses_plugin {
        return Ok(BackendSetup::Cuda(CudaSetup::new(first_gpu)));
    }
    let node = probe.complete()?;
    let job = JobTraits { version: Some(node.library.version), gpu: Some(node.gpus.model.clone()), shape };
    let selection = Selection::new(profiles, &job);
    selection.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    let mut setup = NcclSetup::new(node);
    setup.first_gpu = first_gpu;
    setup.profiles = selection.profiles.into_iter().cloned().collect();
    setup.env = selection.env;
    Ok(setup.into())
}

/// The rank's GPU, from the local rank that launchers set. A rank that sees a single GPU needs none.
pub(super) fn own_gpu() -> Result<u32, Invalid> {
    let Some(text) = process::variable("LOCAL_RANK")? else {
        return Ok(0);
    };
    text.trim().parse().map_err(|_| Invalid::new("LOCAL_RANK", format!("{text:?} is not a GPU's number")))
}
