//! Sizing a network: constant, then linear, then more and more hidden nodes while they pay.

use rand::Rng;

use super::likelihood::Noise;
use super::nodes::add_nodes;
use super::train::{Group, Trainer, TrainingSet};
use super::tuning::*;
use crate::Result;
use crate::linalg::dot;

/// How far a network may grow.
#[derive(Clone, Copy)]
pub struct Growth {
    /// What each determined parameter must earn, in log-likelihood.
    pub price: f64,
    pub max_params: usize,
}

impl Trainer {
    /// The parameters to charge for. A saturated node has few, yet was chosen from many.
    pub fn size(&self) -> f64 {
        self.effective() + 0.5 * self.network.mlp.hidden as f64
    }

    /// Trains, and estimates the loss on as many new rows.
    pub fn trained_risk(&mut self, training: &TrainingSet, price: f64) -> Result<f64> {
        let outputs = self.train(training, STEPS)?;
        let mut capped = Noise { convex: false, ..self.noise };
        if capped.student.dof == 1.0 {
            // However far off a row is, bending the network to reach it earns only so much.
            capped.outliers = Some((0.1, 100.0 * libm::exp(capped.level)));
        }
        Ok(training.likelihood.totals(&capped, &outputs).loss + price * self.size())
    }

    /// Tries larger networks until they stop paying, and returns the best.
    pub fn grown(
        mut self,
        training: &TrainingSet,
        Growth { price, max_params }: Growth,
        rng: &mut impl Rng,
    ) -> Result<Self> {
        let mut best_risk = self.trained_risk(training, price)?;
        let mut best = self.clone();
        while self.enlarge(training, usize::MAX, max_params, rng)? {
            let risk = self.trained_risk(training, price)?;
            if risk < best_risk - WORTHWHILE * training.likelihood.count {
                (best_risk, best) = (risk, self.clone());
            } else if self.network.mlp.hidden >= 4 {
                // Two nodes can be too few to show any gain, so only a later miss ends the growth.
                break;
            }
        }
        Ok(best)
    }

    /// Grows to `hidden` nodes, whether or not they pay.
    pub fn grown_to(
        mut self,
        training: &TrainingSet,
        hidden: usize,
        rng: &mut impl Rng,
    ) -> Result<Self> {
        let steps = MEMBER_STEPS[usize::from(training.features.count() > FEW_INPUTS)];
        self.train(training, 2)?;
        while self.enlarge(training, hidden, usize::MAX, rng)? {
            self.train(training, if self.network.mlp.hidden < hidden { steps / 3 } else { steps })?;
        }
        Ok(self)
    }

    /// Moves to the next size, if there is one that the rows can bear.
    fn enlarge(
        &mut self,
        training: &TrainingSet,
        max_nodes: usize,
        max_params: usize,
        rng: &mut impl Rng,
    ) -> Result<bool> {
        let TrainingSet { table, likelihood, budget, runtime, .. } = training;
        let at_most = !self.network.linear.is_empty() && self.network.mlp.hidden >= max_nodes;
        if table.count == 0 || table.rows < 3 || at_most {
            return Ok(false);
        }
        let local = likelihood.linearised(&self.noise, &self.network.outputs(table, runtime)?);
        if self.network.linear.is_empty() {
            let pulls =
                Vec::from_iter(local.weights.iter().zip(&*local.targets).map(|(w, t)| w * t));
            let pull = |column| dot(table.column(column), &pulls).abs();
            let affordable =
                (0..=MAX_SLOPES).take_while(|&count| products(count, table.rows) <= *budget);
            let count = affordable.last().unwrap_or(0).min(table.rows / 2);
            self.network.linear = strongest(0..table.count, count.max(1), pull);
            self.network.params.resize(1 + self.network.linear.len(), 0.0);
            return Ok(true);
        }
        let Some(size) = SIZES.into_iter().find(|&size| size > self.network.mlp.hidden) else {
            return Ok(false);
        };
        let hidden = size.min(max_nodes);
        // Inputs that the data ignore are dropped. The search for new nodes can bring them back.
        let inputs = if self.network.mlp.hidden == 0 {
            let variance = |column| self.variances[Group::Slope(column).index()];
            strongest(self.network.linear.iter().copied(), NODE_INPUTS, variance)
        } else {
            let in_use =
                |&column: &usize| self.determined[Group::Input(column).index()] > IN_USE[0];
            let variance = |column| self.variances[Group::Input(column).index()];
            strongest(self.network.inputs.iter().copied().filter(in_use), NODE_INPUTS, variance)
        };
        let mut linear = self.network.linear.clone();
        linear.retain(|&column| {
            inputs.contains(&column) || self.determined[Group::Slope(column).index()] > IN_USE[1]
        });
        if linear.is_empty() {
            linear.clone_from(&self.network.linear);
        }
        let params = hidden * (inputs.len() + 2) + linear.len();
        if params > max_params.min(MAX_PARAMS)
            || 3 * hidden > table.rows
            || products(params, table.rows) > *budget
        {
            return Ok(false);
        }
        self.network.set_inputs(inputs);
        self.network.keep_slopes(linear);
        add_nodes(self, hidden, table, &local, runtime, rng)?;
        Ok(true)
    }
}

/// At most `count` of the `columns`, in rising order.
fn strongest(
    columns: impl Iterator<Item = usize>,
    count: usize,
    strength: impl Fn(usize) -> f64,
) -> Vec<usize> {
    let mut columns: Vec<usize> = columns.collect();
    if columns.len() > count {
        // The bits of numbers that are not negative sort as the numbers do.
        columns.sort_by_cached_key(|&column| std::cmp::Reverse(strength(column).to_bits()));
        columns.truncate(count);
        columns.sort_unstable();
    }
    columns
}
