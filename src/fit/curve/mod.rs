//! Fits a function that the caller evaluates. Its calls are the cost, so all else serves to save them.

mod axis;
mod finish;
mod formula;
mod interface;
mod landmarks;
mod linearity;
mod optimum;
mod prior;
mod response;
mod rivals;
mod series;
mod starts;
mod steps;
mod tuning;

pub use formula::Function;
use formula::{Formula, Linear};
pub use interface::{CurveFit, Settings};
use landmarks::{Landmarks, Stretch};
use prior::Prior;
use rand::SeedableRng;
use response::Response;
pub use response::Samples;
use series::Series;
use starts::Starts;
use tuning::{ADDED, ADDITIONS, PLAIN_RUN, SEARCH_SAMPLES, SEEN, TALL, TALL_STRETCHES};

use crate::data::{kept, picked, range, sample_of, stratified};
use crate::linalg::{difference, max_magnitude};
use crate::model::kernel::Generator;
use crate::noise;
use crate::solve::{Solver, multistart};
use crate::{Error, Result, Runtime, ensure, require_memory};

const MAX_PARAMS: usize = 200;
/// Samples times parameters: the derivatives are held all at once.
const MAX_CELLS: usize = 500_000_000;

/// What the search hands on to the fit to all samples.
struct Basin {
    params: Vec<f64>,
    linear: Linear,
    sizes: Vec<f64>,
    rough: Vec<bool>,
}

pub fn fit(
    function: &mut dyn Function,
    data: Samples,
    settings: &Settings,
    runtime: &Runtime,
) -> Result<CurveFit> {
    let (Settings { bounds, guess, .. }, samples) = (settings, data.y.len());
    let count = bounds.len();
    ensure!((1..=MAX_PARAMS).contains(&count), "f must have from 1 to {MAX_PARAMS} parameters");
    ensure!(guess.as_ref().is_none_or(|p0| p0.len() == count), "p0 and bounds must match");
    ensure!(
        samples.saturating_mul(count) <= MAX_CELLS,
        "{samples} samples times {count} parameters pass the limit of {MAX_CELLS}"
    );
    require_memory(samples * (3 * count + 40 + data.predictors.len()))?;
    let mut response = Response::new(data, bounds, runtime)?;
    let basin = match search_part(function, &response, settings, runtime) {
        Ok(Some(basin)) => basin,
        // A fault that is not the part's doing is met again on the whole.
        Ok(None) | Err(Error::Invalid(_)) => search(function, &response, settings, runtime)?,
        Err(error) => return Err(error),
    };
    if response.samples.sigma.is_some() && !settings.is_classical() {
        let levels = function.call(&basin.params)?;
        if let sigma @ Some(_) = finish::sigma_at_levels(&response.samples, &levels, runtime)? {
            response = Response::new(Samples { sigma, ..response.samples }, bounds, runtime)?;
        }
    }

    let response = &response;
    let problem = Formula::new(function, response, bounds, &basin.sizes, runtime);
    let mut solver = Solver { problem, observations: &response.observations, bounds, runtime };
    let point = solver.at(basin.params)?;
    ensure!(
        max_magnitude(&point.residuals).is_finite(),
        "f gives NaN or infinity at some samples, for the parameters that fit the others: {:?}",
        point.params
    );
    solver.problem.set_linear(basin.linear);
    finish::finish(&mut solver, point, &basin.rough, settings)
}

fn search(
    function: &mut dyn Function,
    response: &Response,
    settings: &Settings,
    runtime: &Runtime,
) -> Result<Basin> {
    let (bounds, guess) = (&settings.bounds[..], settings.guess.as_deref());
    let mut rng = Generator::seed_from_u64(settings.seed);
    let range_of = |x: &Vec<f64>| range(&kept(x, &response.observations.weights));
    let ranges = Vec::from_iter(response.samples.predictors.iter().map(range_of));
    let prior = &Prior::new(bounds, guess, &ranges, &mut rng);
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
    let best = if guess.is_some() { starts.near_guess(best)? } else { best };
    let best = starts.without_aliases(best, guess.is_some())?;
    Ok(Basin {
        rough: best.rough,
        params: best.point.params,
        linear: starts.solver.problem.linear,
        sizes: prior.sizes.clone(),
    })
}

/// Searches on a part of a long record, if the function proves to treat each sample on its own.
fn search_part(
    function: &mut dyn Function,
    response: &Response,
    settings: &Settings,
    runtime: &Runtime,
) -> Result<Option<Basin>> {
    if response.count < 2 * SEARCH_SAMPLES || response.samples.is_complex {
        return Ok(None);
    }
    let (order, observations) = (&response.order, &response.observations);
    let mut rows =
        Vec::from_iter(stratified(order.len(), SEARCH_SAMPLES).map(|at| order[at] as usize));
    rows.extend(narrow_features(response, &response.deviations, false, runtime)?);
    for round in 0.. {
        runtime.check()?;
        rows.sort_unstable();
        rows.dedup();
        let Some(mut part) = function.on_samples(&rows)? else { break };
        let own = Response::new(response.samples.select(&rows), &settings.bounds, runtime)?;
        let own = Response { grid: response.grid, ..own };
        let basin = search(&mut *part, &own, settings, runtime)?;
        let (alone, whole) = (part.call(&basin.params)?, function.call(&basin.params)?);
        let [low, high] = range(&alone);
        let gap = max_magnitude(&difference(&picked(&whole, &rows), &alone));
        let agrees = gap <= 1e-9 * (high - low) + 1e-14 * max_magnitude(&alone);
        if !(agrees && observations.present().all(|t| whole[t].is_finite())) {
            break;
        }
        // A feature that lies between the samples of the part shows in the residuals of the whole.
        let mut residuals = difference(&response.samples.y, &whole);
        residuals
            .iter_mut()
            .zip(response.samples.sigma.iter().flatten())
            .for_each(|(e, s)| *e /= s);
        let missed = narrow_features(response, &residuals, true, runtime)?;
        if round == ADDITIONS || missed.iter().all(|row| rows.binary_search(row).is_ok()) {
            return Ok(Some(basin));
        }
        rows.extend(missed);
    }
    Ok(None)
}

/// Samples on and about the features of the `residuals` that a part would have too few of: all
/// that are likely, or `only_plain` ones.
fn narrow_features(
    response: &Response,
    residuals: &[f64],
    only_plain: bool,
    runtime: &Runtime,
) -> Result<Vec<usize>> {
    let (order, observations) = (&response.order, &response.observations);
    let scale = noise::scale(&mut sample_of(residuals, &observations.weights), 0);
    runtime.check()?;
    let series = Series::new(response, residuals, scale.max(observations.resolution), true);
    let (count, longest) =
        (if only_plain { 1 } else { TALL_STRETCHES }, SEEN * order.len() / SEARCH_SAMPLES);
    let stretches = Landmarks::new(response, &series, runtime).stretches(count, longest, TALL)?;
    let around = |Stretch { places, .. }: Stretch| {
        let rows = &order
            [places.start.saturating_sub(places.len())..order.len().min(places.end + places.len())];
        stratified(rows.len(), ADDED).map(|at| rows[at] as usize)
    };
    Ok(stretches
        .into_iter()
        .filter(|found| !only_plain || found.stands_out && found.places.len() >= PLAIN_RUN)
        .flat_map(around)
        .collect())
}
