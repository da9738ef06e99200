//! Linear regression by a rank-based norm (Jaeckel's dispersion), with its standard errors.

mod basis;
mod descent;
mod leverage;
mod ranking;
mod screen;
mod start;
mod table;
mod tau;

use descent::Descent;
use screen::Screened;
use table::{Table, dot};
pub use tau::noise_scale;

use crate::cost::scores::Scores;
use crate::simd::sort::sort;
use crate::{Result, Runtime, ensure};

pub const MAX_ROWS: usize = 1_000_000_000;
pub const MAX_FEATURES: usize = 2_000;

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
    let table = Table::new(x, y, runtime)?;
    let mut screened = match high_breakdown {
        Some(seed) => Screened::new(&table, seed, runtime)?,
        None => Screened::keeping_all(&table, runtime)?,
    };
    let Screened { kept, basis, coef } = &mut screened;
    let (count, slopes) = (dot(kept, kept) as usize, basis.axes.len() - 1);
    let by_rank = scores.table(count);
    // Small fits go on to the last digits, which cost them little.
    let tolerance = (1e-16 * (count * slopes * slopes) as f64).max(1e-14 * count as f64).min(1e-9);
    let descent = Descent { table: &table, basis, kept, scores: &by_rank, tolerance };
    let ranking = descent.run(coef, runtime)?;

    runtime.check()?;
    let sign_tau = tau::sign_tau(&ranking.sorted, slopes);
    let tau = noise_scale(&ranking.sorted, scores, slopes);
    runtime.check()?;
    let responses = table.column(table.terms()).zip(&*kept).filter(|(_, kept)| **kept != 0.0);
    let mut responses: Vec<f64> = responses.map(|(response, _)| response).collect();
    runtime.check()?;
    sort(&mut responses);
    runtime.check()?;

    let response = table.units[table.terms()];
    let mut params = in_units(&table, coef);
    params[0] += response.center;
    let (stderr, correlation) = uncertainty(&table, &basis.axes, sign_tau, tau, runtime)?;
    let aliased = basis.nulls.iter().map(|null| null.len() - 2).collect();
    let outliers = match high_breakdown {
        Some(_) => kept[..rows].iter().map(|&kept| kept == 0.0).collect(),
        None => screen::mark(&table, coef, &ranking, tau),
    };
    let fit = RankFit {
        params,
        stderr,
        correlation,
        aliased,
        tau: tau * response.scale,
        dispersion: ranking.dispersion(&by_rank) * response.scale,
        null_dispersion: dot(&by_rank, &responses).max(0.0) * response.scale,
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
    let response = table.units[table.terms()].scale;
    let mut params = vec![0.0; table.terms()];
    for (j, (&value, units)) in mix.iter().zip(&table.units).enumerate() {
        params[j] += value * response / units.scale;
        params[0] -= value * (units.center / units.scale) * response;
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
