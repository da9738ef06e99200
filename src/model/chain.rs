//! Blocks as users describe them, and the wired-up model that they make.

use std::ops::Range;

use super::linear::Linear;
use super::map::Map;
use super::mlp::Mlp;
use super::piecewise::Piecewise;
use super::poles::{self, AllPole};
use super::polynomial::Polynomial;
use super::tanh::Tanh;
use crate::{Result, ensure};

pub const MAX_PARAMS: usize = 4096;
pub const MAX_LAG: usize = 100_000;
pub const MAX_INPUTS: usize = 256;

/// `count` consecutive past values of a signal, the newest `delay` samples old.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lags {
    pub count: usize,
    pub delay: usize,
}

/// A function with no memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Tanh,
    Polynomial { degree: usize },
    Piecewise { knots: usize },
    Mlp(Mlp),
}

/// `lags` has one entry for each input of the block, or one for all.
#[derive(Clone, Debug, PartialEq)]
pub enum Block {
    /// `B(q) / F(q)`, which is a FIR filter if it has no poles.
    Filter {
        lags: Vec<Lags>,
        poles: usize,
    },
    Static(Shape),
    /// A function of the inputs' lags and of its own last `feedback` outputs.
    Narx {
        lags: Vec<Lags>,
        feedback: usize,
        shape: Shape,
    },
}

#[derive(Clone, Debug)]
pub enum Kernel {
    Linear(Linear),
    AllPole(AllPole),
    Tanh(Tanh),
    Polynomial(Polynomial),
    Piecewise(Piecewise),
    Mlp(Mlp),
}

/// Evaluates an expression with `map` bound to the [`Map`] inside a [`Kernel`].
macro_rules! with_map {
    ($kernel:expr, $map:ident => $body:expr) => {
        match $kernel {
            $crate::model::Kernel::Linear($map) => $body,
            $crate::model::Kernel::AllPole($map) => $body,
            $crate::model::Kernel::Tanh($map) => $body,
            $crate::model::Kernel::Polynomial($map) => $body,
            $crate::model::Kernel::Piecewise($map) => $body,
            $crate::model::Kernel::Mlp($map) => $body,
        }
    };
}
pub(crate) use with_map;

#[derive(Clone, Copy, Debug)]
pub struct Tap {
    pub signal: usize,
    pub lag: usize,
}

/// One map and its wiring. The model's inputs are the first signals, and each node adds one.
#[derive(Clone, Debug)]
pub struct Node {
    pub kernel: Kernel,
    /// The map's variables: first its own last outputs, one for each state, then other signals.
    pub taps: Vec<Tap>,
    pub signal: usize,
    pub block: usize,
    pub params: Range<usize>,
    /// Its part of the initial state, which is its outputs from `known_from` on.
    pub states: Range<usize>,
    /// The first sample that owes nothing to inputs from before the record.
    pub known_from: usize,
}

impl Node {
    pub fn order(&self) -> usize {
        self.states.len()
    }

    /// The taps on signals other than its own.
    pub fn feeds(&self) -> &[Tap] {
        &self.taps[self.order()..]
    }

    /// The samples of `chunk` that an initial state dictates, counted from the chunk's start.
    pub fn dictated(&self, chunk: &Range<usize>) -> Range<usize> {
        let within = |t: usize| t.clamp(chunk.start, chunk.end) - chunk.start;
        within(self.known_from)..within(self.known_from + self.order())
    }
}

