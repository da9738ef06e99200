//! A model that is one weighted sum of delayed inputs, run straight into its caller's rows.
//!
//! It adds the same terms in the same order as the simulator, and so gives the same bits.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::chain::Tap;
use super::map::Points;
use super::{Kernel, Model};
use crate::simd::{LANES, Vector, load, sum_lanes};
use crate::vectorized;

/// Candidates that share each load of an input.
pub const GANG: usize = 4;
/// The most samples that a kernel takes at once, and so may read past the end.
pub const OVERHANG: usize = 8 * LANES;

/// The taps of `model`, if it is a FIR filter.
pub fn fir_taps(model: &Model) -> Option<&[Tap]> {
    match &model.nodes[..] {
        [node] if matches!(node.kernel, Kernel::Linear(_)) && node.order() == 0 => Some(&node.taps),
        _ => None,
    }
}

/// A column of samples for each tap. The columns of one signal overlap in memory.
#[derive(Default)]
pub struct Regressors {
    data: Vec<f64>,
    starts: Vec<usize>,
}

impl Regressors {
    /// Holds the columns' samples in `span`. A signal is zero before its start.
    pub fn load<'a>(
        &mut self,
        taps: &[Tap],
        signal: impl Fn(usize) -> &'a [f64],
        span: Range<usize>,
    ) {
        self.data.clear();
        self.starts.clear();
        let runs = taps.chunk_by(|a, b| a.signal == b.signal && a.lag + 1 == b.lag);
        self.data.reserve(runs.clone().count() * span.len() + taps.len() + OVERHANG);
        for run in runs {
            let (newest, oldest) = (run[0].lag, run[run.len() - 1].lag);
            let first = self.data.len();
            let known = span.start.saturating_sub(oldest)..span.end.saturating_sub(newest);
            self.data.resize(first + span.len() + oldest - newest - known.len(), 0.0);
            self.data.extend_from_slice(&signal(run[0].signal)[known]);
            self.starts.extend(run.iter().map(|tap| first + oldest - tap.lag));
        }
        self.data.resize(self.data.len() + OVERHANG, 0.0);
    }

    pub fn columns(&self, len: usize) -> impl Iterator<Item = &[f64]> {
        self.starts.iter().map(move |&start| &self.data[start..][..len])
    }

    pub fn points(&self) -> Points<'_> {
        Points { data: &self.data, starts: &self.starts }
    }

    /// The product of each column with `row`, which zeros pad to a multiple of [`OVERHANG`].
    pub fn correlate(&self, row: &[f64], products: &mut [f64]) {
        for (product, column) in products.iter_mut().zip(self.columns(row.len())) {
            *product = vectorized!(simd => dot(simd, row, column));
        }
    }
}

/// Fills each of at most [`GANG`] `rows` with the sum of `columns` from sample `first` on, times
/// its row of `weights`. A column must hold at least [`OVERHANG`] samples from there.
pub fn combine(columns: Points, first: usize, weights: &[f64], rows: &mut [&mut [f64]]) {
    let (data, starts) = (&columns.data[first..], columns.starts);
    vectorized!(simd => match rows.first_chunk_mut() {
        Some(gang) => combine_rows::<_, GANG, 3>(simd, data, starts, weights, gang),
        None => {
            for (row, weights) in rows.iter_mut().zip(weights.chunks(starts.len())) {
                combine_rows::<_, 1, 8>(simd, data, starts, weights, std::array::from_mut(row));
            }
        }
    });
}

#[inline(always)]
fn combine_rows<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    data: &[f64],
    starts: &[usize],
    weights: &[f64],
    rows: &mut [&mut [f64]; ROWS],
) {
    let (len, block) = (rows[0].len(), VECTORS * S::f64s::LEN);
    if len >= block {
        return combine_blocks::<S, ROWS, VECTORS>(simd, data, starts, weights, rows);
    }
    let mut blocks = [[[0.0; LANES]; VECTORS]; ROWS];
    let blocks = &mut blocks.each_mut().map(|row| &mut row.as_flattened_mut()[..block]);
    combine_blocks::<S, ROWS, VECTORS>(simd, data, starts, weights, blocks);
    rows.iter_mut().zip(blocks).for_each(|(row, block)| row.copy_from_slice(&block[..len]));
}

/// Works on `ROWS` by `VECTORS` sums at a time: eight or more keep both multipliers busy.
#[simd]
#[allow(clippy::needless_range_loop)] // Plain counted loops unroll, which keeps the sums in registers.
fn combine_blocks<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    data: &[f64],
    starts: &[usize],
    weights: &[f64],
    rows: &mut [&mut [f64]; ROWS],
) {
    let width = S::f64s::LEN;
    let (len, block) = (rows[0].len(), VECTORS * width);
    let mut own = [weights; ROWS];
    for row in 0..ROWS {
        own[row] = &weights[row * starts.len()..][..starts.len()];
        assert!(rows[row].len() == len && len >= block);
    }
    // The first and last blocks may overlap their neighbours, so that the rest are aligned.
    let skew = rows[0].as_ptr().addr() / size_of::<f64>() % width;
    for at in (0..len + skew).step_by(block) {
        let at = at.saturating_sub(skew).min(len - block);
        let mut sums = [[S::f64s::splat(simd, 0.0); VECTORS]; ROWS];
        for tap in 0..starts.len() {
            let samples = &data[starts[tap] + at..][..block];
            for row in 0..ROWS {
                let weight = S::f64s::splat(simd, own[row][tap]);
                for n in 0..VECTORS {
                    let samples = S::f64s::from_slice(simd, &samples[n * width..][..width]);
                    sums[row][n] = weight.mul_add(samples, sums[row][n]);
                }
            }
        }
        for row in 0..ROWS {
            let place = &mut rows[row][at..at + block];
            for n in 0..VECTORS {
                sums[row][n].store_slice(&mut place[n * width..][..width]);
            }
        }
    }
}

#[simd]
fn dot<S: Simd>(simd: S, left: &[f64], right: &[f64]) -> f64 {
    let mut sums = [Vector::splat(simd, 0.0); 4];
    let pairs =
        left.as_chunks::<{ 4 * LANES }>().0.iter().zip(right.as_chunks::<{ 4 * LANES }>().0);
    for (left, right) in pairs {
        for (n, sum) in sums.iter_mut().enumerate() {
            *sum = load(simd, left, n * LANES).mul_add(load(simd, right, n * LANES), *sum);
        }
    }
    sum_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]))
}
