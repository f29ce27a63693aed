//! The typed calls.

use bytemuck::{cast_slice, cast_slice_mut};
use ringtune_core::Collective::{self, *};
use ringtune_core::ReduceOp;

use crate::{Buffers, Call, Communicator, Element, Error};

pub(crate) fn call<T: Element>(collective: Collective) -> Call {
    Call::new(collective, T::DATATYPE)
}

pub(crate) fn separate<'a, T: Element>(input: &'a [T], output: &'a mut [T]) -> Buffers<'a> {
    Buffers::Separate(cast_slice(input), cast_slice_mut(output))
}

pub(crate) fn in_place<T: Element>(data: &mut [T]) -> Buffers<'_> {
    Buffers::InPlace(cast_slice_mut(data))
}

/// A *share* is one of as many equal, consecutive parts of a buffer as there are ranks.
impl Communicator {
    /// Gives every rank the reduction of all inputs, with the same bits on each.
    pub fn all_reduce<T: Element>(
        &mut self,
        input: &[T],
        output: &mut [T],
        op: ReduceOp,
    ) -> Result<(), Error> {
        self.run(call::<T>(AllReduce).op(op), separate(input, output))
    }

    /// Replaces `data` with its reduction over all ranks.
    pub fn all_reduce_in_place<T: Element>(&mut self, data: &mut [T], op: ReduceOp) -> Result<(), Error> {
        self.run(call::<T>(AllReduce).op(op), in_place(data))
    }

    /// Gives rank `r` share `r` of the reduction of all inputs. `output` is one share long.
    pub fn reduce_scatter<T: Element>(
        &mut self,
        input: &[T],
        output: &mut [T],
        op: ReduceOp,
    ) -> Result<(), Error> {
        self.run(call::<T>(ReduceScatter).op(op), separate(input, output))
    }

    /// Replaces this rank's share of `data` with its reduction, and returns that share.
    pub fn reduce_scatter_in_place<'a, T: Element>(
        &mut self,
        data: &'a mut [T],
        op: ReduceOp,
    ) -> Result<&'a mut [T], Error> {
        self.run(call::<T>(ReduceScatter).op(op), in_place(data))?;
        let share = data.len() / self.ranks() as usize;
        Ok(&mut data[self.rank() as usize * share..][..share])
    }

    /// Fills share `r` of every output with rank `r`'s input.
    pub fn all_gather<T: Element>(&mut self, input: &[T], output: &mut [T]) -> Result<(), Error> {
        self.run(call::<T>(AllGather), separate(input, output))
    }

    /// Fills each share `r` of `data` with what rank `r` holds there.
    pub fn all_gather_in_place<T: Element>(&mut self, data: &mut [T]) -> Result<(), Error> {
        self.run(call::<T>(AllGather), in_place(data))
    }

    /// Copies the root's input to every output. Other ranks' inputs are ignored, and may be empty.
    pub fn broadcast<T: Element>(&mut self, input: &[T], output: &mut [T], root: u32) -> Result<(), Error> {
        self.run(call::<T>(Broadcast).root(root), separate(input, output))
    }

    /// Replaces `data` with the root's.
    pub fn broadcast_in_place<T: Element>(&mut self, data: &mut [T], root: u32) -> Result<(), Error> {
        self.run(call::<T>(Broadcast).root(root), in_place(data))
    }

    /// Gives the root the reduction of all inputs. Other ranks' outputs are left alone, and may be empty.
    pub fn reduce<T: Element>(
        &mut self,
        input: &[T],
        output: &mut [T],
        op: ReduceOp,
        root: u32,
    ) -> Result<(), Error> {
        self.run(call::<T>(Reduce).op(op).root(root), separate(input, output))
    }

    /// Replaces the root's `data` with its reduction over all ranks.
    pub fn reduce_in_place<T: Element>(
        &mut self,
        data: &mut [T],
        op: ReduceOp,
        root: u32,
    ) -> Result<(), Error> {
        self.run(call::<T>(Reduce).op(op).root(root), in_place(data))
    }

    /// Fills share `r` of the output with this rank's share of rank `r`'s input.
    pub fn all_to_all<T: Element>(&mut self, input: &[T], output: &mut [T]) -> Result<(), Error> {
        self.run(call::<T>(AllToAll), separate(input, output))
    }

    /// Swaps each share `r` of `data` for what rank `r` holds in this rank's share.
    pub fn all_to_all_in_place<T: Element>(&mut self, data: &mut [T]) -> Result<(), Error> {
        self.run(call::<T>(AllToAll), in_place(data))
    }

    /// Returns once every rank has called it.
    pub fn barrier(&mut self) -> Result<(), Error> {
        self.run(call::<u8>(Barrier), Buffers::InPlace(&mut []))
    }

    /// Sends `data` to a rank that receives as many elements. Messages between two ranks keep
    /// their order. It may wait for the receiver, so ranks that swap data need [`Self::send_recv`].
    pub fn send<T: Element>(&mut self, data: &[T], to: u32) -> Result<(), Error> {
        self.exchange(T::DATATYPE, Some((cast_slice(data), to)), None)
    }

    /// Fills `data` with the next message from a rank.
    pub fn recv<T: Element>(&mut self, data: &mut [T], from: u32) -> Result<(), Error> {
        self.exchange(T::DATATYPE, None, Some((cast_slice_mut(data), from)))
    }

    /// Sends and receives at once, so that a ring of ranks cannot deadlock.
    pub fn send_recv<T: Element>(
        &mut self,
        input: &[T],
        to: u32,
        output: &mut [T],
        from: u32,
    ) -> Result<(), Error> {
        self.exchange(T::DATATYPE, Some((cast_slice(input), to)), Some((cast_slice_mut(output), from)))
    }
}
