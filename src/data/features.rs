//! From the columns of a user's table to the standard inputs of networks.

use super::order::{quantile, sorted};
use super::units::{Affine, Extent};
use crate::linalg::Columns;
use crate::{Result, Runtime, ensure, require_memory};

const MAX_ROWS: usize = 100_000_000;
const MAX_FEATURES: usize = 2_000;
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

    pub fn check_length(&self, y: &[f64]) -> Result<()> {
        ensure!(self.count() == y.len(), "X has {} rows, but y has {}", self.count(), y.len());
        Ok(())
    }

    pub fn check_for_training(&self, y: &[f64]) -> Result<()> {
        let (rows, features) = (y.len(), self.width);
        ensure!(
            (1..=MAX_FEATURES).contains(&features),
            "X must have from 1 to {MAX_FEATURES} features; got {features}"
        );
        ensure!(
            (1..=MAX_ROWS).contains(&rows),
            "X must have from 1 to {MAX_ROWS} rows; got {rows}"
        );
        self.check_length(y)
    }
}

/// A user's value in a standard `unit`, rounded to the grid.
#[inline]
pub fn to_grid(unit: Affine, value: f64) -> f64 {
    (unit.undo(value).clamp(-FARTHEST, FARTHEST) + GRID) - GRID
}

fn spanning(low: f64, high: f64) -> Option<Affine> {
    Some(Affine { shift: low.midpoint(high), gain: high / 2.0 - low / 2.0 }).filter(Affine::is_unit)
}

/// The mean and standard deviation, once the outer 2% of each tail are pulled in.
fn winsorised_unit(sorted: &[f64]) -> Option<Affine> {
    let tail = sorted.len().div_ceil(50).min((sorted.len() - 1) / 4);
    let (low, high) = (sorted[tail], sorted[sorted.len() - 1 - tail]);
    let range = spanning(low, high)?;
    let values = sorted.iter().map(|value| to_grid(range, value.clamp(low, high)));
    let extent = Extent::of(&Vec::from_iter(values)).after(range);
    Some(Affine { shift: extent.mean, gain: extent.deviation }).filter(Affine::is_unit)
}

/// A column in the unit `inner`, logarithmic beyond `reach`, then in the unit `outer`.
#[derive(Clone, Debug)]
pub struct Feature {
    pub column: usize,
    pub inner: Affine,
    pub reach: f64,
    pub outer: Affine,
}

impl Feature {
    #[inline]
    fn of(&self, value: f64) -> f64 {
        let value = to_grid(self.inner, value);
        let excess = value.abs() - self.reach;
        let bent =
            if excess > 0.0 { (self.reach + libm::log1p(excess)).copysign(value) } else { value };
        to_grid(self.outer, bent)
    }

    /// The shifted logarithm that makes the 5%, 50% and 95% quantiles evenly spaced.
    fn logarithmic(column: usize, sorted: &[f64]) -> Option<Self> {
        let [low, middle, high] = [0.05, 0.5, 0.95].map(|share| quantile(sorted, share));
        let (origin, short, long) = if high - middle > middle - low {
            (low, middle - low, high - middle)
        } else {
            (high, high - middle, middle - low)
        };
        let inner = Affine { shift: origin, gain: short / (long / short - 1.0) };
        if !(long > SKEW * short && inner.is_unit()) {
            return None;
        }
        let input = Self { column, inner, reach: 0.0, outer: Affine::IDENTITY };
        let values: Vec<f64> = sorted.iter().map(|&value| input.of(value)).collect();
        Some(Self { outer: winsorised_unit(&values)?, ..input })
    }
}

/// The inputs of a network. Constant columns are left out.
#[derive(Clone, Debug)]
pub struct Features {
    /// The least and greatest training value of each column.
    pub ranges: Vec<[f64; 2]>,
    pub inputs: Vec<Feature>,
}

impl Features {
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
        for (column, &[low, high]) in ranges.iter().enumerate() {
            runtime.check()?;
            let rows = sample.iter().take(SAMPLE);
            let values = sorted(rows.map(|row| x.values[row * x.width + column]));
            if let Some(inner) = winsorised_unit(&values).or(spanning(low, high)) {
                inputs.push(Feature {
                    column,
                    inner,
                    reach: LINEAR_REACH,
                    outer: Affine::IDENTITY,
                });
                inputs.extend(logarithms.then(|| Feature::logarithmic(column, &values)).flatten());
            }
        }
        Ok(Self { ranges, inputs })
    }

    /// Gives every input this standard deviation instead of one.
    pub fn with_spread(mut self, spread: f64) -> Self {
        self.inputs.iter_mut().for_each(|input| input.outer.gain /= spread);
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
        row: impl Fn(usize) -> usize + Sync,
        spare: usize,
        runtime: &Runtime,
    ) -> Result<Columns> {
        let mut table = Columns::zeros(count, self.count() + spare);
        table.fill(self.count(), 3.0, runtime, |j, rows, cells| {
            let input = &self.inputs[j];
            let [low, high] = self.ranges[input.column].map(|end| input.of(end));
            for (cell, at) in cells.iter_mut().zip(rows) {
                let value = input.of(x.values[row(at) * x.width + input.column]);
                *cell = value.max(low - OVERHANG).min(high + OVERHANG);
            }
        })?;
        Ok(table)
    }

    /// Has `fill` write one result for each row of `x`, a table of inputs at a time.
    pub fn map_rows<T: Clone + Default + Send>(
        &self,
        x: Rows,
        spare: usize,
        nanos_per_row: f64,
        runtime: &Runtime,
        fill: impl Fn(Columns, usize, &mut [T]) -> Result<()> + Sync,
    ) -> Result<Vec<T>> {
        let features = self.ranges.len();
        ensure!(x.width == features, "X has {} features, but the band has {features}", x.width);
        require_memory((x.count() * size_of::<T>()).div_ceil(size_of::<f64>()))?;
        let mut results = vec![T::default(); x.count()];
        let nanos = x.count() as f64 * (nanos_per_row + 3.0 * self.count() as f64);
        runtime.for_each(nanos, results.chunks_mut(CHUNK).enumerate(), |(index, results)| {
            let first = index * CHUNK;
            fill(self.table(x, results.len(), |at| first + at, spare, runtime)?, first, results)
        })?;
        Ok(results)
    }
}
