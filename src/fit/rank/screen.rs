//! Decides which rows are outliers.

use super::descent::Dispersion;
use super::ranking::Ranking;
use super::start::{SEstimate, s_estimate};
use super::table::Table;
use super::tuning::{ROUGH, SETTLING};
use crate::cost::Scores;
use crate::data::thinned;
use crate::linalg::{Basis, dot};
use crate::noise::outliers::PredictionRule;
use crate::noise::{self, THRESHOLD};
use crate::solve::reject_and_refit;
use crate::{Result, Runtime};

/// Weights of 1 for the regular rows and else 0, their basis, and a fit close to theirs.
pub struct Screened {
    pub weights: Vec<f64>,
    pub basis: Basis,
    pub coef: Vec<f64>,
}

impl Screened {
    pub fn keeping_all(table: &Table, runtime: &Runtime) -> Result<Self> {
        let weights = vec![1.0; table.rows()];
        let basis = table.basis(&weights, runtime)?;
        Ok(Self { weights, coef: basis.least_squares.clone(), basis })
    }

    /// Grows the rows that a high-breakdown start fits well, until the set settles.
    pub fn new(table: &Table, seed: u64, runtime: &Runtime) -> Result<Self> {
        let SEstimate { mut coef, scale } = s_estimate(table, seed, runtime)?;
        let rule = |coef: &[f64]| -> Result<_> {
            let rule = PredictionRule::new(
                table.residuals(coef, runtime)?,
                table.terms(),
                table.rounding(coef),
            );
            runtime.check().map(|()| rule)
        };
        let mut weights = rule(&coef)?.first_weights(scale);
        readmit_missed_levels(table, &mut weights);
        let mut basis = spanning_basis(table, &mut weights, runtime)?;
        let [_, weights] = reject_and_refit(weights, SETTLING, |weights| {
            let count = dot(weights, weights);
            let (scores, tolerance) =
                (&Scores::Wilcoxon.table(count as usize), ROUGH * table.terms() as f64 / count);
            Dispersion { table, basis: &basis, weights, scores, tolerance }
                .minimise(&mut coef, runtime)?;
            let mut next = rule(&coef)?.weights(weights, &table.columns, &basis, runtime)?;
            if next != weights {
                basis = spanning_basis(table, &mut next, runtime)?;
            }
            Ok((next, true))
        })?;
        Ok(Self { weights, basis, coef })
    }
}

/// Marks the outliers of a fit to all rows.
pub fn mark(table: &Table, coef: &[f64], ranking: &Ranking, tau: f64) -> Vec<bool> {
    // Under two rows a coefficient, most residuals tie.
    let is_crowded = table.rows() < 2 * table.terms();
    let scale =
        if is_crowded { tau } else { noise::scale(&mut thinned(&ranking.sorted), table.terms()) };
    let (cutoff, mut outliers) =
        ((THRESHOLD * scale).max(table.rounding(coef)), vec![false; table.rows()]);
    for (&row, _) in ranking.rows.iter().zip(&ranking.sorted).filter(|(_, e)| e.abs() > cutoff) {
        outliers[row as usize] = true;
    }
    outliers
}

/// A rare category may have had only outliers in the start's sample. Its own coefficient can
/// always fit most of its rows, so where most are out, all come back for the first refit.
fn readmit_missed_levels(table: &Table, weights: &mut [f64]) {
    for column in (1..table.terms()).map(|j| table.columns.column(j)) {
        // The centre of such a column is its commonest value, which zero then stands for.
        let is_level = column.iter().all(|value| *value == 0.0 || (value.abs() - 1.0).abs() < 1e-9);
        let members = || (0..column.len()).filter(|&row| column[row] != 0.0);
        let count = if is_level { members().count() } else { continue };
        if 2 * count < column.len()
            && 2 * members().filter(|&row| weights[row] > 0.0).count() < count
        {
            members().for_each(|row| weights[row] = 1.0);
        }
    }
}

/// The basis of the regular rows, after taking back the rows that those can say nothing about.
fn spanning_basis(table: &Table, weights: &mut [f64], runtime: &Runtime) -> Result<Basis> {
    let (basis, mut has_grown) = (table.basis(weights, runtime)?, false);
    for (row, weight) in weights.iter_mut().enumerate().take_while(|_| !basis.nulls.is_empty()) {
        if *weight == 0.0
            && !basis.spans(&Vec::from_iter(table.columns.row(row).take(table.terms())))
        {
            (*weight, has_grown) = (1.0, true);
        }
    }
    if has_grown { table.basis(weights, runtime) } else { Ok(basis) }
}
