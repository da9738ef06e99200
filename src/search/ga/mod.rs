//! The genetic algorithm, on bit strings or on reals that are coded as such.

mod binary;
mod layout;
mod real;

pub use binary::{Ga, GaSettings};
pub use layout::Layout;
pub use real::RealGa;
