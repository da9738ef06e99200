//! Straight lines between knots. The first and last lines go on beyond them.

use fearless_simd::prelude::*;

use super::map::{Map, Points};
use crate::simd::{LANES, Vector, load, store};

/// The parameters are the knots' positions, in increasing order, and then the values there.
#[derive(Clone, Copy, Debug)]
pub struct Piecewise {
    pub knots: usize,
}

impl Piecewise {
    /// Sorts the knots and keeps them apart, since a steep sliver can only serve an outlier.
    pub fn order_knots(params: &mut [f64]) {
        let (positions, values) = params.split_at_mut(params.len() / 2);
        if !positions.is_sorted() {
            let mut knots: Vec<_> = positions.iter().copied().zip(values.iter().copied()).collect();
            knots.sort_by(|a, b| a.0.total_cmp(&b.0));
            for (j, knot) in knots.into_iter().enumerate() {
                (positions[j], values[j]) = knot;
            }
        }
        let last = positions.len() - 1;
        let gap = 0.02 * (positions[last] - positions[0]) / last as f64;
        for j in 1..last {
            let highest = positions[last] - (last - j) as f64 * gap;
            positions[j] = positions[j].max(positions[j - 1] + gap).min(highest);
        }
    }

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
