//! Rows that are readings of one unit. They share their error, so they tell less than as many
//! separate rows, and predict each other better than any new row.

use super::order::sorted;
use super::subsample::SAMPLE;
use crate::linalg::{Columns, add_scaled};
use crate::simd::sort::argsort;
use crate::{Result, Runtime};

/// The standard deviations by which each input of two readings may differ: a little, or not at all.
const TOLERANCES: [f64; 2] = [0.03, 0.0];
/// A row is compared with this many groups before it, along a line through the inputs.
const WINDOW: usize = 8;
/// Fewer groups are the cells of a design, which new rows will fall in too.
const MIN_GROUPS: usize = 20;
/// Matches count if this share of the rows has one, and chance gives this many times fewer pairs.
const MIN_SHARE: f64 = 0.02;
const BEYOND_CHANCE: f64 = 10.0;
/// Where one input tells the groups apart, chance cannot be judged. They count up to this mean size.
const MAX_READINGS: usize = 20;

/// The group of each row. Groups are numbered as they first appear.
#[derive(Clone)]
pub struct Groups {
    pub of_row: Vec<usize>,
    pub count: usize,
}

impl Groups {
    /// `labels` are less than `limit`.
    pub fn named(labels: impl Iterator<Item = usize>, limit: usize) -> Self {
        let (mut numbers, mut count) = (vec![None; limit], 0);
        let number = |label: usize| {
            let number = *numbers[label].get_or_insert(count);
            count += usize::from(number == count);
            number
        };
        Self { of_row: labels.map(number).collect(), count }
    }

    /// Of rows whose first `inputs` match, if any. The rows of `table` must be in random order.
    pub fn find(table: &Columns, inputs: usize, runtime: &Runtime) -> Result<Option<Self>> {
        for tolerance in TOLERANCES.into_iter().filter(|&tolerance| tolerance == 0.0 || inputs > 1)
        {
            let groups = Self::matching(table, inputs, tolerance, 0, runtime)?;
            if ((table.rows - groups.count) as f64) < MIN_SHARE * table.rows as f64 {
                break;
            }
            let distinct = |column: usize| {
                let values = sorted(table.column(column).iter().take(SAMPLE).copied());
                values.chunk_by(|a, b| a == b).count()
            };
            let sampled = groups.of_row.iter().take(SAMPLE).max().map_or(0, |last| last + 1);
            let is_told_apart = || {
                tolerance == 0.0
                    && table.rows <= MAX_READINGS * groups.count
                    && (0..inputs).any(|column| 2 * distinct(column) > sampled)
            };
            let chance = || {
                Self::matching(table, inputs, tolerance, 1, runtime).map(|groups| groups.pairs())
            };
            if groups.count >= MIN_GROUPS
                && (is_told_apart() || groups.pairs() > BEYOND_CHANCE * (chance()? + 1.0))
            {
                return Ok(Some(groups));
            }
        }
        Ok(None)
    }

    /// With each column moved `roll` rows against the last, only chance makes a match.
    fn matching(
        table: &Columns,
        inputs: usize,
        tolerance: f64,
        roll: usize,
        runtime: &Runtime,
    ) -> Result<Self> {
        let shift = |column: usize| column * roll % table.rows;
        let mut line = vec![0.0; table.rows];
        for column in 0..inputs {
            runtime.check()?;
            let (slope, (head, tail)) =
                (libm::sin(1.0 + column as f64), table.column(column).split_at(shift(column)));
            add_scaled(&mut line, slope, tail);
            add_scaled(&mut line[tail.len()..], slope, head);
        }
        let mut order = Vec::new();
        argsort(&line, &mut order, runtime)?;
        let (mut leaders, mut labels) = (Vec::<usize>::new(), vec![0; table.rows]);
        for row in order.into_iter().map(|row| row as usize) {
            let matches = |&&other: &&usize| {
                let at = |row: usize, column: usize| {
                    table.column(column)[(row + shift(column)) % table.rows]
                };
                (0..inputs).all(|column| (at(row, column) - at(other, column)).abs() <= tolerance)
            };
            let is_near = |&&other: &&usize| line[row] - line[other] <= tolerance * inputs as f64;
            labels[row] = leaders
                .iter()
                .rev()
                .take(WINDOW)
                .take_while(is_near)
                .find(matches)
                .copied()
                .unwrap_or(row);
            if labels[row] == row {
                leaders.push(row);
            }
        }
        Ok(Self::named(labels.into_iter(), table.rows))
    }

    fn totals(&self, values: impl Iterator<Item = f64>) -> Vec<f64> {
        let mut totals = vec![0.0; self.count];
        self.of_row.iter().zip(values).for_each(|(&group, value)| totals[group] += value);
        totals
    }

    pub fn sizes(&self) -> Vec<f64> {
        self.totals(std::iter::repeat(1.0))
    }

    fn pairs(&self) -> f64 {
        self.sizes().iter().map(|size| size * (size - 1.0)).sum()
    }

    /// The correlation of two `values` of one group, from zero to one.
    pub fn correlation(&self, values: &[f64]) -> f64 {
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        let squares = self.totals(values.iter().map(|value| (value - mean).powi(2)));
        let sums = self.totals(values.iter().map(|value| value - mean));
        let (mut products, mut variance) = (0.0, f64::MIN_POSITIVE);
        for ((size, sum), squares) in
            self.sizes().into_iter().zip(sums).zip(squares).filter(|each| each.0.0 > 1.0)
        {
            products += (sum * sum - squares) / (size - 1.0);
            variance += squares;
        }
        (products / variance).clamp(0.0, 1.0)
    }
}
