//! The default DE, after L-SRTDE (Stanovov and Semenkin, 2024).
//!
//! It keeps two populations of one size, the newest successful trials and the best, and an archive
//! of those that are no longer new. The size falls as the budget is spent.

use std::hint::select_unpredictable;

use super::history::{LehmerMean, SuccessHistory};
use super::pool::{Member, Pool, Trial};
use crate::search::algorithm::{Convergence, Search, Tolerance};
use crate::search::limits::{MAX_GENES, check_size};
use crate::search::objective::Batch;
use crate::search::score::Score;
use crate::search::space::Space;
use crate::{Result, require_memory};

/// The size that L-SRTDE ends with.
const MIN_POPULATION: usize = 4;
/// A member needs a slot in each population, in the archive and for its trial.
const SLOTS: usize = 4;
/// A step of less than this share of a range that crosses a bound is closing in on that bound.
const SHORT_STEP: f64 = 1.0 / 32.0;
/// The best of this many stands in for L-SRTDE's selection by rank, which is slower to draw.
const TOURNAMENT: usize = 3;

// The first size, as tuned on CEC 2017.
/// Times the root of the budget and the variables, so that members and generations grow together.
const SIZE_PER_ROOT_BUDGET: f64 = 0.2;
/// More members than this only slow the convergence.
const MAX_SIZE_PER_VARIABLE: f64 = 40.0;
/// A population that never shrinks has to be small from the start.
const FIXED_SIZE_PER_VARIABLE: f64 = 6.0;
/// Fewer members lose their spread, and more leave too few generations.
const SIZE_RANGE: (usize, usize) = (20, 2_000);

#[derive(Clone)]
pub struct AdaptiveDe {
    pub(crate) pool: Pool,
    /// A ring, in which `oldest` is the next to go. Empty while a first population is scored.
    pub(crate) newest: Vec<Member>,
    pub(crate) oldest: usize,
    /// Sorted, best first.
    pub(crate) top: Vec<Member>,
    pub(crate) archive: Vec<usize>,
    pub(crate) trials: Vec<Trial>,
    /// How many of the trials, from the first on, are SHADE's.
    pub(crate) shade_trials: usize,
    /// How many of `newest`, `top` and `archive` hold each slot, and the slots that nothing holds.
    pub(crate) holders: Vec<u8>,
    pub(crate) vacant: Vec<usize>,
    pub(crate) history: SuccessHistory,
    /// The size since the last start, which falls over `budget` evaluations if there is one.
    pub(crate) first_size: usize,
    pub(crate) budget: Option<usize>,
    pub(crate) spent: usize,
    pub(crate) successes: Vec<usize>,
    pub(crate) newcomers: Vec<Member>,
}

