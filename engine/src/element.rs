//! The Rust types that collectives carry.

use half::{bf16, f16};
use ringtune_core::DataType;

mod sealed {
    pub trait Sealed {}
}

/// A type that collectives carry: `f16`, `bf16`, `f32`, `f64`, and integers of 8, 32 and 64 bits.
pub trait Element: bytemuck::Pod + Send + sealed::Sealed {
    /// Its name in calls and profiles.
    const DATATYPE: DataType;
}

macro_rules! elements {
    ($($rust:ty => $datatype:ident),+) => {$(
        impl sealed::Sealed for $rust {}

        impl Element for $rust {
            const DATATYPE: DataType = DataType::$datatype;
        }
    )+};
}

elements!(
    f16 => F16, bf16 => Bf16, f32 => F32, f64 => F64,
    i8 => I8, u8 => U8, i32 => I32, u32 => U32, i64 => I64, u64 => U64
);
