//! The data of a linear fit in standard units, and that fit as a problem for the solver.

use std::borrow::BorrowMut;

use super::tuning::UNIT_ROWS;
use crate::data::{Affine, FARTHEST, median_magnitude, quantile, sorted, stratified};
use crate::linalg::{Basis, Columns, NormalEquations};
use crate::noise::Source;
use crate::solve::Problem;
use crate::{Result, Runtime, vectorized};

/// The columns are ones, the predictors and the response.
pub struct Table {
    pub columns: Columns,
    pub units: Vec<Affine>,
}

/// The median and the MAD, of a sample unless the column is too sparse for that.
fn unit_of(rows: usize, value: impl Fn(usize) -> f64) -> Affine {
    let sample = sorted(stratified(rows, UNIT_ROWS).map(&value));
    let centre = quantile(&sample, 0.5);
    let mut distances = Vec::from_iter(sample.iter().map(|value| value - centre));
    if sample[0] == sample[sample.len() - 1] {
        distances
            .extend((0..rows).map(|row| value(row) - centre).filter(|&d| d != 0.0).take(UNIT_ROWS));
    }
    Affine::about(centre, median_magnitude(distances))
}

impl Table {
    /// `x` holds one row of predictors for each entry of `y`.
    pub fn new(x: &[f64], y: &[f64], runtime: &Runtime) -> Result<Self> {
        let (rows, features) = (y.len(), x.len() / y.len());
        let mut units = vec![Affine::IDENTITY];
        for j in 0..features {
            runtime.check()?;
            units.push(unit_of(rows, |row| x[row * features + j]));
        }
        units.push(unit_of(rows, |row| y[row]));
        let mut columns = Columns::zeros(rows, units.len());
        columns.fill(units.len(), 2.0, runtime, |j, rows, cells| {
            if j == 0 {
                return cells.fill(1.0);
            }
            let (source, step) = if j > features { (y, 1) } else { (&x[j - 1..], features) };
            cells.iter_mut().zip(rows).for_each(|(cell, row)| *cell = source[row * step]);
            let unit = units[j];
            vectorized!(_simd => for cell in cells { *cell = unit.undo(*cell).clamp(-FARTHEST, FARTHEST) });
        })?;
        Ok(Self { columns, units })
    }

    pub fn select(
        &self,
        rows: &[usize],
        columns: impl ExactSizeIterator<Item = usize> + Clone,
    ) -> Self {
        let units = columns.clone().map(|j| self.units[j]).collect();
        Self { columns: self.columns.select(rows, columns), units }
    }

    pub fn rows(&self) -> usize {
        self.columns.rows
    }

    /// The number of coefficients, with the intercept. It is also the response's column.
    pub fn terms(&self) -> usize {
        self.columns.count - 1
    }

    /// The size of each column's values as they were given, in standard units.
    fn magnitudes(&self) -> Vec<f64> {
        self.units.iter().map(|unit| 1.0 + (unit.shift / unit.gain).abs()).collect()
    }

    /// The size of a residual that rounding, in the data or in the fit, can explain.
    pub fn rounding(&self, coef: &[f64]) -> f64 {
        let terms = coef.iter().chain(&[1.0]).zip(self.magnitudes());
        terms.map(|(c, magnitude)| c.abs() * (1e-10 + 1e-15 * magnitude)).sum::<f64>()
    }

    pub fn basis(&self, weights: &[f64], runtime: &Runtime) -> Result<Basis> {
        let magnitudes = self.magnitudes();
        // A column shares the rounding of the values that it was made from.
        let rounding = |gram: &NormalEquations, j: usize| {
            Basis::ROUNDING * (gram.at(j, j).sqrt() + gram.at(0, 0).sqrt() * magnitudes[j])
        };
        Basis::new(&self.columns, self.terms(), rounding, weights, runtime)
    }

    pub fn residuals(&self, coef: &[f64], runtime: &Runtime) -> Result<Vec<f64>> {
        residuals(&self.columns, coef, runtime)
    }

    /// The predictors, as the noise sees them.
    pub fn sources(&self) -> Vec<Source<'_>> {
        let source = |j| Source { values: self.columns.column(j), origin: self.units[j].undo(0.0) };
        (1..self.terms()).map(source).collect()
    }

    /// The rows of each small category, with its column.
    pub fn levels(&self) -> impl Iterator<Item = (usize, Vec<usize>)> {
        (1..self.terms()).filter_map(|j| {
            let column = self.columns.column(j);
            // The centre of such a column is its commonest value, which zero then stands for.
            let is_level = column.iter().all(|&x| x == 0.0 || (x.abs() - 1.0).abs() < 1e-9);
            let members = (0..column.len()).filter(|&row| column[row] != 0.0);
            let members = is_level.then(|| Vec::from_iter(members))?;
            (2 * members.len() < column.len()).then_some((j, members))
        })
    }
}

/// The column after those that `coef` mixes, less that mix.
fn residuals(columns: &Columns, coef: &[f64], runtime: &Runtime) -> Result<Vec<f64>> {
    let mix = Vec::from_iter(coef.iter().map(|c| -c).chain([1.0]));
    let mut residuals = vec![0.0; columns.rows];
    columns.combine(&mix, &mut residuals, runtime).map(|()| residuals)
}

/// A linear fit. It writes to the last of its columns.
pub struct Regression<'a, C> {
    pub columns: C,
    pub response: &'a [f64],
    pub runtime: &'a Runtime<'a>,
}

impl<C: BorrowMut<Columns>> Problem for Regression<'_, C> {
    /// Reweighted least squares never rises, so it needs none.
    const FIRST_DAMPING: f64 = 1e-11;

    fn residuals(&mut self, coef: &[f64]) -> Result<Vec<f64>> {
        let columns = self.columns.borrow_mut();
        columns.column_mut(coef.len()).copy_from_slice(self.response);
        residuals(columns, coef, self.runtime)
    }

    fn normal(
        &mut self,
        coef: &[f64],
        residuals: &[f64],
        weights: &[f64],
    ) -> Result<NormalEquations> {
        let columns = self.columns.borrow_mut();
        columns.column_mut(coef.len()).copy_from_slice(residuals);
        columns.gram(coef.len(), weights, self.runtime)
    }
}
