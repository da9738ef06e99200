//! From the basin that the search found to the fit under a model of the noise, with its errors.

use super::formula::Formula;
use super::interface::{CurveFit, Settings};
use super::response::Samples;
use super::steps::place_steps;
use super::tuning::{INVOLVED, LEVERAGE_SAMPLES, last_descent};
use crate::cost::{Cost, Loss, Standardised, Wilcoxon};
use crate::data::{kept, sorted};
use crate::linalg::{add_scaled, difference, max_magnitude, product};
use crate::noise::{Law, Noise, Residuals};
use crate::simd::sort::argsort;
use crate::solve::{
    Design, Point, Rows, Solver, Spread, error_scale, errors_and_correlations, refit_under_noise,
};
use crate::{Error, Result, Runtime};

/// If `sigma` was computed from `y`, as `sqrt(counts + 1)` is, it favours the samples whose noise
/// is negative. Gives it at the fitted `levels` instead.
pub fn sigma_at_levels(
    samples: &Samples,
    levels: &[f64],
    runtime: &Runtime,
) -> Result<Option<Vec<f64>>> {
    let Some(sigma) = samples.sigma.as_ref().filter(|_| !samples.is_complex) else {
        return Ok(None);
    };
    let rows = Vec::from_iter((0..sigma.len()).filter(|&t| !samples.y[t].is_nan()));
    for fold in [std::convert::identity, f64::abs] {
        let mut order = Vec::new();
        argsort(&Vec::from_iter(rows.iter().map(|&t| fold(samples.y[t]))), &mut order, runtime)?;
        let pair = |&at: &u32| (fold(samples.y[rows[at as usize]]), sigma[rows[at as usize]]);
        let table = Vec::from_iter(order.iter().map(pair));
        let rises = table.is_sorted_by(|a, b| a.1 == b.1 || a.0 < b.0 && a.1 < b.1);
        // The few samples next to zero have the least sigmas by chance.
        let least = sorted(table.iter().map(|pair| pair.1))[table.len() / 25];
        if rises && table.windows(2).filter(|pair| pair[0].1 < pair[1].1).count() > 2 {
            let at = |&level: &f64| {
                let above =
                    table.partition_point(|pair| pair.0 < fold(level)).clamp(1, table.len() - 1);
                let [(x0, y0), (x1, y1)] = [table[above - 1], table[above]];
                let share = (fold(level) - x0) / (x1 - x0);
                (y0 + (y1 - y0) * if share > 0.0 { share.min(1.0) } else { 0.0 }).max(least)
            };
            return Ok(Some(levels.iter().map(at).collect()));
        }
    }
    Ok(None)
}

/// `rough` marks the parameters that had no smooth effect where the search ended.
pub fn finish(
    solver: &mut Solver<Formula>,
    mut point: Point,
    rough: &[bool],
    settings: &Settings,
) -> Result<CurveFit> {
    let (response, runtime, cost) = (solver.problem.response, solver.runtime, settings.cost);
    let (is_classical, reject) = (settings.is_classical(), settings.reject_outliers);
    let is_stated = is_classical || response.samples.sigma.is_some();
    let evidence = &response.evidence(if is_stated { Law::Constant } else { settings.noise });
    let steps = place_steps(solver, &mut point, rough)?;
    steps.iter().for_each(|&(j, _)| solver.problem.hold(j, point.params[j]));

    let left = |formula: &mut Formula, point: &Point, design: Option<Design>| -> Result<_> {
        Ok(Residuals {
            values: point.residuals.clone(),
            levels: formula.output(&point.params)?,
            variances: design.map_or(Vec::new(), |design| design.variances()),
            rounding: 1e-13 * response.size,
        })
    };
    let mut noise =
        Noise::first(evidence, &left(&mut solver.problem, &point, None)?, reject, runtime)?;
    let termination = last_descent(cost.is_smooth(), response.count);
    let (start, mut is_misfit) = (point.clone(), false);
    let mut refit = |noise: &mut Noise| {
        // A fit that was weighted by its own errors may have left the basin.
        if noise.is_misfit && !std::mem::replace(&mut is_misfit, true) {
            point = start.clone();
        }
        let (weights, smooth) = (&noise.weights, noise.loss(width(cost, noise)));
        let loss: &dyn Loss = match is_by_cost(noise) {
            true => cost.anchored().unwrap_or(cost),
            false => &Standardised { loss: &smooth, gains: kept(&noise.fit_gains(), weights) },
        };
        solver.descend(&mut point, loss, weights, termination)?;
        let is_short = response.count < LEVERAGE_SAMPLES && !is_classical;
        let design = if is_short { design(&mut solver.problem, noise)? } else { None };
        left(&mut solver.problem, &point, design)
    };
    if is_classical {
        refit(&mut noise)?;
        // Least squares takes every sample for regular.
        noise.is_screened = true;
    } else {
        noise = refit_under_noise(evidence, noise, reject, runtime, refit)?;
    }

    let formula = &mut solver.problem;
    formula.differentiate_all(&point.params)?;
    let (count, errors) = (point.params.len(), formula.plain_residuals(&point.params)?);
    let mut open = Vec::from_iter((0..count).map(|j| formula.is_free(j)));
    let mut spread =
        Spread { directions: Vec::new(), scale: 0.0, deviation: noise.scale, correlation: 0.0 };
    let scale = error_scale(cost, &errors, &noise.weights, response.free, runtime)?;
    if let Some(design) = design(formula, &noise)?.filter(|_| scale.is_finite()) {
        open = left_open(formula, &design);
        if is_classical {
            let axis = |axis: &Vec<f64>| [&axis[..], &vec![0.0; count - axis.len()]].concat();
            (spread.directions, spread.deviation) =
                (design.basis.axes.iter().map(axis).collect(), scale);
        } else {
            spread = sandwich(formula, &design, &errors, &noise, cost)?;
        }
        let scale = if is_classical || is_narrow(cost, &noise) { scale } else { spread.scale };
        spread.directions.iter_mut().flatten().for_each(|value| *value *= scale);
    }
    for (j, error) in steps {
        spread.directions.push((0..count).map(|k| error * f64::from(j == k)).collect());
    }
    let (mut stderr, correlation) = errors_and_correlations(&spread.directions, count, runtime)?;
    (0..count).filter(|&j| open[j]).for_each(|j| stderr[j] = f64::INFINITY);
    let Samples { y, sigma, .. } = &response.samples;
    let modelled = difference(&response.observations.values, &errors);
    let mut residuals = y.clone();
    add_scaled(&mut residuals, -1.0, &product(&modelled, sigma.as_deref().unwrap_or(&[])));
    Ok(CurveFit {
        params: point.params,
        stderr,
        correlation,
        directions: spread.directions,
        residuals,
        outliers: noise.outliers(evidence),
        cost: cost.value(&mut kept(&errors, &noise.weights), None, runtime)?,
        noise: noise.describe(evidence, spread.deviation, spread.correlation),
        sigma: sigma.clone(),
    })
}

