//! A map is a function of a few variables and some parameters, with no memory.

use fearless_simd::prelude::*;

use crate::simd::{LANES, Vector, load};

/// Where a map finds its variables: variable `j` of point `i` is `data[starts[j] + i]`.
///
/// The columns of a table and the lags of a signal are both just starts in one slice.
#[derive(Clone, Copy)]
pub struct Points<'a> {
    pub data: &'a [f64],
    pub starts: &'a [usize],
}

impl Points<'_> {
    /// `N` consecutive vectors of the variable that begins at `start`, from point `at` on.
    #[inline(always)]
    pub fn load<S: Simd, const N: usize>(
        &self,
        simd: S,
        start: usize,
        at: usize,
    ) -> [Vector<S>; N] {
        let values = &self.data[start + at..][..N * LANES];
        let mut vectors = [Vector::splat(simd, 0.0); N];
        for (n, vector) in vectors.iter_mut().enumerate() {
            *vector = load(simd, values, n * LANES);
        }
        vectors
    }
}

/// Parameters arrive by lane, as `params[p * LANES + lane]`. With one candidate repeated in
/// every lane a vector holds eight points; with eight candidates it holds one point of each.
///
/// Implementations are `#[inline(always)]`, so that they take on their caller's instruction set.
pub trait Map {
    fn n_params(&self, variables: usize) -> usize;

    /// The value at `N` vectors of points, from point `at` on.
    fn value<S: Simd, const N: usize>(
        &self,
        simd: S,
        params: &[f64],
        points: Points,
        at: usize,
    ) -> [Vector<S>; N];

    /// Writes the derivatives at one vector of points to `partials[i * stride..][..LANES]`,
    /// where `i` counts the parameters and then the variables.
    fn partials<S: Simd>(
        &self,
        simd: S,
        params: &[f64],
        points: Points,
        at: usize,
        partials: &mut [f64],
        stride: usize,
    );
}

/// One candidate's parameters, repeated in every lane.
pub fn in_every_lane(params: &[f64]) -> Vec<f64> {
    params.iter().flat_map(|&value| [value; LANES]).collect()
}
