//! The communicator for host memory: connecting, splitting, and the path that every blocking call takes.

use std::fmt;
use std::time::Duration;

use ringtune_core::{Backend, Candidate, Collective, DataType};
use ringtune_telemetry::Tracking;

use crate::average::averages_integers;
use crate::call::{CheckedCall, check_exchange};
use crate::communicator_core::{CommunicatorCore, core_methods};
use crate::control::Membership;
use crate::executor::{CallKey, Execution, RECEIVING, RecentCalls, SCRATCH_BYTES};
use crate::options::{check_rank_and_count, check_timeout};
use crate::pages::Pages;
use crate::split::Parent;
use crate::transport::Connections;
use crate::waiter::Waiter;
use crate::{Buffers, Call, Element, Error, Job, Options, SharedBuffer, UniqueId, numa};

/// One rank's end of a group of processes.
///
/// All ranks must make the same collective calls in the same order. A call returns when this
/// rank's buffers are final; if it fails, its output holds nothing of use. Drop the communicator
/// before the process exits, so that the peers can tell an orderly end from a crash.
pub struct Communicator {
    pub(crate) core: CommunicatorCore,
    pub(crate) connections: Connections,
    pub(crate) waiter: Waiter,
    pub(crate) scratch: Pages,
    recent: Box<RecentCalls>,
}

impl Communicator {
    /// Joins the job that `RANK`, `WORLD_SIZE`, `MASTER_ADDR` and `MASTER_PORT` describe, with
    /// [`Options::from_env`].
    pub fn from_env() -> Result<Self, Error> {
        Self::join(&Job::from_env()?, &Options::from_env()?)
    }

    /// Joins `job`, and returns when all of its ranks have.
    pub fn join(job: &Job, options: &Options) -> Result<Self, Error> {
        Self::start(job.rank, job.ranks, options, || Membership::by_job(job, options))
    }

    /// Becomes `rank` of the `ranks` that hold `id`, and returns when all have connected.
    pub fn connect(id: &UniqueId, rank: u32, ranks: u32, options: &Options) -> Result<Self, Error> {
        Self::start(rank, ranks, options, || Membership::by_id(id, rank, ranks, options))
    }

    fn start(
        rank: u32,
        ranks: u32,
        options: &Options,
        rendezvous: impl FnOnce() -> Result<Membership, Error>,
    ) -> Result<Self, Error> {
        check_rank_and_count(["rank", "ranks"], rank, ranks)?;
        options.check()?;
        options.numa.map_or(Ok(()), numa::bind)?;
        Self::new(CommunicatorCore::connect(
            rendezvous()?,
            Backend::Cpu,
            options.profiles[..].into(),
            options.timeout,
        )?)
    }

    pub(crate) fn new((core, connections): (CommunicatorCore, Connections)) -> Result<Self, Error> {
        let waiter = Waiter::new(core.roster.members[core.rank as usize].crowded);
        Ok(Self {
            core,
            connections,
            waiter,
            scratch: Pages::private(SCRATCH_BYTES)?,
            recent: Box::default(),
        })
    }

    /// Divides the ranks, which must all call this, into a communicator for each `color`. A rank without one gets none.
    ///
    /// Ranks are numbered in order of `key`, and then of their rank here. Each new communicator has connections of
    /// its own, fails on its own, and takes the profile for its own shape. Its errors name global ranks.
    pub fn split(&mut self, color: Option<u32>, key: u32) -> Result<Option<Self>, Error> {
        self.connect_color(color, key, self.connections.timeout)?.map(Self::new).transpose()
    }

    core_methods!();

    /// The work that this rank has done by RDMA so far.
    #[doc(hidden)]
    pub fn rdma_counts(&self) -> crate::RdmaCounts {
        self.connections.rdma_counts()
    }

    /// The name of the node that `rank` runs on, if there is such a rank.
    #[doc(hidden)]
    pub fn node_of(&self, rank: u32) -> Option<&str> {
        Some(&self.core.roster.members.get(rank as usize)?.node)
    }

    /// Runs `collective` with `candidate` at every size, or with `None`, chooses by size again.
    /// Every rank must do the same.
    pub fn force(&mut self, collective: Collective, candidate: Option<Candidate>) -> Result<(), Error> {
        *self.recent = RecentCalls::default();
        self.core.planner.force(collective, candidate)
    }

