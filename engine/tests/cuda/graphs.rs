//! Calls in CUDA graphs, replayed among other calls.

use std::sync::Arc;
use std::time::Duration;

use ringtune_engine::cuda::cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL;
use ringtune_engine::cuda::cudarc::driver::sys::{CUgraphInstantiate_flags_enum, CUresult};
use ringtune_engine::cuda::cudarc::driver::{CudaGraph, CudaStream, DriverError};
use ringtune_engine::*;
use ringtune_testkit::assert_says;

use crate::ranks::{Job, Rank, delay, on_each_path};

fn try_capture(stream: &Arc<CudaStream>, calls: impl FnOnce()) -> Result<CudaGraph, DriverError> {
    stream.begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
    calls();
    stream.end_capture(CUgraphInstantiate_flags_enum(0)).map(Option::unwrap)
}

pub fn capture(stream: &Arc<CudaStream>, calls: impl FnOnce()) -> CudaGraph {
    try_capture(stream, calls).unwrap()
}

/// As every user of cudarc's graphs must.
pub fn stop_tracking(stream: &CudaStream) {
    // SAFETY: each test orders its own streams.
    unsafe { stream.context().disable_event_tracking() }
}

/// Every call is the first of its kind, so programs, staging buffers and wide buffers are all made during the capture.
pub fn check_replays(Rank { mut communicator, stream, .. }: Rank, replays: u32) {
    stop_tracking(&stream);
    let (rank, ranks) = (communicator.rank(), communicator.ranks());
    let (next, previous) = ((rank + 1) % ranks, (rank + ranks - 1) % ranks);
    let [mut input, mut sums, mut means, mut passed] =
        [0; 4].map(|_| stream.clone_htod(&vec![0_u32; 30_000]).unwrap());
    let graph = capture(&stream, || {
        communicator.all_reduce(&input, &mut sums, ReduceOp::Sum, &stream).unwrap();
        communicator.all_reduce(&sums, &mut means, ReduceOp::Average, &stream).unwrap();
        communicator.send_recv(&input, next, &mut passed, previous, &stream).unwrap();
    });
    assert_eq!((communicator.synchronize(), stream.clone_dtoh(&passed).unwrap()), (Ok(()), vec![0; 30_000]));
    for turn in 1..=replays {
        stream.memcpy_htod(&vec![100 * turn + rank; 30_000], &mut input).unwrap();
        graph.launch().unwrap();
        communicator.synchronize().unwrap();
        let sum = 100 * turn * ranks + (0..ranks).sum::<u32>();
        for (output, expected) in [(&sums, sum), (&means, sum), (&passed, 100 * turn + previous)] {
            assert!(stream.clone_dtoh(output).unwrap() == [expected; 30_000], "replay {turn}");
        }
    }
}

#[test]
fn a_graph_gives_new_results_at_every_replay_on_every_path() {
    // The flags wrap many times.
    on_each_path(3).iter().for_each(|job| job.run(|rank| check_replays(rank, 40)));
}

#[test]
fn replays_and_other_calls_on_other_streams_run_in_the_order_of_the_host() {
    for job in on_each_path(2) {
        job.run(|Rank { mut communicator, stream, .. }| {
            stop_tracking(&stream);
            let streams = [0; 3].map(|_| stream.context().new_stream().unwrap());
            let mut data = [10, 20_000, 3000].map(|count| stream.clone_htod(&vec![1_u64; count]).unwrap());
            let mut call = |index: usize| {
                communicator.all_reduce_in_place(&mut data[index], ReduceOp::Sum, &streams[index]).unwrap()
            };
            call(2);
            let graphs = [0, 1].map(|index| capture(&streams[index], || call(index)));
            // The host gets far ahead of the GPU.
            delay(&streams[0]);
            for _ in 0..15 {
                graphs.iter().for_each(|graph| graph.launch().unwrap());
                call(2);
            }
            drop(graphs);
            (0..3).for_each(&mut call);
            communicator.synchronize().unwrap();
            for (data, calls) in data.iter().zip([16, 16, 17]) {
                assert!(stream.clone_dtoh(data).unwrap().iter().all(|sum| *sum == 1 << calls));
            }
        });
    }
}

