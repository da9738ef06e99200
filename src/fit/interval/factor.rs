//! Cholesky's factorization, with the diagonal of the inverse that the evidence rule needs.
//!
//! Training does this hundreds of times, and nalgebra's, which has no run-time dispatch, took as
//! long as all the rest.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::simd::{Buffer, LANES, load, store};
use crate::vectorized;

const VECTORS: usize = 4;
const TILE: usize = VECTORS * LANES;

/// The lower triangle `L`, column by column. Rows of the identity, put beneath the matrix, come
/// out of the same elimination as the transposed inverse of `L`.
pub struct Factor {
    columns: Buffer,
    size: usize,
    height: usize,
}

impl Factor {
    /// Factorizes a matrix with `diagonal` added, or gives `None` if it is not positive definite.
    ///
    /// Element `(i, j)`, for `j <= i`, is `matrix[i * stride + j]`.
    pub fn new(matrix: &[f64], stride: usize, diagonal: &[f64], invert: bool) -> Option<Self> {
        let size = diagonal.len();
        // An odd number of cache lines between columns spreads them over the cache's sets.
        let height = ((size * (1 + usize::from(invert)) + TILE).div_ceil(LANES) | 1) * LANES;
        let mut columns = Buffer::zeros(size * height);
        for (j, column) in columns.chunks_exact_mut(height).enumerate() {
            for i in j..size {
                column[i] = matrix[i * stride + j];
            }
            // The relative term keeps exact fits positive definite despite rounding.
            column[j] += 1e-13 * column[j] + diagonal[j];
            if invert {
                column[size + j] = 1.0;
            }
        }
        vectorized!(simd => eliminate(simd, &mut columns, size, height, invert)).then_some(Self {
            columns,
            size,
            height,
        })
    }

    fn columns(&self) -> impl DoubleEndedIterator<Item = (usize, &[f64])> {
        self.columns.chunks_exact(self.height).enumerate()
    }

    pub fn solve(&self, right: &[f64]) -> Vec<f64> {
        let mut x = right.to_vec();
        for (j, column) in self.columns() {
            let (solved, rest) = x.split_at_mut(j + 1);
            solved[j] /= column[j];
            rest.iter_mut().zip(&column[j + 1..]).for_each(|(x, l)| *x -= l * solved[j]);
        }
        for (j, column) in self.columns().rev() {
            let known: f64 = x[j + 1..].iter().zip(&column[j + 1..]).map(|(x, l)| x * l).sum();
            x[j] = (x[j] - known) / column[j];
        }
        x
    }

    /// For a factor made with `invert`.
    pub fn inverse_diagonal(&self) -> Vec<f64> {
        let mut sums = vec![0.0; self.size];
        for (j, column) in self.columns() {
            sums.iter_mut()
                .zip(&column[self.size..=self.size + j])
                .for_each(|(sum, v)| *sum += v * v);
        }
        sums
    }
}

#[simd]
fn eliminate<S: Simd>(
    simd: S,
    columns: &mut [f64],
    size: usize,
    height: usize,
    invert: bool,
) -> bool {
    for j in 0..size {
        let (done, rest) = columns.split_at_mut(j * height);
        let column = &mut rest[..height];
        let (first, end) = (j / LANES * LANES, if invert { size + j + 1 } else { size });
        let mut factor = 0.0;
        for top in (first..end).step_by(TILE) {
            let mut sums = [load(simd, column, top); VECTORS];
            for (n, sum) in sums.iter_mut().enumerate() {
                *sum = load(simd, column, top + n * LANES);
            }
            // A row of the inverse is zero up to its own column.
            for earlier in done[top.saturating_sub(size) * height..].chunks_exact(height) {
                let (multiple, tile) = (-earlier[j], &earlier[top..top + TILE]);
                for (n, sum) in sums.iter_mut().enumerate() {
                    *sum = load(simd, tile, n * LANES).mul_add(multiple, *sum);
                }
            }
            if top == first {
                let pivot = sums[0].as_slice()[j - first];
                if !(pivot > 0.0 && pivot.is_finite()) {
                    return false;
                }
                factor = 1.0 / pivot.sqrt();
            }
            for (n, &sum) in sums.iter().enumerate() {
                store(sum * factor, column, top + n * LANES);
            }
        }
        column[first..j].fill(0.0);
    }
    true
}

#[cfg(test)]
mod tests {
    use nalgebra::{DMatrix, DVector};
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn solves_and_inverts_as_nalgebra_does() {
        let mut rng = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(0);
        for size in (1..20).chain([31, 32, 33, 64, 97]) {
            let root = DMatrix::from_fn(size, size, |_, _| rng.random_range(-1.0..1.0));
            let matrix = &root * root.transpose();
            let right = DVector::from_fn(size, |_, _| rng.random_range(0.1..1.0));
            let inverse = (&matrix + DMatrix::from_diagonal(&right)).try_inverse().unwrap();
            let factor =
                |invert| Factor::new(matrix.as_slice(), size, right.as_slice(), invert).unwrap();
            for invert in [false, true] {
                let solution = DVector::from_vec(factor(invert).solve(right.as_slice()));
                assert!((solution - &inverse * &right).amax() < 1e-9);
            }
            assert!(
                (DVector::from_vec(factor(true).inverse_diagonal()) - inverse.diagonal()).amax()
                    < 1e-9
            );
        }
    }

    #[test]
    fn refuses_an_indefinite_matrix() {
        assert!(Factor::new(&[1.0, 0.0, 2.0, 1.0], 2, &[0.0, 0.0], false).is_none());
    }
}
