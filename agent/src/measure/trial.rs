//! One rank's part of a trial.

use ringtune_api::{Outcome, Purpose, Timing, Trial};
use ringtune_core::{Candidate, DataType};
use ringtune_engine::{Call, Communicator};

use super::exercise::Exercise;
use super::{Way, Workbench};
use crate::Error;

/// The candidate or the default, with what has been seen of it.
struct Side {
    way: Way,
    calls: u32,
    wrong: u64,
    timing: Timing,
}

impl Side {
    fn warm_up(
        exercise: &mut Exercise<'_>,
        candidate: Option<Candidate>,
        trial: &Trial,
    ) -> Result<Self, Error> {
        let way = Way { candidate, in_place: false };
        // Times are out of place, but a rule applies to calls in place too.
        let mut wrong_in_place = 0;
        if Way::can_be_in_place(trial.collective) {
            (wrong_in_place, _) = exercise.check(Way { in_place: true, ..way })?;
        }
        let (wrong, observed) = exercise.check(way)?;
        let calls = exercise.calibrate(way, trial.sample_micros.into())?;
        Ok(Self {
            way,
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

    fn sample(&mut self, exercise: &mut Exercise<'_>) -> Result<(), Error> {
        self.wrong += exercise.check(self.way)?.0;
        self.timing.samples_us.push(exercise.time(self.way, self.calls)?);
        self.wrong += exercise.check_again(self.way)?;
        Ok(())
    }
}

impl Workbench {
    /// Checks and times the candidate in turns with the default.
    pub(crate) fn run_trial(&mut self, trial: &Trial, datatype: DataType) -> Result<Outcome, Error> {
        if trial.purpose == Purpose::Probe {
            return Ok(Outcome::Linked { matrix: super::links::measure(&mut self.control, trial.round)? });
        }
        let exercise =
            &mut self.exercise(trial.group, Call::new(trial.collective, datatype), trial.bytes.0)?;
        if trial.purpose == Purpose::Survey {
            return Ok(match exercise.check(Way { candidate: None, in_place: false })? {
                (0, _) => Outcome::Offered { offer: exercise.executor.offer(trial.collective)? },
                (default, _) => Outcome::Wrong { candidate: 0, default },
            });
        }
        let mut candidate = Side::warm_up(exercise, trial.candidate, trial)?;
        if trial.alone {
            let (wrong, observed) = exercise.check(Way { candidate: None, in_place: false })?;
            (0..trial.repeats).try_for_each(|_| candidate.sample(exercise))?;
            let timing = Timing { observed, samples_us: Vec::new() };
            return Ok(Side::outcome(
                candidate,
                Side { way: Way { candidate: None, in_place: false }, calls: 0, wrong, timing },
            ));
        }
        let mut default = Side::warm_up(exercise, None, trial)?;
        for repeat in 0..trial.repeats {
            // Going first in turns cancels drift, and whatever one side leaves in the caches.
            let mut sides = [&mut candidate, &mut default];
            sides.rotate_left(repeat as usize % 2);
            sides.into_iter().try_for_each(|side| side.sample(exercise))?;
        }
        Ok(Side::outcome(candidate, default))
    }

    /// Checks and times what this process does unsteered, taking each sample after `await_turn`.
    pub(crate) fn run_side(
        &mut self,
        trial: &Trial,
        datatype: DataType,
        await_turn: impl Fn(&mut Communicator) -> Result<(), Error>,
    ) -> Result<Outcome, Error> {
        let exercise =
            &mut self.exercise(trial.group, Call::new(trial.collective, datatype), trial.bytes.0)?;
        let mut side = Side::warm_up(exercise, None, trial)?;
        for _ in 0..trial.repeats {
            await_turn(exercise.control)?;
            side.sample(exercise)?;
        }
        Ok(match side.wrong {
            0 => Outcome::Measured { candidate: side.timing.clone(), default: side.timing },
            wrong => Outcome::Wrong { candidate: wrong, default: 0 },
        })
    }
}
