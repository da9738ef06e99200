//! The scales that standard errors rest on, from sorted residuals whose median is zero.

use super::scores::Scores;
use crate::data::{MEDIAN_MAGNITUDE, quantile};
use crate::linalg::{dot, max_magnitude};
use crate::simd::sort::{median, sort_on};
use crate::{Result, Runtime};

/// The quantile of the distances between residuals that sets the width of the density's window.
const WINDOW_QUANTILE: f64 = 0.8;
/// Of more residuals than this, evenly spaced ones give that quantile well enough.
const ENOUGH: usize = 1024;
/// With that many, the search for it may miss by this share of all pairs.
const SLACK: f64 = 1e-4;
/// Tau over the dispersion of a residual, for Gaussian noise and few rows a coefficient.
const CROWDED: f64 = 1.2;
const NORMAL_975: f64 = 1.959_963_984_540_054;

/// The scale of the median, from the length of its distribution-free 95% interval.
pub fn sign_tau(sorted: &[f64], slopes: usize) -> f64 {
    let n = sorted.len() as f64;
    let outside = (0.5 * (n - n.sqrt() * NORMAL_975 - 1.0)) as usize;
    let length = sorted[sorted.len() - 1 - outside] - sorted[outside];
    let freedom = (n - slopes as f64 - 2.0).max(1.0);
    n / freedom.sqrt() * length / (2.0 * NORMAL_975)
}

/// [`tau`] of errors in any order, about any centre.
pub fn tau_of_errors(
    mut errors: Vec<f64>,
    scores: Scores,
    slopes: usize,
    runtime: &Runtime,
) -> Result<f64> {
    if max_magnitude(&errors) > f64::MAX / 4.0 {
        return Ok(f64::INFINITY);
    }
    sort_on(&mut errors, runtime)?;
    let centre = quantile(&errors, 0.5);
    errors.iter_mut().for_each(|error| *error -= centre);
    tau(&errors, scores, slopes, runtime)
}

/// The estimate of Koul, Sievers and McKean, after a fit of `slopes` coefficients.
pub fn tau(sorted: &[f64], scores: Scores, slopes: usize, runtime: &Runtime) -> Result<f64> {
    let (n, p, table) = (sorted.len() as f64, slopes as f64, scores.table(sorted.len()));
    runtime.check()?;
    // Under three rows a coefficient most residuals tie, and their density says little.
    let crowded = CROWDED * dot(&table, sorted) / (n * (n - p - 1.0).max(1.0)).sqrt();
    let least = if n < 3.0 * p { crowded } else { 0.0 };
    let Some(weights) = scores.slopes(sorted.len()) else {
        return Ok(sign_tau(sorted, slopes).max(least));
    };
    let run = (sorted.len() / ENOUGH).max(1);
    let middles: Vec<f64> = sorted.chunks(run).map(|run| run[run.len() / 2]).collect();
    let sums: Vec<f64> = weights.chunks(run).map(|run| run.iter().sum()).collect();
    let mut window = Pairs::new(&middles, &sums).quantile(WINDOW_QUANTILE) / n.sqrt();
    runtime.check()?;
    let pairs = Pairs::new(sorted, &weights);
    runtime.check()?;
    let mut close = pairs.within(window);
    while close.share == 0.0 && close.next.is_finite() {
        window = close.next;
        close = pairs.within(window);
    }
    runtime.check()?;
    let mut sizes: Vec<f64> = sorted.iter().map(|residual| residual.abs()).collect();
    let bound = 2.0 * median(&mut sizes) / MEDIAN_MAGNITUDE;
    let central = sorted.partition_point(|&e| e <= bound) - sorted.partition_point(|&e| e < -bound);
    let correction = (n / (n - p)).sqrt() * (1.0 + p / n * (n / central as f64 - 1.0));
    Ok(least.max(correction * 2.0 * window / (close.share * (table[table.len() - 1] - table[0]))))
}

/// The distances between residuals. A pair weighs the sum of its members' weights.
struct Pairs<'a> {
    sorted: &'a [f64],
    /// The sum of the weights below each rank.
    below: Vec<f64>,
}

/// The pairs up to some distance.
struct Within {
    share: f64,
    /// The greatest distance among them, and the least among the others.
    last: f64,
    next: f64,
}

