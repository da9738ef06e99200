//! From the user's units to standard ones, by statistics that outliers cannot move far.

use serde::{Deserialize, Serialize};

use super::table::Table;
use crate::simd::sort::sort;
use crate::{Result, Runtime, ensure};

/// Statistics come from at most this many rows.
pub const SAMPLE: usize = 4096;
/// An input is linear in its feature for this many standard deviations.
const LINEAR_REACH: f64 = 6.0;
/// A feature is also offered as a logarithm when one tail is this much longer than the other.
const SKEW: f64 = 3.5;
/// How far past the training range a network is followed, in standard deviations.
const OVERHANG: f64 = 0.5;
/// Standard responses are clamped to this size, so that no square or sum overflows.
const FARTHEST: f64 = 1e9;
/// Adding this rounds to steps of 1e-9. The same data in other units then has the same bits, and
/// the fit takes the same turns.
const GRID: f64 = 6_291_456.0;
/// Rows that are converted and evaluated at a time.
const CHUNK: usize = 1024;

/// A matrix with one row after another.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub values: &'a [f64],
    pub width: usize,
}

impl Rows<'_> {
    pub fn count(&self) -> usize {
        self.values.len() / self.width
    }
}

/// Interpolates between neighbours in `sorted`, which must not be empty.
pub fn at_rank(sorted: &[f64], rank: f64) -> f64 {
    let rank = rank.clamp(0.0, (sorted.len() - 1) as f64);
    let (below, above) = (sorted[rank as usize], sorted[rank.ceil() as usize]);
    if below == above { below } else { below * (1.0 - rank.fract()) + above * rank.fract() }
}

pub fn quantile(sorted: &[f64], share: f64) -> f64 {
    at_rank(sorted, share * (sorted.len() - 1) as f64)
}

pub fn sorted(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.collect();
    sort(&mut values);
    values
}

/// A shift and a scale.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Unit {
    pub origin: f64,
    pub size: f64,
}

impl Unit {
    const ONE: Self = Self { origin: 0.0, size: 1.0 };

    /// The median, and the narrowest central range that is not empty, halved.
    pub fn of_response(sorted: &[f64]) -> Self {
        let origin = quantile(sorted, 0.5);
        let half_range = |tail| quantile(sorted, 1.0 - tail) / 2.0 - quantile(sorted, tail) / 2.0;
        let sizes = [half_range(0.25), half_range(0.1), half_range(0.0), origin.abs()];
        Self { origin, size: sizes.into_iter().find(|&size| size > 0.0).unwrap_or(1.0) }
    }

    /// The mean and standard deviation, once the outer 2% of each tail are pulled in.
    fn of_feature(sorted: &[f64]) -> Option<Self> {
        let tail = sorted.len().div_ceil(50).min((sorted.len() - 1) / 4);
        let (low, high) = (sorted[tail], sorted[sorted.len() - 1 - tail]);
        let range = Self::spanning(low, high)?;
        let values = || sorted.iter().map(|value| range.standard(value.clamp(low, high)));
        let count = sorted.len() as f64;
        let mean = values().sum::<f64>() / count;
        let deviation = (values().map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt();
        let unit = Self { origin: range.original(mean), size: range.size * deviation };
        unit.is_valid().then_some(unit)
    }

    fn spanning(low: f64, high: f64) -> Option<Self> {
        Some(Self { origin: low.midpoint(high), size: high / 2.0 - low / 2.0 })
            .filter(Self::is_valid)
    }

    pub fn is_valid(&self) -> bool {
        self.size > 0.0 && self.size.is_finite()
    }

    #[inline]
    pub fn standard(&self, value: f64) -> f64 {
        // Halving first keeps the difference finite.
        let exact = 2.0 * ((value / 2.0 - self.origin / 2.0) / self.size);
        (exact.clamp(-FARTHEST, FARTHEST) + GRID) - GRID
    }

    #[inline]
    pub fn original(&self, value: f64) -> f64 {
        (2.0 * (self.origin / 2.0 + value / 2.0 * self.size)).clamp(f64::MIN, f64::MAX)
    }
}

/// One input: a feature in the unit `inner`, logarithmic beyond `reach`, then in the unit `outer`.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Input {
    feature: usize,
    inner: Unit,
    reach: f64,
    outer: Unit,
}

impl Input {
    #[inline]
    fn of(&self, value: f64) -> f64 {
        let value = self.inner.standard(value);
        let excess = value.abs() - self.reach;
        let bent =
            if excess > 0.0 { (self.reach + libm::log1p(excess)).copysign(value) } else { value };
        self.outer.standard(bent)
    }

