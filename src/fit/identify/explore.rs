//! The search: rounds of cheap starts, of which the best is polished, until they agree.

use super::plant::Task;
use super::settings::Settings;
use super::start::{Initialiser, Submodel};
use super::state::restart_states;
use super::suspects::first_suspects;
use super::tuning::*;
use super::units::bulk;
use crate::cost::{Cauchy, Cost, Loss, Squared};
use crate::data::{kept, mode, sample_of, without};
use crate::model::System;
use crate::noise::outliers::flag;
use crate::simd::all_finite;
use crate::solve::{Multistart, Point, Progress, Termination, Verdict, multistart};
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub struct Plan {
    pub cost: &'static dyn Cost,
    /// Whether to look past outliers at all.
    pub robust: bool,
    /// The most rounds.
    pub rounds: usize,
    pub seed: u64,
}

/// A local optimum, and the best cost of each generation of the search that led to it.
#[derive(Clone)]
pub struct Optimum {
    pub point: Point,
    pub history: Vec<f64>,
}

impl Plan {
    pub fn new(settings: &Settings, rounds: usize) -> Self {
        Self { cost: settings.cost, robust: settings.is_robust(), rounds, seed: settings.seed }
    }

    /// Takes a solution downhill, past any outliers.
    pub fn descend(
        &self,
        task: &Task,
        bounds: &[(f64, f64)],
        solution: Vec<f64>,
        termination: Termination,
    ) -> Result<Point> {
        let mut solver = task.solver(bounds);
        let mut point = solver.at(solution)?;
        if self.robust {
            solver.descend_robustly(&mut point, termination)?;
        } else {
            solver.descend(&mut point, &Squared, &task.observations.weights, termination)?;
        }
        Ok(point)
    }

    /// Losses by which rivals can be compared. Exact fits all score alike.
    fn losses<'a>(
        &self,
        task: &Task,
        rivals: impl Iterator<Item = &'a Optimum> + Clone,
    ) -> Result<Vec<f64>> {
        let (solver, observations) = (task.solver(&[]), &task.observations);
        let points = rivals.map(|rival| &rival.point);
        let finite = points
            .clone()
            .filter(|point| all_finite(&kept(&point.residuals, &observations.weights)));
        let cauchy = Cauchy::efficient(common_scale(task, finite.map(|point| solver.scale(point))));
        let loss: &dyn Loss = if self.robust { &cauchy } else { &Squared };
        let floor = loss.value(&mut [observations.resolution], None, task.runtime)?;
        let floor = floor * observations.values.len() as f64;
        points.map(|point| Ok(floor + solver.loss(loss, &point.residuals)?)).collect()
    }

    /// The one that fits best.
    pub fn best(&self, task: &Task, mut rivals: Vec<Optimum>) -> Result<Optimum> {
        Ok(rivals.swap_remove(lowest(&self.losses(task, rivals.iter())?)))
    }

    /// What least squares should leave out, by the evidence of one fit.
    pub fn suspects(&self, task: &Task, point: &Point) -> Vec<bool> {
        let scale = if self.robust { SUSPICION * task.solver(&[]).scale(point) } else { f64::MAX };
        flag(&point.residuals, &task.observations.weights, scale)
    }

    /// `known` holds the suspects that a fit of another model found, if there was one.
    pub fn explore(self, task: &Task, known: Option<&[bool]>) -> Result<Optimum> {
        self.explore_from(task, known, self.fit_submodel(task, known)?.as_ref())
    }

    pub fn fit_submodel(
        self,
        task: &Task,
        known: Option<&[bool]>,
    ) -> Result<Option<(Submodel, Optimum)>> {
        let Some(submodel) = Submodel::of(task.system)? else { return Ok(None) };
        let rounds = if task.system.has_nonlinear_dynamics() { self.rounds } else { 1 };
        let fit = Self { rounds, ..self }.explore(&task.for_system(&submodel.model), known)?;
        Ok(Some((submodel, fit)))
    }

    pub fn explore_from(
        self,
        task: &Task,
        known: Option<&[bool]>,
        nested: Option<&(Submodel, Optimum)>,
    ) -> Result<Optimum> {
        let suspects = match (known, nested) {
            (Some(suspects), _) => vec![suspects.to_vec()],
            (None, Some((_, fit))) => vec![self.suspects(task, &fit.point)],
            (None, None) if self.robust => first_suspects(task),
            (None, None) => vec![vec![false; task.observations.values.len()]],
        };
        let doubts_outliers = self.robust && known.is_none();
        let best = multistart(&mut Starts { task, plan: self, nested, suspects, doubts_outliers })?;
        best.filter(|best| all_finite(&kept(&best.point.residuals, &task.observations.weights))).ok_or_else(|| {
            Error::Invalid(
                "no parameters of this model give a finite error on this data: check the units of u and y".into(),
            )
        })
    }
}

/// The scale of the loss by which to compare fits with these scales.
pub fn common_scale(task: &Task, scales: impl Iterator<Item = f64>) -> f64 {
    scales.fold(f64::MAX, f64::min).max(FINEST_SCALE * bulk(&task.observations).gain)
}

pub fn lowest(losses: &[f64]) -> usize {
    (0..losses.len()).min_by(|&a, &b| losses[a].total_cmp(&losses[b])).unwrap_or(0)
}

