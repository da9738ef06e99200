//! The networks of a coverage band: a tanh MLP beside a linear term, each on its own inputs.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use serde::{Deserialize, Serialize};

use super::table::{BLOCK, Table, UNROLL};
use crate::model::map::{Map, Points, in_every_lane};
use crate::model::mlp::{Activation, Mlp};
use crate::simd::gram::add_gram;
use crate::simd::{Buffer, LANES, store};
use crate::{Result, Runtime, ensure, vectorized};

/// Rows whose derivatives are held at a time.
const PANEL: usize = 128;
/// Rows that one thread takes at a time.
const SHARE: usize = 2048;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Network {
    pub hidden: usize,
    /// The columns that the hidden nodes see.
    pub inputs: Vec<usize>,
    /// The columns that have a slope.
    pub linear: Vec<usize>,
    /// Those of the [`Mlp`], then the slopes.
    pub params: Vec<f64>,
}

impl Network {
    pub fn constant(value: f64) -> Self {
        Self { hidden: 0, inputs: Vec::new(), linear: Vec::new(), params: vec![value] }
    }

    pub fn mlp(&self) -> Mlp {
        Mlp { hidden: self.hidden, activation: Activation::Tanh, output: Activation::Linear }
    }

    /// The input weights and then the bias of each hidden node.
    pub fn nodes(&self) -> impl Iterator<Item = &[f64]> {
        self.params.chunks(self.inputs.len() + 1).take(self.hidden)
    }

    /// Gives the hidden layer other columns. New ones start with no weight.
    pub fn set_inputs(&mut self, inputs: Vec<usize>) {
        let mut params = Vec::new();
        for node in self.nodes() {
            let place = |column| self.inputs.iter().position(|old| old == column);
            params.extend(inputs.iter().map(|column| place(column).map_or(0.0, |at| node[at])));
            params.push(node[self.inputs.len()]);
        }
        params.extend(&self.params[self.mlp().output_layer(self.inputs.len())..]);
        (self.inputs, self.params) = (inputs, params);
    }

    /// Drops every slope but those of the columns in `linear`.
    pub fn keep_slopes(&mut self, linear: Vec<usize>) {
        let slopes = self.params.split_off(self.params.len() - self.linear.len());
        let kept =
            slopes.into_iter().zip(&self.linear).filter(|(_, column)| linear.contains(column));
        self.params.extend(kept.map(|(slope, _)| slope));
        self.linear = linear;
    }

    /// Adds a node with these `(column, weight)` pairs, and no output weight yet.
    pub fn add_node(&mut self, weights: &[(usize, f64)], bias: f64) {
        let mut inputs = self.inputs.clone();
        inputs.extend(weights.iter().map(|pair| pair.0));
        inputs.sort_unstable();
        inputs.dedup();
        self.set_inputs(inputs);
        let layer = self.mlp().output_layer(self.inputs.len());
        self.params.insert(layer + self.hidden, 0.0);
        let weight = |&column: &usize| -> f64 {
            weights.iter().filter(|pair| pair.0 == column).map(|pair| pair.1).sum()
        };
        self.params.splice(layer..layer, self.inputs.iter().map(weight).chain([bias]));
        self.hidden += 1;
    }

    pub fn nanos_per_row(&self) -> f64 {
        1.2 * self.hidden as f64 + 0.2 * self.params.len() as f64
    }

    /// As [`Self::outputs`], on the calling thread.
    pub fn evaluate(&self, table: &Table) -> Buffer {
        let mut outputs = Buffer::zeros(table.padded);
        vectorized!(simd => write_outputs(simd, self, table, 0, &mut outputs));
        outputs
    }

    /// The output at every row, with padding.
    pub fn outputs(&self, table: &Table, runtime: &Runtime) -> Result<Buffer> {
        let mut outputs = Buffer::zeros(table.padded);
        let nanos = self.nanos_per_row() * table.rows as f64;
        runtime.for_each(nanos, outputs.chunks_mut(SHARE).enumerate(), |(index, outputs)| {
            vectorized!(simd => write_outputs(simd, self, table, index * SHARE, outputs));
            Ok(())
        })?;
        Ok(outputs)
    }

