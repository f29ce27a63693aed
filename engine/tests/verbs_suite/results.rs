//! Results against the plain reference.

use ringtune_core::Backend;
use ringtune_engine::*;

use super::guest::*;
use crate::check_all;
use crate::common::connected;
use crate::plain::{Case, cases, short_counts};

/// A sum by every algorithm of every collective, with each of the settings of RDMA in turn.
fn sums(
    ranks: u32,
    datatype: DataType,
    counts: impl proptest::strategy::Strategy<Value = usize>,
    smallest_chunk: u64,
) -> Vec<Case> {
    let mut all = cases(Backend::Cpu, ranks, &[datatype], counts, smallest_chunk);
    all.retain(|case| case.call.op == ReduceOp::Sum);
    for (index, Case { candidate, .. }) in all.iter_mut().enumerate() {
        // Each lane pins megabytes, which is slow under emulation.
        candidate.channels = candidate.channels.map(|channels| 1 + channels % 2);
        candidate.settings.queue_pairs = [None, Some(2), Some(3), Some(4)][index % 4];
        candidate.settings.inline_bytes = [None, Some(0), Some(480)][index % 3];
    }
    all
}

#[test]
#[ignore = "needs the guest of scripts/test-verbs"]
fn every_collective_and_algorithm_matches_the_reference_at_odd_sizes_and_rank_counts() {
    let packets = packets_during(|| {
        for (ranks, datatype) in
            [(1, DataType::F32), (2, DataType::U8), (3, DataType::F16), (5, DataType::I64)]
        {
            check_all(ranks, &rdma(), &sums(ranks, datatype, short_counts(), 200));
        }
    });
    assert!(packets.iter().all(|count| *count > 500), "{packets:?}");
}

#[test]
#[ignore = "needs the guest of scripts/test-verbs"]
fn buffers_that_are_registered_for_the_call_match_the_reference() {
    for ranks in [2, 3] {
        let mut cases = sums(ranks, DataType::U64, 140_000..150_000_usize, 50_000);
        for case in cases.iter_mut().filter(|case| case.call.collective.has_shares()) {
            case.count /= ranks as usize;
        }
        check_all(ranks, &rdma(), &cases);
    }
}

#[test]
#[ignore = "needs the guest of scripts/test-verbs"]
fn lost_packets_change_no_result() {
    let (cable, before) = (Cable, counters("completer_retry_err"));
    let mut cases = sums(2, DataType::U64, 140_000..150_000_usize, 50_000);
    cases.retain(|case| {
        case.candidate.algorithm == Algorithm::Ring && case.call.collective == Collective::AllReduce
    });
    cases.extend(sums(2, DataType::I32, short_counts(), 2000));
    cable.lose(1);
    check_all(2, &impatient(), &cases);
    assert_ne!(counters("completer_retry_err"), before, "nothing was sent again");
}

#[test]
#[ignore = "needs the guest of scripts/test-verbs"]
fn a_rank_that_leaves_at_once_still_delivers_a_message_whose_packet_was_lost() {
    let cable = Cable;
    let mut options = rdma();
    options.rdma.ack_timeout = 18;
    connected(2, &options, |mut rank| {
        let mut data = [rank.rank() + 7];
        rank.barrier().unwrap();
        if rank.rank() == 0 {
            cable.lose(100);
        }
        rank.broadcast_in_place(&mut data, 0).unwrap();
        if rank.rank() == 0 {
            cable.lose(0);
        }
        assert_eq!(data, [7]);
    });
}

#[test]
#[ignore = "needs the guest of scripts/test-verbs"]
fn groups_splits_and_sends_that_precede_their_receives_work() {
    connected(3, &rdma(), |mut world| {
        let (rank, data) = (world.rank(), vec![world.rank() as u8; MIB]);
        let (next, last) = ((rank + 1) % 3, (rank + 2) % 3);
        // One buffer goes to two peers, and a part of it to one of them again.
        let mut taken = [MIB, MIB, MIB / 4].map(|length| vec![9_u8; length]);
        let [first, second, part] = &mut taken;
        world
            .group(|group| {
                group.send(&data, next).send(&data, last).send(&data[..MIB / 4], next);
                group.recv(first, last).recv(second, next).recv(part, last);
            })
            .unwrap();
        assert!(
            taken
                == [(last, MIB), (next, MIB), (last, MIB / 4)].map(|(peer, length)| vec![peer as u8; length])
        );
        world.send(&data, next).unwrap();
        world.recv(&mut taken[1], last).unwrap();
        assert!(taken[1] == taken[0]);

        if let Some(mut pair) = world.split((rank != 1).then_some(0), rank).unwrap() {
            let mut sum = [rank];
            pair.all_reduce_in_place(&mut sum, ReduceOp::Sum).unwrap();
            assert_eq!((sum, pair.transport(), pair.rdma_counts().messages), ([2], Transport::Rdma, 1));
        }
    });
}
