//! The DE of Storn and Price, with fixed settings: each member meets one trial a generation.

use std::hint::select_unpredictable;

use super::pool::{Member, Pool, Trial};
use crate::search::algorithm::{Convergence, Search, Tolerance};
use crate::search::limits::check_size;
use crate::search::objective::Batch;
use crate::search::random::Random;
use crate::search::score::Score;
use crate::search::space::Space;
use crate::{Result, ensure, require_memory};

/// SciPy's default.
const MEMBERS_PER_VARIABLE: usize = 15;
/// A member needs a slot for itself and one for its trial.
const SLOTS: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Classic {
    pub mutant: Mutant,
    pub crossover: Crossover,
    /// The scale factor F is drawn from this range for each generation.
    pub mutation: (f64, f64),
    pub recombination: f64,
    /// Whether a batch is one trial, whose success the next trial already builds on.
    pub immediate: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Mutant {
    Rand1,
    Rand2,
    Best1,
    Best2,
    CurrentToBest1,
    RandToBest1,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::VariantArray)]
pub enum Crossover {
    #[strum(to_string = "bin")]
    Binomial,
    #[strum(to_string = "exp")]
    Exponential,
}

impl Classic {
    /// DE/rand/1/bin, as Majhi et al. use it.
    pub fn rand1bin(mutation: f64, recombination: f64) -> Self {
        let (mutant, crossover) = (Mutant::Rand1, Crossover::Binomial);
        Self { mutant, crossover, mutation: (mutation, mutation), recombination, immediate: false }
    }
}

impl Mutant {
    /// The target, and the members that it draws, all of which differ.
    pub fn min_population(self) -> usize {
        1 + match self {
            Self::Best1 | Self::CurrentToBest1 => 2,
            Self::Rand1 | Self::RandToBest1 => 3,
            Self::Best2 => 4,
            Self::Rand2 => 5,
        }
    }

    /// The members `[base, a, b, c, d]` of a [`Trial`], and the gene that is sure to cross.
    #[inline(always)]
    fn draw(self, random: &mut Random, of: &Population, target: usize) -> ([usize; 5], usize) {
        let Population { count, best, width } = *of;
        let mut digits = random.digits();
        let first = digits.below(width);
        let members = match self {
            Self::Rand1 => {
                let [p, q, r] = digits.distinct(count, target);
                [p, q, r, r, r]
            }
            Self::Rand2 => random.digits().distinct(count, target),
            Self::Best1 => {
                let [q, r] = digits.distinct(count, target);
                [best, q, r, r, r]
            }
            Self::Best2 => {
                let [q, r, s, t] = random.digits().distinct(count, target);
                [best, q, r, s, t]
            }
            Self::CurrentToBest1 => {
                let [q, r] = digits.distinct(count, target);
                [target, best, target, q, r]
            }
            Self::RandToBest1 => {
                let [p, q, r] = digits.distinct(count, target);
                [p, best, p, q, r]
            }
        };
        (members, first)
    }
}

#[derive(Clone, Copy)]
struct Population {
    count: usize,
    best: usize,
    width: usize,
}

#[derive(Clone)]
pub struct ClassicDe {
    pub(crate) rule: Classic,
    pub(crate) pool: Pool,
    pub(crate) members: Vec<Member>,
    /// One for each member, whose `slot` is where that member's trials go.
    pub(crate) trials: Vec<Trial>,
    pub(crate) best: usize,
    /// The target of the batch's first trial.
    pub(crate) turn: usize,
    pub(crate) scale: f64,
}

impl ClassicDe {
    pub fn new(
        rule: Classic,
        population: Option<usize>,
        space: Space,
        starts: &[f64],
        seed: u64,
    ) -> Result<Self> {
        let count = population.unwrap_or(MEMBERS_PER_VARIABLE * space.freedom());
        check_size(count, rule.mutant.min_population(), space.width())?;
        require_memory(Pool::footprint(count, SLOTS, &space))?;
        let mut pool = Pool::new(space, SLOTS * count, seed);
        pool.initialise(count, starts);
        // The first population enters as trials, which beat or tie with these.
        let members = (count..2 * count).map(|slot| Member { score: Score::LAST, slot }).collect();
        let trials = (0..count).map(|slot| Trial { slot, ..Trial::default() }).collect();
        Ok(Self { rule, pool, members, trials, best: 0, turn: 0, scale: 0.0 })
    }

