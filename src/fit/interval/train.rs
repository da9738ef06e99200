//! Levenberg-Marquardt on a network, with weight decay set by MacKay's evidence rule.

use super::factor::Factor;
use super::likelihood::{Likelihood, Noise, Totals};
use super::network::Network;
use super::table::{Table, range};
use crate::simd::Buffer;
use crate::{Result, Runtime};

/// Up to this many inputs, rows lie densely enough to pin a network down everywhere.
pub const FEW_INPUTS: usize = 2;

/// The weight, in parameters, with which a group's variance is drawn to that of its family.
const POOLING: f64 = 0.1;

/// Weights that share one prior variance.
#[derive(Clone, Copy)]
pub enum Group {
    Offset,
    Biases,
    Outputs,
    /// The hidden nodes' weights on one column.
    Input(usize),
    Slope(usize),
}

impl Group {
    pub fn index(self) -> usize {
        match self {
            Self::Offset => 0,
            Self::Biases => 1,
            Self::Outputs => 2,
            Self::Input(column) => 3 + 2 * column,
            Self::Slope(column) => 4 + 2 * column,
        }
    }
}

/// What a network is fitted to.
pub struct Problem<'a> {
    pub table: Table,
    pub likelihood: Likelihood,
    pub runtime: &'a Runtime<'a>,
}

/// A network in training, with all that is estimated along with its weights.
#[derive(Clone)]
pub struct Learner {
    pub network: Network,
    pub noise: Noise,
    /// The prior variance of each [`Group`].
    pub variances: Vec<f64>,
    /// How many parameters of each [`Group`] the data determine.
    pub determined: Vec<f64>,
}

impl Learner {
    pub fn new(constant: f64, noise: Noise, columns: usize) -> Self {
        let groups = Group::Input(columns).index();
        let mut variances = vec![1.0; groups];
        variances[Group::Offset.index()] = 1e6;
        Self {
            network: Network::constant(constant),
            noise,
            variances,
            determined: vec![0.0; groups],
        }
    }

    /// The number of parameters that the data determine.
    pub fn effective(&self) -> f64 {
        self.determined.iter().sum()
    }

    /// The index of each parameter's group.
    fn groups(&self) -> Vec<usize> {
        let Network { hidden, inputs, linear, .. } = &self.network;
        let node = || inputs.iter().map(|&column| Group::Input(column)).chain([Group::Biases]);
        (0..*hidden)
            .flat_map(|_| node())
            .chain((0..*hidden).map(|_| Group::Outputs))
            .chain([Group::Offset])
            .chain(linear.iter().map(|&column| Group::Slope(column)))
            .map(Group::index)
            .collect()
    }

    /// One over each parameter's prior variance.
    fn decay(&self, groups: &[usize]) -> Vec<f64> {
        groups.iter().map(|&group| 1.0 / self.variances[group]).collect()
    }

    /// Takes at most `steps` steps. Returns the outputs at the end.
    pub fn train(&mut self, problem: &Problem, steps: usize) -> Result<Buffer> {
        let Problem { table, likelihood, runtime } = problem;
        let groups = self.groups();
        let tolerance = 0.1 + 2e-4 * table.rows as f64;
        let mut outputs = self.network.outputs(table, runtime)?;
        // With many inputs, a bold first step lands on weights that the evidence then excuses.
        let (mut damping, mut calm) = (if table.columns > FEW_INPUTS { 30.0 } else { 0.0 }, false);
        for step in 0..steps {
            let local = likelihood.linearised(&self.noise, &outputs);
            let products =
                self.network.normal_equations(table, &local.weights, &local.targets, runtime)?;
            // New nodes get a step to find their feet before the evidence judges them.
            let due = step > 0 && (groups.len() < 40 || step % 3 == 2);
            if due || calm || step + 1 == steps {
                self.weigh_evidence(&products, &groups, &outputs[..table.rows]);
            }
            let decay = self.decay(&groups);
            let (totals, gain) =
                self.descend(problem, &products, &decay, &mut damping, &mut outputs)?;
            let effective = self.effective();
            let shift = likelihood.refit(&mut self.noise, totals, effective);
            let was_calm = std::mem::replace(&mut calm, gain < tolerance && shift.abs() < 0.03);
            if was_calm && calm {
                break;
            }
        }
        Ok(outputs)
    }

