//! Any loss, of errors that are each divided by their own scale.

use super::traits::{Counts, Loss};
use crate::linalg::{multiply, product};
use crate::{Result, Runtime};

pub struct Standardised<'a> {
    pub loss: &'a dyn Loss,
    /// One over the scale of each error. Empty if the scales are all 1.
    pub gains: Vec<f64>,
}

impl Loss for Standardised<'_> {
    fn value(&self, errors: &mut [f64], counts: Counts, runtime: &Runtime) -> Result<f64> {
        multiply(errors, &self.gains);
        self.loss.value(errors, counts, runtime)
    }

    fn weights(&self, errors: &mut [f64], counts: Counts, runtime: &Runtime) -> Result<Vec<f64>> {
        let mut weights = self.loss.weights(&mut product(errors, &self.gains), counts, runtime)?;
        weights.iter_mut().zip(&self.gains).for_each(|(weight, gain)| *weight *= gain * gain);
        Ok(weights)
    }
}
