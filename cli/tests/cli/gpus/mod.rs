//! The GPU backends, from a Sweep to the choices of a job. A stand-in plays the GPU.

mod cuda;
mod hardware;
mod wheel_suite;

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use ringtune_testkit::{Ended, NEWEST_NCCL, Process, nccl_library, plugin_file, stand_in_file};
use serde_json::{Value, json};

use crate::common::{BINARY, Home};

/// Sizes of 16Ki, 64Ki and 256Ki, at which NCCL chooses Ring with LL for two ranks.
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
    /// A machine with no NCCL.
    pub fn new(mut machine: Value) -> Self {
        let home = Home::new();
        machine["journal"] = json!(home.0.path().join("journal"));
        home.write("journal", "");
        let gpu = Self { home, machine };
        std::fs::create_dir(gpu.path("lib")).unwrap();
        symlink(stand_in_file(), gpu.path("lib/libcuda.so.1")).unwrap();
        gpu
    }

    pub fn with_nccl(release: &str, machine: Value) -> Self {
        let mut gpu = Self::new(machine);
        gpu.install_nccl(release);
        for name in ["lib/libnccl.so.2", "lib/libnvidia-ml.so.1"] {
            symlink(stand_in_file(), gpu.path(name)).unwrap();
        }
        gpu
    }

    pub fn with_quirks(quirks: &[Value]) -> Self {
        Self::with_nccl(NEWEST_NCCL, json!({"quirks": quirks}))
    }

    fn install_nccl(&mut self, release: &str) {
        self.machine["nccl"] = json!(nccl_library(release));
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
            ("NCCL_SOCKET_IFNAME", "lo".into()),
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
