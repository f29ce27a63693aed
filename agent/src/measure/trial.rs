//! One rank's part of a trial.

use ringtune_api::{Outcome, Purpose, Timing, Trial};
use ringtune_core::{Candidate, DataType};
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
        trial: &Trial,
    ) -> Result<Self, Error> {
        let options = CallOptions { candidate, in_place: false };
        // Times are out of place, but a rule applies to calls in place too.
        let mut wrong_in_place = 0;
        if CallOptions::can_be_in_place(trial.collective) {
            (wrong_in_place, _) = measurement.check(CallOptions { in_place: true, ..options })?;
        }
        let (wrong, observed) = measurement.check(options)?;
        let calls = measurement.calibrate(options, trial.sample_micros.into())?;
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
    /// Checks and times the candidate in turns with the default.
    pub(crate) fn run_trial(&mut self, trial: &Trial, datatype: DataType) -> Result<Outcome, Error> {
        if trial.purpose == Purpose::Probe {
            return Ok(Outcome::Linked { matrix: super::links::measure(&mut self.control, trial.round)? });
        }
        let measurement =
            &mut self.measurement(trial.group, Call::new(trial.collective, datatype), trial.bytes.0)?;
        if trial.purpose == Purpose::Survey {
            return Ok(match measurement.check(CallOptions { candidate: None, in_place: false })? {
                (0, _) => Outcome::Offered { offer: measurement.executor.offer(trial.collective)? },
                (default, _) => Outcome::Wrong { candidate: 0, default },
            });
        }
        let mut candidate = TrialSide::warm_up(measurement, trial.candidate, trial)?;
        if trial.alone {
            let (wrong, observed) = measurement.check(CallOptions { candidate: None, in_place: false })?;
            (0..trial.repeats).try_for_each(|_| candidate.sample(measurement))?;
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
        let mut default = TrialSide::warm_up(measurement, None, trial)?;
        for repeat in 0..trial.repeats {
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
        trial: &Trial,
        datatype: DataType,
        await_turn: impl Fn(&mut Communicator) -> Result<(), Error>,
    ) -> Result<Outcome, Error> {
        let measurement =
            &mut self.measurement(trial.group, Call::new(trial.collective, datatype), trial.bytes.0)?;
        let mut side = TrialSide::warm_up(measurement, None, trial)?;
        for _ in 0..trial.repeats {
            await_turn(measurement.control)?;
            side.sample(measurement)?;
        }
        Ok(match side.wrong {
            0 => Outcome::Measured { candidate: side.timing.clone(), default: side.timing },
            wrong => Outcome::Wrong { candidate: wrong, default: 0 },
        })
    }
}
