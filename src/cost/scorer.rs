//! Chooses the quickest way to a cost. Every way to a Wilcoxon norm gives the same bits.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::{Cost, sums, wilcoxon};
use crate::simd::shuffle::deinterleave;
use crate::simd::sort::{Bins, sort, sort_columns};
use crate::simd::{Buffer, LANES};
use crate::vectorized;

/// Up to this length, eight records are sorted side by side.
const LONGEST_IN_COLUMNS: usize = 512;
/// From this length, a histogram comes before the sort.
const SHORTEST_IN_BINS: usize = 500;

/// Scores many error vectors of one length. One thread owns one.
pub struct Scorer {
    cost: Cost,
    len: usize,
    bins: Bins,
    sorted: Vec<f64>,
    separated: Buffer,
}

fn or_infinity(cost: f64) -> f64 {
    if cost.is_finite() { cost } else { f64::INFINITY }
}

impl Scorer {
    pub fn new(cost: Cost, len: usize) -> Self {
        Self { cost, len, bins: Bins::default(), sorted: Vec::new(), separated: Buffer::default() }
    }

    /// As [`Cost::of`], but may answer infinity when the cost is above `cutoff`.
    pub fn score(&mut self, errors: &mut [f64], cutoff: f64) -> f64 {
        or_infinity(vectorized!(simd => match self.cost {
            Cost::Squared => sums::of::<_, true>(simd, errors),
            Cost::Absolute => sums::of::<_, false>(simd, errors),
            Cost::Wilcoxon => norm(simd, self, errors, cutoff),
        }))
    }

    /// Scores [`LANES`] candidates, whose errors are interleaved: `errors[t * LANES + lane]`.
    pub fn score_lanes(&mut self, errors: &mut [f64], cutoffs: [f64; LANES]) -> [f64; LANES] {
        let rows = &mut errors.as_chunks_mut().0[..self.len];
        if self.cost == Cost::Wilcoxon && self.len > LONGEST_IN_COLUMNS {
            return self.score_separated(rows, cutoffs);
        }
        let costs = vectorized!(simd => match self.cost {
            Cost::Squared => sums::of_columns::<_, true>(simd, rows),
            Cost::Absolute => sums::of_columns::<_, false>(simd, rows),
            Cost::Wilcoxon => {
                sort_columns(simd, rows);
                wilcoxon::of_sorted_columns(simd, rows)
            }
        }
        .to_array());
        costs.map(or_infinity)
    }

    fn score_separated(&mut self, rows: &[[f64; LANES]], cutoffs: [f64; LANES]) -> [f64; LANES] {
        // An odd number of cache lines, so that the eight records do not evict each other.
        let stride = (self.len.div_ceil(LANES) | 1) * LANES;
        let mut records = std::mem::take(&mut self.separated);
        if records.is_empty() {
            records = Buffer::zeros(LANES * stride);
        }
        vectorized!(simd => deinterleave(simd, rows, &mut records, stride));
        let costs = std::array::from_fn(|lane| {
            self.score(&mut records[lane * stride..][..rows.len()], cutoffs[lane])
        });
        self.separated = records;
        costs
    }
}

#[simd]
fn norm<S: Simd>(simd: S, scorer: &mut Scorer, errors: &mut [f64], cutoff: f64) -> f64 {
    if errors.len() >= SHORTEST_IN_BINS
        && let Some(tallies) = scorer.bins.count(simd, errors)
        && let bound = wilcoxon::lower_bound(tallies, errors.len())
        && bound.is_finite()
    {
        if bound > cutoff {
            return f64::INFINITY;
        }
        scorer.sorted.resize(errors.len(), 0.0);
        scorer.bins.sort_into(simd, errors, &mut scorer.sorted);
        return wilcoxon::of_sorted(simd, &scorer.sorted);
    }
    if !errors.iter().fold(true, |finite, error| finite & error.is_finite()) {
        return f64::INFINITY;
    }
    sort(errors);
    wilcoxon::of_sorted(simd, errors)
}
