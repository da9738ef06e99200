//! Simulates a batch of candidates from rest.

use super::fir;
use crate::model::Model;
use crate::model::fir::fir_taps;
use crate::model::simulator::{CHUNK, Layout, Simulator};
use crate::simd::shuffle::deinterleave;
use crate::simd::{LANES, all_finite};
use crate::{Result, Runtime, ensure, vectorized};

/// Chunks between looks at the clock, for Ctrl-C.
const CHUNKS_PER_CHECK: usize = 64;

/// Listens for Ctrl-C at the start of some chunks of a long record.
pub fn check_at(runtime: &Runtime, sample: usize) -> Result<()> {
    if (sample / CHUNK + 1).is_multiple_of(CHUNKS_PER_CHECK) { runtime.check() } else { Ok(()) }
}

/// Writes a row of `outputs` for each row of `params`. `inputs` holds one input after another.
pub fn evaluate(
    model: &Model,
    params: &[f64],
    inputs: &[f64],
    outputs: &mut [f64],
    runtime: &Runtime,
) -> Result<()> {
    if let Some(taps) = fir_taps(model) {
        return fir::evaluate(taps, params, inputs, outputs, runtime);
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
        || Simulator::new(model, layout),
        |simulator, (group, rows)| {
            simulator.set_params(&params[group * width * count..][..rows.len() / len * count]);
            simulator.run(inputs, 0..len, None, model.nodes.len(), |simulator, chunk| {
                let values = simulator.output(chunk.len());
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
                check_at(runtime, chunk.start)
            })
        },
    )
}
