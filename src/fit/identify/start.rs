//! Starting points: a search over the few parameters that matter globally, with the linear ones
//! solved for, and the growth of a model from a simpler one.

use std::ops::Range;

use rand::SeedableRng;

use super::plant::{Plant, Task};
use super::tuning::{GENERATIONS, population};
use crate::Result;
use crate::cost::Cost;
use crate::data::{Affine, Extent, kept, spread};
use crate::model::blocks::{Dynamics, Lags, Oe};
use crate::model::kernel::{Generator, WeightedSum};
use crate::model::{Block, Model, Node, System};
use crate::search::{self, Classic, DeSettings, Method, Stop, Strategy};
use crate::solve::{FreeRun, Problem, solve_linear};

/// Completes partial solutions, under some weights.
pub struct Initialiser<'a> {
    task: &'a Task<'a>,
    plant: Plant<'a>,
    weights: &'a [f64],
    /// The parameters that are solved for, with the offset and the last block's state.
    solved: Range<usize>,
}

impl<'a> Initialiser<'a> {
    pub fn new(task: &'a Task, weights: &'a [f64]) -> Self {
        let last = task.system.last();
        let driver = task.system.driver(last.signal).expect("the last signal has a node");
        let own = if driver.order() == 0 { driver.output_weights() } else { 0..0 };
        let solved = driver.params.start + own.start..driver.params.start + own.end;
        let states =
            if task.has_state && last.is_denominator() { last.states.clone() } else { 0..0 };
        Self {
            task,
            plant: Plant(FreeRun::new(task, solved.clone(), true, states)),
            weights,
            solved,
        }
    }

    /// Differential evolution over coordinates in [-1, 1] that always give a stable, well-scaled
    /// model. Returns a solution, and the best cost of each generation.
    pub fn search(&mut self, cost: &dyn Cost, seed: u64) -> Result<(Vec<f64>, Vec<f64>)> {
        let (task, weights) = (self.task, self.weights);
        let dimensions = task.system.n_params() - self.solved.len();
        let mut score = |coordinates: &[f64]| {
            task.runtime.check()?;
            let solution = self.decode(coordinates)?;
            cost.value(&mut kept(&self.plant.residuals(&solution)?, weights), None, task.runtime)
        };
        if dimensions == 0 {
            let history = vec![score(&[])?];
            return Ok((self.decode(&[])?, history));
        }
        let method = Method::De(DeSettings {
            strategy: Strategy::Classic(Classic::rand1bin(0.6, 0.9)),
            population: Some(population(dimensions)),
            generations: Some(GENERATIONS),
        });
        let (bounds, stop) = (vec![(-1.0, 1.0); dimensions], Stop::default());
        let outcome = search::minimize(
            &method,
            &bounds,
            &[],
            stop,
            seed,
            &mut search::one_by_one(score),
            task.runtime,
        )?;
        Ok((self.decode(&outcome.x)?, outcome.history))
    }

    fn decode(&mut self, coordinates: &[f64]) -> Result<Vec<f64>> {
        let (task, model) = (self.task, self.task.system);
        let mut solution = vec![0.0; task.solution_len()];
        let searched = (0..model.n_params()).filter(|p| !self.solved.contains(p));
        searched.zip(coordinates).for_each(|(p, &coordinate)| solution[p] = coordinate);
        let longest = task.recordings.iter().fold(0, |longest, each| each.len.max(longest));
        for node in &model.nodes {
            node.kernel.decode_start(&mut solution[node.params.clone()], longest);
            if !node.kernel.is_linear() {
                let extents = self.variables(node, &mut solution)?;
                node.kernel.adapt(&mut solution[node.params.clone()], &extents);
            } else if node.is_denominator() && node.block != model.last().block {
                guess_state(&mut self.plant, node, &mut solution)?;
            }
        }
        self.solve(solution)
    }

    /// Where a node's variables lie. If it wants them of some size, what feeds it is rescaled.
    fn variables(&mut self, node: &Node, solution: &mut [f64]) -> Result<Vec<Extent>> {
        let (task, signals) = (self.task, node.taps.iter().map(|tap| tap.signal));
        let (first, last) =
            (signals.clone().min().unwrap_or(0), signals.clone().max().unwrap_or(0));
        let extents = self.plant.extents(solution, first..last + 1)?;
        let gain = node.kernel.wanted_size().map(|size| size / extents[0].size());
        if let (Some(gain), Some(driver)) =
            (gain.filter(|g| g.is_finite()), task.system.driver(first))
        {
            driver.change_output(&mut solution[driver.params.clone()], Affine::scaling(gain));
            let states = &task.system.nodes[first - task.system.inputs].states;
            for recording in (0..task.recordings.len()).filter(|_| task.has_state) {
                solution[task.state_of(recording)][states.clone()]
                    .iter_mut()
                    .for_each(|s| *s *= gain);
            }
        }
        Ok(signals.map(|signal| extents[signal - first]).collect())
    }

