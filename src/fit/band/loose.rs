//! Fitting the rows that are in no pile: a robust pilot, the final model, and its calibration.

use super::boosted::Booster;
use super::calibration::Limits;
use super::ensemble::{Plan, cross_fit};
use super::model::Model;
use super::pilot::Pilot;
use super::rows::Rows;
use super::sample::{Population, Sample};
use super::shape::carry;
use super::tuning::*;
use crate::Result;
use crate::data::{Affine, SAMPLE, Warp, picked, sorted};
use crate::model::kernel::Generator;
use crate::noise::COARSE;
use crate::noise::outliers::{flagging_fences, within};

use super::likelihood::Part;
use crate::cost::Student;

pub struct Loose {
    pub model: Model,
    pub fences: Option<[f64; 2]>,
    pub set_points: Vec<[f64; 2]>,
    /// Whether the features tell where the outliers are.
    pub is_foreseen: bool,
    pub regular: Rows,
    /// The centre of each regular row, by members that never saw it.
    pub centres: Vec<f64>,
    /// The places of the other rows.
    pub flagged: Vec<usize>,
}

pub fn fit_loose(
    population: Population,
    coverage: f64,
    has_piles: bool,
    rng: &mut Generator,
) -> Result<Loose> {
    let rows = population.rows;
    let (mut sample, mut pilot) = start(population, rng)?;
    grow_in_stages(&mut sample, &mut pilot, rng)?;
    // With few inputs, trees that add nothing on this many rows add nothing on more.
    let is_settled = sample.inputs() <= FEW_INPUTS
        && sample.rows() >= PROBING_ROWS
        && sample.rows() < rows.len();
    let (staged, has_trees) = (sample.rows(), !is_settled || Booster::would_help(&sample, rng)?);
    if staged < rows.len() {
        sample = pilot.on_more(&sample, rows.len())?;
    }
    let (plan, optimism) = Plan::of(&sample, &pilot, staged);
    let booster = if has_trees { Booster::new(&sample)? } else { Booster::default() };
    let (networks, forests, shrinkage) = cross_fit(&mut sample, &pilot, plan, &booster, rng)?;
    let Sample { response, log_scale_range, .. } = sample;
    // A limit that rests on a coarse response's value must not move off it.
    let scale = libm::exp(sample.mean_log_scale()) * response.inner.gain * response.outer.gain;
    let inflation =
        if population.ties.step > COARSE * scale { 1.0 } else { shrinkage / (1.0 - optimism) };
    let dips = sample.flag()?.map(|dip| dip * inflation);
    let blurred = Vec::from_iter(sample.errors().iter().map(|error| error * inflation));
    let (shape, knots) = booster.shape(&sample, &blurred, rng)?;

    let (worth, scales, regular) = (sample.regular_worth(), sample.scales(), &sample.regular);
    let error = |&at: &usize| {
        let own = inflation * (response.of(rows.y[at]) - sample.centre[at]) / scales[at];
        knots.get(at).map_or(own, |knots| carry(own, knots, &shape.pooled))
    };
    let (errors, weights) =
        (Vec::from_iter(regular.iter().map(error)), picked(&rows.weights, regular));
    let missed = doubtful_share(&blurred, &worth, dips);
    let limits = Limits::of(&errors, &weights, worth.iter().sum(), missed, coverage, has_piles);
    // Rows between the two kinds of fence are flagged, and still count in the calibration.
    let fences = population.reject.then(|| {
        let ends =
            flagging_fences(dips, sorted(regular.iter().take(FENCED_ROWS).map(|&at| blurred[at])));
        [0, 1].map(|side| if sample.tails[side] > 0.0 { dips[side] } else { ends[side] })
    });
    let (features, piles) = (population.features.clone(), Vec::new());
    Ok(Loose {
        model: Model {
            features,
            response,
            networks,
            forests,
            log_scale_range,
            shape,
            piles,
            limits,
        },
        fences,
        regular: rows.filter(|at| worth[at] > 0.0),
        centres: picked(&sample.centre, regular),
        flagged: rows.filter(|at| worth[at] == 0.0).places,
        is_foreseen: sample.is_foreseen,
        set_points: sample.set_points,
    })
}

