//! The proxy on real verbs. `scripts/test-verbs` runs these. The stand-in's GPU memory is host memory, which Soft-RoCE
//! registers as an adapter would through the peer-memory module.

use ringtune_engine::cuda::Path::{GpuDirectRdma, Rdma};
use ringtune_engine::*;
use ringtune_testkit::assert_says;
use serde_json::json;

use crate::graphs::check_replays;
use crate::ranks::{Job, Rank};

fn over_rdma(ranks: u32, gpu_direct: Option<bool>) -> Job {
    let mut job = Job::new(ranks);
    (job.options.transport, job.options.rdma.gpu_direct) = (Transport::Rdma, gpu_direct);
    job
}

#[test]
#[ignore = "needs RDMA adapters"]
fn messages_of_any_length_go_by_rdma_on_both_paths_and_after_a_split() {
    let sent = || sent_bytes().find(|(name, _)| *name == "Rdma").unwrap().1;
    for (gpu_direct, path) in [(true, GpuDirectRdma), (false, Rdma)] {
        over_rdma(2, Some(gpu_direct)).run(|Rank { mut communicator, stream, mut host }| {
            let mut reversed = communicator.split(Some(0), 1 - host.rank()).unwrap().unwrap();
            assert_eq!([communicator.paths(), reversed.paths()], [[(path, 1)]; 2]);
            let ring = Candidate {
                channels: Some(1),
                chunk_bytes: Some(Size(4 << 10)),
                ..Candidate::new(Algorithm::Ring)
            };
            reversed.force(Collective::AllReduce, Some(ring)).unwrap();
            // The last has more messages than it takes for the flags to wrap.
            for count in [0, 12, 18_000] {
                let (before, values) = (sent(), Vec::from_iter(0..count));
                let mut data = stream.clone_htod(&values).unwrap();
                reversed.all_reduce_in_place(&mut data, ReduceOp::Sum, &stream).unwrap();
                reversed.synchronize().unwrap();
                assert!(
                    stream
                        .clone_dtoh(&data)
                        .unwrap()
                        .into_iter()
                        .eq(values.iter().map(|value: &u64| 2 * value))
                );
                assert_eq!(sent() - before, 8 * count);
            }
            host.barrier().unwrap();
        });
    }
}

#[test]
#[ignore = "needs RDMA adapters"]
fn a_graph_replays_over_gpu_direct_rdma_without_dma_buf() {
    let job = Job { machine: json!({"has_dma_buf": false}), ..over_rdma(2, Some(true)) };
    job.run(|rank| check_replays(rank, 3));
}

#[test]
#[ignore = "needs RDMA adapters"]
fn pinned_memory_is_used_unless_the_gpu_and_the_topology_allow_more() {
    // These adapters are on no PCIe switch.
    for (machine, gpu_direct) in [(json!({"has_gpu_direct": false}), Some(true)), (json!({}), None)] {
        Job { machine, ..over_rdma(2, gpu_direct) }.run(|Rank { communicator, mut host, .. }| {
            assert_eq!(communicator.paths(), [(Rdma, 1)]);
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
