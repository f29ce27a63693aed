//! From evidence to rules.

use std::collections::BTreeSet;
use std::f64::consts::SQRT_2;
use std::ops::RangeInclusive;

use ringtune_api::{Rejection, SizeResult, Verdict, WorkloadResult};
use ringtune_core::{Backend, Candidate, Collective, Fingerprint, Profile, Rule, Shape, Size};

use super::beliefs::{Belief, Beliefs, CellBeliefs};
use super::confirming::{Contender, Standing, Trying};
use super::evidence::{Bar, Evidence, Measurement, offer};
use super::space::Cell;
use super::statistics::{bounds, median, spread};
use super::variables::Env;
use super::{State, settings};

/// What a sweep found.
#[derive(Debug, Clone, Default)]
pub(crate) struct Conclusion {
    /// One for each shape that it tuned.
    pub(crate) findings: Vec<Findings>,
    /// One for each cell.
    pub(crate) results: Vec<SizeResult>,
    pub(crate) winners: Vec<Option<Candidate>>,
    pub(crate) workloads: Vec<WorkloadResult>,
    pub(crate) bars: Vec<Bar>,
    pub(crate) rejected: Vec<Rejection>,
}

/// What a sweep found for one shape.
#[derive(Debug, Clone)]
pub(crate) struct Findings {
    /// This sweep's rules alone.
    pub(crate) profile: Profile,
    /// The ranges that it has a verdict on. Earlier rules stay only outside them.
    pub(crate) decided: Vec<(Collective, RangeInclusive<u64>)>,
}

/// A setting that may yet be this much faster than the default leaves its size undecided.
const OPEN_GAIN: f64 = 1.1;

/// A confirmed winner gets its rule unless `still_holds` says otherwise.
pub(super) fn conclude(
    state: &State<'_>,
    evidence: &Evidence<'_>,
    still_holds: impl Fn(&Cell, Candidate) -> bool,
) -> Result<Conclusion, String> {
    let beliefs = settings::beliefs(state, evidence);
    check_noise(state, evidence, &beliefs)?;
    let (trying, cells) = (Trying::new(evidence, &beliefs), state.cells);
    let winner = |index: usize| trying.winner(index).filter(|winner| still_holds(&cells[index], *winner));
    let reach = |lower: usize| {
        let upper = cells.get(lower + 1).filter(|upper| upper.family() == cells[lower].family())?;
        let [last, first] = trying.crossover(&cells[lower], upper, [winner(lower), winner(lower + 1)]).ends;
        // Near a size whose rule was withdrawn, what was confirmed cannot be trusted either.
        let (is_withdrawn, halfway) = (|index| trying.winner(index) != winner(index), *upper.range.start());
        Some([
            if is_withdrawn(lower + 1) { last.min(halfway) } else { last },
            if is_withdrawn(lower) { first.max(halfway) } else { first },
        ])
    };
    let rejected = evidence.bars.iter().map(Bar::rejection).collect();
    let mut conclusion = Conclusion { bars: evidence.bars.clone(), rejected, ..Conclusion::default() };
    for (index, cell) in cells.iter().enumerate() {
        if index == 0 || cells[index - 1].group != cell.group {
            conclusion
                .findings
                .push(Findings { profile: empty_profile(state, cell, &evidence.env), decided: Vec::new() });
        }
        let Findings { profile, decided } = conclusion.findings.last_mut().expect("the group has findings");
        let is_open = |one: Contender| {
            still_holds(cell, one.candidate)
                && trying.standing(cell, cell.centre, one.candidate) != Standing::Refuted
        };
        let verdict = match trying.contenders[index] {
            _ if winner(index).is_some() => Verdict::Tuned,
            Some(contender) if is_open(contender) => Verdict::Undecided,
            None if !is_settled(&beliefs.cells[index]) => Verdict::Undecided,
            _ => Verdict::Default,
        };
        let result = result(&trying, evidence, cell, profile.nodes, verdict, winner(index));
        if verdict != Verdict::Undecided {
            decided.push((cell.collective, cell.range.clone()));
            profile.defaults.extend(nccl_default(state, cell, &result));
        }
        if let Some(winner) = winner(index) {
            let start = index.checked_sub(1).and_then(reach).map_or(cell.centre, |ends| ends[1]);
            let range = start..=reach(index).map_or(cell.centre, |ends| ends[0]);
            profile.rules.push(rule(&trying, state, cell, winner, &range));
            decided.push((cell.collective, range));
            if winner.settings.node_order {
                profile.node_order = evidence.wiring.order();
            }
        }
        conclusion.results.push(result);
        conclusion.winners.push(winner(index));
    }
    Ok(conclusion)
}

