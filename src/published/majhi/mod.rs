//! Majhi, Thethi and Satpathy (2012): one search over a model's own parameters, from rest.

mod fir;
mod objective;
mod planes;
mod scoring;

pub use fir::FirObjective;
use objective::ModelObjective;

use crate::cost::Cost;
use crate::data::Recording;
use crate::model::{Model, System};
use crate::search::{self, Batch, Method, Objective, Outcome, Stop};
use crate::simd::LANES;
use crate::solve::is_within;
use crate::{Result, Runtime, ensure, require_memory};

/// The budget and the tolerance of a search that states no number of generations.
const EVALS_PER_PARAM: usize = 2000;
const TOLERANCE: f64 = 1e-7;

/// Without `bounds`, each kernel is searched by its own genes.
pub fn search(
    model: &Model,
    data: &[Recording],
    cost: &'static dyn Cost,
    method: &Method,
    bounds: Option<&[(f64, f64)]>,
    seed: u64,
    runtime: &Runtime,
) -> Result<Outcome> {
    let count = model.n_params();
    ensure!(count > 0, "the model has no parameters to search");
    // Each thread holds the errors of one candidate, or under feedback of eight, and sorts them.
    let samples: usize = data.iter().map(|recording| recording.len).sum();
    let held = if model.n_states() > 0 { LANES + 2 } else { 3 };
    let threads = runtime.threads_for((samples * LANES) as f64).min(LANES);
    require_memory(samples * (model.inputs + 1 + held * threads))?;
    let ranges =
        model.nodes.iter().flat_map(|node| node.params.clone().map(|_| node.kernel.gene_range()));
    let space = bounds.map_or_else(|| ranges.collect(), <[_]>::to_vec);
    let decode = |genes: &mut [f64]| {
        for node in model.nodes.iter().filter(|_| bounds.is_none()) {
            node.kernel.decode_genes(&mut genes[node.params.clone()]);
        }
        model.repair(genes);
    };

    let stop = Stop::within(EVALS_PER_PARAM * count, TOLERANCE).reporting();
    let minimize = |objective: &mut dyn Objective<f64>| {
        search::minimize(method, &space, &[], stop, seed, objective, runtime)
    };
    let mut outcome = match (model.fir_taps(), data) {
        (Some(taps), [whole]) if whole.measured() == whole.len => {
            minimize(&mut FirObjective::new(taps, &whole.inputs, &whole.outputs, cost, runtime))?
        }
        _ => {
            let mut plain = ModelObjective::new(model, data, cost, runtime);
            minimize(&mut |batch: Batch<f64>, scores: &mut [f64]| {
                let mut decoded = batch.genes.to_vec();
                decoded.chunks_mut(count).for_each(decode);
                plain.score(Batch { genes: &decoded, ..batch }, scores)?;
                let rows = decoded.chunks(count).zip(scores);
                rows.filter(|(params, _)| !is_within(params, bounds.unwrap_or(&[])))
                    .for_each(|(_, score)| *score = f64::INFINITY);
                Ok(())
            })?
        }
    };
    ensure!(
        outcome.fun.is_finite(),
        "no stable model with a finite cost was found within the bounds: check the bounds and the units"
    );
    decode(&mut outcome.x);
    Ok(outcome)
}

#[cfg(test)]
mod tests;