    /// Puts the caller's own trials in place of the batch.
    pub fn propose(&mut self, rows: &[f64]) -> Result<()> {
        ensure!(rows.len() == self.batch().genes.len(), "the trials have the wrong shape");
        self.pool.overwrite(&self.trials[self.turn..], rows);
        Ok(())
    }

    #[inline(always)]
    fn breed_by(&mut self, mutant: Mutant, crossover: Crossover) {
        let (members, scale, recombination) =
            (&self.members[..], self.scale, self.rule.recombination);
        let width = self.pool.space().width();
        let population = Population { count: members.len(), best: self.best, width };
        let rows = if self.rule.immediate { 1 } else { members.len() };
        let trials = &mut self.trials[self.turn..][..rows];
        // A local copy stays in registers.
        let mut random = self.pool.random.clone();
        for (trial, target) in trials.iter_mut().zip(self.turn..) {
            let ([base, a, b, c, d], first) = mutant.draw(&mut random, &population, target);
            let (mut crossover_rate, mut run) = (recombination.into(), 1);
            if crossover == Crossover::Exponential {
                crossover_rate = 0.0.into();
                while run < width && random.unit() < recombination {
                    run += 1;
                }
            }
            let (slot, target, base) = (trial.slot, members[target], members[base].slot);
            let differences = [members[a].slot, members[b].slot, members[c].slot, members[d].slot];
            *trial = Trial { slot, target, base, differences, scale, crossover_rate, first, run };
        }
        self.pool.random = random;
        self.pool.breed(trials, 0.0);
    }
}

impl Search for ClassicDe {
    type Gene = f64;

    fn batch(&self) -> Batch<'_, f64> {
        self.pool.batch()
    }

    fn tell(&mut self, scores: &[Score]) -> bool {
        let mut lowest = self.members[self.best].score;
        let pairs = self.members[self.turn..].iter_mut().zip(&mut self.trials[self.turn..]);
        for (row, ((member, trial), &score)) in pairs.zip(scores).enumerate() {
            let wins = score <= member.score;
            let survivor = select_unpredictable(wins, trial.slot, member.slot);
            trial.slot ^= member.slot ^ survivor;
            *member = Member { score: score.min(member.score), slot: survivor };
            if score < lowest {
                (lowest, self.best) = (score, self.turn + row);
            }
        }
        self.turn = (self.turn + scores.len()) % self.members.len();
        self.turn == 0
    }

    fn breed(&mut self) {
        if self.turn == 0 {
            let (low, high) = self.rule.mutation;
            self.scale = low + (high - low) * self.pool.random.unit();
        }
        match (self.rule.mutant, self.rule.crossover) {
            // The published strategy gets a copy of the loop with no choice left in it.
            (Mutant::Rand1, Crossover::Binomial) => {
                self.breed_by(Mutant::Rand1, Crossover::Binomial)
            }
            (mutant, crossover) => self.breed_by(mutant, crossover),
        }
    }

    fn population(&self) -> (Vec<f64>, Vec<Score>) {
        self.pool.population(&self.members)
    }

    fn convergence(&self, test: &Tolerance) -> Convergence {
        self.pool.convergence(&self.members, test)
    }

    fn is_consistent(&self, is_waiting: bool) -> bool {
        let (count, batch) = (self.members.len(), self.pool.cutoffs.len());
        let mut slots = (self.members.iter().map(|member| member.slot))
            .chain(self.trials.iter().flat_map(Trial::slots));
        self.pool.checked_slots() == Some(SLOTS * count)
            && slots.all(|slot| slot < SLOTS * count)
            && count >= self.rule.mutant.min_population()
            && self.trials.len() == count
            && self.best < count
            && self.turn < if self.rule.immediate { count } else { 1 }
            && (!is_waiting
                || (batch == count && self.turn == 0)
                || (batch == 1 && self.rule.immediate))
    }

    fn footprint(&self) -> usize {
        Pool::footprint(self.members.len(), SLOTS, self.pool.space())
    }
}
