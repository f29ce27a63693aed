//! Real DDP on two racks, with the published bucket size against a grid of sizes. It needs root, and the wheel
//! installed as `scripts/test-python` does it.
//!
//! Hosts have 1 Gbit/s, the trunk has 200 Mbit/s, and the ranks alternate between the racks.

use ringtune_testkit::Racks;

const PYTHON: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../target/pytorch/bin/python");
const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/benches/pytorch/buckets.py");

fn main() {
    let (racks, directory) = (Racks::new([1000; 4], 200), tempfile::tempdir().unwrap());
    let directory = directory.path();
    racks.run_job(directory, 1, &[PYTHON, SCRIPT, "trace"]);
    let profile =
        racks.run_job(directory, 4, &[env!("CARGO_BIN_EXE_ringtune"), "tune", "sweep.yaml", "--json"]);
    std::fs::write(directory.join("profile.json"), &profile).unwrap();
    let profile: serde_json::Value = serde_json::from_str(&profile).unwrap();
    // A size without a rule runs the default ring, which would make its buckets look worse than they are.
    for rule in profile["rules"].as_array().unwrap() {
        println!("{} to {} bytes: {}", rule["minBytes"], rule["maxBytes"], rule["algorithm"]);
    }
    println!("Published: {}", profile["buckets"]);
    print!("{}", racks.run_job(directory, 4, &[PYTHON, SCRIPT, "train"]));
}
