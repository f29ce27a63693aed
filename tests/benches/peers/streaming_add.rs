//! The least that a rank must do for an AllReduce of two: read two buffers and write their sum.
//! It shares no code with the engine, so a slow kernel there cannot lower the bound.

use bytemuck::{cast_slice, cast_slice_mut};

/// Takes `f32` elements, in page-aligned buffers of a whole number of cache lines.
pub fn add(left: &[u8], right: &[u8], sum: &mut [u8]) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx") {
        // SAFETY: the processor has AVX.
        return unsafe { add_past_the_cache(left, right, sum) };
    }
    let terms = cast_slice::<u8, f32>(left).iter().zip(cast_slice::<u8, f32>(right));
    for (sum, (left, right)) in cast_slice_mut::<u8, f32>(sum).iter_mut().zip(terms) {
        *sum = left + right;
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx")]
fn add_past_the_cache(left: &[u8], right: &[u8], sum: &mut [u8]) {
    use std::arch::x86_64::{__m256, _mm_sfence, _mm256_add_ps, _mm256_stream_ps};
    let terms = cast_slice::<u8, __m256>(left).iter().zip(cast_slice::<u8, __m256>(right));
    for (sum, (left, right)) in cast_slice_mut::<u8, __m256>(sum).iter_mut().zip(terms) {
        // SAFETY: a reference is aligned and writable, and the fence follows before it is read.
        unsafe { _mm256_stream_ps(std::ptr::from_mut(sum).cast(), _mm256_add_ps(*left, *right)) };
    }
    _mm_sfence();
}
