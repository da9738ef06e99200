//! The sum of squares.

use fearless_simd::prelude::*;

use super::separable::Separable;
use super::traits::{Cost, Counts, Loss};
use crate::simd::{LANES, Vector};
use crate::{Result, Runtime};

pub struct Squared;

impl Separable for Squared {
    #[inline(always)]
    fn add<S: Simd>(&self, sums: Vector<S>, errors: Vector<S>) -> Vector<S> {
        errors.mul_add(errors, sums)
    }
}

impl Loss for Squared {
    fn value(&self, errors: &mut [f64], counts: Counts, _: &Runtime) -> Result<f64> {
        Ok(self.sum(errors, counts))
    }

    fn weights(&self, errors: &mut [f64], _: Counts, _: &Runtime) -> Result<Vec<f64>> {
        Ok(vec![1.0; errors.len()])
    }
}

impl Cost for Squared {
    fn name(&self) -> &'static str {
        "squared"
    }

    fn error_scale(&self, errors: Vec<f64>, fitted: usize, _: &Runtime) -> Result<f64> {
        Ok((self.sum(&errors, None) / (errors.len() - fitted) as f64).sqrt())
    }

    fn smooth_width(&self) -> f64 {
        f64::INFINITY
    }

    fn degree(&self) -> i32 {
        2
    }

    fn is_robust(&self) -> bool {
        false
    }

    fn is_smooth(&self) -> bool {
        true
    }

    fn of_lanes(&self, rows: &mut [[f64; LANES]], _: &Runtime) -> Result<[f64; LANES]> {
        Ok(self.sum_by_lane(rows))
    }
}
