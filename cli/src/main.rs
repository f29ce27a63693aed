//! The `ringtune` command: arguments and printing.

mod agent;
mod bench;
mod console;
mod process;
mod serve;
mod storage;
mod tune;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use ringtune_model::Invalid;
use tracing::level_filters::LevelFilter;

/// Finds a cluster's fastest collective-communication settings by measuring them.
#[derive(Parser)]
#[command(name = "ringtune", version, after_help = "Exit status: 0 done, 1 failed, 2 wrong usage.")]
struct Arguments {
    /// What to log to standard error: off, error, warn, info or debug [default: info; for tune, warn]
    #[arg(long, global = true, env = "RINGTUNE_LOG", value_name = "LEVEL", display_order = 100)]
    log: Option<LevelFilter>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Tune this machine and publish its profile
    Tune(tune::Arguments),
    /// Measure one collective over a range of sizes, as nccl-tests does
    Bench(bench::Arguments),
    /// Run the tuner: store results and serve profiles over HTTP
    Serve(serve::Arguments),
    /// Run one node's part of a sweep that a tuner holds
    Agent(agent::Arguments),
    /// One rank process, started by the commands above
    #[command(hide = true)]
    Rank,
}

fn main() -> ExitCode {
    let Arguments { log, command } = Arguments::parse();
    let usual_level = if matches!(command, Command::Tune(_)) { LevelFilter::WARN } else { LevelFilter::INFO };
    console::start_logging(log.unwrap_or(usual_level));
    let result = match command {
        Command::Tune(arguments) => tune::run(arguments),
        Command::Bench(arguments) => bench::run(arguments),
        Command::Serve(arguments) => serve::run(arguments),
        Command::Agent(arguments) => agent::run(arguments),
        Command::Rank => return ExitCode::from(u8::from(!ringtune_agent::serve_rank())),
    };
    let Err(error) = result else {
        return ExitCode::SUCCESS;
    };
    if !error.is::<console::ReaderLeft>() {
        console::note(format_args!("error: {error:#}"));
    }
    ExitCode::from(if is_wrong_usage(&error) { 2 } else { 1 })
}

fn is_wrong_usage(error: &anyhow::Error) -> bool {
    let by_engine = |error: &ringtune_engine::Error| error.kind() == ringtune_engine::ErrorKind::Invalid;
    error.is::<Invalid>()
        || error.downcast_ref().is_some_and(by_engine)
        || matches!(error.downcast_ref(), Some(ringtune_agent::Error::Invalid(_)))
        || matches!(error.downcast_ref(), Some(ringtune_tuner::Error::Invalid(_)))
}
