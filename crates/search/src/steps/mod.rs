//! The last stage of a sweep with workloads: each one's buckets and channels, judged by step time.
//!
//! Both sides of every trial run under the rules that the sweep is about to publish, so a gain here is the workload's
//! own. The published buckets are measured beside the contender, and stay unless they are beaten or refuted.

mod ranking;
mod rounds;

use ranking::{Ranking, pairs, speedups};
use ringtune_api::{
    CallSpec, Flow, Outcome, Purpose, Step, StepTask, Task, Training, Verdict, WORKLOAD_SHARE, WorkloadResult,
};
use ringtune_core::{Buckets, Collective, Rule, Size};
use rounds::Rounds;

use crate::conclusion::{Conclusion, describe_change};
use crate::context::SearchContext;
use crate::evidence::{Criteria, Evidence, MIN_CONFIRMATIONS};
use crate::exclusions::REFUTING_FAILURES;
use crate::history::StepResult;
use crate::plan::StagePlan;
use crate::statistics::{MIN_GAIN, bounds, median, round_speedup};
use crate::variables::has_gone_wrong;

/// The share of a workload's time that is kept for confirming.
const CONFIRMING_SHARE: f64 = 0.35;
/// What checking and warming up cost a trial, in repeats.
const WARM_UP: f64 = 1.5;
/// With fewer repeats, a setting could win every one and still fail the sign test.
const MIN_CONFIRMING: f64 = 5.0;

/// One workload and its trials.
struct WorkloadTrials<'a> {
    training: &'a Training,
    trials: Vec<&'a StepResult>,
    ranking: Ranking<'a>,
    /// Its published setting, unless that is the default.
    incumbent: Option<Vec<Flow>>,
    criteria: Criteria,
}

