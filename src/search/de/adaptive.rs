//! The default DE, after L-SRTDE (Stanovov and Semenkin, 2024).
//!
//! It keeps two populations of one size, the newest successful trials and the best, and an archive
//! of those that are no longer new. The size falls as the budget is spent.

use std::hint::select_unpredictable;

use serde::{Deserialize, Serialize};

use super::control::{Control, LehmerMean};
use super::pool::{Member, Pool, Recipe};
use crate::Result;
use crate::search::{Batch, Closeness, MAX_GENES, Score, Search, Space, Tolerance, check_size};

const FEWEST: usize = 4;
/// A member needs a slot in each population, in the archive and for its trial.
const SLOTS: usize = 4;
/// A step of less than this share of a range that crosses a bound is closing in on that bound.
const SHORT_STEP: f64 = 1.0 / 32.0;

#[derive(Clone, Serialize, Deserialize)]
pub struct AdaptiveDe {
    pool: Pool,
    /// A ring, in which `oldest` is the next to go. Empty while a first population is scored.
    newest: Vec<Member>,
    oldest: usize,
    /// Sorted, best first.
    top: Vec<Member>,
    archive: Vec<usize>,
    trials: Vec<Recipe>,
    /// How many of the trials, from the first on, are bold.
    bold: usize,
    /// How many of those three hold each slot, and the slots that nothing holds.
    holders: Vec<u8>,
    vacant: Vec<usize>,
    control: Control,
    /// The size since the last start, which falls over `budget` evaluations if there is one.
    first_size: usize,
    budget: Option<usize>,
    spent: usize,
    #[serde(skip)]
    winners: Vec<usize>,
    #[serde(skip)]
    entrants: Vec<Member>,
}

/// A first size for `budget` evaluations, large enough to explore and small enough to converge.
fn size_for(budget: Option<usize>, space: &Space) -> usize {
    let variables = space.freedom() as f64;
    let size = match budget {
        Some(budget) => (0.2 * (budget as f64 * variables).sqrt()).min(40.0 * variables),
        None => 6.0 * variables,
    };
    (size as usize).clamp(20, 2_000).min(MAX_GENES / space.width()).max(FEWEST)
}

impl AdaptiveDe {
    pub fn new(
        population: Option<usize>,
        budget: Option<usize>,
        space: Space,
        starts: &[f64],
        seed: u64,
    ) -> Result<Self> {
        let size = population.unwrap_or_else(|| size_for(budget, &space));
        check_size(size, FEWEST, space.width())?;
        let mut search = Self {
            pool: Pool::new(space, SLOTS * size, seed),
            newest: Vec::new(),
            oldest: 0,
            top: Vec::new(),
            archive: Vec::new(),
            trials: Vec::new(),
            bold: 0,
            holders: vec![0; SLOTS * size],
            vacant: Vec::new(),
            control: Control::default(),
            first_size: size,
            budget,
            spent: 0,
            winners: Vec::new(),
            entrants: Vec::new(),
        };
        search.pool.scatter(size, starts);
        Ok(search)
    }

    /// Makes both populations of the scattered points.
    fn settle(&mut self, scores: &[Score]) {
        let size = scores.len();
        self.newest = scores.iter().zip(0..).map(|(&score, slot)| Member { score, slot }).collect();
        self.top.clone_from(&self.newest);
        self.top.sort_by_key(|member| member.score);
        self.trials = (size..2 * size).map(|slot| Recipe { slot, ..Recipe::default() }).collect();
        self.vacant = (2 * size..SLOTS * size).collect();
        self.holders[..size].fill(2);
        self.archive.clear();
        (self.oldest, self.control) = (0, Control::default());
    }

    fn release(&mut self, slot: usize) {
        self.holders[slot] -= 1;
        // Written so as to need no branch, which would be mispredicted half of the time.
        self.vacant.push(slot);
        self.vacant.truncate(self.vacant.len() - usize::from(self.holders[slot] > 0));
    }

    fn learn(&mut self, winners: &[usize], scores: &[Score]) {
        let (mut rates, mut bold_scales) = (LehmerMean::default(), LehmerMean::default());
        let per_variable = 1.0 / self.pool.space().freedom() as f64;
        for &row in winners {
            let Recipe { slot, target, scale, .. } = self.trials[row];
            let gain = scores[row].gain_over(target.score);
            rates.add(self.pool.genes_changed(slot, target.slot) as f64 * per_variable, gain);
            if row < self.bold {
                bold_scales.add(scale, gain);
            }
        }
        self.control.learn(winners.len() as f64 / scores.len() as f64, &rates, &bold_scales);
    }

