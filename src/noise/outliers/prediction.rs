//! Outliers of a linear fit: the rows that the fit to the others fails to predict.

use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::linalg::{Basis, Columns, dot};
use crate::simd::sort::select;
use crate::{Result, Runtime};

/// The chance of a regular row beyond the cut-off on one side: that of 3.5 sigmas.
const TAIL: f64 = 2.326e-4;
/// With more degrees of freedom, Student's t is as good as normal.
const MAX_FREEDOM: f64 = 1e4;
/// A start's own scale is swollen by the outliers, so the first cut is at this many sigmas.
const FIRST_CUTOFF: f64 = 2.5;
/// A row far from the others would decide the fit alone, so it must agree this closely.
const FAR_CUTOFF: f64 = 3.0;
/// Beyond this leverage, agreement proves nothing: think of -9999 for a missing predictor.
const MAX_LEVERAGE: f64 = 1e3;
const MEAN_SIZE_TO_SIGMA: f64 = 1.2533;

/// The sizes of one fit's residuals. Rows get the weight 1 if they are regular, and else 0.
pub struct PredictionRule {
    sizes: Vec<f64>,
    terms: usize,
    /// It keeps a majority of the rows, and all that are fitted to within rounding.
    least_cutoff: f64,
}

impl PredictionRule {
    /// For a fit of `terms` coefficients, whose residuals up to `rounding` are none.
    pub fn new(mut residuals: Vec<f64>, terms: usize, rounding: f64) -> Self {
        residuals.iter_mut().for_each(|residual| *residual = residual.abs());
        let majority = ((residuals.len() + terms) / 2).min(residuals.len() - 1);
        let least_cutoff = select(&mut residuals.clone(), majority).max(rounding);
        Self { sizes: residuals, terms, least_cutoff }
    }

    /// The regular rows, by a start whose residuals have this `scale`.
    pub fn first_weights(&self, scale: f64) -> Vec<f64> {
        let (sigma, sigmas) = self.noise(&self.within(FIRST_CUTOFF * scale));
        self.within(sigma * sigmas)
    }

    /// The rows within the cut-off, widened at each by the uncertainty of the fit there. The fit
    /// is to the first columns under `weights`, and they have this `basis`.
    pub fn weights(
        &self,
        weights: &[f64],
        columns: &Columns,
        basis: &Basis,
        runtime: &Runtime,
    ) -> Result<Vec<f64>> {
        let (sigma, sigmas) = self.noise(weights);
        let cutoff = (sigma * sigmas).max(self.least_cutoff);
        let mut next = self.within(cutoff);
        let steepest: f64 = basis.axes.iter().map(|axis| dot(axis, axis)).sum();
        let mut row = Vec::new();
        for (index, &size) in self.sizes.iter().enumerate() {
            if index % 256 == 0 {
                runtime.check()?;
            }
            if size > cutoff {
                row.clear();
                row.extend(columns.row(index).take(self.terms));
                let needed = (size / cutoff).powi(2) - 1.0;
                let needed = needed.max(1.0 + (needed - 1.0) * (sigmas / FAR_CUTOFF).powi(2));
                let reached = steepest * dot(&row, &row) >= needed
                    && (needed..MAX_LEVERAGE).contains(&basis.leverage(&row));
                next[index] = f64::from(reached);
            }
        }
        Ok(next)
    }

    fn within(&self, cutoff: f64) -> Vec<f64> {
        let cutoff = cutoff.max(self.least_cutoff);
        self.sizes.iter().map(|&size| f64::from(size <= cutoff)).collect()
    }

    /// The sigma of the regular rows, and the multiple of it that their noise hardly ever reaches.
    fn noise(&self, weights: &[f64]) -> (f64, f64) {
        let count = dot(weights, weights);
        let freedom = (count - self.terms as f64).max(2.0);
        let sigma = MEAN_SIZE_TO_SIGMA * dot(&self.sizes, weights) / (count * freedom).sqrt();
        // With few rows a coefficient, some subset always fits far too well.
        let sigma = sigma * (1.0 + ((self.terms - 1) as f64 / freedom).powi(2));
        let student = StudentsT::new(0.0, 1.0, freedom.min(MAX_FREEDOM)).expect("it is positive");
        (sigma, -student.inverse_cdf(TAIL))
    }
}
