//! The hyperbolic tangent, with no parameters.

use std::ops::Range;

use fearless_simd::prelude::*;
use serde::{Deserialize, Serialize};

use super::wiring::{AddNode, Blueprint, Excitation, PerInput, wire_each};
use crate::Result;
use crate::data::Affine;
use crate::model::kernel::{Kernel, Pinned};
use crate::model::map::{Map, Points};
use crate::simd::{Vector, math, store};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tanh {}

impl Blueprint for Tanh {
    fn wire(&self, sources: &[usize], add: AddNode) -> Result<Vec<usize>> {
        wire_each(self, sources, add)
    }

    fn excitation(&self, _inputs: usize) -> Excitation {
        Excitation::Lags(PerInput::All(1), 0)
    }
}

impl Kernel for Tanh {
    fn nanos(&self) -> f64 {
        1.5
    }

    fn output_weights(&self, _count: usize) -> Range<usize> {
        0..0
    }

    fn substitute(&self, _params: &mut [f64], _variable: usize, _change: Affine) {}

    fn pins(&self, _output: Pinned) -> Pinned {
        Pinned { gain: true, shift: true }
    }

    /// There it bends, and does not yet saturate.
    fn wanted_size(&self) -> Option<f64> {
        Some(0.5)
    }
}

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
