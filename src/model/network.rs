//! A network on the columns of a table: an MLP beside a linear term, each on its own inputs.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::blocks::Mlp;
use super::map::{Map, Points, Vectorized, in_every_lane};
use crate::data::Affine;
use crate::linalg::{BLOCK, Columns, NormalEquations, UNROLL, sum_over_panels};
use crate::simd::{Buffer, LANES, store};
use crate::{Result, Runtime, vectorized};

/// Rows that one thread takes at a time.
const SHARE: usize = 2048;

#[derive(Clone, Debug)]
pub struct Network {
    pub mlp: Mlp,
    /// The columns that the hidden nodes see.
    pub inputs: Vec<usize>,
    /// The columns that have a slope.
    pub linear: Vec<usize>,
    /// Those of the [`Mlp`], then the slopes.
    pub params: Vec<f64>,
}

impl Network {
    pub fn constant(value: f64) -> Self {
        Self { mlp: Mlp::tanh(0), inputs: Vec::new(), linear: Vec::new(), params: vec![value] }
    }

    /// The input weights and then the bias of each hidden node.
    pub fn nodes(&self) -> impl Iterator<Item = &[f64]> {
        self.params.chunks(self.inputs.len() + 1).take(self.mlp.hidden)
    }

    /// Gives the hidden layer other columns. New ones start with no weight.
    pub fn set_inputs(&mut self, inputs: Vec<usize>) {
        let mut params = Vec::new();
        for node in self.nodes() {
            let place = |column| self.inputs.iter().position(|old| old == column);
            params.extend(inputs.iter().map(|column| place(column).map_or(0.0, |at| node[at])));
            params.push(node[self.inputs.len()]);
        }
        params.extend(&self.params[self.mlp.output_layer(self.inputs.len())..]);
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
        let layer = self.mlp.output_layer(self.inputs.len());
        self.params.insert(layer + self.mlp.hidden, 0.0);
        let weight = |&column: &usize| -> f64 {
            weights.iter().filter(|pair| pair.0 == column).map(|pair| pair.1).sum()
        };
        self.params.splice(layer..layer, self.inputs.iter().map(weight).chain([bias]));
        self.mlp.hidden += 1;
    }

    /// Passes its output through `change`. It must have no function on its output.
    pub fn rescale(&mut self, change: Affine) {
        let layer = self.mlp.output_layer(self.inputs.len());
        self.params[layer..].iter_mut().for_each(|weight| *weight *= change.gain);
        self.params[layer + self.mlp.hidden] += change.shift;
    }

    pub fn nanos_per_row(&self) -> f64 {
        1.2 * self.mlp.hidden as f64 + 0.2 * self.params.len() as f64
    }

    /// The output at every row, with padding.
    pub fn outputs(&self, table: &Columns, runtime: &Runtime) -> Result<Buffer> {
        let mut outputs = Buffer::zeros(table.padded());
        let nanos = self.nanos_per_row() * table.rows as f64;
        runtime.for_each(nanos, outputs.chunks_mut(SHARE).enumerate(), |(index, outputs)| {
            vectorized!(simd => write_outputs(simd, self, table, index * SHARE, outputs));
            Ok(())
        })?;
        Ok(outputs)
    }

    /// For a change of the outputs by `targets`, under `weights`.
    pub fn normal_equations(
        &self,
        table: &Columns,
        weights: &[f64],
        targets: &[f64],
        runtime: &Runtime,
    ) -> Result<NormalEquations> {
        let (params, starts) = (in_every_lane(&self.params), table.starts(&self.inputs));
        let (count, slopes) = (self.params.len(), self.linear.len());
        sum_over_panels(
            count,
            starts.len(),
            weights,
            self.nanos_per_row(),
            runtime,
            |rows, panel| {
                let points = Points { data: &table.data[rows.start..], starts: &starts };
                self.mlp.fill_partials(&params, points, rows.len(), &mut panel.data, panel.stride);
                let linear = self.linear.iter().map(|&column| table.column(column));
                for (place, values) in (count - slopes..).zip(linear.chain([targets])) {
                    panel.column_mut(place)[..rows.len()].copy_from_slice(&values[rows.clone()]);
                }
            },
        )
    }
}

#[simd]
fn write_outputs<S: Simd>(
    simd: S,
    network: &Network,
    table: &Columns,
    first: usize,
    outputs: &mut [f64],
) {
    let (params, starts) = (in_every_lane(&network.params), table.starts(&network.inputs));
    let points = Points { data: &table.data, starts: &starts };
    let slopes = &network.params[network.params.len() - network.linear.len()..];
    for (block, outputs) in outputs.chunks_exact_mut(BLOCK).enumerate() {
        let at = first + block * BLOCK;
        let mut values = network.mlp.value::<S, UNROLL>(simd, &params, points, at);
        for (&slope, column) in slopes.iter().zip(&network.linear) {
            let inputs = points.load::<S, UNROLL>(simd, column * table.stride, at);
            for n in 0..UNROLL {
                values[n] = inputs[n].mul_add(slope, values[n]);
            }
        }
        for (n, &value) in values.iter().enumerate() {
            store(value, outputs, n * LANES);
        }
    }
}
