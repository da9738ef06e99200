//! Standard errors, and whether the input can identify the model at all.

use nalgebra::DMatrix;

use super::plant::Plant;
use super::task::Task;
use crate::Result;
use crate::cost::Cost;
use crate::fit::refine::{Point, Problem, kept, noise};
use crate::model::{Block, Lags, Model, Shape, poles};

const MOST_NOISE_POLES: usize = 8;

/// Of the parameters and the offset, on the samples that `skip` leaves.
///
/// Free-run errors are often correlated, which can make the usual figures many times too small.
/// So the sandwich formula is used, with an autoregressive model of the residuals.
pub fn standard_errors(
    task: &Task,
    point: &Point,
    skip: &[bool],
    constraints: &[Vec<f64>],
    cost: Cost,
) -> Result<Vec<f64>> {
    let count = task.model.n_params();
    let weights: Vec<f64> = skip.iter().map(|&skip| f64::from(!skip)).collect();
    let zeros = vec![0.0; skip.len()];
    let mut covariance =
        task.refiner(&[]).problem.normal(&point.params, &zeros, &weights)?.covariance(constraints);
    let mut variances = covariance.diagonal();

    let mut denominator = noise_reflections(&point.residuals, skip, task.resolution);
    if !denominator.is_empty() {
        let innovation: f64 = denominator.iter().map(|k| 1.0 - k * k).product();
        poles::from_reflections(&mut denominator);
        // The derivatives pass through the noise filter, behind a line whose constant is the offset.
        let line = Block::Static(Shape::Polynomial { degree: 1 });
        let filter =
            Block::Filter { lags: vec![Lags { count: 1, delay: 0 }], poles: denominator.len() };
        let coloured =
            Model::new([&task.model.blocks[..], &[line, filter]].concat(), task.model.inputs)?;
        let coloured = task.for_model(&coloured);
        let mut solution = [&point.params[..count], &[0.0, 1.0, 1.0], &denominator].concat();
        solution.resize(coloured.solution_len(), 0.0);
        for recording in 0..task.data.len() {
            let state = &point.params[task.state_of(recording)];
            solution[coloured.state_of(recording)][..state.len()].copy_from_slice(state);
        }
        let mut plant = Plant::new(&coloured, 0..count + 1, false, 0..task.states_each());
        if let Some(filling) = plant.normal(&solution, &zeros, &weights)?.shared_gram() {
            covariance.set_diagonal(&variances.map(|v| if v.is_finite() { v } else { 0.0 }));
            let sandwich = (&covariance * filling).component_mul(&covariance).column_sum();
            let open = |white: f64, coloured: f64| {
                if white.is_finite() { coloured.max(0.0) } else { white }
            };
            variances = variances.zip_map(&(sandwich * innovation), open);
        }
    }
    let fitted = point.params.len() - constraints.len().min(count);
    let scale = noise(kept(&point.residuals, skip), cost, fitted);
    let is_fixed = |p: usize| {
        constraints.iter().any(|c| c.iter().enumerate().all(|(q, &w)| (w != 0.0) == (p == q)))
    };
    let error = |(p, &variance): (usize, &f64)| match variance {
        _ if is_fixed(p) => 0.0,
        _ if variance.is_finite() && scale.is_finite() => scale * variance.sqrt(),
        _ => f64::INFINITY,
    };
    Ok(variances.iter().enumerate().map(error).collect())
}

/// The reflection coefficients of the residuals, by Levinson's recursion, up to the last that is
/// clearly not zero. White residuals have none.
fn noise_reflections(residuals: &[f64], skip: &[bool], resolution: f64) -> Vec<f64> {
    let values: Vec<f64> = residuals
        .iter()
        .zip(skip)
        .map(|(r, &skip)| if skip { 0.0 } else { r / resolution })
        .collect();
    let covariance = |lag: usize| {
        let pairs = skip.iter().skip(lag).zip(skip).filter(|(a, b)| !(**a | **b)).count();
        values.iter().skip(lag).zip(&values).map(|(a, b)| a * b).sum::<f64>() / pairs.max(1) as f64
    };
    let covariances: Vec<f64> = (0..=MOST_NOISE_POLES).map(covariance).collect();
    let samples = skip.iter().filter(|&&skip| !skip).count() as f64;
    let (mut reflections, mut innovation) = (Vec::new(), covariances[0]);
    for order in (1..=MOST_NOISE_POLES).take_while(|_| covariances[0] > 1.0) {
        let mut denominator = reflections.clone();
        poles::from_reflections(&mut denominator);
        let predicted: f64 =
            denominator.iter().zip(covariances[..order].iter().rev()).map(|(f, c)| f * c).sum();
        let reflection = -(covariances[order] + predicted) / innovation;
        if reflection.is_nan() {
            break;
        }
        // Gaps can give covariances that no process has, and then later lags mean nothing.
        let is_sound = reflection.abs() < 0.995;
        reflections.extend((is_sound || order == 1).then_some(reflection.clamp(-0.995, 0.995)));
        if !is_sound {
            break;
        }
        innovation *= 1.0 - reflection * reflection;
    }
    let last = reflections.iter().rposition(|k| k.abs() * samples.sqrt() > 3.5);
    reflections.truncate(last.map_or(0, |last| last + 1));
    reflections
}

/// Whether the inputs have as many independent lags, or levels, as the first block has parameters.
pub fn is_excited(task: &Task) -> Result<bool> {
    const MOST_LAGS: usize = 256;
    let is_single = task.model.inputs == 1;
    let lags_only = |lags| Block::Filter { lags, poles: 0 };
    let powers = |degree: usize| Block::Static(Shape::Polynomial { degree: degree.min(4) });
    let probe = match task.model.blocks[0] {
        Block::Filter { ref lags, poles } | Block::Narx { ref lags, feedback: poles, .. } => {
            let extra = if is_single { poles } else { 0 };
            lags_only(
                lags.iter()
                    .map(|l| Lags { count: (l.count + extra).min(MOST_LAGS), delay: 0 })
                    .collect(),
            )
        }
        Block::Static(Shape::Polynomial { degree }) => powers(degree),
        Block::Static(Shape::Piecewise { knots }) if is_single => powers(knots - 1),
        Block::Static(Shape::Mlp(_)) if is_single => powers(3),
        Block::Static(_) => lags_only(vec![Lags { count: 1, delay: 0 }]),
    };
    let model = Model::new(vec![probe], task.model.inputs)?;
    let probe = task.for_model(&model);
    let weights: Vec<f64> = probe.missing.iter().map(|&missing| f64::from(!missing)).collect();
    let zeros = vec![0.0; weights.len().max(model.n_params() + 1)];
    let gram = Plant::new(&probe, model.last().output_weights(), true, 0..0)
        .normal(&zeros, &zeros, &weights)?
        .gram;
    let correlation = DMatrix::from_fn(gram.nrows(), gram.ncols(), |i, j| {
        gram[(i, j)] / gram[(i, i)].sqrt() / gram[(j, j)].sqrt() - if i == j { 1e-12 } else { 0.0 }
    });
    Ok(correlation.iter().all(|value| value.is_finite()) && correlation.cholesky().is_some())
}
