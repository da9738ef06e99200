//! Operations on plain vectors. Those on two go as far as the shorter.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::simd::{LANES, Vector, load, sum_lanes};
use crate::vectorized;

/// Separate sums, enough to hide the latency of an addition.
const CHAINS: usize = 4;

#[inline]
pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    let len = left.len().min(right.len());
    let whole = if len < 2 * LANES { 0 } else { len - len % LANES };
    let rest: f64 = left[whole..len].iter().zip(&right[whole..]).map(|(a, b)| a * b).sum();
    if whole == 0 { rest } else { rest + dot_of_vectors(&left[..whole], &right[..whole]) }
}

fn dot_of_vectors(left: &[f64], right: &[f64]) -> f64 {
    #[simd]
    fn on<S: Simd>(simd: S, left: &[f64], right: &[f64]) -> f64 {
        let mut sums = [Vector::splat(simd, 0.0); CHAINS];
        let (left, left_rest) = left.as_chunks::<{ CHAINS * LANES }>();
        let (right, right_rest) = right.as_chunks::<{ CHAINS * LANES }>();
        for (left, right) in left.iter().zip(right) {
            for (n, sum) in sums.iter_mut().enumerate() {
                *sum = load(simd, left, n * LANES).mul_add(load(simd, right, n * LANES), *sum);
            }
        }
        for at in (0..left_rest.len()).step_by(LANES) {
            sums[0] = load(simd, left_rest, at).mul_add(load(simd, right_rest, at), sums[0]);
        }
        sum_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]))
    }
    vectorized!(simd => on(simd, left, right))
}

/// Adds `factor` times `other` to `vector`.
#[inline]
pub fn add_scaled(vector: &mut [f64], factor: f64, other: &[f64]) {
    vector.iter_mut().zip(other).for_each(|(value, other)| *value += factor * other);
}

#[inline]
pub fn multiply(vector: &mut [f64], factors: &[f64]) {
    vector.iter_mut().zip(factors).for_each(|(value, factor)| *value *= factor);
}

/// A copy of `vector`, times as many `factors` as there are.
pub fn product(vector: &[f64], factors: &[f64]) -> Vec<f64> {
    let mut product = vector.to_vec();
    multiply(&mut product, factors);
    product
}

pub fn difference(left: &[f64], right: &[f64]) -> Vec<f64> {
    left.iter().zip(right).map(|(a, b)| a - b).collect()
}

/// Infinite if any value is not finite.
pub fn max_magnitude(values: &[f64]) -> f64 {
    // The bits of magnitudes sort as the magnitudes do, with NaN last.
    let bits = |value: &f64| value.abs().to_bits() as i64;
    let most = vectorized!(_simd => values.iter().fold(0, |most, value| most.max(bits(value))));
    f64::from_bits((most as u64).min(f64::INFINITY.to_bits()))
}

/// Levinson's step-up: turns reflection coefficients into `f1..fn`, in place. Any in (-1, 1) make
/// `1 + f1 q^-1 + ...` a stable denominator.
pub fn from_reflections(values: &mut [f64]) {
    for m in 1..values.len() {
        let reflection = values[m];
        for i in 0..m.div_ceil(2) {
            let (low, high) = (values[i], values[m - 1 - i]);
            values[i] = low + reflection * high;
            values[m - 1 - i] = high + reflection * low;
        }
    }
}
