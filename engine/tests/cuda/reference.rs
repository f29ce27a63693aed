//! The cases that the CPU executor passes, on every path between GPUs.

use ringtune_core::Backend;
use ringtune_engine::cuda::Path;
use ringtune_engine::cuda::cudarc::driver::DeviceRepr;
use ringtune_engine::*;
use serde_json::json;

use crate::plain::{Case, Plain, Problem, bits, cases, short_counts};
use crate::ranks::{Job, Rank};

fn check<T: Plain + DeviceRepr>(Rank { communicator, stream, .. }: &mut Rank, case: Case) {
    use Collective::*;
    let Call { collective, op, root, .. } = case.call;
    let problem = Problem::<T>::new(case, communicator.rank(), communicator.ranks());
    // Half of the buffers start off a vector's boundary. All have a guard on each side.
    let (lead, guard) = (16 + (case.seed >> 8 & 1) as usize, T::sample(77, ReduceOp::Sum));
    let upload = |data: &[T]| stream.clone_htod(&[&vec![guard; lead], data, &[guard; 16]].concat()).unwrap();
    let (padded_input, mut padded_output) = (upload(&problem.input), upload(&problem.output));
    let input = &padded_input.slice(lead..lead + problem.input.len());
    let output = &mut padded_output.slice_mut(lead..lead + problem.output.len());
    communicator.force(collective, Some(case.candidate)).unwrap();
    let result = match (collective, case.in_place) {
        (AllReduce, true) => communicator.all_reduce_in_place(output, op, stream),
        (AllReduce, false) => communicator.all_reduce(input, output, op, stream),
        (Reduce, true) => communicator.reduce_in_place(output, op, root, stream),
        (Reduce, false) => communicator.reduce(input, output, op, root, stream),
        (ReduceScatter, true) => communicator.reduce_scatter_in_place(output, op, stream),
        (ReduceScatter, false) => communicator.reduce_scatter(input, output, op, stream),
        (AllGather, true) => communicator.all_gather_in_place(output, stream),
        (AllGather, false) => communicator.all_gather(input, output, stream),
        (AllToAll, true) => communicator.all_to_all_in_place(output, stream),
        (AllToAll, false) => communicator.all_to_all(input, output, stream),
        (Broadcast, true) => communicator.broadcast_in_place(output, root, stream),
        (Broadcast, false) => communicator.broadcast(input, output, root, stream),
        (SendRecv | Barrier, _) => communicator.send_recv(input, problem.to, output, problem.from, stream),
    };
    assert_eq!(result.and_then(|()| communicator.synchronize()), Ok(()), "{case:?}");
    let padded = stream.clone_dtoh(&padded_output).unwrap();
    let (before, rest) = padded.split_at(lead);
    let (output, after) = rest.split_at(problem.output.len());
    assert!(before.iter().chain(after).all(|value| *value == guard), "{case:?}");
    let share = communicator.rank() as usize * case.count;
    problem.check(if collective == ReduceScatter && case.in_place {
        &output[share..][..case.count]
    } else {
        output
    });
    let ran = communicator.last_setting().unwrap();
    assert!(
        ran.honours(case.candidate) || !communicator.protocols().contains(&Protocol::LL),
        "{case:?} ran as {ran}"
    );
}

fn check_all(job: &Job, paths: &[(Path, u64)], cases: impl Fn() -> Vec<Case> + Sync) {
    job.run(|mut rank| {
        assert_eq!(rank.communicator.paths(), paths);
        for case in cases() {
            for_datatype!(case.call.datatype, check)(&mut rank, case);
        }
    });
}

fn short_cases(ranks: u32, datatypes: &[DataType]) -> Vec<Case> {
    cases(Backend::Cuda, ranks, datatypes, short_counts(), 64)
}

fn on_machine(ranks: u32, machine: serde_json::Value) -> Job {
    Job { machine, ..Job::new(ranks) }
}

fn over_tcp(ranks: u32) -> Job {
    let mut job = Job::new(ranks);
    job.options.transport = Transport::Tcp;
    job
}

const FEW_TYPES: &[DataType] = &[DataType::Bf16, DataType::I8];

