//! Which settings to measure next, a round at a time.
//!
//! The first round *screens*: it runs the default at every size, and every algorithm at two or more. Later
//! rounds *refine*: they measure where a result is likeliest to change a choice. A clear loser is never run
//! again, and a close race gets the repeats.

use ringtune_api::Purpose;

use super::beliefs::{Belief, Beliefs, CellBeliefs};
use super::confirming::TIE;
use super::errand::Errand;
use super::evidence::Evidence;
use super::space::{Arm, Cell};
use super::statistics::{MIN_GAIN, expected_improvement};

/// A size at which no measurement is expected to win this share of its time is settled.
const SETTLED: f64 = 0.0005;
/// A curve can miss a dip that is one size wide, so an algorithm that seems less than this much slower is run once.
const WORTH_A_LOOK: f64 = 1.4;
/// A round measures at one in so many sizes of each collective.
const SIZES_PER_TRIAL: usize = 5;

fn errand<'a>(evidence: &Evidence<'a>, purpose: Purpose, cell: &'a Cell, arm: Arm) -> Errand<'a> {
    Errand {
        candidate: Some(arm.candidate),
        repeats: evidence.effort.exploring,
        ..Errand::new(purpose, cell, &evidence.env)
    }
}

pub(super) fn screening<'a>(evidence: &Evidence<'a>) -> Vec<Errand<'a>> {
    let mut turns = Vec::new();
    for cells in evidence.cells.chunk_by(|one, other| one.family() == other.family()) {
        let families = |cell| {
            evidence.arms(cell).chunk_by(|one, other| one.family() == other.family()).collect::<Vec<_>>()
        };
        let family_count = families(&cells[0]).len();
        let count = cells.len().max(family_count * cells.len().min(2));
        for turn in 0..count {
            // Families take turns from the smallest size to the largest, and each visit has other channels.
            let cell = &cells[turn * cells.len() / count];
            let (families, visit) = (families(cell), turn / family_count.max(1));
            let Some(family) = families.get(turn % families.len().max(1)) else { continue };
            let mut arms: Vec<_> = family
                .iter()
                .filter(|arm| arm.candidate.chunk_bytes == family[0].candidate.chunk_bytes)
                .collect();
            arms.sort_by_key(|arm| arm.channels);
            let arm = if count > cells.len() {
                &family[0]
            } else {
                arms[(arms.len() - 1) * [2, 1, 2][visit % 3] / 2]
            };
            let is_cell_s_first = turn == 0 || (turn - 1) * cells.len() / count != turn * cells.len() / count;
            turns.push((!is_cell_s_first, errand(evidence, Purpose::Screen, cell, *arm)));
        }
    }
    // A short budget reaches every size before it returns to one.
    turns.sort_by_key(|(is_return, _)| *is_return);
    turns.into_iter().map(|(_, errand)| errand).collect()
}

/// The most useful trial at one size.
struct Proposal {
    worth: f64,
    arm: Arm,
    needs_default: bool,
}

fn propose(beliefs: &CellBeliefs, noise: f64) -> Option<Proposal> {
    let default = beliefs.default?;
    let leader = beliefs.settings.iter().min_by(|one, other| one.time.mean.total_cmp(&other.time.mean))?;
    // A trial resolves only part of a doubt that is small beside the noise.
    let worth = |behind: f64, variance: f64| {
        expected_improvement(behind.abs(), variance) * (variance / (variance + noise * noise)).sqrt()
    };
    let against_default = |one: &Belief| Proposal {
        worth: worth(one.time.mean - default.mean, one.time.variance + default.variance),
        arm: one.arm,
        needs_default: default.variance > one.time.variance,
    };
    let against_leader = |one: &Belief| Proposal {
        worth: worth(one.time.mean - leader.time.mean, one.rivalry),
        arm: if one.time.variance > leader.time.variance { one.arm } else { leader.arm },
        needs_default: false,
    };
    let is_default_ahead = default.mean < leader.time.mean;
    let races = beliefs.settings.iter().map(|one| {
        if is_default_ahead || one.arm == leader.arm { against_default(one) } else { against_leader(one) }
    });
    // Only what has run here can be confirmed.
    let unproved = (!is_default_ahead && !leader.is_measured).then_some(Proposal {
        worth: (default.mean - leader.time.mean) / 20.0,
        arm: leader.arm,
        needs_default: false,
    });
    races.chain(unproved).max_by(|one, other| one.worth.total_cmp(&other.worth))
}

