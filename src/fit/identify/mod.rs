//! System identification from recordings with outliers.

mod choice;
mod disturbed;
mod explore;
mod monitor;
mod pilot;
mod pipeline;
mod plant;
mod process;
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

pub use choice::{choose, identify_process};
pub use monitor::{Monitor, Watch};
pub use pipeline::identify;
pub use report::{Fit, search_only};
pub use select::Ranked;
pub use settings::{Initial, NoiseModel, Settings};
pub use state::{SignalSummary, simulate};
