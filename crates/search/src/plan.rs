//! The trials that a stage wants to run.

use ringtune_api::{CollectiveTask, Finished, Outcome, Purpose, Task, Trial};
use ringtune_core::Profile;

use crate::history::{CallResult, Env, History, is_exploring};

/// A live sweep's samples are made so short that its budget holds about this many for each cell.
pub(crate) const SAMPLES_PER_CELL: f64 = 800.0;

/// How many samples of each side a trial takes.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Repeats {
    pub(crate) exploring: u32,
    /// The least. A small gain gets more.
    pub(crate) confirming: u32,
}

impl Repeats {
    pub(crate) fn new(samples_per_cell: f64) -> Self {
        Self {
            exploring: (samples_per_cell / 100.0).clamp(1.0, 5.0) as u32,
            confirming: (samples_per_cell / 15.0).clamp(1.0, 21.0) as u32,
        }
    }
}

/// The task to run now, what its processes need, and how many tasks its stage has left.
pub(crate) struct StagePlan {
    pub(crate) task: Task,
    pub(crate) remaining: usize,
    pub(crate) env: Env,
    pub(crate) profiles: Vec<Profile>,
}

impl StagePlan {
    /// The `tasks` come most urgent first.
    pub(crate) fn first(tasks: impl IntoIterator<Item = Task>, env: &Env) -> Option<Self> {
        let mut tasks = tasks.into_iter();
        Some(Self {
            task: tasks.next()?,
            remaining: 1 + tasks.count(),
            env: env.clone(),
            profiles: Vec::new(),
        })
    }

    pub(crate) fn new(tasks: &[CollectiveTask], env: &Env) -> Option<Self> {
        Self::first(tasks.iter().copied().map(Task::Collective), env)
    }

    pub(crate) fn into_trial(mut self, history: &History, sample_micros: u32) -> Trial {
        let launch = history
            .last
            .as_ref()
            .map_or(0, |last| last.trial.launch + u32::from(!self.can_follow(last, history)));
        if let Task::Collective(task) = &mut self.task {
            task.sample_micros = sample_micros;
        }
        Trial { number: history.len, launch, env: self.env, profiles: self.profiles, task: self.task }
    }

    /// Whether it can run in the processes of the `last` trial. Where memory lands and which cores ranks get can favour
    /// a setting for a process's whole life, so a second confirmation needs new processes.
    fn can_follow(&self, Finished { trial: last, outcome }: &Finished, history: &History) -> bool {
        let is_same_work = match (&last.task, &self.task) {
            (Task::LinkProbe { .. }, Task::LinkProbe { .. }) | (Task::Survey(_), Task::Survey(_)) => true,
            (Task::Collective(before), Task::Collective(next)) if is_exploring(next.purpose) => {
                is_exploring(before.purpose)
            }
            (Task::Collective(before), Task::Collective(next)) => {
                let is_repeat =
                    |one: &CallResult| (one.launch, one.task.candidate) == (last.launch, next.candidate);
                before.purpose == next.purpose && !history.at(next.call).any(|(_, one)| is_repeat(one))
            }
            (Task::Step(before), Task::Step(next)) => {
                next.purpose == Purpose::ScreenStep && before.step.workload == next.step.workload
            }
            _ => false,
        };
        let has_failed =
            matches!(outcome, Outcome::Wrong { .. } | Outcome::Failed { .. } | Outcome::NotRun { .. });
        is_same_work && !has_failed && (&last.env, &last.profiles) == (&self.env, &self.profiles)
    }
}
