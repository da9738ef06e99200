//! The default fits. Each folder holds what is particular to one, and its constants in `tuning.rs`.

pub mod band;
pub mod curve;
pub mod identify;
pub mod rank;
