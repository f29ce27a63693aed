//! The communicator: connecting, settings, and the path that every call takes.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use ringtune_core::{Backend, Candidate, Collective, DataType, Profile, Setting, Shape, Transport};

use crate::average::averages_integers;
use crate::call::{Extents, Leg, Operands, check_exchange};
use crate::control::{Admission, Alarm, Control, Ticket};
use crate::executor::{Execution, Prepared, Request, SCRATCH_BYTES};
use crate::options::{check_place, check_timeout};
use crate::pages::Pages;
use crate::planner::{Planner, shape_of};
use crate::transport::Links;
use crate::waiter::Waiter;
use crate::{Buffers, Call, Error, ErrorKind, Job, Options, UniqueId, numa};

const RECEIVING: usize = Collective::ALL.len();

/// One rank's end of a group of processes.
///
/// All ranks must make the same collective calls in the same order. A call returns when this
/// rank's buffers are final; if it fails, its output holds nothing of use. Drop the communicator
/// before the process exits, so that the peers can tell an orderly end from a crash.
pub struct Communicator {
    pub(crate) links: Links,
    planner: Planner,
    /// What a split communicator chooses from.
    profiles: Arc<[Profile]>,
    pub(crate) waiter: Waiter,
    pub(crate) scratch: Pages,
    /// The latest call of each collective, then the latest Recv. A job's next one is often the same.
    prepared: [Option<Prepared>; RECEIVING + 1],
    /// The number of collective calls so far.
    pub(crate) calls: u64,
    pub(crate) last_setting: Option<Setting>,
}

/// Ends a communicator's calls from another thread.
#[derive(Clone)]
pub struct AbortHandle {
    pub(crate) rank: u32,
    pub(crate) global_rank: u32,
    pub(crate) alarm: Arc<Alarm>,
}

impl fmt::Debug for AbortHandle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "AbortHandle(rank {})", self.rank)
    }
}

impl AbortHandle {
    /// Fails the current call and all later ones, on every rank.
    pub fn abort(&self) {
        let message = format!("rank {} aborted the communicator", self.global_rank);
        self.alarm.raise(Error::new(ErrorKind::Aborted, message).with_culprit(self.rank, self.global_rank));
    }
}

impl Communicator {
    /// Joins the job that `RANK`, `WORLD_SIZE`, `MASTER_ADDR` and `MASTER_PORT` describe, with
    /// [`Options::from_env`].
    pub fn from_env() -> Result<Self, Error> {
        Self::join(&Job::from_env()?, &Options::from_env()?)
    }

    /// Joins `job`, and returns when all of its ranks have.
    pub fn join(job: &Job, options: &Options) -> Result<Self, Error> {
        check_place(["rank", "ranks"], job.rank, job.ranks)?;
        options.check()?;
        options.numa.map_or(Ok(()), numa::bind)?;
        Self::start(Admission::by_job(job, options)?, options.profiles[..].into(), options.timeout)
    }

    /// Becomes `rank` of the `ranks` that hold `id`, and returns when all have connected.
    pub fn connect(id: &UniqueId, rank: u32, ranks: u32, options: &Options) -> Result<Self, Error> {
        check_place(["rank", "ranks"], rank, ranks)?;
        options.check()?;
        options.numa.map_or(Ok(()), numa::bind)?;
        Self::start(Admission::by_id(id, rank, ranks, options)?, options.profiles[..].into(), options.timeout)
    }

    fn start(admission: Admission, profiles: Arc<[Profile]>, timeout: Duration) -> Result<Self, Error> {
        let planner = Planner::new(Backend::Cpu, admission.rank, &admission.roster, &profiles)?;
        let digest = planner.profile().map(Profile::content_digest);
        Ok(Self { profiles, ..Self::start_with(admission, planner, digest, timeout)? })
    }

    fn start_with(
        admission: Admission,
        planner: Planner,
        digest: Option<String>,
        timeout: Duration,
    ) -> Result<Self, Error> {
        let waiter = Waiter::new(admission.roster.members[admission.rank as usize].crowded);
        let scratch = Pages::private(SCRATCH_BYTES)?;
        let links = Links::new(Control::start(admission, digest, timeout)?, timeout);
        Ok(Self {
            links,
            planner,
            profiles: Arc::default(),
            waiter,
            scratch,
            prepared: Default::default(),
            calls: 0,
            last_setting: None,
        })
    }

