//! Starting the binary in a directory of its own.

use std::process::Command;

use ringtune_testkit::{Api, Ended, Process, eventually, free_port};
use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_ringtune");
pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
pub const TOKEN: &str = "test-token";

/// A working directory, which is also the home directory.
pub struct Home(pub TempDir);

impl Home {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.0.path().join(name), content).unwrap();
    }

    /// The flag that makes a command in another home keep its results here.
    pub fn storage_flag(&self) -> String {
        format!("--data-dir {}/.local/share/ringtune", self.0.path().display())
    }

    /// Writes `sweep.yaml`, with these keys in its spec.
    /// Tests share the cores, so the sweep puts up with any noise.
    pub fn write_sweep(&self, spec: &str) {
        self.write(
            "sweep.yaml",
            format!(
                "apiVersion: ringtune.dev/v1alpha1\nkind: Sweep\nspec: {{maxNoisePercent: 1000000, {spec}}}\n"
            ),
        );
    }

    /// `program` with the words of `line`. Leading words of the form `NAME=value` are its environment.
    pub fn program(&self, program: &[&str], line: &str) -> Command {
        let mut command = Command::new(program[0]);
        command.args(&program[1..]).current_dir(self.0.path()).env_clear().env("HOME", self.0.path());
        command.env("PATH", std::env::var_os("PATH").unwrap());
        let words: Vec<_> = line.split_whitespace().collect();
        let variables: Vec<_> = words.iter().map_while(|word| word.split_once('=')).collect();
        command.args(&words[variables.len()..]).envs(variables);
        command
    }

    pub fn start(&self, line: &str) -> Process {
        Process::start(&mut self.program(&[BINARY], line))
    }

    pub fn run(&self, line: &str) -> Ended {
        self.start(line).wait()
    }

    /// Runs `line` with `file` as its standard input.
    pub fn pipe(&self, file: &str, line: &str) -> Ended {
        Process::start(&mut self.program(&["sh", "-c", r#"exec "$@" <"$0""#, file, BINARY], line)).wait()
    }

    /// Starts each line as one rank of a job.
    pub fn start_job(&self, lines: &[&str]) -> Vec<Process> {
        let job = format!("WORLD_SIZE={} MASTER_ADDR=127.0.0.1 MASTER_PORT={}", lines.len(), free_port());
        (0..).zip(lines).map(|(rank, line)| self.start(&format!("RANK={rank} {job} {line}"))).collect()
    }

    /// Starts a tuner, and returns a client that has its token.
    pub fn serve(&self, flags: &str) -> (Process, Api) {
        let listen = if flags.contains("--listen") { "" } else { "--listen 127.0.0.1:0" };
        let mut tuner = self.start(&format!("RINGTUNE_TOKEN={TOKEN} serve {listen} {flags}"));
        let url = eventually("the tuner listens", || {
            assert!(!tuner.has_ended(), "{}", tuner.stderr());
            Some(tuner.stderr().split_once(" at ")?.1.split_once('\n')?.0.to_owned())
        });
        (tuner, Api::new(url).with_token(TOKEN))
    }
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

/// The value of `key` in each item of `list`.
pub fn column(list: &Value, key: &str) -> Value {
    items(list).iter().map(|item| item[key].clone()).collect()
}

/// The trials of a sweep, checked to be numbered without a gap or a repeat.
pub fn trials(api: &Api, sweep: &Value) -> Vec<Value> {
    let trials = api.get(&format!("/v1/sweeps/{}/trials", sweep["id"].as_str().unwrap())).json();
    assert_eq!(column(&column(&trials, "trial"), "number"), Value::from_iter(0..items(&trials).len()));
    items(&trials).to_vec()
}

/// The newest sweep, once it has finished `count` trials.
pub fn sweep_after(api: &Api, count: usize) -> Value {
    eventually("trials finish", || {
        Some(api.get("/v1/sweeps").json()[0].clone())
            .filter(|sweep| sweep["trials"].as_u64() >= Some(count as u64))
    })
}
