//! Local refinement: damped Gauss-Newton steps under any loss, and the refit without outliers.

use super::loss::Loss;
use super::normal::Normal;
use super::rank::noise_scale;
use super::robust;
use crate::cost::Cost;
use crate::cost::scores::Scores;
use crate::simd::sort::{median, sort};
use crate::{Result, Runtime};

/// A model and its data, as the refinement sees them.
pub trait Problem {
    /// Writes the measured less the modelled value of each sample.
    fn residuals(&mut self, params: &[f64], residuals: &mut [f64]) -> Result<()>;

    /// The normal equations at `params`. Where a weight is zero, so is the residual.
    fn normal(&mut self, params: &[f64], residuals: &[f64], weights: &[f64]) -> Result<Normal>;

    /// Moves a trial point to where the model is defined: stable poles, ordered knots.
    fn repair(&mut self, _params: &mut [f64]) -> Result<()> {
        Ok(())
    }

    /// The parameter that is added to every output, if there is one and it has no bounds.
    fn free_constant(&self) -> Option<usize> {
        None
    }

    /// The scale of the regular residuals, after a fit of `fitted` parameters.
    fn scale(&self, residuals: &[f64], missing: &[bool], fitted: usize) -> f64 {
        robust::scale(&mut robust::sample_of(residuals, missing), fitted)
    }

    /// Marks the outliers, given the scale of the regular residuals.
    fn flag(&self, residuals: &[f64], missing: &[bool], scale: f64) -> Vec<bool> {
        robust::flag(residuals, missing, scale)
    }
}

/// When a descent ends.
#[derive(Clone, Copy, Debug)]
pub struct Effort {
    pub steps: usize,
    /// The relative fall in the loss that is no longer progress.
    pub tolerance: f64,
}

/// A point and its residuals, kept together so that no model run is repeated.
#[derive(Clone, Debug)]
pub struct Point {
    pub params: Vec<f64>,
    pub residuals: Vec<f64>,
}

pub struct Refiner<'a, P> {
    pub problem: P,
    /// One a sample: true where it has no measurement.
    pub missing: &'a [bool],
    /// Limits of the first parameters, as many as are given. Equal limits hold one fixed.
    pub bounds: &'a [(f64, f64)],
    /// Residuals this small are rounding, not noise. Must be positive.
    pub resolution: f64,
    pub runtime: &'a Runtime<'a>,
}

/// The damping that a descent carries from step to step.
struct Damping {
    factor: f64,
    scales: Vec<f64>,
}

