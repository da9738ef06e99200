//! Recordings, their operating point, and the standard units in which fits are made.

use std::borrow::Cow;
use std::ops::Range;

use crate::fit::robust;
use crate::model::Model;
use crate::model::gauge::{Affine, Extent, Pinned};
use crate::simd::sort::median;

/// No measurement counts as farther out than this, so that its square stays finite.
const FARTHEST: f64 = 1e100;

/// One unbroken run of a plant. NaN marks an output that was not measured.
#[derive(Clone, Debug)]
pub struct Recording<'a> {
    /// One whole input after another.
    pub inputs: Cow<'a, [f64]>,
    pub output: Cow<'a, [f64]>,
}

impl Recording<'_> {
    pub fn len(&self) -> usize {
        self.output.len()
    }

    pub fn is_empty(&self) -> bool {
        self.output.is_empty()
    }

    pub fn measured(&self) -> usize {
        self.output.iter().filter(|y| !y.is_nan()).count()
    }

    pub fn channels(&self) -> impl Iterator<Item = &[f64]> {
        self.inputs.chunks_exact(self.len())
    }

    pub fn part(&self, span: Range<usize>) -> Recording<'static> {
        let inputs = self.channels().flat_map(|input| &input[span.clone()]).copied().collect();
        Recording { inputs, output: self.output[span].to_vec().into() }
    }
}

/// All outputs, one recording after another.
pub fn outputs(data: &[Recording]) -> Vec<f64> {
    data.iter().map(|recording| &recording.output[..]).collect::<Vec<_>>().concat()
}

/// Gathers the extent of a signal that arrives in pieces.
#[derive(Clone, Copy)]
pub struct Tally {
    count: f64,
    origin: f64,
    sum: f64,
    squares: f64,
    low: f64,
    high: f64,
}

impl Tally {
    pub const EMPTY: Self =
        Self { count: 0.0, origin: 0.0, sum: 0.0, squares: 0.0, low: f64::MAX, high: f64::MIN };

    pub fn add(&mut self, values: &[f64]) {
        if self.count == 0.0 {
            self.origin = values.first().copied().unwrap_or(0.0);
        }
        self.count += values.len() as f64;
        for &value in values {
            let distance = value - self.origin;
            self.sum += distance;
            self.squares += distance * distance;
            self.low = if value < self.low { value } else { self.low };
            self.high = if value > self.high { value } else { self.high };
        }
    }

    pub fn extent(&self) -> Extent {
        let shift = self.sum / self.count;
        let deviation = (self.squares / self.count - shift * shift).max(0.0).sqrt();
        Extent { mean: self.origin + shift, deviation, low: self.low, high: self.high }
    }
}

/// The level that counts as rest: zero if the signal comes near it, and otherwise its centre.
pub fn operating_point(extent: &Extent) -> f64 {
    let margin = 0.1 * (extent.high - extent.low);
    if extent.low - margin <= 0.0 && 0.0 <= extent.high + margin { 0.0 } else { extent.mean }
}

pub fn input_extents(data: &[Recording]) -> Vec<Extent> {
    let mut tallies = vec![Tally::EMPTY; data[0].channels().count()];
    for recording in data {
        tallies.iter_mut().zip(recording.channels()).for_each(|(tally, input)| tally.add(input));
    }
    tallies.iter().map(Tally::extent).collect()
}

/// The centre of the outputs' bulk and a positive spread.
pub fn output_bulk(data: &[Recording]) -> (f64, f64) {
    let outputs = outputs(data);
    let mut sample = robust::sample_of(&outputs, &vec![false; outputs.len()]);
    let (centre, spread) = robust::location_and_scale(&mut sample);
    // A plant that mostly rests has a bulk of no width.
    let mut distances: Vec<f64> =
        sample.iter().map(|y| (y - centre).abs()).filter(|&d| d > 0.0).collect();
    let fallback = if distances.is_empty() { 1.0 } else { median(&mut distances) };
    (centre, if spread > 0.0 { spread } else { fallback })
}

