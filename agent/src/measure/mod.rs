//! Checked and timed calls, the same for every backend.

mod bench;
mod exercise;
mod links;
mod pattern;
mod replay;
mod trial;

use std::ops::Range;
use std::time::Duration;

pub use bench::{Row, RowRequest, Timed};
use exercise::Exercise;
pub(crate) use replay::Replay;
use ringtune_api::{Group, Offer};
use ringtune_core::{Backend, Candidate, Collective, Profile, Setting, Shape};
use ringtune_engine::{Call, Communicator};

use crate::cpu::HostExecutor;
use crate::{Error, JobFacts};

/// One of a rank's two buffers. Each is as long as the whole buffer of a call.
#[derive(Clone, Copy)]
pub(crate) enum Buffer {
    Input,
    Output,
}

/// How the calls of one measurement run.
#[derive(Clone, Copy)]
pub(crate) struct Way {
    /// Without one, what the backend would choose.
    pub(crate) candidate: Option<Candidate>,
    /// In place, the output buffer is the input too.
    pub(crate) in_place: bool,
}

impl Way {
    fn can_be_in_place(collective: Collective) -> bool {
        collective != Collective::SendRecv
    }
}

/// A call, and where its data lies.
pub(crate) struct Layout {
    pub(crate) call: Call,
    pub(crate) bytes: usize,
    /// The parts of the whole buffer that this rank gives and gets.
    pub(crate) given: Range<usize>,
    pub(crate) result: Range<usize>,
}

impl Layout {
    /// For the rank at `place` among `ranks`.
    fn new(call: Call, bytes: usize, place: u32, ranks: u32) -> Self {
        let share = bytes / ranks as usize;
        let own_share = place as usize * share..(place as usize + 1) * share;
        let part = |collective| if call.collective == collective { own_share.clone() } else { 0..bytes };
        Self { call, bytes, given: part(Collective::AllGather), result: part(Collective::ReduceScatter) }
    }

    /// As in nccl-tests, SendRecv shifts data one place around the ring: to the first, and from the second.
    pub(crate) fn neighbours(rank: u32, ranks: u32) -> (u32, u32) {
        ((rank + 1) % ranks, (rank + ranks - 1) % ranks)
    }
}

/// A backend's buffers and calls. Ranks agree on everything else through `control`.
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
    fn fill(&mut self, buffer: Buffer, range: Range<usize>, period: &[u8]) -> Result<(), Error>;

    /// Shows `range` of the output, in pieces of whole elements, each with its place in the range.
    fn read_output(&mut self, range: Range<usize>, show: &mut dyn FnMut(usize, &[u8])) -> Result<(), Error>;

    /// Makes `calls` calls back to back, and returns the time that they took.
    fn time(
        &mut self,
        control: &mut Communicator,
        layout: &Layout,
        way: Way,
        calls: u32,
    ) -> Result<Duration, Error>;

    /// Runs a step, from when [`line_up`] lets all ranks go, and returns the time that it took.
    fn time_step(&mut self, control: &mut Communicator, replay: &Replay<'_>) -> Result<Duration, Error>;

    /// Makes one call, and returns what it ran with: the same on every rank.
    fn observe(&mut self, control: &mut Communicator, layout: &Layout, way: Way) -> Result<Setting, Error>;

    /// What the backend offered for the last call that was observed, which was of this collective.
    fn offer(&self, _: Collective) -> Result<Offer, Error> {
        Err(Error::Rank(format!("{} has nothing to survey", self.backend())))
    }

    /// Whether an output of `bytes` is cheap enough to read again after each timed run.
    fn reads_cheaply(&self, _bytes: usize) -> bool {
        true
    }
}

/// Lets all ranks go on together. They leave the first barrier far apart if one had fallen asleep in it.
pub(crate) fn line_up(control: &mut Communicator) -> Result<(), Error> {
    control.barrier()?;
    Ok(control.barrier()?)
}

/// One rank's communicator and buffers.
pub struct Workbench {
    control: Communicator,
    executor: Box<dyn Executor>,
    has_replayed: bool,
}

impl Workbench {
    /// Measures the engine on `communicator`. Every rank of it must make the same measurements.
    pub fn new(communicator: Communicator) -> Self {
        Self::with(communicator, Box::<HostExecutor>::default())
    }

    pub(crate) fn with(control: Communicator, executor: Box<dyn Executor>) -> Self {
        Self { control, executor, has_replayed: false }
    }

    /// What the ranks found when they connected.
    pub fn facts(&self) -> JobFacts {
        let (control, backend) = (&self.control, self.executor.backend());
        JobFacts {
            shape: Shape { backend, ..control.shape() },
            transport: (backend != Backend::Nccl).then(|| control.transport()),
            profile: self.executor.profile(control).map(Profile::content_digest),
        }
    }

    pub(crate) fn control(&mut self) -> &mut Communicator {
        &mut self.control
    }

    fn exercise(&mut self, group: Group, call: Call, bytes: u64) -> Result<Exercise<'_>, Error> {
        self.executor.prepare(group, bytes as usize)?;
        Ok(Exercise::new(&mut self.control, &mut *self.executor, group, call, bytes as usize))
    }
}
