//! How the samples lie in x: which are neighbours, and on what grid.

use super::tuning::MAX_DIMENSIONS;
use crate::data::thinned;
use crate::simd::sort::{argsort, median};
use crate::{Result, Runtime};

/// A gap within this share of a whole number of spacings is one.
const JITTER: f64 = 1e-3;
/// A spectrum has no more cells than these, however the samples crowd.
const CELLS_PER_SAMPLE: usize = 16;
const MAX_CELLS: usize = 1 << 19;

#[derive(Clone, Copy)]
pub struct Grid {
    pub first: f64,
    pub span: f64,
    /// The median gap between distinct values.
    pub spacing: f64,
    /// The width of the cells that a spectrum is taken on.
    pub cell: f64,
    /// Whether all gaps are multiples of it, so that frequencies have aliases.
    pub is_regular: bool,
}

impl Grid {
    /// `order` sorts `x`.
    pub fn of(x: &[f64], order: &[u32]) -> Option<Self> {
        let gaps = order.windows(2).map(|pair| x[pair[1] as usize] - x[pair[0] as usize]);
        let mut gaps = thinned(&Vec::from_iter(gaps.filter(|&gap| gap > 0.0)));
        let first = x[*order.first()? as usize];
        let span = x[*order.last()? as usize] - first;
        let spacing = (span.is_normal() && !gaps.is_empty()).then(|| median(&mut gaps))?;
        let cell = spacing.max(span / (CELLS_PER_SAMPLE * order.len()).min(MAX_CELLS) as f64);
        let is_whole = |gap: &f64| (gap / spacing + JITTER).fract() < 2.0 * JITTER;
        Some(Self { first, span, spacing, cell, is_regular: gaps.iter().all(is_whole) })
    }
}

/// The samples that have a weight: along one predictor, in the cells of a k-d tree for a few, and
/// else as they come. Real parts come before imaginary ones.
pub fn order_of(
    predictors: &[Vec<f64>],
    is_complex: bool,
    weights: &[f64],
    runtime: &Runtime,
) -> Result<Vec<u32>> {
    let count = weights.len() as u32 >> usize::from(is_complex);
    let mut order = Vec::from_iter(0..count);
    match predictors {
        [x] => argsort(&x[..count as usize], &mut order, runtime)?,
        few if (2..=MAX_DIMENSIONS).contains(&few.len()) => halve(&mut order, few, 0, runtime)?,
        _ => {}
    }
    order.retain(|&t| weights[t as usize] > 0.0);
    if is_complex {
        order.extend(order.clone().iter().map(|t| t + count));
    }
    Ok(order)
}

fn halve(rows: &mut [u32], predictors: &[Vec<f64>], depth: usize, runtime: &Runtime) -> Result<()> {
    if rows.len() > 4096 {
        runtime.check()?;
    }
    if rows.len() > 2 {
        let (x, middle) = (&predictors[depth % predictors.len()], rows.len() / 2);
        rows.select_nth_unstable_by(middle, |&a, &b| {
            x[a as usize].total_cmp(&x[b as usize]).then(a.cmp(&b))
        });
        let (below, above) = rows.split_at_mut(middle);
        halve(below, predictors, depth + 1, runtime)?;
        halve(above, predictors, depth + 1, runtime)?;
    }
    Ok(())
}
