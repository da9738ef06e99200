//! What a fit of a curve is asked for, and what it gives.

use crate::cost::Cost;
use crate::noise::{Description, Law};

pub struct Settings {
    pub bounds: Vec<(f64, f64)>,
    /// Within the bounds, or NaN for a parameter that has none.
    pub guess: Option<Vec<f64>>,
    pub cost: &'static dyn Cost,
    pub reject_outliers: bool,
    pub noise: Law,
    pub seed: u64,
}

pub struct CurveFit {
    pub params: Vec<f64>,
    /// Infinite for a parameter that the data leaves open.
    pub stderr: Vec<f64>,
    /// By rows.
    pub correlation: Vec<f64>,
    /// Independent changes of the parameters, each of one standard error.
    pub directions: Vec<Vec<f64>>,
    pub residuals: Vec<f64>,
    /// The samples that were left out of the fit.
    pub outliers: Vec<bool>,
    /// Of the samples that were not.
    pub cost: f64,
    pub noise: Description,
    /// The `sigma` that the fit was made under.
    pub sigma: Option<Vec<f64>>,
}

impl Settings {
    /// Whether the user asks for least squares and its usual errors, with no model of the noise.
    pub(super) fn is_classical(&self) -> bool {
        !self.cost.is_robust() && !self.reject_outliers && self.noise == Law::Auto
    }
}
