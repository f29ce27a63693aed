//! How near the search comes to a grid's best with 400 measurements, and how often noise gets a rule.
//!
//!     RINGTUNE_PUBLIC_DATA=FOLDER cargo bench --bench search

#[path = "../../crates/search/tests/search/grids.rs"]
mod grids;

const SEEDS: u64 = 50;

fn main() {
    let cases = [
        ("MI355X grid, off the best", grids::mean_loss(SEEDS, |_| grids::recorded()), 0.01),
        ("Random curves, off the best", grids::mean_loss(SEEDS, grids::random), 0.02),
        ("Equal candidates at 3% noise, sizes with a rule", grids::false_rules(SEEDS, 0.03), 0.01),
        ("Equal candidates at 10% noise, sizes with a rule", grids::false_rules(SEEDS, 0.1), 0.01),
    ];
    for (case, share, limit) in cases {
        println!("{case}: {:.2}% (limit {}%)", share * 100.0, limit * 100.0);
    }
}
