//! The inputs of a network, stored column by column.

use crate::simd::{Buffer, LANES};

/// Vectors that a network evaluates together, to hide the latency of each.
pub const UNROLL: usize = 2;
/// Every column is padded with zeros to a multiple of this many rows.
pub const BLOCK: usize = UNROLL * LANES;

pub struct Table {
    pub data: Buffer,
    pub rows: usize,
    pub columns: usize,
    /// The length of a column with its padding.
    pub padded: usize,
}

impl Table {
    pub fn zeros(rows: usize, columns: usize) -> Self {
        let padded = rows.next_multiple_of(BLOCK);
        Self { data: Buffer::zeros(padded * columns), rows, columns, padded }
    }

    pub fn starts(&self, columns: &[usize]) -> Vec<usize> {
        columns.iter().map(|column| column * self.padded).collect()
    }

    /// With its padding.
    #[inline(always)]
    pub fn column(&self, column: usize) -> &[f64] {
        &self.data[column * self.padded..][..self.padded]
    }

    /// Without its padding.
    pub fn column_mut(&mut self, column: usize) -> &mut [f64] {
        &mut self.data[column * self.padded..][..self.rows]
    }

    /// Some rows of the first `columns` columns.
    pub fn subset(&self, rows: &[usize], columns: usize) -> Self {
        let mut subset = Self::zeros(rows.len(), columns);
        for column in 0..columns {
            let source = self.column(column);
            for (value, &row) in subset.column_mut(column).iter_mut().zip(rows) {
                *value = source[row];
            }
        }
        subset
    }
}

/// The least and the greatest of the `values`.
pub fn range(values: &[f64]) -> [f64; 2] {
    values.iter().fold([f64::MAX, f64::MIN], |[low, high], &x| [low.min(x), high.max(x)])
}

/// The `values`, followed by zeros up to the length of a column.
pub fn padded(values: impl ExactSizeIterator<Item = f64>) -> Buffer {
    let mut buffer = Buffer::zeros(values.len().next_multiple_of(BLOCK));
    buffer.iter_mut().zip(values).for_each(|(slot, value)| *slot = value);
    buffer
}
