//! Tangent planes under the Wilcoxon norm of a weighted sum of columns.
//!
//! The norm is the largest product of the errors with any arrangement of the scores, so the
//! arrangement found for one candidate gives a linear lower bound for all. A few dozen such
//! planes wrap the population closely, and settle most losers without reading the record.

use fearless_simd::prelude::*;

use crate::search::Batch;
use crate::simd::{LANES, Vector, load};
use crate::vectorized;

/// Planes that are measured together.
const BLOCK: usize = 4 * LANES;

/// Keeps the newest planes, about eight for each column.
pub struct Planes {
    /// Coefficient `j` of plane `i` is `coefficients[i / BLOCK * columns + j][i % BLOCK]`.
    coefficients: Vec<[f64; BLOCK]>,
    /// For each column, the most that rounding can move a plane or a norm, per unit of weight.
    margins: Vec<f64>,
    next: usize,
}

impl Planes {
    /// The last column is the measured output, and the errors are that less a sum of the others.
    pub fn new<'a>(columns: impl Iterator<Item = &'a [f64]>) -> Self {
        let columns: Vec<_> = columns.collect();
        let roundings = (columns[0].len() + 8 * columns.len() + 64) as f64;
        let size = |column: &[f64]| column.iter().map(|value| value.abs()).sum::<f64>();
        let margin =
            |column: &&[f64]| roundings * (f64::EPSILON * size(column) + f64::MIN_POSITIVE);
        let margins = columns.iter().map(margin).collect();
        let blocks = (LANES * columns.len()).div_ceil(BLOCK);
        Self { coefficients: vec![[0.0; BLOCK]; blocks * columns.len()], margins, next: 0 }
    }

    /// Takes the product of one arrangement of the scores with each column.
    pub fn add(&mut self, plane: &[f64]) {
        let block = &mut self.coefficients[self.next / BLOCK * plane.len()..];
        block.iter_mut().zip(plane).for_each(|(lanes, &value)| lanes[self.next % BLOCK] = value);
        self.next = (self.next + 1) % (self.coefficients.len() / plane.len() * BLOCK);
    }

    /// Drops from `places` candidates whose norm, as it would be computed, is above their cut-off.
    pub fn rule_out(&self, batch: Batch<f64>, places: &mut Vec<usize>) {
        let mut kept = 0;
        vectorized!(simd => for index in 0..places.len() {
            let place = places[index];
            let taps = &batch.genes[place * batch.width..][..batch.width];
            // No branch hangs on the bound, which nothing could predict.
            places[kept] = place;
            kept += usize::from(!self.is_above(simd, taps, batch.cutoffs[place]));
        });
        places.truncate(kept);
    }

    /// How far a norm must pass its cut-off for a plane to prove it.
    #[inline(always)]
    pub fn margin(&self, taps: &[f64]) -> f64 {
        let terms = taps.iter().zip(&self.margins).map(|(tap, margin)| tap.abs() * margin);
        self.margins[taps.len()] + terms.sum::<f64>()
    }

    #[inline(always)]
    fn is_above<S: Simd>(&self, simd: S, taps: &[f64], cutoff: f64) -> bool {
        let margin = self.margin(taps);
        let mut highest = Vector::splat(simd, 0.0);
        let mut rest = &self.coefficients[..];
        while let Some((block, after)) = rest.split_at_checked(taps.len() + 1) {
            let mut heights = [highest; BLOCK / LANES];
            for (n, height) in heights.iter_mut().enumerate() {
                *height = load(simd, &block[taps.len()], n * LANES);
            }
            for (lanes, &tap) in block.iter().zip(taps) {
                for (n, height) in heights.iter_mut().enumerate() {
                    *height = load(simd, lanes, n * LANES).mul_add(-tap, *height);
                }
            }
            highest = highest.max(heights[0].max(heights[1]).max(heights[2].max(heights[3])));
            rest = after;
        }
        // Unless the margin is far from overflow, a product may have overflowed.
        (margin < f64::MAX * f64::EPSILON) & highest.simd_gt(cutoff + margin).any_true()
    }
}
