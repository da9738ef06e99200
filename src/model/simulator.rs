//! Runs a model over a record, a chunk of time at a go, so that its signals stay in cache.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::chain::with_map;
use super::map::{Map, Points};
use super::poles::AllPole;
use super::{Kernel, Model, Node};
use crate::simd::{Buffer, LANES, store};
use crate::{Result, vectorized};

/// Samples in a chunk.
pub const CHUNK: usize = 256;
/// Vectors in flight at once, to hide the latency of a multiply-add.
const UNROLL: usize = 4;

/// What the lanes of a vector hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Consecutive samples of one candidate.
    Time = 1,
    /// One sample of eight candidates: the only way to vectorise feedback.
    Candidates = LANES as isize,
}

pub struct Simulator<'a> {
    pub model: &'a Model,
    /// Values in a sample: one for each candidate.
    width: usize,
    /// Each signal's remembered past, and then its part of the chunk.
    data: Buffer,
    /// Where each signal's past, and its part of the chunk, start in `data`.
    past: Vec<Range<usize>>,
    /// Where each node's variables start in `data`.
    starts: Vec<Vec<usize>>,
    params: Buffer,
}

impl<'a> Simulator<'a> {
    pub fn new(model: &'a Model, layout: Layout) -> Self {
        let width = layout as usize;
        let mut end = 0;
        let place = |memory: usize| {
            let origin = end + (memory * width).next_multiple_of(LANES);
            end = origin + CHUNK * width + LANES;
            origin - memory * width..origin
        };
        let past: Vec<_> = model.memories().into_iter().map(place).collect();
        let starts =
            |node: &Node| node.taps.iter().map(|t| past[t.signal].end - t.lag * width).collect();
        Self {
            model,
            width,
            data: Buffer::zeros(end),
            starts: model.nodes.iter().map(starts).collect(),
            past,
            params: Buffer::zeros(model.n_params() * LANES),
        }
    }

    /// Takes a row of parameters for each candidate. Lanes left over repeat the last row.
    pub fn set_params(&mut self, rows: &[f64]) {
        let count = self.model.n_params();
        for (p, lanes) in self.params.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
            *lanes = std::array::from_fn(|lane| rows[(lane * count).min(rows.len() - count) + p]);
        }
    }

    /// Simulates the samples in `span` from rest, or from `state`, and shows `visit` each chunk.
    ///
    /// `inputs` holds one whole input after another. Only the first `nodes` nodes are run.
    pub fn run(
        &mut self,
        inputs: &[f64],
        span: Range<usize>,
        state: Option<&[f64]>,
        nodes: usize,
        mut visit: impl FnMut(&Self, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        self.past.iter().for_each(|past| self.data[past.clone()].fill(0.0));
        for start in span.clone().step_by(CHUNK) {
            if start > span.start {
                self.remember();
            }
            let chunk = start..span.end.min(start + CHUNK);
            self.advance(inputs, &chunk, state, nodes);
            visit(self, chunk)?;
        }
        Ok(())
    }

    /// The first `steps` samples of a signal in the current chunk.
    pub fn signal(&self, signal: usize, steps: usize) -> &[f64] {
        &self.data[self.past[signal].end..][..steps * self.width]
    }

    pub fn output(&self, steps: usize) -> &[f64] {
        self.signal(self.past.len() - 1, steps)
    }

    /// The parameters and variables of a node in the current chunk.
    pub fn arguments(&self, node: usize) -> (&[f64], Points<'_>) {
        let points = Points { data: &self.data, starts: &self.starts[node] };
        (lanes_of(&self.params, &self.model.nodes[node]), points)
    }

    /// Moves the end of a full chunk into each signal's past.
    fn remember(&mut self) {
        let length = CHUNK * self.width;
        for past in &self.past {
            self.data.copy_within(past.start + length..past.end + length, past.start);
        }
        // Rounding can hold a decaying filter among the subnormals, which are slow, for ever.
        for node in &self.model.nodes {
            let origin = self.past[node.signal].end;
            let state = &mut self.data[origin - node.order() * self.width..origin];
            state.iter_mut().filter(|value| value.is_subnormal()).for_each(|value| *value = 0.0);
        }
    }

    fn advance(
        &mut self,
        inputs: &[f64],
        chunk: &Range<usize>,
        state: Option<&[f64]>,
        nodes: usize,
    ) {
        let (width, steps, data) = (self.width, chunk.len(), &mut *self.data);
        for (input, past) in inputs.chunks_exact(inputs.len() / self.model.inputs).zip(&self.past) {
            let (samples, signal) = (&input[chunk.clone()], &mut data[past.end..][..steps * width]);
            if width == 1 {
                signal.copy_from_slice(samples);
            } else {
                vectorized!(simd => repeat_in_lanes(simd, samples, signal));
            }
        }
        for (node, starts) in self.model.nodes[..nodes].iter().zip(&self.starts) {
            let origin = self.past[node.signal].end;
            let wiring = Wiring { params: lanes_of(&self.params, node), starts, origin, width };
            if node.order() == 0 {
                with_map!(&node.kernel, map => vectorized!(simd => feed_forward(simd, map, wiring, data, steps)));
                continue;
            }
            let dictated = if state.is_some() { node.dictated(chunk) } else { steps..steps };
            vectorized!(simd => feed_back(simd, &node.kernel, wiring, data, 0..dictated.start));
            if let Some(state) = state {
                for t in dictated.clone() {
                    let value = state[node.states.start + chunk.start + t - node.known_from];
                    data[origin + t * width..][..width].fill(value);
                }
                vectorized!(simd => feed_back(simd, &node.kernel, wiring, data, dictated.end..steps));
            }
        }
    }
}

