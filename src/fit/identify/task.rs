//! A model with its recordings, and the layout of a *solution*: the model's parameters, the
//! offset, and each recording's initial state.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::data::{Recording, outputs};
use super::plant::{Plant, PlantRefiner};
use crate::Runtime;
use crate::fit::refine::{Refiner, either};
use crate::model::Model;

/// What every attempt at one fit shares.
pub struct Task<'a> {
    pub model: &'a Model,
    pub data: &'a [Recording<'a>],
    pub runtime: &'a Runtime<'a>,
    /// All outputs, one recording after another.
    pub measured: Vec<f64>,
    /// The samples that cannot be judged: not measured, or too early to be known from the record.
    pub missing: Vec<bool>,
    /// False if the samples are too few to spare any, and the plant is taken to start at rest.
    pub has_state: bool,
    pub resolution: f64,
    /// The estimated nanoseconds spent on this data, under any model.
    pub work: Arc<AtomicU64>,
}

impl<'a> Task<'a> {
    pub fn new(
        model: &'a Model,
        data: &'a [Recording],
        resolution: f64,
        runtime: &'a Runtime,
    ) -> Self {
        let known = |r: &Recording| {
            r.output.iter().skip(model.last().known_from).filter(|y| !y.is_nan()).count()
        };
        let spare = data.iter().map(|r| known(r).saturating_sub(model.n_states())).sum::<usize>();
        let has_state = 2 * spare > 3 * (model.n_params() + 1);
        Self::with_state(model, data, resolution, runtime, has_state)
    }

    pub fn with_state(
        model: &'a Model,
        data: &'a [Recording],
        resolution: f64,
        runtime: &'a Runtime,
        has_state: bool,
    ) -> Self {
        let lead_in = if has_state { model.last().known_from } else { 0 };
        let unknown = |(t, y): (usize, &f64)| t < lead_in || y.is_nan();
        let missing = data.iter().flat_map(|r| r.output.iter().enumerate().map(unknown)).collect();
        Self {
            model,
            data,
            runtime,
            measured: outputs(data),
            missing,
            has_state,
            resolution,
            work: Arc::default(),
        }
    }

    /// The same data under another model.
    pub fn for_model<'b>(&'b self, model: &'b Model) -> Task<'b> {
        let task =
            Task::with_state(model, self.data, self.resolution, self.runtime, self.has_state);
        Task { work: self.work.clone(), ..task }
    }

    /// The same task, blind to some more samples.
    pub fn without(&self, hidden: &[bool]) -> Task<'_> {
        Task { missing: either(&self.missing, hidden), ..self.for_model(self.model) }
    }

    pub fn states_each(&self) -> usize {
        if self.has_state { self.model.n_states() } else { 0 }
    }

    /// Where a recording's initial state lies in a solution.
    pub fn state_of(&self, recording: usize) -> Range<usize> {
        let start = self.model.n_params() + 1 + recording * self.states_each();
        start..start + self.states_each()
    }

    pub fn solution_len(&self) -> usize {
        self.state_of(self.data.len()).start
    }

    /// Roughly the time of one Gauss-Newton step, to decide on threads.
    pub fn step_nanos(&self) -> f64 {
        self.nanos_for(self.model.n_params() + self.model.n_states() + 2)
    }

    pub fn nanos_for(&self, columns: usize) -> f64 {
        let (columns, params) = (columns as f64, self.model.n_params() as f64);
        let feedback = if self.model.has_narx() { 60.0 + 3.0 * params } else { 0.0 };
        let per_sample = 15.0 + feedback + columns * (2.0 + 0.03 * columns);
        4000.0 * self.data.len() as f64 + self.measured.len() as f64 * per_sample
    }

    pub fn refiner<'b>(&'b self, bounds: &'b [(f64, f64)]) -> PlantRefiner<'b> {
        let mut plant = Plant::new(self, 0..self.model.n_params(), true, 0..self.states_each());
        plant.offset_is_free = bounds.len() <= self.model.n_params();
        Refiner {
            problem: plant,
            missing: &self.missing,
            bounds,
            resolution: self.resolution,
            runtime: self.runtime,
        }
    }
}
