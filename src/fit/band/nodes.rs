//! The global search: evolution places each new hidden node where it explains most.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use rand::{Rng, RngExt};

use super::likelihood::Linearised;
use super::train::{Group, Trainer};
use super::tuning::*;
use crate::data::range;
use crate::linalg::{BLOCK, Columns, add_scaled, dot};
use crate::model::blocks::Mlp;
use crate::model::map::{Points, in_every_lane};
use crate::search::{Method, Stop, minimize, one_by_one};
use crate::simd::{Buffer, LANES, load, store};
use crate::{Result, Runtime, vectorized};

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
struct ScoreTest<'a> {
    mlp: Mlp,
    table: &'a Columns,
    ranges: Vec<[f64; 2]>,
    /// The square root of each row's information. The other vectors are multiplied by it.
    roots: Buffer,
    residual: Buffer,
    /// Orthonormal, and orthogonal to `residual`.
    basis: Vec<Buffer>,
    decay: f64,
    scratch: Buffer,
}

/// Gives `trainer` nodes until it has `hidden`. The rows of `table` must be in random order.
pub fn add_nodes(
    trainer: &mut Trainer,
    hidden: usize,
    table: &Columns,
    local: &Linearised,
    runtime: &Runtime,
    rng: &mut impl Rng,
) -> Result<()> {
    let mut test = ScoreTest::new(trainer, hidden, table, local);
    let rows = test.roots.len().min(table.rows) as f64;
    // No node is so steep that it turns within a few rows.
    let steepest = 2.0 + libm::pow(rows, 1.0 / table.count.min(2) as f64) / 16.0;
    let mut bounds = vec![(0.0, 1.0), (-0.7, libm::log(steepest))];
    if table.count > 1 {
        let columns = (0.0, table.count as f64);
        bounds.extend([columns, columns, (-1.0, 1.0)]);
    }
    // With many inputs, training moves a node far from where the search left it.
    let search = Method::adaptive(
        (10 + 2 * table.count).min(MAX_POPULATION),
        if table.count > FEW_INPUTS { 3 } else { 10 },
    );
    while trainer.network.mlp.hidden < hidden {
        runtime.check()?;
        let risk = |genes: &[f64]| {
            let node = test.decode(genes);
            let (pull, curvature) = test.score(&node);
            Ok(STEEPNESS_PRICE * node.log_steepness.max(0.0) - pull * pull / curvature / 2.0)
        };
        let best = minimize(
            &search,
            &bounds,
            &[],
            Stop::default(),
            rng.random(),
            &mut one_by_one(risk),
            runtime,
        )?;
        let node = test.decode(&best.x);
        let (pull, curvature) = test.score(&node);
        test.absorb_scratch();
        let [first, second, bias] = node.params;
        trainer.network.add_node(&[(node.columns[0], first), (node.columns[1], second)], bias);
        // The priors must leave room for the newcomer, or the first step would remove it.
        for (group, weight) in [
            (Group::Input(node.columns[0]), first),
            (Group::Input(node.columns[1]), second),
            (Group::Biases, bias),
            (Group::Outputs, pull / curvature),
        ] {
            let variance = &mut trainer.variances[group.index()];
            *variance = variance.max(weight * weight / trainer.network.mlp.hidden as f64);
        }
    }
    Ok(())
}

impl<'a> ScoreTest<'a> {
    fn new(trainer: &Trainer, hidden: usize, table: &'a Columns, local: &Linearised) -> Self {
        let network = &trainer.network;
        let rows =
            table.padded().min(SCORED_ROWS.max(ROWS_PER_NODE * hidden).next_multiple_of(BLOCK));
        let (mut roots, mut residual) = (Buffer::zeros(rows), Buffer::zeros(rows));
        for row in (0..rows).filter(|&row| local.information[row] > 0.0) {
            roots[row] = local.information[row].sqrt();
            residual[row] = local.weights[row] * local.targets[row] / roots[row];
        }
        let row_variance = rows as f64 / dot(&roots, &roots).max(f64::MIN_POSITIVE);
        let output_variance = trainer.variances[Group::Outputs.index()].max(25.0 * row_variance);
        let mut test = Self {
            mlp: network.mlp,
            table,
            ranges: (0..table.count)
                .map(|column| range(&table.column(column)[..rows.min(table.rows)]))
                .collect(),
            roots,
            residual,
            basis: Vec::new(),
            decay: 1.0 / output_variance.min(1e18),
            scratch: Buffer::zeros(rows),
        };
        test.scratch.copy_from_slice(&test.roots);
        test.absorb_scratch();
        for &column in network.inputs.iter().take(SCORED_SLOPES) {
            let products = test.roots.iter().zip(table.column(column)).map(|(root, x)| root * x);
            test.scratch.iter_mut().zip(products).for_each(|(value, product)| *value = product);
            test.absorb_scratch();
        }
        for params in network.nodes() {
            test.evaluate(&network.inputs, params);
            test.absorb_scratch();
        }
        test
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
    fn score(&mut self, node: &Node) -> (f64, f64) {
        self.evaluate(&node.columns, &node.params);
        let values = &self.scratch;
        let known: f64 = self.basis.iter().map(|vector| dot(vector, values).powi(2)).sum();
        let whole = dot(values, values);
        (dot(values, &self.residual), (whole - known).max(1e-12 * whole) + self.decay)
    }

    /// Adds what is new in `scratch` to the basis.
    fn absorb_scratch(&mut self) {
        let remove =
            |values: &mut [f64], axis: &[f64]| add_scaled(values, -dot(values, axis), axis);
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
