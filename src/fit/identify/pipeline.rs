//! The default fit, stage by stage: explore in standard units, refit without the outliers, and
//! restate the result in the user's units.

use super::data::{
    Recording, Units, excerpt, input_extents, operating_point, output_bulk, resolution,
};
use super::explore::{Lead, Plan, explore};
use super::report::Refined;
use super::state::{Experience, with_states};
use super::task::Task;
use super::uncertainty::is_excited;
use super::{Fit, Settings, direct};
use crate::cost::Cost;
use crate::fit::refine::{Effort, Point};
use crate::model::gauge::{Affine, Extent};
use crate::model::{Kernel, Model, Node};
use crate::{Result, Runtime};

const ROUNDS: usize = 8;

/// Parameters and an offset in standard units, and what goes with them.
pub struct Found {
    pub fixed: Vec<f64>,
    pub experience: Experience,
    pub history: Vec<f64>,
}

impl Found {
    pub fn new(task: &Task, lead: Lead) -> Result<Self> {
        let fixed = lead.point.params[..=task.model.n_params()].to_vec();
        Ok(Self { fixed, experience: Experience::of(task, &lead.point)?, history: lead.history })
    }

    /// Carries the fit over to other data.
    fn onto(&self, task: &Task, plan: Plan) -> Result<Lead> {
        let solution = with_states(task, &self.fixed, &self.experience)?;
        Ok(Lead { point: plan.polish(task, &[], solution)?, history: self.history.clone() })
    }
}

/// `found`, if given, takes the place of the global stage.
pub fn fit(
    model: &Model,
    data: &[Recording],
    settings: &Settings,
    found: Option<&Found>,
    runtime: &Runtime,
) -> Result<Fit> {
    let (extents, bulk) = (input_extents(data), output_bulk(data));
    let units = Units::standard(model, &extents, bulk);
    let standard = units.apply(data);
    let task = Task::new(model, &standard, resolution(bulk) / units.output.gain, runtime);
    let plan = settings.plan(ROUNDS);
    let samples = task.measured.len();
    let budget = 2048.max(40 * model.n_params()).max(8 * model.last().known_from).max(samples / 64);
    let mut lead = match (found, excerpt(&standard, budget)) {
        (Some(found), _) => found.onto(&task, plan)?,
        (None, None) => explore(&task, plan, None)?,
        (None, Some(part)) => {
            let part = Task::new(model, &part, task.resolution, runtime);
            let found = Found::new(&part, explore(&part, plan, None)?)?;
            runtime.report(0.3);
            found.onto(&task, plan)?
        }
    };
    if settings.search.is_some() && settings.bounds.is_none() {
        lead = against_direct_search(&task, settings, &[], lead.point.params)?;
    }
    runtime.report(if found.is_some() { 0.9 } else { 0.6 });
    let outliers = finish(&task, settings, &[], &mut lead.point)?;
    runtime.report(0.95);

    let solution = lead.point.params;
    let seen = task.refiner(&[]).problem.extents(&solution, 0..model.n_signals())?;
    let to_measured = Affine { shift: units.output.of(solution[model.n_params()]), ..units.output };
    let level = operating_point(&seen[model.last().signal].after(to_measured));
    let restated = |rest: &[f64]| {
        let about_rest =
            |(unit, rest): (&Affine, &f64)| Affine { shift: unit.shift - rest, ..*unit };
        let inputs: Vec<Affine> = units.inputs.iter().zip(rest).map(about_rest).collect();
        let (mut solution, mut seen) = (solution.clone(), seen.clone());
        (model.restate(&mut solution, &mut seen, &inputs, units.output, level), solution, seen)
    };
    let mut rest: Vec<f64> = extents.iter().map(operating_point).collect();
    if !has_seen_rest(model, &restated(&rest).2) {
        rest = units.inputs.iter().map(|unit| unit.shift).collect();
    }
    let (constraints, solution, extents) = restated(&rest);
    let cost_unit = units.output.gain.powi(if settings.cost == Cost::Squared { 2 } else { 1 });
    let history = lead.history.iter().map(|cost| cost * cost_unit).collect();
    let mut refined = Refined { solution, outliers, constraints, extents, history };

    let (has_state, is_excited) = (task.has_state, is_excited(&task)?);
    drop(task);
    drop(standard);
    let own = Units::about(&rest).apply(data);
    let task = Task::with_state(model, &own, resolution(bulk), runtime, has_state);
    if let Some(bounds) = &settings.bounds
        && (settings.search.is_some() || !is_within(&refined.solution, bounds))
    {
        refined = within_bounds(&task, settings, bounds, refined.solution, level)?;
    }
    Ok(Fit {
        input_offsets: rest,
        is_excited,
        ..Fit::of_refinement(&task, data, refined, settings)?
    })
}

