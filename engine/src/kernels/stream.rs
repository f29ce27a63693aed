//! The loop that every kernel is compiled from.

use std::sync::atomic::{Ordering, compiler_fence};

use super::Streams;
use super::arithmetic::{Format, LANES, Operation};

/// Works in whole blocks, each read before it is written. A plain loop would lose its vector code
/// in place, where the compiler sees the result overlap an operand.
///
/// # Safety
/// As for [`super::Kernel`], and the processor must have the instructions that `F` converts with.
#[inline(always)]
pub(super) unsafe fn run<F: Format, O: Operation>(streams: &Streams, ranks: u32) {
    let block_bytes = size_of::<[F::Stored; LANES]>();
    let tail = streams.bytes - streams.bytes % block_bytes;
    // SAFETY: the two ranges divide the streams between them, and the caller vouches for the rest.
    unsafe {
        each(
            *streams,
            0..tail,
            #[inline(always)]
            |left, right| F::combine_block::<O>(left, right, ranks),
        );
        each(
            *streams,
            tail..streams.bytes,
            #[inline(always)]
            |left, right| F::combine::<O>(left, right, ranks),
        );
    }
}

/// # Safety
/// `range` must lie inside the streams and hold whole values of `T`, for which any bits are valid.
#[inline(always)]
unsafe fn each<T: Copy>(streams: Streams, range: std::ops::Range<usize>, combine: impl Fn(T, T) -> T) {
    let Streams { left, right, result, copy, .. } = streams;
    let mut offset = range.start;
    while offset < range.end {
        // SAFETY: one `T` at `offset` lies inside every stream.
        unsafe {
            let read = |stream: *const u8| stream.add(offset).cast::<T>().read_unaligned();
            let value = combine(read(left), read(right));
            result.add(offset).cast::<T>().write_unaligned(value);
            if !copy.is_null() {
                copy.add(offset).cast::<T>().write_unaligned(value);
            }
        }
        offset += size_of::<T>();
        // Emits nothing. Without it, the compiler also vectorises across blocks, and AVX-512's
        // gathers and scatters then make out-of-place reductions ten times slower.
        compiler_fence(Ordering::SeqCst);
    }
}
