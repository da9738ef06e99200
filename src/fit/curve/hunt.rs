//! The global search: descents from screened, mutated and evolved starts, until they agree.

use rand::RngExt;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::formula::{Formula, Linear, largest};
use super::prior::Prior;
use crate::Result;
use crate::cost::Cost;
use crate::fit::loss::Loss;
use crate::fit::refine::{Effort, Point, Refiner, kept};
use crate::search::{Batch, Method, Stop, minimize};
use crate::simd::sort::{median, select};

/// Robust descents take turns to heed these shares of the samples at first. The largest finds a
/// narrow feature, and the smallest survives the most outliers.
const HEEDED: [f64; 3] = [0.75, 0.95, 0.55];
/// In comparing two fits, no residual counts for more than this many scales.
const CAP: f64 = 3.5;
/// With fewer samples, residuals cannot show that they hold no pattern.
const ENOUGH_TO_JUDGE: usize = 30;

pub struct Hunt<'a, 'b> {
    pub refiner: &'a mut Refiner<'b, Formula<'b>>,
    pub prior: &'a Prior,
    pub rng: &'a mut Xoshiro256PlusPlus,
    /// The samples that are present, in the order of x. Empty unless x is one series.
    pub order: &'a [u32],
    /// Whether to look for the fit to most samples, and not for the least sum of squares.
    pub robust: bool,
    /// The response less its median.
    pub deviations: Vec<f64>,
}

/// A local optimum.
struct Found {
    point: Point,
    scale: f64,
}

enum Verdict {
    Better,
    Same,
    Worse,
}

