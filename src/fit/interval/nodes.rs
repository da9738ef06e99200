//! The global search: evolution places each new hidden node where it explains most.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use rand::{Rng, RngExt};

use super::likelihood::Linearised;
use super::table::{BLOCK, Table, range};
use super::train::{FEW_INPUTS, Group, Learner};
use crate::model::map::{Points, in_every_lane};
use crate::model::mlp::Mlp;
use crate::search::{Batch, Method, Objective, Stop, minimize};
use crate::simd::{Buffer, LANES, Vector, load, store, sum_lanes};
use crate::{Result, Runtime, vectorized};

/// Candidates are scored on this many rows, or on this many for each node if that is more.
const ROWS: usize = 512;
const ROWS_PER_NODE: usize = 64;
/// What a node pays, in log-likelihood, for being `e` times as steep.
const STEEPNESS_PRICE: f64 = 1.5;
/// Linear terms that candidates are compared with.
const MAX_SLOPES: usize = 16;

/// A hidden node that sees two columns. Training then spreads it over the others.
struct Node {
    columns: [usize; 2],
    /// Two weights and a bias.
    params: [f64; 3],
    log_steepness: f64,
}

/// Scores a node by the fall in loss that it promises, beyond what the network can already do.
///
/// This is Rao's score test. Each row's pull is bounded, so no node is spent on a lone outlier.
struct Promise<'a> {
    mlp: Mlp,
    table: &'a Table,
    ranges: Vec<[f64; 2]>,
    /// The square root of each row's information. The other vectors are multiplied by it.
    roots: Buffer,
    residual: Buffer,
    /// Orthonormal, and orthogonal to `residual`.
    basis: Vec<Buffer>,
    decay: f64,
    scratch: Buffer,
}

/// Gives `learner` nodes until it has `hidden`. The rows of `table` must be in random order.
pub fn add_nodes(
    learner: &mut Learner,
    hidden: usize,
    table: &Table,
    local: &Linearised,
    runtime: &Runtime,
    rng: &mut impl Rng,
) -> Result<()> {
    let mut promise = Promise::new(learner, hidden, table, local);
    let rows = promise.roots.len().min(table.rows) as f64;
    // No node is so steep that it turns within a few rows.
    let steepest = 2.0 + libm::pow(rows, 1.0 / table.columns.min(2) as f64) / 16.0;
    let mut bounds = vec![(0.0, 1.0), (-0.7, libm::log(steepest))];
    if table.columns > 1 {
        let columns = (0.0, table.columns as f64);
        bounds.extend([columns, columns, (-1.0, 1.0)]);
    }
    // With many inputs, training moves a node far from where the search left it.
    let search = Method::adaptive(
        (10 + 2 * table.columns).min(200),
        if table.columns > FEW_INPUTS { 3 } else { 10 },
    );
    while learner.network.hidden < hidden {
        runtime.check()?;
        let best =
            minimize(&search, &bounds, &[], Stop::default(), rng.random(), &mut promise, runtime)?;
        let node = promise.decode(&best.x);
        let (pull, curvature) = promise.test(&node);
        promise.absorb_scratch();
        let [first, second, bias] = node.params;
        learner.network.add_node(&[(node.columns[0], first), (node.columns[1], second)], bias);
        // The priors must leave room for the newcomer, or the first step would remove it.
        for (group, weight) in [
            (Group::Input(node.columns[0]), first),
            (Group::Input(node.columns[1]), second),
            (Group::Biases, bias),
            (Group::Outputs, pull / curvature),
        ] {
            let variance = &mut learner.variances[group.index()];
            *variance = variance.max(weight * weight / learner.network.hidden as f64);
        }
    }
    Ok(())
}

impl<'a> Promise<'a> {
    fn new(learner: &Learner, hidden: usize, table: &'a Table, local: &Linearised) -> Self {
        let network = &learner.network;
        let rows = table.padded.min(ROWS.max(ROWS_PER_NODE * hidden).next_multiple_of(BLOCK));
        let (mut roots, mut residual) = (Buffer::zeros(rows), Buffer::zeros(rows));
        for row in (0..rows).filter(|&row| local.information[row] > 0.0) {
            roots[row] = local.information[row].sqrt();
            residual[row] = local.weights[row] * local.targets[row] / roots[row];
        }
        let row_variance = rows as f64 / dot(&roots, &roots).max(f64::MIN_POSITIVE);
        let output_variance = learner.variances[Group::Outputs.index()].max(25.0 * row_variance);
        let mut promise = Self {
            mlp: network.mlp(),
            table,
            ranges: (0..table.columns)
                .map(|column| range(&table.column(column)[..rows.min(table.rows)]))
                .collect(),
            roots,
            residual,
            basis: Vec::new(),
            decay: 1.0 / output_variance.min(1e18),
            scratch: Buffer::zeros(rows),
        };
        promise.scratch.copy_from_slice(&promise.roots);
        promise.absorb_scratch();
        for &column in network.inputs.iter().take(MAX_SLOPES) {
            for (row, value) in promise.scratch.iter_mut().enumerate() {
                *value = promise.roots[row] * table.column(column)[row];
            }
            promise.absorb_scratch();
        }
        for params in network.nodes() {
            promise.evaluate(&network.inputs, params);
            promise.absorb_scratch();
        }
        promise
    }

