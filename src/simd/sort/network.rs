//! Bitonic sorting networks, run a tile of rows at a time so that the work stays in registers.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::Doubles;
use crate::simd::LANES;
use crate::simd::shuffle::{pick, trade, transpose};

pub type Row = [f64; LANES];

/// The most rows that one tile holds.
const TILE: usize = 16;
/// The most vectors that [`sort_window`] takes.
pub const WINDOW_ROWS: usize = 64;

/// The smaller and the larger of each lane. On x86 no value is lost, be it a NaN or a zero's sign.
#[inline(always)]
fn order<S: Simd, V: Doubles<S>>(a: V, b: V) -> (V, V) {
    let low = a.min(b);
    if V::LEN < LANES {
        return (low, b.max(a));
    }
    // AVX-512 does both xors in one instruction, on more units than it has for `max`.
    (low, (a.bitcast::<V::Bits>() ^ b.bitcast::<V::Bits>() ^ low.bitcast::<V::Bits>()).bitcast())
}

macro_rules! network {
    ($tile:ident: $($low:literal $high:literal),+) => {{
        $(($tile[$low], $tile[$high]) = order($tile[$low], $tile[$high]);)+
    }};
}

/// Sorts a tile of 2, 4, 8 or 16 rows whose columns each rise and then fall, or the reverse.
#[inline(always)]
fn merge_tile<S: Simd, V: Doubles<S>>(v: &mut [V]) {
    if v.len() == 16 {
        network!(v: 0 8, 4 12, 2 10, 6 14, 1 9, 5 13, 3 11, 7 15);
        network!(v: 8 12, 10 14, 8 10, 12 14, 9 13, 11 15, 9 11, 13 15, 8 9, 10 11, 12 13, 14 15);
    }
    match v.len() {
        2 => network!(v: 0 1),
        4 => network!(v: 0 2, 1 3, 0 1, 2 3),
        _ => network!(v: 0 4, 2 6, 1 5, 3 7, 0 2, 4 6, 1 3, 5 7, 0 1, 2 3, 4 5, 6 7),
    }
}

/// Sorts a tile of 4, 8 or 16 rows with the fewest comparisons known (for 16, Green's network).
#[inline(always)]
fn sort_tile<S: Simd, V: Doubles<S>>(v: &mut [V]) {
    network!(v: 0 1, 2 3, 0 2, 1 3);
    if v.len() == 4 {
        return network!(v: 1 2);
    }
    network!(v: 4 5, 6 7, 4 6, 5 7);
    if v.len() == 8 {
        return network!(v: 1 2, 5 6, 0 4, 1 5, 2 6, 3 7, 2 4, 3 5, 1 2, 3 4, 5 6);
    }
    network!(v: 0 4, 1 5, 2 6, 3 7, 8 9, 10 11, 8 10, 9 11, 12 13, 14 15, 12 14, 13 15);
    network!(v: 8 12, 9 13, 10 14, 11 15, 0 8, 7 15, 1 9, 2 10, 3 11, 4 12, 5 13, 6 14);
    network!(v: 5 10, 6 9, 3 12, 13 14, 7 11, 1 2, 4 8, 1 4, 7 13, 2 8, 11 14, 5 6, 9 10);
    network!(v: 2 4, 11 13, 3 8, 7 12, 6 8, 10 12, 3 5, 7 9, 3 4, 5 6, 7 8, 9 10, 11 12, 6 7, 8 9);
}

/// Keeps the branch that calls it out of the way of the usual one.
#[cold]
#[inline]
fn seldom() {}

/// The columns of some rows that one vector spans. Rows past the end read as infinity.
struct Columns<'a, V, R> {
    rows: &'a mut [R],
    first: usize,
    infinity: V,
}