/// Whether each nonlinearity was fitted near zero. An input may touch zero while a slow signal
/// behind it never does, and a simulation from rest would then start on an extrapolation.
fn has_seen_rest(model: &Model, extents: &[Extent]) -> bool {
    let is_linear = |node: &&Node| matches!(node.kernel, Kernel::Linear(_) | Kernel::AllPole(_));
    model.nodes.iter().filter(|node| !is_linear(node)).flat_map(Node::feeds).all(|tap| {
        let Extent { low, high, .. } = extents[tap.signal];
        low.max(-high) <= 0.25 * (high - low)
    })
}

fn finish(
    task: &Task,
    settings: &Settings,
    bounds: &[(f64, f64)],
    point: &mut Point,
) -> Result<Vec<bool>> {
    // The other costs have corners, and a thirtieth of a standard error is near enough.
    let statistical = (1e-3 / task.measured.len() as f64).min(1e-6);
    let tolerance = if settings.cost == Cost::Squared { 1e-9 } else { statistical };
    task.refiner(bounds).finish(
        point,
        settings.cost,
        settings.reject_outliers,
        Effort { steps: 100, tolerance },
    )
}

pub fn is_within(params: &[f64], bounds: &[(f64, f64)]) -> bool {
    params.iter().zip(bounds).all(|(p, (low, high))| low <= p && p <= high)
}

/// Whichever of a solution and a search over the model's own parameters leads to the better fit.
fn against_direct_search(
    task: &Task,
    settings: &Settings,
    bounds: &[(f64, f64)],
    solution: Vec<f64>,
) -> Result<Lead> {
    let plan = settings.plan(0);
    let mut searched = direct::search(task.model, task.data, settings, task.runtime)?;
    searched.x.resize(solution.len(), 0.0);
    let polished = |solution| {
        Ok(Lead { point: plan.polish(task, bounds, solution)?, history: searched.history.clone() })
    };
    Ok(plan.best(task, vec![polished(solution)?, polished(searched.x.clone())?]))
}

/// Refits in the user's units, where the bounds are, from a solution that may lie outside them.
fn within_bounds(
    task: &Task,
    settings: &Settings,
    bounds: &[(f64, f64)],
    solution: Vec<f64>,
    level: f64,
) -> Result<Refined> {
    let (model, count) = (task.model, task.model.n_params());
    let mut bounds = bounds.to_vec();
    bounds.extend(model.has_free_level().then_some((level, level)));
    let Lead { mut point, history } = if bounds.iter().all(|(low, high)| (high - low).is_finite()) {
        against_direct_search(task, settings, &bounds, solution)?
    } else {
        Lead { point: settings.plan(0).polish(task, &bounds, solution)?, history: Vec::new() }
    };
    let outliers = finish(task, settings, &bounds, &mut point)?;
    let extents: Vec<Extent> =
        task.refiner(&[]).problem.extents(&point.params, 0..model.n_signals())?;
    let mut refined =
        Refined { solution: point.params, outliers, constraints: Vec::new(), extents, history };

    // The bounds come before the rule for redundant gains and constants.
    let (mut solution, mut extents) = (refined.solution.clone(), refined.extents.clone());
    let same = vec![Affine::IDENTITY; model.inputs];
    let constraints = model.restate(&mut solution, &mut extents, &same, Affine::IDENTITY, level);
    if is_within(&solution, &bounds) {
        refined = Refined { solution, extents, constraints, ..refined };
    }
    let at_bound =
        |&p: &usize| refined.solution[p] <= bounds[p].0 || refined.solution[p] >= bounds[p].1;
    let held = (0..bounds.len())
        .filter(at_bound)
        .map(|p| (0..=count).map(|q| f64::from(p == q)).collect());
    let held: Vec<Vec<f64>> = held.filter(|row| !refined.constraints.contains(row)).collect();
    refined.constraints.extend(held);
    Ok(refined)
}
