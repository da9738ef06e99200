//! The initial state that explains a recording's first outputs, for parameters that are known.

use super::data::{Recording, output_bulk, resolution};
use super::plant::Plant;
use super::start::guess_state;
use super::task::Task;
use crate::cost::Cost;
use crate::fit::loss::Loss;
use crate::fit::normal::Normal;
use crate::fit::refine::{Effort, Point, Problem, Refiner, kept};
use crate::fit::robust::THRESHOLD;
use crate::model::gauge::Extent;
use crate::model::{Kernel, Model};
use crate::{Result, Runtime, ensure};

/// The samples of a recording that set its state, where the rest are not to.
pub const HEAD: usize = 60;
const QUICK: Effort = Effort { steps: 6, tolerance: 1e-2 };
const EXACT: Effort = Effort { steps: 30, tolerance: 1e-6 };

/// A plant whose only unknowns are its initial state.
struct Start<'a> {
    plant: Plant<'a>,
    fixed: &'a [f64],
}

impl Problem for Start<'_> {
    fn residuals(&mut self, state: &[f64], residuals: &mut [f64]) -> Result<()> {
        self.plant.residuals(&[self.fixed, state].concat(), residuals)
    }

    fn normal(&mut self, state: &[f64], residuals: &[f64], weights: &[f64]) -> Result<Normal> {
        self.plant.normal(&[self.fixed, state].concat(), residuals, weights)
    }
}

/// What a fit has learned of its signals, by which it judges a new recording's first samples.
#[derive(Clone, Debug)]
pub struct Experience {
    /// The scale of the regular residuals.
    pub noise: f64,
    /// The least and greatest value of each signal.
    pub ranges: Vec<(f64, f64)>,
}

impl Experience {
    pub fn new(noise: f64, extents: &[Extent]) -> Self {
        let noise = if noise < 1e300 { noise.max(1e-300) } else { 1e300 };
        Self { noise, ranges: extents.iter().map(|extent| (extent.low, extent.high)).collect() }
    }

    /// What `params` show on `data`, simulated from rest with no offset.
    pub fn from_rest(
        model: &Model,
        params: &[f64],
        data: &[Recording],
        runtime: &Runtime,
    ) -> Result<Self> {
        model.check(params)?;
        let task = Task::with_state(model, data, resolution(output_bulk(data)), runtime, false);
        Self::of(&task, &task.refiner(&[]).at([params, &[0.0]].concat())?)
    }

    pub(super) fn of(task: &Task, point: &Point) -> Result<Self> {
        let mut refiner = task.refiner(&[]);
        let extents = refiner.problem.extents(&point.params, 0..task.model.n_signals())?;
        Ok(Self::new(refiner.scale(point), &extents))
    }

    /// Whether the model's output, less the offset, could be anywhere near `value`.
    fn is_plausible(&self, value: f64) -> bool {
        let (low, high) = self.ranges[self.ranges.len() - 1];
        let margin = 0.5 * (high - low) + THRESHOLD * self.noise;
        low - margin <= value && value <= high + margin
    }

    /// Whether a sample from before the model's memory has filled is beyond any past's doing.
    pub fn is_early_outlier(&self, value: f64, residual_from_rest: f64) -> bool {
        residual_from_rest.abs() > THRESHOLD * self.noise && !self.is_plausible(value)
    }

    /// Whether a sample from before the model's memory has filled is put down to the unknown
    /// past: it fits neither a start from rest nor the part of an outlier.
    pub fn blames_the_past(&self, value: f64, residual_from_rest: f64) -> bool {
        residual_from_rest.abs() > THRESHOLD * self.noise && self.is_plausible(value)
    }
}

