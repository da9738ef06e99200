//! Cholesky's factorisation of a Gram matrix, which may be singular.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{self, LltRegularization};
use faer::linalg::{triangular_inverse, triangular_solve};
use faer::{Mat, MatMut, Par};

/// A pivot of this size cuts its column off from the later ones.
const HUGE: f64 = 1e60;

/// In place of a ridge, a column that the earlier ones explain is left out: solutions give it zero.
pub struct Cholesky {
    /// The factor of the matrix with each row and column times its gain.
    lower: Mat<f64>,
    gains: Vec<f64>,
}

impl Cholesky {
    /// The matrix has `entry(i, j)`, for `j <= i`. Column `j` is dependent if the earlier ones
    /// leave no more than `floor(j)` of its sum of squares. `None` if an entry is not finite.
    pub fn new(
        size: usize,
        entry: impl Fn(usize, usize) -> f64,
        floor: impl Fn(usize) -> f64,
    ) -> Option<Self> {
        let gains = Vec::from_iter((0..size).map(|j| floor(j).max(1e-300).sqrt().recip()));
        let mut lower = Mat::zeros(size, size);
        for (j, gain) in gains.iter().enumerate() {
            for (i, cell) in lower.col_as_slice_mut(j).iter_mut().enumerate().skip(j) {
                *cell = entry(i, j) * gain * gains[i];
            }
        }
        let rule = LltRegularization {
            dynamic_regularization_epsilon: 1.0,
            dynamic_regularization_delta: HUGE * HUGE,
        };
        let room = factor::cholesky_in_place_scratch::<f64>(size, Par::Seq, Default::default());
        let scratch = &mut MemBuffer::new(room);
        let stack = MemStack::new(scratch);
        factor::cholesky_in_place(lower.as_mut(), rule, Par::Seq, stack, Default::default())
            .ok()?;
        // faer divides by the substitute, but does not store it.
        for j in 0..size {
            lower[(j, j)] = if lower[(j, j)] < 0.5 { HUGE } else { lower[(j, j)] };
        }
        Some(Self { lower, gains })
    }

    /// The length of what the earlier columns leave of column `j`, unless it is dependent.
    pub fn pivot(&self, j: usize) -> Option<f64> {
        (self.lower[(j, j)] != HUGE).then(|| self.lower[(j, j)] / self.gains[j])
    }

    /// Multiplies by the inverse of the factor. If each row is a column of the data, this is
    /// Gram-Schmidt; a dependent one comes out as a tiny multiple of what is left of it.
    pub fn whiten(&self, mut rows: MatMut<f64>) {
        self.scale(rows.as_mut());
        triangular_solve::solve_lower_triangular_in_place(self.lower.as_ref(), rows, Par::Seq);
    }

    pub fn solve(&self, mut right: Vec<f64>) -> Vec<f64> {
        let mut column = MatMut::from_column_major_slice_mut(&mut right, self.gains.len(), 1);
        self.whiten(column.as_mut());
        let upper = self.lower.transpose();
        triangular_solve::solve_upper_triangular_in_place(upper, column, Par::Seq);
        for (j, value) in right.iter_mut().enumerate() {
            *value = if self.lower[(j, j)] == HUGE { 0.0 } else { *value * self.gains[j] };
        }
        right
    }

    pub fn inverse_diagonal(&self) -> Vec<f64> {
        let mut inverse = Mat::zeros(self.gains.len(), self.gains.len());
        triangular_inverse::invert_lower_triangular(
            inverse.as_mut(),
            self.lower.as_ref(),
            Par::Seq,
        );
        let entry = |(j, gain): (usize, &f64)| {
            let column = &inverse.col_as_slice(j)[j..];
            super::vector::dot(column, column) * gain * gain
        };
        self.gains.iter().enumerate().map(entry).collect()
    }

    fn scale(&self, rows: MatMut<f64>) {
        for column in rows.col_iter_mut() {
            column.iter_mut().zip(&self.gains).for_each(|(value, gain)| *value *= gain);
        }
    }
}
