//! `ringtune replay`.

use std::path::PathBuf;

use ringtune_api::Grid;
use ringtune_core::{Candidate, Collective, MAX_RANKS, Size};
use ringtune_search::{GridReplay, ReplayChoice};

use crate::table::{self, number, ratio, time, words};
use crate::{console, files};

#[derive(clap::Args)]
pub struct Arguments {
    /// Recorded times, with the columns bytes, algorithm, protocol, channels and time_us
    #[arg(value_name = "GRID.csv")]
    grid: PathBuf,
    /// The most samples to take, of the default and in confirming too
    #[arg(long, value_name = "N", default_value_t = 400, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    measurements: u32,
    /// The standard deviation of the log-normal noise on each sample, from 0 to 1
    #[arg(long, default_value_t = 0.03, value_parser = share, allow_negative_numbers = true)]
    noise: f64,
    /// The seed of that noise
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    /// The ranks that the grid was recorded on, on all nodes together
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = clap::value_parser!(u32).range(2..=i64::from(MAX_RANKS)))]
    ranks: u32,
    /// The collective that it is of
    #[arg(long, default_value = "AllReduce")]
    collective: Collective,
    /// Print the choices as JSON
    #[arg(long)]
    json: bool,
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or("expected a number from 0 to 1, such as 0.03 for 3%")
}

pub fn run(
    Arguments { grid, measurements, noise, seed, ranks, collective, json }: Arguments,
) -> anyhow::Result<()> {
    let replayed =
        GridReplay { collective, ranks, measurements, noise, seed }.run(&files::read(&grid, Grid::read)?);
    if let Some(message) = &replayed.message {
        console::note(format_args!("Every size keeps the default: {message}"));
    }
    if json {
        return console::print_json(&replayed);
    }
    let chosen = |&ReplayChoice { algorithm, protocol, channels, .. }: &ReplayChoice| {
        algorithm.map_or("the default".into(), |algorithm| {
            Candidate { protocol, channels, ..Candidate::new(algorithm) }.to_string()
        })
    };
    let columns = [
        number("Size", |one: &ReplayChoice| Size(one.bytes).to_string()),
        words("Chosen", chosen),
        number("Time (us)", |one: &ReplayChoice| time(one.time_us)),
        number("Speedup", |one: &ReplayChoice| ratio(one.default_us / one.time_us)),
        number("Off the best", |one: &ReplayChoice| {
            format!("{:.1}%", (one.time_us / one.best_us - 1.0) * 100.0)
        }),
    ];
    console::print(format_args!(
        "{}\n\nAfter {} measurements, the choices are {:.1}% off the grid's best, and the default {:.1}% (geometric means).",
        table::render(&replayed.choices, columns),
        replayed.measurements,
        (replayed.over_best - 1.0) * 100.0,
        (replayed.default_over_best - 1.0) * 100.0
    ))
}
