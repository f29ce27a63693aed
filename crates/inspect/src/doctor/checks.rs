//! One check for each code.

use std::cmp::Reverse;

use ringtune_api::Severity::{Error, Warning};
use ringtune_api::{Finding, FindingCode as Code, Severity};
use ringtune_core::text::joined;

use super::facts::{Evidence, Facts};
use super::hosts::Host;
use crate::log::{ALGO, PROTO};

struct Fault<'a> {
    severity: Severity,
    evidence: &'a Evidence,
    summary: String,
    advice: String,
}

fn fault<'a>(severity: Severity, evidence: &'a Evidence, summary: &str, advice: &str) -> Option<Fault<'a>> {
    Some(Fault { severity, evidence, summary: summary.into(), advice: advice.into() })
}

pub(super) fn findings(facts: &Facts) -> Vec<Finding> {
    let checked = [
        (Code::VersionMismatch, version_mismatch(facts)),
        (Code::WrongInterface, wrong_interface(facts)),
        (Code::ShmTooSmall, shm_too_small(facts)),
        (Code::SocketFallback, socket_fallback(facts)),
        (Code::GdrOff, gdr_off(facts)),
        (Code::P2pOff, p2p_off(facts)),
        (Code::TunerNotLoaded, tuner_not_loaded(facts)),
        (Code::EnvOverride, env_override(facts)),
        (Code::UnsafeProtocol, unsafe_protocol(facts)),
    ];
    let mut faults: Vec<_> = checked.into_iter().filter_map(|(code, fault)| Some((code, fault?))).collect();
    faults.sort_by_key(|(_, fault)| (Reverse(fault.severity), fault.evidence.order));
    let finding = |(code, Fault { severity, evidence, summary, advice })| Finding {
        code,
        severity,
        summary,
        evidence: evidence.text.clone(),
        file: Some(evidence.file.to_string()),
        line: Some(evidence.number),
        culprits: Vec::new(),
        advice,
    };
    faults.into_iter().map(finding).collect()
}

fn uses_network(facts: &Facts) -> bool {
    facts.transports.keys().any(|transport| transport.contains("NET"))
}

/// Old releases do not log the node count, and no release does if the ranks never meet.
fn spans_hosts(facts: &Facts) -> bool {
    match facts.nodes {
        Some(nodes) => nodes > 1,
        None => {
            facts.hosts.count() > 1 && facts.ranks != Some(1) && (uses_network(facts) || !got_ready(facts))
        }
    }
}

fn got_ready(facts: &Facts) -> bool {
    facts.hosts.all.iter().any(|host| host.is_ready)
}

fn is_set(facts: &Facts, name: &str, values: &[&str]) -> bool {
    facts.variable(name).is_some_and(|(value, _)| values.iter().any(|it| it.eq_ignore_ascii_case(value)))
}

fn version_mismatch(facts: &Facts) -> Option<Fault<'_>> {
    if let Some(evidence) = &facts.old_driver {
        let advice = "Upgrade the NVIDIA driver, or use an NCCL that was built for an older CUDA.";
        return fault(Error, evidence, "The driver is older than the CUDA that NCCL was built for.", advice);
    }
    let evidence = facts.version_refused.as_ref().or(facts.second_version.as_ref())?;
    let summary = match facts.versions.len() {
        0 | 1 => "Ranks run different versions of NCCL.".into(),
        _ => format!("Ranks run different versions of NCCL: {}.", joined(&facts.versions, ", ")),
    };
    let advice =
        "Run the same image on every node, and check LD_LIBRARY_PATH and LD_PRELOAD for a second libnccl.";
    fault(Error, evidence, &summary, advice)
}

