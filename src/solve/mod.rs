//! The steps that every fit shares: multistart, descent, the refit without outliers, covariance.

mod boost;
mod covariance;
mod damping;
mod descent;
mod design;
mod free_run;
mod likeliest_arma;
mod multistart;
mod problem;
mod projection;
mod refit;
mod sandwich;
mod serial;

pub use boost::{Boosting, Folds, Objective, boost};
pub use covariance::{Uncertainty, error_scale};
pub use damping::Damping;
pub use descent::{Solver, Termination, is_within};
pub use design::Design;
pub use free_run::{EARLY, Experiment, FreeRun};
pub use likeliest_arma::{Orders, USUAL_ORDERS, likeliest_arma};
pub use multistart::{Multistart, Progress, Verdict, multistart};
pub use problem::{Point, Problem};
pub use projection::solve_linear;
pub use refit::{Settling, refit_under_noise, reject_and_refit};
pub use sandwich::{RankInfluence, Rows, Spread, errors_and_correlations};

#[cfg(test)]
mod tests;
