//! The user's function as a problem for the refinement: differences for derivatives, and the
//! parameters that enter it linearly solved outright (variable projection).

use faer::Mat;

use super::response::Response;
use super::tuning::{AMPLE_SAMPLES, DIFFERENCE_ERROR, ILL_CONDITIONED};
use crate::linalg::{
    Basis, Cholesky, Columns, NormalEquations, add_scaled, difference, max_magnitude,
};
use crate::solve::{Point, Problem, is_within, solve_linear};
use crate::{Error, Result, Runtime};

/// A model whose values the caller computes.
pub trait Function {
    /// Its value at each sample.
    fn call(&mut self, params: &[f64]) -> Result<Vec<f64>>;

    /// The same on some samples alone, if its predictors can be cut so.
    fn on_samples(&mut self, rows: &[usize]) -> Result<Option<Box<dyn Function>>>;
}

/// The parameters in which the function is linear, all at once.
#[derive(Clone, Default)]
pub struct Linear {
    pub indices: Vec<usize>,
    /// Whether the function vanishes with them, which saves a call.
    pub homogeneous: bool,
}

pub struct Formula<'a> {
    function: &'a mut dyn Function,
    pub runtime: &'a Runtime<'a>,
    pub response: &'a Response,
    pub bounds: Vec<(f64, f64)>,
    /// A plausible magnitude for each parameter.
    sizes: &'a [f64],
    pub linear: Linear,
    /// The weights under which linear parameters are solved: those of the latest step.
    pub weights: Vec<f64>,
    /// The latest difference that suited each parameter, or zero.
    differences: Vec<f64>,
    /// Whether each of the latest differences had no effect, or none in proportion.
    pub rough: Vec<bool>,
    /// The parameters at which `base` and the linear parameters' columns were found.
    expanded_at: Vec<f64>,
    /// The output with each linear parameter at its origin.
    base: Vec<f64>,
    /// The derivatives by each parameter, and then room for residuals.
    pub columns: Columns,
    /// The variance of the fit at each sample, relative to that of the noise, by the latest
    /// derivatives and weights. Empty if the samples are too many for it to matter.
    pub variances: Vec<f64>,
}

impl<'a> Formula<'a> {
    pub fn new(
        function: &'a mut dyn Function,
        response: &'a Response,
        bounds: &'a [(f64, f64)],
        sizes: &'a [f64],
        runtime: &'a Runtime,
    ) -> Self {
        Self {
            function,
            runtime,
            response,
            bounds: bounds.to_vec(),
            sizes,
            linear: Linear::default(),
            weights: response.observations.weights.clone(),
            differences: vec![0.0; bounds.len()],
            rough: vec![false; bounds.len()],
            variances: Vec::new(),
            expanded_at: Vec::new(),
            base: Vec::new(),
            columns: Columns::zeros(response.deviations.len(), bounds.len() + 1),
        }
    }

    /// One call of the function, over any `sigma`. Its output is zero where the response is missing.
    pub fn call(&mut self, params: &[f64]) -> Result<Vec<f64>> {
        let is_finite = params.iter().all(|value| value.is_finite());
        let mut output =
            if is_finite { self.function.call(params)? } else { vec![f64::NAN; self.columns.rows] };
        if let Some(sigma) = &self.response.samples.sigma {
            output.iter_mut().zip(sigma).for_each(|(value, sigma)| *value /= sigma);
        }
        if self.response.count < output.len() {
            let weights = &self.response.observations.weights;
            output
                .iter_mut()
                .zip(weights)
                .for_each(|(value, &w)| *value = if w > 0.0 { *value } else { 0.0 });
        }
        Ok(output)
    }

    /// The residuals by one call, with no use of linearity.
    pub fn plain_residuals(&mut self, params: &[f64]) -> Result<Vec<f64>> {
        Ok(difference(&self.response.observations.values, &self.call(params)?))
    }

    /// Takes no more derivatives by a parameter, so that descents leave it as it is.
    pub fn hold(&mut self, j: usize, value: f64) {
        self.bounds[j] = (value, value);
        self.columns.column_mut(j).fill(0.0);
    }

    pub fn is_free(&self, j: usize) -> bool {
        self.bounds[j].0 < self.bounds[j].1
    }

    pub fn set_linear(&mut self, linear: Linear) {
        self.linear = linear;
        self.expanded_at.clear();
    }

    /// Whether a plain call gives a point's residuals, as it must if the function is linear as found.
    pub fn confirms(&mut self, point: &Point) -> Result<bool> {
        if self.linear.indices.is_empty() {
            return Ok(true);
        }
        let gap = difference(&self.call(&point.params)?, &self.output(&point.params)?);
        let size = |&j: &usize| point.params[j].abs() * max_magnitude(self.columns.column(j));
        let terms: f64 = self.linear.indices.iter().map(size).sum();
        Ok(max_magnitude(&gap) <= 1e-6 * (terms + max_magnitude(&self.base)))
    }

