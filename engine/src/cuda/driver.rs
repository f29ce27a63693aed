//! The CUDA driver: one GPU's context, and resources that are freed when dropped.

use std::ffi::{CStr, c_void};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cudarc::driver::result::{self as cuda, DriverError};
use cudarc::driver::sys::{
    self, CUdevice_attribute, CUdeviceptr, CUevent, CUevent_flags, CUresult, CUstream, CUstreamCaptureMode,
};

use super::library::load_driver;
use crate::{Error, ErrorKind};

/// Why there is no GPU to use.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NoGpu {
    /// The driver's library is missing.
    #[error(
        "there is no NVIDIA driver here: libcuda.so.1 cannot be loaded. Use a machine with a GPU, or give the container one"
    )]
    NoDriver,
    /// The driver shows no device.
    #[error(
        "the NVIDIA driver shows no GPU; check CUDA_VISIBLE_DEVICES, or that the container was given one"
    )]
    NoDevice,
    /// The driver gave this error.
    #[error("the NVIDIA driver does not start: {0}")]
    Broken(String),
}

/// Loads the driver and starts it. Call this before cudarc, which panics where there is no driver.
pub fn start_driver() -> Result<(), NoGpu> {
    if !load_driver() {
        return Err(NoGpu::NoDriver);
    }
    match cuda::init().and_then(|()| cuda::device::get_count()) {
        Ok(0) | Err(DriverError(CUresult::CUDA_ERROR_NO_DEVICE)) => Err(NoGpu::NoDevice),
        Ok(_) => Ok(()),
        Err(DriverError(CUresult::CUDA_ERROR_STUB_LIBRARY)) => Err(NoGpu::Broken(
            "the library found is the CUDA toolkit's stub; take its stubs folder off LD_LIBRARY_PATH".into(),
        )),
        Err(error) => Err(NoGpu::Broken(error_name(error))),
    }
}

