//! High-breakdown location and scale, and the rule that flags outliers.

use crate::simd::sort::{median, select, sort};

/// A residual beyond this many scales is an outlier.
pub const THRESHOLD: f64 = 4.0;
/// The median magnitude of normal noise, in standard deviations.
pub const MEDIAN_MAGNITUDE: f64 = 0.674_489_750_196_081_7;
/// More samples than this add nothing to a scale.
const ENOUGH: usize = 1 << 14;

/// The finite values that `skip` does not mark, thinned to a few thousand.
pub fn sample_of(values: &[f64], skip: &[bool]) -> Vec<f64> {
    let mut kept = Vec::with_capacity(values.len());
    kept.extend(values.iter().zip(skip).filter(|(v, s)| !**s && v.is_finite()).map(|(v, _)| *v));
    let run = kept.len() / ENOUGH;
    if run < 2 {
        return kept;
    }
    // One value from each run, at a place that wanders, so that no period in the data aliases.
    let pick = |i: usize| (i as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 40;
    kept.chunks_exact(run).enumerate().map(|(i, run)| run[pick(i) as usize % run.len()]).collect()
}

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

/// The step between the levels of counts or coarse readings, or zero if `values` are not such.
/// Most of them may tie, which does not make a flat line exact. Sorts `values`.
pub fn quantum(values: &mut [f64]) -> f64 {
    sort(values);
    let gaps = || values.windows(2).map(|pair| pair[1] - pair[0]).filter(|&gap| gap > 0.0);
    let least = gaps().fold(f64::INFINITY, f64::min);
    let coarse = 4 * gaps().count() < 3 * values.len();
    let even = least == 1.0 || gaps().filter(|&gap| gap < 1.01 * least).count() >= 2;
    if coarse && even { least } else { 0.0 }
}

/// The middle of the narrowest range that holds a quarter of `values`, which is overwritten.
pub fn mode(values: &mut [f64]) -> f64 {
    sort(values);
    let ranges = values
        .windows(values.len() / 4 + 1)
        .map(|run| (run[run.len() - 1] - run[0], run[run.len() / 2]));
    ranges.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(0.0, |(_, middle)| middle)
}

/// Marks the residuals beyond [`THRESHOLD`] scales, and any that are not finite.
pub fn flag(residuals: &[f64], missing: &[bool], scale: f64) -> Vec<bool> {
    let regular = |r: &f64| r.abs() <= THRESHOLD * scale;
    residuals.iter().zip(missing).map(|(r, &missing)| !missing && !regular(r)).collect()
}

/// [`flag`] for samples in time order, which spares a stretch that the model finds hard.
///
/// Errors of the model swell and fade, while outliers jump. So a large residual is regular if it
/// follows on from the regular ones before it, or from those after it, by a scale that follows too.
pub fn flag_series(residuals: &[f64], missing: &[bool], scale: f64) -> Vec<bool> {
    /// Within this many scales, a residual does no harm even if it jumps.
    const HARMLESS: f64 = 3.0;
    /// The number of samples over which the local scale adapts.
    const MEMORY: f64 = 8.0;
    let mut outliers = flag(residuals, missing, scale * HARMLESS / THRESHOLD);
    let steps: Vec<f64> = residuals.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let is_gap = |t: usize| missing[t] | outliers[t];
    let gaps: Vec<bool> = (0..steps.len()).map(|t| is_gap(t) | is_gap(t + 1)).collect();
    let mut steps = sample_of(&steps, &gaps);
    let roughness = if steps.len() < 30 { 2.0 } else { self::scale(&mut steps, 0) / scale };
    // A little short of the correlation, so that white noise gets none by chance.
    let correlation = (1.0 - 0.7 * roughness * roughness).clamp(0.0, 0.98);

    let mut sweep = |order: &mut dyn Iterator<Item = usize>| {
        let (mut local, mut expected, mut uncertainty) = (scale, 0.0, 1.0);
        for t in order {
            expected *= correlation;
            uncertainty = 1.0 - correlation * correlation * (1.0 - uncertainty);
            let surprise = (residuals[t] - expected).abs() / f64::sqrt(uncertainty);
            if !missing[t] && surprise <= THRESHOLD * local.max(scale) {
                outliers[t] = false;
                // The mean magnitude of normal noise is 0.8 deviations.
                local += (surprise / 0.8 - local) / MEMORY;
                (expected, uncertainty) = (residuals[t], 0.0);
            }
        }
    };
    sweep(&mut (0..residuals.len()));
    sweep(&mut (0..residuals.len()).rev());
    outliers
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_distr::StandardNormal;
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;

    #[test]
    fn the_scale_ignores_up_to_half_of_one_sided_outliers() {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
        for outliers in [0, 1000, 3000, 4900] {
            let mut values: Vec<f64> =
                (0..10_000).map(|_| 5.0 + 2.0 * rng.sample::<f64, _>(StandardNormal)).collect();
            values[..outliers].iter_mut().for_each(|v| *v += rng.random_range(30.0..300.0));
            let (centre, spread) = location_and_scale(&mut values);
            assert!((centre - 5.0).abs() < 0.1 && (spread - 2.0).abs() < 0.1, "{centre} {spread}");
        }
    }

    #[test]
    fn a_swell_is_spared_and_a_burst_is_not() {
        let swell = |t: usize| 30.0 * (-((t as f64 - 100.0) / 15.0).powi(2)).exp();
        let mut residuals: Vec<f64> = (0..400).map(|t| swell(t) + (t as f64).sin()).collect();
        residuals[300..330].fill(30.0);
        let flags = flag_series(&residuals, &[false; 400], 1.0);
        assert!((0..400).all(|t| flags[t] == (300..330).contains(&t)));
    }
}
