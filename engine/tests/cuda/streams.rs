//! Calls are asynchronous, ordered, and one launch each.

use ringtune_engine::cuda::cudarc::driver::CudaContext;
use ringtune_engine::*;
use ringtune_testkit::assert_says;
use serde_json::json;

use crate::ranks::{Job, Rank};

#[test]
fn calls_return_before_the_peer_has_made_any_and_are_one_launch_each() {
    let journal = tempfile::NamedTempFile::new().unwrap();
    for transport in [Transport::Auto, Transport::Tcp] {
        let mut job = Job { machine: json!({"journal": journal.path()}), ..Job::new(2) };
        job.options.transport = transport;
        job.run(|Rank { mut communicator, stream, mut host }| {
            let streams = [stream.clone(), stream.context().new_stream().unwrap()];
            let mut buffers =
                streams.each_ref().map(|stream| stream.clone_htod(&vec![1_u64; 100_000]).unwrap());
            if host.rank() == 1 {
                host.barrier().unwrap();
            }
            for turn in 0..20 {
                communicator
                    .all_reduce_in_place(&mut buffers[turn % 2], ReduceOp::Sum, &streams[turn % 2])
                    .unwrap();
            }
            if host.rank() == 0 {
                host.barrier().unwrap();
            }
            for (buffer, stream) in buffers.iter().zip(&streams) {
                assert!(stream.clone_dtoh(buffer).unwrap().iter().all(|sum| *sum == 1 << 10));
            }
            communicator.check().unwrap();
        });
    }
    assert_eq!(std::fs::read_to_string(journal).unwrap().matches("launch").count(), 2 * 2 * 20);
}

#[test]
fn a_barrier_holds_the_stream_until_all_have_entered() {
    Job::new(3).run(|Rank { mut communicator, stream, mut host }| {
        for (late, algorithm) in (0..).zip(Algorithm::for_collective(Collective::Barrier)) {
            communicator.force(Collective::Barrier, Some(Candidate::new(*algorithm))).unwrap();
            if host.rank() != late {
                communicator.barrier(&stream).unwrap();
                let passed = stream.record_event(None).unwrap();
                std::thread::sleep(std::time::Duration::from_millis(50));
                assert!(!passed.is_complete(), "{algorithm}");
            }
            host.barrier().unwrap();
            if host.rank() == late {
                communicator.barrier(&stream).unwrap();
            }
            communicator.synchronize().unwrap();
        }
    });
}

#[test]
fn sends_keep_their_order_pass_collectives_and_outlive_their_sender() {
    for transport in [Transport::Auto, Transport::Tcp] {
        let mut job = Job::new(2);
        job.options.transport = transport;
        job.run(|Rank { mut communicator, stream, mut host }| {
            let mut small = [1, 2].map(|value| stream.clone_htod(&[value * (1 - host.rank())]).unwrap());
            // Different sizes, and so different protocols, in one launch.
            let [out, back] = if host.rank() == 0 { [100_000, 3] } else { [3, 100_000] };
            let (given, mut taken) = (
                stream.clone_htod(&vec![7_u32; out]).unwrap(),
                stream.clone_htod(&vec![0_u32; back]).unwrap(),
            );
            communicator.send_recv(&given, 1 - host.rank(), &mut taken, 1 - host.rank(), &stream).unwrap();
            assert_eq!(stream.clone_dtoh(&taken).unwrap(), vec![7; back]);
            if host.rank() == 0 {
                small.iter().for_each(|data| communicator.send(data, 1, &stream).unwrap());
                communicator.barrier(&stream).unwrap();
                drop(communicator);
                return host.barrier().unwrap();
            }
            communicator.barrier(&stream).unwrap();
            host.barrier().unwrap();
            small.iter_mut().for_each(|data| communicator.recv(data, 0, &stream).unwrap());
            communicator.synchronize().unwrap();
            assert_eq!(small.each_ref().map(|data| stream.clone_dtoh(data).unwrap()[0]), [1, 2]);
        });
    }
}

#[test]
fn wrong_arguments_are_refused_and_the_communicator_goes_on() {
    Job::new(2).run(|Rank { mut communicator, stream, .. }| {
        let [mut three, mut four] = [3, 4].map(|count| stream.clone_htod(&vec![1.0_f32; count]).unwrap());
        let foreign = CudaContext::new(5).unwrap().default_stream();
        let mut elsewhere = foreign.clone_htod(&[1.0_f32; 4]).unwrap();
        for (result, phrase) in [
            (communicator.all_reduce(&four, &mut three, ReduceOp::Sum, &stream), "output: holds 3 elements"),
            (communicator.all_gather_in_place(&mut three, &stream), "cannot share 3 elements"),
            (communicator.broadcast_in_place(&mut four, 2, &stream), "root"),
            (communicator.broadcast_in_place(&mut elsewhere, 0, &stream), "that the slice was made with"),
            (communicator.barrier(&foreign), "stream: is not of the communicator's GPU"),
        ] {
            let error = result.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Invalid);
            assert_says(error, &[phrase]);
        }
        communicator.all_reduce_in_place(&mut four, ReduceOp::Average, &stream).unwrap();
        assert_eq!((communicator.synchronize(), stream.clone_dtoh(&four).unwrap()), (Ok(()), vec![1.0; 4]));
    });
}

#[test]
fn many_sends_and_receives_run_as_one_in_any_order() {
    use ringtune_engine::cuda::Region;
    use ringtune_engine::cuda::cudarc::driver::DevicePtr;

    const LENGTH: usize = 400_000;
    Job::new(3).run(|Rank { mut communicator, stream, .. }| {
        let rank = communicator.rank();
        // Two messages to each rank, itself too, and each longer than the queues.
        let calls = || (0..3).flat_map(|peer| [(peer, 0), (peer, 1)]);
        let buffer = |value: u32| stream.clone_htod(&vec![value; LENGTH]).unwrap();
        let sent: Vec<_> =
            calls().map(|(peer, turn)| (buffer(100 * rank + 10 * peer + turn), peer)).collect();
        let taken: Vec<_> = calls().map(|(peer, _)| (buffer(9), peer)).collect();
        let [outgoing, incoming] = [&sent, &taken].map(|side| {
            let region = |(data, peer): &(_, u32)| {
                (Region { address: DevicePtr::<u32>::device_ptr(data, &stream).0, bytes: 4 * LENGTH }, *peer)
            };
            side.iter().map(region).collect::<Vec<_>>()
        });
        // SAFETY: the regions are whole slices, which outlive the calls.
        let mut exchange =
            |from| unsafe { communicator.exchange_all(DataType::U32, &outgoing, from, stream.cu_stream()) };
        assert_says(exchange(&incoming[..0]).unwrap_err(), &["this rank"]);
        exchange(&incoming).unwrap();
        communicator.synchronize().unwrap();
        for ((data, _), (peer, turn)) in taken.iter().zip(calls()) {
            assert_eq!(stream.clone_dtoh(data).unwrap(), vec![100 * peer + 10 * rank + turn; LENGTH]);
        }
    });
}
