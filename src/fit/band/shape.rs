//! How the shape of the noise changes with the features. Trees move some quantiles of the errors,
//! and a broken line through those leads from the errors of all rows together to a row's own.

use crate::data::{SAMPLE, quantile, sorted};
use crate::model::trees::{Answers, Forest};
use crate::solve::Objective;

/// With a row's weight, the pulls on these quantiles fill one vector.
pub const KNOTS: usize = 7;
pub const SHARES: [f64; KNOTS] = [0.02, 0.06, 0.2, 0.5, 0.8, 0.94, 0.98];
/// Neighbouring quantiles tell much the same, so their losses add up to about this many of their own.
const OVERLAP: f64 = 2.0;

pub type Knots = [f64; KNOTS];

#[derive(Clone, Debug, Default)]
pub struct Shape {
    /// Those of all rows together, in order.
    pub pooled: Knots,
    pub forest: Forest,
}

impl Shape {
    /// The knots of each of `rows` rows, or none if all have the pooled ones.
    pub fn knots(&self, answers: &Answers, rows: usize) -> Vec<Knots> {
        let mut knots = vec![self.pooled; if self.forest.0.is_empty() { 0 } else { rows }];
        self.forest.add_to::<KNOTS>(answers, knots.as_flattened_mut());
        put_in_order(&mut knots);
        knots
    }
}

pub fn put_in_order(knots: &mut [Knots]) {
    knots.iter_mut().for_each(|knots| knots.sort_unstable_by(f64::total_cmp));
}

/// The value among the knots `to` that matches one among `from`. It never falls as any of `to` rises.
pub fn carry(value: f64, from: &Knots, to: &Knots) -> f64 {
    // A value on several equal knots takes the one nearest to the middle.
    let is_low = value <= from[KNOTS / 2];
    let above = from
        .iter()
        .enumerate()
        .filter(|&(k, &knot)| knot < value || (knot == value && is_low && k <= KNOTS / 2))
        .count();
    if above == 0 || above == KNOTS {
        let end = above.min(KNOTS - 1);
        return to[end] + (value - from[end]);
    }
    let share = ((value - from[above - 1]) / (from[above] - from[above - 1])).max(0.0);
    (1.0 - share) * to[above - 1] + share * to[above]
}

/// The pinball losses of the knots, each in units of its own sampling error.
pub struct Pinball<'a> {
    errors: &'a [f64],
    weights: &'a [f64],
    pub pooled: Knots,
    /// The standard deviation of each knot's indicator, and the slope of the quantiles there.
    deviations: Knots,
    slopes: Knots,
}

impl<'a> Pinball<'a> {
    pub fn new(errors: &'a [f64], weights: &'a [f64]) -> Self {
        let counted = errors.iter().zip(weights).filter(|(_, weight)| **weight > 0.0);
        let order = sorted(counted.map(|(&error, _)| error).take(SAMPLE));
        let slopes = SHARES.map(|share| {
            let reach = share.min(1.0 - share) * 0.6;
            ((quantile(&order, share + reach) - quantile(&order, share - reach)) / (2.0 * reach))
                .max(1e-3)
        });
        let deviations = SHARES.map(|share| (share * (1.0 - share)).sqrt());
        Self {
            errors,
            weights,
            pooled: SHARES.map(|share| quantile(&order, share)),
            deviations,
            slopes,
        }
    }
}

impl Objective<{ KNOTS + 1 }> for Pinball<'_> {
    fn pulls(&self, outputs: &[f64], pulls: &mut [[f32; KNOTS + 1]]) {
        let half = self.deviations.map(|deviation| (0.5 / deviation) as f32);
        let middle: [f32; KNOTS] =
            std::array::from_fn(|k| (2.0 * SHARES[k] - 1.0) as f32 * half[k]);
        let rows = outputs.as_chunks::<KNOTS>().0.iter().zip(self.errors).zip(self.weights);
        for (pull, ((knots, &error), &weight)) in pulls.iter_mut().zip(rows) {
            // The knots that it passes are a matter of chance, so no branch may hang on them.
            let passed = knots.map(|knot| 1f32.copysign((error - knot) as f32));
            (0..KNOTS).for_each(|k| pull[k] = weight as f32 * (middle[k] + passed[k] * half[k]));
            pull[KNOTS] = weight as f32;
        }
    }

    fn loss(&self, outputs: &[f64]) -> f64 {
        let mut sums = [0.0; KNOTS];
        for ((knots, error), weight) in
            outputs.as_chunks::<KNOTS>().0.iter().zip(self.errors).zip(self.weights)
        {
            for k in 0..KNOTS {
                let miss = error - knots[k];
                sums[k] += weight * (SHARES[k] * miss - miss.min(0.0));
            }
        }
        (0..KNOTS).map(|k| sums[k] / (self.deviations[k].powi(2) * self.slopes[k])).sum::<f64>()
            / OVERLAP
    }

    fn stride(&self, k: usize) -> f64 {
        self.deviations[k] * self.slopes[k]
    }
}
