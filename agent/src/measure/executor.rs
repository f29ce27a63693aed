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
    pub(super) fn can_be_in_place(collective: Collective) -> bool {
        collective != Collective::SendRecv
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
