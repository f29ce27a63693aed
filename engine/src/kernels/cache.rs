//! Instructions that steer the cache. Only x86-64 has them here: elsewhere hints do nothing, and
//! no kernel streams.

#[cfg(target_arch = "x86_64")]
use std::arch::{asm, x86_64::*};

pub(crate) const LINE_BYTES: usize = 64;
/// What a narrow and a wide streaming store write, and must be aligned to.
pub(super) const STREAMED_BYTES: usize = 16;
pub(super) const WIDE_STREAMED_BYTES: usize = 32;

/// Starts to fetch the line at `address`, which need not be valid.
#[inline(always)]
pub(crate) fn fetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch changes no memory and cannot fault.
    unsafe {
        _mm_prefetch::<_MM_HINT_T0>(address.cast())
    };
    let _ = address;
}

/// Starts to take the line at `address` from all other cores, ready for writing.
#[inline(always)]
pub(crate) fn claim(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: as in `fetch`. A processor without this prefetch ignores it.
    unsafe {
        asm!("prefetchw [{}]", in(reg) address, options(nostack, preserves_flags, readonly))
    };
    let _ = address;
}

/// Whether loops should [`fetch`] what they read. Intel's prefetcher stops at every page. AMD's keeps up by itself, and
/// hints slow it down by a tenth or more.
#[inline(always)]
pub(super) fn needs_read_hints() -> bool {
    #[cfg(target_arch = "x86_64")]
    // Only AMD's processors have this extension.
    return !is_x86_feature_detected!("sse4a");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// Writes `value` past the cache. Wide stores are a quarter faster, but a buffer from `malloc` may be aligned only for
/// narrow ones. Both are in AVX's encoding, since some processors stall on a change of encoding.
///
/// # Safety
/// The processor must have AVX, `to` must be writable and aligned to [`STREAMED_BYTES`], and
/// [`drain`] must run before anything else touches it. `T` must be whole wide stores without padding.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx")]
#[inline]
pub(super) unsafe fn stream<T: Copy>(to: *mut u8, value: T) {
    let is_wide = to.addr().is_multiple_of(WIDE_STREAMED_BYTES);
    for part in 0..size_of::<T>() / WIDE_STREAMED_BYTES {
        // SAFETY: the part lies inside `value`, and the caller vouches for the rest.
        unsafe {
            let vector = (&raw const value).cast::<__m256>().add(part).read_unaligned();
            let to = to.add(part * WIDE_STREAMED_BYTES);
            if is_wide {
                asm!("vmovntps [{}], {}", in(reg) to, in(ymm_reg) vector, options(nostack, preserves_flags));
            } else {
                // If the compiler saw the halves, it would compute all of the block in narrow vectors.
                asm!(
                    "vmovntps [{to}], {vector:x}",
                    "vextractf128 {high}, {vector}, 1",
                    "vmovntps [{to} + 16], {high}",
                    to = in(reg) to,
                    vector = in(ymm_reg) vector,
                    high = out(xmm_reg) _,
                    options(nostack, preserves_flags),
                );
            }
        }
    }
}

/// # Safety
/// `to` must be writable.
#[cfg(not(target_arch = "x86_64"))]
pub(super) unsafe fn stream<T: Copy>(to: *mut u8, value: T) {
    // SAFETY: the caller vouches for `to`.
    unsafe { to.cast::<T>().write_unaligned(value) }
}

/// Orders streaming stores before later stores, which no atomic ordering does.
#[inline(always)]
pub(super) fn drain() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has this instruction.
    unsafe {
        _mm_sfence()
    };
}
