//! Every algorithm, type and operation against a plain reference, on seeded random cases.

mod common;

use std::fmt::Debug;
use std::sync::atomic::{AtomicU32, Ordering};

use common::{TRANSPORTS, connected, options};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use ringtune_engine::*;

/// A type's arithmetic, written without the engine's kernels.
trait Plain: Element + PartialEq + Debug {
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
                let sum = all.clone().fold(0, Self::wrapping_add);
                match op {
                    ReduceOp::Sum => sum,
                    ReduceOp::Product => all.fold(1, Self::wrapping_mul),
                    ReduceOp::Min => all.min().unwrap(),
                    ReduceOp::Max => all.max().unwrap(),
                    ReduceOp::Average => (sum as i128 / values.len() as i128) as Self,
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
fn bits(seed: u64, rank: usize, index: usize) -> u64 {
    let mut state = seed ^ ((rank as u64) << 40) ^ index as u64;
    state = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    state = (state ^ (state >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    state ^ (state >> 31)
}

#[derive(Debug, Clone, Copy)]
struct Case {
    call: Call,
    candidate: Candidate,
    /// Elements in one share, or in the whole buffer if it has no shares.
    count: usize,
    in_place: bool,
    seed: u64,
}

/// One random case for every collective, algorithm and operation, in each of `datatypes`.
fn cases(
    ranks: u32,
    datatypes: &[DataType],
    counts: impl Strategy<Value = usize>,
    smallest_chunk: u64,
) -> Vec<Case> {
    let chunks = prop_oneof![smallest_chunk..smallest_chunk * 32, smallest_chunk..1 << 20].prop_map(Size);
    let channels = prop::option::of(prop_oneof![1..=3_u32, 1..=16_u32]);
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
                cases.push(Case {
                    call,
                    candidate: Candidate { channels, chunk_bytes, ..Candidate::new(algorithm) },
                    count,
                    in_place,
                    seed,
                });
            }
        }
    }
    cases
}

fn check<T: Plain>(communicator: &mut Communicator, case: Case) {
    use Collective::*;
    let Case { call: Call { collective, op, root, .. }, count, .. } = case;
    let (rank, ranks) = (communicator.rank() as usize, communicator.ranks() as usize);
    let value = |rank, index| T::sample(bits(case.seed, rank, index), op);
    let reduced = |index| T::fold(&(0..ranks).map(|rank| value(rank, index)).collect::<Vec<_>>(), op);
    let whole = if collective.has_shares() { count * ranks } else { count };
    let share = rank * count..(rank + 1) * count;
    let is_root = rank == root as usize;
    // SendRecv shifts data around the ring by `root` places.
    let (to, from) = ((rank + root as usize) % ranks, (rank + ranks - root as usize) % ranks);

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
        SendRecv | Barrier => (0..whole).map(|i| value(from, i)).collect(),
    };

    communicator.force(collective, Some(case.candidate)).unwrap();
    let mut output: Vec<T> = (0..expected.len()).map(|i| value(ranks, i)).collect();
    let result = if case.in_place && collective != SendRecv {
        match collective {
            AllGather => output[share].copy_from_slice(&input),
            _ => output.clone_from(&input),
        }
        match collective {
            AllReduce => communicator.all_reduce_in_place(&mut output, op),
            Reduce => communicator.reduce_in_place(&mut output, op, root),
            AllGather => communicator.all_gather_in_place(&mut output),
            AllToAll => communicator.all_to_all_in_place(&mut output),
            Broadcast => communicator.broadcast_in_place(&mut output, root),
            _ => communicator
                .reduce_scatter_in_place(&mut input.clone(), op)
                .map(|share| output = share.to_vec()),
        }
    } else {
        match collective {
            AllReduce => communicator.all_reduce(&input, &mut output, op),
            Reduce => communicator.reduce(&input, &mut output, op, root),
            AllGather => communicator.all_gather(&input, &mut output),
            AllToAll => communicator.all_to_all(&input, &mut output),
            Broadcast => communicator.broadcast(if is_root { &input } else { &[] }, &mut output, root),
            ReduceScatter => communicator.reduce_scatter(&input, &mut output, op),
            SendRecv | Barrier => communicator.send_recv(&input, to as u32, &mut output, from as u32),
        }
    };
    assert_eq!(result, Ok(()), "{case:?}");
    assert_eq!(output.len(), expected.len());
    let wrong = output.iter().zip(&expected).enumerate().find(|(_, (got, expected))| got != expected);
    assert_eq!(wrong, None, "rank {rank} of {ranks}: {case:?}");
    assert_eq!(communicator.last_setting().unwrap().algorithm, case.candidate.algorithm);
}

