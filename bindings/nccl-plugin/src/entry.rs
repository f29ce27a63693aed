//! What NCCL calls. Each function trusts its arguments to be as NCCL's header describes them.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use crate::abi::{
    AnswerV2, INVALID_ARGUMENT, InitArguments, InitV2, InitV5, Logger, NAME, NcclResult, PluginContext,
    Query, QueryV2, QueryV3, QueryV4, SUCCESS, TunerExport, TunerExportV6, catch_panic,
};
use crate::chained::ChainedTuner;
use crate::communicator::CommunicatorState;
use crate::costs::CostTable;

#[unsafe(export_name = "ncclTunerPlugin_v2")]
static V2: TunerExport<InitV2, QueryV2> =
    TunerExport { name: NAME, init: init_v2::<2>, query: query_v2, finish: Some(finish) };
#[unsafe(export_name = "ncclTunerPlugin_v3")]
static V3: TunerExport<InitV2, QueryV3> =
    TunerExport { name: NAME, init: init_v2::<3>, query: query_v3, finish: Some(finish) };
#[unsafe(export_name = "ncclTunerPlugin_v4")]
static V4: TunerExport<InitV2, QueryV4> =
    TunerExport { name: NAME, init: init_v2::<4>, query: query_v4, finish: Some(finish) };
#[unsafe(export_name = "ncclTunerPlugin_v5")]
static V5: TunerExport<Option<InitV5>, Option<QueryV4>> = from_v5::<5>().base;
#[unsafe(export_name = "ncclTunerPlugin_v6")]
static V6: TunerExportV6 = from_v5::<6>();
#[unsafe(export_name = "ncclTunerPlugin_v7")]
static V7: TunerExportV6 = from_v5::<7>();

const fn from_v5<const VERSION: u32>() -> TunerExportV6 {
    let base = TunerExport {
        name: NAME,
        init: Some(init_v5::<VERSION> as InitV5),
        query: Some(query_v4 as QueryV4),
        finish: Some(finish),
    };
    TunerExportV6 { base, chunk: Some(query_chunk) }
}

unsafe extern "C" fn init_v2<const VERSION: u32>(
    ranks: usize,
    nodes: usize,
    logger: Logger,
    context: *mut PluginContext,
) -> NcclResult {
    // SAFETY: the arguments are NCCL's, and those that it lacks are null.
    unsafe { init_v5::<VERSION>(context, 0, ranks, nodes, logger, null_mut(), null_mut()) }
}

unsafe extern "C" fn init_v5<const VERSION: u32>(
    context: *mut PluginContext,
    id: u64,
    ranks: usize,
    nodes: usize,
    logger: Logger,
    domains: *mut c_void,
    constants: *mut f64,
) -> NcclResult {
    // SAFETY: NCCL passes a place for the context.
    let Some(context) = (unsafe { context.as_mut() }) else {
        return INVALID_ARGUMENT;
    };
    *context = null_mut();
    let arguments = InitArguments { interface: VERSION, id, ranks, nodes, logger, domains, constants };
    // SAFETY: `arguments` holds NCCL's arguments.
    catch_panic(|| match unsafe { CommunicatorState::open(&arguments) } {
        Ok(communicator) => {
            *context = Box::into_raw(Box::new(communicator)).cast();
            SUCCESS
        }
        Err(status) => status,
    })
}

/// # Safety
/// `context` must be null, or come from `init_v5` and not be finished.
unsafe fn with(
    context: PluginContext,
    work: impl FnOnce(&CommunicatorState) -> Option<NcclResult>,
) -> NcclResult {
    catch_panic(|| {
        // SAFETY: by this function's contract.
        unsafe { context.cast::<CommunicatorState>().as_ref() }.and_then(work).unwrap_or(INVALID_ARGUMENT)
    })
}

unsafe extern "C" fn query_v2(
    context: PluginContext,
    collective: c_int,
    bytes: usize,
    collnet: c_int,
    nvls: c_int,
    grouped: c_int,
    algorithm: *mut c_int,
    protocol: *mut c_int,
    channels: *mut c_int,
) -> NcclResult {
    // SAFETY: NCCL passes its context and three separate integers.
    unsafe {
        with(context, |communicator| {
            let (algorithm, protocol, channels) =
                (algorithm.as_mut()?, protocol.as_mut()?, channels.as_mut()?);
            let mut answer = AnswerV2 { algorithm: *algorithm, protocol: *protocol, channels: *channels };
            let status = communicator.answer(
                Query { collective, bytes, grouped, registered: 0 },
                collnet,
                nvls,
                &mut answer,
            );
            AnswerV2 { algorithm: *algorithm, protocol: *protocol, channels: *channels } = answer;
            Some(status)
        })
    }
}

unsafe extern "C" fn query_v3(
    context: PluginContext,
    collective: c_int,
    bytes: usize,
    grouped: c_int,
    costs: *mut f32,
    algorithms: c_int,
    protocols: c_int,
    channels: *mut c_int,
) -> NcclResult {
    // SAFETY: the arguments are NCCL's.
    unsafe { query_v4(context, collective, bytes, grouped, costs, algorithms, protocols, 0, channels) }
}

unsafe extern "C" fn query_v4(
    context: PluginContext,
    collective: c_int,
    bytes: usize,
    grouped: c_int,
    costs: *mut f32,
    algorithms: c_int,
    protocols: c_int,
    registered: c_int,
    channels: *mut c_int,
) -> NcclResult {
    if costs.is_null() || algorithms < 1 || protocols < 1 {
        return INVALID_ARGUMENT;
    }
    // SAFETY: NCCL passes its context, a table of that many cells, and an integer.
    unsafe {
        with(context, |communicator| {
            let cells = std::slice::from_raw_parts_mut(costs, algorithms as usize * protocols as usize);
            let costs = &mut CostTable { cells, protocols: protocols as usize };
            Some(communicator.adjust(
                Query { collective, bytes, grouped, registered },
                costs,
                channels.as_mut()?,
            ))
        })
    }
}

/// No rule sets a chunk size, but the chained tuner may.
unsafe extern "C" fn query_chunk(
    context: PluginContext,
    collective: c_int,
    bytes: usize,
    algorithm: c_int,
    protocol: c_int,
    channels: c_int,
    chunk: *mut usize,
) -> NcclResult {
    // SAFETY: the arguments are NCCL's, and are passed on with the other tuner's own context.
    unsafe {
        with(context, |communicator| {
            match communicator.chained.as_ref().and_then(ChainedTuner::chunk_query) {
                Some((query, theirs)) => {
                    Some(query(theirs, collective, bytes, algorithm, protocol, channels, chunk))
                }
                None => Some(SUCCESS),
            }
        })
    }
}

/// NCCL calls this after a failed `init` too.
unsafe extern "C" fn finish(context: PluginContext) -> NcclResult {
    if context.is_null() {
        return SUCCESS;
    }
    // SAFETY: `init_v5` made the box, and NCCL does not use the context again.
    let communicator = unsafe { Box::from_raw(context.cast::<CommunicatorState>()) };
    catch_panic(|| communicator.chained.map_or(SUCCESS, ChainedTuner::close))
}