impl<'a> Pairs<'a> {
    fn new(sorted: &'a [f64], weights: &[f64]) -> Self {
        let mut below = vec![0.0; weights.len() + 1];
        for (rank, weight) in weights.iter().enumerate() {
            below[rank + 1] = below[rank] + weight;
        }
        Self { sorted, below }
    }

    /// One sweep, since the far end of a residual's partners only ever moves up.
    fn within(&self, distance: f64) -> Within {
        let (sorted, below, count) = (self.sorted, &self.below, self.sorted.len());
        let (mut weight, mut last, mut next, mut end) = (0.0, 0.0, f64::INFINITY, 0);
        for (rank, &value) in sorted.iter().enumerate() {
            // Counting a few at a time spares a branch that could not be predicted.
            while let Some(ahead) = sorted[end..].first_chunk::<4>() {
                let near = ahead.iter().filter(|&&other| other - value <= distance).count();
                end += near;
                if near < 4 {
                    break;
                }
            }
            while end + 4 > count && end < count && sorted[end] - value <= distance {
                end += 1;
            }
            let own = below[rank + 1] - below[rank];
            weight += own * (end - rank - 1) as f64 + (below[end] - below[rank + 1]);
            let (inside, outside) = (sorted[end - 1], sorted.get(end).unwrap_or(&f64::INFINITY));
            last = if inside - value > last { inside - value } else { last };
            next = if outside - value < next { outside - value } else { next };
        }
        Within { share: weight / ((count - 1) as f64 * below[count]), last, next }
    }

    /// The distance within which `share` of the pairs lie, by a guarded secant method.
    fn quantile(&self, share: f64) -> f64 {
        let (sorted, count) = (self.sorted, self.sorted.len());
        let (mut low, mut high) = (0.0, sorted[count - 1] - sorted[0]);
        // Right for Gaussian residuals.
        let mut guess = 1.344 * (sorted[count - 1 - count / 4] - sorted[count / 4]);
        let mut previous = (0.0, -share - 1.0);
        for round in 0.. {
            if low >= high {
                break;
            }
            if !(low..high).contains(&guess) || (round > 5 && round % 2 == 0) {
                // Halving the bits finds the right magnitude first, whatever the outliers' size.
                let middle = f64::from_bits(low.to_bits().midpoint(high.to_bits()));
                guess = middle.max(low.midpoint(high).min(1e-3 * high));
            }
            let found = self.within(guess);
            let excess = found.share - share;
            // As with the median of an even count, any distance up to the next would do.
            if excess.abs() < 1e-12 {
                return found.last.midpoint(found.next);
            }
            if excess > 0.0 {
                high = found.last;
            } else {
                low = found.next;
            }
            if excess.abs() < SLACK && count >= ENOUGH {
                return guess;
            }
            let secant = guess - excess * (guess - previous.0) / (excess - previous.1);
            previous = (guess, excess);
            guess = if round == 0 { guess * (1.0 - 2.2 * excess) } else { secant };
        }
        high
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_sweep_matches_all_pairs(
            rows in prop::collection::vec((-30..30i32, 1..4i32), 2..60),
            power in prop::sample::select(vec![1, 3, 41]),
        ) {
            let mut sorted: Vec<f64> = rows.iter().map(|row| f64::from(row.0).powi(power)).collect();
            sorted.sort_by(f64::total_cmp);
            let weights: Vec<f64> = rows.iter().map(|row| f64::from(row.1)).collect();
            let mut all = Vec::new();
            for j in 0..rows.len() {
                for i in 0..j {
                    all.extend(vec![sorted[j] - sorted[i]; (weights[i] + weights[j]) as usize]);
                }
            }
            all.sort_by(f64::total_cmp);
            let expected = all[(4 * all.len()).div_ceil(5) - 1].midpoint(all[4 * all.len() / 5]);
            let pairs = Pairs::new(&sorted, &weights);
            prop_assert_eq!(pairs.quantile(0.8), expected);
            let count = all.partition_point(|&distance| distance <= expected / 3.0);
            prop_assert_eq!(pairs.within(expected / 3.0).share, count as f64 / all.len() as f64);
        }
    }
}
