//! From evidence to rules.

use std::ops::RangeInclusive;

use ringtune_model::{Candidate, Collective, Rule, Size, SizeResult, Verdict};

use super::evidence::{Bar, Evidence, Measurement, Standing};
use super::space::Cell;
use super::statistics::median;

/// What a sweep found.
#[derive(Debug, Clone, Default)]
pub(crate) struct Conclusion {
    pub(crate) rules: Vec<Rule>,
    /// The ranges that it has a verdict on. Earlier rules stay only outside them.
    pub(crate) decided: Vec<(Collective, RangeInclusive<u64>)>,
    pub(crate) results: Vec<SizeResult>,
    pub(crate) bars: Vec<Bar>,
}

pub(super) fn conclude(evidence: &Evidence<'_>) -> Conclusion {
    let mut conclusion = Conclusion { bars: evidence.bars.clone(), ..Conclusion::default() };
    for cell in &evidence.cells {
        let contender = evidence.contender(cell).map(|(candidate, _)| candidate);
        let standing = contender.map(|candidate| evidence.standing(cell, cell.centre, candidate));
        let winner = contender.filter(|_| matches!(standing, Some(Standing::Passed(2..))));
        let is_screened = evidence.unscreened(cell).is_empty() && !evidence.at(cell, cell.centre).is_empty();
        let verdict = match standing {
            _ if winner.is_some() => Verdict::Tuned,
            None | Some(Standing::Refuted) if is_screened => Verdict::Default,
            _ => Verdict::Undecided,
        };
        if verdict != Verdict::Undecided {
            conclusion.decided.push((cell.collective, cell.range.clone()));
        }
        conclusion.rules.extend(winner.map(|winner| rule(evidence, cell, winner)));
        conclusion.results.push(result(evidence, cell, verdict, winner));
    }
    conclusion
}

fn pooled_speedup(trials: &[Measurement<'_>]) -> Option<f64> {
    median(trials.iter().flat_map(Measurement::speedups))
}

/// The rule reaches from the cell's centre to each edge at which the winner was confirmed too.
fn rule(evidence: &Evidence<'_>, cell: &Cell, winner: Candidate) -> Rule {
    let holds_at = |bytes: &u64| matches!(evidence.standing(cell, *bytes, winner), Standing::Passed(1..));
    let reach = |edge, bound: &u64| Size(if holds_at(edge) { *bound } else { cell.centre });
    let [low, high] = &cell.edges;
    let confirmed = [*low, cell.centre, *high].into_iter().filter(holds_at);
    let speedups = confirmed.filter_map(|bytes| pooled_speedup(&evidence.confirmations(cell, bytes, winner)));
    Rule {
        speedup: speedups.reduce(f64::min).map(|speedup| (speedup * 1e3).round() / 1e3),
        ..Rule::new(cell.collective, reach(low, cell.range.start()), reach(high, cell.range.end()), winner)
    }
}

fn result(evidence: &Evidence<'_>, cell: &Cell, verdict: Verdict, winner: Option<Candidate>) -> SizeResult {
    let proof = winner.map_or(Vec::new(), |winner| evidence.confirmations(cell, cell.centre, winner));
    // A winner's time is set beside the default's from the same runs.
    let baseline = if proof.is_empty() { evidence.at(cell, cell.centre) } else { &proof };
    SizeResult {
        collective: cell.collective,
        bytes: Size(cell.centre),
        verdict,
        default: baseline.first().map(|found| found.default.observed),
        default_us: median(baseline.iter().flat_map(|found| found.default.samples_us.iter().copied())),
        tuned: proof.first().map(|found| found.candidate.observed),
        tuned_us: median(proof.iter().flat_map(|found| found.candidate.samples_us.iter().copied())),
        speedup: pooled_speedup(&proof),
    }
}
