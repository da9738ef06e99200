//! Tied responses, which would otherwise pass for a perfect fit and make outliers of the rest.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::SplitMix64;

use super::order::sorted;

/// The step between the levels of counts or coarse readings, or zero if `sorted` are not such.
/// Most of them may tie, which does not make a flat line exact.
pub fn quantum(sorted: &[f64]) -> f64 {
    let gaps = || sorted.windows(2).map(|pair| pair[1] - pair[0]).filter(|&gap| gap > 0.0);
    let least = gaps().fold(f64::INFINITY, f64::min);
    let coarse = 4 * gaps().count() < 3 * sorted.len();
    let even = least == 1.0 || gaps().filter(|&gap| gap < 1.01 * least).count() >= 2;
    if coarse && even { least } else { 0.0 }
}

#[derive(Clone, Copy)]
pub struct Ties {
    /// The step that the responses are rounded to, or zero.
    pub step: f64,
    /// A value, such as zero or a sensor's limit, that a tenth or more of unrounded rows share.
    pub pile: Option<f64>,
    seed: u64,
}

impl Ties {
    /// `responses` are in order.
    pub fn of(responses: &[f64], seed: u64) -> Self {
        let runs = Vec::from_iter(responses.chunk_by(|a, b| a == b).filter(|run| run.len() > 1));
        let tied: usize = runs.iter().map(|run| run.len()).sum();
        let steps = sorted(runs.windows(2).map(|pair| pair[1][0] - pair[0][0]));
        let rounded = 4 * tied > 3 * responses.len() && !steps.is_empty();
        Self {
            step: if rounded { steps[(steps.len() - 1) / 2] } else { 0.0 },
            pile: (runs.iter().max_by_key(|run| run.len()))
                .filter(|run| !rounded && 10 * run.len() > responses.len().max(40))
                .map(|run| run[0]),
            seed,
        }
    }

    /// Noise that spreads a row's rounded response over its step.
    pub fn blur(&self, row: usize) -> f64 {
        let mut rng = SplitMix64::seed_from_u64(self.seed.wrapping_add(row as u64));
        self.step * (rng.random::<f64>() - 0.5)
    }
}
