//! Proving each size's contender, and placing the crossovers between sizes.
//!
//! Only these trials count towards a rule, so being picked for a lucky time proves nothing. A contender must
//! pass twice at its own size, in two fresh sets of processes, and once at any other size that its rule reaches.

use ringtune_api::Purpose;
use ringtune_core::Candidate;

use super::beliefs::{Belief, Beliefs, CellBeliefs};
use super::errand::Errand;
use super::evidence::{Evidence, Measurement};
use super::space::Cell;
use super::statistics::{
    ENOUGH_FOR_SIGNS, MIN_GAIN, bounds, chance_per_trial, median_error, normal_score, shows_gain,
};

/// Times this close count as equal, and then the fewest channels win.
pub(super) const TIE: f64 = 1.005;
/// How many times the gap between two sizes is halved.
const HALVINGS: usize = 2;
const MAX_REPEATS: u32 = 21;
/// A trial gets the repeats for its expected gain to pass by so many standard errors.
const POWER: f64 = 1.6;

#[derive(Debug, Clone, Copy)]
pub(super) struct Contender {
    pub(super) candidate: Candidate,
    /// The logarithm of the speedup that it seems to have.
    gain: f64,
}

/// How the confirming trials of one candidate at one size have gone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    Passed(usize),
    Refuted,
}

/// How far the winners of two neighbouring sizes reach into the gap between them.
#[derive(Debug, Clone, Copy)]
pub(super) struct Crossover {
    /// The last size of the lower rule, and the first of the upper.
    pub(super) ends: [u64; 2],
    /// A size and candidate that would place it more exactly.
    open: Option<(u64, Candidate)>,
}

pub(super) struct Trying<'a, 'b> {
    pub(super) evidence: &'b Evidence<'a>,
    /// For each cell.
    pub(super) contenders: Vec<Option<Contender>>,
    /// The spread of the logarithm of one sample's speedup.
    pub(super) pair_spread: f64,
    chance: f64,
}

fn contender(
    evidence: &Evidence<'_>,
    cell: &Cell,
    beliefs: &CellBeliefs,
    neighbour: Option<Candidate>,
) -> Option<Contender> {
    let default = beliefs.default?.mean;
    // A setting that only the model vouches for must be ahead by its doubt.
    let time = |one: &Belief| one.time.mean + if one.is_measured { 0.0 } else { one.time.variance.sqrt() };
    let is_eligible =
        |one: &&Belief| evidence.allows(cell, one.arm.candidate) && default - time(one) > MIN_GAIN.ln();
    let eligible = beliefs.settings.iter().filter(is_eligible);
    let best = eligible.clone().map(time).reduce(f64::min)?;
    // After the fewest channels, the neighbour's setting wins, which makes for fewer rules.
    let rank =
        |one: &Belief| (one.channels.unwrap_or(one.arm.channels), Some(one.arm.candidate) != neighbour);
    let equals = eligible.filter(|one| time(one) <= best + TIE.ln());
    let leanest =
        equals.min_by(|one, other| rank(one).cmp(&rank(other)).then(time(one).total_cmp(&time(other))))?;
    Some(Contender { candidate: leanest.arm.candidate, gain: default - time(leanest) })
}

impl<'a, 'b> Trying<'a, 'b> {
    pub(super) fn new(evidence: &'b Evidence<'a>, beliefs: &Beliefs) -> Self {
        let mut contenders = Vec::<Option<Contender>>::new();
        for (cell, beliefs) in evidence.cells.iter().zip(&beliefs.cells) {
            let neighbour = contenders.last().copied().flatten().map(|one| one.candidate);
            contenders.push(contender(evidence, cell, beliefs, neighbour));
        }
        // A spread from few differences can be too low by luck, so it is taken one standard error higher.
        let spread = beliefs.spread * (1.0 + 1.0 / (beliefs.differences.max(1) as f64).sqrt());
        let pair_spread =
            std::f64::consts::SQRT_2 * spread / median_error(evidence.effort.exploring as usize);
        Self { evidence, chance: chance_per_trial(evidence.cells.len()), contenders, pair_spread }
    }

    /// The fewest repeats that are likely to prove `gain`. With a small budget, a gain that needs too many gets none.
    fn repeats(&self, gain: f64) -> Option<u32> {
        let (least, score) = (self.evidence.effort.confirming, normal_score(self.chance) + POWER);
        let suffices = |repeats: &u32| score * self.pair_spread * median_error(*repeats as usize) <= gain;
        (least..ENOUGH_FOR_SIGNS as u32)
            .find(suffices)
            .or((least >= ENOUGH_FOR_SIGNS as u32).then_some(least.min(MAX_REPEATS)))
    }

