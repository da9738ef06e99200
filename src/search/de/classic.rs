//! The DE of Storn and Price, with fixed settings: each member meets one trial a generation.

use std::hint::select_unpredictable;

use serde::{Deserialize, Serialize};

use super::pool::{Member, Pool, Recipe};
use crate::search::random::Random;
use crate::search::{Batch, Closeness, Score, Search, Space, Tolerance, check_size};
use crate::{Result, ensure};

const MEMBERS_PER_VARIABLE: usize = 15;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Classic {
    pub mutant: Mutant,
    pub crossover: Crossover,
    /// The scale factor F is drawn from this range for each generation.
    pub mutation: (f64, f64),
    pub recombination: f64,
    /// Whether a batch is one trial, whose success the next trial already builds on.
    pub immediate: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Mutant {
    Rand1,
    Rand2,
    Best1,
    Best2,
    CurrentToBest1,
    RandToBest1,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Crossover {
    Binomial,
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
    /// How many members it draws, all different from each other and from the target.
    fn donors(self) -> usize {
        match self {
            Self::Best1 | Self::CurrentToBest1 => 2,
            Self::Rand1 | Self::RandToBest1 => 3,
            Self::Best2 => 4,
            Self::Rand2 => 5,
        }
    }

    /// The members `[base, a, b, c, d]` of a [`Recipe`], and the gene that is sure to cross.
    #[inline(always)]
    fn draw(self, random: &mut Random, of: &Lineup, target: usize) -> ([usize; 5], usize) {
        let Lineup { count, best, width } = *of;
        let mut dice = random.dice();
        let first = dice.below(width);
        let members = match self {
            Self::Rand1 => {
                let [p, q, r] = dice.distinct(count, target);
                [p, q, r, r, r]
            }
            Self::Rand2 => random.dice().distinct(count, target),
            Self::Best1 => {
                let [q, r] = dice.distinct(count, target);
                [best, q, r, r, r]
            }
            Self::Best2 => {
                let [q, r, s, t] = random.dice().distinct(count, target);
                [best, q, r, s, t]
            }
            Self::CurrentToBest1 => {
                let [q, r] = dice.distinct(count, target);
                [target, best, target, q, r]
            }
            Self::RandToBest1 => {
                let [p, q, r] = dice.distinct(count, target);
                [p, best, p, q, r]
            }
        };
        (members, first)
    }
}

#[derive(Clone, Copy)]
struct Lineup {
    count: usize,
    best: usize,
    width: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ClassicDe {
    rule: Classic,
    pool: Pool,
    members: Vec<Member>,
    /// One for each member, whose `slot` is where that member's trials go.
    recipes: Vec<Recipe>,
    best: usize,
    /// The target of the batch's first trial.
    turn: usize,
    scale: f64,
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
        check_size(count, rule.mutant.donors() + 1, space.width())?;
        let mut pool = Pool::new(space, 2 * count, seed);
        pool.scatter(count, starts);
        // The first population enters as trials, which beat or tie with these.
        let members = (count..2 * count).map(|slot| Member { score: Score::LAST, slot }).collect();
        let recipes = (0..count).map(|slot| Recipe { slot, ..Recipe::default() }).collect();
        Ok(Self { rule, pool, members, recipes, best: 0, turn: 0, scale: 0.0 })
    }

    /// Puts the caller's own trials in place of the batch.
    pub fn propose(&mut self, trials: &[f64]) -> Result<()> {
        ensure!(trials.len() == self.batch().genes.len(), "the trials have the wrong shape");
        self.pool.overwrite(&self.recipes[self.turn..], trials);
        Ok(())
    }

    #[inline(always)]
    fn breed_by(&mut self, mutant: Mutant, crossover: Crossover) {
        let (members, scale, recombination) =
            (&self.members[..], self.scale, self.rule.recombination);
        let width = self.pool.space().width();
        let lineup = Lineup { count: members.len(), best: self.best, width };
        let rows = if self.rule.immediate { 1 } else { members.len() };
        let recipes = &mut self.recipes[self.turn..][..rows];
        // A local copy stays in registers.
        let mut random = self.pool.random.clone();
        for (recipe, target) in recipes.iter_mut().zip(self.turn..) {
            let ([base, a, b, c, d], first) = mutant.draw(&mut random, &lineup, target);
            let (mut chance, mut run) = (recombination.into(), 1);
            if crossover == Crossover::Exponential {
                chance = 0.0.into();
                while run < width && random.unit() < recombination {
                    run += 1;
                }
            }
            let (slot, target, base) = (recipe.slot, members[target], members[base].slot);
            let differences = [members[a].slot, members[b].slot, members[c].slot, members[d].slot];
            *recipe = Recipe { slot, target, base, differences, scale, chance, first, run };
        }
        self.pool.random = random;
        self.pool.breed(recipes, 0.0);
    }
}

impl Search for ClassicDe {
    type Gene = f64;

    fn batch(&self) -> Batch<'_, f64> {
        self.pool.batch()
    }

    fn tell(&mut self, scores: &[Score]) -> bool {
        let mut lowest = self.members[self.best].score;
        let contests = self.members[self.turn..].iter_mut().zip(&mut self.recipes[self.turn..]);
        for (row, ((member, trial), &score)) in contests.zip(scores).enumerate() {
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

    fn closeness(&self, test: &Tolerance) -> Closeness {
        self.pool.closeness(&self.members, test)
    }
}
