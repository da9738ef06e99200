//! The search: descents from screened, mutated and evolved starts, until they agree.

use rand::RngExt;

use super::formula::{Formula, Linear};
use super::optimum::Optimum;
use super::prior::Prior;
use super::tuning::*;
use crate::Result;
use crate::cost::{Cauchy, Loss, Squared};
use crate::data::kept;
use crate::linalg::max_magnitude;
use crate::model::kernel::Generator;
use crate::search::{Method, Stop, minimize, one_by_one};
use crate::simd::sort::select;
use crate::solve::{Multistart, Point, Progress, Solver, Verdict};

pub struct Starts<'a> {
    pub solver: Solver<'a, Formula<'a>>,
    prior: &'a Prior,
    rng: Generator,
    /// Whether to look for the fit to most samples, and not for the least sum of squares.
    robust: bool,
    /// The first rounds, which start from the user's guess.
    guided_rounds: usize,
    /// This round's.
    bandwidth: Bandwidth,
    is_independent: bool,
    /// The hits that would end the search, if any number would.
    hits_needed: Option<usize>,
}

impl<'a> Multistart for Starts<'a> {
    type Optimum = Optimum<'a>;

    fn attempt(&mut self, round: usize, best: Option<&Optimum>) -> Result<Vec<Optimum<'a>>> {
        let genes = self.solver.problem.nonlinear();
        let draws = draws(genes.len(), round);
        let parent = best.filter(|_| round.is_multiple_of(2) && round > 2 && !genes.is_empty());
        self.bandwidth = BANDWIDTHS[round % BANDWIDTHS.len()];
        self.is_independent = parent.is_none() || genes.len() == 1;
        let start = match parent {
            _ if genes.is_empty() || round < self.guided_rounds => self.prior.guess.clone(),
            // Models often repeat a term, and one of them is then in the wrong place.
            Some(best) => {
                let len = self.rng.random_range(1..=(genes.len() - 1).clamp(1, MAX_MUTATED));
                let first = self.rng.random_range(0..=genes.len() - len);
                // Screening favours the old place, so it is left out half of the time.
                let draws = if round.is_multiple_of(4) { draws } else { 1 };
                self.screen(&best.point.params, &genes[first..][..len], draws)?
            }
            None if (round + 1).is_multiple_of(EVOLVED_EVERY) => self.evolve(&genes)?,
            None => self.screen(&self.prior.guess, &genes, draws)?,
        };
        Ok(Vec::from_iter(self.descend(start, best)?))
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
        }
        // With no genes, only the bandwidths differ from round to round.
        let patience = match genes {
            0 if best.is_none() => BANDWIDTHS.len(),
            0 => (BANDWIDTHS.len() - 1) * usize::from(self.robust),
            _ => patience(genes, self.hits_needed.is_some_and(|needed| needed <= 3)),
        };
        Ok(self.hits_needed.is_some_and(|needed| hits >= needed)
            || idle >= patience
            || round >= max_rounds(genes))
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
        let guided_rounds = usize::from(guided) * (1 + usize::from(robust));
        let bandwidth = BANDWIDTHS[0];
        Self {
            solver,
            prior,
            rng,
            robust,
            guided_rounds,
            bandwidth,
            is_independent: true,
            hits_needed: None,
        }
    }

    /// The best of some copies of `parent` whose `genes` are drawn afresh.
    fn screen(&mut self, parent: &[f64], genes: &[usize], draws: usize) -> Result<Vec<f64>> {
        let loss = self.loss_for(&self.solver.problem.response.deviations);
        let mut best = (f64::INFINITY, parent.to_vec());
        for _ in 0..draws {
            let mut params = parent.to_vec();
            genes.iter().for_each(|&j| params[j] = self.prior.value(j, self.rng.random()));
            let (score, point) = self.score(params, &*loss)?;
            if score < best.0 {
                best = (score, point.params);
            }
        }
        Ok(best.1)
    }

    /// Differential evolution, which also crosses the steps and plateaus that stop a descent.
    fn evolve(&mut self, genes: &[usize]) -> Result<Vec<f64>> {
        let (loss, prior) = (self.loss_for(&self.solver.problem.response.deviations), self.prior);
        let decode = |shares: &[f64]| {
            let mut params = prior.guess.clone();
            genes.iter().zip(shares).for_each(|(&j, &share)| params[j] = prior.value(j, share));
            params
        };
        let (seed, runtime) = (self.rng.random(), self.solver.runtime);
        let objective = &mut one_by_one(|shares| Ok(self.score(decode(shares), &*loss)?.0));
        let (bounds, stop) =
            (vec![(0.0, 1.0); genes.len()], Stop::within(CALLS_PER_GENE * genes.len(), 1e-4));
        Ok(decode(&minimize(&Method::default(), &bounds, &[], stop, seed, objective, runtime)?.x))
    }

    /// The loss at the best linear parameters, and the point that has them.
    fn score(&mut self, mut params: Vec<f64>, loss: &dyn Loss) -> Result<(f64, Point)> {
        self.solver.runtime.check()?;
        let formula = &self.solver.problem;
        formula.linear.indices.iter().for_each(|&j| params[j] = formula.origin(j));
        let reweightings =
            if self.robust && !formula.linear.indices.is_empty() { REWEIGHTINGS } else { 1 };
        let mut point = Point { params, residuals: formula.response.deviations.clone() };
        let solver = &mut self.solver;
        for _ in 0..reweightings {
            let mut weights = loss.weights(&mut point.residuals, None, solver.runtime)?;
            weights.iter_mut().zip(&solver.observations.weights).for_each(|(w, own)| *w *= own);
            solver.problem.weights = weights;
            point = solver.at(point.params)?;
        }
        Ok((solver.loss(loss, &point.residuals)?, point))
    }

    fn loss_for(&self, errors: &[f64]) -> Box<dyn Loss> {
        if !self.robust {
            return Box::new(Squared);
        }
        let (Bandwidth { quantile, multiple }, observations) =
            (self.bandwidth, self.solver.observations);
        let mut sizes = kept(errors, &observations.weights);
        sizes.iter_mut().for_each(|size| *size = size.abs());
        // A fit can zero as many errors as it has parameters.
        let fitted = self.prior.guess.len().min(sizes.len() - 1);
        let rank = fitted + (quantile * (sizes.len() - fitted) as f64) as usize;
        let reach = select(&mut sizes, rank);
        let reach = if reach > 0.0 { reach } else { 0.01 * max_magnitude(&sizes) };
        Box::new(Cauchy { width: (multiple * reach).max(observations.resolution) })
    }

    fn descend(&mut self, start: Vec<f64>, best: Option<&Optimum>) -> Result<Option<Optimum<'a>>> {
        let response = self.solver.problem.response;
        let (score, mut point) = self.score(start, &*self.loss_for(&response.deviations))?;
        if !score.is_finite() {
            return Ok(None);
        }
        self.solver.problem.forget_differences();
        let stage = if self.robust { ROBUST_STAGE } else { SQUARED_STAGE };
        for _ in 0..STAGES {
            let (loss, solver) = (self.loss_for(&point.residuals), &mut self.solver);
            let before = solver.loss(&*loss, &point.residuals)?;
            let after =
                solver.descend(&mut point, &*loss, &response.observations.weights, stage)?;
            let lowest =
                best.map_or(Ok(f64::INFINITY), |best| solver.loss(&*loss, &best.point.residuals))?;
            let least_fall = stage.steps as f64 * stage.tolerance;
            if after >= before * if after > 2.0 * lowest { CATCHING_UP } else { 1.0 - least_fall } {
                break;
            }
        }
        let solver = &mut self.solver;
        if self.robust {
            let is_hopeless = best.is_some_and(|best| solver.scale(&point) > HOPELESS * best.scale);
            solver.descend_robustly(&mut point, if is_hopeless { TOKEN_POLISH } else { POLISH })?;
        }
        if !solver.problem.confirms(&point)? {
            solver.problem.set_linear(Linear::default());
            return Ok(None);
        }
        let scale = self.robust.then(|| solver.scale(&point));
        Optimum::new(point, scale, &solver.problem).map(Some)
    }
}
