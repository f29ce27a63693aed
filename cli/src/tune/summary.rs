//! What a sweep chose, and what it gained.

use std::collections::BTreeMap;

use ringtune_model::{
    Backend, Profile, Protocol, Setting, SizeResult, SweepStatus, Transport, Verdict, describe_variables,
};

struct Column {
    heading: &'static str,
    is_number: bool,
    cell: fn(&SizeResult) -> String,
}

const fn words(heading: &'static str, cell: fn(&SizeResult) -> String) -> Column {
    Column { heading, is_number: false, cell }
}

const fn number(heading: &'static str, cell: fn(&SizeResult) -> String) -> Column {
    Column { heading, is_number: true, cell }
}

const RANKS: Column = number("Ranks", |result| result.ranks.to_string());
const USUAL: [Column; 7] = [
    words("Collective", |result| result.collective.to_string()),
    number("Size", |result| result.bytes.to_string()),
    words("Default", |result| setting(result.default)),
    number("Time (us)", |result| time(result.default_us)),
    words("Chosen", chosen),
    number("Time (us)", |result| time(result.tuned_us)),
    number("Speedup", |result| ratio(result.speedup)),
];
const OVERALL: Column = number("Overall", |result| ratio(result.overall_speedup));

fn setting(setting: Option<Setting>) -> String {
    setting.map_or("-".into(), |Setting { algorithm, protocol, channels, chunk_bytes }| match chunk_bytes {
        Some(chunk) if protocol == Protocol::Simple => format!("{algorithm} {channels}x{chunk}"),
        Some(chunk) => format!("{algorithm}/{protocol} {channels}x{chunk}"),
        None if channels == 0 => format!("{algorithm}/{protocol}"),
        None => format!("{algorithm}/{protocol} {channels}"),
    })
}

fn chosen(result: &SizeResult) -> String {
    match result.verdict {
        Verdict::Tuned => setting(result.tuned),
        Verdict::Default => "the default".into(),
        Verdict::Undecided => "undecided".into(),
    }
}

fn time(micros: Option<f64>) -> String {
    micros.map_or(String::new(), |micros| format!("{micros:.*}", if micros < 100.0 { 2 } else { 0 }))
}

fn ratio(speedup: Option<f64>) -> String {
    speedup.map_or(String::new(), |speedup| format!("{speedup:.2}x"))
}

fn grid(results: &[SizeResult], columns: impl Iterator<Item = Column>) -> Vec<String> {
    let mut lines = vec![String::new(); results.len() + 1];
    for Column { heading, is_number, cell } in columns {
        let cells: Vec<_> = [heading.to_owned()].into_iter().chain(results.iter().map(cell)).collect();
        let width = cells.iter().map(String::len).max().unwrap_or(0);
        for (line, text) in lines.iter_mut().zip(cells) {
            *line += &if is_number { format!("{text:>width$}  ") } else { format!("{text:width$}  ") };
        }
    }
    lines.iter().map(|line| line.trim_end().to_owned()).collect()
}

pub(super) fn table(sweep: &SweepStatus, env: &BTreeMap<String, String>) -> String {
    let is_verified = sweep.results.iter().any(|result| result.overall_speedup.is_some());
    let columns = sweep
        .spec
        .groups
        .as_ref()
        .map(|_| RANKS)
        .into_iter()
        .chain(USUAL)
        .chain(is_verified.then_some(OVERALL));
    let mut lines = grid(&sweep.results, columns);
    lines.push(match sweep.spec.backend {
        Backend::Nccl => "\nSettings are what NCCL ran: algorithm/protocol, channels.".into(),
        _ => "\nSettings are algorithm, channels x chunk size.".into(),
    });
    lines.extend((!env.is_empty()).then(|| format!("Both sides ran with {}.", describe_variables(env))));
    lines.extend(is_verified.then(|| "Overall is all that is published, against the untouched NCCL.".into()));

    let sizes = sweep.results.len();
    let gains = sweep.results.iter().filter_map(|result| result.overall_speedup.or(result.speedup));
    let mean = (gains.map(f64::ln).sum::<f64>() / sizes as f64).exp();
    lines.push(match sweep.results.iter().filter(|result| result.verdict == Verdict::Tuned).count() {
        0 if env.is_empty() => "No setting was proved faster than the default.".into(),
        faster => format!("{faster} of {sizes} sizes are faster; the geometric mean over all is {mean:.2}x."),
    });
    lines.join("\n")
}

pub(super) fn closing(sweep: &SweepStatus, profiles: &[Profile], storage_flags: &str) -> String {
    let (cluster, ranks) = (&sweep.spec.cluster, sweep.spec.ranks_per_node);
    let mut lines = vec![String::new()];
    lines.extend(sweep.rejected.iter().map(ToString::to_string));
    let undecided = sweep.results.iter().filter(|result| result.verdict == Verdict::Undecided).count();
    if undecided > 0 {
        lines.push(format!(
            "Too little was measured at {undecided} size(s); a larger --budget may decide them."
        ));
    }
    lines.push(format!(
        "Published revision {} of cluster {cluster} with {} rule(s), from {} trials in {:.0}s. To use it:",
        sweep.revision.unwrap_or_default(),
        profiles.iter().map(|profile| profile.rules.len()).sum::<usize>(),
        sweep.trials,
        sweep.spent_seconds,
    ));
    let (url, collective) = ("http://127.0.0.1:8080", sweep.spec.collectives[0]);
    let transport = if sweep.spec.transport == Transport::Tcp { " --transport tcp" } else { "" };
    lines.push(format!("  ringtune serve{storage_flags}"));
    lines.extend(match sweep.spec.backend {
        Backend::Nccl => [
            format!("  ringtune fetch --url {url} --cluster {cluster} --job JOB --out tuned"),
            "  tuned/ringtune exec -- COMMAND".into(),
        ],
        backend => [
            format!("  curl -o profile.json '{url}/v1/clusters/{cluster}/config?backend={backend}&nodes=1&ranks={ranks}'"),
            format!("  ringtune bench {collective} --backend {backend} --ranks {ranks}{transport} --profile profile.json"),
        ],
    });
    lines.join("\n")
}
