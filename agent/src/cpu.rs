//! The `Cpu` backend: the engine, on host memory.

use std::ops::Range;
use std::time::{Duration, Instant};

use ringtune_api::{Action, Group, Transfer};
use ringtune_core::{Backend, Candidate, Collective, Profile, Setting};
use ringtune_engine::{Buffers, Communicator, NonBlocking, SharedBuffer};

use crate::Error;
use crate::compute::CpuLoad;
use crate::measure::{CallBuffer, CallLayout, CallOptions, Executor, Harness, Rewrite, StepReplay, line_up};

const PAGE_BYTES: usize = 4096;

#[derive(Default)]
pub(crate) struct HostExecutor {
    /// For steps. It comes first, so that its calls end before their memory goes.
    overlapping: Option<(NonBlocking, CpuLoad)>,
    /// The input and the output, kept between measurements so that their pages stay mapped.
    memory: Vec<u8>,
    /// The length of each.
    room: usize,
    /// The input and the output in place of those, if they are to be shared.
    shared: Option<[SharedBuffer<u8>; 2]>,
}

impl Harness {
    /// Measures the engine on `communicator`. Every rank of it must make the same measurements.
    pub fn new(communicator: Communicator) -> Self {
        Self::with(communicator, Box::<HostExecutor>::default())
    }
}

impl HostExecutor {
    fn buffers(&mut self) -> (&mut [u8], &mut [u8]) {
        if let Some([input, output]) = &mut self.shared {
            return (input, output);
        }
        let start = self.memory.as_ptr().align_offset(PAGE_BYTES);
        self.memory[start..].split_at_mut(self.room)
    }

    fn time_calls(
        &mut self,
        communicator: &mut Communicator,
        layout: &CallLayout,
        in_place: bool,
        calls: u32,
    ) -> Result<Duration, Error> {
        let (call, (input, output)) = (layout.call, self.buffers());
        let (next, previous) = CallLayout::neighbours(communicator.rank(), communicator.ranks());
        let start = Instant::now();
        for _ in 0..calls {
            if in_place {
                communicator.run(call, Buffers::InPlace(&mut output[..layout.bytes]))?;
                continue;
            }
            let (input, output) = (&input[layout.given.clone()], &mut output[layout.result.clone()]);
            match call.collective {
                Collective::SendRecv => communicator.send_recv(input, next, output, previous)?,
                _ => communicator.run(call, Buffers::Separate(input, output))?,
            }
        }
        Ok(start.elapsed())
    }
}

fn forced(
    communicator: &mut Communicator,
    layout: &CallLayout,
    options: CallOptions,
    time: impl FnOnce(&mut Communicator) -> Result<Duration, Error>,
) -> Result<Duration, Error> {
    communicator.force(layout.call.collective, options.candidate)?;
    let elapsed = time(communicator)?;
    // What ranks say to each other between measurements must not depend on the candidate.
    communicator.force(layout.call.collective, None)?;
    Ok(elapsed)
}

impl Executor for HostExecutor {
    fn backend(&self) -> Backend {
        Backend::Cpu
    }

    fn profile<'a>(&'a self, communicator: &'a Communicator) -> Option<&'a Profile> {
        communicator.profile()
    }

    fn candidate_for(
        &self,
        communicator: &Communicator,
        collective: Collective,
        bytes: u64,
    ) -> Option<Candidate> {
        Some(communicator.candidate_for(collective, bytes))
    }

    fn prepare(&mut self, _: Group, bytes: usize) -> Result<(), Error> {
        if let Some(shared) = &mut self.shared {
            *shared = [SharedBuffer::zeroed(bytes)?, SharedBuffer::zeroed(bytes)?];
            return Ok(());
        }
        let no_memory = || Error::Rank(format!("cannot allocate two buffers of {bytes} bytes"));
        self.room = bytes.checked_next_multiple_of(PAGE_BYTES).ok_or_else(no_memory)?;
        let needed = self.room.saturating_mul(2).saturating_add(PAGE_BYTES);
        if self.memory.len() < needed {
            self.memory = Vec::new();
            self.memory.try_reserve_exact(needed).map_err(|_| no_memory())?;
            self.memory.resize(needed, 0);
        }
        Ok(())
    }

