//! The sum of magnitudes.

use fearless_simd::prelude::*;

use super::scores::Scores;
use super::separable::Separable;
use super::tau::tau_of_errors;
use super::traits::{Cost, Counts, Loss};
use crate::data::{median_magnitude, thinned};
use crate::simd::{LANES, Vector};
use crate::{Result, Runtime};

/// Next to zero, a greater weight would pin the fit to that sample.
const MAX_WEIGHT: f64 = 1e4;

pub struct Absolute;

impl Separable for Absolute {
    #[inline(always)]
    fn add<S: Simd>(&self, sums: Vector<S>, errors: Vector<S>) -> Vector<S> {
        sums + errors.abs()
    }
}

impl Loss for Absolute {
    fn value(&self, errors: &mut [f64], counts: Counts, _: &Runtime) -> Result<f64> {
        Ok(self.sum(errors, counts))
    }

    fn weights(&self, errors: &mut [f64], _: Counts, _: &Runtime) -> Result<Vec<f64>> {
        let typical = median_magnitude(thinned(errors));
        Ok(errors.iter().map(|error| (typical / error.abs()).min(MAX_WEIGHT)).collect())
    }
}

impl Cost for Absolute {
    fn name(&self) -> &'static str {
        "absolute"
    }

    fn error_scale(&self, errors: Vec<f64>, fitted: usize, runtime: &Runtime) -> Result<f64> {
        tau_of_errors(errors, Scores::Sign, fitted, runtime)
    }

    fn smooth_width(&self) -> f64 {
        Scores::Sign.smooth_width()
    }

    fn of_lanes(&self, rows: &mut [[f64; LANES]], _: &Runtime) -> Result<[f64; LANES]> {
        Ok(self.sum_by_lane(rows))
    }
}
