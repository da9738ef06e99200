//! The user's function as a problem for the refinement: differences for derivatives, and the
//! parameters that enter it linearly solved outright (variable projection).

use nalgebra::DMatrix;

use super::response::Response;
use crate::fit::normal::Normal;
use crate::fit::refine::{Point, Problem};
use crate::simd::LANES;
use crate::simd::gram::add_gram;
use crate::{Result, vectorized};

/// A sum of squares that has fallen to this share of itself is rounding.
const CANCELLED: f64 = 1e-14;

/// However poorly the fit predicts a sample, it excuses no more variance than this.
const MOST_DOUBT: f64 = 8.0;

/// Writes the model's value at each sample, for some parameters.
pub type Function<'a> = &'a mut dyn FnMut(&[f64], &mut [f64]) -> Result<()>;

/// The parameters in which the function is linear, all at once.
#[derive(Clone, Default)]
pub struct Linear {
    pub indices: Vec<usize>,
    /// Whether the function vanishes with them, which saves a call.
    pub homogeneous: bool,
}

pub struct Formula<'a> {
    pub function: Function<'a>,
    pub response: &'a Response,
    bounds: &'a [(f64, f64)],
    /// A plausible magnitude for each parameter.
    sizes: &'a [f64],
    pub linear: Linear,
    /// The weights under which linear parameters are solved: those of the latest step.
    pub weights: Vec<f64>,
    /// The latest difference that suited each parameter, or zero.
    differences: Vec<f64>,
    /// Whether a difference of the latest derivatives had no effect, or none in proportion.
    rough: bool,
    /// The parameters at which `base` and the linear parameters' columns were found.
    expanded_at: Vec<f64>,
    /// The output with each linear parameter at its origin.
    base: Vec<f64>,
    /// The derivatives by the linear parameters, then by the others, then room for residuals.
    columns: Vec<f64>,
    /// The variance of the fit at each sample, relative to that of the noise, by the latest
    /// derivatives and weights. Empty if the samples are too many for it to matter.
    pub variances: Vec<f64>,
}

impl<'a> Formula<'a> {
    pub fn new(
        function: Function<'a>,
        response: &'a Response,
        bounds: &'a [(f64, f64)],
        sizes: &'a [f64],
    ) -> Self {
        let Response { y, missing, .. } = response;
        Self {
            function,
            response,
            bounds,
            sizes,
            linear: Linear::default(),
            weights: missing.iter().map(|&missing| f64::from(!missing)).collect(),
            differences: vec![0.0; bounds.len()],
            rough: false,
            variances: Vec::new(),
            expanded_at: Vec::new(),
            base: vec![0.0; y.len()],
            columns: vec![0.0; (bounds.len() + 1) * y.len().next_multiple_of(LANES)],
        }
    }

    /// One call of the function. Its output is zero where the response is missing.
    pub fn call(&mut self, params: &[f64]) -> Result<Vec<f64>> {
        let mut output = vec![f64::NAN; self.response.y.len()];
        if params.iter().all(|value| value.is_finite()) {
            (self.function)(params, &mut output)?;
        }
        if self.response.count < output.len() {
            for (value, &missing) in output.iter_mut().zip(&self.response.missing) {
                *value = if missing { 0.0 } else { *value };
            }
        }
        Ok(output)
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
        let mut gap = self.call(&point.params)?;
        let expected = self.output(&point.params)?;
        gap.iter_mut().zip(&expected).for_each(|(value, expected)| *value -= expected);
        let columns = self.linear.indices.iter().zip(self.columns.chunks(self.stride()));
        let terms: f64 = columns.map(|(&j, column)| point.params[j].abs() * largest(column)).sum();
        Ok(largest(&gap) <= 1e-6 * (terms + largest(&self.base)))
    }

    pub fn forget_differences(&mut self) {
        self.differences.fill(0.0);
    }

    /// Whether a descent that ended here may have been stopped by a bound, a step or a plateau.
    pub fn is_stuck(&self, params: &[f64]) -> bool {
        let at_bound = |(value, (low, high)): (&f64, &(f64, f64))| {
            low < high && (value - low).min(high - value) <= 1e-12 * value.abs()
        };
        self.rough || params.iter().zip(self.bounds).any(at_bound)
    }

