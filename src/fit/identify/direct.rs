//! The published algorithm: one search over a model's own parameters, simulated from rest.

use super::Settings;
use super::data::Recording;
use super::pipeline::is_within;
use crate::fit::objective::ModelObjective;
use crate::model::{Kernel, Model, poles};
use crate::search::{self, Batch, Objective, Outcome, Stop};
use crate::{Result, Runtime, ensure};

/// The range of a parameter that has no bounds.
const RANGE: (f64, f64) = (-2.0, 2.0);

/// Without bounds, a denominator is searched by its reflection coefficients.
pub fn search(
    model: &Model,
    data: &[Recording],
    settings: &Settings,
    runtime: &Runtime,
) -> Result<Outcome> {
    let Settings { cost, seed, .. } = *settings;
    let (method, bounds) = (&settings.search.unwrap_or_default(), settings.bounds.as_deref());
    let count = model.n_params();
    ensure!(count > 0, "the model has no parameters to search");
    let denominators =
        || model.nodes.iter().filter(|node| matches!(node.kernel, Kernel::AllPole(_)));
    let mut space = bounds.map_or_else(|| vec![RANGE; count], <[_]>::to_vec);
    if bounds.is_none() {
        denominators().for_each(|node| space[node.params.clone()].fill((-1.0, 1.0)));
    }
    let decode = |genes: &mut [f64]| {
        if bounds.is_none() {
            denominators()
                .for_each(|node| poles::from_reflections(&mut genes[node.params.clone()]));
        }
        model.repair(genes);
    };

    let mut plain = ModelObjective::new(model, data, cost, runtime);
    let needs_decoding = model
        .nodes
        .iter()
        .any(|node| matches!(node.kernel, Kernel::AllPole(_) | Kernel::Piecewise(_)));
    let mut decoded = Vec::new();
    let mut objective = |batch: Batch<f64>, scores: &mut [f64]| {
        if !needs_decoding {
            return plain.score(batch, scores);
        }
        batch.genes.clone_into(&mut decoded);
        decoded.chunks_mut(count).for_each(decode);
        plain.score(Batch { genes: &decoded, ..batch }, scores)?;
        let rows = decoded.chunks(count).zip(scores);
        rows.filter(|(params, _)| !is_within(params, bounds.unwrap_or(&[])))
            .for_each(|(_, score)| *score = f64::INFINITY);
        Ok(())
    };
    let stop = Stop::within(2000 * count, 1e-7).reporting();
    let mut outcome = search::minimize(method, &space, &[], stop, seed, &mut objective, runtime)?;
    ensure!(
        outcome.fun.is_finite(),
        "no stable model with a finite cost was found within the bounds: check the bounds and the units"
    );
    decode(&mut outcome.x);
    Ok(outcome)
}
