//! Straight lines between knots. The first and last lines go on beyond them.

use std::ops::Range;

use fearless_simd::prelude::*;
use serde::{Deserialize, Serialize};

use super::wiring::{AddNode, Blueprint, Excitation, PerInput, wire_each};
use crate::data::{Affine, Extent};
use crate::model::kernel::{Generator, Kernel, Knots, WeightedSum};
use crate::model::map::{Map, Points, Vectorized};
use crate::simd::{LANES, Vector, load, store};
use crate::{Result, ensure};

/// The least gap between knots, as a share of their mean gap.
const MIN_GAP: f64 = 0.02;
/// A knot within this share of the visited range from its end goes no further out.
const EDGE: f64 = 0.01;

/// The parameters are the knots' positions, in increasing order, and then the values there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Piecewise {
    pub knots: usize,
}

impl Blueprint for Piecewise {
    fn wire(&self, sources: &[usize], add: AddNode) -> Result<Vec<usize>> {
        wire_each(self, sources, add)
    }

    fn excitation(&self, inputs: usize) -> Excitation {
        if inputs > 1 {
            Excitation::Lags(PerInput::All(1), 0)
        } else {
            Excitation::Powers(self.knots - 1)
        }
    }
}

impl Kernel for Piecewise {
    fn output_weights(&self, count: usize) -> Range<usize> {
        self.knots..count
    }

    fn substitute(&self, params: &mut [f64], _variable: usize, change: Affine) {
        params[..self.knots].iter_mut().for_each(|x| *x = change.of(*x));
        self.repair(params);
    }

    fn change_constants(&self, params: &mut [f64], change: Affine) {
        params[self.knots..].iter_mut().for_each(|y| *y += change.shift);
    }

    /// Sorts the knots and keeps them apart, since a steep sliver can only serve an outlier.
    fn repair(&self, params: &mut [f64]) {
        let (positions, values) = params.split_at_mut(self.knots);
        if !positions.is_sorted() {
            let mut knots: Vec<_> = positions.iter().copied().zip(values.iter().copied()).collect();
            knots.sort_by(|a, b| a.0.total_cmp(&b.0));
            for (j, knot) in knots.into_iter().enumerate() {
                (positions[j], values[j]) = knot;
            }
        }
        let last = positions.len() - 1;
        let gap = MIN_GAP * (positions[last] - positions[0]) / last as f64;
        for j in 1..last {
            let highest = positions[last] - (last - j) as f64 * gap;
            positions[j] = positions[j].max(positions[j - 1] + gap).min(highest);
        }
    }

    fn check(&self, params: &[f64]) -> Result<()> {
        let knots = &params[..self.knots];
        ensure!(
            knots.is_sorted_by(|a, b| a < b),
            "params must give a PiecewiseLinear increasing knot positions, and then the values \
             there; got the positions {knots:?}"
        );
        Ok(())
    }

    fn knots(&self) -> Option<&dyn Knots> {
        Some(self)
    }

    fn adapt(&self, params: &mut [f64], extents: &[Extent]) {
        let Extent { low, high, .. } = extents[0];
        let width = if high > low { high - low } else { 1.0 };
        (0..self.knots).for_each(|j| params[j] = low + width * j as f64 / (self.knots - 1) as f64);
    }

    fn imitate(&self, params: &mut [f64], sum: &WeightedSum, _rng: &mut Generator) {
        self.adapt(params, sum.variables);
        (0..self.knots).for_each(|j| params[self.knots + j] = sum.weights[0] * params[j]);
    }
}

