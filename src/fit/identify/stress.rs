//! Signs, beside its held-out error, that a fit would not carry over to a new recording.

use super::plant::Task;
use super::state::{SignalSummary, with_states};
use super::tuning::{HEAD, STRESS_GAINS};
use crate::Result;
use crate::data::{Extent, kept, without};
use crate::linalg::{difference, dot};
use crate::model::{System, evaluate};
use crate::simd::all_finite;
use crate::simd::sort::median;
use crate::solve::Point;

/// The response from rest to each recording's inputs, reversed and scaled, once that has settled.
fn response(task: &Task, point: &Point, gain: f64) -> Result<Vec<f64>> {
    let (model, mut settled) = (task.system, Vec::new());
    for recording in task.recordings {
        let inputs = recording.each_input().flat_map(|input| input.iter().rev().map(|u| gain * u));
        let (params, mut outputs) = (&point.params[..model.n_params()], vec![0.0; recording.len]);
        evaluate(model, params, &Vec::from_iter(inputs), &mut outputs, task.runtime)?;
        settled.extend(&outputs[recording.len / 8..]);
    }
    Ok(settled)
}

/// Whether the output stays near the fitted range when the inputs are larger or smaller.
pub fn stays_bounded(task: &Task, point: &Point, summary: &SignalSummary) -> Result<bool> {
    let (low, high) = summary.ranges[task.system.last().signal];
    let [larger, smaller] = STRESS_GAINS.map(|gain| response(task, point, gain));
    Ok(larger?.iter().chain(&smaller?).all(|y| (2.0 * low - high..=2.0 * high - low).contains(y)))
}

/// The median, over some refits, of the variance of a refit's departure from `point` on new input.
pub fn disagreement(task: &Task, point: &Point, refits: &[Point]) -> Result<f64> {
    let own = response(task, point, 1.0)?;
    let variance = |refit: &Point| {
        let gaps = difference(&response(task, refit, 1.0)?, &own);
        Ok(if all_finite(&gaps) { Extent::of(&gaps).deviation.powi(2) } else { f64::MAX })
    };
    Ok(median(&mut refits.iter().map(variance).collect::<Result<Vec<_>>>()?))
}

/// The mean square by which the output changes if only each recording's first samples set its state.
///
/// A mode that never dies out can follow a drift through the state alone, which predicts nothing.
pub fn reliance_on_state(task: &Task, point: &Point, summary: &SignalSummary) -> Result<f64> {
    let samples = task.observations.samples();
    if task.states_each() == 0 || samples < 3 * HEAD * task.recordings.len() {
        return Ok(0.0);
    }
    let restarted = task.solver(&[]).at(with_states(task, &point.params, summary)?)?;
    let is_early =
        task.recordings.iter().flat_map(|r| (0..r.len).map(|t| t < task.system.lead_in() + HEAD));
    let late = without(&task.observations.weights, &Vec::from_iter(is_early));
    let gaps = kept(&difference(&restarted.residuals, &point.residuals), &late);
    Ok(if all_finite(&gaps) { dot(&gaps, &gaps) / samples as f64 } else { f64::MAX })
}
