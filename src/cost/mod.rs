//! Costs: errors in, a number out.

pub mod scores;

mod scorer;
mod sums;
mod wilcoxon;

pub use scorer::Scorer;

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
}

#[cfg(test)]
mod tests;
