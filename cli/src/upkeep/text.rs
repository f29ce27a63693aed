//! Sentences that several of these commands print.

use ringtune_core::text::joined;
use ringtune_tuner::{ProfileChange, RevisionSwitch};

pub(super) const NEEDS_TOKEN: &str = "With --url, the tuner's token must be in RINGTUNE_TOKEN.";

/// How `changes` differ from revision `from`.
pub(super) fn changes(from: u64, changes: &[ProfileChange]) -> String {
    match changes {
        [] => format!("Every call runs as in revision {from}."),
        _ => format!("Changes from revision {from}:\n{}", joined(changes, "\n")),
    }
}

pub(super) fn switch(switch: &RevisionSwitch, is_done: bool) -> String {
    let RevisionSwitch { cluster, from, to, pinned, .. } = switch;
    let mood = if is_done { "" } else { "would " };
    if from == to {
        return format!("New jobs of cluster {cluster} get revision {to} already.");
    }
    let mut lines = vec![
        format!("New jobs of cluster {cluster} {mood}get revision {to}."),
        changes(*from, &switch.changes),
    ];
    lines.extend(
        (pinned.count > 0)
            .then(|| format!("Pinned to revision {from} until their next run: {}.", pinned.describe())),
    );
    lines.join("\n")
}
