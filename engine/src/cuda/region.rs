//! Calls on raw addresses of a GPU.

use cudarc::driver::sys::CUdeviceptr;
use ringtune_core::DataType;

use crate::Call;
use crate::call::{Extents, GroupOp};

/// Bytes of GPU memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Region {
    /// Where they start. Calls are fastest at a multiple of 16.
    pub address: CUdeviceptr,
    /// How many they are.
    pub bytes: usize,
}

impl Region {
    pub(super) fn extent(self) -> (*mut u8, usize) {
        (std::ptr::without_provenance_mut(self.address as usize), self.bytes)
    }
}

/// The memory of a [`Call`], with the lengths that the typed method of the same name takes.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum DeviceBuffers {
    /// An input and an output, which do not overlap.
    Separate(Region, Region),
    /// The whole buffer, which is both.
    InPlace(Region),
}

/// One call of a group, on raw addresses.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum DeviceCall {
    /// Any collective but SendRecv.
    Collective(Call, DeviceBuffers),
    /// A Send to a rank.
    Send(DataType, Region, u32),
    /// A Recv from a rank.
    Recv(DataType, Region, u32),
}

impl From<DeviceCall> for GroupOp {
    fn from(call: DeviceCall) -> Self {
        match call {
            DeviceCall::Collective(call, DeviceBuffers::Separate(input, output)) => {
                Self::Collective(call, Extents::Separate(input.extent(), output.extent()))
            }
            DeviceCall::Collective(call, DeviceBuffers::InPlace(whole)) => {
                Self::Collective(call, Extents::InPlace(whole.extent()))
            }
            DeviceCall::Send(datatype, data, to) => Self::Send(datatype, data.extent(), to),
            DeviceCall::Recv(datatype, data, from) => Self::Recv(datatype, data.extent(), from),
        }
    }
}
