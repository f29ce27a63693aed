//! One sweep's search, stage by stage.

use ringtune_api::{Finished, Network, Outcome, Purpose, SweepSpec, Trial, WORKLOAD_SHARE};
use ringtune_core::{Backend, Fingerprint, Profile};

use crate::cell::{Cell, by_series};
use crate::conclusion::{Conclusion, conclude};
use crate::confirming::Contest;
use crate::context::{Context, SearchCache};
use crate::exclusions::Exclusions;
use crate::fabric::{Fabric, link_matrix};
use crate::history::{Env, History};
use crate::plan::{Plan, PlannedTrial, Repeats, SAMPLES_PER_CELL};
use crate::statistics::MIN_FOR_SIGN_TEST;
use crate::steps::StepSearch;
use crate::variables::{self, VariableSearch};
use crate::{probes, settings, verification};

/// This many trials in a row whose ranks never got going end the sweep.
const MAX_FALSE_STARTS: usize = 3;

/// What a sweep does next.
#[derive(Debug)]
pub enum Decision {
    /// Runs a trial. The number estimates the share of the sweep that is done.
    Run(Trial, f64),
    /// Ends well.
    Publish(Conclusion),
    /// Ends for this reason, and publishes nothing.
    Fail(String),
}

/// A part of the search over sizes. Workloads' steps follow on every backend.
#[derive(Clone, Copy, PartialEq)]
enum SearchStage {
    Probes,
    Survey,
    Variables,
    Settings,
    Verification,
}

/// NCCL's data takes other paths than the engine can probe, and its variables can change what it offers.
fn stages(backend: Backend) -> &'static [SearchStage] {
    use SearchStage::*;
    match backend {
        Backend::Nccl => &[Survey, Variables, Survey, Settings, Verification],
        Backend::Cuda => &[Probes, Survey, Settings],
        _ => &[Probes, Settings],
    }
}

/// The search of one sweep.
///
/// [`record`](Self::record) each finished trial in order, and [`decide`](Self::decide) what comes next. A decision
/// depends only on what the searcher was given, so one that is rebuilt from stored trials goes on as the lost one would
/// have. Keeping it between trials only saves time.
pub struct Searcher {
    spec: SweepSpec,
    fingerprint: Option<Fingerprint>,
    cells: Vec<Cell>,
    history: History,
    earlier: History,
    repeats: Repeats,
    cache: SearchCache,
}

impl Searcher {
    /// For a sweep whose nodes have joined with `fingerprint`. The trials of an `earlier` sweep of the same hardware
    /// guide it.
    pub fn new(spec: &SweepSpec, fingerprint: Option<&Fingerprint>, earlier: Vec<Finished>) -> Self {
        let mut searcher =
            Self::over(spec, Cell::all(spec), Repeats::new(SAMPLES_PER_CELL), SearchCache::default());
        searcher.fingerprint = fingerprint.cloned();
        earlier.into_iter().for_each(|finished| searcher.earlier.push(finished));
        searcher
    }

    pub(crate) fn over(spec: &SweepSpec, cells: Vec<Cell>, repeats: Repeats, cache: SearchCache) -> Self {
        let (history, earlier) = Default::default();
        Self { spec: spec.clone(), fingerprint: None, cells, history, earlier, repeats, cache }
    }

    /// Adds the trial that has finished next.
    pub fn record(&mut self, finished: Finished) {
        if matches!(finished.trial.purpose, Purpose::Probe | Purpose::Survey) {
            self.cache = SearchCache::default();
        }
        self.history.push(finished);
    }

    /// The trial that was recorded last.
    pub fn last(&self) -> Option<&Finished> {
        self.history.last.as_ref()
    }

    /// What the probes show.
    pub fn network(&self) -> Option<Network> {
        Fabric::new(&link_matrix(&self.history.probes)).network
    }

    /// What comes next, after `spent_seconds` of measuring, on a cluster whose jobs now get the `published` profiles.
    pub fn decide(&self, spent_seconds: f64, published: &[Profile]) -> Decision {
        let share = if self.spec.workloads.is_empty() { 1.0 } else { 1.0 - WORKLOAD_SHARE };
        let budget_seconds = (f64::from(self.spec.budget()) * share).ceil();
        let context = &Context {
            spec: &self.spec,
            fingerprint: self.fingerprint.as_ref(),
            cells: &self.cells,
            history: &self.history,
            earlier: &self.earlier,
            published,
            exclusions: Exclusions::new(&self.history, usize::MAX),
            budget_seconds,
            // Once steps have begun, the sizes' time is over.
            spent: if self.history.steps.is_empty() { spent_seconds / budget_seconds } else { 1.0 },
            repeats: self.repeats,
            // Verification is a third time already, and a replay with few samples has none to spare.
            confirms_thrice: !stages(self.spec.backend).contains(&SearchStage::Verification)
                && self.repeats.confirming as usize >= MIN_FOR_SIGN_TEST,
            cache: &self.cache,
        };
        match check_last(&self.history).and_then(|()| search_sizes(context)) {
            Ok(Decision::Run(trial, progress)) => Decision::Run(trial, progress * share),
            Ok(Decision::Publish(mut conclusion)) => {
                match (StepSearch { context, spent_seconds }).plan(&mut conclusion) {
                    Ok(Some(trial)) => {
                        Decision::Run(trial, (spent_seconds / f64::from(self.spec.budget())).min(1.0))
                    }
                    Ok(None) => Decision::Publish(conclusion),
                    Err(reason) => Decision::Fail(reason),
                }
            }
            Ok(Decision::Fail(reason)) | Err(reason) => Decision::Fail(reason),
        }
    }
}

