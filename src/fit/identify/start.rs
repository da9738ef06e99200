//! Starting points: a search over the few parameters that matter globally, with the linear ones
//! solved for, and the growth of a model from a simpler one.

use std::ops::Range;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::plant::Plant;
use super::task::Task;
use crate::Result;
use crate::cost::Cost;
use crate::fit::refine::{Problem, kept};
use crate::model::gauge::Affine;
use crate::model::mlp::Activation;
use crate::model::{Block, Kernel, Lags, Model, Node, Shape, poles};
use crate::search::{self, Batch, Classic, DeSettings, Method, Stop, Strategy};

/// A solution, and the best cost of each generation on the way to it.
#[derive(Clone)]
pub struct Start {
    pub solution: Vec<f64>,
    pub history: Vec<f64>,
}

/// Completes partial solutions, on the samples that `skip` leaves.
pub struct Starter<'a> {
    plant: Plant<'a>,
    skip: &'a [bool],
    cost: Cost,
    /// The parameters that are solved for, with the offset and the last block's state.
    solved: Range<usize>,
    weights: Vec<f64>,
    residuals: Vec<f64>,
}

impl<'a> Starter<'a> {
    pub fn new(task: &'a Task, skip: &'a [bool], cost: Cost) -> Self {
        let last = task.model.last();
        let driver = task.model.driver(last.signal).expect("the last signal has a node");
        let own = if driver.order() == 0 { driver.output_weights() } else { 0..0 };
        let solved = driver.params.start + own.start..driver.params.start + own.end;
        let is_linear = task.has_state && matches!(last.kernel, Kernel::AllPole(_));
        let states = if is_linear { last.states.clone() } else { 0..0 };
        Self {
            plant: Plant::new(task, solved.clone(), true, states),
            skip,
            cost,
            solved,
            weights: skip.iter().map(|&skip| f64::from(!skip)).collect(),
            residuals: vec![0.0; skip.len()],
        }
    }

    /// Differential evolution over coordinates in [-1, 1] that always give a stable, well-scaled model.
    pub fn search(&mut self, seed: u64) -> Result<Start> {
        let task = self.plant.task;
        let dimensions = task.model.n_params() - self.solved.len();
        if dimensions == 0 {
            let (solution, cost) = self.decode(&[])?;
            return Ok(Start { solution, history: vec![cost] });
        }
        let method = Method::De(DeSettings {
            strategy: Strategy::Classic(Classic::rand1bin(0.6, 0.9)),
            population: Some((6 + 3 * dimensions).min(24)),
            generations: Some(3),
        });
        let mut objective = |batch: Batch<f64>, scores: &mut [f64]| {
            for (coordinates, score) in batch.genes.chunks(batch.width).zip(scores) {
                task.runtime.check()?;
                *score = self.decode(coordinates)?.1;
            }
            Ok(())
        };
        let bounds = vec![(-1.0, 1.0); dimensions];
        let outcome = search::minimize(
            &method,
            &bounds,
            &[],
            Stop::default(),
            seed,
            &mut objective,
            task.runtime,
        )?;
        Ok(Start { solution: self.decode(&outcome.x)?.0, history: outcome.history })
    }

    fn decode(&mut self, coordinates: &[f64]) -> Result<(Vec<f64>, f64)> {
        let task = self.plant.task;
        let mut solution = vec![0.0; task.solution_len()];
        let searched = (0..task.model.n_params()).filter(|p| !self.solved.contains(p));
        searched.zip(coordinates).for_each(|(p, &coordinate)| solution[p] = coordinate);
        for node in &task.model.nodes {
            let params = &mut solution[node.params.clone()];
            match &node.kernel {
                Kernel::AllPole(_) => {
                    poles::from_unit_box(
                        params,
                        task.data.iter().map(|r| r.len()).fold(32, usize::max) as f64,
                    );
                    if node.block != task.model.last().block {
                        guess_state(&mut self.plant, node, &mut solution)?;
                    }
                }
                Kernel::Polynomial(polynomial) => {
                    let damp =
                        |(c, term): (&mut f64, &Vec<usize>)| *c /= 3f64.powi(term.len() as i32 - 1);
                    params.iter_mut().zip(polynomial.terms()).for_each(damp);
                    params[0] = 0.0;
                }
                Kernel::Mlp(_) => params.iter_mut().for_each(|c| *c *= 1.5),
                _ => {}
            }
            self.adapt(node, &mut solution)?;
        }
        let cost = self.solve(&mut solution)?;
        Ok((solution, cost))
    }

