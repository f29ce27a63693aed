//! The search: a pure function from a sweep's finished trials to what comes next.
//!
//! It *screens* the algorithms at each size, *refines* the channels and chunks of the best, and
//! *confirms* each size's contender twice, in two fresh sets of processes. Only confirming trials
//! count towards a rule, so being picked for a lucky time proves nothing.

mod conclusion;
mod evidence;
mod space;
mod statistics;
#[cfg(test)]
mod tests;

pub(crate) use conclusion::Conclusion;
use evidence::{Evidence, Standing};
use ringtune_model::{Candidate, Outcome, Purpose, Size, SweepSpec, Trial};
use serde::{Deserialize, Serialize};
use space::Cell;

/// The shares of the budget after which no more trials of a kind start, if later kinds have work.
const SCREEN_UNTIL: f64 = 0.45;
const REFINE_UNTIL: f64 = 0.6;
const FIRST_CONFIRMATIONS_UNTIL: f64 = 0.75;
const EXPLORING_REPEATS: u32 = 5;
const CONFIRMING_REPEATS: u32 = 21;
/// This many trials in a row whose ranks never got going end the sweep.
const MOST_FALSE_STARTS: usize = 3;

/// A trial and how it ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Finished {
    /// What was asked for.
    pub trial: Trial,
    /// What came of it, over all nodes.
    pub outcome: Outcome,
}

pub(crate) enum Decision {
    /// The next trial, and an estimate of the share of the sweep that is done.
    Run(Trial, f64),
    Publish(Conclusion),
    Fail(String),
}

/// A trial that could run next.
struct Errand<'a> {
    purpose: Purpose,
    cell: &'a Cell,
    bytes: u64,
    candidate: Candidate,
}

pub(crate) fn decide(spec: &SweepSpec, history: &[Finished], spent_seconds: f64) -> Decision {
    if let Some(reason) = reason_to_fail(history) {
        return Decision::Fail(reason);
    }
    let evidence = Evidence::new(spec, history);
    let spent = spent_seconds / f64::from(spec.budget_seconds);
    let reached = history.last().map_or(Purpose::Screen, |last| last.trial.purpose);
    let errands = if spent < 1.0 { errands(&evidence, reached, spent) } else { Vec::new() };
    match (errands.first(), history.last()) {
        (Some(errand), _) => {
            let progress = progress(history, errand.purpose, errands.len()).max(spent);
            Decision::Run(trial(&evidence, history, errand), progress)
        }
        (None, Some(Finished { outcome: Outcome::Failed { error } | Outcome::NotRun { error }, .. }))
            if !evidence.has_measurements() =>
        {
            Decision::Fail(format!("no trial could be measured; the last one failed because {error}"))
        }
        (None, _) if !evidence.has_measurements() => Decision::Fail("no trial gave a right result".into()),
        (None, _) => Decision::Publish(conclusion::conclude(&evidence)),
    }
}

fn reason_to_fail(history: &[Finished]) -> Option<String> {
    let never_ran = |finished: &&Finished| matches!(finished.outcome, Outcome::NotRun { .. });
    let Finished { trial, outcome } = history.last()?;
    match outcome {
        Outcome::Wrong { default: wrong @ 1.., .. } => Some(format!(
            "the default gave {wrong} wrong elements for {} at {} bytes, so nothing measured here can be trusted",
            trial.collective, trial.bytes.0
        )),
        Outcome::NotRun { error }
            if history.iter().rev().take_while(never_ran).count() >= MOST_FALSE_STARTS =>
        {
            Some(format!("the ranks did not start {MOST_FALSE_STARTS} times in a row: {error}"))
        }
        _ => None,
    }
}

/// The work of the current stage, most urgent first. A stage that has been left is never re-entered.
fn errands<'a>(evidence: &'a Evidence<'_>, reached: Purpose, spent: f64) -> Vec<Errand<'a>> {
    let mut errands = Vec::new();
    if reached == Purpose::Screen {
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
fn exploring<'a, 'b>(
    evidence: &'a Evidence<'b>,
    purpose: Purpose,
    untried: fn(&Evidence<'b>, &Cell) -> Vec<Candidate>,
) -> Vec<Errand<'a>> {
    let mut cells: Vec<_> = evidence.cells.iter().collect();
    cells.sort_by_key(|cell| {
        evidence.at(cell, cell.centre).iter().filter(|found| found.purpose == purpose).count()
    });
    let in_cell = |cell: &'a Cell| {
        untried(evidence, cell).into_iter().map(move |candidate| Errand {
            purpose,
            cell,
            bytes: cell.centre,
            candidate,
        })
    };
    cells.into_iter().flat_map(in_cell).collect()
}

/// Every contender's first confirmation; then its second, and its edges. The largest gains go first.
fn confirming<'a>(evidence: &'a Evidence<'_>, spent: f64) -> Vec<Errand<'a>> {
    let mut contenders: Vec<_> =
        evidence.cells.iter().filter_map(|cell| Some((cell, evidence.contender(cell)?))).collect();
    contenders.sort_by(|(_, (_, one)), (_, (_, other))| other.total_cmp(one));
    let (mut first, mut later) = (Vec::new(), Vec::new());
    for (cell, (candidate, _)) in contenders {
        let Standing::Passed(passed) = evidence.standing(cell, cell.centre, candidate) else {
            continue;
        };
        let errand = |bytes| Errand { purpose: Purpose::Confirm, cell, bytes, candidate };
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

fn trial(evidence: &Evidence<'_>, history: &[Finished], errand: &Errand<'_>) -> Trial {
    let Errand { purpose, cell: Cell { collective, .. }, bytes, candidate } = *errand;
    // Where memory lands and which cores ranks get can favour a setting for a process's whole life.
    let is_tainted = |Finished { trial, outcome }: &Finished| {
        let is_same = (trial.collective, trial.bytes.0, trial.candidate) == (*collective, bytes, candidate);
        !matches!(outcome, Outcome::Measured { .. })
            || (purpose == Purpose::Confirm && (trial.purpose != Purpose::Confirm || is_same))
    };
    let launch = history.last().map_or(0, |last| last.trial.launch);
    let mut this_launch = history.iter().rev().take_while(|finished| finished.trial.launch == launch);
    // A cell takes several hundred samples in all.
    let sample_micros = f64::from(evidence.spec.budget_seconds) * 1e6 / (evidence.cells.len() * 800) as f64;
    Trial {
        number: history.len() as u32,
        launch: launch + u32::from(this_launch.any(is_tainted)),
        purpose,
        collective: *collective,
        bytes: Size(bytes),
        candidate,
        repeats: if purpose == Purpose::Confirm { CONFIRMING_REPEATS } else { EXPLORING_REPEATS },
        sample_micros: sample_micros.clamp(200.0, 10_000.0) as u32,
    }
}

fn progress(history: &[Finished], purpose: Purpose, remaining: usize) -> f64 {
    let done = history.iter().rev().take_while(|finished| finished.trial.purpose == purpose).count();
    let (start, end) = match purpose {
        Purpose::Screen => (0.0, 0.2),
        Purpose::Refine => (0.2, 0.65),
        Purpose::Confirm => (0.65, 1.0),
    };
    start + (end - start) * done as f64 / (done + remaining) as f64
}
