//! A file system that a test can fill, and that only its own programs see.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use crate::Process;

/// A tmpfs in a mount namespace of its own.
pub struct SmallDisk {
    holder: Process,
    directory: PathBuf,
    bytes: u64,
}

impl SmallDisk {
    /// Mounts it over `directory`, which stays as it is for all other programs. It needs root.
    pub fn over(directory: &Path, bytes: u64) -> Self {
        let mount = format!("mount -t tmpfs -o size={bytes} small '{}'", directory.display());
        let holder = Process::hold_namespaces(&["--mount", "--propagation", "private"], &mount);
        Self { holder, directory: directory.into(), bytes }
    }

    /// A command prefix that runs a program where it is mounted.
    pub fn on(&self) -> Vec<String> {
        ["nsenter", "--mount", "--target", &self.holder.id().to_string()].map(String::from).into()
    }

    /// Takes all of its free space.
    pub fn fill(&self) {
        let mut filler = File::create(self.filler()).unwrap();
        let written = io::copy(&mut io::repeat(0).take(self.bytes + 1), &mut filler);
        assert_eq!(written.map_err(|error| error.kind()), Err(ErrorKind::StorageFull));
    }

    /// Gives that space back.
    pub fn free(&self) {
        std::fs::remove_file(self.filler()).unwrap();
    }

    fn filler(&self) -> String {
        format!("/proc/{}/root{}/filler", self.holder.id(), self.directory.display())
    }
}
