//! Residuals in sorted order, and how that order and the dispersion change along a line.

use crate::data::central_range;
use crate::simd::sort::argsort;
use crate::{Result, Runtime};

/// Insertion gives way to a full sort once it has made this many moves a residual.
const MOVES: usize = 6;

/// The residuals of some rows, ascending.
#[derive(Default)]
pub struct Ranking {
    pub sorted: Vec<f64>,
    pub rows: Vec<u32>,
    /// The rate at which each sorted residual falls along the line.
    rates: Vec<f64>,
    /// The residuals at the last point that was tried, ascending, and the rank that each had.
    tried: Vec<f64>,
    origins: Vec<u32>,
    unsorted: Vec<f64>,
    spare: Vec<u32>,
}

/// The dispersion at a point of the line.
#[derive(Clone, Copy)]
pub struct Probe {
    /// From the start of the line.
    pub change: f64,
    pub slope: f64,
}

impl Ranking {
    /// Over the rows whose weight is not zero.
    pub fn new(weights: &[f64]) -> Self {
        let rows = (0..weights.len() as u32).filter(|&row| weights[row as usize] != 0.0).collect();
        Self { rows, ..Self::default() }
    }

    /// Sorts new residuals, which come one for each row of the table.
    pub fn reset(&mut self, residuals: &[f64], runtime: &Runtime) -> Result<()> {
        gather(residuals, &self.rows, &mut self.sorted);
        self.rates.resize(self.rows.len(), 0.0);
        self.shift(0.0, runtime).map(|()| self.accept())
    }

    /// Sets the line, along which the fit at each row of the table grows at its entry of `rates`.
    pub fn aim(&mut self, rates: &[f64]) {
        gather(rates, &self.rows, &mut self.rates);
    }

    pub fn probe(&mut self, step: f64, scores: &[f64], runtime: &Runtime) -> Result<Probe> {
        self.shift(step, runtime)?;
        // Only residuals that changed rank enter this sum, so a huge one costs it no precision.
        let (mut reordering, mut slope) = (0.0, 0.0);
        for (&origin, score) in self.origins.iter().zip(scores) {
            let origin = origin as usize;
            reordering += (score - scores[origin]) * self.sorted[origin];
            slope -= score * self.rates[origin];
        }
        Ok(Probe { change: reordering + step * slope, slope })
    }

    /// Moves to the point that was probed last.
    pub fn accept(&mut self) {
        std::mem::swap(&mut self.sorted, &mut self.tried);
        gather(&self.rows, &self.origins, &mut self.spare);
        std::mem::swap(&mut self.rows, &mut self.spare);
    }

    /// Writes each ranked row's score at its place in `out`.
    pub fn scatter(&self, scores: &[f64], out: &mut [f64]) {
        self.rows.iter().zip(scores).for_each(|(&row, &score)| out[row as usize] = score);
    }

    /// About the distance between the quartiles.
    pub fn spread(&self) -> f64 {
        2.0 * central_range(&self.sorted)
    }

    fn shift(&mut self, step: f64, runtime: &Runtime) -> Result<()> {
        self.unsorted.clear();
        self.unsorted.extend(self.sorted.iter().zip(&self.rates).map(|(e, rate)| e - step * rate));
        self.tried.clone_from(&self.unsorted);
        runtime.check()?;
        if !insert_in_order(&mut self.tried, &mut self.origins) {
            argsort(&self.unsorted, &mut self.origins, runtime)?;
            gather(&self.unsorted, &self.origins, &mut self.tried);
        }
        runtime.check()
    }
}

fn gather<T: Copy>(values: &[T], indices: &[u32], out: &mut Vec<T>) {
    out.clear();
    out.extend(indices.iter().map(|&index| values[index as usize]));
}

/// Sorts values that are nearly in order, as they are after a short step. Gives up otherwise.
fn insert_in_order(values: &mut [f64], origins: &mut Vec<u32>) -> bool {
    origins.clear();
    origins.extend(0..values.len() as u32);
    let mut moves = 0;
    for from in 1..values.len() {
        let value = values[from];
        if values[from - 1] <= value {
            continue;
        }
        let mut to = from;
        while to > 0 && values[to - 1] > value {
            (values[to], origins[to]) = (values[to - 1], origins[to - 1]);
            to -= 1;
        }
        (values[to], origins[to]) = (value, from as u32);
        moves += from - to;
        if moves > MOVES * (from + 64) {
            return false;
        }
    }
    true
}
