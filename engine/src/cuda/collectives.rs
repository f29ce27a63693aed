//! The typed calls, on cudarc's slices and streams.

use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut};
use ringtune_core::Collective::*;
use ringtune_core::ReduceOp;

use super::communicator::Communicator;
use super::region::{DeviceBuffers, Region};
use super::slices::{read, write};
use crate::collectives::call;
use crate::{Call, Element, Error};

/// Each does what [the host's call](crate::Communicator) of its name does. The slices and the stream must be of one
/// `CudaContext`, on this rank's GPU.
impl Communicator {
    fn separate<T>(
        &mut self,
        call: Call,
        input: &impl DevicePtr<T>,
        output: &mut impl DevicePtrMut<T>,
        stream: &CudaStream,
    ) -> Result<(), Error> {
        let ((input, _reading), (output, _writing)) = (read(input, stream)?, write(output, stream)?);
        // SAFETY: the slices are of this GPU, and the guards give them the ordering of any call of cudarc's.
        unsafe { self.run(call, DeviceBuffers::Separate(input, output), self.raw_stream(stream)?) }
    }

    fn in_place<T>(
        &mut self,
        call: Call,
        data: &mut impl DevicePtrMut<T>,
        stream: &CudaStream,
    ) -> Result<(), Error> {
        let (data, _writing) = write(data, stream)?;
        // SAFETY: as in `separate`.
        unsafe { self.run(call, DeviceBuffers::InPlace(data), self.raw_stream(stream)?) }
    }

    /// Gives every rank the reduction of all inputs, with the same bits on each.
    pub fn all_reduce<T: Element>(
        &mut self,
        input: &impl DevicePtr<T>,
        output: &mut impl DevicePtrMut<T>,
        op: ReduceOp,
        stream: &CudaStream,
    ) -> Result<(), Error> {
        self.separate(call::<T>(AllReduce).op(op), input, output, stream)
    }

    /// Replaces `data` with its reduction over all ranks.
    pub fn all_reduce_in_place<T: Element>(
        &mut self,
        data: &mut impl DevicePtrMut<T>,
        op: ReduceOp,
        stream: &CudaStream,
    ) -> Result<(), Error> {
        self.in_place(call::<T>(AllReduce).op(op), data, stream)
    }

    /// Gives rank `r` share `r` of the reduction of all inputs. `output` is one share long.
    pub fn reduce_scatter<T: Element>(
        &mut self,
        input: &impl DevicePtr<T>,
        output: &mut impl DevicePtrMut<T>,
        op: ReduceOp,
        stream: &CudaStream,
    ) -> Result<(), Error> {
        self.separate(call::<T>(ReduceScatter).op(op), input, output, stream)
    }

    /// Replaces this rank's share of `data` with its reduction.
    pub fn reduce_scatter_in_place<T: Element>(
        &mut self,
        data: &mut impl DevicePtrMut<T>,
        op: ReduceOp,
        stream: &CudaStream,
    ) -> Result<(), Error> {
        self.in_place(call::<T>(ReduceScatter).op(op), data, stream)
    }

    /// Fills share `r` of every output with rank `r`'s input.
    pub fn all_gather<T: Element>(
        &mut self,
        input: &impl DevicePtr<T>,
        output: &mut impl DevicePtrMut<T>,
        stream: &CudaStream,
    ) -> Result<(), Error> {
        self.separate(call::<T>(AllGather), input, output, stream)
    }

    /// Fills each other rank's share of `data` with what that rank holds there.
    pub fn all_gather_in_place<T: Element>(
        &mut self,
        data: &mut impl DevicePtrMut<T>,
        stream: &CudaStream,
    ) -> Result<(), Error> {
        self.in_place(call::<T>(AllGather), data, stream)
    }

    /// Fills every output with the root's input. The other ranks' inputs are not used.
    pub fn broadcast<T: Element>(
        &mut self,
        input: &impl DevicePtr<T>,
        output: &mut impl DevicePtrMut<T>,
        root: u32,
        stream: &CudaStream,
    ) -> Result<(), Error> {
        self.separate(call::<T>(Broadcast).root(root), input, output, stream)
    }

