//! One direction between two ranks, for a check of the fabric. It is a Broadcast, so it takes a collective's path.

use std::time::Instant;

use ringtune_api::{Group, SendOutcome, Throughput};
use ringtune_core::{Collective, DataType, ReduceOp, Size};
use ringtune_engine::{Call, Communicator};
use ringtune_fabric::{MAX_SAMPLES, MIN_RUN_SECONDS, SendSample, throughput};
use serde::{Deserialize, Serialize};

use super::measurement::CallUnderTest;
use super::{CallOptions, Harness};
use crate::Error;

const OPTIONS: CallOptions = CallOptions { candidate: None, in_place: false };
const PINGS: usize = 9;
const MIN_SAMPLES: usize = 4;
/// A smaller sample would show the buffers on the way, and not the link.
const MIN_SAMPLE_BYTES: f64 = (4 << 20) as f64;
/// On a slow link it is smaller all the same, so that a check stays short.
const MAX_SAMPLE_SECONDS: f64 = 0.1;
/// A GPU's calls are large, and starting its ranks takes longer than this anyway.
const MAX_GPU_RUN_SECONDS: f64 = 2.0;

/// Rank `sender` sends to the other one, in calls of `bytes`.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct SendRequest {
    pub(crate) sender: u32,
    pub(crate) bytes: Size,
}

impl Harness {
    /// Checks and times one direction. The timing waits for `await_turn`, so that two runs can start together.
    pub(crate) fn run_sending(
        &mut self,
        SendRequest { sender, bytes }: SendRequest,
        await_turn: impl FnOnce(&mut Communicator) -> Result<(), Error>,
    ) -> Result<SendOutcome, Error> {
        let whole = Group::whole(self.control.shape().nodes, self.control.ranks());
        let call = Call::new(Collective::Broadcast, DataType::U8).root(sender);
        let run = &mut self.measurement(whole, call, bytes.0)?;
        // Only calls back to back keep a link full.
        run.is_fresh = false;
        let mut wrong = run.check(OPTIONS)?.0;
        let latency_us = latency(run)?;
        let each = time(run, sender, 1)?.min(time(run, sender, 1)?);
        let wanted = (MIN_SAMPLE_BYTES / bytes.0 as f64).min(MAX_SAMPLE_SECONDS / each);
        let calls = wanted.max(MIN_RUN_SECONDS / MAX_SAMPLES as f64 / each).round().clamp(1.0, 1000.0) as u32;
        await_turn(run.control)?;

        let limit = if run.executor.backend().capabilities().uses_gpus {
            MAX_GPU_RUN_SECONDS
        } else {
            MIN_RUN_SECONDS
        };
        let (start, mut samples) = (Instant::now(), Vec::<SendSample>::new());
        while samples.len() < MIN_SAMPLES
            || (samples.len() < MAX_SAMPLES && samples[samples.len() - 1].end < limit)
        {
            let seconds = time(run, sender, calls)?;
            // Both ranks must stop after the same sample.
            samples.push(SendSample {
                seconds,
                end: run.combine(start.elapsed().as_secs_f64(), ReduceOp::Max)?,
            });
            wrong += run.check_again(OPTIONS)?;
        }
        wrong += run.check(OPTIONS)?.0;
        Ok(match run.combine(wrong, ReduceOp::Sum)? {
            0 => SendOutcome::Measured(Throughput {
                latency_us,
                ..throughput(bytes.0 as f64 * f64::from(calls), &samples)
            }),
            bytes => SendOutcome::Wrong { bytes },
        })
    }
}

/// The seconds until all of `calls` calls have arrived: the same on both ranks.
fn time(run: &mut CallUnderTest<'_>, sender: u32, calls: u32) -> Result<f64, Error> {
    let own = run.time(OPTIONS, calls)? * f64::from(calls) / 1e6;
    let waiting = Instant::now();
    let slowest = run.combine(own, ReduceOp::Max)?;
    if run.executor.backend().capabilities().uses_gpus {
        return Ok(slowest);
    }
    // A host's call ends once its data is in a socket, and a late receiver finds some of it there already.
    // Only the sender's time until it has an answer cannot be too short.
    let answered = if run.control.rank() == sender { own + waiting.elapsed().as_secs_f64() } else { 0.0 };
    run.combine(answered, ReduceOp::Max)
}

/// The least time for a small message, in microseconds. A rank that waits for a core only adds to it.
fn latency(run: &mut CallUnderTest<'_>) -> Result<f64, Error> {
    let (peer, mut least) = (1 - run.control.rank(), f64::MAX);
    for _ in 0..PINGS {
        let start = Instant::now();
        if peer == 1 {
            run.control.send(&[0_u8], peer)?;
            run.control.recv(&mut [0_u8], peer)?;
            least = least.min(start.elapsed().as_secs_f64() * 1e6 / 2.0);
        } else {
            run.control.recv(&mut [0_u8], peer)?;
            run.control.send(&[0_u8], peer)?;
        }
    }
    run.combine(least, ReduceOp::Min)
}
