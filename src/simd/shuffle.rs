//! Fixed movements of lanes, for vectors of any width. Each compiles to a shuffle or two.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::LANES;

/// A vector of two, four or eight `f64`.
pub trait Doubles<S: Simd>: SimdFloat<S, Element = f64> {}

impl<S: Simd, V: SimdFloat<S, Element = f64>> Doubles<S> for V {}

/// Lane `i` of the result is lane `source(i)` of `a` followed by `b`.
#[inline(always)]
pub fn pick<S: Simd, V: Doubles<S>>(a: V, b: V, source: impl Fn(usize) -> usize) -> V {
    V::from_fn(
        a.token(),
        #[inline(always)]
        |lane| if source(lane) < V::LEN { a[source(lane)] } else { b[source(lane) - V::LEN] },
    )
}

/// Swaps the lanes of `a` whose index has `BIT` with the lanes of `b` whose index lacks it.
#[inline(always)]
pub fn trade<S: Simd, V: Doubles<S>, const BIT: usize>(a: V, b: V) -> (V, V) {
    (
        pick(a, b, |lane| if lane & BIT == 0 { lane } else { (lane ^ BIT) + V::LEN }),
        pick(a, b, |lane| if lane & BIT == 0 { lane ^ BIT } else { lane + V::LEN }),
    )
}

/// Transposes the square that the first `V::LEN` vectors make.
#[inline(always)]
pub fn transpose<S: Simd, V: Doubles<S>>(square: &mut [V; LANES]) {
    for _ in 0..V::LEN.ilog2() {
        let before = *square;
        for row in 0..V::LEN / 2 {
            (square[2 * row], square[2 * row + 1]) =
                before[row].interleave(before[row + V::LEN / 2]);
        }
    }
}

/// Copies column `lane` of `rows` to `columns[lane * stride..]`.
#[simd]
pub fn deinterleave<S: Simd>(simd: S, rows: &[[f64; LANES]], columns: &mut [f64], stride: usize) {
    let width = S::f64s::LEN;
    let whole = rows.len() - rows.len() % width;
    for (index, block) in rows.chunks_exact(width).enumerate() {
        for first in (0..LANES).step_by(width) {
            let mut square = [S::f64s::splat(simd, 0.0); LANES];
            for (vector, row) in square.iter_mut().zip(block) {
                *vector = S::f64s::from_slice(simd, &row[first..first + width]);
            }
            transpose(&mut square);
            for (lane, vector) in (first..first + width).zip(&square) {
                vector.store_slice(&mut columns[lane * stride + index * width..][..width]);
            }
        }
    }
    for (at, row) in rows.iter().enumerate().skip(whole) {
        for (lane, &value) in row.iter().enumerate() {
            columns[lane * stride + at] = value;
        }
    }
}

/// Copies `columns[lane * stride..]` to column `lane` of `rows`. The last may fill further lanes.
#[simd]
pub fn interleave<S: Simd>(simd: S, columns: &[f64], stride: usize, rows: &mut [[f64; LANES]]) {
    let (width, len) = (S::f64s::LEN, rows.len());
    for first in (0..LANES).step_by(width).take_while(|first| first * stride < columns.len()) {
        let mut sources = [columns; LANES];
        for (lane, source) in sources[..width].iter_mut().enumerate() {
            *source = &columns[((first + lane) * stride).min(columns.len() - stride)..][..len];
        }
        let mut at = 0;
        while at + width <= len {
            let mut square = [S::f64s::splat(simd, 0.0); LANES];
            for (vector, source) in square[..width].iter_mut().zip(&sources) {
                *vector = S::f64s::from_slice(simd, &source[at..at + width]);
            }
            transpose(&mut square);
            for (vector, row) in square.iter().zip(&mut rows[at..at + width]) {
                vector.store_slice(&mut row[first..first + width]);
            }
            at += width;
        }
        for (at, row) in rows.iter_mut().enumerate().skip(at) {
            for (value, source) in row[first..first + width].iter_mut().zip(&sources) {
                *value = source[at];
            }
        }
    }
}