fn wrong_interface(facts: &Facts) -> Option<Fault<'_>> {
    let advice = "Set NCCL_SOCKET_IFNAME to the interface that joins the hosts, or exclude all private ones, \
                  as in NCCL_SOCKET_IFNAME=^docker0,lo. A list of exclusions replaces NCCL's own, so it must name lo.";
    if let Some(evidence) = &facts.no_interface {
        return fault(Error, evidence, "NCCL found no network interface to use.", advice);
    }
    let has_failed = facts.connect_failed.is_some();
    if let (Some(evidence), true, None) =
        (&facts.loopback_peer, facts.has_bootstrap, &facts.private_bootstrap)
    {
        return fault(Error, evidence, "Another rank gave a loopback address as its own.", advice);
    }
    // The log of a single host shows only that ranks from elsewhere never came.
    let lacks_ranks = facts.ranks.is_none_or(|ranks| facts.ranks_seen.len() < ranks as usize);
    let is_cut_off = has_failed && lacks_ranks && facts.nodes.is_none() && !got_ready(facts);
    let is_pretended = facts.variable("NCCL_HOSTID").is_some() && facts.hosts.count() <= 1;
    if !is_cut_off && (!spans_hosts(facts) || is_pretended) {
        return None;
    }
    let has_sockets = facts.socket_chosen.is_some() || facts.socket_used.is_some();
    let for_data =
        facts.private_socket.as_ref().filter(|_| has_sockets && (facts.uses_private_socket || has_failed));
    let evidence = facts.private_bootstrap.as_ref().or(for_data)?;
    let severity = if got_ready(facts) && !has_failed { Warning } else { Error };
    fault(
        severity,
        evidence,
        "NCCL chose loopback or a container bridge, which other hosts cannot reach.",
        advice,
    )
}

fn shm_too_small(facts: &Facts) -> Option<Fault<'_>> {
    let advice = "Give /dev/shm 1 GiB or more. On Kubernetes, mount an emptyDir with `medium: Memory` there; \
                  with Docker, pass --shm-size=1g.";
    fault(
        Error,
        facts.shm_full.as_ref()?,
        "/dev/shm ran out of space. The errors after this follow from it.",
        advice,
    )
}

fn socket_fallback(facts: &Facts) -> Option<Fault<'_>> {
    let summary = "Data travels over TCP sockets, which is often several times slower than RDMA.";
    if let Some(evidence) = facts.tcp_provider.as_ref().filter(|_| spans_hosts(facts) || uses_network(facts))
    {
        let advice = "libfabric chose its TCP provider. Give the job its EFA or other RDMA devices, and check \
                      `fi_info` and FI_PROVIDER in the container.";
        return fault(Warning, evidence, summary, advice);
    }
    let evidence =
        facts.socket_used.as_ref().or(facts.socket_chosen.as_ref().filter(|_| spans_hosts(facts)))?;
    let advice = if facts.nodes == Some(1) {
        "Ranks of one node reach each other through the network. Unset NCCL_P2P_DISABLE and NCCL_SHM_DISABLE, \
         and let the ranks share /dev/shm."
    } else if is_set(facts, "NCCL_IB_DISABLE", &["1"]) {
        "NCCL_IB_DISABLE=1 turns InfiniBand and RoCE off. Unset it."
    } else if is_set(facts, "NCCL_NET", &["Socket"]) {
        "NCCL_NET=Socket asks for this. Unset it."
    } else if facts.no_rdma.as_ref().is_some_and(|line| line.text.contains("libibverbs")) {
        "NCCL could not load libibverbs. Install rdma-core in the image, and give the job its RDMA devices."
    } else if facts.variable("NCCL_IB_HCA").is_some() {
        "No active RDMA device matches NCCL_IB_HCA. Compare it with `ibv_devinfo` in the container."
    } else {
        "NCCL found no RDMA device. Check `ibv_devinfo` in the container, and give the job /dev/infiniband or its \
         cloud's network plugin. On a cluster with plain Ethernet this is expected."
    };
    fault(Warning, evidence, summary, advice)
}

fn gdr_off(facts: &Facts) -> Option<Fault<'_>> {
    if facts.tcp_provider.is_some() {
        return None;
    }
    // On some healthy hardware NCCL sends without GPUDirect and only receives with it.
    let is_off = |host: &&Host| !host.has_gdr || host.staged_receives > host.gdr_receives;
    let staged = facts.hosts.all.iter().filter(is_off).find_map(|host| host.staged.as_ref());
    let is_bound_to = spans_hosts(facts) && !uses_network(facts) && facts.socket_chosen.is_none();
    let evidence =
        staged.or(facts.gdr_unsupported.as_ref().filter(|_| is_bound_to && !facts.has_gdr_adapter))?;
    let advice = if is_set(facts, "NCCL_NET_GDR_LEVEL", &["0", "LOC"]) {
        "NCCL_NET_GDR_LEVEL turns it off. Unset it."
    } else {
        "Load nvidia-peermem, or use the open driver with DMA-BUF. Each GPU also needs a NIC behind its own PCIe \
         switch: `ringtune topo` shows that, and a virtual machine needs NCCL_TOPO_FILE to know it."
    };
    fault(Warning, evidence, "Network traffic is copied through host memory: GPUDirect RDMA is off.", advice)
}

