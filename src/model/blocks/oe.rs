//! The output-error model `B(q) / F(q)`, and what keeps its denominator stable.

use std::f64::consts::PI;
use std::ops::Range;

use fearless_simd::{f64x2, prelude::*};
use serde::{Deserialize, Serialize};

use super::fir::Linear;
use super::wiring::{AddNode, Blueprint, Dynamics, Excitation, Lags};
use crate::Result;
use crate::data::Affine;
use crate::linalg::from_reflections;
use crate::model::kernel::{Kernel, Pinned, Tap};
use crate::model::map::{Map, Points, Wiring};
use crate::simd::{LANES, Vector, load, store};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Oe {
    #[serde(flatten)]
    pub lags: Lags,
    pub nf: usize,
}

impl Blueprint for Oe {
    fn wire(&self, sources: &[usize], add: AddNode) -> Result<Vec<usize>> {
        let mut signal = add(Box::new(Linear), 0, self.lags.taps(sources)?)?;
        if self.nf > 0 {
            signal = add(Box::new(AllPole), self.nf, vec![Tap { signal, lag: 0 }])?;
        }
        Ok(vec![signal])
    }

    fn dynamics(&self) -> Dynamics {
        Dynamics::Linear
    }

    fn excitation(&self, _inputs: usize) -> Excitation {
        Excitation::Lags(self.lags.nb.clone(), self.nf)
    }
}

/// `y[t] = x[t] - f1 y[t-1] - ... - fn y[t-n]`. Its variables are those lags and then `x`.
#[derive(Clone, Copy, Debug)]
struct AllPole;

impl Kernel for AllPole {
    fn is_linear(&self) -> bool {
        true
    }

    fn output_weights(&self, _count: usize) -> Range<usize> {
        0..0
    }

    fn substitute(&self, _params: &mut [f64], _variable: usize, _change: Affine) {}

    fn pins(&self, output: Pinned) -> Pinned {
        output
    }

    fn repair(&self, params: &mut [f64]) {
        stabilise(params);
    }

    /// The genes are reflection coefficients, so every candidate is stable.
    fn gene_range(&self) -> (f64, f64) {
        (-1.0, 1.0)
    }

    fn decode_genes(&self, genes: &mut [f64]) {
        from_reflections(genes);
    }

    fn decode_start(&self, coordinates: &mut [f64], longest: usize) {
        from_unit_box(coordinates, longest.max(32) as f64);
    }
}

impl Map for AllPole {
    fn n_params(&self, variables: usize) -> usize {
        variables - 1
    }

