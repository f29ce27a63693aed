//! Arithmetic on a GPU's SMs, on a stream beside that of the calls. As for [`RankGpu`], nothing is freed.

use std::ffi::c_void;
use std::time::Duration;

use cudarc::driver::result as cuda;
use cudarc::driver::sys::{self, CUevent, CUfunction, CUstream};
use ringtune_api::{Action, Transfer};

use crate::Error;
use crate::gpu::RankGpu;
use crate::measure::CallBuffer;

/// Generated from `kernels/busy.cu`.
const PTX: &str = concat!(include_str!("../../kernels/busy.ptx"), "\0");
const THREADS: u32 = 1024;
/// Several milliseconds on the largest GPUs, so that the launch itself hardly counts.
const TRIAL_BLOCKS: u32 = 50_000;
/// A collective's kernel may not start before the running one ends, so these are about as long as a model's.
const MAX_KERNEL_MICROS: u64 = 250;

pub(crate) struct Multiprocessors {
    stream: CUstream,
    function: CUfunction,
    blocks_per_micro: f64,
    /// For one stream to wait for the other.
    handover: CUevent,
    /// The end of each call of a step.
    ends: Vec<CUevent>,
}

fn event() -> Result<CUevent, Error> {
    Ok(cuda::event::create(sys::CUevent_flags::CU_EVENT_DISABLE_TIMING)?)
}

impl Multiprocessors {
    /// Returns `kept`, calibrating it first if it is empty.
    pub(crate) fn once<'a>(kept: &'a mut Option<Self>, gpu: &RankGpu) -> Result<&'a mut Self, Error> {
        Ok(match kept {
            Some(calibrated) => calibrated,
            none => none.insert(Self::calibrate(gpu)?),
        })
    }

    fn calibrate(gpu: &RankGpu) -> Result<Self, Error> {
        // SAFETY: the text ends in a NUL, and the module is never unloaded.
        let function = unsafe {
            cuda::module::get_function(cuda::module::load_data(PTX.as_ptr().cast())?, c"ringtune_busy".into())
        }?;
        let stream = cuda::stream::create(cuda::stream::StreamKind::NonBlocking)?;
        let mut own = Self { stream, function, blocks_per_micro: 0.0, handover: event()?, ends: Vec::new() };
        // An idle GPU takes a while to raise its clock.
        for _ in 0..20 {
            let time = gpu.time(|| own.launch(gpu, TRIAL_BLOCKS, gpu.stream), || Ok(()))?;
            own.blocks_per_micro =
                own.blocks_per_micro.max(f64::from(TRIAL_BLOCKS) * 1e3 / time.as_nanos().max(1) as f64);
        }
        Ok(own)
    }

    fn launch(&self, gpu: &RankGpu, blocks: u32, stream: CUstream) -> Result<(), Error> {
        let mut sink = gpu.address(CallBuffer::Output, &(0..0));
        let arguments = &mut [(&raw mut sink).cast::<c_void>()];
        // SAFETY: the kernel takes one address, which it never writes to.
        Ok(unsafe {
            cuda::launch_kernel(self.function, (blocks.max(1), 1, 1), (THREADS, 1, 1), 0, stream, arguments)
        }?)
    }

    /// The GPU's time for a step. `start` puts a call on the GPU's own stream. `watch` is called again and again until
    /// the step has ended, and is told whether that has moved on.
    pub(crate) fn time(
        &mut self,
        gpu: &RankGpu,
        actions: &[Action],
        mut start: impl FnMut(Transfer) -> Result<(), Error>,
        watch: impl Fn(bool) -> Result<(), Error>,
    ) -> Result<Duration, Error> {
        let calls = actions.iter().filter(|action| matches!(action, Action::Start(_))).count();
        while self.ends.len() < calls {
            self.ends.push(event()?);
        }
        let wait = |stream, event| {
            // SAFETY: streams and events are never destroyed.
            unsafe { cuda::stream::wait_event(stream, event, sys::CUevent_wait_flags::CU_EVENT_WAIT_DEFAULT) }
        };
        // SAFETY: as for `wait`.
        let record = |event, stream| unsafe { cuda::event::record(event, stream) };
        let hand_over = |from, to| record(self.handover, from).and_then(|()| wait(to, self.handover));
        let enqueue = || {
            hand_over(gpu.stream, self.stream)?;
            let mut ends = self.ends.iter();
            for action in actions {
                match *action {
                    Action::Compute(micros) => {
                        let kernels = micros.div_ceil(MAX_KERNEL_MICROS);
                        let blocks = (micros as f64 * self.blocks_per_micro / kernels as f64).round() as u32;
                        (0..kernels).try_for_each(|_| {
                            watch(true).and_then(|()| self.launch(gpu, blocks, self.stream))
                        })?
                    }
                    Action::Start(transfer) => {
                        hand_over(self.stream, gpu.stream)?;
                        watch(true).and_then(|()| start(transfer))?;
                        record(*ends.next().expect("each call has an event"), gpu.stream)?
                    }
                    Action::Wait(call) => wait(self.stream, self.ends[call])?,
                }
            }
            Ok(hand_over(self.stream, gpu.stream)?)
        };
        let mut open = self.ends[..calls].iter().peekable();
        // SAFETY: as for `wait`.
        let has_ended = |end: &&CUevent| unsafe { cuda::event::query(**end) }.is_ok();
        gpu.time(enqueue, || watch(open.next_if(has_ended).is_some()))
    }
}
