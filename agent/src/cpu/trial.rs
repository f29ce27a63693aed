//! One rank's part of a trial.

use std::time::Duration;

use ringtune_engine::{Call, DataType};
use ringtune_model::{Outcome, Timing, Trial};

use super::Workbench;
use super::exercise::{Exercise, Way};
use crate::Error;

/// The candidate or the default, with what has been seen of it.
struct Side {
    way: Way,
    calls: u32,
    wrong: u64,
    timing: Timing,
}

impl Side {
    fn warm_up(exercise: &mut Exercise<'_>, way: Way, trial: &Trial) -> Result<Self, Error> {
        let (wrong, observed) = exercise.check(way)?;
        let calls = exercise.calibrate(way, trial.sample_micros.into())?;
        Ok(Self { way, calls, wrong, timing: Timing { observed, samples_us: Vec::new() } })
    }

    fn sample(&mut self, exercise: &mut Exercise<'_>) -> Result<(), Error> {
        self.wrong += exercise.check(self.way)?.0;
        self.timing.samples_us.push(exercise.time(self.way, self.calls)?);
        self.wrong += exercise.count_wrong();
        Ok(())
    }
}

impl Workbench {
    /// Waits up to `patience` for the other ranks to be given their trial, then allows each call `stall`.
    pub(crate) fn line_up(&mut self, patience: Duration, stall: Duration) -> Result<(), Error> {
        self.communicator.set_timeout(patience)?;
        self.communicator.barrier()?;
        Ok(self.communicator.set_timeout(stall)?)
    }

    /// Checks and times the candidate in turns with the default.
    pub(crate) fn run_trial(&mut self, trial: &Trial, datatype: DataType) -> Result<Outcome, Error> {
        let exercise = &mut self.exercise(Call::new(trial.collective, datatype), trial.bytes.0)?;
        let way = Way { candidate: Some(trial.candidate), in_place: false };
        // Times are out of place, but a rule applies to calls in place too.
        let mut wrong_in_place = 0;
        if Way::can_be_in_place(trial.collective) {
            (wrong_in_place, _) = exercise.check(Way { in_place: true, ..way })?;
        }
        let mut candidate = Side::warm_up(exercise, way, trial)?;
        let mut default = Side::warm_up(exercise, Way { candidate: None, ..way }, trial)?;
        for repeat in 0..trial.repeats {
            // Going first in turns cancels drift, and whatever one side leaves in the caches.
            let mut sides = [&mut candidate, &mut default];
            sides.rotate_left(repeat as usize % 2);
            sides.into_iter().try_for_each(|side| side.sample(exercise))?;
        }
        Ok(match (candidate.wrong + wrong_in_place, default.wrong) {
            (0, 0) => Outcome::Measured { candidate: candidate.timing, default: default.timing },
            (candidate, default) => Outcome::Wrong { candidate, default },
        })
    }
}