fn is_settled(beliefs: &CellBeliefs) -> bool {
    let may_win =
        |one: &Belief, default: f64| default - one.time.mean + one.time.variance.sqrt() > OPEN_GAIN.ln();
    beliefs.default.is_some_and(|default| !beliefs.settings.iter().any(|one| may_win(one, default.mean)))
}

fn check_noise(state: &State<'_>, evidence: &Evidence<'_>, beliefs: &Beliefs) -> Result<(), String> {
    let trials =
        state.cells.iter().flat_map(|cell| evidence.at(cell, cell.centre)).map(Measurement::speedups);
    let spreads = trials
        .filter(|speedups| speedups.len() >= 5)
        .map(|speedups| spread(&speedups.into_iter().map(f64::ln).collect::<Vec<_>>()));
    let limit = state.spec.max_noise_percent;
    match 100.0 * median(spreads).unwrap_or(SQRT_2 * beliefs.spread).exp_m1() {
        noise if noise > f64::from(limit) => Err(format!(
            "too noisy to judge: samples taken side by side differ by {noise:.0}%, so nothing is published. \
             Free the nodes and the network of other work, or raise maxNoisePercent from {limit} to look for large gains only"
        )),
        _ => Ok(()),
    }
}

fn empty_profile(state: &State<'_>, cell: &Cell, env: &Env) -> Profile {
    let offer = offer(state.history, cell, &Env::new());
    let facts = [offer.map(|offer| &offer.facts), state.fingerprint].into_iter().flatten();
    let facts = facts
        .cloned()
        .reduce(|surveyed, joined| Fingerprint(surveyed.0.into_iter().chain(joined.0).collect()));
    let nodes = offer.map_or(cell.group.nodes, |offer| offer.nodes);
    let shape = Shape { backend: state.spec.backend, nodes, ranks: cell.group.ranks };
    Profile { fingerprint: facts, env: env.clone(), ..Profile::new(shape, Vec::new()) }
}

fn nccl_default(state: &State<'_>, cell: &Cell, result: &SizeResult) -> Option<Rule> {
    let ran = result.default.filter(|_| state.spec.backend == Backend::Nccl)?;
    let choice = Candidate { protocol: Some(ran.protocol), ..Candidate::new(ran.algorithm) };
    choice.check(Backend::Nccl, cell.collective).ok()?;
    Some(Rule::new(cell.collective, Size(*cell.range.start()), Size(*cell.range.end()), choice))
}

/// The speedup that `trials` show together, and its interval.
fn gain(trying: &Trying<'_, '_>, trials: &[Measurement<'_>]) -> Option<(f64, [f64; 2])> {
    let speedups: Vec<_> = trials.iter().flat_map(Measurement::speedups).collect();
    Some((median(speedups.iter().copied())?, bounds(&speedups, 0.025, trying.pair_spread)))
}

fn rule(
    trying: &Trying<'_, '_>,
    state: &State<'_>,
    cell: &Cell,
    winner: Candidate,
    range: &RangeInclusive<u64>,
) -> Rule {
    let sizes =
        state.history.iter().map(|finished| finished.trial.bytes.0).filter(|bytes| range.contains(bytes));
    let gains = BTreeSet::from_iter(sizes)
        .into_iter()
        .filter_map(|bytes| gain(trying, &trying.evidence.confirmations(cell, bytes, winner)));
    let (least, round) =
        (gains.min_by(|one, other| one.0.total_cmp(&other.0)), |speedup: f64| (speedup * 1e3).round() / 1e3);
    Rule {
        speedup: least.map(|(speedup, _)| round(speedup)),
        speedup_interval: least.map(|(_, interval)| interval.map(round)),
        ..Rule::new(cell.collective, Size(*range.start()), Size(*range.end()), winner)
    }
}

fn result(
    trying: &Trying<'_, '_>,
    evidence: &Evidence<'_>,
    cell: &Cell,
    nodes: u32,
    verdict: Verdict,
    winner: Option<Candidate>,
) -> SizeResult {
    let proof = winner.map_or(Vec::new(), |winner| evidence.confirmations(cell, cell.centre, winner));
    // A winner's time is set beside the default's from the same runs.
    let baseline = if proof.is_empty() { evidence.at(cell, cell.centre) } else { &proof };
    SizeResult {
        nodes,
        ranks: cell.group.ranks,
        collective: cell.collective,
        bytes: Size(cell.centre),
        verdict,
        default: baseline.first().map(|found| found.default.observed),
        default_us: median(baseline.iter().flat_map(|found| found.default.samples_us.iter().copied())),
        winner,
        tuned: proof.first().map(|found| found.candidate.observed),
        tuned_us: median(proof.iter().flat_map(|found| found.candidate.samples_us.iter().copied())),
        speedup: Measurement::pooled_speedup(&proof),
        speedup_interval: gain(trying, &proof).map(|(_, interval)| interval),
        overall_speedup: None,
    }
}
