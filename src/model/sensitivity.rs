//! Exact derivatives of a model's output, carried forward beside its simulation.
//!
//! Along a known trajectory every node is linear: its derivative is its own partial, plus each
//! tap's derivative times the partial by that tap.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::node::{Node, memories};
use super::simulator::Signals;
use super::system::{CHUNK, Column};
use crate::simd::{Buffer, LANES, Vector, load, store};
use crate::vectorized;

/// The length of a row of partials. The padding keeps rows out of each other's cache sets.
const ROW: usize = CHUNK + LANES;
/// A derivative that has decayed to this is dropped, before it turns subnormal and slow.
const NEGLIGIBLE: f64 = 1e-100;

/// The derivatives of one signal: a column each, with its past ahead of the chunk.
struct Derivatives {
    data: Buffer,
    origin: usize,
    stride: usize,
    /// The columns that can be other than zero.
    live: Vec<usize>,
}

pub struct Sensitivity {
    columns: Vec<Column>,
    nodes: Vec<Derivatives>,
    partials: Buffer,
    interleaved: Buffer,
    /// The samples in the chunk before.
    done: usize,
}

impl Sensitivity {
    pub fn new(nodes: &[Node], columns: Vec<Column>) -> Self {
        let memories = memories(nodes);
        let derivatives = |node: &Node| {
            let origin = memories[node.signal].next_multiple_of(LANES);
            let is_live = |&c: &usize| match columns[c] {
                Column::Param(p) => p < node.params.end,
                Column::State(s) => s < node.states.end,
                Column::Spare => false,
            };
            let live: Vec<usize> = (0..columns.len()).filter(is_live).collect();
            let stride = origin + ROW;
            Derivatives { data: Buffer::zeros(columns.len() * stride), origin, stride, live }
        };
        let most = |size: fn(&Node) -> usize| nodes.iter().map(size).max().unwrap_or(0);
        Self {
            done: 0,
            nodes: nodes.iter().map(derivatives).collect(),
            partials: Buffer::zeros(most(|node| node.params.len() + node.taps.len()) * ROW),
            interleaved: Buffer::zeros((most(Node::order) + CHUNK) * LANES),
            columns,
        }
    }

    /// Carries the derivatives through the chunk that `state`, in time layout, has just run.
    pub fn advance(&mut self, nodes: &[Node], state: &Signals) {
        let (chunk, steps) = (&state.chunk, state.chunk.len());
        let done = std::mem::replace(&mut self.done, steps);
        for (index, node) in nodes.iter().enumerate() {
            let (upstream, rest) = self.nodes.split_at_mut(index);
            let own = &mut rest[0];
            if own.live.is_empty() {
                continue;
            }
            let (params, points) = state.arguments(index, node);
            let partials = &mut *self.partials;
            node.kernel.fill_partials(params, points, steps, partials, ROW);
            let (by_param, by_tap) = partials.split_at_mut(node.params.len() * ROW);
            let dictated = if state.initial.is_empty() { 0..0 } else { node.dictated(chunk) };
            // A dictated output owes nothing to the past.
            by_tap
                .chunks_mut(ROW)
                .take(node.order())
                .for_each(|row| row[dictated.clone()].fill(0.0));

            for &c in &own.live {
                let column = &mut own.data[c * own.stride..][..own.stride];
                if chunk.start == 0 {
                    column[..own.origin].fill(0.0);
                } else {
                    column.copy_within(done..done + own.origin, 0);
                }
                let column = &mut column[own.origin..][..steps.next_multiple_of(LANES)];
                match self.columns[c] {
                    Column::Param(p) if node.params.contains(&p) => {
                        column.copy_from_slice(
                            &by_param[(p - node.params.start) * ROW..][..column.len()],
                        );
                    }
                    _ => column.fill(0.0),
                }
                for (j, tap) in node.taps.iter().enumerate().skip(node.order()) {
                    let source = tap.signal.checked_sub(nodes[0].signal).map(|n| &upstream[n]);
                    if let Some(source) =
                        source.filter(|source| source.live.binary_search(&c).is_ok())
                    {
                        let lagged = &source.data[c * source.stride + source.origin - tap.lag..];
                        vectorized!(simd => add_products(simd, &by_tap[j * ROW..], lagged, column));
                    }
                }
                for t in dictated.clone() {
                    let state = node.states.start + chunk.start + t - node.known_from;
                    column[t] = f64::from(self.columns[c] == Column::State(state));
                }
                column[steps..].fill(0.0);
            }
            if node.order() > 0 {
                let work = &mut *self.interleaved;
                vectorized!(simd => feed_back(simd, own, node.order(), by_tap, steps, work));
            }
        }
    }

    /// The output's columns in the current chunk, and the distance between them.
    pub fn output(&mut self) -> (&mut [f64], usize) {
        let last = self.nodes.last_mut().expect("a model has a block");
        (&mut last.data[last.origin..], last.stride)
    }
}

#[simd]
fn add_products<S: Simd>(simd: S, left: &[f64], right: &[f64], sums: &mut [f64]) {
    let factors = left.as_chunks::<LANES>().0.iter().zip(right.as_chunks::<LANES>().0);
    for (sum, (a, b)) in sums.as_chunks_mut::<LANES>().0.iter_mut().zip(factors) {
        let (a, b) = (Vector::load_array_ref(simd, a), Vector::load_array_ref(simd, b));
        a.mul_add(b, Vector::load_array_ref(simd, sum)).store_array(sum);
    }
}

/// Runs a node's feedback over its columns, eight at a time, one in each lane.
#[simd]
fn feed_back<S: Simd>(
    simd: S,
    own: &mut Derivatives,
    order: usize,
    by_tap: &[f64],
    steps: usize,
    work: &mut [f64],
) {
    let data = &mut *own.data;
    let work = &mut work.as_chunks_mut::<LANES>().0[..order + steps];
    for group in own.live.chunks(LANES) {
        let start = |c: usize| c * own.stride + own.origin - order;
        let columns: [&[f64]; LANES] = std::array::from_fn(|lane| {
            &data[start(group[lane.min(group.len() - 1)])..][..work.len()]
        });
        for (t, lanes) in work.iter_mut().enumerate() {
            *lanes = std::array::from_fn(|lane| columns[lane][t]);
        }
        let mut newest = Vector::load_array(simd, work[order - 1]);
        for t in 0..steps {
            let window = work[t..=t + order].as_flattened_mut();
            let mut value = load(simd, window, order * LANES);
            for k in (1..order).rev() {
                value =
                    load(simd, window, (order - 1 - k) * LANES).mul_add(by_tap[k * ROW + t], value);
            }
            newest = newest.mul_add(by_tap[t], value);
            store(
                newest.abs().simd_lt(NEGLIGIBLE).select(Vector::splat(simd, 0.0), newest),
                window,
                order * LANES,
            );
        }
        for (lane, &c) in group.iter().enumerate() {
            data[start(c)..].iter_mut().zip(&*work).for_each(|(value, lanes)| *value = lanes[lane]);
        }
    }
}
