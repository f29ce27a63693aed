//! The folder that ranks record in, as a collector sees it.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;

use crate::layout::CALLS_EXTENSION;
use crate::process::{ProcessReader, process_path};
use crate::reader::CallReader;

/// Names the folder to record in. Without it or [`DEFAULT_POD_DIRECTORY`], nothing is recorded.
pub const DIRECTORY_VARIABLE: &str = "RINGTUNE_WATCH_DIR";
/// The folder in a watched pod. Ranks that sshd starts there have lost their variables.
pub const DEFAULT_POD_DIRECTORY: &str = "/.ringtune/records";

/// Finds the buffers that ranks create, and removes those that have been read to their end.
pub struct Directory {
    path: PathBuf,
    /// The files that have been given out or refused, for as long as they exist.
    known: BTreeSet<PathBuf>,
}

impl Directory {
    /// Reads nothing yet.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), known: BTreeSet::new() }
    }

    /// Marks the folder as read by a collector, and says whether an earlier one had done so.
    pub fn mark_collected(&self) -> bool {
        let created = std::fs::File::create_new(self.path.join("collected"));
        created.is_err_and(|error| error.kind() == io::ErrorKind::AlreadyExists)
    }

    /// The buffers that have appeared since the last call. A file that is none gives an error once.
    pub fn scan(&mut self) -> io::Result<Vec<io::Result<CallReader>>> {
        let paths = std::fs::read_dir(&self.path)?.filter_map(|entry| Some(entry.ok()?.path()));
        let present = BTreeSet::from_iter(
            paths.filter(|path| path.extension().is_some_and(|end| end == CALLS_EXTENSION)),
        );
        let found = present.difference(&self.known).map(|path| {
            let named =
                |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", path.display()));
            CallReader::open(path).map_err(named)
        });
        // A writer removes its oldest closed files by itself.
        let found =
            found.filter(|opened| !matches!(opened, Err(error) if error.kind() == io::ErrorKind::NotFound));
        let found = found.collect();
        self.known = present;
        Ok(found)
    }

    /// The process that [`CallReader::process`] names. It must not be the caller's own.
    pub fn process(&self, id: u64) -> io::Result<ProcessReader> {
        ProcessReader::open(&process_path(&self.path, id))
    }

    /// Removes a buffer's file, if this user may.
    pub fn remove(&self, reader: &CallReader) {
        let _ = std::fs::remove_file(&reader.path);
    }

    /// Removes a process's file, if this user may.
    pub fn remove_process(&self, id: u64) {
        let _ = std::fs::remove_file(process_path(&self.path, id));
    }
}
