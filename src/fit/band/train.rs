//! Levenberg-Marquardt on a network, with weight decay set by MacKay's evidence rule.

use super::likelihood::{Likelihood, Noise, Totals};
use super::tuning::*;
use crate::data::{Features, range};
use crate::linalg::{Columns, NormalEquations, difference};
use crate::model::Network;
use crate::simd::Buffer;
use crate::solve::Damping;
use crate::{Result, Runtime};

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
pub struct TrainingSet<'a> {
    pub table: Columns,
    pub features: &'a Features,
    pub likelihood: Likelihood,
    /// The products that one step may cost.
    pub budget: f64,
    pub runtime: &'a Runtime<'a>,
}

/// A network in training, with all that is estimated along with its weights.
#[derive(Clone)]
pub struct Trainer {
    pub network: Network,
    pub noise: Noise,
    /// The prior variance of each [`Group`].
    pub variances: Vec<f64>,
    /// How many parameters of each [`Group`] the data determine.
    pub determined: Vec<f64>,
}

impl Trainer {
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
        let Network { mlp, inputs, linear, .. } = &self.network;
        let node = || inputs.iter().map(|&column| Group::Input(column)).chain([Group::Biases]);
        (0..mlp.hidden)
            .flat_map(|_| node())
            .chain((0..mlp.hidden).map(|_| Group::Outputs))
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
    pub fn train(&mut self, training: &TrainingSet, steps: usize) -> Result<Buffer> {
        let TrainingSet { table, features, likelihood, runtime, .. } = training;
        let groups = self.groups();
        let [least_gain, least_shift] = calm(likelihood.count, features.count());
        let mut outputs = self.network.outputs(table, runtime)?;
        let factor = FIRST_DAMPING[usize::from(table.count > FEW_INPUTS)];
        let (mut damping, mut is_calm) =
            (Damping { factor, scales: Vec::new(), floor: LEAST_DAMPING }, false);
        for step in 0..steps {
            let local = likelihood.linearised(&self.noise, &outputs);
            let weights = &local.weights[..table.rows];
            let normal = self.network.normal_equations(table, weights, &local.targets, runtime)?;
            // New nodes get a step to find their feet before the evidence judges them.
            let is_due = step > 0 && (groups.len() < COSTLY_EVIDENCE || step % 3 == 2);
            if is_due || is_calm || step + 1 == steps {
                self.weigh_evidence(&normal, features, &groups, &outputs[..table.rows]);
            }
            // Damping by the prior lets each weight move on the scale of its kind.
            damping.scales = self.decay(&groups);
            let (totals, gain) = self.descend(training, normal, &mut damping, &mut outputs)?;
            let effective = self.effective();
            let shift = likelihood.refit(&mut self.noise, totals, effective);
            if std::mem::replace(&mut is_calm, gain < least_gain && shift.abs() < least_shift)
                && is_calm
            {
                break;
            }
        }
        Ok(outputs)
    }

    /// Takes one step, if any is downhill. Returns the totals after it, and the fall in loss.
    fn descend(
        &mut self,
        TrainingSet { table, likelihood, runtime, .. }: &TrainingSet,
        mut normal: NormalEquations,
        damping: &mut Damping,
        outputs: &mut Buffer,
    ) -> Result<(Totals, f64)> {
        let (decay, params) = (damping.scales.clone(), &self.network.params);
        let penalty =
            |params: &[f64]| decay.iter().zip(params).map(|(d, p)| d * p * p).sum::<f64>() / 2.0;
        let totals = likelihood.totals(&self.noise, outputs);
        normal.add_prior(&decay, params);
        let lower = damping.step(&normal, params, 2.0 * NEGLIGIBLE_GAIN, runtime, |trial| {
            let trial = Network { params: trial, ..self.network.clone() };
            let outputs = trial.outputs(table, runtime)?;
            let after = likelihood.totals(&self.noise, &outputs);
            let fall = totals.loss + penalty(params) - after.loss - penalty(&trial.params);
            Ok((fall >= 0.0).then_some((trial, outputs, after, fall)))
        })?;
        let Some(((trial, after, totals, fall), slope)) = lower else { return Ok((totals, 0.0)) };
        // The gain ratio says how far the quadratic model can be trusted.
        let promised = slope / 2.0 + damping.factor * penalty(&difference(&trial.params, params));
        damping.factor *= if fall > 0.6 * promised {
            0.25
        } else if fall < 0.25 * promised {
            2.0
        } else {
            1.0
        };
        (self.network, *outputs) = (trial, after);
        Ok((totals, fall))
    }

    /// Sets each group's variance to its sum of squares over its determined parameters.
    fn weigh_evidence(
        &mut self,
        normal: &NormalEquations,
        features: &Features,
        groups: &[usize],
        outputs: &[f64],
    ) {
        let decay = self.decay(groups);
        let Some(factor) = normal.factor(&decay) else { return };
        let mut squares = vec![0.0; self.variances.len()];
        self.determined.fill(0.0);
        for (index, posterior) in factor.inverse_diagonal().into_iter().enumerate() {
            self.determined[groups[index]] += (1.0 - decay[index] * posterior).max(0.0);
            squares[groups[index]] += self.network.params[index].powi(2);
        }
        let Network { mlp, inputs, linear, .. } = &self.network;
        // Each family has a least variance, from which a group can still recover.
        let mut families: Vec<(Vec<Group>, f64)> =
            vec![(linear.iter().map(|&column| Group::Slope(column)).collect(), 1e-20)];
        if mlp.hidden > 0 {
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
        let is_kin = |&a: &usize, &b: &usize| {
            features.category_of(a).is_some_and(|own| features.category_of(b) == Some(own))
        };
        for levels in linear.chunk_by(is_kin).filter(|levels| levels.len() > 1) {
            let indices = || levels.iter().map(|&column| Group::Slope(column).index());
            let total = |values: &[f64]| indices().map(|index| values[index]).sum::<f64>();
            let typical = total(&squares) / (total(&self.determined) + 1e-9);
            let pooling = LEVEL_POOLING;
            for index in indices() {
                let variance =
                    (squares[index] + pooling * typical) / (self.determined[index] + pooling);
                self.variances[index] = variance.clamp(1e-20, 1e18);
            }
        }
        // With many inputs, large output weights that cancel fit well and predict badly.
        let relevant = |&&column: &&usize| self.variances[Group::Input(column).index()] > RELEVANT;
        if inputs.iter().filter(relevant).count() > FEW_INPUTS {
            let [low, high] = range(outputs);
            let variance = &mut self.variances[Group::Outputs.index()];
            *variance = variance.min(((high - low) / 7.0).powi(2).max(1.0));
        }
    }
}