/// Whether the cost itself is minimised, and not its smooth counterpart.
fn is_by_cost(noise: &Noise) -> bool {
    noise.is_plain() && !noise.is_misfit
}

/// Whether its counterpart is too narrow to have a steady slope. The cost then gives the scale of
/// the errors, and a wider loss their shape.
fn is_narrow(cost: &dyn Cost, noise: &Noise) -> bool {
    is_by_cost(noise) && cost.smooth_width() < Wilcoxon.smooth_width()
}

/// The width of that counterpart. A curve that cannot follow a peak must not give up its top.
fn width(cost: &dyn Cost, noise: &Noise) -> f64 {
    if noise.is_misfit && noise.is_screened { f64::INFINITY } else { cost.smooth_width() }
}

/// Of the latest derivatives, unless their squares overflow.
fn design(formula: &mut Formula, noise: &Noise) -> Result<Option<Design>> {
    let (weights, gains) = (noise.weights.clone(), noise.fit_gains());
    let all = Vec::from_iter(0..formula.columns.count - 1);
    match formula.basis(&all, &product(&product(&weights, &gains), &gains)) {
        Ok(basis) => {
            Design::new(&formula.columns, basis, &gains, weights, formula.runtime).map(Some)
        }
        Err(Error::Invalid(_)) => Ok(None),
        Err(error) => Err(error),
    }
}

fn sandwich(
    formula: &Formula,
    design: &Design,
    errors: &[f64],
    noise: &Noise,
    cost: &dyn Cost,
) -> Result<Spread> {
    let (response, errors) = (formula.response, &product(errors, &noise.fit_gains()));
    let as_given = Vec::from_iter(response.observations.present().map(|t| t as u32));
    let order = if response.grid.is_some() { &response.order } else { &as_given };
    let least = if is_narrow(cost, noise) { Wilcoxon.smooth_width() } else { 0.0 };
    let (loss, rows) = (
        noise.loss(width(cost, noise).max(least)),
        Rows {
            errors,
            deviations: &noise.deviations(),
            copies: &[],
            are_independent: true,
            by_ranks: None,
            order,
        },
    );
    design.sandwich(formula.columns.count - 1, loss, &rows, formula.runtime)
}

/// The free parameters that take part in a change which the data cannot see.
fn left_open(formula: &Formula, design: &Design) -> Vec<bool> {
    let mut open = vec![false; formula.columns.count - 1];
    for null in &design.basis.nulls {
        let effect = |j: usize| null[j].abs() * max_magnitude(formula.columns.column(j));
        let last = null.len() - 1;
        open[last] = formula.is_free(last);
        (0..last)
            .for_each(|j| open[j] |= effect(j) > INVOLVED * effect(last) && effect(last) > 0.0);
    }
    open
}
