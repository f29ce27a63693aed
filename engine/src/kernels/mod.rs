//! Reduction kernels, chosen for the processor at run time.
//!
//! Every kernel gives the same bits whichever operand comes first, and on every instruction set.
//! Two ranks that each reduce the same pair therefore agree, even on unlike processors.

mod arithmetic;
pub(crate) mod cache;
#[cfg(target_arch = "aarch64")]
mod neon;
mod stream;
#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::sync::LazyLock;

use arithmetic::{Bfloat16, Divide, ElementFormat, Float16, Max, Min, Native, Product, Sum, SumAndDivide};
use ringtune_core::{DataType, ReduceOp};
pub(crate) use stream::Streams;
use stream::{Combine, Duplicate, Portable, Target};

/// Combines `left` and `right`, element by element. The last argument is the number of ranks.
///
/// # Safety
/// Each address must be valid for `bytes`, and any two must be equal or not overlap.
pub(crate) type Kernel = unsafe fn(&Streams, u32);

/// The kernels for one type and operation.
#[derive(Clone, Copy)]
pub(crate) struct ReduceKernels {
    pub(crate) reduce: Kernel,
    /// As `reduce`, for the last term. An average of floats divides before it rounds, so that sum cannot overflow a
    /// 16-bit type.
    pub(crate) reduce_last: Kernel,
    /// For an average of floats: divides `left` by the number of ranks.
    pub(crate) finish: Option<Kernel>,
    /// Writes `left` as it is.
    pub(crate) copy: Kernel,
}

impl ReduceKernels {
    pub(crate) fn choose(datatype: DataType, op: ReduceOp) -> Self {
        (BEST.choose)(datatype, op)
    }
}

/// Whether any kernel can write past the cache.
pub(crate) const HAS_STREAMING_STORES: bool = cfg!(target_arch = "x86_64");

/// Copies as a long message is copied.
///
/// # Safety
/// Both must be valid for `bytes`, and must not overlap.
pub(crate) unsafe fn copy(from: *const u8, to: *mut u8, bytes: usize, streams: bool) {
    let (copy, streaming) = (std::ptr::null_mut(), [streams, false]);
    let kernel = ReduceKernels::choose(DataType::U8, ReduceOp::Sum).copy;
    // SAFETY: the caller vouches for both.
    unsafe { kernel(&Streams { left: from, right: from, result: to, copy, bytes, streaming }, 0) }
}

/// The vector instructions that reductions use on this processor, such as `AVX2`.
pub fn instruction_set() -> &'static str {
    BEST.name
}

#[derive(Clone, Copy)]
struct InstructionSet {
    name: &'static str,
    choose: fn(DataType, ReduceOp) -> ReduceKernels,
}

static BEST: LazyLock<InstructionSet> = LazyLock::new(|| supported()[0]);

/// The instruction sets of this processor, best first.
fn supported() -> Vec<InstructionSet> {
    let mut sets = Vec::new();
    #[cfg(target_arch = "x86_64")]
    {
        if x86::Avx512::is_present() {
            sets.push(InstructionSet { name: "AVX-512", choose: choose::<x86::Avx512> });
        }
        if x86::Avx2::is_present() {
            sets.push(InstructionSet { name: "AVX2", choose: choose::<x86::Avx2> });
        }
    }
    #[cfg(target_arch = "aarch64")]
    if std::arch::is_aarch64_feature_detected!("neon") {
        sets.push(InstructionSet { name: "NEON", choose: choose::<neon::Neon> });
    }
    sets.push(InstructionSet { name: "portable", choose: choose::<Portable> });
    sets
}

fn choose<T: Target>(datatype: DataType, op: ReduceOp) -> ReduceKernels {
    fn for_format<T: Target, F: ElementFormat>(op: ReduceOp) -> ReduceKernels {
        let reduce: Kernel = match op {
            ReduceOp::Sum | ReduceOp::Average => T::run::<Combine<F, Sum>>,
            ReduceOp::Product => T::run::<Combine<F, Product>>,
            ReduceOp::Min => T::run::<Combine<F, Min>>,
            ReduceOp::Max => T::run::<Combine<F, Max>>,
        };
        let reduce_last = if op == ReduceOp::Average { T::run::<Combine<F, SumAndDivide>> } else { reduce };
        let finish = (op == ReduceOp::Average).then_some::<Kernel>(T::run::<Combine<F, Divide>>);
        ReduceKernels { reduce, reduce_last, finish, copy: T::run::<Duplicate> }
    }
    match datatype {
        DataType::F16 => for_format::<T, Float16<T::Halves>>(op),
        DataType::Bf16 => for_format::<T, Bfloat16>(op),
        DataType::F32 => for_format::<T, Native<f32>>(op),
        DataType::F64 => for_format::<T, Native<f64>>(op),
        DataType::I8 => for_format::<T, Native<i8>>(op),
        DataType::U8 => for_format::<T, Native<u8>>(op),
        DataType::I32 => for_format::<T, Native<i32>>(op),
        DataType::U32 => for_format::<T, Native<u32>>(op),
        DataType::I64 => for_format::<T, Native<i64>>(op),
        DataType::U64 => for_format::<T, Native<u64>>(op),
    }
}
