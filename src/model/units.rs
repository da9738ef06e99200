//! Changes of units inside a model, and the rule that fixes a chain's redundant gains and constants.
//!
//! A gain or a constant can move from one block into the next without changing the output. The
//! rule: in every block but the last, the largest term has the coefficient 1; and every block
//! maps rest to rest, so that the fit's offset carries all constants.

use super::chain::Model;
use super::kernel::Pinned;
use super::node::Node;
use super::system::System;
use crate::data::{Affine, Extent};

/// The output weight of a node's term that is largest over the signals' extents.
fn pivot(node: &Node, params: &[f64], extents: &[Extent]) -> Option<usize> {
    let mut sizes = Vec::from_iter(node.taps.iter().map(|tap| extents[tap.signal].size()));
    // A term with feedback in it does not scale with the output.
    sizes[..node.order()].fill(0.0);
    let influence = |&p: &usize| params[p].abs() * node.kernel.term_size(p, &sizes);
    let largest = node.output_weights().max_by(|a, b| influence(a).total_cmp(&influence(b)));
    largest.filter(|p| influence(p) > 0.0)
}

impl Model {
    pub fn pinned(&self) -> Vec<Pinned> {
        let mut pins = vec![Pinned::default(); self.n_signals()];
        for node in self.nodes.iter().rev() {
            let passed = node.kernel.pins(pins[node.signal]);
            node.feeds().iter().for_each(|tap| pins[tap.signal] = passed);
        }
        pins
    }

    /// The node that sets the scale of `signal`, which a denominator leaves to its numerator.
    pub fn driver(&self, signal: usize) -> Option<&Node> {
        let node = self.node_of(signal)?;
        if node.is_denominator() { self.node_of(signal - 1) } else { Some(node) }
    }

    /// Whether the parameters can give the output any scale.
    pub fn has_free_gain(&self) -> bool {
        self.driver(self.last().signal).is_some_and(|node| !node.output_weights().is_empty())
    }

    /// Whether the last block is a NARX that can move its output, feedback and all, to any level.
    pub fn has_free_level(&self) -> bool {
        self.last().order() > 0 && !self.last().output_weights().is_empty()
    }

    /// Rewrites a solution for inputs and an output in other units, and applies the rule.
    ///
    /// `solution` holds the parameters, the offset and any number of initial states. A model with
    /// a [free level](Self::has_free_level) gets the offset `level`. Returns the combinations of
    /// parameters and offset that the rule holds fixed.
    pub fn restate(
        &self,
        solution: &mut [f64],
        extents: &mut [Extent],
        inputs: &[Affine],
        output: Affine,
        level: f64,
    ) -> Vec<Vec<f64>> {
        let (count, pins) = (self.n_params(), self.pinned());
        let (all_params, rest) = solution.split_at_mut(count);
        let (offset, states) = rest.split_first_mut().expect("a solution has an offset");
        let mut changes = inputs.to_vec();
        extents.iter_mut().zip(inputs).for_each(|(extent, &change)| *extent = extent.after(change));
        let mut constraints = Vec::new();
        let mut hold = |first: usize, weights: &[f64]| {
            let mut constraint = vec![0.0; count + 1];
            constraint[first..][..weights.len()].copy_from_slice(weights);
            constraints.push(constraint);
        };

        for node in &self.nodes {
            let params = &mut all_params[node.params.clone()];
            for (variable, tap) in node.taps.iter().enumerate().skip(node.order()) {
                node.kernel.substitute(params, variable, changes[tap.signal]);
            }
            if let Some(knots) = node.kernel.knots() {
                let fixed = knots.standardise(params, &extents[node.taps[0].signal]);
                fixed.into_iter().for_each(|p| hold(node.params.start + p, &[1.0]));
            }
            let (is_last, pinned) = (node.block == self.last().block, pins[node.signal]);
            let mut change = Affine::IDENTITY;
            if node.is_denominator() {
                change.gain = changes[node.feeds()[0].signal].gain;
            } else if !node.output_weights().is_empty() {
                let takes_level = is_last && self.has_free_level();
                let keeps_rest = !(takes_level || node.kernel.is_linear() || pinned.shift);
                if takes_level {
                    change.shift = (output.of(*offset) - level) / output.gain;
                    hold(count, &[1.0]);
                } else if keeps_rest {
                    change.shift = -node.rest(params, extents[node.signal].mean).unwrap_or(0.0);
                }
                node.change_output(params, change);
                let pivot = pivot(node, params, extents).filter(|_| !is_last && !pinned.gain);
                let gain =
                    pivot.map_or(if is_last { output.gain } else { 1.0 }, |p| 1.0 / params[p]);
                node.change_output(params, Affine::scaling(gain));
                change = Affine { gain, shift: gain * change.shift };
                if let Some(p) = pivot {
                    params[p] = 1.0;
                    hold(node.params.start + p, &[1.0]);
                }
                if keeps_rest {
                    let at_rest = node.kernel.at(params, &vec![0.0; node.taps.len()]).1;
                    hold(node.params.start, &at_rest[..params.len()]);
                }
            }
            if node.kernel.is_linear() {
                let passed = node.static_gains(params).into_iter().zip(node.feeds());
                change.shift = passed.map(|(gain, tap)| gain * changes[tap.signal].shift).sum();
            }
            extents[node.signal] = extents[node.signal].after(change);
            for state in states.chunks_mut(self.n_states().max(1)) {
                state[node.states.clone()].iter_mut().for_each(|value| *value = change.of(*value));
            }
            changes.push(change);
        }
        let carried = output.of(*offset) - changes[self.last().signal].shift;
        *offset = if self.has_free_level() { level } else { carried };
        constraints
    }
}
