//! How large a search may be, and the memory that it takes.

use crate::{Result, ensure};

/// The most members of a population.
pub const MAX_POPULATION: usize = 1_000_000;
/// The most numbers, or words of 64 bits, in all the members of a population together.
pub const MAX_GENES: usize = 20_000_000;
/// The most numbers that go with a member besides its genes: scores, indices and its trial.
const BOOKKEEPING: usize = 40;

/// Fails unless `population` is at least `least`, and within the limits at `width` genes each.
pub fn check_size(population: usize, least: usize, width: usize) -> Result<()> {
    ensure!(
        (least..=MAX_POPULATION).contains(&population),
        "population must be from {least} to {MAX_POPULATION}; got {population}"
    );
    ensure!(
        population.saturating_mul(width) <= MAX_GENES,
        "the search is too large: {population} members of {width} numbers each pass the limit of \
         {MAX_GENES} numbers; use a smaller population"
    );
    Ok(())
}

/// The numbers in a search that holds `copies` of each member's `width` genes.
pub fn footprint(population: usize, copies: usize, width: usize) -> usize {
    // The bounds of the genes take as much as two more members.
    (population + 2) * (copies * width + BOOKKEEPING)
}
