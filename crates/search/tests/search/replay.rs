//! What the search finds with 400 measurements. The benchmark `search` runs the same over more seeds.

use crate::grids;

const SEEDS: u64 = 12;

#[test]
fn choices_on_random_curves_are_within_two_percent() {
    let loss = grids::mean_loss(SEEDS, grids::random);
    assert!(loss < 0.02, "{loss}");
}

#[test]
fn equal_candidates_get_almost_no_rule() {
    for noise in [0.03, 0.1] {
        let share = grids::false_rules(SEEDS, noise);
        assert!(share <= 0.01, "{share} at {noise}");
    }
}

mod public_data_suite {
    use super::*;

    #[test]
    #[ignore = "needs the public measurements in RINGTUNE_PUBLIC_DATA"]
    fn choices_on_the_recorded_grid_are_within_one_percent() {
        let loss = grids::mean_loss(SEEDS, |_| grids::recorded());
        assert!(loss < 0.01, "{loss}");
    }
}
