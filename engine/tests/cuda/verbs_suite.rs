//! The proxy on real verbs. `scripts/test-verbs` runs these. The stand-in's GPU memory is host memory, which Soft-RoCE
//! registers as an adapter would through the peer-memory module.

use ringtune_engine::cuda::Path::{self, GpuDirectRdma, Rdma};
use ringtune_engine::*;
use ringtune_testkit::assert_says;
use serde_json::json;

use crate::graphs::replay_many_times;
use crate::ranks::{Job, Rank};

fn over_rdma(ranks: u32, gpu_direct: Option<bool>) -> Job {
    let mut job = Job::new(ranks);
    (job.options.transport, job.options.rdma.gpu_direct) = (Transport::Rdma, gpu_direct);
    job
}

fn on_both_paths(ranks: u32) -> [(Job, Path); 2] {
    [(over_rdma(ranks, Some(true)), GpuDirectRdma), (over_rdma(ranks, Some(false)), Rdma)]
}

#[test]
#[ignore = "needs RDMA adapters"]
fn messages_of_any_length_go_by_rdma_in_a_communicator_and_in_its_split() {
    let sent = || sent_bytes().find(|(name, _)| *name == "Rdma").unwrap().1;
    for (job, path) in on_both_paths(3) {
        job.run(|Rank { mut communicator, stream, mut host }| {
            let mut reversed = communicator.split(Some(0), 3 - host.rank()).unwrap().unwrap();
            for communicator in [&mut communicator, &mut reversed] {
                assert_eq!(communicator.paths(), [(path, 3)]);
                let ring = Candidate {
                    channels: Some(2),
                    chunk_bytes: Some(Size(16 << 10)),
                    ..Candidate::new(Algorithm::Ring)
                };
                communicator.force(Collective::AllReduce, Some(ring)).unwrap();
                communicator.barrier(&stream).and_then(|()| communicator.synchronize()).unwrap();
                for count in [0, 12, 120_000] {
                    let (before, values) = (sent(), Vec::from_iter(0..count));
                    let mut data = stream.clone_htod(&values).unwrap();
                    communicator.all_reduce_in_place(&mut data, ReduceOp::Sum, &stream).unwrap();
                    communicator.synchronize().unwrap();
                    assert!(
                        stream
                            .clone_dtoh(&data)
                            .unwrap()
                            .into_iter()
                            .eq(values.iter().map(|value: &u64| 3 * value))
                    );
                    assert_eq!(sent() - before, 8 * count * 4 / 3);
                }
            }
            host.barrier().unwrap();
        });
    }
}

#[test]
#[ignore = "needs RDMA adapters"]
fn a_graph_replays_over_gpu_direct_rdma() {
    over_rdma(2, Some(true)).run(replay_many_times);
}

#[test]
#[ignore = "needs RDMA adapters"]
fn pinned_memory_is_used_unless_the_gpu_and_the_topology_allow_more() {
    for (machine, gpu_direct, path) in [
        (json!({"has_dma_buf": false}), Some(true), GpuDirectRdma),
        (json!({"has_gpu_direct": false}), Some(true), Rdma),
        // These adapters are on no PCIe switch.
        (json!({}), None, Rdma),
    ] {
        Job { machine, ..over_rdma(2, gpu_direct) }.run(|Rank { communicator, mut host, .. }| {
            assert_eq!(communicator.paths(), [(path, 1)]);
            host.barrier().unwrap();
        });
    }
}

#[test]
#[ignore = "needs RDMA adapters"]
fn ranks_that_disagree_get_an_error() {
    over_rdma(2, Some(true)).run(|Rank { mut communicator, stream, mut host }| {
        let mut data = stream.clone_htod(&vec![host.rank(); 8 + host.rank() as usize]).unwrap();
        let started = communicator.all_reduce_in_place(&mut data, ReduceOp::Sum, &stream);
        assert_says(started.and_then(|()| communicator.synchronize()).unwrap_err(), &["the ranks disagree"]);
        host.barrier().unwrap();
    });
}
