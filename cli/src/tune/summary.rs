//! What a sweep chose, and what it gained.

use ringtune_model::{Profile, Setting, SizeResult, SweepStatus, Verdict};

const HEADINGS: [&str; 7] = ["Collective", "Size", "Default", "Time (us)", "Chosen", "Time (us)", "Speedup"];
const IS_NUMBER: [bool; 7] = [false, true, false, true, false, true, true];

fn setting(setting: Option<Setting>) -> String {
    setting.map_or("-".into(), |ran| format!("{} {}x{}", ran.algorithm, ran.channels, ran.chunk_bytes))
}

fn time(micros: Option<f64>) -> String {
    micros.map_or(String::new(), |micros| format!("{micros:.*}", if micros < 100.0 { 2 } else { 0 }))
}

fn row(result: &SizeResult) -> [String; 7] {
    let chosen = match result.verdict {
        Verdict::Tuned => setting(result.tuned),
        Verdict::Default => "the default".into(),
        Verdict::Undecided => "undecided".into(),
    };
    [
        result.collective.to_string(),
        result.bytes.to_string(),
        setting(result.default),
        time(result.default_us),
        chosen,
        time(result.tuned_us),
        result.speedup.map_or(String::new(), |speedup| format!("{speedup:.2}x")),
    ]
}

pub(super) fn table(sweep: &SweepStatus) -> String {
    let rows: Vec<_> =
        [HEADINGS.map(String::from)].into_iter().chain(sweep.results.iter().map(row)).collect();
    let widths: [usize; 7] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    let line = |row: &[String; 7]| {
        let cells = row.iter().zip(widths).zip(IS_NUMBER);
        let cells = cells.map(
            |((text, width), is_number)| {
                if is_number { format!("{text:>width$}") } else { format!("{text:width$}") }
            },
        );
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    let mut lines: Vec<_> = rows.iter().map(line).collect();

    let sizes = sweep.results.len();
    let speedups: Vec<_> = sweep.results.iter().filter_map(|result| result.speedup).collect();
    let mean = (speedups.iter().map(|speedup| speedup.ln()).sum::<f64>() / sizes as f64).exp();
    lines.push("\nSettings are algorithm, channels x chunk size.".into());
    lines.push(match speedups.len() {
        0 => "No setting was proved faster than the default.".into(),
        faster => format!("{faster} of {sizes} sizes are faster; the geometric mean over all is {mean:.2}x."),
    });
    lines.join("\n")
}

pub(super) fn closing(sweep: &SweepStatus, profile: &Profile, storage_flags: &str) -> String {
    let (cluster, ranks) = (&sweep.spec.cluster, profile.ranks);
    let mut lines = vec![String::new()];
    for rejection in &sweep.rejected {
        lines.push(format!(
            "Rejected for {}: {} ({})",
            rejection.collective, rejection.candidate, rejection.reason
        ));
    }
    let undecided = sweep.results.iter().filter(|result| result.verdict == Verdict::Undecided).count();
    if undecided > 0 {
        lines.push(format!(
            "Too little was measured at {undecided} size(s); a larger --budget may decide them."
        ));
    }
    let transport = match sweep.spec.transport {
        ringtune_model::Transport::Tcp => " --transport tcp",
        _ => "",
    };
    lines.push(format!(
        "Published revision {} of cluster {cluster} with {} rule(s), from {} trials in {:.0}s. To use it:\n  \
         ringtune serve{storage_flags}\n  \
         curl -o profile.json 'http://127.0.0.1:8080/v1/clusters/{cluster}/config?backend=Cpu&nodes=1&ranks={ranks}'\n  \
         ringtune bench {} --ranks {ranks}{transport} --profile profile.json",
        sweep.revision.unwrap_or_default(),
        profile.rules.len(),
        sweep.trials,
        sweep.spent_seconds,
        sweep.spec.collectives[0],
    ));
    lines.join("\n")
}
