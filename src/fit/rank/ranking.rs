//! Residuals in sorted order, and how that order and the dispersion change along a line.

use std::borrow::Cow;

use crate::cost::Scores;
use crate::data::{at_rank, central_range, is_mask, repeated};
use crate::linalg::dot;
use crate::simd::sort::argsort;
use crate::solve::RankInfluence;
use crate::{Result, Runtime};

/// Insertion gives way to a full sort once it has made this many moves a residual.
const MOVES: usize = 6;

/// The scores of the rows that have a weight. A row of weight 2 takes those of two ranks.
pub struct Scoring<'a> {
    pub weights: &'a [f64],
    pub total: f64,
    /// One score a rank; or, unless the weights are all 1, their running sums from zero.
    table: Vec<f64>,
    is_weighted: bool,
}

impl<'a> Scoring<'a> {
    pub fn new(scores: Scores, weights: &'a [f64]) -> Self {
        let (total, is_weighted) = (weights.iter().sum::<f64>(), !is_mask(weights));
        let ranks = if is_weighted { repeated(weights, weights).len() } else { total as usize };
        let mut table = scores.table(ranks);
        if is_weighted {
            let mut sum = 0.0;
            table.push(0.0);
            for score in &mut table {
                (*score, sum) = (sum, sum + *score * (total / ranks as f64));
            }
        }
        Self { weights, total, table, is_weighted }
    }

    /// Of `rows` whose residuals ascend.
    fn of(&self, rows: impl Iterator<Item = u32>) -> Cow<'_, [f64]> {
        if !self.is_weighted {
            return Cow::Borrowed(&self.table);
        }
        let (gain, mut rank, mut below) = ((self.table.len() - 1) as f64 / self.total, 0.0, 0.0);
        let score = |row: u32| {
            rank += gain * self.weights[row as usize];
            let sum = at_rank(&self.table, rank);
            sum - std::mem::replace(&mut below, sum)
        };
        rows.map(score).collect()
    }
}

/// The residuals of some rows, ascending.
pub struct Ranking<'a> {
    scoring: &'a Scoring<'a>,
    /// At these residuals, and at those that were tried last.
    scores: [Cow<'a, [f64]>; 2],
    pub sorted: Vec<f64>,
    rows: Vec<u32>,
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

impl<'a> Ranking<'a> {
    /// The `residuals` come one for each row of the table.
    pub fn new(scoring: &'a Scoring, residuals: &[f64], runtime: &Runtime) -> Result<Self> {
        let weights = scoring.weights;
        let rows = Vec::from_iter((0..weights.len() as u32).filter(|&t| weights[t as usize] > 0.0));
        let mut ranking = Self {
            scoring,
            scores: Default::default(),
            sorted: rows.iter().map(|&row| residuals[row as usize]).collect(),
            rates: vec![0.0; rows.len()],
            rows,
            tried: Vec::new(),
            origins: Vec::new(),
            unsorted: Vec::new(),
            spare: Vec::new(),
        };
        ranking.shift(0.0, runtime)?;
        ranking.accept();
        Ok(ranking)
    }

    pub fn dispersion(&self) -> f64 {
        dot(&self.scores[0], &self.sorted).max(0.0)
    }

    /// At each row of the table.
    pub fn influence(&self, tau: f64) -> RankInfluence {
        let (weights, count) = (self.scoring.weights, self.sorted.len());
        let (mut scores, mut densities) = (vec![0.0; weights.len()], vec![0.0; weights.len()]);
        let (reach, least) =
            (count.isqrt() + 2, (0.1 * self.spread()).max(f64::MIN_POSITIVE) / count as f64);
        for (rank, (&row, score)) in self.rows.iter().zip(&*self.scores[0]).enumerate() {
            let [low, high] = [rank.saturating_sub(reach), (count - 1).min(rank + reach)];
            let spacing = (self.sorted[high] - self.sorted[low]) / (high - low) as f64;
            scores[row as usize] = score / weights[row as usize];
            densities[row as usize] = least / spacing.max(least);
        }
        RankInfluence { scores, densities, tau }
    }

    /// The sorted residuals, each as often as its weight says.
    pub fn copies(&self) -> Vec<f64> {
        let weights = self.rows.iter().map(|&row| self.scoring.weights[row as usize]);
        repeated(&self.sorted, &Vec::from_iter(weights))
    }

    /// Sets the line, along which the fit at each row of the table grows at its entry of `rates`.
    pub fn aim(&mut self, rates: &[f64]) {
        gather(rates, &self.rows, &mut self.rates);
    }

    pub fn probe(&mut self, step: f64, runtime: &Runtime) -> Result<Probe> {
        self.shift(step, runtime)?;
        // Only residuals that changed rank enter this sum, so a huge one costs it no precision.
        let (mut reordering, mut slope) = (0.0, 0.0);
        let [before, now] = self.scores.each_ref().map(|scores| &scores[..]);
        for (&origin, score) in self.origins.iter().zip(now) {
            let origin = origin as usize;
            reordering += (score - before[origin]) * self.sorted[origin];
            slope -= score * self.rates[origin];
        }
        Ok(Probe { change: reordering + step * slope, slope })
    }

    /// Moves to the point that was probed last.
    pub fn accept(&mut self) {
        self.scores.swap(0, 1);
        std::mem::swap(&mut self.sorted, &mut self.tried);
        gather(&self.rows, &self.origins, &mut self.spare);
        std::mem::swap(&mut self.rows, &mut self.spare);
    }

    /// Writes each ranked row's score at its place in `out`.
    pub fn scatter(&self, out: &mut [f64]) {
        self.rows.iter().zip(&*self.scores[0]).for_each(|(&row, &score)| out[row as usize] = score);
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
        self.scores[1] = self.scoring.of(self.origins.iter().map(|&at| self.rows[at as usize]));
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
