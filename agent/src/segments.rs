//! Removes the files that NCCL's ranks leave in `/dev/shm`.
//!
//! Between nodes, each rank has one of 30 MB or more until it destroys its communicator. A sweep kills its ranks, a
//! dozen times or more, and would otherwise fill the node's memory.

use std::collections::BTreeSet;

const PREFIX: &str = "/dev/shm/nccl-";

/// The files that some processes have mapped. Dropping this removes them, so the processes must have ended by then.
#[derive(Default)]
pub(crate) struct Segments(BTreeSet<String>);

impl Segments {
    pub(crate) fn add_those_of(&mut self, process: u32) {
        let maps = std::fs::read_to_string(format!("/proc/{process}/maps")).unwrap_or_default();
        let paths = maps.lines().filter_map(|line| Some(&line[line.find(PREFIX)?..]));
        self.0.extend(paths.filter(|path| !path.ends_with("(deleted)")).map(String::from));
    }
}

impl Drop for Segments {
    fn drop(&mut self) {
        self.0.iter().for_each(|path| drop(std::fs::remove_file(path)));
    }
}
