//! The one driver: it steps a search, keeps its best point and history, and stops it.

use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::problem::{Problem, Scorer};
use super::stop::deviation_and_mean;
use super::{Batch, Closeness, Objective, Reason, Score, Search, Stop, Tolerance};
use crate::{Error, Result, Runtime};

/// Members that score alike may be on a plateau, so they get this many generations to leave it.
const LEVEL_GENERATIONS: usize = 20;
/// The tolerance at which a search that is not to stop is offered a fresh start.
const RESTART_TOLERANCE: f64 = 1e-12;
/// A search that has had nothing new to try for this many generations never will.
const IDLE_GENERATIONS: usize = 10_000;

#[derive(Clone, Debug)]
pub struct Outcome<Gene = f64> {
    /// The best candidate ever scored.
    pub x: Vec<Gene>,
    /// Its score: infinite if no candidate had a finite one.
    pub fun: f64,
    pub nfev: usize,
    /// Generations after the first population.
    pub nit: usize,
    /// The best score so far, after the first population and after each generation.
    pub history: Vec<f64>,
    pub reason: Reason,
}

/// A search with its record. A copy made at any point goes on exactly as the original does.
#[derive(Clone, Serialize, Deserialize)]
#[serde(bound(
    serialize = "S: Serialize, S::Gene: Serialize",
    deserialize = "S: Deserialize<'de>, S::Gene: Deserialize<'de>"
))]
pub struct Run<S: Search> {
    search: S,
    stop: Stop,
    /// The scores so far of the search's batch.
    told: Vec<Score>,
    next: Next,
    best: Vec<S::Gene>,
    best_score: Score,
    /// After each whole generation: the best score, and the evaluations made.
    history: Vec<(Score, usize)>,
    /// Candidates tried, the infeasible among them, and those tried in whole generations.
    tried: usize,
    infeasible: usize,
    recorded: usize,
    /// Generations in a row with no better point, with level scores, and with nothing to try.
    stale: usize,
    level: usize,
    idle: usize,
    converged: bool,
}

/// What the search has to do before it has a batch to offer.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Next {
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
            stale: 0,
            level: 0,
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

    /// Steps until a rule of the stop holds, or until `observer` gives false. That is called
    /// after each batch, and is told whether the batch ended a generation.
    ///
    /// After an error, the run keeps what was scored and can be driven on.
    pub fn drive(
        &mut self,
        problem: &mut Problem<S::Gene>,
        runtime: &Runtime,
        mut observer: impl FnMut(&Self, bool) -> bool,
    ) -> Result<Reason> {
        let deadline = problem.deadline;
        let is_late = || deadline.is_some_and(|deadline| Instant::now() >= deadline);
        let mut scorer = Scorer::default();
        loop {
            if let Some(reason) = self.reason() {
                return Ok(reason);
            }
            if self.tried > 0 && is_late() {
                return Ok(Reason::Time);
            }
            runtime.check()?;
            let generations = self.history.len();
            self.prepare();
            let outcome = scorer.score(self.pending(), problem);
            self.infeasible += scorer.infeasible;
            self.tell(&scorer.scores);
            match outcome {
                Err(Error::Cancelled) if is_late() => return Ok(Reason::Time),
                other => other?,
            }
            if self.stop.reports_progress {
                runtime.report(self.progress());
            }
            if !observer(self, self.history.len() > generations) {
                return Ok(Reason::Paused);
            }
        }
    }

    /// Drives the run to its end on a plain objective.
    pub fn finish(
        mut self,
        objective: &mut dyn Objective<S::Gene>,
        runtime: &Runtime,
    ) -> Result<Outcome<S::Gene>> {
        let mut problem = Problem { objective, constraints: None, deadline: None };
        let reason = self.drive(&mut problem, runtime, |_, _| true)?;
        let history = self.history().map(|(score, _)| score.value()).collect();
        let (fun, nfev, nit) = (self.best_score.value(), self.nfev(), self.nit());
        Ok(Outcome { x: self.best, fun, nfev, nit, history, reason })
    }

    /// The rule that has ended the run, if one has.
    pub fn reason(&self) -> Option<Reason> {
        let Stop { max_evals, target, patience, generations, .. } = self.stop;
        let is_stuck = self.idle >= IDLE_GENERATIONS && generations.is_none();
        if target.is_some_and(|target| self.best_score.value() <= target) {
            Some(Reason::Target)
        } else if self.converged {
            Some(Reason::Converged)
        } else if is_stuck || patience.is_some_and(|most| self.stale >= most) {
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

    fn prepare(&mut self) {
        match std::mem::replace(&mut self.next, Next::Nothing) {
            Next::Nothing => {}
            Next::Breed => self.search.breed(),
            Next::Restart => self.search.restart(),
        }
    }

    /// What has no score yet of the search's batch, as far as the budget goes.
    fn pending(&self) -> Batch<'_, S::Gene> {
        let Batch { genes, width, cutoffs } = self.search.batch();
        let left = self.stop.max_evals.filter(|&most| most > self.tried).map(|n| n - self.tried);
        let start = self.told.len();
        let end = start + (cutoffs.len() - start).min(left.unwrap_or(usize::MAX));
        Batch { genes: &genes[start * width..end * width], width, cutoffs: &cutoffs[start..end] }
    }

    fn end_generation(&mut self) {
        let streak = |count: usize, goes_on: bool| if goes_on { count + 1 } else { 0 };
        let unchanged = self.history.last().is_some_and(|&(score, _)| score == self.best_score);
        self.stale = streak(self.stale, unchanged);
        self.idle = streak(self.idle, self.tried == self.recorded);
        self.history.push((self.best_score, self.nfev()));
        self.recorded = self.tried;
        if self.best_score == Score::LAST {
            self.next = Next::Restart;
            return;
        }

        // Scores are measured against the progress made, which no added constant changes.
        let place = self.stop.tolerance.unwrap_or(RESTART_TOLERANCE);
        let (share, generations) = self.stop.level.unwrap_or((place * place, LEVEL_GENERATIONS));
        let progress = (self.history[0].0.value() - self.best_score.value()).min(1.0);
        let test = Tolerance { place, score: share * progress };
        let closeness = self.search.closeness(&test);
        self.level = streak(self.level, closeness == Closeness::Level);
        // Members that score alike may still be moving down a valley together.
        let is_still = self.level >= generations
            && (self.history.iter().nth_back(generations))
                .is_some_and(|(then, _)| then.is_near(self.best_score, test.score));
        let settled = closeness == Closeness::Gathered || is_still;
        self.converged = settled && self.stop.tolerance.is_some();
        if settled && !self.converged {
            (self.next, self.level) = (Next::Restart, 0);
        }
        if let Some((absolute, relative)) = self.stop.deviation.filter(|_| self.history.len() > 1) {
            let scores = self.search.population().1;
            let (deviation, mean) = deviation_and_mean(scores.iter().map(|score| score.value()));
            self.converged |= deviation <= absolute + relative * mean.abs();
        }
    }
}
