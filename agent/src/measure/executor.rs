//! The interface between the harness and a backend.

use std::ops::Range;
use std::time::Duration;

use ringtune_api::{Group, Offer};
use ringtune_core::{Backend, Candidate, Collective, Profile, Setting};
use ringtune_engine::Communicator;

use super::layout::CallLayout;
use super::replay::StepReplay;
use crate::Error;

/// One of a rank's two buffers. Each is as long as the whole buffer of a call.
#[derive(Clone, Copy)]
pub(crate) enum CallBuffer {
    Input,
    Output,
}

/// How the calls of one measurement run.
#[derive(Clone, Copy)]
pub(crate) struct CallOptions {
    /// Without one, what the backend would choose.
    pub(crate) candidate: Option<Candidate>,
    /// In place, the output buffer is the input too.
    pub(crate) in_place: bool,
}

impl CallOptions {
    pub(super) fn input(self) -> CallBuffer {
        if self.in_place { CallBuffer::Output } else { CallBuffer::Input }
    }

    pub(super) fn can_be_in_place(collective: Collective) -> bool {
        collective != Collective::SendRecv
    }
}

/// What a rank writes before each fresh call.
///
/// A job computes its data just before it sends it. A buffer that is sent again untouched is still in its readers'
/// caches, which flatters some settings and some libraries.
pub(crate) struct Rewrite {
    pub(super) buffer: CallBuffer,
    pub(super) range: Range<usize>,
    pub(super) period: Vec<u8>,
    /// What it reads of the output after each call. Lines that no one read could stay in the cache of a peer that writes them.
    pub(super) result: Range<usize>,
}

impl Rewrite {
    /// Makes `calls` fresh calls with `time_one`, and returns the sum of their times.
    pub(crate) fn before_each<E: Executor + ?Sized>(
        &self,
        executor: &mut E,
        control: &mut Communicator,
        calls: u32,
        mut time_one: impl FnMut(&mut E, &mut Communicator) -> Result<Duration, Error>,
    ) -> Result<Duration, Error> {
        let mut total = Duration::ZERO;
        for call in 0..calls {
            executor.fill(self.buffer, self.range.clone(), &self.period)?;
            line_up(control)?;
            // The last rank into a barrier is the first out of it. One more on every other call evens out who starts late.
            if call % 2 == 1 {
                control.barrier()?;
            }
            total += time_one(executor, control)?;
            // A rank that went on to its next input could take a shared core from one that is still timed.
            control.barrier()?;
            if executor.reads_cheaply(self.result.len()) {
                executor.read_output(self.result.clone(), &mut |_, piece| {
                    std::hint::black_box(piece.iter().step_by(64).fold(0_u8, |all, byte| all ^ byte));
                })?;
            }
        }
        Ok(total)
    }
}

/// What a backend provides to be measured: two buffers, and calls on them.
///
/// The harness does all checking and timing through this trait, so that is the same for every backend. `control` is
/// the host's communicator, on which ranks synchronise and combine their results.
pub(crate) trait Executor {
    fn backend(&self) -> Backend;

    /// The profile that the engine is applying.
    fn profile<'a>(&'a self, _control: &'a Communicator) -> Option<&'a Profile> {
        None
    }

    /// What a call would run with, if that is known before it runs.
    fn candidate_for(&self, _control: &Communicator, _: Collective, _bytes: u64) -> Option<Candidate> {
        None
    }

    /// Makes the calls that follow run in `group`, with buffers of at least `bytes`.
    fn prepare(&mut self, group: Group, bytes: usize) -> Result<(), Error>;

    /// Repeats `period` all through `range`.
    fn fill(&mut self, buffer: CallBuffer, range: Range<usize>, period: &[u8]) -> Result<(), Error>;

    /// Shows `range` of the output, in pieces of whole elements, each with its place in the range.
    fn read_output(&mut self, range: Range<usize>, show: &mut dyn FnMut(usize, &[u8])) -> Result<(), Error>;

    /// Makes `calls` calls back to back, and returns the time that they took.
    fn time(
        &mut self,
        control: &mut Communicator,
        layout: &CallLayout,
        options: CallOptions,
        calls: u32,
    ) -> Result<Duration, Error>;

    /// As [`Self::time`], but each call is timed alone, after `rewrite` and [`line_up`].
    fn time_fresh(
        &mut self,
        control: &mut Communicator,
        layout: &CallLayout,
        options: CallOptions,
        calls: u32,
        rewrite: &Rewrite,
    ) -> Result<Duration, Error> {
        rewrite
            .before_each(self, control, calls, |executor, control| executor.time(control, layout, options, 1))
    }

    /// Makes the buffers of the next [`Self::prepare`] shared ones, or ordinary ones again.
    fn use_shared_buffers(&mut self, is_asked: bool) -> Result<(), Error> {
        match is_asked {
            true => Err(Error::Rank(format!("{} has no shared buffers", self.backend()))),
            false => Ok(()),
        }
    }

    /// Runs a step, from when [`line_up`] lets all ranks go, and returns the time that it took.
    fn time_step(&mut self, control: &mut Communicator, replay: &StepReplay<'_>) -> Result<Duration, Error>;

    /// Makes one call, and returns what it ran with: the same on every rank.
    fn observe(
        &mut self,
        control: &mut Communicator,
        layout: &CallLayout,
        options: CallOptions,
    ) -> Result<Setting, Error>;

    /// What the backend offered for the last call that was observed, which was of this collective.
    fn offer(&self, _: Collective) -> Result<Offer, Error> {
        Err(Error::Rank(format!("{} has nothing to survey", self.backend())))
    }

    /// Whether an output of `bytes` is cheap enough to read again after each timed run.
    fn reads_cheaply(&self, _bytes: usize) -> bool {
        true
    }
}

/// Releases all ranks at the same moment. One barrier is not enough: a rank that slept in it leaves it late.
pub(crate) fn line_up(control: &mut Communicator) -> Result<(), Error> {
    control.barrier()?;
    Ok(control.barrier()?)
}
