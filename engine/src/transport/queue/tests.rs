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
    labels: [UnsafeCell<Label<u32>>; MODEL_CELLS],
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
    fn queue(&self, way: Way) -> &Queue {
        &self.shared.0[self.side ^ way as usize]
    }

    fn word(&self, word: Word, order: Ordering, [number, taken]: [Weakened; 2]) -> (&AtomicU32, Ordering) {
        let (atomic, access) = match word {
            Word::Number(way, count) => (&self.queue(way).numbers[count as usize % MODEL_CELLS], number),
            Word::Taken(way) => (&self.queue(way).taken, taken),
        };
        (atomic, if access == self.weakened { Relaxed } else { order })
    }

    /// Messages with an odd stamp are long.
    fn payloads(&self, way: Way, stamp: u32) -> &[UnsafeCell<u32>] {
        if stamp % 2 == 1 { &self.queue(way).slots } else { &self.queue(way).short_payloads }
    }
}

impl Memory for Model {
    type Stamp = u32;

    fn load(&self, word: Word, order: Ordering) -> u32 {
        let (atomic, order) = self.word(word, order, [Weakened::NumberLoad, Weakened::TakenLoad]);
        atomic.load(order)
    }

    fn store(&self, word: Word, value: u32, order: Ordering) {
        let (atomic, order) = self.word(word, order, [Weakened::NumberStore, Weakened::TakenStore]);
        atomic.store(value, order);
    }

    unsafe fn read_label(&self, count: u32) -> Label<u32> {
        // SAFETY: loom panics before an access that would race.
        self.queue(Way::In).labels[count as usize % MODEL_CELLS].with(|label| unsafe { *label })
    }

    unsafe fn write_label(&self, count: u32, label: Label<u32>) {
        // SAFETY: as in `read_label`.
        self.queue(Way::Out).labels[count as usize % MODEL_CELLS].with_mut(|cell| unsafe { *cell = label });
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

fn send(queues: &mut Queues<Model>, stamp: u32) {
    let depth = queues.memory.payloads(Way::Out, stamp).len();
    let count = until(|| queues.reserve(depth));
    // SAFETY: as in `read_label`.
    queues.memory.payloads(Way::Out, stamp)[count as usize % depth]
        .with_mut(|payload| unsafe { *payload = !stamp });
    // SAFETY: the message was reserved.
    unsafe { queues.post(stamp) };
}

fn take(queues: &mut Queues<Model>, expected: u32) {
    let (count, stamp) = until(|| queues.receive());
    let payloads = queues.memory.payloads(Way::In, expected);
    // SAFETY: as in `read_label`.
    let payload = payloads[count as usize % payloads.len()].with(|payload| unsafe { *payload });
    assert_eq!((stamp, payload), (expected, !expected));
    queues.release();
}

fn check(weakened: Weakened, rank: fn(&mut Queues<Model>, usize)) {
    loom::model(move || {
        let shared = Arc::new(Shared([(); 2].map(|()| Queue {
            numbers: std::array::from_fn(|_| AtomicU32::new(START)),
            labels: std::array::from_fn(|_| UnsafeCell::new(Label { taken: START, stamp: 0 })),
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
    for stamp in [1, 2, 4, 3] {
        [send, take][side](queues, stamp);
    }
}

/// Room is also learnt from the labels that come back.
fn exchange(queues: &mut Queues<Model>, _side: usize) {
    for stamp in [1, 3] {
        send(queues, stamp);
        take(queues, stamp);
    }
}

/// With every cell used again, and the counter never needed.
fn question_and_answer(queues: &mut Queues<Model>, side: usize) {
    for stamp in [2, 4, 6] {
        [send, take][side](queues, stamp);
        [take, send][side](queues, stamp);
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
