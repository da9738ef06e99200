//! A fitted band with a stated coverage.

use super::model::{Local, Model};
use super::monotone::Monotone;
use super::tuning::STAND_INS;
use crate::data::{Matrix, at_rank, quantile, sorted};
use crate::noise::outliers::{is_held, within};
use crate::simd::all_finite;
use crate::{Result, Runtime};

#[derive(Clone, Debug)]
pub struct CoverageBand {
    pub model: Model,
    /// If there is one, it gives the bounds, and the model only the outliers.
    pub monotone: Option<Monotone>,
    /// An outlier's error is outside these. Without them, there is none.
    pub fences: Option<[f64; 2]>,
    /// Or it is held at one of these ranges of standard responses.
    pub set_points: Vec<[f64; 2]>,
    /// It is also farther from the centre than this, in the user's units.
    pub tolerance: f64,
    /// What y can be, and what the bounds are held within.
    pub y_range: [f64; 2],
    pub bounds_range: [f64; 2],
    /// For each column, values to try in place of a missing one. None if the model knows those.
    pub stand_ins: Vec<Vec<f64>>,
}

impl CoverageBand {
    /// The results of `evaluate` on the rows of `x`. Where a row lacks a value that the model
    /// needs, `merge` makes one result of those with each of its stand-ins.
    fn map_rows<T: Clone + Default + Send>(
        &self,
        x: Matrix,
        runtime: &Runtime,
        evaluate: impl Fn(Matrix, &[usize], &mut [T]) -> Result<()> + Sync,
        merge: impl Fn(&[T]) -> T + Sync,
    ) -> Result<Vec<T>> {
        let is_unknown =
            |(column, value): (usize, f64)| value.is_nan() && !self.stand_ins[column].is_empty();
        self.model.features.map_rows(x, self.model.nanos_per_row(), runtime, |rows, results| {
            evaluate(x, rows, results)?;
            if all_finite(x.stored_between(rows[0], rows[0] + rows.len())) {
                return Ok(());
            }
            let unknown =
                Vec::from_iter(rows.iter().copied().filter(|&row| x.cells(row).any(is_unknown)));
            let mut tries = vec![vec![T::default(); unknown.len()]; STAND_INS];
            for (k, results) in tries.iter_mut().enumerate().filter(|_| !unknown.is_empty()) {
                // Each column takes its stand-ins in another order.
                let pick = |(column, values): (usize, &Vec<f64>)| {
                    *values
                        .get((2 * column + 1) * k % STAND_INS * values.len() / STAND_INS)
                        .unwrap_or(&f64::NAN)
                };
                let stand_ins = Vec::from_iter(self.stand_ins.iter().enumerate().map(pick));
                evaluate(x.with_stand_ins(&stand_ins), &unknown, results)?;
            }
            for (at, row) in unknown.into_iter().enumerate() {
                results[row - rows[0]] =
                    merge(&Vec::from_iter(tries.iter().map(|results| results[at].clone())));
            }
            Ok(())
        })
    }

    /// The lower bound, the prediction and the upper bound. With too few rows for the fit's own
    /// coverage, they are of no coverage.
    pub fn predict(
        &self,
        x: Matrix,
        coverage: Option<f64>,
        runtime: &Runtime,
    ) -> Result<Vec<[f64; 3]>> {
        let limits = self.monotone.as_ref().map_or(&self.model.limits, |monotone| &monotone.limits);
        let (coverage, pair) = match coverage {
            Some(coverage) => (coverage, limits.at(coverage)?),
            None => (limits.coverage, limits.at(limits.coverage).unwrap_or_default()),
        };
        let asked = self
            .monotone
            .as_ref()
            .map_or_else(|| self.model.asked(), |monotone| monotone.asked(x.width));
        let [least, most] = self.bounds_range;
        let evaluate = |x: Matrix, rows: &[usize], results: &mut [[f64; 3]]| {
            if let Some(monotone) = &self.monotone {
                monotone.predict(&asked.at(x, rows), self.model.response, pair, results);
            } else {
                let local = self.model.at(x, rows, &asked, runtime)?;
                results.iter_mut().enumerate().for_each(|(at, slot)| {
                    *slot = local.band(at, coverage, pair, self.bounds_range)
                });
            }
            for slot in results {
                let [lower, centre, upper] = slot.map(|value| value.max(least).min(most));
                *slot = [lower, centre.max(lower).min(upper), upper];
            }
            Ok(())
        };
        self.map_rows(x, runtime, evaluate, |tries| {
            let [lowers, centres, uppers] =
                [0, 1, 2].map(|k| sorted(tries.iter().map(|band| band[k])));
            let centre = quantile(&centres, 0.5);
            // The doubt about the centre adds to the noise: as variances do, or outright to keep an order.
            let [lower, upper] = [(&lowers, -1.0), (&uppers, 1.0)].map(|(bounds, side)| {
                let rank = (1.0 + side * coverage) / 2.0 * STAND_INS as f64 - 0.5;
                let (noise, doubt) =
                    (quantile(bounds, 0.5) - centre, at_rank(&centres, rank) - centre);
                if self.monotone.is_some() {
                    at_rank(bounds, rank)
                } else {
                    centre + side * noise.hypot(doubt)
                }
            });
            [lower.max(least), centre, upper.min(most)]
        })
    }

    pub fn outliers(&self, x: Matrix, y: &[f64], runtime: &Runtime) -> Result<Vec<bool>> {
        x.check_length(y)?;
        let asked = self.model.asked();
        // On which side of the regular rows each lies, if on either.
        let evaluate = |x: Matrix, rows: &[usize], sides: &mut [i8]| {
            let local = self.fences.map(|_| self.model.at(x, rows, &asked, runtime)).transpose()?;
            for (at, (side, &row)) in sides.iter_mut().zip(rows).enumerate() {
                let is_outlier = |local: &&Local| self.is_outlier(local, at, y[row]);
                *side = local
                    .as_ref()
                    .filter(is_outlier)
                    .map_or(0, |local| local.error(at, y[row]).signum() as i8);
            }
            Ok(())
        };
        let sides = self.map_rows(x, runtime, evaluate, |tries| {
            tries[0] * i8::from(tries.iter().all(|&side| side == tries[0]))
        })?;
        Ok(sides.iter().zip(y).map(|(&side, &y)| side != 0 || !within(self.y_range, y)).collect())
    }

    #[inline]
    pub(super) fn is_outlier(&self, local: &Local, at: usize, y: f64) -> bool {
        let Model { response, piles, limits, .. } = &self.model;
        let error = local.error(at, y);
        let is_held = is_held(&self.set_points, response.of(y), error);
        let Some(fences) = self.fences.filter(|&fences| is_held || !within(fences, error)) else {
            return false;
        };
        let is_far = (y - response.undo(local.centre[at])).abs() > self.tolerance
            && !local.is_within(at, y, limits.own.unwrap_or_default());
        let fences = (error / fences[usize::from(error > 0.0)]).abs();
        let mut chances = piles.iter().zip(&local.chances).filter(|(pile, _)| pile.value == y);
        is_far && chances.all(|(pile, chances)| pile.is_stray(chances[at], fences))
    }

    /// Fails if the regular training rows were too few for the fit's own coverage.
    pub fn require_bounds(&self) -> Result<()> {
        let limits = &self.model.limits;
        limits.at(limits.coverage).map(drop)
    }
}
