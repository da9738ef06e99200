//! A chain of blocks, wired for a number of inputs.

use std::ops::Range;

use super::blocks::{Block, Dynamics};
use super::kernel::{Kernel, MAX_PARAMS, Tap};
use super::node::Node;
use super::sensitivity::Sensitivity;
use super::simulator::{Layout, Signals};
use super::system::{Column, System};
use crate::{Result, ensure};

const MAX_LAG: usize = 100_000;
const MAX_INPUTS: usize = 256;

#[derive(Debug)]
pub struct Model {
    pub blocks: Vec<Block>,
    pub inputs: usize,
    pub nodes: Vec<Node>,
}

impl Model {
    pub fn new(blocks: Vec<Block>, inputs: usize) -> Result<Self> {
        ensure!(
            (1..=MAX_INPUTS).contains(&inputs),
            "u has {inputs} inputs, and the limit is {MAX_INPUTS}: samples go in rows, inputs in columns"
        );
        ensure!(!blocks.is_empty(), "a model needs at least one block");
        let mut model = Self { blocks: Vec::new(), inputs, nodes: Vec::new() };
        let mut signals: Vec<usize> = (0..inputs).collect();
        for block in blocks {
            signals = block
                .wire(&signals, &mut |kernel, order, feeds| model.add(kernel, order, feeds))?;
            model.blocks.push(block);
        }
        ensure!(
            signals.len() == 1,
            "this model treats each of the {inputs} inputs alone: end it with a block that joins \
             them, such as FIR(1)"
        );
        Ok(model)
    }

    fn add(&mut self, kernel: Box<dyn Kernel>, order: usize, feeds: Vec<Tap>) -> Result<usize> {
        let signal = self.inputs + self.nodes.len();
        let count = kernel.count_params(order + feeds.len());
        let (params, states) = (self.n_params(), self.n_states());
        ensure!(params + count <= MAX_PARAMS, "the model has more than {MAX_PARAMS} parameters");
        let known = |tap: &Tap| self.node_of(tap.signal).map_or(0, |n| n.known_from) + tap.lag;
        let known_from = feeds.iter().map(known).max().unwrap_or(0).saturating_sub(order);
        ensure!(known_from <= MAX_LAG, "the model looks back more than {MAX_LAG} samples");
        self.nodes.push(Node {
            kernel,
            taps: (1..=order).map(|lag| Tap { signal, lag }).chain(feeds).collect(),
            signal,
            block: self.blocks.len(),
            params: params..params + count,
            states: states..states + order,
            known_from,
        });
        Ok(signal)
    }

    pub fn n_signals(&self) -> usize {
        self.inputs + self.nodes.len()
    }

    pub fn last(&self) -> &Node {
        self.nodes.last().expect("a model has a block")
    }

    /// The node that makes `signal`, unless that is an input.
    pub fn node_of(&self, signal: usize) -> Option<&Node> {
        self.nodes.get(signal.checked_sub(self.inputs)?)
    }

    pub fn block_params(&self, block: usize) -> Range<usize> {
        let before = |block: usize| {
            self.nodes.iter().filter(|n| n.block < block).map(|n| n.params.len()).sum()
        };
        before(block)..before(block + 1)
    }

    /// The signals that a block reads.
    pub fn block_sources(&self, block: usize) -> Range<usize> {
        let first = self.inputs + self.nodes.iter().take_while(|node| node.block < block).count();
        let taps = self.nodes.iter().filter(|node| node.block == block).flat_map(Node::feeds);
        taps.map(|tap| tap.signal).min().unwrap_or(0)..first
    }

    /// Whether a nonlinearity has lags or feedback of its own.
    pub fn has_nonlinear_dynamics(&self) -> bool {
        self.blocks.iter().any(|block| matches!(block.dynamics(), Dynamics::Nonlinear(..)))
    }

    pub fn is_linear(&self) -> bool {
        self.nodes.iter().all(|node| node.kernel.is_linear())
    }

    pub fn has_random_start(&self) -> bool {
        self.nodes.iter().any(|node| node.kernel.has_random_start())
    }

    /// The taps, if it is just a FIR filter.
    pub fn fir_taps(&self) -> Option<&[Tap]> {
        (self.nodes.len() == 1 && self.last().kernel.is_linear()).then(|| &self.last().taps[..])
    }

    /// Roughly the time to simulate one sample of one candidate, to decide on threads.
    pub fn nanos_per_sample(&self) -> f64 {
        self.nodes.iter().map(|node| node.kernel.nanos()).sum::<f64>()
            + 0.06 * self.n_params() as f64
    }

    /// Fails unless `params` is a valid set for this model.
    pub fn check(&self, params: &[f64]) -> Result<()> {
        let wanted = self.n_params();
        ensure!(params.len() == wanted, "params must hold {wanted} values; got {}", params.len());
        self.nodes.iter().try_for_each(|node| node.kernel.check(&params[node.params.clone()]))
    }
}

impl System for Model {
    type State = Signals;
    type Sensitivity = Sensitivity;

    fn n_inputs(&self) -> usize {
        self.inputs
    }

    fn n_outputs(&self) -> usize {
        1
    }

    fn n_params(&self) -> usize {
        self.nodes.last().map_or(0, |node| node.params.end)
    }

    fn n_states(&self) -> usize {
        self.nodes.last().map_or(0, |node| node.states.end)
    }

    fn lead_in(&self) -> usize {
        self.last().known_from
    }

    fn repair(&self, params: &mut [f64]) {
        self.nodes.iter().for_each(|node| node.kernel.repair(&mut params[node.params.clone()]));
    }

    fn state(&self) -> Signals {
        Signals::new(&self.nodes, Layout::Time)
    }

    /// A state in the layout of candidates takes a row of `params` for each.
    fn reset(&self, state: &mut Signals, params: &[f64], initial: Option<&[f64]>) {
        state.reset(params, initial);
    }

    fn advance(&self, state: &mut Signals, inputs: &[f64], samples: Range<usize>) {
        state.advance(&self.nodes, inputs, samples);
    }

    fn output<'s>(&self, state: &'s Signals, _output: usize) -> &'s [f64] {
        state.signal(self.last().signal)
    }

    fn sensitivity(&self, columns: Vec<Column>) -> Sensitivity {
        Sensitivity::new(&self.nodes, columns)
    }

    fn differentiate(&self, state: &Signals, sensitivity: &mut Sensitivity) {
        sensitivity.advance(&self.nodes, state);
    }

    fn jacobian<'s>(&self, sensitivity: &'s mut Sensitivity, _: usize) -> (&'s mut [f64], usize) {
        sensitivity.output()
    }
}
