//! What tells outliers from the regular residuals.

mod fences;
mod gaps;
mod rule;
mod series;
mod swells;

pub use fences::{fences, flagging_fences, within};
pub use gaps::readmit;
pub use rule::Bulk;
pub use series::{flag, flag_series};
pub use swells::{gathering, running_median, spare_regime, spare_swells};
