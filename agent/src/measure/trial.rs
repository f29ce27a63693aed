//! One rank's part of a trial.

use ringtune_api::{CallSpec, CollectiveTask, Outcome, Timing};
use ringtune_core::{Candidate, Collective, DataType};
use ringtune_engine::{Call, Communicator};

use super::measurement::CallUnderTest;
use super::{CallOptions, Harness};
use crate::Error;

/// The candidate or the default, with its results so far.
struct TrialSide {
    options: CallOptions,
    calls: u32,
    wrong: u64,
    timing: Timing,
}

impl TrialSide {
    fn warm_up(
        measurement: &mut CallUnderTest<'_>,
        candidate: Option<Candidate>,
        task: &CollectiveTask,
    ) -> Result<Self, Error> {
        let options = CallOptions { candidate, in_place: false };
        // Times are out of place, but a rule applies to calls in place too.
        let mut wrong_in_place = 0;
        // NCCL's AllToAll consists of sends and receives, which would race on one buffer.
        let would_race = task.call.collective == Collective::AllToAll
            && !measurement.executor.backend().capabilities().runs_schedules;
        if CallOptions::can_be_in_place(task.call.collective) && !would_race {
            (wrong_in_place, _) = measurement.check(CallOptions { in_place: true, ..options })?;
        }
        let (wrong, observed) = measurement.check(options)?;
        let calls = measurement.calibrate(options, task.sample_micros.into())?;
        Ok(Self {
            options,
            calls,
            wrong: wrong + wrong_in_place,
            timing: Timing { observed, samples_us: Vec::new() },
        })
    }

    fn outcome(candidate: Self, default: Self) -> Outcome {
        match (candidate.wrong, default.wrong) {
            (0, 0) => Outcome::Measured { candidate: candidate.timing, default: default.timing },
            (candidate, default) => Outcome::Wrong { candidate, default },
        }
    }

    fn sample(&mut self, measurement: &mut CallUnderTest<'_>) -> Result<(), Error> {
        self.wrong += measurement.check(self.options)?.0;
        self.timing.samples_us.push(measurement.time(self.options, self.calls)?);
        self.wrong += measurement.check_again(self.options)?;
        Ok(())
    }
}

impl Harness {
    pub(crate) fn probe_links(&mut self, round: u32) -> Result<Outcome, Error> {
        Ok(Outcome::Linked { matrix: super::links::measure(&mut self.control, round)? })
    }

    pub(crate) fn survey(&mut self, call: CallSpec, datatype: DataType) -> Result<Outcome, Error> {
        let measurement =
            &mut self.measurement(call.group, Call::new(call.collective, datatype), call.bytes)?;
        Ok(match measurement.check(CallOptions { candidate: None, in_place: false })? {
            (0, _) => Outcome::Offered { offer: measurement.executor.offer(call.collective)? },
            (default, _) => Outcome::Wrong { candidate: 0, default },
        })
    }

    /// Checks and times the candidate in turns with the default.
    pub(crate) fn run_collective(
        &mut self,
        task: &CollectiveTask,
        datatype: DataType,
    ) -> Result<Outcome, Error> {
        let CallSpec { group, collective, bytes } = task.call;
        let measurement = &mut self.measurement(group, Call::new(collective, datatype), bytes)?;
        let mut candidate = TrialSide::warm_up(measurement, task.candidate, task)?;
        if task.alone {
            let (wrong, observed) = measurement.check(CallOptions { candidate: None, in_place: false })?;
            (0..task.repeats).try_for_each(|_| candidate.sample(measurement))?;
            let timing = Timing { observed, samples_us: Vec::new() };
            return Ok(TrialSide::outcome(
                candidate,
                TrialSide {
                    options: CallOptions { candidate: None, in_place: false },
                    calls: 0,
                    wrong,
                    timing,
                },
            ));
        }
        let mut default = TrialSide::warm_up(measurement, None, task)?;
        for repeat in 0..task.repeats {
            // Going first in turns cancels drift, and whatever one side leaves in the caches.
            let mut sides = [&mut candidate, &mut default];
            sides.rotate_left(repeat as usize % 2);
            sides.into_iter().try_for_each(|side| side.sample(measurement))?;
        }
        Ok(TrialSide::outcome(candidate, default))
    }

    /// Checks and times the backend's own choice in this process, taking each sample after `await_turn`.
    pub(crate) fn run_side(
        &mut self,
        task: &CollectiveTask,
        datatype: DataType,
        await_turn: impl Fn(&mut Communicator) -> Result<(), Error>,
    ) -> Result<Outcome, Error> {
        let CallSpec { group, collective, bytes } = task.call;
        let measurement = &mut self.measurement(group, Call::new(collective, datatype), bytes)?;
        let mut side = TrialSide::warm_up(measurement, None, task)?;
        for _ in 0..task.repeats {
            await_turn(measurement.control)?;
            side.sample(measurement)?;
        }
        Ok(match side.wrong {
            0 => Outcome::Measured { candidate: side.timing.clone(), default: side.timing },
            wrong => Outcome::Wrong { candidate: wrong, default: 0 },
        })
    }
}
