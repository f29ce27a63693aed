//! The time of one lookup in the built plugin, called through NCCL's interface.
//!
//! `cargo bench --bench plugin_lookup`. It fails above 100 ns.

use std::ffi::{c_int, c_void};
use std::hint::black_box;
use std::process::{Command, ExitCode};
use std::ptr::{null, null_mut};
use std::time::Instant;

use ringtune_core::{Algorithm, Backend, Candidate, Collective, Profile, Protocol, Rule, Shape, Size};

const MAX_NANOS: f64 = 100.0;
const RULES: u64 = 64;
const CALLS: usize = 1 << 20;
const ROUNDS: usize = 21;
const ALL_REDUCE: c_int = 4;

/// Version 4 of the interface.
#[repr(C)]
struct Tuner {
    name: *const c_void,
    init: extern "C" fn(usize, usize, *const c_void, *mut *mut c_void) -> c_int,
    query:
        extern "C" fn(*mut c_void, c_int, usize, c_int, *mut f32, c_int, c_int, c_int, *mut c_int) -> c_int,
}

/// Two rules to each power of two, from 1 KiB up.
fn start_of(rule: u64) -> u64 {
    (1024 + 512 * (rule % 2)) << (rule / 2)
}

fn main() -> ExitCode {
    if std::env::var_os("RINGTUNE_BENCH_CHILD").is_some() {
        return measure();
    }
    // Ring on more than 8 ranks is the longest path, since it is checked for NCCL's FP8 penalty.
    let ring =
        Candidate { protocol: Some(Protocol::Simple), channels: Some(4), ..Candidate::new(Algorithm::Ring) };
    let rule = |index: u64| {
        Rule::new(Collective::AllReduce, Size(start_of(index)), Size(start_of(index) + 99), ring)
    };
    let profile =
        Profile::new(Shape { backend: Backend::Nccl, nodes: 2, ranks: 16 }, (0..RULES).map(rule).collect());
    let file = tempfile::NamedTempFile::new().unwrap();
    serde_json::to_writer(&file, &profile).unwrap();
    let mut child = Command::new(std::env::current_exe().unwrap());
    let status =
        child.env("RINGTUNE_BENCH_CHILD", "1").env("RINGTUNE_PROFILE", file.path()).status().unwrap();
    ExitCode::from(u8::from(!status.success()))
}

fn measure() -> ExitCode {
    // SAFETY: the library is the plugin and stays loaded, and the symbol is that struct.
    let tuner: &Tuner = unsafe {
        let library = Box::leak(Box::new(libloading::Library::new(ringtune_testkit::plugin_file()).unwrap()));
        &**library.get::<*const Tuner>("ncclTunerPlugin_v4").unwrap()
    };
    let mut context = null_mut();
    assert_eq!((tuner.init)(16, 2, null(), &mut context), 0);
    let mut worst = 0.0_f64;
    for (case, offset, channels_set) in [("a rule applies", 50, 4), ("no rule applies", 150, 0)] {
        // Sizes in an order that a branch predictor cannot learn.
        let scatter = |call: usize| ((call as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) % RULES;
        let sizes: Vec<_> = (0..CALLS).map(|call| start_of(scatter(call)) as usize + offset).collect();
        let round = |_| {
            let start = Instant::now();
            for &bytes in &sizes {
                let (mut costs, mut channels) = (black_box([10.0; 21]), 0);
                (tuner.query)(context, ALL_REDUCE, bytes, 1, costs.as_mut_ptr(), 7, 3, 0, &mut channels);
                assert_eq!(channels, channels_set);
            }
            start.elapsed().as_nanos() as f64 / CALLS as f64
        };
        let mut nanos: Vec<_> = (0..ROUNDS).map(round).collect();
        nanos.sort_by(f64::total_cmp);
        let (median, fastest, slowest) = (nanos[ROUNDS / 2], nanos[0], nanos[ROUNDS - 1]);
        println!("{case}: {median:.1} ns ({fastest:.1} to {slowest:.1}), among {RULES} rules");
        worst = worst.max(median);
    }
    ExitCode::from(u8::from(worst >= MAX_NANOS))
}
