//! Sweeps that could land on the same nodes run one at a time, oldest first. Side by side, each
//! could hold pods that the other needs, and each would measure the other's traffic.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;

use crate::context::{NodeLabels, describe, is_selected};
use crate::resources::{ResourcePhase, Sweep};

/// The sweep that `sweep` must wait for. It is the nearest one, so the answer seldom changes.
pub(super) fn ahead_of(
    sweep: &Sweep,
    all: &[Arc<Sweep>],
    nodes: &[Arc<NodeLabels>],
    now: Timestamp,
) -> Option<String> {
    // Kueue decides when this one starts.
    let own = sweep.read_spec().ok().filter(|spec| spec.queue_name.is_none())?.node_selector;
    let own_nodes: Vec<_> = nodes.iter().filter(|node| is_selected(node, &own)).collect();
    // Equal selectors overlap even while an autoscaler has yet to make their nodes.
    let overlaps =
        |theirs: &BTreeMap<_, _>| *theirs == own || own_nodes.iter().any(|node| is_selected(node, theirs));
    let competes = |other: &&Sweep| {
        !other.phase().has_ended()
            && other.metadata.deletion_timestamp.is_none()
            && other.metadata.uid != sweep.metadata.uid
            && queue_order(other) < queue_order(sweep)
            && overlaps(&other.node_selector())
    };
    let mut earlier: Vec<_> = all.iter().map(Arc::as_ref).filter(competes).collect();
    earlier.sort_by_key(|other| queue_order(other));
    let blocks = |other: &&Sweep| {
        let retry = other.status.as_ref().and_then(|state| state.retry_time.as_ref());
        other.read_spec().is_ok_and(|spec| {
            // Kueue keeps its own order.
            holds_nodes(other)
                || (!spec.suspend && spec.queue_name.is_none() && retry.is_none_or(|retry| retry.0 <= now))
        })
    };
    earlier.into_iter().rfind(blocks).map(describe)
}

fn holds_nodes(sweep: &Sweep) -> bool {
    matches!(sweep.phase(), ResourcePhase::Starting | ResourcePhase::Running)
}

/// Sweeps that hold nodes come first, and then the oldest.
fn queue_order(sweep: &Sweep) -> (bool, &Option<Time>, &Option<String>, &Option<String>) {
    let metadata = &sweep.metadata;
    (!holds_nodes(sweep), &metadata.creation_timestamp, &metadata.namespace, &metadata.name)
}
