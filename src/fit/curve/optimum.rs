//! A local optimum: how it compares with another, and whether it leaves anything to search for.

use super::formula::Formula;
use super::landmarks::Landmarks;
use super::response::Response;
use super::series::Series;
use super::tuning::*;
use crate::cost::Cauchy;
use crate::linalg::dot;
use crate::noise::{THRESHOLD, has_pattern};
use crate::solve::{Point, Verdict};
use crate::{Result, Runtime};

pub struct Optimum<'a> {
    pub point: Point,
    pub scale: f64,
    /// The parameters that have no smooth effect here.
    pub rough: Vec<bool>,
    /// Whether a parameter is at a bound or has no smooth effect. Many starts end alike there.
    stuck: bool,
    /// Each sample's leverage, if the samples are few enough for that to matter.
    leverages: Vec<f64>,
    pub series: Series,
    is_robust: bool,
    response: &'a Response,
}

impl<'a> Optimum<'a> {
    /// Where a descent of `formula` ended. Without a `robust_scale`, it is judged by least squares.
    pub fn new(point: Point, robust_scale: Option<f64>, formula: &Formula<'a>) -> Self {
        let (response, residuals) = (formula.response, &point.residuals);
        let scale = robust_scale
            .unwrap_or_else(|| (dot(residuals, residuals) / response.count as f64).sqrt());
        let scale = scale.max(EXACT * response.size);
        let is_robust = robust_scale.is_some();
        let series = Series::new(response, residuals, scale, is_robust);
        let variances = formula.variances.iter().filter(|_| is_robust);
        let leverages = variances.zip(&formula.weights).map(|(v, w)| (v * w).min(1.0)).collect();
        Self {
            stuck: formula.is_stuck(&point.params),
            rough: formula.rough.clone(),
            point,
            scale,
            leverages,
            series,
            is_robust,
            response,
        }
    }

    /// Whether it is better or worse than `old`, unless the two are within a standard error.
    pub fn unless_same(&self, old: &Self) -> Option<Verdict> {
        let (response, is_robust) = (self.response, self.is_robust);
        let (mut gap, mut errors, mut in_full) = (0.0, [Vec::new(), Vec::new()], 0.0);
        let mut is_swollen = false;
        for (at, t) in response.order.iter().map(|&t| t as usize).enumerate() {
            let scale = self.series.scales[at].min(old.series.scales[at]);
            let fits =
                [self, old].map(|fit| (fit, response.excess(t, fit.point.residuals[t]) / scale));
            // Bending to meet an outlier gains little, but ignoring a noisy stretch costs much.
            let regular = fits.iter().filter(|(fit, _)| is_robust && !fit.series.suspects[at]);
            let local = regular.clone().fold(1.0, |local, &(_, size)| size.max(local));
            let is_close = |fit: &Self| fit.scale < 2.0 * self.scale.min(old.scale);
            is_swollen |=
                regular.clone().any(|(fit, _)| is_close(fit) && fit.series.values[at].abs() > CAP);
            if local > CAP {
                in_full += (fits[0].1.min(CAP * local) - fits[1].1.min(CAP * local)) / CAP;
            }
            for (errors, (fit, size)) in errors.iter_mut().zip(fits) {
                // A sample that has a parameter to itself, such as a pole, confirms nothing.
                let doubt = fit.leverages.get(t).map_or(0.0, |h| h / (1.0 - h));
                errors.push(if is_robust {
                    (size * size + doubt).sqrt().min(CAP * local)
                } else {
                    size
                });
            }
            let change = self.point.residuals[t] - old.point.residuals[t];
            gap += (response.excess(t, change) / scale / local).powi(2);
        }
        let [now, before] = errors
            .map(|e| if is_robust { Cauchy::efficient(1.0).of(&e, None) } else { dot(&e, &e) });
        // Under a misfit, what either takes for signal counts in full, or leaving out a peak would pay.
        let now = if is_swollen { now + in_full } else { now };
        let verdict = if now < before { Verdict::Better } else { Verdict::Worse };
        if gap <= same_fit(is_robust, self.response.count) { None } else { Some(verdict) }
    }

    /// How many independent starts must end here before the search may stop, if any number will do.
    pub fn hits_needed(&self, guided: bool) -> Option<usize> {
        let (response, residuals) = (self.response, &self.point.residuals);
        let excess =
            residuals.iter().enumerate().map(|(t, &residual)| response.excess(t, residual));
        if excess.fold(0.0, f64::max) <= EXACT * response.size {
            return Some(1);
        }
        let regular = (response.order.iter().zip(&self.series.suspects))
            .filter_map(|(&t, &is_out)| (!is_out).then_some(t as usize));
        let fitted = regular.clone().map(|t| response.observations.values[t] - residuals[t]);
        let span = fitted.clone().fold(f64::MIN, f64::max) - fitted.fold(f64::MAX, f64::min);
        let spike = self.leverages.iter().any(|&leverage| leverage > SPIKE_LEVERAGE);
        if self.stuck || spike || span < LEAST_SPAN * self.scale {
            return None;
        }
        if !response.is_judged() {
            return Some(4 - usize::from(guided));
        }
        // Outliers would drown a pattern in the others, and a missed feature is a run of them.
        let capped = |z: f64| z.clamp(-THRESHOLD, THRESHOLD);
        if has_pattern(self.series.values.iter().copied().map(capped).collect())
            || has_pattern(self.series.regular().map(capped).collect())
        {
            return Some(WITH_PATTERN + usize::from(!guided || span < CLEAR_SPAN * self.scale));
        }
        let plain = 20 * regular.count() >= 19 * response.count;
        let ample = response.count >= AMPLE_SAMPLES * self.point.params.len();
        Some(3 - usize::from(plain) - usize::from(guided && ample))
    }

    /// Whether its residuals may hold something that another start could fit.
    pub fn may_miss(&self, hits_needed: Option<usize>, runtime: &Runtime) -> Result<bool> {
        if hits_needed.is_none_or(|needed| needed >= WITH_PATTERN && self.response.is_judged()) {
            return Ok(true);
        }
        let landmarks = Landmarks::new(self.response, &self.series, runtime);
        Ok(landmarks.stretches(1, usize::MAX, 0.0)?.iter().any(|stretch| stretch.stands_out))
    }
}
