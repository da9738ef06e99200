//! Simulates a batch of candidates from rest.

use super::chain::Model;
use super::convolution;
use super::simulator::{Layout, Signals};
use super::system::System;
use crate::simd::shuffle::deinterleave;
use crate::simd::{LANES, all_finite};
use crate::{Result, Runtime, ensure, vectorized};

/// Writes a row of `outputs` for each row of `params`. `inputs` holds one input after another.
pub fn evaluate(
    model: &Model,
    params: &[f64],
    inputs: &[f64],
    outputs: &mut [f64],
    runtime: &Runtime,
) -> Result<()> {
    if let Some(taps) = model.fir_taps() {
        return convolution::evaluate(taps, params, inputs, outputs, runtime);
    }
    let (count, len) = (model.n_params(), inputs.len() / model.inputs);
    let candidates = outputs.len() / len;
    params.chunks(count.max(1)).try_for_each(|row| model.check(row))?;
    ensure!(all_finite(inputs), "u must be finite");
    let layout =
        if model.n_states() > 0 && candidates > 1 { Layout::Candidates } else { Layout::Time };
    let width = layout as usize;
    runtime.for_each_with(
        outputs.len() as f64 * model.nanos_per_sample(),
        outputs.chunks_mut(width * len).enumerate(),
        &mut Vec::new(),
        || Signals::new(&model.nodes, layout),
        |state, (group, rows)| {
            model.reset(state, &params[group * width * count..][..rows.len() / len * count], None);
            model.run(state, inputs, len, runtime, |state, chunk| {
                let values = model.output(state, 0);
                let samples = values.as_chunks().0;
                if layout == Layout::Time {
                    rows[chunk.clone()].copy_from_slice(values);
                } else if rows.len() == LANES * len {
                    vectorized!(simd => deinterleave(simd, samples, &mut rows[chunk.start..], len));
                } else {
                    for (lane, row) in rows.chunks_mut(len).enumerate() {
                        row[chunk.clone()]
                            .iter_mut()
                            .zip(samples)
                            .for_each(|(y, lanes)| *y = lanes[lane]);
                    }
                }
            })
        },
    )
}
