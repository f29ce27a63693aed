//! Warnings that prove a cause by themselves, and warnings that mean nothing.

use crate::{FindingCode, Severity};

/// A warning that proves a cause. The host that wrote it is the culprit.
pub(super) struct Symptom {
    /// The warning holds one of these.
    pub(super) phrases: &'static [&'static str],
    pub(super) code: FindingCode,
    pub(super) severity: Severity,
    pub(super) summary: &'static str,
    pub(super) advice: &'static str,
}

/// Where a log has several with one code, the one that stands first here is reported.
pub(super) const SYMPTOMS: &[Symptom] = &[
    Symptom {
        phrases: &["driver version is insufficient"],
        code: FindingCode::VersionMismatch,
        severity: Severity::Error,
        summary: "The driver is older than the CUDA that NCCL was built for.",
        advice: "Upgrade the NVIDIA driver, or use an NCCL that was built for an older CUDA.",
    },
    Symptom {
        phrases: &["no socket interface found", "NET/Socket : no interface found"],
        code: FindingCode::WrongInterface,
        severity: Severity::Error,
        summary: "NCCL found no network interface to use.",
        advice: FindingCode::WrongInterface.advice(),
    },
    Symptom {
        phrases: &["P2P is disabled between NVLINK"],
        code: FindingCode::P2pOff,
        severity: Severity::Error,
        summary: "GPUs that NVLink joins cannot reach each other.",
        advice: "Check `nvidia-smi nvlink -s`, the fabric manager, and the kernel's log for Xid errors.",
    },
    Symptom {
        phrases: &["ringtune: the ranks of one communicator have different profiles"],
        code: FindingCode::TunerNotLoaded,
        severity: Severity::Error,
        summary: "Ranks had different profiles, and ringtune's plugin stopped the job.",
        advice: "Start every rank through `ringtune exec`, with the same revision, flags and variables.",
    },
    Symptom {
        phrases: &["ringtune: cannot use"],
        code: FindingCode::TunerNotLoaded,
        severity: Severity::Error,
        summary: "ringtune's plugin cannot read its profile, and stopped the job.",
        advice: "Make the file in RINGTUNE_PROFILE readable on every rank, or fetch it again.",
    },
    Symptom {
        phrases: &["ringtune: NCCL keeps its own choices"],
        code: FindingCode::TunerNotLoaded,
        severity: Severity::Warning,
        summary: "ringtune's plugin is loaded, but no profile fits this job.",
        advice: "Run a sweep with this job's image and GPUs.",
    },
];

/// What healthy jobs warn of. A record is harmless if it holds all phrases of one row.
const HARMLESS: &[&[&str]] = &[
    // NCCL probes for InfiniBand on every machine. Where its absence matters, that is a `socket-fallback`.
    &["Failed to initialize NET plugin IB"],
    &["ibvwrap", "lib wrapper not initialized"],
    // GDRCopy is optional, and collectives do not need it.
    &["rma_socket requires GDRCopy"],
    &["GDRCOPY lib wrapper not initialized"],
    // Another job on the host has the port of NCCL's status service.
    &["ras/client_support", "Address already in use"],
    // Where the user set the variable, that is an `env-override`.
    &["ringtune: NCCL_", "overrides the profile"],
];

pub(super) fn is_harmless(record: &str) -> bool {
    HARMLESS.iter().any(|phrases| phrases.iter().all(|phrase| record.contains(phrase)))
}
