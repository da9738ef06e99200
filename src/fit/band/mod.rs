//! A band with a stated coverage: networks for its centre and its scale, and conformal limits.

mod calibration;
mod coverage;
mod ensemble;
mod fitted;
mod grow;
mod likelihood;
mod nodes;
mod pilot;
mod sample;
mod train;
mod tuning;

pub use fitted::{CoverageBand, Networks, SPARE_COLUMNS};
pub use tuning::LOG_SCALES;
