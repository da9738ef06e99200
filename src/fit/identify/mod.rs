//! System identification from recordings with outliers.

mod data;
mod direct;
mod explore;
mod plant;
mod report;
mod select;
mod start;
mod state;
mod structure;
mod suspects;

pub use data::Recording;
pub use report::Fit;
pub use select::{Ranked, choose};
pub use state::{Experience, simulate};

use self::data::{Units, excerpt, input_extents, operating_point, output_bulk};
use self::explore::{Lead, Plan, explore};
use self::plant::Task;
use super::refine::{Effort, Point};
use crate::cost::Cost;
use crate::model::Model;
use crate::model::gauge::Affine;
use crate::search::Method;
use crate::{Result, Runtime, ensure};

/// The most samples in all recordings together.
pub const MAX_SAMPLES: usize = 100_000_000;
/// The most parameters of a model that is refined, as a step takes their cube.
pub const MAX_REFINED_PARAMS: usize = 1024;

#[derive(Clone, Debug)]
pub struct Settings {
    pub cost: Cost,
    /// A search over the model's own parameters, to run beside the default one.
    pub search: Option<Method>,
    pub bounds: Option<Vec<(f64, f64)>>,
    pub reject_outliers: bool,
    pub seed: u64,
}

impl Settings {
    fn plan(&self, rounds: usize) -> Plan {
        let robust = self.reject_outliers || self.cost != Cost::Squared;
        Plan { cost: self.cost, robust, rounds, seed: self.seed }
    }

    fn search_directly(
        &self,
        model: &Model,
        data: &[Recording],
        runtime: &Runtime,
    ) -> Result<crate::search::Outcome> {
        let method = (&self.search.unwrap_or_default(), self.seed);
        direct::search(model, data, method, self.cost, self.bounds.as_deref(), runtime)
    }
}

/// Returns the number of measured samples.
fn check(data: &[Recording], fewest: usize) -> Result<usize> {
    let samples: usize = data.iter().map(Recording::len).sum();
    ensure!(samples <= MAX_SAMPLES, "y has {samples} samples, and the limit is {MAX_SAMPLES}");
    let measured = data.iter().map(Recording::measured).sum();
    ensure!(
        measured >= fewest,
        "y has {measured} measured samples, and this fit needs at least {fewest}"
    );
    Ok(measured)
}

/// The search alone, on the data as it is: no rescaling, flagging, offset or initial state.
pub fn search_only(
    model: &Model,
    data: &[Recording],
    settings: &Settings,
    runtime: &Runtime,
) -> Result<Fit> {
    check(data, 1)?;
    Fit::of_search(model, data, settings.search_directly(model, data, runtime)?, runtime)
}

/// Searches, sheds the outliers, and refines without them.
pub fn identify(
    model: &Model,
    data: &[Recording],
    settings: &Settings,
    runtime: &Runtime,
) -> Result<Fit> {
    identify_from(model, data, settings, None, runtime)
}