/// The next task. Once there is none, the workloads' results and buckets are added to the `conclusion`.
pub(crate) fn plan(
    context: &SearchContext<'_>,
    spent_seconds: f64,
    conclusion: &mut Conclusion,
) -> Result<Option<StagePlan>, String> {
    let SearchContext { spec, history, .. } = *context;
    let (trainings, budget) = (spec.trainings(), f64::from(spec.budget()));
    let incumbents = context.incumbents();
    let place = |training: &Training| incumbents.iter().position(|(group, _)| *group == training.group);
    let replayed = |training| {
        let published = place(training).and_then(|place| incumbents[place].1.buckets.get(&training.name));
        WorkloadTrials::new(context, training, published)
    };
    let workloads: Vec<_> = trainings.iter().map(replayed).collect();
    let latest = history.steps.last().map(|last| &last.task.step);
    let reached = latest.and_then(|step| trainings.iter().position(|one| one.name == step.workload));
    let seconds_each = budget * WORKLOAD_SHARE / trainings.len() as f64;
    for (index, workload) in workloads.iter().enumerate().skip(reached.unwrap_or(0)) {
        check_faults(&workload.trials)?;
        let left = budget - seconds_each * (trainings.len() - 1 - index) as f64 - spent_seconds;
        let rounds = Rounds::new(context, conclusion, workload.training);
        if let Some(next) = workload.next(&rounds, left, seconds_each).filter(|_| spent_seconds < budget) {
            let (env, profiles) = (conclusion.profiles[0].env.clone(), conclusion.profiles.clone());
            return Ok(Some(StagePlan { task: Task::Step(next), remaining: 1, env, profiles }));
        }
    }
    for workload in &workloads {
        let training = workload.training;
        let mut result =
            workload.result(Rounds::new(context, conclusion, training).has_screened(&workload.trials));
        if let Some(profile) = place(training).map(|place| &mut conclusion.profiles[place]) {
            result.nodes = profile.nodes;
            if result.verdict != Verdict::Undecided {
                profile.buckets.insert(training.name.clone(), buckets(training, &result));
            } else if workload.incumbent.as_ref().is_some_and(|flows| workload.evidence(flows).refutes()) {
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
        if let Some(change) =
            describe_change(old, new).filter(|_| !lost.is_empty() && !has_gone_wrong(history, &old.env))
        {
            conclusion.holds.push(format!("{change}, so it drops the buckets of {}", lost.join(", ")));
        }
    }
    Ok(None)
}

impl<'a> WorkloadTrials<'a> {
    fn new(context: &SearchContext<'a>, training: &'a Training, published: Option<&Buckets>) -> Self {
        let is_own = |one: &&StepResult| {
            one.task.step.workload == training.name && !matches!(one.outcome, Outcome::NotRun { .. })
        };
        let trials: Vec<_> = context.history.steps.iter().filter(is_own).collect();
        let published = published.filter(|buckets| buckets.parallelism == training.parallelism);
        let incumbent = published
            .map(|buckets| flows(training, buckets))
            .filter(|flows| *flows != training.default_flows());
        let criteria = Criteria::new(context.spec.workloads.len(), None);
        Self { training, ranking: Ranking::of_screening(&trials), trials, incumbent, criteria }
    }

    fn trials_of(&self, flows: &[Flow], purpose: Purpose) -> impl Iterator<Item = &'a StepResult> {
        self.trials
            .iter()
            .copied()
            .filter(move |one| one.task.purpose == purpose && one.task.step.flows == flows)
    }

    /// A trial that crashed, hung or was overruled has no speedups, and so proves no gain.
    fn evidence(&self, flows: &[Flow]) -> Evidence {
        let [confirming, exploring] = [Purpose::ConfirmStep, Purpose::ScreenStep].map(|purpose| {
            self.trials_of(flows, purpose).map(|one| speedups(&pairs(one).unwrap_or_default())).collect()
        });
        let is_overruled =
            self.trials_of(flows, Purpose::ConfirmStep).filter(|one| pairs(one).is_none()).count()
                >= REFUTING_FAILURES;
        Evidence { criteria: self.criteria, confirming, exploring, is_overruled }
    }

    /// `left` is what remains of the workload's time, of which it has at least `seconds` in all.
    fn next(&self, rounds: &Rounds<'_>, left: f64, seconds: f64) -> Option<StepTask> {
        let default_us = self.ranking.default_us();
        let step_seconds =
            default_us.map_or(self.training.compute_time().as_secs_f64(), |micros| micros / 1e6);
        let repeats_in = |seconds: f64| seconds / (2.0 * step_seconds.max(1e-6));
        let confirmations = MIN_CONFIRMATIONS * (1 + usize::from(self.incumbent.is_some()));
        let reserved =
            (repeats_in(seconds) * CONFIRMING_SHARE).max(confirmations as f64 * (MIN_CONFIRMING + WARM_UP));
        if self.trials.iter().all(|one| one.task.purpose == Purpose::ScreenStep)
            && let Some((round, flows, trials_left)) = rounds.next(&self.trials)
        {
            let room = repeats_in(left) - reserved;
            // Until a step has been timed, its cost is only a guess.
            let most = if default_us.is_some() { 9.0 } else { 2.0 };
            let repeats = (room / trials_left as f64 - WARM_UP).clamp(1.0, most);
            if room >= repeats + WARM_UP || default_us.is_none() {
                return Some(self.task(Purpose::ScreenStep, round, flows, repeats));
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
        can_finish.then(|| self.task(Purpose::ConfirmStep, 0, flows, repeats))
    }

    fn task(&self, purpose: Purpose, round: u32, flows: Vec<Flow>, repeats: f64) -> StepTask {
        let (group, bytes) = (self.training.group, self.training.typical_message(flows[0]));
        let typical_call = CallSpec { group, collective: flows[0].collective, bytes };
        let step = Step { workload: self.training.name.clone(), flows };
        StepTask { purpose, round, step, typical_call, repeats: repeats as u32 }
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
        // A winner's time is set beside the default's from the same runs.
        let default_us = median(proof.iter().map(|pair| pair.default_us)).or(self.ranking.default_us());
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
            default_us,
            compute_us: training.compute_time().as_micros() as f64,
            tuned_us: default_us.zip(speedup).map(|(default, speedup)| default / speedup),
            speedup,
            speedup_interval: speedup.map(|_| bounds(&speedups(&proof), 0.025, Some(self.ranking.spread()))),
            points: Ranking::new(&self.trials).points(),
            failures: self.trials.iter().filter_map(|one| failure(one)).collect(),
            winner,
        }
    }
}

fn failure(StepResult { task, outcome, .. }: &StepResult) -> Option<String> {
    let Outcome::Failed { error } = outcome else { return None };
    Some(format!("{} failed: {error}", task.step))
}

/// A step mixes the sweep's rules with its own settings, so a wrong one casts doubt on them all.
fn check_faults(trials: &[&StepResult]) -> Result<(), String> {
    match (trials, trials.last()) {
        (_, Some(StepResult { task, outcome: Outcome::Wrong { candidate, default }, .. })) => Err(format!(
            "{} gave {} wrong elements, so nothing is published",
            task.step,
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
