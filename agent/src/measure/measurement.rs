//! One collective at one size, ready to be checked and timed.

use std::time::Instant;

use ringtune_api::Group;
use ringtune_core::{Collective, ReduceOp, Setting};
use ringtune_engine::{Call, Communicator, Element};

use super::pattern::{Expectation, POISON, TestData};
use super::{CallBuffer, CallLayout, CallOptions, Executor, Rewrite, line_up};
use crate::Error;

const MAX_CALLS: f64 = 1e6;

/// One call with its test data and expected result. [`Self::check`] runs it on new data, and [`Self::time`] times it.
pub(super) struct CallUnderTest<'a> {
    pub(super) control: &'a mut Communicator,
    pub(super) executor: &'a mut dyn Executor,
    /// Whether the input is rewritten before each timed call. Otherwise the calls run back to back.
    pub(super) is_fresh: bool,
    /// Only the root of a Broadcast has one.
    has_input: bool,
    layout: CallLayout,
    own: TestData,
    expectation: Expectation,
    /// Where in the pattern the data starts. Each check moves it, so that stale data is wrong.
    offset: usize,
}

impl<'a> CallUnderTest<'a> {
    pub(super) fn new(
        control: &'a mut Communicator,
        executor: &'a mut dyn Executor,
        group: Group,
        call: Call,
        bytes: usize,
    ) -> Self {
        let (rank, ranks) = (group.place(control.rank()), group.ranks);
        Self {
            // A GPU's calls overlap their launches, so one that is timed alone would measure the launch.
            is_fresh: !executor.backend().capabilities().uses_gpus,
            has_input: call.collective != Collective::Broadcast || rank == call.root,
            layout: CallLayout::new(call, bytes, rank, ranks),
            own: TestData::of_rank(call, rank, ranks),
            expectation: Expectation::new(call, bytes, rank, ranks),
            // Siblings get different data, so that a mix-up between them shows.
            offset: group.leader(control.rank()) as usize * call.datatype.bytes(),
            control,
            executor,
        }
    }

    /// Makes one call on new data. Returns this rank's wrong elements and what the call ran with.
    pub(super) fn check(&mut self, options: CallOptions) -> Result<(u64, Setting), Error> {
        self.offset += self.layout.call.datatype.bytes();
        self.executor.fill(CallBuffer::Output, 0..self.layout.bytes, &[POISON; 4096])?;
        self.executor.fill(options.input(), self.layout.given.clone(), &self.own.rotated(self.offset))?;
        let setting = self.executor.observe(self.control, &self.layout, options)?;
        Ok((self.count_wrong()?, setting))
    }

    fn count_wrong(&mut self) -> Result<u64, Error> {
        let (result, mut wrong) = (self.layout.result.clone(), 0);
        self.executor.read_output(result.clone(), &mut |place, piece| {
            wrong += self.expectation.count_wrong(piece, place, result.len(), self.offset);
        })?;
        Ok(wrong)
    }

    /// Counts the wrong elements after timed calls, if reading the output is cheap. In place, only the
    /// first call after new data can be judged.
    pub(super) fn check_again(&mut self, options: CallOptions) -> Result<u64, Error> {
        if options.in_place || !self.executor.reads_cheaply(self.layout.result.len()) {
            Ok(0)
        } else {
            self.count_wrong()
        }
    }

    /// This rank's time per call in microseconds, over `calls` calls that all ranks start together.
    pub(super) fn time(&mut self, options: CallOptions, calls: u32) -> Result<f64, Error> {
        let elapsed = if self.is_fresh {
            let range = if self.has_input { self.layout.given.clone() } else { 0..0 };
            let rewrite = Rewrite {
                buffer: options.input(),
                range,
                period: self.own.rotated(self.offset),
                result: self.layout.result.clone(),
            };
            self.executor.time_fresh(self.control, &self.layout, options, calls.max(1), &rewrite)?
        } else {
            line_up(self.control)?;
            self.executor.time(self.control, &self.layout, options, calls.max(1))?
        };
        Ok(elapsed.as_nanos().max(1) as f64 / 1e3 / f64::from(calls.max(1)))
    }

    /// Warms up, and returns the number of calls that last about `micros`: the same on every rank.
    pub(super) fn calibrate(&mut self, options: CallOptions, micros: f64) -> Result<u32, Error> {
        let mut calls = 1;
        // One interruption can stretch a short run, so the faster of the last two runs counts.
        let mut previous = f64::INFINITY;
        loop {
            let start = Instant::now();
            let timed = self.time(options, calls)?;
            // What goes between fresh calls is not timed, but takes time.
            let own = if self.is_fresh {
                start.elapsed().as_secs_f64() * 1e6 / f64::from(calls.max(1))
            } else {
                timed
            };
            let slowest = self.combine(own, ReduceOp::Max)?;
            let needed = (micros / slowest.min(previous)).clamp(1.0, MAX_CALLS) as u32;
            if previous.is_finite() && needed <= 4 * calls {
                return Ok(needed);
            }
            (calls, previous) = (needed.min(8 * calls), slowest);
        }
    }

    /// `value` reduced over all ranks.
    pub(super) fn combine<T: Element>(&mut self, value: T, op: ReduceOp) -> Result<T, Error> {
        let mut values = [value];
        self.control.all_reduce_in_place(&mut values, op)?;
        Ok(values[0])
    }
}
