use bytemuck::{Pod, cast_slice};
use half::{bf16, f16};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::average::averages_integers;
use crate::{Call, Collective, Element};

/// Runs `kernel` in place on unaligned bytes, and checks that both of its outputs agree.
fn run(kernel: Kernel, left: &[u8], right: &[u8]) -> Vec<u8> {
    let mut result = [&[0], left].concat();
    let mut copy = vec![0; left.len()];
    let in_place = result[1..].as_mut_ptr();
    let streams = Streams {
        left: in_place,
        right: right.as_ptr(),
        result: in_place,
        copy: copy.as_mut_ptr(),
        bytes: left.len(),
        streaming: [false; 2],
    };
    // SAFETY: the three vectors are distinct and hold `bytes` each.
    unsafe { kernel(&streams, 3) };
    assert_eq!(result[1..], copy);
    copy
}

/// Checks one pair in every lane of a block and in the tail, on every instruction set.
fn check<T: Element + Pod>(op: ReduceOp, left: T, right: T, expected: T) {
    for set in supported() {
        let kernel = (set.choose)(T::DATATYPE, op).reduce;
        let result = run(kernel, cast_slice(&[left; 35]), cast_slice(&[right; 35]));
        assert_eq!(result, cast_slice::<T, u8>(&[expected; 35]), "{} {op} on {}", T::DATATYPE, set.name);
    }
}

#[test]
fn signed_zeros_nans_and_overflow_have_one_answer() {
    check(ReduceOp::Min, 0.0_f32, -0.0, -0.0);
    check(ReduceOp::Max, -0.0_f64, 0.0, 0.0);
    check(ReduceOp::Max, 1.0_f32, -f32::NAN, f32::NAN);
    check(ReduceOp::Min, bf16::NAN, bf16::ONE, bf16::NAN);
    check(ReduceOp::Sum, f32::INFINITY, f32::NEG_INFINITY, f32::NAN);
    check(ReduceOp::Sum, f16::MAX, f16::MAX, f16::INFINITY);
    check(ReduceOp::Sum, 127_i8, 1, -128);
    check(ReduceOp::Product, u64::MAX, 2, u64::MAX - 1);
}

#[test]
fn half_precision_rounds_ties_to_even() {
    let (half, brain) = (f16::from_f32, bf16::from_f32);
    check(ReduceOp::Sum, half(2048.0), half(1.0), half(2048.0));
    check(ReduceOp::Sum, half(2050.0), half(1.0), half(2052.0));
    check(ReduceOp::Sum, brain(256.0), brain(1.0), brain(256.0));
    check(ReduceOp::Sum, brain(258.0), brain(1.0), brain(260.0));
}

#[test]
fn streaming_changes_no_byte_whatever_the_alignment() {
    const MARGIN: usize = 64;
    let bytes: Vec<_> = (0..3000_u32).map(|index| (index.wrapping_mul(2_654_435_761) >> 24) as u8).collect();
    let places = (0..20).flat_map(|result| [0, 4, 9, 16].map(|copy| [result, copy]));
    for (set, datatype) in
        supported().into_iter().flat_map(|set| DataType::ALL.iter().map(move |one| (set, *one)))
    {
        let kernels = (set.choose)(datatype, ReduceOp::Sum);
        for (kernel, length) in
            [kernels.reduce, kernels.copy].into_iter().flat_map(|one| [(one, 8), (one, 2600)])
        {
            let (left, right) = (&bytes[..length], &bytes[400..][..length]);
            let expected = run(kernel, left, right);
            for (turn, places) in places.clone().enumerate() {
                let mut outputs = [(); 2].map(|()| vec![0; length + MARGIN]);
                let [result, copy] = [0, 1].map(|index| outputs[index][places[index]..].as_mut_ptr());
                let streaming = [[true, true], [true, false], [false, true]][turn % 3];
                let streams = Streams {
                    left: left.as_ptr(),
                    right: right.as_ptr(),
                    result,
                    copy,
                    bytes: length,
                    streaming,
                };
                // SAFETY: the outputs are distinct, and all four hold `length` bytes.
                unsafe { kernel(&streams, 3) };
                for (output, place) in outputs.iter().zip(places) {
                    let framed = [&[0; MARGIN][..place], &expected, &[0; MARGIN][place..]].concat();
                    assert!(*output == framed, "{datatype} at {places:?} on {}", set.name);
                }
            }
        }
        assert_eq!(run(kernels.copy, &bytes, &vec![0; bytes.len()]), bytes);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    /// Extreme bytes are common, so that NaNs with payloads meet each other.
    #[test]
    fn any_bits_give_one_result_in_either_order_on_every_instruction_set(
        pairs in prop::collection::vec(
            prop::array::uniform16(prop_oneof![any::<u8>(), Just(0), Just(0x7f), Just(0x80), Just(0xff)]),
            0..80,
        ),
    ) {
        let (left, right) = pairs.as_flattened().split_at(pairs.len() * 8);
        for (datatype, op) in DataType::ALL.iter().flat_map(|t| ReduceOp::ALL.iter().map(move |op| (*t, *op))) {
            if averages_integers(Call::new(Collective::AllReduce, datatype).op(op)) {
                continue;
            }
            let portable = choose::<Portable>(datatype, op);
            let expected = run(portable.reduce, left, right);
            for set in supported() {
                let kernels = (set.choose)(datatype, op);
                let case = format!("{datatype} {op} on {}", set.name);
                prop_assert_eq!(&run(kernels.reduce, left, right), &expected, "{}", case);
                prop_assert_eq!(&run(kernels.reduce, right, left), &expected, "{}, swapped", case);
                let last = run(portable.reduce_last, left, right);
                prop_assert_eq!(run(kernels.reduce_last, right, left), last, "{}, last", case);
                let finish = |kernels: ReduceKernels| kernels.finish.map(|kernel| run(kernel, left, left));
                prop_assert_eq!(finish(kernels), finish(portable), "{}", case);
            }
        }
    }
}
