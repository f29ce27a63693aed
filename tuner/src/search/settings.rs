//! The search for each size's setting.
//!
//! It *screens* the algorithms and protocols at each size, *refines* the channels and chunks of the
//! best, and *confirms* each size's contender twice, in two fresh sets of processes. Only
//! confirming trials count towards a rule, so being picked for a lucky time proves nothing.

use ringtune_model::{Candidate, Purpose};

use super::Finished;
use super::errand::Errand;
use super::evidence::{Evidence, Standing};
use super::space::Cell;

/// The shares of this search's time after which no more trials of a kind start, if later kinds have work.
const SCREEN_UNTIL: f64 = 0.45;
const REFINE_UNTIL: f64 = 0.6;
const FIRST_CONFIRMATIONS_UNTIL: f64 = 0.75;

/// The work of the current stage, most urgent first. A stage that has been left is never re-entered.
pub(super) fn errands<'a>(evidence: &Evidence<'a>, history: &[Finished], spent: f64) -> Vec<Errand<'a>> {
    let reached = history.last().map_or(Purpose::Screen, |last| last.trial.purpose);
    let mut errands = Vec::new();
    if spent >= 1.0 || reached > Purpose::Confirm {
        return errands;
    }
    if reached <= Purpose::Screen {
        errands = exploring(evidence, Purpose::Screen, Evidence::unscreened);
        if spent >= SCREEN_UNTIL && !confirming(evidence, spent).is_empty() {
            errands.clear();
        }
    }
    if errands.is_empty() && reached <= Purpose::Refine && spent < REFINE_UNTIL {
        errands = exploring(evidence, Purpose::Refine, Evidence::unrefined);
    }
    if errands.is_empty() { confirming(evidence, spent) } else { errands }
}

/// The cell with the fewest measurements goes first, so a short budget is spread over all of them.
fn exploring<'a>(
    evidence: &Evidence<'a>,
    purpose: Purpose,
    untried: fn(&Evidence<'a>, &Cell) -> Vec<Candidate>,
) -> Vec<Errand<'a>> {
    let mut cells: Vec<_> = evidence.cells.iter().collect();
    cells.sort_by_key(|cell| {
        evidence.at(cell, cell.centre).iter().filter(|found| found.purpose == purpose).count()
    });
    let in_cell = |cell: &'a Cell| {
        let errand = move |one| Errand { candidate: Some(one), ..Errand::new(purpose, cell, &evidence.env) };
        untried(evidence, cell).into_iter().map(errand)
    };
    cells.into_iter().flat_map(in_cell).collect()
}

/// Every contender's first confirmation; then its second, and its edges. The largest gains go first.
fn confirming<'a>(evidence: &Evidence<'a>, spent: f64) -> Vec<Errand<'a>> {
    let mut contenders: Vec<_> =
        evidence.cells.iter().filter_map(|cell| Some((cell, evidence.contender(cell)?))).collect();
    contenders.sort_by(|(_, (_, one)), (_, (_, other))| other.total_cmp(one));
    let (mut first, mut later) = (Vec::new(), Vec::new());
    for (cell, (candidate, _)) in contenders {
        let Standing::Passed(passed) = evidence.standing(cell, cell.centre, candidate) else {
            continue;
        };
        let errand = |bytes| Errand {
            bytes,
            candidate: Some(candidate),
            ..Errand::new(Purpose::Confirm, cell, &evidence.env)
        };
        let is_open = |edge: &u64| {
            *edge != cell.centre && evidence.standing(cell, *edge, candidate) == Standing::Passed(0)
        };
        if passed == 0 {
            first.push(errand(cell.centre));
            continue;
        }
        later.extend((passed == 1).then(|| errand(cell.centre)));
        later.extend(cell.edges.into_iter().filter(is_open).map(errand));
    }
    let [sooner, after] = if spent < FIRST_CONFIRMATIONS_UNTIL { [first, later] } else { [later, first] };
    sooner.into_iter().chain(after).collect()
}
