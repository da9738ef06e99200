//! Score functions: what each rank of a sorted error weighs in a rank-based norm.

use statrs::distribution::{ContinuousCDF, Normal};

/// The bent scores are linear in the rank over half of it, and flat over the rest.
#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Scores {
    Wilcoxon,
    /// The sign about the median: least absolute deviations.
    Sign,
    /// The quantiles of the normal distribution.
    Normal,
    Bent,
    BentRight,
    BentLeft,
}

impl Scores {
    /// The score function, up to a shift and a factor, and its slope. The sign has none.
    fn at(self, share: f64) -> (f64, f64) {
        let ramp = |from, to| (share.clamp(from, to), f64::from((from..to).contains(&share)));
        match self {
            Self::Wilcoxon => (share, 1.0),
            Self::Sign => (f64::from(share.total_cmp(&0.5) as i8), 0.0),
            Self::Normal => {
                let quantile = Normal::standard().inverse_cdf(share);
                (quantile, libm::exp(0.5 * quantile * quantile))
            }
            Self::Bent => ramp(0.25, 0.75),
            Self::BentRight => ramp(0.0, 0.5),
            Self::BentLeft => ramp(0.5, 1.0),
        }
    }

    /// The width, in deviations of normal noise, of the pseudo-Huber loss that is about as
    /// efficient there.
    pub fn smooth_width(self) -> f64 {
        match self {
            Self::Normal => 3.0,
            Self::Wilcoxon => 1.3,
            Self::Bent | Self::BentRight | Self::BentLeft => 0.7,
            Self::Sign => 0.25,
        }
    }

    /// The scores of `count > 1` ranks. They sum to zero, and their squares to `count + 1`.
    pub fn table(self, count: usize) -> Vec<f64> {
        let mut scores = Vec::from_iter(positions(count).map(|share| self.at(share).0));
        let mean = scores.iter().sum::<f64>() / count as f64;
        let squares: f64 = scores.iter().map(|score| (score - mean).powi(2)).sum();
        let gain = ((count + 1) as f64 / squares).sqrt();
        scores.iter_mut().for_each(|score| *score = (*score - mean) * gain);
        scores
    }

    /// The score function's slope at each rank, up to a factor. The sign has none.
    pub fn slopes(self, count: usize) -> Option<Vec<f64>> {
        (self != Self::Sign).then(|| positions(count).map(|share| self.at(share).1).collect())
    }
}

fn positions(count: usize) -> impl Iterator<Item = f64> {
    (0..count).map(move |rank| (rank + 1) as f64 / (count + 1) as f64)
}
