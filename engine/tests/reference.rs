//! Every algorithm, type and operation against a plain reference, on seeded random cases.

mod common;
mod messages;
#[macro_use]
mod plain;
mod shared_buffers;
mod verbs_suite;

use std::sync::atomic::{AtomicU32, Ordering};

use common::{TRANSPORTS, connected, options};
use plain::{Case, Plain, Problem, bits, cases, short_counts};
use ringtune_core::Backend;
use ringtune_engine::*;

fn check<T: Plain>(communicator: &mut Communicator, case: Case) {
    use Collective::*;
    let Call { collective, op, root, .. } = case.call;
    let problem = Problem::<T>::new(case, communicator.rank(), communicator.ranks());
    let (input, mut output, is_root) = (&problem.input, problem.output.clone(), communicator.rank() == root);
    communicator.force(collective, Some(case.candidate)).unwrap();
    let result = if case.in_place {
        match collective {
            AllReduce => communicator.all_reduce_in_place(&mut output, op),
            Reduce => communicator.reduce_in_place(&mut output, op, root),
            AllGather => communicator.all_gather_in_place(&mut output),
            AllToAll => communicator.all_to_all_in_place(&mut output),
            Broadcast => communicator.broadcast_in_place(&mut output, root),
            _ => communicator
                .reduce_scatter_in_place(&mut output.clone(), op)
                .map(|share| output = share.to_vec()),
        }
    } else {
        match collective {
            AllReduce => communicator.all_reduce(input, &mut output, op),
            Reduce => communicator.reduce(input, &mut output, op, root),
            AllGather => communicator.all_gather(input, &mut output),
            AllToAll => communicator.all_to_all(input, &mut output),
            Broadcast => communicator.broadcast(if is_root { input } else { &[] }, &mut output, root),
            ReduceScatter => communicator.reduce_scatter(input, &mut output, op),
            SendRecv | Barrier => communicator.send_recv(input, problem.to, &mut output, problem.from),
        }
    };
    assert_eq!(result, Ok(()), "{case:?}");
    problem.check(&output);
    assert_eq!(communicator.last_setting().unwrap().algorithm, case.candidate.algorithm);
}

fn check_all(ranks: u32, options: &Options, cases: &[Case]) {
    connected(ranks, options, |mut communicator| {
        for case in cases {
            for_datatype!(case.call.datatype, check)(&mut communicator, *case);
        }
    });
}

#[test]
fn every_algorithm_type_and_operation_matches_the_reference() {
    for ranks in [1, 2, 3, 4, 5, 7, 8] {
        let cases = cases(Backend::Cpu, ranks, DataType::ALL, short_counts(), 8);
        for transport in TRANSPORTS {
            check_all(ranks, &options(transport), &cases);
        }
    }
}

#[test]
fn buffers_longer_than_the_queues_match_the_reference() {
    for ranks in [2, 3] {
        let mut cases = cases(Backend::Cpu, ranks, &[DataType::U64], 300_000..500_000_usize, 4096);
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
            check_all(
                ranks,
                &options,
                &cases(Backend::Cpu, ranks, &[DataType::I32, DataType::F16], short_counts(), 8),
            );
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

#[test]
fn an_average_of_integers_is_exact_where_their_sum_would_wrap() {
    fn average<T: Element>(communicator: &mut Communicator, by_rank: [T; 2]) -> T {
        let mut data = [by_rank[communicator.rank() as usize]];
        communicator.all_reduce_in_place(&mut data, ReduceOp::Average).unwrap();
        data[0]
    }
    connected(2, &options(Transport::Shm), |mut rank| {
        assert_eq!(average(&mut rank, [200_u8, 200]), 200);
        assert_eq!(average(&mut rank, [i8::MIN, i8::MIN + 1]), i8::MIN + 1);
        assert_eq!(average(&mut rank, [u64::MAX, u64::MAX - 1]), u64::MAX - 1);
        assert_eq!(average(&mut rank, [i64::MIN, i64::MIN]), i64::MIN);
        assert_eq!(average(&mut rank, [i64::MIN, i64::MAX]), 0);
    });
}

#[test]
fn two_ranks_average_halves_whose_sum_would_overflow() {
    connected(2, &options(Transport::Shm), |mut rank| {
        let [least, large] = [f16::from_bits(1), f16::from_f32([60_000.0, 50_016.0][rank.rank() as usize])];
        let mut data = [f16::MAX, large, least].repeat(20);
        rank.all_reduce_in_place(&mut data, ReduceOp::Average).unwrap();
        assert_eq!(data, [f16::MAX, f16::from_f32(55_008.0), least].repeat(20));
    });
}
