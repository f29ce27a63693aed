//! Groups, non-blocking calls, buckets and split communicators.

mod common;

use std::sync::Barrier;
use std::time::Duration;

use common::{TRANSPORTS, connected, options};
use ringtune_engine::ReduceOp::{Max, Sum};
use ringtune_engine::*;
use ringtune_testkit::{assert_says, eventually};

/// More than queues and sockets hold, so that a Send cannot end before its Recv has begun.
const LONG: usize = 3 << 20;

fn non_blocking<T: Send>(ranks: u32, transport: Transport, work: impl Fn(NonBlocking) -> T + Sync) -> Vec<T> {
    connected(ranks, &options(transport), |communicator| work(NonBlocking::new(communicator).unwrap()))
}

#[test]
fn a_group_cannot_deadlock_in_any_order_of_its_calls() {
    for transport in TRANSPORTS {
        connected(3, &options(transport), |mut communicator| {
            let rank = communicator.rank();
            let messages = || (0..3).flat_map(|peer| [(peer, LONG), (peer, 0), (peer, 5)]);
            let sent: Vec<_> =
                messages().map(|(peer, length)| (vec![10 * rank + peer; length], peer)).collect();
            let mut taken: Vec<_> = messages().map(|(peer, length)| (vec![99; length], peer)).collect();
            let (mut sums, mut gathered) = (vec![rank; LONG], [0; 3]);
            let own = [rank];
            let ended = communicator.group(|group| {
                let (mut sums, mut taken) = (Some(&mut sums), Some(&mut taken));
                // Each rank has another of the three kinds first.
                for kind in (0..3).map(|kind| (kind + rank) % 3) {
                    match kind {
                        0 => sent.iter().for_each(|(data, peer)| _ = group.send(data, *peer)),
                        1 => taken
                            .take()
                            .unwrap()
                            .iter_mut()
                            .for_each(|(data, peer)| _ = group.recv(data, *peer)),
                        _ => _ = group.all_reduce_in_place(sums.take().unwrap(), Sum),
                    }
                }
                group.all_gather(&own, &mut gathered);
            });
            ended.unwrap();
            assert!(taken.iter().all(|(data, peer)| data.iter().all(|value| *value == 10 * peer + rank)));
            assert_eq!((sums, gathered), (vec![3; LONG], [0, 1, 2]));
            communicator.barrier().unwrap();
        });
    }
}

#[test]
fn a_group_with_a_refused_call_sends_nothing() {
    connected(2, &options(Transport::Shm), |mut communicator| {
        let (rank, mut taken) = (communicator.rank(), [0]);
        for (to, phrase) in [(7, "to: 7 is out of range"), (rank, "needs a Recv of the same type and length")]
        {
            let error =
                communicator.group(|group| _ = group.send(&[1], 1 - rank).send(&[1], to)).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Invalid);
            assert_says(error, &[phrase]);
        }
        communicator.group(|_| ()).unwrap();
        communicator.send_recv(&[2], 1 - rank, &mut taken, 1 - rank).unwrap();
        assert_eq!(taken, [2]);
    });
}

#[test]
fn calls_end_while_the_caller_never_waits_and_keep_their_order() {
    for transport in TRANSPORTS {
        non_blocking(3, transport, |communicator| {
            let start = |turn| communicator.all_reduce(vec![turn + communicator.rank(); LONG >> turn], Sum);
            let handles: Vec<_> = (0..20).map(start).collect();
            eventually("the calls end", || handles.iter().all(Handle::is_done).then_some(()));
            for (turn, handle) in (0..).zip(handles) {
                assert_eq!(handle.wait().unwrap(), vec![3 * turn + 3; LONG >> turn]);
            }
            assert!(communicator.is_idle());
        });
    }
}

#[test]
fn a_recv_that_waits_holds_up_nothing_and_sends_may_cross() {
    for transport in TRANSPORTS {
        let has_checked = Barrier::new(2);
        non_blocking(2, transport, |mut communicator| {
            let (rank, peer) = (communicator.rank(), 1 - communicator.rank());
            let late = communicator.recv(vec![0_u8; 1], peer);
            assert_eq!(late.wait_timeout(Duration::from_millis(20)), None);
            let mut sum = [1];
            communicator.group(|group| _ = group.all_reduce_in_place(&mut sum, Sum)).unwrap();
            assert_eq!((sum, late.is_done()), ([2], false));
            has_checked.wait();
            // A call whose handle is dropped still runs.
            drop(communicator.send(vec![7_u8], peer));
            let (sent, taken) =
                (communicator.send(vec![rank; LONG], peer), communicator.recv(vec![9; LONG], peer));
            assert_eq!((late.wait().unwrap(), taken.wait().unwrap()), (vec![7], vec![peer; LONG]));
            communicator.lend(Communicator::barrier).unwrap();
            assert!(sent.is_done());
        });
    }
}

#[test]
fn threads_may_wait_in_calls_of_their_own_at_once() {
    non_blocking(2, Transport::Shm, |communicator| {
        let peer = 1 - communicator.rank();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                (0..2000).for_each(|turn| {
                    communicator.group(|group| _ = group.send(vec![turn].leak(), peer)).unwrap()
                })
            });
            for turn in 0..2000 {
                let mut taken = [-1];
                communicator.group(|group| _ = group.recv(&mut taken, peer)).unwrap();
                assert_eq!(taken, [turn]);
            }
        });
    });
}