    /// Moves a static node, set up for standard variables, to where its variables really lie.
    fn adapt(&mut self, node: &Node, solution: &mut [f64]) -> Result<()> {
        let task = self.plant.task;
        if matches!(node.kernel, Kernel::Linear(_) | Kernel::AllPole(_)) {
            return Ok(());
        }
        let first = node.taps[0].signal;
        let extents = self.plant.extents(solution, first..first + node.taps.len())?;
        let params = &mut solution[node.params.clone()];
        match node.kernel {
            Kernel::Tanh(_) => {
                let Some(driver) = task.model.driver(first) else { return Ok(()) };
                let gain = 0.5 / extents[0].size();
                if gain.is_finite() {
                    driver.change_output(
                        &mut solution[driver.params.clone()],
                        Affine { gain, shift: 0.0 },
                    );
                    let states = task.model.nodes[first - task.model.inputs].states.clone();
                    for r in (0..task.data.len()).filter(|_| task.has_state) {
                        solution[task.state_of(r)][states.clone()]
                            .iter_mut()
                            .for_each(|s| *s *= gain);
                    }
                }
            }
            Kernel::Piecewise(line) => {
                let (low, high) = (extents[0].low, extents[0].high);
                let width = if high > low { high - low } else { 1.0 };
                (0..line.knots)
                    .for_each(|j| params[j] = low + width * j as f64 / (line.knots - 1) as f64);
            }
            _ => {
                for (variable, extent) in extents.iter().enumerate() {
                    let gain = if extent.deviation > 0.0 { extent.deviation } else { 1.0 };
                    node.substitute(params, variable, Affine { gain, shift: extent.mean });
                }
            }
        }
        Ok(())
    }

    /// Sets the entries in which the output is linear by least squares, and returns the cost.
    fn solve(&mut self, solution: &mut [f64]) -> Result<f64> {
        self.plant.residuals(solution, &mut self.residuals)?;
        self.residuals
            .iter_mut()
            .zip(self.skip)
            .for_each(|(r, &skip)| *r = if skip { 0.0 } else { *r });
        let normal = self.plant.normal(solution, &self.residuals, &self.weights)?;
        let ridge: Vec<f64> = normal.diagonal().iter().map(|d| d * 1e-10).collect();
        let Some(step) = normal.step(&ridge) else { return Ok(f64::INFINITY) };
        self.plant
            .unknowns()
            .into_iter()
            .zip(step)
            .for_each(|(entry, step)| solution[entry] += step);
        self.plant.residuals(solution, &mut self.residuals)?;
        Ok(self.cost.of(&mut kept(&self.residuals, self.skip)))
    }

    /// `solution`, with the entries in which the output is linear forgotten and solved for afresh.
    pub fn resolved(&mut self, mut solution: Vec<f64>) -> Result<Vec<f64>> {
        if !self.solved.is_empty() {
            solution[self.solved.clone()].fill(0.0);
            self.solve(&mut solution)?;
        }
        Ok(solution)
    }

    /// The solution that does what `start` does for the `simpler` model, as nearly as it can.
    pub fn grow(&mut self, simpler: &Simpler, start: &Start, seed: u64) -> Result<Start> {
        let (task, mut rng) = (self.plant.task, Xoshiro256PlusPlus::seed_from_u64(seed));
        let (model, count) = (task.model, simpler.model.n_params());
        let mut solution = vec![0.0; model.n_params()];
        solution.extend(&start.solution[count..]);
        let mut sums = Vec::new();
        for (block, &source) in simpler.sources.iter().enumerate() {
            let theirs = source.map(|source| &start.solution[simpler.model.block_params(source)]);
            if source.is_some_and(|source| simpler.model.blocks[source] == model.blocks[block]) {
                solution[model.block_params(block)].copy_from_slice(theirs.unwrap_or(&[]));
                continue;
            }
            for node in model.nodes.iter().filter(|node| node.block == block) {
                let (feeds, poles) = theirs.unwrap_or(&[1.0]).split_at(node.feeds().len());
                let weights: Vec<f64> =
                    poles.iter().map(|f| -f).chain(feeds.iter().copied()).collect();
                // Until the signals' sizes are known, a network has to be linear over any.
                let huge = vec![1e6; model.n_signals()];
                imitate_sum(node, &mut solution[node.params.clone()], &weights, &huge, &mut rng);
                sums.push((node, weights));
            }
        }
        for (node, weights) in sums {
            match node.kernel {
                Kernel::Mlp(_) => {
                    let extents = self.plant.extents(&solution, 0..node.signal + 1)?;
                    let sizes: Vec<f64> = extents.iter().map(|e| e.size().max(1e-100)).collect();
                    imitate_sum(
                        node,
                        &mut solution[node.params.clone()],
                        &weights,
                        &sizes,
                        &mut rng,
                    );
                }
                Kernel::Piecewise(line) => {
                    self.adapt(node, &mut solution)?;
                    solution[node.params.clone()].copy_within(..line.knots, line.knots);
                }
                Kernel::Tanh(_) => self.adapt(node, &mut solution)?,
                _ => {}
            }
        }
        Ok(Start { solution: self.resolved(solution)?, history: start.history.clone() })
    }
}

