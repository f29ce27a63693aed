//! Four processes hold [1, 2, 3, 4] to [13, 14, 15, 16], and each gets one element of their sum.
//!
//! Run it with `cargo run --example reduce_scatter`.

use std::error::Error;
use std::process::{Command, Stdio};

use ringtune_engine::{Communicator, Options, ReduceOp, UniqueId};

const RANKS: u32 = 4;

fn main() -> Result<(), Box<dyn Error>> {
    match (std::env::var("EXAMPLE_ID"), std::env::var("EXAMPLE_RANK")) {
        (Ok(id), Ok(rank)) => run_rank(&id.parse()?, rank.parse()?),
        _ => start_ranks(),
    }
}

fn run_rank(id: &UniqueId, rank: u32) -> Result<(), Box<dyn Error>> {
    let mut communicator = Communicator::connect(id, rank, RANKS, &Options::default())?;
    let input = [1, 2, 3, 4].map(|value| value + 4 * rank);
    let mut share = [0];
    communicator.reduce_scatter(&input, &mut share, ReduceOp::Sum)?;
    println!("{}", share[0]);
    Ok(())
}

fn start_ranks() -> Result<(), Box<dyn Error>> {
    let id = UniqueId::local()?;
    let mut children = Vec::new();
    for rank in 0..RANKS {
        let mut command = Command::new(std::env::current_exe()?);
        // The id is a secret, and other users can read a command line but not an environment.
        command.env("EXAMPLE_ID", id.to_string()).env("EXAMPLE_RANK", rank.to_string());
        children.push(command.stdout(Stdio::piped()).spawn()?);
    }
    let mut shares = Vec::new();
    for (rank, child) in children.into_iter().enumerate() {
        let share: u32 = String::from_utf8(child.wait_with_output()?.stdout)?.trim().parse()?;
        println!("rank {rank} got {share}");
        shares.push(share);
    }
    assert_eq!(shares, [28, 32, 36, 40]);
    Ok(())
}
