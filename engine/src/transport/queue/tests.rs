//! Runs the queues under loom, which tries every order in which two ranks may see each other's
//! stores, and fails on any access to a label or a payload that is not ordered after the last.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use loom::cell::UnsafeCell;
use loom::sync::atomic::AtomicU32;
use loom::thread;

use super::*;

/// Small, so that few messages use every cell and slot again.
const MODEL_CELLS: usize = 2;
const MODEL_SLOTS: usize = 1;
/// The counters wrap on the way.
const START: u32 = u32::MAX - 1;

/// An access that a test makes `Relaxed`, to show that the check notices.
#[derive(Clone, Copy, PartialEq)]
enum Weakened {
    Nothing,
    NumberStore,
    NumberLoad,
    TakenStore,
    TakenLoad,
}

struct Queue {
    numbers: [AtomicU32; MODEL_CELLS],
    cell_headers: [UnsafeCell<CellHeader<u32>>; MODEL_CELLS],
    short_payloads: [UnsafeCell<u32>; MODEL_CELLS],
    slots: [UnsafeCell<u32>; MODEL_SLOTS],
    taken: AtomicU32,
}

struct Shared([Queue; 2]);

// SAFETY: loom runs one thread at a time, and reports the accesses that would race on real ones.
unsafe impl Sync for Shared {}

struct Model {
    shared: Arc<Shared>,
    side: usize,
    weakened: Weakened,
}

impl Model {
    fn queue(&self, direction: Direction) -> &Queue {
        &self.shared.0[self.side ^ direction as usize]
    }

    fn word(
        &self,
        word: QueueCounter,
        order: Ordering,
        [number, taken]: [Weakened; 2],
    ) -> (&AtomicU32, Ordering) {
        let (atomic, access) = match word {
            QueueCounter::Number(direction, count) => {
                (&self.queue(direction).numbers[count as usize % MODEL_CELLS], number)
            }
            QueueCounter::Taken(direction) => (&self.queue(direction).taken, taken),
        };
        (atomic, if access == self.weakened { Relaxed } else { order })
    }

    /// Messages with an odd header are long.
    fn payloads(&self, direction: Direction, header: u32) -> &[UnsafeCell<u32>] {
        if header % 2 == 1 { &self.queue(direction).slots } else { &self.queue(direction).short_payloads }
    }
}

impl QueueMemory for Model {
    type MessageHeader = u32;

    fn load(&self, word: QueueCounter, order: Ordering) -> u32 {
        let (atomic, order) = self.word(word, order, [Weakened::NumberLoad, Weakened::TakenLoad]);
        atomic.load(order)
    }

    fn store(&self, word: QueueCounter, value: u32, order: Ordering) {
        let (atomic, order) = self.word(word, order, [Weakened::NumberStore, Weakened::TakenStore]);
        atomic.store(value, order);
    }

    unsafe fn read_cell_header(&self, count: u32) -> CellHeader<u32> {
        // SAFETY: loom panics before an access that would race.
        self.queue(Direction::In).cell_headers[count as usize % MODEL_CELLS]
            .with(|cell_header| unsafe { *cell_header })
    }

    unsafe fn write_cell_header(&self, count: u32, cell_header: CellHeader<u32>) {
        // SAFETY: as in `read_cell_header`.
        self.queue(Direction::Out).cell_headers[count as usize % MODEL_CELLS]
            .with_mut(|cell| unsafe { *cell = cell_header });
    }
}

fn until<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    loop {
        match attempt() {
            Some(value) => return value,
            None => thread::yield_now(),
        }
    }
}

fn send(queues: &mut Queues<Model>, header: u32) {
    let depth = queues.memory.payloads(Direction::Out, header).len();
    let count = until(|| queues.reserve(depth));
    // SAFETY: as in `read_cell_header`.
    queues.memory.payloads(Direction::Out, header)[count as usize % depth]
        .with_mut(|payload| unsafe { *payload = !header });
    // SAFETY: the message was reserved.
    unsafe { queues.post(header) };
}

fn take(queues: &mut Queues<Model>, expected: u32) {
    let (count, header) = until(|| queues.receive());
    let payloads = queues.memory.payloads(Direction::In, expected);
    // SAFETY: as in `read_cell_header`.
    let payload = payloads[count as usize % payloads.len()].with(|payload| unsafe { *payload });
    assert_eq!((header, payload), (expected, !expected));
    queues.release();
}

fn check(weakened: Weakened, rank: fn(&mut Queues<Model>, usize)) {
    loom::model(move || {
        let shared = Arc::new(Shared([(); 2].map(|()| Queue {
            numbers: std::array::from_fn(|_| AtomicU32::new(START)),
            cell_headers: std::array::from_fn(|_| UnsafeCell::new(CellHeader { taken: START, header: 0 })),
            short_payloads: Default::default(),
            slots: Default::default(),
            taken: AtomicU32::new(START),
        })));
        let [mut one, mut other] =
            [0, 1].map(|side| Queues::new(Model { shared: shared.clone(), side, weakened }, START));
        let other = thread::spawn(move || rank(&mut other, 1));
        rank(&mut one, 0);
        other.join().unwrap();
    });
}

/// Room is learnt from the queue's counter alone.
fn one_way(queues: &mut Queues<Model>, side: usize) {
    for header in [1, 2, 4, 3] {
        [send, take][side](queues, header);
    }
}

/// Room is also learnt from the labels that come back.
fn exchange(queues: &mut Queues<Model>, _side: usize) {
    for header in [1, 3] {
        send(queues, header);
        take(queues, header);
    }
}

/// With every cell used again, and the counter never needed.
fn question_and_answer(queues: &mut Queues<Model>, side: usize) {
    for header in [2, 4, 6] {
        [send, take][side](queues, header);
        [take, send][side](queues, header);
    }
}

#[test]
fn every_interleaving_delivers_each_message_without_a_race() {
    for pattern in [one_way, exchange, question_and_answer] {
        check(Weakened::Nothing, pattern);
    }
}

#[test]
#[should_panic(expected = "Causality violation")]
fn publishing_a_message_needs_release() {
    check(Weakened::NumberStore, one_way);
}

#[test]
#[should_panic(expected = "Causality violation")]
fn finding_a_message_needs_acquire() {
    check(Weakened::NumberLoad, one_way);
}

#[test]
#[should_panic(expected = "Causality violation")]
fn giving_room_back_needs_release() {
    check(Weakened::TakenStore, one_way);
}

#[test]
#[should_panic(expected = "Causality violation")]
fn finding_room_needs_acquire() {
    check(Weakened::TakenLoad, one_way);
}
