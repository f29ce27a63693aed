//! Estimates that assume nothing about how timings are distributed.

/// A gain smaller than this is not worth a rule, however certain it is.
pub(super) const LEAST_GAIN: f64 = 1.02;
/// The chance that a sweep in which nothing beats the default still publishes a rule.
const FALSE_RULE_CHANCE: f64 = 0.01;

pub(super) fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    Some((values.get(values.len() / 2)? + values[(values.len() - 1) / 2]) / 2.0)
}

/// The chance allowed to each confirming trial. A rule needs two of them to pass, and a sweep has
/// one contender in each of its `cells`.
pub(super) fn chance_per_trial(cells: usize) -> f64 {
    (FALSE_RULE_CHANCE / cells.max(1) as f64).sqrt()
}

/// The sign test: whether so many `speedups` exceed [`LEAST_GAIN`] that a fair coin would match
/// them with at most `chance`.
pub(super) fn shows_gain(speedups: &[f64], chance: f64) -> bool {
    let losses = speedups.iter().filter(|speedup| **speedup <= LEAST_GAIN).count();
    let mut exactly = 0.5_f64.powi(speedups.len() as i32);
    let mut at_most = exactly;
    for count in 1..=losses {
        exactly *= (speedups.len() + 1 - count) as f64 / count as f64;
        at_most += exactly;
    }
    at_most <= chance
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_withstands_an_outlier() {
        assert_eq!(median([3.0, 900.0, 1.0]), Some(3.0));
        assert_eq!(median([4.0, 1.0, 2.0, 900.0]), Some(3.0));
        assert_eq!(median([]), None);
    }

    #[test]
    fn the_sign_test_matches_the_binomial_table() {
        // Of 21 tosses, 16 or more are heads with a chance of 0.0133, and 15 or more with 0.0392.
        let wins = |wins: usize| [vec![1.5; wins], vec![1.01; 21 - wins]].concat();
        assert!(shows_gain(&wins(16), 0.0134) && !shows_gain(&wins(16), 0.0132));
        assert!(shows_gain(&wins(15), 0.0393) && !shows_gain(&wins(15), 0.0391));
        assert!(!shows_gain(&[], 0.5));
    }
}
