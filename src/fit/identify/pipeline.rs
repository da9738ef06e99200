//! The default fit, stage by stage: search in standard units, refit without the outliers, and
//! restate the result in the user's units.

use super::disturbed::{Explained, Verdict, settle_offset};
use super::explore::{Optimum, Plan};
use super::plant::Task;
use super::report::{Fit, Refined};
use super::settings::{Initial, Settings};
use super::state::{SignalSummary, with_states};
use super::suspects::first_suspects;
use super::tuning::*;
use super::uncertainty::is_excited;
use super::units::{Survey, Units, is_near_zero, operating_point};
use crate::data::{Affine, Extent, Recording, excerpt};
use crate::model::{Model, Node, System};
use crate::solve::is_within;
use crate::{Result, Runtime, ensure, require_memory};

/// The most parameters of a model that is refined, as a step takes their cube.
const MAX_PARAMS: usize = 1024;

/// What a fit on a part of the data, in standard units, hands on to the whole.
#[derive(Clone)]
pub struct WarmStart {
    /// The parameters and the offset.
    pub fixed: Vec<f64>,
    pub summary: SignalSummary,
    pub history: Vec<f64>,
}

impl WarmStart {
    pub fn new(task: &Task, Optimum { point, history }: Optimum) -> Result<Self> {
        let fixed = point.params[..=task.system.n_params()].to_vec();
        Ok(Self { fixed, summary: SignalSummary::of(task, &point)?, history })
    }

    fn onto(&self, task: &Task, plan: Plan) -> Result<Optimum> {
        let point =
            plan.descend(task, &[], with_states(task, &self.fixed, &self.summary)?, ROUGH)?;
        Ok(Optimum { point, history: self.history.clone() })
    }
}

/// Searches, descends past the outliers, and refits without them.
pub fn identify(
    model: &Model,
    data: &[Recording],
    settings: &Settings,
    runtime: &Runtime,
) -> Result<Fit> {
    let count = model.n_params();
    ensure!(
        count <= MAX_PARAMS,
        "the model has {count} parameters, and the limit for refinement is {MAX_PARAMS}"
    );
    settings.check(data, count + 1)?;
    require_room(data)?;
    let survey = Survey::of(data, runtime)?;
    let fit_from = |survey: &Survey| fit(model, data, survey, settings, Start::Search, runtime);
    match steady_survey(&survey, data, settings)?
        .filter(|_| model.is_linear() || settings.initial == Initial::Steady)
    {
        None => fit_from(&survey),
        Some(steady) if settings.initial == Initial::Steady => fit_from(&steady),
        Some(steady) => {
            let (steady, free) = (fit_from(&steady)?, fit_from(&survey)?);
            Ok(if rejects_steady(&free, &steady, model.n_states() * data.len()) {
                free
            } else {
                steady
            })
        }
    }
}

/// The survey for a steady start, if the settings allow one and the inputs begin with a baseline.
pub fn steady_survey(
    survey: &Survey,
    data: &[Recording],
    settings: &Settings,
) -> Result<Option<Survey>> {
    if settings.initial != Initial::Steady {
        return Ok(survey.steady(data, BASELINE).filter(|_| settings.initial == Initial::Auto));
    }
    let steady = survey.steady(data, 1);
    ensure!(steady.is_some(), "initial=\"steady\" needs all recordings to begin at the same input");
    Ok(steady)
}

/// Whether a `free` start explains more than so many `states` would by chance.
pub fn rejects_steady(free: &Fit, steady: &Fit, states: usize) -> bool {
    free.lead_over(steady) > STEADY_PRICE[0] + STEADY_PRICE[1] * states as f64
}

