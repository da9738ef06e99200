//! The data of a linear fit, standardised and laid out for vector passes.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::fit::robust::quantum;
use crate::simd::gram::add_gram;
use crate::simd::sort::median;
use crate::simd::{Buffer, LANES, Vector, load, store, sum_lanes};
use crate::{Result, Runtime, vectorized};

/// Vectors that a pass handles at once, to hide the latency of their sums.
const UNROLL: usize = 4;
const STEP: usize = UNROLL * LANES;
/// Not a power of two, so that the columns of a block fall in different cache sets.
const MAX_HEIGHT: usize = 7 * STEP;
/// Standardised values are clamped here, so that no sum of squares overflows.
const LIMIT: f64 = 1e100;
/// The rows that give a column its centre and scale.
const GLANCE: usize = 255;

/// Steps of the golden ratio spread evenly over the rows, and keep time with no period in them.
fn glance(rows: usize) -> impl Iterator<Item = usize> {
    let spread =
        move |i: usize| ((i as f64 * 0.618_033_988_749_895).fract() * rows as f64) as usize;
    (0..rows.min(GLANCE)).map(move |i| if rows > GLANCE { spread(i) } else { i })
}

/// A column is held as `(value - center) / scale`.
#[derive(Clone, Copy)]
pub struct Units {
    pub center: f64,
    pub scale: f64,
}

impl Units {
    fn of(rows: usize, value: impl Fn(usize) -> f64) -> Self {
        let mut sample: Vec<f64> = glance(rows).map(&value).collect();
        let center = median(&mut sample);
        sample.iter_mut().for_each(|value| *value = (*value - center).abs());
        let mut scale = median(&mut sample);
        if scale == 0.0 {
            let distances = (0..rows).map(|row| (value(row) - center).abs());
            let mut others: Vec<f64> = distances.filter(|&d| d > 0.0).take(GLANCE).collect();
            scale = if others.is_empty() { center.abs() } else { median(&mut others) };
        }
        let scale = if scale > 0.0 { scale.clamp(f64::MIN_POSITIVE, 1e307) } else { 1.0 };
        Self { center, scale }
    }

    /// The size of the values that were given, in standardised units. Their rounding goes with it.
    pub fn magnitude(&self) -> f64 {
        1.0 + (self.center / self.scale).abs()
    }
}

/// The columns are ones, the predictors and the response, in blocks of rows.
///
/// Zero rows pad the last block. A vector with one entry a row has [`Self::padded`] entries.
pub struct Table {
    cells: Buffer,
    pub rows: usize,
    pub units: Vec<Units>,
    /// The step between the response's levels, if it is coarse, and else zero.
    pub quantum: f64,
    height: usize,
}

impl Table {
    /// `x` holds one row of predictors for each entry of `y`.
    pub fn new(x: &[f64], y: &[f64], runtime: &Runtime) -> Result<Self> {
        let (rows, features) = (y.len(), x.len() / y.len());
        let mut units = vec![Units { center: 0.0, scale: 1.0 }];
        for j in 0..features {
            runtime.check()?;
            units.push(Units::of(rows, |row| x[row * features + j]));
        }
        units.push(Units::of(rows, |row| y[row]));

        let mut table = Self::zeros(rows, units.clone());
        let mut levels = Vec::from_iter(glance(rows).map(|row| y[row]));
        table.quantum = quantum(&mut levels) / units[features + 1].scale;
        let (height, nanos) = (table.height, 8.0 * table.nanos());
        let slab = table.slab();
        let slabs = table.cells.chunks_mut(slab * units.len());
        let sources = x.chunks(slab * features).zip(y.chunks(slab));
        runtime.for_each(nanos, slabs.zip(sources), |(cells, (x, y))| {
            let sources = x.chunks(height * features).zip(y.chunks(height));
            for (block, (x, y)) in cells.chunks_mut(height * units.len()).zip(sources) {
                for (j, (column, units)) in block.chunks_mut(height).zip(&units).enumerate() {
                    let column = &mut column[..y.len()];
                    match j {
                        0 => column.fill(1.0),
                        j if j > features => column.copy_from_slice(y),
                        j => (column.iter_mut().zip(x.chunks_exact(features)))
                            .for_each(|(cell, row)| *cell = row[j - 1]),
                    }
                    let gain = units.scale.recip();
                    for cell in column {
                        *cell = ((*cell - units.center) * gain).clamp(-LIMIT, LIMIT);
                    }
                }
            }
            Ok(())
        })?;
        Ok(table)
    }

