//! What is known of each host, and which host a record comes from.

use std::collections::HashMap;

use super::facts::Seen;
use crate::log::Record;

/// These bound the memory. Hosts past the limit share the last entry.
const MAX_HOSTS: usize = 4096;
const MAX_PROCESSES: usize = 1 << 16;
const MAX_NAME: usize = 255;

#[derive(Default)]
pub(super) struct Host {
    name: String,
    pub(super) has_p2p: bool,
    pub(super) shm: Seen,
    pub(super) has_gdr: bool,
    /// A connection over an RDMA network without GPUDirect.
    pub(super) staged: Seen,
    pub(super) gdr_receives: u64,
    pub(super) staged_receives: u64,
    /// The number of the socket transport's first interface that is private to the host.
    pub(super) private_socket: Option<u32>,
    pub(super) tuner_requested: Seen,
    pub(super) tuner_internal: Seen,
    pub(super) has_tuner: bool,
    pub(super) is_ready: bool,
    /// Whether it has told its `NCCL_ALGO`, and its `NCCL_PROTO`.
    pub(super) has_told: [bool; 2],
}

#[derive(Default)]
pub(super) struct Hosts {
    pub(super) all: Vec<Host>,
    by_name: HashMap<String, usize>,
    by_pid: HashMap<u64, usize>,
    last: usize,
}

impl Hosts {
    pub(super) fn count(&self) -> usize {
        self.all.iter().filter(|host| !host.name.is_empty()).count()
    }

    /// The index of the host that wrote `record`.
    pub(super) fn find(&mut self, record: &Record) -> usize {
        let name = &record.host[record.host.len().saturating_sub(MAX_NAME)..];
        let pid = record.pid.parse().unwrap_or(0);
        if self.all.get(self.last).is_none_or(|host| !name.is_empty() && host.name != name) {
            let known = self.by_name.get(name).copied().or_else(|| self.torn(name, pid));
            self.last = known.unwrap_or_else(|| self.add(name));
        }
        if self.by_pid.len() < MAX_PROCESSES {
            self.by_pid.insert(pid, self.last);
        }
        self.last
    }

    /// Other output can stick to a name's front, or take its start. The process tells whose it is.
    fn torn(&self, name: &str, pid: u64) -> Option<usize> {
        let index = *self.by_pid.get(&pid)?;
        let known = self.all[index].name.as_str();
        (!known.is_empty() && (name.ends_with(known) || known.ends_with(name))).then_some(index)
    }

    fn add(&mut self, name: &str) -> usize {
        if self.all.len() < MAX_HOSTS {
            self.by_name.insert(name.into(), self.all.len());
            self.all.push(Host { name: name.into(), ..Host::default() });
        }
        self.all.len() - 1
    }
}
