//! NCCL closes its tuner with the last communicator. Staying loaded keeps the profile that was read.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
