//! One rank of ringtune: it answers each request with its time per call, once it has checked the result.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::time::Instant;

use ringtune_engine::{Buffers, Call, Collective, Communicator, DataType, Options, UniqueId, bf16, f16};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::request::{TimedWork, TimingRequest};
use crate::streaming_add;

const PAGE_BYTES: usize = 4096;
/// Rank `r` holds `(r + 1) * (index % PERIOD)`. Sums of these are exact even in `bf16`.
const PERIOD: usize = 7;

/// Takes the benchmark's socket, the job's id, the rank, the number of ranks and the transport.
pub fn serve(arguments: &[String]) {
    let [socket, id, rank, ranks, transport] = arguments else { panic!("a rank takes five arguments") };
    let (id, rank, ranks): (UniqueId, _, _) =
        (id.parse().unwrap(), rank.parse().unwrap(), ranks.parse().unwrap());
    if let Some(core) = cores().get(..ranks as usize).map(|cores| cores[rank as usize]) {
        let mut own = CpuSet::new();
        own.set(core);
        sched_setaffinity(None, &own).unwrap();
    }
    let mut options = Options::default();
    options.transport = transport.parse().unwrap();
    let communicator = Communicator::connect(&id, rank, ranks, &options).unwrap();
    let mut rank = Rank { communicator, buffers: Default::default(), filled: None };
    let line = UnixStream::connect(socket).unwrap();
    for request in BufReader::new(&line).lines() {
        let micros = rank.measure(&TimingRequest::read(&request.unwrap()).unwrap());
        (&line).write_all(format!("{micros}\n").as_bytes()).unwrap();
    }
}

/// The cores that this process may run on.
pub fn cores() -> Vec<usize> {
    let allowed = sched_getaffinity(None).unwrap();
    (0..CpuSet::MAX_CPU).filter(|core| allowed.is_set(*core)).collect()
}

#[derive(Default)]
struct PageAligned(Vec<u8>);

impl PageAligned {
    fn first(&mut self, bytes: usize) -> &mut [u8] {
        if self.0.len() < bytes + PAGE_BYTES {
            self.0 = vec![0; bytes + PAGE_BYTES];
        }
        let start = self.0.as_ptr().align_offset(PAGE_BYTES);
        &mut self.0[start..][..bytes]
    }
}

struct Rank {
    communicator: Communicator,
    /// The input, the output, and the streaming add's second operand.
    buffers: [PageAligned; 3],
    /// The type and length of what the input holds.
    filled: Option<(DataType, usize)>,
}

impl Rank {
    fn measure(&mut self, &TimingRequest { work, bytes, calls }: &TimingRequest) -> f64 {
        let Self { communicator, buffers: [input, output, operand], filled } = self;
        let (rank, ranks) = (communicator.rank() as usize, communicator.ranks() as usize);
        let (input, output) = (input.first(bytes), output.first(bytes));
        let datatype = if let TimedWork::Call { datatype, .. } = work { datatype } else { DataType::F32 };
        if !filled.is_some_and(|(held, length)| held == datatype && length >= bytes) {
            let period = period(datatype, rank + 1, 0);
            input.chunks_mut(period.len()).for_each(|part| part.copy_from_slice(&period[..part.len()]));
            *filled = Some((datatype, bytes));
        }
        output.fill(0xff);

        let TimedWork::Call { collective, in_place, candidate, .. } = work else {
            let operand = operand.first(bytes);
            operand.copy_from_slice(input);
            let micros = time(communicator, calls, |_| streaming_add::add(input, operand, output));
            check(output, datatype, 2 * (rank + 1), 0);
            return micros;
        };
        let (call, share) = (Call::new(collective, datatype), bytes / ranks);
        let (input, output) = match collective {
            Collective::AllGather => (&mut input[..share], output),
            Collective::ReduceScatter => (input, &mut output[..share]),
            _ => (input, output),
        };
        assert!(!in_place || collective == Collective::Broadcast, "others would change their own input");
        communicator.force(collective, candidate).unwrap();
        let micros = time(communicator, calls, |communicator| {
            let buffers = match (in_place, rank) {
                (false, _) => Buffers::Separate(input, output),
                (true, 0) => Buffers::InPlace(input),
                (true, _) => Buffers::InPlace(output),
            };
            communicator.run(call, buffers).unwrap();
        });
        let all = ranks * (ranks + 1) / 2;
        match collective {
            Collective::AllReduce => check(output, datatype, all, 0),
            Collective::ReduceScatter => check(output, datatype, all, rank * share / datatype.bytes()),
            Collective::AllGather => {
                (1..).zip(output.chunks(share)).for_each(|(factor, share)| check(share, datatype, factor, 0));
            }
            _ => check(if in_place && rank == 0 { input } else { output }, datatype, 1, 0),
        }
        micros
    }
}

fn time(communicator: &mut Communicator, calls: u32, mut call: impl FnMut(&mut Communicator)) -> f64 {
    (0..calls / 4 + 1).for_each(|_| call(communicator));
    // Ranks leave the first barrier far apart if one had fallen asleep in it.
    (0..2).for_each(|_| communicator.barrier().unwrap());
    let start = Instant::now();
    (0..calls).for_each(|_| call(communicator));
    let micros = start.elapsed().as_secs_f64() * 1e6 / f64::from(calls);
    // A rank that went on to its check would take a shared core from one that is still timed.
    communicator.barrier().unwrap();
    micros
}

/// Some whole periods of `factor * (index % PERIOD)`, from `first_index` on.
fn period(datatype: DataType, factor: usize, first_index: usize) -> Vec<u8> {
    let values = (first_index..).take(PERIOD).map(|index| (factor * (index % PERIOD)) as f32);
    let once: Vec<_> = match datatype {
        DataType::F16 => values.flat_map(|value| f16::from_f32(value).to_le_bytes()).collect(),
        DataType::Bf16 => values.flat_map(|value| bf16::from_f32(value).to_le_bytes()).collect(),
        _ => values.flat_map(f32::to_le_bytes).collect(),
    };
    once.repeat(256)
}

fn check(result: &[u8], datatype: DataType, factor: usize, first_index: usize) {
    let period = period(datatype, factor, first_index);
    assert!(result.chunks(period.len()).all(|part| period.starts_with(part)), "a wrong result");
}
