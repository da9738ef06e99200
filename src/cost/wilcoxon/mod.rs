//! The Wilcoxon norm: the sorted errors, weighted by `sqrt(12) (i / (K + 1) - 1/2)`.

mod norm;
pub mod rows;
mod scorer;

pub use scorer::{SCREENED, Scorer};

use super::scores::Scores;
use super::tau::tau_of_errors;
use super::traits::{Cost, Counts, Loss, or_infinity};
use crate::data::{median_magnitude, repeated, thinned};
use crate::simd::sort::{argsort, median, sort_on};
use crate::simd::{LANES, all_finite};
use crate::{PASS, Result, Runtime};

/// Next to zero a rank over its error is noise, and a greater weight would pin the fit there.
const MAX_WEIGHT: f64 = 100.0;

/// It is blind to a constant.
pub struct Wilcoxon;

impl Loss for Wilcoxon {
    fn value(&self, errors: &mut [f64], counts: Counts, runtime: &Runtime) -> Result<f64> {
        if counts.is_none() || !all_finite(errors) {
            return Scorer::new(errors.len()).score(errors, f64::INFINITY, runtime);
        }
        let (middle, mut sum) = (middle_rank(errors, counts), 0.0);
        for_each_rank(errors, counts, runtime, |t, count, rank| {
            sum += count * (rank - middle) * errors[t]
        })?;
        Ok(or_infinity(sum * 3f64.sqrt() / middle))
    }

    fn weights(&self, errors: &mut [f64], counts: Counts, runtime: &Runtime) -> Result<Vec<f64>> {
        let copies = |counts| repeated(errors, counts);
        let centre = median(&mut counts.map_or_else(|| errors.to_vec(), copies));
        runtime.check()?;
        errors.iter_mut().for_each(|error| *error -= centre);
        rank_weights(errors, counts, middle_rank(errors, counts), runtime)
    }
}

impl Cost for Wilcoxon {
    fn name(&self) -> &'static str {
        "wilcoxon"
    }

    fn error_scale(&self, errors: Vec<f64>, fitted: usize, runtime: &Runtime) -> Result<f64> {
        tau_of_errors(errors, Scores::Wilcoxon, fitted, runtime)
    }

    fn anchored(&self) -> Option<&'static dyn Loss> {
        Some(&SignedRank)
    }

    fn is_wilcoxon_norm(&self) -> bool {
        true
    }

    fn of_lanes(&self, rows: &mut [[f64; LANES]], _: &Runtime) -> Result<[f64; LANES]> {
        Ok(scorer::score_columns(rows, LANES))
    }
}

/// The norm of the errors and their negatives, which does see a constant.
struct SignedRank;

impl Loss for SignedRank {
    fn value(&self, errors: &mut [f64], counts: Counts, runtime: &Runtime) -> Result<f64> {
        if !all_finite(errors) {
            return Ok(f64::INFINITY);
        }
        errors.iter_mut().for_each(|error| *error = error.abs());
        let mut sum = 0.0;
        if counts.is_some() {
            for_each_rank(errors, counts, runtime, |t, count, rank| {
                sum += count * rank * errors[t]
            })?;
        } else {
            sort_on(errors, runtime)?;
            sum = errors.iter().enumerate().map(|(i, error)| (i + 1) as f64 * error).sum();
        }
        Ok(sum / (2.0 * middle_rank(errors, counts)))
    }

    fn weights(&self, errors: &mut [f64], counts: Counts, runtime: &Runtime) -> Result<Vec<f64>> {
        rank_weights(&Vec::from_iter(errors.iter().map(|error| error.abs())), counts, 0.0, runtime)
    }
}

fn middle_rank(values: &[f64], counts: Counts) -> f64 {
    (counts.map_or(values.len() as f64, |counts| counts.iter().sum()) + 1.0) / 2.0
}

/// Calls `visit(index, count, rank)`. The copies of a value share the mean of their ranks.
fn for_each_rank(
    values: &[f64],
    counts: Counts,
    runtime: &Runtime,
    mut visit: impl FnMut(usize, f64, f64),
) -> Result<()> {
    let (mut order, mut below) = (Vec::new(), 0.0);
    argsort(values, &mut order, runtime)?;
    for stretch in order.chunks(PASS) {
        runtime.check()?;
        for index in stretch.iter().map(|&index| index as usize) {
            let count = counts.map_or(1.0, |counts| counts[index]);
            visit(index, count, below + (count + 1.0) / 2.0);
            below += count;
        }
    }
    Ok(())
}

/// Each value's rank, counted from `zero`, over the value itself.
fn rank_weights(values: &[f64], counts: Counts, zero: f64, runtime: &Runtime) -> Result<Vec<f64>> {
    let last_rank = 2.0 * middle_rank(values, counts) - 1.0;
    let unit = 2.0 * median_magnitude(thinned(values)) / (last_rank - zero);
    let mut weights = vec![0.0; values.len()];
    for_each_rank(values, counts, runtime, |index, _, rank| weights[index] = rank - zero)?;
    for (weight, value) in weights.iter_mut().zip(values) {
        let ratio = unit * *weight / value;
        *weight = if ratio.is_nan() { 1.0 } else { ratio.abs().min(MAX_WEIGHT) };
    }
    Ok(weights)
}
