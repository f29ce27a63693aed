//! An estimate of every setting's time from the few that were measured, with its uncertainty.
//!
//! The logarithm of a time is a latency-bandwidth curve plus a Gaussian process. The curve carries what is
//! known far, across sizes, channels and algorithms. The process bends it wherever the machine differs.

use nalgebra::{Cholesky, DMatrix, DVector, Dyn};

use ringtune_schedule::{Counts, LinkCost};

/// Each family's costs: of a step, a byte on the link, a byte on one channel, a channel, and a byte reduced.
const COSTS: usize = 5;
/// How far, in logarithms, the costs that families share may be from the first guess, and a family's from those.
const SHARED_SPREAD: [f64; COSTS] = [1.0, 2.0, 2.0, 2.0, 2.0];
const FAMILY_SPREAD: [f64; COSTS] = [0.6, 0.8, 0.8, 1.0, 0.3];
/// The scales of the process that are tried. The one that explains the measurements best is used.
const ROUGHNESSES: [f64; 3] = [0.35, 1.0, 3.0];
const FITTING_STEPS: usize = 12;

/// One setting at one size.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Features {
    /// Its algorithm and protocol, as an index into the counts.
    pub(crate) family: usize,
    /// The whole buffer.
    pub(crate) bytes: f64,
    /// The channels that carry data.
    pub(crate) channels: f64,
    /// The largest message that it allows, or any one number where that is not varied.
    pub(crate) chunk_bytes: f64,
}

/// A measured setting.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Observation {
    pub(crate) features: Features,
    pub(crate) estimate: Estimate,
}

/// The natural logarithm of a time, and the variance of that.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Estimate {
    pub(crate) mean: f64,
    pub(crate) variance: f64,
}

/// Features on the scales that the process is smooth on.
#[derive(Clone, Copy, PartialEq)]
struct Coordinates(usize, [f64; 3]);

impl Coordinates {
    fn of(features: &Features) -> Self {
        Self(
            features.family,
            [features.bytes, features.channels, features.chunk_bytes].map(|value| value.max(1.0).log2()),
        )
    }

    /// A part that all settings of a size share, one for the family, one for like settings, and the setting's own.
    fn covariance(self, other: Self) -> f64 {
        let [size, channels, chunk] = [0, 1, 2].map(|axis| (self.1[axis] - other.1[axis]).powi(2));
        let near_in_size = (-size / 4.5).exp();
        if self.0 != other.0 {
            return 0.08_f64.powi(2) * near_in_size;
        }
        let like = 0.06_f64.powi(2) * (-channels / 2.0 - chunk / 8.0).exp();
        (0.08_f64.powi(2) + 0.08_f64.powi(2) + like) * near_in_size
            + if self == other { 0.02_f64.powi(2) } else { 0.0 }
    }
}

/// The latency-bandwidth curves. Parameters are in units of their spread, so each starts as 0 plus or minus 1.
struct CostCurves<'a> {
    counts: &'a [Counts],
    guess: [f64; COSTS],
}

impl<'a> CostCurves<'a> {
    fn new(counts: &'a [Counts], observations: &[Observation]) -> Self {
        let timed = |one: &Observation| {
            (counts[one.features.family], one.features.bytes as u64, one.estimate.mean.exp())
        };
        let timed: Vec<_> = observations.iter().map(timed).collect();
        let link = LinkCost::fit(&timed);
        // A cost that the first fit finds to be nothing must still be able to grow.
        let least = |index: usize| {
            let whole =
                timed.iter().map(|(counts, bytes, time)| time / counts.terms(*bytes as f64)[index].max(1.0));
            whole.fold(f64::INFINITY, f64::min)
        };
        let (step, byte) = (link.latency_us.max(least(0) / 10.0), link.us_per_byte.max(least(1) / 10.0));
        let channels = observations.iter().map(|one| one.features.channels).fold(1.0, f64::max);
        let guess = [step, byte / 2.0, byte * channels.sqrt() / 2.0, step / channels / 10.0, byte / 20.0];
        Self { counts, guess: guess.map(f64::ln) }
    }

    fn parameters(&self) -> usize {
        COSTS * (1 + self.counts.len())
    }

    /// The logarithm of each setting's time, and in a row for each, its slopes.
    fn at(&self, parameters: &DVector<f64>, points: &[Features]) -> (DVector<f64>, DMatrix<f64>) {
        let (mut values, mut slopes) =
            (DVector::zeros(points.len()), DMatrix::zeros(points.len(), self.parameters()));
        for (row, features) in points.iter().enumerate() {
            let ([steps, sent, reduced], own) =
                (self.counts[features.family].terms(features.bytes), COSTS * (1 + features.family));
            let amounts = [steps.max(1.0), sent, sent / features.channels, features.channels, reduced];
            let terms: [f64; COSTS] = std::array::from_fn(|cost| {
                let shift =
                    SHARED_SPREAD[cost] * parameters[cost] + FAMILY_SPREAD[cost] * parameters[own + cost];
                amounts[cost] * (self.guess[cost] + shift).exp()
            });
            let time: f64 = terms.iter().sum();
            values[row] = time.ln();
            for (cost, term) in terms.iter().enumerate() {
                slopes[(row, cost)] = SHARED_SPREAD[cost] * term / time;
                slopes[(row, own + cost)] = FAMILY_SPREAD[cost] * term / time;
            }
        }
        (values, slopes)
    }
}

