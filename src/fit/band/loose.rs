//! Fitting the rows that are in no pile: a robust pilot, the final model, and its calibration.

use super::boosted::Booster;
use super::calibration::Limits;
use super::ensemble::{Plan, cross_fit};
use super::model::Model;
use super::pilot::Pilot;
use super::rows::Rows;
use super::sample::{Population, Sample};
use super::shape::{Pinball, Shape, carry, put_in_order};
use super::tuning::*;
use crate::Result;
use crate::data::{Affine, SAMPLE, Warp, picked, sorted};
use crate::linalg::product;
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
    let staged = sample.rows();
    if staged < rows.len() {
        sample = pilot.on_more(&sample, rows.len())?;
    }
    // Each determined parameter, and each input that might have been chosen, makes the
    // residuals of the training rows smaller than those of new rows.
    let choices = sample.inputs().min(MAX_SLOPES) as f64;
    let optimism = (pilot.centre.effective() + pilot.log_scale.effective() + choices)
        / sample.effective_rows();
    let network = &pilot.centre.network;
    let member =
        network.params.len() + network.mlp.hidden.min(MORE_NODES) * (network.inputs.len() + 2);
    let share = products(member, staged) / sample.budget(Part::Centre);
    let is_costly = share > COSTLY_SHARE;
    let is_crossed = population.table.groups.is_some()
        || optimism > CORRECTABLE_OPTIMISM[usize::from(is_costly)];
    let partitions = if is_crossed { PARTITIONS[usize::from(is_costly)] } else { [0; 2] };
    let plan = Plan { rows: staged, partitions };
    let booster = Booster::new(&sample)?;
    let (networks, forests, shrinkage) = cross_fit(&mut sample, &pilot, plan, &booster, rng)?;
    let mut inflation = if is_crossed { shrinkage } else { shrinkage / (1.0 - optimism) };
    if population.ties.step
        > COARSE
            * libm::exp(sample.mean_log_scale())
            * sample.response.inner.gain
            * sample.response.outer.gain
    {
        // A limit that rests on a coarse response's value must not move off it.
        inflation = 1.0;
    }
    let dips = sample.flag()?.map(|dip| dip * inflation);

    let worth = product(&sample.worth, &sample.mask());
    let (count, blurred) = (
        worth.iter().sum::<f64>(),
        Vec::from_iter(sample.errors().iter().map(|error| error * inflation)),
    );
    let pinball = Pinball::new(&blurred, &worth);
    let mut knots = vec![pinball.pooled; sample.rows()];
    let (forest, _) = booster.boost(
        &sample,
        &pinball,
        knots.as_flattened_mut(),
        coarse_trees(sample.rows(), count),
        rng,
    )?;
    put_in_order(&mut knots);
    let shape = Shape { pooled: pinball.pooled, forest };

    let Sample { response, log_scale_range, ref centre, ref regular, .. } = sample;
    let scales = sample.scales();
    let error = |&at: &usize| {
        let own = inflation * (response.of(rows.y[at]) - centre[at]) / scales[at];
        if shape.forest.0.is_empty() { own } else { carry(own, &knots[at], &shape.pooled) }
    };
    let errors = Vec::from_iter(regular.iter().map(error));
    let limits = Limits::of(
        &errors,
        &picked(&rows.weights, regular),
        count,
        doubtful_share(&blurred, &worth, dips),
        coverage,
        has_piles,
    );
    // Rows between the two kinds of fence are flagged, and still count in the calibration.
    let ends = || {
        let ends = flagging_fences(dips, sorted(picked(&blurred, regular).into_iter()));
        [0, 1].map(|side| if sample.tails[side] > 0.0 { dips[side] } else { ends[side] })
    };
    let fences = population.reject.then(ends);
    let features = population.features.clone();
    let model = Model {
        features,
        response,
        networks,
        forests,
        log_scale_range,
        shape,
        piles: Vec::new(),
        limits,
    };
    let flagged = rows.filter(|at| worth[at] == 0.0).places;
    Ok(Loose {
        is_foreseen: sample.is_foreseen,
        set_points: sample.set_points.clone(),
        model,
        fences,
        regular: rows.filter(|at| worth[at] > 0.0),
        centres: picked(centre, regular),
        flagged,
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
