//! NCCL's calls.

use std::ffi::{CStr, CString, c_char, c_int};
use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use ringtune_engine::{
    AbortHandle, Buffers, Call, Collective, Communicator, DataType, Options, ReduceOp, UniqueId,
};

use crate::choice::{self, Choice, SIMPLE};
use crate::cuda::current_device;
use crate::cuda::memory::memory;
use crate::cuda::streams::{IS_STUCK, Stream, spend};
use crate::exports::{Out, exports};
use crate::machine::{Effect, MACHINE, log, variable};
use crate::plugins::{Profiler, Tuner};

const SYSTEM_ERROR: c_int = 2;
const INVALID_USAGE: c_int = 5;
const REMOTE_ERROR: c_int = 6;

static LAST_ERROR: Mutex<&CStr> = Mutex::new(c"");

fn fail(code: c_int, cause: impl ToString) -> c_int {
    *LAST_ERROR.lock().unwrap() = Box::leak(CString::new(cause.to_string()).unwrap().into_boxed_c_str());
    code
}

pub(crate) fn remote(error: ringtune_engine::Error) -> c_int {
    fail(REMOTE_ERROR, error)
}

#[repr(C)]
struct Id([u8; 128]);

pub(crate) struct Comm {
    pub(crate) engine: Mutex<Communicator>,
    abort: AbortHandle,
    tuner: Option<Tuner>,
    profiler: Option<Profiler>,
    has_failed: AtomicBool,
    /// The calls that a quirk could have spoilt.
    suspects: AtomicU64,
}

fn logs_subsystem(name: &str) -> bool {
    variable("NCCL_DEBUG_SUBSYS").is_none_or(|list| list.contains(name))
}

fn connect(id: &Id, rank: u32, ranks: u32) -> Result<Comm, c_int> {
    let id: UniqueId =
        CStr::from_bytes_until_nul(&id.0).unwrap().to_str().unwrap().parse().map_err(remote)?;
    let mut engine = Communicator::connect(&id, rank, ranks, &Options::default()).map_err(remote)?;
    let mut devices = vec![0; ranks as usize];
    engine.all_gather(&[current_device() as u32], &mut devices).map_err(remote)?;
    let nodes = if variable("NCCL_HOSTID").is_some() { ranks } else { engine.shape().nodes };
    if nodes == 1 && (1..devices.len()).any(|index| devices[..index].contains(&devices[index])) {
        return Err(fail(INVALID_USAGE, "Duplicate GPU detected"));
    }
    if let Some(warning) = &MACHINE.connect_failure {
        log("WARN", warning);
        return Err(fail(SYSTEM_ERROR, "unhandled system error"));
    }
    if let Some(protocols) = variable("NCCL_PROTO").filter(|_| logs_subsystem("ENV")) {
        log("INFO", &format!("NCCL_PROTO set by environment to {protocols}"));
    }
    log("INFO", "Using network Socket");
    log("INFO", &format!("{} coll channels, 0 collnet channels", choice::channels()));
    let path = if nodes == 1 { "via P2P/IPC" } else { "[send] via NET/Socket/0" };
    log("INFO", &format!("Channel 00/0 : {rank}[0] -> {}[0] {path}", (rank + 1) % ranks));
    Ok(Comm {
        abort: engine.abort_handle(),
        engine: Mutex::new(engine),
        tuner: Tuner::start(ranks as usize, nodes as usize)?,
        profiler: Profiler::start(),
        has_failed: AtomicBool::new(false),
        suspects: AtomicU64::new(0),
    })
}

fn call(collective: Collective, datatype: c_int, op: c_int, root: c_int) -> Call {
    use {DataType::*, ReduceOp::*};
    let datatype = [I8, U8, I32, U32, I64, U64, F16, F32, F64, Bf16][datatype as usize];
    Call::new(collective, datatype).op([Sum, Product, Max, Min, Average][op as usize]).root(root as u32)
}

impl Comm {
    fn choose(&self, collective: Collective, ranks: usize, bytes: usize) -> Result<(Choice, String), c_int> {
        use Collective::*;
        let number = [Broadcast, Reduce, AllGather, ReduceScatter, AllReduce]
            .iter()
            .position(|one| *one == collective);
        let mut costs = choice::believed_costs(collective, bytes);
        let ceiling = self
            .tuner
            .as_ref()
            .map_or(Ok(0), |tuner| tuner.adjust(number.unwrap() as c_int, bytes, &mut costs))?;
        let describe = |choice: Choice| {
            format!("{collective} ranks={ranks} {} channels={}", choice.names().join("/"), choice.channels)
        };
        let mut choice = Choice::from(&costs, ceiling, bytes);
        if MACHINE.effects(&describe(choice), bytes).contains(&Effect::RunsAsSimple) {
            choice.protocol = SIMPLE;
        }
        // As in NCCL from 2.29.
        let is_hidden =
            collective == Broadcast && variable("NCCL_ALLGATHERV_ENABLE").is_none_or(|value| value != "0");
        self.profiler.iter().filter(|_| !is_hidden).for_each(|profiler| profiler.report(choice));
        Ok((choice, describe(choice)))
    }

