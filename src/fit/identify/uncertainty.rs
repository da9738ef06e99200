//! The covariance of a fit, and whether the input can identify the model at all.

use super::plant::Task;
use crate::Result;
use crate::cost::Cost;
use crate::linalg::{Cholesky, from_reflections};
use crate::model::blocks::{Excitation, Fir, Lags, Oe, PerInput, Polynomial};
use crate::model::{Block, Model, System};
use crate::noise::{autocovariances, autoregression};
use crate::solve::{FreeRun, Point, Problem, Uncertainty, error_scale};

/// No more of an input's lags or powers are tested, as rounding would make them dependent.
const MAX_LAGS: usize = 256;
const MAX_DEGREE: usize = 4;
/// A lag or a power is dependent if those before it leave less than this share of its squares.
const DEPENDENT: f64 = 1e-11;

/// Of the parameters and the offset, under the `weights` of the fit.
///
/// Free-run errors are often correlated, which can make the usual figures many times too small.
/// So the sandwich formula is used, with an autoregressive model of the residuals.
pub fn uncertainty(
    task: &Task,
    point: &Point,
    weights: &[f64],
    constraints: &[Vec<f64>],
    cost: &dyn Cost,
) -> Result<Uncertainty> {
    let (model, count, runtime) = (task.system, task.system.n_params(), task.runtime);
    let fitted = point.params.len() - constraints.len().min(count);
    let scale = error_scale(cost, &point.residuals, weights, fitted, runtime)?;
    let resolution = task.observations.resolution;
    let covariances = autocovariances(&point.residuals, weights, resolution, runtime)?;
    let mut poles = autoregression(&covariances, weights.iter().sum());
    let zeros = vec![0.0; weights.len()];
    let normal = task.solver(&[]).problem.normal(&point.params, &zeros, weights)?;
    if poles.is_empty() || task.is_disturbed() {
        return Ok(Uncertainty::new(&normal, constraints, None, scale));
    }
    let innovation = poles.iter().map(|k| 1.0 - k * k).product::<f64>().sqrt();
    from_reflections(&mut poles);
    // The derivatives pass through the noise filter, behind a line whose constant is the offset.
    let line = Block::Polynomial(Polynomial { degree: 1 });
    let filter = Block::Oe(Oe { lags: Lags::new(1, 0), nf: poles.len() });
    let coloured = Model::new([&model.blocks[..], &[line, filter]].concat(), model.inputs)?;
    let coloured = task.for_system(&coloured);
    let mut solution = [&point.params[..count], &[0.0, 1.0, innovation], &poles].concat();
    solution.resize(coloured.solution_len(), 0.0);
    for recording in 0..task.recordings.len() {
        let state = &point.params[task.state_of(recording)];
        solution[coloured.state_of(recording)][..state.len()].copy_from_slice(state);
    }
    let mut run = FreeRun::new(&coloured, 0..count + 1, false, 0..task.states_each());
    Ok(Uncertainty::new(
        &normal,
        constraints,
        Some(&run.normal(&solution, &zeros, weights)?),
        scale,
    ))
}

/// Whether the inputs have as many independent lags, or levels, as the first block has parameters.
pub fn is_excited(task: &Task) -> Result<bool> {
    let inputs = task.system.inputs;
    let probe = match task.system.blocks[0].excitation(inputs) {
        Excitation::Powers(degree) => {
            Block::Polynomial(Polynomial { degree: degree.min(MAX_DEGREE) })
        }
        Excitation::Lags(counts, poles) => {
            // Several inputs share the poles, and any may excite them.
            let lags = |count: usize| (count + if inputs == 1 { poles } else { 0 }).min(MAX_LAGS);
            Block::Fir(Fir {
                taps: counts.of(inputs)?.into_iter().map(lags).collect(),
                delay: PerInput::All(0),
            })
        }
    };
    let model = Model::new(vec![probe], inputs)?;
    let probe = task.for_system(&model);
    let weights = &probe.observations.weights;
    let zeros = vec![0.0; weights.len().max(model.n_params() + 1)];
    let gram = FreeRun::new(&probe, model.last().output_weights(), true, 0..0)
        .normal(&zeros, &zeros, weights)?;
    let factor = Cholesky::new(gram.shared, |i, j| gram.at(i, j), |j| DEPENDENT * gram.at(j, j));
    Ok(factor.is_some_and(|factor| (0..gram.shared).all(|j| factor.pivot(j).is_some())))
}
