//! Sizing a network: constant, then linear, then more and more hidden nodes while they pay.

use rand::Rng;

use super::likelihood::Noise;
use super::nodes::add_nodes;
use super::train::{Group, Learner, Problem};
use crate::Result;

const SIZES: [usize; 8] = [2, 4, 6, 9, 13, 19, 28, 40];
/// The most training steps at one size.
pub const STEPS: usize = 15;
/// The least gain in log-likelihood for each row that is worth a larger network.
const WORTHWHILE: f64 = 1e-3;
const MAX_PARAMS: usize = 400;
/// The most multiplications that one step's normal equations may take.
const MAX_PRODUCTS: f64 = 2e9;
/// With more columns than these, those that correlate best with the residuals are taken.
pub const MAX_SLOPES: usize = 200;
/// The first hidden nodes see the columns with the steepest slopes.
const FIRST_INPUTS: usize = 12;

/// The most rows that a network of `params` parameters can afford to train on.
pub fn affordable_rows(params: usize) -> usize {
    (2.0 * MAX_PRODUCTS / (params * params) as f64) as usize
}

/// How far a network may grow.
#[derive(Clone, Copy)]
pub struct Growth {
    /// What each determined parameter must earn, in log-likelihood.
    pub price: f64,
    pub most_params: usize,
}

impl Learner {
    /// The parameters to charge for. A saturated node has few, yet was chosen from many.
    pub fn size(&self) -> f64 {
        self.effective() + 0.5 * self.network.hidden as f64
    }

    /// Trains, and estimates the loss on as many new rows.
    fn trained_rating(&mut self, problem: &Problem, price: f64) -> Result<f64> {
        let outputs = self.train(problem, STEPS)?;
        let mut judge = Noise { convex: false, ..self.noise };
        if judge.dof == 1.0 {
            // However far off a row is, bending the network to reach it earns only so much.
            judge.outliers = Some((0.1, 100.0 * libm::exp(judge.level)));
        }
        Ok(problem.likelihood.totals(&judge, &outputs).loss + price * self.size())
    }

    /// Tries larger networks until they stop paying, and returns the best.
    pub fn grown(
        mut self,
        problem: &Problem,
        Growth { price, most_params }: Growth,
        rng: &mut impl Rng,
    ) -> Result<Self> {
        let mut best_rating = self.trained_rating(problem, price)?;
        let mut best = self.clone();
        while self.enlarge(problem, usize::MAX, most_params, rng)? {
            let rating = self.trained_rating(problem, price)?;
            if rating < best_rating - WORTHWHILE * problem.table.rows as f64 {
                (best_rating, best) = (rating, self.clone());
            } else if self.network.hidden >= 4 {
                // Two nodes can be too few to show any gain, so only a later miss ends the growth.
                break;
            }
        }
        Ok(best)
    }

    /// Grows to `hidden` nodes, whether or not they pay.
    pub fn grown_to(
        mut self,
        problem: &Problem,
        hidden: usize,
        rng: &mut impl Rng,
    ) -> Result<Self> {
        self.train(problem, 2)?;
        while self.enlarge(problem, hidden, usize::MAX, rng)? {
            self.train(problem, if self.network.hidden < hidden { STEPS / 3 } else { STEPS })?;
        }
        Ok(self)
    }

    /// Moves to the next size, if there is one that the rows can bear.
    fn enlarge(
        &mut self,
        problem: &Problem,
        most_nodes: usize,
        most_params: usize,
        rng: &mut impl Rng,
    ) -> Result<bool> {
        let Problem { table, likelihood, runtime } = problem;
        let at_most = !self.network.linear.is_empty() && self.network.hidden >= most_nodes;
        if table.columns == 0 || table.rows < 3 || at_most {
            return Ok(false);
        }
        let local = likelihood.linearised(&self.noise, &self.network.outputs(table, runtime)?);
        if self.network.linear.is_empty() {
            let pull = |column| {
                let rows =
                    table.column(column).iter().zip(local.weights.iter().zip(&*local.targets));
                rows.map(|(x, (weight, target))| x * weight * target).sum::<f64>().abs()
            };
            self.network.linear = strongest(0..table.columns, MAX_SLOPES.min(table.rows / 2), pull);
            self.network.params.resize(1 + self.network.linear.len(), 0.0);
            return Ok(true);
        }
        let Some(size) = SIZES.into_iter().find(|&size| size > self.network.hidden) else {
            return Ok(false);
        };
        let hidden = size.min(most_nodes);
        // Inputs that the data ignore are dropped. The search for new nodes can bring them back.
        let inputs = if self.network.hidden == 0 {
            let variance = |column| self.variances[Group::Slope(column).index()];
            strongest(self.network.linear.iter().copied(), FIRST_INPUTS, variance)
        } else {
            let in_use = |&column: &usize| self.determined[Group::Input(column).index()] > 0.2;
            self.network.inputs.iter().copied().filter(in_use).collect()
        };
        let mut linear = self.network.linear.clone();
        linear.retain(|&column| {
            inputs.contains(&column) || self.determined[Group::Slope(column).index()] > 0.5
        });
        if linear.is_empty() {
            linear.clone_from(&self.network.linear);
        }
        let params = hidden * (inputs.len() + 2) + linear.len();
        if params > most_params.min(MAX_PARAMS)
            || 3 * hidden > table.rows
            || table.rows > affordable_rows(params)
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
