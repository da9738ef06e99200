//! A model that is one weighted sum of delayed inputs, run straight into its caller's rows.
//!
//! It adds the same terms in the same order as the simulator, and so gives the same bits.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::kernel::Tap;
use super::map::Points;
use crate::linalg::dot;
use crate::simd::{LANES, all_finite};
use crate::{Result, Runtime, ensure, vectorized};

/// Samples between looks at the clock; their inputs stay in cache for a whole tile.
pub const STRETCH: usize = 2048;
/// Candidates that share each load of an input.
pub const TILE: usize = 4;
/// The most samples that a kernel takes at once, and so may read past the end.
pub const OVERHANG: usize = 8 * LANES;

/// A rough time for one output, to decide on threads.
pub fn nanos_per_output(taps: usize) -> f64 {
    0.2 + 0.04 * taps as f64
}

/// Writes a row of `outputs` for each row of `params`. `inputs` holds one input after another.
pub fn evaluate(
    taps: &[Tap],
    params: &[f64],
    inputs: &[f64],
    outputs: &mut [f64],
    runtime: &Runtime,
) -> Result<()> {
    let len = outputs.len() / (params.len() / taps.len());
    let nanos = outputs.len() as f64 * nanos_per_output(taps.len());
    let tiles = params.chunks(TILE * taps.len()).zip(outputs.chunks_mut(TILE * len));
    let jobs = tiles.flat_map(|(params, outputs)| {
        let mut rows = outputs.chunks_mut(len);
        let mut rows: [_; TILE] =
            std::array::from_fn(|_| rows.next().unwrap_or_default().chunks_mut(STRETCH));
        (0..len).step_by(STRETCH).map(move |start| {
            (params, start, rows.each_mut().map(|row| row.next().unwrap_or_default()))
        })
    });
    let oldest = taps.iter().map(|tap| tap.lag).max().unwrap_or(0);
    // Past its start, a record holds its own columns.
    let in_place = taps.iter().map(|tap| tap.signal * len + oldest - tap.lag);
    let starts: Vec<_> = if len > STRETCH { in_place.collect() } else { Vec::new() };
    let work = |copy: &mut Regressors,
                (params, start, mut rows): (&[f64], _, [&mut [f64]; TILE])| {
        let span = start..start + rows[0].len();
        let rows = &mut rows[..params.len() / taps.len()];
        if start > oldest && span.len() >= OVERHANG {
            combine(Points { data: inputs, starts: &starts }, start - oldest, params, rows);
        } else {
            copy.load(taps, |signal| &inputs[signal * len..][..len], span.clone());
            combine(copy.points(), 0, params, rows);
        }
        // Here the check costs no extra trip to memory.
        ensure!(
            inputs.chunks(len).all(|input| all_finite(&input[span.clone()])),
            "u must be finite"
        );
        Ok(())
    };
    runtime.for_each_with(nanos, jobs, &mut Vec::new(), Regressors::default, work)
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
            *product = dot(row, column);
        }
    }
}

/// Fills each of at most [`TILE`] `rows` with the sum of `columns` from sample `first` on, times
/// its row of `weights`. A column must hold at least [`OVERHANG`] samples from there.
pub fn combine(columns: Points, first: usize, weights: &[f64], rows: &mut [&mut [f64]]) {
    let (data, starts) = (&columns.data[first..], columns.starts);
    vectorized!(simd => match rows.first_chunk_mut() {
        Some(tile) => combine_rows::<_, TILE, 3>(simd, data, starts, weights, tile),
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
