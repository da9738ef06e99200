//! The box that a search over reals stays in.

use crate::{Result, ensure, require_memory};

#[derive(Clone)]
pub struct Space {
    pub(crate) bounds: Vec<(f64, f64)>,
    /// The variables that take whole numbers. Their bounds are whole numbers too.
    pub(crate) integers: Vec<usize>,
}

impl Space {
    /// `integer` has one flag a variable, or is empty if none takes whole numbers.
    pub fn new(bounds: &[(f64, f64)], integer: &[bool]) -> Result<Self> {
        ensure!(!bounds.is_empty(), "there is no variable to search");
        require_memory(2 * (bounds.len() + integer.len()))?;
        let mut space = Self { bounds: bounds.to_vec(), integers: Vec::new() };
        for (index, (low, high)) in space.bounds.iter_mut().enumerate() {
            ensure!(
                low.is_finite() && high.is_finite() && low <= high,
                "bounds[{index}] must be finite, with low <= high; got ({low}, {high})"
            );
            if integer.get(index) == Some(&true) {
                ensure!(
                    low.ceil() <= high.floor(),
                    "bounds[{index}] = ({low}, {high}) holds no integer, which integrality asks for"
                );
                (*low, *high) = (low.ceil(), high.floor());
                space.integers.push(index);
            }
        }
        Ok(space)
    }

    pub fn width(&self) -> usize {
        self.bounds.len()
    }

    /// The number of variables that are not fixed, or one if all are.
    pub fn freedom(&self) -> usize {
        self.bounds.iter().filter(|(low, high)| low < high).count().max(1)
    }

    pub(super) fn is_integer(&self, variable: usize) -> bool {
        self.integers.binary_search(&variable).is_ok()
    }

    /// Rounds the integer variables of each row.
    pub(super) fn round(&self, rows: &mut [f64]) {
        for &index in &self.integers {
            let (low, high) = self.bounds[index];
            for row in rows.chunks_exact_mut(self.width()) {
                row[index] = row[index].round().clamp(low, high) + 0.0;
            }
        }
    }
}

/// The point at `share` of the way from `low` to `high`, even where their difference overflows.
#[inline(always)]
pub fn between(low: f64, high: f64, share: f64) -> f64 {
    (low * (1.0 - share) + high * share).max(low).min(high)
}
