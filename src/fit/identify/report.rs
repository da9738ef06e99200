//! A finished fit in the user's units: residuals, standard errors, and whether the input could tell.

use nalgebra::DMatrix;

use super::Settings;
use super::data::{Recording, outputs};
use super::plant::{Plant, Task};
use super::state::Experience;
use crate::fit::refine::{Problem, either, kept, noise};
use crate::model::gauge::Extent;
use crate::model::{Block, Lags, Model};
use crate::search::Outcome;
use crate::{Result, Runtime, ensure};

#[derive(Clone, Debug)]
pub struct Fit {
    pub params: Vec<f64>,
    pub offset: f64,
    pub input_offsets: Vec<f64>,
    pub cost: f64,
    /// The best cost after each generation of the search, and then that of any refinement.
    pub history: Vec<f64>,
    /// One for each sample of each recording, NaN where there is no measurement.
    pub residuals: Vec<f64>,
    pub outliers: Vec<bool>,
    /// Of the parameters and then the offset. A search alone gives none.
    pub stderr: Option<Vec<f64>>,
    /// A search alone gathers none.
    pub experience: Option<Experience>,
    /// Whether the inputs vary enough to tell the first block's parameters apart.
    pub is_excited: bool,
}

pub struct Refined {
    pub solution: Vec<f64>,
    pub outliers: Vec<bool>,
    pub constraints: Vec<Vec<f64>>,
    pub extents: Vec<Extent>,
    pub history: Vec<f64>,
    pub rest: Vec<f64>,
}

impl Fit {
    pub(super) fn of_search(
        model: &Model,
        data: &[Recording],
        outcome: Outcome,
        runtime: &Runtime,
    ) -> Result<Self> {
        let mut residuals = Vec::new();
        for recording in data {
            let first = residuals.len();
            residuals.resize(first + recording.len(), 0.0);
            crate::fit::evaluate::evaluate(
                model,
                &outcome.x,
                &recording.inputs,
                &mut residuals[first..],
                runtime,
            )?;
            residuals[first..].iter_mut().zip(&*recording.output).for_each(|(r, y)| *r = y - *r);
        }
        Ok(Self {
            params: outcome.x,
            offset: 0.0,
            input_offsets: vec![0.0; model.inputs],
            cost: outcome.fun,
            history: outcome.history,
            outliers: vec![false; residuals.len()],
            residuals,
            stderr: None,
            experience: None,
            is_excited: true,
        })
    }

    /// `task` holds `data` about its operating point.
    pub(super) fn of_refinement(
        task: &Task,
        data: &[Recording],
        refined: Refined,
        settings: &Settings,
    ) -> Result<Self> {
        let Refined { solution, mut outliers, constraints, extents, mut history, rest } = refined;
        let count = task.model.n_params();
        let mut refiner = task.refiner(&[]);
        let point = refiner.at(solution)?;
        let skip = either(&task.missing, &outliers);
        let regular = kept(&point.residuals, &skip);
        ensure!(
            point.params.iter().chain(&regular).all(|value| value.is_finite()),
            "the parameters are too large or too small for floating point in these units: rescale u or y"
        );
        let weights: Vec<f64> = skip.iter().map(|&skip| f64::from(!skip)).collect();
        let normal = refiner.problem.normal(&point.params, &vec![0.0; skip.len()], &weights)?;
        let noise =
            noise(regular, settings.cost, point.params.len() - constraints.len().min(count));
        let variances = normal.covariance(&constraints).diagonal();
        let stderr =
            variances.iter().map(|&v| if v.is_finite() { noise * v.sqrt() } else { v }).collect();

        let experience = Experience::new(refiner.scale(&point), &extents);
        let (mut residuals, offset) = (point.residuals, point.params[count]);
        for (t, y) in outputs(data).into_iter().enumerate() {
            // The fit saw a far outlier at a finite distance.
            residuals[t] += y - task.measured[t];
            if task.missing[t] && !y.is_nan() {
                if experience.blames_the_past(y - offset, residuals[t]) {
                    residuals[t] = 0.0;
                }
                outliers[t] = settings.reject_outliers
                    && !experience.is_plausible(y - offset)
                    && residuals[t].abs() > crate::fit::robust::THRESHOLD * experience.noise;
            }
        }
        let unmeasured: Vec<bool> = residuals.iter().map(|r| r.is_nan()).collect();
        let cost = settings.cost.of(&mut kept(&residuals, &either(&unmeasured, &outliers)));
        history.push(cost);
        Ok(Self {
            params: point.params[..count].to_vec(),
            offset,
            input_offsets: rest,
            cost,
            history: falling_to(history, cost),
            residuals,
            outliers,
            stderr: Some(stderr),
            experience: Some(experience),
            is_excited: is_excited(task)?,
        })
    }
}

/// The search saw other samples than the refinement, so its costs are kept above the final one.
fn falling_to(mut history: Vec<f64>, last: f64) -> Vec<f64> {
    history.iter_mut().for_each(|cost| *cost = cost.max(last));
    history
}

/// Whether as many lags of the inputs as the first filter has parameters are independent.
fn is_excited(task: &Task) -> Result<bool> {
    const MOST_LAGS: usize = 256;
    let lags = match &task.model.blocks[0] {
        Block::Filter { lags, poles } | Block::Narx { lags, feedback: poles, .. } => {
            let extra = if task.model.inputs == 1 { *poles } else { 0 };
            lags.iter()
                .map(|l| Lags { count: (l.count + extra).min(MOST_LAGS), delay: 0 })
                .collect()
        }
        Block::Static(_) => vec![Lags { count: 1, delay: 0 }],
    };
    let model = Model::new(vec![Block::Filter { lags, poles: 0 }], task.model.inputs)?;
    let (probe, count) = (task.for_model(&model), model.n_params());
    let weights: Vec<f64> = probe.missing.iter().map(|&missing| f64::from(!missing)).collect();
    let zeros = vec![0.0; weights.len().max(count + 1)];
    let gram = Plant::new(&probe, 0..count, true, 0..0).normal(&zeros, &zeros, &weights)?.gram;
    let correlation = DMatrix::from_fn(count + 1, count + 1, |i, j| {
        gram[(i, j)] / gram[(i, i)].sqrt() / gram[(j, j)].sqrt() - if i == j { 1e-12 } else { 0.0 }
    });
    Ok(correlation.iter().all(|value| value.is_finite()) && correlation.cholesky().is_some())
}