    /// The parameters that are free and not linear.
    pub fn nonlinear(&self) -> Vec<usize> {
        let free = (0..self.bounds.len()).filter(|&j| self.bounds[j].0 < self.bounds[j].1);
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

    fn stride(&self) -> usize {
        self.response.y.len().next_multiple_of(LANES)
    }

    /// Finds the base and the linear columns, unless they are known for these parameters.
    fn expand(&mut self, params: &[f64]) -> Result<()> {
        let mut at = params.to_vec();
        self.linear.indices.iter().for_each(|&j| at[j] = self.origin(j));
        if at == self.expanded_at {
            return Ok(());
        }
        self.base = if self.linear.homogeneous {
            vec![0.0; self.response.y.len()]
        } else {
            self.call(&at)?
        };
        self.expanded_at.clone_from(&at);
        let (stride, base_size) = (self.stride(), largest(&self.base));
        for k in 0..if base_size.is_finite() { self.linear.indices.len() } else { 0 } {
            let j = self.linear.indices[k];
            let origin = at[j];
            at[j] = self.beside(j, origin, self.sizes[j].max(origin.abs()).max(params[j].abs()));
            let (output, gain) = (self.call(&at)?, (at[j] - origin).recip());
            at[j] = origin;
            let cells = self.columns[k * stride..].iter_mut().zip(output.iter().zip(&self.base));
            cells.for_each(|(cell, (value, base))| *cell = (value - base) * gain);
        }
        Ok(())
    }

    fn output(&mut self, params: &[f64]) -> Result<Vec<f64>> {
        self.expand(params)?;
        let mut output = self.base.clone();
        for (&j, column) in self.linear.indices.iter().zip(self.columns.chunks(self.stride())) {
            let amount = params[j] - self.origin(j);
            vectorized!(_simd => for (value, cell) in output.iter_mut().zip(column) {
                *value += amount * cell;
            });
        }
        Ok(output)
    }

    /// Writes the derivative by parameter `j` to a column.
    ///
    /// A parameter's size says little about its scale: a time may be 1e9 and matter to a second.
    /// So the difference is chosen by its effect, to lie between rounding and curvature.
    fn differentiate(&mut self, params: &[f64], output: &[f64], j: usize, to: usize) -> Result<()> {
        let size = largest(output);
        // A few samples show how much the output varies, or at least that it does.
        let first =
            self.response.missing.iter().position(|&missing| !missing).map_or(0.0, |t| output[t]);
        let glance =
            (0..output.len()).step_by(1 + output.len() / 64).filter(|&t| !self.response.missing[t]);
        let variation =
            glance.map(|t| (output[t] - first).abs()).fold(size - first.abs(), f64::max);
        let wanted = (f64::EPSILON * size).sqrt() * variation.max(1e-8 * size).sqrt();
        let magnitude = params[j].abs();
        let least = (4.0 * f64::EPSILON * magnitude).max(f64::MIN_POSITIVE);
        let most = (1e-2 * magnitude.max(self.sizes[j])).max(least);
        let mut difference = match self.differences[j] {
            0.0 => 1e-7 * if magnitude > 0.0 { magnitude } else { self.sizes[j] },
            known => known,
        };
        let (start, mut moved) = (to * self.stride(), params.to_vec());
        self.columns[start..][..output.len()].fill(0.0);
        let mut backward = false;
        for _ in 0..3 {
            difference = difference.clamp(least, most);
            moved[j] = match backward {
                true => (params[j] - difference).max(self.bounds[j].0),
                false => self.beside(j, params[j], difference),
            };
            let mut change = self.call(&moved)?;
            change.iter_mut().zip(output).for_each(|(value, output)| *value -= output);
            let (effect, gain) = (largest(&change), (moved[j] - params[j]).recip());
            if !(effect * gain).is_finite() {
                backward = true;
                continue;
            }
            let cells = self.columns[start..].iter_mut().zip(&change);
            cells.for_each(|(cell, change)| *cell = change * gain);
            let ratio = if effect > 0.0 { (wanted / effect).clamp(1e-6, 1e6) } else { 1e6 };
            let better = (difference * ratio).clamp(least, most);
            self.differences[j] = better;
            if (1e-3..1e2).contains(&(better / difference)) {
                self.rough |= effect == 0.0;
                return Ok(());
            }
            difference = better;
        }
        self.rough = true;
        Ok(())
    }

    /// The normal equations of all free parameters.
    pub fn full_normal(
        &mut self,
        params: &[f64],
        residuals: &[f64],
        weights: &[f64],
    ) -> Result<Normal> {
        self.weights.copy_from_slice(weights);
        self.rough = false;
        let output = self.output(params)?;
        let mut order = self.linear.indices.clone();
        for j in self.nonlinear() {
            self.differentiate(params, &output, j, order.len())?;
            order.push(j);
        }
        let by_column = self.equations(order.len(), residuals, weights);
        let mut normal = Normal::zeros(params.len());
        for (a, &i) in order.iter().enumerate() {
            normal.gradient[i] = by_column.gradient[a];
            for (b, &j) in order.iter().enumerate() {
                normal.gram[(i, j)] = by_column.gram[(a, b)];
            }
        }
        self.variances = self.fit_variances(by_column.gram);
        Ok(normal)
    }

    fn fit_variances(&self, mut gram: DMatrix<f64>) -> Vec<f64> {
        let (count, samples) = (gram.nrows(), self.response.y.len());
        if samples >= 12 * count {
            return Vec::new();
        }
        gram.set_diagonal(&gram.diagonal().map(|entry| entry * (1.0 + 1e-13) + f64::MIN_POSITIVE));
        let Some(factor) = gram.cholesky() else { return Vec::new() };
        let mut rows = DMatrix::from_fn(count, samples, |k, t| self.columns[k * self.stride() + t]);
        factor.l_dirty().solve_lower_triangular_mut(&mut rows);
        rows.column_iter().map(|row| row.norm_squared()).collect()
    }

    /// The normal equations of the first `count` columns.
    fn equations(&mut self, count: usize, residuals: &[f64], weights: &[f64]) -> Normal {
        const ROWS: usize = 512;
        let stride = self.stride();
        self.columns[count * stride..][..residuals.len()].copy_from_slice(residuals);
        let mut padded = weights.to_vec();
        padded.resize(stride, 0.0);
        let mut products = vec![0.0; (count + 1) * (count + 1)];
        for (chunk, weights) in padded.chunks(ROWS).enumerate() {
            add_gram(&self.columns[chunk * ROWS..], stride, count + 1, weights, &mut products);
        }
        let mut normal = Normal::zeros(count);
        normal.add(&products, count + 1);
        normal
    }
}

impl Problem for Formula<'_> {
    fn residuals(&mut self, params: &[f64], residuals: &mut [f64]) -> Result<()> {
        let output = self.output(params)?;
        for (residual, (y, value)) in residuals.iter_mut().zip(self.response.y.iter().zip(output)) {
            *residual = y - value;
        }
        Ok(())
    }

