//! A task as a problem for the refinement: its residuals, its normal equations and its noise.

use std::ops::Range;
use std::sync::atomic::Ordering;

use super::data::Tally;
use super::task::Task;
use crate::Result;
use crate::fit::evaluate::check_at;
use crate::fit::normal::Normal;
use crate::fit::refine::{Problem, Refiner};
use crate::fit::robust;
use crate::model::Kernel;
use crate::model::gauge::Extent;
use crate::model::sensitivity::{Column, Sensitivity};
use crate::model::simulator::{CHUNK, Layout, Simulator};
use crate::simd::LANES;
use crate::simd::gram::add_gram;
use crate::simd::sort::{median, select};

/// The samples at the start of a recording that mostly show its initial state.
const EARLY: usize = 30;

pub type PlantRefiner<'a> = Refiner<'a, Plant<'a>>;

/// One thread's simulator, and derivatives by some of a solution's entries.
pub struct Plant<'a> {
    pub task: &'a Task<'a>,
    simulator: Simulator<'a>,
    sensitivity: Option<Sensitivity<'a>>,
    params: Range<usize>,
    with_offset: bool,
    states: Range<usize>,
    pub offset_is_free: bool,
}

impl<'a> Plant<'a> {
    pub fn new(
        task: &'a Task,
        params: Range<usize>,
        with_offset: bool,
        states: Range<usize>,
    ) -> Self {
        let simulator = Simulator::new(task.model, Layout::Time);
        Self {
            task,
            simulator,
            sensitivity: None,
            params,
            with_offset,
            states,
            offset_is_free: false,
        }
    }

    /// The entries of a solution that the normal equations are in, in their order.
    pub fn unknowns(&self) -> Vec<usize> {
        let offset = self.with_offset.then_some(self.task.model.n_params());
        let states = (0..self.task.data.len())
            .flat_map(|r| self.states.clone().map(move |s| self.task.state_of(r).start + s));
        self.params.clone().chain(offset).chain(states).collect()
    }

    /// Runs the first `nodes` nodes over at most `samples` samples of one recording.
    pub fn run(
        &mut self,
        solution: &[f64],
        recording: usize,
        samples: usize,
        nodes: usize,
        mut visit: impl FnMut(&Simulator, Range<usize>),
    ) -> Result<()> {
        let Task { model, data, runtime, has_state, .. } = *self.task;
        let state = has_state.then(|| &solution[self.task.state_of(recording)]);
        self.simulator.set_params(&solution[..model.n_params()]);
        let span = 0..samples.min(data[recording].len());
        if recording % 16 == 15 {
            runtime.check()?;
        }
        self.simulator.run(&data[recording].inputs, span, state, nodes, |simulator, chunk| {
            let start = chunk.start;
            visit(simulator, chunk);
            // A model with many parameters makes each chunk slow.
            if model.n_params() > 64 { runtime.check() } else { check_at(runtime, start) }
        })
    }

    /// Where some signals lie over all recordings.
    pub fn extents(&mut self, solution: &[f64], signals: Range<usize>) -> Result<Vec<Extent>> {
        let Task { model, data, has_state, .. } = *self.task;
        let mut tallies = vec![Tally::EMPTY; signals.len()];
        for recording in 0..data.len() {
            let nodes = signals.end.saturating_sub(model.inputs);
            self.run(solution, recording, usize::MAX, nodes, |simulator, chunk| {
                for (tally, signal) in tallies.iter_mut().zip(signals.clone()) {
                    // The first samples are free to absorb an outlier, so they tell nothing.
                    let node = model.node_of(signal).filter(|_| has_state);
                    let first = node.map_or(0, |node| node.known_from + node.order());
                    let skipped = first.saturating_sub(chunk.start).min(chunk.len());
                    tally.add(&simulator.signal(signal, chunk.len())[skipped..]);
                }
            })?;
        }
        Ok(tallies.iter().map(Tally::extent).collect())
    }

    /// The range that a signal keeps to, but for a few samples at each end and the first ones.
    fn well_visited(&mut self, solution: &[f64], signal: usize) -> Result<(f64, f64)> {
        let (mut values, nodes) = (Vec::new(), (signal + 1).saturating_sub(self.task.model.inputs));
        for (index, recording) in self.task.data.iter().enumerate() {
            let first = EARLY.min(recording.len() / 8);
            self.run(solution, index, usize::MAX, nodes, |simulator, chunk| {
                let skipped = first.saturating_sub(chunk.start).min(chunk.len());
                values.extend(
                    simulator.signal(signal, chunk.len())[skipped..]
                        .iter()
                        .filter(|x| x.is_finite()),
                );
            })?;
        }
        let (few, count) = ((values.len() / 10).min(30), values.len());
        Ok(if count == 0 {
            (0.0, 0.0)
        } else {
            (select(&mut values, few), select(&mut values, count - 1 - few))
        })
    }

    /// The scale of the errors where the model's output is far from its usual level.
    ///
    /// A plant that mostly rests is fitted perfectly most of the time. Against that scale, every
    /// sample in which anything happens would be an outlier.
    fn active_scale(&self, residuals: &[f64], missing: &[bool]) -> f64 {
        const FEWEST: usize = 60;
        let modelled: Vec<f64> =
            self.task.measured.iter().zip(residuals).map(|(y, r)| y - r).collect();
        let mut sample = robust::sample_of(&modelled, missing);
        if sample.len() < 2 * FEWEST {
            return 0.0;
        }
        let usual = median(&mut sample);
        let reach = sample.iter().map(|y| (y - usual).abs()).sum::<f64>() / sample.len() as f64;
        let quiet: Vec<bool> =
            modelled.iter().zip(missing).map(|(y, &m)| m | ((y - usual).abs() <= reach)).collect();
        let mut active = robust::sample_of(residuals, &quiet);
        if active.len() < FEWEST { 0.0 } else { robust::scale(&mut active, 0).min(reach / 2.0) }
    }
}

