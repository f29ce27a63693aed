//! Starting the driver, and what it says of each device.

use std::ffi::{c_char, c_int};

use super::memory;
use super::status::{self, INVALID_DEVICE, NO_DEVICE};
use crate::exports::{Out, exports, require, text};
use crate::machine::MACHINE;

fn check_device(device: c_int) -> Result<(), c_int> {
    require((0..MACHINE.gpus).contains(&device), INVALID_DEVICE)
}

exports! {
    fn cuInit(_: u32) { require(MACHINE.gpus != 0, NO_DEVICE).and(check_device(0)) }
    fn cuDriverGetVersion(version: Out<c_int>) { version.set(12_080) }
    fn cuGetErrorName(code: c_int, name: Out<*const c_char>) { name.set(status::name(code).as_ptr()) }
    fn cuDeviceGetCount(count: Out<c_int>) { count.set(MACHINE.gpus) }
    fn cuDeviceGet(device: Out<c_int>, ordinal: c_int) { check_device(ordinal).map(|()| device.set(ordinal)) }
    fn cuDeviceGetName(name: Out<u8>, _: c_int, _: c_int) { name.fill(format!("{}\0", MACHINE.model).as_bytes()) }
    fn cuDeviceGetPCIBusId(id: Out<u8>, _: c_int, device: c_int) { id.fill(format!("0000:{device:02}:00.0\0").as_bytes()) }
    fn cuDeviceGetByPCIBusId(device: Out<c_int>, id: *const c_char) { device.set(text(id)[5..7].parse().unwrap()) }
    fn cuDeviceCanAccessPeer(can: Out<c_int>, one: c_int, other: c_int) {
        can.set((one / MACHINE.gpus_per_switch == other / MACHINE.gpus_per_switch).into())
    }
    fn cuDeviceGetAttribute(value: Out<c_int>, attribute: c_int, _: c_int) {
        value.set(match attribute {
            16 => MACHINE.multiprocessors,
            20 => MACHINE.compute_mode,
            75 => MACHINE.compute_capability,
            // Memory pools.
            115 => 0,
            116 => MACHINE.has_gpu_direct.into(),
            124 => MACHINE.has_dma_buf.into(),
            _ => panic!("attribute {attribute} is unknown"),
        })
    }
    fn cuDeviceTotalMem_v2(bytes: Out<usize>, _: c_int) { bytes.set(memory::CAPACITY) }
}