    pub(super) fn standing(&self, cell: &Cell, bytes: u64, candidate: Candidate) -> Standing {
        let passes = |found: &Measurement<'_>| {
            let speedups = found.speedups();
            let is_proved = match speedups.len() {
                ENOUGH_FOR_SIGNS.. => shows_gain(&speedups, self.chance),
                _ => {
                    bounds(&speedups, self.chance, self.pair_spread)[0] > 1.0
                        && found.median_speedup() > MIN_GAIN
                }
            };
            found.speaks_for_request() && is_proved
        };
        let trials = self.evidence.confirmations(cell, bytes, candidate);
        if trials.iter().all(passes) { Standing::Passed(trials.len()) } else { Standing::Refuted }
    }

    pub(super) fn winner(&self, index: usize) -> Option<Candidate> {
        let (cell, candidate) = (&self.evidence.cells[index], self.contenders[index]?.candidate);
        matches!(self.standing(cell, cell.centre, candidate), Standing::Passed(2..)).then_some(candidate)
    }

    /// Halves the gap above `lower`, giving each probed size to whichever of the two `winners` is faster there.
    /// No winner means the default.
    pub(super) fn crossover(&self, lower: &Cell, upper: &Cell, winners: [Option<Candidate>; 2]) -> Crossover {
        let mut ends = [lower.centre, upper.centre];
        let speedup = |bytes, winner: Candidate| match self.standing(lower, bytes, winner) {
            Standing::Passed(0) => Err((bytes, winner)),
            Standing::Passed(_) => {
                Ok(Measurement::pooled_speedup(&self.evidence.confirmations(lower, bytes, winner)))
            }
            Standing::Refuted => Ok(None),
        };
        let mut open = None;
        for _ in 0..HALVINGS {
            let Some(middle) = lower.between(ends).filter(|_| winners != [None; 2]) else { break };
            match winners.map(|winner| winner.map_or(Ok(Some(1.0)), |winner| speedup(middle, winner))) {
                [Err(needed), _] | [_, Err(needed)] => open = Some(needed),
                // Neither wins here, so no rule may span what is left of the gap.
                [Ok(None), Ok(None)] => return Crossover { ends, open },
                _ if winners[0] == winners[1] => ends = [middle; 2],
                [Ok(below), Ok(above)] => {
                    ends[usize::from(above > below)] = middle;
                    continue;
                }
            }
            break;
        }
        // A winner that is proved at its neighbour's end too covers what is left between them.
        let holds = |side: usize| {
            winners[side].is_some_and(|winner| matches!(speedup(ends[1 - side], winner), Ok(Some(_))))
        };
        let ends = match (holds(0), holds(1)) {
            (true, _) => [ends[1] - 1, ends[1]],
            (_, true) => [ends[0], ends[0] + 1],
            _ => ends,
        };
        Crossover { ends, open }
    }

    /// Every contender's first confirmation, its second, and then the crossovers. The largest gains go first.
    /// When time is short, a contender is finished before another is begun.
    pub(super) fn errands(&self, is_short_of_time: bool) -> Vec<Errand<'a>> {
        let cells = self.evidence.cells;
        let errand = |cell, bytes, candidate, repeats| Errand {
            bytes,
            candidate: Some(candidate),
            repeats,
            ..Errand::new(Purpose::Confirm, cell, &self.evidence.env)
        };
        let mut contenders: Vec<_> =
            cells.iter().zip(&self.contenders).filter_map(|(cell, one)| Some((cell, (*one)?))).collect();
        contenders.sort_by(|(_, one), (_, other)| other.gain.total_cmp(&one.gain));
        let mut turns = Vec::new();
        for (cell, Contender { candidate, gain }) in contenders {
            if let (Standing::Passed(passed), Some(repeats)) =
                (self.standing(cell, cell.centre, candidate), self.repeats(gain))
            {
                turns.extend((passed..2).map(|turn| (turn, errand(cell, cell.centre, candidate, repeats))));
            }
        }
        if !is_short_of_time {
            turns.sort_by_key(|(turn, _)| *turn);
        }
        let mut errands: Vec<_> = turns.into_iter().map(|(_, errand)| errand).collect();
        for (index, [lower, upper]) in
            cells.array_windows().enumerate().filter(|(_, [one, next])| one.family() == next.family())
        {
            // Until the centres are settled, these only hold their place in the budget.
            let hoped = |index: usize| self.contenders[index].map(|one| one.candidate);
            let winners = [index, index + 1].map(|index| {
                if errands.iter().any(|one| one.bytes == one.cell.centre) {
                    hoped(index)
                } else {
                    self.winner(index)
                }
            });
            let open = self.crossover(lower, upper, winners).open;
            errands.extend(
                open.map(|(bytes, candidate)| {
                    errand(lower, bytes, candidate, self.evidence.effort.confirming)
                }),
            );
        }
        errands
    }
}
