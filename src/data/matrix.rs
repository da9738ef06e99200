//! A user's table, dense or sparse, read where it lies. NaN is a missing value.

use std::cmp::Ordering;

use crate::{Result, Runtime, ensure};

const MAX_ROWS: usize = 100_000_000;
const MAX_FEATURES: usize = 100_000;
/// The cells of a plain pass between checks for an interrupt.
const STRETCH: usize = 1 << 18;

/// One row after another.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    values: &'a [f64],
    pub width: usize,
    /// Where each row starts among the values, and the column of each value.
    sparse: Option<(&'a [usize], &'a [u32])>,
    /// For each column, what a missing value reads as. Empty if it stays missing.
    stand_ins: &'a [f64],
}

/// The rows and values of the cells of a column that are not zero.
pub type Entries = Vec<(u32, f64)>;

/// Some rows of a matrix, a column at a time.
pub struct ByColumn<'a> {
    matrix: Matrix<'a>,
    pub rows: &'a [usize],
    transposed: Vec<Entries>,
}

impl<'a> Matrix<'a> {
    pub fn dense(values: &'a [f64], width: usize) -> Self {
        Self { values, width, sparse: None, stand_ins: &[] }
    }

    /// Compressed rows, each with rising columns.
    pub fn sparse(
        values: &'a [f64],
        starts: &'a [usize],
        columns: &'a [u32],
        width: usize,
    ) -> Result<Self> {
        let is_row = |ends: &[usize]| {
            columns.get(ends[0]..ends[1]).is_some_and(|row| {
                row.is_sorted_by(|a, b| a < b) && row.last().is_none_or(|&j| (j as usize) < width)
            })
        };
        ensure!(
            !starts.is_empty() && values.len() == columns.len() && starts.windows(2).all(is_row),
            "X is a sparse matrix whose indices do not match its shape"
        );
        Ok(Self { values, width, sparse: Some((starts, columns)), stand_ins: &[] })
    }

    pub fn with_stand_ins<'b>(self, stand_ins: &'b [f64]) -> Matrix<'b>
    where
        'a: 'b,
    {
        Matrix { stand_ins, ..self }
    }

    pub fn count(&self) -> usize {
        self.sparse.map_or_else(|| self.values.len() / self.width, |(starts, _)| starts.len() - 1)
    }

    /// The values that a row stores, on average.
    pub fn stored_width(&self) -> usize {
        self.values.len().div_ceil(self.count().max(1)).max(1)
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

    #[inline]
    fn read(&self, column: usize, value: f64) -> f64 {
        if value.is_nan() { self.stand_ins.get(column).copied().unwrap_or(value) } else { value }
    }

    #[inline]
    pub fn at(&self, row: usize, column: usize) -> f64 {
        let Some((starts, columns)) = self.sparse else {
            return self.read(column, self.values[row * self.width + column]);
        };
        let place = columns[starts[row]..starts[row + 1]].binary_search(&(column as u32));
        place.map_or(0.0, |place| self.read(column, self.values[starts[row] + place]))
    }

    /// The values that the rows from `first` to before `end` store. The others are zero.
    #[inline]
    pub fn stored_between(&self, first: usize, end: usize) -> &'a [f64] {
        let start = |row: usize| self.sparse.map_or(row * self.width, |(starts, _)| starts[row]);
        &self.values[start(first)..start(end)]
    }

    #[inline]
    fn stored(&self, row: usize) -> &'a [f64] {
        self.stored_between(row, row + 1)
    }

    /// The values that a row stores, with their columns.
    #[inline]
    pub fn cells(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let columns = self.sparse.map(|(starts, columns)| &columns[starts[row]..]);
        self.stored(row).iter().enumerate().map(move |(place, &value)| {
            let column = columns.map_or(place, |columns| columns[place] as usize);
            (column, self.read(column, value))
        })
    }

    /// Orders two rows by their first column that differs.
    pub fn compare(&self, a: usize, b: usize) -> Ordering {
        let order = |a: f64, b: f64| a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan()));
        if self.sparse.is_none() {
            let mut orders = self.stored(a).iter().zip(self.stored(b)).map(|(&a, &b)| order(a, b));
            return orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal);
        }
        let first_difference = |own: usize, other: usize| {
            let differs =
                |&(column, value): &(usize, f64)| order(value, self.at(other, column)).is_ne();
            self.cells(own).find(differs).map(|(column, _)| column)
        };
        let column = first_difference(a, b).into_iter().chain(first_difference(b, a)).min();
        column.map_or(Ordering::Equal, |column| order(self.at(a, column), self.at(b, column)))
    }

    /// The least and greatest value of each column, in the rows that have a weight. Zeros if all
    /// are missing.
    pub fn ranges(&self, weights: Option<&[f64]>, runtime: &Runtime) -> Result<Vec<[f64; 2]>> {
        let mut ranges = vec![[f64::INFINITY, f64::NEG_INFINITY]; self.width];
        let widen = |range: &mut [f64; 2], value: f64| {
            *range = [range[0].min(value), range[1].max(value)];
        };
        let (mut rows, mut stored) = (0, vec![0; self.width]);
        let stride = STRETCH.div_ceil(self.stored_width());
        for first in (0..self.count()).step_by(stride) {
            runtime.check()?;
            for row in (first..self.count().min(first + stride))
                .filter(|&row| weights.is_none_or(|weights| weights[row] > 0.0))
            {
                rows += 1;
                for (column, value) in self.cells(row) {
                    widen(&mut ranges[column], value);
                    stored[column] += 1;
                }
            }
        }
        for (range, stored) in ranges.iter_mut().zip(stored) {
            if stored < rows || range[0] > range[1] {
                widen(range, 0.0);
            }
        }
        Ok(ranges)
    }

    pub fn by_column(self, rows: &'a [usize]) -> ByColumn<'a> {
        let mut transposed = Vec::new();
        if self.sparse.is_some() {
            transposed.resize(self.width, Vec::new());
            for (at, &row) in (0..).zip(rows) {
                for (column, value) in self.cells(row).filter(|cell| cell.1 != 0.0) {
                    transposed[column].push((at, value));
                }
            }
        }
        ByColumn { matrix: self, rows, transposed }
    }
}

impl ByColumn<'_> {
    pub fn entries(&self, column: usize) -> Entries {
        self.transposed.get(column).cloned().unwrap_or_else(|| {
            let mut entries = Vec::from_iter(
                (0..).zip(self.rows).map(|(at, &row)| (at, self.matrix.at(row, column))),
            );
            entries.retain(|entry| entry.1 != 0.0);
            entries
        })
    }

    /// The time of one pass over the cells, to decide on threads.
    pub fn nanos(&self) -> f64 {
        3.0 * (self.rows.len() * self.matrix.stored_width()) as f64
    }
}
