//! NCCL's tuner interface, versions 2 to 7.

use std::ffi::{c_char, c_int, c_ulong, c_void};

pub(crate) type Status = c_int;
pub(crate) const SUCCESS: Status = 0;
pub(crate) const INTERNAL_ERROR: Status = 3;
pub(crate) const INVALID_ARGUMENT: Status = 4;
pub(crate) const INVALID_USAGE: Status = 5;

pub(crate) type Context = *mut c_void;
/// Takes a level, flags, a file, a line, and then printf's arguments.
pub(crate) type Logger =
    Option<unsafe extern "C" fn(c_int, c_ulong, *const c_char, c_int, *const c_char, ...)>;

/// Takes the ranks and the nodes.
pub(crate) type InitV2 = unsafe extern "C" fn(usize, usize, Logger, *mut Context) -> Status;
/// Takes the communicator's id, ranks and nodes, and last the NVLink domains and the model's constants.
pub(crate) type InitV5 =
    unsafe extern "C" fn(*mut Context, u64, usize, usize, Logger, *mut c_void, *mut f64) -> Status;
/// Takes the collective, its bytes, CollNet and NVLS support and the calls in the group.
/// Gives the algorithm, protocol and channels.
pub(crate) type QueryV2 = unsafe extern "C" fn(
    Context,
    c_int,
    usize,
    c_int,
    c_int,
    c_int,
    *mut c_int,
    *mut c_int,
    *mut c_int,
) -> Status;
/// Takes the collective, its bytes, the calls in the group, and the costs with their rows and columns.
/// NCCL declares the costs as a pointer to pointers, but they are one flat array.
pub(crate) type QueryV3 =
    unsafe extern "C" fn(Context, c_int, usize, c_int, *mut f32, c_int, c_int, *mut c_int) -> Status;
/// As version 3, and whether the buffers are registered.
pub(crate) type QueryV4 =
    unsafe extern "C" fn(Context, c_int, usize, c_int, *mut f32, c_int, c_int, c_int, *mut c_int) -> Status;
/// Takes the collective, its bytes, the algorithm, protocol and channels.
pub(crate) type ChunkQuery =
    unsafe extern "C" fn(Context, c_int, usize, c_int, c_int, c_int, *mut usize) -> Status;
pub(crate) type Finish = unsafe extern "C" fn(Context) -> Status;

/// A C string that lives as long as its library.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub(crate) struct Name(pub(crate) *const c_char);

// SAFETY: the string is never written.
unsafe impl Sync for Name {}

/// What a plugin exports, up to version 5.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Tuner<Init, Query> {
    pub(crate) name: Name,
    pub(crate) init: Init,
    pub(crate) query: Query,
    pub(crate) finish: Option<Finish>,
}

/// What a plugin exports from version 6.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct TunerV6 {
    pub(crate) base: Tuner<Option<InitV5>, Option<QueryV4>>,
    pub(crate) chunk: Option<ChunkQuery>,
}

/// What NCCL says of a new communicator. Before version 5 it has no id, domains or constants.
#[derive(Clone, Copy)]
pub(crate) struct Opening {
    /// The version of the interface that NCCL called through, which is the newest that it knows.
    pub(crate) interface: u32,
    pub(crate) id: u64,
    pub(crate) ranks: usize,
    pub(crate) nodes: usize,
    pub(crate) logger: Logger,
    pub(crate) domains: *mut c_void,
    pub(crate) constants: *mut f64,
}

/// What NCCL says of a call.
#[derive(Clone, Copy)]
pub(crate) struct Call {
    pub(crate) collective: c_int,
    /// The whole buffer.
    pub(crate) bytes: usize,
    pub(crate) grouped: c_int,
    /// It can differ between ranks, so no rule depends on it.
    pub(crate) registered: c_int,
}

/// What version 2, which has no costs, lets a tuner set.
#[derive(Clone, Copy)]
pub(crate) struct Answer {
    pub(crate) algorithm: c_int,
    pub(crate) protocol: c_int,
    pub(crate) channels: c_int,
}
