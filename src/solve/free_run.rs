//! The output error of any system on some recordings, as a problem for the solver.
//!
//! A *solution* holds the system's parameters, an offset for each output, and each recording's
//! initial state.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::problem::Problem;
use crate::data::{Observations, Recording};
use crate::linalg::{NormalEquations, add_gram, dot};
use crate::model::{CHUNK, Column, System};
use crate::noise::{Disturbance, State, Whitening};
use crate::{Result, Runtime};

/// An initial state is fitted only if more than this many samples a parameter then remain.
const SPARE_SAMPLES: f64 = 1.5;
/// The samples at the start of a recording that mostly show its initial state.
pub const EARLY: usize = 30;
/// The weight that those have on a state even if they are missing, lest a huge state be fitted to
/// its own faint echo.
const STATE_PRIOR: f64 = 1e-10;

/// A system with its recordings: what every attempt at one fit shares.
pub struct Experiment<'a, S> {
    pub system: &'a S,
    pub recordings: &'a [Recording<'a>],
    /// Samples that are too early to be known from the record have no weight.
    pub observations: Observations,
    /// If not, the system is taken to start at rest.
    pub has_state: bool,
    /// If there is one, the errors are its innovations. It is for a system with one output.
    disturbance: Option<(Arc<Disturbance>, Whitening)>,
    pub runtime: &'a Runtime<'a>,
    /// The entries of Jacobians that were computed on these recordings, under any system.
    pub derivatives: Arc<AtomicUsize>,
}

impl<'a, S: System> Experiment<'a, S> {
    /// `has_state` is by default whether the samples are enough to spare some.
    pub fn new(
        system: &'a S,
        recordings: &'a [Recording],
        has_state: Option<bool>,
        resolution: f64,
        runtime: &'a Runtime,
    ) -> Self {
        let spare = |recording: &Recording| {
            let late = recording
                .outputs
                .chunks(recording.len)
                .flat_map(|y| y.iter().skip(system.lead_in()));
            late.filter(|y| !y.is_nan()).count().saturating_sub(system.n_states())
        };
        let needed = SPARE_SAMPLES * (system.n_params() + system.n_outputs()) as f64;
        let has_state = has_state
            .unwrap_or_else(|| recordings.iter().map(spare).sum::<usize>() as f64 > needed);
        let mut observations = Observations::new(
            Recording::joined_outputs(recordings),
            system.n_outputs(),
            resolution,
        );
        let mut weights = &mut observations.weights[..];
        for recording in recordings.iter().cycle() {
            let Some(own) = weights.split_off_mut(..recording.len) else { break };
            own[..system.lead_in().min(recording.len) * usize::from(has_state)].fill(0.0);
        }
        Self {
            system,
            recordings,
            observations,
            has_state,
            disturbance: None,
            runtime,
            derivatives: Arc::default(),
        }
    }

    /// The same recordings under another system.
    pub fn for_system<'b>(&'b self, system: &'b S) -> Experiment<'b, S> {
        let (has_state, resolution) = (Some(self.has_state), self.observations.resolution);
        let mut other =
            Experiment::new(system, self.recordings, has_state, resolution, self.runtime);
        other.observations.step = self.observations.step;
        let disturbance = self.disturbance.as_ref().map(|(disturbance, _)| disturbance.clone());
        Experiment { derivatives: self.derivatives.clone(), ..other }.with(disturbance)
    }

    pub fn with(self, disturbance: Option<Arc<Disturbance>>) -> Self {
        let whitened = |disturbance: Arc<Disturbance>| {
            let whitening = Whitening::new(&disturbance, &self.observations.weights);
            (disturbance, whitening)
        };
        Self { disturbance: disturbance.map(whitened), ..self }
    }

    /// The same, under a disturbance.
    pub fn under(&self, disturbance: Arc<Disturbance>) -> Self {
        let (observations, derivatives) = (self.observations.clone(), self.derivatives.clone());
        Self { observations, derivatives, disturbance: None, ..*self }.with(Some(disturbance))
    }

    pub fn is_disturbed(&self) -> bool {
        self.disturbance.is_some()
    }

    pub fn states_each(&self) -> usize {
        if self.has_state { self.system.n_states() } else { 0 }
    }

    /// Where a recording's initial state lies in a solution.
    pub fn state_of(&self, recording: usize) -> Range<usize> {
        let start =
            self.system.n_params() + self.system.n_outputs() + recording * self.states_each();
        start..start + self.states_each()
    }

    pub fn solution_len(&self) -> usize {
        self.state_of(self.recordings.len()).start
    }
}

/// One thread's simulation, with derivatives by some entries of a solution.
pub struct FreeRun<'a, S: System> {
    pub experiment: &'a Experiment<'a, S>,
    pub state: S::State,
    sensitivity: Option<S::Sensitivity>,
    params: Range<usize>,
    offsets: usize,
    states: Range<usize>,
}

impl<'a, S: System> FreeRun<'a, S> {
    /// In some parameters, perhaps the offsets, and some entries of each recording's state.
    pub fn new(
        experiment: &'a Experiment<'a, S>,
        params: Range<usize>,
        with_offsets: bool,
        states: Range<usize>,
    ) -> Self {
        let offsets = if with_offsets { experiment.system.n_outputs() } else { 0 };
        Self {
            experiment,
            state: experiment.system.state(),
            sensitivity: None,
            params,
            offsets,
            states,
        }
    }

    /// In the whole solution.
    pub fn whole(experiment: &'a Experiment<'a, S>) -> Self {
        Self::new(experiment, 0..experiment.system.n_params(), true, 0..experiment.states_each())
    }