    /// Takes one step, if any is downhill. Returns the totals after it, and the fall in loss.
    fn descend(
        &mut self,
        Problem { table, likelihood, runtime }: &Problem,
        products: &[f64],
        decay: &[f64],
        damping: &mut f64,
        outputs: &mut Buffer,
    ) -> Result<(Totals, f64)> {
        let (count, params) = (decay.len(), &self.network.params);
        let pull = &products[count * (count + 1)..];
        let descent: Vec<f64> = (0..count).map(|i| pull[i] - decay[i] * params[i]).collect();
        let penalty = |params: &[f64]| {
            (0..count).map(|i| decay[i] * params[i] * params[i]).sum::<f64>() / 2.0
        };
        let totals = likelihood.totals(&self.noise, outputs);
        let before = totals.loss + penalty(params);
        let mut trial = self.network.clone();
        for _ in 0..8 {
            runtime.check()?;
            // Damping by the prior lets each weight move on the scale of its kind.
            let diagonal: Vec<f64> = decay.iter().map(|decay| decay * (1.0 + *damping)).collect();
            if let Some(factor) = Factor::new(products, count + 1, &diagonal, false) {
                let change = factor.solve(&descent);
                let slope: f64 = change.iter().zip(&descent).map(|(a, b)| a * b).sum();
                let promised = slope / 2.0 + *damping * penalty(&change);
                trial.params = params.iter().zip(&change).map(|(a, b)| a + b).collect();
                let trial_outputs = trial.outputs(table, runtime)?;
                let trial_totals = likelihood.totals(&self.noise, &trial_outputs);
                let fall = before - trial_totals.loss - penalty(&trial.params);
                if fall >= 0.0 {
                    if fall > 0.6 * promised {
                        *damping /= 4.0;
                    } else if fall < 0.25 * promised {
                        *damping *= 2.0;
                    }
                    (self.network, *outputs) = (trial, trial_outputs);
                    return Ok((trial_totals, fall));
                }
                if promised < 0.01 {
                    break;
                }
            }
            *damping = 6.0 * *damping + 3.0;
        }
        Ok((totals, 0.0))
    }

    /// Sets each group's variance to its sum of squares over its determined parameters.
    fn weigh_evidence(&mut self, products: &[f64], groups: &[usize], outputs: &[f64]) {
        let decay = self.decay(groups);
        let Some(factor) = Factor::new(products, groups.len() + 1, &decay, true) else { return };
        let mut squares = vec![0.0; self.variances.len()];
        self.determined.fill(0.0);
        for (index, posterior) in factor.inverse_diagonal().into_iter().enumerate() {
            self.determined[groups[index]] += (1.0 - decay[index] * posterior).max(0.0);
            squares[groups[index]] += self.network.params[index].powi(2);
        }
        let Network { hidden, inputs, linear, .. } = &self.network;
        // Each family has a least variance, from which a group can still recover.
        let mut families: Vec<(Vec<Group>, f64)> =
            vec![(linear.iter().map(|&column| Group::Slope(column)).collect(), 1e-20)];
        if *hidden > 0 {
            families.push((inputs.iter().map(|&column| Group::Input(column)).collect(), 1e-4));
            families.push((vec![Group::Biases], 0.3));
            families.push((vec![Group::Outputs], 1e-20));
        }
        for (family, least) in families {
            let logs = family.iter().map(|group| libm::log(self.variances[group.index()]));
            let typical = libm::exp(logs.sum::<f64>() / family.len() as f64);
            for index in family.into_iter().map(Group::index) {
                let variance =
                    (squares[index] + POOLING * typical) / (self.determined[index] + POOLING);
                self.variances[index] = variance.clamp(least, 1e18);
            }
        }
        // With many inputs, large output weights that cancel fit well and predict badly.
        let relevant = |&&column: &&usize| self.variances[Group::Input(column).index()] > 0.003;
        if inputs.iter().filter(relevant).count() > FEW_INPUTS {
            let [low, high] = range(outputs);
            let variance = &mut self.variances[Group::Outputs.index()];
            *variance = variance.min(((high - low) / 7.0).powi(2).max(1.0));
        }
    }
}
