//! The global search: descents from screened, mutated and evolved starts, until they agree.

use rand::RngExt;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::formula::{Formula, Linear, largest};
use super::optimum::{Optimum, Verdict};
use super::prior::Prior;
use super::response::Response;
use crate::Result;
use crate::cost::Cost;
use crate::fit::loss::Loss;
use crate::fit::refine::{Effort, Point, Refiner, kept};
use crate::search::{Batch, Method, Stop, minimize};
use crate::simd::sort::select;

/// The width of a Cauchy loss, as a multiple of a quantile of the errors' sizes.
#[derive(Clone, Copy)]
struct Heed {
    quantile: f64,
    multiple: f64,
}

/// Robust descents take these in turn: the widest finds a narrow feature, and the narrowest
/// survives the most outliers.
const HEEDS: [Heed; 3] = [
    Heed { quantile: 0.7, multiple: 1.5 },
    Heed { quantile: 0.5, multiple: 0.4 },
    Heed { quantile: 0.95, multiple: 2.0 },
];

pub struct Hunt<'a, 'b> {
    pub refiner: &'a mut Refiner<'b, Formula<'b>>,
    pub response: &'b Response,
    pub prior: &'a Prior,
    pub rng: &'a mut Xoshiro256PlusPlus,
    /// Whether to look for the fit to most samples, and not for the least sum of squares.
    pub robust: bool,
}

