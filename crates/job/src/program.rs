//! What `ringtune` and `ringtune-job` both do as they start and end.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use ringtune_client::Error;
use ringtune_core::Invalid;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// Unsets ringtune's variables that are empty. Templates and job scripts often leave one so, and mean it to be unset.
///
/// # Safety
/// No other thread may have started.
pub unsafe fn forget_empty_variables() {
    // For these two, the plugin tells an empty value from none.
    let keeps = |name: &[u8]| matches!(name, b"RINGTUNE_NEXT_TUNER" | b"RINGTUNE_USER_NCCL_PROTO");
    for (name, value) in std::env::vars_os() {
        let bytes = name.as_encoded_bytes();
        if value.is_empty() && bytes.starts_with(b"RINGTUNE_") && !keeps(bytes) {
            // SAFETY: by this function's contract.
            unsafe { std::env::remove_var(name) };
        }
    }
}

/// Logs to standard error.
pub fn start_logging(level: LevelFilter) {
    let filter = Targets::new().with_target("ringtune", level).with_default(level.min(LevelFilter::ERROR));
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(io::stderr)
        .with_ansi(false)
        .with_target(false)
        .log_internal_errors(false);
    tracing_subscriber::registry().with(lines).with(filter).init();
}

/// The path of the running program.
pub fn own_file() -> anyhow::Result<PathBuf> {
    std::env::current_exe().context("cannot find this program's file")
}

/// Whether the user's input is at fault, which exit status 2 stands for.
pub fn is_wrong_usage(error: &anyhow::Error) -> bool {
    error.is::<Invalid>()
        || matches!(error.downcast_ref(), Some(Error::Invalid(_) | Error::Refused { status: 400, .. }))
}

/// Prints `error`, and returns the exit status for it.
pub fn fail(error: &anyhow::Error) -> ExitCode {
    let _ = writeln!(io::stderr(), "error: {error:#}");
    ExitCode::from(if is_wrong_usage(error) { 2 } else { 1 })
}
