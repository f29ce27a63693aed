//! Several communicators on the same GPUs.

use std::time::Duration;

use ringtune_engine::*;
use serde_json::json;

use crate::graphs::{capture, stop_tracking};
use crate::ranks::{Job, Rank, delay, on_each_path};

fn use_channels(communicator: &mut cuda::Communicator, channels: u32) {
    let candidate = Candidate { channels: Some(channels), ..Candidate::new(Algorithm::Ring) };
    communicator.force(Collective::AllReduce, Some(candidate)).unwrap();
    communicator.set_timeout(Duration::from_secs(20)).unwrap();
}

#[test]
fn a_split_has_its_own_ranks_profile_and_life() {
    for mut job in on_each_path(5) {
        let rule = Rule::new(Collective::AllGather, Size(1), Size(1024), Candidate::new(Algorithm::Ring));
        job.options.profiles =
            vec![Profile::new(Shape { backend: Backend::Cuda, nodes: 1, ranks: 2 }, vec![rule])];
        job.run(|Rank { mut communicator, stream, mut host }| {
            let (rank, path) = (communicator.rank(), communicator.path_to((communicator.rank() + 1) % 5));
            assert!(communicator.profile().is_none());
            let half = communicator.split((rank < 4).then_some(rank % 2), 9 - rank).unwrap();
            drop(communicator);
            assert_eq!(half.is_some(), rank < 4);
            if let Some(mut half) = half {
                assert_eq!((half.rank(), half.ranks(), half.path_to(rank / 2)), (1 - rank / 2, 2, path));
                let mut ranks = stream.clone_htod(&[rank; 2]).unwrap();
                half.all_gather_in_place(&mut ranks, &stream).unwrap();
                assert_eq!(
                    (half.synchronize(), stream.clone_dtoh(&ranks).unwrap()),
                    (Ok(()), vec![rank % 2 + 2, rank % 2])
                );
                assert!(
                    half.profile().is_some() && half.last_setting().unwrap().algorithm == Algorithm::Ring
                );
                assert_eq!(half.split(Some(rank), 0).unwrap().unwrap().ranks(), 1);
            }
            host.barrier().unwrap();
        });
    }
}

#[test]
fn a_split_fails_alone_and_names_the_global_rank() {
    Job::new(3).run(|Rank { mut communicator, stream, mut host }| {
        let mut pair = communicator.split((host.rank() > 0).then_some(0), 0).unwrap();
        if let Some(pair) = pair.as_mut().filter(|pair| pair.rank() == 0) {
            pair.set_timeout(Duration::from_secs(1)).unwrap();
            let error = pair.barrier(&stream).and_then(|()| pair.synchronize()).unwrap_err();
            assert_eq!((error.rank(), error.global_rank()), (Some(1), Some(2)), "{error}");
        }
        assert_eq!(communicator.barrier(&stream).and_then(|()| communicator.synchronize()), Ok(()));
        host.barrier().unwrap();
    });
}

/// Each kernel takes all four SMs, and each rank's GPU would start another one first.
#[test]
fn kernels_that_do_not_fit_a_gpu_together_run_in_the_order_of_the_host() {
    for captured in [[false, false], [true, false], [false, true], [true, true]] {
        Job::new(2).run(|Rank { mut communicator, stream, host }| {
            stop_tracking(&stream);
            let mut communicators = [communicator.split(Some(0), 0).unwrap().unwrap(), communicator];
            communicators.iter_mut().for_each(|one| use_channels(one, 4));
            let streams = [0; 2].map(|_| stream.context().new_stream().unwrap());
            let mut data = [0; 2].map(|_| stream.clone_htod(&vec![1_u32; 100_000]).unwrap());
            let mut call = |index: usize| {
                communicators[index]
                    .all_reduce_in_place(&mut data[index], ReduceOp::Sum, &streams[index])
                    .unwrap()
            };
            let graphs =
                [0, 1].map(|index| captured[index].then(|| capture(&streams[index], || call(index))));
            for _ in 0..2 {
                delay(&streams[host.rank() as usize]);
                for (index, graph) in graphs.iter().enumerate() {
                    graph.as_ref().map_or_else(|| call(index), |graph| graph.launch().unwrap());
                }
            }
            for (communicator, data) in communicators.iter().zip(&data) {
                assert_eq!(
                    (communicator.synchronize(), communicator.last_setting().unwrap().channels),
                    (Ok(()), 4)
                );
                assert!(stream.clone_dtoh(data).unwrap() == [4; 100_000]);
            }
        });
    }
}

#[test]
fn kernels_that_fit_together_overlap_in_any_order_even_after_larger_ones() {
    Job { machine: json!({"multiprocessors": 6}), ..Job::new(2) }.run(
        |Rank { mut communicator, stream, host }| {
            let mut data = [0; 2].map(|_| stream.clone_htod(&vec![1_u32; 100_000]).unwrap());
            let mut pair = [0; 2].map(|_| communicator.split(Some(0), 0).unwrap().unwrap());
            use_channels(&mut communicator, 6);
            communicator.all_reduce_in_place(&mut data[0], ReduceOp::Max, &stream).unwrap();
            communicator.synchronize().unwrap();
            for index in [host.rank() as usize, 1 - host.rank() as usize] {
                use_channels(&mut pair[index], 3);
                let own = stream.context().new_stream().unwrap();
                pair[index].all_reduce_in_place(&mut data[index], ReduceOp::Sum, &own).unwrap();
            }
            for (communicator, data) in pair.iter().zip(&data) {
                assert_eq!(
                    (communicator.synchronize(), communicator.last_setting().unwrap().channels),
                    (Ok(()), 3)
                );
                assert!(stream.clone_dtoh(data).unwrap() == [2; 100_000]);
            }
        },
    );
}
