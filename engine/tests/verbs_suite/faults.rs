//! Each fault ends in an error that names the rank, its host and its adapter.

use std::process::Command;

use ringtune_engine::*;
use ringtune_testkit::{Process, assert_says, eventually, free_port};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};

use super::guest::*;
use crate::common::connected;

fn name(rank: u32, adapter: &str) -> String {
    format!("rank {rank} (on {}, adapter {adapter})", rustix::system::uname().nodename().to_str().unwrap())
}

/// Each rank's error, when `fault` strikes a job that is under way.
fn errors_after(bytes: usize, fault: impl Fn() + Sync) -> Vec<Error> {
    connected(2, &impatient(), |mut rank| {
        let mut data = vec![0_u8; bytes];
        rank.force(Collective::AllReduce, Some(with_channels(Algorithm::Ring, 1))).unwrap();
        rank.all_reduce_in_place(&mut data, ReduceOp::Sum).unwrap();
        if rank.rank() == 0 {
            fault();
        }
        (0..100).find_map(|_| rank.all_reduce_in_place(&mut data, ReduceOp::Sum).err()).unwrap()
    })
}

#[test]
#[ignore = "needs the guest of scripts/test-verbs"]
fn a_port_that_goes_down_is_named() {
    let cable = Cable;
    // The ports at both ends of a cable go down.
    for error in errors_after(2 * MIB, || cable.unplug()) {
        let culprit = error.rank().unwrap();
        assert_eq!(error.kind(), ErrorKind::Connect, "{error}");
        assert_says(
            &error,
            &[&format!("{} has a port that is down", name(culprit, &format!("rxe{culprit}")))],
        );
    }
}

#[test]
#[ignore = "needs the guest of scripts/test-verbs"]
fn exhausted_retries_name_both_ends() {
    for bytes in [8, 2 * MIB] {
        let cable = Cable;
        for error in errors_after(bytes, || cable.lose(100)) {
            assert_eq!(error.kind(), ErrorKind::Connect, "{error}");
            assert_says(&error, &[&name(0, "rxe0"), &name(1, "rxe1"), "retry counter exceeded"]);
        }
    }
}

#[test]
#[ignore = "needs the guest of scripts/test-verbs"]
fn a_killed_rank_is_named() {
    let sums = |mut rank: Communicator| {
        let mut data = vec![0_u8; MIB];
        loop {
            if let Err(error) = rank.all_reduce_in_place(&mut data, ReduceOp::Sum) {
                return error;
            }
            if rank.rank() == 1 {
                println!("summed");
            }
        }
    };
    if std::env::var_os("RANK").is_some() {
        panic!("{}", sums(Communicator::from_env().unwrap()));
    }
    let (port, test) = (free_port(), "verbs_suite::faults::a_killed_rank_is_named");
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--ignored", "--nocapture", "--exact", test]).env("MASTER_PORT", port.to_string());
    let variables = [
        ("RANK", "1"),
        ("WORLD_SIZE", "2"),
        ("MASTER_ADDR", "127.0.0.1"),
        ("RINGTUNE_TRANSPORT", "rdma"),
        ("NCCL_IB_HCA", "=rxe1"),
    ];
    let peer = Process::start(command.envs(variables));
    let own = std::thread::spawn(move || {
        sums(Communicator::join(&Job::new(0, 2, "127.0.0.1", port), &rdma()).unwrap())
    });
    eventually("the job runs", || (peer.stdout().contains("summed") || own.is_finished()).then_some(()));
    drop(peer);
    let error = own.join().unwrap();
    assert_eq!((error.kind(), error.rank()), (ErrorKind::PeerLost, Some(1)), "{error}");
    assert_says(&error, &[&name(1, "rxe1"), "has died"]);
}

#[test]
#[ignore = "needs the guest of scripts/test-verbs"]
fn a_peer_that_has_left_or_expects_a_short_message_is_named() {
    let errors = connected(2, &rdma(), |mut rank| {
        rank.barrier()?;
        if rank.rank() == 0 { rank.barrier() } else { Ok(()) }
    });
    assert_says(errors[0].as_ref().unwrap_err(), &["rank 1 (on ", "rxe1", "has died or left"]);
    // The root holds its message for a notice that never comes.
    let errors = connected(2, &rdma(), |mut rank| {
        let length = if rank.rank() == 0 { 2 * MIB } else { 8 };
        rank.broadcast_in_place(&mut vec![0_u8; length], 0).and_then(|()| rank.barrier()).unwrap_err()
    });
    assert!(errors.iter().all(|error| error.kind() == ErrorKind::Mismatch), "{errors:?}");
}

#[test]
#[ignore = "needs the guest of scripts/test-verbs"]
fn a_low_limit_on_locked_memory_is_named_and_never_fails_a_job_that_did_not_ask_for_rdma() {
    let limit = |bytes: usize| {
        setrlimit(Resource::Memlock, Rlimit { current: Some(bytes as u64), maximum: None }).unwrap()
    };
    let before = getrlimit(Resource::Memlock);
    // Capabilities belong to a thread, and to those that it starts.
    let limited = std::thread::spawn(move || {
        let mut sets = capabilities(None).unwrap();
        sets.effective.remove(CapabilitySet::IPC_LOCK);
        set_capabilities(None, sets).unwrap();
        limit(MIB);
        for error in connected(2, &rdma(), |mut rank| rank.barrier().unwrap_err()) {
            assert_eq!(error.kind(), ErrorKind::System, "{error}");
            assert_says(&error, &[&name(0, "rxe0"), "locked memory is 1Mi", "IPC_LOCK"]);
        }
        let why = rdma_network(Transport::Auto, &RdmaOptions::default(), 2).unwrap_err();
        assert_says(why, &["may lock 1Mi", "ulimit -l"]);

        // This holds one lane of each rank, but neither's buffer.
        limit(14 * MIB);
        connected(2, &rdma(), |mut rank| {
            let mut data = vec![1_u8; 3 * MIB];
            rank.force(Collective::AllReduce, Some(with_channels(Algorithm::Ring, 1))).unwrap();
            rank.all_reduce_in_place(&mut data, ReduceOp::Sum).unwrap();
            assert!(data == vec![2; 3 * MIB] && rank.rdma_counts().copied_bytes > 0);
        });

        // Other communicators can use the limit up. These leave room for no end of a lane, and for only one.
        for left in [4 * MIB, 8 * MIB] {
            limit(64 * MIB);
            on_hosts(&[(0, "rxe0"), (1, "rxe1")], |rank| {
                let (mut rank, mut data) = (rank.unwrap(), [1_u32; 4]);
                limit(left);
                rank.all_reduce_in_place(&mut data, ReduceOp::Sum).unwrap();
                assert_eq!((data, rank.rdma_counts().messages), ([2; 4], 0));
            });
            let finding = tcp_fallbacks().pop().unwrap().to_string();
            assert_says(finding, &["socket-fallback", &format!("locked memory is {}Mi", left / MIB)]);
        }
    });
    let result = limited.join();
    setrlimit(Resource::Memlock, before).unwrap();
    result.unwrap();
}
