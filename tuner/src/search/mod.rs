//! The search: a pure function from a sweep's finished trials to what comes next.
//!
//! [`settings`] finds and confirms a setting for each size. On GPUs a survey comes first. For
//! NCCL the search for [`variables`] comes before it, and [`verification`] of the whole result comes after.

mod conclusion;
mod errand;
mod evidence;
mod settings;
mod space;
mod statistics;
#[cfg(test)]
mod tests;
mod variables;
mod verification;

pub(crate) use conclusion::{Conclusion, Findings};
use errand::Errand;
use evidence::Evidence;
use ringtune_model::{Backend, Fingerprint, Outcome, Purpose, SweepSpec, Trial};
use serde::{Deserialize, Serialize};
use space::Cell;
use variables::{Env, Variables};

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

/// A sweep so far.
struct State<'a> {
    spec: &'a SweepSpec,
    /// What its nodes joined with.
    fingerprint: Option<&'a Fingerprint>,
    cells: &'a [Cell],
    history: &'a [Finished],
    /// The share of the budget that is used.
    spent: f64,
}

/// The work of the current stage, most urgent first, or the result.
enum Next<'a> {
    Errands(Vec<Errand<'a>>),
    Publish(Conclusion),
}

pub(crate) fn decide(
    spec: &SweepSpec,
    fingerprint: Option<&Fingerprint>,
    history: &[Finished],
    spent_seconds: f64,
) -> Decision {
    let spent = spent_seconds / f64::from(spec.budget_seconds);
    let state = State { spec, fingerprint, cells: &space::cells(spec), history, spent };
    let next = check_last(history).and_then(|()| match spec.backend {
        Backend::Nccl => next_for_nccl(&state),
        _ => next_for_engine(&state),
    });
    match next {
        Ok(Next::Errands(errands)) => {
            Decision::Run(errands[0].trial(&state), progress(&state, errands[0].purpose, errands.len()))
        }
        Ok(Next::Publish(conclusion)) => Decision::Publish(conclusion),
        Err(reason) => Decision::Fail(reason),
    }
}

fn next_for_engine<'a>(state: &State<'a>) -> Result<Next<'a>, String> {
    let evidence = Evidence::new(state, Env::new());
    let mut errands = if state.spec.backend == Backend::Cuda && state.spent < 1.0 {
        surveys(state, &evidence.env)
    } else {
        Vec::new()
    };
    if errands.is_empty() {
        errands = settings::errands(&evidence, state.history, state.spent);
    }
    if errands.is_empty() && state.spent < 1.0 {
        evidence.check_offers()?;
    }
    if !errands.is_empty() {
        return Ok(Next::Errands(errands));
    }
    check_measured(&evidence, state.history)?;
    Ok(Next::Publish(conclusion::conclude(state, &evidence, |_, _| true)))
}

fn next_for_nccl<'a>(state: &State<'a>) -> Result<Next<'a>, String> {
    let variables = Variables::new(state);
    let mut errands = surveys(state, &Env::new());
    if errands.is_empty() {
        errands = variables.errands();
    }
    let evidence = Evidence::new(state, variables.winner());
    if errands.is_empty() {
        // Variables can change what is offered, such as the number of channels.
        errands = surveys(state, &evidence.env);
    }
    if !errands.is_empty() && state.spent >= 1.0 {
        return Err("the budget ended before NCCL had started; raise budgetSeconds".into());
    }
    if errands.is_empty() {
        evidence.check_offers()?;
        let (start, end) = (variables.share_of_budget(), 1.0 - verification::share_of_budget(state));
        errands = settings::errands(&evidence, state.history, (state.spent - start) / (end - start));
    }
    if !errands.is_empty() {
        return Ok(Next::Errands(errands));
    }
    check_measured(&evidence, state.history)?;
    let mut next = verification::next(state, &evidence)?;
    if let Next::Publish(conclusion) = &mut next {
        conclusion.rejected.extend(variables.rejections());
    }
    Ok(next)
}

/// One survey for each collective of each group that has none under `env`.
fn surveys<'a>(state: &State<'a>, env: &Env) -> Vec<Errand<'a>> {
    let firsts = state.cells.chunk_by(|one, other| one.family() == other.family()).map(|cells| &cells[0]);
    let open = firsts.filter(|cell| evidence::offer(state.history, cell, env).is_none());
    open.map(|cell| Errand::new(Purpose::Survey, cell, env)).collect()
}

fn check_last(history: &[Finished]) -> Result<(), String> {
    let never_ran = |Finished { trial, outcome }: &&Finished| match outcome {
        Outcome::Failed { .. } => trial.purpose == Purpose::Survey,
        _ => matches!(outcome, Outcome::NotRun { .. }),
    };
    match history.last() {
        Some(Finished { trial, outcome: Outcome::Wrong { default: wrong @ 1.., .. } }) => Err(format!(
            "the default gave {wrong} wrong elements for {} at {} bytes, so nothing measured here can be trusted",
            trial.collective, trial.bytes.0
        )),
        Some(Finished { outcome: Outcome::NotRun { error } | Outcome::Failed { error }, .. })
            if history.iter().rev().take_while(never_ran).count() >= MOST_FALSE_STARTS =>
        {
            Err(format!("the ranks did not start {MOST_FALSE_STARTS} times in a row: {error}"))
        }
        _ => Ok(()),
    }
}

fn check_measured(evidence: &Evidence<'_>, history: &[Finished]) -> Result<(), String> {
    match history.last().map(|last| &last.outcome) {
        _ if evidence.has_measurements() => Ok(()),
        Some(Outcome::Failed { error } | Outcome::NotRun { error }) => {
            Err(format!("no trial could be measured; the last one failed because {error}"))
        }
        Some(Outcome::Wrong { .. }) => Err("no trial gave a right result".into()),
        _ => Err("the budget ended before any setting was measured; raise budgetSeconds".into()),
    }
}

fn progress(state: &State<'_>, purpose: Purpose, remaining: usize) -> f64 {
    let done = state.history.iter().rev().take_while(|finished| finished.trial.purpose == purpose).count();
    let (start, end) = match (state.spec.backend == Backend::Nccl, purpose) {
        (false, Purpose::Survey) => (0.0, 0.0),
        (false, Purpose::Screen) => (0.0, 0.2),
        (false, Purpose::Refine) => (0.2, 0.65),
        (false, _) => (0.65, 1.0),
        (true, Purpose::Survey) => (0.0, 0.02),
        (true, Purpose::ScreenEnv) => (0.02, 0.1),
        (true, Purpose::ConfirmEnv) => (0.1, 0.2),
        (true, Purpose::Screen) => (0.2, 0.4),
        (true, Purpose::Refine) => (0.4, 0.65),
        (true, Purpose::Confirm) => (0.65, 0.9),
        (true, Purpose::Verify) => (0.9, 1.0),
    };
    state.spent.max(start + (end - start) * done as f64 / (done + remaining) as f64)
}
