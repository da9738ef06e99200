//! Models: parameters and an input in, an output out.
//!
//! Every block is a [map](map::Map) read through a delay line, so one simulator and one
//! derivative pass serve any chain. A new block needs only its map.

pub mod chain;
pub mod fir;
pub mod gauge;
pub mod linear;
pub mod map;
pub mod mlp;
pub mod piecewise;
pub mod poles;
pub mod polynomial;
pub mod sensitivity;
pub mod simulator;
pub mod tanh;

pub use chain::{Block, Kernel, Lags, Model, Node, Shape};

#[cfg(test)]
mod tests;