impl<S: Simd, V, R> Columns<'_, V, R>
where
    V: Doubles<S> + ExtractToken<S = S>,
    R: AsRef<[f64]> + AsMut<[f64]>,
{
    #[inline(always)]
    fn part(&mut self, start: usize, len: usize) -> Columns<'_, V, R> {
        let rest = &mut self.rows[start..];
        let len = len.min(rest.len());
        Columns { rows: &mut rest[..len], first: self.first, infinity: self.infinity }
    }

    #[inline(always)]
    fn lanes(&self) -> std::ops::Range<usize> {
        // The mask changes nothing, but proves the range in bounds.
        let first = self.first & (size_of::<R>() / size_of::<f64>() - V::LEN);
        first..first + V::LEN
    }

    #[inline(always)]
    fn get(&self, row: usize) -> V {
        match self.rows.get(row) {
            Some(row) => V::from_slice(self.infinity.token(), &row.as_ref()[self.lanes()]),
            None => {
                seldom();
                self.infinity
            }
        }
    }

    #[inline(always)]
    fn set(&mut self, row: usize, vector: V) {
        let lanes = self.lanes();
        match self.rows.get_mut(row) {
            Some(row) => vector.store_slice(&mut row.as_mut()[lanes]),
            None => seldom(),
        }
    }

    #[inline(always)]
    fn finish_tile<const ROWS: usize, const BITONIC: bool>(&mut self) {
        let mut tile = [self.infinity; ROWS];
        for (row, vector) in tile.iter_mut().enumerate() {
            *vector = self.get(row);
        }
        if BITONIC {
            merge_tile(&mut tile)
        } else {
            sort_tile(&mut tile)
        }
        for (row, &vector) in tile.iter().enumerate() {
            self.set(row, vector);
        }
    }

    /// Sorts every run of [`TILE`] rows.
    #[inline(always)]
    fn finish_tiles<const BITONIC: bool>(&mut self) {
        let (first, infinity) = (self.first, self.infinity);
        let (tiles, rows) = self.rows.as_chunks_mut::<TILE>();
        for rows in tiles {
            Columns { rows, first, infinity }.finish_tile::<TILE, BITONIC>();
        }
        let mut rest = Columns { rows, first, infinity };
        match rest.rows.len() {
            0..=1 => {}
            2..=4 => rest.finish_tile::<4, BITONIC>(),
            5..=8 => rest.finish_tile::<8, BITONIC>(),
            _ => rest.finish_tile::<TILE, BITONIC>(),
        }
    }

    /// Splits each bitonic run of `span` rows into `PARTS` such runs, in order. With `MIRROR`
    /// a run is two sorted halves instead.
    #[inline(always)]
    fn split_runs<const PARTS: usize, const MIRROR: bool>(&mut self, span: usize) {
        let stride = span / PARTS;
        let mut start = 0;
        while start + stride < self.rows.len() {
            let mut run = self.part(start, span);
            for low in 0..stride {
                let high = if MIRROR { stride - 1 - low } else { low };
                let row = |part: usize| part * stride + if part < PARTS / 2 { low } else { high };
                let mut tile = [run.infinity; PARTS];
                for (part, vector) in tile.iter_mut().enumerate() {
                    let mirrored = MIRROR && part >= PARTS / 2;
                    *vector = run.get(row(if mirrored { part ^ (PARTS / 2 - 1) } else { part }));
                }
                merge_tile(&mut tile);
                for (part, &vector) in tile.iter().enumerate() {
                    run.set(row(part), vector);
                }
            }
            start += span;
        }
    }

    /// One pass of [`Self::split_runs`]. Returns the span of the runs that it leaves.
    #[inline(always)]
    fn split<const MIRROR: bool>(&mut self, span: usize) -> usize {
        let parts = if span == 16 * TILE { 4 } else { (span / TILE).min(8) };
        match parts {
            2 => self.split_runs::<2, MIRROR>(span),
            4 => self.split_runs::<4, MIRROR>(span),
            _ => self.split_runs::<8, MIRROR>(span),
        }
        span >> parts.ilog2()
    }

    /// Sorts bitonic runs of `span` rows.
    #[inline(always)]
    fn merge(&mut self, mut span: usize) {
        while span > TILE {
            span = self.split::<false>(span);
        }
        self.finish_tiles::<true>();
    }

    /// Joins sorted runs of `sorted` rows in pairs.
    #[inline(always)]
    fn join_runs(&mut self, sorted: usize) {
        let len = self.rows.len();
        // A last run with no partner is left alone.
        let last = len & (2 * sorted - 1);
        let mut paired = self.part(0, if last <= sorted { len - last } else { len });
        let span = paired.split::<true>(2 * sorted);
        paired.merge(span);
    }

    /// Joins sorted runs of `BIT` columns in pairs. The rows are a power of two.
    #[inline(always)]
    fn join_columns<const BIT: usize>(&mut self) {
        if BIT >= V::LEN {
            return;
        }
        let count = self.rows.len();
        let mirror = |lane: usize| lane ^ (2 * BIT - 1);
        for row in 0..count / 2 {
            let last = self.get(count - 1 - row);
            let (low, high) = order(self.get(row), pick(last, last, mirror));
            let mut a = pick(low, high, |lane| if lane & BIT == 0 { lane } else { lane + V::LEN });
            let mut b =
                pick(low, high, |lane| mirror(lane) + usize::from(lane & BIT != 0) * V::LEN);
            if BIT > 2 {
                (a, b) = order_lanes::<S, V, 2>(a, b);
            }
            if BIT > 1 {
                (a, b) = order_lanes::<S, V, 1>(a, b);
            }
            self.set(row, a);
            self.set(count - 1 - row, b);
        }
        self.merge(count);
    }
}