fn search_sizes(context: &Context<'_>) -> Result<Decision, String> {
    let stages = stages(context.spec.backend);
    let is_verified = stages.contains(&SearchStage::Verification);
    let end = if is_verified { 1.0 - verification::share_of_budget(context) } else { 1.0 };
    let (mut env, mut start, mut verified) = (Env::new(), 0.0, None);
    for stage in stages {
        let plan = match stage {
            SearchStage::Probes => probes::plan(context),
            SearchStage::Survey => survey(context, &env)?,
            SearchStage::Variables => {
                let search = VariableSearch::new(context);
                let (chosen, plan) = search.plan();
                (env, start) = (chosen, search.share_of_budget());
                plan
            }
            SearchStage::Settings => settings::plan(context, &env, start..end)?,
            SearchStage::Verification => {
                let contest = Contest::new(context, &env, context.history.explored);
                verification::plan(&contest, verified.insert(conclude(&contest)?))?
            }
        };
        if let Some(plan) = plan {
            let progress = progress(context, &plan, is_verified);
            return Ok(Decision::Run(plan.into_trial(context.history, context.sample_micros()), progress));
        }
    }
    let mut conclusion =
        verified.map_or_else(|| conclude(&Contest::new(context, &env, context.history.explored)), Ok)?;
    conclusion.rejected.extend(variables::rejections(context.history));
    Ok(Decision::Publish(conclusion))
}

/// One survey for each collective of each group that has none under `env`.
fn survey(context: &Context<'_>, env: &Env) -> Result<Option<Plan>, String> {
    let firsts = by_series(context.cells).map(|cells| cells[0].centre);
    let open = firsts.filter(|site| context.history.offer(site.series(), env).is_none());
    match Plan::new(&Vec::from_iter(open.map(|site| PlannedTrial::new(Purpose::Survey, site, None, 0))), env)
    {
        Some(_) if context.spent >= 1.0 => {
            Err("the budget ended before the ranks had started; raise budgetSeconds".into())
        }
        plan => Ok(plan),
    }
}

fn check_last(history: &History) -> Result<(), String> {
    let Some(Finished { trial, outcome }) = &history.last else { return Ok(()) };
    match outcome {
        Outcome::Wrong { default: wrong @ 1.., .. } if history.steps.is_empty() => Err(format!(
            "the default gave {wrong} wrong elements for {} at {} bytes, so nothing measured here can be trusted",
            trial.collective, trial.bytes.0
        )),
        Outcome::NotRun { error } | Outcome::Failed { error } if history.false_starts >= MAX_FALSE_STARTS => {
            Err(format!("the ranks did not start {MAX_FALSE_STARTS} times in a row: {error}"))
        }
        _ => Ok(()),
    }
}

fn progress(context: &Context<'_>, plan: &Plan, is_verified: bool) -> f64 {
    let (history, purpose) = (context.history, plan.next.purpose);
    let (start, end) = match (is_verified, purpose) {
        (false, Purpose::Screen) => (0.0, 0.2),
        (false, Purpose::Refine) => (0.2, 0.65),
        (false, Purpose::Confirm) => (0.65, 1.0),
        (true, Purpose::Survey) => (0.0, 0.02),
        (true, Purpose::ScreenEnv) => (0.02, 0.1),
        (true, Purpose::ConfirmEnv) => (0.1, 0.2),
        (true, Purpose::Screen) => (0.2, 0.4),
        (true, Purpose::Refine) => (0.4, 0.65),
        (true, Purpose::Confirm) => (0.65, 0.9),
        (true, Purpose::Verify) => (0.9, 1.0),
        _ => (0.0, 0.0),
    };
    let has_begun = history.last.as_ref().is_some_and(|last| last.trial.purpose == purpose);
    let done = if has_begun { history.same_purpose } else { 0 };
    // Refining ends when it has nothing left to learn, which is not known beforehand.
    let remaining = if purpose == Purpose::Refine { 4 * context.cells.len() } else { plan.remaining };
    context.spent.max(start + (end - start) * done as f64 / (done + remaining) as f64)
}
