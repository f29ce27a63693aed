//! `ringtune explain`.

use ringtune_api::{Outcome, Trial, Verdict};
use ringtune_core::{Backend, Collective, Size, describe_variables};
use ringtune_tuner::{ExplainQuery, Explanation, Finished, Grounds, Tried};

use crate::console;
use crate::source::ResultSource;
use crate::table::{self, interval, number, ratio, setting, setting_or, time, words};
use crate::tune::describe_trouble;

const UNCONFIRMED: &str = " (unconfirmed: too few runs)";

#[derive(clap::Args)]
pub struct Arguments {
    /// The collective, as in all_reduce
    collective: Collective,
    /// The size of the whole buffer, as in 64Ki
    size: Size,
    /// With --nodes and --ranks, chooses among the cluster's shapes
    #[arg(long)]
    backend: Option<Backend>,
    /// The shape's nodes
    #[arg(long, value_name = "N")]
    nodes: Option<u32>,
    /// The shape's ranks on all nodes together
    #[arg(long, value_name = "N")]
    ranks: Option<u32>,
    /// The revision [default: the current one]
    #[arg(long, value_name = "N")]
    revision: Option<u64>,
    /// Look at this sweep, by id or name, in place of a revision
    #[arg(long, conflicts_with = "revision")]
    sweep: Option<String>,
    #[command(flatten)]
    source: ResultSource,
    /// Print the explanation as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let Arguments { collective, size, backend, nodes, ranks, revision, sweep, source, json } = arguments;
    let question = ExplainQuery { collective, bytes: size, backend, nodes, ranks, revision, sweep };
    let explanation = source
        .ask("explain", &question, async |service| service.explain(&source.cluster, &question).await)?;
    if json { console::print_json(&explanation) } else { console::print(describe(&explanation)) }
}

fn describe(
    Explanation { cluster, revision, shape, collective, bytes, rule, rule_evidence, grounds }: &Explanation,
) -> String {
    let revision = revision.map_or(String::new(), |number| format!(", revision {number}"));
    let rule = rule.as_ref().map_or("none, so the default runs".into(), |rule| {
        format!(
            "{}, from {} to {}{}{}",
            rule.candidate(),
            rule.min_bytes,
            rule.max_bytes,
            gain(rule.speedup, rule.speedup_interval),
            if rule.unconfirmed { UNCONFIRMED } else { "" }
        )
    });
    let least = rule_evidence.as_ref().map_or(String::new(), |found| {
        format!("\n      That is its least speedup, which sweep {} measured at {}.", found.sweep, found.bytes)
    });
    let grounds = grounds.as_ref().map_or("No sweep has measured this size.".into(), describe_grounds);
    format!(
        "{collective} at {bytes}, for {shape} in cluster {cluster}{revision}\nRule: {rule}{least}\n\n{grounds}"
    )
}

fn gain(speedup: Option<f64>, bounds: Option<[f64; 2]>) -> String {
    let bounds = bounds.map_or(String::new(), |_| format!(" (95% interval {})", interval(bounds)));
    speedup.map_or(String::new(), |speedup| format!("; {} as fast as the default{bounds}", ratio(speedup)))
}

fn describe_grounds(Grounds { sweep, result, runners_up, rejected, trials, .. }: &Grounds) -> String {
    let chosen = match result.verdict {
        Verdict::Tuned | Verdict::Unconfirmed => format!(
            "{}, {} us{}{}",
            setting_or(result.tuned, result.winner),
            time(result.tuned_us),
            gain(result.speedup, result.speedup_interval),
            if result.verdict == Verdict::Unconfirmed { UNCONFIRMED } else { "" }
        ),
        Verdict::Default => "the default, since nothing beat it beyond noise".into(),
        Verdict::Undecided => "nothing, since too little was measured".into(),
    };
    let default = match (result.default, result.default_us) {
        (_, None) => "not measured".into(),
        (None, micros) => format!("{} us", time(micros)),
        (ran, micros) => format!("{}, {} us", setting(ran), time(micros)),
    };
    let bound = result.bound.as_ref().map_or(String::new(), |bound| {
        format!(
            "\n  Bound:   {} us, set by {}; the choice reaches {} of it",
            time(bound.time_us),
            bound.cut,
            bound.percent()
        )
    });
    let mut parts = vec![format!(
        "Sweep {sweep} measured at {}:\n  Default: {default}\n  Chosen:  {chosen}{bound}",
        result.bytes
    )];
    let columns = [
        words("Runners-up", |one: &Tried| match one.env.is_empty() {
            true => setting(one.observed),
            false => {
                format!("{} ({})", setting_or(one.observed, one.candidate), describe_variables(&one.env))
            }
        }),
        number("Time (us)", |one: &Tried| time(one.comparable_us(result))),
        number("Speedup", |one: &Tried| ratio(one.speedup)),
        number("Samples", |one: &Tried| one.samples.to_string()),
        words("Why not", |one: &Tried| one.reason.clone()),
    ];
    parts.extend((!runners_up.is_empty()).then(|| table::render(runners_up, columns)));
    parts.push(match rejected[..] {
        [] => "No candidate was rejected.".into(),
        _ => Vec::from_iter(rejected.iter().map(ToString::to_string)).join("\n"),
    });
    parts.push(format!("Samples (us):\n{}", Vec::from_iter(trials.iter().filter_map(samples)).join("\n")));
    parts.join("\n\n")
}

fn describe_run(Trial { env, .. }: &Trial) -> String {
    if env.is_empty() { "of the default".into() } else { format!("with {}", describe_variables(env)) }
}

fn samples(Finished { trial, outcome }: &Finished) -> Option<String> {
    if let Outcome::Recorded { time_us, .. } = outcome {
        return Some(format!("  a run {}: {}", describe_run(trial), time(*time_us)));
    }
    let Outcome::Measured { candidate, default } = outcome else {
        return describe_trouble(trial, outcome).map(|trouble| format!("  {trouble}"));
    };
    let list = |samples: &[f64]| Vec::from_iter(samples.iter().map(|sample| time(*sample))).join(" ");
    let beside = if default.samples_us.is_empty() {
        String::new()
    } else {
        format!("\n    the default: {}", list(&default.samples_us))
    };
    Some(format!(
        "  trial {}, {}\n    {}: {}{beside}",
        trial.number,
        trial.task.purpose(),
        setting(Some(candidate.observed)),
        list(&candidate.samples_us)
    ))
}