    #[inline(always)]
    fn value<S: Simd, const N: usize>(
        &self,
        simd: S,
        params: &[f64],
        points: Points,
        at: usize,
    ) -> [Vector<S>; N] {
        let order = points.starts.len() - 1;
        let mut values = points.load::<S, N>(simd, points.starts[order], at);
        // The newest output comes last, so that the next sample waits for one operation only.
        for k in (0..order).rev() {
            let weight = -load(simd, params, k * LANES);
            for (value, past) in
                values.iter_mut().zip(points.load::<S, N>(simd, points.starts[k], at))
            {
                *value = weight.mul_add(past, *value);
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
        let order = points.starts.len() - 1;
        for k in 0..order {
            store(-load(simd, points.data, points.starts[k] + at), partials, k * stride);
            store(-load(simd, params, k * LANES), partials, (order + k) * stride);
        }
        store(Vector::splat(simd, 1.0), partials, 2 * order * stride);
    }

    /// The two newest outputs stay in registers, since a trip through memory would double the time.
    #[inline(always)]
    fn filter<S: Simd>(&self, simd: S, wiring: Wiring, data: &mut [f64], steps: Range<usize>) {
        let Wiring { params, starts, origin: output, .. } = wiring;
        let order = starts.len() - 1;
        let input = starts[order];
        let weight = |k: usize| if k < order { -params[k * LANES] } else { 0.0 };
        let (first, second) = (f64x2::splat(simd, weight(0)), f64x2::splat(simd, weight(1)));
        let mut newest = f64x2::splat(simd, data[starts[0] + steps.start]);
        let mut older = f64x2::splat(simd, data[starts[1.min(order - 1)] + steps.start]);
        for t in steps {
            let mut value = f64x2::splat(simd, data[input + t]);
            for k in (2..order).rev() {
                value = f64x2::splat(simd, weight(k)).mul_add(data[output + t - k - 1], value);
            }
            (older, newest) = (newest, first.mul_add(newest, second.mul_add(older, value)));
            data[output + t] = newest[0];
        }
    }
}

/// Turns coordinates in [-1, 1] into `f1..fn`, in place, so that a uniform draw resembles a real
/// plant: frequencies, down to one cycle in `slowest` samples, and dampings are spread on a
/// logarithmic scale. Each pair gives the reflection coefficients of one second-order section.
fn from_unit_box(values: &mut [f64], slowest: f64) {
    // The end of the range falls away to an integrator, which local steps reach only slowly.
    let plunge = |c: f64| 1e-4f64.powf((10.0 * c - 9.0).max(0.0));
    let frequency = |c: f64| PI * slowest.powf(-(0.5 + 0.5 * c).powf(1.3)) * plunge(c);
    let mut product = vec![1.0];
    for pair in values.chunks(2) {
        let angle = frequency(pair[0]);
        let mut section = match *pair {
            [_, damping] => vec![-angle.cos(), (-0.7 * 8f64.powf(damping) * angle.sin()).exp()],
            _ => vec![2.0 * angle / PI - 1.0],
        };
        section.iter_mut().for_each(|k| *k = k.clamp(-1.0 + 1e-12, 1.0 - 1e-9));
        from_reflections(&mut section);
        product.resize(product.len() + section.len(), 0.0);
        for i in (1..product.len()).rev() {
            product[i] +=
                section.iter().zip(product[..i].iter().rev()).map(|(s, p)| s * p).sum::<f64>();
        }
    }
    values.copy_from_slice(&product[1..]);
    // Rounding can push poles that crowd near 1 over the edge.
    stabilise(values);
}

/// Whether every pole lies strictly within `radius`.
fn is_within(denominator: &[f64], radius: f64) -> bool {
    let mut f: Vec<f64> = (1..).zip(denominator).map(|(k, f)| f / radius.powi(k)).collect();
    // A pole at 1 that only rounding hides is not inside.
    if 1.0 + f.iter().sum::<f64>() <= 4.0 * f64::EPSILON * f.iter().map(|f| f.abs()).sum::<f64>() {
        return false;
    }
    while let Some(reflection) = f.pop() {
        if reflection.is_nan() || reflection.abs() >= 1.0 {
            return false;
        }
        // By sum and difference, which keeps its digits when poles crowd together near 1.
        let m = f.len();
        for i in 0..m.div_ceil(2) {
            let sum = (f[i] + f[m - 1 - i]) / (1.0 + reflection);
            let difference = (f[i] - f[m - 1 - i]) / (1.0 - reflection);
            (f[i], f[m - 1 - i]) = (0.5 * (sum + difference), 0.5 * (sum - difference));
        }
    }
    true
}

/// Shrinks all poles alike until the largest is just inside the unit circle.
fn stabilise(denominator: &mut [f64]) {
    const MARGIN: f64 = 1e-7;
    if is_within(denominator, 1.0 - MARGIN / 2.0) {
        return;
    }
    let (mut inner, mut outer) =
        (1.0 - MARGIN, 2.0 + denominator.iter().map(|f| f.abs()).sum::<f64>());
    for _ in 0..32 {
        let middle = (inner * outer).sqrt();
        *(if is_within(denominator, middle) { &mut outer } else { &mut inner }) = middle;
    }
    (1..).zip(denominator).for_each(|(k, f)| *f *= ((1.0 - MARGIN) / outer).powi(k));
}
