//! The two estimators: Rfit's, on all rows, and the default, under a model of the noise.

use super::descent::Dispersion;
use super::ranking::{Ranking, Scoring};
use super::screen::{self, Screened};
use super::table::Table;
use super::tuning;
use crate::cost::{Scores, sign_tau, tau};
use crate::data::quantile;
use crate::noise::{Description, Evidence, Noise};
use crate::solve::Rows;
use crate::{Result, Runtime};

/// A fit in the units of its table.
pub struct Estimate {
    pub coef: Vec<f64>,
    /// Their outer products sum to the covariance.
    pub directions: Vec<Vec<f64>>,
    pub aliased: Vec<usize>,
    pub tau: f64,
    pub dispersions: [f64; 2],
    /// The sum of the weights that it was made under.
    pub total: f64,
    pub outliers: Vec<bool>,
    pub noise: Description,
}

/// The fit to all rows, with the median residual as its intercept and the classical errors.
pub fn as_rfit(
    table: &Table,
    evidence: &Evidence,
    scores: Scores,
    runtime: &Runtime,
) -> Result<Estimate> {
    let (basis, scoring) =
        (table.basis(evidence.weights, runtime)?, &Scoring::new(scores, evidence.weights));
    let (mut coef, slopes) = (basis.least_squares.clone(), basis.axes.len() - 1);
    let tolerance = tuning::last_tolerance(table.rows(), slopes);
    let ranking =
        Dispersion { table, basis: &basis, scoring, tolerance }.minimise(&mut coef, runtime)?;
    let (median, errors) = about_median(&ranking);
    coef[0] += median;
    let (sign_tau, tau) = (sign_tau(&errors, slopes), tau(&errors, scores, slopes, runtime)?);
    // Estimates along the axes are independent, and the constant's has the scale of a median.
    let scaled = |(k, axis): (usize, &Vec<f64>)| {
        axis.iter().map(|value| value * if k == 0 { sign_tau } else { tau }).collect()
    };
    let even = &evidence.even();
    let noise = Noise::first(even, &screen::residuals(table, &coef, runtime)?, true, runtime)?;
    Ok(Estimate {
        coef,
        directions: basis.axes.iter().enumerate().map(scaled).collect(),
        aliased: basis.nulls.iter().map(|null| null.len() - 2).collect(),
        tau,
        dispersions: dispersions(table, &ranking, scoring, runtime)?,
        total: scoring.total,
        outliers: noise.outliers(evidence),
        noise: noise.describe(evidence, noise.scale, 0.0),
    })
}

/// The fit to the regular rows, with a sandwich for its errors. Under plain noise it has the slopes
/// of least dispersion.
pub fn under_noise(
    table: &Table,
    evidence: &Evidence,
    are_copies: bool,
    scores: Scores,
    seed: u64,
    runtime: &Runtime,
) -> Result<Estimate> {
    // The narrowest losses descend slowly, and judge rows no better.
    let (width, rough_width) = (scores.smooth_width(), Scores::Wilcoxon.smooth_width());
    let (mut fit, mut noise) = Screened::new(table, evidence, rough_width, seed, runtime)?;
    fit.width = width;
    let weights = noise.weights.clone();
    let (scoring, axes) = (&Scoring::new(scores, &weights), fit.design().basis.axes.len());
    let ranking = if noise.is_plain() {
        let (basis, mut coef) = (&fit.design().basis, fit.coef.clone());
        let tolerance = tuning::default_tolerance(scoring.total as usize, axes - 1);
        let ranking =
            Dispersion { table, basis, scoring, tolerance }.minimise(&mut coef, runtime)?;
        fit.coef = coef;
        ranking
    } else {
        fit.descend(&noise, axes, tuning::last_descent(table.rows()))?;
        Ranking::new(scoring, &table.residuals(&fit.coef, runtime)?, runtime)?
    };
    let (median, errors) = about_median(&ranking);
    // Copies of one draw would tie, and so pass for a high density.
    let are_independent = evidence.ties.step > 0.0 || evidence.ties.pile.is_some();
    let distinct = Vec::from_iter(ranking.sorted.iter().map(|error| error - median));
    let are_enough = distinct.len() > axes && !are_independent;
    let tau = tau(if are_enough { &distinct } else { &errors }, scores, axes - 1, runtime)?;
    if noise.is_plain() {
        fit.coef[0] += median;
        // From the exact fit, so that nothing of the start shows in the result.
        let freedom = (scoring.total - axes as f64).max(1.0);
        let deviation = ranking.dispersion() / (scoring.total * freedom).sqrt();
        noise.rescale(deviation.max(table.rounding(&fit.coef)));
        // The median is a third less efficient than the slopes are.
        if scores != Scores::Sign {
            fit.descend(&noise, 1, tuning::last_descent(table.rows()))?;
        }
    }

    let errors = &fit.errors(&noise)?;
    runtime.check()?;
    let rows = Rows {
        errors,
        deviations: &noise.deviations(),
        copies: if are_copies { &noise.weights } else { &[] },
        are_independent,
        by_ranks: noise.is_plain().then(|| ranking.influence(tau)),
        order: &order_in_time(table, evidence),
    };
    let mut spread = fit.design().sandwich(table.terms(), noise.loss(width), &rows, runtime)?;
    spread.directions.iter_mut().flatten().for_each(|value| *value *= spread.scale);
    Ok(Estimate {
        directions: spread.directions,
        aliased: fit.design().basis.nulls.iter().map(|null| null.len() - 2).collect(),
        tau,
        dispersions: dispersions(table, &ranking, scoring, runtime)?,
        total: scoring.total,
        outliers: noise.outliers(evidence),
        noise: noise.describe(evidence, spread.deviation, spread.correlation),
        coef: fit.coef,
    })
}

/// The rows as they come, which may be in time. None if they were sorted by the response.
fn order_in_time(table: &Table, evidence: &Evidence) -> Vec<u32> {
    let is_sorted = |j: usize| {
        let column = table.columns.column(j);
        column.is_sorted() || column.iter().rev().is_sorted()
    };
    let is_trend = |j: usize| {
        let column = table.columns.column(j);
        is_sorted(j) && column[0] != column[column.len() - 1]
    };
    let is_shuffled = is_sorted(table.terms()) && !(1..table.terms()).any(is_trend);
    let rows = (0..table.rows() as u32).filter(|&row| evidence.weights[row as usize] > 0.0);
    rows.filter(|_| !is_shuffled).collect()
}

/// The median residual, and the sorted residuals less that.
fn about_median(ranking: &Ranking) -> (f64, Vec<f64>) {
    let mut errors = ranking.copies();
    let median = quantile(&errors, 0.5);
    errors.iter_mut().for_each(|error| *error -= median);
    (median, errors)
}

fn dispersions(
    table: &Table,
    ranking: &Ranking,
    scoring: &Scoring,
    runtime: &Runtime,
) -> Result<[f64; 2]> {
    let null = Ranking::new(scoring, table.columns.column(table.terms()), runtime)?;
    Ok([ranking.dispersion(), null.dispersion()])
}
