//! Every algorithm is proved, and costs what the textbooks say.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use ringtune_core::{Algorithm, Candidate, Collective, MAX_CHANNELS, MAX_RANKS, Paths, Size};
use ringtune_schedule::{
    Blocking, Layout, Partition, Pattern, Proof, QUEUE_DEPTH, Schedule, default_algorithm, slot_bytes, verify,
};

fn every_pattern() -> impl Iterator<Item = Pattern> {
    Collective::ALL.iter().flat_map(|collective| {
        Algorithm::for_collective(*collective).iter().map(|algorithm| Pattern::new(*collective, *algorithm))
    })
}

fn prove(pattern: Pattern, layout: &Layout) -> Proof {
    let schedule = Schedule::new(pattern, layout).unwrap();
    verify(&schedule, QUEUE_DEPTH)
        .unwrap_or_else(|flaw| panic!("{pattern:?} on {:?}: {flaw}", layout.order()))
}

fn prove_all(layout: &Layout) {
    let ranks = layout.ranks();
    for pattern in every_pattern() {
        let roots = match pattern.collective {
            Collective::Broadcast | Collective::Reduce | Collective::SendRecv => 0..ranks,
            _ => 0..1,
        };
        for root in roots.step_by(if ranks > 33 { 37 } else { 1 }) {
            let receiver = if pattern.collective == Collective::SendRecv { ranks / 2 } else { 0 };
            assert_eq!(
                prove(Pattern { root, receiver, ..pattern }, layout).blocks_sent.len(),
                ranks as usize
            );
        }
    }
}

fn cost(collective: Collective, algorithm: Algorithm, ranks: u32) -> Proof {
    prove(Pattern::new(collective, algorithm), &Layout::flat(ranks))
}

/// The bytes that the busiest rank sends for a whole buffer of `bytes`.
fn most_sent(proof: &Proof, bytes: u32) -> u32 {
    proof.blocks_sent.iter().max().unwrap() * (bytes / proof.blocks)
}

#[test]
fn every_algorithm_is_proved_for_1_to_33_and_64_ranks() {
    for ranks in (1..=33).chain([64]) {
        prove_all(&Layout::flat(ranks));
    }
}

#[test]
fn every_algorithm_is_proved_for_256_ranks() {
    prove_all(&Layout::flat(256));
}

#[test]
fn every_algorithm_is_proved_in_any_rank_order() {
    for ranks in 2..=13 {
        let (odd, mut even): (Vec<u32>, Vec<u32>) = (0..ranks).partition(|rank| rank % 2 == 1);
        even.reverse();
        prove_all(&Layout::grouped(&[odd, even]).unwrap());
    }
}

/// Up to 6 groups of 1 to 6 ranks each, with the ranks in any order.
fn any_layout() -> impl Strategy<Value = Layout> {
    prop::collection::vec(1..=6_usize, 1..=6).prop_flat_map(|sizes| {
        let ranks = sizes.iter().sum::<usize>() as u32;
        Just(Vec::from_iter(0..ranks)).prop_shuffle().prop_map(move |mut order| {
            let groups: Vec<_> = sizes.iter().map(|size| order.drain(..*size).collect()).collect();
            Layout::grouped(&groups).unwrap()
        })
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(100)
    })]

    #[test]
    fn every_algorithm_is_proved_on_random_layouts(layout in any_layout(), root: Index, receiver: Index) {
        let [root, receiver] = [root, receiver].map(|index| *index.get(layout.order()));
        for pattern in every_pattern() {
            let is_message = pattern.collective == Collective::SendRecv;
            let root = if is_message || pattern.collective.has_root() { root } else { 0 };
            prove(Pattern { root, receiver: if is_message { receiver } else { 0 }, ..pattern }, &layout);
        }
    }
}

#[test]
fn a_ring_leaves_each_group_once() {
    let groups = [vec![0, 2, 4], vec![1, 3]];
    let layout = Layout::grouped(&groups).unwrap();
    assert!(layout.groups().eq(&groups));
    let ring = Schedule::new(Pattern::new(Collective::AllReduce, Algorithm::Ring), &layout).unwrap();
    let next: Vec<_> = ring.programs.iter().map(|program| program.steps[0].send.unwrap()).collect();
    assert_eq!(next, [2, 3, 4, 0, 1]);
    assert!(Layout::grouped(&[vec![0, 0]]).is_err() && Layout::grouped(&[vec![0, 2]]).is_err());
}

