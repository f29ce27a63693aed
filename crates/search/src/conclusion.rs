//! From the contest at each size to the next profiles.

use std::f64::consts::SQRT_2;
use std::ops::RangeInclusive;

use ringtune_api::{Group, Outcome, Rejection, SizeResult, Verdict, WorkloadResult};
use ringtune_core::{Candidate, Profile, Rule, Size, describe_variables, overlay_rules};

use crate::cell::SizeCell;
use crate::confirming::SizeContest;
use crate::context::has_settings;
use crate::evidence::Evidence;
use crate::holds::differ_only_in_software;
use crate::incumbents::{RuleStatus, judge, merge, span};
use crate::posterior::{CellPosterior, Prediction};
use crate::statistics::{median, round_speedup};

/// A setting that may yet be this much faster than the default leaves its size undecided.
const OPEN_GAIN: f64 = 1.1;

/// What a sweep found.
#[derive(Debug, Clone, Default)]
pub struct Conclusion {
    /// One for each group that it tuned. Each is complete: it takes the place of the published profile with its shape
    /// and fingerprint, and holds whatever of that profile still stands.
    pub profiles: Vec<Profile>,
    /// One for each size.
    pub results: Vec<SizeResult>,
    /// One for each workload.
    pub workloads: Vec<WorkloadResult>,
    /// The settings and variables that went wrong.
    pub rejected: Vec<Rejection>,
    /// Why these profiles may be worse than the published ones, so that someone has to approve them.
    pub holds: Vec<String>,
}

pub(crate) fn conclude(contest: &SizeContest<'_>) -> Result<Conclusion, String> {
    let (context, cells) = (contest.context, contest.context.cells);
    check_measured(contest)?;
    let posterior = context.posterior(contest.env, context.history.explored);
    check_noise(contest, posterior.noise.spread)?;
    let winner =
        |cell: &SizeCell| contest.winner(cell, |candidate| !contest.fails_in_jobs(cell.centre, candidate));
    let winners: Vec<_> = cells.iter().map(winner).collect();
    let mut conclusion =
        Conclusion { rejected: context.exclusions.rejections().collect(), ..Conclusion::default() };
    for (group, incumbent) in &contest.incumbents {
        let own = || cells.iter().filter(|cell| cell.centre.group == *group);
        let new = own().filter_map(|cell| {
            Some(rule(contest, cell, winners[cell.index]?, reach(contest, &winners, cell)))
        });
        let mut profile =
            next_profile(contest, &winners, (*group, incumbent), new.collect(), &mut conclusion.holds);
        let mut defaults = Vec::new();
        for cell in own() {
            let result = result(contest, cell, &posterior.cells[cell.index], winners[cell.index], &profile);
            defaults.extend(backend_default(contest, cell, &result));
            conclusion.results.push(result);
        }
        profile.defaults =
            overlay_rules(profile.defaults, &Vec::from_iter(defaults.iter().map(span)), &defaults);
        conclusion.profiles.push(profile);
    }
    Ok(conclusion)
}

