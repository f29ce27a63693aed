//! The `Cpu` backend: one rank's buffers, and the checked and timed calls on them.

mod bench;
mod exercise;
mod pattern;
mod trial;

pub use bench::{Row, RowRequest, Timed};
use exercise::Exercise;
use ringtune_engine::{Call, Communicator};

use crate::{Error, JobFacts};

const PAGE_BYTES: usize = 4096;

/// One rank's communicator and buffers.
pub struct Workbench {
    communicator: Communicator,
    /// The input and the output, kept between measurements so that their pages stay mapped.
    memory: Vec<u8>,
}

impl Workbench {
    /// Measures on `communicator`. Every rank of it must make the same measurements.
    pub fn new(communicator: Communicator) -> Self {
        Self { communicator, memory: Vec::new() }
    }

    /// What the ranks found when they connected.
    pub fn facts(&self) -> JobFacts {
        let communicator = &self.communicator;
        JobFacts {
            shape: communicator.shape(),
            transport: communicator.transport(),
            profile: communicator.profile().map(|profile| profile.content_digest()),
        }
    }

    fn exercise(&mut self, call: Call, bytes: u64) -> Result<Exercise<'_>, Error> {
        let no_memory = || Error::Rank(format!("cannot allocate two buffers of {bytes} bytes"));
        let room = (bytes as usize).checked_next_multiple_of(PAGE_BYTES).ok_or_else(no_memory)?;
        let needed = room.saturating_mul(2).saturating_add(PAGE_BYTES);
        if self.memory.len() < needed {
            self.memory = Vec::new();
            self.memory.try_reserve_exact(needed).map_err(|_| no_memory())?;
            self.memory.resize(needed, 0);
        }
        let start = self.memory.as_ptr().align_offset(PAGE_BYTES);
        let (input, output) = self.memory[start..].split_at_mut(room);
        Ok(Exercise::new(
            &mut self.communicator,
            call,
            &mut input[..bytes as usize],
            &mut output[..bytes as usize],
        ))
    }
}
