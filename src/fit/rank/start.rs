//! The high-breakdown start: a bisquare S-estimate on a sample of the rows.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use nalgebra::{DMatrix, DVector};
use rand::SeedableRng;
use rand::seq::index::sample;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::leverage::central_rows;
use super::table::{Table, add_scaled};
use crate::fit::robust::MEDIAN_MAGNITUDE;
use crate::simd::sort::median;
use crate::simd::{LANES, Vector, load, store, sum_lanes};
use crate::{Result, Runtime, vectorized};

/// The bisquare's width in sigmas, at which half of the rows may be outliers.
const WIDTH: f64 = 1.5476;
/// Its width for 95% efficiency under Gaussian noise.
const EFFICIENT_WIDTH: f64 = 4.685;
/// The scale of an exact fit, in units of the response's.
const LEAST_SCALE: f64 = 1e-14;
const FINALISTS: usize = 5;

/// Coefficients, and the M-estimate of their residuals' scale.
pub struct Start {
    pub coef: Vec<f64>,
    pub scale: f64,
}

pub fn find(table: &Table, seed: u64, runtime: &Runtime) -> Result<Start> {
    let rng = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
    let all = draw(table, 2000 + 20 * table.terms(), rng);
    let central = all.take(&central_rows(&all, runtime)?);
    let narrow = search(&central, rng, runtime)?;
    if all.rows - central.rows <= all.rows / 50 {
        return Ok(narrow);
    }
    // Far rows are often good ones, as with powers of a predictor, and a fit without them says
    // little about them. They count from the start, unless the central rows object.
    let wide = search(&all, rng, runtime)?;
    let width = EFFICIENT_WIDTH * narrow.scale;
    let mut on_central = Fitter::new(&central, runtime);
    let wide_coef = Fitter::new(&all, runtime).settle(wide.coef.clone(), width)?;
    let narrow_coef = on_central.settle(narrow.coef.clone(), width)?;
    let excess = on_central.loss(&wide_coef, width)? - on_central.loss(&narrow_coef, width)?;
    // Near zero the loss is 3 (e / width)^2, so this is about chi-squared if both fits are right.
    let terms = table.terms() as f64;
    let agrees = excess * EFFICIENT_WIDTH.powi(2) / 3.0 < terms + 2.0 * (2.0 * terms).sqrt();
    Ok(if agrees { wide } else { narrow })
}

fn draw(table: &Table, count: usize, rng: &mut Xoshiro256PlusPlus) -> Table {
    table.take(&sample(rng, table.rows, count.min(table.rows)).into_vec())
}

/// Many starts on a small sample, and the best of them again on all rows.
fn search(large: &Table, rng: &mut Xoshiro256PlusPlus, runtime: &Runtime) -> Result<Start> {
    let terms = large.terms();
    let small = draw(large, 200 + 8 * terms, rng);
    let (mut on_large, mut on_small) = (Fitter::new(large, runtime), Fitter::new(&small, runtime));

    // Without leverage, a convex fit is seldom far off, at any number of columns.
    let convex = on_large.least_absolute()?;

    // Enough exact fits to few rows that one has no outlier, as long as that is within reach.
    let count = (7 << terms.min(5)).min(200_000 / terms.pow(3));
    let width = EFFICIENT_WIDTH * on_small.improve(convex.clone(), 0)?.scale;
    let mut exact = Vec::with_capacity(count);
    for _ in 0..count {
        runtime.check()?;
        let mut coef = convex.clone();
        Fitter::new(&draw(&small, terms, rng), runtime).least_squares(&mut coef)?;
        exact.push((on_small.loss(&coef, width)?, coef));
    }
    exact.sort_by(|a, b| a.0.total_cmp(&b.0));
    let promising = exact.into_iter().take(FINALISTS + count / 8);
    let starts = promising.map(|(_, coef)| on_small.improve(coef, 2)).collect::<Result<_>>()?;
    let mut finalists = vec![on_small.improve(vec![0.0; terms], 10)?];
    for start in best(starts, FINALISTS) {
        finalists.push(on_small.improve(start.coef, 10)?);
    }
    let last = best(finalists, 2).into_iter().map(|start| start.coef).chain([convex]);
    let last = last.map(|coef| on_large.improve(coef, 30)).collect::<Result<_>>()?;
    Ok(best(last, 1).remove(0))
}

fn best(mut starts: Vec<Start>, count: usize) -> Vec<Start> {
    starts.sort_by(|a, b| a.scale.total_cmp(&b.scale));
    starts.truncate(count);
    starts
}

/// Reweighted least squares on one table.
struct Fitter<'a> {
    table: &'a Table,
    runtime: &'a Runtime<'a>,
    residuals: Vec<f64>,
    weights: Vec<f64>,
}

impl<'a> Fitter<'a> {
    fn new(table: &'a Table, runtime: &'a Runtime<'a>) -> Self {
        let (residuals, weights) = (vec![0.0; table.padded()], vec![1.0; table.padded()]);
        Self { table, runtime, residuals, weights }
    }

    fn least_squares(&mut self, coef: &mut [f64]) -> Result<()> {
        self.table.residuals(coef, &mut self.residuals, self.runtime)?;
        self.step(coef)
    }

