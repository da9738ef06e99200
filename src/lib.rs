//! The core of steadfit: fits to data with outliers, by evolution, on SIMD and rayon.
//!
//! A module imports only from those before it in this list. `docs/architecture.md` has the story.

mod error;

mod memory;

mod runtime;

pub mod simd;

pub mod search;

pub mod linalg;

pub mod data;

pub mod cost;

pub mod noise;

pub mod model;

pub mod solve;

pub mod published;

pub mod fit;

pub mod format;

pub use error::{Error, Result};
pub use memory::require_memory;
pub use runtime::{PASS, Runtime};
