//! Fits a function that the caller evaluates. Its calls are the cost, so all else serves to save them.

mod formula;
mod hunt;
mod linearity;
mod optimum;
mod prior;
mod response;

pub use formula::Function;
use formula::{Formula, Linear, largest};
use hunt::Hunt;
use prior::Prior;
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;
use response::Response;

use super::refine::{Effort, Point, Refiner, either, kept, noise};
use crate::cost::Cost;
use crate::{Error, Result, Runtime, ensure};

pub const MAX_PARAMS: usize = 200;
/// Samples times parameters: the derivatives are held all at once.
pub const MAX_CELLS: usize = 500_000_000;

pub struct Settings {
    pub bounds: Vec<(f64, f64)>,
    /// Within the bounds.
    pub guess: Option<Vec<f64>>,
    pub cost: Cost,
    pub reject_outliers: bool,
    pub seed: u64,
}

pub struct CurveFit {
    pub params: Vec<f64>,
    /// By rows. The variance of a parameter that the data leaves open is infinite.
    pub covariance: Vec<f64>,
    pub residuals: Vec<f64>,
    /// The samples that were left out of the fit.
    pub outliers: Vec<bool>,
    /// Of the samples that were not.
    pub cost: f64,
}

/// The outcome of the search, from which the fit to all samples starts.
pub struct Start {
    pub params: Vec<f64>,
    linear: Linear,
    sizes: Vec<f64>,
}

impl Settings {
    fn free(&self) -> usize {
        self.bounds.iter().filter(|(low, high)| low < high).count()
    }

    /// Refuses a task of this many samples if it is past the limits.
    pub fn check(&self, samples: usize) -> Result<()> {
        let count = self.bounds.len();
        ensure!((1..=MAX_PARAMS).contains(&count), "f must have from 1 to {MAX_PARAMS} parameters");
        ensure!(self.guess.as_ref().is_none_or(|p0| p0.len() == count), "p0 and bounds must match");
        ensure!(
            samples.saturating_mul(count) <= MAX_CELLS,
            "{samples} samples times {count} parameters pass the limit of {MAX_CELLS}"
        );
        Ok(())
    }
}

fn refiner<'a>(
    function: Function<'a>,
    response: &'a Response,
    bounds: &'a [(f64, f64)],
    sizes: &'a [f64],
    runtime: &'a Runtime,
) -> Refiner<'a, Formula<'a>> {
    let problem = Formula::new(function, response, bounds, sizes);
    Refiner {
        problem,
        missing: &response.missing,
        bounds,
        resolution: response.resolution,
        runtime,
    }
}

/// Finds the basin of the best fit. A part of a long record serves as well as the whole.
///
/// `y` is NaN where it is missing. `x`, if it is one finite series, suggests scales and patterns.
pub fn search(
    function: Function,
    y: &[f64],
    x: Option<&[f64]>,
    settings: &Settings,
    runtime: &Runtime,
) -> Result<Start> {
    let (bounds, guess) = (&settings.bounds[..], settings.guess.as_deref());
    let response = &Response::new(y, x, settings.free())?;
    let rng = &mut Xoshiro256PlusPlus::seed_from_u64(settings.seed);
    let order = &response.order;
    let x_range = x.map(|x| (x[order[0] as usize], x[order[order.len() - 1] as usize]));
    let prior = &Prior::new(bounds, guess, x_range, rng);
    let refiner = &mut refiner(function, response, bounds, &prior.sizes, runtime);
    let linear = linearity::detect(&mut refiner.problem, prior, rng)?;
    refiner.problem.set_linear(linear);

    let robust = settings.reject_outliers || settings.cost != Cost::Squared;
    let best = Hunt { refiner, response, prior, rng, robust }.run(guess.is_some())?;
    let Point { params, .. } = best.ok_or_else(|| {
        Error::Invalid(
            "f gave NaN or infinity at some sample for all parameters that were tried: \
             check x, or give p0 or bounds where f is finite"
                .into(),
        )
    })?;
    Ok(Start { params, linear: refiner.problem.linear.clone(), sizes: prior.sizes.clone() })
}

/// Descends to the optimum under the cost, and finds the outliers and the covariance.
pub fn finish(
    function: Function,
    y: &[f64],
    x: Option<&[f64]>,
    start: &Start,
    settings: &Settings,
    runtime: &Runtime,
) -> Result<CurveFit> {
    let Settings { ref bounds, cost, reject_outliers, .. } = *settings;
    let response = Response::new(y, x, settings.free())?;
    let mut refiner = refiner(function, &response, bounds, &start.sizes, runtime);
    let mut point = refiner.at(start.params.clone())?;
    ensure!(
        largest(&point.residuals).is_finite(),
        "f gives NaN or infinity at some samples, for the parameters that fit the others: {:?}",
        point.params
    );
    refiner.problem.set_linear(start.linear.clone());
    let effort = Effort {
        steps: 300,
        tolerance: if cost == Cost::Squared { 1e-13 } else { 1e-2 / y.len().max(1000) as f64 },
    };
    if reject_outliers && response.count < 1000 {
        // The flags allow for the uncertainty of the fit, which takes derivatives to know.
        refiner.shed_outliers(&mut point, Effort { steps: 1, ..effort })?;
    }
    let outliers = refiner.finish(&mut point, cost, reject_outliers, effort)?;

    let skip = either(&response.missing, &outliers);
    let weights: Vec<f64> = skip.iter().map(|&skip| f64::from(!skip)).collect();
    let normal = refiner.problem.full_normal(&point.params, &vec![0.0; y.len()], &weights)?;
    let output = refiner.problem.call(&point.params)?;
    let residuals: Vec<f64> = y.iter().zip(output).map(|(y, value)| y - value).collect();
    let mut errors = kept(&residuals, &skip);
    let mut covariance = normal.covariance(&[]);
    let variance = noise(errors.clone(), cost, settings.free()).powi(2);
    covariance
        .apply(|entry| *entry *= if entry.is_finite() && *entry != 0.0 { variance } else { 1.0 });
    for j in (0..bounds.len()).filter(|&j| bounds[j].0 == bounds[j].1) {
        covariance[(j, j)] = 0.0;
    }
    Ok(CurveFit {
        params: point.params,
        covariance: covariance.as_slice().to_vec(),
        residuals,
        outliers,
        cost: cost.of(&mut errors),
    })
}
