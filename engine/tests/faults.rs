//! Ranks that disagree, stall or leave. The command line's tests kill and freeze real processes.

mod common;

use std::sync::Barrier;
use std::time::Duration;

use common::{TRANSPORTS, connected, options};
use ringtune_engine::*;

type Program = fn(&mut Communicator) -> Result<(), Error>;

fn sum<T: Element>(communicator: &mut Communicator, count: usize) -> Result<(), Error> {
    communicator.all_reduce_in_place(&mut vec![T::zeroed(); count], ReduceOp::Sum)
}

fn forced(communicator: &mut Communicator, algorithm: Algorithm, channels: u32) -> Result<(), Error> {
    let candidate = Candidate { channels: Some(channels), ..Candidate::new(algorithm) };
    communicator.force(Collective::AllReduce, Some(candidate))?;
    sum::<f32>(communicator, 64)
}

#[test]
fn a_rank_that_differs_fails_every_rank_and_is_described() {
    let odd_calls: [(&str, Program); 8] = [
        ("65 x F32", |rank| sum::<f32>(rank, 65)),
        ("0 x F32", |rank| sum::<f32>(rank, 0)),
        ("4000000 x F32", |rank| sum::<f32>(rank, 4_000_000)),
        ("64 x I32", |rank| sum::<i32>(rank, 64)),
        ("AllReduce Max", |rank| rank.all_reduce_in_place(&mut [0_f32; 64], ReduceOp::Max)),
        ("AllGather", |rank| rank.all_gather_in_place(&mut [0_f32; 64])),
        ("(TwoShot,", |rank| forced(rank, Algorithm::TwoShot, 1)),
        ("4 channels", |rank| forced(rank, Algorithm::RecursiveDoubling, 4)),
    ];
    for (transport, (described, odd_call)) in
        TRANSPORTS.into_iter().flat_map(|t| odd_calls.map(|call| (t, call)))
    {
        let errors = connected(4, &options(transport), |mut rank| {
            let error =
                if rank.rank() == 2 { odd_call(&mut rank) } else { sum::<f32>(&mut rank, 64) }.unwrap_err();
            assert_eq!(rank.barrier(), Err(error.clone()));
            error
        });
        for error in errors {
            assert_eq!(error.kind(), ErrorKind::Mismatch, "{error}");
            assert!(error.to_string().contains(described), "{described}: {error}");
        }
    }
}

#[test]
fn data_left_over_from_a_disagreement_is_never_taken_for_the_next_call() {
    for transport in TRANSPORTS {
        let errors = connected(2, &options(transport), |mut rank| {
            let own = rank.rank();
            rank.broadcast_in_place(&mut [1_u8; 4], own)?;
            rank.broadcast_in_place(&mut [2_u8; 4], 0)?;
            assert_eq!(own, 0, "rank 1 took the first broadcast for the second");
            rank.barrier()
        });
        assert!(errors.into_iter().all(|result| result.unwrap_err().kind() == ErrorKind::Mismatch));
    }
}

#[test]
fn a_call_refused_on_one_rank_does_not_shift_its_later_calls() {
    let errors = connected(2, &options(Transport::Shm), |mut rank| {
        if rank.rank() == 1 {
            rank.all_reduce(&[0_f32; 4], &mut [0.0; 3], ReduceOp::Sum).unwrap_err();
        }
        sum::<f32>(&mut rank, 4).unwrap_err()
    });
    assert!(errors.iter().all(|error| error.kind() == ErrorKind::Mismatch), "{errors:?}");
}

#[test]
fn wrong_arguments_name_the_argument_and_leave_the_communicator_usable() {
    let wrong_calls: [(&str, Program); 9] = [
        ("output: holds 3 elements, but this AllReduce needs 4", |r| {
            r.all_reduce(&[0; 4], &mut [0; 3], ReduceOp::Sum)
        }),
        ("input: ReduceScatter cannot share 5", |r| r.reduce_scatter(&[0; 5], &mut [0; 2], ReduceOp::Sum)),
        ("output: holds 4", |r| r.reduce_scatter(&[0; 4], &mut [0; 4], ReduceOp::Sum)),
        ("input: holds 1", |r| r.all_gather(&[0; 1], &mut [0; 4])),
        ("output: holds 2", |r| r.all_to_all(&[0; 4], &mut [0; 2])),
        ("root: 2 is out of range", |r| r.broadcast_in_place(&mut [0], 2)),
        ("to: is this rank", |r| r.send(&[0], r.rank())),
        ("data: 3 bytes", |r| {
            r.run(Call::new(Collective::AllReduce, DataType::F32), Buffers::InPlace(&mut [0; 3]))
        }),
        ("algorithm: AllReduce has no Chain", |r| forced(r, Algorithm::Chain, 1)),
    ];
    connected(2, &options(Transport::Shm), |mut rank| {
        for (message, wrong_call) in wrong_calls {
            let error = wrong_call(&mut rank).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Invalid);
            assert!(error.to_string().starts_with(message), "{error}");
            rank.barrier().unwrap();
        }
    });
}