    /// Replaces `data` with the root's.
    pub fn broadcast_in_place<T: Element>(
        &mut self,
        data: &mut impl DevicePtrMut<T>,
        root: u32,
        stream: &CudaStream,
    ) -> Result<(), Error> {
        self.in_place(call::<T>(Broadcast).root(root), data, stream)
    }

    /// Gives the root the reduction of all inputs. The other ranks' outputs are not used.
    pub fn reduce<T: Element>(
        &mut self,
        input: &impl DevicePtr<T>,
        output: &mut impl DevicePtrMut<T>,
        op: ReduceOp,
        root: u32,
        stream: &CudaStream,
    ) -> Result<(), Error> {
        self.separate(call::<T>(Reduce).op(op).root(root), input, output, stream)
    }

    /// Replaces the root's `data` with the reduction.
    pub fn reduce_in_place<T: Element>(
        &mut self,
        data: &mut impl DevicePtrMut<T>,
        op: ReduceOp,
        root: u32,
        stream: &CudaStream,
    ) -> Result<(), Error> {
        self.in_place(call::<T>(Reduce).op(op).root(root), data, stream)
    }

    /// Fills share `r` of the output with this rank's share of rank `r`'s input.
    pub fn all_to_all<T: Element>(
        &mut self,
        input: &impl DevicePtr<T>,
        output: &mut impl DevicePtrMut<T>,
        stream: &CudaStream,
    ) -> Result<(), Error> {
        self.separate(call::<T>(AllToAll), input, output, stream)
    }

    /// Swaps each share `r` of `data` for what rank `r` holds in this rank's share.
    pub fn all_to_all_in_place<T: Element>(
        &mut self,
        data: &mut impl DevicePtrMut<T>,
        stream: &CudaStream,
    ) -> Result<(), Error> {
        self.in_place(call::<T>(AllToAll), data, stream)
    }

    /// Holds the stream until every rank's has got to its barrier.
    pub fn barrier(&mut self, stream: &CudaStream) -> Result<(), Error> {
        // SAFETY: it touches no memory of the caller's.
        unsafe {
            self.run(
                call::<u8>(Barrier),
                DeviceBuffers::InPlace(Region { address: 0, bytes: 0 }),
                self.raw_stream(stream)?,
            )
        }
    }

    /// Sends `data` to a rank that receives as many elements. It may hold the stream until the receiver
    /// has started, so ranks that swap data need [`Self::send_recv`].
    pub fn send<T: Element>(
        &mut self,
        data: &impl DevicePtr<T>,
        to: u32,
        stream: &CudaStream,
    ) -> Result<(), Error> {
        let (data, _reading) = read(data, stream)?;
        // SAFETY: as in `separate`.
        unsafe { self.exchange(T::DATATYPE, Some((data, to)), None, self.raw_stream(stream)?) }
    }

    /// Fills `data` with the next message from a rank.
    pub fn recv<T: Element>(
        &mut self,
        data: &mut impl DevicePtrMut<T>,
        from: u32,
        stream: &CudaStream,
    ) -> Result<(), Error> {
        let (data, _writing) = write(data, stream)?;
        // SAFETY: as in `separate`.
        unsafe { self.exchange(T::DATATYPE, None, Some((data, from)), self.raw_stream(stream)?) }
    }

    /// Sends and receives at once, so that a ring of ranks cannot deadlock.
    pub fn send_recv<T: Element>(
        &mut self,
        input: &impl DevicePtr<T>,
        to: u32,
        output: &mut impl DevicePtrMut<T>,
        from: u32,
        stream: &CudaStream,
    ) -> Result<(), Error> {
        let ((input, _reading), (output, _writing)) = (read(input, stream)?, write(output, stream)?);
        // SAFETY: as in `separate`.
        unsafe {
            self.exchange(T::DATATYPE, Some((input, to)), Some((output, from)), self.raw_stream(stream)?)
        }
    }
}
