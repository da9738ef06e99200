//! A sharp peak on a long tail makes a dip too. Where a fit is all but exact on some rows, the
//! others must not pass for outliers.

use crate::data::{median_magnitude, quantile, sorted};

/// The ninth decile of the distances over their median: 1.8 if they are uniform, 2.4 for a normal
/// tail and 3.3 for an exponential one. Chance adds about the second over the root of their count.
const DECAYING: [f64; 2] = [2.6, 0.7];
/// In interquartile ranges of the responses: the most for the median distance, and for any.
const ORDINARY: [f64; 2] = [1.5, 8.0];
const MIN_ROWS: usize = 8;

/// How far a tail reaches, if the flagged rows of one side are one: they crowd towards the fit, as
/// `residuals` and as standard `errors`, and most are no larger than the `spread` of the responses.
pub fn heavy_tail(residuals: &[f64], errors: &[f64], spread: f64) -> Option<f64> {
    let reach = ORDINARY[1] * spread;
    let decays = |values: &&[f64]| {
        let near = values.iter().zip(residuals).filter(|(_, residual)| residual.abs() <= reach);
        let near = sorted(near.map(|(value, _)| value.abs()));
        let least = crate::fit::band::knob("DEC", DECAYING[0])
            * (1.0 + DECAYING[1] / (near.len() as f64).sqrt());
        let past_first = |share| quantile(&near, share) - quantile(&near, 0.05);
        near.len() >= MIN_ROWS && past_first(0.9) > least * past_first(0.5)
    };
    let is_ordinary = median_magnitude(residuals.to_vec()) <= ORDINARY[0] * spread;
    (is_ordinary && [residuals, errors].iter().all(decays)).then_some(reach)
}
