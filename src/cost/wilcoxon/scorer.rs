//! Chooses the quickest way to the norm. Every way gives the same bits.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::norm;
use crate::cost::traits::or_infinity;
use crate::simd::shuffle::interleave;
use crate::simd::sort::{Bins, WINDOW_ROWS, is_sorted, sort, sort_columns, sort_on};
use crate::simd::{Buffer, LANES, all_finite};
use crate::{Result, Runtime, vectorized};

/// From this many vectors of errors, the quickest sort starts with a histogram.
const BINS_SORT_FROM: usize = 320;
/// Past this length, scattering to bins misses the caches too often.
const BINS_SORT_UP_TO: usize = 1 << 17;
/// The lengths at which a histogram is cheap beside the sort that it may save, yet is done
/// before anyone misses Ctrl-C.
pub const SCREENED: Range<usize> = 192..1 << 25;

/// Scores many error vectors of one length. One thread owns one.
pub struct Scorer {
    pub len: usize,
    bins: Bins,
    sorted: Vec<f64>,
    interleaved: Buffer,
}

fn norm_of_sorted(sorted: &[f64]) -> f64 {
    or_infinity(vectorized!(simd => norm::of_sorted(simd, sorted)))
}

fn norm_in_place(errors: &mut [f64]) -> f64 {
    if !all_finite(errors) {
        return f64::INFINITY;
    }
    sort(errors);
    norm_of_sorted(errors)
}

impl Scorer {
    pub fn new(len: usize) -> Self {
        Self { len, bins: Bins::default(), sorted: Vec::new(), interleaved: Buffer::default() }
    }

    /// Whether records of this length are scored sooner eight at a time than one by one.
    pub fn suits_lanes(len: usize) -> bool {
        len <= 512
    }

    /// A rough time, to decide on threads.
    pub fn nanos_per_error(len: usize) -> f64 {
        if len <= 128 { 1.5 } else { 3.0 }
    }

    /// The norm of `errors`, which it may overwrite, or perhaps infinity if that is above `cutoff`.
    pub fn score(&mut self, errors: &mut [f64], cutoff: f64, runtime: &Runtime) -> Result<f64> {
        Ok(match self.score_unchanged(errors, cutoff) {
            Some(score) => score,
            None if all_finite(errors) => {
                sort_on(errors, runtime).map(|()| norm_of_sorted(errors))?
            }
            None => f64::INFINITY,
        })
    }

    /// The norm of errors that may not be overwritten.
    pub(super) fn score_shared(&mut self, errors: &[f64]) -> f64 {
        self.score_unchanged(errors, f64::INFINITY).unwrap_or_else(|| {
            errors.clone_into(&mut self.sorted);
            norm_in_place(&mut self.sorted)
        })
    }

    /// Scores up to eight rows that suit lanes, each from its start.
    pub fn score_side_by_side(&mut self, errors: &[f64], scores: &mut [f64]) {
        let (stride, width) = (errors.len() / scores.len(), vectorized!(simd => width_of(simd)));
        // Alone, a record costs about twice its share of a full vector.
        let together = scores.len().min((scores.len() + width / 2) / width * width);
        if together > 0 {
            if self.interleaved.is_empty() {
                self.interleaved = Buffer::zeros(LANES * self.len);
            }
            let rows = self.interleaved.as_chunks_mut().0;
            vectorized!(simd => interleave(simd, &errors[..together * stride], stride, rows));
            scores[..together].copy_from_slice(&score_columns(rows, together)[..together]);
        }
        for (row, score) in errors.chunks(stride).zip(scores).skip(together) {
            *score = self.score_shared(&row[..self.len]);
        }
    }

    /// Writes scores whose product with any errors is at most the norm of those, and with these
    /// `errors` close to it. `roughly` allows the histogram's slack. Overwrites `errors`.
    pub fn arrange_scores(
        &mut self,
        errors: &mut [f64],
        roughly: bool,
        scores: &mut [f64],
        runtime: &Runtime,
    ) -> Result<()> {
        if roughly
            && SCREENED.contains(&self.len)
            && let Some(tallies) = vectorized!(simd => self.bins.count(simd, errors))
        {
            let means = norm::mean_scores(tallies, self.len);
            scores[..self.len]
                .iter_mut()
                .zip(self.bins.labels())
                .for_each(|(score, &bin)| *score = means[usize::from(bin)]);
            return Ok(());
        }
        norm::arrange_scores(errors, scores, runtime)
    }

    /// `None` if the quickest way is to sort the errors where they lie.
    fn score_unchanged(&mut self, errors: &[f64], cutoff: f64) -> Option<f64> {
        vectorized!(simd => match is_sorted(simd, errors) {
            true => Some(norm::of_sorted(simd, errors)),
            false => self.norm_through_bins(simd, errors, cutoff),
        })
        .map(or_infinity)
    }

    #[inline(always)]
    fn norm_through_bins<S: Simd>(&mut self, simd: S, errors: &[f64], cutoff: f64) -> Option<f64> {
        let len = errors.len();
        let worth_sorting = (BINS_SORT_FROM * S::f64s::LEN..=BINS_SORT_UP_TO).contains(&len);
        if !(worth_sorting || cutoff.is_finite() && SCREENED.contains(&len)) {
            return None;
        }
        let bound = norm::lower_bound(self.bins.count(simd, errors)?, len);
        if !bound.is_finite() {
            return None;
        }
        if bound > cutoff {
            return Some(f64::INFINITY);
        }
        // With the counts paid for, bins beat all but a single network.
        if !(WINDOW_ROWS * S::f64s::LEN + 1..=BINS_SORT_UP_TO).contains(&len) {
            return None;
        }
        self.sorted.resize(len, 0.0);
        self.bins.sort_into(simd, errors, &mut self.sorted);
        Some(norm::of_sorted(simd, &self.sorted))
    }
}

fn width_of<S: Simd>(_: S) -> usize {
    S::f64s::LEN
}

/// The norms of the first `count` columns of a table that suits lanes.
pub fn score_columns(rows: &mut [[f64; LANES]], count: usize) -> [f64; LANES] {
    let norms = vectorized!(simd => {
        sort_columns(simd, rows, count);
        norm::of_sorted_columns(simd, rows).to_array()
    });
    norms.map(or_infinity)
}
