//! How to start a rank process.

use std::ffi::OsString;
use std::path::PathBuf;

/// The command that starts a process which calls [`serve_rank`](crate::serve_rank).
#[derive(Debug, Clone)]
pub struct RankCommand {
    /// The program.
    pub program: PathBuf,
    /// Its arguments.
    pub arguments: Vec<OsString>,
    /// Variables to set for it.
    pub environment: Vec<(String, String)>,
}

impl RankCommand {
    /// The value that a variable has in such a process.
    pub(crate) fn variable(&self, name: &str) -> Option<String> {
        let set = self.environment.iter().rfind(|(own, _)| own == name);
        set.map(|(_, value)| value.clone()).or_else(|| std::env::var(name).ok())
    }
}