#[derive(Clone, Debug)]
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
            signals = model.add_block(&block, &signals)?;
            model.blocks.push(block);
        }
        ensure!(
            signals.len() == 1,
            "this model treats each of the {inputs} inputs alone: end it with a block that joins \
             them, such as FIR(1)"
        );
        Ok(model)
    }

    /// Wires `block` to `sources`, and returns the signals that it makes.
    fn add_block(&mut self, block: &Block, sources: &[usize]) -> Result<Vec<usize>> {
        let now = |&signal: &usize| Tap { signal, lag: 0 };
        match *block {
            Block::Filter { ref lags, poles } => {
                let mut signal = self.add_node(Kernel::Linear(Linear), 0, taps(lags, sources)?)?;
                if poles > 0 {
                    signal = self.add_node(Kernel::AllPole(AllPole), poles, vec![now(&signal)])?;
                }
                Ok(vec![signal])
            }
            Block::Static(shape @ (Shape::Tanh | Shape::Piecewise { .. })) => sources
                .iter()
                .map(|s| self.add_node(kernel(shape, 1, 0)?, 0, vec![now(s)]))
                .collect(),
            Block::Static(shape) => {
                let taps = sources.iter().map(now).collect();
                Ok(vec![self.add_node(kernel(shape, sources.len(), 0)?, 0, taps)?])
            }
            Block::Narx { ref lags, feedback, shape } => {
                ensure!(
                    matches!(shape, Shape::Polynomial { .. } | Shape::Mlp(_)),
                    "the f of a NARX must be a Polynomial or an MLP"
                );
                let taps = taps(lags, sources)?;
                Ok(vec![self.add_node(
                    kernel(shape, feedback + taps.len(), feedback)?,
                    feedback,
                    taps,
                )?])
            }
        }
    }

    fn add_node(&mut self, kernel: Kernel, order: usize, feeds: Vec<Tap>) -> Result<usize> {
        let signal = self.inputs + self.nodes.len();
        let count = with_map!(&kernel, map => map.n_params(order + feeds.len()));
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

    pub fn n_params(&self) -> usize {
        self.nodes.last().map_or(0, |node| node.params.end)
    }

    pub fn n_states(&self) -> usize {
        self.nodes.last().map_or(0, |node| node.states.end)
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

    pub fn has_narx(&self) -> bool {
        self.blocks.iter().any(|block| matches!(block, Block::Narx { .. }))
    }

    pub fn has_network(&self) -> bool {
        self.nodes.iter().any(|node| matches!(node.kernel, Kernel::Mlp(_)))
    }

    /// Whether least squares alone finds the best parameters.
    pub fn is_linear_in_params(&self) -> bool {
        matches!(&self.nodes[..], [node] if node.order() == 0 && matches!(node.kernel, Kernel::Linear(_) | Kernel::Polynomial(_)))
    }

    /// How many past samples of each signal are read.
    pub fn memories(&self) -> Vec<usize> {
        let mut memories = vec![0; self.n_signals()];
        for tap in self.nodes.iter().flat_map(|node| &node.taps) {
            memories[tap.signal] = tap.lag.max(memories[tap.signal]);
        }
        memories
    }

    /// Roughly the time to simulate one sample of one candidate, to decide on threads.
    pub fn nanos_per_sample(&self) -> f64 {
        let node_nanos = |node: &Node| match node.kernel {
            Kernel::Tanh(_) => 1.5,
            Kernel::Mlp(mlp) => 1.5 * mlp.hidden as f64,
            _ => 0.2,
        };
        self.nodes.iter().map(node_nanos).sum::<f64>() + 0.06 * self.n_params() as f64
    }

    /// Pulls unstable poles inside the unit circle, and puts knots in order.
    pub fn repair(&self, params: &mut [f64]) {
        for node in &self.nodes {
            match node.kernel {
                Kernel::AllPole(_) => poles::stabilise(&mut params[node.params.clone()]),
                Kernel::Piecewise(_) => Piecewise::order_knots(&mut params[node.params.clone()]),
                _ => {}
            }
        }
    }

    /// Fails unless `params` is a valid set for this model.
    pub fn check(&self, params: &[f64]) -> Result<()> {
        let wanted = self.n_params();
        ensure!(params.len() == wanted, "params must hold {wanted} values; got {}", params.len());
        for node in self.nodes.iter().filter(|node| matches!(node.kernel, Kernel::Piecewise(_))) {
            let knots = &params[node.params.clone()][..node.params.len() / 2];
            ensure!(
                knots.is_sorted_by(|a, b| a < b),
                "params must give a PiecewiseLinear increasing knot positions, and then the \
                 values there; got the positions {knots:?}"
            );
        }
        Ok(())
    }
}

fn taps(lags: &[Lags], sources: &[usize]) -> Result<Vec<Tap>> {
    ensure!(
        lags.len() == 1 || lags.len() == sources.len(),
        "a block has orders or delays for {} inputs, but is fed {}",
        lags.len(),
        sources.len()
    );
    let mut taps = Vec::new();
    for (&signal, &Lags { count, delay }) in sources.iter().zip(lags.iter().cycle()) {
        ensure!(
            taps.len() + count <= MAX_PARAMS,
            "the model has more than {MAX_PARAMS} parameters"
        );
        taps.extend((delay..delay + count).map(|lag| Tap { signal, lag }));
    }
    Ok(taps)
}

fn kernel(shape: Shape, variables: usize, feedback: usize) -> Result<Kernel> {
    Ok(match shape {
        Shape::Tanh => Kernel::Tanh(Tanh),
        Shape::Polynomial { degree } => {
            Kernel::Polynomial(Polynomial::new(degree, variables, feedback)?)
        }
        Shape::Piecewise { knots } => Kernel::Piecewise(Piecewise { knots }),
        Shape::Mlp(mlp) => Kernel::Mlp(mlp),
    })
}
