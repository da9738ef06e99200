//! Quicksort and quickselect, down to the size that a network finishes.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::Doubles;
use super::network::{WINDOW_ROWS, sort_window, window_len};
use super::partition::partition;

/// Selection partitions down to this many vectors.
const SELECT_ROWS: usize = 32;

/// The depth of splits after which the standard library takes over, so that no input is quadratic.
pub fn patience(len: usize) -> u32 {
    2 * len.max(1).ilog2() + 4
}

#[inline(always)]
pub fn is_sorted<S: Simd, V: Doubles<S>>(simd: S, values: &[f64]) -> bool {
    let mut rest = values;
    while rest.len() > V::LEN {
        let next = V::from_slice(simd, &rest[1..=V::LEN]);
        if V::from_slice(simd, &rest[..V::LEN]).simd_gt(next).any_true() {
            return false;
        }
        rest = &rest[V::LEN..];
    }
    rest.is_sorted()
}

/// Fills `sample` from all over `values`, at steps that no period of the data keeps time with.
#[inline(always)]
pub fn draw_sample(values: &[f64], sample: &mut [f64]) {
    const GOLDEN_RATIO: u32 = 0x9E37_79B9;
    let mut phase = 0u32;
    for slot in sample {
        phase = phase.wrapping_add(GOLDEN_RATIO);
        *slot = values[((u128::from(phase) * values.len() as u128) >> 32) as usize];
    }
}

/// Partitions near `rank`. Only the parts outside the range returned are left to sort.
#[simd]
pub fn split<S: Simd, V: Doubles<S>>(simd: S, values: &mut [f64], rank: usize) -> Range<usize> {
    let len = values.len();
    let mut sample = [0.0; 64];
    let sample = &mut sample[..window_len::<S, V>(if len < 4096 { 1 } else { 64 })];
    draw_sample(values, sample);
    sort_window::<S, V>(simd, sample);
    // Leaning towards the middle leaves `rank` in the smaller part.
    let lean = sample.len() / 16;
    let pivot = sample[lean + rank * (sample.len() - 2 * lean) / len];

    if sample[0] == sample[sample.len() - 1] {
        if is_sorted::<S, V>(simd, values) {
            return 0..len;
        }
        let below = partition::<S, V>(simd, values, pivot);
        let rest = &mut values[below..];
        if rest.len() <= SELECT_ROWS * V::LEN {
            return below..below;
        }
        return below..below + partition::<S, V>(simd, rest, pivot.next_up());
    }
    let threshold = if pivot == sample[0] { pivot.next_up() } else { pivot };
    let below = partition::<S, V>(simd, values, threshold);
    below..below
}

#[inline(always)]
pub fn sort<S: Simd, V: Doubles<S>>(simd: S, values: &mut [f64]) {
    sort_part::<S, V>(simd, values, 0..values.len());
}

/// Sorts `part`, given that nothing before it is larger and nothing after it smaller.
#[inline(always)]
pub fn sort_part<S: Simd, V: Doubles<S>>(simd: S, values: &mut [f64], part: Range<usize>) {
    let patience = patience(part.len());
    sort_within::<S, V>(simd, values, part, patience);
}

#[simd]
fn sort_within<S: Simd, V: Doubles<S>>(
    simd: S,
    values: &mut [f64],
    part: Range<usize>,
    patience: u32,
) {
    let Range { mut start, end } = part;
    for patience in (0..patience).rev() {
        let len = end - start;
        if is_sorted::<S, V>(simd, &values[start..end]) {
            return;
        }
        if len <= WINDOW_ROWS * V::LEN {
            // Neighbours fill the window more cheaply than padding, and sorting cannot hurt them.
            let size = window_len::<S, V>(len).min(values.len());
            return sort_window::<S, V>(simd, &mut values[end.saturating_sub(size)..][..size]);
        }
        let placed = split::<S, V>(simd, &mut values[start..end], len / 2);
        sort_within::<S, V>(simd, values, start..start + placed.start, patience);
        start += placed.end;
    }
    values[start..end].sort_unstable_by(f64::total_cmp);
}

#[simd]
pub fn select<S: Simd, V: Doubles<S>>(simd: S, values: &mut [f64], rank: usize) {
    let (mut rest, mut rank) = (values, rank);
    for _ in 0..patience(rest.len()) {
        if rest.len() <= SELECT_ROWS * V::LEN {
            return sort_window::<S, V>(simd, rest);
        }
        let placed = split::<S, V>(simd, rest, rank);
        if rank < placed.start {
            rest = &mut rest[..placed.start];
        } else if rank >= placed.end {
            (rest, rank) = (&mut rest[placed.end..], rank - placed.end);
        } else {
            return;
        }
    }
    rest.select_nth_unstable_by(rank, f64::total_cmp);
}
