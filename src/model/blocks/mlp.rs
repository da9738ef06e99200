//! A multilayer perceptron with one hidden layer.

use std::ops::Range;

use fearless_simd::prelude::*;
use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::wiring::{AddNode, Blueprint, Excitation, PerInput, wire_jointly};
use crate::Result;
use crate::data::Affine;
use crate::model::kernel::{Generator, Kernel, WeightedSum};
use crate::model::map::{Map, Points};
use crate::simd::{LANES, Vector, load, math, store};

/// The reach of a start's weights on standard variables, at which nodes bend but do not saturate.
const START_WEIGHT: f64 = 1.5;
/// The size of the sum in a node that has to be straight; and with feedback, which magnifies a bend.
const STRAIGHT: [f64; 2] = [0.3, 0.05];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Activation {
    Linear,
    Sigmoid,
    Tanh,
}

impl Activation {
    #[inline(always)]
    fn apply<S: Simd, const N: usize>(self, mut sums: [Vector<S>; N]) -> [Vector<S>; N] {
        match self {
            Self::Linear => {}
            Self::Sigmoid => {
                for sum in &mut sums {
                    *sum = math::sigmoid(*sum);
                }
            }
            Self::Tanh => {
                for sum in &mut sums {
                    *sum = math::tanh(*sum);
                }
            }
        }
        sums
    }

    /// The derivative where the activation takes `value`.
    #[inline(always)]
    fn slope<S: Simd>(self, value: Vector<S>) -> Vector<S> {
        match self {
            Self::Linear => Vector::splat(value.simd, 1.0),
            Self::Sigmoid => (-value).mul_add(value, value),
            Self::Tanh => (-value).mul_add(value, 1.0),
        }
    }
}

/// The parameters are, for each hidden node, its input weights and then its bias; then the
/// output weights; then the output bias.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mlp {
    pub hidden: usize,
    pub activation: Activation,
    pub output: Activation,
}

impl Blueprint for Mlp {
    fn wire(&self, sources: &[usize], add: AddNode) -> Result<Vec<usize>> {
        wire_jointly(self, sources, add)
    }

    fn excitation(&self, inputs: usize) -> Excitation {
        if inputs > 1 { Excitation::Lags(PerInput::All(1), 0) } else { Excitation::Powers(3) }
    }

    fn joint_kernel(&self, _variables: usize, _feedback: usize) -> Result<Box<dyn Kernel>> {
        Ok(Box::new(*self))
    }
}

impl Kernel for Mlp {
    fn nanos(&self) -> f64 {
        1.5 * self.hidden as f64
    }

    fn output_weights(&self, count: usize) -> Range<usize> {
        if self.output == Activation::Linear { count - 1 - self.hidden..count - 1 } else { 0..0 }
    }

    fn substitute(&self, params: &mut [f64], variable: usize, change: Affine) {
        let bias = (params.len() - 1) / self.hidden - 2;
        for node in params.chunks_mut(bias + 1).take(self.hidden) {
            node[variable] /= change.gain;
            node[bias] -= node[variable] * change.shift;
        }
    }

    fn change_constants(&self, params: &mut [f64], change: Affine) {
        if let (Some(bias), Activation::Linear) = (params.last_mut(), self.output) {
            *bias = change.of(*bias);
        }
    }

    fn decode_start(&self, coordinates: &mut [f64], _longest: usize) {
        coordinates.iter_mut().for_each(|coordinate| *coordinate *= START_WEIGHT);
    }

    /// The first node carries the sum on its straight part. The others are random, and unheard.
    fn imitate(&self, params: &mut [f64], sum: &WeightedSum, rng: &mut Generator) {
        let count = sum.weights.len();
        let (hidden, outputs) = params.split_at_mut(self.output_layer(count));
        let reach = (START_WEIGHT / count as f64).sqrt();
        for node in hidden.chunks_mut(count + 1) {
            for (weight, extent) in node.iter_mut().zip(sum.variables) {
                *weight = rng.random_range(-reach..reach) / extent.size().max(1e-100);
            }
            node[count] = rng.random_range(-1.0..1.0);
        }
        let squeeze = STRAIGHT[usize::from(sum.is_fed_back)] / sum.output.size().max(1e-100);
        hidden.iter_mut().zip(sum.weights).for_each(|(weight, w)| *weight = squeeze * w);
        hidden[count] = 0.0;
        let (slope, centre) = match self.activation {
            Activation::Sigmoid => (0.25, 0.5),
            Activation::Linear | Activation::Tanh => (1.0, 0.0),
        };
        outputs.fill(0.0);
        outputs[0] = 1.0 / (slope * squeeze);
        outputs[self.hidden] = -centre * outputs[0];
    }

    fn has_random_start(&self) -> bool {
        true
    }
}

impl Mlp {
    /// With tanh nodes and a linear output.
    pub const fn tanh(hidden: usize) -> Self {
        Self { hidden, activation: Activation::Tanh, output: Activation::Linear }
    }

    /// The index of the first output weight.
    #[inline(always)]
    pub fn output_layer(&self, variables: usize) -> usize {
        self.hidden * (variables + 1)
    }

