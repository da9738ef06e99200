//! Student's t, and the loss of its heaviest tail. Far outliers hardly pull, even all on one side.

use fearless_simd::prelude::*;

use super::separable::Separable;
use super::traits::{Counts, Loss};
use crate::simd::map;
use crate::simd::math::ln;
use crate::simd::{Vector, all_finite};
use crate::{Result, Runtime, vectorized};

/// The width, in scales of normal noise, at which the Cauchy loss is 95% efficient.
const EFFICIENT_WIDTH: f64 = 2.385;
/// No error counts as more widths than this, so that its square is finite.
const FARTHEST: f64 = 1e100;

/// The distribution with `dof` degrees of freedom. Its functions take squared standard errors.
#[derive(Clone, Copy, Debug)]
pub struct Student {
    pub dof: f64,
}

impl Student {
    pub const CAUCHY: Self = Self { dof: 1.0 };

    /// The logarithm of the density at zero.
    pub fn log_peak(self) -> f64 {
        libm::lgamma((self.dof + 1.0) / 2.0)
            - libm::lgamma(self.dof / 2.0)
            - libm::log(self.dof * std::f64::consts::PI) / 2.0
    }

    pub fn density(self, error: f64) -> f64 {
        libm::exp(self.log_peak() - (self.dof + 1.0) / 2.0 * libm::log1p(error * error / self.dof))
    }

    /// How far the logarithm of the density is below its peak.
    #[inline(always)]
    pub fn loss<S: Simd>(self, squares: Vector<S>) -> Vector<S> {
        ln(squares.mul_add(1.0 / self.dof, 1.0)) * ((self.dof + 1.0) / 2.0)
    }

    #[inline(always)]
    pub fn weight<S: Simd>(self, squares: Vector<S>) -> Vector<S> {
        Vector::splat(squares.simd, self.dof + 1.0) / (squares + self.dof)
    }

    /// The Fisher information of one sample about its centre, at scale one.
    pub fn centre_information(self) -> f64 {
        (self.dof + 1.0) / (self.dof + 3.0)
    }

    /// The Fisher information of one sample about its log-scale.
    pub fn scale_information(self) -> f64 {
        2.0 * self.dof / (self.dof + 3.0)
    }
}

/// The sum of `log(1 + (e / width)^2)`.
#[derive(Clone, Copy, Debug)]
pub struct Cauchy {
    pub width: f64,
}

impl Cauchy {
    pub fn efficient(scale: f64) -> Self {
        Self { width: EFFICIENT_WIDTH * scale }
    }

    #[inline(always)]
    fn squares<S: Simd>(&self, errors: Vector<S>) -> Vector<S> {
        let sizes = (errors * self.width.recip()).abs().min(FARTHEST);
        sizes * sizes
    }

    pub fn of(&self, errors: &[f64], counts: Counts) -> f64 {
        if all_finite(errors) { self.sum(errors, counts) } else { f64::INFINITY }
    }
}

impl Separable for Cauchy {
    #[inline(always)]
    fn add<S: Simd>(&self, sums: Vector<S>, errors: Vector<S>) -> Vector<S> {
        sums + Student::CAUCHY.loss(self.squares(errors))
    }
}

impl Loss for Cauchy {
    fn value(&self, errors: &mut [f64], counts: Counts, _: &Runtime) -> Result<f64> {
        Ok(self.of(errors, counts))
    }

    fn weights(&self, errors: &mut [f64], _: Counts, _: &Runtime) -> Result<Vec<f64>> {
        Ok(vectorized!(simd => map(
            simd,
            errors,
            #[inline(always)]
            |errors| Student::CAUCHY.weight(self.squares(errors)) * 0.5
        )))
    }
}
