//! Several calls that are submitted as one.

use std::marker::PhantomData;

use bytemuck::{cast_slice, cast_slice_mut};
use ringtune_core::Collective::*;
use ringtune_core::{DataType, ReduceOp};
use ringtune_telemetry::Tracking;

use crate::call::{Extent, Extents, GroupOp};
use crate::collectives::{call, in_place, separate};
use crate::pending_ops::PendingOps;
use crate::{Buffers, Call, Communicator, Element, Error};

/// Calls that progress together, so that none has to end before another can.
///
/// Collectives run in the order that they were added, and so do the messages from one rank to another. Apart from
/// that, ranks may add their calls in any order. A Send to this rank itself pairs up with a Recv in the same group.
/// If any call is refused, none runs.
pub struct Group<'a> {
    pub(crate) operations: Vec<GroupOp>,
    borrows: PhantomData<&'a mut [u8]>,
}

impl Communicator {
    /// Runs the calls that `fill` adds, and returns when all have ended.
    ///
    /// ```no_run
    /// # let mut communicator = ringtune_engine::Communicator::from_env()?;
    /// let (own, mut left, mut right) = ([1.0_f32; 8], [0.0_f32; 8], [0.0_f32; 8]);
    /// communicator.group(|group| {
    ///     group.recv(&mut left, 0).recv(&mut right, 2).send(&own, 0).send(&own, 2);
    /// })?;
    /// # Ok::<(), ringtune_engine::Error>(())
    /// ```
    pub fn group<'a>(&mut self, fill: impl FnOnce(&mut Group<'a>)) -> Result<(), Error> {
        let mut ops = PendingOps::default();
        // SAFETY: the buffers are borrowed for longer than `ops` lives.
        unsafe {
            ops.submit(&mut self.core, &self.scratch, Group::filled(fill).operations, Tracking::Blocking, ())
        }?;
        self.waiter.finish(&mut ops, &mut self.connections)
    }
}

/// Each does what [the blocking call](Communicator) of its name does. [`Group::run`] takes the rest.
impl<'a> Group<'a> {
    pub(crate) fn filled(fill: impl FnOnce(&mut Self)) -> Self {
        let mut group = Self { operations: Vec::new(), borrows: PhantomData };
        fill(&mut group);
        group
    }

    fn add(&mut self, operation: GroupOp) -> &mut Self {
        self.operations.push(operation);
        self
    }

    /// Adds any collective.
    pub fn run(&mut self, call: Call, buffers: Buffers<'a>) -> &mut Self {
        self.add(GroupOp::Collective(call, buffers.into()))
    }

    /// Adds an AllReduce.
    pub fn all_reduce<T: Element>(&mut self, input: &'a [T], output: &'a mut [T], op: ReduceOp) -> &mut Self {
        self.run(call::<T>(AllReduce).op(op), separate(input, output))
    }

    /// Adds an AllReduce in place.
    pub fn all_reduce_in_place<T: Element>(&mut self, data: &'a mut [T], op: ReduceOp) -> &mut Self {
        self.run(call::<T>(AllReduce).op(op), in_place(data))
    }

    /// Adds a ReduceScatter.
    pub fn reduce_scatter<T: Element>(
        &mut self,
        input: &'a [T],
        output: &'a mut [T],
        op: ReduceOp,
    ) -> &mut Self {
        self.run(call::<T>(ReduceScatter).op(op), separate(input, output))
    }

    /// Adds an AllGather.
    pub fn all_gather<T: Element>(&mut self, input: &'a [T], output: &'a mut [T]) -> &mut Self {
        self.run(call::<T>(AllGather), separate(input, output))
    }

    /// Adds an AllToAll.
    pub fn all_to_all<T: Element>(&mut self, input: &'a [T], output: &'a mut [T]) -> &mut Self {
        self.run(call::<T>(AllToAll), separate(input, output))
    }

    /// Adds a Broadcast in place.
    pub fn broadcast_in_place<T: Element>(&mut self, data: &'a mut [T], root: u32) -> &mut Self {
        self.run(call::<T>(Broadcast).root(root), in_place(data))
    }

    /// Adds a Send.
    pub fn send<T: Element>(&mut self, data: &'a [T], to: u32) -> &mut Self {
        // SAFETY: it is borrowed for as long as the group.
        unsafe { self.send_raw(T::DATATYPE, cast_slice::<T, u8>(data), to) }
    }

    /// Adds a Recv.
    pub fn recv<T: Element>(&mut self, data: &'a mut [T], from: u32) -> &mut Self {
        // SAFETY: it is borrowed for as long as the group.
        unsafe { self.recv_raw(T::DATATYPE, cast_slice_mut::<T, u8>(data), from) }
    }

    /// Adds a collective on memory that Rust does not own. Without an `input` it is in place.
    ///
    /// # Safety
    /// The two must not overlap, and must stay valid until the call has ended. Meanwhile, only this communicator's
    /// other collectives may use the output or write the input.
    pub unsafe fn run_raw(&mut self, call: Call, input: Option<*const [u8]>, output: *mut [u8]) -> &mut Self {
        let extents = match input {
            Some(input) => Extents::Separate(extent(input), extent(output)),
            None => Extents::InPlace(extent(output)),
        };
        self.add(GroupOp::Collective(call, extents))
    }

    /// Adds a Send of memory that Rust does not own.
    ///
    /// # Safety
    /// It must stay valid, and be written by nothing, until the call has ended.
    pub unsafe fn send_raw(&mut self, datatype: DataType, data: *const [u8], to: u32) -> &mut Self {
        self.add(GroupOp::Send(datatype, extent(data), to))
    }

    /// Adds a Recv into memory that Rust does not own.
    ///
    /// # Safety
    /// It must stay valid, and be used by nothing else, until the call has ended.
    pub unsafe fn recv_raw(&mut self, datatype: DataType, data: *mut [u8], from: u32) -> &mut Self {
        self.add(GroupOp::Recv(datatype, extent(data), from))
    }
}

fn extent(memory: *const [u8]) -> Extent {
    (memory.cast_mut().cast(), memory.len())
}
