//! `ringtune selftest`.

use anyhow::ensure;
use ringtune_agent::{Check, run_selftest};

use crate::console;
use crate::process::{self, STOP};

#[derive(clap::Args)]
#[command(after_help = "It uses up to 8 GPUs. With only one, it runs two ranks on that.")]
pub struct Arguments {
    /// Print the checks as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(Arguments { json }: Arguments) -> anyhow::Result<()> {
    let (mut checks, mut printed) = (Vec::new(), Ok(()));
    run_selftest(&process::rank_command([])?, &STOP, |check| {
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
