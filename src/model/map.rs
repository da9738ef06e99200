//! A map is a function of a few variables and some parameters, with no memory.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::simd::{LANES, Vector, load, store};
use crate::vectorized;

/// Vectors in flight at once, to hide the latency of a multiply-add.
const UNROLL: usize = 4;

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

    /// [`Self::value`] for one candidate that reads its own outputs, sample after sample.
    #[inline(always)]
    fn filter<S: Simd>(&self, simd: S, wiring: Wiring, data: &mut [f64], steps: Range<usize>) {
        let Wiring { params, starts, origin, .. } = wiring;
        for t in steps {
            // The other lanes look at outputs that do not exist yet.
            data[origin + t] = self.value::<S, 1>(simd, params, Points { data, starts }, t)[0][0];
        }
    }
}

/// Where a map reads and writes in one slice, which has `width` values for each sample.
#[derive(Clone, Copy)]
pub struct Wiring<'a> {
    pub params: &'a [f64],
    pub starts: &'a [usize],
    pub origin: usize,
    pub width: usize,
}

/// A [`Map`] over whole chunks, on the best instruction set. Every map has it.
pub trait Vectorized {
    fn count_params(&self, variables: usize) -> usize;

    /// Writes the outputs of `steps` samples, and up to a few vectors more.
    fn feed_forward(&self, wiring: Wiring, data: &mut [f64], steps: usize);

    /// The same, where the first variables are the outputs before.
    fn feed_back(&self, wiring: Wiring, data: &mut [f64], steps: Range<usize>);

    /// [`Map::partials`] at `steps` points.
    fn fill_partials(
        &self,
        params: &[f64],
        points: Points,
        steps: usize,
        rows: &mut [f64],
        stride: usize,
    );

    /// The value at one point, and the derivatives there by parameter and then by variable.
    fn at(&self, params: &[f64], variables: &[f64]) -> (f64, Vec<f64>);
}

impl<M: Map> Vectorized for M {
    fn count_params(&self, variables: usize) -> usize {
        self.n_params(variables)
    }

    fn feed_forward(&self, wiring: Wiring, data: &mut [f64], steps: usize) {
        vectorized!(simd => feed_forward(simd, self, wiring, data, steps))
    }

    fn feed_back(&self, wiring: Wiring, data: &mut [f64], steps: Range<usize>) {
        vectorized!(simd => feed_back(simd, self, wiring, data, steps))
    }

    fn fill_partials(
        &self,
        params: &[f64],
        points: Points,
        steps: usize,
        rows: &mut [f64],
        stride: usize,
    ) {
        vectorized!(simd => for at in (0..steps).step_by(LANES) {
            self.partials(simd, params, points, at, &mut rows[at..], stride);
        })
    }

    fn at(&self, params: &[f64], variables: &[f64]) -> (f64, Vec<f64>) {
        let (params, data) = (in_every_lane(params), in_every_lane(variables));
        let starts: Vec<usize> = (0..data.len()).step_by(LANES).collect();
        let points = Points { data: &data, starts: &starts };
        let mut partials = vec![0.0; params.len() + data.len()];
        self.fill_partials(&params, points, 1, &mut partials, LANES);
        let value = vectorized!(simd => self.value::<_, 1>(simd, &params, points, 0)[0][0]);
        (value, partials.into_iter().step_by(LANES).collect())
    }
}

#[simd]
fn feed_forward<S: Simd, M: Map>(simd: S, map: &M, wiring: Wiring, data: &mut [f64], steps: usize) {
    let Wiring { params, starts, origin, width } = wiring;
    for at in (0..steps * width).step_by(UNROLL * LANES) {
        let values = map.value::<S, UNROLL>(simd, params, Points { data, starts }, at);
        let outputs = &mut data[origin + at..][..UNROLL * LANES];
        for (n, value) in values.into_iter().enumerate() {
            store(value, outputs, n * LANES);
        }
    }
}

#[simd]
fn feed_back<S: Simd, M: Map>(
    simd: S,
    map: &M,
    wiring: Wiring,
    data: &mut [f64],
    steps: Range<usize>,
) {
    let Wiring { params, starts, origin, width } = wiring;
    if width == 1 {
        return map.filter(simd, wiring, data, steps);
    }
    for t in steps {
        let [value] = map.value::<S, 1>(simd, params, Points { data, starts }, t * LANES);
        store(value, data, origin + t * LANES);
    }
}

/// One candidate's parameters, repeated in every lane.
pub fn in_every_lane(params: &[f64]) -> Vec<f64> {
    params.iter().flat_map(|&value| [value; LANES]).collect()
}
