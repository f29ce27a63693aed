//! Messages with tags, on each transport.

use std::sync::Barrier;
use std::time::Duration;

use ringtune_engine::{Error, ErrorKind, Mailbox, Message, Transport};

use crate::common::{TRANSPORTS, connected, options};

/// Empty, inside its envelope, just too long for that, and more than a queue holds.
const LENGTHS: [usize; 4] = [0, 256, 257, 3 << 20];

fn wait(mailbox: &Mailbox, message: &Message) -> Result<(), Error> {
    mailbox.wait(message, Duration::MAX).expect("the timeout ends every wait")
}

/// The sender, and what it sent.
fn receive(mailbox: &Mailbox, length: usize, from: Option<u32>, tag: i64) -> Result<(u32, Vec<u8>), Error> {
    let mut data = vec![0; length];
    // SAFETY: the data is left alone until the message has ended.
    let message = unsafe { mailbox.recv(&raw mut data[..], from, tag, ()) }?;
    wait(mailbox, &message).map(|()| (message.sender().unwrap(), data))
}

/// Ranks 0 and 2 send, and leave. Rank 1 takes their messages in another order.
fn check_matching(transport: Transport) {
    connected(3, &options(transport), |communicator| {
        let (rank, mailbox) = (communicator.rank(), Mailbox::new(communicator).unwrap());
        let payload = |sender: u32, tag: usize| vec![(10 * sender as usize + tag) as u8; LENGTHS[tag % 4]];
        if rank != 1 {
            let send = |tag| {
                let data = payload(rank, tag);
                // SAFETY: the message owns its data.
                unsafe { mailbox.send(&raw const data[..], 1, tag as i64, data) }.unwrap()
            };
            return Vec::from_iter((0..8).map(send)).iter().for_each(|sent| wait(&mailbox, sent).unwrap());
        }
        for tag in [3, 2, 0, 1, 4, 5, 6, 7] {
            let take = |from| receive(&mailbox, LENGTHS[tag % 4], from, tag as i64).unwrap();
            let mut taken = [take((tag % 2 == 0).then_some(2)), take(None)];
            taken.sort();
            assert!(taken == [0, 2].map(|sender| (sender, payload(sender, tag))), "tag {tag}");
        }
        assert_eq!(receive(&mailbox, 1, None, 0).unwrap_err().kind(), ErrorKind::PeerLost);
    });
}

#[test]
fn messages_are_matched_by_tag_from_one_rank_or_any() {
    TRANSPORTS.into_iter().for_each(check_matching);
}

/// Rank 1 has a receive posted that never ends, so it reads all that rank 0 sends.
fn beside_a_posted_receive(transport: Transport, check: impl Fn(u32, &Mailbox) + Sync) {
    connected(2, &options(transport), |communicator| {
        let (rank, mailbox) = (communicator.rank(), Mailbox::new(communicator).unwrap());
        if rank == 1 {
            let mut room = vec![0; 1];
            // SAFETY: the message owns its data.
            unsafe { mailbox.recv(&raw mut room[..], None, -1, room) }.unwrap();
        }
        check(rank, &mailbox);
    });
}

#[test]
fn a_long_send_ends_only_once_it_is_received() {
    for transport in TRANSPORTS {
        let step = Barrier::new(2);
        beside_a_posted_receive(transport, |rank, mailbox| {
            let data = vec![7; (64 << 10) + 1];
            if rank == 0 {
                let [long, short] = [(0, data.len()), (1, data.len() - 1)].map(|(tag, length)| {
                    // SAFETY: the data outlives the waits.
                    unsafe { mailbox.send(&raw const data[..length], 1, tag, ()) }.unwrap()
                });
                wait(mailbox, &short).unwrap();
                let has_ended_early = long.result().is_some();
                step.wait();
                wait(mailbox, &long).unwrap();
                assert!(!has_ended_early);
            } else {
                step.wait();
                assert!(receive(mailbox, data.len(), Some(0), 0).unwrap() == (0, data));
            }
            step.wait();
        });
    }
}

#[test]
fn short_messages_that_are_never_received_end_in_an_error() {
    beside_a_posted_receive(Transport::Shm, |rank, mailbox| {
        let data = vec![0; 64 << 10];
        let error = match rank {
            0 => (0..10_000).find_map(|_| {
                // SAFETY: the data outlives the wait.
                wait(mailbox, &unsafe { mailbox.send(&raw const data[..], 1, 5, ()) }.unwrap()).err()
            }),
            _ => receive(mailbox, 1, Some(0), 0).err(),
        };
        let error = error.expect("the limit is less than was sent").to_string();
        assert!(
            rank == 0 || error.contains("not received; the latest is from rank 0, with tag 5"),
            "{error}"
        );
    });
}

mod verbs_suite {
    #[test]
    #[ignore = "needs the guest of scripts/test-verbs"]
    fn messages_are_matched_by_tag_from_one_rank_or_any() {
        super::check_matching(super::Transport::Rdma);
    }
}
