//! What the solver needs of a model and its data.

use crate::data::{Observations, sample_of};
use crate::linalg::NormalEquations;
use crate::noise::{self, outliers};
use crate::{Result, Runtime};

/// Parameters and their residuals, kept together so that no run of the model is repeated.
#[derive(Clone, Debug)]
pub struct Point {
    pub params: Vec<f64>,
    pub residuals: Vec<f64>,
}

pub trait Problem {
    /// The damping of a descent's first step, as a share of the diagonal of `J'WJ`.
    const FIRST_DAMPING: f64 = 1e-4;

    /// The measured less the modelled value of each observation.
    fn residuals(&mut self, params: &[f64]) -> Result<Vec<f64>>;

    /// The normal equations at `params`. Where a weight is zero, so is the residual.
    fn normal(
        &mut self,
        params: &[f64],
        residuals: &[f64],
        weights: &[f64],
    ) -> Result<NormalEquations>;

    /// Moves a trial point to where the model is defined: stable poles, ordered knots.
    fn repair(&mut self, _params: &mut [f64]) -> Result<()> {
        Ok(())
    }

    /// The parameter that is added to every observation, if there is one.
    fn constant(&self) -> Option<usize> {
        None
    }

    /// The scale of the regular residuals, after a fit of `fitted` parameters.
    fn scale(&self, observations: &Observations, residuals: &[f64], fitted: usize) -> f64 {
        noise::scale(&mut sample_of(residuals, &observations.weights), fitted)
    }

    /// Marks the outliers, given the scale of the regular residuals.
    fn flag(
        &self,
        observations: &Observations,
        residuals: &[f64],
        scale: f64,
        _runtime: &Runtime,
    ) -> Result<Vec<bool>> {
        Ok(outliers::flag(residuals, &observations.weights, scale))
    }
}
