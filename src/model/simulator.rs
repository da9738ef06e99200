//! The state of a chain: the recent past of each of its signals, and the latest chunk.

use std::ops::Range;

use super::map::{Points, Wiring};
use super::node::{Node, memories};
use super::system::CHUNK;
use crate::simd::{Buffer, LANES};
use crate::vectorized;

/// What the lanes of a vector hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Consecutive samples of one candidate.
    Time = 1,
    /// One sample of eight candidates: the only way to vectorise feedback.
    Candidates = LANES as isize,
}

#[derive(Clone)]
pub struct Signals {
    /// Values in a sample: one for each candidate.
    width: usize,
    /// Each signal's remembered past, and then its part of the chunk.
    data: Buffer,
    /// Where each signal's past, and its part of the chunk, start in `data`.
    past: Vec<Range<usize>>,
    /// Where each node's variables start in `data`.
    starts: Vec<Vec<usize>>,
    params: Buffer,
    /// Empty for a run from rest.
    pub(super) initial: Vec<f64>,
    /// The latest chunk, counted from the reset.
    pub(super) chunk: Range<usize>,
    /// Only the signals below this are simulated. A reset asks for all.
    pub wanted: usize,
}

impl Signals {
    pub fn new(nodes: &[Node], layout: Layout) -> Self {
        let width = layout as usize;
        let mut end = 0;
        let place = |memory: usize| {
            let origin = end + (memory * width).next_multiple_of(LANES);
            end = origin + CHUNK * width + LANES;
            origin - memory * width..origin
        };
        let past: Vec<_> = memories(nodes).into_iter().map(place).collect();
        let starts =
            |node: &Node| node.taps.iter().map(|t| past[t.signal].end - t.lag * width).collect();
        Self {
            width,
            data: Buffer::zeros(end),
            starts: nodes.iter().map(starts).collect(),
            past,
            params: Buffer::zeros(nodes[nodes.len() - 1].params.end * LANES),
            initial: Vec::new(),
            chunk: 0..0,
            wanted: 0,
        }
    }

    /// Takes a row of parameters for each candidate. Lanes left over repeat the last row.
    pub(super) fn reset(&mut self, rows: &[f64], initial: Option<&[f64]>) {
        let count = self.params.len() / LANES;
        for (p, lanes) in self.params.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
            *lanes = std::array::from_fn(|lane| rows[(lane * count).min(rows.len() - count) + p]);
        }
        initial.unwrap_or_default().clone_into(&mut self.initial);
        self.past.iter().for_each(|past| self.data[past.clone()].fill(0.0));
        (self.chunk, self.wanted) = (0..0, self.past.len());
    }

    /// What the signals remember, after the latest chunk.
    pub fn past(&self) -> Vec<f64> {
        let done = self.chunk.len() * self.width;
        self.past
            .iter()
            .flat_map(|past| &self.data[past.start + done..past.end + done])
            .copied()
            .collect()
    }

    /// Gives the signals of a run that was just reset this `past`.
    pub fn set_past(&mut self, past: &[f64]) {
        self.past
            .iter()
            .flat_map(Range::clone)
            .zip(past)
            .for_each(|(at, &value)| self.data[at] = value);
    }

    /// A signal over the latest chunk.
    pub fn signal(&self, signal: usize) -> &[f64] {
        &self.data[self.past[signal].end..][..self.chunk.len() * self.width]
    }

    /// The parameters and variables of the node at `index`, over the latest chunk.
    pub(super) fn arguments(&self, index: usize, node: &Node) -> (&[f64], Points<'_>) {
        (lanes_of(&self.params, node), Points { data: &self.data, starts: &self.starts[index] })
    }

    pub(super) fn advance(&mut self, nodes: &[Node], inputs: &[f64], samples: Range<usize>) {
        let (width, steps, data) = (self.width, samples.len(), &mut *self.data);
        let done = self.chunk.len() * width;
        for past in &self.past {
            data.copy_within(past.start + done..past.end + done, past.start);
        }
        self.chunk = self.chunk.end..self.chunk.end + steps;
        for (input, past) in inputs.chunks_exact(inputs.len() / nodes[0].signal).zip(&self.past) {
            let (samples, signal) = (&input[samples.clone()], &mut data[past.end..]);
            if width == 1 {
                signal[..steps].copy_from_slice(samples);
            } else {
                let lanes = signal.as_chunks_mut::<LANES>().0.iter_mut().zip(samples);
                vectorized!(_simd => for (lanes, &sample) in lanes { *lanes = [sample; LANES] });
            }
        }
        for (node, starts) in nodes.iter().zip(&self.starts).filter(|(n, _)| n.signal < self.wanted)
        {
            let origin = self.past[node.signal].end;
            let wiring = Wiring { params: lanes_of(&self.params, node), starts, origin, width };
            if node.order() == 0 {
                node.kernel.feed_forward(wiring, data, steps);
                continue;
            }
            // Rounding can hold a decaying filter among the subnormals, which are slow, for ever.
            let state = &mut data[origin - node.order() * width..origin];
            state.iter_mut().filter(|value| value.is_subnormal()).for_each(|value| *value = 0.0);
            let dictated = if self.initial.is_empty() { 0..0 } else { node.dictated(&self.chunk) };
            node.kernel.feed_back(wiring, data, 0..dictated.start);
            for t in dictated.clone() {
                let value =
                    self.initial[node.states.start + self.chunk.start + t - node.known_from];
                data[origin + t * width..][..width].fill(value);
            }
            node.kernel.feed_back(wiring, data, dictated.end..steps);
        }
    }
}

fn lanes_of<'a>(params: &'a [f64], node: &Node) -> &'a [f64] {
    &params[node.params.start * LANES..node.params.end * LANES]
}
