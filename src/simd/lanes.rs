//! The choice of instruction set, and the eight-lane vector that kernels share.

use std::ops::{Deref, DerefMut};
use std::sync::LazyLock;

use fearless_simd::{Level, f64x8, prelude::*};

pub const LANES: usize = 8;
pub type Vector<S> = f64x8<S>;

/// The best instruction set of this CPU, capped by `STEADFIT_SIMD` (`avx2` or `baseline`).
pub fn level() -> Level {
    static LEVEL: LazyLock<Level> = LazyLock::new(|| {
        let best = Level::new();
        match std::env::var("STEADFIT_SIMD").as_deref() {
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Ok("avx2") => best.as_avx2().map_or(best, Level::Avx2),
            Ok("baseline") => Level::baseline(),
            _ => best,
        }
    });
    *LEVEL
}

/// The name of [`level`], for bug reports and benchmarks.
pub fn level_name() -> &'static str {
    match level() {
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        level if level.as_avx512().is_some() => "avx512",
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        level if level.as_avx2().is_some() => "avx2",
        #[cfg(target_arch = "aarch64")]
        level if level.as_neon().is_some() => "neon",
        _ => "baseline",
    }
}

#[inline(always)]
pub fn load<S: Simd>(simd: S, values: &[f64], at: usize) -> Vector<S> {
    Vector::from_slice(simd, &values[at..at + LANES])
}

#[inline(always)]
pub fn store<S: Simd>(vector: Vector<S>, values: &mut [f64], at: usize) {
    vector.store_slice(&mut values[at..at + LANES]);
}

/// Eight values from `at` on, with zeros past the end.
#[inline(always)]
pub fn load_padded<S: Simd>(simd: S, values: &[f64], at: usize) -> Vector<S> {
    if at + LANES <= values.len() {
        return load(simd, values, at);
    }
    Vector::from_fn(simd, |lane| values.get(at + lane).copied().unwrap_or(0.0))
}

/// `function` of each value. It has to be `#[inline(always)]`.
#[inline(always)]
pub fn map<S: Simd>(
    simd: S,
    values: &[f64],
    function: impl Fn(Vector<S>) -> Vector<S>,
) -> Vec<f64> {
    let mut results = vec![0.0; values.len().next_multiple_of(LANES)];
    for at in (0..values.len()).step_by(LANES) {
        store(function(load_padded(simd, values, at)), &mut results, at);
    }
    results.truncate(values.len());
    results
}

/// Adds the lanes in one order on every instruction set.
#[inline(always)]
pub fn sum_lanes<S: Simd>(vector: Vector<S>) -> f64 {
    let v = vector.to_array();
    ((v[0] + v[4]) + (v[2] + v[6])) + ((v[1] + v[5]) + (v[3] + v[7]))
}

pub fn all_finite(values: &[f64]) -> bool {
    // Only an exponent of all ones carries into the sign.
    let carry = |value: &f64| value.abs().to_bits() + f64::MIN_POSITIVE.to_bits();
    crate::vectorized!(_simd => values.iter().fold(0, |all, value| all | carry(value))) >> 63 == 0
}

/// Zeroed numbers that start on a cache line, so that no vector straddles two.
#[derive(Debug, Default)]
pub struct Buffer {
    storage: Vec<f64>,
    start: usize,
    len: usize,
}

impl Buffer {
    pub fn zeros(len: usize) -> Self {
        let storage = vec![0.0; len + LANES];
        let start = storage.as_ptr().align_offset(LANES * size_of::<f64>()).min(LANES);
        Self { storage, start, len }
    }
}

impl Clone for Buffer {
    fn clone(&self) -> Self {
        let mut copy = Self::zeros(self.len);
        copy.copy_from_slice(self);
        copy
    }
}

impl Deref for Buffer {
    type Target = [f64];

    #[inline(always)]
    fn deref(&self) -> &[f64] {
        &self.storage[self.start..self.start + self.len]
    }
}

impl DerefMut for Buffer {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut self.storage[self.start..self.start + self.len]
    }
}
