//! The operating point of recordings, and the standard units in which fits are made.

use super::plant::Task;
use super::tuning::{NEAR_ZERO, RESOLUTION};
use crate::data::{
    Affine, Extent, FARTHEST, Observations, Recording, Ties, median_magnitude, sample_of, sorted,
};
use crate::model::Model;
use crate::model::kernel::Pinned;
use crate::{PASS, Result, Runtime, noise};

/// Whether the range of a signal comes within a `share` of itself of zero.
pub fn is_near_zero(extent: &Extent, share: f64) -> bool {
    extent.low.max(-extent.high) <= share * (extent.high - extent.low)
}

/// The level that counts as rest: zero if the signal comes near it, and otherwise its centre.
pub fn operating_point(extent: &Extent) -> f64 {
    if is_near_zero(extent, NEAR_ZERO) { 0.0 } else { extent.mean }
}

/// The centre of the output's bulk, and a positive spread.
pub fn bulk(observations: &Observations) -> Affine {
    let mut sample = sample_of(&observations.values, &observations.weights);
    let (shift, spread) = noise::location_and_scale(&mut sample);
    // A plant that mostly rests has a bulk of no width.
    let fallback =
        || median_magnitude(sample.iter().map(|y| y - shift).filter(|&d| d != 0.0).collect());
    Affine::about(shift, if spread > 0.0 { spread } else { fallback() })
}

/// Where the user's signals lie.
#[derive(Clone)]
pub struct Survey {
    /// The inputs at which the plant has settled before each recording, if it starts steady.
    pub baseline: Option<Vec<f64>>,
    pub inputs: Vec<Extent>,
    pub output: Affine,
    /// The size of a residual that is rounding, not noise.
    pub resolution: f64,
    /// The step that the output is recorded in, or zero.
    pub step: f64,
}

impl Survey {
    pub fn of(data: &[Recording], runtime: &Runtime) -> Result<Self> {
        let mut inputs = vec![Extent::EMPTY; data[0].each_input().len()];
        for (input, extent) in data.iter().flat_map(|r| r.each_input().zip(0..)) {
            runtime.check()?;
            inputs[extent].add(input);
        }
        let observations = Observations::new(Recording::joined_outputs(data), 1, 1.0);
        let (output, sample) =
            (bulk(&observations), sample_of(&observations.values, &observations.weights));
        let step = Ties::of(&sorted(sample.into_iter()), 0).step;
        let resolution = RESOLUTION * output.gain + 4.0 * f64::EPSILON * output.shift.abs();
        Ok(Self { baseline: None, inputs, output, resolution, step })
    }

    /// The same for a steady start, if all recordings begin with the same inputs for `held` samples.
    pub fn steady(&self, data: &[Recording], held: usize) -> Option<Self> {
        let first = Vec::from_iter(data[0].each_input().map(|input| input[0]));
        let is_held = |(input, level): (&[f64], &f64)| input.iter().take(held).all(|u| u == level);
        let is_steady = data.iter().all(|each| each.each_input().zip(&first).all(is_held));
        is_steady.then(|| Self { baseline: Some(first), ..self.clone() })
    }

    /// A `model` on `data` whose output is in this `unit`. A steady one has no initial state to fit.
    pub fn task<'a>(
        &self,
        model: &'a Model,
        data: &'a [Recording],
        unit: f64,
        runtime: &'a Runtime,
    ) -> Task<'a> {
        let mut task = Task::new(
            model,
            data,
            self.baseline.as_ref().map(|_| false),
            self.resolution / unit,
            runtime,
        );
        task.observations.step = self.step / unit;
        task
    }

    /// Centred and of unit spread, as far as the parameters of `model` can undo that.
    pub fn standard_units(&self, model: &Model) -> Units {
        let standardise = |(extent, pinned): (&Extent, Pinned)| {
            // The variance of a signal in tiny or huge units leaves the range of a float.
            let usable = extent.deviation > 1e-150 && extent.deviation.is_finite();
            let gain = if usable { extent.deviation } else { extent.high - extent.low };
            Affine {
                gain: if pinned.gain || gain == 0.0 { 1.0 } else { gain },
                shift: if pinned.shift { operating_point(extent) } else { extent.mean },
            }
        };
        let gain = if model.has_free_gain() { self.output.gain } else { 1.0 };
        let mut inputs = Vec::from_iter(self.inputs.iter().zip(model.pinned()).map(standardise));
        inputs
            .iter_mut()
            .zip(self.baseline.iter().flatten())
            .for_each(|(unit, &level)| unit.shift = level);
        Units { inputs, output: Affine { gain, ..self.output } }
    }
}

/// How the user's signals follow from those that a fit works with.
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

    pub fn apply(&self, data: &[Recording], runtime: &Runtime) -> Result<Vec<Recording<'static>>> {
        let convert = |signals: &[f64], len: usize, units: &[Affine]| -> Result<_> {
            let mut converted = Vec::with_capacity(signals.len());
            for (signal, unit) in signals.chunks(len).zip(units) {
                for stretch in signal.chunks(PASS) {
                    runtime.check()?;
                    converted.extend(stretch.iter().map(|&value| unit.undo(value)));
                }
            }
            Ok(converted)
        };
        let recording = |&Recording { ref inputs, ref outputs, len }: &Recording| {
            let mut outputs = convert(outputs, len, &[self.output])?;
            outputs.iter_mut().for_each(|y| *y = y.clamp(-FARTHEST, FARTHEST));
            Ok(Recording {
                inputs: convert(inputs, len, &self.inputs)?.into(),
                outputs: outputs.into(),
                len,
            })
        };
        data.iter().map(recording).collect()
    }
}
