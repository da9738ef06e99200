//! Order statistics, and the two measures of spread that need no fit.

use crate::simd::sort::{median, sort};

/// The median magnitude of normal noise, in standard deviations.
pub const MEDIAN_MAGNITUDE: f64 = 0.674_489_750_196_081_7;

pub fn sorted(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.collect();
    sort(&mut values);
    values
}

/// Interpolates between neighbours in `sorted`, which must not be empty.
pub fn at_rank(sorted: &[f64], rank: f64) -> f64 {
    let rank = rank.clamp(0.0, (sorted.len() - 1) as f64);
    let (below, above) = (sorted[rank as usize], sorted[rank.ceil() as usize]);
    (below * (1.0 - rank.fract()) + above * rank.fract()).max(below).min(above)
}

pub fn quantile(sorted: &[f64], share: f64) -> f64 {
    at_rank(sorted, share * (sorted.len() - 1) as f64)
}

/// The least and the greatest of the `values`.
pub fn range(values: &[f64]) -> [f64; 2] {
    values.iter().fold([f64::MAX, f64::MIN], |[low, high], &x| [low.min(x), high.max(x)])
}

/// Half the distance between the quartiles, or between the nearest quantiles outside that differ.
pub fn central_range(sorted: &[f64]) -> f64 {
    let half = |tail: f64| quantile(sorted, 1.0 - tail) / 2.0 - quantile(sorted, tail) / 2.0;
    [0.25, 0.1, 0.02, 0.0].into_iter().map(half).find(|&half| half > 0.0).unwrap_or(0.0)
}

/// The median magnitude: of the values that are not zero, if most are. Zero if all are.
pub fn median_magnitude(mut values: Vec<f64>) -> f64 {
    values.iter_mut().for_each(|value| *value = value.abs());
    let middle = if values.is_empty() { return 0.0 } else { median(&mut values) };
    if middle > 0.0 {
        return middle;
    }
    values.retain(|&value| value > 0.0);
    median_magnitude(values)
}

/// The middle of the narrowest range that holds a quarter of `values`, which is overwritten.
pub fn mode(values: &mut [f64]) -> f64 {
    sort(values);
    let ranges = values
        .windows(values.len() / 4 + 1)
        .map(|run| (run[run.len() - 1] - run[0], run[run.len() / 2]));
    ranges.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(0.0, |(_, middle)| middle)
}
