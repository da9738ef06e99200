//! What the refinement minimises, and the weights that turn each step into least squares.

use super::robust;
use crate::cost::Cost;
use crate::simd::sort::{argsort, median, sort};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    /// A cost as it stands. The Wilcoxon norm needs a free constant to keep the errors centred.
    Plain(Cost),
    /// The Wilcoxon norm of the errors and their negatives, which does see a constant.
    SignedRank,
    /// `log(1 + (e / width)^2)`. Far outliers hardly pull, even if they all lie on one side.
    Cauchy { width: f64 },
}

impl Loss {
    /// The Cauchy loss that keeps 95% efficiency under normal noise of this scale.
    pub fn cauchy(scale: f64) -> Self {
        Self::Cauchy { width: 2.385 * scale }
    }

    /// Infinite if any error is not finite. `errors` is overwritten.
    pub fn of(self, errors: &mut [f64]) -> f64 {
        let value = match self {
            Self::Plain(cost) => cost.of(errors),
            _ if !errors.iter().fold(true, |all, e| all & e.is_finite()) => f64::INFINITY,
            Self::SignedRank => {
                errors.iter_mut().for_each(|e| *e = e.abs());
                sort(errors);
                let ranked: f64 = errors.iter().enumerate().map(|(i, e)| (i + 1) as f64 * e).sum();
                ranked / (errors.len() + 1) as f64
            }
            Self::Cauchy { width } => {
                let inverse = 1.0 / width;
                let term = |e: &f64| 1.0 + (e * inverse).abs().min(1e18).powi(2);
                // One logarithm serves eight errors, whose product cannot overflow.
                errors.chunks(8).map(|chunk| chunk.iter().map(term).product::<f64>().ln()).sum()
            }
        };
        if value.is_nan() { f64::INFINITY } else { value }
    }

    /// Weights whose least-squares gradient is this loss's, at most about 1 for a typical error.
    /// Under the Wilcoxon norm, `errors` is first centred on its median.
    pub fn weigh(self, errors: &mut [f64], weights: &mut Vec<f64>) {
        weights.clear();
        match self {
            Self::Plain(Cost::Squared) => weights.resize(errors.len(), 1.0),
            Self::Cauchy { width } => {
                let inverse = 1.0 / width;
                weights.extend(errors.iter().map(|e| 1.0 / (1.0 + (e * inverse).powi(2))));
            }
            Self::Plain(Cost::Absolute) => {
                let typical = typical_magnitude(errors);
                weights.extend(errors.iter().map(|e| typical / e.abs().max(1e-4 * typical)));
            }
            Self::Plain(Cost::Wilcoxon) => {
                let centre = median(&mut errors.to_vec());
                errors.iter_mut().for_each(|e| *e -= centre);
                let middle = (errors.len() + 1) as f64 / 2.0;
                rank_weights(errors, middle, weights);
            }
            Self::SignedRank => {
                let magnitudes: Vec<f64> = errors.iter().map(|e| e.abs()).collect();
                rank_weights(&magnitudes, 0.0, weights);
            }
        }
    }
}

fn typical_magnitude(errors: &[f64]) -> f64 {
    let mut sample = robust::sample_of(errors, &vec![false; errors.len()]);
    sample.iter_mut().for_each(|e| *e = e.abs());
    let mean = sample.iter().sum::<f64>() / sample.len() as f64;
    let middle = median(&mut sample);
    if middle > 0.0 { middle } else { mean.max(f64::MIN_POSITIVE * 1e4) }
}

/// Each value's rank, counted from `zero_rank`, over the value itself.
fn rank_weights(values: &[f64], zero_rank: f64, weights: &mut Vec<f64>) {
    let mut order = Vec::new();
    argsort(values, &mut order);
    let unit = 2.0 * typical_magnitude(values) / (values.len() as f64 - zero_rank);
    weights.resize(values.len(), 0.0);
    for (rank, &index) in order.iter().enumerate() {
        let ratio = unit * ((rank + 1) as f64 - zero_rank) / values[index as usize];
        // Next to zero the ratio is noise, and a huge weight would pin the fit to that sample.
        weights[index as usize] = if ratio.is_nan() { 1.0 } else { ratio.abs().min(100.0) };
    }
}