    /// The shifted logarithm that makes the 5%, 50% and 95% quantiles evenly spaced.
    fn logarithmic(feature: usize, sorted: &[f64]) -> Option<Self> {
        let [low, middle, high] = [0.05, 0.5, 0.95].map(|share| quantile(sorted, share));
        let (origin, short, long) = if high - middle > middle - low {
            (low, middle - low, high - middle)
        } else {
            (high, high - middle, middle - low)
        };
        let inner = Unit { origin, size: short / (long / short - 1.0) };
        if !(long > SKEW * short && inner.is_valid()) {
            return None;
        }
        let input = Self { feature, inner, reach: 0.0, outer: Unit::ONE };
        let values: Vec<f64> = sorted.iter().map(|&value| input.of(value)).collect();
        Some(Self { outer: Unit::of_feature(&values)?, ..input })
    }
}

/// How the user's features become the inputs of networks. Constant features are left out.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inputs {
    /// The least and greatest training value of each feature.
    pub ranges: Vec<[f64; 2]>,
    inputs: Vec<Input>,
}

impl Inputs {
    /// `sample` lists the rows to take statistics from. With `logarithms`, a skewed feature gives
    /// a second input.
    pub fn of(x: Rows, sample: &[usize], logarithms: bool, runtime: &Runtime) -> Result<Self> {
        let mut ranges = vec![[f64::INFINITY, f64::NEG_INFINITY]; x.width];
        for chunk in x.values.chunks(CHUNK * x.width) {
            runtime.check()?;
            for row in chunk.chunks_exact(x.width) {
                for (range, &value) in ranges.iter_mut().zip(row) {
                    *range = [range[0].min(value), range[1].max(value)];
                }
            }
        }
        let mut inputs = Vec::new();
        for (feature, &[low, high]) in ranges.iter().enumerate() {
            runtime.check()?;
            let rows = sample.iter().take(SAMPLE);
            let values = sorted(rows.map(|row| x.values[row * x.width + feature]));
            if let Some(inner) = Unit::of_feature(&values).or(Unit::spanning(low, high)) {
                inputs.push(Input { feature, inner, reach: LINEAR_REACH, outer: Unit::ONE });
                inputs.extend(logarithms.then(|| Input::logarithmic(feature, &values)).flatten());
            }
        }
        Ok(Self { ranges, inputs })
    }

    /// Gives every input this standard deviation instead of one.
    pub fn with_spread(mut self, spread: f64) -> Self {
        self.inputs.iter_mut().for_each(|input| input.outer.size /= spread);
        self
    }

    pub fn count(&self) -> usize {
        self.inputs.len()
    }

    /// The inputs at the rows `row(0..count)` of `x`, followed by `spare` columns of zeros.
    pub fn table(
        &self,
        x: Rows,
        count: usize,
        row: impl Fn(usize) -> usize,
        spare: usize,
        runtime: &Runtime,
    ) -> Result<Table> {
        let mut table = Table::zeros(count, self.count() + spare);
        for first in (0..count).step_by(CHUNK) {
            runtime.check()?;
            for (column, input) in self.inputs.iter().enumerate() {
                let [low, high] = self.ranges[input.feature].map(|end| input.of(end));
                for (slot, at) in
                    table.column_mut(column)[first..].iter_mut().zip(first..first + CHUNK)
                {
                    let value = input.of(x.values[row(at) * x.width + input.feature]);
                    *slot = value.max(low - OVERHANG).min(high + OVERHANG);
                }
            }
        }
        Ok(table)
    }

    /// Has `fill` write one result for each row of `x`, a table of inputs at a time.
    pub fn map_rows<T: Clone + Default + Send>(
        &self,
        x: Rows,
        spare: usize,
        nanos_per_row: f64,
        runtime: &Runtime,
        fill: impl Fn(Table, usize, &mut [T]) + Sync,
    ) -> Result<Vec<T>> {
        let features = self.ranges.len();
        ensure!(x.width == features, "X has {} features, but the band has {features}", x.width);
        let mut results = vec![T::default(); x.count()];
        let nanos = x.count() as f64 * (nanos_per_row + 3.0 * self.count() as f64);
        runtime.for_each(nanos, results.chunks_mut(CHUNK).enumerate(), |(index, results)| {
            let first = index * CHUNK;
            fill(self.table(x, results.len(), |at| first + at, spare, runtime)?, first, results);
            Ok(())
        })?;
        Ok(results)
    }

    pub fn validate(&self) -> Result<()> {
        ensure!(self.ranges.iter().all(|[low, high]| low <= high), "a feature's range is reversed");
        for input in &self.inputs {
            ensure!(
                input.feature < self.ranges.len()
                    && input.inner.is_valid()
                    && input.outer.is_valid()
                    && input.reach >= 0.0,
                "an input has an unknown feature or an impossible scale"
            );
        }
        Ok(())
    }
}
