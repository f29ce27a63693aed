//! A sweep's life, as a pure function of what can be seen.
//!
//! ```text
//! Queued -> Starting -> Running -> Succeeded or Failed
//!   ^          |           |
//!   +---- BackingOff <-----+      (and Suspended, from any of them)
//! ```

use std::time::Duration;

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use ringtune_api::{Finding, Phase as TunerPhase, SweepSpec, SweepStatus, describe_speedup};

use super::health;
use crate::conditions::{self, Moment, StatusNote};
use crate::pods::diagnosis::{self, AttemptEnd};
use crate::resources::{ResourcePhase, Sweep, SweepState};
use crate::{Error, names, timing};

/// How often the tuner and the pods of an attempt are looked at.
const WATCH_EVERY: Duration = Duration::from_secs(2);
/// With more attempts than this, each is looked at less often. A change to its Job is still seen at once.
const MAX_WATCHED_CLOSELY: u32 = 10;
const WAIT_EVERY: Duration = Duration::from_secs(10);

pub(super) enum TunerView {
    Known(Box<SweepStatus>),
    Absent,
    Unavailable(String),
}

/// All that one reconcile has read about a sweep, from Kubernetes and the tuner. [`decide`] looks at nothing else.
pub(super) struct SweepObservation {
    pub(super) moment: Moment,
    /// The sweep's Jobs, of any attempt.
    pub(super) jobs: Vec<Job>,
    /// The current Job's pods.
    pub(super) pods: Vec<Pod>,
    /// Why the current Job could not create a pod.
    pub(super) refusal: Option<String>,
    /// A pod that waits for the devices that its pods have claimed.
    pub(super) blocked: Option<String>,
    pub(super) tuner: TunerView,
    /// The sweep or check that this one must wait for.
    pub(super) ahead: Option<String>,
    /// The number of sweeps that have a Job.
    pub(super) attempts_under_way: usize,
}

impl SweepObservation {
    pub(super) fn before_any_attempt(moment: Moment, ahead: Option<String>) -> Self {
        let tuner = TunerView::Absent;
        Self {
            moment,
            jobs: Vec::new(),
            pods: Vec::new(),
            refusal: None,
            blocked: None,
            tuner,
            ahead,
            attempts_under_way: 0,
        }
    }
}

/// What a reconcile is to do: the status to store, the Events to record, and any Job to create.
///
/// [`decide`] builds it and the controller applies it. Any Job but the one that `state` names is to be deleted.
pub(super) struct SweepDecision {
    pub(super) state: SweepState,
    pub(super) events: Vec<StatusNote>,
    /// The current attempt's Job is to be created, for this spec.
    pub(super) launch: Option<SweepSpec>,
    pub(super) revisit: Option<Duration>,
    moment: Moment,
}

pub(super) fn decide(sweep: &Sweep, seen: &SweepObservation) -> SweepDecision {
    let mut next = SweepDecision::unchanged(sweep, seen.moment);
    if let TunerView::Known(status) = &seen.tuner {
        next.follow(status);
    }
    match sweep.read_spec() {
        _ if next.state.phase.has_ended() => {}
        Err(invalid) => next.enter(ResourcePhase::Failed, StatusNote::warning("InvalidSpec", invalid)),
        Ok(spec) if spec.suspend => {
            next.enter(ResourcePhase::Suspended, StatusNote::normal("Suspended", "spec.suspend is true"))
        }
        Ok(spec) if next.state.job.is_some() => next.watch(spec, seen),
        Ok(spec) => next.admit(sweep, &spec, seen),
    }
    if let TunerView::Known(status) = &seen.tuner
        && let Some(findings) = &status.findings
    {
        next.show_health(findings);
    }
    next
}

impl SweepDecision {
    pub(super) fn unchanged(sweep: &Sweep, moment: Moment) -> Self {
        let state = sweep.status.clone().unwrap_or_default();
        Self { state, events: Vec::new(), launch: None, revisit: Some(WAIT_EVERY), moment }
    }

    pub(super) fn launch_failed(&mut self, error: &Error) {
        let phase = if error.is_permanent() { ResourcePhase::Failed } else { self.state.phase };
        self.enter(phase, StatusNote::warning("CannotLaunch", error));
    }

