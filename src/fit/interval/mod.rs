//! Bands around data: the envelope of Hu (2014), and one with a stated coverage.

mod band;
mod coverage;
mod envelope;
mod fences;
mod fitness;
mod gaps;
mod grow;
mod likelihood;
mod network;
mod nodes;
mod table;
mod train;
mod units;

pub use band::CoverageBand;
pub use envelope::{Envelope, EnvelopeSettings};
pub use units::Rows;

use serde::{Deserialize, Serialize};

use crate::{Result, Runtime, ensure};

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

    /// The number of regular training rows, if they were too few to place the bounds.
    pub fn too_few_rows(&self) -> Option<usize> {
        match self {
            Self::Coverage(band) => band.limits.is_none().then_some(band.regular_rows),
            Self::Envelope(_) => None,
        }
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

fn knob(name: &str, default: f64) -> f64 {
    static KNOBS: std::sync::LazyLock<Vec<(String, f64)>> = std::sync::LazyLock::new(|| {
        std::env::vars()
            .filter_map(|(k, v)| Some((k.strip_prefix("K_")?.to_owned(), v.parse().ok()?)))
            .collect()
    });
    KNOBS.iter().find(|k| k.0 == name).map_or(default, |k| k.1)
}
