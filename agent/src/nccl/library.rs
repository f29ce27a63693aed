//! NCCL's C interface. cudarc's own binding cannot load `libnccl.so.2`, or a library by its path.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::Path;
use std::sync::Mutex;

use cudarc::driver::sys::{CUdeviceptr, CUstream};
use libloading::Library;
use ringtune_core::{Collective, DataType, NcclVersion, ReduceOp};
use ringtune_engine::Call;

use crate::Error;

type ResultCode = c_int;
pub(super) const SUCCESS: ResultCode = 0;
pub(super) const IN_PROGRESS: ResultCode = 7;

pub(super) const ID_BYTES: usize = 128;

#[repr(C)]
struct NcclUniqueId([u8; ID_BYTES]);

/// A communicator.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Comm(*mut c_void);

// SAFETY: NCCL lets any thread abort a communicator, which is all that another thread does with it.
unsafe impl Send for Comm {}

/// Each takes the input, the output and a count, then its own arguments, and last a communicator and a stream.
type WithOne = unsafe extern "C" fn(CUdeviceptr, CUdeviceptr, usize, c_int, Comm, CUstream) -> ResultCode;
type WithTwo =
    unsafe extern "C" fn(CUdeviceptr, CUdeviceptr, usize, c_int, c_int, Comm, CUstream) -> ResultCode;
type WithThree =
    unsafe extern "C" fn(CUdeviceptr, CUdeviceptr, usize, c_int, c_int, c_int, Comm, CUstream) -> ResultCode;
/// It takes a buffer, a count, a type and a peer.
type WithPeer = unsafe extern "C" fn(CUdeviceptr, usize, c_int, c_int, Comm, CUstream) -> ResultCode;

/// A peer's place in the communicator, and the start and length of what goes to it or comes from it.
pub(super) type PeerBuffer = (u32, CUdeviceptr, usize);

/// The functions of a library that stays loaded.
#[derive(Clone, Copy)]
pub(super) struct Nccl {
    error_string: unsafe extern "C" fn(ResultCode) -> *const c_char,
    last_error: unsafe extern "C" fn(Comm) -> *const c_char,
    unique_id: unsafe extern "C" fn(*mut NcclUniqueId) -> ResultCode,
    init_rank: unsafe extern "C" fn(*mut Comm, c_int, NcclUniqueId, c_int) -> ResultCode,
    async_error: unsafe extern "C" fn(Comm, *mut ResultCode) -> ResultCode,
    abort: unsafe extern "C" fn(Comm) -> ResultCode,
    all_gather: WithOne,
    all_reduce: WithTwo,
    reduce_scatter: WithTwo,
    broadcast: WithTwo,
    reduce: WithThree,
    send: WithPeer,
    recv: WithPeer,
    group_start: unsafe extern "C" fn() -> ResultCode,
    group_end: unsafe extern "C" fn() -> ResultCode,
}

/// NCCL's "last error" is its last warning, and a healthy start has some. The last of those explains no later failure.
static HARMLESS_WARNING: Mutex<String> = Mutex::new(String::new());

/// # Safety
/// `pointer` must be null or a C string.
unsafe fn text(pointer: *const c_char) -> String {
    if pointer.is_null() {
        return String::new();
    }
    // SAFETY: by this function's contract.
    unsafe { CStr::from_ptr(pointer) }.to_string_lossy().trim().into()
}

/// Loads a library for good.
pub(super) fn load(path: &Path) -> Result<&'static Library, String> {
    // SAFETY: its initialisers are the ones that a job would run.
    let library = unsafe { Library::new(path) }.map_err(|error| explain(&error))?;
    Ok(Box::leak(Box::new(library)))
}

/// # Safety
/// `T` must be the function's type.
pub(super) unsafe fn function<T: Copy>(library: &'static Library, name: &str) -> Result<T, String> {
    // SAFETY: by this function's contract.
    unsafe { library.get::<T>(name) }.map(|symbol| *symbol).map_err(|error| explain(&error))
}

/// The loader's own words are in the source.
fn explain(error: &dyn std::error::Error) -> String {
    error.source().unwrap_or(error).to_string()
}

pub(super) fn version(library: &'static Library) -> Result<NcclVersion, String> {
    let mut code = 0;
    // SAFETY: nccl.h declares it so.
    match unsafe {
        function::<unsafe extern "C" fn(*mut c_int) -> ResultCode>(library, "ncclGetVersion")?(&mut code)
    } {
        SUCCESS => Ok(NcclVersion::from_code(code as u32)),
        status => Err(format!("ncclGetVersion gave error {status}")),
    }
}

impl Nccl {
    pub(super) fn bind(library: &'static Library) -> Result<Self, String> {
        // SAFETY: the fields' types follow nccl.h.
        unsafe {
            Ok(Self {
                error_string: function(library, "ncclGetErrorString")?,
                last_error: function(library, "ncclGetLastError")?,
                unique_id: function(library, "ncclGetUniqueId")?,
                init_rank: function(library, "ncclCommInitRank")?,
                async_error: function(library, "ncclCommGetAsyncError")?,
                abort: function(library, "ncclCommAbort")?,
                all_gather: function(library, "ncclAllGather")?,
                all_reduce: function(library, "ncclAllReduce")?,
                reduce_scatter: function(library, "ncclReduceScatter")?,
                broadcast: function(library, "ncclBroadcast")?,
                reduce: function(library, "ncclReduce")?,
                send: function(library, "ncclSend")?,
                recv: function(library, "ncclRecv")?,
                group_start: function(library, "ncclGroupStart")?,
                group_end: function(library, "ncclGroupEnd")?,
            })
        }
    }

