//! The commands that a job runs. `ringtune` has them among its own, and `ringtune-job` has only these.

mod collect;
pub mod examples;
mod exec;
mod fetch;
mod flags;
mod install;
mod prepare;
mod start;
mod watch;

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::ExitCode;

use anyhow::Context;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use tracing::level_filters::LevelFilter;

use crate::probe::NodeProbe;
use crate::program;

/// A command and its arguments.
#[derive(Subcommand)]
pub enum JobCommand {
    /// Write a job's pinned profiles, environment and plugin into a directory
    Fetch(fetch::Arguments),
    /// Become a job's command, with the environment that `fetch` wrote
    Exec(exec::Arguments),
    /// Run a job's command, and name the rank behind a hang or a slow step
    Watch(watch::Arguments),
    /// Watch the ranks that record in a folder, from beside their containers
    Collect(collect::Arguments),
    /// Copy the program for `exec` and the plugin into a directory, for a container of another image
    Install(install::Arguments),
    /// Write what one container of a labelled job runs with. The webhook adds it as an init container
    #[command(hide = true)]
    Prepare(prepare::Arguments),
    /// Print this node's GPU model and NCCL, for the commands above
    #[command(hide = true)]
    Probe {
        /// Load NCCL too
        #[arg(long)]
        nccl: bool,
    },
}

impl JobCommand {
    /// Runs it. `exec` and `watch` return only if they fail.
    pub fn run(self) -> anyhow::Result<()> {
        exit_on_signals();
        match self {
            Self::Fetch(arguments) => fetch::run(arguments),
            Self::Exec(arguments) => exec::run(arguments),
            Self::Watch(arguments) => std::process::exit(watch::run(arguments)?.into()),
            Self::Collect(arguments) => collect::run(arguments),
            Self::Install(arguments) => install::run(arguments),
            Self::Prepare(arguments) => prepare::run(arguments),
            Self::Probe { nccl } => {
                Ok(writeln!(io::stdout(), "\n{}", serde_json::json!(NodeProbe::here(nccl)))?)
            }
        }
    }
}

/// A container's first process ignores the signals that it has no handler for.
fn exit_on_signals() {
    extern "C" fn exit(_: libc::c_int) {
        // SAFETY: a signal handler may call it.
        unsafe { libc::_exit(1) }
    }
    for signal in [libc::SIGINT, libc::SIGTERM].into_iter().filter(|_| std::process::id() == 1) {
        // SAFETY: the handler has the right type, and only ends the process.
        unsafe { libc::signal(signal, exit as *const () as libc::sighandler_t) };
    }
}

/// Gives a job the settings that ringtune has measured.
#[derive(Parser)]
#[command(name = "ringtune", version, after_help = "Exit status: 0 done, 1 failed, 2 wrong usage.")]
struct Arguments {
    /// What to log to standard error: off, error, warn, info or debug
    #[arg(long, global = true, env = "RINGTUNE_LOG", value_name = "LEVEL", default_value = "info")]
    log: LevelFilter,
    #[command(subcommand)]
    command: AnyCommand,
}

#[derive(Subcommand)]
enum AnyCommand {
    #[command(flatten)]
    Own(Box<JobCommand>),
    #[command(external_subcommand)]
    Other(Vec<OsString>),
}

/// The whole of `ringtune-job`.
///
/// # Safety
/// No other thread may have started.
pub unsafe fn main() -> ExitCode {
    // SAFETY: by this function's contract.
    unsafe { program::forget_empty_variables() };
    let matches = examples::add_examples(Arguments::command(), examples::JOB_EXAMPLES).get_matches();
    let Arguments { log, command } =
        Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    program::start_logging(log);
    let result = match command {
        AnyCommand::Own(command) => command.run(),
        AnyCommand::Other(words) => hand_over(&words[0]),
    };
    result.map_or_else(|error| program::fail(&error), |()| ExitCode::SUCCESS)
}

/// Has the whole program run a command such as `bench`. That works on the machine or in the image that fetched.
fn hand_over(command: &OsString) -> anyhow::Result<()> {
    let whole = program::own_file()?.with_file_name(install::WHOLE_PROGRAM_LINK);
    Err(std::process::Command::new(whole).args(std::env::args_os().skip(1)).exec()).with_context(|| {
        format!(
            "this program has only fetch, exec, watch, collect and install, and the whole ringtune is not here to run {command:?}; \
             `ringtune install --whole DIR` copies that"
        )
    })
}
