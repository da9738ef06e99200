//! Signs, beside its held-out error, that a fit would not carry over to a new recording.

use super::data::{Recording, Tally};
use super::pipeline::Found;
use super::state::{HEAD, with_states};
use super::task::Task;
use crate::Result;
use crate::fit::refine::Point;

/// The response from rest to each recording's inputs, reversed and scaled, once that has settled.
fn response(task: &Task, point: &Point, gain: f64) -> Result<Vec<f64>> {
    let reversed = |recording: &Recording| Recording {
        inputs: recording
            .channels()
            .flat_map(|input| input.iter().rev().map(|u| gain * u))
            .collect(),
        output: vec![0.0; recording.len()].into(),
    };
    let data: Vec<Recording> = task.data.iter().map(reversed).collect();
    let stressed = Task::with_state(task.model, &data, task.resolution, task.runtime, false);
    let residuals = stressed.refiner(&[]).at(point.params.clone())?.residuals;
    let is_settled =
        data.iter().flat_map(|recording| (0..recording.len()).map(|t| t >= recording.len() / 8));
    Ok(residuals.iter().zip(is_settled).filter(|(_, settled)| *settled).map(|(r, _)| -r).collect())
}

/// Whether the output stays near the fitted range when the inputs are larger or smaller.
pub fn stays_bounded(task: &Task, point: &Point) -> Result<bool> {
    let model = task.model;
    let output = model.last().signal..model.n_signals();
    let usual = task.refiner(&[]).problem.extents(&point.params, output)?[0];
    let (offset, margin) = (point.params[model.n_params()], usual.high - usual.low);
    let allowed = offset + usual.low - margin..=offset + usual.high + margin;
    let responses = [response(task, point, 1.15)?, response(task, point, 0.5)?];
    Ok(responses.iter().flatten().all(|y| allowed.contains(y)))
}

/// The median, over some refits, of the variance of a refit's departure from `point` on new input.
pub fn disagreement(task: &Task, point: &Point, refits: &[Point]) -> Result<f64> {
    let own = response(task, point, 1.0)?;
    let variance = |refit: &Point| {
        let gaps: Vec<f64> =
            response(task, refit, 1.0)?.iter().zip(&own).map(|(a, b)| a - b).collect();
        let mut tally = Tally::EMPTY;
        tally.add(&gaps);
        Ok(if gaps.iter().all(|gap| gap.is_finite()) {
            tally.extent().deviation.powi(2)
        } else {
            f64::MAX
        })
    };
    Ok(crate::simd::sort::median(&mut refits.iter().map(variance).collect::<Result<Vec<_>>>()?))
}

/// The mean square by which the output changes if only each recording's first samples set its state.
///
/// A mode that never dies out can follow a drift through the state alone, which predicts nothing.
pub fn reliance_on_state(task: &Task, point: &Point, found: &Found) -> Result<f64> {
    if task.states_each() == 0 || task.measured.len() < 3 * HEAD * task.data.len() {
        return Ok(0.0);
    }
    let restarted = task.refiner(&[]).at(with_states(task, &found.fixed, &found.experience)?)?;
    let is_late = task
        .data
        .iter()
        .flat_map(|r| (0..r.len()).map(|t| t >= task.model.last().known_from + HEAD));
    let gaps = restarted.residuals.iter().zip(&point.residuals).map(|(a, b)| a - b);
    let squares =
        gaps.zip(is_late).zip(&task.missing).filter(|((_, late), missing)| *late && !**missing);
    let sum: f64 = squares.map(|((gap, _), _)| gap * gap).sum();
    Ok(if sum.is_nan() { f64::MAX } else { sum / task.measured.len() as f64 })
}
