//! One kernel of a chain, with its wiring.

use std::ops::Range;

use super::kernel::{Kernel, Tap};
use crate::data::Affine;

/// The model's inputs are the first signals, and each node adds one.
#[derive(Debug)]
pub struct Node {
    pub kernel: Box<dyn Kernel>,
    /// The kernel's variables: first its own last outputs, one for each state, then other signals.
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

    /// Whether it is linear feedback, which leaves its scale to the node before it.
    pub fn is_denominator(&self) -> bool {
        self.kernel.is_linear() && self.order() > 0
    }

    /// The samples of `chunk` that an initial state dictates, counted from the chunk's start.
    pub fn dictated(&self, chunk: &Range<usize>) -> Range<usize> {
        let within = |t: usize| t.clamp(chunk.start, chunk.end) - chunk.start;
        within(self.known_from)..within(self.known_from + self.order())
    }

    pub fn output_weights(&self) -> Range<usize> {
        self.kernel.output_weights(self.params.len())
    }

    /// Rewrites `params` so that the output, and so any feedback, is changed.
    pub fn change_output(&self, params: &mut [f64], change: Affine) {
        (0..self.order()).for_each(|variable| self.kernel.substitute(params, variable, change));
        params[self.output_weights()].iter_mut().for_each(|weight| *weight *= change.gain);
        self.kernel.change_constants(params, change);
    }

    /// For a linear node, the output that a constant 1 at each feed settles to.
    pub fn static_gains(&self, params: &[f64]) -> Vec<f64> {
        let partials = self.kernel.at(params, &vec![0.0; self.taps.len()]).1;
        let (own, fed) = partials[params.len()..].split_at(self.order());
        fed.iter().map(|slope| slope / (1.0 - own.iter().sum::<f64>())).collect()
    }

    /// The output that it settles to with no input, sought from `near` by Newton's method.
    pub fn rest(&self, params: &[f64], near: f64) -> Option<f64> {
        let mut variables = vec![0.0; self.taps.len()];
        let mut level = if self.order() > 0 { near } else { 0.0 };
        for _ in 0..50 {
            variables[..self.order()].fill(level);
            let (value, partials) = self.kernel.at(params, &variables);
            if self.order() == 0 || (value - level).abs() <= 1e-13 * (value.abs() + near.abs()) {
                return Some(value);
            }
            let slope: f64 = partials[params.len()..][..self.order()].iter().sum();
            level += (value - level) / (1.0 - slope);
        }
        None
    }
}

/// How many past samples of each signal the `nodes` of a chain read.
pub fn memories(nodes: &[Node]) -> Vec<usize> {
    let mut memories = vec![0; nodes[0].signal + nodes.len()];
    for tap in nodes.iter().flat_map(|node| &node.taps) {
        memories[tap.signal] = tap.lag.max(memories[tap.signal]);
    }
    memories
}
