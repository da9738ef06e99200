//! The measured values, and what they say before any fit.

use super::axis::{Grid, order_of};
use super::tuning::ENOUGH_TO_JUDGE;
use crate::data::{Affine, Observations, Ties, picked, quantile, sample_of, sorted};
use crate::noise::{Evidence, Law, Source, beyond_rounding};
use crate::simd::sort::{median, sort};
use crate::{Result, Runtime, ensure};

/// Samples as the user gave them.
#[derive(Clone)]
pub struct Samples {
    /// NaN where it is missing. Complex values have all their real parts first.
    pub y: Vec<f64>,
    pub is_complex: bool,
    pub sigma: Option<Vec<f64>>,
    /// Those columns of x that are numbers. They suggest scales, neighbours and starts.
    pub predictors: Vec<Vec<f64>>,
}

impl Samples {
    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            y: picked(&self.y, rows),
            is_complex: false,
            sigma: self.sigma.as_ref().map(|sigma| picked(sigma, rows)),
            predictors: self.predictors.iter().map(|x| picked(x, rows)).collect(),
        }
    }
}

pub struct Response {
    pub samples: Samples,
    /// `y` over any `sigma`, and zero where it is missing.
    pub observations: Observations,
    pub ties: Ties,
    /// The number of samples that are present, and of parameters that are free.
    pub count: usize,
    pub free: usize,
    /// The samples that are present, with neighbours in x together.
    pub order: Vec<u32>,
    /// If there is one predictor, and it varies.
    pub grid: Option<Grid>,
    /// The values less their median.
    pub deviations: Vec<f64>,
    /// Their typical magnitude.
    pub size: f64,
}

impl Response {
    /// The samples must give each free parameter a value.
    pub fn new(samples: Samples, bounds: &[(f64, f64)], runtime: &Runtime) -> Result<Self> {
        let Samples { y, sigma, predictors, is_complex } = &samples;
        ensure!(
            predictors.iter().chain(sigma).all(|x| x.len() == y.len()),
            "x, y and sigma must have the same length"
        );
        let mut values = y.clone();
        values.iter_mut().zip(sigma.iter().flatten()).for_each(|(y, sigma)| *y /= sigma);
        let mut observations = Observations::new(values, 1, 0.0);
        let Observations { values, weights, .. } = &mut observations;
        let count = weights.iter().filter(|&&weight| weight > 0.0).count();
        let free = bounds.iter().filter(|(low, high)| low < high).count();
        let mut sample = sample_of(values, weights);
        ensure!(
            count >= free && !sample.is_empty(),
            "f has {free} parameters to fit, but y has only {count} values that are not NaN"
        );
        runtime.check()?;
        sort(&mut sample);
        let size = typical_size(&sample);
        let rescale = "to square: rescale y, or sigma if it is given";
        ensure!(size < 1e100, "y is about {size:.0e}, which is too large {rescale}");
        ensure!(size > 1e-100, "y is about {size:.0e}, which is too small {rescale}");

        let (ties, order) =
            (Ties::among(y, weights), order_of(predictors, *is_complex, weights, runtime)?);
        let grid = match &predictors[..] {
            [x] => Grid::of(x, &order[..order.len() >> usize::from(*is_complex)]),
            _ => None,
        };
        runtime.check()?;
        let less = |shift: f64| {
            let less = |y: &f64| if y.is_nan() { 0.0 } else { (y - shift).clamp(-1e120, 1e120) };
            Vec::from_iter(values.iter().map(less))
        };
        let deviations = less(quantile(&sample, 0.5));
        let typical = sigma.as_ref().map_or(1.0, |sigma| median(&mut sample_of(sigma, weights)));
        *values = less(0.0);
        observations.resolution = (1e-13 * size).max(0.5 * ties.step / typical);
        Ok(Self { samples, observations, ties, count, free, order, grid, deviations, size })
    }

    pub fn evidence(&self, law: Law) -> Evidence<'_> {
        let Samples { y, sigma, predictors, is_complex } = &self.samples;
        Evidence {
            responses: y,
            ties: self.ties,
            unit: Affine {
                gain: 1.0,
                shift: median(&mut sample_of(y, &self.observations.weights)),
            },
            sigma: sigma.as_deref(),
            is_complex: *is_complex,
            weights: &self.observations.weights,
            predictors: predictors.iter().map(|values| Source { values, origin: 0.0 }).collect(),
            order: &self.order,
            law,
            fitted: self.free,
        }
    }

    /// Whether residuals can show that they hold no pattern.
    pub fn is_judged(&self) -> bool {
        self.count >= ENOUGH_TO_JUDGE && self.grid.is_some()
    }

    /// The size of a sample's residual, beyond rounding.
    pub fn excess(&self, t: usize, residual: f64) -> f64 {
        beyond_rounding(residual, self.observations.values[t].abs().min(self.deviations[t].abs()))
    }
}

/// The magnitude of the values that matter. A peak's tails are tiny, and a code for a lost
/// reading may be huge.
fn typical_size(values: &[f64]) -> f64 {
    let sizes = sorted(values.iter().filter(|&&value| value != 0.0).map(|value| value.abs()));
    sizes.last().map_or(1.0, |largest| sizes[sizes.len() * 6 / 10].max(1e-20 * largest.min(1e6)))
}
