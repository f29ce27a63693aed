//! Staying NCCL's tuner in a labelled job's pod.
//!
//! Some clouds have jobs source a script that sets `NCCL_TUNER_PLUGIN`. The ranks that it reaches would run untuned,
//! and hang beside those that it does not. NCCL loads this library as its profiler before it looks for a tuner.

use ringtune_core::names_ringtune;
use ringtune_core::pod::{KEEP_TUNER_VARIABLE, PLUGIN_NAME};

use crate::nccl::variable;

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = keep_tuner;

extern "C" fn keep_tuner() {
    let named = variable("NCCL_TUNER_PLUGIN").unwrap_or_default();
    if variable(KEEP_TUNER_VARIABLE).is_none() || names_ringtune(&named) {
        return;
    }
    // SAFETY: the pod's nccl.conf has set both already. glibc then swaps one pointer and frees nothing, so another
    // thread's getenv is safe.
    unsafe {
        if !named.is_empty() {
            std::env::set_var("RINGTUNE_NEXT_TUNER", named);
        }
        std::env::set_var("NCCL_TUNER_PLUGIN", PLUGIN_NAME);
    }
}

/// Fails if a script has replaced the pod's `nccl.conf`. Ranks that sshd starts would then get no profile.
pub(crate) fn check_conf_file() -> Result<(), String> {
    let is_in_pod = variable("NCCL_TUNER_PLUGIN").is_some_and(|name| name == PLUGIN_NAME);
    match is_in_pod && variable(KEEP_TUNER_VARIABLE).is_none() {
        true => Err(
            "/etc/nccl.conf has been overwritten, so ranks could differ and hang. Append to that file, or \
                     label the job ringtune.dev/enabled=false"
                .into(),
        ),
        false => Ok(()),
    }
}