    /// The lower triangle of `A' W A` by rows, where `A` is the Jacobian and then `targets`.
    pub fn normal_equations(
        &self,
        table: &Table,
        weights: &[f64],
        targets: &[f64],
        runtime: &Runtime,
    ) -> Result<Vec<f64>> {
        let count = self.params.len() + 1;
        let nanos = table.rows as f64 * (self.nanos_per_row() + 0.05 * (count * count) as f64);
        let parts = runtime.map(nanos, table.padded.div_ceil(SHARE), |index| {
            let mut gram = vec![0.0; count * count];
            let rows = index * SHARE..table.padded.min((index + 1) * SHARE);
            let (weights, targets) = (&weights[rows.clone()], &targets[rows.clone()]);
            vectorized!(simd => add_products(simd, self, table, rows.start, weights, targets, &mut gram));
            Ok(gram)
        })?;
        let add = |mut sums: Vec<f64>, part: Vec<f64>| {
            sums.iter_mut().zip(part).for_each(|(sum, value)| *sum += value);
            sums
        };
        Ok(parts.into_iter().reduce(add).unwrap_or_else(|| vec![0.0; count * count]))
    }

    pub fn validate(&self, columns: usize) -> Result<()> {
        ensure!(
            self.inputs.iter().chain(&self.linear).all(|&column| column < columns)
                && super::are_moderate(&self.params)
                && self.hidden < self.params.len()
                && self.params.len() == self.mlp().n_params(self.inputs.len()) + self.linear.len(),
            "a network's weights do not match its size and inputs"
        );
        Ok(())
    }
}

#[simd]
fn write_outputs<S: Simd>(
    simd: S,
    network: &Network,
    table: &Table,
    first: usize,
    outputs: &mut [f64],
) {
    let (params, starts) = (in_every_lane(&network.params), table.starts(&network.inputs));
    let points = Points { data: &table.data, starts: &starts };
    let slopes = &network.params[network.params.len() - network.linear.len()..];
    for (block, outputs) in outputs.chunks_exact_mut(BLOCK).enumerate() {
        let at = first + block * BLOCK;
        let mut values = network.mlp().value::<S, UNROLL>(simd, &params, points, at);
        for (&slope, column) in slopes.iter().zip(&network.linear) {
            let inputs = points.load::<S, UNROLL>(simd, column * table.padded, at);
            for n in 0..UNROLL {
                values[n] = inputs[n].mul_add(slope, values[n]);
            }
        }
        for (n, &value) in values.iter().enumerate() {
            store(value, outputs, n * LANES);
        }
    }
}

#[simd]
fn add_products<S: Simd>(
    simd: S,
    network: &Network,
    table: &Table,
    first: usize,
    weights: &[f64],
    targets: &[f64],
    gram: &mut [f64],
) {
    // An odd number of cache lines between columns spreads them over the cache's sets.
    const STRIDE: usize = PANEL + LANES;
    let (params, starts) = (in_every_lane(&network.params), table.starts(&network.inputs));
    let points = Points { data: &table.data, starts: &starts };
    let count = network.params.len() + 1;
    let mut panel = Buffer::zeros((count + starts.len()) * STRIDE);
    for (index, weights) in weights.chunks(PANEL).enumerate() {
        let (start, rows) = (index * PANEL, weights.len());
        for at in (0..rows).step_by(LANES) {
            network.mlp().partials(
                simd,
                &params,
                points,
                first + start + at,
                &mut panel[at..],
                STRIDE,
            );
        }
        let linear = network.linear.iter().map(|&column| &table.column(column)[first..]);
        for (place, values) in (count - 1 - network.linear.len()..).zip(linear.chain([targets])) {
            panel[place * STRIDE..][..rows].copy_from_slice(&values[start..][..rows]);
        }
        add_gram(&panel, STRIDE, count, weights, gram);
    }
}
