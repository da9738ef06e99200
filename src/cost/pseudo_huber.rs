//! The smooth counterpart of the rank-based norms: squares near zero, and magnitudes far from it.
//! Ties make no creases in it, and each error may have a scale of its own.

use fearless_simd::prelude::*;

use super::separable::Separable;
use super::traits::{Counts, Loss};
use crate::simd::{Vector, map};
use crate::{Result, Runtime, vectorized};

/// The sum of `2 width^2 (sqrt(1 + (e / width)^2) - 1)`. An infinite width gives least squares.
#[derive(Clone, Copy, Debug)]
pub struct PseudoHuber {
    pub width: f64,
}

impl PseudoHuber {
    #[inline(always)]
    fn root<S: Simd>(&self, errors: Vector<S>) -> Vector<S> {
        let sizes = errors * self.width.recip();
        sizes.mul_add(sizes, 1.0).sqrt()
    }

    /// An error's pull is its weight times itself, and the pull's slope is the weight's cube.
    pub fn weights_of(&self, errors: &[f64]) -> Vec<f64> {
        vectorized!(simd => map(
            simd,
            errors,
            #[inline(always)]
            |errors| Vector::splat(simd, 1.0) / self.root(errors)
        ))
    }
}

impl Separable for PseudoHuber {
    #[inline(always)]
    fn add<S: Simd>(&self, sums: Vector<S>, errors: Vector<S>) -> Vector<S> {
        (errors + errors).mul_add(errors / (self.root(errors) + 1.0), sums)
    }
}

impl Loss for PseudoHuber {
    fn value(&self, errors: &mut [f64], counts: Counts, _: &Runtime) -> Result<f64> {
        Ok(self.sum(errors, counts))
    }

    fn weights(&self, errors: &mut [f64], _: Counts, _: &Runtime) -> Result<Vec<f64>> {
        Ok(self.weights_of(errors))
    }
}
