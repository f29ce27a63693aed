//! The small program that `fetch` and `install` copy into pods. It is in this package so that `cargo install` builds it.

fn main() -> std::process::ExitCode {
    // SAFETY: no other thread has started yet.
    unsafe { ringtune_job::commands::main() }
}
