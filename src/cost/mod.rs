//! Costs: errors in, a number out. Each has one file, or folder, and users' costs are listed here.

mod absolute;
mod bisquare;
mod cauchy;
mod pseudo_huber;
mod scores;
mod separable;
mod squared;
mod standardised;
mod tau;
mod traits;
pub mod wilcoxon;

pub use absolute::Absolute;
pub use bisquare::Bisquare;
pub use cauchy::{Cauchy, Student};
pub use pseudo_huber::PseudoHuber;
pub use scores::Scores;
pub use squared::Squared;
pub use standardised::Standardised;
pub use tau::{sign_tau, tau};
pub use traits::{Cost, Counts, Loss};
pub use wilcoxon::Wilcoxon;

pub const COSTS: [&dyn Cost; 3] = [&Wilcoxon, &Squared, &Absolute];

pub fn named(name: &str) -> crate::Result<&'static dyn Cost> {
    let cost = COSTS.into_iter().find(|cost| cost.name() == name);
    cost.ok_or_else(|| crate::Error::Invalid(format!("there is no cost called '{name}'")))
}

#[cfg(test)]
mod tests;
