//! What the driver sees of an algorithm.

use super::objective::Batch;
use super::score::Score;

/// A steppable search. It starts with its first population as its batch, and a run drives it.
pub trait Search {
    type Gene: Copy;

    /// The candidates that wait for scores. There may be none.
    fn batch(&self) -> Batch<'_, Self::Gene>;

    /// Takes the scores of the whole batch, and says whether that ends a generation.
    fn tell(&mut self, scores: &[Score]) -> bool;

    /// Makes the next batch.
    fn breed(&mut self);

    /// Makes the next batch of a population that has converged, or has found nothing finite.
    fn restart(&mut self) {
        self.breed();
    }

    /// The members' genes, one a row, and their scores.
    fn population(&self) -> (Vec<Self::Gene>, Vec<Score>);

    fn convergence(&self, test: &Tolerance) -> Convergence;

    /// Whether a restored search can go on. Unless it `is_waiting` for scores, it breeds next.
    fn is_consistent(&self, is_waiting: bool) -> bool;

    /// A bound on the numbers that it holds, and on the further ones that a step or a copy needs.
    fn footprint(&self) -> usize;
}

/// How near members have to be to count as the same.
pub struct Tolerance {
    /// As a share of each variable's scale.
    pub position: f64,
    pub score: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Convergence {
    None,
    /// The members score alike, in different places.
    InScore,
    /// The members are in one place.
    InPosition,
}
