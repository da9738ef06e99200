//! What a search sees of its caller: a function that scores a batch.

use crate::Result;

/// Candidates to score, one a row of `width` genes.
#[derive(Clone, Copy)]
pub struct Batch<'a, Gene> {
    pub genes: &'a [Gene],
    pub width: usize,
    /// One a candidate: the score that it has to match to matter. Infinite if any score does.
    pub cutoffs: &'a [f64],
}

pub trait Objective<Gene> {
    /// Writes one score a candidate. A candidate that is strictly worse than its cut-off may be
    /// given infinity instead of its score. NaN ranks last.
    fn score(&mut self, batch: Batch<Gene>, scores: &mut [f64]) -> Result<()>;
}

impl<Gene, F: FnMut(Batch<Gene>, &mut [f64]) -> Result<()>> Objective<Gene> for F {
    fn score(&mut self, batch: Batch<Gene>, scores: &mut [f64]) -> Result<()> {
        self(batch, scores)
    }
}

/// The objective that scores each candidate by a call of `score`.
pub fn one_by_one(
    mut score: impl FnMut(&[f64]) -> Result<f64>,
) -> impl FnMut(Batch<f64>, &mut [f64]) -> Result<()> {
    move |batch, scores| {
        let mut candidates = batch.genes.chunks(batch.width).zip(scores);
        candidates.try_for_each(|(genes, slot)| score(genes).map(|score| *slot = score))
    }
}