/// The size of a residual that is rounding, not noise, given the outputs' centre and spread.
pub fn resolution((centre, spread): (f64, f64)) -> f64 {
    1e-7 * spread + 4.0 * f64::EPSILON * centre.abs()
}

/// How the user's signals follow from those that a fit works with.
#[derive(Clone, Debug)]
pub struct Units {
    pub inputs: Vec<Affine>,
    pub output: Affine,
}

impl Units {
    /// The user's own, but for the inputs' operating point.
    pub fn about(rest: &[f64]) -> Self {
        let inputs = rest.iter().map(|&shift| Affine { gain: 1.0, shift }).collect();
        Self { inputs, output: Affine::IDENTITY }
    }

    /// Centred and of unit spread, as far as the parameters of `model` can undo that.
    pub fn standard(model: &Model, inputs: &[Extent], (centre, spread): (f64, f64)) -> Self {
        let standardise = |(extent, pinned): (&Extent, Pinned)| {
            // The variance of a signal in tiny or huge units leaves the range of a float.
            let usable = extent.deviation > 1e-150 && extent.deviation.is_finite();
            let gain = if usable { extent.deviation } else { extent.high - extent.low };
            Affine {
                gain: if pinned.gain || gain == 0.0 { 1.0 } else { gain },
                shift: if pinned.shift { operating_point(extent) } else { extent.mean },
            }
        };
        Self {
            inputs: inputs.iter().zip(model.pinned()).map(standardise).collect(),
            output: Affine {
                gain: if model.has_free_gain() { spread } else { 1.0 },
                shift: centre,
            },
        }
    }

    pub fn apply(&self, data: &[Recording]) -> Vec<Recording<'static>> {
        let undo = |unit: Affine| move |value: &f64| (value - unit.shift) / unit.gain;
        let convert = |recording: &Recording| {
            let mut inputs = Vec::with_capacity(recording.inputs.len());
            for (input, &unit) in recording.channels().zip(&self.inputs) {
                inputs.extend(input.iter().map(undo(unit)));
            }
            let output = recording.output.iter().map(undo(self.output));
            Recording {
                inputs: inputs.into(),
                output: output.map(|y| y.clamp(-FARTHEST, FARTHEST)).collect(),
            }
        };
        data.iter().map(convert).collect()
    }
}

/// The liveliest stretches of `data`, of about `budget` samples in all, or `None` if that would
/// save little.
pub fn excerpt(data: &[Recording], budget: usize) -> Option<Vec<Recording<'static>>> {
    if data.iter().map(Recording::measured).sum::<usize>() <= budget + budget / 2 {
        return None;
    }
    let mut stretches = Vec::new();
    for recording in data {
        let pieces = (recording.measured() / budget).max(1);
        for piece in 0..pieces {
            let span = piece * recording.len() / pieces..(piece + 1) * recording.len() / pieces;
            let deviation = |input: &[f64]| {
                let mut tally = Tally::EMPTY;
                tally.add(&input[span.clone()]);
                tally.extent().deviation
            };
            let deviations: Vec<f64> = recording.channels().map(deviation).collect();
            let measured = recording.output[span.clone()].iter().filter(|y| !y.is_nan()).count();
            stretches.push((deviations, measured, recording, span));
        }
    }
    // Every input has to move somewhere in the excerpt, so each takes its turn to choose.
    let inputs = data[0].channels().count();
    let mut chosen = Vec::new();
    let mut samples = 0;
    while !stretches.is_empty() && (samples < budget * 3 / 4 || chosen.len() < inputs) {
        let worth = |i: &usize| {
            let (deviations, measured, _, span) = &stretches[*i];
            deviations[chosen.len() % inputs] * *measured as f64 / span.len() as f64
        };
        let best = (0..stretches.len()).max_by(|a, b| worth(a).total_cmp(&worth(b)))?;
        let (_, measured, recording, span) = stretches.swap_remove(best);
        samples += measured;
        chosen.push(recording.part(span));
    }
    Some(chosen)
}
