//! From evidence to rules.

use std::ops::RangeInclusive;

use ringtune_model::{
    Backend, Candidate, Collective, Fingerprint, Profile, Rejection, Rule, Shape, Size, SizeResult, Verdict,
};

use super::State;
use super::evidence::{Bar, Evidence, Measurement, Standing, offer};
use super::space::Cell;
use super::statistics::median;
use super::variables::Env;

/// What a sweep found.
#[derive(Debug, Clone, Default)]
pub(crate) struct Conclusion {
    /// One for each shape that it tuned.
    pub(crate) findings: Vec<Findings>,
    /// One for each cell.
    pub(crate) results: Vec<SizeResult>,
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

/// A confirmed winner gets its rule unless `still_holds` says otherwise.
pub(super) fn conclude(
    state: &State<'_>,
    evidence: &Evidence<'_>,
    still_holds: impl Fn(&Cell, Candidate) -> bool,
) -> Conclusion {
    let rejected = evidence.bars.iter().map(Bar::rejection).collect();
    let mut conclusion = Conclusion { bars: evidence.bars.clone(), rejected, ..Conclusion::default() };
    for cells in state.cells.chunk_by(|one, other| one.group == other.group) {
        let mut profile = empty_profile(state, &cells[0], &evidence.env);
        let mut decided = Vec::new();
        for cell in cells {
            let contender = evidence.contender(cell).map(|(candidate, _)| candidate);
            let standing = contender.map(|candidate| match still_holds(cell, candidate) {
                true => evidence.standing(cell, cell.centre, candidate),
                false => Standing::Refuted,
            });
            let winner = contender.filter(|_| matches!(standing, Some(Standing::Passed(2..))));
            let is_screened =
                evidence.unscreened(cell).is_empty() && !evidence.at(cell, cell.centre).is_empty();
            let verdict = match standing {
                _ if winner.is_some() => Verdict::Tuned,
                None | Some(Standing::Refuted) if is_screened => Verdict::Default,
                _ => Verdict::Undecided,
            };
            let result = result(evidence, cell, profile.nodes, verdict, winner);
            if verdict != Verdict::Undecided {
                decided.push((cell.collective, cell.range.clone()));
                profile.defaults.extend(nccl_default(state, cell, &result));
            }
            profile.rules.extend(winner.map(|winner| rule(evidence, cell, winner)));
            conclusion.results.push(result);
        }
        conclusion.findings.push(Findings { profile, decided });
    }
    conclusion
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

/// The rule reaches from the cell's centre to each edge at which the winner was confirmed too.
fn rule(evidence: &Evidence<'_>, cell: &Cell, winner: Candidate) -> Rule {
    let holds_at = |bytes: &u64| matches!(evidence.standing(cell, *bytes, winner), Standing::Passed(1..));
    let reach = |edge, bound: &u64| Size(if holds_at(edge) { *bound } else { cell.centre });
    let [low, high] = &cell.edges;
    let confirmed = [*low, cell.centre, *high].into_iter().filter(holds_at);
    let speedups = confirmed
        .filter_map(|bytes| Measurement::pooled_speedup(&evidence.confirmations(cell, bytes, winner)));
    Rule {
        speedup: speedups.reduce(f64::min).map(|speedup| (speedup * 1e3).round() / 1e3),
        ..Rule::new(cell.collective, reach(low, cell.range.start()), reach(high, cell.range.end()), winner)
    }
}

fn result(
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
        tuned: proof.first().map(|found| found.candidate.observed),
        tuned_us: median(proof.iter().flat_map(|found| found.candidate.samples_us.iter().copied())),
        speedup: Measurement::pooled_speedup(&proof),
        overall_speedup: None,
    }
}
