//! The two papers' methods, as they were published.

pub mod hu;
pub mod majhi;
