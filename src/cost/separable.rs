//! Losses that add one term for each error.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::traits::{Counts, or_infinity};
use crate::simd::{LANES, Vector, load, load_padded, sum_lanes};
use crate::vectorized;

/// Separate sums, enough to hide the latency of an addition.
const CHAINS: usize = 4;

pub trait Separable: Sized {
    /// Adds each error's term to its lane of `sums`. The term of zero is zero.
    fn add<S: Simd>(&self, sums: Vector<S>, errors: Vector<S>) -> Vector<S>;

    fn sum(&self, errors: &[f64], counts: Counts) -> f64 {
        or_infinity(vectorized!(simd => sum(simd, self, errors, counts)))
    }

    fn sum_by_lane(&self, rows: &[[f64; LANES]]) -> [f64; LANES] {
        vectorized!(simd => sum_rows(simd, self, rows).to_array()).map(or_infinity)
    }
}

#[simd]
fn sum_rows<S: Simd, L: Separable>(simd: S, loss: &L, rows: &[[f64; LANES]]) -> Vector<S> {
    let mut sums = [Vector::splat(simd, 0.0); CHAINS];
    let (groups, rest) = rows.as_chunks::<CHAINS>();
    for group in groups {
        for (sum, row) in sums.iter_mut().zip(group) {
            *sum = loss.add(*sum, load(simd, row, 0));
        }
    }
    let mut total = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    for row in rest {
        total = loss.add(total, load(simd, row, 0));
    }
    total
}

#[simd]
fn sum<S: Simd, L: Separable>(simd: S, loss: &L, errors: &[f64], counts: Counts) -> f64 {
    let Some(counts) = counts else {
        let (rows, rest) = errors.as_chunks();
        return sum_lanes(loss.add(sum_rows(simd, loss, rows), load_padded(simd, rest, 0)));
    };
    let (zero, mut total) = (Vector::splat(simd, 0.0), Vector::splat(simd, 0.0));
    for at in (0..errors.len()).step_by(LANES) {
        let terms = loss.add(zero, load_padded(simd, errors, at));
        total = terms.mul_add(load_padded(simd, counts, at), total);
    }
    sum_lanes(total)
}