#[test]
fn a_graph_holds_non_blocking_calls_buckets_and_two_communicators() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    for job in on_each_path(2) {
        // The thread that times a watched job's launches must not disturb a capture.
        let job = Job { watch_directory: Some(folder.path().into()), ..job };
        job.run(|Rank { mut communicator, stream, .. }| {
            stop_tracking(&stream);
            let mut second = communicator.split(Some(0), 0).unwrap().unwrap();
            let mut first = cuda::NonBlocking::new(communicator, stream.context()).unwrap();
            let (side, mut bucketer) =
                (stream.context().new_stream().unwrap(), cuda::Bucketer::new(Size(64), ReduceOp::Sum));
            let ones = |count| stream.clone_htod(&vec![1_u64; count]).unwrap();
            let (mut large, mut other, mut small) =
                (Some(ones(50_000)), ones(50_000), [3, 4, 5, 6].map(ones));
            delay(&side);
            second.barrier(&side).unwrap();
            let graph = capture(&stream, || {
                let handle = first.all_reduce(large.take().unwrap(), ReduceOp::Sum, &stream).unwrap();
                assert!(!handle.is_done());
                assert_says(first.start((), &side, |(), _| {}).unwrap_err(), &["is not in the capture"]);
                second.all_reduce_in_place(&mut other, ReduceOp::Sum, &stream).unwrap();
                bucketer
                    .step(&mut first, &stream, |step| small.iter_mut().for_each(|one| step.push(one)))
                    .unwrap();
                large = Some(handle.wait(&stream).unwrap());
                std::thread::sleep(Duration::from_millis(50));
            });
            (0..10).for_each(|_| graph.launch().unwrap());
            for data in small.iter().chain([&large.unwrap(), &other]) {
                assert!(stream.clone_dtoh(data).unwrap().iter().all(|sum| *sum == 1 << 10));
            }
            assert_eq!([first.communicator().synchronize(), second.synchronize()], [Ok(()), Ok(())]);
        });
    }
}

#[test]
fn a_graph_that_outlives_its_communicator_still_replays() {
    for job in on_each_path(2) {
        job.run(|Rank { mut communicator, stream, mut host }| {
            stop_tracking(&stream);
            let mut data = stream.clone_htod(&[1_u32; 5]).unwrap();
            let graph = capture(&stream, || {
                communicator.all_reduce_in_place(&mut data, ReduceOp::Sum, &stream).unwrap()
            });
            drop(communicator);
            (0..3).for_each(|_| graph.launch().unwrap());
            assert_eq!(stream.clone_dtoh(&data).unwrap(), [8; 5]);
            host.barrier().unwrap();
        });
    }
}

#[test]
fn a_replay_that_a_peer_leaves_out_ends_with_that_peer_s_name() {
    for job in on_each_path(2) {
        job.run(|Rank { mut communicator, stream, mut host }| {
            communicator.set_timeout(Duration::from_secs(1)).unwrap();
            let graph = capture(&stream, || communicator.barrier(&stream).unwrap());
            if host.rank() == 0 {
                (0..3).for_each(|_| graph.launch().unwrap());
                let error = communicator.synchronize().unwrap_err();
                assert_eq!((error.kind(), error.rank()), (ErrorKind::Timeout, Some(1)), "{error}");
            }
            host.barrier().unwrap();
        });
    }
}

#[test]
fn a_capture_that_cannot_work_is_refused_and_the_communicator_goes_on() {
    Job::new(2).run(|Rank { mut communicator, stream, .. }| {
        let mut data = stream.clone_htod(&[1_u32; 5]).unwrap();
        let abandoned = try_capture(&stream, || {
            let tracked = communicator.all_reduce_in_place(&mut data, ReduceOp::Sum, &stream);
            assert_says(tracked.unwrap_err(), &["disable_event_tracking"]);
            communicator.barrier(&stream).unwrap();
            stream.synchronize().unwrap_err();
            assert_says(communicator.barrier(&stream).unwrap_err(), &["an earlier error has invalidated"]);
        });
        assert!(abandoned.is_err());
        communicator.all_reduce_in_place(&mut data, ReduceOp::Sum, &stream).unwrap();
        assert_eq!((communicator.synchronize(), stream.clone_dtoh(&data).unwrap()), (Ok(()), vec![2; 5]));
    });
}

/// The other tests prove nothing unless it does.
#[test]
fn the_stand_in_refuses_what_cuda_forbids_in_a_capture() {
    use CUresult::*;

    Job::new(1).run(|Rank { stream, .. }| {
        stop_tracking(&stream);
        let (context, side) = (stream.context(), stream.context().new_stream().unwrap());
        let earlier = side.record_event(None).unwrap();
        let elsewhere = || std::thread::scope(|scope| scope.spawn(|| earlier.synchronize()).join().unwrap());
        let calls: [(&dyn Fn() -> Result<(), DriverError>, _); 6] = [
            (&|| stream.clone_htod(&[0_u8]).map(drop), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED),
            (&|| stream.synchronize(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED),
            (&|| context.synchronize(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED),
            (&elsewhere, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED),
            (&|| stream.wait(&earlier), CUDA_ERROR_STREAM_CAPTURE_ISOLATION),
            (&|| stream.record_event(None)?.synchronize(), CUDA_ERROR_CAPTURED_EVENT),
        ];
        for (call, error) in calls {
            let ended = try_capture(&stream, || assert_eq!(call(), Err(DriverError(error))));
            assert_eq!(ended.err(), Some(DriverError(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED)));
        }
        let forked = try_capture(&stream, || side.join(&stream).map(|()| delay(&side)).unwrap());
        assert_eq!(forked.err(), Some(DriverError(CUDA_ERROR_STREAM_CAPTURE_UNJOINED)));
    });
}