struct Starts<'a> {
    task: &'a Task<'a>,
    plan: Plan,
    /// The fit of a simpler model, from which the whole one can grow.
    nested: Option<&'a (Submodel, Optimum)>,
    /// Each guess at the outliers gets its own starts.
    suspects: Vec<Vec<bool>>,
    doubts_outliers: bool,
}

impl Starts<'_> {
    /// How many starts of a round grow from the nested fit, and how many are searched for.
    fn counts(&self, round: usize) -> (usize, usize) {
        let (model, is_nested) = (self.task.system, self.nested.is_some());
        let is_recursive = model.has_nonlinear_dynamics();
        let grows = is_nested && (round <= usize::from(is_recursive) || model.has_random_start());
        let searches = if is_nested { SEARCHES * usize::from(!is_recursive) } else { 1 };
        (usize::from(grows), searches * self.suspects.len())
    }

    /// With very many outliers, a fit can settle between them and the regular samples, under a
    /// scale that is wide enough for both. This tries a narrow loss, which may find the bulk.
    fn sharper_than(&self, point: &Point, scale: f64) -> Result<Option<Point>> {
        let (task, weights) = (self.task, &self.task.observations.weights);
        let (mut solver, mut params) = (task.solver(&[]), point.params.clone());
        params[task.system.n_params()] += mode(&mut sample_of(&point.residuals, weights));
        let mut narrow = solver.at(params)?;
        solver.descend(&mut narrow, &Cauchy::efficient(NARROWING * scale), weights, QUICK)?;
        if solver.scale(&narrow) > SHARPER[0] * scale {
            return Ok(None);
        }
        let narrow = self.plan.descend(task, &[], narrow.params, ROUGH)?;
        Ok((solver.scale(&narrow) < SHARPER[1] * scale).then_some(narrow))
    }
}

impl Multistart for Starts<'_> {
    type Optimum = Optimum;

    fn attempt(&mut self, round: usize, best: Option<&Optimum>) -> Result<Vec<Optimum>> {
        let (task, plan, model) = (self.task, self.plan, self.task.system);
        if let Some(best) = best {
            self.suspects = vec![plan.suspects(task, &best.point)];
        }
        let (grown, searched) = self.counts(round);
        let count = grown + searched;
        let unknowns = (model.n_params() + model.n_states()) as f64;
        let nanos = (count * task.observations.values.len()) as f64 * (800.0 + 120.0 * unknowns);
        let mut optima = task.runtime.map(nanos, count, |job| {
            let weights =
                without(&task.observations.weights, &self.suspects[job % self.suspects.len()]);
            let seed = plan
                .seed
                .wrapping_add(((round * count + job) * model.n_signals()) as u64 * 0x9E37_79B9);
            let mut initialiser = Initialiser::new(task, &weights);
            let Some((submodel, fit)) = self.nested.filter(|_| job < grown) else {
                let (solution, history) = initialiser.search(plan.cost, seed)?;
                return Ok(Optimum { point: plan.descend(task, &[], solution, QUICK)?, history });
            };
            // The linear fit of a plant with no linear part only misleads, so zero is tried too.
            let is_blank = round == 1 && model.has_nonlinear_dynamics();
            let start =
                if is_blank { &vec![0.0; fit.point.params.len()] } else { &fit.point.params };
            let point = plan.descend(task, &[], initialiser.grow(submodel, start, seed)?, ROUGH)?;
            Ok(Optimum { point, history: fit.history.clone() })
        })?;
        if searched > 0 {
            let Optimum { point, history } = plan.best(task, optima.split_off(grown))?;
            let point = plan.descend(task, &[], restart_states(task, point)?, ROUGH)?;
            optima.push(Optimum { point, history });
        }
        Ok(optima)
    }

    fn compare(&self, new: &Optimum, best: &Optimum) -> Result<Verdict> {
        let losses = self.plan.losses(self.task, [new, best].into_iter())?;
        Ok(match losses[0] / losses[1] {
            ratio if ratio < 1.0 / (1.0 + SAME_LOSS) => Verdict::Better,
            ratio if ratio <= 1.0 + SAME_LOSS => {
                Verdict::Same { confirms: true, replaces: ratio < 1.0 }
            }
            _ => Verdict::Worse,
        })
    }

    fn is_done(&mut self, best: Option<&mut Optimum>, progress: &mut Progress) -> Result<bool> {
        let (task, Some(Optimum { point, .. })) = (self.task, best) else { return Ok(true) };
        let (spread, scale) = (bulk(&task.observations).gain, task.solver(&[]).scale(point));
        if self.doubts_outliers
            && progress.idle == 0
            && scale >= COMPROMISE_SCALE * spread
            && let Some(sharper) = self.sharper_than(point, scale)?
        {
            (*point, progress.hits) = (sharper, 0);
        }
        let extra = (scale / spread / SCALE_PER_HIT).min(MAX_EXTRA_HITS) as usize;
        let convinces = task.system.has_nonlinear_dynamics() && scale < CONVINCING_SCALE * spread;
        let needed = if convinces { 1 } else { 2 + usize::from(self.nested.is_some()) * extra };
        let next = progress.round + 1;
        Ok(progress.hits >= needed || next >= self.plan.rounds || self.counts(next) == (0, 0))
    }
}
