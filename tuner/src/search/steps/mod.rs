//! The last stage of a sweep with workloads: each one's buckets and channels, judged by step time.
//!
//! Both sides of every trial run under the rules that the sweep has just found, so a gain here is the workload's own.

mod ranking;
mod rounds;

use ranking::Ranking;
use ringtune_api::{
    Flow, Outcome, Purpose, Step, SweepSpec, Training, Trial, Verdict, WORKLOAD_SHARE, WorkloadResult,
};
use ringtune_core::{Buckets, Collective, Rule, Size};
use rounds::Rounds;

use super::space::Cell;
use super::statistics::{MIN_GAIN, bounds, chance_per_trial, median, shows_gain};
use super::{Conclusion, Decision, Finished};

/// The share of a workload's time that is kept for confirming.
const CONFIRMING_SHARE: f64 = 0.35;
/// What checking and warming up cost a trial, in repeats.
const WARM_UP: f64 = 1.5;
/// With fewer, not even a clean sweep of wins would pass the sign test.
const MIN_CONFIRMING: f64 = 5.0;
const CONFIRMATIONS: usize = 2;

/// A sweep whose sizes are decided.
pub(super) struct Steps<'a> {
    pub(super) spec: &'a SweepSpec,
    pub(super) cells: &'a [Cell],
    pub(super) history: &'a [Finished],
    pub(super) spent_seconds: f64,
    pub(super) conclusion: Conclusion,
}

struct Errand {
    purpose: Purpose,
    round: u32,
    flows: Vec<Flow>,
    repeats: f64,
}

impl Steps<'_> {
    pub(super) fn decide(mut self) -> Result<Decision, String> {
        let (trainings, budget) = (self.spec.trainings(), f64::from(self.spec.budget_seconds));
        let latest = self.history.last().and_then(|last| last.trial.step.as_ref());
        let reached = latest.and_then(|step| trainings.iter().position(|one| one.name == step.workload));
        let seconds_each = budget * WORKLOAD_SHARE / trainings.len() as f64;
        for (index, training) in trainings.iter().enumerate().skip(reached.unwrap_or(0)) {
            let own = self.trials_of(training);
            check_faults(&own)?;
            let left = budget - seconds_each * (trainings.len() - 1 - index) as f64 - self.spent_seconds;
            if let Some(errand) = self.next(training, &own, left, seconds_each) {
                return Ok(Decision::Run(
                    self.trial(training, errand),
                    (self.spent_seconds / budget).min(1.0),
                ));
            }
        }
        trainings.iter().for_each(|training| self.conclude(training));
        Ok(Decision::Publish(self.conclusion))
    }

    /// `left` is what remains of the workload's time, of which it has at least `seconds` in all.
    fn next(&self, training: &Training, own: &[&Finished], left: f64, seconds: f64) -> Option<Errand> {
        if self.spent_seconds >= self.spec.budget_seconds.into() {
            return None;
        }
        let ranking = Ranking::of_screening(own);
        let step_seconds =
            ranking.default_us().map_or(training.compute_time().as_secs_f64(), |micros| micros / 1e6);
        let repeats_in = |seconds: f64| seconds / (2.0 * step_seconds.max(1e-6));
        let reserved =
            (repeats_in(seconds) * CONFIRMING_SHARE).max(CONFIRMATIONS as f64 * (MIN_CONFIRMING + WARM_UP));
        if own.iter().all(|one| one.trial.purpose == Purpose::ScreenStep)
            && let Some((round, flows, trials_left)) = Rounds::new(self, training).next(own)
        {
            let room = repeats_in(left) - reserved;
            // Until a step has been timed, its cost is only a guess.
            let most = if ranking.default_us().is_some() { 9.0 } else { 2.0 };
            let repeats = (room / trials_left as f64 - WARM_UP).clamp(1.0, most);
            if room >= repeats + WARM_UP || ranking.default_us().is_none() {
                return Some(Errand { purpose: Purpose::ScreenStep, round, flows, repeats });
            }
        }
        let (flows, proof) = (ranking.contender()?, confirmations(own));
        let open = CONFIRMATIONS.checked_sub(proof.len()).filter(|open| *open > 0)?;
        let room = repeats_in(left) / open as f64;
        let repeats = (room - WARM_UP).clamp(MIN_CONFIRMING, 31.0);
        // Launches eat into the reserve, so a small overrun is allowed. A large one would take the next workload's time.
        let can_finish = 2.0 * room >= MIN_CONFIRMING + WARM_UP;
        (can_finish && self.holds(&proof)).then_some(Errand {
            purpose: Purpose::ConfirmStep,
            round: 0,
            flows,
            repeats,
        })
    }

    fn holds(&self, proof: &[&Finished]) -> bool {
        let chance = chance_per_trial(self.spec.workloads.len());
        proof.iter().all(|one| {
            ranking::pairs(one).is_some_and(|pairs| shows_gain(&ranking::speedups(&pairs), chance))
        })
    }

    fn trial(&self, training: &Training, Errand { purpose, round, flows, repeats }: Errand) -> Trial {
        let can_follow = |Finished { trial, outcome }: &Finished| {
            (trial.purpose, purpose) == (Purpose::ScreenStep, Purpose::ScreenStep)
                && trial.step.as_ref().is_some_and(|step| step.workload == training.name)
                && matches!(outcome, Outcome::Stepped { .. })
        };
        let profiles: Vec<_> =
            self.conclusion.findings.iter().map(|findings| findings.profile.clone()).collect();
        Trial {
            number: self.history.len() as u32,
            launch: self.history.last().map_or(0, |last| last.trial.launch + u32::from(!can_follow(last))),
            purpose,
            round,
            group: training.group,
            collective: flows[0].collective,
            bytes: Size(training.typical_message(flows[0])),
            candidate: None,
            env: profiles.first().map(|profile| profile.env.clone()).unwrap_or_default(),
            profiles,
            repeats: repeats as u32,
            alone: false,
            sample_micros: 0,
            step: Some(Step { workload: training.name.clone(), flows }),
        }
    }

    fn conclude(&mut self, training: &Training) {
        let own = self.trials_of(training);
        let (ranking, proof) = (Ranking::of_screening(&own), confirmations(&own));
        let pairs: Vec<_> = proof.iter().filter_map(|one| ranking::pairs(one)).flatten().collect();
        let (speedups, contender) = (ranking::speedups(&pairs), ranking.contender());
        let (speedup, is_screened) =
            (median(speedups.iter().copied()), Rounds::new(self, training).has_screened(&own));
        let verdict = match (&contender, speedup) {
            (Some(_), _) if proof.len() == CONFIRMATIONS && self.holds(&proof) => Verdict::Tuned,
            (Some(_), Some(speedup)) if speedup <= MIN_GAIN && is_screened => Verdict::Default,
            (None, _) if is_screened => Verdict::Default,
            _ => Verdict::Undecided,
        };
        let winner = contender.filter(|_| verdict == Verdict::Tuned);
        let proved = |value: Option<f64>| value.filter(|_| winner.is_some());
        let with_default = |flow: Flow| Flow {
            bucket_bytes: training.default_buckets(flow.collective).map(|sizes| sizes[1]),
            ..flow
        };
        let mut groups: Vec<_> = self.cells.iter().map(|cell| cell.group).collect();
        groups.dedup();
        let place = groups.iter().position(|group| *group == training.group);
        let profile = place.map(|place| &mut self.conclusion.findings[place].profile);
        let result = WorkloadResult {
            name: training.name.clone(),
            parallelism: training.parallelism,
            framework: training.framework,
            nodes: profile.as_ref().map_or(training.group.nodes, |profile| profile.nodes),
            ranks: training.group.ranks,
            verdict,
            default: training.default_flows().into_iter().map(with_default).collect(),
            // A winner's time is set beside the default's from the same runs.
            default_us: proved(median(pairs.iter().map(|pair| pair.default_us))).or(ranking.default_us()),
            compute_us: training.compute_time().as_micros() as f64,
            tuned_us: proved(median(pairs.iter().map(|pair| pair.candidate_us))),
            speedup: proved(speedup),
            speedup_interval: proved(speedup).map(|_| bounds(&speedups, 0.025, ranking.spread())),
            points: Ranking::new(&own).points(),
            failures: own.iter().filter_map(|one| failure(one)).collect(),
            winner,
        };
        if let Some(profile) = profile.filter(|_| verdict != Verdict::Undecided) {
            profile.buckets.insert(training.name.clone(), buckets(training, &result));
        }
        self.conclusion.workloads.push(result);
    }
}

