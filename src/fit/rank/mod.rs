//! Linear regression by a rank-based norm (Jaeckel's dispersion), with its standard errors.

mod descent;
mod estimate;
mod leverage;
mod masking;
mod ranking;
mod screen;
mod start;
mod table;
mod tuning;

use estimate::{Estimate, as_rfit, under_noise};
use ranking::{Ranking, Scoring};
use table::Table;

use crate::cost::Scores;
use crate::data::{Matrix, Weights, without};
use crate::noise::{Description, Evidence, Law};
use crate::solve::errors_and_correlations;
use crate::{Result, Runtime, ensure, require_memory};

const MAX_ROWS: usize = 1_000_000_000;
const MAX_FEATURES: usize = 2_000;

/// A fit, in the units of the data. Lists of parameters begin with the intercept.
#[derive(Debug, PartialEq)]
pub struct RankFit {
    pub params: Vec<f64>,
    pub stderr: Vec<f64>,
    /// Of the parameters, by rows.
    pub correlation: Vec<f64>,
    /// The predictors that those before them explain. Their coefficients are zero.
    pub aliased: Vec<usize>,
    /// Those that mark a category whose outliers may as well be its regular rows.
    pub split: Vec<usize>,
    pub tau: f64,
    /// Over the rows that were fitted: of the residuals, and of the response itself.
    pub dispersion: f64,
    pub null_dispersion: f64,
    /// Their number, counting weights, less that of the parameters.
    pub freedom: usize,
    pub outliers: Vec<bool>,
    pub noise: Description,
}

/// Fits `y` to the rows of `x`, all finite. With `high_breakdown`, the seed of its random start,
/// it models the noise and leaves out the outliers. Without, it only marks them.
pub fn fit(
    x: &[f64],
    y: &[f64],
    weights: Option<&[f64]>,
    scores: Scores,
    high_breakdown: Option<u64>,
    runtime: &Runtime,
) -> Result<RankFit> {
    let (rows, features) = (y.len(), x.len() / y.len().max(1));
    ensure!(features > 0 && x.len() == rows * features, "X must have one row for each entry of y");
    ensure!(weights.is_none_or(|w| w.len() == rows), "there must be one weight for each row");
    ensure!(rows <= MAX_ROWS, "X has {rows} rows, and the limit is {MAX_ROWS}");
    ensure!(features <= MAX_FEATURES, "X has {features} columns, and the limit is {MAX_FEATURES}");
    let copies = if high_breakdown.is_some() { 2 } else { 1 };
    require_memory(rows * (copies * features + 24) + 30 * features * features)?;
    let (table, mut weights) = (&Table::new(x, y, runtime)?, Weights::new(weights, rows));
    let present = weights.values.iter().filter(|&&weight| weight > 0.0).count();
    let count = if weights.are_copies { weights.values.iter().sum() } else { present as f64 };
    let independent = || table.basis(&weights.values, runtime).map(|basis| basis.axes.len());
    ensure!(
        present > 1 && (count > table.terms() as f64 || count > independent()? as f64),
        "a fit needs more rows than parameters, but X has n_samples={present} for {features} \
         coefficients and an intercept"
    );
    let ties = weights.ties(y);
    if high_breakdown.is_some() {
        let matrix = Matrix::dense(x, x.len() / rows);
        weights.merge_copies(|a, b| matrix.compare(a, b), y, ties, runtime)?;
    }
    let distinct = weights.values.iter().filter(|&&weight| weight > 0.0).count();
    let response = table.units[table.terms()];
    let evidence = &Evidence {
        responses: y,
        ties,
        unit: response,
        sigma: None,
        is_complex: false,
        weights: &weights.values,
        predictors: table.sources(),
        order: &[],
        law: if high_breakdown.is_some() { Law::Auto } else { Law::Constant },
        fitted: table.terms(),
    };
    let mut estimate = match high_breakdown {
        Some(seed) if distinct > table.terms() => {
            under_noise(table, evidence, weights.are_copies, scores, seed, runtime)?
        }
        _ => as_rfit(table, evidence, scores, runtime)?,
    };
    weights.copy_marks(&mut estimate.outliers);

    let mut params = in_units(table, &estimate.coef);
    params[0] += response.shift;
    let directions = Vec::from_iter(estimate.directions.iter().map(|each| in_units(table, each)));
    let (stderr, correlation) = errors_and_correlations(&directions, table.terms(), runtime)?;
    let [dispersion, null_dispersion] = estimate.dispersions.map(|sum| sum * response.gain);
    let tau = estimate.tau * response.gain;
    let sums = [tau, dispersion, null_dispersion];
    ensure!(
        params.iter().chain(&stderr).chain(&sums).all(|value| value.is_finite()),
        "the fit overflows the range of floating-point numbers: rescale X or y"
    );
    let split = match high_breakdown {
        Some(_) => screen::split_levels(
            table,
            &estimate.outliers,
            &table.residuals(&estimate.coef, runtime)?,
        ),
        None => Vec::new(),
    };
    let Estimate { aliased, total, outliers, noise, .. } = estimate;
    Ok(RankFit {
        params,
        stderr,
        correlation,
        aliased,
        split,
        tau,
        dispersion,
        null_dispersion,
        freedom: (total.round() as usize).saturating_sub(directions.len()).max(1),
        outliers,
        noise,
    })
}

/// The norm of some `residuals`, as a fit with such `weights` has it.
pub fn dispersion(
    residuals: &[f64],
    weights: Option<&[f64]>,
    outliers: &[bool],
    scores: Scores,
    runtime: &Runtime,
) -> Result<f64> {
    ensure!(residuals.len() == outliers.len(), "there must be one mark for each residual");
    let weights = without(&Weights::new(weights, residuals.len()).values, outliers);
    ensure!(weights.len() == residuals.len(), "there must be one weight for each residual");
    Ok(Ranking::new(&Scoring::new(scores, &weights), residuals, runtime)?.dispersion())
}

/// A mix of the table's columns as one of the data's, less the response's centre.
fn in_units(table: &Table, mix: &[f64]) -> Vec<f64> {
    let response = table.units[table.terms()].gain;
    let mut params = vec![0.0; table.terms()];
    for (j, (&value, units)) in mix.iter().zip(&table.units).enumerate() {
        params[j] += value * response / units.gain;
        params[0] -= value * (units.shift / units.gain) * response;
    }
    params
}
