//! The search for each size's setting: exploring for as long as the budget allows, then confirming.

use std::sync::Arc;

use ringtune_api::{Outcome, Purpose};

use super::beliefs::Beliefs;
use super::confirming::Trying;
use super::errand::Errand;
use super::evidence::Evidence;
use super::pace::Pace;
use super::{Finished, State, exploring};

/// The most of this search's time that is kept for confirming.
const MAX_RESERVED: f64 = 0.55;

/// Saves fitting the same trials again. It changes no decision.
#[derive(Default)]
pub(crate) struct Memo(std::sync::Mutex<Option<(MemoKey, Arc<Beliefs>)>>);

/// The number of trials, and the last of them, which a tuner may have had to take back.
type MemoKey = (usize, Option<Finished>);

impl Memo {
    fn beliefs(&self, evidence: &Evidence<'_>, history: &[Finished]) -> Arc<Beliefs> {
        let mut kept = self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        let key = (history.len(), history.last().cloned());
        let found = kept.take().filter(|(own, _)| *own == key);
        kept.insert(found.unwrap_or_else(|| (key, Arc::new(Beliefs::new(&evidence.as_of(history), history)))))
            .1
            .clone()
    }
}

fn is_exploring(finished: &Finished) -> bool {
    matches!(finished.trial.purpose, Purpose::Screen | Purpose::Refine)
}

/// What all exploring trials suggest.
pub(super) fn beliefs(state: &State<'_>, evidence: &Evidence<'_>) -> Arc<Beliefs> {
    let end = state.history.iter().rposition(is_exploring).map_or(0, |last| last + 1);
    state.memo.beliefs(evidence, &state.history[..end])
}

/// The work of the current stage, most urgent first. `spent` is the share of this search's time that is used,
/// and `share` is that time's share of the budget. Exploring is never returned to.
pub(super) fn errands<'a>(
    state: &State<'a>,
    evidence: &Evidence<'a>,
    spent: f64,
    share: f64,
) -> Vec<Errand<'a>> {
    let reached = state.history.last().map_or(Purpose::Screen, |last| last.trial.purpose);
    if spent >= 1.0 || reached > Purpose::Confirm {
        return Vec::new();
    }
    let pace = Pace::new(state);
    let cost = |errands: &[Errand<'_>]| pace.cost(errands) / share;
    let confirmations = |beliefs: &Beliefs, is_short_of_time| {
        pace.afford(Trying::new(evidence, beliefs).errands(is_short_of_time))
    };
    if reached < Purpose::Confirm {
        let (round, planned_by) = current_round(state, evidence);
        let (round, needed) = (pace.afford(round), cost(&confirmations(&planned_by, false)));
        if !round.is_empty()
            && spent + cost(&round[..1]) + needed.min(MAX_RESERVED) <= 1.0
            && (needed > 0.0 || round[0].purpose == Purpose::Refine || spent < 1.0 - MAX_RESERVED)
        {
            return round;
        }
        if confirmations(&beliefs(state, evidence), false).is_empty()
            && spent + cost(&round[..round.len().min(1)]) <= 1.0
        {
            return round;
        }
    }
    let beliefs = beliefs(state, evidence);
    let mut at_centres = confirmations(&beliefs, false);
    at_centres.retain(|one| one.bytes == one.cell.centre);
    let mut errands = confirmations(&beliefs, spent + cost(&at_centres) > 1.0 + 1e-9);
    errands.retain(|one| spent + cost(std::slice::from_ref(one)) <= 1.0 + 1e-9);
    errands
}

/// What is left of the latest round, or else the next one, and the beliefs that it was planned by.
fn current_round<'a>(state: &State<'a>, evidence: &Evidence<'a>) -> (Vec<Errand<'a>>, Arc<Beliefs>) {
    let history = state.history;
    let latest = history.last().filter(|last| is_exploring(last)).map_or(0, |last| last.trial.round);
    let start = history
        .iter()
        .position(|one| is_exploring(one) && one.trial.round == latest)
        .unwrap_or(history.len());
    let plan = |round, before: &[Finished]| {
        let (beliefs, then) = (state.memo.beliefs(evidence, before), evidence.as_of(before));
        let mut errands =
            if round == 0 { exploring::screening(&then) } else { exploring::refining(&then, &beliefs) };
        let has_run = |errand: &Errand<'_>| {
            history[before.len()..].iter().any(|Finished { trial, outcome }| {
                errand.cell.holds(trial, errand.bytes)
                    && trial.candidate == errand.candidate
                    && !matches!(outcome, Outcome::NotRun { .. })
            })
        };
        errands.retain(|one| {
            !has_run(one) && evidence.arms(one.cell).iter().any(|arm| Some(arm.candidate) == one.candidate)
        });
        errands.iter_mut().for_each(|errand| errand.round = round);
        (errands, beliefs)
    };
    Some(plan(latest, &history[..start]))
        .filter(|(left, _)| !left.is_empty())
        .unwrap_or_else(|| plan(latest + 1, history))
}