/// A first size for `budget` evaluations, large enough to explore and small enough to converge.
fn size_for(budget: Option<usize>, space: &Space) -> usize {
    let variables = space.freedom() as f64;
    let size = match budget {
        Some(budget) => (SIZE_PER_ROOT_BUDGET * (budget as f64 * variables).sqrt())
            .min(MAX_SIZE_PER_VARIABLE * variables),
        None => FIXED_SIZE_PER_VARIABLE * variables,
    };
    (size as usize)
        .clamp(SIZE_RANGE.0, SIZE_RANGE.1)
        .min(MAX_GENES / space.width())
        .max(MIN_POPULATION)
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
        check_size(size, MIN_POPULATION, space.width())?;
        require_memory(Pool::footprint(size, SLOTS, &space))?;
        let mut search = Self {
            pool: Pool::new(space, SLOTS * size, seed),
            newest: Vec::new(),
            oldest: 0,
            top: Vec::new(),
            archive: Vec::new(),
            trials: Vec::new(),
            shade_trials: 0,
            holders: vec![0; SLOTS * size],
            vacant: Vec::new(),
            history: SuccessHistory::default(),
            first_size: size,
            budget,
            spent: 0,
            successes: Vec::new(),
            newcomers: Vec::new(),
        };
        search.pool.initialise(size, starts);
        Ok(search)
    }

    /// Whether there are slots enough, each with one use, and `holders` counts them rightly.
    fn are_slots_accounted_for(&self) -> bool {
        const RECENT: u8 = 0b001;
        const TOP: u8 = 0b010;
        const FREE: u8 = 0b111;
        let recent =
            self.newest.iter().map(|member| member.slot).chain(self.archive.iter().copied());
        let free = self.trials.iter().map(|trial| trial.slot).chain(self.vacant.iter().copied());
        let claims = (recent.map(|slot| (slot, RECENT)))
            .chain(self.top.iter().map(|member| (member.slot, TOP)))
            .chain(free.map(|slot| (slot, FREE)));
        let mut uses = vec![0; self.holders.len()];
        for (slot, claim) in claims {
            match uses.get_mut(slot) {
                Some(used) if *used & claim == 0 => *used |= claim,
                _ => return false,
            }
        }
        let is_counted = |(&used, &holders): (&u8, &u8)| {
            matches!(used, 0 | FREE) || used.count_ones() == holders.into()
        };
        uses.iter().filter(|&&used| used != 0).count() >= SLOTS * self.newest.len()
            && uses.iter().zip(&self.holders).all(is_counted)
    }

    /// Makes both populations of the initial points.
    fn adopt_initial(&mut self, scores: &[Score]) {
        let size = scores.len();
        self.newest = scores.iter().zip(0..).map(|(&score, slot)| Member { score, slot }).collect();
        self.top.clone_from(&self.newest);
        self.top.sort_by_key(|member| member.score);
        self.trials = (size..2 * size).map(|slot| Trial { slot, ..Trial::default() }).collect();
        self.vacant = (2 * size..SLOTS * size).collect();
        self.holders[..size].fill(2);
        self.archive.clear();
        (self.oldest, self.history) = (0, SuccessHistory::default());
    }

    fn release(&mut self, slot: usize) {
        self.holders[slot] -= 1;
        // Written so as to need no branch, which would be mispredicted half of the time.
        self.vacant.push(slot);
        self.vacant.truncate(self.vacant.len() - usize::from(self.holders[slot] > 0));
    }

    fn adapt(&mut self, successes: &[usize], scores: &[Score]) {
        let (mut rates, mut shade_scales) = (LehmerMean::default(), LehmerMean::default());
        let per_variable = 1.0 / self.pool.space().freedom() as f64;
        for &row in successes {
            let Trial { slot, target, scale, .. } = self.trials[row];
            let gain = scores[row].gain_over(target.score);
            rates.add(self.pool.genes_changed(slot, target.slot) as f64 * per_variable, gain);
            if row < self.shade_trials {
                shade_scales.add(scale, gain);
            }
        }
        self.history.record(successes.len() as f64 / scores.len() as f64, &rates, &shade_scales);
    }

    /// Puts the successes in both populations, and cuts those to `size`.
    fn select(&mut self, successes: &[usize], scores: &[Score], size: usize) {
        self.newcomers.clear();
        for &row in successes {
            let member = Member { score: scores[row], slot: self.trials[row].slot };
            self.holders[member.slot] = 2;
            self.newcomers.push(member);
            let dropped = std::mem::replace(&mut self.newest[self.oldest], member);
            self.archive.push(dropped.slot);
            self.oldest = if self.oldest + 1 < self.newest.len() { self.oldest + 1 } else { 0 };
        }
        for count in (size + 1..=self.archive.len()).rev() {
            let slot = self.archive.swap_remove(self.pool.random.digits().below(count));
            self.release(slot);
        }
        self.newcomers.sort_by_key(|member| member.score);
        merge(&mut self.top, &self.newcomers);
        for rank in size..self.top.len() {
            self.release(self.top[rank].slot);
        }
        self.top.truncate(size);
        if size < self.newest.len() {
            self.shrink_newest(size);
        }
        for &row in successes {
            self.trials[row].slot = self.vacant.pop().expect("there are slots enough");
        }
        self.trials.truncate(size);
    }

    /// Drops the worst of the newest, and keeps the order of age.
    fn shrink_newest(&mut self, size: usize) {
        let key = |member: &Member| (member.score, member.slot);
        let mut ring = std::mem::take(&mut self.newest);
        ring.rotate_left(std::mem::take(&mut self.oldest));
        self.newcomers.clone_from(&ring);
        let limit = key(self.newcomers.select_nth_unstable_by_key(size, key).1);
        for dropped in ring.extract_if(.., |member| key(member) >= limit) {
            self.release(dropped.slot);
        }
        self.newest = ring;
    }

    fn planned_size(&self) -> usize {
        let spent = self.budget.map_or(0.0, |budget| (self.spent as f64 / budget as f64).min(1.0));
        self.first_size - ((self.first_size - MIN_POPULATION) as f64 * spent) as usize
    }
}

