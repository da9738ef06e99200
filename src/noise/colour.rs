//! Correlation between the residuals of neighbouring samples.

use crate::data::{kept, spread};
use crate::linalg::{dot, from_reflections};
use crate::{Result, Runtime};

const MAX_ORDER: usize = 8;
/// No reflection coefficient comes nearer to 1, at which the variance would be infinite.
const MAX_REFLECTION: f64 = 0.995;
/// The standard errors by which the last reflection coefficient of a model differs from zero.
const SIGNIFICANT: f64 = 3.5;
/// The same for a pattern in the first three correlations, or in their sum.
const PATTERN: f64 = 3.0;

/// The sum of the products of each value with that `lag` before it.
fn lagged_product(values: &[f64], lag: usize) -> f64 {
    dot(values, &values[lag.min(values.len())..])
}

/// The reflection coefficients of the residuals that have a weight, by Levinson's recursion, up to
/// the last that is clearly not zero. White residuals have none, nor have those of rounding.
pub fn autoregression(
    residuals: &[f64],
    weights: &[f64],
    resolution: f64,
    runtime: &Runtime,
) -> Result<Vec<f64>> {
    let mut values = kept(residuals, weights);
    values.iter_mut().for_each(|value| *value /= resolution);
    runtime.check()?;
    let (samples, values) = (values.len() as f64, spread(values, weights));
    let present = Vec::from_iter(weights.iter().map(|&weight| f64::from(weight > 0.0)));
    let mut covariances = Vec::new();
    for lag in 0..=MAX_ORDER {
        runtime.check()?;
        covariances.push(lagged_product(&values, lag) / lagged_product(&present, lag).max(1.0));
    }
    let (mut reflections, mut innovation) = (Vec::new(), covariances[0]);
    for order in (1..=MAX_ORDER).take_while(|_| covariances[0] > 1.0) {
        let mut denominator = reflections.clone();
        from_reflections(&mut denominator);
        denominator.reverse();
        let reflection = -(covariances[order] + dot(&denominator, &covariances[1..])) / innovation;
        // Gaps can give covariances that no process has, and then later lags mean nothing.
        let is_sound = reflection.abs() < MAX_REFLECTION;
        if is_sound || order == 1 && !reflection.is_nan() {
            reflections.push(reflection.clamp(-MAX_REFLECTION, MAX_REFLECTION));
        }
        if !is_sound {
            break;
        }
        innovation *= 1.0 - reflection * reflection;
    }
    let last = reflections.iter().rposition(|k| k.abs() * samples.sqrt() > SIGNIFICANT);
    reflections.truncate(last.map_or(0, |last| last + 1));
    Ok(reflections)
}

/// Whether neighbours correlate by more than chance would have it.
pub fn has_pattern(mut errors: Vec<f64>) -> bool {
    let mean = errors.iter().sum::<f64>() / errors.len() as f64;
    errors.iter_mut().for_each(|error| *error -= mean);
    let gain = (errors.len() as f64).sqrt() / lagged_product(&errors, 0);
    let scores = [1, 2, 3].map(|lag| gain * lagged_product(&errors, lag));
    scores.iter().sum::<f64>() > PATTERN || scores.iter().any(|score| score.abs() > PATTERN)
}