#[test]
fn every_algorithm_protocol_type_and_operation_matches_the_reference() {
    check_all(&Job::new(1), &[], || short_cases(1, DataType::ALL));
    for (ranks, datatypes) in
        [(2, DataType::ALL), (3, DataType::ALL), (4, FEW_TYPES), (5, FEW_TYPES), (8, &[DataType::F32])]
    {
        let pairs = u64::from(ranks * (ranks - 1) / 2);
        check_all(&Job::new(ranks), &[(Path::Peer, pairs)], || short_cases(ranks, datatypes));
    }
}

#[test]
fn pairs_without_peer_access_or_ipc_go_through_host_memory() {
    let two_switches = on_machine(4, json!({"gpus_per_switch": 2}));
    check_all(&two_switches, &[(Path::Peer, 2), (Path::HostMemory, 4)], || short_cases(4, FEW_TYPES));
    let one_sided = on_machine(3, json!({"gpu_without_ipc": 1}));
    check_all(&one_sided, &[(Path::Peer, 1), (Path::HostMemory, 2)], || short_cases(3, &[DataType::F64]));
}

#[test]
fn sockets_match_the_reference() {
    check_all(&over_tcp(2), &[(Path::Tcp, 1)], || short_cases(2, DataType::ALL));
    check_all(&over_tcp(5), &[(Path::Tcp, 10)], || short_cases(5, &[DataType::U8]));
}

#[test]
fn ranks_can_be_threads_of_one_process_or_share_a_gpu() {
    let two_processes = Job { threads: 2, ..Job::new(4) };
    check_all(&two_processes, &[(Path::Peer, 6)], || short_cases(4, &[DataType::I32]));
    let one_gpu = Job { gpu_of: |_| 0, ..on_machine(3, json!({"multiprocessors": 7})) };
    check_all(&one_gpu, &[(Path::Peer, 3)], || short_cases(3, &[DataType::I32]));
    one_gpu.run(|rank| assert_eq!(rank.communicator.max_channels(Collective::AllReduce), 2));
}

#[test]
fn buffers_longer_than_the_queues_match_the_reference() {
    let long_cases = |datatype| {
        let mut cases = cases(Backend::Cuda, 3, &[datatype], 300_000..500_000_usize, 4096);
        cases.retain(|case| case.call.op == ReduceOp::Sum);
        cases
    };
    check_all(&Job::new(3), &[(Path::Peer, 3)], || long_cases(DataType::F32));
    check_all(&over_tcp(3), &[(Path::Tcp, 3)], || long_cases(DataType::U64));
}

#[test]
fn all_channels_of_a_large_gpu_have_queues_of_their_own() {
    for (machine, path, channels) in [
        (json!({"multiprocessors": 132}), Path::Peer, 64),
        (json!({"multiprocessors": 132, "gpus_per_switch": 1}), Path::HostMemory, 16),
    ] {
        on_machine(2, machine).run(|mut rank| {
            assert_eq!(rank.communicator.paths(), [(path, 1)]);
            for (collective, channels) in [(Collective::AllReduce, channels), (Collective::SendRecv, 8)] {
                for (protocol, count) in [(Protocol::Simple, 5 << 20), (Protocol::LL, 600_000)] {
                    let algorithm = Algorithm::for_collective(collective)[0];
                    let candidate = Candidate {
                        protocol: Some(protocol),
                        channels: Some(64),
                        ..Candidate::new(algorithm)
                    };
                    let call = Call::new(collective, DataType::U32).root(1);
                    check::<u32>(&mut rank, Case { call, candidate, count, in_place: false, seed: 0 });
                    assert_eq!(rank.communicator.last_setting().unwrap().channels, channels);
                }
            }
        });
    }
}

#[test]
fn a_profile_s_rank_order_changes_no_result() {
    let mut job = Job::new(4);
    job.options.profiles =
        Profile::read_all(b"{backend: Cuda, nodes: 1, ranks: 4, order: [2, 0, 3, 1], rules: []}").unwrap();
    check_all(&job, &[(Path::Peer, 6)], || short_cases(4, &[DataType::F16]));
    job.run(|rank| assert!(rank.communicator.profile().is_some() && rank.host.profile().is_none()));
}

