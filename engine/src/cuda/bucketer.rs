//! Fuses many small AllReduces on a GPU into few.

use std::collections::VecDeque;

use cudarc::driver::result as cuda;
use cudarc::driver::sys::CUdeviceptr;
use cudarc::driver::{CudaStream, DevicePtrMut, SyncOnDrop};
use ringtune_core::{Collective, DataType, ReduceOp, Size};

use super::capture::LaunchStream;
use super::driver::DriverResult;
use super::launcher::Launcher;
use super::nonblocking::{Handle, NonBlocking};
use super::region::{DeviceBuffers, DeviceCall, Region};
use super::slices::write;
use crate::open_buckets::OpenBuckets;
use crate::{Call, Element, Error};

/// Reduces a step's tensors in the same buckets as [the host's bucketer](crate::Bucketer), without waiting for the GPU.
///
/// The caller's stream copies tensors into a bucket and back, and computes while the buckets are reduced. The buckets'
/// memory is the communicator's, and is kept from step to step.
#[derive(Debug)]
pub struct Bucketer {
    bucket_bytes: usize,
    op: ReduceOp,
}

/// One step of a [`Bucketer`]. All ranks must push the same types and lengths in the same order.
pub struct BucketStep<'a, 'b> {
    op: ReduceOp,
    communicator: &'b mut NonBlocking,
    stream: &'a CudaStream,
    open: OpenBuckets<Tensors>,
    /// Each bucket's call, address and tensors. A tensor that is reduced where it lies has none to copy back.
    sent: VecDeque<(Handle<()>, CUdeviceptr, Tensors)>,
    /// They are dropped once the stream has the last copy.
    guards: Vec<SyncOnDrop<'a>>,
    /// The first failure. Nothing is sent after it.
    outcome: Result<(), Error>,
}

/// Each with its offset in their bucket.
type Tensors = Vec<(Region, usize)>;

impl Bucketer {
    /// A bucket holds tensors of one type, and is full with `bucket_bytes` or more.
    pub fn new(bucket_bytes: Size, op: ReduceOp) -> Self {
        Self { bucket_bytes: bucket_bytes.0 as usize, op }
    }

    /// Runs `compute`. Later work on `stream` finds each tensor that it has pushed replaced by its reduction over all ranks.
    pub fn step<'a, R>(
        &mut self,
        communicator: &mut NonBlocking,
        stream: &'a CudaStream,
        compute: impl FnOnce(&mut BucketStep<'a, '_>) -> R,
    ) -> Result<R, Error> {
        let (open, sent, guards) = (OpenBuckets::new(self.bucket_bytes), VecDeque::new(), Vec::new());
        let mut step = BucketStep { op: self.op, communicator, stream, open, sent, guards, outcome: Ok(()) };
        // The last step may have been on another stream, or in a graph.
        step.on_stream(|launcher, stream| {
            launcher.buckets.start_step();
            launcher.buckets.steps.begin(stream)
        })?;
        let computed = compute(&mut step);
        step.flush();
        step.unpack();
        step.outcome.clone().map(|()| computed)
    }
}

impl<'a> BucketStep<'a, '_> {
    /// Takes a tensor that is ready once the stream gets here. One that would fill a bucket alone is reduced where it lies.
    pub fn push<T: Element>(&mut self, tensor: &'a mut impl DevicePtrMut<T>) {
        let stream = self.stream;
        self.attempt(move |step| {
            let (region, guard) = write(tensor, stream)?;
            step.guards.push(guard);
            if step.open.is_large(region.bytes) {
                return step.reduce(T::DATATYPE, region, Vec::new());
            }
            let (tensors, offset) = step.open.add(T::DATATYPE, region.bytes, Vec::new);
            tensors.push((region, offset));
            step.open.take_full(T::DATATYPE).map_or(Ok(()), |tensors| step.send(T::DATATYPE, tensors))
        })
    }

    /// Sends the buckets that are not full yet.
    pub fn flush(&mut self) {
        while let Some((datatype, tensors)) = self.open.take_next() {
            self.attempt(|step| step.send(datatype, tensors));
        }
    }

    /// The peers go on with the step, so even a refusal fails the communicator.
    fn attempt(&mut self, work: impl FnOnce(&mut Self) -> Result<(), Error>) {
        if self.outcome.is_ok() {
            self.outcome = work(self).map_err(|error| self.communicator.communicator().core.fail(error));
        }
    }

    fn on_stream<R>(
        &mut self,
        work: impl FnOnce(&mut Launcher, &LaunchStream) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let communicator = self.communicator.communicator();
        let (raw, _current) = (communicator.raw_stream(self.stream)?, communicator.launcher.context.enter()?);
        // SAFETY: the stream is borrowed, and the context is current.
        let stream = unsafe { communicator.launcher.stream(raw) }?;
        work(&mut communicator.launcher, &stream)
    }

    fn send(&mut self, datatype: DataType, tensors: Tensors) -> Result<(), Error> {
        let bytes = tensors.last().map_or(0, |(tensor, offset)| offset + tensor.bytes);
        let address = self.on_stream(|launcher, stream| {
            let bucket = launcher.buckets.take(&launcher.context, bytes)?;
            copy(&tensors, stream, |tensor, offset| [tensor, bucket + offset]).map(|()| bucket)
        })?;
        self.reduce(datatype, Region { address, bytes }, tensors)
    }

    fn reduce(&mut self, datatype: DataType, data: Region, tensors: Tensors) -> Result<(), Error> {
        let call = Call::new(Collective::AllReduce, datatype).op(self.op);
        let call = DeviceCall::Collective(call, DeviceBuffers::InPlace(data));
        let handle = self.communicator.start((), self.stream, |(), group| {
            // SAFETY: the memory is this step's until the stream has waited for the call, which it does even after a panic.
            unsafe { group.run_raw(call) };
        })?;
        self.sent.push_back((handle, data.address, tensors));
        Ok(())
    }

    fn unpack(&mut self) {
        while let Some((handle, bucket, tensors)) = self.sent.pop_front() {
            let waited = handle.wait(self.stream);
            self.attempt(|step| {
                waited?;
                step.on_stream(|_, stream| copy(&tensors, stream, |tensor, offset| [bucket + offset, tensor]))
            });
        }
        let ended = self.on_stream(|launcher, stream| launcher.buckets.steps.end(stream));
        self.attempt(|_| ended);
    }
}

/// `ends` gives the source and the target of each copy, from a tensor's address and its offset in the bucket.
fn copy(
    tensors: &Tensors,
    stream: &LaunchStream,
    ends: impl Fn(CUdeviceptr, u64) -> [CUdeviceptr; 2],
) -> Result<(), Error> {
    tensors.iter().filter(|(tensor, _)| tensor.bytes > 0).try_for_each(|(tensor, offset)| {
        let [source, target] = ends(tensor.address, *offset as u64);
        // SAFETY: the step has borrowed the tensor, and its bucket holds it at that offset.
        unsafe { cuda::memcpy_dtod_async(target, source, tensor.bytes, stream.raw) }.doing("copy on the GPU")
    })
}

impl Drop for BucketStep<'_, '_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.communicator.communicator().abort_handle().abort();
            self.unpack();
        }
    }
}
