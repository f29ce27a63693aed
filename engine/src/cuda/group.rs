//! Several calls that are submitted as one.

use std::marker::PhantomData;

use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut};
use ringtune_core::Collective::*;
use ringtune_core::{DataType, ReduceOp};

use super::communicator::Communicator;
use super::launcher::CallOrder;
use super::region::{DeviceBuffers, DeviceCall};
use super::slices::{Borrowed, read, write};
use crate::call::OpQueue;
use crate::collectives::call;
use crate::{Call, Element, Error};

/// A slice of any type. It is borrowed for a stream only once the group is whole, since that decides the stream.
trait AnySlice {
    fn borrow_for<'s>(&'s mut self, stream: &'s CudaStream) -> Borrowed<'s>;
}

struct InputSlice<'a, T, S>(&'a S, PhantomData<T>);
struct OutputSlice<'a, T, S>(&'a mut S, PhantomData<T>);

impl<T, S: DevicePtr<T>> AnySlice for InputSlice<'_, T, S> {
    fn borrow_for<'s>(&'s mut self, stream: &'s CudaStream) -> Borrowed<'s> {
        read(self.0, stream)
    }
}

impl<T, S: DevicePtrMut<T>> AnySlice for OutputSlice<'_, T, S> {
    fn borrow_for<'s>(&'s mut self, stream: &'s CudaStream) -> Borrowed<'s> {
        write(&mut *self.0, stream)
    }
}

fn read_only<'a, T: Element>(slice: &'a impl DevicePtr<T>) -> Box<dyn AnySlice + 'a> {
    Box::new(InputSlice(slice, PhantomData::<T>))
}

fn written<'a, T: Element>(slice: &'a mut impl DevicePtrMut<T>) -> Box<dyn AnySlice + 'a> {
    Box::new(OutputSlice(slice, PhantomData::<T>))
}

enum GroupEntry<'a> {
    Separate(Call, Box<dyn AnySlice + 'a>, Box<dyn AnySlice + 'a>),
    InPlace(Call, Box<dyn AnySlice + 'a>),
    Send(DataType, Box<dyn AnySlice + 'a>, u32),
    Recv(DataType, Box<dyn AnySlice + 'a>, u32),
    Raw(DeviceCall),
}

/// Calls on GPU memory that are started together.
///
/// Collectives run first, in the order that they were added. The messages then run side by side, as many as fit the GPU,
/// and those from one rank to another keep their order. So ranks may add their calls in any order, if each call's match is
/// in the peer's group too. A Send to this rank itself pairs up with a Recv in the same group. If any call is refused, none
/// runs.
pub struct Group<'a>(Vec<GroupEntry<'a>>);

impl Communicator {
    /// Starts the calls that `fill` adds. The stream gets past them once all have ended.
    pub fn group<'a>(&mut self, stream: &CudaStream, fill: impl FnOnce(&mut Group<'a>)) -> Result<(), Error> {
        Group::filled(fill).start(self, CallOrder::Total, stream)
    }
}

/// Each does what [the single call](Communicator) of its name does. [`Group::run`] and [`Group::run_in_place`] take the rest.
impl<'a> Group<'a> {
    pub(super) fn filled(fill: impl FnOnce(&mut Self)) -> Self {
        let mut group = Self(Vec::new());
        fill(&mut group);
        group
    }

    /// The queue of collectives if it has any, or else the first of its messages' queues.
    pub(super) fn first_queue(&self) -> OpQueue {
        let queues = self.0.iter().map(|entry| match *entry {
            GroupEntry::Send(_, _, to) | GroupEntry::Raw(DeviceCall::Send(_, _, to)) => OpQueue::To(to),
            GroupEntry::Recv(_, _, from) | GroupEntry::Raw(DeviceCall::Recv(_, _, from)) => {
                OpQueue::From(from)
            }
            _ => OpQueue::Collectives,
        });
        queues.min().unwrap_or(OpQueue::Collectives)
    }