/// Where a fit starts from.
#[derive(Clone, Copy)]
pub enum Start<'a> {
    Search,
    /// A fit on a part of the data, under white noise or under a disturbance.
    White(&'a WarmStart),
    Disturbed(&'a WarmStart),
}

/// A fit holds a copy of the data, and about a dozen numbers for each sample.
pub fn require_room(data: &[Recording]) -> Result<()> {
    require_memory(data.iter().map(|recording| recording.inputs.len() + 14 * recording.len).sum())
}

pub fn fit(
    model: &Model,
    data: &[Recording],
    survey: &Survey,
    settings: &Settings,
    start: Start,
    runtime: &Runtime,
) -> Result<Fit> {
    let (units, plan) = (survey.standard_units(model), Plan::new(settings, ROUNDS));
    let standard = units.apply(data, runtime)?;
    let task = survey.task(model, &standard, units.output.gain, runtime);
    runtime.check()?;
    let budget = excerpt_samples(task.observations.samples(), model.n_params(), model.lead_in());
    let mut best = if let Start::White(warm) = start {
        warm.onto(&task, plan)?
    } else if let Start::Disturbed(warm) = start {
        let point = task.solver(&[]).at(with_states(&task, &warm.fixed, &warm.summary)?)?;
        Optimum { point, history: warm.history.clone() }
    } else if let Some(part) = excerpt(&standard, budget) {
        let part = survey.task(model, &part, units.output.gain, runtime);
        let warm = WarmStart::new(&part, plan.explore(&part, None)?)?;
        runtime.report(0.3);
        warm.onto(&task, plan)?
    } else {
        plan.explore(&task, None)?
    };
    if settings.search.is_some() && settings.bounds.is_none() {
        best = against_published_search(&task, settings, &[], best.point.params)?;
    }
    runtime.report(if matches!(start, Start::Search) { 0.6 } else { 0.9 });
    let (mut refined, verdict) = if matches!(start, Start::Disturbed(_)) {
        let spikes = first_suspects(&task).pop().expect("there is a guess");
        let verdict = Verdict::of(&task, settings, &best.point.params, &spikes, true)?;
        (Refined::unfitted(best), verdict)
    } else {
        let refined = refit(&task, settings, &[], best)?;
        let verdict = Verdict::of(&task, settings, &refined.solution, &refined.outliers, false)?;
        (refined, verdict)
    };
    let used = verdict.as_ref().filter(|verdict| verdict.is_used).map(|verdict| &verdict.explained);
    if let Some(Explained { solution, disturbance, .. }) = used {
        let under = task.under(disturbance.clone());
        let best =
            Optimum { point: under.solver(&[]).at(solution.clone())?, history: refined.history };
        refined = refit(&under, settings, &[], best)?;
        if disturbance.arma.integrated {
            settle_offset(&task, &mut refined.solution, &refined.outliers)?;
        }
    }
    runtime.report(0.95);

    let to_measured =
        Affine { shift: units.output.of(refined.solution[model.n_params()]), ..units.output };
    let level = operating_point(&refined.extents[model.last().signal].after(to_measured));
    let restated = |rest: &[f64]| {
        let about_rest =
            |(unit, rest): (&Affine, &f64)| Affine { shift: unit.shift - rest, ..*unit };
        let inputs = Vec::from_iter(units.inputs.iter().zip(rest).map(about_rest));
        let (mut solution, mut seen) = (refined.solution.clone(), refined.extents.clone());
        (model.restate(&mut solution, &mut seen, &inputs, units.output, level), solution, seen)
    };
    let mut rest = Vec::from_iter(survey.inputs.iter().map(operating_point));
    if survey.baseline.is_some() || !has_seen_rest(model, &restated(&rest).2) {
        rest = units.inputs.iter().map(|unit| unit.shift).collect();
    }
    (refined.constraints, refined.solution, refined.extents) = restated(&rest);
    let cost_unit = units.output.gain.powi(settings.cost.degree());
    refined.history.iter_mut().for_each(|cost| *cost *= cost_unit);

    let (has_state, is_excited) = (task.has_state, is_excited(&task)?);
    drop(task);
    drop(standard);
    let own = Units::about(&rest).apply(data, runtime)?;
    let mut task = Task::new(model, &own, Some(has_state), survey.resolution, runtime)
        .with(used.map(|used| used.disturbance.clone()));
    task.observations.step = survey.step;
    if let Some(bounds) = &settings.bounds
        && (settings.search.is_some() || !is_within(&refined.solution, bounds))
    {
        refined = within_bounds(&task, settings, bounds, refined.solution, level)?;
    }
    let fit = refined.report(&task, data, settings)?;
    let noise = verdict
        .as_ref()
        .map_or(fit.noise.clone(), |verdict| Some(verdict.found(units.output.gain)));
    let is_steady = survey.baseline.is_some();
    Ok(Fit { input_offsets: rest, is_excited, is_steady, noise, verdict, ..fit })
}

/// Whether each nonlinearity was fitted near zero. An input may touch zero while a slow signal
/// behind it never does, and a simulation from rest would then start on an extrapolation.
fn has_seen_rest(model: &Model, extents: &[Extent]) -> bool {
    let nonlinear = model.nodes.iter().filter(|node| !node.kernel.is_linear());
    nonlinear.flat_map(Node::feeds).all(|tap| is_near_zero(&extents[tap.signal], SEEN_ZERO))
}

fn refit(
    task: &Task,
    settings: &Settings,
    bounds: &[(f64, f64)],
    best: Optimum,
) -> Result<Refined> {
    let (Optimum { mut point, history }, Settings { cost, reject_outliers, .. }) = (best, settings);
    let termination = last_descent(cost.is_smooth(), task.observations.samples());
    let outliers = task.solver(bounds).refit(&mut point, *cost, *reject_outliers, termination)?;
    let extents = task.extents(&point.params)?;
    Ok(Refined { solution: point.params, outliers, constraints: Vec::new(), extents, history })
}

/// Whichever of a solution and a search over the model's own parameters leads to the better fit.
fn against_published_search(
    task: &Task,
    settings: &Settings,
    bounds: &[(f64, f64)],
    solution: Vec<f64>,
) -> Result<Optimum> {
    let (plan, mut searched) =
        (Plan::new(settings, 0), settings.search(task.system, task.recordings, task.runtime)?);
    searched.x.resize(solution.len(), 0.0);
    let polished = |solution| {
        Ok(Optimum {
            point: plan.descend(task, bounds, solution, ROUGH)?,
            history: searched.history.clone(),
        })
    };
    plan.best(
        task,
        [solution, searched.x.clone()].into_iter().map(polished).collect::<Result<_>>()?,
    )
}

/// Refits in the user's units, where the bounds are, from a solution that may lie outside them.
fn within_bounds(
    task: &Task,
    settings: &Settings,
    bounds: &[(f64, f64)],
    solution: Vec<f64>,
    level: f64,
) -> Result<Refined> {
    let (model, mut bounds) = (task.system, bounds.to_vec());
    bounds.extend(model.has_free_level().then_some((level, level)));
    let best = if bounds.iter().all(|(low, high)| (high - low).is_finite()) {
        against_published_search(task, settings, &bounds, solution)?
    } else {
        Optimum {
            point: Plan::new(settings, 0).descend(task, &bounds, solution, ROUGH)?,
            history: Vec::new(),
        }
    };
    let mut refined = refit(task, settings, &bounds, best)?;

    // The bounds come before the rule for redundant gains and constants.
    let (mut solution, mut extents) = (refined.solution.clone(), refined.extents.clone());
    let same = vec![Affine::IDENTITY; model.inputs];
    let constraints = model.restate(&mut solution, &mut extents, &same, Affine::IDENTITY, level);
    if is_within(&solution, &bounds) {
        refined = Refined { solution, extents, constraints, ..refined };
    }
    for (p, (&value, &(low, high))) in refined.solution.iter().zip(&bounds).enumerate() {
        let held = Vec::from_iter((0..=model.n_params()).map(|q| f64::from(p == q)));
        if (value <= low || value >= high) && !refined.constraints.contains(&held) {
            refined.constraints.push(held);
        }
    }
    Ok(refined)
}
