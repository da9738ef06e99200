//! Changes of units inside a model, and the rule that fixes a chain's redundant gains and constants.
//!
//! A gain or a constant can move from one block into the next without changing the output. The
//! rule: in every block but the last, the largest term has the coefficient 1; and every block
//! maps rest to rest, so that the fit's offset carries all constants.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::chain::with_map;
use super::map::{Map, Points, in_every_lane};
use super::mlp::Activation;
use super::piecewise::Piecewise;
use super::{Kernel, Model, Node, poles};
use crate::simd::LANES;
use crate::vectorized;

/// `new = gain * old + shift`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Affine {
    pub gain: f64,
    pub shift: f64,
}

impl Affine {
    pub const IDENTITY: Self = Self { gain: 1.0, shift: 0.0 };

    pub fn of(self, old: f64) -> f64 {
        self.gain * old + self.shift
    }
}

/// Where a signal lies.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub mean: f64,
    pub deviation: f64,
    pub low: f64,
    pub high: f64,
}

impl Extent {
    pub fn size(&self) -> f64 {
        self.mean.hypot(self.deviation)
    }

    pub fn after(&self, change: Affine) -> Self {
        let (a, b) = (change.of(self.low), change.of(self.high));
        let deviation = self.deviation * change.gain.abs();
        Self { mean: change.of(self.mean), deviation, low: a.min(b), high: a.max(b) }
    }
}

impl Node {
    /// The weights, among its own parameters, in which the output is linear. None if the
    /// output's scale is not the node's to choose.
    pub fn output_weights(&self) -> Range<usize> {
        let count = self.params.len();
        match self.kernel {
            Kernel::Linear(_) => 0..count,
            Kernel::Polynomial(_) => 1..count,
            Kernel::Piecewise(_) => count / 2..count,
            Kernel::Mlp(mlp) if mlp.output == Activation::Linear => {
                count - 1 - mlp.hidden..count - 1
            }
            _ => 0..0,
        }
    }

    /// Rewrites `params` for a variable that now arrives changed. A weighted sum has no constant
    /// in which to undo a shift, and passes that on.
    pub fn substitute(&self, params: &mut [f64], variable: usize, change: Affine) {
        let (scale, shift) = (1.0 / change.gain, -change.shift / change.gain);
        match &self.kernel {
            Kernel::Linear(_) => params[variable] *= scale,
            Kernel::Polynomial(polynomial) => polynomial.substitute(params, variable, scale, shift),
            Kernel::Piecewise(line) => {
                params[..line.knots].iter_mut().for_each(|x| *x = change.of(*x));
                Piecewise::order_knots(params);
            }
            Kernel::Mlp(mlp) => {
                for node in params.chunks_mut(self.taps.len() + 1).take(mlp.hidden) {
                    node[self.taps.len()] += node[variable] * shift;
                    node[variable] *= scale;
                }
            }
            Kernel::AllPole(_) | Kernel::Tanh(_) => {}
        }
    }

    /// Rewrites `params` so that the output, and so any feedback, is changed.
    pub fn change_output(&self, params: &mut [f64], change: Affine) {
        (0..self.order()).for_each(|variable| self.substitute(params, variable, change));
        let weights = self.output_weights();
        params[weights.clone()].iter_mut().for_each(|weight| *weight *= change.gain);
        match self.kernel {
            Kernel::Polynomial(_) => params[0] = change.of(params[0]),
            Kernel::Mlp(_) if !weights.is_empty() => {
                params[weights.end] = change.of(params[weights.end])
            }
            Kernel::Piecewise(_) => params[weights].iter_mut().for_each(|y| *y += change.shift),
            _ => {}
        }
    }

    /// The value at one point, and the derivatives there by parameter and then by variable.
    pub fn at(&self, params: &[f64], variables: &[f64]) -> (f64, Vec<f64>) {
        let (params, data) = (in_every_lane(params), in_every_lane(variables));
        let starts: Vec<usize> = (0..data.len()).step_by(LANES).collect();
        let points = Points { data: &data, starts: &starts };
        let mut partials = vec![0.0; params.len() + data.len()];
        let value = vectorized!(simd => value_and_partials(simd, &self.kernel, &params, points, &mut partials));
        (value, partials.into_iter().step_by(LANES).collect())
    }

    /// Slides the inner knots of a piecewise-linear node, along their lines, into a range.
    pub fn confine_knots(&self, params: &mut [f64], low: f64, high: f64) {
        let knots = params.len() / 2;
        if knots < 3 || low >= high || (low <= params[1] && params[knots - 2] <= high) {
            return;
        }
        let (before, gap) = (params.to_vec(), (high - low) / (10 * knots) as f64);
        for j in 0..knots {
            let (below, above) = (j as f64 - 1.0, (knots - j) as f64 - 2.0);
            params[j] = match j {
                0 => before[j].min(low - gap),
                _ if j == knots - 1 => before[j].max(high + gap),
                _ => before[j].max(low + below * gap).min(high - above * gap),
            };
            params[knots + j] = self.at(&before, &[params[j]]).0;
        }
    }