fn p2p_off(facts: &Facts) -> Option<Fault<'_>> {
    if let Some(evidence) = &facts.p2p_broken {
        let advice = "Check `nvidia-smi nvlink -s`, the fabric manager, and the kernel's log for Xid errors.";
        return fault(Error, evidence, "GPUs that NVLink joins cannot reach each other.", advice);
    }
    let summary = "GPUs of one host exchange data through host memory, not over NVLink or PCIe peer access.";
    let hosts = &facts.hosts.all;
    let shm = hosts.iter().find_map(|host| host.shm.as_ref());
    let shares_a_host = facts.ranks.is_none_or(|ranks| ranks > facts.nodes.unwrap_or(1));
    let matters = shm.is_some() || (shares_a_host && (facts.transports.is_empty() || facts.nodes.is_some()));
    for (name, values) in [("NCCL_P2P_DISABLE", ["1"].as_slice()), ("NCCL_P2P_LEVEL", &["0", "LOC"])] {
        if matters && is_set(facts, name, values) {
            let advice =
                "Unset NCCL_P2P_DISABLE and NCCL_P2P_LEVEL. If the job then hangs, turn off PCIe ACS.";
            return fault(Warning, facts.variable(name)?.1, summary, advice);
        }
    }
    // Between sockets, NCCL prefers shared memory on a healthy host, too.
    let without_p2p = hosts.iter().filter(|host| !host.has_p2p).find_map(|host| host.shm.as_ref());
    let refused = facts.p2p_refused.as_ref().filter(|_| shm.is_some() || facts.transports.is_empty());
    let advice = "Let every rank see all of the host's GPUs, in one container, and check `nvidia-smi topo -p2p r`. \
                  This is expected of GeForce cards, and of GPUs on different sockets without NVLink.";
    fault(Warning, refused.or(without_p2p)?, summary, advice)
}

fn tuner_not_loaded(facts: &Facts) -> Option<Fault<'_>> {
    if let Some(evidence) = &facts.profile_unreadable {
        let advice = "Make the file in RINGTUNE_PROFILE readable on every rank, or fetch it again.";
        return fault(
            Error,
            evidence,
            "ringtune's plugin cannot read its profile, and stopped the job.",
            advice,
        );
    }
    if let Some(evidence) = &facts.profile_misfit {
        let advice = "Run a sweep with this job's image and GPUs.";
        return fault(
            Warning,
            evidence,
            "ringtune's plugin is loaded, but no profile fits this job.",
            advice,
        );
    }
    let failed = facts.hosts.all.iter().filter(|host| !host.has_tuner).find_map(|host| {
        let requested = host.tuner_requested.as_ref()?;
        host.tuner_internal.as_ref().or(host.is_ready.then_some(requested))
    });
    let advice = "Check that the library in NCCL_TUNER_PLUGIN exists on every node, that `ldd` finds all it needs, \
                  and that it supports this NCCL. NCCL 2.27.3 takes only a name on LD_LIBRARY_PATH, not a path.";
    let summary = "A tuner plugin was asked for, but NCCL did not load it.";
    fault(Warning, facts.tuner_missing.as_ref().or(failed)?, summary, advice)
}

fn env_override(facts: &Facts) -> Option<Fault<'_>> {
    if let Some(evidence) = &facts.variables_differ {
        let summary = "Hosts force different algorithms or protocols, so their ranks hang.";
        return fault(
            Error,
            evidence,
            summary,
            "Unset NCCL_ALGO and NCCL_PROTO, or give all ranks the same.",
        );
    }
    let by_user = [ALGO, PROTO].into_iter().filter(|name| !facts.set_by_plugin.contains(name));
    let forced = by_user.filter_map(|name| facts.variable(name)).next().filter(|_| facts.tuner.is_some());
    let evidence = forced.map(|(_, evidence)| evidence).or(facts.profile_overridden.as_ref())?;
    let advice = "Unset NCCL_ALGO and NCCL_PROTO, also in /etc/nccl.conf and ~/.nccl.conf.";
    fault(
        Warning,
        evidence,
        "A variable overrides the tuner plugin, which cannot choose what it excludes.",
        advice,
    )
}

fn unsafe_protocol(facts: &Facts) -> Option<Fault<'_>> {
    let summary =
        "NCCL_PROTO turns LL128 on without NCCL's check of the hardware. That can corrupt data silently.";
    let advice =
        "Unset NCCL_PROTO: NCCL uses LL128 by itself where it is safe. An exclusion must name LL128 too.";
    fault(Warning, facts.ll128_forced.as_ref()?, summary, advice)
}
