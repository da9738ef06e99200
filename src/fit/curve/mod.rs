//! Fits a function that the caller evaluates. Its calls are the cost, so all else serves to save them.

mod formula;
mod linearity;
mod optimum;
mod prior;
mod response;
mod starts;
mod tuning;

pub use formula::Function;
use formula::{Formula, Linear};
use prior::Prior;
use rand::SeedableRng;
use response::Response;
use starts::Starts;
use tuning::{SEARCH_SAMPLES, last_descent};

use crate::cost::Cost;
use crate::data::{kept, range, stratified, without};
use crate::linalg::{difference, max_magnitude};
use crate::model::kernel::Generator;
use crate::solve::{Solver, Termination, Uncertainty, error_scale, multistart};
use crate::{Error, Result, Runtime, ensure, require_memory};

const MAX_PARAMS: usize = 200;
/// Samples times parameters: the derivatives are held all at once.
const MAX_CELLS: usize = 500_000_000;

pub struct Settings {
    pub bounds: Vec<(f64, f64)>,
    /// Within the bounds.
    pub guess: Option<Vec<f64>>,
    pub cost: &'static dyn Cost,
    pub reject_outliers: bool,
    pub seed: u64,
}

pub struct CurveFit {
    pub params: Vec<f64>,
    pub uncertainty: Uncertainty,
    pub residuals: Vec<f64>,
    /// The samples that were left out of the fit.
    pub outliers: Vec<bool>,
    /// Of the samples that were not.
    pub cost: f64,
}

/// What the search hands on to the fit to all samples.
struct Basin {
    params: Vec<f64>,
    linear: Linear,
    sizes: Vec<f64>,
}

/// `y` is NaN where it is missing. `x`, if it is one series, suggests scales and patterns.
pub fn fit(
    function: &mut dyn Function,
    y: &[f64],
    x: Option<&[f64]>,
    settings: &Settings,
    runtime: &Runtime,
) -> Result<CurveFit> {
    let (Settings { bounds, guess, cost, reject_outliers, .. }, samples) = (settings, y.len());
    let count = bounds.len();
    ensure!((1..=MAX_PARAMS).contains(&count), "f must have from 1 to {MAX_PARAMS} parameters");
    ensure!(guess.as_ref().is_none_or(|p0| p0.len() == count), "p0 and bounds must match");
    ensure!(
        samples.saturating_mul(count) <= MAX_CELLS,
        "{samples} samples times {count} parameters pass the limit of {MAX_CELLS}"
    );
    require_memory(samples * (count + 20))?;
    let response = &Response::new(y, x, bounds, runtime)?;
    let basin = match search_part(function, response, x, settings, runtime) {
        Ok(Some(basin)) => basin,
        // A fault that is not the part's doing is met again on the whole.
        Ok(None) | Err(Error::Invalid(_)) => search(function, response, x, settings, runtime)?,
        Err(error) => return Err(error),
    };

    let problem = Formula::new(function, response, bounds, &basin.sizes, runtime);
    let mut solver = Solver { problem, observations: &response.observations, bounds, runtime };
    let mut point = solver.at(basin.params)?;
    ensure!(
        max_magnitude(&point.residuals).is_finite(),
        "f gives NaN or infinity at some samples, for the parameters that fit the others: {:?}",
        point.params
    );
    solver.problem.set_linear(basin.linear);
    let termination = last_descent(cost.is_smooth(), samples);
    if *reject_outliers && response.count < 1000 {
        // The flags allow for the uncertainty of the fit, which takes derivatives to know.
        solver.descend_robustly(&mut point, Termination { steps: 1, ..termination })?;
    }
    let outliers = solver.refit(&mut point, *cost, *reject_outliers, termination)?;

    let weights = without(&response.observations.weights, &outliers);
    let normal = solver.problem.full_normal(&point.params, &vec![0.0; samples], &weights)?;
    let residuals = difference(y, &solver.problem.call(&point.params)?);
    let scale = error_scale(*cost, &residuals, &weights, response.free, runtime)?;
    let fixed = (0..count).filter(|&j| bounds[j].0 == bounds[j].1);
    let constraints =
        Vec::from_iter(fixed.map(|j| (0..count).map(|k| f64::from(j == k)).collect()));
    Ok(CurveFit {
        params: point.params,
        uncertainty: Uncertainty::new(&normal, &constraints, None, scale),
        cost: cost.value(&mut kept(&residuals, &weights), None, runtime)?,
        residuals,
        outliers,
    })
}

fn search(
    function: &mut dyn Function,
    response: &Response,
    x: Option<&[f64]>,
    settings: &Settings,
    runtime: &Runtime,
) -> Result<Basin> {
    let (bounds, guess) = (&settings.bounds[..], settings.guess.as_deref());
    let mut rng = Generator::seed_from_u64(settings.seed);
    let x_range = x.map(|x| range(&kept(x, &response.observations.weights)));
    let prior = &Prior::new(bounds, guess, x_range, &mut rng);
    let mut problem = Formula::new(function, response, bounds, &prior.sizes, runtime);
    let linear = linearity::detect(&mut problem, prior, &mut rng)?;
    problem.set_linear(linear);
    let solver = Solver { problem, observations: &response.observations, bounds, runtime };
    let robust = settings.reject_outliers || settings.cost.is_robust();
    let mut starts = Starts::new(solver, prior, rng, robust, guess.is_some());
    let best = multistart(&mut starts)?.ok_or_else(|| {
        Error::Invalid(
            "f gave NaN or infinity at some sample for all parameters that were tried: \
             check x, or give p0 or bounds where f is finite"
                .into(),
        )
    })?;
    Ok(Basin {
        params: best.point.params,
        linear: starts.solver.problem.linear,
        sizes: prior.sizes.clone(),
    })
}

/// Searches on a part of a long record, if the function proves to treat each sample on its own.
fn search_part(
    function: &mut dyn Function,
    response: &Response,
    x: Option<&[f64]>,
    settings: &Settings,
    runtime: &Runtime,
) -> Result<Option<Basin>> {
    if response.count < 2 * SEARCH_SAMPLES {
        return Ok(None);
    }
    let present = Vec::from_iter(response.observations.present());
    let rows = Vec::from_iter(stratified(present.len(), SEARCH_SAMPLES).map(|rank| present[rank]));
    let Some(mut part) = function.on_samples(&rows)? else { return Ok(None) };
    let pick = |values: &[f64]| Vec::from_iter(rows.iter().map(|&row| values[row]));
    let (y, x) = (pick(&response.observations.values), x.map(pick));
    let own = Response::new(&y, x.as_deref(), &settings.bounds, runtime)?;
    let basin = search(&mut *part, &own, x.as_deref(), settings, runtime)?;
    let (alone, whole) = (part.call(&basin.params)?, function.call(&basin.params)?);
    let ([low, high], gap) = (range(&alone), max_magnitude(&difference(&pick(&whole), &alone)));
    let agrees = gap <= 1e-9 * (high - low) + 1e-14 * max_magnitude(&alone);
    Ok((agrees && present.iter().all(|&t| whole[t].is_finite())).then_some(basin))
}
