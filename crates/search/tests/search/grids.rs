//! Grids to replay: 31 sizes, with a default and 17 settings at each.

use rand::{Rng, SeedableRng};
use ringtune_api::{Grid, GridRow};
use ringtune_core::Algorithm::{Ring, Tree};
use ringtune_core::Protocol::{LL, LL128, Simple};
use ringtune_core::{Candidate, Collective};
use ringtune_search::{GridReplay, ReplayResult};

/// A path in the folder of public measurements, which are not part of the project.
pub fn public_data(path: &str) -> std::path::PathBuf {
    let folder = std::env::var_os("RINGTUNE_PUBLIC_DATA")
        .expect("RINGTUNE_PUBLIC_DATA must name the public data's folder");
    std::path::Path::new(&folder).join(path)
}

/// The public grid of eight MI355X GPUs.
pub fn recorded() -> Grid {
    Grid::read(&std::fs::read(public_data("grids/mi355x-8gpu-all-reduce.csv")).unwrap()).unwrap()
}

/// Each algorithm and protocol has a random latency, bandwidth and cost for a channel. The default is one setting
/// up to a random size, and another above it.
pub fn random(seed: u64) -> Grid {
    let mut random = rand_pcg::Pcg64::seed_from_u64(seed);
    let mut between = |least: f64, most: f64| random.random_range(least.ln()..most.ln()).exp();
    let mut curves = Vec::new();
    for (algorithm, protocol) in
        [(Ring, LL), (Ring, LL128), (Ring, Simple), (Tree, LL), (Tree, LL128), (Tree, Simple)]
    {
        let (latency, link, lane, overhead) =
            (between(5.0, 40.0), between(3e4, 3e5), between(3e3, 3e4), between(0.01, 0.3));
        for channels in [4, 16, 64] {
            let candidate =
                Candidate { protocol: Some(protocol), channels: Some(channels), ..Candidate::new(algorithm) };
            curves.push((
                candidate,
                latency + overhead * f64::from(channels),
                f64::min(link, lane * f64::from(channels)),
            ));
        }
    }
    curves.remove(between(1.0, 18.0) as usize);
    let (defaults, switch) = ([between(1.0, 17.0), between(1.0, 17.0)], between(1e4, 1e8));
    let row = |bytes: u64| {
        let time = |(_, latency, rate): &(Candidate, f64, f64)| latency + bytes as f64 / rate;
        let default_us = time(&curves[defaults[usize::from(bytes as f64 > switch)] as usize]);
        (bytes, GridRow { default_us, settings: curves.iter().map(|curve| (curve.0, time(curve))).collect() })
    };
    Grid((3..34).map(|power| row(1 << power)).collect())
}

/// Every setting takes just the default's time.
pub fn flat() -> Grid {
    let mut grid = random(0);
    grid.0.values_mut().for_each(|row| row.settings.values_mut().for_each(|time| *time = row.default_us));
    grid
}

pub fn replay(grid: &Grid, noise: f64, seed: u64) -> ReplayResult {
    let replayed =
        GridReplay { collective: Collective::AllReduce, ranks: 8, measurements: 400, noise, seed }.run(grid);
    assert!(replayed.measurements <= 400 && replayed.choices.len() == grid.0.len());
    replayed
}

/// How far the choices are from the best, as a share of it: the mean over the seeds.
pub fn mean_loss(seeds: u64, grid: impl Fn(u64) -> Grid) -> f64 {
    (0..seeds).map(|seed| replay(&grid(seed), 0.03, seed).over_best - 1.0).sum::<f64>() / seeds as f64
}

/// The share of the flat grid's sizes that get a rule.
pub fn false_rules(seeds: u64, noise: f64) -> f64 {
    let choices: Vec<_> = (0..seeds).flat_map(|seed| replay(&flat(), noise, seed).choices).collect();
    choices.iter().filter(|choice| choice.algorithm.is_some()).count() as f64 / choices.len() as f64
}
