//! What the weights of a table's rows mean.

use crate::data::{Ties, is_mask};
use crate::linalg::dot;

pub struct Weights {
    pub values: Vec<f64>,
    /// Whole numbers count the copies of each row. Others only compare the rows, and are scaled so
    /// that their sum is the effective number of rows, by Kish's formula.
    pub are_copies: bool,
    /// The rows whose weight has gone to the copy of them just before.
    merged: Vec<usize>,
}

impl Weights {
    /// The `given` ones are finite, not negative, and not all zero.
    pub fn new(given: Option<&[f64]>, rows: usize) -> Self {
        let mut values = given.map_or_else(|| vec![1.0; rows], Vec::from);
        let are_copies = is_mask(&values) || values.iter().all(|&w| w.fract() == 0.0 && w < 1e12);
        if !are_copies {
            let largest = values.iter().copied().fold(0.0, f64::max);
            values.iter_mut().for_each(|weight| *weight /= largest);
            let gain = values.iter().sum::<f64>() / dot(&values, &values);
            values.iter_mut().for_each(|weight| *weight *= gain);
        }
        Self { values, are_copies, merged: Vec::new() }
    }

    pub fn ties(&self, y: &[f64]) -> Ties {
        match self.are_copies {
            true => Ties::among(y, &self.values),
            false => {
                Ties::among(y, &Vec::from_iter(self.values.iter().map(|&w| f64::from(w > 0.0))))
            }
        }
    }

    /// Makes one row of neighbouring copies, which would pass for correlated noise. Where the
    /// response has `ties`, equal rows are no copies.
    pub fn merge_copies(&mut self, x: &[f64], y: &[f64], ties: Ties) {
        let row_of = |row: usize| &x[row * (x.len() / y.len())..][..x.len() / y.len()];
        for row in (1..y.len()).rev().take_while(|_| self.are_copies && ties.step == 0.0) {
            if y[row] == y[row - 1]
                && !ties.is_in_pile(y[row])
                && self.values[row] > 0.0
                && row_of(row) == row_of(row - 1)
            {
                self.values[row - 1] += std::mem::take(&mut self.values[row]);
                self.merged.push(row);
            }
        }
    }

    /// Gives each merged row the mark of the row that stood for it.
    pub fn copy_marks(&self, marks: &mut [bool]) {
        self.merged.iter().rev().for_each(|&row| marks[row] = marks[row - 1]);
    }
}
