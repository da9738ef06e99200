//! System identification from recordings with outliers.

mod data;
mod direct;
mod explore;
mod pipeline;
mod plant;
mod report;
mod select;
mod start;
mod state;
mod stress;
mod structure;
mod suspects;
mod task;
mod uncertainty;

pub use data::Recording;
pub use report::Fit;
pub use select::{Ranked, choose};
pub use state::{Experience, simulate};

use self::explore::Plan;
use crate::cost::Cost;
use crate::model::Model;
use crate::search::Method;
use crate::{Result, Runtime, ensure};

/// The most samples in all recordings together.
pub const MAX_SAMPLES: usize = 50_000_000;
/// The most parameters of a model that is refined, as a step takes their cube.
pub const MAX_REFINED_PARAMS: usize = 1024;

#[derive(Clone, Debug)]
pub struct Settings {
    pub cost: Cost,
    /// A search over the model's own parameters, to run beside the default one.
    pub search: Option<Method>,
    pub bounds: Option<Vec<(f64, f64)>>,
    pub reject_outliers: bool,
    pub seed: u64,
}

impl Settings {
    fn plan(&self, rounds: usize) -> Plan {
        let robust = self.reject_outliers || self.cost != Cost::Squared;
        Plan { cost: self.cost, robust, rounds, seed: self.seed }
    }
}

/// Returns the number of measured samples.
fn check(data: &[Recording], settings: &Settings, fewest: usize) -> Result<usize> {
    let samples: usize = data.iter().map(Recording::len).sum();
    ensure!(samples <= MAX_SAMPLES, "y has {samples} samples, and the limit is {MAX_SAMPLES}");
    ensure!(
        settings.reject_outliers || !data.iter().any(|r| r.output.iter().any(|y| y.is_infinite())),
        "y holds an infinite value: reject outliers, or mark it missing with NaN"
    );
    let measured = data.iter().map(Recording::measured).sum();
    ensure!(
        measured >= fewest,
        "y has {measured} measured samples, and this fit needs at least {fewest}"
    );
    Ok(measured)
}

/// The search alone, on the data as it is: no rescaling, flagging, offset or initial state.
pub fn search_only(
    model: &Model,
    data: &[Recording],
    settings: &Settings,
    runtime: &Runtime,
) -> Result<Fit> {
    check(data, settings, 1)?;
    Fit::of_search(model, data, direct::search(model, data, settings, runtime)?, runtime)
}

/// Searches, sheds the outliers, and refines without them.
pub fn identify(
    model: &Model,
    data: &[Recording],
    settings: &Settings,
    runtime: &Runtime,
) -> Result<Fit> {
    let count = model.n_params();
    ensure!(
        count <= MAX_REFINED_PARAMS,
        "the model has {count} parameters, and the limit for refinement is {MAX_REFINED_PARAMS}"
    );
    check(data, settings, count + 1)?;
    pipeline::fit(model, data, settings, None, runtime)
}