fn check_all(ranks: u32, options: &Options, cases: &[Case]) {
    connected(ranks, options, |mut communicator| {
        for case in cases {
            let check = match case.call.datatype {
                DataType::F16 => check::<f16>,
                DataType::Bf16 => check::<bf16>,
                DataType::F32 => check::<f32>,
                DataType::F64 => check::<f64>,
                DataType::I8 => check::<i8>,
                DataType::U8 => check::<u8>,
                DataType::I32 => check::<i32>,
                DataType::U32 => check::<u32>,
                DataType::I64 => check::<i64>,
                DataType::U64 => check::<u64>,
            };
            check(&mut communicator, *case);
        }
    });
}

fn short_counts() -> impl Strategy<Value = usize> {
    prop_oneof![0..9_usize, 0..100_usize, 0..3000_usize]
}

#[test]
fn every_algorithm_type_and_operation_matches_the_reference() {
    for ranks in [1, 2, 3, 4, 5, 7, 8] {
        let cases = cases(ranks, DataType::ALL, short_counts(), 8);
        for transport in TRANSPORTS {
            check_all(ranks, &options(transport), &cases);
        }
    }
}

#[test]
fn buffers_longer_than_the_queues_match_the_reference() {
    for ranks in [2, 3] {
        let mut cases = cases(ranks, &[DataType::U64], 300_000..500_000_usize, 4096);
        cases.retain(|case| matches!(case.call.op, ReduceOp::Sum));
        for transport in TRANSPORTS {
            check_all(ranks, &options(transport), &cases);
        }
    }
}

#[test]
fn a_profile_s_rank_order_changes_no_result() {
    for order in [vec![2, 0, 3, 1], vec![5, 3, 0, 1, 4, 2]] {
        let ranks = order.len() as u32;
        let profile = format!("{{backend: Cpu, nodes: 1, ranks: {ranks}, order: {order:?}, rules: []}}");
        for transport in TRANSPORTS {
            let mut options = options(transport);
            options.profiles = Profile::read_all(profile.as_bytes()).unwrap();
            check_all(ranks, &options, &cases(ranks, &[DataType::I32, DataType::F16], short_counts(), 8));
        }
    }
}

#[test]
fn all_ranks_hold_the_same_bits_when_sums_round() {
    for (ranks, transport) in
        [3, 6, 7].into_iter().flat_map(|ranks| TRANSPORTS.map(|transport| (ranks, transport)))
    {
        let value = |rank, index| match index {
            0 => f32::from_bits(0x7fc0_0001 + rank as u32),
            _ => bits(9, rank, index) as i32 as f32 / 7e5,
        };
        let results = connected(ranks, &options(transport), |mut communicator| {
            let sum_by = |algorithm: &Algorithm| {
                let mut data: Vec<_> =
                    (0..1001).map(|index| value(communicator.rank() as usize, index)).collect();
                communicator.force(Collective::AllReduce, Some(Candidate::new(*algorithm))).unwrap();
                communicator.all_reduce_in_place(&mut data, ReduceOp::Sum).unwrap();
                for (index, sum) in data.iter().enumerate().skip(1) {
                    let exact: f64 = (0..ranks as usize).map(|rank| f64::from(value(rank, index))).sum();
                    assert!((f64::from(*sum) - exact).abs() < 0.01, "{algorithm}: {sum} for {exact}");
                }
                data.into_iter().map(f32::to_bits).collect::<Vec<_>>()
            };
            Algorithm::for_collective(Collective::AllReduce).iter().map(sum_by).collect::<Vec<_>>()
        });
        assert!(results.iter().all(|result| *result == results[0]), "{ranks} ranks on {transport}");
    }
}

#[test]
fn no_rank_leaves_a_barrier_before_all_have_entered() {
    for transport in TRANSPORTS {
        let entered = AtomicU32::new(0);
        connected(5, &options(transport), |mut communicator| {
            let algorithms = Algorithm::for_collective(Collective::Barrier).iter().cycle();
            for (turn, algorithm) in (0..15).zip(algorithms) {
                communicator.force(Collective::Barrier, Some(Candidate::new(*algorithm))).unwrap();
                if turn % 5 == communicator.rank() {
                    std::thread::sleep(std::time::Duration::from_millis(10));
                }
                entered.fetch_add(1, Ordering::SeqCst);
                communicator.barrier().unwrap();
                assert!(entered.load(Ordering::SeqCst) >= 5 * (turn + 1), "{algorithm} on {transport}");
            }
        });
    }
}
