//! NCCL closes its tuner with the last communicator. Staying loaded keeps the profile that was read.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    // A process that has loaded the file by its path can then open it by name, as some releases of NCCL must.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libnccl-tuner-ringtune.so");
}
