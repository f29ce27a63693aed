//! A profiler plugin, through which the agent learns what NCCL really ran. A tuner is never told.
//!
//! Version 2 of the interface is the oldest that names the setting, and later releases still load it.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::{AtomicI32, AtomicPtr, Ordering};

use ringtune_core::Candidate;

use crate::abi::{Context, Name, SUCCESS, Status};
use crate::costs::Choice;
use crate::entry::{NAME, guarded};
use crate::steering;

const GROUP_EVENT: u8 = 1;
const COLLECTIVE_EVENT: u8 = 2;

/// NCCL's mask of the events to report. It is one for the process, and is read at each call.
static MASK: AtomicPtr<c_int> = AtomicPtr::new(std::ptr::null_mut());

/// The start of every event, and the rest of a collective's.
#[repr(C)]
struct Event {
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
    traffic_bytes: usize,
    channels: u8,
    warps: u8,
    algorithm: *const c_char,
    protocol: *const c_char,
}

#[repr(C)]
struct Profiler {
    name: Name,
    init: unsafe extern "C" fn(*mut Context, *mut c_int) -> Status,
    start: unsafe extern "C" fn(Context, *mut *mut c_void, *const Event) -> Status,
    stop: extern "C" fn(*mut c_void) -> Status,
    record: extern "C" fn(*mut c_void, c_int, *mut c_void) -> Status,
    finish: extern "C" fn(Context) -> Status,
}

#[unsafe(export_name = "ncclProfiler_v2")]
static PROFILER: Profiler =
    Profiler { name: NAME, init, start, stop: ignore, record: ignore_state, finish: ignore };

/// NCCL reports a collective only if the handle of its group is not null.
fn placeholder() -> *mut c_void {
    (&raw const MASK).cast_mut().cast()
}

pub(crate) fn activate(is_on: bool) {
    let mask = MASK.load(Ordering::Relaxed);
    if !mask.is_null() {
        let events = if is_on { GROUP_EVENT | COLLECTIVE_EVENT } else { 0 };
        // SAFETY: the mask is a global of NCCL's, which reads it atomically and stays loaded in a rank.
        unsafe { AtomicI32::from_ptr(mask) }.store(events.into(), Ordering::Relaxed);
    }
}

unsafe extern "C" fn init(context: *mut Context, mask: *mut c_int) -> Status {
    // SAFETY: NCCL passes a place for the context.
    unsafe { context.write(placeholder()) };
    MASK.store(mask, Ordering::Relaxed);
    activate(steering::is_watching());
    SUCCESS
}

unsafe extern "C" fn start(_: Context, handle: *mut *mut c_void, event: *const Event) -> Status {
    // SAFETY: NCCL passes a place for the handle and a whole event. A collective's names are C strings.
    guarded(|| unsafe {
        handle.write(placeholder());
        if (*event).kind == COLLECTIVE_EVENT
            && let Some(choice) = choice_in(&*event)
        {
            steering::note_observed(choice);
        }
        SUCCESS
    })
}

unsafe fn choice_in(event: &Event) -> Option<Choice> {
    // SAFETY: the caller passes a collective's event.
    let word =
        |text: *const c_char| (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_str().ok())?;
    Choice::of(Candidate {
        protocol: Some(word(event.protocol)?.parse().ok()?),
        channels: Some(event.channels.into()),
        ..Candidate::new(word(event.algorithm)?.parse().ok()?)
    })
}

extern "C" fn ignore(_: *mut c_void) -> Status {
    SUCCESS
}

extern "C" fn ignore_state(_: *mut c_void, _: c_int, _: *mut c_void) -> Status {
    SUCCESS
}
