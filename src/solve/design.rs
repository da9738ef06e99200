//! A linearised model on orthonormal columns, so that a polynomial in years loses no digits.

use crate::linalg::{Basis, Columns, add_scaled};
use crate::{Result, Runtime};

/// A model's derivatives, each row times its gain, and mixed to be orthonormal under `weights`.
pub struct Design {
    pub basis: Basis,
    /// One for each axis of the basis, and then a spare.
    pub columns: Columns,
    pub weights: Vec<f64>,
    /// The sum of the squares of each row.
    pub(super) squares: Vec<f64>,
}

impl Design {
    /// `basis` is that of `columns` under `weights` times the squares of any `gains`.
    pub fn new(
        columns: &Columns,
        basis: Basis,
        gains: &[f64],
        weights: Vec<f64>,
        runtime: &Runtime,
    ) -> Result<Self> {
        let columns = columns.mixed(&basis.axes, gains, runtime)?;
        let mut squares = vec![0.0; columns.rows];
        for k in 0..basis.axes.len() {
            runtime.check()?;
            squares.iter_mut().zip(columns.column(k)).for_each(|(sum, cell)| *sum += cell * cell);
        }
        Ok(Self { basis, columns, weights, squares })
    }

    /// The variances of [`Residuals`](crate::noise::Residuals).
    pub fn variances(&self) -> Vec<f64> {
        let of =
            |(&square, &weight): (&f64, &f64)| if weight > 0.0 { -square * weight } else { square };
        self.squares.iter().zip(&self.weights).map(of).collect()
    }

    /// The change of the parameters for these `shares` of the axes.
    pub fn change(&self, shares: &[f64], params: usize) -> Vec<f64> {
        let mut change = vec![0.0; params];
        self.basis
            .axes
            .iter()
            .zip(shares)
            .for_each(|(axis, &by)| add_scaled(&mut change, by, axis));
        change
    }
}
