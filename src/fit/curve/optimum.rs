//! A local optimum: how it compares with another, and whether it leaves anything to search for.

use super::response::Response;
use crate::fit::refine::Point;
use crate::fit::robust::THRESHOLD;

/// In a comparison, no residual counts for more than this many scales.
const CAP: f64 = 5.0;
/// Residuals below this share of the response are as good as none.
const EXACT: f64 = 1e-10;
/// With fewer samples, residuals cannot show that they hold no pattern.
const ENOUGH_TO_JUDGE: usize = 30;
/// A curve that spans fewer scales than this may be a flat line through the signal.
const LEAST_SPAN: f64 = 8.0;

pub struct Optimum<'a> {
    pub point: Point,
    pub scale: f64,
    /// Whether a parameter is at a bound or has no smooth effect. Many starts end alike there.
    stuck: bool,
    /// Each sample's leverage, if the samples are few enough for that to matter.
    leverages: Vec<f64>,
    /// `None` under least squares.
    outliers: Option<Vec<bool>>,
    response: &'a Response,
}

#[derive(PartialEq)]
pub enum Verdict {
    Better,
    Same,
    Worse,
}

impl<'a> Optimum<'a> {
    /// Without a `robust_scale`, it is judged by least squares.
    pub fn new(
        point: Point,
        robust_scale: Option<f64>,
        leverages: Vec<f64>,
        stuck: bool,
        response: &'a Response,
    ) -> Self {
        let squares = || point.residuals.iter().map(|residual| residual * residual).sum::<f64>();
        let scale = robust_scale.unwrap_or_else(|| (squares() / response.count as f64).sqrt());
        let scale = scale.max(EXACT * response.size);
        let outliers = robust_scale.map(|_| response.flag(&point.residuals, scale));
        Self { point, scale, stuck, leverages, outliers, response }
    }

    pub fn compare(&self, old: &Self) -> Verdict {
        let scale = self.scale.min(old.scale);
        let (mut gap, mut gain) = (0.0, 0.0);
        for (t, (a, b)) in self.point.residuals.iter().zip(&old.point.residuals).enumerate() {
            let [now, before] = [a, b].map(|&residual| self.response.excess(t, residual) / scale);
            let distance = self.response.excess(t, a - b) / scale;
            if self.outliers.is_none() {
                gap += distance * distance;
                gain += (before - now) * (before + now);
                continue;
            }
            // Bending to meet an outlier gains little, but ignoring a noisy stretch costs much.
            let regular =
                |fit: &Self, size: f64| if fit.is_outlier(t) { 1.0 } else { size.max(1.0) };
            let local = regular(self, now).max(regular(old, before));
            let loss = |fit: &Self, size: f64| {
                // A sample that has a parameter to itself, such as a pole, confirms nothing.
                let doubt = fit.leverages.get(t).map_or(0.0, |h| h / (1.0 - h));
                1.0 + (size * size + doubt).min((CAP * local).powi(2)).min(1e200) / 2.385f64.powi(2)
            };
            gap += (distance / local).powi(2);
            gain += (loss(old, before) / loss(self, now)).ln();
        }
        // Fits within one standard error of each other are one; least squares can be stricter.
        let near =
            if self.outliers.is_some() { 1.0 + 0.005 * self.response.count as f64 } else { 0.05 };
        match () {
            () if gap <= near => Verdict::Same,
            () if gain > 0.0 => Verdict::Better,
            () => Verdict::Worse,
        }
    }

    /// How many independent starts must end here before the search may stop, if any number will do.
    pub fn hits_needed(&self, guided: bool) -> Option<usize> {
        let (response, residuals) = (self.response, &self.point.residuals);
        let excess =
            residuals.iter().enumerate().map(|(t, &residual)| response.excess(t, residual));
        if excess.fold(0.0, f64::max) <= EXACT * response.size {
            return Some(1);
        }
        let regular = (0..residuals.len()).filter(|&t| !response.missing[t] && !self.is_outlier(t));
        let fitted = regular.clone().map(|t| response.y[t] - residuals[t]);
        let span = fitted.clone().fold(f64::MIN, f64::max) - fitted.fold(f64::MAX, f64::min);
        let spike = self.leverages.iter().any(|&leverage| leverage > 0.99);
        if self.stuck || spike || span < LEAST_SPAN * self.scale {
            return None;
        }
        if response.order.len() < ENOUGH_TO_JUDGE {
            return Some(4 - usize::from(guided));
        }
        // Outliers would drown a pattern in the others, and a missed feature is a run of them.
        let capped = |&t: &u32| (residuals[t as usize] / self.scale).clamp(-THRESHOLD, THRESHOLD);
        let inliers = response.order.iter().filter(|&&t| !self.is_outlier(t as usize));
        if has_pattern(response.order.iter().map(capped).collect())
            || has_pattern(inliers.map(capped).collect())
        {
            return Some(5);
        }
        let plain = 20 * regular.count() >= 19 * response.count;
        let ample = response.count >= 12 * self.point.params.len();
        Some(3 - usize::from(plain) - usize::from(guided && ample))
    }

    fn is_outlier(&self, t: usize) -> bool {
        self.outliers.as_ref().is_some_and(|outliers| outliers[t])
    }
}

/// Whether neighbours correlate by more than chance would have it.
fn has_pattern(mut errors: Vec<f64>) -> bool {
    let mean = errors.iter().sum::<f64>() / errors.len() as f64;
    errors.iter_mut().for_each(|error| *error -= mean);
    let product = |lag| errors.iter().zip(errors.iter().skip(lag)).map(|(a, b)| a * b).sum::<f64>();
    let gain = (errors.len() as f64).sqrt() / product(0);
    let scores = [1, 2, 3].map(|lag| gain * product(lag));
    scores.iter().sum::<f64>() > 3.0 || scores.iter().any(|score| score.abs() > 3.0)
}
