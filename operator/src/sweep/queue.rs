//! Sweeps that could land on the same nodes run one at a time, oldest first. Side by side, each
//! could hold pods that the other needs, and each would measure the other's traffic.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;

use crate::context::{NodeLabels, describe, is_selected};
use crate::resources::{Phase, Sweep};

/// The sweep that `sweep` must wait for. It is the nearest one, so the answer seldom changes.
pub(super) fn ahead_of(
    sweep: &Sweep,
    all: &[Arc<Sweep>],
    nodes: &[Arc<NodeLabels>],
    now: Timestamp,
) -> Option<String> {
    let own = sweep.read_spec().ok()?.node_selector;
    let own_nodes: Vec<_> = nodes.iter().filter(|node| is_selected(node, &own)).collect();
    // Equal selectors overlap even while an autoscaler has yet to make their nodes.
    let overlaps =
        |theirs: &BTreeMap<_, _>| *theirs == own || own_nodes.iter().any(|node| is_selected(node, theirs));
    let holds = |other: &Sweep| matches!(other.phase(), Phase::Starting | Phase::Running);
    let place =
        |sweep: &Sweep| (!holds(sweep), sweep.creation_timestamp(), sweep.namespace(), sweep.name_any());

    let mut earlier: Vec<_> =
        all.iter().filter(|other| !other.phase().has_ended() && other.uid() != sweep.uid()).collect();
    earlier.retain(|other| place(other) < place(sweep) && other.metadata.deletion_timestamp.is_none());
    earlier.sort_by_cached_key(|other| place(other));
    let blocks = |other: &&Arc<Sweep>| {
        let retry = other.status.as_ref().and_then(|state| state.retry_time.as_ref());
        other.read_spec().is_ok_and(|spec| {
            // Kueue keeps its own order.
            let waits =
                !spec.suspend && spec.queue_name.is_none() && retry.is_none_or(|retry| retry.0 <= now);
            (holds(other) || waits) && overlaps(&spec.node_selector)
        })
    };
    earlier.into_iter().rfind(blocks).map(|other| describe(&**other))
}