/// The `incumbent` with the `new` rules. Its own rules hold only for their fingerprint, variables and node order,
/// so where those change, only the rules that this sweep has measured again stay.
fn next_profile(
    contest: &SizeContest<'_>,
    winners: &[Option<Candidate>],
    (group, incumbent): (Group, &Profile),
    new: Vec<Rule>,
    holds: &mut Vec<String>,
) -> Profile {
    let Profile { fingerprint, hosts, .. } = contest.context.empty_profile(group);
    let mut profile = Profile { fingerprint, hosts, env: contest.env.clone(), ..incumbent.clone() };
    if new.iter().any(|rule| rule.settings.node_order) {
        profile.node_order.clone_from(&contest.node_order);
    }
    let has_new_basis = profile.env != incumbent.env || profile.fingerprint != incumbent.fingerprint;
    let has_new_order = profile.node_order != incumbent.node_order;
    let is_outdated = |rule: &Rule| has_new_basis || (has_new_order && rule.settings.node_order);
    let mut parts: Vec<_> =
        incumbent.rules.iter().flat_map(|rule| judge(contest, winners, group, rule)).collect();
    let lost =
        parts.extract_if(.., |(part, fate)| *fate == RuleStatus::Unmeasured && is_outdated(part)).count();
    parts.retain(|(_, fate)| *fate != RuleStatus::Refuted);
    profile.rules = merge(contest, parts, new);
    profile.buckets.retain(|_, buckets| !has_new_basis && !buckets.rules.iter().any(is_outdated));
    profile.defaults.retain(|_| !has_new_basis);
    // This drops the node order, if no rule needs it any more.
    profile.retain_rules(|_| true);
    if let Some(change) = describe_change(incumbent, &profile).filter(|_| lost > 0) {
        holds.push(format!("{change}, so it drops {lost} range(s) of rules that it did not measure"));
    }
    // A sweep with fewer cores was confined, so its results do not apply to jobs that have the whole machine.
    let cores = |profile: &Profile| profile.fact("cores")?.parse::<u32>().ok();
    if let Some((own, theirs)) = cores(&profile).zip(cores(incumbent)).filter(|(own, theirs)| own < theirs)
        && has_settings(&profile)
    {
        holds.push(format!(
            "it ran on {own} core(s), and would hide the profile that was measured on {theirs}"
        ));
    }
    profile
}

/// Why `new` takes all of `old` from jobs, but for what it has measured again.
pub(crate) fn describe_change(old: &Profile, new: &Profile) -> Option<String> {
    if old.env != new.env {
        let variables = if new.env.is_empty() { "none".into() } else { describe_variables(&new.env) };
        return Some(format!("its variables are {variables}"));
    }
    let hides_old = has_settings(new) || differ_only_in_software(old, new);
    let differences = old.fingerprint.as_ref()?.differences(new.fingerprint.as_ref().filter(|_| hides_old)?);
    (!differences.is_empty()).then(|| format!("its {}", differences.join(", and its ")))
}

/// The sizes that the winner of `cell` is confirmed for.
fn reach(contest: &SizeContest<'_>, winners: &[Option<Candidate>], cell: &SizeCell) -> RangeInclusive<u64> {
    let cells = contest.context.cells;
    let crossover = |index: usize| {
        let lower = &cells[index];
        let upper = cells.get(index + 1).filter(|upper| upper.centre.series() == lower.centre.series())?;
        let [last, first] = contest.crossover(lower, upper, [winners[index], winners[index + 1]]).ends;
        // Near a size whose rule failed verification, what was confirmed cannot be trusted either.
        let has_failed = |cell: &SizeCell| contest.winner(cell, |_| true) != winners[cell.index];
        let halfway = *upper.range.start();
        Some([
            if has_failed(upper) { last.min(halfway) } else { last },
            if has_failed(lower) { first.max(halfway) } else { first },
        ])
    };
    let start = cell.index.checked_sub(1).and_then(crossover).map_or(cell.centre.bytes, |ends| ends[1]);
    start..=crossover(cell.index).map_or(cell.centre.bytes, |ends| ends[0])
}

/// A rule claims the least of the speedups that confirmed it.
fn rule(contest: &SizeContest<'_>, cell: &SizeCell, winner: Candidate, range: RangeInclusive<u64>) -> Rule {
    let proofs =
        contest.context.history.calls_in(cell.centre, &range).map(|call| contest.evidence(call, winner));
    let gains = proofs.filter_map(|proof| proof.speedup().zip(proof.interval()));
    let least = gains.min_by(|one, other| one.0.total_cmp(&other.0));
    Rule {
        speedup: least.map(|(speedup, _)| round_speedup(speedup)),
        speedup_interval: least.map(|(_, interval)| interval.map(round_speedup)),
        ..Rule::new(cell.centre.collective, Size(*range.start()), Size(*range.end()), winner)
    }
}