/// The driver's name for an error, such as `CUDA_ERROR_OUT_OF_MEMORY`.
pub fn error_name(error: DriverError) -> String {
    let name = error.error_name().map(|name| name.to_string_lossy().into_owned());
    name.unwrap_or_else(|_| format!("CUDA error {}", error.0 as u32))
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Says what a call of the driver's was for, if it fails.
pub(super) trait DriverResult<T> {
    fn doing(self, action: &str) -> Result<T, Error>;
}

impl<T> DriverResult<T> for Result<T, DriverError> {
    fn doing(self, action: &str) -> Result<T, Error> {
        self.map_err(|error| Error::new(ErrorKind::Device, format!("cannot {action}: {}", error_name(error))))
    }
}

impl DriverResult<()> for CUresult {
    fn doing(self, action: &str) -> Result<(), Error> {
        self.result().doing(action)
    }
}

/// A GPU's primary context, which the CUDA runtime and cudarc use too.
pub(super) struct PrimaryContext {
    pub(super) device: sys::CUdevice,
    pub(super) raw: sys::CUcontext,
}

// SAFETY: any thread may make a context current.
unsafe impl Send for PrimaryContext {}
// SAFETY: as for `Send`.
unsafe impl Sync for PrimaryContext {}

/// While it lives, its context is the thread's current one, and the thread's capture mode is relaxed. In the default
/// mode, allocating or asking about an event would invalidate any graph that the process is capturing.
pub(super) struct Current {
    callers_mode: CUstreamCaptureMode,
    _this_thread: std::marker::PhantomData<*const ()>,
}

impl PrimaryContext {
    pub(super) fn open(ordinal: u32) -> Result<Arc<Self>, Error> {
        start_driver().map_err(|problem| Error::new(ErrorKind::Device, problem))?;
        let count = cuda::device::get_count().doing("count the GPUs")?;
        if ordinal >= count as u32 {
            return Err(Error::invalid(
                "gpu",
                format!("{ordinal} is out of range; choose from 0 to {}", count - 1),
            ));
        }
        let device = cuda::device::get(ordinal as i32).doing("open the GPU")?;
        // SAFETY: the driver has just given the device.
        let raw = unsafe { cuda::primary_ctx::retain(device) }.doing("open the GPU")?;
        Ok(Arc::new(Self { device, raw }))
    }

    pub(super) fn enter(&self) -> Result<Current, Error> {
        let mut callers_mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the context is retained, and the second call exchanges one valid mode.
        unsafe {
            sys::cuCtxPushCurrent_v2(self.raw).doing("use the GPU")?;
            sys::cuThreadExchangeStreamCaptureMode(&mut callers_mode);
        }
        Ok(Current { callers_mode, _this_thread: Default::default() })
    }

    /// Refuses a stream whose context is `owner`, unless that is this one.
    pub(super) fn check_owns(&self, owner: sys::CUcontext) -> Result<(), Error> {
        if owner == self.raw {
            Ok(())
        } else {
            Err(Error::invalid("stream", "is not of the communicator's GPU"))
        }
    }

    pub(super) fn attribute(&self, attribute: CUdevice_attribute) -> Result<u32, Error> {
        // SAFETY: the device is the driver's.
        unsafe { cuda::device::get_attribute(self.device, attribute) }
            .map(|value| value as u32)
            .doing("describe the GPU")
    }

    pub(super) fn bus_id(&self) -> Result<String, Error> {
        let mut text = [0_u8; 32];
        // SAFETY: it writes at most that many bytes.
        unsafe { sys::cuDeviceGetPCIBusId(text.as_mut_ptr().cast(), text.len() as i32, self.device) }
            .doing("describe the GPU")?;
        Ok(CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().into_owned())
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        // SAFETY: this thread pushed a context, and each call writes one value.
        unsafe {
            sys::cuThreadExchangeStreamCaptureMode(&mut self.callers_mode);
            sys::cuCtxPopCurrent_v2(&mut std::ptr::null_mut());
        }
    }
}

impl Drop for PrimaryContext {
    fn drop(&mut self) {
        // SAFETY: it was retained, and all that was made in it holds `self` alive.
        let _ = unsafe { cuda::primary_ctx::release(self.device) };
    }
}

/// A handle of the driver's, and the call that frees it.
pub(super) struct Owned<T: Copy> {
    pub(super) raw: T,
    free: unsafe fn(T) -> CUresult,
    pub(super) context: Arc<PrimaryContext>,
}

// SAFETY: the driver's handles belong to a context, and to no thread.
unsafe impl<T: Copy> Send for Owned<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Copy> Sync for Owned<T> {}

impl<T: Copy> Owned<T> {
    /// # Safety
    /// `free` must be right for `raw`, and nothing may use that after this is dropped.
    pub(super) unsafe fn new(context: &Arc<PrimaryContext>, raw: T, free: unsafe fn(T) -> CUresult) -> Self {
        Self { raw, free, context: context.clone() }
    }
}

impl<T: Copy> Drop for Owned<T> {
    fn drop(&mut self) {
        if let Ok(_current) = self.context.enter() {
            // SAFETY: by the contract of `new`.
            unsafe { (self.free)(self.raw) };
        }
    }
}

/// A plain allocation on the GPU. Unlike a pool's, it can be shared with other processes.
pub(super) type DeviceMemory = Owned<CUdeviceptr>;

/// All of these need the context to be current.
impl DeviceMemory {
    pub(super) fn allocate(context: &Arc<PrimaryContext>, bytes: usize) -> Result<Self, Error> {
        // SAFETY: the communicator waits for its kernels before it drops their memory.
        unsafe {
            let address = cuda::malloc_sync(bytes.max(1)).doing("allocate memory on the GPU")?;
            Ok(Self::new(context, address, sys::cuMemFree_v2))
        }
    }

    /// An allocation whose first `zeroed` bytes are zeros by the time that this returns.
    pub(super) fn with_zeros(
        context: &Arc<PrimaryContext>,
        bytes: usize,
        zeroed: usize,
    ) -> Result<Self, Error> {
        let memory = Self::allocate(context, bytes)?;
        // SAFETY: the range lies inside the allocation, and the null stream always exists.
        unsafe {
            sys::cuMemsetD8_v2(memory.raw, 0, zeroed.min(bytes)).doing("clear memory on the GPU")?;
            sys::cuStreamSynchronize(std::ptr::null_mut()).doing("clear memory on the GPU")?;
        }
        Ok(memory)
    }

    /// Writes `values` at `offset`, before whatever comes later on `stream`.
    ///
    /// # Safety
    /// They must fit, and the stream must be of this context.
    pub(super) unsafe fn write<T: bytemuck::Pod>(
        &self,
        offset: usize,
        values: &[T],
        stream: sys::CUstream,
    ) -> Result<(), Error> {
        if values.is_empty() {
            return Ok(());
        }
        // SAFETY: by this function's contract. The driver has copied pageable memory when it returns.
        unsafe { cuda::memcpy_htod_async(self.raw + offset as u64, values, stream) }.doing("copy to the GPU")
    }
}

/// Zeroed host memory that kernels reach at the same address.
pub(super) type PinnedMemory = Owned<*mut c_void>;

impl PinnedMemory {
    pub(super) fn pin(context: &Arc<PrimaryContext>, bytes: usize) -> Result<Self, Error> {
        // SAFETY: the allocation holds `bytes`, and the communicator waits for its kernels before it drops it.
        unsafe {
            let start =
                cuda::malloc_host(bytes, sys::CU_MEMHOSTALLOC_DEVICEMAP).doing("allocate pinned memory")?;
            start.write_bytes(0, bytes);
            Ok(Self::new(context, start, sys::cuMemFreeHost))
        }
    }
}

pub(super) type DeviceEvent = Owned<CUevent>;

impl DeviceEvent {
    /// The context must be current.
    pub(super) fn untimed(context: &Arc<PrimaryContext>) -> Result<Self, Error> {
        Self::with_flags(context, CUevent_flags::CU_EVENT_DISABLE_TIMING)
    }

    /// The context must be current.
    pub(super) fn timed(context: &Arc<PrimaryContext>) -> Result<Self, Error> {
        Self::with_flags(context, CUevent_flags::CU_EVENT_DEFAULT)
    }

    fn with_flags(context: &Arc<PrimaryContext>, flags: CUevent_flags) -> Result<Self, Error> {
        let event = cuda::event::create(flags).doing("create an event")?;
        // SAFETY: an event may be destroyed while streams still refer to it.
        Ok(unsafe { Self::new(context, event, sys::cuEventDestroy_v2) })
    }

    /// # Safety
    /// The stream must be live and of the context, which must be current.
    pub(super) unsafe fn record(&self, stream: CUstream) -> Result<(), Error> {
        // SAFETY: by this function's contract.
        unsafe { sys::cuEventRecord(self.raw, stream) }.doing("record an event")
    }

    /// Makes later work on `stream` wait for the event's latest record.
    ///
    /// # Safety
    /// As for [`Self::record`].
    pub(super) unsafe fn hold(&self, stream: CUstream) -> Result<(), Error> {
        // SAFETY: by this function's contract.
        unsafe { sys::cuStreamWaitEvent(stream, self.raw, 0) }.doing("order two streams")
    }

    /// After a fault on the GPU nothing runs any more, so that counts as reached.
    pub(super) fn is_reached(&self) -> bool {
        let _current = self.context.enter();
        // SAFETY: the event is live.
        (unsafe { sys::cuEventQuery(self.raw) }) != CUresult::CUDA_ERROR_NOT_READY
    }

    pub(super) fn wait(&self) -> Result<(), Error> {
        let _current = self.context.enter()?;
        // SAFETY: the event is live.
        unsafe { sys::cuEventSynchronize(self.raw) }.doing("finish a kernel")
    }
}

/// A stream that does not wait for the default one.
pub(super) type OwnStream = Owned<CUstream>;

/// Both need the context to be current.
impl OwnStream {
    pub(super) fn create(context: &Arc<PrimaryContext>) -> Result<Self, Error> {
        let stream = cuda::stream::create(cuda::stream::StreamKind::NonBlocking).doing("create a stream")?;
        // SAFETY: a stream may be destroyed while it still has work.
        Ok(unsafe { Self::new(context, stream, sys::cuStreamDestroy_v2) })
    }

    pub(super) fn wait(&self) -> Result<(), Error> {
        // SAFETY: the stream is live.
        unsafe { sys::cuStreamSynchronize(self.raw) }.doing("copy to the GPU")
    }
}
