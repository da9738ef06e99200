//! Decides which rows are outliers: those that the fit to the others fails to predict.

use super::basis::Basis;
use super::descent::Descent;
use super::ranking::Ranking;
use super::start::{self, Start};
use super::table::{Table, dot};
use crate::cost::scores::Scores;
use crate::fit::robust;
use crate::simd::sort::select;
use crate::{Result, Runtime};

/// With many rows, an outlier is this many sigmas out. With few, it is as improbable.
const CUTOFF: f64 = 3.5;
/// The start's own scale is swollen by the outliers, so the first cut is closer.
const FIRST_CUTOFF: f64 = 2.5;
/// A row far from the others would decide the fit alone, so it must agree this closely.
const FAR_CUTOFF: f64 = 3.0;
/// Beyond this leverage, agreement proves nothing: think of -9999 for a missing predictor.
const MOST_LEVERAGE: f64 = 1e3;
const MEAN_SIZE_TO_SIGMA: f64 = 1.2533;
const MOST_ROUNDS: usize = 12;
/// Fits that only judge rows need to be good to a small part of a standard error.
const ROUGH: f64 = 0.003;

/// The regular rows (one where kept, else zero), their basis, and a fit close to theirs.
pub struct Screened {
    pub kept: Vec<f64>,
    pub basis: Basis,
    pub coef: Vec<f64>,
}

impl Screened {
    pub fn keeping_all(table: &Table, runtime: &Runtime) -> Result<Self> {
        let mut kept = vec![0.0; table.padded()];
        kept[..table.rows].fill(1.0);
        let basis = Basis::new(table, &kept, runtime)?;
        Ok(Self { kept, coef: basis.least_squares.clone(), basis })
    }

    /// Grows the rows that a high-breakdown start fits well, until the set settles.
    pub fn new(table: &Table, seed: u64, runtime: &Runtime) -> Result<Self> {
        let Start { mut coef, scale } = start::find(table, seed, runtime)?;
        let mut judge = Judge::new(table, &coef, runtime)?;
        let mut kept = judge.within(judge.cutoff(&judge.within(FIRST_CUTOFF * scale)));
        runtime.check()?;
        readmit_missed_levels(table, &mut kept);
        let mut basis = spanning_basis(table, &mut kept, runtime)?;
        for _ in 0..MOST_ROUNDS {
            let count = kept.iter().sum::<f64>();
            let (scores, tolerance) = (&Scores::WILCOXON.table(count as usize), ROUGH / count);
            let tolerance = tolerance * table.terms() as f64;
            Descent { table, basis: &basis, kept: &kept, scores, tolerance }
                .run(&mut coef, runtime)?;
            judge = Judge::new(table, &coef, runtime)?;
            let mut next = judge.predicted(&kept, &basis, runtime)?;
            if next == kept {
                break;
            }
            basis = spanning_basis(table, &mut next, runtime)?;
            let changes = next.iter().zip(&kept).filter(|(now, before)| now != before).count();
            kept = next;
            if changes <= table.rows / 500 {
                break;
            }
        }
        Ok(Self { kept, basis, coef })
    }
}

/// Marks the outliers of a fit to all rows.
pub fn mark(table: &Table, coef: &[f64], ranking: &Ranking, tau: f64) -> Vec<bool> {
    let mut outliers = vec![false; table.rows];
    let scale = robust::scale(&mut robust::sample_of(&ranking.sorted, &outliers), table.terms());
    // So many coefficients tie most residuals.
    let scale = if table.rows < 2 * table.terms() { tau } else { scale };
    let cutoff = (robust::THRESHOLD * scale).max(rounding(table, coef));
    for (&row, _) in ranking.rows.iter().zip(&ranking.sorted).filter(|(_, e)| e.abs() > cutoff) {
        outliers[row as usize] = true;
    }
    outliers
}

/// The size of a residual that rounding, in the data or in the fit, can explain.
fn rounding(table: &Table, coef: &[f64]) -> f64 {
    let terms = coef.iter().chain(&[1.0]).zip(&table.units);
    terms.map(|(c, units)| c.abs() * (1e-10 + 1e-15 * units.magnitude())).sum::<f64>()
        + 1.5 * table.quantum
}

/// The sizes of one fit's residuals.
struct Judge<'a> {
    table: &'a Table,
    sizes: Vec<f64>,
    /// It keeps a majority of the rows, and all that are fitted to within rounding.
    least_cutoff: f64,
}

