//! A fitted band with a stated coverage.

use serde::{Deserialize, Serialize};

use super::likelihood::LOG_SCALES;
use super::network::{Network, mean_output};
use super::table::Table;
use super::units::{Inputs, Rows, Unit, at_rank, quantile, sorted};
use crate::simd::math::exp;
use crate::simd::{Buffer, LANES, load, store};
use crate::{Result, Runtime, ensure, vectorized};

/// A centre and a scale at every point, and limits in units of that scale.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CoverageBand {
    pub inputs: Inputs,
    pub(super) unit: Unit,
    /// The centre and the log-scale are each the mean of some networks.
    pub centre: Vec<Network>,
    pub log_scale: Vec<Network>,
    /// The log-scale is held within the values that it took in training.
    pub(super) log_scale_range: [f64; 2],
    /// Residuals outside these are outliers.
    pub(super) fences: [f64; 2],
    /// The band. There is none if too few rows were regular.
    pub limits: Option<[f64; 2]>,
    pub regular_rows: usize,
}

/// Copies the centre into the last column, where the log-scale networks see it.
pub(super) fn show_centre(table: &mut Table, centre: &[f64]) {
    for (input, centre) in table.column_mut(table.columns - 1).iter_mut().zip(centre) {
        *input = libm::asinh(centre / 2.0) * 1.5;
    }
}

/// Turns log-scales, with padding, into scales.
pub(super) fn to_scales(values: &mut [f64], [low, high]: [f64; 2]) {
    use fearless_simd::prelude::*;
    vectorized!(simd => for at in (0..values.len()).step_by(LANES) {
        store(exp(load(simd, values, at).max(low).min(high)), values, at);
    });
}

impl CoverageBand {
    /// Calls `result(row, centre, scale)`, in standard units, for every row.
    pub(super) fn map_rows<T: Clone + Default + Send>(
        &self,
        x: Rows,
        runtime: &Runtime,
        result: impl Fn(usize, f64, f64) -> T + Sync,
    ) -> Result<Vec<T>> {
        let nanos = self.centre.iter().chain(&self.log_scale).map(Network::nanos_per_row).sum();
        self.inputs.map_rows(x, 1, nanos, runtime, |mut table, first, results| {
            let centre = mean_output(&self.centre, &table);
            show_centre(&mut table, &centre);
            let mut scale: Buffer = mean_output(&self.log_scale, &table);
            to_scales(&mut scale, self.log_scale_range);
            for (row, slot) in results.iter_mut().enumerate() {
                *slot = result(first + row, centre[row], scale[row]);
            }
        })
    }

    /// The lower bound, the prediction and the upper bound. With no limits, all are the centre.
    pub fn predict(&self, x: Rows, runtime: &Runtime) -> Result<Vec<[f64; 3]>> {
        let [low, high] = self.limits.unwrap_or_default();
        let offsets = [low, 0f64.clamp(low, high), high];
        self.map_rows(x, runtime, |_, centre, scale| {
            offsets.map(|offset| self.unit.original(centre + offset * scale))
        })
    }

    pub fn outliers(&self, x: Rows, y: &[f64], runtime: &Runtime) -> Result<Vec<bool>> {
        self.map_rows(x, runtime, |row, centre, scale| {
            !within(self.fences, (self.unit.standard(y[row]) - centre) / scale)
        })
    }

    pub fn validate(&self) -> Result<()> {
        self.inputs.validate()?;
        ensure!(self.unit.is_valid(), "the unit of y is not positive");
        ensure!(!self.centre.is_empty() && !self.log_scale.is_empty(), "a network is missing");
        for network in self.centre.iter().chain(&self.log_scale) {
            network.validate(self.inputs.count() + 1)?;
        }
        let pairs = [self.fences, self.limits.unwrap_or_default(), self.log_scale_range];
        ensure!(
            pairs.iter().all(|[low, high]| low <= high)
                && self.log_scale_range.iter().all(|&value| within(LOG_SCALES, value)),
            "a pair of limits is reversed or out of range"
        );
        Ok(())
    }
}

pub(super) fn within([low, high]: [f64; 2], value: f64) -> bool {
    low <= value && value <= high
}

/// The limits that hold the share `coverage` of new values like the `regular` ones, which are
/// in order. They lean as far towards equal tails as the values can tell.
pub(super) fn conformal_limits(regular: &[f64], coverage: f64) -> Option<[f64; 2]> {
    let count = regular.len() as f64;
    let rank = coverage * (count + 1.0);
    if regular.is_empty() || rank > count + 1e-9 {
        return None;
    }
    let tail = (1.0 - coverage) / 2.0;
    let blur = (tail * (1.0 - tail) / count).sqrt();
    let error = |share| (quantile(regular, share + blur) - quantile(regular, share - blur)) / 2.0;
    let lean = quantile(regular, tail).midpoint(quantile(regular, 1.0 - tail));
    let variance = (error(tail).powi(2) + error(1.0 - tail).powi(2)) / 4.0;
    let middle = if lean == 0.0 {
        0.0
    } else {
        lean / (1.0 + super::knob("LEAN", 2.0) * variance / (lean * lean))
    };
    let distances = sorted(regular.iter().map(|value| (value - middle).abs()));
    let reach = at_rank(&distances, rank - 1.0);
    Some([middle - reach, middle + reach])
}