    /// The genes are a place, a log-steepness and, with several columns, two of them and an angle.
    fn decode(&self, genes: &[f64]) -> Node {
        let (place, log_steepness) = (genes[0], genes[1]);
        let (columns, direction) = match genes[2..] {
            [first, second, tilt] => {
                let columns =
                    [first, second].map(|gene| (gene as usize).min(self.ranges.len() - 1));
                // Cubing favours nodes that follow one column.
                let tilt = if columns[0] == columns[1] { 0.0 } else { tilt.powi(3) };
                (columns, [1.0, tilt])
            }
            _ => ([0, 0], [1.0, 0.0]),
        };
        let weights = direction.map(|part| part * libm::exp(log_steepness));
        let mut bias = 0.0;
        for (column, weight) in columns.into_iter().zip(weights) {
            let [low, high] = self.ranges[column];
            bias -= weight * (low + (high - low) * if weight < 0.0 { 1.0 - place } else { place });
        }
        Node { columns, params: [weights[0], weights[1], bias], log_steepness }
    }

    /// Leaves the node's weighted outputs in `scratch`.
    fn evaluate(&mut self, columns: &[usize], params: &[f64]) {
        let starts = self.table.starts(columns);
        let points = Points { data: &self.table.data, starts: &starts };
        let params = in_every_lane(params);
        vectorized!(simd => weighted_node(simd, self.mlp, &params, points, &self.roots, &mut self.scratch));
    }

    /// The slope and the curvature of the loss along the node's output weight.
    fn test(&mut self, node: &Node) -> (f64, f64) {
        self.evaluate(&node.columns, &node.params);
        let values = &self.scratch;
        let known: f64 = self.basis.iter().map(|vector| dot(vector, values).powi(2)).sum();
        let whole = dot(values, values);
        (dot(values, &self.residual), (whole - known).max(1e-12 * whole) + self.decay)
    }

    /// Adds what is new in `scratch` to the basis.
    fn absorb_scratch(&mut self) {
        let remove = |values: &mut [f64], vector: &[f64]| {
            let share = dot(values, vector);
            values.iter_mut().zip(vector).for_each(|(value, part)| *value -= share * part);
        };
        let whole = dot(&self.scratch, &self.scratch);
        self.basis.iter().for_each(|vector| remove(&mut self.scratch, vector));
        let new = dot(&self.scratch, &self.scratch);
        if new > 1e-12 * whole {
            let mut vector = std::mem::replace(&mut self.scratch, Buffer::zeros(self.roots.len()));
            let factor = 1.0 / new.sqrt();
            vector.iter_mut().for_each(|value| *value *= factor);
            remove(&mut self.residual, &vector);
            self.basis.push(vector);
        }
    }
}

impl Objective<f64> for Promise<'_> {
    fn score(&mut self, batch: Batch<f64>, scores: &mut [f64]) -> Result<()> {
        for (genes, score) in batch.genes.chunks(batch.width).zip(scores) {
            let node = self.decode(genes);
            let (pull, curvature) = self.test(&node);
            *score = STEEPNESS_PRICE * node.log_steepness.max(0.0) - pull * pull / curvature / 2.0;
        }
        Ok(())
    }
}

#[simd]
fn weighted_node<S: Simd>(
    simd: S,
    mlp: Mlp,
    params: &[f64],
    points: Points,
    weights: &[f64],
    values: &mut [f64],
) {
    for at in (0..weights.len()).step_by(LANES) {
        let [value] = mlp.node::<S, 1>(simd, params, points, at, 0);
        store(value * load(simd, weights, at), values, at);
    }
}

fn dot(left: &[f64], right: &[f64]) -> f64 {
    vectorized!(simd => dot_on(simd, left, right))
}

#[simd]
fn dot_on<S: Simd>(simd: S, left: &[f64], right: &[f64]) -> f64 {
    let [mut even, mut odd] = [Vector::splat(simd, 0.0); 2];
    for (left, right) in left.chunks_exact(2 * LANES).zip(right.chunks_exact(2 * LANES)) {
        even = load(simd, left, 0).mul_add(load(simd, right, 0), even);
        odd = load(simd, left, LANES).mul_add(load(simd, right, LANES), odd);
    }
    sum_lanes(even + odd)
}