/// The curves and the process, fitted to some observations.
pub(crate) struct TimeModel<'a> {
    curves: CostCurves<'a>,
    coordinates: Vec<Coordinates>,
    fit: Fit,
}

struct Fit {
    roughness: f64,
    parameters: DVector<f64>,
    /// The inverse of the observations' covariance's Cholesky factor. It makes their errors independent.
    whitening: DMatrix<f64>,
    /// What the curves leave unexplained, and their slopes, both whitened.
    residuals: DVector<f64>,
    slopes: DMatrix<f64>,
    precision: Cholesky<f64, Dyn>,
    /// Minus twice the logarithm of the observations' likelihood, but for a constant.
    deviance: f64,
}

impl Fit {
    fn new(
        curves: &CostCurves<'_>,
        observations: &[Observation],
        shape: &DMatrix<f64>,
        roughness: f64,
        start: DVector<f64>,
    ) -> Option<Self> {
        let points: Vec<_> = observations.iter().map(|one| one.features).collect();
        let column = |value: fn(&Observation) -> f64| {
            DVector::from_iterator(points.len(), observations.iter().map(value))
        };
        let factor = Cholesky::new(
            shape * roughness.powi(2) + DMatrix::from_diagonal(&column(|one| one.estimate.variance)),
        )?;
        let whitening = factor.l().solve_lower_triangular(&DMatrix::identity(points.len(), points.len()))?;
        let (means, identity) =
            (column(|one| one.estimate.mean), DMatrix::identity(start.len(), start.len()));
        let mut parameters = start;
        // Gauss-Newton, with steps short enough for exponentials.
        for step in 1.. {
            let (values, slopes) = curves.at(&parameters, &points);
            let (residuals, slopes) = (&whitening * (&means - values), &whitening * slopes);
            let precision = Cholesky::new(slopes.transpose() * &slopes + &identity)?;
            let change = precision.solve(&(slopes.tr_mul(&residuals) - &parameters));
            if step == FITTING_STEPS || change.amax() < 0.02 {
                let deviance = residuals.norm_squared()
                    + parameters.norm_squared()
                    + factor.ln_determinant()
                    + precision.ln_determinant();
                return deviance.is_finite().then_some(Self {
                    roughness,
                    parameters,
                    whitening,
                    residuals,
                    slopes,
                    precision,
                    deviance,
                });
            }
            parameters += &change * (0.7 / change.amax().max(0.7));
        }
        None
    }
}

impl<'a> TimeModel<'a> {
    /// Nothing, if there is no observation or the numbers are beyond use. `counts` has each family's.
    pub(crate) fn fit(counts: &'a [Counts], observations: &[Observation]) -> Option<Self> {
        observations.first()?;
        let (curves, coordinates): (_, Vec<_>) = (
            CostCurves::new(counts, observations),
            observations.iter().map(|one| Coordinates::of(&one.features)).collect(),
        );
        let shape = DMatrix::from_fn(coordinates.len(), coordinates.len(), |row, column| {
            coordinates[row].covariance(coordinates[column])
        });
        let mut fits = Vec::<Fit>::new();
        for roughness in ROUGHNESSES.into_iter().rev() {
            let start =
                fits.last().map_or_else(|| DVector::zeros(curves.parameters()), |fit| fit.parameters.clone());
            fits.extend(Fit::new(&curves, observations, &shape, roughness, start));
        }
        // Few measurements always look smooth, so a smoother process has to explain them clearly better.
        let penalised = |fit: &Fit| fit.deviance + 6.0 * (1.0 - fit.roughness).max(0.0);
        let fit = fits.into_iter().min_by(|one, other| penalised(one).total_cmp(&penalised(other)))?;
        Some(Self { curves, coordinates, fit })
    }

    /// For settings of one size: each one's estimate, with the variance of its difference from the fastest.
    /// The fastest has its own variance. What they share cancels in a comparison.
    pub(crate) fn compare(&self, points: &[Features]) -> Vec<(Estimate, f64)> {
        let (Fit { roughness, parameters, whitening, residuals, slopes, precision, .. }, scale) =
            (&self.fit, self.fit.roughness.powi(2));
        let coordinates: Vec<_> = points.iter().map(Coordinates::of).collect();
        let cross = DMatrix::from_fn(self.coordinates.len(), coordinates.len(), |row, column| {
            self.coordinates[row].covariance(coordinates[column])
        });
        let cross = whitening * cross * roughness.powi(2);
        let (values, own_slopes) = self.curves.at(parameters, points);
        let means = values + cross.tr_mul(residuals);
        let unexplained = own_slopes.transpose() - slopes.transpose() * &cross;
        let weighted = precision.solve(&unexplained);
        let covariance = |one: usize, other: usize| {
            scale * coordinates[one].covariance(coordinates[other])
                - cross.column(one).dot(&cross.column(other))
                + unexplained.column(one).dot(&weighted.column(other))
        };
        let Some(best) = (0..points.len()).min_by(|one, other| means[*one].total_cmp(&means[*other])) else {
            return Vec::new();
        };
        let of_best = covariance(best, best);
        let estimate = |index| {
            let variance = covariance(index, index);
            (
                Estimate { mean: means[index], variance: variance.max(0.0) },
                (variance + of_best - 2.0 * covariance(index, best)).max(0.0),
            )
        };
        (0..points.len()).map(estimate).collect()
    }
}
