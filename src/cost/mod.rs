//! Costs: errors in, a number out.

pub mod scores;

use crate::simd::{LANES, sort::sort};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cost {
    /// The sorted errors, weighted by `sqrt(12) (i / (K + 1) - 1/2)`. Blind to a constant.
    Wilcoxon,
    /// The sum of squares.
    Squared,
    /// The sum of magnitudes.
    Absolute,
}

impl std::str::FromStr for Cost {
    type Err = crate::Error;

    fn from_str(name: &str) -> crate::Result<Self> {
        match name {
            "wilcoxon" => Ok(Self::Wilcoxon),
            "squared" => Ok(Self::Squared),
            "absolute" => Ok(Self::Absolute),
            _ => Err(crate::Error::Invalid(format!(
                "cost must be one of 'wilcoxon', 'squared', 'absolute'; got '{name}'"
            ))),
        }
    }
}

impl Cost {
    /// The cost of `errors`, which it may overwrite. Infinite if any error is not finite.
    pub fn of(self, errors: &mut [f64]) -> f64 {
        if !errors.iter().all(|e| e.is_finite()) {
            return f64::INFINITY;
        }
        match self {
            Self::Squared => errors.iter().map(|e| e * e).sum(),
            Self::Absolute => errors.iter().map(|e| e.abs()).sum(),
            Self::Wilcoxon => {
                sort(errors);
                let ranks = (errors.len() + 1) as f64;
                let score = |i: usize| 12f64.sqrt() * ((i + 1) as f64 / ranks - 0.5);
                errors.iter().enumerate().map(|(i, e)| score(i) * e).sum()
            }
        }
    }
}

/// Scores many error vectors of one length. One thread owns one.
pub struct Scorer {
    cost: Cost,
    len: usize,
}

impl Scorer {
    pub fn new(cost: Cost, len: usize) -> Self {
        Self { cost, len }
    }

    /// As [`Cost::of`], but may answer infinity when the cost is above `cutoff`.
    pub fn score(&mut self, errors: &mut [f64], _cutoff: f64) -> f64 {
        self.cost.of(errors)
    }

    /// Scores [`LANES`] candidates, whose errors are interleaved: `errors[t * LANES + lane]`.
    pub fn score_lanes(&mut self, errors: &mut [f64], cutoffs: [f64; LANES]) -> [f64; LANES] {
        std::array::from_fn(|lane| {
            let mut own: Vec<f64> = (0..self.len).map(|t| errors[t * LANES + lane]).collect();
            self.score(&mut own, cutoffs[lane])
        })
    }
}
