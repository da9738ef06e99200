//! From the columns of a user's table to the standard inputs of networks.

use super::matrix::{Entries, Matrix};
use super::order::sorted;
use super::subsample::SAMPLE;
use super::units::{Affine, Extent};
use super::warp::Warp;
use crate::linalg::Columns;
use crate::{Result, Runtime, ensure, require_memory};

/// A feature is also offered as a logarithm when one tail is this much longer than the other.
const SKEW: f64 = 3.5;
/// How far past the training range a network is followed, in standard deviations.
const OVERHANG: f64 = 0.5;
/// Fewer rows than these get no input for their level, or for a value that they lack.
const MIN_MARKED: usize = 2;
/// Rows that are converted and evaluated at a time.
const CHUNK: usize = 512;

/// What an input takes from its column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reading {
    /// A missing one counts as typical.
    Value,
    /// One if the value is missing, or is this level of a category, and else zero.
    Missing,
    Level(u32),
}

impl Reading {
    #[inline]
    fn of(self, value: f64) -> f64 {
        match self {
            Self::Value => value,
            Self::Missing => f64::from(value.is_nan()),
            Self::Level(level) => f64::from(value == f64::from(level)),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Feature {
    pub column: usize,
    pub reading: Reading,
    pub warp: Warp,
}

/// The inputs of a network. Constant columns are left out.
#[derive(Clone, Debug)]
pub struct Features {
    /// The least and greatest training value of each column.
    pub ranges: Vec<[f64; 2]>,
    pub inputs: Vec<Feature>,
}

/// A reading that might become an input, and how much of the response it explains alone.
pub struct Candidate {
    pub column: usize,
    pub reading: Reading,
    pub strength: f64,
    /// The rows in which it is not zero.
    pub marked: usize,
}

/// Those of one column, which is a category if it has `levels`. The `responses` have a mean of zero.
pub fn candidates(
    column: usize,
    levels: usize,
    entries: &Entries,
    responses: &[f64],
) -> Vec<Candidate> {
    let rows = responses.len() as f64;
    let indicator = |reading, (marked, sum): (usize, f64)| {
        let strength = sum * sum / (marked as f64 * (1.0 - marked as f64 / rows));
        (MIN_MARKED..responses.len()).contains(&marked).then_some(Candidate {
            column,
            reading,
            strength,
            marked,
        })
    };
    if levels > 0 {
        // The last is that of the rows with no level.
        let mut tallies = vec![(0, 0.0); levels + 1];
        tallies[0] = (responses.len(), 0.0);
        for &(row, level) in entries {
            let (own, response) = (level.min(levels as f64) as usize, responses[row as usize]);
            tallies[0] = (tallies[0].0 - 1, tallies[0].1 - response);
            tallies[own] = (tallies[own].0 + 1, tallies[own].1 + response);
        }
        let readings = (0..levels as u32).map(Reading::Level).chain([Reading::Missing]);
        let tallies = readings.zip(tallies).skip(usize::from(levels == 2));
        return tallies.filter_map(|(reading, tally)| indicator(reading, tally)).collect();
    }
    // Measured from one of its own, a column on a far level keeps its digits.
    let origin = if entries.len() == responses.len() { entries[0].1.max(f64::MIN) } else { 0.0 };
    let size = entries
        .iter()
        .fold(f64::MIN_POSITIVE, |size, entry| size.max((entry.1 / 2.0 - origin / 2.0).abs()));
    let (mut missing, [mut sum, mut squares, mut product]) = ((0, 0.0), [0.0; 3]);
    for &(row, value) in entries {
        let (value, response) = ((value / 2.0 - origin / 2.0) / size, responses[row as usize]);
        if value.is_nan() {
            missing = (missing.0 + 1, missing.1 + response);
        } else {
            [sum, squares, product] =
                [sum + value, squares + value * value, product + value * response];
        }
    }
    let strength = (product * product / (squares - sum * sum / rows)).max(0.0);
    let value = Candidate { column, reading: Reading::Value, strength, marked: entries.len() };
    (!entries.is_empty())
        .then_some(value)
        .into_iter()
        .chain(indicator(Reading::Missing, missing))
        .collect()
}

impl Features {
    /// With statistics from the first of the `rows`. With `logarithms`, a skewed value gives a second input.
    pub fn of(
        x: Matrix,
        rows: &[usize],
        ranges: Vec<[f64; 2]>,
        readings: &[(usize, Reading)],
        logarithms: bool,
        runtime: &Runtime,
    ) -> Result<Self> {
        let rows = &rows[..rows.len().min(SAMPLE)];
        let nanos = 10.0 * (rows.len() * readings.len()) as f64;
        let inputs = runtime.map(nanos, readings.len(), |index| {
            let (column, reading) = readings[index];
            let values = rows.iter().map(|&row| reading.of(x.at(row, column)));
            let values = sorted(values.filter(|value| !value.is_nan()));
            let plain = match reading {
                Reading::Value => Warp::plain(&values, ranges[column]),
                // One unit for all levels, so that their effects can be compared.
                _ => Some(Warp::linear(Affine { gain: 0.5, shift: Extent::of(&values).mean })),
            };
            let logarithm =
                plain.filter(|_| logarithms).and_then(|_| Warp::logarithmic(&values, SKEW));
            Ok([plain, logarithm].map(|warp| Some(Feature { column, reading, warp: warp? })))
        })?;
        Ok(Self { ranges, inputs: inputs.into_iter().flatten().flatten().collect() })
    }

    /// Gives every input this standard deviation instead of one.
    pub fn with_spread(mut self, spread: f64) -> Self {
        self.inputs.iter_mut().for_each(|input| input.warp.outer.gain /= spread);
        self
    }

    /// The column of an input that marks a level of its category.
    pub fn category_of(&self, input: usize) -> Option<usize> {
        self.inputs
            .get(input)
            .filter(|input| matches!(input.reading, Reading::Level(_)))
            .map(|input| input.column)
    }

    pub fn count(&self) -> usize {
        self.inputs.len()
    }

    /// The inputs at some `rows` of `x`, followed by `spare` columns of zeros.
    pub fn table(
        &self,
        x: Matrix,
        rows: &[usize],
        spare: usize,
        runtime: &Runtime,
    ) -> Result<Columns> {
        let mut table = Columns::zeros(rows.len(), self.count() + spare);
        table.fill(self.count(), 3.0, runtime, |j, places, cells| {
            let Feature { column, reading, warp } = self.inputs[j];
            let values = rows[places].iter().map(|&row| reading.of(x.at(row, column)));
            if reading != Reading::Value {
                let [absent, present] = [0.0, 1.0].map(|value| warp.of(value));
                cells
                    .iter_mut()
                    .zip(values)
                    .for_each(|(cell, value)| *cell = if value > 0.0 { present } else { absent });
                return;
            }
            let [low, high] = self.ranges[column].map(|end| warp.of(end));
            for (cell, value) in cells.iter_mut().zip(values).filter(|(_, value)| !value.is_nan()) {
                *cell = warp.of(value).max(low - OVERHANG).min(high + OVERHANG);
            }
        })?;
        Ok(table)
    }

    /// Has `fill` write one result for each row of `x`, some rows at a time.
    pub fn map_rows<T: Clone + Default + Send>(
        &self,
        x: Matrix,
        nanos_per_row: f64,
        runtime: &Runtime,
        fill: impl Fn(&[usize], &mut [T]) -> Result<()> + Sync,
    ) -> Result<Vec<T>> {
        let features = self.ranges.len();
        ensure!(x.width == features, "X has {} features, but the band has {features}", x.width);
        require_memory((x.count() * size_of::<T>()).div_ceil(size_of::<f64>()))?;
        let mut results = vec![T::default(); x.count()];
        let nanos = x.count() as f64 * (nanos_per_row + 3.0 * self.count() as f64);
        runtime.for_each(nanos, results.chunks_mut(CHUNK).enumerate(), |(index, results)| {
            fill(&Vec::from_iter((index * CHUNK..).take(results.len())), results)
        })?;
        Ok(results)
    }
}
