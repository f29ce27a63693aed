//! Seeded random cases, and their right results by plain arithmetic. Both executors must pass them.

use std::fmt::Debug;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use ringtune_core::Backend;
use ringtune_engine::*;

/// A type's arithmetic, written without the engine's kernels.
pub trait Plain: Element + PartialEq + Debug {
    /// A value for which `op` gives the same result in any order.
    fn sample(bits: u64, op: ReduceOp) -> Self;
    fn fold(values: &[Self], op: ReduceOp) -> Self;
}

macro_rules! plain_integers {
    ($($integer:ty),+) => {$(
        impl Plain for $integer {
            fn sample(bits: u64, _: ReduceOp) -> Self {
                bits as Self
            }

            fn fold(values: &[Self], op: ReduceOp) -> Self {
                let all = values.iter().copied();
                match op {
                    ReduceOp::Sum => all.fold(0, Self::wrapping_add),
                    ReduceOp::Product => all.fold(1, Self::wrapping_mul),
                    ReduceOp::Min => all.min().unwrap(),
                    ReduceOp::Max => all.max().unwrap(),
                    ReduceOp::Average => (all.map(i128::from).sum::<i128>() / values.len() as i128) as Self,
                }
            }
        }
    )+};
}

macro_rules! plain_floats {
    ($($float:ty => $from_f64:expr),+) => {$(
        impl Plain for $float {
            fn sample(bits: u64, op: ReduceOp) -> Self {
                $from_f64(match op {
                    ReduceOp::Product => [-2.0, -1.0, 0.5, 1.0, 2.0][bits as usize % 5],
                    _ => (bits % 31) as f64 - 15.0,
                })
            }

            fn fold(values: &[Self], op: ReduceOp) -> Self {
                let all = values.iter().copied().map(f64::from);
                $from_f64(match op {
                    ReduceOp::Sum => all.sum(),
                    ReduceOp::Product => all.product(),
                    ReduceOp::Min => all.fold(f64::INFINITY, f64::min),
                    ReduceOp::Max => all.fold(f64::NEG_INFINITY, f64::max),
                    ReduceOp::Average => all.sum::<f64>() / values.len() as f64,
                })
            }
        }
    )+};
}

plain_integers!(i8, u8, i32, u32, i64, u64);
plain_floats!(f16 => f16::from_f64, bf16 => bf16::from_f64, f32 => |value: f64| value as f32, f64 => |value: f64| value);

