//! What a sweep chose, and what it gained.

use std::collections::BTreeSet;

use ringtune_api::{Bound, SizeResult, SweepStatus, Verdict};
use ringtune_core::text::joined;
use ringtune_core::{Profile, Revision, Shape, describe_variables};
use ringtune_tuner::{RevisionDetail, short_id};

use super::workloads;
use crate::table::{self, interval, number, ratio, setting, setting_or, time, words};

/// Whether a size that was left undecided still has its earlier rule.
fn keeps_rule(result: &SizeResult, profiles: &[Profile]) -> bool {
    let mut own =
        profiles.iter().filter(|profile| (profile.nodes, profile.ranks) == (result.nodes, result.ranks));
    result.verdict == Verdict::Undecided
        && own.any(|one| one.rule_for(result.collective, result.bytes.0).is_some())
}

fn chosen(result: &SizeResult, profiles: &[Profile]) -> String {
    match result.verdict {
        _ if keeps_rule(result, profiles) => "the earlier rule".into(),
        Verdict::Tuned => setting_or(result.tuned, result.winner),
        Verdict::Unconfirmed => format!("{} (unconfirmed)", setting_or(result.tuned, result.winner)),
        Verdict::Default => "the default".into(),
        Verdict::Undecided => "undecided".into(),
    }
}

pub fn table(sweep: &SweepStatus, profiles: &[Profile]) -> String {
    let env = &profiles.first().map(|profile| profile.env.clone()).unwrap_or_default();
    let is_verified = sweep.results.iter().any(|result| result.overall_speedup.is_some());
    let shape = sweep.spec.has_groups().then(|| {
        [
            number("Nodes", |result: &SizeResult| result.nodes.to_string()),
            number("Ranks", |result: &SizeResult| result.ranks.to_string()),
        ]
    });
    let usual = [
        words("Collective", |result: &SizeResult| result.collective.to_string()),
        number("Size", |result: &SizeResult| result.bytes.to_string()),
        words("Default", |result: &SizeResult| setting(result.default)),
        number("Time (us)", |result: &SizeResult| time(result.default_us)),
        words("Chosen", |result: &SizeResult| chosen(result, profiles)),
        number("Time (us)", |result: &SizeResult| time(result.tuned_us)),
        number("Speedup", |result: &SizeResult| ratio(result.speedup)),
        number("95% interval", |result: &SizeResult| interval(result.speedup_interval)),
    ];
    let overall = is_verified.then(|| number("Overall", |result: &SizeResult| ratio(result.overall_speedup)));
    let cuts = Vec::from_iter(
        sweep.results.iter().filter_map(|result| Some((result.collective, &result.bound.as_ref()?.cut))),
    );
    let share = (!cuts.is_empty()).then(|| {
        number("Of bound", |result: &SizeResult| {
            result.bound.as_ref().map(Bound::percent).unwrap_or_default()
        })
    });
    let mut lines = vec![table::render(
        &sweep.results,
        shape.into_iter().flatten().chain(usual).chain(overall).chain(share),
    )];
    lines.push(match sweep.spec.backend.capabilities().runs_schedules {
        false => "\nSettings are what NCCL ran: algorithm/protocol, channels.".into(),
        true => "\nSettings are algorithm, channels x chunk size.".into(),
    });
    lines.extend((!env.is_empty()).then(|| format!("Both sides ran with {}.", describe_variables(env))));
    lines.extend(is_verified.then(|| "Overall is all that is published, against the untouched NCCL.".into()));
    for cut in BTreeSet::from_iter(cuts.iter().map(|(_, cut)| cut)) {
        let collectives =
            BTreeSet::from_iter(cuts.iter().filter(|(_, own)| own == cut).map(|(collective, _)| collective));
        lines.push(format!(
            "The bound of {} is set by {cut}. No algorithm can beat it.",
            joined(collectives, ", ")
        ));
    }

    lines.extend(workloads::table(sweep));
    lines.push(format!("\n{}", sweep.gain().describe()));
    lines.join("\n")
}

/// What `revision` did to the settings that stood in `earlier`, unless there were none for what it changed.
pub(super) fn standing_rules(earlier: &Revision, revision: &RevisionDetail) -> Option<String> {
    let has_settings = |one: &Profile| one.all_rules().count() + one.buckets.len() + one.env.len() > 0;
    let is_swept = |one: &&Profile| {
        let mut own =
            revision.figures.iter().filter(|figures| figures.sweep.as_ref() == Some(&revision.summary.sweep));
        own.any(|figures| figures.shape == one.shape())
    };
    let number = earlier.number;
    earlier.profiles.iter().filter(is_swept).any(has_settings).then(|| match &revision.changes[..] {
        [] => format!("\nThe settings of revision {number} all stay, and none is added."),
        changes => format!("\nChanges to the settings of revision {number}:\n{}", joined(changes, "\n")),
    })
}