    fn zeros(rows: usize, units: Vec<Units>) -> Self {
        let height = rows.div_ceil(rows.div_ceil(MAX_HEIGHT)).next_multiple_of(STEP);
        let cells = Buffer::zeros(rows.next_multiple_of(height) * units.len());
        Self { cells, rows, units, quantum: 0.0, height }
    }

    /// A table of some of the rows and columns.
    pub fn select(&self, rows: &[usize], columns: &[usize]) -> Self {
        let mut part = Self::zeros(rows.len(), columns.iter().map(|&j| self.units[j]).collect());
        for (i, &row) in rows.iter().enumerate() {
            let (from, to) = (self.start_of(row), part.start_of(i));
            for (k, &j) in columns.iter().enumerate() {
                part.cells[to + k * part.height] = self.cells[from + j * self.height];
            }
        }
        part
    }

    pub fn take(&self, rows: &[usize]) -> Self {
        self.select(rows, &Vec::from_iter(0..self.width()))
    }

    pub fn width(&self) -> usize {
        self.units.len()
    }

    /// The number of coefficients, with the intercept. It is also the response's column.
    pub fn terms(&self) -> usize {
        self.width() - 1
    }

    pub fn padded(&self) -> usize {
        self.cells.len() / self.width()
    }

    pub fn row(&self, row: usize) -> impl Iterator<Item = f64> {
        self.cells[self.start_of(row)..].iter().step_by(self.height).take(self.width()).copied()
    }

    pub fn column(&self, j: usize) -> impl Iterator<Item = f64> {
        let blocks = self.cells.chunks(self.height).skip(j).step_by(self.width());
        blocks.flatten().take(self.rows).copied()
    }

    fn start_of(&self, row: usize) -> usize {
        row / self.height * self.height * self.width() + row % self.height
    }

    /// The time of one pass over the cells.
    fn nanos(&self) -> f64 {
        0.25 * self.cells.len() as f64
    }

    /// The rows that a thread takes at a time. It depends on the size alone, and so do all sums.
    fn slab(&self) -> usize {
        self.height * (1 + (1 << 16) / (self.height * self.width()))
    }

    /// Writes the sum of the first columns, each times its entry of `mix`.
    pub fn combine(&self, mix: &[f64], out: &mut [f64], runtime: &Runtime) -> Result<()> {
        let (height, slab) = (self.height, self.slab());
        let slabs = self.cells.chunks(slab * self.width()).zip(out.chunks_mut(slab));
        runtime.for_each(self.nanos(), slabs, |(cells, out)| {
            for (block, out) in cells.chunks(height * self.width()).zip(out.chunks_mut(height)) {
                vectorized!(simd => combine_block(simd, block, mix, out));
            }
            Ok(())
        })
    }

    /// Writes the response less the fit.
    pub fn residuals(&self, coef: &[f64], out: &mut [f64], runtime: &Runtime) -> Result<()> {
        self.combine(&Vec::from_iter(coef.iter().map(|c| -c).chain([1.0])), out, runtime)
    }

    /// The product of `values` with each column but the response.
    pub fn project(&self, values: &[f64], runtime: &Runtime) -> Result<Vec<f64>> {
        self.sum_blocks(self.terms(), self.nanos(), values, runtime, |block, values, sums| {
            vectorized!(simd => project_block(simd, block, values, sums));
        })
    }

    /// The lower triangle of the weighted products of all columns, by rows.
    pub fn gram(&self, weights: &[f64], runtime: &Runtime) -> Result<Vec<f64>> {
        let width = self.width();
        let nanos = self.nanos() * (1.0 + 0.1 * width as f64);
        self.sum_blocks(width * width, nanos, weights, runtime, |block, weights, gram| {
            add_gram(block, self.height, width, weights, gram);
        })
    }

