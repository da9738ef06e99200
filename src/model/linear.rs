//! A weighted sum: a FIR filter, and the numerator of any other.

use fearless_simd::prelude::*;

use super::map::{Map, Points};
use crate::simd::{LANES, Vector, load, store};

#[derive(Clone, Copy, Debug)]
pub struct Linear;

impl Map for Linear {
    fn n_params(&self, variables: usize) -> usize {
        variables
    }

    #[inline(always)]
    fn value<S: Simd, const N: usize>(
        &self,
        simd: S,
        params: &[f64],
        points: Points,
        at: usize,
    ) -> [Vector<S>; N] {
        let mut sums = [Vector::splat(simd, 0.0); N];
        for (weight, &start) in params.as_chunks::<LANES>().0.iter().zip(points.starts) {
            let weight = Vector::load_array_ref(simd, weight);
            for (sum, x) in sums.iter_mut().zip(points.load::<S, N>(simd, start, at)) {
                *sum = weight.mul_add(x, *sum);
            }
        }
        sums
    }

    #[inline(always)]
    fn partials<S: Simd>(
        &self,
        simd: S,
        params: &[f64],
        points: Points,
        at: usize,
        partials: &mut [f64],
        stride: usize,
    ) {
        let count = points.starts.len();
        for (j, &start) in points.starts.iter().enumerate() {
            store(load(simd, points.data, start + at), partials, j * stride);
            store(load(simd, params, j * LANES), partials, (count + j) * stride);
        }
    }
}
