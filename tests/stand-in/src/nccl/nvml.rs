//! The calls of NVIDIA's management library that NCCL makes. A handle is a GPU's index plus 1.

use std::ffi::{c_char, c_int};

use super::device;
use crate::exports::{Out, exports, text};
use crate::machine::MACHINE;

const NOT_SUPPORTED: c_int = 3;

#[unsafe(no_mangle)]
extern "C" fn nvmlErrorString(_: c_int) -> *const c_char {
    c"Not Supported".as_ptr()
}

exports! {
    fn nvmlInit() {}
    fn nvmlInit_v2() {}
    fn nvmlDeviceGetCount_v2(count: Out<c_int>) { count.set(MACHINE.gpus) }
    fn nvmlDeviceGetHandleByIndex(index: u32, handle: Out<usize>) { handle.set(index as usize + 1) }
    fn nvmlDeviceGetHandleByPciBusId(id: *const c_char, handle: Out<usize>) { handle.set(device::on_bus(&text(id)) as usize + 1) }
    fn nvmlDeviceGetIndex(handle: usize, index: Out<u32>) { index.set(handle as u32 - 1) }
    fn nvmlDeviceGetCudaComputeCapability(_: usize, major: Out<c_int>, minor: Out<c_int>) {
        major.set(device::COMPUTE_CAPABILITY[0]);
        minor.set(device::COMPUTE_CAPABILITY[1])
    }
    fn nvmlDeviceGetP2PStatus(_: usize, _: usize, _: c_int, status: Out<c_int>) { status.set(0) }
    fn nvmlDeviceGetFieldValues() { Err(NOT_SUPPORTED) }
    fn nvmlDeviceGetGpuFabricInfoV() { Err(NOT_SUPPORTED) }
}
