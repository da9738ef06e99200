//! Linear regression by a rank-based norm (Jaeckel's dispersion), with its standard errors.

mod descent;
mod leverage;
mod ranking;
mod screen;
mod start;
mod table;
mod tuning;

use descent::Dispersion;
use screen::Screened;
use table::Table;

use crate::cost::{Scores, sign_tau, tau};
use crate::data::kept;
use crate::linalg::dot;
use crate::simd::sort::sort_on;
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
    pub tau: f64,
    /// Over the rows that were fitted: of the residuals, and of the response itself.
    pub dispersion: f64,
    pub null_dispersion: f64,
    pub outliers: Vec<bool>,
}

/// Fits `y` to the rows of `x`, all finite. With `high_breakdown`, the seed of its random start,
/// the outliers are left out of the fit; without, they are only marked.
pub fn fit(
    x: &[f64],
    y: &[f64],
    scores: Scores,
    high_breakdown: Option<u64>,
    runtime: &Runtime,
) -> Result<RankFit> {
    let (rows, features) = (y.len(), x.len() / y.len().max(1));
    ensure!(features > 0 && x.len() == rows * features, "X must have one row for each entry of y");
    ensure!(rows <= MAX_ROWS, "X has {rows} rows, and the limit is {MAX_ROWS}");
    ensure!(features <= MAX_FEATURES, "X has {features} columns, and the limit is {MAX_FEATURES}");
    ensure!(
        rows > features + 1,
        "a fit needs more rows than parameters, but X has n_samples={rows} for {features} \
         coefficients and an intercept"
    );
    require_memory(rows * (features + 14) + 30 * features * features)?;
    let table = Table::new(x, y, runtime)?;
    let Screened { weights, basis, mut coef } = match high_breakdown {
        Some(seed) => Screened::new(&table, seed, runtime)?,
        None => Screened::keeping_all(&table, runtime)?,
    };
    let (count, slopes) = (dot(&weights, &weights) as usize, basis.axes.len() - 1);
    let (by_rank, tolerance) = (scores.table(count), tuning::last_tolerance(count, slopes));
    let dispersion =
        Dispersion { table: &table, basis: &basis, weights: &weights, scores: &by_rank, tolerance };
    let ranking = dispersion.minimise(&mut coef, runtime)?;
    let (sign_tau, tau) =
        (sign_tau(&ranking.sorted, slopes), tau(&ranking.sorted, scores, slopes, runtime)?);
    let mut responses = kept(table.columns.column(table.terms()), &weights);
    sort_on(&mut responses, runtime)?;

    let response = table.units[table.terms()];
    let mut params = in_units(&table, &coef);
    params[0] += response.shift;
    let (stderr, correlation) = uncertainty(&table, &basis.axes, sign_tau, tau, runtime)?;
    let aliased = basis.nulls.iter().map(|null| null.len() - 2).collect();
    let outliers = match high_breakdown {
        Some(_) => weights.iter().map(|&weight| weight == 0.0).collect(),
        None => screen::mark(&table, &coef, &ranking, tau),
    };
    let fit = RankFit {
        params,
        stderr,
        correlation,
        aliased,
        tau: tau * response.gain,
        dispersion: dot(&by_rank, &ranking.sorted).max(0.0) * response.gain,
        null_dispersion: dot(&by_rank, &responses).max(0.0) * response.gain,
        outliers,
    };
    let sums = [fit.tau, fit.dispersion, fit.null_dispersion];
    ensure!(
        fit.params.iter().chain(&fit.stderr).chain(&sums).all(|value| value.is_finite()),
        "the fit overflows the range of floating-point numbers: rescale X or y"
    );
    Ok(fit)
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

/// Standard errors and correlations. Estimates along the axes are independent: the constant's
/// has the scale of a median, and the others' have `tau`.
fn uncertainty(
    table: &Table,
    axes: &[Vec<f64>],
    sign_tau: f64,
    tau: f64,
    runtime: &Runtime,
) -> Result<(Vec<f64>, Vec<f64>)> {
    let mut loadings = vec![Vec::new(); table.terms()];
    for (k, axis) in axes.iter().enumerate() {
        for (loading, value) in loadings.iter_mut().zip(in_units(table, axis)) {
            loading.push(value * if k == 0 { sign_tau } else { tau });
        }
    }
    let mut stderr = Vec::new();
    for loading in &mut loadings {
        let length = loading.iter().fold(0.0, |length, &value| libm::hypot(length, value));
        loading.iter_mut().for_each(|value| *value /= length.max(f64::MIN_POSITIVE));
        stderr.push(length);
    }
    let mut correlation = Vec::new();
    for a in &loadings {
        runtime.check()?;
        correlation.extend(loadings.iter().map(|b| dot(a, b).clamp(-1.0, 1.0)));
    }
    Ok((stderr, correlation))
}
