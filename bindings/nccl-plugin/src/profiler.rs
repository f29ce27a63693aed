//! A profiler plugin, through which the agent learns what NCCL really ran. A tuner is never told.
//!
//! Version 2 of the interface is the oldest that names the setting. Version 3 is needed too, because NCCL 2.26 hands
//! its events to a plugin of version 2 without converting them. Later releases still load both.

use std::ffi::{CStr, c_char, c_int, c_void};

use ringtune_core::Candidate;

use crate::abi::{NAME, Name, NcclResult, PluginContext, SUCCESS, catch_panic};
use crate::costs::NcclSetting;
use crate::steering::{self, COLLECTIVE_EVENT};

/// The start of every event, and the rest of a collective's. Version 3 has dropped one field.
#[repr(C)]
struct ProfilerEvent<TrafficBytes> {
    kind: u8,
    parent: *mut c_void,
    rank: c_int,
    communicator: *const c_char,
    hash: u64,
    sequence: u64,
    function: *const c_char,
    input: *const c_void,
    output: *mut c_void,
    count: usize,
    root: c_int,
    datatype: *const c_char,
    traffic_bytes: TrafficBytes,
    channels: u8,
    warps: u8,
    algorithm: *const c_char,
    protocol: *const c_char,
}

#[repr(C)]
struct Profiler<TrafficBytes> {
    name: Name,
    init: unsafe extern "C" fn(*mut PluginContext, *mut c_int) -> NcclResult,
    start: unsafe extern "C" fn(
        PluginContext,
        *mut *mut c_void,
        *const ProfilerEvent<TrafficBytes>,
    ) -> NcclResult,
    stop: extern "C" fn(*mut c_void) -> NcclResult,
    record: extern "C" fn(*mut c_void, c_int, *mut c_void) -> NcclResult,
    finish: extern "C" fn(PluginContext) -> NcclResult,
}

#[unsafe(export_name = "ncclProfiler_v2")]
static V2: Profiler<usize> = profiler();
#[unsafe(export_name = "ncclProfiler_v3")]
static V3: Profiler<()> = profiler();

const fn profiler<TrafficBytes>() -> Profiler<TrafficBytes> {
    Profiler { name: NAME, init, start, stop: ignore, record: ignore_state, finish: ignore }
}

/// NCCL reports a collective only if the handle of its group is not null.
fn placeholder() -> *mut c_void {
    std::ptr::dangling_mut()
}

unsafe extern "C" fn init(context: *mut PluginContext, mask: *mut c_int) -> NcclResult {
    // SAFETY: NCCL passes a place for the context.
    unsafe { context.write(placeholder()) };
    steering::note_event_mask(mask);
    SUCCESS
}

unsafe extern "C" fn start<TrafficBytes>(
    _: PluginContext,
    handle: *mut *mut c_void,
    event: *const ProfilerEvent<TrafficBytes>,
) -> NcclResult {
    // SAFETY: NCCL passes a place for the handle and a whole event. A collective's names are C strings.
    catch_panic(|| unsafe {
        handle.write(placeholder());
        if (*event).kind == COLLECTIVE_EVENT
            && let Some(choice) = choice_in(&*event)
        {
            steering::note_observed(choice);
        }
        SUCCESS
    })
}

unsafe fn choice_in<TrafficBytes>(event: &ProfilerEvent<TrafficBytes>) -> Option<NcclSetting> {
    // SAFETY: the caller passes a collective's event.
    let word =
        |text: *const c_char| (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_str().ok())?;
    NcclSetting::of(Candidate {
        protocol: Some(word(event.protocol)?.parse().ok()?),
        channels: Some(event.channels.into()),
        ..Candidate::new(word(event.algorithm)?.parse().ok()?)
    })
}

extern "C" fn ignore(_: *mut c_void) -> NcclResult {
    SUCCESS
}

extern "C" fn ignore_state(_: *mut c_void, _: c_int, _: *mut c_void) -> NcclResult {
    SUCCESS
}
