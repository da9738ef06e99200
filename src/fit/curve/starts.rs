//! The search: descents from screened, placed and evolved starts, until they agree.

use rand::RngExt;

use super::formula::{Formula, Linear};
use super::optimum::Optimum;
use super::prior::Prior;
use super::series::Series;
use super::tuning::*;
use crate::Result;
use crate::cost::{Cauchy, Loss, Squared};
use crate::data::kept;
use crate::linalg::{max_magnitude, multiply};
use crate::model::kernel::Generator;
use crate::search::{Method, Stop, minimize, one_by_one};
use crate::simd::sort::select;
use crate::solve::{Multistart, Point, Progress, Solver, Verdict};

/// What a start is chosen by, and first descends.
#[derive(Clone)]
pub enum Yardstick {
    /// A Cauchy loss, which narrows as the fit improves.
    Robust(Bandwidth),
    /// Least squares under these weights.
    Squares(Vec<f64>),
}

pub struct Starts<'a> {
    pub solver: Solver<'a, Formula<'a>>,
    pub prior: &'a Prior,
    pub rng: Generator,
    /// Whether to look for the fit to most samples, and not for the least sum of squares.
    robust: bool,
    /// The first rounds, which start from the user's guess.
    guided_rounds: usize,
    is_independent: bool,
    /// The hits that would end the search, if any number would.
    hits_needed: Option<usize>,
    /// Whether the landmarks of the best fit have yet to be tried.
    has_landmarks: bool,
    /// Whether the search would end but for those.
    is_settled: bool,
}

impl<'a> Multistart for Starts<'a> {
    type Optimum = Optimum<'a>;

    fn attempt(&mut self, round: usize, best: Option<&Optimum>) -> Result<Vec<Optimum<'a>>> {
        let genes = self.solver.problem.nonlinear();
        let is_guided = genes.is_empty() || round < self.guided_rounds;
        if let Some(best) =
            best.filter(|_| self.has_landmarks && (self.is_settled || round >= LANDMARK_ROUND))
        {
            (self.has_landmarks, self.is_independent) = (false, false);
            return self.on_landmarks(best, &genes);
        }
        let yardstick = match round {
            _ if !self.robust => self.least_squares(None),
            1 if self.guided_rounds > 0 => self.least_squares(best),
            _ if self.guided_rounds > 0 => {
                Yardstick::Robust(BANDWIDTHS[round.saturating_sub(1) % 3])
            }
            _ => Yardstick::Robust(BANDWIDTHS[round % 3]),
        };
        self.is_independent = true;
        let start = match is_guided {
            true => self.prior.guess.clone(),
            false if (round + 1).is_multiple_of(EVOLVED_EVERY) => {
                self.evolve(&genes, &yardstick)?
            }
            false => self.draw(&genes, draws(genes.len(), round), &yardstick)?,
        };
        Ok(Vec::from_iter(self.descend(start, &yardstick, best)?))
    }

    fn compare(&self, new: &Optimum, best: &Optimum) -> Result<Verdict> {
        // Of a fit's mirror images and aliases, users expect the one by their guess.
        let distance = |fit: &Optimum| self.prior.distance(&fit.point.params);
        let replaces = distance(new) < distance(best) - NEARER;
        Ok(new
            .unless_same(best)
            .unwrap_or(Verdict::Same { confirms: self.is_independent, replaces }))
    }

    fn is_done(&mut self, best: Option<&mut Optimum>, progress: &mut Progress) -> Result<bool> {
        let (Progress { round, idle, hits }, genes) =
            (*progress, self.solver.problem.nonlinear().len());
        if let Some(best) = best.as_ref().filter(|_| idle == 0) {
            self.hits_needed = best.hits_needed(round < self.guided_rounds);
            self.has_landmarks =
                genes > 0 && best.may_miss(self.hits_needed, self.solver.runtime)?;
        }
        // With no genes, only the bandwidths differ from round to round.
        let patience = match genes {
            0 if best.is_none() => BANDWIDTHS.len(),
            0 => (BANDWIDTHS.len() - 1) * usize::from(self.robust),
            _ => patience(genes, self.hits_needed.is_some_and(|needed| needed <= 3)),
        };
        self.is_settled = self.hits_needed.is_some_and(|needed| hits >= needed) || idle >= patience;
        Ok(self.is_settled && !self.has_landmarks || round >= max_rounds(genes))
    }
}

impl<'a> Starts<'a> {
    pub fn new(
        solver: Solver<'a, Formula<'a>>,
        prior: &'a Prior,
        rng: Generator,
        robust: bool,
        guided: bool,
    ) -> Self {
        let guided_rounds = usize::from(guided) * if robust { 3 } else { 1 };
        let (is_independent, hits_needed, has_landmarks) = (true, None, false);
        Self {
            solver,
            prior,
            rng,
            robust,
            guided_rounds,
            is_independent,
            hits_needed,
            has_landmarks,
            is_settled: false,
        }
    }

    /// The best of some draws of the `genes`.
    fn draw(&mut self, genes: &[usize], draws: usize, yardstick: &Yardstick) -> Result<Vec<f64>> {
        let mut starts = vec![self.prior.guess.clone(); draws];
        for start in &mut starts {
            genes.iter().for_each(|&j| start[j] = self.prior.value(j, self.rng.random()));
        }
        Ok(self.screen(starts, yardstick)?.1)
    }