    pub(super) fn start(
        mut self,
        communicator: &mut Communicator,
        order: CallOrder,
        stream: &CudaStream,
    ) -> Result<(), Error> {
        let (raw, mut guards, mut calls) = (communicator.raw_stream(stream)?, Vec::new(), Vec::new());
        let mut keep = |(region, guard)| {
            guards.push(guard);
            region
        };
        for entry in &mut self.0 {
            calls.push(match entry {
                GroupEntry::Separate(call, input, output) => {
                    let (input, output) = (keep(input.borrow_for(stream)?), keep(output.borrow_for(stream)?));
                    DeviceCall::Collective(*call, DeviceBuffers::Separate(input, output))
                }
                GroupEntry::InPlace(call, data) => {
                    DeviceCall::Collective(*call, DeviceBuffers::InPlace(keep(data.borrow_for(stream)?)))
                }
                GroupEntry::Send(datatype, data, to) => {
                    DeviceCall::Send(*datatype, keep(data.borrow_for(stream)?), *to)
                }
                GroupEntry::Recv(datatype, data, from) => {
                    DeviceCall::Recv(*datatype, keep(data.borrow_for(stream)?), *from)
                }
                GroupEntry::Raw(call) => *call,
            });
        }
        // SAFETY: the slices are of this GPU, and the guards give them the ordering of any call of cudarc's.
        unsafe { communicator.run_in_order(&calls, order, raw) }
    }

    fn add(&mut self, entry: GroupEntry<'a>) -> &mut Self {
        self.0.push(entry);
        self
    }

    /// Adds any collective. It takes the slices' bytes as elements of the call's type.
    pub fn run<T: Element>(
        &mut self,
        call: Call,
        input: &'a impl DevicePtr<T>,
        output: &'a mut impl DevicePtrMut<T>,
    ) -> &mut Self {
        self.add(GroupEntry::Separate(call, read_only(input), written(output)))
    }

    /// Adds any collective in place.
    pub fn run_in_place<T: Element>(&mut self, call: Call, data: &'a mut impl DevicePtrMut<T>) -> &mut Self {
        self.add(GroupEntry::InPlace(call, written(data)))
    }

    /// Adds an AllReduce.
    pub fn all_reduce<T: Element>(
        &mut self,
        input: &'a impl DevicePtr<T>,
        output: &'a mut impl DevicePtrMut<T>,
        op: ReduceOp,
    ) -> &mut Self {
        self.run(call::<T>(AllReduce).op(op), input, output)
    }

    /// Adds an AllReduce in place.
    pub fn all_reduce_in_place<T: Element>(
        &mut self,
        data: &'a mut impl DevicePtrMut<T>,
        op: ReduceOp,
    ) -> &mut Self {
        self.run_in_place(call::<T>(AllReduce).op(op), data)
    }

    /// Adds a ReduceScatter.
    pub fn reduce_scatter<T: Element>(
        &mut self,
        input: &'a impl DevicePtr<T>,
        output: &'a mut impl DevicePtrMut<T>,
        op: ReduceOp,
    ) -> &mut Self {
        self.run(call::<T>(ReduceScatter).op(op), input, output)
    }

    /// Adds an AllGather.
    pub fn all_gather<T: Element>(
        &mut self,
        input: &'a impl DevicePtr<T>,
        output: &'a mut impl DevicePtrMut<T>,
    ) -> &mut Self {
        self.run(call::<T>(AllGather), input, output)
    }

    /// Adds an AllToAll.
    pub fn all_to_all<T: Element>(
        &mut self,
        input: &'a impl DevicePtr<T>,
        output: &'a mut impl DevicePtrMut<T>,
    ) -> &mut Self {
        self.run(call::<T>(AllToAll), input, output)
    }

    /// Adds a Broadcast in place.
    pub fn broadcast_in_place<T: Element>(
        &mut self,
        data: &'a mut impl DevicePtrMut<T>,
        root: u32,
    ) -> &mut Self {
        self.run_in_place(call::<T>(Broadcast).root(root), data)
    }

    /// Adds a Send.
    pub fn send<T: Element>(&mut self, data: &'a impl DevicePtr<T>, to: u32) -> &mut Self {
        self.add(GroupEntry::Send(T::DATATYPE, read_only(data), to))
    }

    /// Adds a Recv.
    pub fn recv<T: Element>(&mut self, data: &'a mut impl DevicePtrMut<T>, from: u32) -> &mut Self {
        self.add(GroupEntry::Recv(T::DATATYPE, written(data), from))
    }

    /// Adds a call on raw addresses.
    ///
    /// # Safety
    /// They must be memory of this rank's GPU, and be used by nothing else until the call has ended.
    pub unsafe fn run_raw(&mut self, call: DeviceCall) -> &mut Self {
        self.add(GroupEntry::Raw(call))
    }
}