pub(super) fn closing(sweep: &SweepStatus, profiles: &[Profile], storage_flags: &str) -> String {
    let (cluster, Shape { nodes, ranks, .. }) = (&sweep.spec.cluster, sweep.spec.shape());
    let mut lines = vec![String::new()];
    if let Some(network) = &sweep.network {
        let groups: Vec<_> = network.groups.iter().map(|group| format!("{group:?}")).collect();
        lines.extend(
            (groups.len() > 1)
                .then(|| format!("The nodes form {} groups: {}.", groups.len(), groups.join(", "))),
        );
    }
    let (launch, own_ranks) = match nodes {
        1 => (String::new(), format!(" --ranks {ranks}")),
        _ => (format!("RANK=... WORLD_SIZE={ranks} "), String::new()),
    };
    lines.extend(sweep.rejected.iter().map(ToString::to_string));
    let undecided = sweep
        .results
        .iter()
        .filter(|result| result.verdict == Verdict::Undecided && !keeps_rule(result, profiles))
        .count();
    if undecided > 0 {
        lines.push(format!(
            "Too little was measured at {undecided} size(s); a larger --budget may decide them."
        ));
    }
    if !sweep.holds.is_empty() {
        lines.push("warning: jobs get nothing from this sweep until you approve it, because:".into());
        lines.extend(sweep.holds.iter().map(|reason| format!("  - {reason}")));
    }
    let verb = if sweep.holds.is_empty() { "Published" } else { "Held" };
    lines.push(format!(
        "{verb} revision {} of cluster {cluster} with {} rule(s), from {} trials in {:.0}s of sweep {}. To use it:",
        sweep.revision.unwrap_or_default(),
        profiles.iter().map(|profile| profile.rules.len()).sum::<usize>(),
        sweep.trials,
        sweep.spent_seconds,
        sweep.id,
    ));
    let (url, collective) = ("http://127.0.0.1:8080", sweep.spec.tuned_collectives()[0]);
    let transport = sweep.spec.transport.forcing_flag();
    if sweep.needs_approval() {
        let revision = sweep.revision.unwrap_or_default();
        lines.push(format!(
            "  ringtune approve {revision} --cluster {cluster}{storage_flags}    # until then, no job gets it"
        ));
    }
    lines
        .push(format!("  ringtune serve{storage_flags}    # charts at {url}/sweeps/{}", short_id(&sweep.id)));
    lines.extend(match sweep.spec.backend {
        backend if backend.capabilities().uses_plugin => [
            format!("  ringtune fetch --url {url} --cluster {cluster} --job JOB --out tuned"),
            "  tuned/ringtune exec -- COMMAND".into(),
        ],
        backend => [
            format!("  curl -fsS -o profile.json '{url}/v1/clusters/{cluster}/config?backend={backend}&nodes={nodes}&ranks={ranks}'"),
            format!("  {launch}ringtune bench {collective} --backend {backend}{own_ranks}{transport} --profile profile.json"),
        ],
    });
    lines.extend(workloads::commands(sweep, url));
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use ringtune_tuner::ProfileChange;
    use serde_json::{Value, from_value, json};

    use super::*;

    #[test]
    fn a_workload_s_gain_counts_as_proved() {
        let result =
            json!({"nodes": 1, "ranks": 2, "collective": "AllReduce", "bytes": 1024, "verdict": "Default"});
        let workload = json!({"name": "net", "parallelism": "Data", "nodes": 1, "ranks": 2, "verdict": "Tuned", "winner": [],
                              "speedup": 1.25, "default": [], "computeUs": 1.0, "points": [], "failures": []});
        let sweep = json!({"id": "a", "spec": {}, "phase": "Succeeded", "attempt": 1, "trials": 1, "spentSeconds": 1.0,
                           "results": [result], "workloads": [workload], "rejected": []});
        let text = table(&from_value(sweep).unwrap(), &[]);
        assert!(text.ends_with("Steps of net are 1.25x as fast.") && !text.contains("No setting"), "{text}");
    }

    #[test]
    fn the_standing_rules_that_changed_or_went_are_named() {
        let shape = json!({"backend": "Cpu", "nodes": 1, "ranks": 2});
        let profiles = |algorithms: &[&str]| {
            let rule = |(name, bytes)| json!({"collective": "AllReduce", "minBytes": bytes, "maxBytes": bytes, "algorithm": name});
            let rules = Value::from_iter(algorithms.iter().zip([1024, 4096]).map(rule));
            vec![Profile::new(from_value(shape.clone()).unwrap(), from_value(rules).unwrap())]
        };
        let summary = |before: &[&str], after: &[&str]| {
            let (before, after) = (profiles(before), profiles(after));
            let figures = json!({"backend": "Cpu", "nodes": 1, "ranks": 2, "fingerprint": "", "isFirst": true, "rules": 0,
                                 "gain": {"faster": 0, "workloads": {}}, "sweep": "a"});
            let revision = json!({"revision": 5, "parent": 4, "sweep": "a", "awaitsApproval": false, "createdAt": 0, "digest": "",
                                  "isCurrent": true, "figures": [figures], "changes": ProfileChange::all(&before, &after),
                                  "profiles": after, "pinned": {"count": 0, "jobs": []}});
            standing_rules(&Revision { number: 4, profiles: before }, &from_value(revision).unwrap())
        };
        let changed = summary(&["Tree", "Tree"], &["Ring"]).unwrap();
        assert!(
            changed.ends_with("AllReduce at 1Ki: Tree -> Ring\n  AllReduce at 4Ki: Tree -> the default"),
            "{changed}"
        );
        assert!(summary(&["Tree"], &["Tree"]).unwrap().contains("revision 4 all stay"));
        assert_eq!(summary(&[], &["Tree"]), None);
    }
}
