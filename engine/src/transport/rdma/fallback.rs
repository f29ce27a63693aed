//! Findings about ranks that use TCP though their machine has a working RDMA adapter.

use std::sync::{Mutex, PoisonError};

use ringtune_diagnosis::{Culprit, Finding, FindingCode};

use crate::control::Roster;

/// A network that joins nothing would otherwise give one for each host.
const MAX_FINDINGS: usize = 8;

static FINDINGS: Mutex<Vec<Finding>> = Mutex::new(Vec::new());

/// Why this process's communicators have fallen back to TCP. Each was also logged, once.
pub fn tcp_fallbacks() -> Vec<Finding> {
    FINDINGS.lock().unwrap_or_else(PoisonError::into_inner).clone()
}

fn report(summary: &str, reason: &str, culprit: Culprit) {
    let mut finding = Finding::new(
        FindingCode::SocketFallback,
        summary,
        reason.replace(char::is_control, " "),
        vec![culprit],
    );
    finding.advice = "Mend what the evidence names. If TCP is intended, choose the transport Tcp, or set NCCL_IB_DISABLE=1.".into();
    let mut all = FINDINGS.lock().unwrap_or_else(PoisonError::into_inner);
    if all.len() < MAX_FINDINGS && !all.contains(&finding) {
        tracing::warn!(
            "{}: {summary} {}: {}. {}",
            finding.code,
            finding.culprits[0],
            finding.evidence,
            finding.advice
        );
        all.push(finding);
    }
}

/// Reports it if `rank` has a working adapter, and the roster already shows that it reaches some host by TCP.
pub(super) fn report_missing_ports(roster: &Roster, rank: u32) {
    let own = &roster.members[rank as usize];
    let by_tcp = |peer: &u32| !roster.shares_memory(rank, *peer) && !roster.uses_rdma(rank, *peer);
    let Some(peer) =
        (0..roster.ranks()).filter(|peer| *peer != rank && own.rdma.has_working_adapter).find(by_tcp)
    else {
        return;
    };
    let culprit = if own.rdma.ports.is_empty() { own } else { &roster.members[peer as usize] };
    let reason = match culprit.rdma.ports.is_empty() {
        true => &culprit.rdma.problem,
        false => "one host has InfiniBand, and another has RoCE",
    };
    report(
        "The engine crosses hosts by TCP, though RDMA adapters are up.",
        reason,
        Culprit::host(&culprit.node),
    );
}

pub(crate) fn report_unreachable(roster: &Roster, [rank, peer]: [u32; 2], reason: &str) {
    let [own, theirs] = [rank, peer].map(|rank| &roster.members[rank as usize].node);
    let culprit = Culprit { peer: Some(theirs.clone()), ..Culprit::host(own) };
    report("The engine uses TCP between hosts that cannot reach each other by RDMA.", reason, culprit);
}