#[test]
fn a_rank_that_never_calls_is_named_even_by_ranks_that_wait_for_others() {
    for transport in TRANSPORTS {
        let done = Barrier::new(5);
        let errors = connected(5, &options(transport), |mut rank| {
            forced(&mut rank, Algorithm::Ring, 1).unwrap();
            // Rank 1 gives up first. It waits for rank 0, that for rank 4, and that for rank 3.
            rank.set_timeout(Duration::from_millis(if rank.rank() == 1 { 500 } else { 60_000 })).unwrap();
            let error = (rank.rank() != 3).then(|| sum::<f32>(&mut rank, 64).unwrap_err());
            done.wait();
            error
        });
        for error in errors.into_iter().flatten() {
            assert_eq!((error.kind(), error.rank()), (ErrorKind::Timeout, Some(3)), "{error}");
            assert!(error.to_string().contains("has not made the matching call"), "{error}");
        }
    }
}

#[test]
fn ranks_that_wait_for_each_other_are_told_so() {
    for transport in TRANSPORTS {
        let errors = connected(2, &options(transport), |mut rank| {
            rank.barrier().unwrap();
            rank.set_timeout(Duration::from_millis(500)).unwrap();
            rank.recv(&mut [0], 1 - rank.rank()).unwrap_err()
        });
        assert!(errors.iter().all(|error| error.to_string().contains("wait for each other")), "{errors:?}");
    }
}

#[test]
fn a_rank_that_leaves_is_named_whether_or_not_it_was_connected() {
    for transport in TRANSPORTS {
        for (leaver, met_before) in [(0, false), (0, true), (2, false), (2, true)] {
            let errors = connected(3, &options(transport), |mut rank| {
                if met_before {
                    rank.all_to_all_in_place(&mut [0; 3]).unwrap();
                }
                let stays = rank.rank() != leaver;
                stays.then(|| {
                    rank.broadcast_in_place(&mut [0], leaver).and_then(|()| rank.barrier()).unwrap_err()
                })
            });
            let errors: Vec<_> = errors.into_iter().flatten().collect();
            assert!(errors.iter().all(|error| error.kind() == ErrorKind::PeerLost), "{errors:?}");
            assert!(errors.iter().all(|error| error.rank() == Some(leaver)), "{errors:?}");
        }
    }
}

#[test]
fn what_a_rank_sent_before_it_left_still_arrives() {
    for transport in TRANSPORTS {
        let received = connected(2, &options(transport), |mut rank| {
            let mut data = [rank.rank() + 7];
            if rank.rank() == 0 {
                rank.send(&data, 1).unwrap();
            } else {
                std::thread::sleep(Duration::from_millis(700));
                rank.recv(&mut data, 0).unwrap();
            }
            data
        });
        assert_eq!(received, [[7], [7]]);
    }
}

#[test]
fn an_abort_ends_the_calls_of_every_rank() {
    for transport in TRANSPORTS {
        let errors = connected(3, &options(transport), |mut rank| {
            if rank.rank() == 1 {
                let handle = rank.abort_handle();
                std::thread::spawn(move || {
                    std::thread::sleep(Duration::from_millis(50));
                    handle.abort();
                });
            }
            rank.recv(&mut [0], (rank.rank() + 1) % 3).unwrap_err()
        });
        assert!(errors.iter().all(|e| (e.kind(), e.rank()) == (ErrorKind::Aborted, Some(1))), "{errors:?}");
    }
}

#[test]
fn errors_in_a_split_communicator_name_global_ranks() {
    // The group's ranks 0 and 1 are the job's 3 and 2.
    let programs: [(&[&str], Program); 4] = [
        (&["rank 2 aborted"], |group| {
            if group.rank() == 1 {
                group.abort_handle().abort();
            }
            group.barrier()
        }),
        (&["rank 2 (on ", "while rank 3 needed it"], |group| {
            if group.rank() == 0 { group.barrier() } else { Ok(()) }
        }),
        (&["rank 2 sent", "with root 2", "but rank 3 is in"], |group| {
            group.broadcast_in_place(&mut vec![0; 1 + group.rank() as usize], 1)?;
            group.recv(&mut [0], 0)
        }),
        (&["rank 2 (on ", "rank 3 made no progress"], |group| {
            // Rank 1 talks only to itself, until the communicator fails.
            while group.rank() == 1 {
                std::thread::sleep(Duration::from_millis(10));
                group.send_recv::<u8>(&[], 1, &mut [], 1)?;
            }
            group.set_timeout(Duration::from_millis(200))?;
            group.barrier()
        }),
    ];
    for (phrases, program) in programs {
        let mut results = connected(4, &options(Transport::Shm), |mut world| {
            let mut reversed = world.split(Some(0), 3 - world.rank()).unwrap().unwrap();
            let group = reversed.split((world.rank() >= 2).then_some(0), 0).unwrap();
            group.map(|mut group| program(&mut group))
        });
        let error = results.remove(3).unwrap().unwrap_err();
        assert_eq!((error.rank(), error.global_rank()), (Some(1), Some(2)), "{error}");
        ringtune_testkit::assert_says(error, phrases);
    }
}