/// Merges sorted `newcomers` into sorted `ranked`. A newcomer goes before its equals.
fn merge(ranked: &mut Vec<Member>, newcomers: &[Member]) {
    let (mut old, mut new) = (ranked.len(), newcomers.len());
    ranked.extend_from_slice(newcomers);
    while old > 0 && new > 0 {
        let is_old_last = ranked[old - 1].score >= newcomers[new - 1].score;
        ranked[old + new - 1] =
            *select_unpredictable(is_old_last, &ranked[old - 1], &newcomers[new - 1]);
        old -= usize::from(is_old_last);
        new -= usize::from(!is_old_last);
    }
    ranked[..new].copy_from_slice(&newcomers[..new]);
}

impl Search for AdaptiveDe {
    type Gene = f64;

    fn batch(&self) -> Batch<'_, f64> {
        self.pool.batch()
    }

    fn tell(&mut self, scores: &[Score]) -> bool {
        self.spent += scores.len();
        if self.newest.is_empty() {
            self.adopt_initial(scores);
            return true;
        }
        let mut successes = std::mem::take(&mut self.successes);
        successes.resize(scores.len(), 0);
        let mut count = 0;
        for (row, (trial, &score)) in self.trials.iter().zip(scores).enumerate() {
            successes[count] = row;
            count += usize::from(score <= trial.target.score);
        }
        self.adapt(&successes[..count], scores);
        self.select(&successes[..count], scores, self.planned_size());
        self.successes = successes;
        true
    }

    fn breed(&mut self) {
        let size = self.newest.len();
        let (newest, top, trials) = (&self.newest[..], &self.top[..size], &mut self.trials[..size]);
        let (archive, width) = (&self.archive[..], self.pool.space().width());
        let parameters = self.history.parameters(size, self.pool.space().freedom());
        // A local copy stays in registers.
        let mut random = self.pool.random.clone();
        for (row, trial) in trials.iter_mut().enumerate() {
            let mut digits = random.digits();
            let mut selected = &newest[digits.below(size)];
            for _ in 1..TOURNAMENT {
                let rival = &newest[digits.below(size)];
                selected = select_unpredictable(rival.score < selected.score, rival, selected);
            }
            let mut digits = random.digits();
            let (target, pbest) = (newest[digits.below(size)], top[digits.below(parameters.pbest)]);
            let mut other = if parameters.archival.contains(&row) && !archive.is_empty() {
                archive[digits.below(archive.len())]
            } else {
                top[digits.below(size)].slot
            };
            while other == selected.slot {
                other = top[random.digits().below(size)].slot;
            }
            (trial.target, trial.base) = (target, target.slot);
            trial.differences = [pbest.slot, target.slot, selected.slot, other];
        }
        for (row, trial) in trials.iter_mut().enumerate() {
            let mut digits = random.digits();
            (trial.first, trial.run) = (digits.below(width), 1);
            let (scale, rate) = parameters.draw(digits, row);
            (trial.scale, trial.crossover_rate) = (scale, rate.into());
        }
        (self.pool.random, self.shade_trials) = (random, parameters.shade_trials);
        self.pool.breed(trials, SHORT_STEP);
    }

    fn restart(&mut self) {
        if let Some(budget) = &mut self.budget {
            *budget = budget.saturating_sub(std::mem::take(&mut self.spent)).max(1);
            self.first_size = self.first_size.min(size_for(Some(*budget), self.pool.space()));
        }
        self.newest.clear();
        self.top.clear();
        self.pool.initialise(self.first_size, &[]);
    }

    fn population(&self) -> (Vec<f64>, Vec<Score>) {
        self.pool.population(&self.top)
    }

    fn convergence(&self, test: &Tolerance) -> Convergence {
        self.pool.convergence(&self.top, test)
    }

    fn is_consistent(&self, is_waiting: bool) -> bool {
        let (size, slots, batch) = (self.newest.len(), self.holders.len(), self.pool.cutoffs.len());
        let has_room = self.pool.checked_slots() == Some(slots)
            && (MIN_POPULATION..=slots / SLOTS).contains(&self.first_size)
            && isize::try_from(self.spent).is_ok();
        if size == 0 {
            return has_room && is_waiting && batch == self.first_size && self.top.is_empty();
        }
        has_room
            && self.history.is_consistent()
            && (self.planned_size()..=self.first_size).contains(&size)
            && [self.top.len(), self.trials.len()] == [size; 2]
            && (!is_waiting || batch == size)
            && self.oldest < size
            && self.archive.len() <= size
            && self.trials.iter().flat_map(Trial::slots).all(|slot| slot < slots)
            && self.are_slots_accounted_for()
    }

    fn footprint(&self) -> usize {
        Pool::footprint(self.holders.len() / SLOTS, SLOTS, self.pool.space())
    }
}
