//! The kernels for x86-64.

use std::arch::x86_64::{
    __m128i, __m256, __m256i, __m512, _MM_FROUND_TO_NEAREST_INT, _mm256_cvtph_ps, _mm256_cvtps_ph,
    _mm512_cvtph_ps, _mm512_cvtps_ph,
};
use std::mem::transmute;

use super::arithmetic::Convert;
use super::stream::{Loop, Streams, Target};

pub(super) struct Avx2;

impl Avx2 {
    pub(super) fn is_present() -> bool {
        is_x86_feature_detected!("avx2") && is_x86_feature_detected!("f16c")
    }
}

impl Target for Avx2 {
    type Halves = Self;
    const STREAMS: bool = true;

    #[target_feature(enable = "avx2,f16c")]
    unsafe fn run<L: Loop>(streams: &Streams, ranks: u32) {
        // SAFETY: the caller keeps the contract of `Target::run`.
        unsafe { L::run::<Self>(streams, ranks) }
    }
}

impl Convert for Avx2 {
    #[inline(always)]
    unsafe fn widen(halves: [u16; 16]) -> [f32; 16] {
        // SAFETY: the caller vouches for F16C, and any bits are valid in these types.
        unsafe {
            let [low, high] = transmute::<[u16; 16], [__m128i; 2]>(halves);
            transmute::<[__m256; 2], [f32; 16]>([_mm256_cvtph_ps(low), _mm256_cvtph_ps(high)])
        }
    }

    #[inline(always)]
    unsafe fn narrow(floats: [f32; 16]) -> [u16; 16] {
        // SAFETY: as in `widen`.
        unsafe {
            let [low, high] = transmute::<[f32; 16], [__m256; 2]>(floats);
            transmute::<[__m128i; 2], [u16; 16]>([
                _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(low),
                _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(high),
            ])
        }
    }
}

pub(super) struct Avx512;

impl Avx512 {
    pub(super) fn is_present() -> bool {
        is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl")
    }
}

impl Target for Avx512 {
    type Halves = Self;
    const STREAMS: bool = true;

    #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
    unsafe fn run<L: Loop>(streams: &Streams, ranks: u32) {
        // SAFETY: the caller keeps the contract of `Target::run`.
        unsafe { L::run::<Self>(streams, ranks) }
    }
}

impl Convert for Avx512 {
    #[inline(always)]
    unsafe fn widen(halves: [u16; 16]) -> [f32; 16] {
        // SAFETY: the caller vouches for AVX-512, and any bits are valid in these types.
        unsafe { transmute::<__m512, [f32; 16]>(_mm512_cvtph_ps(transmute::<[u16; 16], __m256i>(halves))) }
    }

    #[inline(always)]
    unsafe fn narrow(floats: [f32; 16]) -> [u16; 16] {
        // SAFETY: as in `widen`.
        unsafe {
            let floats = transmute::<[f32; 16], __m512>(floats);
            transmute::<__m256i, [u16; 16]>(_mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(floats))
        }
    }
}
