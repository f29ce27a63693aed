//! The loop that every kernel is compiled from.

use std::marker::PhantomData;
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::atomic::{Ordering, compiler_fence};

use super::arithmetic::{BLOCK_ELEMENTS, Convert, ElementFormat, ElementOp, Software};
use super::cache::{self, LINE_BYTES, STREAMED_BYTES, WIDE_STREAMED_BYTES};

/// How far ahead a loop gives hints. No processor's own prefetcher takes lines for writing.
const PREFETCH_BYTES: usize = 2 << 10;
/// A shorter pass gains less from aligned blocks than it loses on the elements before them.
const MIN_ALIGNED_BYTES: usize = 2 << 10;

/// Where a kernel reads and writes. No address need be aligned.
#[derive(Clone, Copy)]
pub(crate) struct Streams {
    pub(crate) left: *const u8,
    pub(crate) right: *const u8,
    pub(crate) result: *mut u8,
    /// A second place for the result, or null. It lets one pass both store and send.
    pub(crate) copy: *mut u8,
    pub(crate) bytes: usize,
    /// Whether `result` and `copy` are written past the cache, where the processor can do that.
    pub(crate) streaming: [bool; 2],
}

/// A way to compile the kernels.
pub(super) trait Target {
    /// How it converts half precision.
    type Halves: Convert;
    /// Whether it has [`cache::stream`].
    const STREAMS: bool = false;

    /// # Safety
    /// As for [`Loop::run`].
    unsafe fn run<L: Loop>(streams: &Streams, ranks: u32);
}

pub(super) struct Portable;

impl Target for Portable {
    type Halves = Software;

    unsafe fn run<L: Loop>(streams: &Streams, ranks: u32) {
        // SAFETY: the caller keeps the contract of `Kernel`.
        unsafe { L::run::<Self>(streams, ranks) }
    }
}

/// What a kernel does, whatever it is compiled for.
pub(super) trait Loop {
    /// # Safety
    /// As for [`super::Kernel`], and the processor must have the instructions of `T`.
    unsafe fn run<T: Target>(streams: &Streams, ranks: u32);
}

pub(super) struct Combine<F, O>(PhantomData<(F, O)>);

impl<F: ElementFormat, O: ElementOp> Loop for Combine<F, O> {
    #[inline(always)]
    unsafe fn run<T: Target>(streams: &Streams, ranks: u32) {
        // SAFETY: the caller vouches for the streams, and for the instructions that `F` converts with.
        unsafe {
            in_blocks::<T, _, BLOCK_ELEMENTS>(
                *streams,
                #[inline(always)]
                |left, right| F::combine_block::<O>(left, right, ranks),
                #[inline(always)]
                |left, right| F::combine::<O>(left, right, ranks),
            );
        }
    }
}

pub(super) struct Duplicate;

impl Loop for Duplicate {
    #[inline(always)]
    unsafe fn run<T: Target>(streams: &Streams, _ranks: u32) {
        let streams = Streams { right: streams.left, ..*streams };
        // SAFETY: the caller vouches for the streams.
        unsafe { in_blocks::<T, u8, LINE_BYTES>(streams, |left, _| left, |left, _| left) }
    }
}

