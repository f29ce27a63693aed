//! One row of a benchmark: one size, out of place and in place.

use ringtune_api::Group;
use ringtune_core::{Algorithm, Candidate, Collective, DataType, Protocol, ReduceOp, Setting, Size};
use ringtune_engine::Call;
use serde::{Deserialize, Serialize};

use super::measurement::CallUnderTest;
use super::{CallOptions, Harness};
use crate::Error;

/// How long a measurement lasts when its number of calls is left open.
const AUTOMATIC_MICROS: f64 = 30_000.0;
const MIN_AUTOMATIC_CALLS: u32 = 5;

/// What to measure for one row.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RowRequest {
    /// The collective.
    pub collective: Collective,
    /// The element type.
    pub datatype: DataType,
    /// The reduction.
    pub op: ReduceOp,
    /// The root.
    pub root: u32,
    /// The whole buffer.
    pub bytes: Size,
    /// Replaces the algorithm that the profile or the default would choose.
    pub algorithm: Option<Algorithm>,
    /// Replaces their protocol.
    pub protocol: Option<Protocol>,
    /// Replaces their channel count.
    pub channels: Option<u32>,
    /// Replaces their chunk size.
    pub chunk_bytes: Option<Size>,
    /// Untimed calls before the timed ones.
    pub warmup_calls: u32,
    /// Timed calls. Without a number, as many as take some tens of milliseconds.
    pub calls: Option<u32>,
    /// Whether the input is rewritten before each call, outside the timing.
    #[serde(default)]
    pub fresh: bool,
    /// Whether the buffers are ones that the communicator allocated.
    #[serde(default)]
    pub shared_buffers: bool,
}

/// One measurement, over all ranks.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Timed {
    /// The slowest rank's time per call.
    pub time_us: f64,
    /// The wrong elements on all ranks.
    pub wrong: u64,
}

/// The result at one size. It is the same on every rank.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct BenchRow {
    /// What ran.
    pub setting: Setting,
    /// With separate input and output.
    pub out_of_place: Timed,
    /// In one buffer, which SendRecv cannot do.
    pub in_place: Option<Timed>,
}

impl BenchRow {
    /// The wrong elements of both measurements.
    pub fn wrong(&self) -> u64 {
        self.out_of_place.wrong + self.in_place.map_or(0, |timed| timed.wrong)
    }
}

impl Harness {
    /// Checks and times one size.
    pub fn run_row(&mut self, request: &RowRequest) -> Result<BenchRow, Error> {
        let call = Call::new(request.collective, request.datatype).op(request.op).root(request.root);
        let whole = Group::whole(self.control.shape().nodes, self.control.ranks());
        self.executor.use_shared_buffers(request.shared_buffers)?;
        let measurement = &mut self.measurement(whole, call, request.bytes.0)?;
        measurement.is_fresh = request.fresh;
        let options = CallOptions { candidate: forced(measurement, request)?, in_place: false };
        let (out_of_place, setting) = measure(measurement, options, request)?;
        let in_place = CallOptions::can_be_in_place(request.collective)
            .then(|| measure(measurement, CallOptions { in_place: true, ..options }, request))
            .transpose()?;
        Ok(BenchRow { setting, out_of_place, in_place: in_place.map(|(timed, _)| timed) })
    }
}

/// Unless a flag changes it, the timed calls look up their own setting, as a job's do.
fn forced(measurement: &mut CallUnderTest<'_>, request: &RowRequest) -> Result<Option<Candidate>, Error> {
    let RowRequest { algorithm, protocol, channels, chunk_bytes, .. } = *request;
    if (algorithm, protocol, channels, chunk_bytes) == (None, None, None, None) {
        return Ok(None);
    }
    let chosen = match (
        measurement.executor.candidate_for(measurement.control, request.collective, request.bytes.0),
        algorithm,
    ) {
        (Some(known), _) => known,
        (None, Some(algorithm)) => Candidate::new(algorithm),
        (None, None) => {
            let (_, ran) = measurement.check(CallOptions { candidate: None, in_place: false })?;
            Candidate { protocol: Some(ran.protocol), ..Candidate::new(ran.algorithm) }
        }
    };
    let algorithm = algorithm.unwrap_or(chosen.algorithm);
    Ok(Some(Candidate {
        algorithm,
        protocol: protocol.or(chosen.protocol),
        channels: channels
            .or(chosen.channels)
            .filter(|_| algorithm.takes_channels(measurement.control.shape().nodes)),
        chunk_bytes: chunk_bytes.or(chosen.chunk_bytes),
        settings: chosen.settings,
    }))
}

fn measure(
    measurement: &mut CallUnderTest<'_>,
    options: CallOptions,
    request: &RowRequest,
) -> Result<(Timed, Setting), Error> {
    let (mut wrong, setting) = measurement.check(options)?;
    if request.warmup_calls > 0 {
        measurement.time(options, request.warmup_calls)?;
    }
    let calls = match request.calls {
        Some(calls) => calls,
        None => measurement.calibrate(options, AUTOMATIC_MICROS)?.max(MIN_AUTOMATIC_CALLS),
    };
    let time_us = measurement.time(options, calls)?;
    wrong = wrong.max(measurement.check_again(options)?);
    let timed = Timed {
        time_us: measurement.combine(time_us, ReduceOp::Max)?,
        wrong: measurement.combine(wrong, ReduceOp::Sum)?,
    };
    Ok((timed, setting))
}
