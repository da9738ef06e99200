//! What tells outliers from the regular residuals.

mod fences;
mod gaps;
mod rule;
mod series;
mod set_points;
mod swells;
mod tails;

pub use fences::{fences, within};
pub use gaps::readmit;
pub use rule::{Bulk, flagging_fences};
pub use series::{flag, flag_series};
pub use set_points::{is_held, set_points};
pub use swells::{gathering, running_median, spare_regime, spare_swells};
pub use tails::{decays, ordinary_reach};