/// SplitMix64's finaliser: any rank can work out any rank's data.
pub fn bits(seed: u64, rank: usize, index: usize) -> u64 {
    let mut state = seed ^ ((rank as u64) << 40) ^ index as u64;
    state = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    state = (state ^ (state >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    state ^ (state >> 31)
}

#[derive(Debug, Clone, Copy)]
pub struct Case {
    pub call: Call,
    pub candidate: Candidate,
    /// Elements in one share, or in the whole buffer if it has no shares.
    pub count: usize,
    pub in_place: bool,
    pub seed: u64,
}

/// One random case for every collective, algorithm and operation, in each of `datatypes`.
pub fn cases(
    backend: Backend,
    ranks: u32,
    datatypes: &[DataType],
    counts: impl Strategy<Value = usize>,
    smallest_chunk: u64,
) -> Vec<Case> {
    let chunks = prop_oneof![smallest_chunk..smallest_chunk * 32, smallest_chunk..1 << 20].prop_map(Size);
    let channels = prop::option::of(prop_oneof![1..=3_u32, 1..=backend.max_channels()]);
    let strategy = (counts, channels, prop::option::of(chunks), 0..ranks, any::<bool>(), any::<u64>());
    let config = ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(ranks.into()),
        ..Default::default()
    };
    let mut runner = TestRunner::new(config);
    let mut cases = Vec::new();
    for &collective in Collective::ALL.iter().filter(|collective| **collective != Collective::Barrier) {
        let ops = if collective.reduces() { ReduceOp::ALL } else { &[ReduceOp::Sum] };
        for &algorithm in Algorithm::for_collective(collective) {
            for (&datatype, &op) in
                datatypes.iter().flat_map(|datatype| ops.iter().map(move |op| (datatype, op)))
            {
                let (count, channels, chunk_bytes, root, in_place, seed) =
                    strategy.new_tree(&mut runner).unwrap().current();
                let call = Call::new(collective, datatype).op(op).root(root);
                let protocols = backend.protocols(algorithm);
                let protocol = protocols[seed as usize % protocols.len()];
                let switch = |shift: u32| [None, Some(false), Some(true)][(seed >> shift) as usize % 3];
                let settings = match backend {
                    Backend::Cpu => Switches {
                        streaming_stores: switch(8),
                        streaming_sends: switch(32),
                        ..Switches::NONE
                    },
                    _ => Switches::NONE,
                };
                cases.push(Case {
                    call,
                    candidate: Candidate {
                        algorithm,
                        protocol: Some(protocol),
                        channels,
                        chunk_bytes,
                        settings,
                    },
                    count,
                    in_place: in_place && collective != Collective::SendRecv,
                    seed,
                });
            }
        }
    }
    cases
}

pub fn short_counts() -> impl Strategy<Value = usize> {
    prop_oneof![0..9_usize, 0..100_usize, 0..3000_usize]
}

/// The instance of a generic function for an element type.
macro_rules! for_datatype {
    ($datatype:expr, $function:ident) => {
        match $datatype {
            DataType::F16 => $function::<f16>,
            DataType::Bf16 => $function::<bf16>,
            DataType::F32 => $function::<f32>,
            DataType::F64 => $function::<f64>,
            DataType::I8 => $function::<i8>,
            DataType::U8 => $function::<u8>,
            DataType::I32 => $function::<i32>,
            DataType::U32 => $function::<u32>,
            DataType::I64 => $function::<i64>,
            DataType::U64 => $function::<u64>,
        }
    };
}

/// One rank's part of a case.
pub struct Problem<T> {
    pub input: Vec<T>,
    /// What the output holds before the call. In place, that is the whole buffer.
    pub output: Vec<T>,
    /// The peers of a SendRecv, which shifts data around the ring by `root` places.
    pub to: u32,
    pub from: u32,
    expected: Vec<T>,
    label: String,
}

impl<T: Plain> Problem<T> {
    pub fn new(case: Case, rank: u32, ranks: u32) -> Self {
        use Collective::*;
        let Case { call: Call { collective, op, root, .. }, count, .. } = case;
        let (to, from) = ((rank + root) % ranks, (rank + ranks - root) % ranks);
        let (rank, ranks, is_root) = (rank as usize, ranks as usize, rank == root);
        let value = |rank, index| T::sample(bits(case.seed, rank, index), op);
        let reduced = |index| T::fold(&(0..ranks).map(|rank| value(rank, index)).collect::<Vec<_>>(), op);
        let whole = if collective.has_shares() { count * ranks } else { count };
        let share = rank * count..(rank + 1) * count;
        let input: Vec<T> =
            (0..if collective == AllGather { count } else { whole }).map(|i| value(rank, i)).collect();
        let expected: Vec<T> = match collective {
            Reduce if !is_root && case.in_place => input.clone(),
            Reduce if !is_root => Vec::new(),
            AllReduce | Reduce => (0..whole).map(reduced).collect(),
            ReduceScatter => share.clone().map(reduced).collect(),
            AllGather => (0..whole).map(|i| value(i / count, i % count)).collect(),
            AllToAll => (0..whole).map(|i| value(i / count, rank * count + i % count)).collect(),
            Broadcast => (0..whole).map(|i| value(root as usize, i)).collect(),
            SendRecv | Barrier => (0..whole).map(|i| value(from as usize, i)).collect(),
        };
        let mut output: Vec<T> = (0..expected.len()).map(|i| value(ranks, i)).collect();
        match collective {
            _ if !case.in_place => {}
            AllGather => output[share].copy_from_slice(&input),
            _ => output.clone_from(&input),
        }
        Self { input, output, to, from, expected, label: format!("rank {rank} of {ranks}: {case:?}") }
    }

    pub fn check(&self, result: &[T]) {
        assert_eq!(result.len(), self.expected.len(), "{}", self.label);
        let wrong =
            result.iter().zip(&self.expected).enumerate().find(|(_, (got, expected))| got != expected);
        assert_eq!(wrong, None, "{}", self.label);
    }
}