/// Works in whole blocks, each read before it is written. A plain loop would lose its vector code
/// in place, where the compiler sees the result overlap an operand.
///
/// # Safety
/// As for [`Loop::run`]. The streams must hold whole values of `E`, for which any bits are valid.
#[inline(always)]
unsafe fn in_blocks<T: Target, E: Copy, const N: usize>(
    streams: Streams,
    combine_block: impl Fn([E; N], [E; N]) -> [E; N],
    combine: impl Fn(E, E) -> E,
) {
    const { assert!(size_of::<[E; N]>().is_multiple_of(WIDE_STREAMED_BYTES)) };
    let Streams { result, copy, bytes, streaming, .. } = streams;
    let mut head = 0;
    if bytes >= MIN_ALIGNED_BYTES {
        // Stores that straddle cache lines are slow. Blocks can be aligned for one destination only, and one that streams
        // gains the most.
        let unaligned =
            if streaming[1] && !copy.is_null() { copy } else { result }.addr().wrapping_neg() % LINE_BYTES;
        head = unaligned - unaligned % size_of::<E>();
    }
    let streams_to =
        |to: *mut u8, asked| T::STREAMS && asked && (to.addr() + head).is_multiple_of(STREAMED_BYTES);
    let streaming = [streams_to(result, streaming[0]), streams_to(copy, streaming[1])];
    let tail = bytes - (bytes - head) % size_of::<[E; N]>();
    // SAFETY: the three ranges divide the streams between them, what streams is aligned and is
    // drained at once, and the caller vouches for the rest.
    unsafe {
        // The ends go first, so that their cache lines come while the blocks are written.
        for range in [0..head, tail..bytes] {
            each(Streams { copy: null_mut(), streaming: [false; 2], ..streams }, range.clone(), &combine);
            // A peer may be writing the rest of both lines. Going to and fro between them would lose each again and again.
            if !copy.is_null() {
                copy.add(range.start).copy_from(result.add(range.start), range.len());
            }
        }
        each(Streams { streaming, ..streams }, head..tail, combine_block);
        if streaming != [false; 2] {
            cache::drain();
        }
    }
}

/// # Safety
/// `range` must lie inside the streams and hold whole values of `V`, for which any bits are valid.
/// Where a destination streams, as for [`cache::stream`].
#[inline(always)]
unsafe fn each<V: Copy>(streams: Streams, range: Range<usize>, combine: impl Fn(V, V) -> V) {
    let Streams { left, right, result, copy, streaming, .. } = streams;
    let mut offset = range.start;
    let fetches = size_of::<V>() >= BLOCK_ELEMENTS && cache::needs_read_hints();
    // Without hints, a line that is also read is on its way already.
    let needs_claim = |to: *mut u8| !to.is_null() && (fetches || ![left, right].contains(&to.cast_const()));
    let claims = [!streaming[0] && needs_claim(result), !streaming[1] && needs_claim(copy)];
    while offset < range.end {
        // Beyond the end, a prefetch could take a line that the peer is using.
        if size_of::<V>() >= BLOCK_ELEMENTS && offset + PREFETCH_BYTES < range.end {
            for line in 0..size_of::<V>().div_ceil(LINE_BYTES) {
                let ahead = offset + PREFETCH_BYTES + line * LINE_BYTES;
                if fetches {
                    cache::fetch(left.wrapping_add(ahead));
                    cache::fetch(right.wrapping_add(ahead));
                }
                if claims[0] {
                    cache::claim(result.wrapping_add(ahead));
                }
                if claims[1] {
                    cache::claim(copy.wrapping_add(ahead));
                }
            }
        }
        // SAFETY: one `V` at `offset` lies inside every stream.
        unsafe {
            let read = |stream: *const u8| stream.add(offset).cast::<V>().read_unaligned();
            let value = combine(read(left), read(right));
            write(result.add(offset), value, streaming[0]);
            if !copy.is_null() {
                write(copy.add(offset), value, streaming[1]);
            }
        }
        offset += size_of::<V>();
        // Emits nothing. Without it, the compiler also vectorises across blocks, and AVX-512's
        // gathers and scatters then make out-of-place reductions ten times slower.
        compiler_fence(Ordering::SeqCst);
    }
}

/// # Safety
/// `to` must be writable, and with `streams`, as for [`cache::stream`].
#[inline(always)]
unsafe fn write<V: Copy>(to: *mut u8, value: V, streams: bool) {
    // SAFETY: the caller vouches for either.
    unsafe { if streams { cache::stream(to, value) } else { to.cast::<V>().write_unaligned(value) } }
}