impl Problem for Plant<'_> {
    fn residuals(&mut self, solution: &[f64], residuals: &mut [f64]) -> Result<()> {
        let Task { model, data, .. } = *self.task;
        let offset = solution[model.n_params()];
        let mut rest = residuals;
        for (index, recording) in data.iter().enumerate() {
            let own = rest.split_off_mut(..recording.len()).expect("one residual a sample");
            self.run(solution, index, usize::MAX, model.nodes.len(), |simulator, chunk| {
                let pairs =
                    recording.output[chunk.clone()].iter().zip(simulator.output(chunk.len()));
                own[chunk]
                    .iter_mut()
                    .zip(pairs)
                    .for_each(|(r, (y, output))| *r = y - offset - output);
            })?;
        }
        Ok(())
    }

    fn normal(&mut self, solution: &[f64], residuals: &[f64], weights: &[f64]) -> Result<Normal> {
        let Task { model, data, has_state, .. } = *self.task;
        let shared = self.params.len() + usize::from(self.with_offset);
        let count = shared + self.states.len() + 1;
        let mut sensitivity = self.sensitivity.take().unwrap_or_else(|| {
            let offset = self.with_offset.then_some(Column::Spare);
            let states = self.states.clone().map(Column::State);
            let columns = self.params.clone().map(Column::Param).chain(offset).chain(states);
            Sensitivity::new(model, columns.chain([Column::Spare]).collect())
        });
        if self.with_offset {
            let (columns, stride) = sensitivity.output();
            columns[(shared - 1) * stride..][..CHUNK].fill(1.0);
        }
        self.task.work.fetch_add(self.task.nanos_for(count) as u64, Ordering::Relaxed);
        let mut normal = Normal::zeros(shared);
        let mut products = vec![0.0; count * count];
        let mut padded = [0.0; CHUNK];
        let mut first = 0;
        for (index, recording) in data.iter().enumerate() {
            products.fill(0.0);
            let mut reaches = vec![0.0; self.states.len()];
            self.run(solution, index, usize::MAX, model.nodes.len(), |simulator, chunk| {
                sensitivity.advance(simulator, &chunk, has_state);
                let (columns, stride) = sensitivity.output();
                let (samples, steps) = (first + chunk.start..first + chunk.end, chunk.len());
                columns[(count - 1) * stride..][..steps]
                    .copy_from_slice(&residuals[samples.clone()]);
                let early =
                    (model.last().known_from + EARLY).saturating_sub(chunk.start).min(steps);
                for (reach, column) in
                    reaches.iter_mut().zip(columns[shared * stride..].chunks(stride))
                {
                    *reach += column[..early].iter().map(|d| d * d).sum::<f64>();
                }
                padded[..steps].copy_from_slice(&weights[samples]);
                padded[steps..].fill(0.0);
                add_gram(
                    columns,
                    stride,
                    count,
                    &padded[..steps.next_multiple_of(LANES)],
                    &mut products,
                );
            })?;
            // If the first samples are missing, the state's faint echo must not be fitted by a huge state.
            for (state, reach) in (shared..).zip(reaches) {
                products[state * count + state] += 1e-10 * reach;
            }
            normal.add(&products, count);
            first += recording.len();
        }
        self.sensitivity = Some(sensitivity);
        // The end knots only slide along their lines, and left free they would wander.
        let is_whole = self.params.len() == model.n_params();
        for node in model.nodes.iter().filter(|_| is_whole) {
            if let Kernel::Piecewise(line) = node.kernel {
                normal.hold(node.params.start);
                normal.hold(node.params.start + line.knots - 1);
                let (low, high) = self.well_visited(solution, node.taps[0].signal)?;
                let margin = 0.01 * (high - low);
                let inner = node.params.start + 1..node.params.start + line.knots - 1;
                for (p, &knot) in inner.clone().zip(&solution[inner]) {
                    let pull = normal.gradient[p];
                    if (knot <= low + margin && pull < 0.0) || (knot >= high - margin && pull > 0.0)
                    {
                        normal.hold(p);
                    }
                }
            }
        }
        Ok(normal)
    }

    fn repair(&mut self, solution: &mut [f64]) -> Result<()> {
        let model = self.task.model;
        model.repair(solution);
        // An outer line that rests on a few samples can take any slope, and it goes on for ever.
        for node in model.nodes.iter().filter(|node| matches!(node.kernel, Kernel::Piecewise(_))) {
            let (low, high) = self.well_visited(solution, node.taps[0].signal)?;
            node.confine_knots(&mut solution[node.params.clone()], low, high);
        }
        Ok(())
    }

    fn free_constant(&self) -> Option<usize> {
        self.offset_is_free.then_some(self.task.model.n_params())
    }

    fn scale(&self, residuals: &[f64], missing: &[bool], fitted: usize) -> f64 {
        let overall = robust::scale(&mut robust::sample_of(residuals, missing), fitted);
        overall.max(self.active_scale(residuals, missing))
    }

    fn flag(&self, residuals: &[f64], missing: &[bool], scale: f64) -> Vec<bool> {
        robust::flag_series(residuals, missing, scale)
    }
}
