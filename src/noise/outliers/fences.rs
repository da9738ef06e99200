//! Where a tail ends and the outliers begin.
//!
//! On a logarithmic scale of distance, the hazard of every usual tail, from uniform to Cauchy,
//! keeps rising outwards. Outliers make it dip, and the fence goes on the floor of the dip.

use fearless_simd::prelude::*;

use crate::data::{quantile, sorted};
use crate::simd::map;
use crate::simd::math::ln;
use crate::vectorized;

/// A dip's hazard is this many times below Cauchy's, or below that of the rows just inside it.
const BELOW_CAUCHY: f64 = 1.5;
const BELOW_INNER: f64 = 2.5;
/// The innermost share of a side, which tells nothing of its tail.
const CORE: f64 = 0.15;

pub fn within([low, high]: [f64; 2], value: f64) -> bool {
    low <= value && value <= high
}

/// The least and greatest regular value, given all values in order and measured from their bulk
/// in units of its scale.
pub fn fences(values: &[f64]) -> [f64; 2] {
    let below = values.iter().take_while(|&&z| z < 0.0).map(|z| -z);
    let above = values.iter().rev().take_while(|&&z| z > 0.0).copied();
    let distances = sorted(values.iter().map(|z| z.abs()));
    let mut sides = [Side::new(below, &distances), Side::new(above, &distances)];
    let mut kept = values.len();
    loop {
        // Regular rows are the majority.
        let allowance = kept - (values.len() / 2 + 1).min(kept);
        let dips = (0..2).filter_map(|side| {
            Some((side, sides[side].deepest_dip(allowance, &distances[..kept])?))
        });
        let Some((side, dip)) = dips.max_by(|a, b| a.1.evidence.total_cmp(&b.1.evidence)) else {
            break;
        };
        sides[side].outliers += dip.beyond;
        kept -= dip.beyond;
    }
    // A side with few rows borrows its reach from the other.
    let typical = quantile(values, 0.75).min(-quantile(values, 0.25));
    let least = (4.0 * typical).max(3.0);
    [-sides[0].fence(least), sides[1].fence(least)]
}

struct Dip {
    /// The number of values beyond its floor.
    beyond: usize,
    evidence: f64,
}

struct Side {
    /// The logarithms of the distances, the farthest first.
    logs: Vec<f64>,
    outliers: usize,
}

impl Side {
    /// `all` are the distances of both sides, in order.
    fn new(distances: impl Iterator<Item = f64>, all: &[f64]) -> Self {
        let mut distances: Vec<f64> = distances.collect();
        // When nearly all regular rows fall on the other side, this one is given a core like
        // theirs, or its outliers would have nothing to stand out from.
        let (median, core) = (quantile(all, 0.5).max(1e-9), all.len().div_ceil(8));
        let beyond = distances.partition_point(|&distance| distance > median);
        if distances.len() - beyond < core {
            distances.truncate(beyond);
            distances.extend((1..=core).rev().map(|rank| median * rank as f64 / core as f64));
        }
        let logs = vectorized!(simd => map(
            simd,
            &distances,
            #[inline(always)]
            |distances| ln(distances.max(f64::MIN_POSITIVE))
        ));
        Self { logs, outliers: 0 }
    }

    /// `distances` are those of both sides, in order, less as many as are outliers already.
    fn deepest_dip(&self, allowance: usize, distances: &[f64]) -> Option<Dip> {
        let logs = &self.logs[self.outliers..];
        let usable =
            (((1.0 - CORE) * logs.len() as f64) as usize).min(logs.len().saturating_sub(1));
        // By Rényi's representation, these spacings are independent and exponential, and under
        // a Cauchy tail their mean is one.
        let mut sums = vec![0.0; usable + 1];
        let angle = std::f64::consts::PI / (logs.len() + 1) as f64;
        // The sine of each multiple of the angle, over the angle, by Chebyshev's recurrence.
        let (mut sines, turn) = ([0.0, libm::sin(angle) / angle], 2.0 * libm::cos(angle));
        for rank in 1..=usable {
            sums[rank] = sums[rank - 1] + (logs[rank - 1] - logs[rank]) * sines[1];
            sines = [sines[1], turn * sines[1] - sines[0]];
        }
        // An outlier is this many times as far out as the median regular row, and at least one
        // scale. With few rows the bulk has chance gaps of its own.
        let nearest = 1.3 + 12.0 / (distances.len() as f64).sqrt();
        let far = logs.partition_point(|&log| log > 0.0);
        let mut deepest = None;
        let mut strongest = 0.0;
        let mut length = 1;
        while length <= usable {
            for end in (length..=usable.min(allowance).min(far)).step_by(length.div_ceil(8)) {
                let start = end - length;
                // A narrow dip is no more than the grain of a light tail.
                if (logs[start] - logs[end] - 0.3) * (end as f64) < 0.4 {
                    continue;
                }
                let inner = (2 * length).max(10).max(end / 2).min(usable - end);
                let (count, inner_count) = (length as f64, inner as f64);
                let mean = (sums[end] - sums[start]) / count;
                let inner_mean = (sums[end + inner] - sums[end]) / inner_count;
                // Both are logarithms of likelihood ratios.
                let mut evidence = 0.0;
                // For the last few rows, which cost little coverage, the standard is less heavy.
                let excess = mean / (1.0 - 4.0 / (end + 8) as f64);
                if excess > BELOW_CAUCHY {
                    evidence = count * (excess - 1.0 - libm::log(excess));
                }
                if inner_mean > 0.0 && mean > BELOW_INNER * inner_mean {
                    let pooled = (sums[end + inner] - sums[start]) / (count + inner_count);
                    evidence = evidence.max(
                        count * libm::log(pooled / mean)
                            + inner_count * libm::log(pooled / inner_mean),
                    );
                }
                // Cutting off more rows risks more coverage, so it needs more evidence.
                if evidence <= strongest + 1.2 {
                    continue;
                }
                evidence -= 1.2 + 1.4 * libm::log(end as f64);
                let median = distances[(distances.len() - end) / 2];
                if evidence > strongest && logs[end - 1] > libm::log((nearest * median).max(1.0)) {
                    (strongest, deepest) = (evidence, Some((start, end)));
                }
            }
            length += length.div_ceil(2);
        }
        // The floor of the dip is its emptiest stretch, and in that its widest gap.
        let (mut start, mut end) = deepest?;
        for length in [end.isqrt().min(end - start), 1] {
            let depth = |&from: &usize| sums[from + length] - sums[from];
            start = (start..=end - length).max_by(|a, b| depth(a).total_cmp(&depth(b)))?;
            end = start + length;
        }
        Some(Dip { beyond: end, evidence: strongest })
    }

    /// As far as the regular tail may reach, and at least `least`, but short of the outliers.
    fn fence(&self, least: f64) -> f64 {
        let (farthest, rest) = (self.logs[self.outliers], &self.logs[self.outliers + 1..]);
        // Hill's estimate of how fast the tail decays.
        let count = (rest.len() / 4).min(30);
        let decay = match count {
            0 => 1.0,
            _ => {
                (farthest + rest[..count - 1].iter().sum::<f64>()) / count as f64 - rest[count - 1]
            }
        };
        let reach = (farthest + 2.0 * decay.clamp(0.05, 0.5)).max(libm::log(least));
        let nearest_outlier = self.logs[..self.outliers].last().unwrap_or(&f64::INFINITY);
        libm::exp(reach.min(farthest.midpoint(*nearest_outlier)))
    }
}