    pub(super) fn enter(&mut self, phase: ResourcePhase, notice: StatusNote) {
        let Self { state, moment, .. } = self;
        let mut set = |kind, holds| conditions::set(&mut state.conditions, kind, holds, &notice, *moment);
        let is_new = set("Running", phase == ResourcePhase::Running);
        if phase.has_ended() {
            set("Complete", phase == ResourcePhase::Succeeded);
            set("Failed", phase == ResourcePhase::Failed);
            (state.completion_time, self.revisit) = (Some(Time(moment.now)), None);
        } else {
            let unfinished = StatusNote::normal("InProgress", "the sweep has not ended");
            conditions::set(&mut state.conditions, "Complete", false, &unfinished, *moment);
        }
        if !matches!(phase, ResourcePhase::Queued | ResourcePhase::Starting | ResourcePhase::Running) {
            (state.job, state.attempt_start_time) = (None, None);
        }
        state.retry_time = None;
        if std::mem::replace(&mut state.phase, phase) != phase || is_new {
            self.events.push(notice);
        }
    }

    fn show_health(&mut self, findings: &[Finding]) {
        let notice = health::notice(findings);
        if conditions::set(&mut self.state.conditions, "Healthy", findings.is_empty(), &notice, self.moment) {
            self.events.push(notice);
        }
    }

    /// Copies the tuner's view into the status. It is right even if the pods are gone.
    fn follow(&mut self, status: &SweepStatus) {
        let state = &mut self.state;
        if status.trials > state.trials {
            state.failed_attempts = 0;
        }
        state.trials = status.trials;
        state.progress = status.stage.map(|stage| format!("{}%", (stage.progress * 100.0) as u32));
        match (status.phase, status.revision) {
            (TunerPhase::Succeeded, Some(revision)) => {
                let gain = status.gain();
                state.revision = Some(revision);
                state.best_gain = Some(format!("{}x", describe_speedup(gain.best().unwrap_or(1.0))));
                let (cluster, faster, sizes) = (&status.spec.cluster, gain.faster, status.results.len());
                let waits =
                    if status.spec.require_approval { "; jobs get it after `ringtune approve`" } else { "" };
                let message = format!(
                    "published revision {revision} of cluster {cluster}; {faster} of {sizes} sizes are faster{waits}"
                );
                let held =
                    status.describe_holds().map(|reasons| StatusNote::warning("HeldForApproval", reasons));
                self.enter(
                    ResourcePhase::Succeeded,
                    held.unwrap_or(StatusNote::normal("Published", message)),
                );
            }
            (TunerPhase::Failed, _) => {
                self.enter(
                    ResourcePhase::Failed,
                    StatusNote::warning("SweepFailed", status.message.as_deref().unwrap_or_default()),
                );
            }
            _ => {}
        }
    }

    /// Starts an attempt, unless the sweep must wait.
    fn admit(&mut self, sweep: &Sweep, spec: &SweepSpec, seen: &SweepObservation) {
        let now = seen.moment.now;
        if let Some(Time(retry)) = self.state.retry_time.clone().filter(|retry| retry.0 > now) {
            return self.revisit = Some(retry.duration_since(now).unsigned_abs());
        }
        let attempts_at_tuner = match &seen.tuner {
            TunerView::Unavailable(error) => {
                return self.enter(ResourcePhase::Queued, StatusNote::warning("TunerUnavailable", error));
            }
            TunerView::Known(status) => status.attempt,
            TunerView::Absent => 0,
        };
        if let (Some(other), None) = (&seen.ahead, &spec.queue_name) {
            return self.enter(
                ResourcePhase::Queued,
                StatusNote::normal("Queued", format!("behind {other}, which wants the same nodes")),
            );
        }
        let attempt = self.state.attempt.max(attempts_at_tuner).saturating_add(1);
        match &spec.queue_name {
            Some(queue) => self.enter(ResourcePhase::Queued, waiting_for_kueue(queue)),
            None => self.enter(ResourcePhase::Starting, starting(attempt, spec)),
        }
        self.state.attempt = attempt;
        self.state.job = Some(names::job(sweep, attempt));
        self.state.attempt_start_time = Some(Time(now));
        self.revisit = Some(Duration::ZERO);
    }