/// [`identify`], where `hint` is a solution in standard units that competes with those it finds.
fn identify_from(
    model: &Model,
    data: &[Recording],
    settings: &Settings,
    hint: Option<&[f64]>,
    runtime: &Runtime,
) -> Result<Fit> {
    let count = model.n_params();
    ensure!(
        count <= MAX_REFINED_PARAMS,
        "the model has {count} parameters, and the limit for refinement is {MAX_REFINED_PARAMS}"
    );
    let samples = check(data, count + 1)?;
    let (extents, bulk) = (input_extents(data), output_bulk(data));
    let rest: Vec<f64> = extents.iter().map(operating_point).collect();
    let units = Units::standard(model, &extents, bulk);
    let standard = units.apply(data);
    let resolution = resolution(bulk);
    let task = Task::new(model, &standard, resolution / units.output.gain, runtime);
    let plan = settings.plan(explore::knob("ROUNDS", 8.0) as usize);
    let cost_unit = units.output.gain.powi(if settings.cost == Cost::Squared { 2 } else { 1 });
    let mut lead = lead_on_all(&task, plan, hint)?;
    lead.history.iter_mut().for_each(|cost| *cost *= cost_unit);
    runtime.report(0.9);

    let tolerance =
        if settings.cost == Cost::Squared { 1e-9 } else { (1e-3 / samples as f64).min(1e-6) };
    let effort = Effort { steps: 100, tolerance };
    let own = Units::about(&rest).apply(data);
    let user = Task::with_state(model, &own, resolution, runtime, task.has_state);
    let mut refiner = task.refiner(&[]);
    if settings.search.is_some() && settings.bounds.is_none() {
        let found = settings.search_directly(model, &standard, runtime)?;
        lead.point = better(&task, &[], plan, lead.point.params, &found.x)?;
        lead.history = found.history.iter().map(|cost| cost * cost_unit).collect();
    }
    let mut outliers =
        refiner.finish(&mut lead.point, settings.cost, settings.reject_outliers, effort)?;

    let mut solution = lead.point.params;
    let mut extents = refiner.problem.extents(&solution, 0..model.n_signals())?;
    let level = {
        let seen = extents[model.last().signal];
        let place = |value: f64| units.output.of(value + solution[count]);
        operating_point(&crate::model::gauge::Extent {
            mean: place(seen.mean),
            low: place(seen.low),
            high: place(seen.high),
            ..seen
        })
    };
    let inputs = units
        .inputs
        .iter()
        .zip(&rest)
        .map(|(unit, rest)| Affine { shift: unit.shift - rest, ..*unit });
    let mut constraints = model.restate(
        &mut solution,
        &mut extents,
        &inputs.collect::<Vec<_>>(),
        units.output,
        level,
    );

    if let Some(bounds) = &settings.bounds {
        let is_within = |params: &[f64]| {
            params.iter().zip(bounds).all(|(p, (low, high))| low <= p && p <= high)
        };
        if settings.search.is_some() || !is_within(&solution) {
            let found = settings.search_directly(model, &own, runtime)?;
            let mut bounds = bounds.clone();
            bounds.extend(model.has_free_level().then_some((level, level)));
            let mut point = better(&user, &bounds, plan, solution, &found.x)?;
            let mut refiner = user.refiner(&bounds);
            outliers =
                refiner.finish(&mut point, settings.cost, settings.reject_outliers, effort)?;
            (solution, lead.history) = (point.params, found.history);
            extents = refiner.problem.extents(&solution, 0..model.n_signals())?;
            // The bounds come before the rule for redundant gains and constants.
            let (mut ruled, mut moved) = (solution.clone(), extents.clone());
            constraints = model.restate(
                &mut ruled,
                &mut moved,
                &vec![Affine::IDENTITY; model.inputs],
                Affine::IDENTITY,
                level,
            );
            if is_within(&ruled) {
                (solution, extents) = (ruled, moved);
            } else {
                let held = (0..bounds.len())
                    .filter(|&p| solution[p] <= bounds[p].0 || solution[p] >= bounds[p].1);
                constraints =
                    held.map(|p| (0..=count).map(|q| f64::from(p == q)).collect()).collect();
            }
        }
    }
    let refined =
        report::Refined { solution, outliers, constraints, extents, history: lead.history, rest };
    Fit::of_refinement(&user, data, refined, settings)
}

/// The size of a residual that is rounding, not noise, given the outputs' centre and spread.
fn resolution((centre, spread): (f64, f64)) -> f64 {
    1e-7 * spread + 4.0 * f64::EPSILON * centre.abs()
}

/// The samples that the global stage needs: enough for the model, and a share of a long record.
fn excerpt_budget(model: &Model, samples: usize) -> usize {
    2048.max(40 * model.n_params()).max(8 * model.last().known_from).max(samples / 64)
}

/// Explores an excerpt of a long record, and carries the result over to all of it.
fn lead_on_all(task: &Task, plan: Plan, hint: Option<&[f64]>) -> Result<Lead> {
    let model = task.model;
    let part = excerpt(task.data, excerpt_budget(model, task.measured.len()));
    let mut leads = Vec::new();
    let on_excerpt =
        part.as_ref().map(|part| Task::new(model, part, task.resolution, task.runtime));
    let explored = on_excerpt.as_ref().unwrap_or(task);
    let found = explore(explored, plan, None)?;
    if part.is_none() && hint.is_none() {
        return Ok(found);
    }
    let experience = Experience::of(explored, &found.point)?;
    for start in [Some(&found.point.params[..]), hint].into_iter().flatten() {
        let solution = state::with_states(task, &start[..=model.n_params()], &experience)?;
        leads.push(Lead { point: plan.polish(task, &[], solution)?, history: found.history.clone() });
    }
    Ok(plan.best(task, leads))
}

/// Whichever of a solution and some parameters from a direct search leads to the better fit.
fn better(task: &Task, bounds: &[(f64, f64)], plan: Plan, solution: Vec<f64>, params: &[f64]) -> Result<Point> {
    let mut from_rest = params.to_vec();
    from_rest.resize(solution.len(), 0.0);
    let polished = |solution| Ok(Lead { point: plan.polish(task, bounds, solution)?, history: Vec::new() });
    Ok(plan.best(task, vec![polished(solution)?, polished(from_rest)?]).point)
}
