//! What is counted as sent. Counts are of a whole process, and here each rank has its own.

use ringtune_engine::*;

use crate::ranks::{Job, Rank};

#[test]
fn a_ring_s_bytes_are_counted_on_the_path_that_they_take() {
    let sent = |path| sent_bytes().find(|(name, _)| *name == path).unwrap().1;
    for (transport, peer_access, [host_path, gpu_path]) in [
        (Transport::Shm, true, ["Shm", "Peer"]),
        (Transport::Shm, false, ["Shm", "HostMemory"]),
        (Transport::Tcp, true, ["Tcp", "Tcp"]),
    ] {
        let mut job = Job::new(3);
        (job.options.transport, job.options.peer_access) = (transport, peer_access);
        job.run(|Rank { mut communicator, stream, mut host }| {
            // Each of three ranks sends 4/3 of the 12,000 bytes.
            let (ring, mut buffer) = (Some(Candidate::new(Algorithm::Ring)), [1_u32; 3000]);
            let before = sent(host_path);
            host.force(Collective::AllReduce, ring).unwrap();
            host.all_reduce_in_place(&mut buffer, ReduceOp::Sum).unwrap();
            assert_eq!(sent(host_path) - before, 16_000);

            let (before, mut on_gpu) = (sent(gpu_path), stream.clone_htod(&buffer).unwrap());
            communicator.force(Collective::AllReduce, ring).unwrap();
            communicator.all_reduce_in_place(&mut on_gpu, ReduceOp::Sum, &stream).unwrap();
            communicator.synchronize().unwrap();
            assert_eq!(sent(gpu_path) - before, 16_000);
        });
    }
}