    /// A buffer of `length` zeros that this host's other ranks reach without a copy. It involves no other rank.
    pub fn allocate<T: Element>(&self, length: usize) -> Result<SharedBuffer<T>, Error> {
        SharedBuffer::zeroed(length)
    }

    /// Sets how long later calls may go without progress.
    pub fn set_timeout(&mut self, timeout: Duration) -> Result<(), Error> {
        self.connections.timeout = check_timeout("timeout", timeout)?;
        Ok(())
    }

    /// Runs a collective on bytes, for a caller that learns the element type at run time.
    pub fn run(&mut self, call: Call, buffers: Buffers<'_>) -> Result<(), Error> {
        if averages_integers(call) {
            return self.group(|group| _ = group.run(call, buffers));
        }
        let checked = self.core.check_call(call, buffers.into())?;
        let index = self.prepare(call.collective as usize, &checked)?;
        // SAFETY: `buffers` stays borrowed until this returns.
        unsafe { self.execute([(index, checked)]) }
    }

    /// Sends, receives, or does both at once.
    pub(crate) fn exchange(
        &mut self,
        datatype: DataType,
        outgoing: Option<(&[u8], u32)>,
        incoming: Option<(&mut [u8], u32)>,
    ) -> Result<(), Error> {
        let outgoing = outgoing.map(|(data, to)| ((data.as_ptr().cast_mut(), data.len()), to));
        let incoming = incoming.map(|(data, from)| ((data.as_mut_ptr(), data.len()), from));
        let [send, receive] = check_exchange(datatype, outgoing, incoming, self.rank(), self.ranks())?;
        let mut prepare = |kind, checked| self.prepare(kind, &checked).map(|index| (index, checked));
        let send = send.map(|checked| prepare(Collective::SendRecv as usize, checked)).transpose()?;
        let receive = receive.map(|checked| prepare(RECEIVING, checked)).transpose()?;
        // SAFETY: a sender's program only reads the input, and a receiver's only writes the output.
        // Both stay borrowed until this returns, and neither program uses scratch memory.
        unsafe {
            match (send, receive) {
                (Some(send), Some(receive)) => self.execute([send, receive]),
                (Some(one), None) | (None, Some(one)) => self.execute([one]),
                (None, None) => Ok(()),
            }
        }
    }

    /// Makes sure that this call is among the recent ones of its `kind`, and returns its index.
    #[inline(always)]
    fn prepare(&mut self, kind: usize, checked: &CheckedCall) -> Result<usize, Error> {
        self.core.check_before([checked])?;
        let index = self.recent.prepare(kind, &mut self.core.planner, CallKey::of(checked))?;
        self.core.last_setting = Some(self.recent.get(index).setting());
        Ok(index)
    }

    /// Runs the calls side by side. Each comes with the index at which it is prepared.
    ///
    /// # Safety
    /// Their memory must stay valid meanwhile, and at most one may use scratch memory.
    #[inline]
    unsafe fn execute<const N: usize>(&mut self, calls: [(usize, CheckedCall); N]) -> Result<(), Error> {
        let mut tickets = [None; N];
        if self.core.recorder().is_some() {
            for (ticket, (index, checked)) in tickets.iter_mut().zip(&calls) {
                let setting = Some(self.recent.get(*index).setting());
                *ticket = self.core.record(checked, setting, Tracking::Blocking);
            }
        }
        let mut executions = calls.map(
            #[inline(always)]
            |(index, CheckedCall { number, operands, .. })| {
                let prepared = self.recent.get(index);
                // SAFETY: the caller vouches for the operands and the scratch memory.
                unsafe { Execution::new(prepared, number, operands, &self.scratch) }
            },
        );
        self.waiter.finish(&mut executions, &mut self.connections)?;
        executions.iter().for_each(|execution| execution.end(&mut self.connections));
        if let Some(recorder) = self.core.recorder() {
            tickets.into_iter().flatten().for_each(|ticket| recorder.finish(ticket));
        }
        Ok(())
    }
}

impl Parent for Communicator {
    fn core(&self) -> &CommunicatorCore {
        &self.core
    }

    fn gather_bytes(&mut self, shares: &mut [u8]) -> Result<(), Error> {
        self.all_gather_in_place(shares)
    }
}

impl fmt::Debug for Communicator {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Communicator(rank {} of {})", self.rank(), self.ranks())
    }
}
