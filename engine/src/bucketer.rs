//! Fuses many small AllReduces into few.

use std::collections::VecDeque;

use ringtune_core::{Collective, DataType, ReduceOp, Size};

use crate::open_buckets::OpenBuckets;
use crate::{Buffers, Call, Element, Error, Handle, NonBlocking, SharedBuffer};

/// Reduces a step's tensors in buckets, each of which is sent as soon as it is full. Buckets are [`SharedBuffer`]s.
///
/// ```no_run
/// use ringtune_engine::{Bucketer, Communicator, NonBlocking, ReduceOp, Size};
///
/// let communicator = NonBlocking::new(Communicator::from_env()?)?;
/// let mut bucketer = Bucketer::new(Size(4 << 20), ReduceOp::Average);
/// let mut gradients = vec![vec![0.0_f32; 256]; 1000];
/// bucketer.step(&communicator, |step| {
///     for gradient in gradients.iter_mut().rev() {
///         // Compute it here.
///         step.push(gradient);
///     }
/// })?;
/// # Ok::<(), ringtune_engine::Error>(())
/// ```
#[derive(Debug)]
pub struct Bucketer {
    bucket_bytes: usize,
    op: ReduceOp,
    /// Buckets' memory, kept from step to step so that its pages stay mapped.
    spare: Vec<SharedBuffer<u8>>,
}

/// One step of a [`Bucketer`]. All ranks must push the same types and lengths in the same order.
pub struct BucketStep<'a, 'b> {
    bucketer: &'b mut Bucketer,
    communicator: &'b NonBlocking,
    open: OpenBuckets<(BucketMemory, Tensors<'a>)>,
    sent: VecDeque<(Handle<BucketMemory>, Tensors<'a>)>,
}

/// There is none for a tensor that is reduced where it lies, or if it could not be allocated.
type BucketMemory = Option<SharedBuffer<u8>>;

/// Where a bucket's contents go back to.
type Tensors<'a> = Vec<&'a mut [u8]>;

impl Bucketer {
    /// A bucket holds tensors of one type, and is full with `bucket_bytes` or more.
    pub fn new(bucket_bytes: Size, op: ReduceOp) -> Self {
        Self { bucket_bytes: bucket_bytes.0 as usize, op, spare: Vec::new() }
    }

    /// Runs `compute`, and returns once each tensor that it has pushed holds its reduction over all ranks.
    pub fn step<'a, R>(
        &mut self,
        communicator: &NonBlocking,
        compute: impl FnOnce(&mut BucketStep<'a, '_>) -> R,
    ) -> Result<R, Error> {
        let open = OpenBuckets::new(self.bucket_bytes);
        let mut step = BucketStep { bucketer: self, communicator, open, sent: VecDeque::new() };
        let computed = compute(&mut step);
        step.flush();
        while let Some((handle, tensors)) = step.sent.pop_front() {
            step.unpack(handle.wait()?, tensors);
        }
        Ok(computed)
    }
}

impl<'a> BucketStep<'a, '_> {
    /// Takes a tensor that is ready. One that would fill a bucket alone is reduced where it lies.
    pub fn push<T: Element>(&mut self, tensor: &'a mut [T]) {
        let tensor: &mut [u8] = bytemuck::cast_slice_mut(tensor);
        if self.open.is_large(tensor.len()) {
            let call = self.call(T::DATATYPE);
            let handle = self.communicator.start(None, |_, group| {
                // SAFETY: the tensor is borrowed for longer than this step, which waits for its calls even when dropped.
                unsafe { group.run_raw(call, None, tensor) };
            });
            return self.sent.push_back((handle, Vec::new()));
        }
        let spare = &mut self.bucketer.spare;
        let ((memory, tensors), offset) =
            self.open.add(T::DATATYPE, tensor.len(), || (spare.pop(), Vec::new()));
        match append(memory, offset, tensor, self.bucketer.bucket_bytes) {
            Ok(()) => tensors.push(tensor),
            // The other ranks must not wait for this bucket. Sending it then fails with this cause.
            Err(error) => drop(self.communicator.abort_handle().abort_state.abort(error)),
        }
        if let Some(bucket) = self.open.take_full(T::DATATYPE) {
            self.send(T::DATATYPE, bucket);
        }
    }

    /// Sends the buckets that are not full yet.
    pub fn flush(&mut self) {
        while let Some((datatype, bucket)) = self.open.take_next() {
            self.send(datatype, bucket);
        }
    }

    fn call(&self, datatype: DataType) -> Call {
        Call::new(Collective::AllReduce, datatype).op(self.bucketer.op)
    }

    fn send(&mut self, datatype: DataType, (memory, tensors): (BucketMemory, Tensors<'a>)) {
        let call = self.call(datatype);
        let handle = self.communicator.start(memory, |memory, group| {
            _ = group.run(call, Buffers::InPlace(memory.as_deref_mut().unwrap_or_default()))
        });
        self.sent.push_back((handle, tensors));
    }

    fn unpack(&mut self, memory: BucketMemory, tensors: Tensors<'a>) {
        let Some(memory) = memory else { return };
        let mut start = 0;
        for tensor in tensors {
            tensor.copy_from_slice(&memory[start..][..tensor.len()]);
            start += tensor.len();
        }
        self.bucketer.spare.push(memory);
    }
}

fn append(memory: &mut BucketMemory, offset: usize, tensor: &[u8], bucket_bytes: usize) -> Result<(), Error> {
    let memory = match memory {
        Some(memory) => memory,
        None => memory.insert(SharedBuffer::zeroed(tensor.len())?),
    };
    memory.resize(offset + tensor.len(), bucket_bytes)?;
    memory[offset..].copy_from_slice(tensor);
    Ok(())
}

impl Drop for BucketStep<'_, '_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.communicator.abort_handle().abort();
        }
        self.sent.drain(..).for_each(|(handle, _)| drop(handle.wait()));
    }
}
