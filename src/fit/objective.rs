//! A model, a cost and data as a batch objective: the cost of each candidate, from rest.

use super::evaluate::check_at;
use super::identify::Recording;
use crate::cost::{Cost, Scorer};
use crate::model::Model;
use crate::model::simulator::{Layout, Simulator};
use crate::search::{Batch, Objective};
use crate::simd::{Buffer, LANES};
use crate::{Result, Runtime};

/// Records up to this long are scored eight candidates at a time.
const SHORT: usize = 512;

pub struct ModelObjective<'a> {
    model: &'a Model,
    data: &'a [Recording<'a>],
    cost: Cost,
    /// The samples that have a measurement.
    samples: usize,
    layout: Layout,
    runtime: &'a Runtime<'a>,
    workers: Vec<Worker<'a>>,
}

struct Worker<'a> {
    simulator: Simulator<'a>,
    scorer: Scorer,
    errors: Buffer,
}

impl<'a> ModelObjective<'a> {
    pub fn new(model: &'a Model, data: &'a [Recording], cost: Cost, runtime: &'a Runtime) -> Self {
        let samples = data.iter().map(Recording::measured).sum();
        let by_candidate = samples <= SHORT || model.n_states() > 0;
        let layout = if by_candidate { Layout::Candidates } else { Layout::Time };
        Self { model, data, cost, samples, layout, runtime, workers: Vec::new() }
    }
}

impl Objective<f64> for ModelObjective<'_> {
    fn score(&mut self, batch: Batch<f64>, scores: &mut [f64]) -> Result<()> {
        let Self { model, data, cost, samples, layout, runtime, .. } = *self;
        let width = layout as usize;
        let nanos = (scores.len() * samples) as f64 * (model.nanos_per_sample() + 1.0);
        let groups = batch.genes.chunks(width * batch.width).zip(batch.cutoffs.chunks(width));
        let new_worker = || Worker {
            simulator: Simulator::new(model, layout),
            scorer: Scorer::new(cost, samples),
            errors: Buffer::zeros(samples * width),
        };
        let work = |worker: &mut Worker,
                    ((genes, cutoffs), scores): ((&[f64], &[f64]), &mut [f64])| {
            let Worker { simulator, scorer, errors } = worker;
            simulator.set_params(genes);
            let mut rows = errors.chunks_exact_mut(width);
            for recording in data {
                let (inputs, span) = (&recording.inputs, 0..recording.len());
                simulator.run(inputs, span, None, model.nodes.len(), |simulator, chunk| {
                    let outputs = simulator.output(chunk.len()).chunks_exact(width);
                    let pairs = recording.output[chunk.clone()].iter().zip(outputs);
                    for ((y, outputs), row) in pairs.filter(|(y, _)| !y.is_nan()).zip(&mut rows) {
                        row.iter_mut().zip(outputs).for_each(|(error, output)| *error = y - output);
                    }
                    check_at(runtime, chunk.start)
                })?;
            }
            match layout {
                Layout::Time => scores[0] = scorer.score(errors, cutoffs[0]),
                Layout::Candidates => {
                    let cutoffs: [f64; LANES] =
                        std::array::from_fn(|lane| cutoffs[lane.min(cutoffs.len() - 1)]);
                    scores.copy_from_slice(&scorer.score_lanes(errors, cutoffs)[..scores.len()]);
                }
            }
            Ok(())
        };
        runtime.for_each_with(
            nanos,
            groups.zip(scores.chunks_mut(width)),
            &mut self.workers,
            new_worker,
            work,
        )
    }
}
