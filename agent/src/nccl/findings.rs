//! The doctor's diagnosis of a survey's logs.

use std::fs::File;
use std::ops::Range;
use std::path::Path;

use ringtune_api::Finding;
use ringtune_inspect::Doctor;

pub(super) fn log_name(rank: u32) -> String {
    format!("rank-{rank}.log")
}

/// What the logs of `ranks` in `directory` show, unless NCCL never came to write any.
pub(crate) fn diagnose(directory: &Path, ranks: Range<u32>) -> Option<Vec<Finding>> {
    let (mut doctor, mut has_read) = (Doctor::default(), false);
    for name in ranks.map(log_name) {
        let Ok(file) = File::open(directory.join(&name)) else { continue };
        match doctor.read(&name, file) {
            Ok(()) => has_read = true,
            Err(problem) => tracing::warn!("NCCL's log {name} is not diagnosed: {problem}"),
        }
    }
    has_read.then(|| doctor.finish().findings)
}
