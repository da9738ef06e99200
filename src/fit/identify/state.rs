//! The initial state that explains a recording's first outputs, for parameters that are known.

use super::plant::{Plant, Task};
use super::start::guess_state;
use super::tuning::*;
use super::units::Survey;
use crate::cost::{Cauchy, Squared};
use crate::data::{Extent, Recording};
use crate::linalg::{NormalEquations, difference};
use crate::model::{Model, System};
use crate::noise::THRESHOLD;
use crate::simd::all_finite;
use crate::solve::{FreeRun, Point, Problem, Solver};
use crate::{Error, Result, Runtime, ensure, require_memory};

/// What a fit has seen of its signals, by which it judges a new recording's first samples.
#[derive(Clone, Debug)]
pub struct SignalSummary {
    /// The scale of the regular residuals.
    pub noise: f64,
    /// The least and greatest value of each signal.
    pub ranges: Vec<(f64, f64)>,
}

impl SignalSummary {
    pub(super) fn new(noise: f64, extents: &[Extent]) -> Self {
        let noise = if noise < 1e300 { noise.max(1e-300) } else { 1e300 };
        Self { noise, ranges: extents.iter().map(|extent| (extent.low, extent.high)).collect() }
    }

    pub(super) fn of(task: &Task, point: &Point) -> Result<Self> {
        Ok(Self::new(task.solver(&[]).scale(point), &task.extents(&point.params)?))
    }

    /// What `params` show on `data`, simulated from rest with no offset.
    pub fn from_rest(
        model: &Model,
        params: &[f64],
        data: &[Recording],
        runtime: &Runtime,
    ) -> Result<Self> {
        model.check(params)?;
        require_memory(6 * data.iter().map(|recording| recording.len).sum::<usize>())?;
        let task =
            Task::new(model, data, Some(false), Survey::of(data, runtime)?.resolution, runtime);
        Self::of(&task, &task.solver(&[]).at([params, &[0.0]].concat())?)
    }

    /// Whether the model's output, less the offset, could be anywhere near `value`.
    pub(super) fn is_plausible(&self, value: f64) -> bool {
        let (low, high) = self.ranges[self.ranges.len() - 1];
        let margin = PLAUSIBLE * (high - low) + THRESHOLD * self.noise;
        low - margin <= value && value <= high + margin
    }
}

/// A plant whose only unknowns are its initial state.
struct InitialState<'a> {
    plant: Plant<'a>,
    /// The parameters and the offset.
    fixed: &'a [f64],
}

impl Problem for InitialState<'_> {
    fn residuals(&mut self, state: &[f64]) -> Result<Vec<f64>> {
        self.plant.0.residuals(&[self.fixed, state].concat())
    }

    fn normal(
        &mut self,
        state: &[f64],
        residuals: &[f64],
        weights: &[f64],
    ) -> Result<NormalEquations> {
        self.plant.0.normal(&[self.fixed, state].concat(), residuals, weights)
    }
}

impl InitialState<'_> {
    /// The likeliest first: the measured outputs, the settled state, and a ladder of levels.
    fn guesses(&mut self, summary: &SignalSummary) -> Result<Vec<Vec<f64>>> {
        let (task, fixed) = (self.plant.0.experiment, self.fixed);
        let (model, last) = (task.system, task.system.last());
        let at_level = |share: f64| {
            let level = |(low, high): (f64, f64)| low * (1.0 - share) + high * share;
            let states = model
                .nodes
                .iter()
                .map(|node| vec![level(summary.ranges[node.signal]); node.order()]);
            Vec::from_iter(states.flatten())
        };
        let mut settled = [fixed, &at_level(0.5)].concat();
        for node in model.nodes.iter().filter(|node| node.is_denominator()) {
            guess_state(&mut self.plant, node, &mut settled)?;
        }
        let settled = settled.split_off(fixed.len());
        let (mut measured, mut latest) = (settled.clone(), None);
        let mut outputs = task.observations.values.iter().skip(last.known_from);
        for value in &mut measured[last.states.clone()] {
            let output = outputs.next().map(|y| y - fixed[model.n_params()]);
            latest = output.filter(|&y| summary.is_plausible(y)).or(latest);
            *value = latest.unwrap_or(*value);
        }
        let mut guesses = vec![measured, settled];
        guesses.dedup();
        guesses.extend(
            (0..STATE_LEVELS).map(|level| at_level((level as f64 + 0.5) / STATE_LEVELS as f64)),
        );
        Ok(guesses)
    }
}

