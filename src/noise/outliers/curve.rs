//! Outliers about a curve, whose noise may grow with its height.

use super::series::flag_series;
use crate::data::{MEDIAN_MAGNITUDE, Observations};
use crate::simd::sort::{argsort, median};
use crate::{Result, Runtime};

/// A residual below this share of its own sample is rounding.
const ROUNDING: f64 = 1e-10;
/// The top of a curve is above this share of its height, and needs this many samples to be judged.
const TOP: f64 = 0.15;
const MIN_TOP_SAMPLES: usize = 6;
/// The top is plainly noisier from this many scales on.
const NOISIER: f64 = 2.5;
/// Errors above this share of the signal are a misfit, not noise.
const MAX_RELATIVE_NOISE: f64 = 0.3;

/// The size of a residual, less what the rounding of its sample explains.
pub fn beyond_rounding(residual: f64, y: f64) -> f64 {
    (residual.abs() - ROUNDING * y.abs()).max(0.0)
}

/// Marks the residuals that stand out from their neighbours in `order`, which lists the samples
/// that are present, or if that is empty from their neighbours by fitted value.
pub fn flag_along_curve(
    observations: &Observations,
    order: &[u32],
    residuals: &[f64],
    scale: f64,
    freedom: usize,
    runtime: &Runtime,
) -> Result<Vec<bool>> {
    let y = &observations.values;
    // A scale from few residuals is often far too small.
    let scale = scale * (1.0 + 12.0 / (freedom as f64).max(1.0).powi(2));
    let mut by_fit = Vec::new();
    if order.is_empty() {
        let fitted = y.iter().zip(residuals).map(|(y, e)| (y - e).min(f64::MAX));
        argsort(&Vec::from_iter(fitted), &mut by_fit, runtime)?;
        by_fit.retain(|&t| observations.is_present(t as usize));
    }
    let order = if order.is_empty() { &by_fit } else { order };
    let growth = noise_growth(observations, residuals, scale);
    let relative = |&t: &u32| {
        let (y, residual) = (y[t as usize], residuals[t as usize]);
        beyond_rounding(residual, y) / (growth * (y - residual).abs()).max(1.0).sqrt()
    };
    let series = Vec::from_iter(order.iter().map(relative));
    let mut outliers = vec![false; residuals.len()];
    let flags = flag_series(&series, &vec![1.0; series.len()], scale, runtime)?;
    order.iter().zip(flags).for_each(|(&t, flag)| outliers[t as usize] = flag);
    Ok(outliers)
}

/// The variance for each unit of signal, relative to `scale` squared, if the top of the curve
/// is plainly noisier than the rest, as with counts. Zero otherwise.
fn noise_growth(observations: &Observations, residuals: &[f64], scale: f64) -> f64 {
    let (y, present) = (&observations.values, observations.present());
    let signal = |t: usize| (y[t] - residuals[t]).abs();
    let floor = TOP * present.clone().map(signal).fold(0.0, f64::max);
    let top = Vec::from_iter(present.clone().filter(|&t| signal(t) > floor));
    let above = top.iter().filter(|&&t| residuals[t] > 0.0).count();
    // Errors that all lie on one side are a burst of outliers, and not noise.
    let is_burst = 4 * above.min(top.len() - above) < top.len();
    if top.len() < MIN_TOP_SAMPLES || 2 * top.len() > present.count() || is_burst {
        return 0.0;
    }
    let typical =
        |of: &dyn Fn(usize) -> f64| median(&mut Vec::from_iter(top.iter().map(|&t| of(t))));
    let sigma = typical(&|t| beyond_rounding(residuals[t], y[t])) / MEDIAN_MAGNITUDE;
    let level = typical(&signal);
    let grows = sigma > NOISIER * scale && sigma < MAX_RELATIVE_NOISE * level;
    if grows { (sigma / scale).powi(2) / level } else { 0.0 }
}
