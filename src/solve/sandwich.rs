//! The covariance of a fit under uneven, tied or correlated noise: a sandwich.

use faer::linalg::solvers::Solve;
use faer::{Mat, Side};

use super::design::Design;
use super::serial::colour;
use crate::cost::PseudoHuber;
use crate::data::{median_magnitude, thinned};
use crate::linalg::{NormalEquations, dot, multiply, product};
use crate::{Result, Runtime};

/// At this leverage a row's own residual and the model of the noise count alike. A few rows that
/// decide a parameter cannot also tell its variance.
const TRUSTED_LEVERAGE: f64 = 0.3;
/// Estimated weights add this many times its leverage to the variance that a row brings.
const WEIGHTS_DOUBT: f64 = 2.0;
const MAX_LEVERAGE: f64 = 0.99;

/// What a sandwich needs to know of the rows.
pub struct Rows<'a> {
    /// The residuals times their gains.
    pub errors: &'a [f64],
    /// What the model of the noise expects of their sizes. Empty if they are all alike.
    pub deviations: &'a [f64],
    /// The rows that each one stands for. Empty if that is 1.
    pub copies: &'a [f64],
    /// Whether those are draws that happen to tie, and not one draw that a fit can bend to.
    pub are_independent: bool,
    /// The order along which neighbours may correlate. Empty if none may.
    pub order: &'a [u32],
    /// If all but the constant were fitted by ranks.
    pub by_ranks: Option<RankInfluence>,
}

/// Each row's score and the density of the residuals there, both up to a factor, and their tau.
pub struct RankInfluence {
    pub scores: Vec<f64>,
    pub densities: Vec<f64>,
    pub tau: f64,
}

pub struct Spread {
    /// Changes of the parameters, whose outer products sum to their covariance over `scale^2`.
    pub directions: Vec<Vec<f64>>,
    pub scale: f64,
    /// The deviation of the errors, and the correlation of neighbours if they show one.
    pub deviation: f64,
    pub correlation: f64,
}

/// How each row pulls at a fit, and how fast that changes with its error, both relative to the rest.
struct Influence {
    pulls: Vec<f64>,
    slopes: Vec<f64>,
    /// The typical pull over the mean slope.
    scale: f64,
}

impl Influence {
    /// `shares` weigh the rows in a mean.
    fn new(mut pulls: Vec<f64>, mut slopes: Vec<f64>, shares: &[f64]) -> Self {
        let (pull, slope) = (root_mean_square(&pulls, shares), dot(&slopes, shares));
        pulls.iter_mut().for_each(|own| *own /= pull.max(f64::MIN_POSITIVE));
        slopes.iter_mut().for_each(|own| *own /= slope);
        Self { pulls, slopes, scale: pull / slope }
    }

    fn under(loss: PseudoHuber, errors: &[f64], shares: &[f64]) -> Self {
        let weights = loss.weights_of(errors);
        Self::new(product(errors, &weights), weights.iter().map(|w| w.powi(3)).collect(), shares)
    }
}

fn root_mean_square(values: &[f64], shares: &[f64]) -> f64 {
    dot(&product(values, values), shares).sqrt()
}

impl Rows<'_> {
    fn copies(&self, row: usize) -> f64 {
        self.copies.get(row).copied().unwrap_or(1.0)
    }

    /// The deviation at a typical row, given the studentised `errors`.
    fn deviation(&self, errors: &[f64], shares: &[f64]) -> f64 {
        let typical = median_magnitude(thinned(self.deviations));
        let gains = Vec::from_iter(self.deviations.iter().map(|own| typical / own));
        root_mean_square(&product(errors, &gains), shares)
    }
}

