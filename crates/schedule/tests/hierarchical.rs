//! The hierarchical schedules are proved for any grouping, and cross between groups as little as can be.

use ringtune_core::Algorithm;
use ringtune_core::Collective::{self, AllGather, AllReduce, Broadcast, ReduceScatter};
use ringtune_schedule::{Layout, Pattern, QUEUE_DEPTH, Schedule, verify};

/// Groups of these sizes, whose ranks came in no order.
fn layout(sizes: &[u32]) -> Layout {
    let ranks = sizes.iter().sum();
    let mut order = (0..ranks).step_by(2).rev().chain((1..ranks).step_by(2));
    let groups: Vec<_> = sizes.iter().map(|size| order.by_ref().take(*size as usize).collect()).collect();
    Layout::grouped(&groups).unwrap()
}

fn prove(sizes: &[u32]) {
    let layout = layout(sizes);
    let roots = (0..layout.ranks()).map(|root| (Broadcast, root));
    for (collective, root) in [(AllReduce, 0), (ReduceScatter, 0), (AllGather, 0)].into_iter().chain(roots) {
        let pattern = Pattern { root, ..Pattern::new(collective, Algorithm::Hierarchical) };
        let proof = verify(&Schedule::new(pattern, &layout).unwrap(), QUEUE_DEPTH);
        assert!(proof.is_ok(), "{pattern:?} on groups of {sizes:?}: {proof:?}");
    }
}

#[test]
fn every_grouping_of_up_to_ten_ranks_is_proved() {
    for ranks in 1..=10 {
        for cuts in 0..1_u32 << (ranks - 1) {
            let all: Vec<u32> = (0..ranks).collect();
            let groups = all.chunk_by(|rank, _| cuts >> rank & 1 == 0);
            prove(&groups.map(|group| group.len() as u32).collect::<Vec<_>>());
        }
    }
}

#[test]
fn large_and_lopsided_groupings_are_proved() {
    for sizes in [&[8; 8][..], &[8; 32], &[64, 64], &[1, 32], &[31, 2], &[16, 7, 12, 3, 9]] {
        prove(sizes);
    }
}

/// The share of the whole buffer that leaves the first group.
fn leaving(collective: Collective, algorithm: Algorithm, layout: &Layout) -> f64 {
    let root = layout.order()[1];
    let schedule = Schedule::new(Pattern { root, ..Pattern::new(collective, algorithm) }, layout).unwrap();
    let group = layout.groups().next().unwrap();
    let steps = group.iter().flat_map(|rank| &schedule.programs[*rank as usize].steps);
    let crossing = steps.filter(|step| step.send.is_some_and(|peer| !group.contains(&peer)));
    let blocks: u32 = crossing.map(|step| step.spans().next().unwrap().count).sum();
    f64::from(blocks) / f64::from(schedule.programs[0].blocking.blocks)
}

#[test]
fn data_leaves_a_group_only_once() {
    let (equal, unequal) = (layout(&[4, 4]), layout(&[3, 5]));
    assert_eq!(leaving(AllReduce, Algorithm::Ring, &equal), 1.75);
    for (collective, of_equal, of_unequal) in
        [(AllReduce, 1.0, 1.0), (ReduceScatter, 0.5, 0.625), (AllGather, 0.5, 0.375), (Broadcast, 1.0, 1.0)]
    {
        let found = [&equal, &unequal].map(|layout| leaving(collective, Algorithm::Hierarchical, layout));
        assert_eq!(found, [of_equal, of_unequal], "{collective}");
    }
    assert_eq!(leaving(AllReduce, Algorithm::Hierarchical, &layout(&[2; 4])), 1.5);
}
