//! The work that the protocol takes, against the least possible: one request and one completion for each message, and no
//! copy of a long one.

use std::sync::Barrier;

use ringtune_engine::*;

use super::guest::*;
use crate::common::connected;

/// What two ranks together do in `calls` calls, once a first one has opened their lanes. `prepare` gives the call.
fn counted<F: FnMut(&mut Communicator) -> Result<(), Error>>(
    name: &str,
    (collective, candidate): (Collective, Candidate),
    calls: u64,
    prepare: impl Fn(&Communicator) -> F + Sync,
) -> RdmaCounts {
    let both = Barrier::new(2);
    let counts = connected(2, &rdma(), |mut rank| {
        let mut call = prepare(&rank);
        rank.force(collective, Some(candidate)).unwrap();
        call(&mut rank).unwrap();
        let before = rank.rdma_counts();
        both.wait();
        (0..calls).for_each(|_| call(&mut rank).unwrap());
        let after = rank.rdma_counts();
        both.wait();
        RdmaCounts { queue_pairs: after.queue_pairs, ..after - before }
    });
    let sum = counts[0] + counts[1];
    let [requests, completions, copied] =
        [sum.requests, sum.completions, sum.copied_bytes].map(|count| count as f64 / sum.messages as f64);
    println!(
        "{name}: for each message, {requests:.2} requests, {completions:.2} completions and {copied:.0} bytes copied"
    );
    sum
}

fn sum_of(length: usize) -> impl FnMut(&mut Communicator) -> Result<(), Error> + use<> {
    let mut data = vec![0_u32; length / 4];
    move |rank| rank.all_reduce_in_place(&mut data, ReduceOp::Sum)
}

#[test]
#[ignore = "needs the guest of scripts/test-verbs"]
fn a_short_message_is_one_inline_write_and_credits_ride_on_the_answers() {
    let exchange = |inline_bytes| {
        let mut candidate = Candidate::new(Algorithm::RecursiveDoubling);
        candidate.settings.inline_bytes = inline_bytes;
        (Collective::AllReduce, candidate)
    };
    // More than 256 calls make the numbers on the wire wrap.
    let counts = counted("AllReduce of 8 B", exchange(None), 320, |_| sum_of(8));
    assert_eq!([counts.messages, counts.requests, counts.inline_requests], [640; 3]);
    assert!(counts.completions <= 640 + 640 / 32 + 2, "{counts:?}");
    for (bytes, limit, is_inline) in
        [(128, None, true), (132, None, false), (8, Some(0), false), (480, Some(480), true)]
    {
        let counts = counted(&format!("AllReduce of {bytes} B"), exchange(limit), 2, |_| sum_of(bytes));
        assert_eq!((counts.requests, counts.inline_requests), (4, 4 * u64::from(is_inline)), "{limit:?}");
    }
}

#[test]
#[ignore = "needs the guest of scripts/test-verbs"]
fn a_stream_in_one_direction_takes_one_credit_for_three_messages() {
    let setting = (Collective::Broadcast, Candidate::new(Algorithm::Direct));
    let counts = counted("Broadcast of 8 B", setting, 300, |_| {
        |rank: &mut Communicator| rank.broadcast_in_place(&mut [0_u64], 0)
    });
    assert_eq!((counts.messages, counts.requests), (300, 400));
    assert!(counts.completions <= 400 + 400 / 32 + 2, "{counts:?}");
}

#[test]
#[ignore = "needs the guest of scripts/test-verbs"]
fn a_long_message_is_one_write_and_is_never_copied() {
    let ring = |collective| (collective, with_channels(Algorithm::Ring, 1));
    let gather = |_: &Communicator| {
        let mut data = vec![0_u8; 8 * MIB];
        move |rank: &mut Communicator| rank.all_gather_in_place(&mut data)
    };
    let shared = |rank: &Communicator| {
        let mut data = rank.allocate::<u32>(MIB / 16).unwrap();
        move |rank: &mut Communicator| rank.all_reduce_in_place(&mut data, ReduceOp::Sum)
    };
    for (counts, messages) in [
        (counted("AllGather of 8 MiB", ring(Collective::AllGather), 1, gather), 16),
        (counted("AllReduce of 4 MiB", ring(Collective::AllReduce), 1, |_| sum_of(4 * MIB)), 16),
        (counted("AllReduce of a shared 256 KiB", ring(Collective::AllReduce), 1, shared), 4),
    ] {
        assert_eq!((counts.messages, counts.copied_bytes), (messages, 0), "{counts:?}");
        // Each rank adds one notice for the call. A sender needs a completion too, before it gives the buffer back.
        let others = 2 + messages / 3;
        assert!(
            counts.requests <= messages + others && counts.completions <= 2 * messages + others + 2,
            "{counts:?}"
        );
    }
    let copied = counted("AllReduce of 256 KiB", ring(Collective::AllReduce), 1, |_| sum_of(MIB / 4));
    assert!(copied.copied_bytes > 0, "a buffer this short is not worth registering for one call");
}

#[test]
#[ignore = "needs the guest of scripts/test-verbs"]
fn a_long_message_is_split_over_the_queue_pairs_that_its_setting_asks_for() {
    let mut candidate = with_channels(Algorithm::Ring, 1);
    candidate.settings.queue_pairs = Some(4);
    let counts =
        counted("AllReduce on 4 queue pairs", (Collective::AllReduce, candidate), 1, |_| sum_of(4 * MIB));
    assert_eq!((counts.queue_pairs, counts.copied_bytes), (8, 0));
    assert!((4 * counts.messages..5 * counts.messages).contains(&counts.requests), "{counts:?}");
}

#[test]
#[ignore = "needs the guest of scripts/test-verbs"]
fn no_registration_outlives_its_memory() {
    let (both, before) = (Barrier::new(2), pinned());
    let settled = || {
        both.wait();
        let kibibytes = pinned();
        both.wait();
        kibibytes
    };
    connected(2, &rdma(), |mut rank| {
        rank.force(Collective::AllReduce, Some(with_channels(Algorithm::Ring, 1))).unwrap();
        rank.barrier().unwrap();
        let slots = settled();
        // Each call's buffer is likely to get the last one's address, with other pages behind it.
        for value in 1..3_u32 {
            let mut data = vec![value; MIB / 2];
            rank.all_reduce_in_place(&mut data, ReduceOp::Sum).unwrap();
            assert!(data == vec![2 * value; MIB / 2]);
            assert_eq!(settled(), slots);
            let mut shared = rank.allocate::<u32>(MIB / 4).unwrap();
            shared.fill(value);
            rank.all_reduce_in_place(&mut shared, ReduceOp::Sum).unwrap();
            assert!(shared[..] == data[..MIB / 4]);
            assert_eq!(settled(), slots + 2 * 1024);
            drop(shared);
            assert_eq!(settled(), slots);
        }
        let mut shared = rank.allocate::<u32>(MIB / 4).unwrap();
        rank.all_reduce_in_place(&mut shared, ReduceOp::Sum).unwrap();
        let length = 2 * MIB + 8 * rank.rank() as usize;
        assert_eq!(sum_of(length)(&mut rank).unwrap_err().kind(), ErrorKind::Mismatch);
        assert_eq!(settled(), slots + 2 * 1024);
        drop(rank);
        assert_eq!(settled(), before);
    });
}