impl Design {
    /// For a fit of `params` parameters that minimised `loss`, or a cost much like it.
    pub fn sandwich(
        &self,
        params: usize,
        loss: PseudoHuber,
        rows: &Rows,
        runtime: &Runtime,
    ) -> Result<Spread> {
        let (count, mut leverages) = (self.basis.axes.len(), product(&self.squares, &self.weights));
        // Both are zero at a row that was left out.
        let (mut studentising, mut shares) =
            (vec![0.0; leverages.len()], vec![0.0; leverages.len()]);
        for row in (0..self.weights.len()).filter(|&row| self.weights[row] > 0.0) {
            let draws = if rows.are_independent { rows.copies(row) } else { 1.0 };
            leverages[row] = (leverages[row] / draws).min(MAX_LEVERAGE);
            studentising[row] = (1.0 - leverages[row]).sqrt().recip();
            shares[row] = rows.copies(row) * (1.0 - leverages[row]);
        }
        let total: f64 = shares.iter().sum();
        shares.iter_mut().for_each(|share| *share /= total);
        runtime.check()?;
        let errors = product(rows.errors, &studentising);
        let (deviation, mut seen) =
            (rows.deviation(&errors, &shares), Influence::under(loss, &errors, &shares));
        runtime.check()?;
        let mut constant = 1.0;
        if let Some(RankInfluence { scores, densities, tau }) = &rows.by_ranks {
            constant = if *tau > 0.0 { seen.scale / tau } else { 1.0 };
            seen = Influence {
                scale: *tau,
                ..Influence::new(scores.clone(), densities.clone(), &shares)
            };
            multiply(&mut seen.pulls, &studentising);
        }
        runtime.check()?;
        let expected = Influence::under(loss, rows.deviations, &shares);
        let doubt = if rows.deviations.is_empty() { 0.0 } else { WEIGHTS_DOUBT };
        runtime.check()?;

        let (mut bread, mut filling) =
            (self.weights.clone(), product(&self.weights, &self.weights));
        for (row, &leverage) in leverages.iter().enumerate().filter(|&(row, _)| shares[row] > 0.0) {
            let own = TRUSTED_LEVERAGE / (TRUSTED_LEVERAGE + leverage);
            let blend = |seen: f64, expected: f64| expected + own * (seen - expected);
            let at = |values: &[f64]| values.get(row).copied().unwrap_or(1.0);
            bread[row] *= blend(seen.slopes[row], at(&expected.slopes));
            filling[row] *= blend(seen.pulls[row].powi(2), at(&expected.pulls).powi(2))
                * (1.0 + doubt * leverage)
                / rows.copies(row);
        }
        let bread = self.columns.gram(count, &bread, runtime)?;
        let white = self.columns.gram(count, &filling, runtime)?;
        let (filling, gain, correlation) =
            colour(self, white, &filling, &seen.pulls, rows.order, runtime)?;
        let mut mixes =
            root(&bread, &filling).unwrap_or_else(|| Mat::identity(count, count)) * gain;
        mixes.row_iter_mut().take(1).for_each(|mut row| row *= constant);
        let direction = |k| runtime.check().map(|()| self.change(mixes.col_as_slice(k), params));
        let directions = (0..count).map(direction).collect::<Result<_>>()?;
        Ok(Spread { directions, scale: seen.scale, deviation: gain * deviation, correlation })
    }
}

/// A matrix whose columns' outer products sum to `bread^-1 filling bread^-1`.
fn root(bread: &NormalEquations, filling: &NormalEquations) -> Option<Mat<f64>> {
    let factor = |normal: &NormalEquations| {
        Mat::from_fn(normal.shared, normal.shared, |i, j| normal.at(i, j)).llt(Side::Lower).ok()
    };
    Some(factor(bread)?.solve(factor(filling)?.L())).filter(|root| root.is_all_finite())
}

/// The standard errors for the `directions` of a [`Spread`], and the correlations by rows. They
/// are kept apart, since a covariance can leave the range of a float.
pub fn errors_and_correlations(
    directions: &[Vec<f64>],
    params: usize,
    runtime: &Runtime,
) -> Result<(Vec<f64>, Vec<f64>)> {
    let (mut stderr, mut loadings) = (Vec::new(), Vec::new());
    for j in 0..params {
        let length = directions.iter().fold(0.0, |length, each| libm::hypot(length, each[j]));
        let share = |each: &Vec<f64>| each[j] / length.max(f64::MIN_POSITIVE);
        loadings.push(Vec::from_iter(directions.iter().map(share)));
        stderr.push(length);
    }
    let mut correlations = Vec::new();
    for a in &loadings {
        runtime.check()?;
        correlations.extend(loadings.iter().map(|b| dot(a, b).clamp(-1.0, 1.0)));
    }
    Ok((stderr, correlations))
}
