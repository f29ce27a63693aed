//! The GPU backends, from a Sweep to the choices of a job. A stand-in plays the driver and NCCL.

mod cuda;
mod machines;
mod nccl_bench;
mod nccl_jobs;
mod nccl_sweeps;
mod workloads;

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use ringtune_testkit::{Ended, Process, plugin_file, stand_in_file};
use serde_json::{Value, json};

use crate::common::{BINARY, Home, items};

/// Sizes of 16Ki, 64Ki and 256Ki. The stand-in's default is Ring, with LL up to 64Ki and Simple above.
pub const SMALL: &str =
    "backend: Nccl, collectives: [AllReduce], sizes: {min: 16Ki, max: 256Ki}, budgetSeconds: 600";

/// A home whose library path has the stand-in.
pub struct GpuHome {
    home: Home,
    machine: Value,
}

pub fn quirk(when: &str, bytes: [u64; 2], effect: Value) -> Value {
    json!({"when": when, "bytes": bytes, "effect": effect})
}

pub const ALL_SIZES: [u64; 2] = [0, u64::MAX];

impl GpuHome {
    pub fn new(mut machine: Value) -> Self {
        let home = Home::new();
        machine["journal"] = json!(home.0.path().join("journal"));
        let gpu = Self { home, machine };
        std::fs::create_dir(gpu.path("lib")).unwrap();
        for name in ["lib/libcuda.so.1", "lib/libnccl.so.2"] {
            symlink(stand_in_file(), gpu.path(name)).unwrap();
        }
        gpu
    }

    pub fn with_quirks(quirks: &[Value]) -> Self {
        Self::new(json!({"quirks": quirks}))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.home.0.path().join(name)
    }

    /// A variable in `line` wins over the stand-in's.
    pub fn command(&self, program: &[&str], line: &str) -> Command {
        let mut command = self.home.program(program, line);
        let variables = [
            ("STAND_IN", PathBuf::from(self.machine.to_string())),
            ("LD_LIBRARY_PATH", self.path("lib")),
            ("RINGTUNE_NCCL_LIBRARY", self.path("lib/libnccl.so.2")),
            ("RINGTUNE_NCCL_PLUGIN", plugin_file()),
        ];
        command.envs(variables.into_iter().filter(|(name, _)| !line.contains(&format!("{name}="))));
        command
    }

    fn run(&self, line: &str) -> Ended {
        Process::start(&mut self.command(&[BINARY], line)).wait()
    }

    /// Tunes a Sweep with these keys in its spec.
    pub fn tune(&self, spec: &str, flags: &str) -> Ended {
        self.home.write_sweep(spec);
        let (variables, flags) = flags.split_once('|').unwrap_or(("", flags));
        self.run(&format!("{variables} tune sweep.yaml {flags}"))
    }

    /// The calls and aborts since this was last asked.
    fn take_journal(&self) -> String {
        let text = std::fs::read_to_string(self.path("journal")).unwrap();
        self.home.write("journal", "");
        text
    }
}

/// A profile's rules, as `MIN-MAX Algorithm/Protocol channels`.
fn rules(profile: &Value) -> Vec<String> {
    let describe = |rule: &Value| {
        let [min, max, algorithm, protocol, channels] =
            ["minBytes", "maxBytes", "algorithm", "protocol", "channels"].map(|key| &rule[key]);
        format!("{min}-{max} {algorithm}/{protocol} {channels}").replace('"', "")
    };
    items(&profile["rules"]).iter().map(describe).collect()
}