impl<P: Problem> Refiner<'_, P> {
    /// The point at `params`, once they are within bounds and repaired.
    pub fn at(&mut self, mut params: Vec<f64>) -> Result<Point> {
        self.clamp(&mut params);
        self.problem.repair(&mut params)?;
        let mut residuals = vec![0.0; self.missing.len()];
        let allowed = params.iter().zip(self.bounds).all(|(p, (low, high))| low <= p && p <= high);
        if allowed {
            self.problem.residuals(&params, &mut residuals)?;
        } else {
            residuals.fill(f64::INFINITY);
        }
        Ok(Point { params, residuals })
    }

    fn clamp(&self, params: &mut [f64]) {
        params.iter_mut().zip(self.bounds).for_each(|(p, &(low, high))| *p = p.max(low).min(high));
    }

    /// The scale of the regular residuals at `point`.
    pub fn scale(&self, point: &Point) -> f64 {
        self.problem.scale(&point.residuals, self.missing, point.params.len()).max(self.resolution)
    }

    pub fn outliers(&self, point: &Point) -> Vec<bool> {
        self.problem.flag(&point.residuals, self.missing, self.scale(point))
    }

    /// Minimises `loss` over the samples that `skip` does not mark, and returns its value.
    pub fn descend(
        &mut self,
        point: &mut Point,
        loss: Loss,
        skip: &[bool],
        effort: Effort,
    ) -> Result<f64> {
        self.descend_by(point, skip, effort, |_, _| loss)
    }

    /// Descends a Cauchy loss that narrows as the fit improves, and so sheds the outliers.
    pub fn shed_outliers(&mut self, point: &mut Point, effort: Effort) -> Result<()> {
        let narrowing = |this: &Self, point: &Point| Loss::cauchy(this.scale(point));
        self.descend_by(point, self.missing, effort, narrowing).map(drop)
    }

    /// Minimises `cost`, and returns the outliers. With `reject` the fit is made without them,
    /// from a `point` that has [shed them](Self::shed_outliers).
    pub fn finish(
        &mut self,
        point: &mut Point,
        cost: Cost,
        reject: bool,
        effort: Effort,
    ) -> Result<Vec<bool>> {
        const ROUNDS: usize = 5;
        let constant = self.problem.free_constant();
        let blind = cost == Cost::Wilcoxon;
        let loss = if blind && constant.is_none() { Loss::SignedRank } else { Loss::Plain(cost) };
        let mut outliers =
            if reject { self.outliers(point) } else { vec![false; self.missing.len()] };
        for round in 1..=ROUNDS {
            let skip = either(self.missing, &outliers);
            self.descend(point, loss, &skip, effort)?;
            if let Some(index) = constant.filter(|_| blind) {
                let mut kept = kept(&point.residuals, &skip);
                // With the outliers gone, the mean is safe, and closer than the median.
                let shift = if reject {
                    kept.iter().sum::<f64>() / kept.len() as f64
                } else {
                    median(&mut kept)
                };
                point.params[index] += shift;
                point.residuals.iter_mut().for_each(|r| *r -= shift);
            }
            if !reject || round == ROUNDS {
                break;
            }
            let again = self.outliers(point);
            let changed = again.iter().zip(&outliers).filter(|(a, b)| a != b).count();
            if changed <= outliers.len() / 2000 {
                break;
            }
            outliers = again;
        }
        Ok(outliers)
    }

    fn descend_by(
        &mut self,
        point: &mut Point,
        skip: &[bool],
        effort: Effort,
        loss_at: impl Fn(&Self, &Point) -> Loss,
    ) -> Result<f64> {
        let mut damping = Damping { factor: 1e-4, scales: vec![0.0; point.params.len()] };
        let mut known: Option<(Loss, f64)> = None;
        let mut stalls = 0;
        for _ in 0..effort.steps {
            let loss = loss_at(self, point);
            let before = match known {
                Some((same, value)) if same == loss => value,
                _ => loss.of(&mut kept(&point.residuals, skip)),
            };
            if !before.is_finite() || before == 0.0 {
                return Ok(before);
            }
            let after = self.step(point, loss, before, skip, effort.tolerance, &mut damping)?;
            known = Some((loss, after));
            stalls = if before - after <= effort.tolerance * before { stalls + 1 } else { 0 };
            if after == before || stalls == 2 {
                break;
            }
            // A short step may be the damping's doing, so the next one is tried with far less.
            damping.factor = (damping.factor / if stalls > 0 { 1e3 } else { 8.0 }).max(1e-15);
        }
        Ok(known.map_or(f64::INFINITY, |(_, value)| value))
    }

    /// Moves `point` downhill if any damping allows it, and returns the loss there.
    fn step(
        &mut self,
        point: &mut Point,
        loss: Loss,
        before: f64,
        skip: &[bool],
        tolerance: f64,
        damping: &mut Damping,
    ) -> Result<f64> {
        let (mut errors, mut weights) = (kept(&point.residuals, skip), Vec::new());
        loss.weigh(&mut errors, &mut weights);
        let squares: f64 = errors.iter().zip(&weights).map(|(e, w)| w * e * e).sum();
        let mut normal =
            self.problem.normal(&point.params, &spread(&errors, skip), &spread(&weights, skip))?;
        for (index, (&(low, high), &value)) in self.bounds.iter().zip(&point.params).enumerate() {
            let pull = normal.gradient[index];
            if (value <= low && pull <= 0.0) || (value >= high && pull >= 0.0) {
                normal.hold(index);
            }
        }
        // A scale fades slowly, so that a parameter whose effect vanishes does not run away.
        damping.scales.iter_mut().zip(normal.diagonal()).for_each(|(s, d)| *s = d.max(*s / 4.0));
        let mut growth = 4.0;
        while damping.factor < 1e12 {
            self.runtime.check()?;
            let ridge: Vec<f64> = damping.scales.iter().map(|s| s * damping.factor).collect();
            if let Some(step) = normal.step(&ridge) {
                let trial =
                    self.at(point.params.iter().zip(&step).map(|(p, s)| p + s).collect())?;
                let after = loss.of(&mut kept(&trial.residuals, skip));
                if after < before {
                    *point = trial;
                    return Ok(after);
                }
                let promised: f64 = normal.full_gradient().zip(&step).map(|(g, s)| g * s).sum();
                if promised <= tolerance * squares {
                    break;
                }
            }
            damping.factor *= growth;
            growth *= 2.0;
        }
        Ok(before)
    }
}

/// The scale that turns the inverse of `J'J` into the covariance of this cost's estimate.
pub fn noise(mut errors: Vec<f64>, cost: Cost, fitted: usize) -> f64 {
    if errors.len() <= fitted.max(1) {
        return f64::INFINITY;
    }
    let scores = match cost {
        Cost::Squared => return (cost.of(&mut errors) / (errors.len() - fitted) as f64).sqrt(),
        Cost::Wilcoxon => Scores::WILCOXON,
        Cost::Absolute => Scores::Sign,
    };
    let center = median(&mut errors);
    errors.iter_mut().for_each(|error| *error -= center);
    sort(&mut errors);
    noise_scale(&errors, scores, fitted)
}

pub fn either(first: &[bool], second: &[bool]) -> Vec<bool> {
    first.iter().zip(second).map(|(a, b)| a | b).collect()
}

/// The values that `skip` does not mark.
pub fn kept(values: &[f64], skip: &[bool]) -> Vec<f64> {
    let mut kept = vec![0.0; values.len() + 1];
    let mut count = 0;
    // Branch-free, as outliers fall at random.
    for (&value, &skip) in values.iter().zip(skip) {
        kept[count] = value;
        count += usize::from(!skip);
    }
    kept.truncate(count);
    kept
}

/// Undoes [`kept`], with zeros in the gaps.
fn spread(values: &[f64], skip: &[bool]) -> Vec<f64> {
    let mut next = 0;
    let place = |&skip: &bool| {
        let value = values.get(next).map_or(0, |value| value.to_bits());
        next += usize::from(!skip);
        f64::from_bits(value & u64::from(skip).wrapping_sub(1))
    };
    skip.iter().map(place).collect()
}
