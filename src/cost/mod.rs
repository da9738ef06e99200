//! Costs: errors in, a number out.

pub mod rows;
pub mod scores;

mod scorer;
mod sums;
mod wilcoxon;

pub use scorer::{SCREENED, Scorer};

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
        Scorer::new(self, errors.len()).score(errors, f64::INFINITY)
    }

    /// Whether records of this length are scored sooner eight at a time than one by one.
    pub fn suits_lanes(self, len: usize) -> bool {
        len <= if self == Self::Wilcoxon { 512 } else { 64 }
    }

    /// A rough time, to decide on threads.
    pub fn nanos_per_error(self, len: usize) -> f64 {
        match self {
            Self::Wilcoxon if len <= 128 => 1.5,
            Self::Wilcoxon => 3.0,
            _ => 0.1,
        }
    }
}

#[cfg(test)]
mod tests;
