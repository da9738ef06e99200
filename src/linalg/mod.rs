//! Dense linear algebra. The passes over the data are ours, and the factorisations are faer's.

mod basis;
mod cholesky;
mod columns;
mod gram;
mod normal;
mod vector;

pub use basis::Basis;
pub use cholesky::Cholesky;
pub use columns::{BLOCK, Columns, UNROLL, padded, sum_over_panels};
pub use gram::add_gram;
pub use normal::NormalEquations;
pub use vector::{add_scaled, difference, dot, from_reflections, max_magnitude, multiply, product};

#[cfg(test)]
mod tests;
