//! Models: parameters and inputs in, outputs and their derivatives out.
//!
//! A [`System`] is anything that can be simulated. A [`Model`] is a chain of [`blocks`], each of
//! them made of [kernels](kernel::Kernel): maps with no memory, read through delay lines.

pub mod blocks;
mod chain;
pub mod convolution;
mod evaluate;
pub mod kernel;
pub mod map;
mod network;
mod node;
pub mod process;
mod sensitivity;
mod simulator;
mod system;
pub mod trees;
mod units;

pub use blocks::Block;
pub use chain::Model;
pub use evaluate::evaluate;
pub use network::Network;
pub use node::Node;
pub use simulator::{Layout, Signals};
pub use system::{CHUNK, Column, System};

#[cfg(test)]
mod tests;
