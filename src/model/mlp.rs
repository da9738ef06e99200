//! A multilayer perceptron with one hidden layer.

use fearless_simd::prelude::*;

use super::map::{Map, Points};
use crate::simd::{LANES, Vector, load, math, store};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activation {
    Linear,
    Sigmoid,
    Tanh,
}

impl std::str::FromStr for Activation {
    type Err = crate::Error;

    fn from_str(name: &str) -> crate::Result<Self> {
        match name {
            "linear" => Ok(Self::Linear),
            "sigmoid" => Ok(Self::Sigmoid),
            "tanh" => Ok(Self::Tanh),
            _ => Err(crate::Error::Invalid(format!(
                "an activation must be one of 'linear', 'sigmoid', 'tanh'; got '{name}'"
            ))),
        }
    }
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
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mlp {
    pub hidden: usize,
    pub activation: Activation,
    pub output: Activation,
}

impl Mlp {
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
    use crate::model::map::in_every_lane;
    use crate::vectorized;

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
            let (params, data) = (in_every_lane(&all[..count]), in_every_lane(&all[count..]));
            let starts: Vec<usize> = (0..variables).map(|j| j * LANES).collect();
            let points = Points { data: &data, starts: &starts };
            let mut partials = vec![f64::NAN; all.len() * LANES];
            let value = vectorized!(simd => {
                mlp.partials(simd, &params, points, 0, &mut partials, LANES);
                mlp.value::<_, 1>(simd, &params, points, 0)[0].to_array()[5]
            });
            prop_assert!((value - plain(mlp, variables, all)).abs() < 1e-13);
            for index in 0..all.len() {
                let moved = |step| {
                    let mut all = all.to_vec();
                    all[index] += step;
                    plain(mlp, variables, &all)
                };
                let slope = (moved(1e-6) - moved(-1e-6)) / 2e-6;
                prop_assert!((partials[index * LANES + 3] - slope).abs() < 1e-7);
            }
        }
    }
}
