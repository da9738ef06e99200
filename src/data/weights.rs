//! What the weights of a table's rows mean.

use std::cmp::Ordering;

use super::observations::is_mask;
use super::ties::Ties;
use crate::linalg::dot;
use crate::simd::sort::argsort;
use crate::{Result, Runtime};

pub struct Weights {
    pub values: Vec<f64>,
    /// Whole numbers count the copies of each row. Others only compare the rows, and are scaled so
    /// that their sum is the effective number of rows, by Kish's formula.
    pub are_copies: bool,
    /// The rows whose weight has gone to a copy, each with that copy.
    merged: Vec<[usize; 2]>,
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

    /// Makes one row of its copies, which would pass for a close fit or for correlated noise. Among
    /// rounded responses, or in a pile, equal rows are no copies. `compare` orders rows by their features.
    pub fn merge_copies(
        &mut self,
        compare: impl Fn(usize, usize) -> Ordering,
        y: &[f64],
        ties: Ties,
        runtime: &Runtime,
    ) -> Result<()> {
        if !self.are_copies || ties.step > 0.0 || !ties.are_any {
            return Ok(());
        }
        let (mut order, compare) =
            (Vec::new(), |a: &u32, b: &u32| compare(*a as usize, *b as usize));
        argsort(y, &mut order, runtime)?;
        order.retain(|&row| self.values[row as usize] > 0.0 && !ties.may_coincide(y[row as usize]));
        for equal in order.chunk_by_mut(|&a, &b| y[a as usize] == y[b as usize]) {
            runtime.check()?;
            equal.sort_by(compare);
            for copies in equal.chunk_by(|a, b| compare(a, b).is_eq()) {
                for pair in copies[1..].iter().map(|&row| [row as usize, copies[0] as usize]) {
                    self.values[pair[1]] += std::mem::take(&mut self.values[pair[0]]);
                    self.merged.push(pair);
                }
            }
        }
        Ok(())
    }

    /// Gives each merged row the mark of the row that stood for it.
    pub fn copy_marks(&self, marks: &mut [bool]) {
        self.merged.iter().for_each(|&[row, copy]| marks[row] = marks[copy]);
    }
}