    /// The output that a node settles to with no input, sought from `near`.
    fn rest(&self, params: &[f64], near: f64) -> Option<f64> {
        let mut variables = vec![0.0; self.taps.len()];
        let mut level = if self.order() > 0 { near } else { 0.0 };
        for _ in 0..50 {
            variables[..self.order()].fill(level);
            let (value, partials) = self.at(params, &variables);
            if self.order() == 0 || (value - level).abs() <= 1e-13 * (value.abs() + near.abs()) {
                return Some(value);
            }
            let slope: f64 = partials[params.len()..][..self.order()].iter().sum();
            level += (value - level) / (1.0 - slope);
        }
        None
    }

    /// The output weight of the term that is largest over the signals' extents.
    fn pivot(&self, params: &[f64], extents: &[Extent]) -> Option<usize> {
        let size = |variable: usize| extents[self.taps[variable].signal].size();
        let influence = |&p: &usize| {
            params[p].abs()
                * match &self.kernel {
                    Kernel::Linear(_) => size(p),
                    Kernel::Polynomial(polynomial) => {
                        // A term with feedback in it does not scale with the output.
                        let factor = |&v: &usize| if v < self.order() { 0.0 } else { size(v) };
                        polynomial.terms()[p].iter().map(factor).product()
                    }
                    _ => 1.0,
                }
        };
        let largest = self.output_weights().max_by(|a, b| influence(a).total_cmp(&influence(b)));
        largest.filter(|p| influence(p) > 0.0)
    }
}

#[inline(always)]
fn value_and_partials<S: Simd>(
    simd: S,
    kernel: &Kernel,
    params: &[f64],
    points: Points,
    partials: &mut [f64],
) -> f64 {
    with_map!(kernel, map => {
        map.partials(simd, params, points, 0, partials, LANES);
        map.value::<S, 1>(simd, params, points, 0)[0][0]
    })
}

/// What may not change about a signal, because a `tanh` downstream could not undo it.
#[derive(Clone, Copy, Default)]
pub struct Pinned {
    pub gain: bool,
    pub shift: bool,
}

impl Model {
    pub fn pinned(&self) -> Vec<Pinned> {
        let mut pins = vec![Pinned::default(); self.n_signals()];
        for node in self.nodes.iter().rev() {
            let passed = match node.kernel {
                Kernel::Tanh(_) => Pinned { gain: true, shift: true },
                Kernel::AllPole(_) => pins[node.signal],
                Kernel::Linear(_) => Pinned { gain: false, ..pins[node.signal] },
                _ => Pinned::default(),
            };
            node.feeds().iter().for_each(|tap| pins[tap.signal] = passed);
        }
        pins
    }

    /// The node that sets the scale of `signal`, which a denominator leaves to its numerator.
    pub fn driver(&self, signal: usize) -> Option<&Node> {
        let node = self.node_of(signal)?;
        if matches!(node.kernel, Kernel::AllPole(_)) {
            self.node_of(signal - 1)
        } else {
            Some(node)
        }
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
                node.substitute(params, variable, changes[tap.signal]);
            }
            let fed = changes[node.feeds()[0].signal];
            if let Kernel::Piecewise(line) = node.kernel {
                move_ends(node, params, &extents[node.taps[0].signal]);
                hold(node.params.start, &[1.0]);
                hold(node.params.start + line.knots - 1, &[1.0]);
            }
            let change = if let Kernel::AllPole(_) = node.kernel {
                Affine { shift: fed.shift / poles::at_rest(params), ..fed }
            } else if node.output_weights().is_empty() {
                Affine::IDENTITY
            } else {
                let is_last = node.block == self.last().block;
                let mut shift = 0.0;
                if is_last && self.has_free_level() {
                    shift = (output.of(*offset) - level) / output.gain;
                    hold(count, &[1.0]);
                } else if !matches!(node.kernel, Kernel::Linear(_)) && !pins[node.signal].shift {
                    shift = -node.rest(params, extents[node.signal].mean).unwrap_or(0.0);
                }
                node.change_output(params, Affine { gain: 1.0, shift });
                let is_free = !is_last && !pins[node.signal].gain;
                let pivot = node.pivot(params, extents).filter(|_| is_free);
                let gain =
                    pivot.map_or(if is_last { output.gain } else { 1.0 }, |p| 1.0 / params[p]);
                node.change_output(params, Affine { gain, shift: 0.0 });
                if let Some(p) = pivot {
                    params[p] = 1.0;
                    hold(node.params.start + p, &[1.0]);
                }
                if let Kernel::Linear(_) = node.kernel {
                    let passed =
                        params.iter().zip(&node.taps).map(|(p, tap)| p * changes[tap.signal].shift);
                    Affine { gain, shift: passed.sum() }
                } else {
                    if !(pins[node.signal].shift || is_last && self.has_free_level()) {
                        let at_rest = node.at(params, &vec![0.0; node.taps.len()]).1;
                        hold(node.params.start, &at_rest[..params.len()]);
                    }
                    Affine { gain, shift: gain * shift }
                }
            };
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

/// Slides the end knots along their lines to the ends of the data, where that changes nothing.
fn move_ends(node: &Node, params: &mut [f64], extent: &Extent) {
    let knots = params.len() / 2;
    for (end, position) in [(0, extent.low), (knots - 1, extent.high)] {
        let mut moved = params.to_vec();
        moved[end] = position;
        moved[knots + end] = node.at(params, &[position]).0;
        let mut repaired = moved.clone();
        Piecewise::order_knots(&mut repaired);
        if repaired == moved && moved[0] < moved[knots - 1] {
            params.copy_from_slice(&moved);
        }
    }
}
