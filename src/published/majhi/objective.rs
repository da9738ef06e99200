//! A model, a cost and data as a batch objective: the cost of each candidate, from rest.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::scoring::{nanos_per_error, score_rows, suits_lanes};
use crate::cost::Cost;
use crate::cost::wilcoxon::Scorer;
use crate::data::Recording;
use crate::model::{CHUNK, Layout, Model, Signals, System};
use crate::search::{Batch, Objective};
use crate::simd::shuffle::deinterleave;
use crate::simd::{Buffer, LANES, Vector};
use crate::{Result, Runtime, vectorized};

pub struct ModelObjective<'a> {
    job: Job<'a>,
    workers: Vec<Worker<'a>>,
}

#[derive(Clone, Copy)]
struct Job<'a> {
    model: &'a Model,
    data: &'a [Recording<'a>],
    cost: &'static dyn Cost,
    /// The samples that have a measurement.
    samples: usize,
    layout: Layout,
    runtime: &'a Runtime<'a>,
}

struct Worker<'a> {
    job: Job<'a>,
    state: Signals,
    scorer: Scorer,
    errors: Buffer,
    /// One chunk's errors, if the simulator interleaves candidates that are scored one by one.
    staged: Option<Buffer>,
}

impl<'a> ModelObjective<'a> {
    pub fn new(
        model: &'a Model,
        data: &'a [Recording],
        cost: &'static dyn Cost,
        runtime: &'a Runtime,
    ) -> Self {
        let samples = data.iter().map(Recording::measured).sum();
        let by_candidate = suits_lanes(cost, samples) || model.n_states() > 0;
        let layout = if by_candidate { Layout::Candidates } else { Layout::Time };
        Self { job: Job { model, data, cost, samples, layout, runtime }, workers: Vec::new() }
    }
}

impl Objective<f64> for ModelObjective<'_> {
    fn score(&mut self, batch: Batch<f64>, scores: &mut [f64]) -> Result<()> {
        let job @ Job { model, cost, samples, layout, runtime, .. } = self.job;
        let width = layout as usize;
        let groups = batch.genes.chunks(width * batch.width).zip(batch.cutoffs.chunks(width));
        runtime.for_each_with(
            (scores.len() * samples) as f64
                * (model.nanos_per_sample() + nanos_per_error(cost, samples)),
            groups.zip(scores.chunks_mut(width)),
            &mut self.workers,
            || Worker::new(job),
            |worker, ((genes, cutoffs), scores)| worker.score(genes, cutoffs, scores),
        )
    }
}

impl<'a> Worker<'a> {
    fn new(job: Job<'a>) -> Self {
        let Job { model, cost, samples, layout, .. } = job;
        let turns =
            layout == Layout::Candidates && cost.is_wilcoxon_norm() && !suits_lanes(cost, samples);
        Self {
            job,
            state: Signals::new(&model.nodes, layout),
            scorer: Scorer::new(samples),
            // An odd number of cache lines a candidate, so that eight rows share the cache.
            errors: Buffer::zeros((samples.div_ceil(LANES) | 1) * LANES * layout as usize),
            staged: turns.then(|| Buffer::zeros(CHUNK * LANES)),
        }
    }

    fn score(&mut self, genes: &[f64], cutoffs: &[f64], scores: &mut [f64]) -> Result<()> {
        let Job { model, data, cost, samples, layout, runtime } = self.job;
        let Self { state, scorer, errors, staged, .. } = self;
        let stride = errors.len() / layout as usize;
        let mut done = 0;
        for recording in data {
            model.reset(state, genes, None);
            model.run(state, &recording.inputs, recording.len, runtime, |state, chunk| {
                let (measured, outputs) = (&recording.outputs[chunk], model.output(state, 0));
                done += vectorized!(simd => match (layout, staged.as_deref_mut()) {
                    (Layout::Time, _) => subtract(simd, measured, outputs, &mut errors[done..]),
                    (_, None) => subtract_lanes(simd, measured, outputs, &mut errors[done * LANES..]),
                    (_, Some(staged)) => {
                        let count = subtract_lanes(simd, measured, outputs, staged);
                        deinterleave(simd, &staged.as_chunks().0[..count], &mut errors[done..], stride);
                        count
                    }
                });
            })?;
        }
        if layout == Layout::Candidates && staged.is_none() {
            let costs = cost.of_lanes(&mut errors.as_chunks_mut().0[..samples], runtime)?;
            scores.copy_from_slice(&costs[..scores.len()]);
            return Ok(());
        }
        score_rows(cost, scorer, &mut errors[..scores.len() * stride], cutoffs, scores, runtime)
    }
}

/// Writes an error for each sample that has a measurement, and returns their number.
#[simd]
fn subtract<S: Simd>(_: S, measured: &[f64], outputs: &[f64], errors: &mut [f64]) -> usize {
    let differences = measured.iter().zip(outputs).map(|(y, output)| (y, y - output));
    if !measured.iter().fold(false, |missing, y| missing | y.is_nan()) {
        errors.iter_mut().zip(differences).for_each(|(error, (_, value))| *error = value);
        return measured.len();
    }
    let known = differences.filter(|(y, _)| !y.is_nan());
    known.zip(errors).map(|((_, value), error)| *error = value).count()
}

/// [`subtract`], for eight interleaved candidates.
#[simd]
fn subtract_lanes<S: Simd>(
    simd: S,
    measured: &[f64],
    outputs: &[f64],
    errors: &mut [f64],
) -> usize {
    let (rows, mut count) = (errors.as_chunks_mut::<LANES>().0, 0);
    for (&y, outputs) in measured.iter().zip(outputs.as_chunks::<LANES>().0) {
        if !y.is_nan() {
            (Vector::splat(simd, y) - Vector::load_array_ref(simd, outputs))
                .store_array(&mut rows[count]);
            count += 1;
        }
    }
    count
}
