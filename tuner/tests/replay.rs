//! What the search finds with 400 measurements. The benchmark `search` runs the same over more seeds.

mod grids;

const SEEDS: u64 = 12;

#[test]
fn choices_on_the_recorded_grid_are_within_one_percent() {
    if let Some(grid) = grids::recorded() {
        let loss = grids::mean_loss(SEEDS, |_| grid.clone());
        assert!(loss < 0.01, "{loss}");
    }
}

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
