//! One collective at one size, ready to be checked and timed.

use std::ops::Range;
use std::time::{Duration, Instant};

use ringtune_engine::{
    Buffers, Call, Candidate, Collective, Communicator, Element, Error, ReduceOp, Setting,
};

use super::pattern::{Expectation, POISON, Pattern};

const MOST_CALLS: f64 = 1e6;

/// How the calls of one measurement run.
#[derive(Clone, Copy)]
pub(super) struct Way {
    /// Without one, what the communicator would choose.
    pub(super) candidate: Option<Candidate>,
    pub(super) in_place: bool,
}

impl Way {
    pub(super) fn can_be_in_place(collective: Collective) -> bool {
        collective != Collective::SendRecv
    }
}

pub(super) struct Exercise<'a> {
    communicator: &'a mut Communicator,
    call: Call,
    /// Each as long as the whole buffer. In place, the output is the whole buffer.
    input: &'a mut [u8],
    output: &'a mut [u8],
    /// The parts of the whole buffer that this rank gives and gets.
    given: Range<usize>,
    result: Range<usize>,
    own: Pattern,
    expectation: Expectation,
    /// Where in the pattern the data starts. Each check moves it, so that stale data is wrong.
    offset: usize,
}

impl<'a> Exercise<'a> {
    pub(super) fn new(
        communicator: &'a mut Communicator,
        call: Call,
        input: &'a mut [u8],
        output: &'a mut [u8],
    ) -> Self {
        let (rank, ranks, bytes) = (communicator.rank(), communicator.ranks(), input.len());
        let share = bytes / ranks as usize;
        let own_share = rank as usize * share..(rank as usize + 1) * share;
        let part = |collective| if call.collective == collective { own_share.clone() } else { 0..bytes };
        Self {
            given: part(Collective::AllGather),
            result: part(Collective::ReduceScatter),
            own: Pattern::of_rank(call, rank, ranks),
            expectation: Expectation::new(call, bytes, rank, ranks),
            offset: 0,
            communicator,
            call,
            input,
            output,
        }
    }

    pub(super) fn unforced_candidate(&self) -> Candidate {
        self.communicator.candidate_for(self.call.collective, self.input.len() as u64)
    }

    /// Makes `calls` calls back to back. Returns the time that they took and what they ran with.
    fn repeat(&mut self, way: Way, calls: u32) -> Result<(Duration, Setting), Error> {
        let Self { communicator, call, .. } = self;
        let (rank, ranks) = (communicator.rank(), communicator.ranks());
        // As in nccl-tests, SendRecv shifts data one place around the ring.
        let (next, previous) = ((rank + 1) % ranks, (rank + ranks - 1) % ranks);
        communicator.force(call.collective, way.candidate)?;
        let start = Instant::now();
        for _ in 0..calls.max(1) {
            if way.in_place {
                communicator.run(*call, Buffers::InPlace(self.output))?;
                continue;
            }
            let (input, output) = (&self.input[self.given.clone()], &mut self.output[self.result.clone()]);
            match call.collective {
                Collective::SendRecv => communicator.send_recv(input, next, output, previous)?,
                _ => communicator.run(*call, Buffers::Separate(input, output))?,
            }
        }
        let elapsed = start.elapsed();
        // What ranks say to each other between measurements must not depend on the candidate.
        communicator.force(call.collective, None)?;
        Ok((elapsed, communicator.last_setting().expect("a call has just run")))
    }

    /// Makes one call on new data. Returns this rank's wrong elements and what the call ran with.
    pub(super) fn check(&mut self, way: Way) -> Result<(u64, Setting), Error> {
        self.offset += self.call.datatype.bytes();
        self.output.fill(POISON);
        let input = if way.in_place { &mut self.output } else { &mut self.input };
        self.own.fill(&mut input[self.given.clone()], self.offset);
        let (_, setting) = self.repeat(way, 1)?;
        Ok((self.count_wrong(), setting))
    }

    /// The wrong elements in the output. In place, only the first call after new data can be judged.
    pub(super) fn count_wrong(&self) -> u64 {
        self.expectation.count_wrong(&self.output[self.result.clone()], self.offset)
    }

    /// This rank's time per call in microseconds, over `calls` calls that all ranks start together.
    pub(super) fn time(&mut self, way: Way, calls: u32) -> Result<f64, Error> {
        // Ranks leave the first barrier far apart if one had fallen asleep in it.
        self.communicator.barrier()?;
        self.communicator.barrier()?;
        let (elapsed, _) = self.repeat(way, calls)?;
        Ok(elapsed.as_nanos().max(1) as f64 / 1e3 / f64::from(calls.max(1)))
    }

    /// Warms up, and returns the number of calls that last about `micros`: the same on every rank.
    pub(super) fn calibrate(&mut self, way: Way, micros: f64) -> Result<u32, Error> {
        let mut calls = 1;
        // One interruption can stretch a short run, so the faster of the last two runs counts.
        let mut previous = f64::INFINITY;
        loop {
            let own = self.time(way, calls)?;
            let slowest = self.combine(own, ReduceOp::Max)?;
            let needed = (micros / slowest.min(previous)).clamp(1.0, MOST_CALLS) as u32;
            if previous.is_finite() && needed <= 4 * calls {
                return Ok(needed);
            }
            (calls, previous) = (needed.min(8 * calls), slowest);
        }
    }

    /// `value` reduced over all ranks.
    pub(super) fn combine<T: Element>(&mut self, value: T, op: ReduceOp) -> Result<T, Error> {
        let mut values = [value];
        self.communicator.all_reduce_in_place(&mut values, op).map(|()| values[0])
    }
}
