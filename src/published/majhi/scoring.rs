//! Scores rows of errors under any cost, with the short cuts that the Wilcoxon norm allows.

use crate::cost::Cost;
use crate::cost::wilcoxon::Scorer;
use crate::{Result, Runtime};

/// Whether records of this length are scored sooner eight at a time than one by one.
pub fn suits_lanes(cost: &dyn Cost, len: usize) -> bool {
    if cost.is_wilcoxon_norm() { Scorer::suits_lanes(len) } else { len <= 64 }
}

/// A rough time, to decide on threads.
pub fn nanos_per_error(cost: &dyn Cost, len: usize) -> f64 {
    if cost.is_wilcoxon_norm() { Scorer::nanos_per_error(len) } else { 0.1 }
}

/// Scores one row of `errors` for each of `scores`, from the start of that row.
pub fn score_rows(
    cost: &dyn Cost,
    scorer: &mut Scorer,
    errors: &mut [f64],
    cutoffs: &[f64],
    scores: &mut [f64],
    runtime: &Runtime,
) -> Result<()> {
    for ((row, &cutoff), score) in
        errors.chunks_mut(errors.len() / scores.len()).zip(cutoffs).zip(scores)
    {
        let row = &mut row[..scorer.len];
        *score = match cost.is_wilcoxon_norm() {
            true => scorer.score(row, cutoff, runtime)?,
            false => cost.value(row, None, runtime)?,
        };
    }
    Ok(())
}