    /// As [`Self::gram`], for the mixes of columns that are the rows of `mixes`.
    pub fn gram_of(
        &self,
        mixes: &[Vec<f64>],
        weights: &[f64],
        runtime: &Runtime,
    ) -> Result<Vec<f64>> {
        let count = mixes.len();
        let nanos = self.nanos() * count as f64;
        self.sum_blocks(count * count, nanos, weights, runtime, |block, weights, gram| {
            let mut mixed = Buffer::zeros(count * self.height);
            for (mix, out) in mixes.iter().zip(mixed.chunks_mut(self.height)) {
                vectorized!(simd => combine_block(simd, block, mix, out));
            }
            add_gram(&mixed, self.height, count, weights, gram);
        })
    }

    /// Adds up `len` sums over the blocks, each of which comes with its part of `values`.
    fn sum_blocks(
        &self,
        len: usize,
        nanos: f64,
        values: &[f64],
        runtime: &Runtime,
        add: impl Fn(&[f64], &[f64], &mut [f64]) + Sync,
    ) -> Result<Vec<f64>> {
        // Few enough parts that their sums take less memory than the table.
        let part = self.slab().max(self.height * (self.width() / 16));
        let sum_part = |index: usize| {
            let mut sums = vec![0.0; len];
            let blocks =
                self.cells[index * part * self.width()..].chunks(self.height * self.width());
            let values = values[index * part..].chunks(self.height).take(part / self.height);
            for (block, values) in blocks.zip(values) {
                if self.width() > 200 {
                    runtime.check()?;
                }
                add(block, values, &mut sums);
            }
            Ok(sums)
        };
        if self.padded() <= part {
            return sum_part(0);
        }
        let mut total = vec![0.0; len];
        for sums in runtime.map(nanos, self.padded().div_ceil(part), sum_part)? {
            total.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
        }
        Ok(total)
    }
}

#[simd]
fn combine_block<S: Simd>(simd: S, block: &[f64], mix: &[f64], out: &mut [f64]) {
    let height = out.len();
    for (at, out) in out.as_chunks_mut::<STEP>().0.iter_mut().enumerate() {
        let mut sums = [Vector::splat(simd, 0.0); UNROLL];
        for (j, &factor) in mix.iter().enumerate() {
            let cells = &block[j * height + at * STEP..][..STEP];
            for (k, sum) in sums.iter_mut().enumerate() {
                *sum = load(simd, cells, k * LANES).mul_add(factor, *sum);
            }
        }
        for (k, sum) in sums.into_iter().enumerate() {
            store(sum, out, k * LANES);
        }
    }
}

#[simd]
fn project_block<S: Simd>(simd: S, block: &[f64], values: &[f64], totals: &mut [f64]) {
    for (column, total) in block.chunks_exact(values.len()).zip(totals) {
        let mut sums = [Vector::splat(simd, 0.0); UNROLL];
        for (cells, values) in column.as_chunks::<STEP>().0.iter().zip(values.as_chunks::<STEP>().0)
        {
            for (k, sum) in sums.iter_mut().enumerate() {
                *sum = load(simd, cells, k * LANES).mul_add(load(simd, values, k * LANES), *sum);
            }
        }
        *total += sum_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
    }
}

/// The product of two short vectors, as far as the shorter goes.
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    let len = a.len().min(b.len());
    let ((a, a_rest), (b, b_rest)) = (a[..len].as_chunks::<4>(), b[..len].as_chunks::<4>());
    let mut sums = [0.0; 4];
    for (a, b) in a.iter().zip(b) {
        sums = std::array::from_fn(|k| sums[k] + a[k] * b[k]);
    }
    a_rest.iter().zip(b_rest).fold((sums[0] + sums[2]) + (sums[1] + sums[3]), |s, (a, b)| s + a * b)
}

/// Adds `factor` times `other` to `vector`, as far as the shorter goes.
pub fn add_scaled(vector: &mut [f64], factor: f64, other: &[f64]) {
    vector.iter_mut().zip(other).for_each(|(value, other)| *value += factor * other);
}
