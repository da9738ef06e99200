//! A steep plane under the rows. The GA measures in units of the whole spread of y, so beside such a
//! plane it could not tell outliers from noise.

use crate::data::{central_range, median_magnitude, sorted};
use crate::linalg::{Columns, padded};
use crate::model::Network;
use crate::solve::solve_linear;
use crate::{Result, Runtime};

/// A plane is taken out if it leaves less than one part in this many of the spread. What it leaves
/// is then enlarged to that part, as the noise about a gentle curve would be.
const STEEP: f64 = 6.0;
const MAX_ZOOM: f64 = 1e6;
const ROUNDS: usize = 40;
const MIN_ROWS_PER_SLOPE: usize = 5;

pub struct Trend {
    pub network: Network,
    /// How many times smaller the unit of the responses becomes. The network is in the new one.
    pub zoom: f64,
}

impl Trend {
    /// By reweighted least squares: on absolute errors, and then on Cauchy's loss.
    pub fn of(table: &Columns, y: &[f64], runtime: &Runtime) -> Result<Self> {
        let (none, slopes) = (Self { network: Network::constant(0.0), zoom: 1.0 }, table.count);
        if y.len() < MIN_ROWS_PER_SLOPE * (slopes + 1) {
            return Ok(none);
        }
        let mut network = Network {
            linear: (0..slopes).collect(),
            params: vec![0.0; slopes + 1],
            ..Network::constant(0.0)
        };
        let (unknowns, mut residuals) = (Vec::from_iter(0..=slopes), y.to_vec());
        for round in 0..ROUNDS {
            let size = median_magnitude(residuals.clone()).max(1e-12);
            let weight = |residual: &f64| {
                let weight = (1.0 + (residual / size).powi(2)).recip();
                if 2 * round < ROUNDS { weight.sqrt() } else { weight }
            };
            let weights = Vec::from_iter(residuals.iter().map(weight));
            let normal = network.normal_equations(
                table,
                &weights,
                &padded(residuals.iter().copied()),
                runtime,
            )?;
            if !solve_linear(normal, &unknowns, &mut network.params, &[]) {
                return Ok(none);
            }
            residuals = y
                .iter()
                .zip(&*network.outputs(table, runtime)?)
                .map(|(y, plane)| y - plane)
                .collect();
        }
        let [whole, left] =
            [y, &residuals].map(|values| central_range(&sorted(values.iter().copied())));
        let zoom = (whole / (STEEP * left)).min(MAX_ZOOM);
        if !(whole > 0.0 && zoom > 1.0) {
            return Ok(none);
        }
        network.params.iter_mut().for_each(|param| *param *= zoom);
        Ok(Self { network, zoom })
    }
}
