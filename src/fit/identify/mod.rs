//! System identification from recordings with outliers.

mod explore;
mod pipeline;
mod plant;
mod report;
mod select;
mod settings;
mod start;
mod state;
mod stress;
mod structure;
mod suspects;
mod tuning;
mod uncertainty;
mod units;

pub use pipeline::identify;
pub use report::{Fit, search_only};
pub use select::{Ranked, choose};
pub use settings::Settings;
pub use state::{SignalSummary, simulate};
