//! The one driver: it steps a run on a problem, while others may read that run.

use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use super::algorithm::Search;
use super::objective::Objective;
use super::problem::{Problem, Scorer, check_deadline};
use super::run::Run;
use super::stop::Reason;
use crate::{Error, Result, Runtime};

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

/// After what the driver hands back to its caller, short of the run's end.
#[derive(Clone, Copy, PartialEq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Pause {
    Batch,
    Generation,
}

/// A run that is whole and can be read whenever the caller's code runs, on any thread.
///
/// Only one thread may write or drive at a time. No other may wait for anything while it reads.
pub struct SharedRun<S: Search>(RwLock<Run<S>>);

impl<S: Search> From<Run<S>> for SharedRun<S> {
    fn from(run: Run<S>) -> Self {
        Self(RwLock::new(run))
    }
}

impl<S: Search> SharedRun<S> {
    pub fn read(&self) -> RwLockReadGuard<'_, Run<S>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn write(&self) -> RwLockWriteGuard<'_, Run<S>> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// Steps until a rule of the stop holds, or until `pause`.
    ///
    /// After an error, the run keeps what was scored and can be driven on.
    pub fn drive(
        &self,
        problem: &mut Problem<S::Gene>,
        runtime: &Runtime,
        pause: Option<Pause>,
    ) -> Result<Reason> {
        let deadline = problem.deadline;
        let is_late = || check_deadline(deadline).is_err();
        let mut scorer = Scorer::default();
        let mut run = self.write();
        run.require_step_memory()?;
        loop {
            if let Some(reason) = run.reason() {
                return Ok(reason);
            }
            if run.tried > 0 && is_late() {
                return Ok(Reason::Time);
            }
            run.require_history_memory()?;
            run.prepare();
            let generations = run.history.len();

            // The watcher and the objective are the caller's code, which may read the run.
            drop(run);
            runtime.check()?;
            let outcome = scorer.score(self.read().pending(), problem);
            run = self.write();

            run.infeasible += scorer.infeasible;
            run.tell(&scorer.scores);
            match outcome {
                Err(Error::Cancelled) if is_late() => return Ok(Reason::Time),
                other => other?,
            }
            if run.stop.reports_progress {
                runtime.report(run.progress());
            }
            if pause.is_some_and(|at| at == Pause::Batch || run.history.len() > generations) {
                return Ok(Reason::Paused);
            }
        }
    }
}

/// Drives a run to its end on a plain objective.
pub fn finish<S: Search>(
    run: Run<S>,
    objective: &mut dyn Objective<S::Gene>,
    runtime: &Runtime,
) -> Result<Outcome<S::Gene>> {
    let shared = SharedRun::from(run);
    let mut problem = Problem { objective, constraints: None, deadline: None };
    let reason = shared.drive(&mut problem, runtime, None)?;
    let run = shared.0.into_inner().unwrap_or_else(PoisonError::into_inner);
    let history = run.history().map(|(score, _)| score.value()).collect();
    let (fun, nfev, nit) = (run.best_score.value(), run.nfev(), run.nit());
    Ok(Outcome { x: run.best, fun, nfev, nit, history, reason })
}
