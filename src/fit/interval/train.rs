//! Levenberg-Marquardt on a network, with weight decay set by MacKay's evidence rule.

use nalgebra::{Cholesky, DMatrix, DVector, Dyn};

use super::knob;
use super::likelihood::{Likelihood, Noise};
use super::network::Network;
use super::table::Table;
use crate::simd::Buffer;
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

    /// Takes at most `steps` steps. Returns the outputs at the end.
    pub fn train(&mut self, problem: &Problem, steps: usize) -> Result<Buffer> {
        let Problem { table, likelihood, runtime } = problem;
        let groups = self.groups();
        let count = groups.len();
        let tolerance = knob("TOL", 0.1) + knob("TOLN", 2e-4) * table.rows as f64;
        let mut outputs = self.network.outputs(table, runtime)?;
        let mut damping = knob("DAMP", 0.0);
        let mut calm = 0;
        for step in 0..steps {
            runtime.check()?;
            let local = likelihood.linearised(&self.noise, &outputs);
            let products =
                self.network.normal_equations(table, &local.weights, &local.targets, runtime)?;
            let curvature = products.view((0, 0), (count, count)).into_owned();
            let last = calm > 0 || step + 1 == steps;
            if last || (step > 0 && (count < 40 || step % 3 == 2)) {
                self.weigh_evidence(&curvature, &groups);
            }
            let decay =
                DVector::from_iterator(count, groups.iter().map(|&g| 1.0 / self.variances[g]));
            let params = DVector::from_column_slice(&self.network.params);
            let descent =
                products.row(count).columns(0, count).transpose() - decay.component_mul(&params);
            let penalty = |params: &DVector<f64>| decay.dot(&params.component_mul(params)) / 2.0;
            let mut totals = likelihood.totals(&self.noise, &outputs);
            let before = totals.loss + penalty(&params);
            let mut gain = 0.0;
            for _ in 0..8 {
                runtime.check()?;
                if let Some(factor) = factorize(&curvature, &(&decay * (1.0 + damping))) {
                    let change = factor.solve(&descent);
                    let promised = (change.dot(&descent) + damping * 2.0 * penalty(&change)) / 2.0;
                    let moved = &params + change;
                    let trial =
                        Network { params: moved.as_slice().to_vec(), ..self.network.clone() };
                    let trial_outputs = trial.outputs(table, runtime)?;
                    let trial_totals = likelihood.totals(&self.noise, &trial_outputs);
                    let fall = before - trial_totals.loss - penalty(&moved);
                    if fall >= 0.0 {
                        (self.network, outputs, totals, gain) =
                            (trial, trial_outputs, trial_totals, fall);
                        damping *= if fall > 0.6 * promised {
                            0.25
                        } else if fall > 0.25 * promised {
                            1.0
                        } else {
                            2.0
                        };
                        break;
                    }
                    if promised < 0.1 * tolerance {
                        break;
                    }
                }
                damping = 6.0 * damping + 3.0;
            }
            let effective = self.effective();
            let shift = likelihood.refit(&mut self.noise, totals, effective);
            if last && gain < tolerance && shift.abs() < 0.03 {
                break;
            }
            calm = if gain < tolerance && shift.abs() < 0.03 { calm + 1 } else { 0 };
        }
        Ok(outputs)
    }

    /// Sets each group's variance to its sum of squares over its determined parameters.
    fn weigh_evidence(&mut self, curvature: &DMatrix<f64>, groups: &[usize]) {
        let count = groups.len();
        let decay = DVector::from_iterator(count, groups.iter().map(|&g| 1.0 / self.variances[g]));
        let Some(factor) = factorize(curvature, &decay) else { return };
        let mut squares = vec![0.0; self.variances.len()];
        self.determined.fill(0.0);
        let mut column = DVector::zeros(count);
        for (index, &group) in groups.iter().enumerate() {
            // The posterior variance is the squared norm of a column of the factor's inverse.
            let rest = count - index;
            let mut column = column.rows_mut(0, rest);
            column.fill(0.0);
            column[0] = 1.0;
            factor
                .l_dirty()
                .view((index, index), (rest, rest))
                .solve_lower_triangular_unchecked_mut(&mut column);
            self.determined[group] += (1.0 - decay[index] * column.norm_squared()).max(0.0);
            squares[group] += self.network.params[index].powi(2);
        }
        let Network { hidden, inputs, linear, .. } = &self.network;
        let mut families: Vec<(Vec<Group>, f64)> =
            vec![(linear.iter().map(|&column| Group::Slope(column)).collect(), 1e-20)];
        if *hidden > 0 {
            families.push((
                inputs.iter().map(|&column| Group::Input(column)).collect(),
                knob("VIN", 1e-3),
            ));
            families.push((vec![Group::Biases], knob("VB", 0.3)));
            families.push((vec![Group::Outputs], 1e-20));
        }
        let pooling = knob("POOL", 0.3);
        for (family, least) in families {
            let logs = family.iter().map(|group| libm::log(self.variances[group.index()]));
            let typical = libm::exp(logs.sum::<f64>() / family.len() as f64);
            for index in family.into_iter().map(Group::index) {
                let variance =
                    (squares[index] + pooling * typical) / (self.determined[index] + pooling);
                self.variances[index] = (variance * if self.network.inputs.len() > 2 { knob("OCC", 1.0) } else { 1.0 }).clamp(least, if index > 2 && index % 2 == 1 && self.network.inputs.len() > 2 { knob("VMAX", 1e18) } else if index == 2 && self.network.inputs.len() > 2 { knob("VOUT", 1e18) } else { 1e18 });
            }
        }
    }
}

/// Factorizes the lower triangle of `curvature` with `diagonal` added.
fn factorize(curvature: &DMatrix<f64>, diagonal: &DVector<f64>) -> Option<Cholesky<f64, Dyn>> {
    let mut matrix = curvature.clone();
    // The relative term keeps exact fits positive definite despite rounding.
    matrix.set_diagonal(&(curvature.diagonal() * (1.0 + 1e-13) + diagonal));
    matrix.cholesky()
}
