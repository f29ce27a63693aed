//! Builds the engine's kernel source for the host.

fn main() {
    println!("cargo::rerun-if-changed=src/kernel.cpp");
    println!("cargo::rerun-if-changed=../../engine/kernels");
    let mut build = cc::Build::new();
    build.cpp(true).std("c++17").opt_level(2).warnings_into_errors(true).flag("-fno-strict-aliasing");
    build.include("../../engine/kernels").file("src/kernel.cpp").compile("kernel");
}
