//! Makes cudarc use `libcuda.so.1`, which is the driver.
//!
//! cudarc opens `libcuda.so` first, and cannot be given another name. With the CUDA toolkit's stubs on the library
//! path, that file is a stub whose every call fails. But the loader prefers a library that is already loaded under the
//! name. So this loads an empty one that is called `libcuda.so` and depends on the driver.

use std::ffi::{CStr, CString};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::IntoRawFd;
use std::sync::LazyLock;

use rustix::fs::{MemfdFlags, memfd_create};

const DRIVER: &CStr = c"libcuda.so.1";
const ALIAS: &CStr = c"libcuda.so";

/// Loads the driver, once, and says whether there is one.
pub(super) fn load_driver() -> bool {
    static IS_LOADED: LazyLock<bool> = LazyLock::new(|| {
        let is_loaded = load(DRIVER);
        if is_loaded && let Err(error) = load_alias() {
            tracing::debug!("cudarc will search for the driver itself: {error}");
        }
        is_loaded
    });
    *IS_LOADED
}

fn load(name: &CStr) -> bool {
    // SAFETY: the driver is safe to load, and the alias has no code.
    !unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY) }.is_null()
}

fn load_alias() -> io::Result<()> {
    let mut file = File::from(memfd_create(ALIAS, MemfdFlags::CLOEXEC)?);
    file.write_all(&alias_library())?;
    // The loader remembers the path too, so the descriptor must never be reused.
    let path = CString::new(format!("/proc/self/fd/{}", file.into_raw_fd()))?;
    load(&path).then_some(()).ok_or_else(|| io::Error::other("the loader refused the alias"))
}

/// A 64-bit ELF library of a header, three program headers, a dynamic section, the null symbol and two names.
fn alias_library() -> Vec<u8> {
    const DYNAMIC: u64 = 64 + 3 * 56;
    const SYMBOLS: u64 = DYNAMIC + 6 * 16;
    const NAMES: u64 = SYMBOLS + 24;
    const MACHINE: u64 =
        if cfg!(target_arch = "aarch64") { libc::EM_AARCH64 } else { libc::EM_X86_64 } as u64;
    let [alias, driver] = [ALIAS, DRIVER].map(CStr::to_bytes_with_nul);
    let names = [&[0], alias, driver].concat();
    let segment = |kind: u32, start: u64, bytes: u64, alignment: u64| {
        [
            u64::from(kind) | u64::from(libc::PF_R | libc::PF_W) << 32,
            start,
            start,
            start,
            bytes,
            bytes,
            alignment,
        ]
    };
    let words = [
        &[u64::from_le_bytes(*b"\x7fELF\x02\x01\x01\0"), 0][..],
        // The type, machine and version; no entry point; where the program headers are; no sections.
        &[u64::from(libc::ET_DYN) | MACHINE << 16 | 1 << 32, 0, 64, 0],
        // The sizes of this header and of a program header, and the number of those.
        &[64 << 32 | 56 << 48, 3],
        &segment(libc::PT_LOAD, 0, NAMES + names.len() as u64, 64 << 10),
        &segment(libc::PT_DYNAMIC, DYNAMIC, SYMBOLS - DYNAMIC, 8),
        // Without this, the loader would make every stack executable.
        &segment(libc::PT_GNU_STACK, 0, 0, 16),
        // DT_SONAME, DT_NEEDED, DT_STRTAB, DT_STRSZ, DT_SYMTAB and DT_NULL, each with its value.
        &[14, 1, 1, 1 + alias.len() as u64, 5, NAMES, 10, names.len() as u64, 6, SYMBOLS, 0, 0],
        &[0; 3],
    ];
    [bytemuck::cast_slice(&words.concat()), &names[..]].concat()
}
