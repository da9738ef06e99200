//! A finished fit in the user's units.

use super::disturbed::{NoiseFound, Verdict};
use super::explore::Optimum;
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

#[derive(Clone)]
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
    pub is_steady: bool,
    /// A search alone has none.
    pub noise: Option<NoiseFound>,
    /// In standard units. None if the errors are white.
    pub(super) verdict: Option<Verdict>,
    /// The errors that were minimised, or NaN, and their scale.
    pub(super) innovations: Vec<f64>,
    pub(super) innovation_scale: f64,
}

impl Fit {
    /// Twice the log-likelihood that it gains over an `other`, on the samples that both judge. An
    /// outlier costs either the same.
    pub(super) fn lead_over(&self, other: &Self) -> f64 {
        let pairs = || {
            self.innovations
                .iter()
                .zip(&other.innovations)
                .filter(|(a, b)| !a.is_nan() && !b.is_nan())
        };
        let scales = [self, other].map(|fit| fit.innovation_scale);
        let square =
            |error: f64| (error / scales[0].min(scales[1])).powi(2).min(THRESHOLD * THRESHOLD);
        pairs().map(|(&own, &other)| square(other) - square(own)).sum()
    }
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
        is_steady: false,
        noise: None,
        verdict: None,
        innovations: Vec::new(),
        innovation_scale: 0.0,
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
    pub fn unfitted(Optimum { point, history }: Optimum) -> Self {
        let (outliers, constraints, extents) = Default::default();
        Self { solution: point.params, outliers, constraints, extents, history }
    }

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
        let (innovation_scale, mut point) = (solver.scale(&point), point);
        let present = point.residuals.iter().zip(&task.observations.weights);
        let innovations = Vec::from_iter(
            present.map(|(&error, &weight)| if weight > 0.0 { error } else { f64::NAN }),
        );
        let mut scale = innovation_scale;
        if task.is_disturbed() {
            let free_run = Task::new(
                task.system,
                task.recordings,
                Some(task.has_state),
                task.observations.resolution,
                task.runtime,
            );
            point = free_run.solver(&[]).at(point.params)?;
            scale = free_run.solver(&[]).scale(&point);
        }
        let summary = SignalSummary::new(scale, &extents);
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
            noise: Some(NoiseFound::white(summary.noise)),
            summary: Some(summary),
            is_steady: false,
            verdict: None,
            innovations,
            innovation_scale,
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
