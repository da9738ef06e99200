//! Versioned schemas of what users save, apart from the working structs.

pub mod band;
pub mod run;
