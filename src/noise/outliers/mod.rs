//! The rules that tell outliers from the regular residuals.

mod curve;
mod fences;
mod gaps;
mod prediction;
mod series;

pub use curve::{beyond_rounding, flag_along_curve};
pub use fences::{fences, flagging_fences, within};
pub use gaps::readmit;
pub use prediction::PredictionRule;
pub use series::{flag, flag_series};