    /// The linear parameters follow the others, so they leave the equations, unless at a bound.
    fn normal(&mut self, params: &[f64], residuals: &[f64], weights: &[f64]) -> Result<Normal> {
        let mut normal = self.full_normal(params, residuals, weights)?;
        let diagonal = normal.diagonal();
        for &j in &self.linear.indices {
            let (pivot, (low, high)) = (normal.gram[(j, j)], self.bounds[j]);
            if low < params[j] && params[j] < high && pivot > CANCELLED * diagonal[j] {
                let column = normal.gram.column(j) / pivot.sqrt();
                normal.gradient -= &column * (normal.gradient[j] / pivot.sqrt());
                normal.gram.ger(-1.0, &column, &column, 1.0);
            }
            normal.hold(j);
        }
        for j in self.nonlinear() {
            normal.gram[(j, j)] = normal.gram[(j, j)].max(CANCELLED * diagonal[j]);
        }
        Ok(normal)
    }

    fn flag(&self, residuals: &[f64], _missing: &[bool], scale: f64) -> Vec<bool> {
        // A sample that the fit left out, perhaps the last, may only be hard to predict.
        let mut residuals = residuals.to_vec();
        for (t, variance) in self.variances.iter().enumerate() {
            residuals[t] /=
                (1.0 + (1.0 - self.weights[t]).max(0.0) * variance.min(MOST_DOUBT)).sqrt();
        }
        self.response.flag(&residuals, scale)
    }

    /// Solves for the linear parameters. One that meets a bound stays there, and the rest go on.
    fn repair(&mut self, params: &mut [f64]) -> Result<()> {
        let count = self.linear.indices.len();
        if count == 0 {
            return Ok(());
        }
        let mut residuals = vec![0.0; self.response.y.len()];
        self.residuals(params, &mut residuals)?;
        let mut normal = self.equations(count, &residuals, &self.weights.clone());
        let ridge: Vec<f64> = normal.diagonal().iter().map(|entry| 1e-14 * entry).collect();
        for _ in 0..=count {
            let Some(step) = normal.step(&ridge) else { break };
            let room = |k: usize| {
                let (j, step) = (self.linear.indices[k], step[k]);
                let wall = if step > 0.0 { self.bounds[j].1 } else { self.bounds[j].0 };
                if step == 0.0 { f64::INFINITY } else { ((wall - params[j]) / step).abs() }
            };
            let first = (0..count).min_by(|&a, &b| room(a).total_cmp(&room(b))).unwrap_or(0);
            let share = room(first).min(1.0);
            for (k, &j) in self.linear.indices.iter().enumerate() {
                params[j] = (params[j] + share * step[k]).clamp(self.bounds[j].0, self.bounds[j].1);
            }
            if share == 1.0 {
                break;
            }
            let j = self.linear.indices[first];
            params[j] = if step[first] > 0.0 { self.bounds[j].1 } else { self.bounds[j].0 };
            normal.gradient *= 1.0 - share;
            normal.hold(first);
        }
        Ok(())
    }
}

/// The largest magnitude, or infinity if any value is not finite.
pub fn largest(values: &[f64]) -> f64 {
    // The bits of magnitudes sort as the magnitudes do, with NaN last.
    let bits = vectorized!(_simd => values.iter().fold(0, |most, value| most.max(value.abs().to_bits() as i64)));
    f64::from_bits((bits as u64).min(f64::INFINITY.to_bits()))
}
