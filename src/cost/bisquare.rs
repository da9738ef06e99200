//! Tukey's bisquare, which ignores any error beyond its width.

use fearless_simd::prelude::*;

use super::separable::Separable;
use super::traits::{Counts, Loss};
use crate::simd::map;
use crate::simd::{Vector, all_finite};
use crate::{Result, Runtime, vectorized};

/// The sum of `1 - (1 - (e / width)^2)^3`, or 1 beyond the width.
#[derive(Clone, Copy, Debug)]
pub struct Bisquare {
    pub width: f64,
}

impl Bisquare {
    /// The width, in scales of normal noise, at which it is 95% efficient.
    pub const EFFICIENT_WIDTH: f64 = 4.685;
    /// The width at which the mean loss of normal noise is a half, so that half may be outliers.
    pub const BREAKDOWN_WIDTH: f64 = 1.5476;

    #[inline(always)]
    fn nearness<S: Simd>(&self, errors: Vector<S>) -> Vector<S> {
        let sizes = errors * self.width.recip();
        (-sizes).mul_add(sizes, 1.0).max(0.0)
    }

    pub fn of(&self, errors: &[f64]) -> f64 {
        self.sum(errors, None)
    }

    /// How fast the loss falls with the logarithm of the width.
    pub fn rate(&self, errors: &[f64]) -> f64 {
        Rate(*self).sum(errors, None)
    }
}

impl Separable for Bisquare {
    #[inline(always)]
    fn add<S: Simd>(&self, sums: Vector<S>, errors: Vector<S>) -> Vector<S> {
        let near = self.nearness(errors);
        sums + (near * near).mul_add(-near, 1.0)
    }
}

struct Rate(Bisquare);

impl Separable for Rate {
    #[inline(always)]
    fn add<S: Simd>(&self, sums: Vector<S>, errors: Vector<S>) -> Vector<S> {
        let near = self.0.nearness(errors);
        (near * near).mul_add(near.mul_add(-6.0, 6.0), sums)
    }
}

impl Loss for Bisquare {
    fn value(&self, errors: &mut [f64], counts: Counts, _: &Runtime) -> Result<f64> {
        Ok(if all_finite(errors) { self.sum(errors, counts) } else { f64::INFINITY })
    }

    fn weights(&self, errors: &mut [f64], _: Counts, _: &Runtime) -> Result<Vec<f64>> {
        Ok(vectorized!(simd => map(
            simd,
            errors,
            #[inline(always)]
            |errors| self.nearness(errors) * self.nearness(errors)
        )))
    }
}
