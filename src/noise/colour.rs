//! Correlation between the residuals of neighbouring samples.

use crate::data::{kept, spread};
use crate::linalg::{dot, from_reflections, product};
use crate::{Result, Runtime};

const MAX_ORDER: usize = 8;
/// No reflection coefficient comes nearer to 1, at which the variance would be infinite.
const MAX_REFLECTION: f64 = 0.995;
/// The standard errors by which the last reflection coefficient of a model differs from zero.
const SIGNIFICANT: f64 = 3.5;
/// A first correlation above `HARMFUL` spoils intervals, so `LIKELY` standard errors are enough.
const HARMFUL: f64 = 0.2;
const LIKELY: f64 = 2.0;
/// Filtered values have died away after this many samples at most.
const MAX_TAIL: usize = 1000;
/// The blocks in which a misfit is looked for, and the standard errors by which it must show.
const BLOCKS: [usize; 4] = [4, 16, 64, 256];
const MISFIT: f64 = 4.0;
/// The same for a pattern in the first three correlations. Their sum needs half as much again.
const PATTERN: f64 = 3.0;

/// The sum of the products of each value with that `lag` before it.
fn lagged_product(values: &[f64], lag: usize) -> f64 {
    dot(values, &values[lag.min(values.len())..])
}

/// The covariances at each lag of the residuals that have a weight, in units of `resolution`.
pub fn autocovariances(
    residuals: &[f64],
    weights: &[f64],
    resolution: f64,
    runtime: &Runtime,
) -> Result<Vec<f64>> {
    let mut values = kept(residuals, weights);
    values.iter_mut().for_each(|value| *value /= resolution);
    runtime.check()?;
    let values = spread(values, weights);
    let present = Vec::from_iter(weights.iter().map(|&weight| f64::from(weight > 0.0)));
    let at = |lag| {
        runtime.check()?;
        Ok(lagged_product(&values, lag) / lagged_product(&present, lag).max(1.0))
    };
    (0..=MAX_ORDER).map(at).collect()
}

/// The reflection coefficients for the `covariances` of some `samples`, by Levinson's recursion, up
/// to the last that is clearly not zero. White residuals have none, nor have those of rounding.
pub fn autoregression(covariances: &[f64], samples: f64) -> Vec<f64> {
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
    let is_likely = |k: &f64| -k > HARMFUL.max(LIKELY / samples.sqrt());
    let least = usize::from(reflections.first().is_some_and(is_likely));
    reflections.truncate(last.map_or(least, |last| last + 1));
    reflections
}

/// `values` through the filter that makes such noise from white noise of the same variance, and
/// then the tail in which the output dies away.
pub fn coloured(values: impl Iterator<Item = f64>, reflections: &[f64]) -> Vec<f64> {
    let innovation = reflections.iter().map(|k| 1.0 - k * k).product::<f64>();
    let mut poles = reflections.to_vec();
    from_reflections(&mut poles);
    let tail = std::iter::repeat_n(0.0, ((8.0 / innovation) as usize).min(MAX_TAIL));
    let mut output = Vec::from_iter(values.map(|value| value * innovation.sqrt()).chain(tail));
    for t in 0..output.len() {
        output[t] -= output[..t].iter().rev().zip(&poles).map(|(y, a)| y * a).sum::<f64>();
    }
    output
}

/// Whether errors in order keep to one side for longer than noise would, however uneven its size.
pub fn is_misfit(errors: &[f64]) -> bool {
    BLOCKS.into_iter().filter(|&block| 3 * block < errors.len()).any(|block| {
        // The products of all pairs in a block, and the variance of their sum under random signs.
        let (mut products, mut variance) = (0.0, 0.0);
        for errors in errors.chunks(block) {
            let (sum, squares) = (errors.iter().sum::<f64>(), dot(errors, errors));
            products += sum * sum - squares;
            variance += 2.0 * (squares * squares - errors.iter().map(|e| e.powi(4)).sum::<f64>());
        }
        products > MISFIT * variance.max(0.0).sqrt()
    })
}

/// Whether neighbours correlate by more than chance would have it.
pub fn has_pattern(mut errors: Vec<f64>) -> bool {
    let mean = errors.iter().sum::<f64>() / errors.len() as f64;
    errors.iter_mut().for_each(|error| *error -= mean);
    // Each sum is judged by its own terms, since the noise may be uneven.
    let squares = product(&errors, &errors);
    let scores =
        [1, 2, 3].map(|lag| lagged_product(&errors, lag) / lagged_product(&squares, lag).sqrt());
    scores.iter().sum::<f64>() > 1.5 * PATTERN || scores.iter().any(|score| score.abs() > PATTERN)
}