    /// Sets the entries in which the output is linear by least squares.
    fn solve(&mut self, mut solution: Vec<f64>) -> Result<Vec<f64>> {
        let (run, weights) = (&mut self.plant.0, self.weights);
        let residuals = spread(kept(&run.residuals(&solution)?, weights), weights);
        solve_linear(
            run.normal(&solution, &residuals, weights)?,
            &run.unknowns(),
            &mut solution,
            &[],
        );
        Ok(solution)
    }

    /// `solution`, with the entries in which the output is linear forgotten and solved for afresh.
    pub fn resolved(&mut self, mut solution: Vec<f64>) -> Result<Vec<f64>> {
        solution[self.solved.clone()].fill(0.0);
        if self.solved.is_empty() { Ok(solution) } else { self.solve(solution) }
    }

    /// The solution that does what `start` does for the `submodel`, as nearly as it can.
    pub fn grow(&mut self, submodel: &Submodel, start: &[f64], seed: u64) -> Result<Vec<f64>> {
        let (model, rng) = (self.task.system, &mut Generator::seed_from_u64(seed));
        let mut solution = vec![0.0; model.n_params()];
        solution.extend(&start[submodel.model.n_params()..]);
        let mut imitate =
            |node: &Node, params: &mut [f64], weights: &[f64], variables: &[Extent], output| {
                let sum = WeightedSum { weights, variables, output, is_fed_back: node.order() > 0 };
                node.kernel.imitate(&mut params[node.params.clone()], &sum, rng);
            };
        let mut sums = Vec::new();
        for (block, &source) in submodel.sources.iter().enumerate() {
            let theirs = source.map(|source| &start[submodel.model.block_params(source)]);
            if source.is_some_and(|source| submodel.model.blocks[source] == model.blocks[block]) {
                solution[model.block_params(block)].copy_from_slice(theirs.unwrap_or(&[]));
                continue;
            }
            for node in model.nodes.iter().filter(|node| node.block == block) {
                let (feeds, poles) = theirs.unwrap_or(&[1.0]).split_at(node.feeds().len());
                let weights = Vec::from_iter(poles.iter().map(|f| -f).chain(feeds.iter().copied()));
                // Until the signals' sizes are known, a kernel has to be linear over any.
                let huge = Extent::of(&[-1e6, 1e6]);
                imitate(node, &mut solution, &weights, &vec![huge; weights.len()], huge);
                sums.push((node, weights));
            }
        }
        for (node, weights) in sums {
            let variables = self.variables(node, &mut solution)?;
            let output = self.plant.extents(&solution, node.signal..node.signal + 1)?[0];
            imitate(node, &mut solution, &weights, &variables, output);
        }
        self.resolved(solution)
    }
}

/// Starts a denominator where it would have settled, had the past been like the first samples.
pub fn guess_state(plant: &mut Plant, node: &Node, solution: &mut [f64]) -> Result<()> {
    let task = plant.0.experiment;
    let gain = node.static_gains(&solution[node.params.clone()])[0];
    let memory = gain.powf(1.0 / node.order() as f64).clamp(1.0, 1e6) as usize;
    let first = task.system.nodes[node.signal - 1 - task.system.inputs].known_from;
    for recording in (0..task.recordings.len()).filter(|_| task.has_state) {
        let (mut feed, signals) = (Extent::EMPTY, node.signal - 1..node.signal);
        plant.trace(
            solution,
            recording,
            signals,
            |_| first..first + memory,
            |_, piece| feed.add(piece),
        )?;
        solution[task.state_of(recording)][node.states.clone()].fill(feed.mean * gain);
    }
    Ok(())
}

/// A model with one kind of nonlinearity taken out, whose fit is a start for the whole.
pub struct Submodel {
    pub model: Model,
    /// For each block of the whole model, the block that stands for it here.
    sources: Vec<Option<usize>>,
}

impl Submodel {
    /// Makes nonlinear dynamics linear or, if there are none, each static block.
    pub fn of(model: &Model) -> Result<Option<Self>> {
        let statics =
            model.blocks.iter().filter(|block| block.dynamics() == Dynamics::Static).count();
        let keeps_statics = model.has_nonlinear_dynamics();
        if !keeps_statics && (statics == 0 || statics == model.blocks.len()) {
            return Ok(None);
        }
        let (mut blocks, mut sources) = (Vec::new(), Vec::new());
        for (index, block) in model.blocks.iter().enumerate() {
            let joins = model.nodes.iter().any(|node| node.block == index && node.taps.len() > 1);
            let stand_in = match block.dynamics() {
                Dynamics::Nonlinear(lags, nf) => Some(Block::Oe(Oe { lags, nf })),
                Dynamics::Static if !keeps_statics => {
                    joins.then(|| Block::Oe(Oe { lags: Lags::new(1, 0), nf: 0 }))
                }
                Dynamics::Static | Dynamics::Linear => Some(block.clone()),
            };
            sources.push(stand_in.is_some().then_some(blocks.len()));
            blocks.extend(stand_in);
        }
        Ok(Some(Self { model: Model::new(blocks, model.inputs)?, sources }))
    }
}