    /// The least loss of some starts, and the start that has it.
    pub fn screen(
        &mut self,
        starts: impl IntoIterator<Item = Vec<f64>>,
        yardstick: &Yardstick,
    ) -> Result<(f64, Vec<f64>)> {
        let loss = self.loss_for(yardstick, &self.solver.problem.response.deviations);
        let mut best = (f64::INFINITY, self.prior.guess.clone());
        for start in starts {
            let (score, point) = self.score(start, &*loss, yardstick)?;
            if score < best.0 {
                best = (score, point.params);
            }
        }
        Ok(best)
    }

    /// Differential evolution, which also crosses the steps and plateaus that stop a descent.
    fn evolve(&mut self, genes: &[usize], yardstick: &Yardstick) -> Result<Vec<f64>> {
        let loss = self.loss_for(yardstick, &self.solver.problem.response.deviations);
        let prior = self.prior;
        let decode = |shares: &[f64]| {
            let mut params = prior.guess.clone();
            genes.iter().zip(shares).for_each(|(&j, &share)| params[j] = prior.value(j, share));
            params
        };
        let (seed, runtime) = (self.rng.random(), self.solver.runtime);
        let objective =
            &mut one_by_one(|shares| Ok(self.score(decode(shares), &*loss, yardstick)?.0));
        let (bounds, stop) =
            (vec![(0.0, 1.0); genes.len()], Stop::within(CALLS_PER_GENE * genes.len(), 1e-4));
        Ok(decode(&minimize(&Method::default(), &bounds, &[], stop, seed, objective, runtime)?.x))
    }

    /// The loss at the best linear parameters, and the point that has them.
    fn score(
        &mut self,
        mut params: Vec<f64>,
        loss: &dyn Loss,
        yardstick: &Yardstick,
    ) -> Result<(f64, Point)> {
        self.solver.runtime.check()?;
        let (formula, own) = (&self.solver.problem, self.weights_for(yardstick));
        formula.linear.indices.iter().for_each(|&j| params[j] = formula.origin(j));
        let is_reweighted =
            matches!(yardstick, Yardstick::Robust(_)) && !formula.linear.indices.is_empty();
        let mut point = Point { params, residuals: formula.response.deviations.clone() };
        let solver = &mut self.solver;
        for _ in 0..if is_reweighted { REWEIGHTINGS } else { 1 } {
            solver.problem.weights = loss.weights(&mut point.residuals, None, solver.runtime)?;
            multiply(&mut solver.problem.weights, own);
            point = solver.at(point.params)?;
        }
        let is_finite = max_magnitude(&point.residuals).is_finite();
        let score = loss.value(&mut kept(&point.residuals, own), None, solver.runtime)?;
        Ok((if is_finite { score } else { f64::INFINITY }, point))
    }

    fn weights_for<'y>(&self, yardstick: &'y Yardstick) -> &'y [f64]
    where
        'a: 'y,
    {
        match yardstick {
            Yardstick::Robust(_) => &self.solver.observations.weights,
            Yardstick::Squares(weights) => weights,
        }
    }

    fn loss_for(&self, yardstick: &Yardstick, errors: &[f64]) -> Box<dyn Loss> {
        let &Yardstick::Robust(Bandwidth { quantile, multiple }) = yardstick else {
            return Box::new(Squared);
        };
        let observations = self.solver.observations;
        let mut sizes = kept(errors, &observations.weights);
        sizes.iter_mut().for_each(|size| *size = size.abs());
        // A fit can zero as many errors as it has parameters.
        let fitted = self.prior.guess.len().min(sizes.len() - 1);
        let rank = fitted + (quantile * (sizes.len() - fitted) as f64) as usize;
        let reach = select(&mut sizes, rank);
        let reach = if reach > 0.0 { reach } else { 0.01 * max_magnitude(&sizes) };
        Box::new(Cauchy { width: (multiple * reach).max(observations.resolution) })
    }

    pub fn descend(
        &mut self,
        start: Vec<f64>,
        yardstick: &Yardstick,
        best: Option<&Optimum>,
    ) -> Result<Option<Optimum<'a>>> {
        let (response, weights) = (self.solver.problem.response, self.weights_for(yardstick));
        let loss = self.loss_for(yardstick, &response.deviations);
        let (score, mut point) = self.score(start, &*loss, yardstick)?;
        if !score.is_finite() {
            return Ok(None);
        }
        self.solver.problem.forget_differences();
        let stage = if self.robust { ROBUST_STAGE } else { SQUARED_STAGE };
        for _ in 0..STAGES {
            let (loss, solver) = (self.loss_for(yardstick, &point.residuals), &mut self.solver);
            let value = |point: &Point| {
                loss.value(&mut kept(&point.residuals, weights), None, solver.runtime)
            };
            let (before, lowest) =
                (value(&point)?, best.map_or(Ok(f64::INFINITY), |best| value(&best.point))?);
            let after = solver.descend(&mut point, &*loss, weights, stage)?;
            let least_fall = stage.steps as f64 * stage.tolerance;
            if after >= before * if after > 2.0 * lowest { CATCHING_UP } else { 1.0 - least_fall } {
                break;
            }
        }
        let solver = &mut self.solver;
        if self.robust {
            solver.descend_robustly(&mut point, POLISH)?;
            // That descent gives up whatever the model cannot fit closely, such as a peak's top.
            let series = Series::new(response, &point.residuals, solver.scale(&point), true);
            if series.regular().any(|z| z.abs() > 2.0 * CAP) {
                let weights = Series::weights(response, |at| series.suspects[at]);
                solver.descend(&mut point, &Squared, &weights, POLISH)?;
            }
        }
        if !solver.problem.confirms(&point)? {
            solver.problem.set_linear(Linear::default());
            return Ok(None);
        }
        let scale = self.robust.then(|| solver.scale(&point));
        Ok(Some(Optimum::new(point, scale, &solver.problem)))
    }
}
