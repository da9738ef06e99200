//! Evolutionary searches. They see only a batch objective, and always minimise it.

mod de;
mod ga;
mod method;
mod problem;
mod random;
mod run;
mod score;
mod space;
mod stop;
#[cfg(test)]
mod tests;

pub use de::{Classic, Crossover, DeSettings, Mutant, Strategy};
pub use ga::{Ga, GaSettings, Layout};
pub use method::{Method, RealSearch, minimize, minimize_bits};
pub use problem::Problem;
pub use run::{Outcome, Run};
pub use score::Score;
pub use space::Space;
pub use stop::{Reason, Stop};

use crate::Result;

/// The most members of a population.
pub const MAX_POPULATION: usize = 1_000_000;
/// The most numbers, or words of 64 bits, in all the members of a population together.
pub const MAX_GENES: usize = 20_000_000;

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

/// A steppable search. It starts with its first population as its batch, and [`Run`] drives it.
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

    fn closeness(&self, test: &Tolerance) -> Closeness;
}

/// How near members have to be to count as the same.
pub struct Tolerance {
    /// As a share of each variable's scale.
    pub place: f64,
    pub score: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Closeness {
    Apart,
    /// The members score alike, in different places.
    Level,
    /// The members are in one place.
    Gathered,
}

/// Fails unless `population` is at least `least`, and within the limits at `width` genes each.
pub fn check_size(population: usize, least: usize, width: usize) -> Result<()> {
    crate::ensure!(
        (least..=MAX_POPULATION).contains(&population),
        "population must be from {least} to {MAX_POPULATION}; got {population}"
    );
    crate::ensure!(
        population.saturating_mul(width) <= MAX_GENES,
        "the search is too large: {population} members of {width} numbers each pass the limit of \
         {MAX_GENES} numbers; use a smaller population"
    );
    Ok(())
}