    fn run(
        &self,
        call: Call,
        input: usize,
        output: usize,
        count: usize,
        stream: Option<&Stream>,
    ) -> Result<(), c_int> {
        let engine = &mut *self.engine.lock().unwrap();
        let (ranks, collective, counted) =
            (engine.ranks() as usize, call.collective, count * call.datatype.bytes());
        let bytes = if collective.has_shares() { counted * ranks } else { counted };
        let (choice, description) = self.choose(collective, ranks, bytes)?;
        MACHINE.note(&format!("{description} bytes={bytes} {} device={}", call.datatype, current_device()));

        // Ranks that choose differently hang in NCCL. Here they also say so.
        let mut choices = vec![[0; 3]; ranks];
        let own = [choice.algorithm, choice.protocol, choice.channels].map(|number| number as u8);
        engine.all_gather(&own, choices.as_flattened_mut()).map_err(remote)?;
        assert!(choices.iter().all(|theirs| *theirs == own), "the ranks chose differently: {choices:?}");

        let length = |sharing| if collective == sharing { counted } else { bytes };
        let given = memory().at(input, length(Collective::AllGather)).to_vec();
        let mut result = vec![0; length(Collective::ReduceScatter)];
        engine.run(call, Buffers::Separate(&given, &mut result)).map_err(remote)?;
        let mut micros = choice.micros(collective, bytes);
        for effect in MACHINE.effects(&description, bytes) {
            match effect {
                Effect::Time(factor) => micros *= factor,
                Effect::WrongEvery(calls) if engine.rank() + 1 == engine.ranks() => {
                    let is_spoilt = (self.suspects.fetch_add(1, SeqCst) + 1).is_multiple_of(calls);
                    *result.last_mut().unwrap() ^= u8::from(is_spoilt);
                }
                Effect::Hang | Effect::AsyncError => {
                    IS_STUCK.store(true, SeqCst);
                    self.has_failed.store(effect == Effect::AsyncError, SeqCst);
                }
                Effect::WrongEvery(_) | Effect::RunsAsSimple => {}
            }
        }
        if collective != Collective::Reduce || engine.rank() == call.root {
            memory().at(output, result.len()).copy_from_slice(&result);
        }
        spend(stream, micros);
        Ok(())
    }
}

#[unsafe(no_mangle)]
extern "C" fn ncclGetErrorString(code: c_int) -> *const c_char {
    if code == INVALID_USAGE { c"invalid usage" } else { c"remote error" }.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn ncclGetLastError(_: usize) -> *const c_char {
    LAST_ERROR.lock().unwrap().as_ptr()
}

exports! {
    fn ncclGetVersion(version: Out<c_int>) { version.set(MACHINE.version) }
    fn ncclGetUniqueId(id: Out<Id>) {
        let address = variable("STAND_IN_ADDRESS").unwrap_or("127.0.0.1".into());
        let text = UniqueId::new(address.parse().unwrap()).unwrap().to_string();
        let mut bytes = [0; 128];
        bytes[..text.len()].copy_from_slice(text.as_bytes());
        id.set(Id(bytes))
    }
    fn ncclCommInitRank(comm: Out<&Comm>, ranks: c_int, id: Id, rank: c_int) {
        connect(&id, rank as u32, ranks as u32).map(|connected| comm.set(Box::leak(Box::new(connected))))
    }
    fn ncclCommGetAsyncError(comm: &Comm, error: Out<c_int>) {
        error.set(if comm.has_failed.load(SeqCst) { fail(REMOTE_ERROR, "a peer closed its connection") } else { 0 })
    }
    fn ncclCommAbort(comm: &Comm) {
        MACHINE.note("abort");
        comm.abort.abort()
    }
    fn ncclAllReduce(input: usize, output: usize, count: usize, datatype: c_int, op: c_int, comm: &Comm, stream: Option<&Stream>) {
        comm.run(call(Collective::AllReduce, datatype, op, 0), input, output, count, stream)
    }
    fn ncclReduceScatter(input: usize, output: usize, count: usize, datatype: c_int, op: c_int, comm: &Comm, stream: Option<&Stream>) {
        comm.run(call(Collective::ReduceScatter, datatype, op, 0), input, output, count, stream)
    }
    fn ncclAllGather(input: usize, output: usize, count: usize, datatype: c_int, comm: &Comm, stream: Option<&Stream>) {
        comm.run(call(Collective::AllGather, datatype, 0, 0), input, output, count, stream)
    }
    fn ncclBroadcast(input: usize, output: usize, count: usize, datatype: c_int, root: c_int, comm: &Comm, stream: Option<&Stream>) {
        comm.run(call(Collective::Broadcast, datatype, 0, root), input, output, count, stream)
    }
    fn ncclReduce(input: usize, output: usize, count: usize, datatype: c_int, op: c_int, root: c_int, comm: &Comm, stream: Option<&Stream>) {
        comm.run(call(Collective::Reduce, datatype, op, root), input, output, count, stream)
    }
}
