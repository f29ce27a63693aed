//! The last stage of a sweep with workloads: each one's buckets and channels, judged by step time.
//!
//! Both sides of every trial run under the rules that the sweep is about to publish, so a gain here is the workload's
//! own. The published buckets are measured beside the contender, and stay unless they are beaten or refuted.

mod ranking;
mod rounds;

use ranking::{Ranking, flows_of, pairs, speedups};
use ringtune_api::{
    Finished, Flow, Outcome, Purpose, Step, Training, Trial, Verdict, WORKLOAD_SHARE, WorkloadResult,
};
use ringtune_core::{Buckets, Collective, Rule, Size};
use rounds::Rounds;

use crate::conclusion::{Conclusion, describe_env};
use crate::context::Context;
use crate::evidence::{Criteria, Evidence, MIN_CONFIRMATIONS};
use crate::statistics::{MIN_GAIN, bounds, median, round_speedup};
use crate::variables::has_gone_wrong;

/// The share of a workload's time that is kept for confirming.
const CONFIRMING_SHARE: f64 = 0.35;
/// What checking and warming up cost a trial, in repeats.
const WARM_UP: f64 = 1.5;
/// With fewer repeats, a setting could win every one and still fail the sign test.
const MIN_CONFIRMING: f64 = 5.0;

/// The search over workloads, once the sizes are decided.
pub(crate) struct StepSearch<'a> {
    pub(crate) context: &'a Context<'a>,
    pub(crate) spent_seconds: f64,
}

/// One workload and its trials.
struct WorkloadTrials<'a> {
    training: &'a Training,
    trials: Vec<&'a Finished>,
    ranking: Ranking<'a>,
    /// Its published setting, unless that is the default.
    incumbent: Option<Vec<Flow>>,
    criteria: Criteria,
}

struct PlannedStep {
    purpose: Purpose,
    round: u32,
    flows: Vec<Flow>,
    repeats: f64,
}

impl StepSearch<'_> {
    /// The next trial. Once there is none, the workloads' results and buckets are added to the `conclusion`.
    pub(crate) fn plan(&self, conclusion: &mut Conclusion) -> Result<Option<Trial>, String> {
        let Context { spec, history, .. } = *self.context;
        let (trainings, budget) = (spec.trainings(), f64::from(spec.budget()));
        let incumbents = self.context.incumbents();
        let place = |training: &Training| incumbents.iter().position(|(group, _)| *group == training.group);
        let replayed = |training| {
            let published = place(training).and_then(|place| incumbents[place].1.buckets.get(&training.name));
            WorkloadTrials::new(self.context, training, published)
        };
        let workloads: Vec<_> = trainings.iter().map(replayed).collect();
        let latest = history.steps.last().and_then(|last| last.trial.step.as_ref());
        let reached = latest.and_then(|step| trainings.iter().position(|one| one.name == step.workload));
        let seconds_each = budget * WORKLOAD_SHARE / trainings.len() as f64;
        for (index, workload) in workloads.iter().enumerate().skip(reached.unwrap_or(0)) {
            check_faults(&workload.trials)?;
            let left = budget - seconds_each * (trainings.len() - 1 - index) as f64 - self.spent_seconds;
            let rounds = Rounds::new(self.context, conclusion, workload.training);
            if let Some(next) =
                workload.next(&rounds, left, seconds_each).filter(|_| self.spent_seconds < budget)
            {
                return Ok(Some(self.trial(conclusion, workload.training, next)));
            }
        }
        for workload in &workloads {
            let training = workload.training;
            let mut result = workload
                .result(Rounds::new(self.context, conclusion, training).has_screened(&workload.trials));
            if let Some(profile) = place(training).map(|place| &mut conclusion.profiles[place]) {
                result.nodes = profile.nodes;
                if result.verdict != Verdict::Undecided {
                    profile.buckets.insert(training.name.clone(), buckets(training, &result));
                } else if workload.incumbent.as_ref().is_some_and(|flows| workload.evidence(flows).refutes())
                {
                    profile.buckets.remove(&training.name);
                }
            }
            conclusion.workloads.push(result);
        }
        for ((_, old), new) in incumbents.iter().zip(&conclusion.profiles) {
            let is_lost = |(name, buckets): &(&String, &Buckets)| {
                buckets.speedup.is_some() && !new.buckets.contains_key(*name)
            };
            let lost: Vec<_> = old.buckets.iter().filter(is_lost).map(|(name, _)| name.as_str()).collect();
            if !lost.is_empty() && old.env != new.env && !has_gone_wrong(history, &old.env) {
                let (variables, names) = (describe_env(new), lost.join(", "));
                conclusion
                    .holds
                    .push(format!("its variables are {variables}, so it drops the buckets of {names}"));
            }
        }
        Ok(None)
    }

    fn trial(&self, conclusion: &Conclusion, training: &Training, next: PlannedStep) -> Trial {
        let (PlannedStep { purpose, round, flows, repeats }, history) = (next, self.context.history);
        let can_follow = |Finished { trial, outcome }: &Finished| {
            (trial.purpose, purpose) == (Purpose::ScreenStep, Purpose::ScreenStep)
                && trial.step.as_ref().is_some_and(|step| step.workload == training.name)
                && matches!(outcome, Outcome::Stepped { .. })
        };
        Trial {
            number: history.len,
            launch: history.last.as_ref().map_or(0, |last| last.trial.launch + u32::from(!can_follow(last))),
            purpose,
            round,
            group: training.group,
            collective: flows[0].collective,
            bytes: Size(training.typical_message(flows[0])),
            candidate: None,
            env: conclusion.profiles[0].env.clone(),
            profiles: conclusion.profiles.clone(),
            repeats: repeats as u32,
            alone: false,
            sample_micros: 0,
            step: Some(Step { workload: training.name.clone(), flows }),
        }
    }
}

