//! What a loss and a cost have to provide.

use super::scores::Scores;
use crate::simd::LANES;
use crate::{Result, Runtime};

/// How many samples each error stands for, or `None` if each stands for one.
pub type Counts<'a> = Option<&'a [f64]>;

/// What a descent minimises.
pub trait Loss: Sync {
    /// Infinite if any error is not finite. `errors` may be overwritten.
    fn value(&self, errors: &mut [f64], counts: Counts, runtime: &Runtime) -> Result<f64>;

    /// Weights, for one sample each, whose least-squares gradient is this loss's. A typical error
    /// gets about 1. A loss that is blind to a constant first centres `errors`.
    fn weights(&self, errors: &mut [f64], counts: Counts, runtime: &Runtime) -> Result<Vec<f64>>;
}

/// A loss that users ask for by name.
pub trait Cost: Loss {
    fn name(&self) -> &'static str;

    /// The scale that turns the inverse of `J'J` into the covariance of this cost's estimate,
    /// from more than `fitted` errors.
    fn error_scale(&self, errors: Vec<f64>, fitted: usize, runtime: &Runtime) -> Result<f64>;

    /// The width, in deviations of the noise, of the pseudo-Huber loss that is most like it.
    fn smooth_width(&self) -> f64 {
        Scores::Wilcoxon.smooth_width()
    }

    /// The power of the errors' unit that the value carries.
    fn degree(&self) -> i32 {
        1
    }

    /// Whether it is meant to resist outliers. If not, fits look for none unless they are told to.
    fn is_robust(&self) -> bool {
        true
    }

    /// Whether it has no corners, so that a descent can find its minimum to the last digits.
    fn is_smooth(&self) -> bool {
        false
    }

    /// If the cost is blind to a constant, its form for a model that has no free one.
    fn anchored(&self) -> Option<&'static dyn Loss> {
        None
    }

    /// Whether this is the Wilcoxon norm, whose sort a search can often spare.
    fn is_wilcoxon_norm(&self) -> bool {
        false
    }

    /// The value for each of eight candidates, one in each lane. `rows` may be overwritten.
    fn of_lanes(&self, rows: &mut [[f64; LANES]], runtime: &Runtime) -> Result<[f64; LANES]> {
        let mut values = [0.0; LANES];
        for (lane, value) in values.iter_mut().enumerate() {
            *value =
                self.value(&mut Vec::from_iter(rows.iter().map(|row| row[lane])), None, runtime)?;
        }
        Ok(values)
    }
}

pub fn or_infinity(cost: f64) -> f64 {
    if cost.is_finite() { cost } else { f64::INFINITY }
}
