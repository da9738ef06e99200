//! Outliers by their size, and among samples in order.

use crate::data::{sample_of, without};
use crate::linalg::difference;
use crate::noise::scale::{self, THRESHOLD};
use crate::{PASS, Result, Runtime};

/// Within this many scales, a residual does no harm even if it jumps.
const HARMLESS: f64 = 3.0;
/// The number of samples over which the local scale adapts.
const MEMORY: f64 = 8.0;
/// Fewer steps than this cannot show a correlation.
const MIN_STEPS: usize = 30;
/// The mean magnitude of normal noise, in standard deviations.
const MEAN_MAGNITUDE: f64 = 0.8;

/// Marks the residuals that have a weight and are beyond [`THRESHOLD`] scales, or not finite.
pub fn flag(residuals: &[f64], weights: &[f64], scale: f64) -> Vec<bool> {
    let regular = |r: &f64| r.abs() <= THRESHOLD * scale;
    residuals.iter().zip(weights).map(|(r, &weight)| (weight > 0.0) & !regular(r)).collect()
}

/// [`flag`] for samples in time order, which spares a stretch that the model finds hard.
///
/// Errors of the model swell and fade, while outliers jump. So a large residual is regular if it
/// follows on from the regular ones before it, or from those after it, by a scale that follows too.
pub fn flag_series(
    residuals: &[f64],
    weights: &[f64],
    scale: f64,
    runtime: &Runtime,
) -> Result<Vec<bool>> {
    let mut outliers = flag(residuals, weights, scale * HARMLESS / THRESHOLD);
    runtime.check()?;
    let pairs = without(&without(&weights[1..], &outliers[1..]), &outliers);
    runtime.check()?;
    let mut steps = sample_of(&difference(&residuals[1..], residuals), &pairs);
    let roughness = if steps.len() < MIN_STEPS { 2.0 } else { scale::scale(&mut steps, 0) / scale };
    // A little short of the correlation, so that white noise gets none by chance.
    let correlation = (1.0 - 0.7 * roughness * roughness).clamp(0.0, 0.98);

    for is_forward in [true, false] {
        let (mut local, mut expected, mut uncertainty) = (scale, 0.0, 1.0);
        for step in 0..residuals.len() {
            if step % PASS == 0 {
                runtime.check()?;
            }
            let t = if is_forward { step } else { residuals.len() - 1 - step };
            expected *= correlation;
            uncertainty = 1.0 - correlation * correlation * (1.0 - uncertainty);
            let surprise = (residuals[t] - expected).abs() / f64::sqrt(uncertainty);
            if weights[t] > 0.0 && surprise <= THRESHOLD * local.max(scale) {
                outliers[t] = false;
                local += (surprise / MEAN_MAGNITUDE - local) / MEMORY;
                (expected, uncertainty) = (residuals[t], 0.0);
            }
        }
    }
    Ok(outliers)
}
