//! Finds out whether data reaches the peer sooner through the caches or through memory.
//!
//! Between cores that share no cache, as on two sockets or two chiplets, streaming stores can be twice as fast. Between
//! others they are twice as slow. No table can say which case holds: a rank may be moved to another core, and a
//! hypervisor moves cores unseen. So every so often the sender writes a block in each way, the receiver reads both, and
//! the way with the lower sum of their times wins.

use std::hint::black_box;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, fence};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::layout::{LINE_PAIR_BYTES, SIDE_BYTES, SideWord, TRIAL_BYTES, TRIAL_OFFSET};
use crate::kernels::{HAS_STREAMING_STORES, copy};
use crate::pages::Pages;

/// The first trial of a series only brings the blocks into the caches. Noise only adds time, so of the rest, the fastest
/// counts.
const TRIALS_PER_SERIES: u32 = 3;
/// A series takes about 20 µs. Both of these must pass before the next, which keeps its cost out of sight.
const MIN_PAUSE: Duration = Duration::from_millis(10);
const MIN_PAUSE_MESSAGES: u32 = 64;

/// One rank's view of the trials in a segment.
#[derive(Clone, Copy)]
pub(super) struct TrialMemory<'a> {
    pub(super) pages: &'a Pages,
    pub(super) side: usize,
}

impl<'a> TrialMemory<'a> {
    #[inline]
    fn words(self, side: usize, word: SideWord) -> &'a [AtomicU32; 3] {
        // SAFETY: each word starts a pair of cache lines that both ranks only ever access atomically.
        unsafe { &*self.pages.at(side * SIDE_BYTES + word as usize * LINE_PAIR_BYTES).cast() }
    }

    /// Does `work` on the ordinary and on the streamed block that `side` writes, and returns the nanoseconds of each.
    fn time(self, side: usize, mut work: impl FnMut(*mut u8, bool)) -> [u32; 2] {
        [false, true].map(|streams| {
            let start = Instant::now();
            work(
                self.pages.at(side * SIDE_BYTES + TRIAL_OFFSET + usize::from(streams) * TRIAL_BYTES),
                streams,
            );
            // A store is not done until its cache line has come.
            fence(SeqCst);
            start.elapsed().as_nanos().try_into().unwrap_or(u32::MAX)
        })
    }

    fn write(self) -> [u32; 2] {
        let data = black_box([1_u8; TRIAL_BYTES]);
        // SAFETY: both are that long, and the peer has read the last trial.
        let times = self
            .time(self.side, |block, streams| unsafe { copy(data.as_ptr(), block, TRIAL_BYTES, streams) });
        self.words(self.side, SideWord::TrialsWritten)[0].fetch_add(1, Release);
        times
    }

    /// Whether `side` has read all that the other has written.
    #[inline]
    fn has_read(self, side: usize) -> bool {
        let written = self.words(1 - side, SideWord::TrialsWritten)[0].load(Acquire);
        self.words(side, SideWord::TrialsRead)[0].load(Acquire) == written
    }

    #[inline]
    pub(super) fn read_if_written(self) {
        if !self.has_read(self.side) {
            self.read();
        }
    }

    #[cold]
    #[inline(never)]
    fn read(self) {
        let mut data = [0_u8; TRIAL_BYTES];
        // SAFETY: both are that long, and the peer writes no other trial until it has the answer.
        let take =
            |block: *mut u8, _| unsafe { copy(block, black_box(data.as_mut_ptr()), TRIAL_BYTES, false) };
        let times = self.time(1 - self.side, take);
        let [count, answers @ ..] = self.words(self.side, SideWord::TrialsRead);
        answers.iter().zip(times).for_each(|(answer, time)| answer.store(time, Relaxed));
        count.fetch_add(1, Release);
    }
}

/// A series of trials. Pairs are for ordinary stores, then for streaming ones.
#[derive(Default)]
struct Series {
    written: u32,
    latest_writes: [u32; 2],
    fastest: [u32; 2],
    previous_end: Option<Instant>,
}

impl Series {
    /// Takes the receiver's times for the latest trial. At the end of the series, says whether streaming has won.
    fn judge(&mut self, reads: [u32; 2]) -> Option<bool> {
        let sums = [0, 1].map(|way| self.latest_writes[way].saturating_add(reads[way]));
        self.fastest =
            if self.written <= 2 { sums } else { [0, 1].map(|way| self.fastest[way].min(sums[way])) };
        (self.written == TRIALS_PER_SERIES).then(|| self.fastest[1] < self.fastest[0])
    }
}

/// A sender's side of the trials.
#[derive(Default)]
pub(super) struct StreamingTrials {
    streams: AtomicBool,
    messages_to_skip: AtomicU32,
    series: Mutex<Series>,
}

impl StreamingTrials {
    #[inline]
    pub(super) fn prefers_streaming(&self, memory: TrialMemory<'_>) -> bool {
        match self.messages_to_skip.load(Relaxed).checked_sub(1) {
            Some(left) => self.messages_to_skip.store(left, Relaxed),
            None if HAS_STREAMING_STORES && memory.has_read(1 - memory.side) => self.go_on(memory),
            None => {}
        }
        self.streams.load(Relaxed)
    }

    #[cold]
    #[inline(never)]
    fn go_on(&self, memory: TrialMemory<'_>) {
        let mut series = self.series.lock().unwrap_or_else(PoisonError::into_inner);
        let [_, reads @ ..] = memory.words(1 - memory.side, SideWord::TrialsRead);
        if let Some(streams) = series.judge(reads.each_ref().map(|time| time.load(Relaxed))) {
            self.streams.store(streams, Relaxed);
            *series = Series { previous_end: Some(Instant::now()), ..Series::default() };
        }
        if series.previous_end.is_some_and(|end| end.elapsed() < MIN_PAUSE) {
            return self.messages_to_skip.store(MIN_PAUSE_MESSAGES, Relaxed);
        }
        (series.latest_writes, series.written) = (memory.write(), series.written + 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each trial is its two times to write and its two times to read.
    fn streams(trials: [[[u32; 2]; 2]; 3]) -> Option<bool> {
        let mut series = Series::default();
        trials.into_iter().find_map(|[writes, reads]| {
            (series.latest_writes, series.written) = (writes, series.written + 1);
            series.judge(reads)
        })
    }

    #[test]
    fn both_ranks_times_decide_and_neither_a_cold_start_nor_an_interruption_does() {
        let (far, near) = ([[2500, 800], [1500, 1300]], [[900, 800], [400, 1300]]);
        let (cold, interrupted) = ([[9000, 1], [1, 1]], [[u32::MAX, 800], [400, 1300]]);
        assert_eq!(streams([near, far, far]), Some(true));
        assert_eq!(streams([cold, near, interrupted]), Some(false));
        assert_eq!(streams([cold, interrupted, near]), Some(false));
    }
}
