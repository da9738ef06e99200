//! The descent: damped Gauss-Newton steps under any loss, which reweighting turns into squares.

use super::damping::Damping;
use super::problem::{Point, Problem};
use crate::cost::{Cauchy, Loss};
use crate::data::{Observations, is_mask, kept, spread};
use crate::{Result, Runtime};

/// Damping falls by this after a step; and after a stall, which may have been its own doing.
const RELAXATION: [f64; 2] = [8.0, 1e3];
const LEAST_DAMPING: f64 = 1e-15;
/// A parameter's damping fades by at most this a step, so that it does not run away if its
/// effect vanishes.
const FADE: f64 = 4.0;

/// When a descent ends.
#[derive(Clone, Copy, Debug)]
pub struct Termination {
    pub steps: usize,
    /// Two steps in a row that lower the loss by less than this share of it are no progress.
    pub tolerance: f64,
}

pub struct Solver<'a, P> {
    pub problem: P,
    pub observations: &'a Observations,
    /// Limits of the first parameters, as many as are given. Equal limits hold one fixed.
    pub bounds: &'a [(f64, f64)],
    pub runtime: &'a Runtime<'a>,
}

/// What a descent carries from step to step.
struct Descent<'a> {
    weights: &'a [f64],
    /// The weights that are not zero, unless they are all 1.
    counts: Option<Vec<f64>>,
    damping: Damping,
    tolerance: f64,
    has_stalled: bool,
}

pub fn is_within(params: &[f64], bounds: &[(f64, f64)]) -> bool {
    params.iter().zip(bounds).all(|(p, (low, high))| low <= p && p <= high)
}

fn counts(weights: &[f64]) -> Option<Vec<f64>> {
    (!is_mask(weights)).then(|| kept(weights, weights))
}

impl<P: Problem> Solver<'_, P> {
    /// The point at `params`, once they are within bounds and repaired.
    pub fn at(&mut self, mut params: Vec<f64>) -> Result<Point> {
        params.iter_mut().zip(self.bounds).for_each(|(p, &(low, high))| *p = p.max(low).min(high));
        self.problem.repair(&mut params)?;
        let residuals = match is_within(&params, self.bounds) {
            true => self.problem.residuals(&params)?,
            false => vec![f64::INFINITY; self.observations.values.len()],
        };
        Ok(Point { params, residuals })
    }

    /// The scale of the regular residuals at `point`.
    pub fn scale(&self, point: &Point) -> f64 {
        let scale = self.problem.scale(self.observations, &point.residuals, point.params.len());
        scale.max(self.observations.resolution)
    }

    /// The loss of `residuals`, one for each observation.
    pub fn loss(&self, loss: &dyn Loss, residuals: &[f64]) -> Result<f64> {
        let weights = &self.observations.weights;
        loss.value(&mut kept(residuals, weights), counts(weights).as_deref(), self.runtime)
    }

    /// Minimises `loss` under `weights`, one for each observation, and returns its value.
    pub fn descend(
        &mut self,
        point: &mut Point,
        loss: &dyn Loss,
        weights: &[f64],
        termination: Termination,
    ) -> Result<f64> {
        let mut descent = Descent::new::<P>(point, weights, termination);
        let mut value = descent.value(loss, point, self.runtime)?;
        for _ in 0..termination.steps {
            if !self.step(&mut descent, point, loss, &mut value)? {
                break;
            }
        }
        Ok(value)
    }

    /// Descends a loss that is chosen anew at each point, and so can narrow as the fit improves.
    pub fn descend_graduated<L: Loss>(
        &mut self,
        point: &mut Point,
        termination: Termination,
        mut loss_at: impl FnMut(&Self, &Point) -> L,
    ) -> Result<()> {
        let mut descent = Descent::new::<P>(point, &self.observations.weights, termination);
        for _ in 0..termination.steps {
            let loss = loss_at(self, point);
            let mut value = descent.value(&loss, point, self.runtime)?;
            if !self.step(&mut descent, point, &loss, &mut value)? {
                break;
            }
        }
        Ok(())
    }

    /// Gets past the outliers, by a Cauchy loss at the scale of the regular residuals.
    pub fn descend_robustly(&mut self, point: &mut Point, termination: Termination) -> Result<()> {
        self.descend_graduated(point, termination, |this, point| {
            Cauchy::efficient(this.scale(point))
        })
    }

    /// Moves `point` downhill from the loss `value` if it can, and says whether to go on.
    fn step(
        &mut self,
        descent: &mut Descent,
        point: &mut Point,
        loss: &dyn Loss,
        value: &mut f64,
    ) -> Result<bool> {
        let (before, runtime) = (*value, self.runtime);
        if !before.is_finite() || before == 0.0 {
            return Ok(false);
        }
        runtime.check()?;
        let mut errors = kept(&point.residuals, descent.weights);
        let mut weights = loss.weights(&mut errors, descent.counts.as_deref(), runtime)?;
        weights.iter_mut().zip(descent.counts.iter().flatten()).for_each(|(w, count)| *w *= count);
        runtime.check()?;
        let (errors, weights) = (spread(errors, descent.weights), spread(weights, descent.weights));
        let mut normal = self.problem.normal(&point.params, &errors, &weights)?;
        drop((errors, weights));
        for (index, (&(low, high), &value)) in self.bounds.iter().zip(&point.params).enumerate() {
            let pull = normal.gradient()[index];
            if (value <= low && pull <= 0.0) || (value >= high && pull >= 0.0) {
                normal.hold(index);
            }
        }
        let Descent { weights, counts, damping, tolerance, has_stalled } = descent;
        damping.scales.iter_mut().zip(normal.diagonal()).for_each(|(s, d)| *s = d.max(*s / FADE));
        let negligible = *tolerance * normal.squares();
        let lower = damping.step(&normal, &point.params, negligible, runtime, |params| {
            let trial = self.at(params)?;
            let after =
                loss.value(&mut kept(&trial.residuals, weights), counts.as_deref(), runtime)?;
            Ok((after < before).then_some((trial, after)))
        })?;
        let Some((lower, _)) = lower else { return Ok(false) };
        (*point, *value) = lower;
        let stalls = before - *value <= *tolerance * before;
        damping.factor = (damping.factor / RELAXATION[usize::from(stalls)]).max(LEAST_DAMPING);
        Ok(!(std::mem::replace(has_stalled, stalls) && stalls))
    }
}

impl<'a> Descent<'a> {
    fn new<P: Problem>(point: &Point, weights: &'a [f64], termination: Termination) -> Self {
        let scales = vec![0.0; point.params.len()];
        let damping = Damping { factor: P::FIRST_DAMPING, scales, floor: LEAST_DAMPING };
        let Termination { tolerance, .. } = termination;
        Self { weights, counts: counts(weights), damping, tolerance, has_stalled: false }
    }

    fn value(&self, loss: &dyn Loss, point: &Point, runtime: &Runtime) -> Result<f64> {
        loss.value(&mut kept(&point.residuals, self.weights), self.counts.as_deref(), runtime)
    }
}