/// An outer line that rests on a few samples can take any slope, and it goes on for ever. And the
/// end knots only slide along their lines.
impl Knots for Piecewise {
    fn confine(&self, params: &mut [f64], [low, high]: [f64; 2]) {
        let knots = self.knots;
        if knots < 3 || low >= high || (low <= params[1] && params[knots - 2] <= high) {
            return;
        }
        let (before, gap) = (params.to_vec(), (high - low) / (10 * knots) as f64);
        for j in 0..knots {
            let (below, above) = (j as f64 - 1.0, (knots - j) as f64 - 2.0);
            params[j] = match j {
                0 => before[j].min(low - gap),
                _ if j == knots - 1 => before[j].max(high + gap),
                _ => before[j].max(low + below * gap).min(high - above * gap),
            };
            params[knots + j] = self.at(&before, &[params[j]]).0;
        }
    }

    fn held(&self, params: &[f64], pull: &[f64], [low, high]: [f64; 2]) -> Vec<usize> {
        let margin = EDGE * (high - low);
        let is_leaving = |&j: &usize| {
            (params[j] <= low + margin && pull[j] < 0.0)
                || (params[j] >= high - margin && pull[j] > 0.0)
        };
        (1..self.knots - 1).filter(is_leaving).chain([0, self.knots - 1]).collect()
    }

    fn standardise(&self, params: &mut [f64], extent: &Extent) -> Vec<usize> {
        let last = self.knots - 1;
        for (end, position) in [(0, extent.low), (last, extent.high)] {
            let mut moved = params.to_vec();
            (moved[end], moved[self.knots + end]) = (position, self.at(params, &[position]).0);
            let mut repaired = moved.clone();
            self.repair(&mut repaired);
            if repaired == moved && moved[0] < moved[last] {
                params.copy_from_slice(&moved);
            }
        }
        vec![0, last]
    }
}

impl Piecewise {
    /// The left end, the width and the slope of a segment, and the value at its left end.
    #[inline(always)]
    fn segment<S: Simd>(&self, simd: S, params: &[f64], j: usize) -> [Vector<S>; 4] {
        let left = load(simd, params, j * LANES);
        let width = load(simd, params, (j + 1) * LANES) - left;
        let base = load(simd, params, (self.knots + j) * LANES);
        let rise = load(simd, params, (self.knots + j + 1) * LANES) - base;
        [left, width, rise / width, base]
    }
}

impl Map for Piecewise {
    fn n_params(&self, _variables: usize) -> usize {
        2 * self.knots
    }

    #[inline(always)]
    fn value<S: Simd, const N: usize>(
        &self,
        simd: S,
        params: &[f64],
        points: Points,
        at: usize,
    ) -> [Vector<S>; N] {
        let inputs = points.load::<S, N>(simd, points.starts[0], at);
        let mut values = inputs;
        for j in 0..self.knots - 1 {
            let [left, _, slope, base] = self.segment(simd, params, j);
            for (value, x) in values.iter_mut().zip(inputs) {
                let line = slope.mul_add(x - left, base);
                *value = if j == 0 { line } else { x.simd_ge(left).select(line, *value) };
            }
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
        stride: usize,
    ) {
        let x = load(simd, points.data, points.starts[0] + at);
        let zero = Vector::splat(simd, 0.0);
        let (mut by_input, mut from_left, mut by_position) = (zero, zero, zero);
        for j in 0..self.knots - 1 {
            let [left, width, slope, _] = self.segment(simd, params, j);
            let mut inside = Vector::splat(simd, 1.0);
            if j > 0 {
                inside = x.simd_ge(left).select(inside, zero);
            }
            if j + 2 < self.knots {
                inside = x.simd_lt(load(simd, params, (j + 1) * LANES)).select(inside, zero);
            }
            let right_share = inside * (x - left) / width;
            let left_share = inside - right_share;
            store(by_position - slope * left_share, partials, j * stride);
            store(from_left + left_share, partials, (self.knots + j) * stride);
            (from_left, by_position) = (right_share, -slope * right_share);
            by_input = inside.mul_add(slope, by_input);
        }
        store(by_position, partials, (self.knots - 1) * stride);
        store(from_left, partials, (2 * self.knots - 1) * stride);
        store(by_input, partials, 2 * self.knots * stride);
    }
}
