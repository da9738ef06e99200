//! Standard errors and covariances, from the normal equations at a fit.

use faer::{Col, Mat, Side};

use crate::cost::Cost;
use crate::data::repeated;
use crate::linalg::NormalEquations;
use crate::{Result, Runtime};

/// A parameter with more than this part in a direction that the data leaves open is open too.
const INVOLVED: f64 = 1e-4;

/// A parameter that the data leaves open has an infinite variance, and one that is fixed has none.
#[derive(Clone, Debug)]
pub struct Uncertainty {
    /// Kept apart from the covariance, whose entries can leave the range of a float.
    pub stderr: Vec<f64>,
    /// By rows.
    pub covariance: Vec<f64>,
}

/// The scale that turns the inverse of `J'J` into the covariance of this cost's estimate.
pub fn error_scale(
    cost: &dyn Cost,
    residuals: &[f64],
    weights: &[f64],
    fitted: usize,
    runtime: &Runtime,
) -> Result<f64> {
    let errors = repeated(residuals, weights);
    if errors.len() > fitted.max(1) {
        cost.error_scale(errors, fitted, runtime)
    } else {
        Ok(f64::INFINITY)
    }
}

impl Uncertainty {
    /// Of the shared parameters of `normal`, for errors of this `scale`.
    ///
    /// Each of `constraints` is a combination of parameters that a rule holds fixed. Unless the
    /// errors are white, `filling` has `J'CJ` for their correlations `C`, which makes a sandwich.
    pub fn new(
        normal: &NormalEquations,
        constraints: &[Vec<f64>],
        filling: Option<&NormalEquations>,
        scale: f64,
    ) -> Self {
        let count = normal.shared;
        let unit =
            |j: usize| if normal.at(j, j) > 0.0 { normal.at(j, j).sqrt().recip() } else { 1.0 };
        let units = Vec::from_iter((0..count).map(unit));
        let in_units = |normal: &NormalEquations| {
            let (reduced, _) = normal.eliminate_groups(&[])?;
            let gram = Mat::from_fn(count, count, |i, j| reduced.at(i, j) * units[i] * units[j]);
            gram.is_all_finite().then_some(gram)
        };
        let direction = |row: &Vec<f64>| {
            let direction = Col::from_fn(count, |j| row[j] * units[j]);
            &direction / direction.norm_l2()
        };
        let directions = Vec::from_iter(constraints.iter().map(direction));
        let (mut inverse, open) = (in_units(normal).and_then(|gram| invert(gram, &directions)))
            .unwrap_or_else(|| (Mat::zeros(count, count), vec![true; count]));
        if let Some(filling) = filling.and_then(in_units) {
            inverse = &inverse * filling * &inverse;
        }
        let is_fixed = |p: usize| {
            constraints.iter().any(|row| (0..count).all(|q| (row[q] != 0.0) == (p == q)))
        };
        let error = |j: usize| match (is_fixed(j), open[j] || !scale.is_finite()) {
            (true, _) => 0.0,
            (false, true) => f64::INFINITY,
            (false, false) => scale * (units[j] * inverse[(j, j)].max(0.0).sqrt()),
        };
        let stderr = Vec::from_iter((0..count).map(error));
        let entry = |i: usize, j: usize| match () {
            () if i == j => stderr[i] * stderr[i],
            () if stderr[i] == 0.0 || stderr[j] == 0.0 || inverse[(i, j)] == 0.0 => 0.0,
            () => (scale * units[i]) * inverse[(i, j)] * (scale * units[j]),
        };
        let cells = (0..count).flat_map(|i| (0..count).map(move |j| (i.max(j), i.min(j))));
        Self { covariance: cells.map(|(i, j)| entry(i, j)).collect(), stderr }
    }
}

/// The pseudo-inverse of `gram` within the constraints, and the parameters that it leaves open.
fn invert(mut gram: Mat<f64>, constraints: &[Col<f64>]) -> Option<(Mat<f64>, Vec<bool>)> {
    constraints.iter().for_each(|direction| gram += direction * direction.transpose());
    let (count, eigen) = (gram.nrows(), gram.self_adjoint_eigen(Side::Lower).ok()?);
    let (values, vectors) = (eigen.S(), eigen.U());
    let floor = values[count - 1] * 4.0 * f64::EPSILON * (count as f64).sqrt();
    let gain = |k: usize| if values[k] > floor { values[k].recip() } else { 0.0 };
    let mut inverse =
        Mat::from_fn(count, count, |i, k| vectors[(i, k)] * gain(k)) * vectors.transpose();
    // Conditioning on each constraint takes back the variance that pinning it lent.
    for direction in constraints {
        let response = &inverse * direction;
        let variance = response.transpose() * direction;
        if variance > 0.0 {
            inverse -= &response * response.transpose() / variance;
        }
    }
    let is_open = |i| (0..count).any(|k| gain(k) == 0.0 && vectors[(i, k)].abs() > INVOLVED);
    Some((inverse, (0..count).map(is_open).collect()))
}
