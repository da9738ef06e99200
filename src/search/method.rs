//! The plain entries for fits, and the choice among the searches over reals.

use super::algorithm::{Convergence, Search, Tolerance};
use super::de::{AdaptiveDe, ClassicDe, DeSettings, Strategy};
use super::driver::{Outcome, SharedRun, finish};
use super::ga::{Ga, GaSettings, Layout, RealGa};
use super::objective::{Batch, Objective};
use super::run::Run;
use super::score::Score;
use super::space::Space;
use super::stop::Stop;
use crate::{Result, Runtime, ensure};

/// The budget for each free variable of a run that states none.
const EVALS_PER_VARIABLE: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    De(DeSettings),
    Ga(GaSettings),
}

impl Default for Method {
    /// The adaptive DE, with a population that suits the budget.
    fn default() -> Self {
        Self::De(DeSettings::default())
    }
}

impl Method {
    /// The adaptive DE, for `population * (generations + 1)` evaluations.
    pub fn adaptive(population: usize, generations: usize) -> Self {
        let (population, generations) = (Some(population), Some(generations));
        Self::De(DeSettings { strategy: Strategy::Adaptive, population, generations })
    }

    pub fn generations(&self) -> Option<usize> {
        match self {
            Self::De(settings) => settings.generations,
            Self::Ga(settings) => settings.generations,
        }
    }
}

/// Minimises `objective` within `bounds`.
///
/// The rows of `starts`, clamped to the bounds, join the first population as far as it has room.
/// If the method has a number of generations, exactly that many run, whatever `stop` says.
pub fn minimize(
    method: &Method,
    bounds: &[(f64, f64)],
    starts: &[f64],
    stop: Stop,
    seed: u64,
    objective: &mut dyn Objective<f64>,
    runtime: &Runtime,
) -> Result<Outcome> {
    let space = Space::new(bounds, &[])?;
    let mut stop = stop.or_exactly(method.generations());
    if stop.generations.is_none() {
        stop.max_evals.get_or_insert(EVALS_PER_VARIABLE * space.freedom());
    }
    let search = RealSearch::new(method, space, starts, stop.max_evals, seed)?;
    finish(Run::new(search, stop), objective, runtime)
}

/// [`minimize`] over bit strings, which the objective reads through `layout`.
pub fn minimize_bits(
    settings: &GaSettings,
    layout: &Layout,
    starts: &[u64],
    stop: Stop,
    seed: u64,
    objective: &mut dyn Objective<u64>,
    runtime: &Runtime,
) -> Result<Outcome<u64>> {
    let mut stop = stop.or_exactly(settings.generations);
    if stop.generations.is_none() {
        stop.max_evals.get_or_insert(EVALS_PER_VARIABLE * layout.substrings());
    }
    finish(Run::new(Ga::new(settings, layout.clone(), starts, seed)?, stop), objective, runtime)
}

/// A run of any search.
pub enum AnyRun {
    Reals(SharedRun<RealSearch>),
    Bits(SharedRun<Ga>),
}

/// Any search whose candidates are reals.
#[derive(Clone)]
pub enum RealSearch {
    Adaptive(AdaptiveDe),
    Classic(ClassicDe),
    Ga(RealGa),
}

impl RealSearch {
    /// The adaptive DE plans for `budget` evaluations, unless it has a number of generations.
    pub fn new(
        method: &Method,
        space: Space,
        starts: &[f64],
        budget: Option<usize>,
        seed: u64,
    ) -> Result<Self> {
        ensure!(starts.len().is_multiple_of(space.width()), "a start has the wrong length");
        Ok(match method {
            Method::De(DeSettings { strategy: Strategy::Adaptive, population, generations }) => {
                let budget = budget.filter(|_| generations.is_none());
                Self::Adaptive(AdaptiveDe::new(*population, budget, space, starts, seed)?)
            }
            Method::De(DeSettings { strategy: Strategy::Classic(rule), population, .. }) => {
                Self::Classic(ClassicDe::new(*rule, *population, space, starts, seed)?)
            }
            Method::Ga(settings) => Self::Ga(RealGa::new(settings, space, starts, seed)?),
        })
    }
}

macro_rules! on_each {
    ($any:expr, $search:ident => $body:expr) => {
        match $any {
            RealSearch::Adaptive($search) => $body,
            RealSearch::Classic($search) => $body,
            RealSearch::Ga($search) => $body,
        }
    };
}

impl Search for RealSearch {
    type Gene = f64;

    fn batch(&self) -> Batch<'_, f64> {
        on_each!(self, search => search.batch())
    }

    fn tell(&mut self, scores: &[Score]) -> bool {
        on_each!(self, search => search.tell(scores))
    }

    fn breed(&mut self) {
        on_each!(self, search => search.breed())
    }

    fn restart(&mut self) {
        on_each!(self, search => search.restart())
    }

    fn population(&self) -> (Vec<f64>, Vec<Score>) {
        on_each!(self, search => search.population())
    }

    fn convergence(&self, test: &Tolerance) -> Convergence {
        on_each!(self, search => search.convergence(test))
    }

    fn is_consistent(&self, is_waiting: bool) -> bool {
        on_each!(self, search => search.is_consistent(is_waiting))
    }

    fn footprint(&self) -> usize {
        on_each!(self, search => search.footprint())
    }
}
