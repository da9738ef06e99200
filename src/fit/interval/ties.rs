//! Tied responses, which would otherwise pass for a perfect fit and make outliers of the rest.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::SplitMix64;

use super::units::{Unit, sorted};

#[derive(Clone, Copy)]
pub struct Ties {
    /// The step that the responses are rounded to, in standard units, or zero.
    pub step: f64,
    /// A value, such as zero or a sensor's limit, that a tenth or more of unrounded rows share.
    pub pile: Option<f64>,
    seed: u64,
}

impl Ties {
    /// `responses` are in order.
    pub fn of(responses: &[f64], unit: Unit, seed: u64) -> Self {
        let runs: Vec<&[f64]> =
            responses.chunk_by(|a, b| a == b).filter(|run| run.len() > 1).collect();
        let tied: usize = runs.iter().map(|run| run.len()).sum();
        let steps =
            runs.windows(2).map(|pair| unit.standard(pair[1][0]) - unit.standard(pair[0][0]));
        let steps = sorted(steps);
        let rounded = 4 * tied > 3 * responses.len() && !steps.is_empty();
        Self {
            step: if rounded { steps[(steps.len() - 1) / 2] } else { 0.0 },
            pile: (runs.iter().max_by_key(|run| run.len()))
                .filter(|run| !rounded && 10 * run.len() > responses.len().max(40))
                .map(|run| unit.standard(run[0])),
            seed,
        }
    }

    /// Noise that spreads a row's rounded response over its step.
    pub fn blur(&self, row: usize) -> f64 {
        let mut rng = SplitMix64::seed_from_u64(self.seed.wrapping_add(row as u64));
        self.step * (rng.random::<f64>() - 0.5)
    }
}
