//! What NCCL is told of the machine: H100s on one NVSwitch.

use std::ffi::c_int;
use std::fs::File;
use std::io::Write;
use std::os::fd::IntoRawFd;

use rustix::fs::{MemfdFlags, memfd_create};

use crate::machine::MACHINE;

pub(super) const COMPUTE_CAPABILITY: [c_int; 2] = [9, 0];
pub(super) const MULTIPROCESSORS: c_int = 132;
pub(super) const MEMORY_BYTES: usize = 80 << 30;
pub(super) const CUDA_VERSION: c_int = 13_050;

/// NCCL believes sysfs over a topology file, so the address is in a domain that no machine has.
pub(super) fn bus_id(device: c_int) -> String {
    format!("7ead:{device:02}:00.0")
}

pub(super) fn on_bus(bus_id: &str) -> c_int {
    bus_id.split(':').nth(1).unwrap().parse().unwrap()
}

/// One of `CUdevice_attribute`. The runtime's numbers are the same.
pub(super) fn attribute(number: c_int) -> c_int {
    match number {
        16 => MULTIPROCESSORS,
        75 => COMPUTE_CAPABILITY[0],
        // The most shared memory that a block can ask for.
        97 => 227 << 10,
        // Virtual memory management, and the multicast that NVLS needs.
        102 | 132 => 1,
        _ => 0,
    }
}

/// sysfs has no such GPUs, so NCCL gets them from a topology file, as it does on some clouds.
pub(super) fn describe_to_nccl() {
    let gpu = |device| {
        format!(
            r#"<pci busid="{}" class="0x030200" vendor="0x10de" device="0x2330" subsystem_vendor="0x10de" subsystem_device="0x16c1"
               link_speed="32.0 GT/s PCIe" link_width="16">
               <gpu dev="{device}" sm="90" gdr="1"><nvlink target="0000:f0:00.0" count="18" tclass="0x068000"/></gpu></pci>"#,
            bus_id(device)
        )
    };
    let gpus = (0..MACHINE.gpus).map(gpu).collect::<String>();
    let cpu =
        r#"numaid="0" affinity="ffffffff" arch="x86_64" vendor="GenuineIntel" familyid="6" modelid="143""#;
    // NCCL's parser takes one space between attributes, and nothing else.
    let xml = format!(r#"<system version="1"><cpu {cpu}>{gpus}</cpu></system>"#);
    let mut file = File::from(memfd_create("topology", MemfdFlags::CLOEXEC).unwrap());
    file.write_all(xml.split_whitespace().collect::<Vec<_>>().join(" ").as_bytes()).unwrap();
    // SAFETY: this runs at a process's first call of NCCL, when no other thread of a rank reads the environment.
    unsafe { std::env::set_var("NCCL_TOPO_FILE", format!("/proc/self/fd/{}", file.into_raw_fd())) };
}