    pub fn forget_differences(&mut self) {
        self.differences.fill(0.0);
    }

    /// Whether a descent that ended here may have been stopped by a bound, a step or a plateau.
    pub fn is_stuck(&self, params: &[f64]) -> bool {
        let at_bound = |(value, (low, high)): (&f64, &(f64, f64))| {
            low < high && (value - low).min(high - value) <= 1e-12 * value.abs()
        };
        self.rough.contains(&true) || params.iter().zip(&self.bounds).any(at_bound)
    }

    /// The parameters that are free and not linear.
    pub fn nonlinear(&self) -> Vec<usize> {
        let free = (0..self.bounds.len()).filter(|&j| self.is_free(j));
        free.filter(|j| !self.linear.indices.contains(j)).collect()
    }

    /// The allowed value of a parameter that is nearest to zero.
    pub fn origin(&self, j: usize) -> f64 {
        0f64.clamp(self.bounds[j].0, self.bounds[j].1)
    }

    /// An allowed value about `distance` from `value`: above it, unless there is more room below.
    pub fn beside(&self, j: usize, value: f64, distance: f64) -> f64 {
        let (low, high) = self.bounds[j];
        let upward = value + distance <= high || high - value >= value - low;
        (value + if upward { distance } else { -distance }).clamp(low, high)
    }

    /// Finds the base and the linear columns, unless they are known for these parameters.
    fn expand(&mut self, params: &[f64]) -> Result<()> {
        let mut at = params.to_vec();
        self.linear.indices.iter().for_each(|&j| at[j] = self.origin(j));
        if at == self.expanded_at {
            return Ok(());
        }
        self.base =
            if self.linear.homogeneous { vec![0.0; self.columns.rows] } else { self.call(&at)? };
        self.expanded_at.clone_from(&at);
        for j in if max_magnitude(&self.base).is_finite() {
            self.linear.indices.clone()
        } else {
            Vec::new()
        } {
            let origin = at[j];
            at[j] = self.beside(j, origin, self.sizes[j].max(origin.abs()).max(params[j].abs()));
            let (output, gain) = (self.call(&at)?, (at[j] - origin).recip());
            at[j] = origin;
            let cells = self.columns.column_mut(j).iter_mut().zip(output.iter().zip(&self.base));
            cells.for_each(|(cell, (value, base))| *cell = (value - base) * gain);
        }
        Ok(())
    }

    pub fn output(&mut self, params: &[f64]) -> Result<Vec<f64>> {
        self.expand(params)?;
        let mut output = self.base.clone();
        for &j in &self.linear.indices {
            add_scaled(&mut output, params[j] - self.origin(j), self.columns.column(j));
        }
        Ok(output)
    }

    /// Writes the derivative by parameter `j` to its column.
    ///
    /// A parameter's size says little about its scale: a time may be 1e9 and matter to a second.
    /// So the difference is chosen by its effect, to lie between rounding and curvature.
    fn differentiate(&mut self, params: &[f64], output: &[f64], j: usize) -> Result<()> {
        let size = max_magnitude(output);
        // A few samples show how much the output varies, or at least that it does.
        let observations = &self.response.observations;
        let first = observations.present().next().map_or(0.0, |t| output[t]);
        let few = (0..output.len())
            .step_by(1 + output.len() / 64)
            .filter(|&t| observations.is_present(t));
        let variation = few.map(|t| (output[t] - first).abs()).fold(size - first.abs(), f64::max);
        let wanted = (f64::EPSILON * size).sqrt() * variation.max(1e-8 * size).sqrt();
        let magnitude = params[j].abs();
        let least = (4.0 * f64::EPSILON * magnitude).max(f64::MIN_POSITIVE);
        let most = (1e-2 * magnitude.max(self.sizes[j])).max(least);
        let mut step = match self.differences[j] {
            0.0 => 1e-7 * if magnitude > 0.0 { magnitude } else { self.sizes[j] },
            known => known,
        };
        let (mut moved, mut backward) = (params.to_vec(), false);
        self.columns.column_mut(j).fill(0.0);
        for _ in 0..3 {
            step = step.clamp(least, most);
            moved[j] = match backward {
                true => (params[j] - step).max(self.bounds[j].0),
                false => self.beside(j, params[j], step),
            };
            let change = difference(&self.call(&moved)?, output);
            let (effect, gain) = (max_magnitude(&change), (moved[j] - params[j]).recip());
            if !(effect * gain).is_finite() {
                backward = true;
                continue;
            }
            // The output may come from the linear columns, which round in their own way.
            let (effect, gain) =
                if effect > 8.0 * f64::EPSILON * size { (effect, gain) } else { (0.0, 0.0) };
            let cells = self.columns.column_mut(j).iter_mut().zip(&change);
            cells.for_each(|(cell, change)| *cell = change * gain);
            let ratio = if effect > 0.0 { (wanted / effect).clamp(1e-6, 1e6) } else { 1e6 };
            let better = (step * ratio).clamp(least, most);
            self.differences[j] = better;
            if (1e-3..1e2).contains(&(better / step)) {
                self.rough[j] = effect == 0.0;
                return Ok(());
            }
            step = better;
        }
        self.rough[j] = true;
        Ok(())
    }

