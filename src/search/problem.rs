//! An objective with its constraints, and the scores that the two give a batch.

use std::time::Instant;

use super::objective::{Batch, Objective};
use super::score::Score;
use crate::{Error, Result};

/// Marks the values that an objective had not reached when it failed. No arithmetic gives it.
const UNSCORED: u64 = 0x7ff8_5eed_5eed_5eed;

/// What a run is driven on.
pub struct Problem<'a, Gene> {
    pub objective: &'a mut dyn Objective<Gene>,
    /// Gives each candidate's total violation. The objective sees only those with none.
    pub constraints: Option<&'a mut dyn Objective<Gene>>,
    /// Once it has passed, an objective may leave its batch unfinished with `Error::Cancelled`.
    pub deadline: Option<Instant>,
}

/// Fails, as the driver expects of an objective, once the deadline has passed.
#[inline]
pub fn check_deadline(deadline: Option<Instant>) -> Result<()> {
    if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
        return Err(Error::Cancelled);
    }
    Ok(())
}

/// Scores a batch under constraints, and keeps what was done if the objective fails midway.
pub struct Scorer<Gene> {
    pub scores: Vec<Score>,
    /// How many of `scores` were settled by the constraints alone.
    pub infeasible: usize,
    values: Vec<f64>,
    violations: Vec<f64>,
    feasible_genes: Vec<Gene>,
    feasible_cutoffs: Vec<f64>,
}

impl<Gene> Default for Scorer<Gene> {
    fn default() -> Self {
        Self {
            scores: Vec::new(),
            infeasible: 0,
            values: Vec::new(),
            violations: Vec::new(),
            feasible_genes: Vec::new(),
            feasible_cutoffs: Vec::new(),
        }
    }
}

impl<Gene: Copy> Scorer<Gene> {
    pub fn score(&mut self, batch: Batch<Gene>, problem: &mut Problem<Gene>) -> Result<()> {
        self.scores.clear();
        self.infeasible = 0;
        let Some(constraints) = &mut problem.constraints else {
            let outcome = fill(&mut self.values, problem.objective, batch);
            self.scores.extend(self.values.iter().map(|&value| Score::new(value)));
            return outcome;
        };

        fill(&mut self.violations, *constraints, batch)?;
        self.feasible_genes.clear();
        self.feasible_cutoffs.clear();
        for (index, genes) in batch.genes.chunks_exact(batch.width).enumerate() {
            if self.violations[index] <= 0.0 {
                self.feasible_genes.extend_from_slice(genes);
                self.feasible_cutoffs.push(batch.cutoffs[index]);
            }
        }
        let feasible =
            Batch { genes: &self.feasible_genes, cutoffs: &self.feasible_cutoffs, ..batch };
        let outcome = fill(&mut self.values, problem.objective, feasible);
        let mut values = self.values.iter();
        self.scores.extend(self.violations.iter().map_while(|&violation| {
            if violation <= 0.0 {
                values.next().map(|&value| Score::new(value))
            } else {
                Some(Score::infeasible(violation))
            }
        }));
        self.infeasible = self.scores.len() - self.values.len();
        outcome
    }
}

/// Leaves in `values` one value a candidate, or after an error those that came before it.
fn fill<Gene>(
    values: &mut Vec<f64>,
    objective: &mut dyn Objective<Gene>,
    batch: Batch<Gene>,
) -> Result<()> {
    values.clear();
    if batch.cutoffs.is_empty() {
        return Ok(());
    }
    values.resize(batch.cutoffs.len(), f64::from_bits(UNSCORED));
    objective.score(batch, values).inspect_err(|_| {
        values.truncate(values.iter().take_while(|value| value.to_bits() != UNSCORED).count());
    })
}
