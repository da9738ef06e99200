//! Score functions: what each rank of a sorted error weighs in a rank-based norm.

use std::f64::consts::{SQRT_2, TAU};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scores {
    /// Linear in the rank between two quantiles, and flat outside them.
    Linear { from: f64, to: f64 },
    /// The sign about the median: least absolute deviations.
    Sign,
    /// The quantiles of the normal distribution.
    Normal,
}

impl std::str::FromStr for Scores {
    type Err = crate::Error;

    fn from_str(name: &str) -> crate::Result<Self> {
        match name {
            "wilcoxon" => Ok(Self::WILCOXON),
            "sign" => Ok(Self::Sign),
            "normal" => Ok(Self::Normal),
            "bent" => Ok(Self::Linear { from: 0.25, to: 0.75 }),
            "bent_right" => Ok(Self::Linear { from: 0.0, to: 0.5 }),
            "bent_left" => Ok(Self::Linear { from: 0.5, to: 1.0 }),
            _ => Err(crate::Error::Invalid(format!("there are no scores called '{name}'"))),
        }
    }
}

impl Scores {
    pub const WILCOXON: Self = Self::Linear { from: 0.0, to: 1.0 };

    /// The scores of `count > 1` ranks. They sum to zero, and their squares to `count + 1`.
    pub fn table(self, count: usize) -> Vec<f64> {
        let mut scores: Vec<f64> = match self {
            Self::Linear { from, to } => positions(count).map(|u| u.clamp(from, to)).collect(),
            Self::Sign => positions(count).map(|u| f64::from((u.total_cmp(&0.5)) as i8)).collect(),
            Self::Normal => normal_quantiles(count),
        };
        let mean = scores.iter().sum::<f64>() / count as f64;
        let squares: f64 = scores.iter().map(|score| (score - mean).powi(2)).sum();
        let gain = ((count + 1) as f64 / squares).sqrt();
        scores.iter_mut().for_each(|score| *score = (*score - mean) * gain);
        scores
    }

    /// The score function's slope at each rank, up to a factor. The sign has none.
    pub fn slopes(self, count: usize) -> Option<Vec<f64>> {
        match self {
            Self::Linear { from, to } => {
                Some(positions(count).map(|u| f64::from((from..to).contains(&u))).collect())
            }
            Self::Sign => None,
            Self::Normal => {
                Some(normal_quantiles(count).iter().map(|z| libm::exp(0.5 * z * z)).collect())
            }
        }
    }
}

fn positions(count: usize) -> impl Iterator<Item = f64> {
    (0..count).map(move |rank| (rank + 1) as f64 / (count + 1) as f64)
}

/// Walks down from the median, with Halley's method from each quantile to the next.
fn normal_quantiles(count: usize) -> Vec<f64> {
    let mut quantiles = vec![0.0; count];
    let (mut z, mut step) = (0.0, 0.0);
    for rank in (0..count / 2).rev() {
        let (target, previous) = ((rank + 1) as f64 / (count + 1) as f64, z);
        z += step;
        loop {
            let excess = 0.5 * libm::erfc(-z / SQRT_2) - target;
            let newton = excess * TAU.sqrt() * libm::exp(0.5 * z * z);
            z -= newton / (1.0 + 0.5 * z * newton);
            // The error that remains is about the cube of the step.
            if newton.abs() < 1e-5 {
                break;
            }
        }
        step = z - previous;
        (quantiles[rank], quantiles[count - 1 - rank]) = (z, -z);
    }
    quantiles
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn normal_quantiles_invert_the_distribution() {
        for count in [2, 3, 10, 1001, 100_000] {
            for (z, u) in normal_quantiles(count).iter().zip(positions(count)) {
                assert!((0.5 * libm::erfc(-z / SQRT_2) / u - 1.0).abs() < 1e-12);
            }
        }
    }
}
