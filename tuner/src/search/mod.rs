//! The search: a pure function from a sweep's finished trials to what comes next.
//!
//! [`settings`] finds and confirms a setting for each size. Probes of the [`network`] and, on GPUs, a survey come
//! first. For NCCL the search for [`variables`] comes before it, and [`verification`] of the whole result comes after.
//! Workloads' [`steps`] come last.

mod beliefs;
mod conclusion;
mod confirming;
mod errand;
mod evidence;
mod exploring;
mod network;
mod pace;
mod replay;
mod settings;
mod space;
pub(crate) mod statistics;
mod steps;
#[cfg(test)]
mod tests;
mod variables;
mod verification;

pub(crate) use conclusion::{Conclusion, Findings};
use errand::{Effort, Errand, SAMPLES_PER_CELL};
pub(crate) use evidence::Bar;
use evidence::Evidence;
use network::Wiring;
pub(crate) use network::matrix as link_matrix;
pub use replay::{Choice, Replay, Replayed};
use ringtune_api::{Network, Outcome, Purpose, SweepSpec, Trial, WORKLOAD_SHARE};
use ringtune_core::{Backend, Fingerprint};
use serde::{Deserialize, Serialize};
use settings::Memo;
use space::Cell;
use steps::Steps;
use variables::{Env, Variables};

/// This many trials in a row whose ranks never got going end the sweep.
const MAX_FALSE_STARTS: usize = 3;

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
    earlier: &'a [Finished],
    /// The share of the budget that is used.
    spent: f64,
    effort: Effort,
    memo: &'a Memo,
}

impl State<'_> {
    fn micros_per_cell(&self) -> f64 {
        f64::from(self.spec.budget_seconds) * 1e6 / self.cells.len() as f64
    }

    fn sample_micros(&self) -> u32 {
        (self.micros_per_cell() / SAMPLES_PER_CELL).clamp(200.0, 10_000.0) as u32
    }
}

/// The work of the current stage, most urgent first, or the result.
enum Next<'a> {
    Errands(Vec<Errand<'a>>),
    Publish(Conclusion),
}

/// What a tuner keeps in memory of a running sweep. All of it can be worked out again from the database.
#[derive(Default)]
pub(crate) struct Recollection {
    pub(crate) history: Vec<Finished>,
    /// The trials of the latest earlier sweep of the same hardware, once they have been looked for.
    pub(crate) earlier: Option<Vec<Finished>>,
    memo: Memo,
}

pub(crate) fn decide(
    spec: &SweepSpec,
    fingerprint: Option<&Fingerprint>,
    Recollection { history, earlier, memo }: &Recollection,
    spent_seconds: f64,
) -> Decision {
    let share = if spec.workloads.is_empty() { 1.0 } else { 1.0 - WORKLOAD_SHARE };
    let budget_seconds = (f64::from(spec.budget_seconds) * share).ceil() as u32;
    let sized = history.partition_point(|finished| finished.trial.step.is_none());
    let state = State {
        spec: &SweepSpec { budget_seconds, ..spec.clone() },
        fingerprint,
        cells: &space::cells(spec),
        history: &history[..sized],
        earlier: earlier.as_deref().unwrap_or_default(),
        // Once steps have begun, the sizes' time is over, and their conclusion stands.
        spent: if sized < history.len() { 1.0 } else { spent_seconds / f64::from(budget_seconds) },
        effort: Effort::new(SAMPLES_PER_CELL),
        memo,
    };
    match decide_in(&state) {
        Decision::Run(trial, progress) => Decision::Run(trial, progress * share),
        Decision::Publish(conclusion) if !spec.workloads.is_empty() => check_starts(history)
            .and_then(|()| Steps { spec, cells: state.cells, history, spent_seconds, conclusion }.decide())
            .unwrap_or_else(Decision::Fail),
        decision => decision,
    }
}

/// What the probes in `history` show.
pub(crate) fn network_of(history: &[Finished]) -> Option<Network> {
    Wiring::new(&link_matrix(history)).network
}

fn decide_in(state: &State<'_>) -> Decision {
    let next = check_last(state.history).and_then(|()| match state.spec.backend {
        Backend::Nccl => next_for_nccl(state),
        _ => next_for_engine(state),
    });
    match next {
        Ok(Next::Errands(errands)) => {
            Decision::Run(errands[0].trial(state), progress(state, errands[0].purpose, errands.len()))
        }
        Ok(Next::Publish(conclusion)) => Decision::Publish(conclusion),
        Err(reason) => Decision::Fail(reason),
    }
}

fn next_for_engine<'a>(state: &State<'a>) -> Result<Next<'a>, String> {
    let probes = network::probes(state);
    if !probes.is_empty() {
        return Ok(Next::Errands(probes));
    }
    let evidence = Evidence::new(state, Env::new());
    let mut errands = if state.spec.backend == Backend::Cuda && state.spent < 1.0 {
        surveys(state, &evidence.env)
    } else {
        Vec::new()
    };
    if errands.is_empty() {
        errands = settings::errands(state, &evidence, state.spent, 1.0);
    }
    if errands.is_empty() && state.spent < 1.0 {
        evidence.check_offers()?;
    }
    if let Some(next) = errands.first_mut() {
        next.profiles.extend(evidence.wiring.profile(state.spec.shape()));
        return Ok(Next::Errands(errands));
    }
    check_measured(&evidence, state.history)?;
    Ok(Next::Publish(conclusion::conclude(state, &evidence, |_, _| true)?))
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
        errands = settings::errands(state, &evidence, (state.spent - start) / (end - start), end - start);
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
    match history.last() {
        Some(Finished { trial, outcome: Outcome::Wrong { default: wrong @ 1.., .. } }) => Err(format!(
            "the default gave {wrong} wrong elements for {} at {} bytes, so nothing measured here can be trusted",
            trial.collective, trial.bytes.0
        )),
        _ => check_starts(history),
    }
}

fn check_starts(history: &[Finished]) -> Result<(), String> {
    let never_ran = |Finished { trial, outcome }: &&Finished| match outcome {
        Outcome::Failed { .. } => trial.purpose == Purpose::Survey,
        _ => matches!(outcome, Outcome::NotRun { .. }),
    };
    match history.last() {
        Some(Finished { outcome: Outcome::NotRun { error } | Outcome::Failed { error }, .. })
            if history.iter().rev().take_while(never_ran).count() >= MAX_FALSE_STARTS =>
        {
            Err(format!("the ranks did not start {MAX_FALSE_STARTS} times in a row: {error}"))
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
        (_, Purpose::Probe | Purpose::Import | Purpose::ScreenStep | Purpose::ConfirmStep)
        | (false, Purpose::Survey) => (0.0, 0.0),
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
    // Refining ends when it has nothing left to learn, which is not known beforehand.
    let remaining = if purpose == Purpose::Refine { 4 * state.cells.len() } else { remaining };
    state.spent.max(start + (end - start) * done as f64 / (done + remaining) as f64)
}
