//! Estimates that withstand outliers and long tails. Ratios of times are handled as logarithms.

use std::f64::consts::{PI, SQRT_2};

pub use ringtune_api::{MIN_GAIN, round_speedup};
pub use ringtune_diagnosis::median;

/// The chance that a sweep in which nothing beats the default still publishes a rule.
pub const FALSE_RULE_CHANCE: f64 = 0.01;
/// A pair of samples this far from the median speedup is an outlier.
const OUTLIER: f64 = 1.25;
/// From this many samples on, a test needs no knowledge of the noise.
pub(crate) const MIN_FOR_SIGN_TEST: usize = 10;

pub(crate) fn log_median(samples: &[f64]) -> Option<f64> {
    median(samples.iter().map(|sample| sample.ln()))
}

/// A standard deviation, from the median distance to the median.
pub fn spread(values: &[f64]) -> f64 {
    let centre = median(values.iter().copied()).unwrap_or(0.0);
    1.4826 * median(values.iter().map(|value| (value - centre).abs())).unwrap_or(0.0)
}

/// The standard deviation of one value, from differences between two. An outlier counts as a large error, no more.
pub fn spread_of_differences(differences: &[f64]) -> Option<f64> {
    let limit = 4.0 * median(differences.iter().map(|difference| difference.abs()))?;
    let squares: f64 = differences.iter().map(|difference| difference.abs().min(limit).powi(2)).sum();
    Some((squares / differences.len() as f64 / 2.0).sqrt())
}

/// The chance that a standard normal value exceeds `score`.
fn upper_tail(score: f64) -> f64 {
    libm::erfc(score / SQRT_2) / 2.0
}

/// The score that a standard normal value exceeds with `chance`.
pub fn normal_score(chance: f64) -> f64 {
    let halve = |(low, high): (f64, f64), _| match (low + high) / 2.0 {
        middle if upper_tail(middle) > chance => (middle, high),
        middle => (low, middle),
    };
    (0..40).fold((-10.0, 10.0), halve).1
}

/// The expected gain from learning the true time of a setting that seems to be `behind` by so much.
pub(crate) fn expected_improvement(behind: f64, variance: f64) -> f64 {
    let deviation = variance.sqrt().max(1e-9);
    let score = behind / deviation;
    deviation * ((-score * score / 2.0).exp() / (2.0 * PI).sqrt() - score * upper_tail(score))
}

/// The chance allowed to each confirming trial. A rule needs two of them to pass, and a sweep makes so many
/// `comparisons`.
pub(crate) fn chance_per_trial(comparisons: usize) -> f64 {
    (FALSE_RULE_CHANCE / comparisons.max(1) as f64).sqrt()
}

/// The least and the greatest that the median of `speedups` can be, each wrong with at most `chance`. It holds for
/// any noise. With too few samples there are no such bounds.
fn bounds_by_signs(speedups: &[f64], chance: f64) -> Option<[f64; 2]> {
    let mut sorted = speedups.to_vec();
    sorted.sort_by(f64::total_cmp);
    let (count, mut exactly, mut at_most) = (sorted.len(), 0.5_f64.powi(sorted.len() as i32), 0.0);
    let excusable = (0..count.div_ceil(2)).take_while(|losses| {
        at_most += exactly;
        exactly *= (count - losses) as f64 / (losses + 1) as f64;
        at_most <= chance
    });
    excusable.last().map(|losses| [sorted[losses], sorted[count - 1 - losses]])
}

/// The sign test: whether so many `speedups` exceed [`MIN_GAIN`] that a fair coin would match
/// them with at most `chance`.
pub(crate) fn shows_gain(speedups: &[f64], chance: f64) -> bool {
    bounds_by_signs(speedups, chance).is_some_and(|[least, _]| least > MIN_GAIN)
}

pub(crate) fn shows_loss(speedups: &[f64], chance: f64) -> bool {
    shows_gain(&Vec::from_iter(speedups.iter().map(|speedup| speedup.recip())), chance)
}

