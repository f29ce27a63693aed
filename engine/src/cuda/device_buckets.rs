//! GPU memory for the bucketer. The communicator owns it, since a graph may use it for as long as that.

use std::sync::Arc;

use cudarc::driver::sys::CUdeviceptr;

use super::driver::{DeviceMemory, PrimaryContext};
use super::sequence::Sequence;
use crate::Error;

const MIN_ALLOCATION: usize = 16 << 20;
const ALIGNMENT: usize = 256;

/// Each step takes its buckets from the start of the same memory.
pub(super) struct DeviceBuckets {
    pub(super) steps: Sequence,
    /// Each with its length, and with how much of it this step has taken.
    allocations: Vec<(DeviceMemory, usize, usize)>,
}

impl DeviceBuckets {
    pub(super) fn new(steps: Sequence) -> Self {
        Self { steps, allocations: Vec::new() }
    }

    pub(super) fn start_step(&mut self) {
        self.allocations.iter_mut().for_each(|(_, _, taken)| *taken = 0);
    }

    /// The context must be current.
    pub(super) fn take(&mut self, context: &Arc<PrimaryContext>, bytes: usize) -> Result<CUdeviceptr, Error> {
        let bytes = bytes.next_multiple_of(ALIGNMENT);
        let roomy = self.allocations.iter().position(|(_, length, taken)| length - taken >= bytes);
        let index = roomy.unwrap_or(self.allocations.len());
        if roomy.is_none() {
            let length = bytes.max(MIN_ALLOCATION);
            self.allocations.push((DeviceMemory::allocate(context, length)?, length, 0));
        }
        let (memory, _, taken) = &mut self.allocations[index];
        *taken += bytes;
        Ok(memory.raw + (*taken - bytes) as u64)
    }
}
