//! When GPUs use each other's memory, and when they let go of it.

use std::time::Duration;

use ringtune_engine::ReduceOp;
use ringtune_engine::cuda::Path::{self, HostMemory, Peer};
use serde_json::json;

use crate::ranks::{Job, Rank};

fn check_paths(job: Job, path_between: impl Fn(u32, u32) -> Path + Sync) {
    job.run(|Rank { mut communicator, stream, .. }| {
        let (rank, ranks) = (communicator.rank(), communicator.ranks());
        for peer in (0..ranks).filter(|peer| *peer != rank) {
            assert_eq!(communicator.path_to(peer), Some(path_between(rank, peer)), "{rank} to {peer}");
        }
        let mut data = stream.clone_htod(&[1_u32]).unwrap();
        communicator.all_reduce_in_place(&mut data, ReduceOp::Sum, &stream).unwrap();
        assert_eq!((communicator.synchronize(), stream.clone_dtoh(&data).unwrap()), (Ok(()), vec![ranks]));
    });
}

#[test]
fn peer_access_goes_through_pcie_switches_and_nvlink_but_not_through_a_processor() {
    // GPUs 0 and 1 share a switch, and NVLink joins 2 and 3. The driver allows all pairs.
    let topology = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cuda/pcie.xml");
    check_paths(
        Job { topology, ..Job::new(4) },
        |one, other| if one / 2 == other / 2 { Peer } else { HostMemory },
    );
}

#[test]
fn a_pair_whose_test_write_is_lost_goes_through_host_memory() {
    check_paths(Job { machine: json!({"loses_peer_writes": true}), ..Job::new(2) }, |_, _| HostMemory);
}

#[test]
fn the_driver_is_used_even_with_a_stub_on_the_library_path() {
    check_paths(Job { has_stub: true, ..Job::new(1) }, |_, _| Peer);
}

/// The stand-in ends a process that frees an inbox too early.
#[test]
fn an_inbox_outlives_its_importer_however_late_that_is() {
    for waits_for_the_drop in [false, true] {
        Job::new(2).run(|Rank { mut communicator, stream, mut host }| {
            let mut data = stream.clone_htod(&[7 + host.rank()]).unwrap();
            if host.rank() == 0 {
                communicator.send(&data, 1, &stream).unwrap();
                drop(communicator);
                return host.barrier().unwrap();
            }
            match waits_for_the_drop {
                true => host.barrier().unwrap(),
                false => std::thread::sleep(Duration::from_millis(200)),
            }
            communicator.recv(&mut data, 0, &stream).unwrap();
            assert_eq!((communicator.synchronize(), stream.clone_dtoh(&data).unwrap()), (Ok(()), vec![7]));
            drop(communicator);
            if !waits_for_the_drop {
                host.barrier().unwrap();
            }
        });
    }
}
