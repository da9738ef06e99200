//! The exponential, the logarithm and the activations, each within a few units in the last place.
//!
//! The exponential is kept as a ratio, so an activation costs just one division.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use fearless_simd::{f32x16, prelude::*, u32x16, u64x8};

use super::Vector;

/// Adding this rounds to an integer, and leaves it in the low bits of the sum, biased as an
/// exponent is.
const ROUNDER: f64 = 6_755_399_441_055_744.0 + 1023.0;
const LN_2_HIGH: f64 = 6.931_471_803_691_238e-1;
const LN_2_LOW: f64 = 1.908_214_929_270_587_7e-10;

/// `exp(x) = scale (even + odd) / (even - odd)`, where `scale` is a power of two.
struct Ratio<S: Simd> {
    scale: Vector<S>,
    even: Vector<S>,
    odd: Vector<S>,
}

/// Clamps `x` to where the result is normal. `SPLIT` subtracts multiples of `ln 2` in two parts;
/// without it, the relative error grows by `3e-17 |x|`, less than that of rounding `x` itself.
#[inline(always)]
fn exp_ratio<S: Simd, const SPLIT: bool>(x: Vector<S>) -> Ratio<S> {
    let splat = |value| Vector::splat(x.simd, value);
    let x = splat(708.0).min(splat(-708.0).max(x));
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let k = rounded - ROUNDER;
    let r =
        if SPLIT { k.mul_add(-LN_2_LOW, k.mul_add(-LN_2_HIGH, x)) } else { k.mul_add(-LN_2, x) };
    let z = r * r;
    // The [5/5] Padé approximant, refitted by least squares on |r| <= ln(2) / 2 to within 6e-18.
    let even = z.mul_add(9.917_687_793_642_841e-4, 0.111_108_163_626_973_18).mul_add(z, 1.0);
    let odd = z.mul_add(3.304_423_849_881_519e-5, 0.013_887_415_146_820_667).mul_add(z, 0.5) * r;
    Ratio { scale: (rounded.bitcast::<u64x8<S>>() << 52).bitcast(), even, odd }
}

/// Saturates beyond ±708.
#[inline(always)]
pub fn exp<S: Simd>(x: Vector<S>) -> Vector<S> {
    let Ratio { scale, even, odd } = exp_ratio::<S, true>(x);
    scale.mul_add((odd + odd) / (even - odd), scale)
}

#[inline(always)]
pub fn sigmoid<S: Simd>(x: Vector<S>) -> Vector<S> {
    let Ratio { scale, even, odd } = exp_ratio::<S, false>(x);
    let top = scale * (even + odd);
    top / (top + (even - odd))
}

#[inline(always)]
pub fn tanh<S: Simd>(x: Vector<S>) -> Vector<S> {
    let Ratio { scale, even, odd } = exp_ratio::<S, false>(x + x);
    let (less, more) = (scale - 1.0, scale + 1.0);
    less.mul_add(even, more * odd) / more.mul_add(even, less * odd)
}

/// The sigmoid of `-t ln 2`, to within 3e-7, at about three times the speed of [`sigmoid`].
///
/// It goes through `N` vectors stage by stage, since one alone would wait on its own results.
#[inline(always)]
pub fn rough_sigmoid<S: Simd, const N: usize>(mut t: [f32x16<S>; N]) -> [f32x16<S>; N] {
    const ROUNDER: f32 = 12_582_912.0 + 127.0;
    let mut rounded = t;
    for n in 0..N {
        t[n] = t[n].max(-60.0).min(60.0);
        rounded[n] = t[n] + ROUNDER;
    }
    for n in 0..N {
        t[n] -= rounded[n] - ROUNDER;
    }
    let mut whole = t;
    for n in 0..N {
        let (r, scale) = (t[n], (rounded[n].bitcast::<u32x16<S>>() << 23).bitcast::<f32x16<S>>());
        // 2^r = up / down, by a refitted [2/2] Padé approximant.
        let even = r.mul_add(r, 25.039_179);
        let (up, down) = (r.mul_add(8.677_863, even), r.mul_add(-8.677_863, even));
        (t[n], whole[n]) = (down, scale.mul_add(up, down));
    }
    for n in 0..N {
        t[n] /= whole[n];
    }
    t
}

/// The natural logarithm of positive, normal numbers.
#[inline(always)]
pub fn ln<S: Simd>(x: Vector<S>) -> Vector<S> {
    let bits: u64x8<S> = x.bitcast();
    let exponent = (bits + (1f64.to_bits() - FRAC_1_SQRT_2.to_bits())) >> 52;
    let mantissa: Vector<S> = (bits - (exponent << 52) + 1f64.to_bits()).bitcast();
    let k = (exponent | (ROUNDER - 1023.0).to_bits()).bitcast::<Vector<S>>() - ROUNDER;
    // ln(m) = 2 atanh(s), by its series.
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let z = s * s;
    let mut series = Vector::splat(x.simd, 2.0 / 19.0);
    for order in [17.0, 15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0] {
        series = series.mul_add(z, 2.0 / order);
    }
    k.mul_add(LN_2, series * s)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vectorized;

    /// `exp`, `sigmoid`, `tanh`, and `ln` of the magnitude.
    fn all(x: f64) -> [f64; 4] {
        vectorized!(simd => {
            let x = Vector::splat(simd, x);
            [exp(x), sigmoid(x), tanh(x), ln(x.abs())].map(|value| value.to_array()[2])
        })
    }

    #[test]
    fn each_function_matches_the_standard_library() {
        for size in [1e-300, 1e-9, 0.4, 3.0, 40.0, 700.0] {
            for step in -2000..2000 {
                let x = size * (f64::from(step) + 0.37) / 2000.0;
                let expected = [x.exp(), 1.0 / (1.0 + (-x).exp()), x.tanh(), x.abs().ln()];
                let slack = [0.0, (-x).max(0.0) * 2e-16, 0.0, 0.0];
                for ((got, expected), slack) in all(x).into_iter().zip(expected).zip(slack) {
                    let error = (got / expected - 1.0).abs();
                    assert!(error < 9e-16 + slack, "{got} for {expected} at {x}");
                }
            }
        }
    }

    #[test]
    fn the_rough_sigmoid_is_as_near_as_stated() {
        for t in (-9000..9000).map(|step| step as f32 * 0.011).chain([f32::MIN, f32::MAX]) {
            let got = vectorized!(simd => rough_sigmoid([f32x16::splat(simd, t)])[0].to_array()[9]);
            assert!((f64::from(got) - 1.0 / (1.0 + f64::from(t).exp2())).abs() < 3e-7, "at {t}");
        }
    }

    #[test]
    fn activations_saturate_exactly() {
        for far in [50.0, 1e3, 1e308, f64::INFINITY] {
            assert_eq!(all(far)[1..3], [1.0, 1.0]);
            assert_eq!(all(-far)[2], -1.0);
            assert!((0.0..1e-21).contains(&all(-far)[1]));
        }
        assert_eq!(all(0.0)[..3], [1.0, 0.5, 0.0]);
    }
}
