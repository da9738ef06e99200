//! A fitted band with a stated coverage.

use fearless_simd::prelude::*;
use serde::{Deserialize, Serialize};

use super::likelihood::LOG_SCALES;
use super::network::Network;
use super::table::Table;
use super::units::{Inputs, Rows, Unit, at_rank, quantile, sorted};
use crate::simd::math::exp;
use crate::simd::{Buffer, LANES, load, store};
use crate::{Result, Runtime, ensure, vectorized};

/// After the inputs, a table has columns that only the log-scale sees: the centre, and how far
/// the members of the centre disagree.
pub(super) const SPARE_COLUMNS: usize = 2;

/// In units of the distance to the 5% or 95% quantile: 6.6 standard deviations of normal noise.
const ABSURD: f64 = 4.0;

/// The centre and the log-scale are each the mean of some networks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Networks {
    pub centre: Vec<Network>,
    pub log_scale: Vec<Network>,
    /// The usual distance between two members of the centre.
    pub disagreement: f64,
}

/// A centre and a scale at every point, and limits in units of that scale.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CoverageBand {
    pub(super) inputs: Inputs,
    pub(super) unit: Unit,
    pub(super) networks: Networks,
    /// The log-scale is held within the values that it took in training.
    pub(super) log_scale_range: [f64; 2],
    /// An outlier is outside the fences, and also farther from the centre than the tolerance.
    pub(super) fences: [f64; 2],
    pub(super) tolerance: f64,
    pub(super) coverage: f64,
    /// The band. There is none if too few rows were regular.
    pub(super) limits: Option<[f64; 2]>,
    pub(super) regular_rows: usize,
}

pub(super) fn mean(members: &[Buffer]) -> Buffer {
    let mut sums = Buffer::zeros(members[0].len());
    let share = 1.0 / members.len() as f64;
    for member in members {
        sums.iter_mut().zip(member.iter()).for_each(|(sum, value)| *sum += share * value);
    }
    sums
}

/// Fills the first spare column with the centre, its far values drawn in.
pub(super) fn show_centre(table: &mut Table, centre: &[f64]) {
    for (input, centre) in table.column_mut(table.columns - 2).iter_mut().zip(centre) {
        *input = 0.75 * centre / (1.0 + centre.abs() / 8.0);
    }
}

/// Fills the second spare column. It is a mean over pairs, so that its expectation is the same
/// for all members at a new row as for the few that left out a training row.
pub(super) fn show_disagreement(table: &mut Table, members: &[Buffer], usual: f64) {
    let column = table.column_mut(table.columns - 1);
    let pairs = members.len() - 1;
    for pair in members.windows(2) {
        for (input, (a, b)) in column.iter_mut().zip(pair[0].iter().zip(pair[1].iter())) {
            *input += 2.0 * (((a - b).abs() / usual).min(16.0).sqrt() - 1.0) / pairs as f64;
        }
    }
}

/// Turns log-scales, with padding, into scales.
pub(super) fn to_scales(values: &mut [f64], [low, high]: [f64; 2]) {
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
        let Networks { centre, log_scale, disagreement } = &self.networks;
        let nanos = centre.iter().chain(log_scale).map(Network::nanos_per_row).sum();
        self.inputs.map_rows(x, SPARE_COLUMNS, nanos, runtime, |mut table, first, results| {
            let evaluate = |networks: &[Network], table: &Table| -> Vec<Buffer> {
                networks.iter().map(|network| network.evaluate(table)).collect()
            };
            let centres = evaluate(centre, &table);
            let centre = mean(&centres);
            show_centre(&mut table, &centre);
            show_disagreement(&mut table, &centres, *disagreement);
            let mut scale = mean(&evaluate(log_scale, &table));
            to_scales(&mut scale, self.log_scale_range);
            for (row, slot) in results.iter_mut().enumerate() {
                *slot = result(first + row, centre[row], scale[row]);
            }
        })
    }

    /// The lower bound, the prediction and the upper bound. With no limits, all are the centre.
    pub fn predict(&self, x: Rows, runtime: &Runtime) -> Result<Vec<[f64; 3]>> {
        let [low, high] = self.limits.unwrap_or_default();
        self.map_rows(x, runtime, |_, centre, scale| {
            let [lower, upper] = [low, high].map(|limit| centre + limit * scale);
            // Tied responses can sit right on a bound, and rounding must not put them outside.
            let guard = 1e-9 * (1.0 + lower.abs().max(upper.abs()));
            [lower - guard, centre.max(lower).min(upper), upper + guard]
                .map(|y| self.unit.original(y))
        })
    }

    pub fn outliers(&self, x: Rows, y: &[f64], runtime: &Runtime) -> Result<Vec<bool>> {
        self.map_rows(x, runtime, |row, centre, scale| {
            let residual = self.unit.standard(y[row]) - centre;
            !within(self.fences, residual / scale) && residual.abs() > self.tolerance
        })
    }

    pub fn validate(&self) -> Result<()> {
        self.inputs.validate()?;
        ensure!(self.unit.is_valid(), "the unit of y is not positive");
        let Networks { centre, log_scale, disagreement } = &self.networks;
        ensure!(!centre.is_empty() && !log_scale.is_empty(), "a network is missing");
        ensure!(*disagreement > 0.0, "the networks' disagreement is not positive");
        for network in centre.iter().chain(log_scale) {
            network.validate(self.inputs.count() + SPARE_COLUMNS)?;
        }
        let pairs = [self.fences, self.limits.unwrap_or_default(), self.log_scale_range];
        ensure!(
            pairs.iter().all(|pair| pair[0] <= pair[1] && super::are_moderate(pair))
                && 0.0 < self.coverage
                && self.coverage < 1.0
                && self.log_scale_range.iter().all(|&value| within(LOG_SCALES, value)),
            "the coverage or a pair of limits is out of range"
        );
        Ok(())
    }
}

pub(super) fn within([low, high]: [f64; 2], value: f64) -> bool {
    low <= value && value <= high
}

/// The `fences`, drawn in to where a row is absurd even at the end of a heavy tail, but never
/// into the band. Such rows are flagged, and still count in the calibration.
pub(super) fn flagging_fences(
    [low, high]: [f64; 2],
    regular: &[f64],
    limits: Option<[f64; 2]>,
) -> [f64; 2] {
    let (below, above) = (-quantile(regular, 0.05), quantile(regular, 0.95));
    let reach = |own: f64, other: f64| ABSURD * own.max(other / 2.0).max(1.0);
    let [lower, upper] = limits.unwrap_or_default();
    [low.max(-reach(below, above)).min(lower), high.min(reach(above, below)).max(upper)]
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
    // A lean within its own error is shrunk to nothing.
    let middle = lean * (lean * lean / (lean * lean + 2.0 * variance).max(f64::MIN_POSITIVE));
    let distances = sorted(regular.iter().map(|value| (value - middle).abs()));
    let reach = at_rank(&distances, rank - 1.0);
    Some([middle - reach, middle + reach])
}
