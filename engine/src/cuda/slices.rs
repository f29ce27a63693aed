//! The addresses of cudarc's slices, with the ordering that cudarc gives its own calls.

use std::sync::Arc;

use cudarc::driver::sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut, DeviceSlice, SyncOnDrop};

use super::driver::DriverResult;
use super::region::Region;
use crate::Error;

/// A slice's region, and a guard. When that is dropped, cudarc notes that the stream uses the slice.
pub(super) type Borrowed<'a> = Result<(Region, SyncOnDrop<'a>), Error>;

fn check<T>(slice: &impl DeviceSlice<T>, stream: &CudaStream) -> Result<(), Error> {
    // cudarc orders the uses of a slice only among the streams of the context that it was made with.
    if !Arc::ptr_eq(slice.stream().context(), stream.context()) {
        return Err(Error::invalid("stream", "is not of the CudaContext that the slice was made with"));
    }
    // It does so by waiting for events from before the capture, which would invalidate that.
    if stream.context().is_managing_stream_synchronization()
        && stream.capture_status().doing("use the stream")? != CU_STREAM_CAPTURE_STATUS_NONE
    {
        let problem =
            "is being captured while cudarc tracks slices; call CudaContext::disable_event_tracking first";
        return Err(Error::invalid("stream", problem));
    }
    Ok(())
}

pub(super) fn read<'a, T>(slice: &'a impl DevicePtr<T>, stream: &'a CudaStream) -> Borrowed<'a> {
    check(slice, stream)?;
    let (bytes, (address, guard)) = (slice.num_bytes(), slice.device_ptr(stream));
    Ok((Region { address, bytes }, guard))
}

pub(super) fn write<'a, T>(slice: &'a mut impl DevicePtrMut<T>, stream: &'a CudaStream) -> Borrowed<'a> {
    check(slice, stream)?;
    let (bytes, (address, guard)) = (slice.num_bytes(), slice.device_ptr_mut(stream));
    Ok((Region { address, bytes }, guard))
}