    fn least_absolute(&mut self) -> Result<Vec<f64>> {
        let mut coef = vec![0.0; self.table.terms()];
        self.table.residuals(&coef, &mut self.residuals, self.runtime)?;
        let mut previous = f64::INFINITY;
        for iteration in 0..50 {
            let size = self.median_size();
            if iteration > 4 && size > 0.97 * previous {
                break;
            }
            previous = size;
            for (weight, residual) in self.weights.iter_mut().zip(&self.residuals) {
                *weight = size / residual.abs().max(0.2 * size);
            }
            self.step(&mut coef)?;
        }
        Ok(coef)
    }

    /// Lowers the scale by up to `steps` steps, each of which gives the far rows less weight.
    fn improve(&mut self, mut coef: Vec<f64>, steps: usize) -> Result<Start> {
        self.table.residuals(&coef, &mut self.residuals, self.runtime)?;
        let guess = self.median_size() / MEDIAN_MAGNITUDE;
        let mut scale = self.reweight(guess);
        for _ in 0..steps {
            self.step(&mut coef)?;
            let previous = scale;
            scale = self.reweight(scale);
            if scale > 0.999 * previous {
                break;
            }
        }
        Ok(Start { coef, scale })
    }

    /// Lowers the loss at a fixed width.
    fn settle(&mut self, mut coef: Vec<f64>, width: f64) -> Result<Vec<f64>> {
        for _ in 0..4 {
            self.loss(&coef, width)?;
            self.step(&mut coef)?;
        }
        Ok(coef)
    }

    /// Also sets the residuals and their weights.
    fn loss(&mut self, coef: &[f64], width: f64) -> Result<f64> {
        self.table.residuals(coef, &mut self.residuals, self.runtime)?;
        Ok(vectorized!(simd => bisquare(simd, &self.residuals, width, &mut self.weights)).0)
    }

    /// Overwrites the weights.
    fn median_size(&mut self) -> f64 {
        let sizes = &mut self.weights[..self.table.rows];
        sizes.iter_mut().zip(&self.residuals).for_each(|(size, residual)| *size = residual.abs());
        median(sizes).max(LEAST_SCALE)
    }

    /// Solves for the scale by Newton's method from a guess, and sets the weights that go with it.
    fn reweight(&mut self, mut scale: f64) -> f64 {
        let target = 0.5 * self.table.rows.saturating_sub(self.table.terms()).max(1) as f64;
        let (mut low, mut high) = (0.0f64, f64::INFINITY);
        for _ in 0..100 {
            let (residuals, weights) = (&self.residuals, &mut self.weights);
            let (loss, rate) =
                vectorized!(simd => bisquare(simd, residuals, WIDTH * scale, weights));
            *(if loss > target { &mut low } else { &mut high }) = scale;
            let change = ((loss - target) / rate.max(1e-9)).clamp(-0.9, 9.0);
            scale *= 1.0 + change;
            if change.abs() < 1e-2 || scale < LEAST_SCALE {
                break;
            }
            if !(low..high).contains(&scale) {
                scale = (low * high).sqrt();
            }
        }
        scale.max(LEAST_SCALE)
    }

    /// Fits the residuals by weighted least squares, adds that to `coef`, and renews them.
    fn step(&mut self, coef: &mut [f64]) -> Result<()> {
        let (table, terms) = (self.table, self.table.terms());
        let gram = table.gram(&self.weights, self.runtime)?;
        self.residuals.iter_mut().zip(&self.weights).for_each(|(residual, w)| *residual *= w);
        let mut change = DVector::from_vec(table.project(&self.residuals, self.runtime)?);
        let mut normal = DMatrix::from_fn(terms, terms, |i, j| gram[i * table.width() + j]);
        // The ridge leaves a coefficient that these rows say nothing about where it is.
        for j in 0..terms {
            normal[(j, j)] += 1e-11 * normal[(j, j)] + 1e-100;
        }
        if let Some(factor) = normal.cholesky() {
            factor.solve_mut(&mut change);
            if change.iter().all(|value| value.abs() < 1e150) {
                add_scaled(coef, 1.0, change.as_slice());
            }
        }
        table.residuals(coef, &mut self.residuals, self.runtime)
    }
}

/// Writes the weights. Returns the sum of the losses, and how fast it falls with `ln(width)`.
#[simd]
fn bisquare<S: Simd>(simd: S, residuals: &[f64], width: f64, weights: &mut [f64]) -> (f64, f64) {
    let one = Vector::splat(simd, 1.0);
    let (mut loss, mut rate) = (Vector::splat(simd, 0.0), Vector::splat(simd, 0.0));
    let gain = width.recip();
    for at in (0..residuals.len()).step_by(LANES) {
        let ratio = load(simd, residuals, at) * gain;
        let square = (ratio * ratio).min(one);
        let weight = (one - square) * (one - square);
        loss += one - weight * (one - square);
        rate = weight.mul_add(square, rate);
        store(weight, weights, at);
    }
    (sum_lanes(loss), 6.0 * sum_lanes(rate))
}
