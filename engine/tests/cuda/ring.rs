//! Rings follow the GPUs' links, whichever ranks have those GPUs.

use ringtune_core::{Backend, Profile, Shape};
use ringtune_engine::*;

use crate::ranks::{Job, Rank};

/// Four NVLinks join each of GPUs 0 and 1 to each of 2 and 3.
const TOPOLOGY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/inspect/tests/samples/topology.xml");

#[test]
fn the_order_follows_the_links_unless_a_profile_has_one_and_outputs_stay_in_rank_order() {
    let wired = Job { topology: TOPOLOGY, ..Job::new(4) };
    let mut with_profile = wired.clone();
    let profile = Profile::new(Shape { backend: Backend::Cuda, nodes: 1, ranks: 4 }, Vec::new());
    with_profile.options.profiles.push(Profile { order: Some(vec![3, 2, 1, 0]), ..profile });
    for (job, order) in [
        (wired.clone(), [0, 2, 1, 3]),
        (Job { gpu_of: |rank| [2, 0, 1, 3][rank as usize], ..wired.clone() }, [0, 1, 3, 2]),
        (Job { gpu_of: |rank| rank + 1, ..wired.clone() }, [0, 1, 2, 3]),
        (Job { topology: "/absent.xml", ..wired }, [0, 1, 2, 3]),
        (with_profile, [3, 2, 1, 0]),
    ] {
        job.run(|Rank { mut communicator, stream, .. }| {
            assert_eq!(communicator.order(), order);
            let own = stream.clone_htod(&[communicator.rank(); 3]).unwrap();
            let mut all = stream.clone_htod(&[9_u32; 12]).unwrap();
            communicator.force(Collective::AllGather, Some(Candidate::new(Algorithm::Ring))).unwrap();
            communicator.all_gather(&own, &mut all, &stream).unwrap();
            communicator.synchronize().unwrap();
            assert_eq!(stream.clone_dtoh(&all).unwrap(), [0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 3]);
        });
    }
}
