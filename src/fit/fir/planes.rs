//! Tangent planes under the Wilcoxon norm of a weighted sum of columns.
//!
//! The norm is the largest product of the errors with any arrangement of the scores, so the
//! arrangement found for one candidate gives a linear lower bound for all. A few dozen such
//! planes wrap the population closely, and settle most losers without reading the record.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::simd::{LANES, Vector};
use crate::vectorized;

/// Keeps the newest planes, eight for each column.
pub struct Planes {
    /// Coefficient `j` of plane `i` is `coefficients[i / LANES * columns + j][i % LANES]`.
    coefficients: Vec<[f64; LANES]>,
    /// For each column, the most that rounding can move a plane or a norm, per unit of weight.
    margins: Vec<f64>,
    added: usize,
}

impl Planes {
    pub fn new<'a>(columns: impl Iterator<Item = &'a [f64]>) -> Self {
        let columns: Vec<_> = columns.collect();
        let roundings = (columns[0].len() + 8 * columns.len() + 64) as f64;
        let size = |column: &[f64]| column.iter().map(|value| value.abs()).sum::<f64>();
        let margin =
            |column: &&[f64]| roundings * (f64::EPSILON * size(column) + f64::MIN_POSITIVE);
        let margins = columns.iter().map(margin).collect();
        Self { coefficients: vec![[0.0; LANES]; columns.len().pow(2)], margins, added: 0 }
    }

    /// Takes the product of one arrangement of the scores with each column.
    pub fn add(&mut self, plane: &[f64]) {
        let slot = self.added % (LANES * plane.len());
        let block = &mut self.coefficients[slot / LANES * plane.len()..];
        block.iter_mut().zip(plane).for_each(|(lanes, &value)| lanes[slot % LANES] = value);
        self.added += 1;
    }

    /// True only if the norm, as it would be computed, is above `cutoff`.
    pub fn rule_out(&self, weights: &[f64], cutoff: f64) -> bool {
        let margin: f64 =
            weights.iter().zip(&self.margins).map(|(w, margin)| w.abs() * margin).sum();
        // Unless the margin is far from overflow, a product may have overflowed.
        margin < f64::MAX * f64::EPSILON
            && vectorized!(simd => any_above(simd, &self.coefficients, weights, cutoff + margin))
    }
}

#[simd]
fn any_above<S: Simd>(simd: S, coefficients: &[[f64; LANES]], weights: &[f64], level: f64) -> bool {
    let mut above = 0;
    for block in 0..weights.len() {
        let mut heights = Vector::splat(simd, 0.0);
        for (lanes, &weight) in coefficients[block * weights.len()..].iter().zip(weights) {
            heights = Vector::load_array_ref(simd, lanes).mul_add(weight, heights);
        }
        above |= heights.simd_gt(level).to_bitmask();
    }
    above != 0
}