/// The share of the rows that are flagged, yet few and near enough to be the end of a tail.
fn doubtful_share(errors: &[f64], worth: &[f64], dips: [f64; 2]) -> f64 {
    let flagged = errors.iter().zip(worth).filter(|(_, worth)| **worth == 0.0);
    let near = flagged.clone().filter(|(error, _)| within(dips, *error / DOUBTFUL)).count();
    let [few, many] = FEW_OUTLIERS.map(|share| share * errors.len() as f64);
    near as f64 / errors.len() as f64
        * ((many - flagged.count() as f64) / (many - few)).clamp(0.0, 1.0)
}

/// The pilot's first fit: to the responses as they are, or to their logarithm if that is likelier.
fn start<'a>(population: Population<'a>, rng: &mut Generator) -> Result<(Sample<'a>, Pilot)> {
    let (y, count) = (&population.rows.y, FIRST_ROWS.min(population.rows.len()));
    let mut begin = |response: Warp| -> Result<_> {
        let mut sample = Sample::new(population, count, response)?;
        let pilot = Pilot::start(&mut sample, rng)?;
        Ok((sample, pilot))
    };
    let plain = begin(Warp::linear(Affine::of_quartiles(&sorted(y.iter().take(SAMPLE).copied()))))?;
    let regular = sorted(plain.0.regular.iter().map(|&at| y[at] + population.ties.blur(at)));
    let Some(logarithm) =
        Warp::logarithmic(&regular, SKEWED_RESPONSE).filter(|_| regular.len() >= SKEW_ROWS)
    else {
        return Ok(plain);
    };
    let warped = begin(logarithm)?;
    // Both take outliers to be spread as Cauchy's distribution over the plain unit.
    let [plain_risk, warped_risk] = [&plain, &warped].map(|(sample, pilot)| {
        let (noise, errors) = (sample.regular_noise(&DOFS[2..]), sample.errors());
        let share = (1.0 - sample.regular.len() as f64 / count as f64).max(0.01);
        let loss = |at: usize| {
            let value = y[at] + population.ties.blur(at);
            let slope = sample.response.log_slope(value) - plain.0.response.log_slope(value);
            let regular = noise.student.density(errors[at] * libm::exp(-noise.level))
                * libm::exp(slope - sample.log_scale[at] - noise.level);
            -plain.0.worth[at]
                * libm::log(
                    (1.0 - share) * regular + share * Student::CAUCHY.density(plain.0.y[at]),
                )
        };
        (0..count).map(loss).sum::<f64>() + PRICE * (pilot.centre.size() + pilot.log_scale.size())
    });
    Ok(if warped_risk + HANDICAP < plain_risk { warped } else { plain })
}

/// Fits the pilot to ever more rows, for as long as more would help.
fn grow_in_stages(stage: &mut Sample, pilot: &mut Pilot, rng: &mut Generator) -> Result<()> {
    let available = stage.population.rows.len();
    loop {
        let rows = stage.rows();
        stage.runtime.report(0.2 + 0.2 * rows as f64 / available as f64);
        pilot.refit(stage, rng)?;
        let more = (STAGE_GROWTH * rows).min(available).min(STAGE_VALUES / stage.table.count).min(
            (stage.budget(Part::Centre) / pilot.centre.network.params.len().pow(2) as f64) as usize,
        );
        let ample = rows as f64 > ROWS_PER_PARAMETER * pilot.centre.effective();
        if (more < available && more < 2 * rows) || more <= rows || (rows > FIRST_ROWS && ample) {
            return Ok(());
        }
        *stage = pilot.on_more(stage, more)?;
    }
}