impl<'b> Hunt<'_, 'b> {
    /// The best point, or `None` if the function was never finite. `guided` trusts the guess.
    pub fn run(&mut self, guided: bool) -> Result<Option<Point>> {
        let mut best: Option<Optimum> = None;
        // Since the best was found: the rounds, and the independent starts that ended there.
        let (mut idle, mut hits, mut needed) = (0, 0, None);
        let guesses = if guided { 1 + usize::from(self.robust) } else { 0 };
        for round in 0.. {
            let (genes, heed) = (self.refiner.problem.nonlinear(), HEEDS[round % HEEDS.len()]);
            let tries = (2 + 2 * genes.len()) * (1 + round.min(12) / 2);
            let parent = best.as_ref().filter(|_| round % 2 == 0 && round > 2 && !genes.is_empty());
            let start = match parent {
                _ if genes.is_empty() || round < guesses => self.prior.guess.clone(),
                // Models often repeat a term, and one of them is then in the wrong place.
                Some(best) => {
                    let len = self.rng.random_range(1..=(genes.len() - 1).clamp(1, 3));
                    let first = self.rng.random_range(0..=genes.len() - len);
                    // Screening favours the old place, so it is left out half of the time.
                    let tries = if round % 4 == 0 { tries } else { 1 };
                    self.screen(&best.point.params, &genes[first..][..len], tries, heed)?
                }
                None if round % 8 == 7 => self.evolve(&genes, heed)?,
                None => self.screen(&self.prior.guess, &genes, tries, heed)?,
            };
            let independent = parent.is_none() || genes.len() == 1;
            idle += 1;
            if let Some(found) = self.descend(start, heed, best.as_ref())? {
                let verdict = best.as_ref().map_or(Verdict::Better, |best| found.compare(best));
                if verdict == Verdict::Better {
                    (idle, hits, needed) = (0, 1, found.hits_needed(round < guesses));
                    best = Some(found);
                } else if let Some(old) = best.as_mut().filter(|_| verdict == Verdict::Same) {
                    hits += usize::from(independent);
                    // Of a fit's mirror images and aliases, users expect the one by their guess.
                    let distance = |fit: &Optimum| self.prior.distance(&fit.point.params);
                    if distance(&found) < distance(old) - 0.1 {
                        *old = found;
                    }
                }
            }
            let patience = match (genes.len(), needed) {
                (0, _) => 2 * usize::from(self.robust),
                (count, Some(..=3)) => 4 + 2 * count,
                (count, _) => 10 + 6 * count,
            };
            let agreed = needed.is_some_and(|needed| hits >= needed);
            let stale = idle >= if best.is_some() { patience } else { patience.max(3) };
            if agreed || stale || round >= 100 + 20 * genes.len() {
                break;
            }
        }
        Ok(best.map(|found| found.point))
    }

    /// The best of some copies of `parent` whose `genes` are drawn afresh.
    fn screen(
        &mut self,
        parent: &[f64],
        genes: &[usize],
        tries: usize,
        heed: Heed,
    ) -> Result<Vec<f64>> {
        let loss = self.loss_for(&self.response.deviations, heed);
        let mut best = (f64::INFINITY, parent.to_vec());
        for _ in 0..tries {
            let mut params = parent.to_vec();
            genes.iter().for_each(|&j| params[j] = self.prior.value(j, self.rng.random()));
            let (score, point) = self.score(params, loss)?;
            if score < best.0 {
                best = (score, point.params);
            }
        }
        Ok(best.1)
    }

    /// Differential evolution, which also crosses the steps and plateaus that stop a descent.
    fn evolve(&mut self, genes: &[usize], heed: Heed) -> Result<Vec<f64>> {
        let (loss, prior) = (self.loss_for(&self.response.deviations, heed), self.prior);
        let decode = |shares: &[f64]| {
            let mut params = prior.guess.clone();
            genes.iter().zip(shares).for_each(|(&j, &share)| params[j] = prior.value(j, share));
            params
        };
        let (seed, runtime) = (self.rng.random(), self.refiner.runtime);
        let mut objective = |batch: Batch<f64>, scores: &mut [f64]| {
            for (shares, score) in batch.genes.chunks(batch.width).zip(scores) {
                *score = self.score(decode(shares), loss)?.0;
            }
            Ok(())
        };
        let (bounds, stop) = (vec![(0.0, 1.0); genes.len()], Stop::within(150 * genes.len(), 1e-4));
        let outcome =
            minimize(&Method::default(), &bounds, &[], stop, seed, &mut objective, runtime)?;
        Ok(decode(&outcome.x))
    }

    /// The loss at the best linear parameters, and the point that has them.
    fn score(&mut self, mut params: Vec<f64>, loss: Loss) -> Result<(f64, Point)> {
        self.refiner.runtime.check()?;
        let formula = &mut self.refiner.problem;
        formula.linear.indices.iter().for_each(|&j| params[j] = formula.origin(j));
        let reweightings = if self.robust && !formula.linear.indices.is_empty() { 3 } else { 1 };
        let mut point = Point { params, residuals: self.response.deviations.clone() };
        for _ in 0..reweightings {
            let weights = &mut self.refiner.problem.weights;
            loss.weigh(&mut point.residuals, weights);
            weights
                .iter_mut()
                .zip(&self.response.missing)
                .for_each(|(w, &gap)| *w *= f64::from(!gap));
            point = self.refiner.at(point.params)?;
        }
        Ok((loss.of(&mut point.residuals.clone()), point))
    }

    fn loss_for(&self, errors: &[f64], heed: Heed) -> Loss {
        if !self.robust {
            return Loss::Plain(Cost::Squared);
        }
        let mut sizes = kept(errors, &self.response.missing);
        sizes.iter_mut().for_each(|size| *size = size.abs());
        // A fit can zero as many errors as it has parameters.
        let fitted = self.prior.guess.len().min(sizes.len() - 1);
        let rank = fitted + (heed.quantile * (sizes.len() - fitted) as f64) as usize;
        let reach = heed.multiple * select(&mut sizes, rank);
        let reach = if reach > 0.0 { reach } else { 0.01 * heed.multiple * largest(&sizes) };
        Loss::Cauchy { width: reach.max(self.response.resolution) }
    }

    fn descend(
        &mut self,
        start: Vec<f64>,
        heed: Heed,
        best: Option<&Optimum>,
    ) -> Result<Option<Optimum<'b>>> {
        let (score, mut point) =
            self.score(start, self.loss_for(&self.response.deviations, heed))?;
        if !score.is_finite() {
            return Ok(None);
        }
        self.refiner.problem.forget_differences();
        let tolerance = if self.robust { 1e-2 } else { 1e-5 };
        // In stages, so that the loss can narrow, and a crawl far behind the best can be dropped.
        for _ in 0..30 {
            let loss = self.loss_for(&point.residuals, heed);
            let value = |point: &Point| loss.of(&mut point.residuals.clone());
            let (before, effort) = (value(&point), Effort { steps: 5, tolerance });
            let after = self.refiner.descend(&mut point, loss, &self.response.missing, effort)?;
            let behind = best.is_some_and(|best| after > 2.0 * value(&best.point));
            if after >= before * if behind { 0.9 } else { 1.0 - 5.0 * tolerance } {
                break;
            }
        }
        if self.robust {
            let hopeless = best.is_some_and(|best| self.refiner.scale(&point) > 20.0 * best.scale);
            let steps = if hopeless { 3 } else { 30 };
            self.refiner.shed_outliers(&mut point, Effort { steps, tolerance: 2e-3 })?;
        }
        let formula = &mut self.refiner.problem;
        if !formula.confirms(&point)? {
            formula.set_linear(Linear::default());
            return Ok(None);
        }
        let stuck = formula.is_stuck(&point.params);
        let variances = if self.robust { &formula.variances[..] } else { &[] };
        let leverages =
            variances.iter().zip(&formula.weights).map(|(v, w)| (v * w).min(1.0)).collect();
        let scale = self.robust.then(|| self.refiner.scale(&point));
        Ok(Some(Optimum::new(point, scale, leverages, stuck, self.response)))
    }
}
