//! The last stage for NCCL: at every size, all that would be published against the untouched image.
//!
//! One side's processes load the plugin, the profiles and the variables as a job's would. A rule
//! that does not take effect there, or is twice no faster, is dropped.

use ringtune_api::{Outcome, Purpose};
use ringtune_core::{Candidate, Size};

use super::conclusion::conclude;
use super::errand::Errand;
use super::evidence::{Evidence, Measurement, measurements};
use super::space::Cell;
use super::statistics::chance_per_trial;
use super::{Finished, Next, State};

/// The time to keep for this stage. A trial of it takes about twice as long as the average one.
pub(super) fn share_of_budget(state: &State<'_>) -> f64 {
    let per_trial = state.spent / state.history.len().max(state.cells.len()) as f64;
    (3.0 * per_trial * state.cells.len() as f64).clamp(0.2, 0.5)
}

fn verified<'a>(state: &State<'a>, cell: &Cell, rule: Option<Candidate>) -> Vec<Measurement<'a>> {
    measurements(state.history, cell, |trial| trial.purpose == Purpose::Verify && trial.candidate == rule)
}

pub(super) fn next<'a>(state: &State<'a>, evidence: &Evidence<'a>) -> Result<Next<'a>, String> {
    check_faults(state)?;
    let is_no_faster = |found: &Measurement<'_>| found.median_speedup() <= 1.0;
    let mut conclusion = conclude(state, evidence, |cell, winner| {
        let seen = verified(state, cell, Some(winner));
        seen.iter().all(|found| found.candidate.observed.honours(winner))
            && (seen.len() < 2 || !seen.iter().all(is_no_faster))
    })?;
    let profiles: Vec<_> = conclusion.findings.iter().map(|findings| findings.profile.clone()).collect();
    if profiles.iter().all(|profile| profile.rules.is_empty() && profile.env.is_empty()) {
        return Ok(Next::Publish(conclusion));
    }
    let (mut first, mut again) = (Vec::new(), Vec::new());
    for ((cell, result), &rule) in state.cells.iter().zip(&mut conclusion.results).zip(&conclusion.winners) {
        let seen = verified(state, cell, rule);
        let is_in_doubt = |found: &Measurement<'_>| match rule {
            Some(_) => is_no_faster(found),
            None => found.shows_loss(chance_per_trial(state.cells.len())),
        };
        let errand = || Errand { candidate: rule, ..Errand::new(Purpose::Verify, cell, &evidence.env) };
        result.overall_speedup = Measurement::pooled_speedup(&seen);
        match (seen.len(), seen.iter().all(is_in_doubt)) {
            (0, _) => first.push(errand()),
            (1, true) => again.push(errand()),
            (_, true) => {
                return Err(format!(
                    "{} at {} has no rule, yet is {:.2} times slower than in the untouched image once the plugin and \
                     variables are loaded; nothing is published",
                    cell.collective,
                    Size(cell.centre),
                    1.0 / result.overall_speedup.unwrap_or(1.0)
                ));
            }
            (_, false) => {}
        }
    }
    first.append(&mut again);
    match first.first_mut() {
        None => Ok(Next::Publish(conclusion)),
        Some(_) if state.spent >= 1.0 => Err(format!(
            "the budget ended with {} size(s) still to compare with the untouched image, so nothing is published; \
             raise budgetSeconds",
            first.len()
        )),
        Some(errand) => {
            errand.profiles = profiles;
            Ok(Next::Errands(first))
        }
    }
}

/// A fault under a rule bars that rule's setting. Elsewhere there is nothing to take out.
fn check_faults(state: &State<'_>) -> Result<(), String> {
    let is_ruleless = |one: &&Finished| one.trial.purpose == Purpose::Verify && one.trial.candidate.is_none();
    let faults = state.history.iter().filter(is_ruleless).filter_map(|one| Some((one, one.fault()?)));
    for (earlier, (Finished { trial, outcome }, fault)) in faults.enumerate() {
        if earlier > 0 || matches!(outcome, Outcome::Wrong { .. }) {
            let collective = trial.collective;
            return Err(format!(
                "with the plugin and variables loaded, {collective}: {fault}; nothing is published"
            ));
        }
    }
    Ok(())
}