#[test]
fn every_handle_learns_of_a_failure_and_whose_it_is() {
    for transport in TRANSPORTS {
        let has_started = Barrier::new(2);
        non_blocking(2, transport, |communicator| {
            if communicator.rank() == 1 {
                has_started.wait();
                return communicator.abort_handle().abort();
            }
            assert_eq!(communicator.recv(vec![0], 5).wait().unwrap_err().kind(), ErrorKind::Invalid);
            let handles = [communicator.all_reduce(vec![1], Sum), communicator.recv(vec![0], 1)];
            has_started.wait();
            for error in handles
                .map(Handle::wait)
                .into_iter()
                .chain([communicator.send(vec![0], 1).wait()])
                .map(Result::unwrap_err)
            {
                assert_eq!((error.kind(), error.rank()), (ErrorKind::Aborted, Some(1)), "{error}");
            }
        });
    }
}

#[test]
fn a_call_that_no_peer_makes_ends_at_the_timeout() {
    let has_ended = Barrier::new(2);
    non_blocking(2, Transport::Shm, |mut communicator| {
        communicator.lend(|own| own.set_timeout(Duration::from_millis(200))).unwrap();
        let ended = (communicator.rank() == 0).then(|| communicator.recv(vec![0], 1).wait());
        has_ended.wait();
        ended
            .into_iter()
            .for_each(|ended| assert_says(ended.unwrap_err(), &["rank 1", "has not made the matching call"]));
    });
}

#[test]
fn buckets_hold_one_type_each_and_every_tensor_gets_its_own_result() {
    for (transport, bucket_bytes) in [(Transport::Shm, 1), (Transport::Tcp, 3000), (Transport::Shm, 1 << 30)]
    {
        non_blocking(3, transport, |communicator| {
            let (mut bucketer, rank) = (Bucketer::new(Size(bucket_bytes), Sum), communicator.rank());
            for _ in 0..2 {
                let lengths = || (0..60).map(|index| (index, index as usize * 37 % 1100));
                let mut floats: Vec<_> =
                    lengths().map(|(index, length)| vec![(index + rank) as f32; length]).collect();
                let mut bytes: Vec<_> =
                    lengths().map(|(index, length)| vec![(index + rank) as u8; length]).collect();
                let stepped = bucketer.step(&communicator, |step| {
                    floats.iter_mut().zip(&mut bytes).for_each(|(floats, bytes)| {
                        step.push(floats);
                        step.push(bytes);
                    });
                });
                stepped.unwrap();
                for ((index, length), results) in lengths().zip(floats.into_iter().zip(bytes)) {
                    assert_eq!(
                        results,
                        (vec![(3 * index + 3) as f32; length], vec![(3 * index + 3) as u8; length])
                    );
                }
            }
        });
    }
}

#[test]
fn a_bucket_is_sent_as_one_call_as_soon_as_it_is_full() {
    let has_arrived = Barrier::new(2);
    non_blocking(2, Transport::Shm, |communicator| {
        if communicator.rank() == 1 {
            assert_eq!(communicator.all_reduce(vec![0; 4], Max).wait().unwrap(), [1, 1, 2, 2]);
            has_arrived.wait();
            return assert_eq!(communicator.all_reduce(vec![5; 2], Max).wait().unwrap(), [5, 5]);
        }
        let mut tensors = [[1; 2], [2; 2], [3; 2]];
        let stepped = Bucketer::new(Size(12), Max).step(&communicator, |step| {
            tensors.iter_mut().for_each(|tensor| step.push(tensor));
            has_arrived.wait();
        });
        assert_eq!(stepped.map(|()| tensors), Ok([[1; 2], [2; 2], [5; 2]]));
    });
}

#[test]
fn split_communicators_have_their_own_ranks_profile_and_failures() {
    let text = "{backend: Cpu, nodes: 1, ranks: 3, rules: [{collective: AllGather, minBytes: 0, maxBytes: 1G, algorithm: Ring}]}";
    for transport in TRANSPORTS {
        let mut options = options(transport);
        options.profiles = Profile::read_all(text.as_bytes()).unwrap();
        let members = connected(7, &options, |mut world| {
            let rank = world.rank();
            let mut column = world.split((rank < 6).then_some(rank % 2), 100 - rank).unwrap();
            let mut row = world.split(Some(rank / 2), 0).unwrap().unwrap();
            assert_eq!(
                (row.rank(), row.ranks(), row.profile()),
                (rank % 2, if rank < 6 { 2 } else { 1 }, None)
            );
            row.barrier().unwrap();
            world.barrier().unwrap();
            row.abort_handle().abort();
            let members = column.as_mut().map(|column| {
                let mut members = [0; 3];
                column.all_gather(&[rank], &mut members).unwrap();
                assert_eq!(column.last_setting().unwrap().algorithm, Algorithm::Ring);
                assert!(column.profile().is_some());
                members
            });
            world.barrier().unwrap();
            members
        });
        assert_eq!(members, [[Some([4, 2, 0]), Some([5, 3, 1])].repeat(3), vec![None]].concat());
    }
}
