//! Memory that takes no room until it is touched.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::ptr::null_mut;

use rustix::fs::{
    MemfdFlags, Mode, SealFlags, fchmod, fcntl_add_seals, fcntl_get_seals, fstat, ftruncate, memfd_create,
};
use rustix::io::Errno;
use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap, mmap_anonymous, munmap};
use rustix::process::{Resource, getrlimit};

use crate::{Error, ErrorKind};

const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

/// A mapping of zeroed pages. It hands out only raw pointers, since another process may share it.
pub(crate) struct Pages {
    start: *mut u8,
    length: usize,
}

// SAFETY: the mapping belongs to no thread, and whoever uses the pointer answers for that access.
unsafe impl Send for Pages {}
// SAFETY: as for `Send`.
unsafe impl Sync for Pages {}

impl Pages {
    pub(crate) fn private(length: usize) -> Result<Self, Error> {
        // SAFETY: the kernel picks a free address, so no existing memory is affected.
        let start = unsafe { mmap_anonymous(null_mut(), length, READ_WRITE, MapFlags::PRIVATE) };
        Ok(Self { start: start.map_err(|errno| Error::system("allocate a buffer", errno))?.cast(), length })
    }

    pub(crate) fn shared(file: BorrowedFd<'_>, length: usize) -> Result<Self, Error> {
        // SAFETY: the kernel picks a free address, so no existing memory is affected.
        let start = unsafe { mmap(null_mut(), length, READ_WRITE, MapFlags::SHARED, file, 0) };
        Ok(Self { start: start.map_err(|errno| Error::system("map shared memory", errno))?.cast(), length })
    }

    /// A core dump would fill every hole of a sparse file.
    pub(crate) fn leave_out_of_dumps(&self) {
        // SAFETY: the range is this mapping, whose contents stay as they are.
        let _ = unsafe { madvise(self.start.cast(), self.length, Advice::LinuxDontDump) };
    }

    #[inline]
    pub(crate) fn length(&self) -> usize {
        self.length
    }

    #[inline]
    pub(crate) fn at(&self, offset: usize) -> *mut u8 {
        debug_assert!(offset <= self.length);
        self.start.wrapping_add(offset)
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: this is exactly the mapping that `self` made, and its users hold `self` alive.
        let _ = unsafe { munmap(self.start.cast(), self.length) };
    }
}

/// An anonymous file to share. Sealing it means that no access can end in SIGBUS.
pub(crate) fn create_sealed_file(length: usize) -> Result<OwnedFd, Error> {
    let create = || {
        // The kernel would answer with a signal that ends the process.
        if getrlimit(Resource::Fsize).current.is_some_and(|limit| limit < length as u64) {
            return Err(Errno::FBIG);
        }
        let file = memfd_create("ringtune", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
        // It starts out open to all, and can be opened again through /proc.
        fchmod(&file, Mode::RUSR | Mode::WUSR)?;
        ftruncate(&file, length as u64)?;
        fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
        Ok::<_, Errno>(file)
    };
    create().map_err(|errno| Error::system("create shared memory", errno))
}

/// The length of a file that a peer has sent, which must be unable to shrink.
pub(crate) fn sealed_length(file: &OwnedFd) -> Result<usize, Error> {
    let is_sealed = fcntl_get_seals(file).is_ok_and(|seals| seals.contains(SealFlags::SHRINK));
    fstat(file).ok().filter(|_| is_sealed).map(|stat| stat.st_size as usize).ok_or_else(other_layout)
}

pub(crate) fn check_sealed_file(file: &OwnedFd, length: usize) -> Result<(), Error> {
    if sealed_length(file)? == length { Ok(()) } else { Err(other_layout()) }
}

pub(crate) fn other_layout() -> Error {
    Error::new(ErrorKind::Mismatch, "a peer's shared memory has another layout")
}
