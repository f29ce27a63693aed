//! Finds room for buffers in the arenas, and finds the buffer at an address.

use std::any::Any;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use super::arena::{Arena, page_bytes};
use crate::Error;

/// By first address, each with the address after its last page.
type Allocations = BTreeMap<usize, (usize, Weak<Allocation>)>;

static ALLOCATIONS: Mutex<Allocations> = Mutex::new(BTreeMap::new());

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The pages of one shared buffer. They go back to the system when it is dropped.
pub(crate) struct Allocation {
    arena: &'static Arena,
    pages: Range<usize>,
    /// The bytes that the buffer shows. The rest of its pages belong to no one.
    pub(super) used_bytes: AtomicUsize,
    attachments: Mutex<Vec<Box<dyn Any + Send>>>,
}

impl Allocation {
    /// `bytes` of zeros.
    pub(super) fn new(bytes: usize) -> Result<Arc<Self>, Error> {
        let length = bytes.max(1).next_multiple_of(page_bytes());
        let mut all = lock(&ALLOCATIONS);
        let (arena, offset) =
            match Arena::usable().find_map(|arena| Some((arena, room(&all, arena, length)?))) {
                Some(found) => found,
                None => (Arena::create(length)?, 0),
            };
        let pages = offset..offset + length;
        let allocation =
            Arc::new(Self { arena, pages, used_bytes: bytes.into(), attachments: Mutex::default() });
        let start = arena.at(offset).addr();
        all.insert(start, (start + length, Arc::downgrade(&allocation)));
        drop(all);
        arena.populate(allocation.pages.clone())?;
        Ok(allocation)
    }

    /// The allocation that `memory` lies in. It takes a lock, so it is for once in a call.
    pub(crate) fn find(memory: *const [u8]) -> Option<Arc<Self>> {
        Arena::holding(memory)?;
        Self::containing(memory)
    }

    fn containing(memory: *const [u8]) -> Option<Arc<Self>> {
        let all = lock(&ALLOCATIONS);
        let (_, (end, allocation)) = all.range(..=memory.addr()).next_back()?;
        (memory.addr() + memory.len() <= *end).then(|| allocation.upgrade())?
    }

    /// As [`Arena::detach`]. It also ends the buffer's registrations, which would go on using the old pages.
    ///
    /// # Safety
    /// As there.
    pub(crate) unsafe fn detach(arena: &Arena, pages: Range<usize>) -> bool {
        let memory = std::ptr::slice_from_raw_parts(arena.at(pages.start), pages.len());
        // SAFETY: the caller keeps the same contract.
        let is_detached = unsafe { arena.detach(pages) };
        if let Some(allocation) = Self::containing(memory) {
            lock(&allocation.attachments).clear();
        }
        is_detached
    }

    /// All of its pages.
    #[inline]
    pub(crate) fn memory(&self) -> *mut [u8] {
        std::ptr::slice_from_raw_parts_mut(self.arena.at(self.pages.start), self.pages.len())
    }

    /// Whether the buffer shows nothing from `address` on.
    pub(crate) fn ends_at(&self, address: usize) -> bool {
        self.memory().addr() + self.used_bytes.load(Relaxed) == address
    }

    /// Keeps `attachment`, such as a registration with an adapter, until the pages are freed or replaced.
    pub(crate) fn attach(&self, attachment: Box<dyn Any + Send>) {
        lock(&self.attachments).push(attachment);
    }
}

/// The offset of `length` free bytes in `arena`. Its end is tried first, which spares a walk over all its buffers.
fn room(all: &Allocations, arena: &Arena, length: usize) -> Option<usize> {
    let addresses = arena.addresses();
    let mut free_until = addresses.end;
    for (start, (end, _)) in all.range(addresses.clone()).rev() {
        if free_until - end >= length {
            return Some(end - addresses.start);
        }
        free_until = *start;
    }
    (free_until - addresses.start >= length).then_some(0)
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let attachments = std::mem::take(self.attachments.get_mut().unwrap_or_else(PoisonError::into_inner));
        // In a forked child, the registrations and the pages are the parent's, and the lock may be held for ever.
        if !self.arena.is_ours() {
            return std::mem::forget(attachments);
        }
        drop(attachments);
        // SAFETY: its buffer is gone, and no other can take its place before it is removed below.
        unsafe { self.arena.free(self.pages.clone()) };
        lock(&ALLOCATIONS).remove(&self.memory().addr());
    }
}
