//! The calls that are in flight on one communicator.
//!
//! Calls that use the same queues form a *track*, and run one after another. The first calls of all tracks run
//! side by side, so a Send that waits for its Recv holds up nothing else.

use std::collections::{BTreeMap, VecDeque};

use ringtune_core::Collective;

use crate::average::{WideBuffer, Widening};
use crate::call::{Leg, check_exchange};
use crate::executor::{Execution, Need, Prepared, Progress, Request};
use crate::group::Operation;
use crate::transport::{Links, Port, Stamp, first_lane};
use crate::waiter::Pending;
use crate::{Communicator, Error};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Track {
    Collectives,
    To(u32),
    From(u32),
}

impl Track {
    /// Whether what a socket at `port` has yet to take was sent on this track.
    fn has_sent_to(self, port: &Port) -> bool {
        match port.lane < first_lane(Collective::SendRecv) {
            true => self == Self::Collectives,
            false => self == Self::To(port.peer),
        }
    }
}

struct Flight {
    /// The number of its group.
    group: u64,
    execution: Execution<Prepared>,
    /// What an integer average runs on.
    wide: Option<WideBuffer>,
}

/// `T` is what the caller knows a group by.
pub(crate) struct Flights<T> {
    /// None is empty.
    tracks: BTreeMap<Track, VecDeque<Flight>>,
    /// With how many of its calls have yet to end.
    groups: BTreeMap<u64, (T, usize)>,
    admitted: u64,
    landed: Vec<T>,
}

// SAFETY: its addresses are those of operations, and of the scratch memory of the communicator that it moves with.
unsafe impl<T: Send> Send for Flights<T> {}

impl<T> Default for Flights<T> {
    fn default() -> Self {
        Self { tracks: BTreeMap::new(), groups: BTreeMap::new(), admitted: 0, landed: Vec::new() }
    }
}

impl<T> Flights<T> {
    /// Starts all of `operations`, or none.
    ///
    /// # Safety
    /// Their memory must stay valid until `tag` has landed or been abandoned. `communicator` must outlive the
    /// flights, and make no other call while there are any.
    pub(crate) unsafe fn admit(
        &mut self,
        communicator: &mut Communicator,
        operations: Vec<Operation>,
        tag: T,
    ) -> Result<(), Error> {
        // Refused calls count too, as blocking ones do.
        let mut number = communicator.calls;
        communicator.calls +=
            operations.iter().filter(|one| matches!(one, Operation::Collective(..))).count() as u64;
        communicator.links.control.check()?;
        let mut flights = Vec::with_capacity(operations.len());
        for (track, (call, receiver, operands)) in
            check(operations, communicator.rank(), communicator.ranks())?
        {
            let prepared = communicator.prepared_for(Request { call, receiver, bytes: operands.bytes })?;
            communicator.last_setting = Some(prepared.setting());
            number += u64::from(track == Track::Collectives);
            let stamped = if track == Track::Collectives { number } else { 0 };
            let mut wide =
                Widening::of(call, operands, communicator.rank(), communicator.ranks()).map(WideBuffer::new);
            let operands = wide.as_mut().map_or(operands, WideBuffer::operands);
            // SAFETY: the operands were checked, and only one track, one call at a time, uses the scratch memory.
            let execution = unsafe { Execution::new(prepared, stamped, operands, &communicator.scratch) };
            flights.push((track, Flight { group: self.admitted, execution, wide }));
        }
        match flights.len() {
            0 => self.landed.push(tag),
            calls => drop(self.groups.insert(self.admitted, (tag, calls))),
        }
        self.admitted += 1;
        flights
            .into_iter()
            .for_each(|(track, flight)| self.tracks.entry(track).or_default().push_back(flight));
        Ok(())
    }

    /// The groups that have ended since this was last asked.
    pub(crate) fn take_landed(&mut self) -> impl Iterator<Item = T> {
        self.landed.drain(..)
    }

    /// Gives up the groups that have not ended.
    pub(crate) fn abandon(&mut self) -> impl Iterator<Item = T> + use<T> {
        self.tracks.clear();
        std::mem::take(&mut self.groups).into_values().map(|(tag, _)| tag)
    }
}

impl<T> Pending for Flights<T> {
    fn advance(&mut self, links: &mut Links) -> Result<Progress, Error> {
        let mut has_moved = links.flush()?;
        for (track, flights) in &mut self.tracks {
            while let Some(Flight { group, execution, wide }) = flights.front_mut() {
                if let Some(wide) = wide {
                    // SAFETY: the caller of `admit` vouches for the input, and earlier collectives have ended.
                    unsafe { wide.load() };
                }
                let progress = execution.advance(links)?;
                has_moved |= progress == Progress::Moved;
                if progress != Progress::Done || links.backlogged().iter().any(|port| track.has_sent_to(port))
                {
                    break;
                }
                if let Some(wide) = wide {
                    // SAFETY: the caller of `admit` vouches for the output.
                    unsafe { wide.store(links.control.roster().ranks()) };
                }
                let (_, open) =
                    self.groups.get_mut(group).expect("a group stays until its last call has ended");
                *open -= 1;
                if *open == 0 {
                    self.landed.extend(self.groups.remove(group).map(|(tag, _)| tag));
                }
                flights.pop_front();
                has_moved = true;
            }
        }
        self.tracks.retain(|_, flights| !flights.is_empty());
        Ok(match (self.tracks.is_empty(), has_moved) {
            (true, _) => Progress::Done,
            (false, true) => Progress::Moved,
            (false, false) => Progress::Blocked,
        })
    }

    fn needs(&self) -> impl Iterator<Item = (Port, Need)> {
        self.tracks.values().filter_map(VecDeque::front).flat_map(|flight| flight.execution.needs())
    }

    fn stamp(&self) -> Stamp {
        self.tracks.values().find_map(VecDeque::front).expect("something is in flight").execution.stamp()
    }
}

fn check(operations: Vec<Operation>, rank: u32, ranks: u32) -> Result<Vec<(Track, Leg)>, Error> {
    let (mut legs, mut to_self, mut from_self) =
        (Vec::with_capacity(operations.len()), Vec::new(), Vec::new());
    let leg = |datatype, outgoing, incoming| {
        let [send, receive] = check_exchange(datatype, outgoing, incoming, rank, ranks)?;
        Ok::<_, Error>(send.or(receive).expect("one side was given"))
    };
    for operation in operations {
        match operation {
            Operation::Collective(call, extents) => {
                let call = call.normalised();
                legs.push((Track::Collectives, (call, 0, extents.check(call, rank, ranks)?)));
            }
            Operation::Send(datatype, data, to) if to == rank => to_self.push((datatype, data)),
            Operation::Recv(datatype, data, from) if from == rank => from_self.push((datatype, data)),
            Operation::Send(datatype, data, to) => {
                legs.push((Track::To(to), leg(datatype, Some((data, to)), None)?))
            }
            Operation::Recv(datatype, data, from) => {
                legs.push((Track::From(from), leg(datatype, None, Some((data, from)))?))
            }
        }
    }
    if !to_self
        .iter()
        .map(|(datatype, (_, bytes))| (datatype, bytes))
        .eq(from_self.iter().map(|(datatype, (_, bytes))| (datatype, bytes)))
    {
        return Err(Error::invalid(
            "group",
            "each Send to this rank itself needs a Recv of the same type and length",
        ));
    }
    for ((datatype, sent), (_, taken)) in to_self.into_iter().zip(from_self) {
        legs.push((Track::To(rank), leg(datatype, Some((sent, rank)), Some((taken, rank)))?));
    }
    Ok(legs)
}
