//! Orthonormal mixes of some columns, which also show the columns that add nothing.

use faer::Mat;

use super::cholesky::Cholesky;
use super::columns::Columns;
use super::normal::NormalEquations;
use super::vector::{add_scaled, dot};
use crate::{Error, Result, Runtime};

/// Below this share of a column's sum of squares, one pass of Cholesky's method loses accuracy.
const DOUBTFUL: f64 = 1e-7;
/// Below this share, it knows nothing of what is left of a column.
const UNRESOLVED: f64 = 1e-13;
const MAX_PASSES: usize = 3;

/// Gram-Schmidt from left to right, by repeated Cholesky factorisations (CholeskyQR).
pub struct Basis {
    /// Mixes of columns that are orthonormal. Each ends at its own column.
    pub axes: Vec<Vec<f64>>,
    /// Mixes that vanish. Each ends at a column that the columns before it explain.
    pub nulls: Vec<Vec<f64>>,
    /// The coefficients of least squares, as far as the normal equations give them.
    pub least_squares: Vec<f64>,
}

impl Basis {
    /// The share of its size by which rounding may have changed a column.
    pub const ROUNDING: f64 = 64.0 * f64::EPSILON;

    /// Of the first `count` columns, which the response follows. Given their products,
    /// `uncertainty` tells the length of the error in each.
    pub fn new(
        columns: &Columns,
        count: usize,
        uncertainty: impl Fn(&NormalEquations, usize) -> f64,
        weights: &[f64],
        runtime: &Runtime,
    ) -> Result<Self> {
        let mut normal = columns.gram(count, weights, runtime)?;
        let noise = Vec::from_iter((0..count).map(|j| uncertainty(&normal, j)));
        let projections = normal.gradient().to_vec();
        let unit = |j| Vec::from_iter((0..=j).map(|i| f64::from(i == j)));
        let (mut axes, mut nulls) = (Vec::from_iter((0..count).map(unit)), Vec::new());
        for pass in 1..=MAX_PASSES {
            let noise_of = |axis: &[f64]| axis.iter().zip(&noise).map(|(a, n)| a.abs() * n).sum();
            let noise = Vec::from_iter(axes.iter().map(|axis| f64::powi(noise_of(axis), 2)));
            let floor = |k: usize| noise[k].max(UNRESOLVED * normal.at(k, k));
            let factor = Cholesky::new(axes.len(), |i, j| normal.at(i, j), floor)
                .ok_or_else(|| Error::Invalid("the columns overflow: rescale X".into()))?;
            let mut mixes =
                Mat::from_fn(axes.len(), count, |k, j| axes[k].get(j).copied().unwrap_or(0.0));
            runtime.check()?;
            factor.whiten(mixes.as_mut());
            let mut is_accurate = true;
            for (k, old) in std::mem::take(&mut axes).into_iter().enumerate() {
                // A dependent mix keeps the size that it had.
                let (pivot, last) = (factor.pivot(k), old.len() - 1);
                let gain = if pivot.is_some() { 1.0 } else { old[last] / mixes[(k, last)] };
                let mix = Vec::from_iter((0..=last).map(|j| gain * mixes[(k, j)]));
                let is_null = pivot.is_none() && (floor(k) == noise[k] || pass == MAX_PASSES);
                is_accurate &=
                    is_null || pivot.is_some_and(|p| p * p >= DOUBTFUL * normal.at(k, k));
                if is_null { &mut nulls } else { &mut axes }.push(mix);
            }
            if is_accurate || pass == MAX_PASSES {
                break;
            }
            normal = columns.gram_of(&axes, weights, runtime)?;
        }
        nulls.sort_by_key(Vec::len);
        let mut least_squares = vec![0.0; count];
        axes.iter().for_each(|axis| add_scaled(&mut least_squares, dot(axis, &projections), axis));
        Ok(Self { axes, nulls, least_squares })
    }

    /// Takes the same `mix` of the weighted rows without the columns that add nothing.
    pub fn avoid_nulls(&self, mix: &mut [f64]) {
        for null in self.nulls.iter().rev() {
            let last = null.len() - 1;
            add_scaled(mix, -mix[last] / null[last], null);
            mix[last] = 0.0;
        }
    }

    /// Whether the weighted rows say what to predict at a row.
    pub fn spans(&self, row: &[f64]) -> bool {
        let size = |vector: &[f64]| dot(vector, vector).sqrt();
        self.nulls.iter().all(|null| dot(null, row).abs() <= 1e-6 * size(null) * size(row))
    }
}
