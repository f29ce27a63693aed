//! Groups, non-blocking calls and buckets.

use std::time::Duration;

use ringtune_engine::*;
use ringtune_testkit::assert_says;
use serde_json::json;

use crate::ranks::{Job, Rank, delay, on_each_path};

/// Longer than a lane's queue.
const LONG: usize = 400_000;

/// With it, a message is one block.
fn use_one_channel(communicator: &mut cuda::Communicator) {
    let candidate = Candidate { channels: Some(1), ..Candidate::new(Algorithm::Direct) };
    communicator.force(Collective::SendRecv, Some(candidate)).unwrap();
}

#[test]
fn each_rank_may_order_a_group_s_calls_in_its_own_way() {
    for job in on_each_path(3) {
        job.run(|Rank { mut communicator, stream, .. }| {
            let rank = communicator.rank();
            let (next, previous) = ((rank + 1) % 3, (rank + 2) % 3);
            let filled = |value: u32| stream.clone_htod(&vec![value; LONG]).unwrap();
            let (own, bytes) = (filled(rank), stream.clone_htod(&[rank as u8; 7]).unwrap());
            let [mut sums, mut left, mut right, mut copy] = [9; 4].map(filled);
            let (mut gathered, mut few) =
                (stream.clone_htod(&[9_u8; 21]).unwrap(), stream.clone_htod(&[9_u8; 7]).unwrap());
            let started = communicator.group(&stream, |group| {
                if rank == 1 {
                    group
                        .recv(&mut copy, rank)
                        .recv(&mut right, next)
                        .recv(&mut left, previous)
                        .recv(&mut few, previous);
                    group.all_reduce(&own, &mut sums, ReduceOp::Sum).all_gather(&bytes, &mut gathered);
                    group.send(&own, previous).send(&own, next).send(&bytes, next).send(&own, rank);
                } else {
                    group
                        .send(&own, rank)
                        .send(&own, next)
                        .all_reduce(&own, &mut sums, ReduceOp::Sum)
                        .send(&bytes, next);
                    group
                        .send(&own, previous)
                        .recv(&mut left, previous)
                        .recv(&mut few, previous)
                        .recv(&mut right, next);
                    group.recv(&mut copy, rank).all_gather(&bytes, &mut gathered);
                }
            });
            started.and_then(|()| communicator.synchronize()).unwrap();
            for (output, expected) in [(&sums, 3), (&left, previous), (&right, next), (&copy, rank)] {
                assert!(stream.clone_dtoh(output).unwrap() == vec![expected; LONG]);
            }
            assert_eq!(stream.clone_dtoh(&few).unwrap(), [previous as u8; 7]);
            assert_eq!(stream.clone_dtoh(&gathered).unwrap(), [[0; 7], [1; 7], [2; 7]].concat());

            let refused = communicator.group(&stream, |group| {
                _ = group.all_reduce_in_place(&mut sums, ReduceOp::Sum).send(&own, 3)
            });
            assert_says(refused.unwrap_err(), &["to: 3"]);
            assert_eq!((communicator.synchronize(), stream.clone_dtoh(&sums).unwrap()[0]), (Ok(()), 3));
        });
    }
}

/// Rank 0's Recv is of an earlier round than the Send that it depends on.
#[test]
fn a_group_s_messages_run_side_by_side_in_one_launch() {
    let journal = tempfile::NamedTempFile::new().unwrap();
    Job { machine: json!({"journal": journal.path()}), ..Job::new(4) }.run(
        |Rank { mut communicator, stream, host }| {
            let [own, mut passed] =
                [host.rank(), 9].map(|value| stream.clone_htod(&vec![value; LONG]).unwrap());
            let mut pass_on = |from, to| {
                communicator
                    .recv(&mut passed, from, &stream)
                    .and_then(|()| communicator.send(&passed, to, &stream))
            };
            match host.rank() {
                2 => pass_on(0, 3),
                3 => pass_on(2, 0),
                0 => communicator.group(&stream, |group| _ = group.recv(&mut passed, 3).send(&own, 2)),
                _ => return,
            }
            .unwrap();
            assert_eq!(
                (communicator.synchronize(), stream.clone_dtoh(&passed).unwrap()[LONG - 1]),
                (Ok(()), 0)
            );
        },
    );
    assert_eq!(std::fs::read_to_string(journal).unwrap().matches("device=0").count(), 1);
}

