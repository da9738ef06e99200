//! The residuals along the curve, as a search sees them: with no model of the noise yet.

use super::response::Response;
use super::tuning::{CHANCE_RATIO, NEIGHBOURS};
use crate::noise::local_scales;
use crate::noise::outliers::{flag, spare_swells};

/// All in the response's order.
pub struct Series {
    /// Larger than the overall scale where neighbours plainly differ more.
    pub scales: Vec<f64>,
    /// The residuals in those scales.
    pub values: Vec<f64>,
    /// Those that are far out, unless in a swell.
    pub suspects: Vec<bool>,
}

impl Series {
    /// Unless it `is_robust`, the scale is even and none is a suspect.
    pub fn new(response: &Response, residuals: &[f64], scale: f64, is_robust: bool) -> Self {
        let at =
            |t: usize| response.excess(t, residuals[t]).min(1e100 * scale).copysign(residuals[t]);
        let mut values = Vec::from_iter(response.order.iter().map(|&t| at(t as usize)));
        let mut scales = vec![scale; values.len()];
        if is_robust && values.len() >= 2 * NEIGHBOURS {
            let local = local_scales(&values, NEIGHBOURS);
            scales
                .iter_mut()
                .zip(local)
                .for_each(|(own, local)| *own = own.max(local / CHANCE_RATIO));
        }
        values.iter_mut().zip(&scales).for_each(|(value, scale)| *value /= scale);
        // A scale from few residuals is often far too small.
        let doubt = 1.0 + 12.0 / ((response.count - response.free) as f64).max(1.0).powi(2);
        let mut suspects = flag(&values, &vec![f64::from(is_robust); values.len()], doubt);
        if suspects.contains(&true) {
            spare_swells(&values, &mut suspects, false);
        }
        Self { scales, values, suspects }
    }

    /// The weights of the samples in their own order, with zeros at the places that `is_out`.
    pub fn weights(response: &Response, is_out: impl Fn(usize) -> bool) -> Vec<f64> {
        let mut weights = vec![0.0; response.deviations.len()];
        for (at, &t) in response.order.iter().enumerate() {
            weights[t as usize] = f64::from(!is_out(at));
        }
        weights
    }

    pub fn regular(&self) -> impl Iterator<Item = f64> {
        self.values.iter().zip(&self.suspects).filter(|(_, is_out)| !**is_out).map(|(&z, _)| z)
    }
}