impl<'a> Steps<'a> {
    fn trials_of(&self, training: &Training) -> Vec<&'a Finished> {
        let is_own =
            |one: &&Finished| one.trial.step.as_ref().is_some_and(|step| step.workload == training.name);
        self.history
            .iter()
            .filter(is_own)
            .filter(|one| !matches!(one.outcome, Outcome::NotRun { .. }))
            .collect()
    }
}

fn confirmations<'a>(own: &[&'a Finished]) -> Vec<&'a Finished> {
    own.iter().copied().filter(|one| one.trial.purpose == Purpose::ConfirmStep).collect()
}

fn failure(Finished { trial, outcome }: &Finished) -> Option<String> {
    let Outcome::Failed { error } = outcome else { return None };
    Some(format!("{trial} failed: {error}"))
}

/// A step mixes the sweep's rules with its own settings, so a wrong one casts doubt on them all.
fn check_faults(own: &[&Finished]) -> Result<(), String> {
    match (own, own.last()) {
        (_, Some(Finished { trial, outcome: Outcome::Wrong { candidate, default } })) => Err(format!(
            "{trial} gave {} wrong elements, so nothing is published",
            candidate.saturating_add(*default)
        )),
        ([first, second], _) => match failure(first).and(failure(second)) {
            Some(failure) => Err(format!("the workload cannot be replayed: {failure}")),
            None => Ok(()),
        },
        _ => Ok(()),
    }
}

/// A setting gets a rule for just the sizes that the workload sends.
fn buckets(training: &Training, result: &WorkloadResult) -> Buckets {
    let flows = result.winner.as_deref().unwrap_or_default();
    let size = |gathers: bool| {
        flows.iter().find(|flow| (flow.collective == Collective::AllGather) == gathers)?.bucket_bytes
    };
    let rule = |flow: &Flow| {
        let sizes = training.messages(*flow).into_iter().map(Size);
        Some(Rule::new(flow.collective, sizes.clone().min()?, sizes.max()?, flow.candidate?))
    };
    let round = |speedup: f64| (speedup * 1e3).round() / 1e3;
    Buckets {
        parallelism: training.parallelism,
        datatype: training.datatype,
        bytes: size(false),
        gather_bytes: size(true),
        rules: flows.iter().filter_map(rule).collect(),
        speedup: result.speedup.map(round),
        speedup_interval: result.speedup_interval.map(|interval| interval.map(round)),
    }
}
