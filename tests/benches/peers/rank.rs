//! One rank of ringtune: it answers each request with its time per call, once it has checked the result.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use ringtune_engine::Collective::{AllGather, AllToAll, Broadcast, Reduce, ReduceScatter};
use ringtune_engine::{
    Buffers, Call, Communicator, DataType, Options, ReduceOp, SharedBuffer, UniqueId, bf16, f16,
};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use rustix::time::{ClockId, clock_gettime};

use crate::request::{Method, Row, TimingRequest};
use crate::streaming_add;

const PAGE_BYTES: usize = 4096;
/// Rank `r` holds `(r + 1) * (index % PERIOD)`. Sums of these are exact even in `bf16` and `i8`.
const PERIOD: usize = 7;

/// Takes the benchmark's socket, the job's id, the rank, the number of ranks and the transport.
pub fn serve(arguments: &[String]) {
    let [socket, id, rank, ranks, transport] = arguments else { panic!("a rank takes five arguments") };
    let (id, rank, ranks): (UniqueId, _, _) =
        (id.parse().unwrap(), rank.parse().unwrap(), ranks.parse().unwrap());
    let is_crowded = ranks as usize > cores().len();
    let mut own = CpuSet::new();
    own.set(cores()[rank as usize % cores().len()]);
    sched_setaffinity(None, &own).unwrap();
    let mut options = Options::default();
    options.transport = transport.parse().unwrap();
    let communicator = Communicator::connect(&id, rank, ranks, &options).unwrap();
    let mut rank = Rank { communicator, is_crowded, buffers: Default::default() };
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

/// Either kind starts on a page.
#[derive(Default)]
struct Memory {
    own: Vec<u8>,
    shared: Option<SharedBuffer<u8>>,
}

impl Memory {
    fn take(&mut self, bytes: usize, is_shared: bool) -> &mut [u8] {
        if is_shared {
            // A job allocates just what it needs. Only whole pages of a longer buffer are as good.
            let fits = |held: usize| held == bytes || (held > bytes && bytes.is_multiple_of(PAGE_BYTES));
            self.shared.take_if(|held| !fits(held.len()));
            return &mut self.shared.get_or_insert_with(|| SharedBuffer::zeroed(bytes).unwrap())[..bytes];
        }
        if self.own.len() < bytes + PAGE_BYTES {
            self.own = vec![0; bytes + PAGE_BYTES];
        }
        let start = self.own.as_ptr().align_offset(PAGE_BYTES);
        &mut self.own[start..][..bytes]
    }
}

struct Rank {
    communicator: Communicator,
    is_crowded: bool,
    /// The input, the output, and the streaming add's second operand.
    buffers: [Memory; 3],
}

impl Rank {
    fn measure(&mut self, &TimingRequest { row, method, calls }: &TimingRequest) -> f64 {
        let Self { communicator, is_crowded, buffers: [input, output, operand] } = self;
        let (Row { collective, in_place, bytes }, Method { datatype, shared_buffers, .. }) = (row, method);
        let (rank, ranks) = (communicator.rank() as usize, communicator.ranks() as usize);
        let (share, pattern) = (bytes / ranks, period(datatype, rank + 1, 0));
        let fill = |data: &mut [u8]| {
            data.chunks_mut(pattern.len()).for_each(|part| part.copy_from_slice(&pattern[..part.len()]));
        };
        let own_share = rank * share..(rank + 1) * share;
        let given = match collective {
            AllGather => own_share.clone(),
            Broadcast if rank != 0 => 0..0,
            _ => 0..bytes,
        };
        let result = if collective == ReduceScatter && !in_place { share } else { bytes };
        let (input, output) = (input.take(given.len(), shared_buffers), output.take(result, shared_buffers));
        output.fill(0xff);
        let operand = operand.take(if method.only_adds { bytes } else { 0 }, false);
        fill(operand);

        communicator.force(collective, method.candidate).unwrap();
        let (call, warm_up_calls, mut times) =
            (Call::new(collective, datatype), calls / 4 + 1, Vec::with_capacity(calls as usize));
        for turn in 0..warm_up_calls + calls {
            fill(if in_place { &mut output[given.clone()] } else { input });
            let start = start_together(communicator, *is_crowded);
            match (method.only_adds, in_place) {
                (true, _) => streaming_add::add(input, operand, output),
                (_, true) => communicator.run(call, Buffers::InPlace(output)).unwrap(),
                _ => communicator.run(call, Buffers::Separate(input, output)).unwrap(),
            }
            let time = now() - start;
            times.extend((turn >= warm_up_calls).then_some(time));
            // A rank that went on to its next input would take a shared core from one that is still timed.
            communicator.barrier().unwrap();

            // A job reads its result. Lines that no one read could stay in the cache of the peer that writes them.
            let (sum, own_start) = (ranks * (ranks + 1) / 2, own_share.start / datatype.bytes());
            match collective {
                _ if method.only_adds => check(output, datatype, 2 * (rank + 1), 0),
                AllGather | AllToAll => (1..).zip(output.chunks(share)).for_each(|(factor, share)| {
                    check(share, datatype, factor, if collective == AllToAll { own_start } else { 0 });
                }),
                ReduceScatter => check(
                    if in_place { &output[own_share.clone()] } else { output },
                    datatype,
                    sum,
                    own_start,
                ),
                Broadcast => check(output, datatype, 1, 0),
                Reduce if rank != 0 => {}
                _ => check(output, datatype, sum, 0),
            }
        }

        // One interruption of a virtual machine can last as long as hundreds of short calls.
        times.sort_unstable();
        times.truncate(times.len() - times.len() / 10);
        times.iter().sum::<i64>() as f64 / 1e3 / times.len() as f64
    }
}

/// Nanoseconds, on a clock that all ranks share.
fn now() -> i64 {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec * 1_000_000_000 + time.tv_nsec
}

/// Agrees on an instant, and returns it once it has come. A barrier would not do: each library's lets the ranks go in
/// another order, which decides the time of a short call.
fn start_together(communicator: &mut Communicator, is_crowded: bool) -> i64 {
    communicator.barrier().unwrap();
    let before = now();
    communicator.barrier().unwrap();
    let after = now();
    let mut start = [after + (3 * (after - before)).min(200_000) + 2000];
    communicator.all_reduce_in_place(&mut start, ReduceOp::Max).unwrap();
    while now() < start[0] {
        if is_crowded {
            std::thread::yield_now();
        }
    }
    start[0]
}

/// Some whole periods of `factor * (index % PERIOD)`, from `first_index` on.
fn period(datatype: DataType, factor: usize, first_index: usize) -> Vec<u8> {
    let values = (first_index..).take(PERIOD).map(|index| (factor * (index % PERIOD)) as f32);
    let once: Vec<_> = match datatype {
        DataType::F16 => values.flat_map(|value| f16::from_f32(value).to_le_bytes()).collect(),
        DataType::Bf16 => values.flat_map(|value| bf16::from_f32(value).to_le_bytes()).collect(),
        DataType::F32 => values.flat_map(f32::to_le_bytes).collect(),
        DataType::F64 => values.flat_map(|value| f64::from(value).to_le_bytes()).collect(),
        _ => {
            values.flat_map(|value| (value as u64).to_le_bytes().into_iter().take(datatype.bytes())).collect()
        }
    };
    once.repeat(256)
}

fn check(result: &[u8], datatype: DataType, factor: usize, first_index: usize) {
    let period = period(datatype, factor, first_index);
    assert!(result.chunks(period.len()).all(|part| period.starts_with(part)), "a wrong result");
}