/// Sets a node to the weighted sum of its variables, given the sizes of all signals.
fn imitate_sum(
    node: &Node,
    params: &mut [f64],
    weights: &[f64],
    sizes: &[f64],
    rng: &mut Xoshiro256PlusPlus,
) {
    match node.kernel {
        Kernel::Polynomial(_) => params[1..=weights.len()].copy_from_slice(weights),
        Kernel::Piecewise(line) => {
            (0..params.len()).for_each(|p| params[p] = (p % line.knots) as f64)
        }
        Kernel::Mlp(mlp) => {
            let (hidden, outputs) = params.split_at_mut(mlp.output_layer(weights.len()));
            for unit in hidden.chunks_mut(weights.len() + 1) {
                let (bias, inputs) = unit.split_last_mut().expect("a unit has a bias");
                let share = (1.5 / inputs.len() as f64).sqrt();
                for (weight, tap) in inputs.iter_mut().zip(&node.taps) {
                    *weight = rng.random_range(-share..share) / sizes[tap.signal];
                }
                *bias = rng.random_range(-1.0..1.0);
            }
            // The first unit carries the sum on its straight part. Feedback magnifies any bend.
            let squeeze = if node.order() > 0 { 0.05 } else { 0.3 } / sizes[node.signal];
            hidden.iter_mut().zip(weights).for_each(|(weight, w)| *weight = squeeze * w);
            hidden[weights.len()] = 0.0;
            let (slope, centre) =
                if mlp.activation == Activation::Sigmoid { (0.25, 0.5) } else { (1.0, 0.0) };
            outputs.fill(0.0);
            outputs[0] = 1.0 / (slope * squeeze);
            outputs[mlp.hidden] = -centre * outputs[0];
        }
        _ => {}
    }
}

/// Starts a denominator where it would have settled, had the past been like the first samples.
pub fn guess_state(plant: &mut Plant, node: &Node, solution: &mut [f64]) -> Result<()> {
    let task = plant.task;
    let at_rest = poles::at_rest(&solution[node.params.clone()]);
    let memory = at_rest.powf(-1.0 / node.order() as f64).clamp(1.0, 1e6) as usize;
    let feed = &task.model.nodes[node.signal - 1 - task.model.inputs];
    for recording in (0..task.data.len()).filter(|_| task.has_state) {
        let (mut sum, mut count) = (0.0, 0.0);
        let nodes = node.signal - task.model.inputs;
        plant.run(solution, recording, feed.known_from + memory, nodes, |simulator, chunk| {
            let values = simulator.signal(feed.signal, chunk.len()).iter();
            for value in values.skip(feed.known_from.saturating_sub(chunk.start)) {
                (sum, count) = (sum + value, count + 1.0);
            }
        })?;
        solution[task.state_of(recording)][node.states.clone()]
            .fill(sum / f64::max(count, 1.0) / at_rest);
    }
    Ok(())
}

/// A model with one kind of nonlinearity taken out, whose fit is a start for the whole.
pub struct Simpler {
    pub model: Model,
    /// For each block of the whole model, the block that stands for it here.
    sources: Vec<Option<usize>>,
}

impl Simpler {
    /// Makes each NARX linear or, if there is none, each static block.
    pub fn of(model: &Model) -> Result<Option<Self>> {
        let is_static = |block: &Block| matches!(block, Block::Static(_));
        let has_narx = model.has_narx();
        if !has_narx && (model.blocks.iter().all(is_static) || !model.blocks.iter().any(is_static))
        {
            return Ok(None);
        }
        let (mut blocks, mut sources) = (Vec::new(), Vec::new());
        for (index, block) in model.blocks.iter().enumerate() {
            let joins = model.nodes.iter().any(|node| node.block == index && node.taps.len() > 1);
            let stand_in = match block {
                Block::Narx { lags, feedback, .. } => {
                    Some(Block::Filter { lags: lags.clone(), poles: *feedback })
                }
                Block::Static(Shape::Polynomial { .. } | Shape::Mlp(_)) if joins && !has_narx => {
                    Some(Block::Filter { lags: vec![Lags { count: 1, delay: 0 }], poles: 0 })
                }
                Block::Static(_) if !has_narx => None,
                _ => Some(block.clone()),
            };
            sources.push(stand_in.is_some().then_some(blocks.len()));
            blocks.extend(stand_in);
        }
        Ok(Some(Self { model: Model::new(blocks, model.inputs)?, sources }))
    }
}
