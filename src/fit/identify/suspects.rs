//! Guesses at the outliers before there is any model.

use super::data::output_bulk;
use super::task::Task;
use crate::fit::refine::{Problem, either};
use crate::fit::robust::{self, THRESHOLD};
use crate::simd::sort::select;

/// Samples on each side in the running median.
const REACH: usize = 4;

/// The spikes together with all that is far from the usual level, and the spikes alone. Only the input
/// can tell a stuck sensor from a step response, so both guesses get a start.
pub fn first_suspects(task: &Task) -> Vec<Vec<bool>> {
    let mut jumps = Vec::with_capacity(task.measured.len());
    for recording in task.data {
        let present: Vec<f64> = recording.output.iter().copied().filter(|y| !y.is_nan()).collect();
        let mut medians = (0..present.len()).map(|t| {
            let near = &present[t.saturating_sub(REACH)..present.len().min(t + REACH + 1)];
            let mut window = [0.0; 2 * REACH + 1];
            window[..near.len()].copy_from_slice(near);
            select(&mut window[..near.len()], near.len() / 2)
        });
        let jump = |y: &f64| if y.is_nan() { *y } else { y - medians.next().unwrap_or(0.0) };
        jumps.extend(recording.output.iter().map(jump));
    }
    let (centre, spread) = output_bulk(task.data);
    // A smooth signal is often its own running median, and those zeros say nothing of the noise.
    let is_zero: Vec<bool> = jumps.iter().map(|&jump| jump == 0.0).collect();
    let scale = task.refiner(&[]).problem.scale(&jumps, &either(&task.missing, &is_zero), 0);
    let spikes = robust::flag(&jumps, &task.missing, 0.7 * scale.max(0.1 * spread));
    let far: Vec<bool> =
        task.measured.iter().map(|y| (y - centre).abs() > THRESHOLD * spread).collect();
    let both = either(&spikes, &far);
    if both == spikes { vec![spikes] } else { vec![both, spikes] }
}
