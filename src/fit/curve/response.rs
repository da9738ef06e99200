//! The measured values, and what they say about the noise before any fit.

use crate::fit::robust;
use crate::simd::sort::{argsort, median, sort};
use crate::{Result, ensure};

/// A residual below this share of its own sample is rounding.
const ROUNDING: f64 = 1e-10;

pub struct Response {
    /// Zero where it is missing.
    pub y: Vec<f64>,
    pub missing: Vec<bool>,
    /// The number of samples that are present.
    pub count: usize,
    /// That number less the number of free parameters.
    freedom: usize,
    /// The samples that are present, in the order of x. Empty unless x is one series.
    pub order: Vec<u32>,
    /// `y` less its median.
    pub deviations: Vec<f64>,
    /// The typical magnitude of `y`.
    pub size: f64,
    /// The least that the scale of the noise can be.
    pub resolution: f64,
}

impl Response {
    /// `y` is NaN where it is missing, and must give `free` parameters a value each.
    pub fn new(y: &[f64], x: Option<&[f64]>, free: usize) -> Result<Self> {
        ensure!(x.is_none_or(|x| x.len() == y.len()), "x and y must have the same length");
        let missing: Vec<bool> = y.iter().map(|value| value.is_nan()).collect();
        let count = missing.iter().filter(|&&missing| !missing).count();
        let mut sample = robust::sample_of(y, &missing);
        ensure!(
            count >= free && !sample.is_empty(),
            "f has {free} parameters to fit, but y has only {count} values that are not NaN"
        );
        let center = median(&mut sample);
        let step = robust::quantum(&mut sample);
        let size = typical_size(sample);
        ensure!(size < 1e100, "y is about {size:.0e}, which is too large to square: rescale it");
        ensure!(size > 1e-100, "y is about {size:.0e}, which is too small to square: rescale it");

        let mut order = Vec::new();
        if let Some(x) = x {
            // Sorting takes no NaN, which x may be where y is.
            argsort(&Vec::from_iter(x.iter().map(|x| x.min(f64::MAX))), &mut order);
            order.retain(|&t| !missing[t as usize]);
        }
        let less = |shift: f64| {
            Vec::from_iter(
                y.iter().map(|y| if y.is_nan() { 0.0 } else { (y - shift).clamp(-1e120, 1e120) }),
            )
        };
        let resolution = (1e-13 * size).max(0.5 * step);
        Ok(Self {
            y: less(0.0),
            deviations: less(center),
            missing,
            count,
            freedom: count - free,
            order,
            size,
            resolution,
        })
    }

    /// The size of a sample's residual, beyond rounding.
    pub fn excess(&self, t: usize, residual: f64) -> f64 {
        (residual.abs() - ROUNDING * self.y[t].abs()).max(0.0)
    }

    /// Marks the outliers. Noise often grows with the signal, and a formula may fit one stretch
    /// less well, so a residual must also stand out from its neighbours along x, or else along
    /// the fitted values.
    pub fn flag(&self, residuals: &[f64], scale: f64) -> Vec<bool> {
        // A scale from few residuals is often far too small.
        let scale = scale * (1.0 + 12.0 / (self.freedom as f64).max(1.0).powi(2));
        let mut by_fit = Vec::new();
        if self.order.is_empty() {
            let fitted = self.y.iter().zip(residuals).map(|(y, e)| (y - e).min(f64::MAX));
            argsort(&Vec::from_iter(fitted), &mut by_fit);
            by_fit.retain(|&t| !self.missing[t as usize]);
        }
        let order = if self.order.is_empty() { &by_fit } else { &self.order };
        let growth = self.noise_growth(residuals, scale);
        let relative = |&t: &u32| {
            let (t, residual) = (t as usize, residuals[t as usize]);
            self.excess(t, residual) / (growth * (self.y[t] - residual).abs()).max(1.0).sqrt()
        };
        let series: Vec<f64> = order.iter().map(relative).collect();
        let mut outliers = vec![false; residuals.len()];
        let flags = robust::flag_series(&series, &vec![false; series.len()], scale);
        order.iter().zip(flags).for_each(|(&t, flag)| outliers[t as usize] = flag);
        outliers
    }

    /// The variance for each unit of signal, relative to `scale` squared, if the top of the curve
    /// is plainly noisier than the rest, as with counts. Zero otherwise.
    fn noise_growth(&self, residuals: &[f64], scale: f64) -> f64 {
        let present = || (0..self.y.len()).filter(|&t| !self.missing[t]);
        let signal = |t: usize| (self.y[t] - residuals[t]).abs();
        let floor = 0.15 * present().map(signal).fold(0.0, f64::max);
        let top: Vec<usize> = present().filter(|&t| signal(t) > floor).collect();
        let above = top.iter().filter(|&&t| residuals[t] > 0.0).count();
        // Errors that all lie on one side are a burst of outliers, and not noise.
        if top.len() < 6
            || 2 * top.len() > self.count
            || 4 * above.min(top.len() - above) < top.len()
        {
            return 0.0;
        }
        let typical =
            |of: &dyn Fn(usize) -> f64| median(&mut Vec::from_iter(top.iter().map(|&t| of(t))));
        let sigma = typical(&|t| self.excess(t, residuals[t])) / robust::MEDIAN_MAGNITUDE;
        let level = typical(&signal);
        if sigma > 2.5 * scale && sigma < 0.3 * level {
            (sigma / scale).powi(2) / level
        } else {
            0.0
        }
    }
}

/// The magnitude of the values that matter. A peak's tails are tiny, and a code for a lost
/// reading may be huge.
fn typical_size(mut values: Vec<f64>) -> f64 {
    values.retain(|&value| value != 0.0);
    values.iter_mut().for_each(|value| *value = value.abs());
    sort(&mut values);
    values.last().map_or(1.0, |largest| values[values.len() * 6 / 10].max(1e-20 * largest.min(1e6)))
}
