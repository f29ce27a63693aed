//! Loading and calling the tuner and the profiler, as the stated version of NCCL would.

use std::ffi::{CStr, CString, c_char, c_int, c_ulong, c_void};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicI32, Ordering};

use libloading::Library;

use crate::choice::{Choice, Costs};
use crate::machine::{MACHINE, log, variable};

/// Rust cannot define a variadic function. On Linux's calling conventions this one gets the first argument.
extern "C" fn logger(
    level: c_int,
    _: c_ulong,
    _: *const c_char,
    _: c_int,
    format: *const c_char,
    first: *const c_char,
) {
    // SAFETY: both are C strings, once the format is known to take one.
    let message = unsafe {
        assert_eq!(CStr::from_ptr(format), c"%s");
        CStr::from_ptr(first)
    };
    log(if level == 2 { "WARN" } else { "INFO" }, &message.to_string_lossy());
}

/// The words of the struct that the plugin of a `kind` exports as `symbol`.
fn open<const WORDS: usize>(kind: &str, symbol: &str) -> Option<[*const c_void; WORDS]> {
    let takes_paths = !(22700..22705).contains(&MACHINE.version);
    let names = match variable(&format!("NCCL_{}_PLUGIN", kind.to_uppercase())) {
        None => vec![format!("libnccl-{kind}.so")],
        Some(name) => takes_paths
            .then(|| name.clone())
            .into_iter()
            .chain([format!("libnccl-{kind}-{name}.so")])
            .collect(),
    };
    // SAFETY: the library stays loaded, and a symbol of that name is a struct of so many pointers.
    unsafe {
        let library = Box::leak(Box::new(names.iter().find_map(|name| Library::new(name).ok())?));
        Some(library.get::<*const [*const c_void; WORDS]>(symbol).ok()?.read())
    }
}

/// Calls the function at `$address`, with the type that its arguments give.
macro_rules! call {
    ($address:expr, $($argument:expr => $kind:ty),+) => {
        std::mem::transmute::<*const c_void, unsafe extern "C" fn($($kind),+) -> c_int>($address)($($argument),+)
    };
}

pub(crate) struct Tuner {
    context: *mut c_void,
    query: *const c_void,
}

impl Tuner {
    pub(crate) fn start(ranks: usize, nodes: usize) -> Result<Option<Self>, c_int> {
        let newest = match MACHINE.version {
            ..22800 => 4,
            22800..23000 => 5,
            _ => 6,
        };
        let export = |version| Some((version, open("tuner", &format!("ncclTunerPlugin_v{version}"))?));
        let Some((version, [_, init, query])) = (4..=newest).rev().find_map(export) else {
            return Ok(None);
        };
        let (mut context, logger) = (null_mut(), logger as *const c_void);
        let (mut domains, mut constants) = ([1, ranks as c_int, ranks as c_int], [1.0; 144]);
        // SAFETY: these are the arguments of that version.
        let status = unsafe {
            match version {
                4 => {
                    call!(init, ranks => usize, nodes => usize, logger => *const c_void, &mut context => *mut *mut c_void)
                }
                _ => call!(
                    init, &mut context => *mut *mut c_void, 7 => u64, ranks => usize, nodes => usize,
                    logger => *const c_void, domains.as_mut_ptr() => *mut c_int, constants.as_mut_ptr() => *mut f64
                ),
            }
        };
        if status == 0 { Ok(Some(Self { context, query })) } else { Err(status) }
    }

    /// Returns the ceiling on channels.
    pub(crate) fn adjust(&self, collective: c_int, bytes: usize, costs: &mut Costs) -> Result<usize, c_int> {
        let mut channels = 0;
        // SAFETY: these are the arguments of versions 4 to 6.
        let status = unsafe {
            call!(
                self.query, self.context => *mut c_void, collective => c_int, bytes => usize, 1 => c_int,
                costs => *mut Costs, 7 => c_int, 3 => c_int, 0 => c_int, &mut channels => *mut c_int
            )
        };
        if status == 0 { Ok(channels as usize) } else { Err(status) }
    }
}

static EVENT_MASK: AtomicI32 = AtomicI32::new(0);

pub(crate) struct Profiler {
    context: *mut c_void,
    start: *const c_void,
}

impl Profiler {
    pub(crate) fn start() -> Option<Self> {
        let ([_, init, start], mut context) = (open("profiler", "ncclProfiler_v2")?, null_mut());
        // SAFETY: these are its arguments.
        let status =
            unsafe { call!(init, &mut context => *mut *mut c_void, EVENT_MASK.as_ptr() => *mut c_int) };
        (status == 0).then_some(Self { context, start })
    }

    /// Like NCCL 2.24, it reports a collective only inside a group that the profiler took up.
    pub(crate) fn report(&self, choice: Choice) {
        if EVENT_MASK.load(Ordering::Relaxed) & 2 == 0 {
            return;
        }
        let start = |event: [usize; 16]| {
            let mut handle = null();
            // SAFETY: the event has the size of version 2's.
            unsafe {
                call!(self.start, self.context => *mut c_void, &mut handle => *mut *const c_void, &event => *const [usize; 16])
            };
            handle
        };
        // The type is the first word of an event. Channels, algorithm and protocol are the last three.
        let mut event = [0; 16];
        event[0] = 1;
        if !start(event).is_null() {
            let [algorithm, protocol] = choice.names().map(|name| CString::new(name).unwrap());
            event[0] = 2;
            event[13..].copy_from_slice(&[
                choice.channels,
                algorithm.as_ptr() as usize,
                protocol.as_ptr() as usize,
            ]);
            start(event);
        }
    }
}