impl<'a> WorkloadTrials<'a> {
    fn new(context: &Context<'a>, training: &'a Training, published: Option<&Buckets>) -> Self {
        let is_own = |one: &&Finished| {
            one.trial.step.as_ref().is_some_and(|step| step.workload == training.name)
                && !matches!(one.outcome, Outcome::NotRun { .. })
        };
        let trials: Vec<_> = context.history.steps.iter().filter(is_own).collect();
        let published = published.filter(|buckets| buckets.parallelism == training.parallelism);
        let incumbent = published
            .map(|buckets| flows(training, buckets))
            .filter(|flows| *flows != training.default_flows());
        let criteria = Criteria::new(context.spec.workloads.len(), None);
        Self { training, ranking: Ranking::of_screening(&trials), trials, incumbent, criteria }
    }

    fn trials_of(&self, flows: &[Flow], purpose: Purpose) -> impl Iterator<Item = &'a Finished> {
        self.trials.iter().copied().filter(move |one| one.trial.purpose == purpose && flows_of(one) == flows)
    }

    /// A setting that crashed or hung counts as overruled.
    fn evidence(&self, flows: &[Flow]) -> Evidence {
        let [confirming, exploring] = [Purpose::ConfirmStep, Purpose::ScreenStep].map(|purpose| {
            self.trials_of(flows, purpose).map(|one| speedups(&pairs(one).unwrap_or_default())).collect()
        });
        let is_overruled = self.trials_of(flows, Purpose::ConfirmStep).any(|one| pairs(one).is_none());
        Evidence { criteria: self.criteria, confirming, exploring, is_overruled }
    }

    /// `left` is what remains of the workload's time, of which it has at least `seconds` in all.
    fn next(&self, rounds: &Rounds<'_>, left: f64, seconds: f64) -> Option<PlannedStep> {
        let default_us = self.ranking.default_us();
        let step_seconds =
            default_us.map_or(self.training.compute_time().as_secs_f64(), |micros| micros / 1e6);
        let repeats_in = |seconds: f64| seconds / (2.0 * step_seconds.max(1e-6));
        let confirmations = MIN_CONFIRMATIONS * (1 + usize::from(self.incumbent.is_some()));
        let reserved =
            (repeats_in(seconds) * CONFIRMING_SHARE).max(confirmations as f64 * (MIN_CONFIRMING + WARM_UP));
        if self.trials.iter().all(|one| one.trial.purpose == Purpose::ScreenStep)
            && let Some((round, flows, trials_left)) = rounds.next(&self.trials)
        {
            let room = repeats_in(left) - reserved;
            // Until a step has been timed, its cost is only a guess.
            let most = if default_us.is_some() { 9.0 } else { 2.0 };
            let repeats = (room / trials_left as f64 - WARM_UP).clamp(1.0, most);
            if room >= repeats + WARM_UP || default_us.is_none() {
                return Some(PlannedStep { purpose: Purpose::ScreenStep, round, flows, repeats });
            }
        }
        let incumbent = self.incumbent.clone().filter(|flows| !self.evidence(flows).is_overruled);
        let contender = self
            .ranking
            .contender()
            .filter(|flows| Some(flows) != self.incumbent.as_ref() && self.evidence(flows).holds());
        let done = |flows: &Vec<Flow>| self.evidence(flows).trials();
        let rivals = Vec::from_iter(incumbent.into_iter().chain(contender));
        let open: usize = rivals.iter().map(|flows| MIN_CONFIRMATIONS.saturating_sub(done(flows))).sum();
        let (flows, room) = (rivals.into_iter().min_by_key(done)?, repeats_in(left) / open as f64);
        // Launches eat into the reserve, so a small overrun is allowed. A large one would take the next workload's time.
        let can_finish = open > 0 && 2.0 * room >= MIN_CONFIRMING + WARM_UP;
        let repeats = (room - WARM_UP).clamp(MIN_CONFIRMING, 31.0);
        can_finish.then_some(PlannedStep { purpose: Purpose::ConfirmStep, round: 0, flows, repeats })
    }

    fn result(&self, is_screened: bool) -> WorkloadResult {
        let judged = |flows: Vec<Flow>| (self.evidence(&flows), flows);
        let is_confirmed = |own: &Evidence| own.trials() >= MIN_CONFIRMATIONS && own.holds();
        let incumbent = self.incumbent.clone().map(judged).filter(|(own, _)| !own.refutes());
        let contender = self.ranking.contender().map(judged);
        let beats_incumbent = |own: &Evidence| incumbent.as_ref().is_none_or(|(theirs, _)| own.beats(theirs));
        let winner = contender.as_ref().filter(|(own, _)| is_confirmed(own) && beats_incumbent(own));
        let winner = winner
            .or(incumbent.as_ref().filter(|(own, _)| is_confirmed(own)))
            .map(|(_, flows)| flows.clone());
        let may_gain = |(own, _): &(Evidence, _)| own.speedup().is_none_or(|speedup| speedup > MIN_GAIN);
        let verdict = match winner {
            Some(_) => Verdict::Tuned,
            None if is_screened && incumbent.is_none() && !contender.as_ref().is_some_and(may_gain) => {
                Verdict::Default
            }
            None => Verdict::Undecided,
        };
        let proof = winner.iter().flat_map(|flows| self.trials_of(flows, Purpose::ConfirmStep));
        let (training, proof) = (self.training, Vec::from_iter(proof.filter_map(pairs).flatten()));
        let speedup = median(speedups(&proof));
        let with_default = |flow: Flow| Flow {
            bucket_bytes: training.default_buckets(flow.collective).map(|sizes| sizes[1]),
            ..flow
        };
        WorkloadResult {
            name: training.name.clone(),
            parallelism: training.parallelism,
            framework: training.framework,
            nodes: training.group.nodes,
            ranks: training.group.ranks,
            verdict,
            default: training.default_flows().into_iter().map(with_default).collect(),
            // A winner's time is set beside the default's from the same runs.
            default_us: median(proof.iter().map(|pair| pair.default_us)).or(self.ranking.default_us()),
            compute_us: training.compute_time().as_micros() as f64,
            tuned_us: median(proof.iter().map(|pair| pair.candidate_us)),
            speedup,
            speedup_interval: speedup.map(|_| bounds(&speedups(&proof), 0.025, Some(self.ranking.spread()))),
            points: Ranking::new(&self.trials).points(),
            failures: self.trials.iter().filter_map(|one| failure(one)).collect(),
            winner,
        }
    }
}

fn failure(Finished { trial, outcome }: &Finished) -> Option<String> {
    let Outcome::Failed { error } = outcome else { return None };
    Some(format!("{trial} failed: {error}"))
}

/// A step mixes the sweep's rules with its own settings, so a wrong one casts doubt on them all.
fn check_faults(trials: &[&Finished]) -> Result<(), String> {
    match (trials, trials.last()) {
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
    Buckets {
        parallelism: training.parallelism,
        datatype: training.datatype,
        bytes: size(false),
        gather_bytes: size(true),
        rules: flows.iter().filter_map(rule).collect(),
        speedup: result.speedup.map(round_speedup),
        speedup_interval: result.speedup_interval.map(|interval| interval.map(round_speedup)),
    }
}

/// The inverse of [`buckets`].
fn flows(training: &Training, buckets: &Buckets) -> Vec<Flow> {
    let flow = |Flow { collective, .. }| Flow {
        collective,
        bucket_bytes: if collective == Collective::AllGather { buckets.gather_bytes } else { buckets.bytes },
        candidate: buckets.rules.iter().find(|rule| rule.collective == collective).map(Rule::candidate),
    };
    training.default_flows().into_iter().map(flow).collect()
}