#[test]
fn rings_meet_the_textbook_counts() {
    for n in (2..=33).chain([64]) {
        let bytes = n * 1024;
        let all_reduce = cost(Collective::AllReduce, Algorithm::Ring, n);
        assert_eq!(all_reduce.steps, 2 * (n - 1));
        assert_eq!(all_reduce.blocks_sent, vec![2 * (n - 1); n as usize]);
        assert_eq!(most_sent(&all_reduce, bytes), 2 * bytes * (n - 1) / n);
        for half in [Collective::ReduceScatter, Collective::AllGather] {
            let half = cost(half, Algorithm::Ring, n);
            assert_eq!(half.steps, n - 1);
            assert_eq!(2 * most_sent(&half, bytes), most_sent(&all_reduce, bytes));
        }
    }
}

#[test]
fn the_other_algorithms_meet_the_textbook_counts() {
    use {Algorithm as A, Collective as C};
    for log in 3..=6 {
        let (n, d) = (1 << log, 1 << 20);
        let least = d / n * (n - 1);
        for (collective, algorithm, steps, sent) in [
            (C::AllReduce, A::RecursiveDoubling, log, d * log),
            (C::AllReduce, A::HalvingDoubling, 2 * log, 2 * least),
            (C::AllReduce, A::Tree, 2 * log, 3 * d),
            (C::AllReduce, A::OneShot, 1, d * (n - 1)),
            (C::AllReduce, A::TwoShot, 2, 2 * least),
            (C::AllReduce, A::ReduceBroadcast, 2, d * (n - 1)),
            (C::ReduceScatter, A::RecursiveHalving, log, least),
            (C::ReduceScatter, A::Direct, 1, least),
            (C::AllGather, A::RecursiveDoubling, log, least),
            (C::AllGather, A::Direct, 1, least),
            (C::AllToAll, A::Direct, 1, least),
            (C::Broadcast, A::Chain, n - 1, d),
            (C::Broadcast, A::Tree, log, 2 * d),
            (C::Reduce, A::Chain, n - 1, d),
            (C::Reduce, A::Tree, log, d),
        ] {
            let proof = cost(collective, algorithm, n);
            assert_eq!((proof.steps, most_sent(&proof, d)), (steps, sent), "{collective} {algorithm} {n}");
        }
    }
}

#[test]
fn no_rank_of_a_double_binary_tree_sends_more_than_twice_the_buffer() {
    for ranks in 2..=33 {
        let proof = cost(Collective::AllReduce, Algorithm::DoubleBinaryTree, ranks);
        assert!(most_sent(&proof, 1024) <= 2048, "{ranks} ranks: {proof:?}");
    }
}

#[test]
fn a_ring_receives_reduces_and_sends_in_one_step() {
    let ring = Schedule::new(Pattern::new(Collective::AllReduce, Algorithm::Ring), &Layout::flat(4)).unwrap();
    let steps = &ring.programs[0].steps;
    assert_eq!(steps.len(), 7);
    assert!(steps[1..6].iter().all(|step| step.sender().is_some() && step.send.is_some()));
}

#[test]
fn slices_cover_the_buffer_once_and_fit_their_slots() {
    for Pattern { collective, algorithm, .. } in every_pattern() {
        for (ranks, elements) in [(1, 5), (3, 0), (7, 3), (5, 100_003), (8, 1 << 20), (MAX_RANKS - 1, 40_000)]
        {
            for (channels, chunk) in [(1, 8), (3, 1000), (MAX_CHANNELS, 1 << 30)] {
                let blocking = Blocking::of(collective, algorithm, &Layout::flat(ranks));
                let candidate = Candidate {
                    channels: Some(channels),
                    chunk_bytes: Some(Size(chunk)),
                    ..Candidate::new(algorithm)
                };
                let cut = Partition::new(collective, candidate, blocking, Paths::AllShm, elements, 8);
                let used = cut.setting.channels;
                assert!(cut.slice_bytes * blocking.widest as usize <= slot_bytes(collective, used - 1));
                assert_eq!((0..used).map(|channel| cut.rounds_on(channel)).sum::<usize>(), cut.rounds);
                let slices = (0..blocking.blocks)
                    .flat_map(|block| (0..cut.rounds).map(move |round| cut.slice(block, round)));
                let end = slices.fold(0, |end, slice| {
                    assert_eq!(slice.start, end);
                    slice.end
                });
                assert_eq!(end, elements * 8);
            }
        }
    }
}

#[test]
fn the_default_takes_few_steps_when_small_and_sends_the_least_when_large() {
    for paths in [Paths::AllShm, Paths::AllTcp] {
        for ranks in [2, 3, 8, 24] {
            let default = |collective, bytes| {
                cost(collective, default_algorithm(collective, bytes, ranks, paths), ranks)
            };
            for collective in Collective::ALL {
                assert!(default(*collective, 8).steps <= ranks.ilog2() + 2, "{collective} {ranks}");
            }
            let bytes = 3 << 24;
            let large = default(Collective::AllReduce, bytes.into());
            assert_eq!(most_sent(&large, bytes), bytes / ranks * 2 * (ranks - 1));
        }
    }
}
