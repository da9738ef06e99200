//! Guesses at the outliers, for starts to leave out.

use super::plant::Task;
use super::tuning::{LEAST_SPIKE, MEDIAN_REACH, SUSPICION};
use super::units::bulk;
use crate::data::{either, without};
use crate::noise::THRESHOLD;
use crate::noise::outliers::flag;
use crate::simd::sort::select;
use crate::solve::Problem;

/// The spikes together with all that is far from the usual level, and the spikes alone. Only the
/// input can tell a stuck sensor from a step response, so both guesses get a start.
pub fn first_suspects(task: &Task) -> Vec<Vec<bool>> {
    let observations = &task.observations;
    let mut jumps = Vec::with_capacity(observations.values.len());
    for recording in task.recordings {
        let present = Vec::from_iter(recording.outputs.iter().copied().filter(|y| !y.is_nan()));
        let mut medians = (0..present.len()).map(|t| {
            let near =
                &present[t.saturating_sub(MEDIAN_REACH)..present.len().min(t + MEDIAN_REACH + 1)];
            let mut window = [0.0; 2 * MEDIAN_REACH + 1];
            window[..near.len()].copy_from_slice(near);
            select(&mut window[..near.len()], near.len() / 2)
        });
        let jump = |y: &f64| if y.is_nan() { *y } else { y - medians.next().unwrap_or(0.0) };
        jumps.extend(recording.outputs.iter().map(jump));
    }
    // A sample that is its own running median says nothing of the noise.
    let (bulk, mut moving) = (bulk(observations), observations.clone());
    moving.weights =
        without(&moving.weights, &Vec::from_iter(jumps.iter().map(|&jump| jump == 0.0)));
    let scale = task.solver(&[]).problem.scale(&moving, &jumps, 0).max(LEAST_SPIKE * bulk.gain);
    let spikes = flag(&jumps, &observations.weights, SUSPICION * scale);
    let far = observations.values.iter().map(|&y| bulk.undo(y).abs() > THRESHOLD);
    let both = either(&spikes, &Vec::from_iter(far));
    if both == spikes { vec![spikes] } else { vec![both, spikes] }
}
