//! A finished fit in the user's units.

use super::Settings;
use super::data::{Recording, outputs};
use super::state::Experience;
use super::task::Task;
use super::uncertainty::standard_errors;
use crate::fit::refine::{either, kept};
use crate::model::Model;
use crate::model::gauge::Extent;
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
    /// Of the parameters and then the offset. A search alone gives NaN.
    pub stderr: Vec<f64>,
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
}

impl Fit {
    pub(super) fn of_search(
        model: &Model,
        data: &[Recording],
        outcome: Outcome,
        runtime: &Runtime,
    ) -> Result<Self> {
        require_ordered_knots(model, &outcome.x)?;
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
            stderr: vec![f64::NAN; model.n_params() + 1],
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
        let Refined { solution, mut outliers, constraints, extents, mut history } = refined;
        let count = task.model.n_params();
        let mut refiner = task.refiner(&[]);
        let point = refiner.at(solution)?;
        let skip = either(&task.missing, &outliers);
        let regular = kept(&point.residuals, &skip);
        ensure!(
            point.params.iter().chain(&regular).all(|value| value.is_finite()),
            "the parameters are too large or too small for floating point in these units: rescale u or y"
        );
        require_ordered_knots(task.model, &point.params[..count])?;
        let stderr = standard_errors(task, &point, &skip, &constraints, settings.cost)?;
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
                    && experience.is_early_outlier(y - offset, residuals[t]);
            }
        }
        let unmeasured: Vec<bool> = residuals.iter().map(|r| r.is_nan()).collect();
        let cost = settings.cost.of(&mut kept(&residuals, &either(&unmeasured, &outliers)));
        history.push(cost);
        Ok(Self {
            params: point.params[..count].to_vec(),
            offset,
            input_offsets: vec![0.0; task.model.inputs],
            cost,
            history: falling_to(history, cost),
            residuals,
            outliers,
            stderr,
            experience: Some(experience),
            is_excited: true,
        })
    }
}

fn require_ordered_knots(model: &Model, params: &[f64]) -> Result<()> {
    ensure!(
        model.check(params).is_ok(),
        "the knots of a PiecewiseLinear fell on one another: its input hardly varies, or the bounds \
         leave them no room"
    );
    Ok(())
}

/// The search saw other samples than the refinement, so its costs are kept above the final one.
fn falling_to(mut history: Vec<f64>, last: f64) -> Vec<f64> {
    history.iter_mut().for_each(|cost| *cost = cost.max(last));
    history
}
