//! The caller's view of shared memory.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::allocation::Allocation;
use crate::{Element, Error};

/// A slice of elements that the other ranks of this host reach without a copy.
///
/// Give it, or any part of it, to any call of any communicator. Peers then read the input and write the output where
/// they lie, but only until that call returns, even if it fails. The results have the same bits as with ordinary memory,
/// and the ranks of one call need not agree on which they use.
///
/// It starts on a page, and never moves. Allocating one is as slow as touching all of its pages, so keep it for many
/// calls. Its memory goes back to the system when it is dropped. A forked child gets no copy, but the same memory.
///
/// ```no_run
/// # let mut communicator = ringtune_engine::Communicator::from_env()?;
/// let mut gradients = communicator.allocate::<f32>(1 << 20)?;
/// gradients.fill(1.0);
/// communicator.all_reduce_in_place(&mut gradients, ringtune_engine::ReduceOp::Sum)?;
/// # Ok::<(), ringtune_engine::Error>(())
/// ```
pub struct SharedBuffer<T: Element> {
    allocation: Arc<Allocation>,
    length: usize,
    elements: PhantomData<T>,
}

impl<T: Element> SharedBuffer<T> {
    /// `length` zeros. It involves no other rank.
    pub fn zeroed(length: usize) -> Result<Self, Error> {
        let allocation = Allocation::new(length.saturating_mul(size_of::<T>()))?;
        Ok(Self { allocation, length, elements: PhantomData })
    }

    /// Its first element. Unlike the slice's method, this borrows no element, so a call may be using them.
    pub fn as_ptr(&self) -> *const T {
        self.allocation.memory().cast()
    }

    /// As [`Self::as_ptr`], for writing.
    pub fn as_mut_ptr(&mut self) -> *mut T {
        self.allocation.memory().cast()
    }

    /// Changes the length, and keeps the elements that remain. New ones have any value. It moves only to grow past
    /// its pages.
    pub(crate) fn resize(&mut self, length: usize) -> Result<(), Error> {
        if length > self.allocation.memory().len() / size_of::<T>() {
            let mut larger = Self::zeroed(length.next_power_of_two())?;
            larger[..self.length].copy_from_slice(self);
            *self = larger;
        }
        self.length = length;
        self.allocation.used_bytes.store(length * size_of::<T>(), Relaxed);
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
