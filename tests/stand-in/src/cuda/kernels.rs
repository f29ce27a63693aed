//! Modules and launches. The collectives' kernel runs as the host's build of the same source. The agent's busy
//! kernel only takes time.

use std::collections::BTreeMap;
use std::ffi::{c_char, c_int};
use std::sync::{Arc, Condvar, Mutex, Weak};
use std::time::Instant;

use half::f16;

use super::capture::check_unsafe_call;
use super::context::current_device;
use super::memory::memory;
use super::streams::Stream;
use crate::exports::{Out, exports, text};
use crate::machine::MACHINE;

/// Few, so that tests are quick, and odd, so that nothing divides evenly.
const THREADS: u32 = 3;
const BUSY_BLOCK_MICROS: f64 = 9.0;

unsafe extern "C" {
    safe static ringtune_counter_mask: u32;
    safe static stand_in_launch_bytes: usize;
    fn stand_in_run(launch: *const u8, blocks: u32, threads: u32, device: usize);
}

#[unsafe(no_mangle)]
extern "C" fn stand_in_widen_half(bits: u16) -> f32 {
    f16::from_bits(bits).to_f32()
}

#[unsafe(no_mangle)]
extern "C" fn stand_in_narrow_half(value: f32) -> u16 {
    f16::from_f32(value).to_bits()
}

/// For each device, the multiprocessors that are running a block.
static TAKEN: (Mutex<BTreeMap<usize, i32>>, Condvar) = (Mutex::new(BTreeMap::new()), Condvar::new());

#[unsafe(no_mangle)]
extern "C" fn stand_in_start_block(device: usize) {
    let is_full = |taken: &mut BTreeMap<usize, i32>| taken.get(&device) == Some(&MACHINE.multiprocessors);
    *TAKEN.1.wait_while(TAKEN.0.lock().unwrap(), is_full).unwrap().entry(device).or_default() += 1;
}

#[unsafe(no_mangle)]
extern "C" fn stand_in_end_block(device: usize) {
    *TAKEN.0.lock().unwrap().get_mut(&device).unwrap() -= 1;
    TAKEN.1.notify_all();
}

/// Its PTX, and what its functions know it by.
struct Module(String, Arc<()>);

struct Function {
    is_busy: bool,
    module: Weak<()>,
}

exports! {
    fn cuModuleLoadData(module: Out<Box<Module>>, ptx: *const c_char) {
        check_unsafe_call().map(|()| module.set(Box::new(Module(text(ptx), Arc::default()))))
    }
    fn cuModuleUnload(module: Box<Module>) { drop(module) }
    fn cuModuleGetFunction(function: Out<Box<Function>>, module: &Module, name: *const c_char) {
        assert!(module.0.contains(&format!(".entry {}(", text(name))));
        let is_busy = text(name) == "ringtune_busy";
        assert!(is_busy || module.0.contains(&format!("[{stand_in_launch_bytes}]")));
        function.set(Box::new(Function { is_busy, module: Arc::downgrade(&module.1) }))
    }
    fn cuModuleGetGlobal_v2(address: Out<usize>, _: usize, module: &Module, name: *const c_char) {
        assert!(module.0.contains(&format!(".u32 {} = ", text(name))));
        let place = memory().allocate(4);
        memory().at(place, 4).copy_from_slice(&ringtune_counter_mask.to_le_bytes());
        address.set(place)
    }
    fn cuFuncGetAttribute(value: Out<u32>, attribute: c_int, _: usize) {
        assert_eq!(attribute, 0, "only the most threads in a block are known");
        value.set(THREADS)
    }
    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks: Out<c_int>, _: usize, _: c_int, _: usize) { blocks.set(1) }
    fn cuLaunchKernel(
        function: &Function, blocks: u32, _: u32, _: u32, threads: u32, _: u32, _: u32, _: u32, stream: Option<&Stream>, arguments: &*const u8, _: usize
    ) {
        let (stream, module) = (Stream::or_default(stream), function.module.clone());
        let device = stream.device;
        assert_eq!(device, current_device(), "the stream is of another context");
        if function.is_busy {
            return stream.launch(Arc::new(move || f64::from(blocks) * BUSY_BLOCK_MICROS / f64::from(MACHINE.multiprocessors)));
        }
        assert!((1..=MACHINE.multiprocessors as u32).contains(&blocks), "{blocks} blocks are not all resident");
        assert!(threads <= THREADS);
        MACHINE.note(&format!("launch blocks={blocks} device={device}"));
        // SAFETY: the first argument is a launch.
        let launch = unsafe { std::slice::from_raw_parts(*arguments, stand_in_launch_bytes) }.to_vec();
        stream.launch(Arc::new(move || {
            assert!(module.strong_count() > 0, "a kernel runs after its module was unloaded");
            let start = Instant::now();
            // SAFETY: the caller keeps all that it points to valid.
            unsafe { stand_in_run(launch.as_ptr(), blocks, threads, device) };
            start.elapsed().as_secs_f64() * 1e6
        }))
    }
}
