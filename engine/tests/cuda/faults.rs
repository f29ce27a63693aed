//! No kernel is left spinning, and no wrong output passes for right.

use std::time::Duration;

use ringtune_engine::*;
use ringtune_testkit::{Signal, assert_says, send};
use serde_json::json;

use crate::ranks::{Job, Rank};

fn on_each_transport(ranks: u32) -> [Job; 2] {
    [Transport::Auto, Transport::Tcp].map(|transport| {
        let mut job = Job::new(ranks);
        job.options.transport = transport;
        job
    })
}

/// The first error of AllReduces that are queued several at a time. The stream must drain after it.
fn reduce_until_failure(Rank { communicator, stream, .. }: &mut Rank, count: usize) -> Error {
    let mut data = stream.clone_htod(&vec![0_i32; count]).unwrap();
    loop {
        let queued =
            (0..4).try_for_each(|_| communicator.all_reduce_in_place(&mut data, ReduceOp::Sum, stream));
        if let Err(error) = queued.and_then(|()| communicator.synchronize()) {
            stream.synchronize().unwrap();
            assert_eq!(communicator.barrier(stream).as_ref(), Err(&error));
            return error;
        }
    }
}

#[test]
fn a_peer_that_dies_or_leaves_ends_the_others_kernels_long_before_the_timeout() {
    for job in on_each_transport(3) {
        for is_killed in [true, false] {
            let ended = job.start(|rank| {
                let mut rank = rank.unwrap();
                rank.communicator
                    .barrier(&rank.stream)
                    .and_then(|()| rank.communicator.synchronize())
                    .unwrap();
                rank.host.barrier().unwrap();
                match (rank.host.rank(), is_killed) {
                    (1, true) => drop(send(std::process::id(), Signal::KILL)),
                    (1, false) => {}
                    _ => {
                        let error = reduce_until_failure(&mut rank, 10);
                        assert_eq!((error.kind(), error.rank()), (ErrorKind::PeerLost, Some(1)), "{error}");
                    }
                }
            });
            ended.into_iter().step_by(2).for_each(|survivor| drop(survivor.text()));
        }
    }
}

#[test]
fn the_kernel_s_own_deadline_names_the_rank_that_never_calls() {
    for job in on_each_transport(4) {
        job.run(|mut rank| {
            rank.communicator.set_timeout(Duration::from_secs(2)).unwrap();
            if rank.host.rank() != 2 {
                let error = reduce_until_failure(&mut rank, 100_000);
                assert_eq!((error.kind(), error.rank()), (ErrorKind::Timeout, Some(2)), "{error}");
                assert_says(error, &["has not made the matching call", "AllReduce Sum of 100000 x I32"]);
            }
            rank.host.barrier().unwrap();
        });
    }
}

#[test]
fn an_abort_on_one_rank_ends_the_kernels_of_all() {
    Job::new(2).run(|mut rank| {
        if rank.host.rank() == 1 {
            std::thread::sleep(Duration::from_millis(200));
            rank.communicator.abort_handle().abort();
        }
        assert_eq!(reduce_until_failure(&mut rank, 10).kind(), ErrorKind::Aborted);
    });
}

#[test]
fn ranks_that_disagree_get_an_error_and_pass_nothing_on() {
    for job in on_each_transport(3) {
        for (protocols, counts) in [
            ([Protocol::LL; 2], [8, 9]),
            ([Protocol::Simple; 2], [8, 9]),
            ([Protocol::LL, Protocol::Simple], [8, 8]),
        ] {
            if job.options.transport == Transport::Tcp && protocols[0] == Protocol::LL {
                continue;
            }
            job.run(|Rank { mut communicator, stream, mut host }| {
                let side = usize::from(host.rank() > 0);
                let chain = Candidate { protocol: Some(protocols[side]), ..Candidate::new(Algorithm::Chain) };
                communicator.force(Collective::Broadcast, Some(chain)).unwrap();
                let mut data = stream.clone_htod(&vec![host.rank(); counts[side]]).unwrap();
                let result = communicator
                    .broadcast_in_place(&mut data, 0, &stream)
                    .and_then(|()| communicator.synchronize());
                if host.rank() > 0 {
                    assert_says(
                        result.unwrap_err(),
                        &["the ranks disagree: rank 0 sent call 1, Broadcast of 8 x U32"],
                    );
                    assert_eq!(stream.clone_dtoh(&data).unwrap(), vec![host.rank(); counts[side]]);
                }
                host.barrier().unwrap();
            });
        }
    }
}

#[test]
fn a_gpu_that_cannot_be_used_fails_every_rank_with_the_cause() {
    let refuses = |job: Job, phrase| {
        let ended = job.start(|rank| assert_says(rank.err().unwrap(), &[phrase]));
        ended.into_iter().for_each(|ended| drop(ended.text()));
    };
    refuses(Job { machine: json!({"gpus": 0}), ..Job::new(2) }, "the NVIDIA driver shows no GPU");
    refuses(Job { machine: json!({"gpus": 1}), ..Job::new(2) }, "gpu: 1 is out of range; choose from 0 to 0");
    refuses(Job { machine: json!({"compute_capability": 7}), ..Job::new(2) }, "needs 8.0 (Ampere) or later");
    refuses(Job { gpu_of: |_| 0, ..Job::new(3) }, "too many ranks share a GPU");
    refuses(Job { gpu_of: |_| 0, threads: 2, ..Job::new(2) }, "each needs a process of its own");
}

#[test]
fn a_failed_kernel_holds_its_stream_until_the_hook_has_run() {
    for is_aborted in [false, true] {
        Job::new(2).run(|Rank { mut communicator, stream, mut host }| {
            let ((sender, told), watched) = (std::sync::mpsc::channel(), stream.clone());
            communicator.before_failed_kernels_end(move |error| {
                let after = watched.record_event(None).unwrap();
                std::thread::sleep(Duration::from_millis(200));
                sender.send((error.kind(), after.is_complete())).unwrap();
            });
            if host.rank() == 0 {
                communicator.set_timeout(Duration::from_secs(if is_aborted { 60 } else { 1 })).unwrap();
                communicator.barrier(&stream).unwrap();
                assert!(!communicator.is_idle());
                is_aborted.then(|| communicator.abort_handle().abort());
                let error = communicator.synchronize().unwrap_err();
                assert_eq!((told.try_recv(), communicator.is_idle()), (Ok((error.kind(), false)), true));
            }
            host.barrier().unwrap();
            // Rank 1 has learnt of the failure too, but no output of its own is wrong.
            drop(communicator);
            assert!(told.try_recv().is_err());
        });
    }
}
