//! A tall matrix stored column by column, and the passes over its rows.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::gram::add_gram;
use super::normal::NormalEquations;
use super::vector::{add_scaled, dot, multiply};
use crate::simd::{Buffer, LANES, load, store};
use crate::{Result, Runtime, vectorized};

/// Vectors that a kernel takes together, to hide the latency of each.
pub const UNROLL: usize = 2;
/// Zeros pad every column to a multiple of this many rows.
pub const BLOCK: usize = UNROLL * LANES;
/// The rows of a Gram matrix that are added at a time, from the cache.
const PANEL: usize = 256;
/// The rows that a thread takes at a time. It is fixed, and so is the order of all sums.
const SHARE: usize = 8 * PANEL;

pub struct Columns {
    pub data: Buffer,
    pub rows: usize,
    pub count: usize,
    /// An odd number of cache lines, which spreads the columns over the cache's sets.
    pub stride: usize,
}

impl Columns {
    pub fn zeros(rows: usize, count: usize) -> Self {
        let stride = rows.next_multiple_of(BLOCK) + LANES;
        Self { data: Buffer::zeros(stride * count), rows, count, stride }
    }

    /// The length of a column with its padding.
    pub fn padded(&self) -> usize {
        self.stride - LANES
    }

    pub fn starts(&self, columns: &[usize]) -> Vec<usize> {
        columns.iter().map(|column| column * self.stride).collect()
    }

    pub fn column(&self, j: usize) -> &[f64] {
        &self.data[j * self.stride..][..self.rows]
    }

    pub fn column_mut(&mut self, j: usize) -> &mut [f64] {
        &mut self.data[j * self.stride..][..self.rows]
    }

    pub fn row(&self, row: usize) -> impl Iterator<Item = f64> {
        self.data[row..].iter().step_by(self.stride).copied()
    }

    pub fn select(&self, rows: &[usize], columns: impl ExactSizeIterator<Item = usize>) -> Self {
        let mut part = Self::zeros(rows.len(), columns.len());
        for (k, source) in columns.map(|j| self.column(j)).enumerate() {
            part.column_mut(k).iter_mut().zip(rows).for_each(|(cell, &row)| *cell = source[row]);
        }
        part
    }

    /// Has `fill(column, rows, cells)` write the first `count` columns, at about `nanos` a cell.
    pub fn fill(
        &mut self,
        count: usize,
        nanos: f64,
        runtime: &Runtime,
        fill: impl Fn(usize, Range<usize>, &mut [f64]) + Sync,
    ) -> Result<()> {
        let (rows, columns) = (self.rows, self.data.chunks_mut(self.stride).take(count));
        let mut panels = Vec::from_iter(columns.map(|column| column[..rows].chunks_mut(PANEL)));
        let panels = (0..rows)
            .step_by(PANEL)
            .map(move |first| (first, Vec::from_iter(panels.iter_mut().flat_map(Iterator::next))));
        runtime.for_each(nanos * (rows * count) as f64, panels, |(first, panel)| {
            for (j, cells) in panel.into_iter().enumerate() {
                fill(j, first..first + cells.len(), cells);
            }
            Ok(())
        })
    }

    /// The time of one pass over the cells, to decide on threads.
    pub fn nanos(&self) -> f64 {
        0.25 * self.data.len() as f64
    }

    /// Writes the sum of the first columns, each times its entry of `mix`.
    pub fn combine(&self, mix: &[f64], sums: &mut [f64], runtime: &Runtime) -> Result<()> {
        runtime.for_each(self.nanos(), sums.chunks_mut(SHARE).enumerate(), |(share, sums)| {
            vectorized!(simd => combine_rows(simd, self, share * SHARE, mix, sums));
            Ok(())
        })
    }

    /// The mixes of the columns that `mixes` list, each row times its gain if there are `gains`,
    /// and then a column of zeros.
    pub fn mixed(&self, mixes: &[Vec<f64>], gains: &[f64], runtime: &Runtime) -> Result<Self> {
        let mut mixed = Self::zeros(self.rows, mixes.len() + 1);
        mixed.fill(mixes.len(), 1.0 + 0.1 * self.count as f64, runtime, |k, rows, cells| {
            vectorized!(simd => combine_rows(simd, self, rows.start, &mixes[k], cells));
            multiply(cells, gains.get(rows).unwrap_or(&[]));
        })?;
        Ok(mixed)
    }

    /// The product of `values` with each of the first `count` columns.
    pub fn project(&self, count: usize, values: &[f64], runtime: &Runtime) -> Result<Vec<f64>> {
        sum_in_parts(
            self.rows,
            count,
            self.nanos(),
            runtime,
            || (),
            |(), rows, sums| {
                for (j, sum) in sums.iter_mut().enumerate() {
                    *sum += dot(&self.column(j)[rows.clone()], &values[rows.clone()]);
                }
            },
        )
    }