#[test]
fn a_non_blocking_call_follows_the_caller_s_stream_and_does_not_hold_it() {
    for job in on_each_path(2) {
        job.run(|Rank { communicator, stream, mut host }| {
            let mut communicator = cuda::NonBlocking::new(communicator, stream.context()).unwrap();
            let (mut data, unwanted) =
                (stream.clone_htod(&[0_u32; 9]).unwrap(), stream.clone_htod(&[0_u32; 9]).unwrap());
            if host.rank() == 1 {
                host.barrier().unwrap();
            }
            delay(&stream);
            stream.memcpy_htod(&[5; 9], &mut data).unwrap();
            let first = communicator.all_reduce(unwanted, ReduceOp::Sum, &stream).unwrap();
            let handle = communicator.all_reduce(data, ReduceOp::Sum, &stream).unwrap();
            drop(first);
            if host.rank() == 0 {
                stream.synchronize().unwrap();
                assert!(!handle.is_done());
                host.barrier().unwrap();
            }
            let data = handle.wait(&stream).unwrap();
            assert_eq!(stream.clone_dtoh(&data).unwrap(), [10; 9]);
            let data = communicator.all_reduce(data, ReduceOp::Sum, &stream).unwrap().synchronize().unwrap();
            assert_eq!(stream.clone_dtoh(&data).unwrap(), [20; 9]);
            assert_says(communicator.send(data, 2, &stream).unwrap_err(), &["to: 2"]);
        });
    }
}

#[test]
fn a_recv_that_is_started_early_holds_up_nothing() {
    for job in on_each_path(2) {
        job.run(|Rank { mut communicator, stream, host }| {
            use_one_channel(&mut communicator);
            let (mut communicator, peer) =
                (cuda::NonBlocking::new(communicator, stream.context()).unwrap(), 1 - host.rank());
            let [room, own] = [9, host.rank()].map(|value| stream.clone_htod(&vec![value; LONG]).unwrap());
            let small = stream.clone_htod(&[1_u32]).unwrap();
            let early = communicator.recv(room, peer, &stream).unwrap();
            let small =
                communicator.all_reduce(small, ReduceOp::Sum, &stream).unwrap().synchronize().unwrap();
            let sent = communicator.send(own, peer, &stream).unwrap();
            let [taken, _own] = [early, sent].map(|handle| handle.synchronize().unwrap());
            assert!(
                stream.clone_dtoh(&taken).unwrap() == vec![peer; LONG]
                    && stream.clone_dtoh(&small).unwrap() == [2]
            );
        });
    }
}

#[test]
fn a_handle_gives_the_failure_of_its_calls() {
    Job::new(2).run(|Rank { mut communicator, stream, mut host }| {
        communicator.set_timeout(Duration::from_secs(1)).unwrap();
        let mut communicator = cuda::NonBlocking::new(communicator, stream.context()).unwrap();
        if host.rank() == 0 {
            let [one, other] = [0; 2].map(|_| stream.clone_htod(&[1_u32]).unwrap());
            let handles =
                [communicator.recv(one, 1, &stream), communicator.all_reduce(other, ReduceOp::Sum, &stream)];
            for error in handles.map(|handle| handle.and_then(cuda::Handle::synchronize).unwrap_err()) {
                assert_eq!((error.kind(), error.rank()), (ErrorKind::Timeout, Some(1)), "{error}");
            }
        }
        host.barrier().unwrap();
    });
}

#[test]
fn buckets_fuse_small_tensors_of_one_type_on_whichever_stream_a_step_is() {
    let journal = tempfile::NamedTempFile::new().unwrap();
    for job in on_each_path(2) {
        Job { machine: json!({"journal": journal.path()}), ..job }.run(
            |Rank { communicator, stream, .. }| {
                let mut communicator = cuda::NonBlocking::new(communicator, stream.context()).unwrap();
                let mut bucketer = cuda::Bucketer::new(Size(1000), ReduceOp::Sum);
                let streams = [stream.clone(), stream.context().new_stream().unwrap()];
                let values = |step: usize, index: usize| {
                    vec![(100 * step + index) as f32; if index == 7 { 5000 } else { 25 }]
                };
                let mut floats = [0, 1].map(|step| {
                    Vec::from_iter((0..26).map(|index| stream.clone_htod(&values(step, index)).unwrap()))
                });
                let mut bytes =
                    [0, 1].map(|_| [3, 0, 1].map(|count| stream.clone_htod(&vec![3_u8; count]).unwrap()));
                for ((floats, bytes), stream) in floats.iter_mut().zip(&mut bytes).zip(&streams) {
                    let computed = bucketer.step(&mut communicator, stream, |step| {
                        floats.iter_mut().for_each(|tensor| step.push(tensor));
                        bytes.iter_mut().for_each(|tensor| step.push(tensor));
                        // The next step would overwrite buckets that this one has yet to unpack.
                        delay(stream);
                        "computed"
                    });
                    assert_eq!(computed, Ok("computed"));
                }
                for (step, (floats, bytes)) in floats.iter().zip(&bytes).enumerate() {
                    for (index, tensor) in floats.iter().enumerate() {
                        let sums = Vec::from_iter(values(step, index).iter().map(|value| 2.0 * value));
                        assert_eq!(stream.clone_dtoh(tensor).unwrap(), sums);
                    }
                    assert_eq!(
                        bytes.each_ref().map(|tensor| stream.clone_dtoh(tensor).unwrap()).concat(),
                        [6; 4]
                    );
                }
                communicator.communicator().synchronize().unwrap();
            },
        );
    }
    // Each step has the large tensor, three buckets of floats and one of bytes.
    assert_eq!(std::fs::read_to_string(journal).unwrap().matches("device=0").count(), 3 * 2 * 5);
}