impl<'a> Judge<'a> {
    fn new(table: &'a Table, coef: &[f64], runtime: &Runtime) -> Result<Self> {
        let mut sizes = vec![0.0; table.padded()];
        table.residuals(coef, &mut sizes, runtime)?;
        sizes.truncate(table.rows);
        sizes.iter_mut().for_each(|size| *size = size.abs());
        runtime.check()?;
        let majority = ((table.rows + table.terms()) / 2).min(table.rows - 1);
        let least_cutoff = select(&mut sizes.clone(), majority).max(rounding(table, coef));
        runtime.check()?;
        Ok(Self { table, sizes, least_cutoff })
    }

    fn within(&self, cutoff: f64) -> Vec<f64> {
        let cutoff = cutoff.max(self.least_cutoff);
        let mut kept = Vec::with_capacity(self.table.padded());
        kept.extend(self.sizes.iter().map(|&size| f64::from(size <= cutoff)));
        kept.resize(self.table.padded(), 0.0);
        kept
    }

    fn cutoff(&self, kept: &[f64]) -> f64 {
        let (sigma, sigmas) = self.noise(kept);
        sigma * sigmas
    }

    /// The sigma of the kept rows, and the multiple of it that their noise hardly ever reaches.
    fn noise(&self, kept: &[f64]) -> (f64, f64) {
        let count = dot(kept, kept);
        let freedom = (count - self.table.terms() as f64).max(2.0);
        let sigma = MEAN_SIZE_TO_SIGMA * dot(&self.sizes, kept) / (count * freedom).sqrt();
        // With few rows a coefficient, some subset always fits far too well.
        let sigma = sigma * (1.0 + ((self.table.terms() - 1) as f64 / freedom).powi(2));
        // Student's quantile, by inverting Wallace's normal approximation.
        let exponent = CUTOFF * CUTOFF * (freedom - 1.5) / (freedom - 1.0).powi(2);
        (sigma, (freedom * libm::expm1(exponent)).sqrt())
    }

    /// The rows within the cutoff, widened at each by the uncertainty of the fit there.
    fn predicted(&self, kept: &[f64], basis: &Basis, runtime: &Runtime) -> Result<Vec<f64>> {
        let (sigma, sigmas) = self.noise(kept);
        let cutoff = (sigma * sigmas).max(self.least_cutoff);
        let mut next = self.within(cutoff);
        let steepest: f64 = basis.axes.iter().map(|axis| dot(axis, axis)).sum();
        let mut row = Vec::new();
        for (index, &size) in self.sizes.iter().enumerate() {
            if index % 256 == 0 {
                runtime.check()?;
            }
            if size > cutoff {
                row.clear();
                row.extend(self.table.row(index).take(self.table.terms()));
                let needed = (size / cutoff).powi(2) - 1.0;
                let needed = needed.max(1.0 + (needed - 1.0) * (sigmas / FAR_CUTOFF).powi(2));
                let reached = steepest * dot(&row, &row) >= needed
                    && (needed..MOST_LEVERAGE).contains(&basis.leverage(&row));
                next[index] = f64::from(reached);
            }
        }
        Ok(next)
    }
}

/// A rare category may have had only outliers in the start's sample. Its own coefficient can
/// always fit most of its rows, so where most are out, all come back for the first refit.
fn readmit_missed_levels(table: &Table, kept: &mut [f64]) {
    for j in 1..table.terms() {
        // The centre of such a column is its commonest value, which zero then stands for.
        if table.column(j).take(64).all(|value| value != 0.0) {
            continue;
        }
        let members = || table.column(j).enumerate().filter(|&(_, value)| value != 0.0);
        let (count, inside) =
            members().fold((0, 0.0), |(n, sum), (row, _)| (n + 1, sum + kept[row]));
        let one_level = members().all(|(_, value)| (value.abs() - 1.0).abs() < 1e-9);
        if one_level && 2 * count < table.rows && 2.0 * inside < count as f64 {
            members().for_each(|(row, _)| kept[row] = 1.0);
        }
    }
}

/// The basis of the kept rows, after taking back the rows that those can say nothing about.
fn spanning_basis(table: &Table, kept: &mut [f64], runtime: &Runtime) -> Result<Basis> {
    let basis = Basis::new(table, kept, runtime)?;
    if basis.nulls.is_empty() {
        return Ok(basis);
    }
    let mut grown = false;
    for (index, kept) in kept[..table.rows].iter_mut().enumerate() {
        if *kept == 0.0 && !basis.spans(&Vec::from_iter(table.row(index).take(table.terms()))) {
            (*kept, grown) = (1.0, true);
        }
    }
    if grown { Basis::new(table, kept, runtime) } else { Ok(basis) }
}
