//! `ringtune watch`: runs a command, and collects from the ranks that it starts.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Context;
use ringtune_core::{NcclVersion, PROFILER_FILE, names_ringtune};
use ringtune_diagnosis::live::Ending;
use ringtune_telemetry::DIRECTORY_VARIABLE;
use rustix::process::{Pid, Signal, WaitOptions, kill_process};

use super::collect::CollectorFlags;
use crate::activate::find_plugin;
use crate::facts::{nccl_variable, variable};
use crate::probe::NodeProbe;
use crate::watch::{DumpFolder, POLL, Session, Signals};

const STOPPING_SIGNALS: [libc::c_int; 4] = [libc::SIGTERM, libc::SIGINT, libc::SIGHUP, libc::SIGQUIT];
/// With `--end-on-stall`: the time for the ranks to write their dumps, and then for the command to obey SIGTERM.
const DUMP_TIME: Duration = Duration::from_secs(3);
const GRACE_TIME: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    flags: CollectorFlags,
    /// Where to keep PyTorch's flight-recorder dumps, if it writes any [default: ringtune-dumps-ID]
    #[arg(long, value_name = "DIR")]
    dumps: Option<PathBuf>,
    /// End the command when its job hangs, so that its scheduler can restart it
    #[arg(long)]
    end_on_stall: bool,
    /// The job's command and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

/// Returns the command's exit status, as a shell gives it.
pub(super) fn run(Arguments { flags, dumps, end_on_stall, command }: Arguments) -> anyhow::Result<u8> {
    let signals =
        Signals::hold(&[&STOPPING_SIGNALS[..], &[libc::SIGUSR1, libc::SIGUSR2, libc::SIGCHLD]].concat());
    let mut builder = tempfile::Builder::new();
    builder.prefix("ringtune-watch-");
    let folder = builder.tempdir_in("/dev/shm").or_else(|_| builder.tempdir());
    let folder = folder.context("cannot create a folder for the ranks' records in /dev/shm or TMPDIR")?;
    let dumps = dumps.unwrap_or_else(|| default_dump_directory(flags.job_id()));
    let dump_folder = DumpFolder::for_command(folder.path());
    let for_pytorch = dump_folder.variables(|name| variable(name).is_some());
    let mut session = Session::start(flags.options(folder.path().into(), Some(dumps))?, dump_folder)?;

    let mut process = Command::new(&command[0]);
    process.args(&command[1..]).env(DIRECTORY_VARIABLE, folder.path());
    process.envs(for_pytorch);
    match profiler_variables(folder.path()) {
        Ok(variables) => _ = process.envs(variables),
        Err(error) if Path::new("/dev/nvidiactl").exists() => {
            tracing::warn!("NCCL's calls are not watched: {error:#}")
        }
        Err(error) => tracing::debug!("NCCL's calls are not watched: {error:#}"),
    }
    signals.release_in(&mut process);
    let child = match process.spawn() {
        Ok(child) => Pid::from_child(&child),
        Err(error) => {
            let _ = writeln!(io::stderr(), "error: cannot start {:?}: {error}", command[0]);
            return Ok(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 });
        }
    };
    let (status, was_stopped) = supervise(child, &mut session, &signals, end_on_stall)?;
    session.poll();
    if !session.has_seen_ranks() {
        tracing::info!(
            "no rank recorded a call: watch sees this node's ranks, on ringtune's engine or NCCL 2.27 or later"
        );
    }
    session.finish(match status {
        0 => Ending::Succeeded,
        _ if was_stopped => Ending::Stopped,
        _ => Ending::Failed,
    });
    Ok(status)
}

/// Polls until `child` has ended. Gives its status, and whether it was told to stop.
fn supervise(
    child: Pid,
    session: &mut Session,
    signals: &Signals,
    end_on_stall: bool,
) -> io::Result<(u8, bool)> {
    let (mut was_stopped, mut polled, mut stalled, mut terminated) = (false, Instant::now(), None, None);
    loop {
        // As a container's first process, this inherits orphans too.
        while let Some((pid, status)) = rustix::process::wait(WaitOptions::NOHANG)? {
            let status = status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal));
            if let Some(status) = status.filter(|_| pid == child) {
                return Ok((status as u8, was_stopped));
            }
        }
        if let Some((signal, has_reached_child)) = signals.wait(POLL.saturating_sub(polled.elapsed())) {
            was_stopped |= STOPPING_SIGNALS.contains(&signal);
            let forwarded = Signal::from_named_raw(signal)
                .filter(|signal| *signal != Signal::CHILD && !has_reached_child);
            forwarded.map(|signal| kill_process(child, signal));
        }
        if polled.elapsed() < POLL {
            continue;
        }
        polled = Instant::now();
        session.poll();
        stalled = (end_on_stall && session.is_stalled()).then(|| stalled.unwrap_or(polled));
        if terminated.is_none() && stalled.is_some_and(|since| polled - since >= DUMP_TIME) {
            tracing::warn!("ending the job, as --end-on-stall asks");
            (terminated, was_stopped) = (Some(polled), true);
            // They are listed first, because they are no descendants once the command has ended.
            let ranks = session.live_pids().filter_map(|pid| Pid::from_raw(pid as i32));
            let ranks = Vec::from_iter(ranks.filter(|pid| is_descendant(*pid)));
            let _ = kill_process(child, Signal::TERM);
            // A frozen rank takes no other signal, and a launcher may not pass SIGTERM on.
            ranks.into_iter().for_each(|pid| _ = kill_process(pid, Signal::KILL));
        }
        if terminated.is_some_and(|since| polled - since >= GRACE_TIME) {
            let _ = kill_process(child, Signal::KILL);
        }
    }
}

/// A rank in a container of its own records an id that means another process here.
fn is_descendant(pid: Pid) -> bool {
    let parent = |pid: &u32| {
        let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()
    };
    std::iter::successors(Some(pid.as_raw_pid() as u32), parent).skip(1).any(|pid| pid == std::process::id())
}

fn default_dump_directory(job: Option<String>) -> PathBuf {
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs().to_string();
    format!("ringtune-dumps-{}", job.unwrap_or_else(now).replace('/', "-")).into()
}

/// The variables that make the plugin NCCL's profiler, and have it call the job's own.
fn profiler_variables(folder: &Path) -> anyhow::Result<Vec<(&'static str, OsString)>> {
    let plugin = find_plugin()?;
    let displaced = variable("RINGTUNE_NEXT_PROFILER").or_else(|| nccl_variable("NCCL_PROFILER_PLUGIN"));
    let displaced = displaced.filter(|own| !names_ringtune(own) && Path::new(own) != plugin);
    let mut variables = Vec::from_iter(displaced.map(|own| ("RINGTUNE_NEXT_PROFILER", own.into())));
    let version = variable("RINGTUNE_NCCL_VERSION").and_then(|version| version.parse::<NcclVersion>().ok());
    if version.or_else(NodeProbe::nccl_only).is_none_or(NcclVersion::opens_paths) {
        variables.push(("NCCL_PROFILER_PLUGIN", plugin.into()));
        return Ok(variables);
    }
    std::os::unix::fs::symlink(plugin, folder.join(PROFILER_FILE))?;
    let earlier = variable("LD_LIBRARY_PATH").map(|path| path + ":").unwrap_or_default();
    let library_path = format!("{earlier}{}", folder.display());
    variables.extend([("NCCL_PROFILER_PLUGIN", "ringtune".into()), ("LD_LIBRARY_PATH", library_path.into())]);
    Ok(variables)
}
