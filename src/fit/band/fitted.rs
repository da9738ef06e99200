//! A fitted band with a stated coverage.

use fearless_simd::prelude::*;

use super::calibration::{Rung, between_rungs};
use crate::data::{Affine, Features, Rows, to_grid};
use crate::linalg::{Columns, add_scaled};
use crate::model::Network;
use crate::noise::outliers::within;
use crate::simd::math::exp;
use crate::simd::{Buffer, LANES, load, store};
use crate::{Error, Result, Runtime, ensure, vectorized};

/// After the inputs, a table has columns that only the log-scale sees: the centre, and how far
/// the members of the centre disagree.
pub const SPARE_COLUMNS: usize = 2;

/// The centre and the log-scale are each the mean of some networks.
#[derive(Clone, Debug)]
pub struct Networks {
    pub centre: Vec<Network>,
    pub log_scale: Vec<Network>,
    /// The usual distance between two members of the centre.
    pub disagreement: f64,
}

/// A centre and a scale at every point, and limits in units of that scale.
#[derive(Clone, Debug)]
pub struct CoverageBand {
    pub features: Features,
    pub unit: Affine,
    pub networks: Networks,
    /// The log-scale is held within the values that it took in training.
    pub log_scale_range: [f64; 2],
    /// An outlier is outside the fences, and also farther from the centre than the tolerance.
    pub fences: [f64; 2],
    pub tolerance: f64,
    pub coverage: f64,
    /// The band. There is none if too few rows were regular.
    pub limits: Option<[f64; 2]>,
    pub regular_rows: usize,
    /// The limits at other coverages. Empty in a band from a file of format 1.
    pub ladder: Vec<Rung>,
}

pub fn mean(members: &[Buffer]) -> Buffer {
    let mut sums = Buffer::zeros(members[0].len());
    members.iter().for_each(|member| add_scaled(&mut sums, 1.0 / members.len() as f64, member));
    sums
}

/// Fills the first spare column with the centre, its far values drawn in.
pub fn show_centre(table: &mut Columns, centre: &[f64]) {
    for (input, centre) in table.column_mut(table.count - 2).iter_mut().zip(centre) {
        *input = 0.75 * centre / (1.0 + centre.abs() / 8.0);
    }
}

/// Fills the second spare column. It is a mean over pairs, so that its expectation is the same
/// for all members at a new row as for the few that left out a training row.
pub fn show_disagreement(table: &mut Columns, members: &[Buffer], usual: f64) {
    let column = table.column_mut(table.count - 1);
    let pairs = members.len() - 1;
    for pair in members.windows(2) {
        for (input, (a, b)) in column.iter_mut().zip(pair[0].iter().zip(pair[1].iter())) {
            *input += 2.0 * (((a - b).abs() / usual).min(16.0).sqrt() - 1.0) / pairs as f64;
        }
    }
}

/// Turns log-scales, with padding, into scales.
pub fn to_scales(values: &mut [f64], [low, high]: [f64; 2]) {
    vectorized!(simd => for at in (0..values.len()).step_by(LANES) {
        store(exp(load(simd, values, at).max(low).min(high)), values, at);
    });
}

impl CoverageBand {
    /// Calls `result(row, centre, scale)`, in standard units, for every row.
    fn map_rows<T: Clone + Default + Send>(
        &self,
        x: Rows,
        runtime: &Runtime,
        result: impl Fn(usize, f64, f64) -> T + Sync,
    ) -> Result<Vec<T>> {
        let Networks { centre, log_scale, disagreement } = &self.networks;
        let nanos = centre.iter().chain(log_scale).map(Network::nanos_per_row).sum();
        self.features.map_rows(x, SPARE_COLUMNS, nanos, runtime, |mut table, first, results| {
            let evaluate = |networks: &[Network], table: &Columns| -> Result<Vec<Buffer>> {
                networks.iter().map(|network| network.outputs(table, runtime)).collect()
            };
            let centres = evaluate(centre, &table)?;
            let centre = mean(&centres);
            show_centre(&mut table, &centre);
            show_disagreement(&mut table, &centres, *disagreement);
            let mut scale = mean(&evaluate(log_scale, &table)?);
            to_scales(&mut scale, self.log_scale_range);
            for (row, slot) in results.iter_mut().enumerate() {
                *slot = result(first + row, centre[row], scale[row]);
            }
            Ok(())
        })
    }

    /// The lower bound, the prediction and the upper bound. With no limits, all are the centre.
    pub fn predict(
        &self,
        x: Rows,
        coverage: Option<f64>,
        runtime: &Runtime,
    ) -> Result<Vec<[f64; 3]>> {
        let [low, high] = match coverage {
            Some(_) => self.limits_at(coverage)?,
            None => self.limits.unwrap_or_default(),
        };
        self.map_rows(x, runtime, |_, centre, scale| {
            let [lower, upper] = [low, high].map(|limit| centre + limit * scale);
            // Tied responses can sit right on a bound, and rounding must not put them outside.
            let guard = 1e-9 * (1.0 + lower.abs().max(upper.abs()));
            [lower - guard, centre.max(lower).min(upper), upper + guard]
                .map(|y| self.unit.of(y).clamp(f64::MIN, f64::MAX))
        })
    }

    pub fn outliers(&self, x: Rows, y: &[f64], runtime: &Runtime) -> Result<Vec<bool>> {
        x.check_length(y)?;
        self.map_rows(x, runtime, |row, centre, scale| {
            let residual = to_grid(self.unit, y[row]) - centre;
            !within(self.fences, residual / scale) && residual.abs() > self.tolerance
        })
    }

    /// Those at a `coverage`, or at the fit's own. Fails if the regular training rows were too few.
    pub fn limits_at(&self, coverage: Option<f64>) -> Result<[f64; 2]> {
        let Self { coverage: own, regular_rows, .. } = *self;
        let coverage = coverage.unwrap_or(own);
        ensure!(
            coverage == own || !self.ladder.is_empty(),
            "this band is from a file of format 1, which holds only its coverage of {own}: fit it \
             again to get {coverage}"
        );
        let limits =
            if coverage == own { self.limits } else { between_rungs(&self.ladder, coverage) };
        let needed = (coverage / (1.0 - coverage) - 1e-6).ceil();
        limits.ok_or_else(|| {
            Error::Invalid(format!(
                "a coverage of {coverage} needs at least {needed} regular training rows, and this \
                 fit had {regular_rows}: fit again with more rows or a lower coverage"
            ))
        })
    }
}