    /// The normal equations of the first `count` columns, if the next holds the residuals.
    pub fn gram(
        &self,
        count: usize,
        weights: &[f64],
        runtime: &Runtime,
    ) -> Result<NormalEquations> {
        let (len, nanos) = ((count + 1).pow(2), self.nanos() * (1.0 + 0.1 * count as f64));
        let products = sum_in_parts(
            self.rows,
            len,
            nanos,
            runtime,
            || (),
            |(), rows, products| {
                add_gram(&self.data[rows.start..], self.stride, count + 1, &weights[rows], products)
            },
        )?;
        Ok(NormalEquations::new(count, products))
    }

    /// The products of other columns: the mixes of these that `mixes` list.
    pub fn gram_of(
        &self,
        mixes: &[Vec<f64>],
        weights: &[f64],
        runtime: &Runtime,
    ) -> Result<NormalEquations> {
        let nanos = 0.25 * (self.count * mixes.len()) as f64;
        sum_over_panels(mixes.len(), 0, weights, nanos, runtime, |rows, panel| {
            for (k, mix) in mixes.iter().enumerate() {
                let sums = &mut panel.column_mut(k)[..rows.len()];
                vectorized!(simd => combine_rows(simd, self, rows.start, mix, sums));
            }
        })
    }
}

/// The `values`, followed by zeros up to the length of a column.
pub fn padded(values: impl ExactSizeIterator<Item = f64>) -> Buffer {
    let mut buffer = Buffer::zeros(values.len().next_multiple_of(BLOCK));
    buffer.iter_mut().zip(values).for_each(|(slot, value)| *slot = value);
    buffer
}

/// The normal equations of `count` columns and the residuals, which need never be held whole.
///
/// `fill` writes some rows, at about `nanos` each, to the top of a panel. That has `spare` columns
/// more, for its own use.
pub fn sum_over_panels(
    count: usize,
    spare: usize,
    weights: &[f64],
    nanos: f64,
    runtime: &Runtime,
    fill: impl Fn(Range<usize>, &mut Columns) + Sync,
) -> Result<NormalEquations> {
    let (rows, len) = (weights.len(), (count + 1).pow(2));
    let nanos = rows as f64 * (nanos + 0.05 * len as f64);
    let panel = || Columns::zeros(PANEL.min(rows), count + 1 + spare);
    let products = sum_in_parts(rows, len, nanos, runtime, panel, |panel, rows, products| {
        fill(rows.clone(), panel);
        add_gram(&panel.data, panel.stride, count + 1, &weights[rows], products);
    })?;
    Ok(NormalEquations::new(count, products))
}

/// `len` sums over the rows, to which `add` adds a panel at a time, with the help of a `scratch`.
fn sum_in_parts<T>(
    rows: usize,
    len: usize,
    nanos: f64,
    runtime: &Runtime,
    scratch: impl Fn() -> T + Sync,
    add: impl Fn(&mut T, Range<usize>, &mut [f64]) + Sync,
) -> Result<Vec<f64>> {
    // Few enough parts that their sums take less memory than the columns.
    let part = SHARE * (1 + len.isqrt() / 128);
    let sum_part = |index: usize| {
        let (mut sums, mut scratch) = (vec![0.0; len], scratch());
        for first in (index * part..rows.min((index + 1) * part)).step_by(PANEL) {
            if part > SHARE {
                runtime.check()?;
            }
            add(&mut scratch, first..rows.min(first + PANEL), &mut sums);
        }
        Ok(sums)
    };
    if rows <= part {
        return sum_part(0);
    }
    let mut total = vec![0.0; len];
    for sums in runtime.map(nanos, rows.div_ceil(part), sum_part)? {
        add_scaled(&mut total, 1.0, &sums);
    }
    Ok(total)
}

/// Takes the columns a few at a time, as the prefetcher follows only so many.
#[simd]
fn combine_rows<S: Simd>(simd: S, columns: &Columns, first: usize, mix: &[f64], sums: &mut [f64]) {
    const GROUP: usize = 16;
    sums.fill(0.0);
    let (whole, rest) = sums.as_chunks_mut::<BLOCK>();
    let mut last = [0.0; BLOCK];
    for (group, mix) in mix.chunks(GROUP).enumerate() {
        let cells = &columns.data[group * GROUP * columns.stride + first..];
        let blocks = whole.iter_mut().chain((!rest.is_empty()).then_some(&mut last));
        for (block, sums) in blocks.enumerate() {
            // Named vectors stay in registers, where an array of them would not.
            let (mut low, mut high) = (load(simd, sums, 0), load(simd, sums, LANES));
            for (j, &factor) in mix.iter().enumerate() {
                let cells = &cells[j * columns.stride + block * BLOCK..][..BLOCK];
                low = load(simd, cells, 0).mul_add(factor, low);
                high = load(simd, cells, LANES).mul_add(factor, high);
            }
            store(low, sums, 0);
            store(high, sums, LANES);
        }
    }
    rest.copy_from_slice(&last[..rest.len()]);
}
