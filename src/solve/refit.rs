//! The refit without the outliers, repeated until they stay the same.

use super::descent::{Solver, Termination};
use super::problem::{Point, Problem};
use crate::cost::Cost;
use crate::data::{repeated, without};
use crate::noise::{Evidence, Noise, Residuals};
use crate::simd::sort::median;
use crate::{Result, Runtime};

/// When refits end.
#[derive(Clone, Copy)]
pub struct Settling {
    pub rounds: usize,
    /// The share of the samples that may still change sides, at no cost to the fit.
    pub tolerance: f64,
}

const SETTLING: Settling = Settling { rounds: 5, tolerance: 5e-4 };
const UNDER_NOISE: Settling = Settling { rounds: 8, tolerance: 2e-3 };

/// `refit` fits under some weights, which are zero at the outliers. It gives the weights that its
/// fit calls for, and whether all else has settled. Returns the weights of the last fit, and those
/// that it called for.
pub fn reject_and_refit(
    mut weights: Vec<f64>,
    settling: Settling,
    mut refit: impl FnMut(&[f64]) -> Result<(Vec<f64>, bool)>,
) -> Result<[Vec<f64>; 2]> {
    for _ in 1..settling.rounds {
        let (next, is_settled) = refit(&weights)?;
        let changes = next.iter().zip(&weights).filter(|(now, before)| now != before).count();
        if is_settled && changes as f64 <= settling.tolerance * weights.len() as f64 {
            return Ok([weights, next]);
        }
        weights = next;
    }
    let (next, _) = refit(&weights)?;
    Ok([weights, next])
}

/// Models the noise and refits under it, in turns, from the `first` model. Returns that of the last
/// fit. Without `reject`, no row is an outlier.
pub fn refit_under_noise(
    evidence: &Evidence,
    first: Noise,
    reject: bool,
    runtime: &Runtime,
    mut refit: impl FnMut(&mut Noise) -> Result<Residuals>,
) -> Result<Noise> {
    let (weights, mut models) = (first.weights.clone(), vec![first]);
    reject_and_refit(weights, UNDER_NOISE, |_| {
        let mut noise = models.pop().expect("each round leaves the next one's");
        let residuals = refit(&mut noise)?;
        let next = noise.next(evidence, &residuals, reject, runtime)?;
        let result = (next.weights.clone(), next.is_like(&noise));
        models = vec![noise, next];
        Ok(result)
    })?;
    Ok(models.swap_remove(0))
}

impl<P: Problem> Solver<'_, P> {
    /// The weights of the observations, with zeros at the outliers.
    fn regular_weights(&self, point: &Point) -> Result<Vec<f64>> {
        let (observations, scale) = (self.observations, self.scale(point));
        let outliers = self.problem.flag(observations, &point.residuals, scale, self.runtime)?;
        Ok(without(&observations.weights, &outliers))
    }

    /// Minimises `cost`, and returns the outliers. With `reject` the fit is made without them,
    /// from a `point` that is [past them](Self::descend_robustly).
    pub fn refit(
        &mut self,
        point: &mut Point,
        cost: &dyn Cost,
        reject: bool,
        termination: Termination,
    ) -> Result<Vec<bool>> {
        let all = &self.observations.weights;
        let constant = self.problem.constant().filter(|&index| index >= self.bounds.len());
        let loss = cost.anchored().filter(|_| constant.is_none()).unwrap_or(cost);
        let fit = |this: &mut Self, point: &mut Point, weights: &[f64]| {
            this.descend(point, loss, weights, termination)?;
            if let Some(index) = constant.filter(|_| cost.anchored().is_some()) {
                let mut errors = repeated(&point.residuals, weights);
                // With the outliers gone, the mean is safe, and closer than the median.
                let mean = errors.iter().sum::<f64>() / errors.len() as f64;
                let shift = if reject { mean } else { median(&mut errors) };
                point.params[index] += shift;
                point.residuals.iter_mut().for_each(|residual| *residual -= shift);
            }
            this.runtime.check()
        };
        if !reject {
            return fit(self, point, all).map(|()| vec![false; all.len()]);
        }
        let [fitted, _] = reject_and_refit(self.regular_weights(point)?, SETTLING, |weights| {
            fit(self, point, weights)?;
            Ok((self.regular_weights(point)?, true))
        })?;
        Ok(fitted.iter().zip(all).map(|(fitted, weight)| fitted < weight).collect())
    }
}
