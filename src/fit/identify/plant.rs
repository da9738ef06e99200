//! A chain of blocks on its recordings, as a problem for the solver: its signals, knots and noise.

use std::ops::Range;

use super::tuning::{COARSE_SCALE, OUTER_SAMPLES};
use crate::data::{Extent, Observations, sample_of};
use crate::linalg::NormalEquations;
use crate::model::{Model, System};
use crate::noise::{self, outliers};
use crate::simd::sort::select;
use crate::solve::{EARLY, Experiment, FreeRun, Problem, Solver};
use crate::{Result, Runtime};

pub type Task<'a> = Experiment<'a, Model>;

pub struct Plant<'a>(pub FreeRun<'a, Model>);

impl Task<'_> {
    pub fn solver<'b>(&'b self, bounds: &'b [(f64, f64)]) -> Solver<'b, Plant<'b>> {
        let problem = Plant(FreeRun::whole(self));
        Solver { problem, observations: &self.observations, bounds, runtime: self.runtime }
    }

    /// Where every signal lies.
    pub fn extents(&self, solution: &[f64]) -> Result<Vec<Extent>> {
        Plant(FreeRun::whole(self)).extents(solution, 0..self.system.n_signals())
    }
}

impl Plant<'_> {
    /// Shows `visit` each of some signals over `samples` of one recording, piece by piece.
    pub fn trace(
        &mut self,
        solution: &[f64],
        recording: usize,
        signals: Range<usize>,
        samples: impl Fn(usize) -> Range<usize>,
        mut visit: impl FnMut(usize, &[f64]),
    ) -> Result<()> {
        let Experiment { system: model, recordings, runtime, .. } = *self.0.experiment;
        let data = &recordings[recording];
        self.0.reset(solution, recording);
        self.0.state.wanted = signals.end;
        let len = samples(signals.start).end.min(data.len);
        model.run(&mut self.0.state, &data.inputs, len, runtime, |state, chunk| {
            for signal in signals.clone() {
                let skipped = samples(signal).start.saturating_sub(chunk.start).min(chunk.len());
                visit(signal, &state.signal(signal)[skipped..]);
            }
        })
    }

    /// Where some signals lie over all recordings.
    pub fn extents(&mut self, solution: &[f64], signals: Range<usize>) -> Result<Vec<Extent>> {
        let Experiment { system: model, recordings, has_state, .. } = *self.0.experiment;
        // The first samples are free to absorb an outlier, so they tell nothing.
        let late = |signal| {
            let node = model.node_of(signal).filter(|_| has_state);
            node.map_or(0, |node| node.known_from + node.order())..usize::MAX
        };
        let mut extents = vec![Extent::EMPTY; signals.len()];
        for recording in 0..recordings.len() {
            self.trace(solution, recording, signals.clone(), late, |signal, values| {
                extents[signal - signals.start].add(values)
            })?;
        }
        Ok(extents)
    }

    /// The range that a signal keeps to, but for a few samples at each end and the first ones.
    fn visited(&mut self, solution: &[f64], signal: usize) -> Result<[f64; 2]> {
        let mut values = Vec::new();
        for (index, recording) in self.0.experiment.recordings.iter().enumerate() {
            let late = |_| EARLY.min(recording.len / 8)..usize::MAX;
            self.trace(solution, index, signal..signal + 1, late, |_, piece| {
                values.extend(piece.iter().filter(|x| x.is_finite()))
            })?;
        }
        let Some(last) = values.len().checked_sub(1) else { return Ok([0.0; 2]) };
        let few = (values.len() / 10).min(OUTER_SAMPLES);
        Ok([few, last - few].map(|rank| select(&mut values, rank)))
    }
}

impl Problem for Plant<'_> {
    fn residuals(&mut self, solution: &[f64]) -> Result<Vec<f64>> {
        self.0.residuals(solution)
    }

    fn normal(
        &mut self,
        solution: &[f64],
        residuals: &[f64],
        weights: &[f64],
    ) -> Result<NormalEquations> {
        let mut normal = self.0.normal(solution, residuals, weights)?;
        for node in &self.0.experiment.system.nodes {
            let (Some(knots), own) = (node.kernel.knots(), node.params.clone()) else { continue };
            let visited = self.visited(solution, node.taps[0].signal)?;
            for p in knots.held(&solution[own.clone()], &normal.gradient()[own], visited) {
                normal.hold(node.params.start + p);
            }
        }
        Ok(normal)
    }

    fn repair(&mut self, solution: &mut [f64]) -> Result<()> {
        self.0.repair(solution)?;
        for node in &self.0.experiment.system.nodes {
            let Some(knots) = node.kernel.knots() else { continue };
            let visited = self.visited(solution, node.taps[0].signal)?;
            knots.confine(&mut solution[node.params.clone()], visited);
        }
        Ok(())
    }

    fn constant(&self) -> Option<usize> {
        self.0.constant()
    }

    fn scale(&self, observations: &Observations, residuals: &[f64], fitted: usize) -> f64 {
        let overall = noise::scale(&mut sample_of(residuals, &observations.weights), fitted);
        overall
            .max(noise::active_scale(observations, residuals))
            .max(COARSE_SCALE * observations.step)
    }

    fn flag(
        &self,
        observations: &Observations,
        residuals: &[f64],
        scale: f64,
        runtime: &Runtime,
    ) -> Result<Vec<bool>> {
        outliers::flag_series(residuals, &observations.weights, scale, runtime)
    }
}