fn initial_state(
    model: &Model,
    fixed: &[f64],
    head: Recording,
    summary: &SignalSummary,
    runtime: &Runtime,
) -> Result<Vec<f64>> {
    if model.n_states() == 0 {
        return Ok(Vec::new());
    }
    let (samples, data) = (head.len, [head]);
    let task = Task::new(model, &data, Some(true), summary.noise, runtime);
    let problem =
        InitialState { plant: Plant(FreeRun::new(&task, 0..0, false, 0..model.n_states())), fixed };
    let mut solver = Solver { problem, observations: &task.observations, bounds: &[], runtime };
    let mut best: Option<(f64, Point)> = None;
    for guess in solver.problem.guesses(summary)? {
        let mut point = solver.at(guess)?;
        solver.descend_robustly(&mut point, QUICK_STATE)?;
        let loss = solver.loss(&Cauchy::efficient(summary.noise), &point.residuals)?;
        if best.as_ref().is_none_or(|(lowest, _)| loss < CLEARLY_BETTER * lowest - 1.0) {
            best = Some((loss, point));
        }
        if loss <= NOISE_LOSS * samples as f64 {
            break;
        }
    }
    let (_, mut point) = best.expect("there are guesses");
    solver.descend_robustly(&mut point, EXACT_STATE)?;
    solver.refit(&mut point, &Squared, true, EXACT_STATE)?;
    Ok(point.params)
}

/// Appends to the parameters and the offset of `solution` an initial state for each recording.
pub fn with_states(task: &Task, solution: &[f64], summary: &SignalSummary) -> Result<Vec<f64>> {
    let fixed = &solution[..=task.system.n_params()];
    let mut solution = fixed.to_vec();
    for recording in task.recordings.iter().filter(|_| task.has_state) {
        let head = recording.part(0..recording.len.min(task.system.lead_in() + HEAD));
        solution.extend(initial_state(task.system, fixed, head, summary, task.runtime)?);
    }
    Ok(solution)
}

/// Looks for the states afresh if a nonlinearity follows them, and so may give them several optima.
pub fn restart_states(task: &Task, point: Point) -> Result<Vec<f64>> {
    if task.system.last().states.start == 0 {
        return Ok(point.params);
    }
    with_states(task, &point.params, &SignalSummary::of(task, &point)?)
}

/// The response of a fit to `inputs`, from rest or from the state that `first` outputs reveal.
/// `fixed` holds the parameters and the offset.
pub fn simulate(
    model: &Model,
    fixed: &[f64],
    inputs: &[f64],
    first: &[f64],
    summary: &SignalSummary,
    runtime: &Runtime,
) -> Result<Vec<f64>> {
    model.check(&fixed[..fixed.len().saturating_sub(1)])?;
    ensure!(summary.ranges.len() == model.n_signals(), "the fit does not match its model");
    let (len, lead_in) = (inputs.len() / model.inputs, model.lead_in());
    require_memory(len + inputs.len() + 12 * first.len())?;
    // The first `count` outputs, after a past in which each input was held for `held` samples.
    let respond = |held: usize, count: usize| -> Result<Vec<f64>> {
        let past =
            |input: &[f64]| [&vec![input[0]; held][..], &input[..count.max(first.len())]].concat();
        let inputs = Vec::from_iter(inputs.chunks(len).map(past)).concat();
        let outputs = [&vec![f64::NAN; held][..], first].concat();
        let mut initial = None;
        if !first.is_empty() {
            let heads = inputs
                .chunks(inputs.len() / model.inputs)
                .flat_map(|input| &input[..outputs.len()]);
            let head = Recording {
                inputs: heads.copied().collect(),
                len: outputs.len(),
                outputs: outputs.into(),
            };
            initial = Some(initial_state(model, fixed, head, summary, runtime)?);
        }
        let (mut state, mut response) = (model.state(), Vec::with_capacity(held + count));
        let (offset, params) = fixed.split_last().expect("it was checked");
        model.reset(&mut state, params, initial.as_deref());
        model.run(&mut state, &inputs, held + count, runtime, |state, _| {
            response.extend(model.output(state, 0).iter().map(|value| value + offset))
        })?;
        response.drain(..held);
        Ok(response)
    };
    // Too few outputs would all fall before the state begins, so the first input is held that long.
    let known = first.iter().skip(lead_in).filter(|y| !y.is_nan()).count();
    let is_short = !first.is_empty() && known < model.n_states();
    let mut response = respond(if is_short { lead_in } else { 0 }, len)?;
    // Before the state begins, the past is taken as rest or as held, whichever fits the outputs.
    let early = lead_in.min(len);
    if !is_short && early.min(first.len()) > 0 {
        let held = respond(lead_in, early)?;
        let misfit = |values: &[f64]| {
            let errors = difference(first, values).into_iter().filter(|error| error.is_finite());
            Cauchy::efficient(summary.noise).of(&Vec::from_iter(errors), None)
        };
        if all_finite(&held) && misfit(&held) < misfit(&response[..early]) {
            response[..early].copy_from_slice(&held);
        }
    }
    match response.iter().position(|value| !value.is_finite()) {
        None => Ok(response),
        Some(sample) => Err(Error::Invalid(format!(
            "the simulation blows up at sample {sample}: the input or the initial state takes the \
             model outside the range that it was fitted on"
        ))),
    }
}
