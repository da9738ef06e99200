//! A finished fit in the user's units.

use super::plant::Task;
use super::settings::Settings;
use super::state::SignalSummary;
use super::uncertainty::uncertainty;
use crate::data::{Extent, Recording, kept, without};
use crate::model::{Model, System, evaluate};
use crate::noise::THRESHOLD;
use crate::simd::all_finite;
use crate::solve::Uncertainty;
use crate::{Result, Runtime, ensure, require_memory};

#[derive(Clone, Debug)]
pub struct Fit {
    pub params: Vec<f64>,
    pub offset: f64,
    pub input_offsets: Vec<f64>,
    pub cost: f64,
    /// The best cost after each generation of the search, on the samples that it saw, and then
    /// that of any refinement.
    pub history: Vec<f64>,
    /// One for each sample of each recording. NaN where there is no measurement, or where the
    /// unknown past of a recording explains one.
    pub residuals: Vec<f64>,
    pub outliers: Vec<bool>,
    /// Of the parameters and then the offset. A search alone has none, and no summary.
    pub uncertainty: Option<Uncertainty>,
    pub summary: Option<SignalSummary>,
    /// Whether the inputs vary enough to tell the first block's parameters apart.
    pub is_excited: bool,
}

/// The search alone, on the data as it is: no rescaling, flagging, offset or initial state.
pub fn search_only(
    model: &Model,
    data: &[Recording],
    settings: &Settings,
    runtime: &Runtime,
) -> Result<Fit> {
    settings.check(data, 1)?;
    require_memory(data.iter().map(|recording| 2 * recording.len).sum())?;
    let outcome = settings.search(model, data, runtime)?;
    require_valid(model, &outcome.x)?;
    let mut residuals = Vec::new();
    for recording in data {
        let first = residuals.len();
        residuals.resize(first + recording.len, 0.0);
        evaluate(model, &outcome.x, &recording.inputs, &mut residuals[first..], runtime)?;
        residuals[first..].iter_mut().zip(&*recording.outputs).for_each(|(r, y)| *r = y - *r);
    }
    Ok(Fit {
        params: outcome.x,
        offset: 0.0,
        input_offsets: vec![0.0; model.inputs],
        cost: outcome.fun,
        history: outcome.history,
        outliers: vec![false; residuals.len()],
        residuals,
        uncertainty: None,
        summary: None,
        is_excited: true,
    })
}

pub struct Refined {
    pub solution: Vec<f64>,
    pub outliers: Vec<bool>,
    /// The combinations of parameters and offset that a rule or a bound holds fixed.
    pub constraints: Vec<Vec<f64>>,
    pub extents: Vec<Extent>,
    pub history: Vec<f64>,
}

impl Refined {
    /// `task` holds `data` about its operating point.
    pub fn report(self, task: &Task, data: &[Recording], settings: &Settings) -> Result<Fit> {
        let Self { solution, mut outliers, constraints, extents, mut history } = self;
        let (count, mut solver) = (task.system.n_params(), task.solver(&[]));
        let point = solver.at(solution)?;
        let weights = without(&task.observations.weights, &outliers);
        task.runtime.check()?;
        ensure!(
            all_finite(&point.params) && all_finite(&kept(&point.residuals, &weights)),
            "the parameters are too large or too small for floating point in these units: rescale u or y"
        );
        require_valid(task.system, &point.params[..count])?;
        let uncertainty = uncertainty(task, &point, &weights, &constraints, settings.cost)?;
        let summary = SignalSummary::new(solver.scale(&point), &extents);
        let (mut residuals, offset, mut weights) = (point.residuals, point.params[count], weights);
        task.runtime.check()?;
        for (t, y) in data.iter().flat_map(|recording| recording.outputs.iter()).enumerate() {
            // The fit saw a far outlier at a finite distance.
            residuals[t] += y - task.observations.values[t];
            // A sample from before the model's memory has filled is judged by a start from rest.
            if !task.observations.is_present(t) && !y.is_nan() {
                let is_off = residuals[t].abs() > THRESHOLD * summary.noise;
                if is_off && summary.is_plausible(y - offset) {
                    residuals[t] = f64::NAN;
                }
                outliers[t] = is_off && settings.reject_outliers && !residuals[t].is_nan();
                weights[t] = f64::from(!outliers[t] && !residuals[t].is_nan());
            }
        }
        task.runtime.check()?;
        let cost = settings.cost.value(&mut kept(&residuals, &weights), None, task.runtime)?;
        history.push(cost);
        Ok(Fit {
            params: point.params[..count].to_vec(),
            offset,
            input_offsets: vec![0.0; task.system.inputs],
            cost,
            history,
            residuals,
            outliers,
            uncertainty: Some(uncertainty),
            summary: Some(summary),
            is_excited: true,
        })
    }
}

fn require_valid(model: &Model, params: &[f64]) -> Result<()> {
    ensure!(
        model.check(params).is_ok(),
        "the knots of a PiecewiseLinear fell on one another: its input hardly varies, or the bounds \
         leave them no room"
    );
    Ok(())
}