    /// Puts the winners in both populations, and cuts those to `size`.
    fn admit(&mut self, winners: &[usize], scores: &[Score], size: usize) {
        self.entrants.clear();
        for &row in winners {
            let member = Member { score: scores[row], slot: self.trials[row].slot };
            self.holders[member.slot] = 2;
            self.entrants.push(member);
            let leaver = std::mem::replace(&mut self.newest[self.oldest], member);
            self.archive.push(leaver.slot);
            self.oldest = if self.oldest + 1 < self.newest.len() { self.oldest + 1 } else { 0 };
        }
        for count in (size + 1..=self.archive.len()).rev() {
            let slot = self.archive.swap_remove(self.pool.random.dice().below(count));
            self.release(slot);
        }
        self.entrants.sort_by_key(|member| member.score);
        merge(&mut self.top, &self.entrants);
        for rank in size..self.top.len() {
            self.release(self.top[rank].slot);
        }
        self.top.truncate(size);
        if size < self.newest.len() {
            self.shrink_newest(size);
        }
        for &row in winners {
            self.trials[row].slot = self.vacant.pop().expect("there are slots enough");
        }
        self.trials.truncate(size);
    }

    /// Drops the worst of the newest, and keeps the order of age.
    fn shrink_newest(&mut self, size: usize) {
        let key = |member: &Member| (member.score, member.slot);
        let mut ring = std::mem::take(&mut self.newest);
        ring.rotate_left(std::mem::take(&mut self.oldest));
        self.entrants.clone_from(&ring);
        let limit = key(self.entrants.select_nth_unstable_by_key(size, key).1);
        for leaver in ring.extract_if(.., |member| key(member) >= limit) {
            self.release(leaver.slot);
        }
        self.newest = ring;
    }

    fn planned_size(&self) -> usize {
        let spent = self.budget.map_or(0.0, |budget| (self.spent as f64 / budget as f64).min(1.0));
        self.first_size - ((self.first_size - FEWEST) as f64 * spent) as usize
    }
}

/// Merges sorted `entrants` into sorted `ranked`. An entrant goes before its equals.
fn merge(ranked: &mut Vec<Member>, entrants: &[Member]) {
    let (mut old, mut new) = (ranked.len(), entrants.len());
    ranked.extend_from_slice(entrants);
    while old > 0 && new > 0 {
        let is_old_last = ranked[old - 1].score >= entrants[new - 1].score;
        ranked[old + new - 1] =
            *select_unpredictable(is_old_last, &ranked[old - 1], &entrants[new - 1]);
        old -= usize::from(is_old_last);
        new -= usize::from(!is_old_last);
    }
    ranked[..new].copy_from_slice(&entrants[..new]);
}

impl Search for AdaptiveDe {
    type Gene = f64;

    fn batch(&self) -> Batch<'_, f64> {
        self.pool.batch()
    }

    fn tell(&mut self, scores: &[Score]) -> bool {
        self.spent += scores.len();
        if self.newest.is_empty() {
            self.settle(scores);
            return true;
        }
        let mut winners = std::mem::take(&mut self.winners);
        winners.resize(scores.len(), 0);
        let mut count = 0;
        for (row, (trial, &score)) in self.trials.iter().zip(scores).enumerate() {
            winners[count] = row;
            count += usize::from(score <= trial.target.score);
        }
        self.learn(&winners[..count], scores);
        self.admit(&winners[..count], scores, self.planned_size());
        self.winners = winners;
        true
    }

    fn breed(&mut self) {
        let size = self.newest.len();
        let (newest, top, trials) = (&self.newest[..], &self.top[..size], &mut self.trials[..size]);
        let (archive, width) = (&self.archive[..], self.pool.space().width());
        let plan = self.control.plan(size, self.pool.space().freedom());
        // A local copy stays in registers.
        let mut random = self.pool.random.clone();
        for (row, trial) in trials.iter_mut().enumerate() {
            let mut dice = random.dice();
            let mut fit = &newest[dice.below(size)];
            for _ in 0..2 {
                let rival = &newest[dice.below(size)];
                fit = select_unpredictable(rival.score < fit.score, rival, fit);
            }
            let mut dice = random.dice();
            let (target, leader) = (newest[dice.below(size)], top[dice.below(plan.leaders)]);
            let mut other = if plan.archival.contains(&row) && !archive.is_empty() {
                archive[dice.below(archive.len())]
            } else {
                top[dice.below(size)].slot
            };
            while other == fit.slot {
                other = top[random.dice().below(size)].slot;
            }
            (trial.target, trial.base) = (target, target.slot);
            trial.differences = [leader.slot, target.slot, fit.slot, other];
        }
        for (row, trial) in trials.iter_mut().enumerate() {
            let mut dice = random.dice();
            (trial.first, trial.run) = (dice.below(width), 1);
            let (scale, rate) = plan.draw(dice, row);
            (trial.scale, trial.chance) = (scale, rate.into());
        }
        (self.pool.random, self.bold) = (random, plan.bold);
        self.pool.breed(trials, SHORT_STEP);
    }

    fn restart(&mut self) {
        if let Some(budget) = &mut self.budget {
            *budget = budget.saturating_sub(std::mem::take(&mut self.spent)).max(1);
            self.first_size = self.first_size.min(size_for(Some(*budget), self.pool.space()));
        }
        self.newest.clear();
        self.top.clear();
        self.pool.scatter(self.first_size, &[]);
    }

    fn population(&self) -> (Vec<f64>, Vec<Score>) {
        self.pool.population(&self.top)
    }

    fn closeness(&self, test: &Tolerance) -> Closeness {
        self.pool.closeness(&self.top, test)
    }
}
