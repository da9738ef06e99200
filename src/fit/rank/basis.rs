//! Orthonormal mixes of a table's columns, which also show the columns that add nothing.

use super::table::{Table, add_scaled, dot};
use crate::{Result, Runtime};

/// Below this share of a column's sum of squares, one pass of Cholesky's method loses accuracy.
const DOUBTFUL: f64 = 1e-7;
/// Below this share, it knows nothing of what is left of a column.
const UNRESOLVED: f64 = 1e-13;
const ROUNDING: f64 = 64.0 * f64::EPSILON;

/// Gram-Schmidt on the ones and the predictors, from left to right, over the rows that are kept.
pub struct Basis {
    /// Mixes of columns that are orthonormal. The first is the constant. Each ends at its column.
    pub axes: Vec<Vec<f64>>,
    /// Mixes that vanish. Each ends at a column that the columns before it explain.
    pub nulls: Vec<Vec<f64>>,
    /// The coefficients of least squares, as far as the normal equations give them.
    pub least_squares: Vec<f64>,
}

impl Basis {
    /// `kept` is one for the rows that count, and zero for the others.
    pub fn new(table: &Table, kept: &[f64], runtime: &Runtime) -> Result<Self> {
        let (width, terms) = (table.width(), table.terms());
        let gram = table.gram(kept, runtime)?;
        let norm = |j: usize| gram[j * width + j].sqrt();
        let rounding = |j: usize| ROUNDING * (norm(j) + norm(0) * table.units[j].magnitude());
        let noise: Vec<f64> = (0..terms).map(rounding).collect();

        let columns = (0..terms).map(|j| Vec::from_iter((0..=j).map(|i| f64::from(i == j))));
        let mut basis =
            Self { axes: columns.collect(), nulls: Vec::new(), least_squares: vec![0.0; terms] };
        if basis.orthonormalize(&gram, width, &noise, runtime)? < DOUBTFUL {
            let again = table.gram_of(&basis.axes, kept, runtime)?;
            basis.orthonormalize(&again, basis.axes.len(), &noise, runtime)?;
        }
        for axis in &basis.axes {
            add_scaled(&mut basis.least_squares, dot(axis, &gram[terms * width..]), axis);
        }
        Ok(basis)
    }

    /// Improves the axes, given their products. Returns the least share that one of them kept.
    fn orthonormalize(
        &mut self,
        gram: &[f64],
        stride: usize,
        noise: &[f64],
        runtime: &Runtime,
    ) -> Result<f64> {
        let mut least_share = 1.0f64;
        // The rows of the Cholesky factor, each with the index of its axis.
        let mut factor: Vec<(usize, Vec<f64>)> = Vec::new();
        for (j, mut axis) in std::mem::take(&mut self.axes).into_iter().enumerate() {
            if j > 100 {
                runtime.check()?;
            }
            let products = &gram[j * stride..][..=j];
            let mut row = Vec::with_capacity(j + 1);
            for (k, (i, earlier)) in factor.iter().enumerate() {
                row.push((products[*i] - dot(earlier, &row)) / earlier[k]);
                add_scaled(&mut axis, -row[k], &self.axes[k]);
            }
            let left = (products[j] - dot(&row, &row)).max(UNRESOLVED * products[j]);
            let length = left.sqrt();
            if length <= axis.iter().zip(noise).map(|(a, noise)| a.abs() * noise).sum() {
                self.nulls.push(axis);
                continue;
            }
            least_share = least_share.min(left / products[j]);
            axis.iter_mut().for_each(|value| *value /= length);
            self.axes.push(axis);
            row.push(length);
            factor.push((j, row));
        }
        Ok(least_share)
    }

    /// The variance of the fit at a row, relative to that of the noise.
    pub fn leverage(&self, row: &[f64]) -> f64 {
        self.axes.iter().map(|axis| dot(axis, row).powi(2)).sum()
    }

    /// Whether the kept rows say what to predict at a row.
    pub fn spans(&self, row: &[f64]) -> bool {
        let size = |vector: &[f64]| dot(vector, vector).sqrt();
        self.nulls.iter().all(|null| dot(null, row).abs() <= 1e-6 * size(null) * size(row))
    }
}
