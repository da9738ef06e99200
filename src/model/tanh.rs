//! The hyperbolic tangent, with no parameters.

use fearless_simd::prelude::*;

use super::map::{Map, Points};
use crate::simd::{Vector, math, store};

#[derive(Clone, Copy, Debug)]
pub struct Tanh;

impl Map for Tanh {
    fn n_params(&self, _variables: usize) -> usize {
        0
    }

    #[inline(always)]
    fn value<S: Simd, const N: usize>(
        &self,
        simd: S,
        _params: &[f64],
        points: Points,
        at: usize,
    ) -> [Vector<S>; N] {
        let mut values = points.load::<S, N>(simd, points.starts[0], at);
        for value in &mut values {
            *value = math::tanh(*value);
        }
        values
    }

    #[inline(always)]
    fn partials<S: Simd>(
        &self,
        simd: S,
        params: &[f64],
        points: Points,
        at: usize,
        partials: &mut [f64],
        _stride: usize,
    ) {
        let [value] = self.value::<S, 1>(simd, params, points, at);
        store(value.mul_add(-value, 1.0), partials, 0);
    }
}