/// Orders the lanes that lie `BIT` apart, in two vectors at once.
#[inline(always)]
fn order_lanes<S: Simd, V: Doubles<S>, const BIT: usize>(a: V, b: V) -> (V, V) {
    let (lower, upper) = trade::<S, V, BIT>(a, b);
    let (low, high) = order(lower, upper);
    trade::<S, V, BIT>(low, high)
}

#[simd]
pub fn sort_columns<S: Simd, V: Doubles<S>>(simd: S, rows: &mut [Row], count: usize) {
    for first in (0..count).step_by(V::LEN) {
        let mut columns = Columns { rows, first, infinity: V::splat(simd, f64::INFINITY) };
        columns.finish_tiles::<false>();
        let mut sorted = TILE;
        while sorted < columns.rows.len() {
            columns.join_runs(sorted);
            sorted *= 2;
        }
    }
}

/// The length that a network of this width takes to sort `len` values.
#[inline(always)]
pub fn window_len<S: Simd, V: Doubles<S>>(len: usize) -> usize {
    len.next_power_of_two().max(8 * V::LEN)
}

/// Sorts at most [`WINDOW_ROWS`] vectors of values, soonest if their count is a [`window_len`].
#[inline(always)]
pub fn sort_window<S: Simd, V: Doubles<S>>(simd: S, values: &mut [f64]) {
    match window_len::<S, V>(values.len()) / V::LEN {
        8 => sort_padded::<S, V, 8>(simd, values),
        16 => sort_padded::<S, V, 16>(simd, values),
        32 => sort_padded::<S, V, 32>(simd, values),
        _ => sort_padded::<S, V, WINDOW_ROWS>(simd, values),
    }
}

#[repr(align(64))]
struct Aligned<T>(T);

#[inline(always)]
fn sort_padded<S: Simd, V: Doubles<S>, const ROWS: usize>(simd: S, values: &mut [f64]) {
    if values.len() == ROWS * V::LEN {
        return sort_table::<S, V, ROWS>(simd, values);
    }
    let mut padded = Aligned([[f64::INFINITY; LANES]; ROWS]);
    let padded = padded.0.as_flattened_mut();
    padded[..values.len()].copy_from_slice(values);
    sort_table::<S, V, ROWS>(simd, padded);
    values.copy_from_slice(&padded[..values.len()]);
}

/// Sorts the first `ROWS` vectors as the columns of a table, joins those, and transposes.
#[simd]
fn sort_table<S: Simd, V: Doubles<S>, const ROWS: usize>(simd: S, values: &mut [f64]) {
    let values = &mut values[..ROWS * V::LEN];
    let infinity = V::splat(simd, f64::INFINITY);
    let mut rows = Aligned([infinity.to_array(); ROWS]);
    let mut table = Columns { rows: &mut rows.0, first: 0, infinity };
    for row in 0..ROWS {
        table.set(row, V::from_slice(simd, &values[row * V::LEN..][..V::LEN]));
    }

    table.finish_tiles::<false>();
    if ROWS > TILE {
        table.join_runs(TILE);
    }
    if ROWS > 2 * TILE {
        table.join_runs(2 * TILE);
    }
    table.join_columns::<1>();
    table.join_columns::<2>();
    table.join_columns::<4>();

    for block in 0..ROWS / V::LEN {
        let mut square = [infinity; LANES];
        for (row, vector) in square[..V::LEN].iter_mut().enumerate() {
            *vector = table.get(block * V::LEN + row);
        }
        transpose(&mut square);
        for (column, vector) in square[..V::LEN].iter().enumerate() {
            vector.store_slice(&mut values[column * ROWS + block * V::LEN..][..V::LEN]);
        }
    }
}