/// Whether the candidate is at times so much slower than usual that this costs over half of its median gain.
///
/// A job pays for the mean time, which the median and the sign test hide. Interruptions hit the default as often, so
/// only what the candidate's slow outliers have over the default's counts. Noise alone passes with at most `chance`.
pub(crate) fn has_slow_mode(speedups: &[f64], chance: f64) -> bool {
    let usual = median(speedups.iter().copied()).unwrap_or(1.0);
    let outliers = |factor: fn(f64, f64) -> f64| {
        Vec::from_iter(
            speedups.iter().map(|speedup| factor(*speedup, usual)).filter(|factor| *factor > OUTLIER),
        )
    };
    let (own, defaults) =
        (outliers(|speedup, usual| usual / speedup), outliers(|speedup, usual| speedup / usual));
    let cost =
        |outliers: &[f64]| outliers.iter().map(|factor| factor - 1.0).sum::<f64>() / speedups.len() as f64;
    let signs = [own.clone(), defaults.iter().map(|factor| factor.recip()).collect()].concat();
    shows_gain(&signs, chance) && cost(&own) - cost(&defaults) > (usual - 1.0) / 2.0
}

/// Bounds on the true speedup. A few samples cannot show their own noise, so they take the sweep's: `pair_spread`.
pub(crate) fn bounds(speedups: &[f64], chance: f64, pair_spread: Option<f64>) -> [f64; 2] {
    bounds_by_signs(speedups, chance).filter(|_| speedups.len() >= MIN_FOR_SIGN_TEST).unwrap_or_else(|| {
        let logarithms = Vec::from_iter(speedups.iter().map(|speedup| speedup.ln()));
        let error = pair_spread.unwrap_or_else(|| spread(&logarithms)) * median_error(speedups.len());
        let (centre, margin) = (median(logarithms).unwrap_or(0.0), normal_score(chance) * error);
        [centre - margin, centre + margin].map(f64::exp)
    })
}

/// The standard error of the median of `count` values whose standard deviation is 1.
pub fn median_error(count: usize) -> f64 {
    (match count {
        ..=2 => 1.0,
        3..=6 => 1.35,
        _ => PI / 2.0,
    } / count.max(1) as f64)
        .sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_and_the_spreads_withstand_an_outlier() {
        assert_eq!(median([3.0, 900.0, 1.0]), Some(3.0));
        assert_eq!(median([4.0, 1.0, 2.0, 900.0]), Some(3.0));
        assert_eq!(median([]), None);
        assert_eq!(spread(&[1.0, 2.0, 3.0, 4.0, 900.0]), 1.4826);
        assert_eq!(spread_of_differences(&[1.0, -1.0, 1.0, -1.0, 900.0]), Some(SQRT_2));
    }

    #[test]
    fn the_sign_test_matches_the_binomial_table() {
        // Of 21 tosses, 16 or more are heads with a chance of 0.0133, and 15 or more with 0.0392.
        let wins = |wins: usize| [vec![1.5; wins], vec![1.01; 21 - wins]].concat();
        assert!(shows_gain(&wins(16), 0.0134) && !shows_gain(&wins(16), 0.0132));
        assert!(shows_gain(&wins(15), 0.0393) && !shows_gain(&wins(15), 0.0391));
        assert!(!shows_gain(&[], 0.5));
        assert_eq!(bounds(&(1..=21).map(f64::from).collect::<Vec<_>>(), 0.025, None), [6.0, 16.0]);
    }

    #[test]
    fn normal_scores_match_the_table() {
        assert!(
            (normal_score(0.025) - 1.959_964).abs() < 1e-5 && (normal_score(0.001) - 3.090_232).abs() < 1e-5
        );
        assert!((expected_improvement(0.0, 4.0) - 0.797_885).abs() < 1e-5);
    }
}
