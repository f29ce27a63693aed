//! The `ringtune` command: arguments and printing.

mod agent;
mod bench;
mod check;
mod completions;
mod console;
mod examples;
mod inspect;
mod nodes;
mod operator;
mod process;
mod replay;
mod results;
mod selftest;
mod serve;
mod source;
mod storage;
mod table;
mod tune;
mod upkeep;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use ringtune_job::commands::JobCommand;
use ringtune_job::{files, program};
use tracing::level_filters::LevelFilter;

/// Finds a cluster's fastest collective-communication settings by measuring them.
#[derive(Parser)]
#[command(name = "ringtune", version, after_help = "Exit status: 0 done, 1 failed, 2 wrong usage.")]
struct Arguments {
    /// What to log to standard error: off, error, warn, info or debug [default: info; for tune and check, warn]
    #[arg(long, global = true, env = "RINGTUNE_LOG", value_name = "LEVEL", display_order = 100)]
    log: Option<LevelFilter>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Tune this machine and publish its profile
    Tune(tune::Arguments),
    /// Find slow and broken nodes, adapters and links
    Check(check::Arguments),
    /// Measure one collective over a range of sizes, as nccl-tests does
    Bench(bench::Arguments),
    /// Show why a collective runs as it does at one size
    Explain(results::explain::Arguments),
    /// Set two sweeps side by side, and fail on a regression
    Compare(results::compare::Arguments),
    /// Price each algorithm with a latency-bandwidth model
    Predict(results::predict::Arguments),
    /// Write a sweep, an import or a check as one HTML file
    Report(results::report::Arguments),
    /// Run the search against recorded timings
    Replay(replay::Arguments),
    /// Store results of nccl-tests as a sweep
    Import(inspect::import::Arguments),
    /// Show how a machine's GPUs and NICs are wired, and its best ring
    Topo(inspect::topo::Arguments),
    /// Name the cause of a failed or slow job, from its logs, dumps and RAS reports
    Doctor(inspect::doctor::Arguments),
    /// List the clusters that have published
    Clusters(upkeep::clusters::Arguments),
    /// List sweeps, or show one
    Sweeps(upkeep::sweeps::Arguments),
    /// List a cluster's revisions, or show what one changed
    Revisions(upkeep::revisions::Arguments),
    /// List watched jobs and where their time goes, or show one
    Jobs(results::jobs::Arguments),
    /// Give new jobs a revision that awaits approval
    Approve(upkeep::approve::Arguments),
    /// Give new jobs an earlier revision
    Rollback(upkeep::rollback::Arguments),
    /// Take back one sweep's settings, and keep those of later sweeps
    Undo(upkeep::undo::Arguments),
    /// Delete a sweep, with its measurements, revisions and settings
    DeleteSweep(upkeep::delete::SweepArguments),
    /// Delete all that is stored of a cluster
    DeleteCluster(upkeep::delete::ClusterArguments),
    /// Write all that is stored of a cluster into one file
    ExportCluster(upkeep::transfer::ExportArguments),
    /// Store a cluster that export-cluster wrote
    ImportCluster(upkeep::transfer::ImportArguments),
    /// Run the tuner: store results and serve profiles over HTTP
    Serve(serve::Arguments),
    /// Run one node's part of a sweep or a check that a tuner holds
    Agent(agent::Arguments),
    #[command(flatten)]
    Job(JobCommand),
    /// Check the GPU backends on this hardware
    Selftest(selftest::Arguments),
    /// Run the Kubernetes operator
    Operator(operator::Arguments),
    /// Create the chart's Secret, unless it exists
    #[command(hide = true)]
    CreateSecret { name: String, keys: Vec<String> },
    /// Check that a tuner is ready and takes this token, for `helm test`
    #[command(hide = true)]
    TestTuner { url: String },
    /// Print the script that completes this program's commands, flags and values in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// One rank process, started by the commands above
    #[command(hide = true)]
    Rank,
}

fn main() -> ExitCode {
    // SAFETY: no other thread has started yet.
    unsafe { program::forget_empty_variables() };
    let matches = examples::add(Arguments::command()).get_matches();
    let Arguments { log, command } =
        Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let default_level = if matches!(command, Command::Tune(_) | Command::Check(_)) {
        LevelFilter::WARN
    } else {
        LevelFilter::INFO
    };
    program::start_logging(log.unwrap_or(default_level));
    let result = match command {
        Command::Tune(arguments) => tune::run(arguments),
        Command::Check(arguments) => check::run(arguments),
        Command::Bench(arguments) => bench::run(arguments),
        Command::Explain(arguments) => results::explain::run(arguments),
        Command::Compare(arguments) => results::compare::run(arguments),
        Command::Predict(arguments) => results::predict::run(arguments),
        Command::Report(arguments) => results::report::run(arguments),
        Command::Replay(arguments) => replay::run(arguments),
        Command::Import(arguments) => inspect::import::run(arguments),
        Command::Topo(arguments) => inspect::topo::run(arguments),
        Command::Doctor(arguments) => inspect::doctor::run(arguments),
        Command::Jobs(arguments) => results::jobs::run(arguments),
        Command::Clusters(arguments) => upkeep::clusters::run(arguments),
        Command::Sweeps(arguments) => upkeep::sweeps::run(arguments),
        Command::Revisions(arguments) => upkeep::revisions::run(arguments),
        Command::Approve(arguments) => upkeep::approve::run(arguments),
        Command::Rollback(arguments) => upkeep::rollback::run(arguments),
        Command::Undo(arguments) => upkeep::undo::run(arguments),
        Command::DeleteSweep(arguments) => upkeep::delete::sweep(arguments),
        Command::DeleteCluster(arguments) => upkeep::delete::cluster(arguments),
        Command::ExportCluster(arguments) => upkeep::transfer::export(arguments),
        Command::ImportCluster(arguments) => upkeep::transfer::import(arguments),
        Command::Serve(arguments) => serve::run(arguments),
        Command::Agent(arguments) => agent::run(arguments),
        Command::Job(command) => command.run(),
        Command::Selftest(arguments) => selftest::run(arguments),
        Command::Operator(arguments) => operator::run(arguments),
        Command::CreateSecret { name, keys } => operator::create_secret(&name, &keys),
        Command::TestTuner { url } => operator::test_tuner(&url),
        Command::Completions { shell } => completions::print(shell, Arguments::command()),
        Command::Rank => return ExitCode::from(u8::from(!ringtune_agent::serve_rank())),
    };
    let Err(error) = result else {
        return ExitCode::SUCCESS;
    };
    if !error.is::<console::StdoutClosed>() {
        console::note(format_args!("error: {error:#}"));
    }
    ExitCode::from(if is_wrong_usage(&error) { 2 } else { 1 })
}

fn is_wrong_usage(error: &anyhow::Error) -> bool {
    let by_engine = |error: &ringtune_engine::Error| error.kind() == ringtune_engine::ErrorKind::Invalid;
    program::is_wrong_usage(error)
        || error.downcast_ref().is_some_and(by_engine)
        || matches!(error.downcast_ref(), Some(ringtune_agent::Error::Invalid(_)))
        || matches!(error.downcast_ref(), Some(ringtune_tuner::Error::Invalid(_)))
}
