//! NCCL's types and operations, by their numbers in `nccl.h`.

use std::ffi::c_int;

use half::{bf16, f16};

const TYPES: [(&str, usize); 10] = [
    ("I8", 1),
    ("U8", 1),
    ("I32", 4),
    ("U32", 4),
    ("I64", 8),
    ("U64", 8),
    ("F16", 2),
    ("F32", 4),
    ("F64", 8),
    ("Bf16", 2),
];

pub(super) fn type_name(datatype: c_int) -> &'static str {
    TYPES[datatype as usize].0
}

pub(super) fn type_bytes(datatype: c_int) -> usize {
    TYPES[datatype as usize].1
}

/// Combines `part` into `total`, element by element.
pub(super) fn reduce(datatype: c_int, op: c_int, total: &mut [u8], part: &[u8]) {
    macro_rules! elements {
        (@each $kind:ty, $add:expr, $multiply:expr) => {
            for (sum, next) in total.as_chunks_mut().0.iter_mut().zip(part.as_chunks().0) {
                let [left, right] = [*sum, *next].map(<$kind>::from_ne_bytes);
                let result = match op {
                    0 => $add(left, right),
                    1 => $multiply(left, right),
                    2 => left.max(right),
                    3 => left.min(right),
                    _ => panic!("operation {op} is not modelled"),
                };
                *sum = result.to_ne_bytes();
            }
        };
        (integer $kind:ty) => { elements!(@each $kind, <$kind>::wrapping_add, <$kind>::wrapping_mul) };
        (half $kind:ty) => {
            elements!(
                @each $kind,
                |left: $kind, right: $kind| <$kind>::from_f32(left.to_f32() + right.to_f32()),
                |left: $kind, right: $kind| <$kind>::from_f32(left.to_f32() * right.to_f32())
            )
        };
        (float $kind:ty) => { elements!(@each $kind, std::ops::Add::add, std::ops::Mul::mul) };
    }
    match type_name(datatype) {
        "I8" => elements!(integer i8),
        "U8" => elements!(integer u8),
        "I32" => elements!(integer i32),
        "U32" => elements!(integer u32),
        "I64" => elements!(integer i64),
        "U64" => elements!(integer u64),
        "F16" => elements!(half f16),
        "F32" => elements!(float f32),
        "F64" => elements!(float f64),
        _ => elements!(half bf16),
    }
}
