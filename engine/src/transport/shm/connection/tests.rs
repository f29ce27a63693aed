use std::os::fd::OwnedFd;

use ringtune_core::{Algorithm, Collective, DataType, Protocol, Setting, Switches};

use super::*;
use crate::lane::lane_slot_bytes;
use crate::shared::{Allocation, page_bytes};
use crate::transport::queue::{QueueCounter, QueueMemory};
use crate::{Call, SharedBuffer};

fn header(number: u64) -> MessageHeader {
    let setting = Setting {
        algorithm: Algorithm::Ring,
        protocol: Protocol::Simple,
        channels: 1,
        chunk_bytes: None,
        settings: Switches::NONE,
    };
    MessageHeader::new(number, Call::new(Collective::AllReduce, DataType::U8), 1, setting)
}

/// The two ends of lane 3.
fn pair() -> [ShmConnection; 2] {
    let (near, far) = std::os::unix::net::UnixStream::pair().unwrap();
    let file = Segment::create_file().unwrap();
    [(near, true), (far, false)].map(|(socket, made_here)| {
        ShmConnection::new(Segment::map(&file, OwnedFd::from(socket).into(), made_here).unwrap(), 3)
    })
}

#[test]
fn a_queue_holds_its_depth_and_keeps_order_while_counters_wrap() {
    let start = u32::MAX - 9;
    let [mut sender, mut receiver] = pair().map(|lane| {
        let memory = lane.queues.memory;
        memory.store(QueueCounter::Taken(Direction::In), start, Relaxed);
        (0..CELLS as u32)
            .for_each(|cell| memory.store(QueueCounter::Number(Direction::In, cell), start, Relaxed));
        ShmConnection { queues: Queues::new(memory, start), ..lane }
    });

    let short = [1, INLINE_BYTES, INLINE_BYTES + 1, SHORT_BYTES].map(|length| (length, CELLS));
    let long = [SHORT_BYTES + 1, lane_slot_bytes(3)].map(|length| (length, QUEUE_DEPTH));
    for (length, depth) in long.into_iter().chain(short).chain(long) {
        let header = header(1).with_length(length);
        for value in 1..=depth as u8 {
            let (slot, payload) = (sender.reserve(length).unwrap(), vec![value; length]);
            // SAFETY: the slot is reserved, and has room for `length` bytes.
            unsafe {
                slot.write_bytes(value * (value % 2), length);
                sender.post(&header, (value % 2 == 0).then_some(&payload)).unwrap();
            }
        }
        assert!(sender.reserve(length).is_none());
        for value in 1..=depth as u8 {
            // SAFETY: there is no destination.
            let payload = unsafe { receiver.receive(&header, None) }.unwrap().unwrap();
            // SAFETY: a received message stays until it is released.
            let payload = unsafe { std::slice::from_raw_parts(payload, length) };
            assert!(payload.iter().all(|byte| *byte == value));
            receiver.release();
        }
        // SAFETY: as above.
        assert!(unsafe { receiver.receive(&header, None) }.unwrap().is_none());
    }
}

/// The last part retires an arena of the process, so the parts cannot run side by side.
#[test]
fn shared_buffers_are_lent_and_delivered_to_until_they_are_recalled() {
    a_loan_shows_the_lender_s_own_memory();
    an_invitation_holds_for_its_own_messages_and_whole_pages();
    a_frozen_peer_cannot_write_to_a_recalled_output();
}

