//! Sorting and order statistics of numbers that hold no NaN. The two zeros count as equal.
//!
//! An order does not depend on how it was found, so these kernels use the hardware's own width.

mod bins;
mod network;
mod partition;
mod quick;
mod threaded;

use fearless_simd::prelude::*;

use super::shuffle::Doubles;
use super::{LANES, Vector};
use crate::{Result, Runtime, vectorized};
pub use bins::{Bins, Tally};
pub use network::WINDOW_ROWS;
use threaded::PIECE;
pub use threaded::sort_on;

pub fn sort(values: &mut [f64]) {
    if values.len() <= 2 * PIECE {
        return vectorized!(simd => quicksort(simd, values));
    }
    sort_on(values, &Runtime::new(Some(1))).expect("nothing watches this runtime");
}

#[inline(always)]
fn quicksort<S: Simd>(simd: S, values: &mut [f64]) {
    quick::sort::<S, S::f64s>(simd, values);
}

/// A NaN may go unnoticed.
#[inline(always)]
pub fn is_sorted<S: Simd>(simd: S, values: &[f64]) -> bool {
    quick::is_sorted::<S, S::f64s>(simd, values)
}

/// Sorts the first `count` columns, or more. One with a NaN keeps a NaN or gains an infinity.
#[inline(always)]
pub fn sort_columns<S: Simd>(simd: S, rows: &mut [network::Row], count: usize) {
    network::sort_columns::<S, S::f64s>(simd, rows, count);
}

/// The value that sorting would put at `rank`. Smaller values end up before it, larger after.
pub fn select(values: &mut [f64], rank: usize) -> f64 {
    #[inline(always)]
    fn on<S: Simd>(simd: S, values: &mut [f64], rank: usize) {
        quick::select::<S, S::f64s>(simd, values, rank);
    }
    vectorized!(simd => on(simd, values, rank));
    // Which of the two zeros lands here depends on the width.
    values[rank] + 0.0
}

/// Reorders `values`, which must not be empty.
pub fn median(values: &mut [f64]) -> f64 {
    let middle = values.len() / 2;
    let upper = select(values, middle);
    if values.len() % 2 == 1 {
        return upper;
    }
    (vectorized!(simd => largest(simd, &values[..middle])) + 0.0).midpoint(upper)
}

#[inline(always)]
fn largest<S: Simd>(simd: S, values: &[f64]) -> f64 {
    let (rows, rest) = values.as_chunks::<LANES>();
    let mut largest = Vector::splat(simd, f64::NEG_INFINITY);
    for row in rows {
        largest = largest.max(Vector::load_array_ref(simd, row));
    }
    rest.iter().copied().fold(largest.reduce_max(), f64::max)
}

/// The indices that sort `values`; ties keep their order. Takes at most 2^32 values.
pub fn argsort(values: &[f64], order: &mut Vec<u32>, runtime: &Runtime) -> Result<()> {
    order.clear();
    order.extend((0..values.len()).map(|index| index as u32));
    let mut keys = values.to_vec();
    sort_indices(values, order, &mut keys, runtime)
}

/// An integer that orders as `value` does.
#[inline(always)]
fn ordinal(value: f64) -> u64 {
    let bits = (value + 0.0).to_bits();
    bits ^ ((bits as i64 >> 63) as u64 | 1 << 63)
}

/// Sorts `order`, which rises, given the value of each of its indices in `keys`.
///
/// The leading bits of a value and its index share one number, which the plain sort can move.
/// Runs that those bits do not tell apart are sorted again, on the bits that follow.
fn sort_indices(
    values: &[f64],
    order: &mut [u32],
    keys: &mut [f64],
    runtime: &Runtime,
) -> Result<()> {
    /// With this bit and none above it, every key is a positive normal number.
    const NORMAL: u64 = 1 << 61;
    if keys.is_sorted() {
        return Ok(());
    }
    let index_bits = values.len().next_power_of_two().ilog2();
    let dropped = vectorized!(_simd => {
        let ordinals = keys.iter().map(|&key| ordinal(key));
        let (low, high) = ordinals.fold((u64::MAX, 0), |(low, high), o| (low.min(o), high.max(o)));
        let dropped = (index_bits + 3).saturating_sub((high - low).leading_zeros());
        for (key, &index) in keys.iter_mut().zip(&*order) {
            let leading = (ordinal(*key) - low) >> dropped;
            *key = f64::from_bits(NORMAL | leading << index_bits | u64::from(index));
        }
        dropped
    });
    sort_on(keys, runtime)?;
    for (index, key) in order.iter_mut().zip(&*keys) {
        *index = (key.to_bits() & ((1 << index_bits) - 1)) as u32;
    }
    let same = |a: &f64, b: &f64| (a.to_bits() ^ b.to_bits()) >> index_bits == 0;
    let neighbours = keys.iter().zip(&keys[1..]);
    if dropped == 0 || !vectorized!(_simd => neighbours.fold(false, |any, (a, b)| any | same(a, b)))
    {
        return Ok(());
    }
    let mut start = 0;
    for run in keys.chunk_by_mut(same) {
        if run.len() > 1 {
            let order = &mut order[start..start + run.len()];
            for (key, &index) in run.iter_mut().zip(&*order) {
                *key = values[index as usize];
            }
            sort_indices(values, order, run, runtime)?;
        }
        start += run.len();
    }
    Ok(())
}

#[cfg(test)]
pub(crate) mod tests;
