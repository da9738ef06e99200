//! Gradient boosting: one sum of trees for each fold of the rows, grown for as long as the rows
//! that each leaves out gain by it.

mod histogram;
mod order;
mod tree;

use rand::SeedableRng;
use tree::Grower;

use crate::data::Binned;
use crate::model::kernel::Generator;
use crate::model::trees::{Forest, Tree};
use crate::{Result, Runtime};

/// The trees between two looks at the loss.
const BLOCK: usize = 8;

/// A loss of `N - 1` outputs at each row, which lie one row after another.
pub trait Objective<const N: usize>: Sync {
    /// For each row, minus the slope of the loss along each output, and then its curvature, which
    /// is about one in the mean. A row that does not count has zeros.
    fn pulls(&self, outputs: &[f64], pulls: &mut [[f32; N]]);

    /// In units of log-likelihood.
    fn loss(&self, outputs: &[f64]) -> f64;

    /// How far an output should move for a pull of one.
    fn stride(&self, _output: usize) -> f64 {
        1.0
    }
}

#[derive(Clone, Copy)]
pub struct Boosting<'a> {
    pub depth: usize,
    /// The share of each tree's step that is taken.
    pub rate: f64,
    /// The weight, in rows, with which each leaf is drawn to zero.
    pub decay: f32,
    pub max_trees: usize,
    /// Growth ends once `patience` blocks together gain less than `least_gain`.
    pub patience: usize,
    pub least_gain: f64,
    /// What the forest must gain to be kept at all.
    pub entry: f64,
    /// For each column, 1 or -1 if no output may fall or rise along it. It may be empty.
    pub signs: &'a [i8],
}

/// The fold of each row, from zero to `count`.
#[derive(Default)]
pub struct Folds {
    pub of_row: Vec<u8>,
    pub count: usize,
}

impl Folds {
    /// At each row, the variance among the members that saw it, by `output(fold, row)`. It is no more
    /// than that at a new row, where the mean of all members errs by so much less than one does.
    pub fn variances(&self, output: impl Fn(usize, usize) -> f64) -> Vec<f64> {
        let at = |(row, &own): (usize, &u8)| {
            let seen = (0..self.count)
                .filter(|&fold| fold != usize::from(own))
                .map(|fold| output(fold, row));
            let mean = seen.clone().sum::<f64>() / (self.count - 1) as f64;
            let squares: f64 = seen.map(|output| (output - mean).powi(2)).sum();
            squares / (self.count - 2) as f64 * (1.0 - 1.0 / self.count as f64)
        };
        self.of_row.iter().enumerate().filter(|_| self.count > 2).map(at).collect()
    }
}

struct Member<'a, const N: usize> {
    grower: Grower<'a, N>,
    pulls: Vec<[f32; N]>,
    outputs: Vec<f64>,
    trees: Vec<Tree>,
}

/// The mean of the folds' forests, on top of `outputs`. Those become, at each row, the outputs of
/// the forest that never saw it. With it comes the [`Folds::variances`] of the first output.
pub fn boost<const N: usize>(
    columns: &[&Binned],
    objective: &impl Objective<N>,
    outputs: &mut [f64],
    folds: &Folds,
    settings: Boosting,
    seed: u64,
    runtime: &Runtime,
) -> Result<(Forest, Vec<f64>)> {
    let rows = folds.of_row.len();
    if columns.is_empty() {
        return Ok(Default::default());
    }
    let mut pulls = vec![[0.0; N]; rows];
    objective.pulls(outputs, &mut pulls);
    let strides = Vec::from_iter((0..N - 1).map(|k| settings.rate * objective.stride(k)));
    let member = |fold: usize| {
        let trains = |&row: &u32| {
            pulls[row as usize][N - 1] > 0.0 && usize::from(folds.of_row[row as usize]) != fold
        };
        let rng = Generator::seed_from_u64(seed.wrapping_add(fold as u64));
        let grower =
            Grower::new(columns, rows, (0..rows as u32).filter(trains).collect(), settings, rng);
        Member { grower, pulls: pulls.clone(), outputs: outputs.to_vec(), trees: Vec::new() }
    };
    let mut members = Vec::from_iter((0..folds.count).map(member));
    let nanos = (BLOCK * folds.count * rows * (10 + columns.len().min(100))) as f64;
    let (mut unseen, start) = (outputs.to_vec(), objective.loss(outputs));
    let (mut losses, mut best) = (vec![start], (0, start - settings.entry));
    while BLOCK * losses.len() <= settings.max_trees {
        runtime.for_each(
            nanos,
            members.iter_mut(),
            |Member { grower, pulls, outputs, trees }| {
                for _ in 0..BLOCK {
                    runtime.check()?;
                    objective.pulls(outputs, pulls);
                    trees.push(grower.grow(pulls, &strides, outputs));
                }
                Ok(())
            },
        )?;
        for (row, &fold) in folds.of_row.iter().enumerate() {
            let own = row * (N - 1)..(row + 1) * (N - 1);
            unseen[own.clone()].copy_from_slice(&members[usize::from(fold)].outputs[own]);
        }
        let loss = objective.loss(&unseen);
        if loss < best.1 {
            best = (BLOCK * losses.len(), loss);
            outputs.copy_from_slice(&unseen);
        }
        let before = losses[losses.len().saturating_sub(settings.patience)];
        losses.push(loss);
        if before - loss < settings.least_gain || loss.is_nan() {
            break;
        }
    }
    let output = |fold: usize, row: usize| members[fold].outputs[row * (N - 1)];
    let variances = if best.0 == 0 { Vec::new() } else { folds.variances(output) };
    let trees = members.into_iter().flat_map(|member| member.trees.into_iter().take(best.0));
    let mut forest = Forest(trees.collect());
    forest.scale(1.0 / folds.count as f64);
    Ok((forest, variances))
}
