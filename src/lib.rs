//! The core of steadfit: fits to data with outliers, by evolution, on SIMD and rayon.
//!
//! A [`model`] maps parameters and an input to an output, a [`cost`] maps errors to a number,
//! and a [`search`] sees only a batch objective. They meet in [`fit`], and nowhere else.

pub mod cost;
mod error;
pub mod fit;
pub mod format;
mod memory;
pub mod model;
mod runtime;
pub mod search;
pub mod simd;

pub use error::{Error, Result};
pub use memory::require_memory;
pub use runtime::Runtime;
