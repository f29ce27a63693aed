//! Exact averages of integers.
//!
//! A sum in the element type could wrap. So each element is widened to 64-bit words, the ranks sum those in place, and
//! each result is divided and narrowed again. An element of 64 bits takes two words: its low and its high half.
//! `kernels/average.h` does the same on a GPU.

use std::ops::Range;
use std::slice;

use bytemuck::Pod;
use ringtune_core::{Collective, DataType, ReduceOp};

use crate::call::{Call, Operands};

/// Whether `call` goes through this module.
#[inline]
pub(crate) fn averages_integers(call: Call) -> bool {
    use DataType::*;
    call.op == ReduceOp::Average && matches!(call.datatype, I8 | U8 | I32 | U32 | I64 | U64)
}

/// The call and the size that the executor runs for `call` on `bytes`. They differ only for an integer average.
pub(crate) fn executed(call: Call, bytes: usize) -> (Call, usize) {
    if !averages_integers(call) {
        return (call, bytes);
    }
    let sum = Call { datatype: DataType::I64, op: ReduceOp::Sum, ..call };
    (sum, bytes / call.datatype.bytes() * wide_element_bytes(call.datatype))
}

fn wide_element_bytes(datatype: DataType) -> usize {
    datatype.bytes().div_ceil(4) * size_of::<i64>()
}

/// The elements of an integer average that one rank widens and narrows.
pub(crate) struct Widening {
    pub(crate) datatype: DataType,
    /// The caller's buffers.
    pub(crate) narrow: Operands,
    pub(crate) inputs: usize,
    /// The elements of the whole buffer that this rank's output gets.
    pub(crate) outputs: Range<usize>,
}

impl Widening {
    /// Nothing, unless `call` is an integer average.
    pub(crate) fn of(call: Call, narrow: Operands, rank: u32, ranks: u32) -> Option<Self> {
        averages_integers(call).then(|| {
            let inputs = narrow.bytes / call.datatype.bytes();
            let share = inputs / ranks as usize;
            let outputs = match call.collective {
                Collective::ReduceScatter => rank as usize * share..(rank as usize + 1) * share,
                Collective::Reduce if rank != call.root => 0..0,
                _ => 0..inputs,
            };
            Self { datatype: call.datatype, narrow, inputs, outputs }
        })
    }

    pub(crate) fn wide_bytes(&self) -> usize {
        self.inputs * wide_element_bytes(self.datatype)
    }

    /// The operands of the sum, for a wide buffer at `start`.
    pub(crate) fn wide_operands(&self, start: *mut u8) -> Operands {
        let output = start.wrapping_add(self.outputs.start * wide_element_bytes(self.datatype));
        Operands { input: start, output, bytes: self.wide_bytes() }
    }
}

/// The wide buffer of one integer average in host memory.
pub(crate) struct WideBuffer {
    widening: Widening,
    words: Vec<i64>,
    is_loaded: bool,
}

macro_rules! for_integer {
    ($datatype:expr, $function:ident) => {
        match $datatype {
            DataType::I8 => $function::<i8>,
            DataType::U8 => $function::<u8>,
            DataType::I32 => $function::<i32>,
            DataType::U32 => $function::<u32>,
            DataType::I64 => $function::<i64>,
            _ => $function::<u64>,
        }
    };
}

impl WideBuffer {
    pub(crate) fn new(widening: Widening) -> Self {
        Self { words: vec![0; widening.wide_bytes() / size_of::<i64>()], widening, is_loaded: false }
    }

    pub(crate) fn operands(&mut self) -> Operands {
        self.widening.wide_operands(self.words.as_mut_ptr().cast())
    }

    /// Widens the input, the first time that it is called.
    ///
    /// # Safety
    /// The caller's input must be readable.
    pub(crate) unsafe fn load(&mut self) {
        if !std::mem::replace(&mut self.is_loaded, true) {
            let Widening { datatype, narrow, .. } = self.widening;
            let wide = self.operands();
            // SAFETY: the caller vouches for the input, and the words are this buffer's.
            let (input, words) = unsafe {
                let words = slice::from_raw_parts_mut(wide.input.cast_mut().cast(), self.words.len());
                (slice::from_raw_parts(narrow.input, narrow.bytes), words)
            };
            for_integer!(datatype, widen)(input, words);
        }
    }

    /// Writes the averages, once the sum has ended.
    ///
    /// # Safety
    /// The caller's output must be writable.
    pub(crate) unsafe fn store(&self, ranks: u32) {
        let Widening { datatype, narrow: Operands { output, .. }, ref outputs, .. } = self.widening;
        // SAFETY: the caller vouches for the output, whose length was checked.
        let output = unsafe { slice::from_raw_parts_mut(output, outputs.len() * datatype.bytes()) };
        let sums = &self.words[outputs.start * wide_element_bytes(datatype) / size_of::<i64>()..];
        for_integer!(datatype, narrow)(sums, output, ranks);
    }
}

fn widen<T: Pod + Into<i128>>(input: &[u8], words: &mut [i64]) {
    let size = size_of::<T>();
    for (element, words) in input.chunks_exact(size).zip(words.chunks_exact_mut(size.div_ceil(4))) {
        let value: i128 = bytemuck::pod_read_unaligned::<T>(element).into();
        match words {
            [low, high] => (*low, *high) = ((value as u32).into(), (value >> 32) as i64),
            _ => words[0] = value as i64,
        }
    }
}

/// Rounds towards zero.
fn narrow<T>(sums: &[i64], output: &mut [u8], ranks: u32) {
    let size = size_of::<T>();
    for (element, sum) in output.chunks_exact_mut(size).zip(sums.chunks_exact(size.div_ceil(4))) {
        let average = match *sum {
            [low, high] => (((i128::from(high) << 32) + i128::from(low)) / i128::from(ranks)) as i64,
            _ => sum[0] / i64::from(ranks),
        };
        element.copy_from_slice(&average.to_le_bytes()[..size]);
    }
}
