//! Models: parameters and an input in, an output out.

pub mod map;
pub mod mlp;