fn a_loan_shows_the_lender_s_own_memory() {
    let ([mut lender, mut borrower], header) = (pair(), header(1).with_length(MIN_FAR_LOAN_BYTES));
    let mut buffer = SharedBuffer::<u8>::zeroed(MIN_FAR_LOAN_BYTES + 5).unwrap();
    assert!(!lender.borrows(&[0; MIN_FAR_LOAN_BYTES][..]));
    for is_recalled in [false, true] {
        assert!(lender.reserve(MIN_FAR_LOAN_BYTES).is_some() && lender.borrows(&buffer[5..]));
        // SAFETY: a slot is reserved, and the buffer outlives the loan.
        let payload = unsafe {
            lender.lend(&header, &buffer[5..]).unwrap();
            borrower.receive(&header, None).unwrap().unwrap()
        };
        if is_recalled {
            lender.recall();
        }
        buffer[5] += 1;
        // SAFETY: the message is not released yet.
        assert_eq!(unsafe { payload.read_volatile() }, buffer[5]);
        assert_eq!(borrower.was_intact(), !is_recalled);
        assert!(!lender.progress().unwrap() && lender.has_pending_sends());
        borrower.release();
        assert!(lender.progress().unwrap() && !lender.has_pending_sends());
    }
}

fn an_invitation_holds_for_its_own_messages_and_whole_pages() {
    let ([mut sender, mut receiver], page) = (pair(), page_bytes());
    let (call, message) = (header(1), header(1).with_length(page));
    let mut buffer = SharedBuffer::<u8>::zeroed(3 * page + 9).unwrap();
    let mut accepts = |output: &mut [u8], header: MessageHeader, offset| {
        // SAFETY: the output outlives its one message.
        unsafe {
            receiver.invite(&call, output, 1);
            sender.reserve(page).unwrap();
            let destination = sender.begin_delivery(&header, offset, true).unwrap();
            match destination {
                Some(destination) => {
                    destination.write_bytes(7, page);
                    sender.end_delivery(&message).unwrap();
                }
                None => sender.post(&message, None).unwrap(),
            }
            receiver.receive(&message, Some(output.as_mut_ptr())).unwrap().unwrap();
            receiver.release();
            assert!(sender.begin_delivery(&header, offset, true).unwrap().is_none());
            destination.is_some()
        }
    };
    assert!(!accepts(&mut vec![0; 4 * page], message, page), "it is ordinary memory");
    assert!(!accepts(&mut buffer, header(2).with_length(page), 0), "it is another call");
    assert!(!accepts(&mut buffer[1..], message, 0), "the first page holds something else");
    assert!(!accepts(&mut buffer[..3 * page + 8], message, 2 * page + 8), "so does the last");
    assert!(buffer.iter().all(|byte| *byte == 0));
    assert!(accepts(&mut buffer[1..], message, 2 * page + 8));
    assert_eq!(buffer.iter().position(|byte| *byte == 7), Some(2 * page + 9));
    assert!(buffer[2 * page + 9..].iter().all(|byte| *byte == 7));
}

fn a_frozen_peer_cannot_write_to_a_recalled_output() {
    let ([mut sender, mut receiver], page) = (pair(), page_bytes());
    let (message, mut buffer) = (header(1).with_length(page), SharedBuffer::<u8>::zeroed(3 * page).unwrap());
    buffer.fill(1);
    let registration = Arc::new(());
    Allocation::find(&*buffer).unwrap().attach(Box::new(registration.clone()));
    // SAFETY: the output is recalled before it is used again.
    unsafe { receiver.invite(&header(1), &mut buffer[9..2 * page + 9], 1) };
    let destination = sender.begin_delivery(&message, page - 9, false).unwrap().unwrap();
    receiver.recall();
    assert_eq!(Arc::strong_count(&registration), 1, "an adapter would go on using the old pages");
    buffer[page..2 * page].fill(2);
    // SAFETY: the sender's mapping stays as long as its connection.
    unsafe { destination.write_bytes(7, page) };
    assert_eq!(*buffer, [1, 2, 1].map(|byte| vec![byte; page]).concat());
    assert!(matches!(sender.begin_delivery(&message, page - 9, false), Err(ConnectionError::Closed)));
    let [mut lender, _borrower] = pair();
    assert!(
        !lender.borrows(&*buffer)
            && lender.borrows(&*SharedBuffer::<u8>::zeroed(MIN_FAR_LOAN_BYTES).unwrap())
    );
}
