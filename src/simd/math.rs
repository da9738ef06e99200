//! The exponential and the activations built on it.

use fearless_simd::prelude::*;

use super::Vector;

/// Adding this rounds to an integer, and leaves it in the low bits of the sum.
const ROUNDER: f64 = 6_755_399_441_055_744.0;
const LN_2_HIGH: f64 = 6.931_471_803_691_238e-1;
const LN_2_LOW: f64 = 1.908_214_929_270_587_7e-10;

/// `(2^k, r)` with `exp(x) = 2^k (1 + r)`, for `x` clamped to where both are normal.
#[inline(always)]
fn exp_parts<S: Simd>(x: Vector<S>) -> (Vector<S>, Vector<S>) {
    let splat = |value| Vector::splat(x.simd, value);
    let x = splat(708.0).min(splat(-708.0).max(x));
    let rounded = x.mul_add(std::f64::consts::LOG2_E, ROUNDER + 1023.0);
    let k = rounded - (ROUNDER + 1023.0);
    let r = k.mul_add(-LN_2_LOW, k.mul_add(-LN_2_HIGH, x));
    let mut factorial = 6_227_020_800.0;
    let mut series = splat(1.0 / factorial);
    for order in (3..=13).rev() {
        factorial /= f64::from(order);
        series = series.mul_add(r, 1.0 / factorial);
    }
    (Vector::from_bits(rounded.to_bits() << 52), (r * r).mul_add(series, r))
}

/// Saturates beyond ±708.
#[inline(always)]
pub fn exp<S: Simd>(x: Vector<S>) -> Vector<S> {
    let (scale, rest) = exp_parts(x);
    scale.mul_add(rest, scale)
}

#[inline(always)]
pub fn sigmoid<S: Simd>(x: Vector<S>) -> Vector<S> {
    Vector::splat(x.simd, 1.0) / (exp(-x) + 1.0)
}

#[inline(always)]
pub fn tanh<S: Simd>(x: Vector<S>) -> Vector<S> {
    let (scale, rest) = exp_parts(x + x);
    let exp_minus_one = scale.mul_add(rest, scale - 1.0);
    exp_minus_one / (exp_minus_one + 2.0)
}
