//! Short cuts for a FIR filter, whose output is linear in its parameters.

mod objective;
mod planes;

pub use objective::FirObjective;

use crate::model::chain::Tap;
use crate::model::fir::{GANG, OVERHANG, Regressors, combine};
use crate::model::map::Points;
use crate::simd::all_finite;
use crate::{Result, Runtime, ensure};

/// Samples between looks at the clock; their inputs stay in cache for a whole gang.
const STRETCH: usize = 2048;

/// A rough time for one output, to decide on threads.
fn nanos_per_output(taps: usize) -> f64 {
    0.2 + 0.04 * taps as f64
}

/// Writes a row of `outputs` for each row of `params`. `inputs` holds one input after another.
pub fn evaluate(
    taps: &[Tap],
    params: &[f64],
    inputs: &[f64],
    outputs: &mut [f64],
    runtime: &Runtime,
) -> Result<()> {
    let len = outputs.len() / (params.len() / taps.len());
    let nanos = outputs.len() as f64 * nanos_per_output(taps.len());
    let gangs = params.chunks(GANG * taps.len()).zip(outputs.chunks_mut(GANG * len));
    let jobs = gangs.flat_map(|(params, outputs)| {
        let mut rows = outputs.chunks_mut(len);
        let mut rows: [_; GANG] =
            std::array::from_fn(|_| rows.next().unwrap_or_default().chunks_mut(STRETCH));
        (0..len).step_by(STRETCH).map(move |start| {
            (params, start, rows.each_mut().map(|row| row.next().unwrap_or_default()))
        })
    });
    let oldest = taps.iter().map(|tap| tap.lag).max().unwrap_or(0);
    // Past its start, a record holds its own columns.
    let in_place = taps.iter().map(|tap| tap.signal * len + oldest - tap.lag);
    let starts: Vec<_> = if len > STRETCH { in_place.collect() } else { Vec::new() };
    let work = |copy: &mut Regressors,
                (params, start, mut rows): (&[f64], _, [&mut [f64]; GANG])| {
        let span = start..start + rows[0].len();
        let rows = &mut rows[..params.len() / taps.len()];
        if start > oldest && span.len() >= OVERHANG {
            combine(Points { data: inputs, starts: &starts }, start - oldest, params, rows);
        } else {
            copy.load(taps, |signal| &inputs[signal * len..][..len], span.clone());
            combine(copy.points(), 0, params, rows);
        }
        // Here the check costs no extra trip to memory.
        ensure!(
            inputs.chunks(len).all(|input| all_finite(&input[span.clone()])),
            "u must be finite"
        );
        Ok(())
    };
    runtime.for_each_with(nanos, jobs, &mut Vec::new(), Regressors::default, work)
}

#[cfg(test)]
mod tests;
