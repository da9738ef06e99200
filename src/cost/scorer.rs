//! Chooses the quickest way to a cost. Every way to a Wilcoxon norm gives the same bits.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::{Cost, sums, wilcoxon};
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
    cost: Cost,
    len: usize,
    bins: Bins,
    sorted: Vec<f64>,
    interleaved: Buffer,
}

fn or_infinity(cost: f64) -> f64 {
    if cost.is_finite() { cost } else { f64::INFINITY }
}

fn norm_of_sorted(sorted: &[f64]) -> f64 {
    or_infinity(vectorized!(simd => wilcoxon::of_sorted(simd, sorted)))
}

fn norm_in_place(errors: &mut [f64]) -> f64 {
    if !all_finite(errors) {
        return f64::INFINITY;
    }
    sort(errors);
    norm_of_sorted(errors)
}

impl Scorer {
    pub fn new(cost: Cost, len: usize) -> Self {
        Self {
            cost,
            len,
            bins: Bins::default(),
            sorted: Vec::new(),
            interleaved: Buffer::default(),
        }
    }

    /// As [`Cost::of`], but may answer infinity when the cost is above `cutoff`.
    pub fn score(&mut self, errors: &mut [f64], cutoff: f64) -> f64 {
        self.score_unchanged(errors, cutoff).unwrap_or_else(|| norm_in_place(errors))
    }

    /// The cost of errors that may not be overwritten.
    pub(super) fn score_shared(&mut self, errors: &[f64]) -> f64 {
        self.score_unchanged(errors, f64::INFINITY).unwrap_or_else(|| {
            errors.clone_into(&mut self.sorted);
            norm_in_place(&mut self.sorted)
        })
    }

    /// Scores one row of `errors` for each of `scores`, from the start of that row.
    pub fn score_rows(
        &mut self,
        errors: &mut [f64],
        cutoffs: &[f64],
        scores: &mut [f64],
        runtime: &Runtime,
    ) -> Result<()> {
        let rows = errors.chunks_mut(errors.len() / scores.len());
        for ((row, &cutoff), score) in rows.zip(cutoffs).zip(scores) {
            let row = &mut row[..self.len];
            *score = match self.score_unchanged(row, cutoff) {
                Some(score) => score,
                None if all_finite(row) => sort_on(row, runtime).map(|()| norm_of_sorted(row))?,
                None => f64::INFINITY,
            };
        }
        Ok(())
    }

    /// Scores [`LANES`] candidates, whose errors are interleaved: `errors[t * LANES + lane]`.
    /// A Wilcoxon norm needs a length that [suits lanes](Cost::suits_lanes).
    pub fn score_lanes(&self, errors: &mut [f64]) -> [f64; LANES] {
        score_columns(self.cost, &mut errors.as_chunks_mut().0[..self.len], LANES)
    }

    /// [`Self::score_rows`] for the Wilcoxon norm of up to eight rows that suit lanes.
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
            scores[..together]
                .copy_from_slice(&score_columns(self.cost, rows, together)[..together]);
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
            let means = wilcoxon::mean_scores(tallies, self.len);
            scores[..self.len]
                .iter_mut()
                .zip(self.bins.labels())
                .for_each(|(score, &bin)| *score = means[usize::from(bin)]);
            return Ok(());
        }
        wilcoxon::arrange_scores(errors, scores, runtime)
    }

    /// `None` if the quickest way is to sort the errors where they lie.
    fn score_unchanged(&mut self, errors: &[f64], cutoff: f64) -> Option<f64> {
        vectorized!(simd => match self.cost {
            Cost::Squared => Some(sums::of::<_, true>(simd, errors)),
            Cost::Absolute => Some(sums::of::<_, false>(simd, errors)),
            Cost::Wilcoxon if is_sorted(simd, errors) => Some(wilcoxon::of_sorted(simd, errors)),
            Cost::Wilcoxon => self.norm_through_bins(simd, errors, cutoff),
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
        let bound = wilcoxon::lower_bound(self.bins.count(simd, errors)?, len);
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
        Some(wilcoxon::of_sorted(simd, &self.sorted))
    }
}

fn width_of<S: Simd>(_: S) -> usize {
    S::f64s::LEN
}

/// Only the first `count` costs mean anything.
fn score_columns(cost: Cost, rows: &mut [[f64; LANES]], count: usize) -> [f64; LANES] {
    let costs = vectorized!(simd => match cost {
        Cost::Squared => sums::of_columns::<_, true>(simd, rows),
        Cost::Absolute => sums::of_columns::<_, false>(simd, rows),
        Cost::Wilcoxon => {
            sort_columns(simd, rows, count);
            wilcoxon::of_sorted_columns(simd, rows)
        }
    }
    .to_array());
    costs.map(or_infinity)
}