    /// The entries of a solution that the normal equations are in, in their order.
    pub fn unknowns(&self) -> Vec<usize> {
        let Experiment { system, recordings, .. } = *self.experiment;
        let states = (0..recordings.len())
            .flat_map(|r| self.states.clone().map(move |s| self.experiment.state_of(r).start + s));
        let offsets = system.n_params()..system.n_params() + self.offsets;
        self.params.clone().chain(offsets).chain(states).collect()
    }

    /// Puts the state at the start of a recording.
    pub fn reset(&mut self, solution: &[f64], recording: usize) {
        let Experiment { system, has_state, .. } = *self.experiment;
        let initial = has_state.then(|| &solution[self.experiment.state_of(recording)]);
        system.reset(&mut self.state, &solution[..system.n_params()], initial);
    }

    /// Runs one recording, and shows `visit` each chunk.
    fn run(
        &mut self,
        solution: &[f64],
        recording: usize,
        visit: impl FnMut(&S::State, Range<usize>),
    ) -> Result<()> {
        let Experiment { system, recordings, runtime, .. } = *self.experiment;
        if recording % 16 == 15 {
            runtime.check()?;
        }
        self.reset(solution, recording);
        let Recording { inputs, len, .. } = &recordings[recording];
        system.run(&mut self.state, inputs, *len, runtime, visit)
    }
}

impl<S: System> Problem for FreeRun<'_, S> {
    fn residuals(&mut self, solution: &[f64]) -> Result<Vec<f64>> {
        let Experiment { system, recordings, observations, .. } = self.experiment;
        let (mut residuals, mut first) = (vec![0.0; observations.values.len()], 0);
        for (index, recording) in recordings.iter().enumerate() {
            self.run(solution, index, |state, chunk| {
                for k in 0..system.n_outputs() {
                    let start = k * observations.samples() + first + chunk.start;
                    let pairs = observations.values[start..].iter().zip(system.output(state, k));
                    let offset = solution[system.n_params() + k];
                    let errors = pairs.map(|(y, output)| y - offset - output);
                    residuals[start..].iter_mut().zip(errors).for_each(|(r, error)| *r = error);
                }
            })?;
            if let Some((_, whitening)) = &self.experiment.disturbance {
                whitening.apply(
                    &mut residuals[first..],
                    0,
                    first,
                    recording.len,
                    &mut [State::default()],
                );
            }
            first += recording.len;
        }
        Ok(residuals)
    }

    fn normal(
        &mut self,
        solution: &[f64],
        residuals: &[f64],
        weights: &[f64],
    ) -> Result<NormalEquations> {
        let Experiment { system, recordings, observations, disturbance, derivatives, .. } =
            self.experiment;
        let offsets = self.params.len()..self.params.len() + self.offsets;
        let states = offsets.end..offsets.end + self.states.len();
        let count = states.end + 1;
        let mut sensitivity = self.sensitivity.take().unwrap_or_else(|| {
            let params = self.params.clone().map(Column::Param);
            let states = self.states.clone().map(Column::State);
            let spare = |count| std::iter::repeat_n(Column::Spare, count);
            system.sensitivity(
                params.chain(spare(self.offsets)).chain(states).chain(spare(1)).collect(),
            )
        });
        let (mut normal, mut first) = (NormalEquations::zeros(offsets.end), 0);
        for (index, recording) in recordings.iter().enumerate() {
            let mut products = vec![0.0; count * count];
            let (mut filters, mut whitened) = (
                vec![State::default(); disturbance.as_ref().map_or(0, |_| states.end)],
                Vec::new(),
            );
            self.run(solution, index, |state, chunk| {
                system.differentiate(state, &mut sensitivity);
                let early = (system.lead_in() + EARLY).saturating_sub(chunk.start).min(chunk.len());
                for k in 0..system.n_outputs() {
                    let start = k * observations.samples() + first + chunk.start;
                    let samples = start..start + chunk.len();
                    let (columns, stride) = system.jacobian(&mut sensitivity, k);
                    for (output, c) in offsets.clone().enumerate() {
                        columns[c * stride..][..chunk.len()].fill(f64::from(output == k));
                    }
                    columns[states.end * stride..][..chunk.len()]
                        .copy_from_slice(&residuals[samples.clone()]);
                    for c in states.clone() {
                        let column = &columns[c * stride..][..early];
                        products[c * count + c] += STATE_PRIOR * dot(column, column);
                    }
                    let Some((_, whitening)) = disturbance else {
                        add_gram(columns, stride, count, &weights[samples], &mut products);
                        continue;
                    };
                    // The system needs its own columns for the next chunk.
                    whitened.resize(count * CHUNK, 0.0);
                    for (c, copy) in whitened.chunks_mut(CHUNK).enumerate() {
                        copy[..chunk.len()].copy_from_slice(&columns[c * stride..][..chunk.len()]);
                    }
                    whitening.apply(&mut whitened, CHUNK, start, chunk.len(), &mut filters);
                    add_gram(&whitened, CHUNK, count, &weights[samples], &mut products);
                }
            })?;
            normal.add(&products, count);
            first += recording.len;
            derivatives.fetch_add(count * recording.len.next_multiple_of(CHUNK), Ordering::Relaxed);
        }
        self.sensitivity = Some(sensitivity);
        Ok(normal)
    }

    fn repair(&mut self, solution: &mut [f64]) -> Result<()> {
        self.experiment.system.repair(solution);
        Ok(())
    }

    fn constant(&self) -> Option<usize> {
        (self.offsets == 1 && !self.experiment.is_disturbed())
            .then(|| self.experiment.system.n_params())
    }
}
