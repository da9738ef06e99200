//! Vector kernels that know nothing of models, costs or searches.
//!
//! Kernels work in eight logical lanes whatever the hardware's width, and add lanes in a fixed
//! order, so AVX2 and AVX-512 give the same bits.

mod lanes;
pub mod math;
pub mod shuffle;
pub mod sort;

pub use lanes::{
    Buffer, LANES, Vector, all_finite, level, level_name, load, load_padded, map, store, sum_lanes,
};

/// Runs an expression with `simd` bound to the best instruction set that we may use.
#[macro_export]
macro_rules! vectorized {
    ($simd:ident => $body:expr) => {
        fearless_simd::dispatch!($crate::simd::level(), $simd => $body)
    };
}
