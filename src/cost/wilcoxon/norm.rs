//! The Wilcoxon norm: its value from sorted errors, and what bounds it from below.
//!
//! The scores are odd about the middle rank, so the norm is a weighted sum of the gaps between
//! the `i`-th largest error and the `i`-th smallest. No term is negative and no offset survives.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::simd::shuffle::pick;
use crate::simd::sort::{Tally, sort_on};
use crate::simd::{LANES, Vector, all_finite, load, sum_lanes};
use crate::{Result, Runtime, vectorized};

/// Gaps are added this many at a time, so that rounding does not pile up in long records.
const BLOCK: usize = 1024;

/// The score of rank `i`, counted from zero, is this times `2 i + 1 - len`.
fn score_unit(len: usize) -> f64 {
    3f64.sqrt() / (len + 1) as f64
}

#[simd]
pub fn of_sorted<S: Simd>(simd: S, sorted: &[f64]) -> f64 {
    let len = sorted.len();
    let (pairs, unit) = (len.div_ceil(2), score_unit(len));
    let mut steps = Vector::from_fn(simd, |lane| len as f64 - (2 * lane + 1) as f64);
    let mut total = 0.0;
    for start in (0..pairs).step_by(BLOCK) {
        let mut sum = Vector::splat(simd, 0.0);
        for at in (start..pairs.min(start + BLOCK)).step_by(LANES) {
            let gaps = if len >= LANES {
                let high = load(simd, sorted, len - LANES - at);
                pick(high, high, |lane| LANES - 1 - lane) - load(simd, sorted, at)
            } else {
                Vector::from_fn(
                    simd,
                    |i| if i < len { sorted[len - 1 - i] - sorted[i] } else { 0.0 },
                )
            };
            // Lanes past the middle get no weight.
            sum = gaps.mul_add(steps.max(0.0) * unit, sum);
            steps -= (2 * LANES) as f64;
        }
        total += sum_lanes(sum);
    }
    total
}

/// [`of_sorted`] for each sorted column of a short table, with the same bits.
#[simd]
pub fn of_sorted_columns<S: Simd>(simd: S, rows: &[[f64; LANES]]) -> Vector<S> {
    let len = rows.len();
    let (pairs, unit) = (len.div_ceil(2), score_unit(len));
    debug_assert!(pairs <= BLOCK);
    let mut sums = [Vector::splat(simd, 0.0); LANES];
    for (first, sum) in sums.iter_mut().enumerate() {
        let mut steps = len as f64 - (2 * first + 1) as f64;
        for at in (first..pairs).step_by(LANES) {
            let gaps = load(simd, &rows[len - 1 - at], 0) - load(simd, &rows[at], 0);
            *sum = gaps.mul_add(steps * unit, *sum);
            steps -= (2 * LANES) as f64;
        }
    }
    let s = sums;
    ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]))
}

/// A number that [`of_sorted`] would exceed or match, rounding included. It is not finite if an
/// error is not, or if the sums overflow.
///
/// Giving every error the mean score of its bin leaves out only the spread within bins.
pub fn lower_bound(tallies: &[Tally], len: usize) -> f64 {
    let (mut steps, mut bound, mut size) = (-(len as f64), 0.0, 0.0);
    for tally in tallies {
        bound += (steps + tally.count) * tally.sum;
        size += tally.sum.abs();
        steps += 2.0 * tally.count;
    }
    let roundings = (len + tallies.len()) as f64;
    bound * score_unit(len) - 8.0 * roundings * (f64::EPSILON * size + f64::MIN_POSITIVE)
}

/// The mean score of the ranks in each bin.
pub fn mean_scores(tallies: &[Tally], len: usize) -> Vec<f64> {
    let (mut steps, unit) = (-(len as f64), score_unit(len));
    let mean = |tally: &Tally| {
        steps += 2.0 * tally.count;
        (steps - tally.count) * unit
    };
    tallies.iter().map(mean).collect()
}

/// Gives each error the score of its rank, or zero if any is not finite. Overwrites `errors`.
///
/// Errors that differ only in their last bits may swap scores. Any arrangement bounds the norm.
pub fn arrange_scores(errors: &mut [f64], scores: &mut [f64], runtime: &Runtime) -> Result<()> {
    if !all_finite(errors) {
        scores.fill(0.0);
        return Ok(());
    }
    let len = errors.len();
    let tag = len.next_power_of_two() as u64 - 1;
    vectorized!(_simd => for (index, error) in errors.iter_mut().enumerate() {
        *error = f64::from_bits(error.to_bits() & !tag | index as u64);
    });
    sort_on(errors, runtime)?;
    let unit = score_unit(len);
    for (rank, error) in errors.iter().enumerate() {
        scores[(error.to_bits() & tag) as usize] = (2 * rank as i64 + 1 - len as i64) as f64 * unit;
    }
    Ok(())
}
