//! `ringtune selftest`.

use anyhow::ensure;
use ringtune_agent::{Check, run_selftest};
use ringtune_core::{Backend, Invalid};
use tracing::level_filters::LevelFilter;

use crate::console;
use crate::process::{self, STOP};

#[derive(clap::Args)]
#[command(after_help = "It uses up to 8 GPUs. With only one, it runs two ranks on that.")]
pub struct Arguments {
    /// Check only this backend: Cuda or Nccl [default: both]
    #[arg(long)]
    backend: Option<Backend>,
    /// Print the checks as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(Arguments { backend, json }: Arguments) -> anyhow::Result<()> {
    let backends = match &backend {
        None => &[Backend::Cuda, Backend::Nccl],
        Some(Backend::Cpu) => {
            return Err(Invalid::new("--backend", "Cpu uses no GPU; choose from Cuda, Nccl").into());
        }
        Some(one) => std::slice::from_ref(one),
    };
    let (mut checks, mut printed) = (Vec::new(), Ok(()));
    let mut command = process::rank_command([])?;
    // The checks connect dozens of communicators, whose lines would bury the results.
    if LevelFilter::current() == LevelFilter::INFO {
        command.arguments = vec!["rank".into(), "--log=warn".into()];
    }
    run_selftest(backends, &command, &STOP, |check| {
        let Check { backend, name, passed, detail, seconds } = &check;
        let line =
            format!("{}  {backend}: {name} ({seconds:.1}s): {detail}", if *passed { "PASS" } else { "FAIL" });
        match json {
            true => console::note(line),
            false => printed = console::print(line),
        }
        checks.push(check);
    })?;
    printed?;
    let failed = checks.iter().filter(|check| !check.passed).count();
    if json {
        console::print_json(&serde_json::json!({"passed": failed == 0, "checks": checks}))?;
    }
    ensure!(
        failed == 0,
        "{failed} of {} checks failed, and any that depend on them did not run",
        checks.len()
    );
    console::note(format_args!("All {} checks passed.", checks.len()));
    Ok(())
}
