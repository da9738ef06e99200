//! The step of Levenberg and Marquardt.

use crate::linalg::NormalEquations;
use crate::{Result, Runtime};

/// Past this factor, a step would be lost in rounding.
const MAX_FACTOR: f64 = 1e12;
/// Damping grows this much at the first failure, and twice as fast at each that follows.
const GROWTH: f64 = 4.0;

/// What is added to the diagonal of the normal equations: `factor` times each of `scales`.
pub struct Damping {
    pub factor: f64,
    pub scales: Vec<f64>,
    /// The least factor after a failure.
    pub floor: f64,
}

impl Damping {
    /// Tries ever more damped steps from `params`, until `accept` makes something of the point
    /// that one leads to. Gives that, and the product of the step with the gradient. Gives up
    /// once that product is `negligible`.
    pub fn step<T>(
        &mut self,
        normal: &NormalEquations,
        params: &[f64],
        negligible: f64,
        runtime: &Runtime,
        mut accept: impl FnMut(Vec<f64>) -> Result<Option<T>>,
    ) -> Result<Option<(T, f64)>> {
        let mut growth = GROWTH;
        while self.factor < MAX_FACTOR {
            runtime.check()?;
            let damping = Vec::from_iter(self.scales.iter().map(|scale| scale * self.factor));
            let Some(mut step) = normal.step(&damping) else { break };
            let slope = normal.slope(&step);
            step.iter_mut().zip(params).for_each(|(step, param)| *step += param);
            if let Some(accepted) = accept(step)? {
                return Ok(Some((accepted, slope)));
            }
            if (0.0..=negligible).contains(&slope) {
                break;
            }
            self.factor = (self.factor * growth).max(self.floor);
            growth *= 2.0;
        }
        Ok(None)
    }
}
