//! Weighted products of columns: the normal equations of every Gauss-Newton step.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::simd::{Buffer, LANES, Vector, sum_lanes};
use crate::vectorized;

/// Nine sums of three columns by three keep two FMA units busy from sixteen registers.
const TILE: usize = 3;

type Column<'a> = &'a [[f64; LANES]];

/// Adds `sum_t weights[t] a_i[t] a_j[t]` to `gram[i * count + j]`, for every `j <= i`.
///
/// Column `a_i` starts at `columns[i * stride]`, and is finite up to a multiple of [`LANES`] rows.
/// Pass a few hundred rows at a time.
pub fn add_gram(columns: &[f64], stride: usize, count: usize, weights: &[f64], gram: &mut [f64]) {
    let mut padded = Vec::new();
    if !weights.len().is_multiple_of(LANES) {
        padded = [weights, &[0.0; LANES][weights.len() % LANES..]].concat();
    }
    let weights = if padded.is_empty() { weights } else { &padded };
    vectorized!(simd => add_gram_on(simd, columns, stride, count, weights, gram));
}

#[simd]
fn add_gram_on<S: Simd>(
    simd: S,
    columns: &[f64],
    stride: usize,
    count: usize,
    weights: &[f64],
    gram: &mut [f64],
) {
    let rows = weights.len();
    let weights = weights.as_chunks().0;
    let column = |i: usize| columns[i * stride..][..rows].as_chunks().0;
    let panel = |i: usize| [column(i), column(i + 1), column(i + 2)];

    // The odd columns come first, so that every later panel is whole.
    let odd = count - count.saturating_sub(1) / TILE * TILE;
    match odd {
        0 => {}
        1 => add_triangle(simd, [column(0)], weights, |_, _, _| {}, gram, count),
        2 => add_triangle(simd, [column(0), column(1)], weights, |_, _, _| {}, gram, count),
        _ => add_triangle(simd, panel(0), weights, |_, _, _| {}, gram, count),
    }
    if odd == count {
        return;
    }

    let mut scratch = Buffer::zeros(TILE * rows);
    let weighted: &mut [[[f64; LANES]; TILE]] = scratch.as_chunks_mut().0.as_chunks_mut().0;
    for i in (odd..count).step_by(TILE) {
        let gram = &mut gram[i * count..];
        add_triangle(
            simd,
            panel(i),
            weights,
            #[inline(always)]
            |at, k, vector| vector.store_array(&mut weighted[at][k]),
            &mut gram[i..],
            count,
        );
        match odd {
            1 => add_tile(simd, weighted, [column(0)], gram, count),
            2 => add_tile(simd, weighted, [column(0), column(1)], gram, count),
            _ => {}
        }
        for j in (odd % TILE..i).step_by(TILE) {
            add_tile(simd, weighted, panel(j), &mut gram[j..], count);
        }
    }
}

/// The products of `N` columns with one another. Hands each weighted vector to `keep`.
#[inline(always)]
fn add_triangle<S: Simd, const N: usize>(
    simd: S,
    mut columns: [Column; N],
    weights: Column,
    mut keep: impl FnMut(usize, usize, Vector<S>),
    gram: &mut [f64],
    count: usize,
) {
    for column in &mut columns {
        *column = &column[..weights.len()];
    }
    let mut sums = [[Vector::splat(simd, 0.0); N]; N];
    for at in 0..weights.len() {
        for i in 0..N {
            let left = Vector::load_array_ref(simd, &columns[i][at])
                * Vector::load_array_ref(simd, &weights[at]);
            keep(at, i, left);
            for j in 0..=i {
                sums[i][j] =
                    left.mul_add(Vector::load_array_ref(simd, &columns[j][at]), sums[i][j]);
            }
        }
    }
    for i in 0..N {
        for j in 0..i + 1 {
            gram[i * count + j] += sum_lanes(sums[i][j]);
        }
    }
}

/// The products of a weighted panel with `N` other columns.
///
/// Where registers hold fewer than [`LANES`] numbers, the lanes take turns, so that the sums
/// stay in registers and still have the same bits.
#[inline(always)]
fn add_tile<S: Simd, const N: usize>(
    simd: S,
    weighted: &[[[f64; LANES]; TILE]],
    mut columns: [Column; N],
    gram: &mut [f64],
    count: usize,
) {
    for column in &mut columns {
        *column = &column[..weighted.len()];
    }
    let width = <S::f64s as SimdBase<S>>::LEN;
    let mut totals = [[[0.0; LANES]; N]; TILE];
    for turn in 0..LANES / width {
        let lanes = turn * width..(turn + 1) * width;
        let mut sums = [[S::f64s::splat(simd, 0.0); N]; TILE];
        for (at, left) in weighted.iter().enumerate() {
            for j in 0..N {
                let right = S::f64s::from_slice(simd, &columns[j][at][lanes.clone()]);
                for i in 0..TILE {
                    let left = S::f64s::from_slice(simd, &left[i][lanes.clone()]);
                    sums[i][j] = left.mul_add(right, sums[i][j]);
                }
            }
        }
        for i in 0..TILE {
            for j in 0..N {
                sums[i][j].store_slice(&mut totals[i][j][lanes.clone()]);
            }
        }
    }
    for (i, totals) in totals.iter().enumerate() {
        for (entry, total) in gram[i * count..][..N].iter_mut().zip(totals) {
            *entry += sum_lanes(Vector::load_array_ref(simd, total));
        }
    }
}