    /// Follows the attempt under way.
    fn watch(&mut self, spec: SweepSpec, seen: &SweepObservation) {
        let pause = WATCH_EVERY.max(WATCH_EVERY * seen.attempts_under_way as u32 / MAX_WATCHED_CLOSELY);
        self.revisit = Some(pause);
        let (attempt, was_running) = (self.state.attempt, self.state.phase == ResourcePhase::Running);
        let job = seen.jobs.iter().find(|job| job.metadata.name == self.state.job);
        let runs = match &seen.tuner {
            TunerView::Known(status)
                if status.attempt > attempt
                    || (status.attempt == attempt && status.phase == TunerPhase::Suspended) =>
            {
                let message = "the sweep was suspended or resumed at the tuner; use spec.suspend for that";
                return self.back_off(&spec, StatusNote::warning("StoppedAtTuner", message));
            }
            TunerView::Known(status) => status.attempt == attempt && status.phase == TunerPhase::Running,
            TunerView::Unavailable(_) => was_running,
            TunerView::Absent => false,
        };
        let Some(job) = job else {
            if runs || was_running {
                return self.back_off(&spec, StatusNote::warning("JobDeleted", "its Job was deleted"));
            }
            if self.is_late(&spec, None) {
                let last = self.state.conditions.iter().find(|condition| condition.type_ == "Running");
                return self
                    .time_out(&spec, &last.map(|condition| condition.message.clone()).unwrap_or_default());
            }
            return self.launch = Some(spec);
        };
        let is_held = job.spec.as_ref().and_then(|spec| spec.suspend) == Some(true);
        let made_room = || seen.blocked.as_deref().map(diagnosis::making_room).map(AttemptEnd::Retryable);
        match (diagnosis::ending(job, &seen.pods).or_else(made_room), &seen.tuner) {
            _ if is_held && (runs || was_running) => {
                self.back_off(
                    &spec,
                    StatusNote::warning("Preempted", "its Job was suspended, as Kueue does to make room"),
                );
            }
            _ if is_held => {
                self.enter(
                    ResourcePhase::Queued,
                    waiting_for_kueue(spec.queue_name.as_deref().unwrap_or("default")),
                );
                self.revisit = Some(pause.max(WAIT_EVERY));
            }
            (Some(AttemptEnd::Permanent(notice)), _) => self.enter(ResourcePhase::Failed, notice),
            (Some(AttemptEnd::Retryable(notice)), _) => self.back_off(&spec, notice),
            (None, TunerView::Unavailable(error)) if runs => {
                self.enter(ResourcePhase::Running, StatusNote::warning("TunerUnavailable", error))
            }
            (None, _) if runs => self.enter(
                ResourcePhase::Running,
                StatusNote::normal("Measuring", format!("attempt {attempt} is running trials")),
            ),
            (None, tuner) => {
                let obstacle = match tuner {
                    TunerView::Unavailable(error) => Some(StatusNote::warning("TunerUnavailable", error)),
                    _ => diagnosis::obstacle(&seen.pods, seen.refusal.as_deref(), spec.nodes),
                };
                // Time in Kueue's queue does not count.
                if self.state.phase != ResourcePhase::Queued && self.is_late(&spec, Some(job)) {
                    let silent = || diagnosis::stragglers(&seen.pods, spec.nodes);
                    return self.time_out(&spec, &obstacle.map_or_else(silent, |notice| notice.message));
                }
                self.enter(ResourcePhase::Starting, obstacle.unwrap_or_else(|| starting(attempt, &spec)));
            }
        }
    }

    fn is_late(&self, spec: &SweepSpec, job: Option<&Job>) -> bool {
        let job_start = job.and_then(|job| job.status.as_ref()?.start_time.as_ref());
        let start = job_start.or(self.state.attempt_start_time.as_ref());
        start.is_some_and(|start| {
            self.moment.now.duration_since(start.0).as_secs() >= spec.start_timeout_seconds.into()
        })
    }

    fn time_out(&mut self, spec: &SweepSpec, cause: &str) {
        let message = format!("its pods did not all start within {}s: {cause}", spec.start_timeout_seconds);
        self.back_off(spec, StatusNote::warning("StartTimeout", message));
    }

    /// Ends the attempt, and with it all of its pods.
    fn back_off(&mut self, spec: &SweepSpec, cause: StatusNote) {
        let (attempt, earlier) = (self.state.attempt, self.state.failed_attempts);
        let cause_text = cause.message.trim_end_matches(['.', ' ']);
        self.state.failed_attempts += 1;
        if earlier >= spec.backoff_limit {
            let message = format!(
                "gave up after {} attempt(s) in a row; the last ended because {cause_text}",
                earlier + 1
            );
            return self.enter(ResourcePhase::Failed, StatusNote::warning("BackoffLimitExceeded", message));
        }
        let pause = timing::backoff(earlier);
        let message = format!(
            "attempt {attempt} ended because {cause_text}; its pods are freed, and the next comes in {}s",
            pause.as_secs()
        );
        self.enter(ResourcePhase::BackingOff, StatusNote::warning(cause.reason, message));
        (self.state.retry_time, self.revisit) = (Some(Time(self.moment.now + pause)), Some(pause));
    }
}

fn starting(attempt: u32, spec: &SweepSpec) -> StatusNote {
    StatusNote::normal("Starting", format!("attempt {attempt} is starting {} pod(s)", spec.nodes))
}

fn waiting_for_kueue(queue: &str) -> StatusNote {
    StatusNote::normal("WaitingForKueue", format!("Kueue has yet to admit its Job from the queue {queue}"))
}
