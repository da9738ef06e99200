//! Bands around data: the envelope of Hu (2014), and one with a stated coverage.

mod band;
mod coverage;
mod ensemble;
mod envelope;
mod factor;
mod fences;
mod fitness;
mod gaps;
mod grow;
mod likelihood;
mod network;
mod nodes;
mod pilot;
mod sample;
mod table;
mod ties;
mod train;
mod units;

pub use band::CoverageBand;
pub use envelope::{Envelope, EnvelopeSettings};
pub use units::Rows;

use serde::{Deserialize, Serialize};

use crate::{Result, Runtime, ensure};

type Generator = rand_xoshiro::Xoshiro256PlusPlus;

const MAX_ROWS: usize = 100_000_000;
const MAX_FEATURES: usize = 2_000;

/// Either kind of fitted band. Its serialized form is part of the model file format.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Band {
    Coverage(CoverageBand),
    Envelope(Envelope),
}

impl Band {
    /// The lower bound, the prediction and the upper bound at each row.
    pub fn predict(&self, x: Rows, runtime: &Runtime) -> Result<Vec<[f64; 3]>> {
        match self {
            Self::Coverage(band) => band.predict(x, runtime),
            Self::Envelope(band) => band.predict(x, runtime),
        }
    }

    pub fn outliers(&self, x: Rows, y: &[f64], runtime: &Runtime) -> Result<Vec<bool>> {
        check_lengths(x, y)?;
        match self {
            Self::Coverage(band) => band.outliers(x, y, runtime),
            Self::Envelope(band) => band.outliers(x, y, runtime),
        }
    }

    /// The least and greatest training value of each feature.
    pub fn ranges(&self) -> &[[f64; 2]] {
        match self {
            Self::Coverage(band) => &band.inputs.ranges,
            Self::Envelope(band) => &band.inputs.ranges,
        }
    }

    /// Fails if the regular training rows were too few to place the bounds.
    pub fn require_bounds(&self) -> Result<()> {
        if let Self::Coverage(CoverageBand { limits, coverage, regular_rows, .. }) = self {
            let needed = (coverage / (1.0 - coverage) - 1e-6).ceil();
            ensure!(
                limits.is_some(),
                "a coverage of {coverage} needs at least {needed} regular training rows, and this \
                 fit had {regular_rows}: fit again with more rows or a lower coverage"
            );
        }
        Ok(())
    }

    /// Checks a band that was read from a file.
    pub fn validate(&self) -> Result<()> {
        match self {
            Self::Coverage(band) => band.validate(),
            Self::Envelope(band) => band.validate(),
        }
    }
}

/// Whether no sum of these weights times standard inputs can overflow.
fn are_moderate(weights: &[f64]) -> bool {
    weights.iter().all(|weight| weight.abs() < 1e100)
}

fn check_lengths(x: Rows, y: &[f64]) -> Result<()> {
    ensure!(x.count() == y.len(), "X has {} rows, but y has {}", x.count(), y.len());
    Ok(())
}

fn check_training_data(x: Rows, y: &[f64]) -> Result<()> {
    let (rows, features) = (y.len(), x.width);
    ensure!(
        (1..=MAX_FEATURES).contains(&features),
        "X must have from 1 to {MAX_FEATURES} features; got {features}"
    );
    ensure!((1..=MAX_ROWS).contains(&rows), "X must have from 1 to {MAX_ROWS} rows; got {rows}");
    check_lengths(x, y)
}
