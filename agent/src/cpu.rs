//! The `Cpu` backend: the engine, on host memory.

use std::ops::Range;
use std::time::{Duration, Instant};

use ringtune_engine::{Buffers, Communicator};
use ringtune_model::{Backend, Candidate, Collective, Group, Profile, Setting};

use crate::Error;
use crate::measure::{Buffer, Executor, Layout, Way};

const PAGE_BYTES: usize = 4096;

#[derive(Default)]
pub(crate) struct HostExecutor {
    /// The input and the output, kept between measurements so that their pages stay mapped.
    memory: Vec<u8>,
    /// The length of each.
    room: usize,
}

impl HostExecutor {
    fn buffers(&mut self) -> (&mut [u8], &mut [u8]) {
        let start = self.memory.as_ptr().align_offset(PAGE_BYTES);
        self.memory[start..].split_at_mut(self.room)
    }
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

    fn fill(&mut self, buffer: Buffer, range: Range<usize>, period: &[u8]) -> Result<(), Error> {
        let buffer = match buffer {
            Buffer::Input => self.buffers().0,
            Buffer::Output => self.buffers().1,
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
        layout: &Layout,
        way: Way,
        calls: u32,
    ) -> Result<Duration, Error> {
        let (call, (input, output)) = (layout.call, self.buffers());
        let (next, previous) = Layout::neighbours(communicator.rank(), communicator.ranks());
        communicator.force(call.collective, way.candidate)?;
        let start = Instant::now();
        for _ in 0..calls {
            if way.in_place {
                communicator.run(call, Buffers::InPlace(&mut output[..layout.bytes]))?;
                continue;
            }
            let (input, output) = (&input[layout.given.clone()], &mut output[layout.result.clone()]);
            match call.collective {
                Collective::SendRecv => communicator.send_recv(input, next, output, previous)?,
                _ => communicator.run(call, Buffers::Separate(input, output))?,
            }
        }
        let elapsed = start.elapsed();
        // What ranks say to each other between measurements must not depend on the candidate.
        communicator.force(call.collective, None)?;
        Ok(elapsed)
    }

    fn observe(
        &mut self,
        communicator: &mut Communicator,
        layout: &Layout,
        way: Way,
    ) -> Result<Setting, Error> {
        self.time(communicator, layout, way, 1)?;
        Ok(communicator.last_setting().expect("a call has just run"))
    }
}