    /// Another communicator of the same ranks, and a planner for `backend`, whose profile they all hold.
    #[cfg(feature = "cuda")]
    pub(crate) fn duplicate(
        &mut self,
        backend: Backend,
        options: &Options,
    ) -> Result<(Self, Planner), Error> {
        options.check()?;
        let (rank, admission) = (self.rank(), self.admit_sibling(&Vec::from_iter(0..self.ranks()))?);
        let admission = admission.expect("this rank is among all ranks");
        let own = Planner::new(Backend::Cpu, rank, &admission.roster, &[])?;
        let planner = Planner::new(backend, rank, &admission.roster, &options.profiles)?;
        let digest = planner.profile().map(Profile::content_digest);
        Ok((Self::start_with(admission, own, digest, options.timeout)?, planner))
    }

    /// Divides the ranks, which must all call this, into a communicator for each `color`. A rank without one gets none.
    ///
    /// Ranks are numbered in order of `key`, and then of their rank here. Each new communicator has connections of
    /// its own, fails on its own, and takes the profile for its own shape. Its errors name global ranks.
    pub fn split(&mut self, color: Option<u32>, key: u32) -> Result<Option<Self>, Error> {
        let own = [color.map_or(0, |color| u64::from(color) + 1), key.into()];
        let mut wishes = vec![own; self.ranks() as usize];
        self.all_gather_in_place(wishes.as_flattened_mut())?;
        let mut members = Vec::from_iter(
            (0..self.ranks()).filter(|rank| color.is_some() && wishes[*rank as usize][0] == own[0]),
        );
        members.sort_by_key(|rank| wishes[*rank as usize][1]);
        let admitted = self.admit_sibling(&members)?;
        let start = |admission: Admission| Self::start(admission, self.profiles.clone(), self.links.timeout);
        admitted.map(start).transpose()
    }

    /// All ranks must call this. One that is not among its `members` gets nothing.
    fn admit_sibling(&mut self, members: &[u32]) -> Result<Option<Admission>, Error> {
        // The others would wait for this rank's ticket in vain.
        let (ticket, listeners) =
            self.links.control.listen_anew().map_err(|error| self.links.control.alarm().raise(error))?;
        let mut tickets: Vec<Ticket> = vec![ticket; self.ranks() as usize];
        self.all_gather_in_place(tickets.as_flattened_mut())?;
        Ok(self.links.control.admit_sibling(members, &tickets, listeners))
    }

    /// This rank, from 0.
    pub fn rank(&self) -> u32 {
        self.links.control.rank()
    }

    /// The number of ranks.
    pub fn ranks(&self) -> u32 {
        self.links.control.roster().ranks()
    }

    /// The name of the node that `rank` runs on, if there is such a rank.
    #[doc(hidden)]
    pub fn node_of(&self, rank: u32) -> Option<&str> {
        Some(&self.links.control.roster().members.get(rank as usize)?.node)
    }

    /// The shape that a profile must have to apply.
    pub fn shape(&self) -> Shape {
        shape_of(self.links.control.roster())
    }

    /// `Shm` or `Tcp` if every pair of ranks uses that, and `Auto` for a mix.
    pub fn transport(&self) -> Transport {
        self.links.control.roster().transport_in_use()
    }

    /// The profile in use, if one of the given ones fits the job.
    pub fn profile(&self) -> Option<&Profile> {
        self.planner.profile()
    }

    /// What `collective` would run with on a whole buffer of `bytes`: the forced candidate, else
    /// the profile's rule, else the default.
    pub fn candidate_for(&self, collective: Collective, bytes: u64) -> Candidate {
        self.planner.candidate(collective, bytes)
    }

    /// Runs `collective` with `candidate` at every size, or with `None`, chooses by size again.
    /// Every rank must do the same.
    pub fn force(&mut self, collective: Collective, candidate: Option<Candidate>) -> Result<(), Error> {
        self.prepared = Default::default();
        self.planner.force(collective, candidate)
    }

