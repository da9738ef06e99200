//! A band with a stated coverage: networks for its centre and its scale, and conformal limits.

mod boosted;
mod calibration;
mod coverage;
mod ensemble;
mod fitted;
mod grow;
mod inputs;
mod likelihood;
mod loose;
mod model;
mod monotone;
mod networks;
mod nodes;
mod piles;
mod pilot;
mod population;
mod rows;
mod sample;
mod shape;
mod tails;
mod train;
mod tuning;

pub use calibration::Limits;
pub use coverage::BandSettings;
pub use fitted::CoverageBand;
pub use model::Model;
pub use monotone::Monotone;
pub use networks::{Networks, SPARE_COLUMNS};
pub use piles::Pile;
pub use rows::Table;
pub use shape::{KNOTS, Shape};
pub use tuning::{LOG_SCALES, MAX_PILES};
