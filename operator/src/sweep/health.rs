//! What NCCL's logs show, as the `Healthy` condition.

use ringtune_api::Finding;

use crate::conditions::StatusNote;

/// The reason is the first cause. A long message is cut, so all codes come before any detail.
pub(super) fn notice(findings: &[Finding]) -> StatusNote {
    let Some(first) = findings.first() else {
        return StatusNote::normal("NoFindings", "NCCL's logs show no known fault");
    };
    let codes = Vec::from_iter(findings.iter().map(|finding| finding.code.name())).join(", ");
    let details = findings.iter().map(|Finding { code, summary, evidence, advice, .. }| {
        format!("\n{code}: {summary} Evidence: {evidence} Remedy: {advice}")
    });
    StatusNote::warning(
        first.code.reason(),
        format!("NCCL's logs show {codes}{}", String::from_iter(details)),
    )
}
