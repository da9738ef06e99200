//! A search with its best point, its history and the rules that stop it.

use super::algorithm::{Convergence, Search, Tolerance};
use super::objective::Batch;
use super::score::Score;
use super::stop::{Reason, Stop, deviation_and_mean};
use crate::{Result, require_memory};

/// Members that score alike may be on a plateau, so they get this many generations to leave it.
const PLATEAU_GENERATIONS: usize = 20;
/// The tolerance at which a search that is not to stop is offered a fresh start.
const RESTART_TOLERANCE: f64 = 1e-12;
/// A search that has had nothing new to try for this many generations never will.
const IDLE_GENERATIONS: usize = 10_000;

/// A search with its record. A copy made at any point goes on exactly as the original does.
#[derive(Clone)]
pub struct Run<S: Search> {
    pub(crate) search: S,
    pub(crate) stop: Stop,
    /// The scores so far of the search's batch.
    pub(crate) told: Vec<Score>,
    pub(crate) next: Next,
    pub(crate) best: Vec<S::Gene>,
    pub(crate) best_score: Score,
    /// After each whole generation: the best score, and the evaluations made.
    pub(crate) history: Vec<(Score, usize)>,
    /// Candidates tried, the infeasible among them, and those tried in whole generations.
    pub(crate) tried: usize,
    pub(crate) infeasible: usize,
    pub(crate) recorded: usize,
    /// Generations in a row with no better point, with scores alike, and with nothing to try.
    pub(crate) stagnant: usize,
    pub(crate) plateau: usize,
    pub(crate) idle: usize,
    pub(crate) converged: bool,
}

/// What the search has to do before it has a batch to offer.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Next {
    Nothing,
    Breed,
    Restart,
}

impl<S: Search> Run<S> {
    pub fn new(search: S, stop: Stop) -> Self {
        Self {
            search,
            stop,
            told: Vec::new(),
            next: Next::Nothing,
            best: Vec::new(),
            best_score: Score::LAST,
            history: Vec::new(),
            tried: 0,
            infeasible: 0,
            recorded: 0,
            stagnant: 0,
            plateau: 0,
            idle: 0,
            converged: false,
        }
    }

