//! Warnings about slow paths. Every communicator of a job would repeat them.

use std::collections::BTreeSet;
use std::sync::Mutex;

use super::driver::lock;

/// Logs `message` unless this process already has.
pub(super) fn warn_once(message: String) {
    static LOGGED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if lock(&LOGGED).insert(message.clone()) {
        tracing::warn!("{message}");
    }
}
