//! What the user asks of a fit, and the checks of the data against it.

use crate::cost::Cost;
use crate::data::Recording;
use crate::model::Model;
use crate::published::majhi;
use crate::search::{Method, Outcome};
use crate::solve::Orders;
use crate::{Result, Runtime, ensure};

/// The most samples in all recordings together.
const MAX_SAMPLES: usize = 50_000_000;

#[derive(Clone, Copy, PartialEq)]
pub enum NoiseModel {
    Auto,
    White,
    Arma(Orders),
}

/// Whether the plant had settled at its first input before the log began.
#[derive(Clone, Copy, PartialEq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Initial {
    Auto,
    Steady,
    Free,
}

#[derive(Clone)]
pub struct Settings {
    pub cost: &'static dyn Cost,
    /// A search over the model's own parameters, to run beside the default one.
    pub search: Option<Method>,
    pub bounds: Option<Vec<(f64, f64)>>,
    pub reject_outliers: bool,
    pub noise: NoiseModel,
    pub initial: Initial,
    /// Whether a model that is chosen has to be linear.
    pub linear: bool,
    /// If it is only to start a process model from, it has from one to so many poles, and no more taps.
    pub most_poles: Option<usize>,
    pub seed: u64,
}

impl Settings {
    /// Whether to look past outliers at all.
    pub(super) fn is_robust(&self) -> bool {
        self.reject_outliers || self.cost.is_robust()
    }

    /// Returns the number of measured samples, which has to be at least `fewest`.
    pub(super) fn check(&self, data: &[Recording], fewest: usize) -> Result<usize> {
        let samples: usize = data.iter().map(|recording| recording.len).sum();
        ensure!(samples <= MAX_SAMPLES, "y has {samples} samples, and the limit is {MAX_SAMPLES}");
        ensure!(
            self.reject_outliers || !data.iter().any(|r| r.outputs.iter().any(|y| y.is_infinite())),
            "y holds an infinite value: reject outliers, or mark it missing with NaN"
        );
        let measured = data.iter().map(Recording::measured).sum();
        ensure!(
            measured >= fewest,
            "y has {measured} measured samples, and this fit needs at least {fewest}"
        );
        Ok(measured)
    }

    /// The published search, over the model's own parameters.
    pub(super) fn search(
        &self,
        model: &Model,
        data: &[Recording],
        runtime: &Runtime,
    ) -> Result<Outcome> {
        let method = self.search.unwrap_or_default();
        majhi::search(model, data, self.cost, &method, self.bounds.as_deref(), self.seed, runtime)
    }
}