fn lanes_of<'a>(params: &'a [f64], node: &Node) -> &'a [f64] {
    &params[node.params.start * LANES..node.params.end * LANES]
}

/// Where one node reads and writes.
#[derive(Clone, Copy)]
struct Wiring<'a> {
    params: &'a [f64],
    starts: &'a [usize],
    origin: usize,
    width: usize,
}

#[simd]
fn repeat_in_lanes<S: Simd>(_: S, samples: &[f64], signal: &mut [f64]) {
    for (lanes, &sample) in signal.as_chunks_mut::<LANES>().0.iter_mut().zip(samples) {
        *lanes = [sample; LANES];
    }
}

#[simd]
fn feed_forward<S: Simd, M: Map>(simd: S, map: &M, wiring: Wiring, data: &mut [f64], steps: usize) {
    let Wiring { params, starts, origin, width } = wiring;
    for at in (0..steps * width).step_by(UNROLL * LANES) {
        let values = map.value::<S, UNROLL>(simd, params, Points { data, starts }, at);
        let outputs = &mut data[origin + at..][..UNROLL * LANES];
        for (n, value) in values.into_iter().enumerate() {
            store(value, outputs, n * LANES);
        }
    }
}

#[simd]
fn feed_back<S: Simd>(
    simd: S,
    kernel: &Kernel,
    wiring: Wiring,
    data: &mut [f64],
    steps: Range<usize>,
) {
    let Wiring { params, starts, origin, width } = wiring;
    match kernel {
        Kernel::AllPole(_) if width == 1 => {
            return AllPole::filter(simd, params, data, starts, steps);
        }
        Kernel::Polynomial(map) if width == 1 => {
            return map.filter(simd, params, data, starts, steps);
        }
        _ => {}
    }
    with_map!(kernel, map => {
        for t in steps {
            let [value] = map.value::<S, 1>(simd, params, Points { data, starts }, t * width);
            if width == 1 {
                // The other lanes looked at outputs that do not exist yet.
                data[origin + t] = value[0];
            } else {
                store(value, data, origin + t * LANES);
            }
        }
    })
}