    /// The candidates to score next: the same ones until [`Self::tell`].
    ///
    /// A run may go on past its end. There are none only if a GA breeds nothing but copies.
    pub fn ask(&mut self) -> Batch<'_, S::Gene> {
        self.prepare();
        for _ in 0..IDLE_GENERATIONS {
            if !self.pending().cutoffs.is_empty() || self.reason().is_some() {
                break;
            }
            self.tell(&[]);
            self.prepare();
        }
        self.pending()
    }

    /// Takes the scores of the first candidates that [`Self::ask`] gave, or of all.
    pub fn tell(&mut self, scores: &[Score]) {
        let Batch { genes, width, cutoffs } = self.search.batch();
        let start = self.told.len();
        let lowest = scores.iter().copied().min().unwrap_or(Score::LAST);
        if (lowest < self.best_score || self.best.is_empty())
            && let Some(index) = scores.iter().position(|&score| score == lowest)
        {
            self.best.clear();
            self.best.extend_from_slice(&genes[(start + index) * width..][..width]);
            self.best_score = lowest;
        }
        self.tried += scores.len();
        self.told.extend_from_slice(scores);
        if self.told.len() == cutoffs.len() {
            self.next = Next::Breed;
            if self.search.tell(&self.told) {
                self.end_generation();
            }
            self.told.clear();
        }
    }

    /// The rule that has ended the run, if one has.
    pub fn reason(&self) -> Option<Reason> {
        let Stop { max_evals, target, patience, generations, .. } = self.stop;
        let is_stuck = self.idle >= IDLE_GENERATIONS && generations.is_none();
        if target.is_some_and(|target| self.best_score.value() <= target) {
            Some(Reason::Target)
        } else if self.converged {
            Some(Reason::Converged)
        } else if is_stuck || patience.is_some_and(|most| self.stagnant >= most) {
            Some(Reason::Stagnated)
        } else if generations.is_some_and(|most| self.history.len() > most) {
            Some(Reason::Generations)
        } else {
            max_evals.is_some_and(|most| self.tried >= most).then_some(Reason::Budget)
        }
    }

    /// The share that is spent of the budget or of the generations, whichever is more.
    pub fn progress(&self) -> f64 {
        let share = |done: usize, most: Option<usize>| most.map_or(0.0, |n| done as f64 / n as f64);
        share(self.tried, self.stop.max_evals).max(share(self.nit(), self.stop.generations))
    }

    /// The best candidate ever scored. It is empty before the first score.
    pub fn best(&self) -> (&[S::Gene], Score) {
        (&self.best, self.best_score)
    }

    pub fn nfev(&self) -> usize {
        self.tried - self.infeasible
    }

    /// Generations after the first population, an unfinished one included.
    pub fn nit(&self) -> usize {
        (self.history.len() + usize::from(self.tried > self.recorded)).saturating_sub(1)
    }

    /// The best score and the evaluations made, after the first population and each generation.
    pub fn history(&self) -> impl Iterator<Item = (Score, usize)> {
        let unfinished = (self.tried > self.recorded).then(|| (self.best_score, self.nfev()));
        self.history.iter().copied().chain(unfinished)
    }

    pub fn search(&self) -> &S {
        &self.search
    }

    /// The search, with its next batch made.
    pub fn search_mut(&mut self) -> &mut S {
        self.prepare();
        &mut self.search
    }

    /// Whether a restored run can go on.
    pub(crate) fn is_consistent(&self) -> bool {
        let is_waiting = self.next == Next::Nothing;
        if !self.search.is_consistent(is_waiting) {
            return false;
        }
        let Batch { width, cutoffs, .. } = self.search.batch();
        (self.told.is_empty() || (is_waiting && self.told.len() < cutoffs.len()))
            && (self.best.is_empty() || self.best.len() == width)
            && self.infeasible.max(self.recorded) <= self.tried
    }

    /// The numbers in a copy of the run.
    pub fn footprint(&self) -> usize {
        self.search.footprint() + 2 * self.history.len()
    }

    /// Fails unless there is memory to breed and score a generation.
    pub fn require_step_memory(&self) -> Result<()> {
        require_memory(self.search.footprint())?;
        self.require_history_memory()
    }

    /// A full history, of two numbers an entry, is about to double.
    pub(super) fn require_history_memory(&self) -> Result<()> {
        let entries = self.history.len();
        if entries == self.history.capacity() { require_memory(4 * entries) } else { Ok(()) }
    }

    pub(super) fn prepare(&mut self) {
        match std::mem::replace(&mut self.next, Next::Nothing) {
            Next::Nothing => {}
            Next::Breed => self.search.breed(),
            Next::Restart => self.search.restart(),
        }
    }

    /// What has no score yet of the search's batch, as far as the budget goes.
    pub fn pending(&self) -> Batch<'_, S::Gene> {
        let Batch { genes, width, cutoffs } = self.search.batch();
        let left = self.stop.max_evals.filter(|&most| most > self.tried).map(|n| n - self.tried);
        let start = self.told.len();
        let end = start + (cutoffs.len() - start).min(left.unwrap_or(usize::MAX));
        Batch { genes: &genes[start * width..end * width], width, cutoffs: &cutoffs[start..end] }
    }

    fn end_generation(&mut self) {
        let streak = |count: usize, goes_on: bool| if goes_on { count + 1 } else { 0 };
        let unchanged = self.history.last().is_some_and(|&(score, _)| score == self.best_score);
        self.stagnant = streak(self.stagnant, unchanged);
        self.idle = streak(self.idle, self.tried == self.recorded);
        self.history.push((self.best_score, self.nfev()));
        self.recorded = self.tried;
        if self.best_score == Score::LAST {
            self.next = Next::Restart;
            return;
        }

        // Scores are measured against the progress made, which no added constant changes.
        let position = self.stop.tolerance.unwrap_or(RESTART_TOLERANCE);
        let (share, generations) =
            self.stop.level.unwrap_or((position * position, PLATEAU_GENERATIONS));
        let progress = (self.history[0].0.value() - self.best_score.value()).min(1.0);
        let test = Tolerance { position, score: share * progress };
        let convergence = self.search.convergence(&test);
        self.plateau = streak(self.plateau, convergence == Convergence::InScore);
        // Members that score alike may still be moving down a valley together.
        let is_stationary = self.plateau >= generations
            && (self.history.iter().nth_back(generations))
                .is_some_and(|(then, _)| then.is_near(self.best_score, test.score));
        let settled = convergence == Convergence::InPosition || is_stationary;
        self.converged = settled && self.stop.tolerance.is_some();
        if settled && !self.converged {
            (self.next, self.plateau) = (Next::Restart, 0);
        }
        if let Some((absolute, relative)) = self.stop.deviation.filter(|_| self.history.len() > 1) {
            let scores = self.search.population().1;
            let (deviation, mean) = deviation_and_mean(scores.iter().map(|score| score.value()));
            self.converged |= deviation <= absolute + relative * mean.abs();
        }
    }
}
