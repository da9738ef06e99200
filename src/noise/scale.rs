//! Scales of residuals that hold while up to half of them are outliers.

use crate::cost::Bisquare;
use crate::data::{MEDIAN_MAGNITUDE, Observations, sample_of};
use crate::linalg::difference;
use crate::simd::sort::{median, select};

/// A residual beyond this many scales is an outlier.
pub const THRESHOLD: f64 = 4.0;
/// A third of the differences of normal noise are smaller than this many deviations.
const THIRD_OF_DIFFERENCES: f64 = 0.609;
/// Fewer active samples than this have no scale of their own.
const MIN_ACTIVE: usize = 60;

/// The standard deviation of the regular residuals about zero, even if half are outliers.
///
/// It starts from the smallest quarter, and widens to the median of what lies within
/// [`THRESHOLD`] scales until that settles. A fit can zero `fitted` residuals, so the smallest
/// `fitted` do not count. `residuals` is overwritten.
pub fn scale(residuals: &mut [f64], fitted: usize) -> f64 {
    if residuals.is_empty() {
        return 0.0;
    }
    residuals.iter_mut().for_each(|r| *r = r.abs());
    let fitted = fitted.min(residuals.len() / 2);
    let free = residuals.len() - fitted;
    // A quarter of a small sample is too often tiny by chance.
    let mut rank = fitted + (free / 4).max((free / 2).min(8));
    let mut magnitude = select(residuals, rank);
    loop {
        let reach = magnitude * (THRESHOLD / MEDIAN_MAGNITUDE);
        let within = residuals.iter().filter(|&&r| r <= reach).count();
        // A tight minority, such as a stuck sensor's samples, is not the bulk.
        let bulk = fitted + free * 2 / 5;
        let middle = if within < bulk { bulk } else { (fitted + within) / 2 };
        if middle <= rank + rank / 256 {
            return magnitude / MEDIAN_MAGNITUDE;
        }
        magnitude = select(&mut residuals[rank..], middle - rank);
        rank = middle;
    }
}

/// The centre and [`scale`] of the bulk of `values`, which is overwritten.
pub fn location_and_scale(values: &mut [f64]) -> (f64, f64) {
    if values.is_empty() {
        return (0.0, 0.0);
    }
    let mut centre = median(values);
    let mut work = Vec::with_capacity(values.len());
    let mut spread = 0.0;
    // Outliers on one side drag the median, so it is taken again without them.
    for _ in 0..3 {
        work.clear();
        work.extend(values.iter().map(|v| v - centre));
        spread = scale(&mut work, 0);
        work.clear();
        work.extend(values.iter().filter(|&&v| (v - centre).abs() <= THRESHOLD * spread));
        if work.is_empty() || work.len() == values.len() {
            break;
        }
        centre = median(&mut work);
    }
    (centre, spread)
}

/// The scale of the errors where the model's output is far from its usual level.
///
/// A plant that mostly rests is fitted perfectly most of the time. Against that scale, every
/// sample in which anything happens would be an outlier.
pub fn active_scale(observations: &Observations, residuals: &[f64]) -> f64 {
    let Observations { values, weights, .. } = observations;
    let mut modelled = difference(values, residuals);
    let mut sample = sample_of(&modelled, weights);
    if sample.len() < 2 * MIN_ACTIVE {
        return 0.0;
    }
    let usual = median(&mut sample);
    let reach = sample.iter().map(|y| (y - usual).abs()).sum::<f64>() / sample.len() as f64;
    let weigh = |(y, weight): (&mut f64, &f64)| *y = weight * f64::from((*y - usual).abs() > reach);
    modelled.iter_mut().zip(weights).for_each(weigh);
    let mut active = sample_of(residuals, &modelled);
    if active.len() < MIN_ACTIVE { 0.0 } else { scale(&mut active, 0).min(reach / 2.0) }
}

/// The scale about each of some residuals in order, from the differences within a `block` of
/// neighbours. It is blind to a smooth misfit, and holds while a third are outliers.
pub fn local_scales(residuals: &[f64], block: usize) -> Vec<f64> {
    let (blocks, mut scales) = (residuals.len() / block, Vec::with_capacity(residuals.len()));
    let mut steps = Vec::new();
    for end in (1..=blocks).map(|k| k * residuals.len() / blocks) {
        steps.clear();
        steps.extend(residuals[scales.len()..end].windows(2).map(|pair| (pair[1] - pair[0]).abs()));
        let third = steps.len() / 3;
        scales.resize(end, select(&mut steps, third) / THIRD_OF_DIFFERENCES);
    }
    scales
}

/// The M-estimate of scale that an S-estimator minimises, to about 1%, and at least `least`.
/// Unlike [`scale`] it is smooth in the residuals. Newton's method finds it from a guess.
pub fn m_scale(residuals: &[f64], fitted: usize, mut scale: f64, least: f64) -> f64 {
    let target = 0.5 * residuals.len().saturating_sub(fitted).max(1) as f64;
    let (mut low, mut high) = (0.0f64, f64::INFINITY);
    for _ in 0..100 {
        let bisquare = Bisquare { width: Bisquare::BREAKDOWN_WIDTH * scale.max(least) };
        let excess = bisquare.of(residuals) - target;
        *(if excess > 0.0 { &mut low } else { &mut high }) = scale;
        let change = (excess / bisquare.rate(residuals).max(1e-9)).clamp(-0.9, 9.0);
        scale *= 1.0 + change;
        if change.abs() < 1e-2 || scale < least {
            break;
        }
        if !(low..high).contains(&scale) {
            scale = (low * high).sqrt();
        }
    }
    scale.max(least)
}
