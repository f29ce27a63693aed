//! The few large files that all of a process's shared buffers lie in.

use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustix::fs::{FallocateFlags, fallocate};
use rustix::io::{Errno, retry_on_intr};
use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap, mmap_anonymous};

use crate::Error;
use crate::pages::{Pages, create_sealed_file};

/// Each arena is at least as large as all usable ones before it, so a process seldom has ten.
pub(crate) const MAX_ARENAS: usize = 64;
const MIN_ARENA_BYTES: usize = 256 << 20;
/// Arenas are mapped side by side, and ranks use the same offsets in theirs. AMD's first cache cannot hold two addresses
/// that are a multiple of 256 MiB apart, which would halve the speed of a reduction.
const SKEW_BYTES: usize = 2 << 20;

static ARENAS: [OnceLock<Arena>; MAX_ARENAS] = [const { OnceLock::new() }; _];

/// An anonymous file that takes memory only where a buffer lies, and stays mapped until the process ends.
///
/// A peer is given its descriptor once, and maps it whole. So a buffer needs no descriptor of its own, and when it is
/// dropped, its pages leave every process without any message.
pub(crate) struct Arena {
    /// What peers call it.
    pub(crate) index: usize,
    file: OwnedFd,
    pages: Pages,
    /// A forked child inherits the arena, but must leave its parent's buffers alone.
    process: u32,
    /// Whether some of its pages here are no longer the file's, after [`Self::detach`] or a fork.
    is_retired: AtomicBool,
}

pub(crate) fn page_bytes() -> usize {
    // SAFETY: it only reads a constant.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Runs in a forked child, whose writes must not reach its parent's buffers.
extern "C" fn make_arenas_private() {
    let (access, flags) =
        (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE | MapFlags::FIXED | MapFlags::NORESERVE);
    for arena in Arena::all().filter(|arena| !arena.is_retired.swap(true, Relaxed)) {
        // SAFETY: this replaces the arena's own mapping with one that has the same contents.
        let _ = unsafe { mmap(arena.at(0).cast(), arena.pages.length(), access, flags, &arena.file, 0) };
    }
}

impl Arena {
    fn all() -> impl Iterator<Item = &'static Self> {
        ARENAS.iter().map_while(OnceLock::get)
    }

    /// Those that new buffers may go into.
    pub(super) fn usable() -> impl Iterator<Item = &'static Self> {
        Self::all().filter(|arena| arena.is_ours() && !arena.is_retired.load(Relaxed))
    }

    /// Adds one with room for `bytes`. No two threads may do this at once.
    pub(super) fn create(bytes: usize) -> Result<&'static Self, Error> {
        let index = Self::all().count();
        let place =
            ARENAS.get(index).ok_or_else(|| Error::system("allocate a shared buffer", Errno::NOMEM))?;
        let earlier: usize = Self::usable().map(|arena| arena.addresses().len() - SKEW_BYTES).sum();
        let length = bytes.max(earlier).next_multiple_of(MIN_ARENA_BYTES) + SKEW_BYTES;
        let file = create_sealed_file(length)?;
        let pages = Pages::shared(file.as_fd(), length)?;
        if index == 0 {
            // SAFETY: the handler takes no lock, and allocates nothing.
            unsafe { libc::pthread_atfork(None, None, Some(make_arenas_private)) };
        }
        Ok(place.get_or_init(|| Self {
            index,
            file,
            pages,
            process: std::process::id(),
            is_retired: false.into(),
        }))
    }

    /// The arena in which peers can reach `memory`, and its offset there.
    #[inline]
    pub(crate) fn holding(memory: *const [u8]) -> Option<(&'static Self, usize)> {
        let arena = Self::all().find(|arena| arena.addresses().contains(&memory.addr()))?;
        let offset = memory.addr() - arena.addresses().start;
        (offset + memory.len() <= arena.pages.length() && !arena.is_retired.load(Relaxed))
            .then_some((arena, offset))
    }

    #[inline]
    pub(super) fn addresses(&self) -> Range<usize> {
        self.at(0).addr()..self.at(0).addr() + self.pages.length()
    }

    #[inline]
    pub(super) fn at(&self, offset: usize) -> *mut u8 {
        self.pages.at(offset)
    }

    pub(crate) fn file(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }

    pub(super) fn is_ours(&self) -> bool {
        self.process == std::process::id()
    }

    /// Takes the pages now, on this thread's NUMA node. One that was refused at its first use would raise SIGBUS.
    pub(super) fn populate(&self, pages: Range<usize>) -> Result<(), Error> {
        // SAFETY: the range is mapped, and its contents stay as they are.
        let mut taken =
            unsafe { madvise(self.at(pages.start).cast(), pages.len(), Advice::LinuxPopulateWrite) };
        // That advice came with Linux 5.14.
        if taken == Err(Errno::INVAL) {
            taken = retry_on_intr(|| {
                fallocate(&self.file, FallocateFlags::KEEP_SIZE, pages.start as u64, pages.len() as u64)
            });
        }
        taken.map_err(|errno| Error::system("fill shared memory", errno))
    }

    /// Gives the pages back to the system. They read as zeros afterwards.
    ///
    /// # Safety
    /// Nothing may refer to them, and the arena must be this process's.
    pub(super) unsafe fn free(&self, pages: Range<usize>) {
        let hole = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
        // SAFETY: the range is mapped, and the caller vouches that it is unused.
        unsafe {
            if fallocate(&self.file, hole, pages.start as u64, pages.len() as u64).is_err() {
                self.at(pages.start).write_bytes(0, pages.len());
            }
            // Detached pages are not the file's.
            let _ = madvise(self.at(pages.start).cast(), pages.len(), Advice::LinuxDontNeed);
        }
    }

    /// Puts zeroed, private pages in place of `pages`, so that a peer which still writes there changes nothing here.
    /// The arena's buffers are ordinary memory from then on. Returns whether it could.
    ///
    /// # Safety
    /// The caller must have the right to write those pages.
    pub(super) unsafe fn detach(&self, pages: Range<usize>) -> bool {
        self.is_retired.store(true, Relaxed);
        let (access, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE | MapFlags::FIXED);
        // SAFETY: this replaces only pages of the arena's own mapping, which to their user is a write of zeros.
        unsafe { mmap_anonymous(self.at(pages.start).cast(), pages.len(), access, flags) }.is_ok()
    }
}