    /// The output of one hidden node at `N` vectors of points.
    #[inline(always)]
    pub fn node<S: Simd, const N: usize>(
        &self,
        simd: S,
        params: &[f64],
        points: Points,
        at: usize,
        node: usize,
    ) -> [Vector<S>; N] {
        let width = (points.starts.len() + 1) * LANES;
        let (weights, bias) = params[node * width..][..width].split_at(width - LANES);
        let mut sums = [load(simd, bias, 0); N];
        for (weight, &start) in weights.chunks_exact(LANES).zip(points.starts) {
            let weight = load(simd, weight, 0);
            let inputs = points.load::<S, N>(simd, start, at);
            for n in 0..N {
                sums[n] = weight.mul_add(inputs[n], sums[n]);
            }
        }
        self.activation.apply(sums)
    }
}

impl Map for Mlp {
    #[inline(always)]
    fn n_params(&self, variables: usize) -> usize {
        self.output_layer(variables) + self.hidden + 1
    }

    #[inline(always)]
    fn value<S: Simd, const N: usize>(
        &self,
        simd: S,
        params: &[f64],
        points: Points,
        at: usize,
    ) -> [Vector<S>; N] {
        let layer = &params[self.output_layer(points.starts.len()) * LANES..];
        let mut sums = [load(simd, layer, self.hidden * LANES); N];
        for node in 0..self.hidden {
            let values = self.node::<S, N>(simd, params, points, at, node);
            let weight = load(simd, layer, node * LANES);
            for n in 0..N {
                sums[n] = weight.mul_add(values[n], sums[n]);
            }
        }
        self.output.apply(sums)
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
        let variables = points.starts.len();
        let (layer, count) = (self.output_layer(variables), self.n_params(variables));
        let mut sum = load(simd, params, (count - 1) * LANES);
        for node in 0..self.hidden {
            let [value] = self.node::<S, 1>(simd, params, points, at, node);
            store(value, partials, (layer + node) * stride);
            sum = load(simd, params, (layer + node) * LANES).mul_add(value, sum);
        }
        let outer = self.output.slope(self.output.apply([sum])[0]);
        store(outer, partials, (count - 1) * stride);
        for variable in 0..variables {
            store(Vector::splat(simd, 0.0), partials, (count + variable) * stride);
        }
        for node in 0..self.hidden {
            let value = load(simd, partials, (layer + node) * stride);
            store(outer * value, partials, (layer + node) * stride);
            let inner =
                outer * load(simd, params, (layer + node) * LANES) * self.activation.slope(value);
            let first = node * (variables + 1);
            for (variable, &start) in points.starts.iter().enumerate() {
                let input = load(simd, points.data, start + at);
                store(inner * input, partials, (first + variable) * stride);
                let weight = load(simd, params, (first + variable) * LANES);
                let place = (count + variable) * stride;
                store(inner.mul_add(weight, load(simd, partials, place)), partials, place);
            }
            store(inner, partials, (first + variables) * stride);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::map::Vectorized;

    const KINDS: [Activation; 3] = [Activation::Linear, Activation::Sigmoid, Activation::Tanh];

    /// The value for `all`, which holds the parameters and then the variables.
    fn plain(mlp: Mlp, variables: usize, all: &[f64]) -> f64 {
        let apply = |activation, sum: f64| match activation {
            Activation::Linear => sum,
            Activation::Sigmoid => 1.0 / (1.0 + (-sum).exp()),
            Activation::Tanh => sum.tanh(),
        };
        let affine = |weights: &[f64], inputs: &[f64]| {
            weights.iter().zip(inputs).map(|(w, x)| w * x).sum::<f64>() + weights[inputs.len()]
        };
        let (first, rest) = all.split_at(mlp.output_layer(variables));
        let (layer, point) = rest.split_at(mlp.hidden + 1);
        let nodes: Vec<f64> =
            first.chunks(variables + 1).map(|w| apply(mlp.activation, affine(w, point))).collect();
        apply(mlp.output, affine(layer, &nodes))
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(0),
            ..ProptestConfig::default()
        })]

        #[test]
        fn value_and_partials_match_a_plain_network(
            (hidden, variables) in (1..5usize, 1..4usize),
            (inner, outer) in (0..3usize, 0..3usize),
            numbers in prop::collection::vec(-2.0..2.0f64, 24),
        ) {
            let mlp = Mlp { hidden, activation: KINDS[inner], output: KINDS[outer] };
            let count = mlp.n_params(variables);
            let all = &numbers[..count + variables];
            let (value, partials) = mlp.at(&all[..count], &all[count..]);
            prop_assert!((value - plain(mlp, variables, all)).abs() < 1e-13);
            for index in 0..all.len() {
                let moved = |step| {
                    let mut all = all.to_vec();
                    all[index] += step;
                    plain(mlp, variables, &all)
                };
                let slope = (moved(1e-6) - moved(-1e-6)) / 2e-6;
                prop_assert!((partials[index] - slope).abs() < 1e-7);
            }
        }
    }
}
