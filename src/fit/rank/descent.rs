//! Minimises the dispersion, which is convex and piecewise linear, by BFGS.
//!
//! With many rows the pieces are too small to see, and the first metric is already Newton's.
//! With few, the metric flattens along the creases, and the gap still falls geometrically
//! (Lewis and Overton, 2013), provided that the line search asks only for weak Wolfe conditions.

use super::ranking::{Ranking, Scoring};
use super::table::Table;
use super::tuning::*;
use crate::linalg::{Basis, add_scaled, difference, dot};
use crate::{Result, Runtime};

/// That of the rows that have a weight, whose `basis` this is.
pub struct Dispersion<'a, 's> {
    pub table: &'a Table,
    pub basis: &'a Basis,
    pub scoring: &'s Scoring<'s>,
    /// The gap to the minimum that may remain, for each row, relative to the residuals' spread.
    pub tolerance: f64,
}

impl<'s> Dispersion<'_, 's> {
    /// Takes `coef` from a start to the minimum. The intercept is left as it comes.
    pub fn minimise(&self, coef: &mut [f64], runtime: &Runtime) -> Result<Ranking<'s>> {
        let rank = |coef: &[f64]| {
            Ranking::new(self.scoring, &self.table.residuals(coef, runtime)?, runtime)
        };
        self.basis.avoid_nulls(coef);
        let mut ranking = rank(coef)?;
        if ranking.spread() > WIDEST_SPREAD {
            coef.fill(0.0);
            ranking = rank(coef)?;
        }
        // Each time the residuals shrink much, the metric is out of date.
        while !self.descend(coef, &mut ranking, runtime)? {
            ranking = rank(coef)?;
        }
        Ok(ranking)
    }

    /// Returns whether it reached the minimum, and did not stop because the residuals shrank.
    fn descend(&self, coef: &mut [f64], ranking: &mut Ranking, runtime: &Runtime) -> Result<bool> {
        let (table, terms) = (self.table, self.table.terms());
        let count = ranking.sorted.len();
        let unit = ranking.spread().clamp(NARROWEST_SPREAD, WIDEST_SPREAD);
        let rounding = f64::EPSILON * coef.iter().fold(1.0, |sum, c| sum + c.abs());
        let range = ranking.sorted[count - 1] - ranking.sorted[0];
        if self.basis.axes.len() == 1 || range <= 16.0 * rounding {
            return Ok(true);
        }
        // The inverse Hessian is the sum of these directions' outer products, so it stays positive.
        let mut directions = self.basis.axes[1..].to_vec();
        for direction in &mut directions {
            direction.resize(terms, 0.0);
            direction.iter_mut().for_each(|value| *value *= (TAU_PER_SPREAD * unit).sqrt());
        }
        let along = |directions: &[Vec<f64>], vector: &[f64]| {
            Vec::from_iter(directions.iter().map(|direction| dot(direction, vector)))
        };

        let (mut rates, mut row_scores) = (vec![0.0; table.rows()], vec![0.0; table.rows()]);
        let mut downhill = |ranking: &Ranking| {
            ranking.scatter(&mut row_scores);
            table.columns.project(terms, &row_scores, runtime)
        };
        let mut pull = downhill(ranking)?;
        let mut settled = 0;
        for iteration in 0..1000 + 500 * terms {
            runtime.check()?;
            let mut before = along(&directions, &pull);
            let decrement = dot(&before, &before);
            let gap = self.tolerance.max(concession(count, iteration))
                * ranking.spread().min(WIDEST_SPREAD);
            let tolerance = self.scoring.total * gap.max(0.01 * rounding);
            // A long first step is Newton's. Among the creases, one short step proves little.
            settled = if decrement <= tolerance { settled + 1 } else { 0 };
            if settled > (iteration / 8).min(3) || decrement == 0.0 {
                break;
            }
            let mut line = vec![0.0; terms];
            for (direction, &share) in directions.iter().zip(&before) {
                add_scaled(&mut line, share, direction);
            }
            table.columns.combine(&line, &mut rates, runtime)?;
            ranking.aim(&rates);
            let step = self.search_line(ranking, decrement, runtime)?;
            ranking.accept();
            add_scaled(coef, step, &line);
            let shrank = (NARROWEST_SPREAD..SHRUNK * unit).contains(&ranking.spread());
            if shrank && iteration < 6 && count > 8 * terms {
                return Ok(false);
            }

            pull = downhill(ranking)?;
            let fall = difference(&before, &along(&directions, &pull));
            if dot(&before, &fall) <= 0.0 {
                break;
            }
            // Ties can put the point on a crease, where the gradient need not lead down. The tiny
            // step then only crossed it, and the metric should narrow no more than usual.
            let step = if step < SHORTEST_STEP { 0.1 } else { step };
            before.iter_mut().chain(&mut line).for_each(|value| *value *= step);
            update(&mut directions, &line, &before, &fall, iteration == 0);
        }
        Ok(true)
    }

    /// A step that lowers the dispersion and flattens its slope, which starts at `-decrement`.
    /// If there is none, the last that was tried.
    fn search_line(&self, ranking: &mut Ranking, decrement: f64, runtime: &Runtime) -> Result<f64> {
        let (mut short, mut long, mut step) = (0.0, f64::INFINITY, 1.0);
        loop {
            let probe = ranking.probe(step, runtime)?;
            if probe.change > -WOLFE[0] * step * decrement {
                long = step;
            } else if probe.slope < -WOLFE[1] * decrement {
                short = step;
            } else {
                return Ok(step);
            }
            if !(SHORTEST_STEP..1e150).contains(&step) || long - short < 1e-9 * short {
                return Ok(step);
            }
            // Shares that no round number matches, so that tied data is not met on a crease.
            step = if long.is_finite() { short + 0.382_1 * (long - short) } else { 3.217 * step };
        }
    }
}

/// The BFGS update for a move by `line`. In terms of the directions, that move is `moved` and
/// the gradient grew by `growth`.
fn update(directions: &mut [Vec<f64>], line: &[f64], moved: &[f64], growth: &[f64], first: bool) {
    let curvature = dot(moved, growth);
    // The first move shows how far off the guess of tau was, in every direction alike.
    let gain = if first { (curvature / dot(growth, growth)).clamp(0.25, 4.0).sqrt() } else { 1.0 };
    let stretch = (curvature * dot(moved, moved)).sqrt().recip();
    for ((direction, moved), growth) in directions.iter_mut().zip(moved).zip(growth) {
        let factor = stretch * moved - gain * growth / curvature;
        direction.iter_mut().zip(line).for_each(|(d, line)| *d = gain * *d + factor * line);
    }
}
