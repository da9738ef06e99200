//! Weighted products of columns: the normal equations of every Gauss-Newton step.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::{LANES, Vector, load, sum_lanes};
use crate::vectorized;

/// Adds `sum_t weights[t] a_i[t] a_j[t]` to `gram[i * count + j]`, for every `j <= i`.
///
/// Column `a_i` starts at `columns[i * stride]`. The length of `weights` is a multiple of
/// [`LANES`]: pad with zero weights over finite values. Pass a few hundred rows at a time.
pub fn add_gram(columns: &[f64], stride: usize, count: usize, weights: &[f64], gram: &mut [f64]) {
    vectorized!(simd => add_gram_on(simd, columns, stride, count, weights, gram));
}

#[simd]
fn add_gram_on<S: Simd>(
    simd: S,
    columns: &[f64],
    stride: usize,
    count: usize,
    weights: &[f64],
    gram: &mut [f64],
) {
    const TILE: usize = 4;
    let rows = weights.len();
    let column = |i: usize| &columns[i * stride..][..rows];
    for i in 0..count {
        let left = column(i);
        for first in (0..=i).step_by(TILE) {
            let right: [&[f64]; TILE] = std::array::from_fn(|k| column((first + k).min(i)));
            let mut sums = [Vector::splat(simd, 0.0); TILE];
            for at in (0..rows).step_by(LANES) {
                let weighted = load(simd, left, at) * load(simd, weights, at);
                for k in 0..TILE {
                    sums[k] = weighted.mul_add(load(simd, right[k], at), sums[k]);
                }
            }
            for (j, sum) in (first..=i).zip(sums) {
                gram[i * count + j] += sum_lanes(sum);
            }
        }
    }
}