fn result(
    contest: &SizeContest<'_>,
    cell: &SizeCell,
    posterior: &CellPosterior,
    winner: Option<Candidate>,
    profile: &Profile,
) -> SizeResult {
    let (call, history) = (cell.centre, contest.context.history);
    let rule = profile.rule_for(call.collective, call.bytes).map(Rule::candidate);
    let is_open =
        |candidate| contest.evidence(call, candidate).holds() && !contest.fails_in_jobs(call, candidate);
    let verdict = match contest.contenders[cell.index] {
        _ if winner.is_some() => Verdict::Tuned,
        _ if rule.is_some() => Verdict::Undecided,
        Some(contender) if is_open(contender.candidate) => Verdict::Undecided,
        None if !is_settled(posterior) => Verdict::Undecided,
        _ => Verdict::Default,
    };
    let proof = winner.map_or(Vec::new(), |winner| history.confirming(call, winner));
    // A winner's time is set beside the default's from the same runs.
    let all = || history.measured(call, |one| !one.task.purpose.compares_processes());
    let baseline = if proof.is_empty() { all() } else { proof.clone() };
    let evidence = Evidence::new(contest.criteria, &proof);
    let default_us = median(baseline.iter().flat_map(|found| found.default.samples_us.iter().copied()));
    SizeResult {
        bound: None,
        nodes: profile.nodes,
        ranks: call.group.ranks,
        collective: call.collective,
        bytes: Size(call.bytes),
        verdict,
        default: baseline.first().map(|found| found.default.observed),
        default_us,
        winner,
        tuned: proof.first().map(|found| found.candidate.observed),
        // On a machine whose pace drifts, the winner's own median would contradict the speedup of the pairs.
        tuned_us: default_us.zip(evidence.speedup()).map(|(default, speedup)| default / speedup),
        speedup: evidence.speedup(),
        speedup_interval: evidence.interval(),
        overall_speedup: Evidence::new(contest.criteria, &history.verifying(call, rule, contest.env))
            .speedup(),
    }
}

fn is_settled(cell: &CellPosterior) -> bool {
    let may_win =
        |one: &Prediction, default: f64| default - one.time.mean + one.time.variance.sqrt() > OPEN_GAIN.ln();
    cell.default.is_some_and(|default| !cell.settings.iter().any(|one| may_win(one, default.mean)))
}

/// What NCCL chose by itself in a decided cell.
fn backend_default(contest: &SizeContest<'_>, cell: &SizeCell, result: &SizeResult) -> Option<Rule> {
    let backend = contest.context.spec.backend;
    let ran = result
        .default
        .filter(|_| backend.capabilities().uses_plugin && result.verdict != Verdict::Undecided)?;
    let choice = Candidate { protocol: Some(ran.protocol), ..Candidate::new(ran.algorithm) };
    choice.check(backend, result.collective).ok()?;
    Some(Rule::new(result.collective, Size(*cell.range.start()), Size(*cell.range.end()), choice))
}

fn check_measured(contest: &SizeContest<'_>) -> Result<(), String> {
    let history = contest.context.history;
    match history.last.as_ref().map(|last| &last.outcome) {
        _ if !history.first_runs.is_empty() => Ok(()),
        Some(Outcome::Failed { error } | Outcome::NotRun { error }) => {
            Err(format!("no trial could be measured; the last one failed because {error}"))
        }
        Some(Outcome::Wrong { .. }) => Err("no trial gave a right result".into()),
        _ => Err("the budget ended before any setting was measured; raise budgetSeconds".into()),
    }
}

fn check_noise(contest: &SizeContest<'_>, spread: f64) -> Result<(), String> {
    let (history, limit) = (contest.context.history, contest.context.spec.max_noise_percent);
    match 100.0 * median(history.pair_spreads.iter().copied()).unwrap_or(SQRT_2 * spread).exp_m1() {
        noise if noise > f64::from(limit) => Err(format!(
            "too noisy to judge: samples taken side by side differ by {noise:.0}%, so nothing is published. \
             Free the nodes and the network of other work, or raise maxNoisePercent from {limit} to look for large gains only"
        )),
        _ => Ok(()),
    }
}
