//! A sharp peak on a long tail makes a dip too. Where a fit is all but exact on some rows, the
//! others must not pass for outliers.

use crate::data::{median_magnitude, quantile, sorted};

/// The ninth decile of the distances over their median: 1.8 if they are uniform, 2.4 for a normal
/// tail and 3.3 for an exponential one. Chance adds about the second over the root of their count.
const DECAYING: [f64; 2] = [2.2, 0.7];
/// In interquartile ranges of the responses: the most for the median distance, and for any.
const ORDINARY: [f64; 2] = [1.5, 8.0];
const MIN_ROWS: usize = 8;

/// How far some flagged `residuals` might be regular, if most are no larger than the `spread` of the
/// responses themselves.
pub fn ordinary_reach(residuals: &[f64], spread: f64) -> Option<f64> {
    let is_ordinary = median_magnitude(residuals.to_vec()) <= ORDINARY[0] * spread;
    (is_ordinary && residuals.len() >= MIN_ROWS).then_some(ORDINARY[1] * spread)
}

/// Whether some distances crowd towards the fit, as those of a tail do.
pub fn decays(distances: impl Iterator<Item = f64>) -> bool {
    let distances = sorted(distances.map(f64::abs));
    let least = DECAYING[0] * (1.0 + DECAYING[1] / (distances.len() as f64).sqrt());
    let past_first = |share| quantile(&distances, share) - quantile(&distances, 0.05);
    past_first(0.9) > least * past_first(0.5)
}
