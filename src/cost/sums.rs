//! Costs that add one term an error.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::simd::{LANES, Vector, load, sum_lanes};

/// Separate sums, enough to hide the latency of an addition.
const CHAINS: usize = 4;

#[inline(always)]
fn add_term<S: Simd, const SQUARED: bool>(sum: Vector<S>, errors: Vector<S>) -> Vector<S> {
    if SQUARED { errors.mul_add(errors, sum) } else { sum + errors.abs() }
}

/// The sum of squares or of magnitudes in each column.
#[simd]
pub fn of_columns<S: Simd, const SQUARED: bool>(simd: S, rows: &[[f64; LANES]]) -> Vector<S> {
    let mut sums = [Vector::splat(simd, 0.0); CHAINS];
    let (groups, rest) = rows.as_chunks::<CHAINS>();
    for group in groups {
        for (sum, row) in sums.iter_mut().zip(group) {
            *sum = add_term::<S, SQUARED>(*sum, load(simd, row, 0));
        }
    }
    let mut total = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    for row in rest {
        total = add_term::<S, SQUARED>(total, load(simd, row, 0));
    }
    total
}

/// The sum of squares or of magnitudes.
#[inline(always)]
pub fn of<S: Simd, const SQUARED: bool>(simd: S, errors: &[f64]) -> f64 {
    let (rows, rest) = errors.as_chunks();
    let last = Vector::from_fn(simd, |lane| rest.get(lane).copied().unwrap_or(0.0));
    sum_lanes(add_term::<S, SQUARED>(of_columns::<S, SQUARED>(simd, rows), last))
}
