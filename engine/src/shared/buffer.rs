//! The caller's view of shared memory.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Once};

use ringtune_core::Size;

use super::allocation::Allocation;
use super::arena::page_bytes;
use crate::pages::Pages;
use crate::{Element, Error, ErrorKind};

/// A slice of elements that the other ranks of this host reach without a copy.
///
/// Give it, or any part of it, to any call of any communicator. Peers then read the input and write the output where
/// they lie, but only until that call returns, even if it fails. The results have the same bits as with ordinary memory,
/// and the ranks of one call need not agree on which they use.
///
/// It starts on a page, and never moves. Allocating one is as slow as touching all of its pages, so keep it for many
/// calls. Its memory goes back to the system when it is dropped. Where the process's limits allow no shared memory, it is
/// ordinary memory. A forked child's writes stay its own, but it sees its parent's in pages that it has not written.
///
/// ```no_run
/// # let mut communicator = ringtune_engine::Communicator::from_env()?;
/// let mut gradients = communicator.allocate::<f32>(1 << 20)?;
/// gradients.fill(1.0);
/// communicator.all_reduce_in_place(&mut gradients, ringtune_engine::ReduceOp::Sum)?;
/// # Ok::<(), ringtune_engine::Error>(())
/// ```
pub struct SharedBuffer<T: Element> {
    backing: Backing,
    length: usize,
    elements: PhantomData<T>,
}

enum Backing {
    Shared(Arc<Allocation>),
    Private(Pages),
}

impl Backing {
    fn zeroed(bytes: usize) -> Result<Self, Error> {
        // Shared memory is seldom refused: the process would be killed once it had used it all.
        let system = rustix::system::sysinfo();
        let memory = (system.totalram + system.totalswap) * u64::from(system.mem_unit);
        if bytes as u64 > memory {
            let [bytes, memory] = [bytes as u64, memory >> 20 << 20].map(Size);
            let message = format!("cannot allocate a shared buffer of {bytes}: this host has {memory}");
            return Err(Error::new(ErrorKind::System, message));
        }
        Allocation::new(bytes).map(Self::Shared).or_else(|error| {
            static WARNING: Once = Once::new();
            WARNING.call_once(|| {
                tracing::warn!("a shared buffer is in ordinary memory, which is slower: {error}")
            });
            Pages::private(bytes.max(1).next_multiple_of(page_bytes())).map(Self::Private)
        })
    }

    #[inline]
    fn memory(&self) -> *mut [u8] {
        match self {
            Self::Shared(allocation) => allocation.memory(),
            Self::Private(pages) => std::ptr::slice_from_raw_parts_mut(pages.at(0), pages.length()),
        }
    }
}

impl<T: Element> SharedBuffer<T> {
    /// `length` zeros. It involves no other rank.
    pub fn zeroed(length: usize) -> Result<Self, Error> {
        let backing = Backing::zeroed(length.saturating_mul(size_of::<T>()))?;
        Ok(Self { backing, length, elements: PhantomData })
    }

    /// Its first element. Unlike the slice's method, this borrows no element, so a call may be using them.
    pub fn as_ptr(&self) -> *const T {
        self.backing.memory().cast()
    }

    /// As [`Self::as_ptr`], for writing.
    pub fn as_mut_ptr(&mut self) -> *mut T {
        self.backing.memory().cast()
    }

    /// Changes the length, and keeps the elements that remain. New ones have any value. It moves only to grow past
    /// its pages. Spare room takes memory too, so it keeps none beyond `usual_length`.
    pub(crate) fn resize(&mut self, length: usize, usual_length: usize) -> Result<(), Error> {
        if length > self.backing.memory().len() / size_of::<T>() {
            let mut larger = Self::zeroed(length.next_power_of_two().min(usual_length).max(length))?;
            larger[..self.length].copy_from_slice(self);
            *self = larger;
        }
        self.length = length;
        if let Backing::Shared(allocation) = &self.backing {
            allocation.used_bytes.store(length * size_of::<T>(), Relaxed);
        }
        Ok(())
    }
}

impl<T: Element> Deref for SharedBuffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: the pages are aligned and hold `length` elements, for which any bits are valid. A peer writes them
        // only during a call that has borrowed them mutably.
        unsafe { std::slice::from_raw_parts(self.as_ptr(), self.length) }
    }
}

impl<T: Element> DerefMut for SharedBuffer<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`. What a peer reads after a call has returned is discarded.
        unsafe { std::slice::from_raw_parts_mut(self.as_mut_ptr(), self.length) }
    }
}

impl<T: Element> fmt::Debug for SharedBuffer<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "SharedBuffer({} x {})", self.length, T::DATATYPE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_that_passes_its_size_does_not_double() {
        let (page, mut bucket) = (page_bytes(), SharedBuffer::<u8>::zeroed(1).unwrap());
        bucket[0] = 7;
        for (pages, room) in [(5, 8), (9, 16), (17, 17)] {
            bucket.resize(pages * page, 16 * page).unwrap();
            assert_eq!(
                (bucket[0], bucket.len(), bucket.backing.memory().len()),
                (7, pages * page, room * page)
            );
        }
    }
}
