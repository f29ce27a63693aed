//! What a sweep chose, and what it gained.

use std::collections::BTreeSet;

use ringtune_api::{Bound, SizeResult, SweepStatus, Verdict};
use ringtune_core::text::joined;
use ringtune_core::{Profile, Shape, describe_variables};

use super::workloads;
use crate::table::{self, interval, number, ratio, setting, time, words};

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
        Verdict::Tuned => setting(result.tuned),
        Verdict::Default => "the default".into(),
        Verdict::Undecided | Verdict::Unconfirmed => "undecided".into(),
    }
}

pub(super) fn table(sweep: &SweepStatus, profiles: &[Profile]) -> String {
    let env = &profiles[0].env;
    let is_verified = sweep.results.iter().any(|result| result.overall_speedup.is_some());
    let ranks =
        sweep.spec.has_groups().then(|| number("Ranks", |result: &SizeResult| result.ranks.to_string()));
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
    let mut lines =
        vec![table::render(&sweep.results, ranks.into_iter().chain(usual).chain(overall).chain(share))];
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

    let sizes = sweep.results.len();
    let gains = sweep.results.iter().filter_map(|result| result.overall_speedup.or(result.speedup));
    let mean = (gains.map(f64::ln).sum::<f64>() / sizes as f64).exp();
    lines.push(match sweep.results.iter().filter(|result| result.verdict == Verdict::Tuned).count() {
        0 if env.is_empty() => "No setting was proved faster than the default.".into(),
        faster => format!("{faster} of {sizes} sizes are faster; the geometric mean over all is {mean:.2}x."),
    });
    lines.extend(workloads::table(sweep));
    lines.join("\n")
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
    lines.push(format!("  ringtune serve{storage_flags}    # charts at {url}/sweeps/{}", sweep.id));
    lines.extend(match sweep.spec.backend {
        backend if backend.capabilities().uses_plugin => [
            format!("  ringtune fetch --url {url} --cluster {cluster} --job JOB --out tuned"),
            "  tuned/ringtune exec -- COMMAND".into(),
        ],
        backend => [
            format!("  curl -o profile.json '{url}/v1/clusters/{cluster}/config?backend={backend}&nodes={nodes}&ranks={ranks}'"),
            format!("  {launch}ringtune bench {collective} --backend {backend}{own_ranks}{transport} --profile profile.json"),
        ],
    });
    lines.extend(workloads::commands(sweep, url));
    lines.join("\n")
}
