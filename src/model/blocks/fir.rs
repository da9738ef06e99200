//! A weighted sum: a FIR filter, and the numerator of any other.

use std::ops::Range;

use fearless_simd::prelude::*;
use serde::{Deserialize, Serialize};

use super::wiring::{AddNode, Blueprint, Dynamics, Excitation, Lags, PerInput};
use crate::Result;
use crate::data::Affine;
use crate::model::kernel::{Kernel, Pinned};
use crate::model::map::{Map, Points};
use crate::simd::{LANES, Vector, load, store};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fir {
    pub taps: PerInput,
    pub delay: PerInput,
}

impl Blueprint for Fir {
    fn wire(&self, sources: &[usize], add: AddNode) -> Result<Vec<usize>> {
        let lags = Lags { nb: self.taps.clone(), delay: self.delay.clone() };
        Ok(vec![add(Box::new(Linear), 0, lags.taps(sources)?)?])
    }

    fn dynamics(&self) -> Dynamics {
        Dynamics::Linear
    }

    fn excitation(&self, _inputs: usize) -> Excitation {
        Excitation::Lags(self.taps.clone(), 0)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Linear;

impl Kernel for Linear {
    fn is_linear(&self) -> bool {
        true
    }

    fn output_weights(&self, count: usize) -> Range<usize> {
        0..count
    }

    fn substitute(&self, params: &mut [f64], variable: usize, change: Affine) {
        params[variable] /= change.gain;
    }

    fn pins(&self, output: Pinned) -> Pinned {
        Pinned { gain: false, ..output }
    }

    fn term_size(&self, weight: usize, sizes: &[f64]) -> f64 {
        sizes[weight]
    }
}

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