impl Hunt<'_, '_> {
    /// The best point, or `None` if the function was never finite. `guided` trusts the guess.
    pub fn run(&mut self, guided: bool) -> Result<Option<Point>> {
        let mut best: Option<Found> = None;
        // Since the best was found: the rounds, and the independent starts that ended there.
        let (mut idle, mut hits) = (0, 0);
        for round in 0.. {
            let genes = self.refiner.problem.nonlinear();
            let heeded = HEEDED[round % HEEDED.len()];
            let tries = (2 + 2 * genes.len()) * (1 + round.min(12) / 2);
            let mutant = best.as_ref().filter(|_| round % 2 == 0 && round > 2 && genes.len() > 1);
            let start = match mutant {
                _ if genes.is_empty() || (guided && round == 0) => self.prior.guess.clone(),
                _ if guided && round == 1 && self.robust => self.prior.guess.clone(),
                // Models often repeat a term, and one of them is then in the wrong place.
                Some(best) => {
                    let len = self.rng.random_range(1..=3.min(genes.len() - 1));
                    let first = self.rng.random_range(0..=genes.len() - len);
                    self.screen(&best.point.params, &genes[first..][..len], tries / 2, heeded)?
                }
                None if round % 10 == 7 => self.evolve(&genes, heeded)?,
                None => self.screen(&self.prior.guess, &genes, tries, heeded)?,
            };
            let independent = usize::from(mutant.is_none());
            idle += 1;
            if let Some(found) = self.descend(start, heeded, best.as_ref())? {
                match best.as_ref().map(|best| (self.compare(&found, best), best)) {
                    None | Some((Verdict::Better, _)) => (best, idle, hits) = (Some(found), 0, 1),
                    Some((Verdict::Same, old)) => {
                        hits += independent;
                        // Of a fit's mirror images and aliases, users expect the one by their guess.
                        let distance = |found: &Found| self.prior.distance(&found.point.params);
                        if distance(&found) < distance(old) - 0.1 {
                            best = Some(found);
                        }
                    }
                    Some((Verdict::Worse, _)) => {}
                }
            }
            let patience = if genes.is_empty() { 2 } else { 10 + 5 * genes.len() };
            let done = best.as_ref().is_some_and(|best| match self.is_complete(best) {
                Some(true) => hits > usize::from(!(guided && round == 0)) || 3 * idle >= patience,
                None => hits >= 4 && self.is_interior(best),
                Some(false) => hits >= 7 && self.is_interior(best),
            });
            if done || idle >= patience || round >= 5 * patience {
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
        heeded: f64,
    ) -> Result<Vec<f64>> {
        let loss = self.loss_for(&self.deviations, heeded);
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
    fn evolve(&mut self, genes: &[usize], heeded: f64) -> Result<Vec<f64>> {
        let (loss, prior) = (self.loss_for(&self.deviations, heeded), self.prior);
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
        let (bounds, stop) = (vec![(0.0, 1.0); genes.len()], Stop::within(150 * genes.len(), 1e-3));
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
        let mut point = Point { params, residuals: self.deviations.clone() };
        for _ in 0..reweightings {
            let weights = &mut self.refiner.problem.weights;
            loss.weigh(&mut point.residuals, weights);
            weights
                .iter_mut()
                .zip(self.refiner.missing)
                .for_each(|(w, &gap)| *w *= f64::from(!gap));
            point = self.refiner.at(point.params)?;
        }
        Ok((loss.of(&mut point.residuals.clone()), point))
    }

    /// A loss that treats `heeded` of these errors about as least squares would.
    fn loss_for(&self, errors: &[f64], heeded: f64) -> Loss {
        if self.robust {
            Loss::Cauchy { width: self.reach(errors, heeded) }
        } else {
            Loss::Plain(Cost::Squared)
        }
    }

    fn reach(&self, errors: &[f64], heeded: f64) -> f64 {
        let mut sizes = kept(errors, self.refiner.missing);
        sizes.iter_mut().for_each(|size| *size = size.abs());
        // A fit can zero as many errors as it has parameters.
        let fitted = self.prior.guess.len().min(sizes.len() - 1);
        let rank = fitted + (heeded * (sizes.len() - fitted) as f64) as usize;
        let reach = select(&mut sizes, rank);
        2.0 * if reach > 0.0 { reach } else { largest(&sizes) }.max(self.refiner.resolution)
    }

    fn descend(
        &mut self,
        start: Vec<f64>,
        heeded: f64,
        best: Option<&Found>,
    ) -> Result<Option<Found>> {
        let (score, mut point) = self.score(start, self.loss_for(&self.deviations, heeded))?;
        if !score.is_finite() {
            return Ok(None);
        }
        let missing = self.refiner.missing;
        self.refiner.problem.differences.fill(0.0);
        // In stages, so that one that crawls far behind the best can be dropped.
        for _ in 0..30 {
            let loss = self.loss_for(&point.residuals, heeded);
            let before = loss.of(&mut point.residuals.clone());
            let effort = Effort { steps: 5, tolerance: if self.robust { 1e-2 } else { 1e-5 } };
            let after = self.refiner.descend(&mut point, loss, missing, effort)?;
            let behind =
                best.is_some_and(|best| after > 2.0 * loss.of(&mut best.point.residuals.clone()));
            let slow = if behind {
                0.1
            } else if self.robust {
                0.03
            } else {
                1e-4
            };
            if after >= (1.0 - slow) * before {
                break;
            }
        }
        if self.robust {
            let hopeless = best.is_some_and(|best| self.refiner.scale(&point) > 20.0 * best.scale);
            let steps = if hopeless { 3 } else { 30 };
            self.refiner.shed_outliers(&mut point, Effort { steps, tolerance: 2e-3 })?;
        }
        if !self.refiner.problem.confirms(&point)? {
            self.refiner.problem.set_linear(Linear::default());
            return Ok(None);
        }
        let scale = if self.robust {
            self.refiner.scale(&point)
        } else {
            let squares: f64 = point.residuals.iter().map(|residual| residual * residual).sum();
            (squares / self.count() as f64).sqrt().max(self.refiner.resolution)
        };
        Ok(Some(Found { point, scale }))
    }

    fn count(&self) -> usize {
        self.refiner.missing.iter().filter(|&&missing| !missing).count()
    }

    fn compare(&self, new: &Found, old: &Found) -> Verdict {
        let scale = new.scale.min(old.scale);
        let cap = if self.robust { CAP } else { f64::INFINITY };
        let loss = |found: &Found| -> f64 {
            found.point.residuals.iter().map(|e| (e.abs() / scale).min(cap).powi(2)).sum()
        };
        let pairs = new.point.residuals.iter().zip(&old.point.residuals);
        let gap: f64 = pairs.map(|(a, b)| ((a - b) / scale).powi(2)).sum();
        // Fits within one standard error of each other are one; least squares can be stricter.
        if gap <= if self.robust { 1.0 + 0.005 * self.count() as f64 } else { 0.05 } {
            Verdict::Same
        } else if loss(new) < loss(old) {
            Verdict::Better
        } else {
            Verdict::Worse
        }
    }

    /// Whether the fit explains the data and leaves no pattern along x, if that can be told.
    fn is_complete(&self, found: &Found) -> Option<bool> {
        let residuals = &found.point.residuals;
        if largest(residuals) <= self.refiner.resolution {
            return Some(true);
        }
        if self.order.len() < ENOUGH_TO_JUDGE {
            return None;
        }
        let capped = |&t: &u32| (residuals[t as usize] / found.scale).clamp(-CAP, CAP);
        let mut errors: Vec<f64> = self.order.iter().map(capped).collect();
        let mean = errors.iter().sum::<f64>() / errors.len() as f64;
        errors.iter_mut().for_each(|error| *error -= mean);
        let product =
            |lag: usize| errors.iter().zip(&errors[lag..]).map(|(a, b)| a * b).sum::<f64>();
        let z = |lag: usize| product(lag) / product(0) * (errors.len() as f64).sqrt();
        let patterned = z(1) + z(2) + z(3) > 3.0 || (1..=3).any(|lag| z(lag).abs() > 3.0);
        let mut sizes: Vec<f64> = self.deviations.iter().map(|value| value.abs()).collect();
        let explains = found.scale < median(&mut sizes)
            || 3.0 * found.scale < self.reach(&self.deviations, 0.9) / 2.0;
        Some(!patterned && explains)
    }

    /// Many starts end with a term switched off at a bound, so their agreement proves nothing.
    fn is_interior(&self, found: &Found) -> bool {
        let mut limits = found.point.params.iter().zip(self.refiner.bounds);
        limits.all(|(&value, &(low, high))| {
            low == high
                || (value - low).min(high - value)
                    > 1e-9 * value.abs() + 1e-12 * (high - low).min(1.0)
        })
    }
}
