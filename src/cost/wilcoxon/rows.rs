//! The Wilcoxon norm of every row of a table that may not be changed.

use std::sync::atomic::{AtomicBool, Ordering};

use super::norm;
use super::scorer::Scorer;
use crate::simd::sort::{is_sorted, sort_on};
use crate::simd::{LANES, all_finite};
use crate::{Result, Runtime, vectorized};

/// Threads share a row that is longer than this, and otherwise take whole rows.
const LONG: usize = 1 << 18;
/// Rows up to this length are sorted sooner than they are found to be in order.
const SHORT: usize = 32;
/// The errors in one thread's turn.
const TURN: usize = 1 << 14;

/// The room that [`norms`] needs for rows of this length.
pub fn spare_len(len: usize) -> usize {
    if len > LONG { len } else { 0 }
}

/// Writes the norm of each row: NaN if it holds a NaN, or else infinity if it holds one.
///
/// `spare` has [`spare_len`] values. It is the caller's, who may know how to allocate much.
pub fn norms(
    errors: &[f64],
    norms: &mut [f64],
    spare: &mut [f64],
    runtime: &Runtime,
) -> Result<()> {
    let len = errors.len() / norms.len();
    if len > LONG {
        for (row, norm) in errors.chunks(len).zip(norms) {
            *norm = or_nan(long_norm(row, spare, runtime)?, row);
        }
        return Ok(());
    }
    if let [norm] = norms {
        *norm = or_nan(Scorer::new(len).score_shared(errors), errors);
        return Ok(());
    }
    let in_lanes = Scorer::suits_lanes(len);
    let group = if in_lanes { LANES } else { 1 };
    let rows = TURN.div_ceil(len).next_multiple_of(group);
    runtime.for_each_with(
        errors.len() as f64 * Scorer::nanos_per_error(len),
        errors.chunks(rows * len).zip(norms.chunks_mut(rows)),
        &mut Vec::new(),
        || Scorer::new(len),
        |scorer, (errors, norms)| {
            for (errors, norms) in errors.chunks(group * len).zip(norms.chunks_mut(group)) {
                if in_lanes && !(len > SHORT && all_sorted(errors.chunks(len))) {
                    scorer.score_side_by_side(errors, norms);
                } else {
                    errors
                        .chunks(len)
                        .zip(norms)
                        .for_each(|(row, norm)| *norm = scorer.score_shared(row));
                }
            }
            errors.chunks(len).zip(norms).for_each(|(row, norm)| *norm = or_nan(*norm, row));
            Ok(())
        },
    )
}

fn all_sorted<'a>(mut rows: impl Iterator<Item = &'a [f64]>) -> bool {
    rows.all(|row| vectorized!(simd => is_sorted(simd, row)))
}

fn or_nan(norm: f64, row: &[f64]) -> f64 {
    if !norm.is_finite() && row.iter().any(|error| error.is_nan()) { f64::NAN } else { norm }
}

fn long_norm(row: &[f64], sorted: &mut [f64], runtime: &Runtime) -> Result<f64> {
    let finite = AtomicBool::new(true);
    runtime.for_each(
        row.len() as f64,
        row.chunks(TURN).zip(sorted.chunks_mut(TURN)),
        |(from, to)| {
            to.copy_from_slice(from);
            finite.fetch_and(all_finite(to), Ordering::Relaxed);
            Ok(())
        },
    )?;
    if !finite.into_inner() {
        return Ok(f64::INFINITY);
    }
    sort_on(sorted, runtime)?;
    Ok(vectorized!(simd => norm::of_sorted(simd, sorted)))
}
