//! The two hosts on which ranks run, and a third for the tuners.

use std::cell::Cell;
use std::path::Path;
use std::time::Duration;

use ringtune_testkit::{Process, Racks, SmallDisk, TETHER};

use crate::common::{BINARY, Home};

pub const NODES: usize = 2;
pub const RANKS_PER_NODE: usize = 2;
/// How long a call may go without progress.
pub const STALL: Duration = Duration::from_secs(2);
const SERVICE_HOST: usize = 2;
pub const SERVICE_ADDRESS: &str = "10.0.0.3";

pub struct Nodes {
    pub racks: Racks,
    pub shared_memory: SmallDisk,
    home: Home,
    meetings: Cell<u16>,
}

impl Nodes {
    /// Makes the hosts, and moves this thread to the tuners'.
    pub fn enter() -> Self {
        let racks = Racks::new([1000; 4], 1000);
        racks.move_thread_to(SERVICE_HOST);
        let shared_memory = SmallDisk::over(Path::new("/dev/shm"), 4 << 20);
        Self { racks, shared_memory, home: Home::new(), meetings: Cell::new(0) }
    }

    /// The variables for a new set of ranks. An earlier set may be frozen, and still hold its port.
    pub fn next_meeting(&self) -> String {
        self.meetings.set((self.meetings.get() + 1) % 10_000);
        format!("RINGTUNE_SECRET=chaos MASTER_ADDR=10.0.0.1 MASTER_PORT={}", 10_000 + 2 * self.meetings.get())
    }

    pub fn start(&self, node: usize, line: &str) -> Process {
        let place = [self.racks.on(node), self.shared_memory.on()].concat();
        let words: Vec<_> =
            TETHER.into_iter().chain(place.iter().map(String::as_str)).chain([BINARY]).collect();
        Process::start(&mut self.home.program(&words, line))
    }
}