    /// Writes the derivatives by all free parameters to their columns.
    pub fn differentiate_all(&mut self, params: &[f64]) -> Result<()> {
        let output = self.output(params)?;
        self.nonlinear().into_iter().try_for_each(|j| self.differentiate(params, &output, j))
    }

    /// Of the columns of some parameters as they stand, and the residuals after the last column.
    pub fn basis(&self, params: &[usize], weights: &[f64]) -> Result<Basis> {
        let error = |gram: &NormalEquations, k: usize| {
            let is_exact = self.linear.indices.contains(&params[k]);
            gram.at(k, k).sqrt() * if is_exact { Basis::ROUNDING } else { DIFFERENCE_ERROR }
        };
        if params.iter().copied().eq(0..self.bounds.len()) {
            return Basis::new(&self.columns, params.len(), error, weights, self.runtime);
        }
        let (rows, columns) =
            (Vec::from_iter(0..self.columns.rows), [params, &[self.bounds.len()]]);
        let columns = self.columns.select(&rows, columns.concat().into_iter());
        Basis::new(&columns, params.len(), error, weights, self.runtime)
    }

    /// Notes the variance of the fit at each sample, if they are few.
    fn note_variances(&mut self, normal: &NormalEquations) {
        let (count, samples) = (self.bounds.len(), self.columns.rows);
        self.variances.clear();
        if let Some(factor) =
            (samples < AMPLE_SAMPLES * self.response.free).then(|| normal.factor(&[])).flatten()
        {
            let mut rows = Mat::from_fn(count, samples, |j, t| self.columns.column(j)[t]);
            factor.whiten(rows.as_mut());
            self.variances.extend(rows.col_iter().map(|row| row.squared_norm_l2()));
        }
    }

    /// The normal equations of the columns and the weights as they stand.
    fn equations(&mut self, residuals: &[f64]) -> Result<NormalEquations> {
        self.columns.column_mut(self.bounds.len()).copy_from_slice(residuals);
        self.columns.gram(self.bounds.len(), &self.weights, self.runtime)
    }
}

impl Problem for Formula<'_> {
    fn residuals(&mut self, params: &[f64]) -> Result<Vec<f64>> {
        Ok(difference(&self.response.observations.values, &self.output(params)?))
    }

    /// The linear parameters follow the others, so they leave the equations, unless at a bound.
    fn normal(
        &mut self,
        params: &[f64],
        residuals: &[f64],
        weights: &[f64],
    ) -> Result<NormalEquations> {
        self.weights.copy_from_slice(weights);
        self.differentiate_all(params)?;
        let mut normal = self.equations(residuals)?;
        self.note_variances(&normal);
        let is_inside = |&j: &usize| self.bounds[j].0 < params[j] && params[j] < self.bounds[j].1;
        normal.project_out(self.linear.indices.iter().copied().filter(is_inside));
        self.linear.indices.iter().for_each(|&j| normal.hold(j));
        Ok(normal)
    }

    /// Solves for the linear parameters.
    fn repair(&mut self, params: &mut [f64]) -> Result<()> {
        if self.linear.indices.is_empty() {
            return Ok(());
        }
        let residuals = self.residuals(params)?;
        let mut normal = self.equations(&residuals)?;
        // The normal equations cannot tell a line on Unix time from a constant.
        let linear = &self.linear.indices;
        let entry = |i: usize, j: usize| normal.at(linear[i], linear[j]);
        let factor = Cholesky::new(linear.len(), entry, |k| ILL_CONDITIONED * entry(k, k));
        let is_lost = |factor: Cholesky| {
            (0..linear.len()).any(|k| factor.pivot(k).is_none() && entry(k, k).is_normal())
        };
        if factor.is_some_and(is_lost) {
            let (mut solved, step) = (params.to_vec(), self.basis(linear, &self.weights));
            match step {
                Ok(basis) => {
                    linear.iter().zip(basis.least_squares).for_each(|(&j, by)| solved[j] += by)
                }
                Err(Error::Invalid(_)) => solved.fill(f64::NAN),
                Err(error) => return Err(error),
            }
            if is_within(&solved, &self.bounds) {
                params.copy_from_slice(&solved);
                return Ok(());
            }
        }
        self.nonlinear().into_iter().for_each(|j| normal.hold(j));
        solve_linear(normal, &Vec::from_iter(0..params.len()), params, &self.bounds);
        Ok(())
    }
}