    pub(super) fn check(&self, doing: &str, status: ResultCode) -> Result<(), Error> {
        if status == SUCCESS {
            return Ok(());
        }
        // SAFETY: it gives a C string that NCCL owns.
        let kind = unsafe { text((self.error_string)(status)) };
        let cause = Some(self.last_warning()).filter(|warning| *warning != *HARMLESS_WARNING.lock().unwrap());
        let cause =
            cause.filter(|cause| !cause.is_empty()).map(|cause| format!(": {cause}")).unwrap_or_default();
        Err(Error::Rank(format!("NCCL failed in {doing}: {kind}{cause}")))
    }

    fn last_warning(&self) -> String {
        // SAFETY: it takes a null communicator, and gives a C string that NCCL owns.
        unsafe { text((self.last_error)(Comm(std::ptr::null_mut()))) }
    }

    pub(super) fn unique_id(&self) -> Result<[u8; ID_BYTES], Error> {
        let mut id = NcclUniqueId([0; ID_BYTES]);
        // SAFETY: it writes one id.
        self.check("ncclGetUniqueId", unsafe { (self.unique_id)(&mut id) }).map(|()| id.0)
    }

    pub(super) fn join(&self, id: [u8; ID_BYTES], rank: u32, ranks: u32) -> Result<Comm, Error> {
        let mut comm = Comm(std::ptr::null_mut());
        // SAFETY: it writes one communicator.
        let status = unsafe { (self.init_rank)(&mut comm, ranks as c_int, NcclUniqueId(id), rank as c_int) };
        self.check("ncclCommInitRank", status)?;
        *HARMLESS_WARNING.lock().unwrap() = self.last_warning();
        Ok(comm)
    }

    /// Errors of the network arrive here, while the kernel that waits for the data goes on waiting.
    pub(super) fn poll(&self, comm: Comm) -> Result<(), Error> {
        let mut found = SUCCESS;
        // SAFETY: the communicator is live, and it writes one status.
        self.check("ncclCommGetAsyncError", unsafe { (self.async_error)(comm, &mut found) })?;
        self.check("the background", if found == IN_PROGRESS { SUCCESS } else { found })
    }

    /// # Safety
    /// The communicator must not be used again.
    pub(super) unsafe fn abort(&self, comm: Comm) {
        // SAFETY: by this function's contract.
        unsafe { (self.abort)(comm) };
    }

    /// `count` is each rank's share for AllGather and ReduceScatter, and else the whole buffer.
    ///
    /// # Safety
    /// The buffers must be on the communicator's GPU, and large enough until the call has ended.
    pub(super) unsafe fn enqueue(
        &self,
        call: Call,
        [input, output]: [CUdeviceptr; 2],
        count: usize,
        comm: Comm,
        stream: CUstream,
    ) -> Result<(), Error> {
        let (datatype, op, root) = (type_number(call.datatype), op_number(call.op), call.root as c_int);
        // SAFETY: by this function's contract.
        let status = unsafe {
            match call.collective {
                Collective::AllGather => (self.all_gather)(input, output, count, datatype, comm, stream),
                Collective::AllReduce => (self.all_reduce)(input, output, count, datatype, op, comm, stream),
                Collective::ReduceScatter => {
                    (self.reduce_scatter)(input, output, count, datatype, op, comm, stream)
                }
                Collective::Broadcast => (self.broadcast)(input, output, count, datatype, root, comm, stream),
                Collective::Reduce => (self.reduce)(input, output, count, datatype, op, root, comm, stream),
                other => return Err(Error::Rank(format!("{other} cannot be measured on NCCL"))),
            }
        };
        self.check(call.collective.name(), status)
    }

    /// Sends and receives as one group.
    ///
    /// # Safety
    /// As for [`Self::enqueue`].
    pub(super) unsafe fn exchange(
        &self,
        outgoing: &[PeerBuffer],
        incoming: &[PeerBuffer],
        comm: Comm,
        stream: CUstream,
    ) -> Result<(), Error> {
        // SAFETY: by this function's contract.
        unsafe {
            self.check("ncclGroupStart", (self.group_start)())?;
            for (name, function, peer_buffers) in
                [("ncclSend", self.send, outgoing), ("ncclRecv", self.recv, incoming)]
            {
                for &(peer, start, bytes) in peer_buffers {
                    self.check(
                        name,
                        function(start, bytes, type_number(DataType::U8), peer as c_int, comm, stream),
                    )?;
                }
            }
            self.check("ncclGroupEnd", (self.group_end)())
        }
    }
}

pub(super) fn type_number(datatype: DataType) -> c_int {
    match datatype {
        DataType::I8 => 0,
        DataType::U8 => 1,
        DataType::I32 => 2,
        DataType::U32 => 3,
        DataType::I64 => 4,
        DataType::U64 => 5,
        DataType::F16 => 6,
        DataType::F32 => 7,
        DataType::F64 => 8,
        DataType::Bf16 => 9,
    }
}

pub(super) fn op_number(op: ReduceOp) -> c_int {
    match op {
        ReduceOp::Sum => 0,
        ReduceOp::Product => 1,
        ReduceOp::Max => 2,
        ReduceOp::Min => 3,
        ReduceOp::Average => 4,
    }
}