    /// What the latest call really ran with.
    pub fn last_setting(&self) -> Option<Setting> {
        self.last_setting
    }

    /// Sets how long later calls may go without progress.
    pub fn set_timeout(&mut self, timeout: Duration) -> Result<(), Error> {
        self.links.timeout = check_timeout("timeout", timeout)?;
        Ok(())
    }

    /// A handle that can end this communicator's calls.
    pub fn abort_handle(&self) -> AbortHandle {
        let control = &self.links.control;
        AbortHandle { rank: self.rank(), global_rank: control.global_rank(), alarm: control.alarm().clone() }
    }

    /// Runs a collective on bytes, for a caller that learns the element type at run time.
    pub fn run(&mut self, call: Call, buffers: Buffers<'_>) -> Result<(), Error> {
        if averages_integers(call) {
            return self.group(|group| _ = group.run(call, buffers));
        }
        // A refused call counts too. If only this rank skips it, the next one must not pair up
        // with what the others are still in.
        self.calls += 1;
        let call = call.normalised();
        let operands = Extents::from(buffers).check(call, self.rank(), self.ranks())?;
        let place = call.collective as usize;
        self.prepare(place, Request { call, receiver: 0, bytes: operands.bytes })?;
        // SAFETY: the operands were checked, and `buffers` stays borrowed until this returns.
        unsafe { self.execute(self.calls, [(place, operands)]) }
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
        let mut prepare = |place, (call, receiver, operands): Leg| {
            self.prepare(place, Request { call, receiver, bytes: operands.bytes }).map(|()| (place, operands))
        };
        let send = send.map(|leg| prepare(Collective::SendRecv as usize, leg)).transpose()?;
        let receive = receive.map(|leg| prepare(RECEIVING, leg)).transpose()?;
        // SAFETY: a sender's program only reads the input, and a receiver's only writes the output.
        // Both stay borrowed until this returns, and neither program uses scratch memory.
        unsafe {
            match (send, receive) {
                (Some(send), Some(receive)) => self.execute(0, [send, receive]),
                (Some(leg), None) | (None, Some(leg)) => self.execute(0, [leg]),
                (None, None) => Ok(()),
            }
        }
    }

    pub(crate) fn prepared_for(&mut self, request: Request) -> Result<Prepared, Error> {
        let (plan, partition) = self.planner.plan(request.call, request.receiver, request.bytes)?;
        Ok(Prepared::new(request, plan, partition, self.ranks(), self.transport()))
    }

    #[inline(never)]
    fn prepare_anew(&mut self, place: usize, request: Request) -> Result<(), Error> {
        self.prepared[place] = Some(self.prepared_for(request)?);
        Ok(())
    }

    #[inline(always)]
    fn prepare(&mut self, place: usize, request: Request) -> Result<(), Error> {
        self.links.control.check()?;
        if self.prepared[place].as_ref().is_none_or(|prepared| prepared.request != request) {
            self.prepare_anew(place, request)?;
        }
        self.last_setting = self.prepared[place].as_ref().map(Prepared::setting);
        Ok(())
    }

    /// Runs what is prepared at each place, all together.
    ///
    /// # Safety
    /// The operands must hold what this rank's programs touch, and at most one may use scratch memory.
    #[inline]
    unsafe fn execute<const N: usize>(
        &mut self,
        number: u64,
        legs: [(usize, Operands); N],
    ) -> Result<(), Error> {
        let mut executions = legs.map(
            #[inline(always)]
            |(place, operands)| {
                let prepared = self.prepared[place].as_ref().expect("a call is prepared before it runs");
                // SAFETY: the caller vouches for the operands and the scratch memory.
                unsafe { Execution::new(prepared, number, operands, &self.scratch) }
            },
        );
        self.waiter
            .finish(&mut executions, &mut self.links)
            .map_err(|error| self.links.control.alarm().raise(error))
    }
}

impl fmt::Debug for Communicator {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Communicator(rank {} of {})", self.rank(), self.ranks())
    }
}