#[test]
fn one_algorithm_runs_in_each_order_that_it_is_asked_in() {
    let mut job = Job::new(4);
    let profile = |backend| json!({"backend": backend, "nodes": 1, "ranks": 4, "order": [2, 0, 3, 1], "nodeOrder": [["a"]], "rules": []});
    job.options.profiles =
        Profile::read_all(json!(["Cpu", "Cuda"].map(profile)).to_string().as_bytes()).unwrap();
    job.options.node = Some("a".into());
    job.run(|Rank { mut communicator, stream, mut host }| {
        // The order shows in how the sums round.
        let input: Vec<_> =
            (0..1024).map(|index| bits(5, host.rank() as usize, index) as u32 as f32).collect();
        let sums = [false, true].map(|node_order| {
            let settings = Switches { node_order, ..Switches::NONE };
            let ring = Some(Candidate { settings, ..Candidate::new(Algorithm::Ring) });
            host.force(Collective::AllReduce, ring)
                .and(communicator.force(Collective::AllReduce, ring))
                .unwrap();
            let (mut on_host, mut on_gpu) = (input.clone(), stream.clone_htod(&input).unwrap());
            host.all_reduce_in_place(&mut on_host, ReduceOp::Sum).unwrap();
            communicator.all_reduce_in_place(&mut on_gpu, ReduceOp::Sum, &stream).unwrap();
            assert_eq!(stream.clone_dtoh(&on_gpu).unwrap(), on_host);
            on_host
        });
        assert_ne!(sums[0], sums[1]);
    });
}

#[test]
fn lines_that_short_messages_leave_alone_never_look_new() {
    // The counter wraps after 32 messages, so each long message has the flag and the slot of the one before.
    Job::new(2).run(|mut rank| {
        for turn in 0..200 {
            let is_long = turn % 32 == 9;
            let protocol = Some(if is_long || turn % 2 == 0 { Protocol::LL } else { Protocol::Simple });
            let candidate = Candidate { protocol, channels: Some(1), ..Candidate::new(Algorithm::Direct) };
            let (call, count) =
                (Call::new(Collective::Broadcast, DataType::U32), if is_long { 2048 } else { 1 });
            // The receiver is already waiting when the lines are written.
            rank.host.barrier().unwrap();
            if is_long && rank.host.rank() == 0 {
                std::thread::sleep(std::time::Duration::from_millis(20));
            }
            check::<u32>(&mut rank, Case { call, candidate, count, in_place: true, seed: turn << 20 });
        }
    });
}

#[test]
fn results_have_the_same_bits_as_the_cpu_s_where_sums_round_and_values_are_odd() {
    fn compare<T: Plain + DeviceRepr>(Rank { communicator, stream, host }: &mut Rank) {
        let word = |index| match bits(5, host.rank() as usize, index) {
            any if any % 4 == 0 => {
                [0, 1 << 63, 0x8000_0000_8000_0000, 0x8000_8000_8000_8000, u64::MAX][(any >> 8) as usize % 5]
            }
            any => any,
        };
        let words: Vec<_> = (0..1024).map(word).collect();
        let input: &[T] = bytemuck::cast_slice(&words);
        let forced = Some(Candidate::new(Algorithm::Tree));
        host.force(Collective::AllReduce, forced)
            .and_then(|()| communicator.force(Collective::AllReduce, forced))
            .unwrap();
        for &op in ReduceOp::ALL {
            let (mut on_host, mut on_gpu) = (input.to_vec(), stream.clone_htod(input).unwrap());
            host.all_reduce_in_place(&mut on_host, op).unwrap();
            communicator.all_reduce_in_place(&mut on_gpu, op, stream).unwrap();
            let on_gpu = stream.clone_dtoh(&on_gpu).unwrap();
            assert!(
                bytemuck::cast_slice::<T, u8>(&on_gpu) == bytemuck::cast_slice::<T, u8>(&on_host),
                "{op} of {}",
                T::DATATYPE
            );
        }
    }
    Job::new(3).run(|mut rank| {
        DataType::ALL.iter().for_each(|datatype| for_datatype!(*datatype, compare)(&mut rank))
    });
}
