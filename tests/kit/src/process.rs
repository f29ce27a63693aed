//! Child processes that cannot outlive their test, and what `/proc` says about them.

use std::fs::{File, read_to_string};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::{MAX_WAIT, assert_says, eventually, within};

/// A command prefix that kills a program when the thread that started it ends, even if the test is killed.
pub const TETHER: [&str; 3] = ["setpriv", "--pdeathsig", "KILL"];

/// A running process, whose output goes to files. Dropping it kills it.
pub struct Process {
    child: Child,
    output: TempDir,
}

/// The exit status and output of a process that has ended.
#[derive(Debug)]
pub struct Ended {
    /// Its exit status, unless a signal ended it.
    pub code: Option<i32>,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Process {
    /// Starts `command`.
    pub fn start(command: &mut Command) -> Self {
        let output = tempfile::tempdir().unwrap();
        let file = |name| File::create(output.path().join(name)).unwrap();
        let child = command.stdin(Stdio::null()).stdout(file("out")).stderr(file("err")).spawn();
        Self { child: child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}")), output }
    }

    /// Keeps alive the namespaces that `unshare` makes with `flags`, once `script` has run in them.
    pub(crate) fn hold_namespaces(flags: &[&str], script: &str) -> Self {
        let mut command = Command::new(TETHER[0]);
        command.args(&TETHER[1..]).arg("unshare").args(flags);
        let mut holder =
            Self::start(command.args(["sh", "-ec", &format!("{script}\necho up; exec sleep infinity")]));
        eventually("a namespace exists", || {
            assert!(!holder.has_ended(), "{}", holder.stderr());
            holder.stdout().contains("up").then_some(())
        });
        holder
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Its standard output so far.
    pub fn stdout(&self) -> String {
        read_to_string(self.output.path().join("out")).unwrap()
    }

    /// Its standard error so far.
    pub fn stderr(&self) -> String {
        read_to_string(self.output.path().join("err")).unwrap()
    }

    /// The ids of its living children.
    pub fn children(&self) -> Vec<u32> {
        all_ids().filter(|id| status_number(*id, "PPid") == Some(self.id().into()) && is_alive(*id)).collect()
    }

    /// Whether it has ended.
    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Waits for its end.
    pub fn wait(self) -> Ended {
        self.wait_for(MAX_WAIT)
    }

    pub(crate) fn wait_for(mut self, patience: Duration) -> Ended {
        let status = within(patience, "a process ends", || self.child.try_wait().unwrap());
        Ended { code: status.code(), stdout: self.stdout(), stderr: self.stderr() }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Ended {
    /// Asserts that it succeeded, and gives its standard output.
    #[track_caller]
    pub fn text(self) -> String {
        assert_eq!(self.code, Some(0), "{}\n{}", self.stdout, self.stderr);
        self.stdout
    }

    /// Asserts that it succeeded, and parses its standard output.
    #[track_caller]
    pub fn json(self) -> serde_json::Value {
        serde_json::from_str(&self.text()).unwrap()
    }

    /// Asserts an exit status, and a message with each of `phrases`.
    #[track_caller]
    pub fn assert_fails(&self, code: i32, phrases: &[&str]) {
        assert_eq!(self.code, Some(code), "{}\n{}", self.stdout, self.stderr);
        assert_says(&self.stderr, phrases);
    }
}

pub(crate) fn all_ids() -> impl Iterator<Item = u32> {
    std::fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

/// Sends `signal` to a process that the test started, and says whether it was still there.
pub fn send(id: u32, signal: Signal) -> bool {
    kill_process(Pid::from_raw(id as i32).unwrap(), signal).is_ok()
}

/// Whether the process exists and is no zombie.
pub fn is_alive(id: u32) -> bool {
    status(id, "State").is_some_and(|state| !state.starts_with(['Z', 'X']))
}

/// A number from `/proc/ID/status`, such as `VmHWM` in KiB.
pub fn status_number(id: u32, name: &str) -> Option<u64> {
    status(id, name)?.split(' ').next()?.parse().ok()
}

fn status(id: u32, name: &str) -> Option<String> {
    let text = read_to_string(format!("/proc/{id}/status")).ok()?;
    text.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim().to_owned()))
}

/// A loopback port that is free now, and that the kernel does not hand out by itself.
pub fn free_port() -> u16 {
    let pick = || 10_000 + (uuid::Uuid::new_v4().as_u128() % 20_000) as u16;
    std::iter::repeat_with(pick)
        .find(|port| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap()
}