    fn fill(&mut self, buffer: CallBuffer, range: Range<usize>, period: &[u8]) -> Result<(), Error> {
        let buffer = match buffer {
            CallBuffer::Input => self.buffers().0,
            CallBuffer::Output => self.buffers().1,
        };
        for part in buffer[range].chunks_mut(period.len()) {
            part.copy_from_slice(&period[..part.len()]);
        }
        Ok(())
    }

    fn read_output(&mut self, range: Range<usize>, show: &mut dyn FnMut(usize, &[u8])) -> Result<(), Error> {
        show(0, &self.buffers().1[range]);
        Ok(())
    }

    fn time(
        &mut self,
        communicator: &mut Communicator,
        layout: &CallLayout,
        options: CallOptions,
        calls: u32,
    ) -> Result<Duration, Error> {
        forced(communicator, layout, options, |communicator| {
            self.time_calls(communicator, layout, options.in_place, calls)
        })
    }

    /// The candidate is forced only once, since that makes the engine prepare its next call anew.
    fn time_fresh(
        &mut self,
        communicator: &mut Communicator,
        layout: &CallLayout,
        options: CallOptions,
        calls: u32,
        rewrite: &Rewrite,
    ) -> Result<Duration, Error> {
        forced(communicator, layout, options, |communicator| {
            rewrite.before_each(self, communicator, calls, |host, communicator| {
                host.time_calls(communicator, layout, options.in_place, 1)
            })
        })
    }

    fn use_shared_buffers(&mut self, is_asked: bool) -> Result<(), Error> {
        self.shared =
            if is_asked { Some([SharedBuffer::zeroed(0)?, SharedBuffer::zeroed(0)?]) } else { None };
        Ok(())
    }

    fn time_step(&mut self, control: &mut Communicator, replay: &StepReplay<'_>) -> Result<Duration, Error> {
        let (input, output) = self.buffers();
        let (input, output) = (input.as_mut_ptr(), output.as_mut_ptr());
        let part = |start: *mut u8, range: Range<usize>| {
            std::ptr::slice_from_raw_parts_mut(start.wrapping_add(range.start), range.len())
        };
        let (communicator, cores) = match &mut self.overlapping {
            Some(overlapping) => overlapping,
            none => {
                let twin = control.split(Some(0), 0)?.expect("this rank has a color");
                none.insert((NonBlocking::new(twin)?, CpuLoad::calibrate()))
            }
        };
        communicator.lend(|twin| {
            replay.flows.iter().try_for_each(|flow| twin.force(flow.collective, flow.candidate))
        })?;
        let start_call = |transfer| {
            let CallLayout { call, given, result, .. } = replay.layout(transfer);
            let (input, output) = (part(input, given), part(output, result));
            // SAFETY: `prepare` has made room for every call. Collectives run one at a time, a Recv is awaited at
            // once, and the step waits for all of its calls, unless the communicator has failed and so dropped them.
            communicator.start((), |_, group| unsafe {
                match transfer {
                    Transfer::Collective(..) => group.run_raw(call, Some(input), output),
                    Transfer::Send(peer, _) => group.send_raw(call.datatype, input, peer),
                    Transfer::Recv(peer, _) => group.recv_raw(call.datatype, output, peer),
                };
            })
        };
        cores.with_threads(replay.training.threads, |compute| {
            line_up(control)?;
            let (start, mut calls) = (Instant::now(), Vec::new());
            for action in &replay.actions {
                match *action {
                    Action::Compute(micros) => compute(micros),
                    Action::Start(transfer) => calls.push(Some(start_call(transfer))),
                    Action::Wait(call) => calls[call].take().map_or(Ok(()), |handle| handle.wait())?,
                }
            }
            calls.into_iter().flatten().try_for_each(|handle| handle.wait())?;
            Ok(start.elapsed())
        })
    }

    fn observe(
        &mut self,
        communicator: &mut Communicator,
        layout: &CallLayout,
        options: CallOptions,
    ) -> Result<Setting, Error> {
        self.time(communicator, layout, options, 1)?;
        Ok(communicator.last_setting().expect("a call has just run"))
    }
}
