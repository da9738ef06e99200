//! The measured values, and what they say about the noise before any fit.

use crate::data::{Observations, quantile, quantum, sample_of, sorted};
use crate::noise::outliers::{beyond_rounding, flag_along_curve};
use crate::simd::sort::{argsort, sort};
use crate::{Result, Runtime, ensure};

pub struct Response {
    /// The values are zero where they are missing.
    pub observations: Observations,
    /// The number of samples that are present, and of parameters that are free.
    pub count: usize,
    pub free: usize,
    /// The samples that are present, in the order of x. Empty unless x is one series.
    pub order: Vec<u32>,
    /// The values less their median.
    pub deviations: Vec<f64>,
    /// Their typical magnitude.
    pub size: f64,
}

impl Response {
    /// `y` is NaN where it is missing, and must give each free parameter a value.
    pub fn new(
        y: &[f64],
        x: Option<&[f64]>,
        bounds: &[(f64, f64)],
        runtime: &Runtime,
    ) -> Result<Self> {
        ensure!(x.is_none_or(|x| x.len() == y.len()), "x and y must have the same length");
        let mut observations = Observations::new(y.to_vec(), 1, 0.0);
        let (count, free) = (
            observations.present().count(),
            bounds.iter().filter(|(low, high)| low < high).count(),
        );
        let mut sample = sample_of(y, &observations.weights);
        ensure!(
            count >= free && !sample.is_empty(),
            "f has {free} parameters to fit, but y has only {count} values that are not NaN"
        );
        sort(&mut sample);
        let size = typical_size(&sample);
        let rescale = "to square: rescale y, or sigma if it is given";
        ensure!(size < 1e100, "y is about {size:.0e}, which is too large {rescale}");
        ensure!(size > 1e-100, "y is about {size:.0e}, which is too small {rescale}");

        let mut order = Vec::new();
        if let Some(x) = x {
            // Sorting takes no NaN, which x may be where y is.
            argsort(&Vec::from_iter(x.iter().map(|x| x.min(f64::MAX))), &mut order, runtime)?;
            order.retain(|&t| observations.is_present(t as usize));
        }
        let less = |shift: f64| {
            Vec::from_iter(
                y.iter().map(|y| if y.is_nan() { 0.0 } else { (y - shift).clamp(-1e120, 1e120) }),
            )
        };
        observations.values = less(0.0);
        observations.resolution = (1e-13 * size).max(0.5 * quantum(&sample));
        Ok(Self {
            observations,
            deviations: less(quantile(&sample, 0.5)),
            count,
            free,
            order,
            size,
        })
    }

    /// The size of a sample's residual, beyond rounding.
    pub fn excess(&self, t: usize, residual: f64) -> f64 {
        beyond_rounding(residual, self.observations.values[t])
    }

    pub fn flag(&self, residuals: &[f64], scale: f64, runtime: &Runtime) -> Result<Vec<bool>> {
        flag_along_curve(
            &self.observations,
            &self.order,
            residuals,
            scale,
            self.count - self.free,
            runtime,
        )
    }
}

/// The magnitude of the values that matter. A peak's tails are tiny, and a code for a lost
/// reading may be huge.
fn typical_size(values: &[f64]) -> f64 {
    let sizes = sorted(values.iter().filter(|&&value| value != 0.0).map(|value| value.abs()));
    sizes.last().map_or(1.0, |largest| sizes[sizes.len() * 6 / 10].max(1e-20 * largest.min(1e6)))
}
