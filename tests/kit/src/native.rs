//! Shared libraries that Cargo has built, and C programs that tests build.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Process;

fn built(file: &str) -> PathBuf {
    let path = std::env::current_exe().unwrap().with_file_name(file);
    assert!(path.exists(), "{} is not built; the test's crate must depend on it", path.display());
    path
}

/// The NCCL plugin.
pub fn plugin_file() -> PathBuf {
    built("libringtune_nccl_plugin.so")
}

/// The stand-in for the CUDA driver and NCCL.
pub fn stand_in_file() -> PathBuf {
    built("libringtune_stand_in.so")
}

/// The directory that NVIDIA's NCCL wheel is installed in.
pub fn nccl_wheel() -> PathBuf {
    std::env::var_os("RINGTUNE_TEST_NCCL_WHEEL").expect("scripts/test installs the wheel").into()
}

/// Compiles `source`, which is a path from the repository's root, with every warning an error.
pub fn compile_c(source: impl AsRef<Path>, output: &Path, flags: &[&str]) {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(source);
    let mut compiler = Command::new("cc");
    compiler.args(["-std=gnu11", "-Wall", "-Wextra", "-Werror", "-o"]).args([output, &source]).args(flags);
    Process::start(&mut compiler).wait().text();
}

/// Builds the tuner that stands for a cloud vendor's, exporting `version` of the interface.
pub fn build_vendor_tuner(output: &Path, version: u32) {
    compile_c(
        "bindings/nccl-plugin/tests/c/vendor.c",
        output,
        &["-shared", "-fPIC", &format!("-DVERSION={version}")],
    );
}