/// `fixed` holds the parameters and the offset.
fn initial_state(
    model: &Model,
    fixed: &[f64],
    head: Recording,
    experience: &Experience,
    runtime: &Runtime,
) -> Result<Vec<f64>> {
    const LEVELS: usize = 7;
    if model.n_states() == 0 {
        return Ok(Vec::new());
    }
    let data = [head];
    let task = Task::with_state(model, &data, experience.noise, runtime, true);
    let mut plant = Plant::new(&task, 0..0, false, 0..model.n_states());
    let middle = |signal: usize| experience.ranges[signal].0.midpoint(experience.ranges[signal].1);
    let mut settled = [fixed, &vec![0.0; model.n_states()]].concat();
    for node in model.nodes.iter().filter(|node| node.order() > 0) {
        settled[fixed.len()..][node.states.clone()].fill(middle(node.signal));
        if let Kernel::AllPole(_) = node.kernel {
            guess_state(&mut plant, node, &mut settled)?;
        }
    }
    // The guesses, likeliest first: the measured outputs, the settled state, and a ladder of levels.
    let settled = settled.split_off(fixed.len());
    let last = model.last();
    let mut measured = settled.clone();
    let mut outputs =
        data[0].output.iter().skip(last.known_from).map(|y| y - fixed[model.n_params()]);
    let mut latest = None;
    for value in &mut measured[last.states.clone()] {
        latest = outputs.next().filter(|y| experience.is_plausible(*y)).or(latest);
        *value = latest.unwrap_or(*value);
    }
    let mut guesses = vec![measured, settled];
    guesses.dedup();
    guesses.extend((0..LEVELS).map(|level| {
        let share = (level as f64 + 0.5) / LEVELS as f64;
        let at_level = |signal: usize| {
            let (low, high) = experience.ranges[signal];
            low + share * (high - low)
        };
        model.nodes.iter().flat_map(|node| vec![at_level(node.signal); node.order()]).collect()
    }));

    let (missing, resolution) = (&task.missing[..], experience.noise);
    let mut refiner =
        Refiner { problem: Start { plant, fixed }, missing, bounds: &[], resolution, runtime };
    let loss = Loss::cauchy(experience.noise);
    let mut best: Option<(f64, Point)> = None;
    for guess in guesses {
        let mut point = refiner.at(guess)?;
        refiner.shed_outliers(&mut point, QUICK)?;
        let value = loss.of(&mut kept(&point.residuals, missing));
        // A less likely guess has to be clearly better.
        if best.as_ref().is_none_or(|(lowest, _)| value < 0.8 * lowest - 1.0) {
            best = Some((value, point));
        }
        // Errors at the level of the noise leave nothing to gain.
        if value <= 0.25 * missing.len() as f64 {
            break;
        }
    }
    let (_, mut point) = best.expect("there are guesses");
    refiner.shed_outliers(&mut point, EXACT)?;
    refiner.finish(&mut point, Cost::Squared, true, EXACT)?;
    Ok(point.params)
}

/// Appends to the parameters and the offset an initial state for each recording.
pub fn with_states(task: &Task, fixed: &[f64], experience: &Experience) -> Result<Vec<f64>> {
    let mut solution = fixed.to_vec();
    for recording in task.data.iter().filter(|_| task.has_state) {
        let head = recording.part(0..recording.len().min(task.model.last().known_from + HEAD));
        solution.extend(initial_state(task.model, fixed, head, experience, task.runtime)?);
    }
    Ok(solution)
}

/// Looks for the states afresh if a nonlinearity follows them, and so may give them several optima.
pub fn restart_states(task: &Task, point: &mut Point) -> Result<()> {
    if task.model.last().states.start > 0 {
        let experience = Experience::of(task, point)?;
        point.params = with_states(task, &point.params[..=task.model.n_params()], &experience)?;
    }
    Ok(())
}

/// The response of a fit to `inputs`, from rest or from the state that `first` outputs reveal.
pub fn simulate(
    model: &Model,
    fixed: &[f64],
    inputs: &[f64],
    first: &[f64],
    experience: &Experience,
    runtime: &Runtime,
) -> Result<Vec<f64>> {
    model.check(&fixed[..fixed.len().saturating_sub(1)])?;
    let (len, lead_in, offset) =
        (inputs.len() / model.inputs, model.last().known_from, fixed[model.n_params()]);
    ensure!(experience.ranges.len() == model.n_signals(), "the fit does not match its model");
    // Too few outputs would all fall before the state begins, so the first input is held that long.
    let is_short = first.iter().skip(lead_in).filter(|y| !y.is_nan()).count() < model.n_states();
    let padding = if is_short && !first.is_empty() { lead_in } else { 0 };
    let padded = |input: &[f64]| [&vec![input[0]; padding][..], input].concat();
    let inputs: Vec<f64> = inputs.chunks(len).flat_map(padded).collect();
    let mut output = vec![f64::NAN; padding + len];
    output[padding..][..first.len()].copy_from_slice(first);
    let data = [Recording { inputs: inputs.into(), output: output.into() }];

    let mut solution = fixed.to_vec();
    if !first.is_empty() {
        let head = data[0].part(0..padding + first.len());
        solution.extend(initial_state(model, fixed, head, experience, runtime)?);
    }
    let task = Task::with_state(model, &data, experience.noise, runtime, !first.is_empty());
    let mut response = Vec::with_capacity(padding + len);
    Plant::new(&task, 0..0, false, 0..0).run(
        &solution,
        0,
        usize::MAX,
        model.nodes.len(),
        |simulator, chunk| {
            response.extend(simulator.output(chunk.len()).iter().map(|value| value + offset));
        },
    )?;
    response.drain(..padding);
    if let Some(sample) = response.iter().position(|value| !value.is_finite()) {
        return Err(crate::Error::Invalid(format!(
            "the simulation blows up at sample {sample}: the input or the initial state takes the \
             model outside the range that it was fitted on"
        )));
    }
    for (value, &y) in response.iter_mut().zip(first).take(lead_in - padding) {
        if experience.blames_the_past(y - offset, y - *value) {
            *value = y;
        }
    }
    Ok(response)
}
