//! The kernels for 64-bit Arm.

use std::arch::aarch64::{float16x4_t, float32x4_t, vcvt_f16_f32, vcvt_f32_f16};
use std::mem::transmute;

use super::arithmetic::Convert;
use super::stream::{Loop, Streams, Target};

pub(super) struct Neon;

impl Target for Neon {
    type Halves = Self;

    #[target_feature(enable = "neon")]
    unsafe fn run<L: Loop>(streams: &Streams, ranks: u32) {
        // SAFETY: the caller keeps the contract of `Target::run`.
        unsafe { L::run::<Self>(streams, ranks) }
    }
}

impl Convert for Neon {
    #[inline(always)]
    unsafe fn widen(halves: [u16; 16]) -> [f32; 16] {
        // SAFETY: the caller vouches for NEON, and any bits are valid in these types.
        unsafe {
            let quarters = transmute::<[u16; 16], [float16x4_t; 4]>(halves);
            transmute::<[float32x4_t; 4], [f32; 16]>(quarters.map(|quarter| vcvt_f32_f16(quarter)))
        }
    }

    #[inline(always)]
    unsafe fn narrow(floats: [f32; 16]) -> [u16; 16] {
        // SAFETY: as in `widen`.
        unsafe {
            let quarters = transmute::<[f32; 16], [float32x4_t; 4]>(floats);
            transmute::<[float16x4_t; 4], [u16; 16]>(quarters.map(|quarter| vcvt_f16_f32(quarter)))
        }
    }
}