/// For each family that has not run at this size, its best setting, if that may come near the fastest.
fn overlooked(beliefs: &CellBeliefs) -> Vec<Arm> {
    let times = beliefs.settings.iter().map(|one| one.time).chain(beliefs.default);
    let limit = times.map(|time| time.mean).fold(f64::INFINITY, f64::min) + WORTH_A_LOOK.ln();
    let families = beliefs.settings.chunk_by(|one, other| one.arm.family() == other.arm.family());
    let unmeasured = families.filter(|family| !family.iter().any(|one| one.is_measured));
    let bests = unmeasured
        .filter_map(|family| family.iter().min_by(|one, other| one.time.mean.total_cmp(&other.time.mean)));
    bests.filter(|best| best.time.mean - best.time.variance.sqrt() < limit).map(|best| best.arm).collect()
}

/// The next step down in channels from the size's likely choice, if that has not run. It gains no time, but
/// among equals the fewest channels win.
fn leaner(beliefs: &CellBeliefs) -> Option<Arm> {
    let measured = beliefs.settings.iter().filter(|one| one.is_measured);
    let best = measured.clone().map(|one| one.time.mean).reduce(f64::min)?;
    let (default, channels) =
        (beliefs.default?.mean, |one: &&Belief| one.channels.unwrap_or(one.arm.channels));
    let equals = measured.filter(|one| one.time.mean <= best + TIE.ln() && default - best > MIN_GAIN.ln());
    let choice = equals.min_by_key(channels)?;
    let is_leaner = |one: &&Belief| {
        (one.arm.family(), one.arm.chunk_bytes) == (choice.arm.family(), choice.arm.chunk_bytes)
            && channels(one) < channels(&choice)
    };
    let next = beliefs.settings.iter().filter(is_leaner).max_by_key(channels)?;
    (!next.is_measured).then_some(next.arm)
}

/// The next round. It is empty once every size is settled.
pub(super) fn refining<'a>(evidence: &Evidence<'a>, beliefs: &Beliefs) -> Vec<Errand<'a>> {
    let refine = |cell, arm, needs_default: bool| Errand {
        alone: beliefs.is_steady && !needs_default,
        ..errand(evidence, Purpose::Refine, cell, arm)
    };
    let cells: Vec<_> = evidence.cells.iter().zip(&beliefs.cells).collect();
    let mut errands = Vec::new();
    for series in cells.chunk_by(|one, other| one.0.family() == other.0.family()) {
        let proposal =
            |(cell, found): &(&'a Cell, &CellBeliefs)| match (found.default, found.settings.is_empty()) {
                // Its screening trial failed.
                (None, _) => Some((
                    *cell,
                    Proposal {
                        worth: f64::INFINITY,
                        arm: *evidence.arms(cell).first()?,
                        needs_default: true,
                    },
                )),
                _ => Some((*cell, propose(found, beliefs.spread)?)),
            };
        let mut proposals: Vec<_> =
            series.iter().filter_map(proposal).filter(|(_, one)| one.worth > SETTLED).collect();
        proposals.sort_by(|(_, one), (_, other)| other.worth.total_cmp(&one.worth));
        proposals.truncate(series.len().div_ceil(SIZES_PER_TRIAL).max(2));
        if proposals.is_empty() {
            errands.extend(series.iter().flat_map(|(cell, found)| {
                overlooked(found).into_iter().chain(leaner(found)).map(|arm| refine(cell, arm, false))
            }));
        }
        errands.extend(proposals.into_iter().map(|(cell, one)| refine(cell, one.arm, one.needs_default)));
    }
    errands
}
