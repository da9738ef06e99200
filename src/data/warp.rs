//! From a user's values to standard ones, with long tails drawn in.

use super::order::quantile;
use super::units::{Affine, Extent};

/// A plain warp is linear for this many standard deviations.
const LINEAR_REACH: f64 = 6.0;
/// Values are sparse if fewer than one in so many differ from the rest.
const SPARSE: usize = 5;
/// Standard values are clamped to this size, so that no square or sum overflows.
const FARTHEST: f64 = 1e9;
/// Adding this rounds to steps of 1e-9. The same data in other units then has the same bits, and
/// the fit takes the same turns.
const GRID: f64 = 6_291_456.0;

/// A user's value in a standard `unit`, rounded to the grid.
#[inline]
pub fn to_grid(unit: Affine, value: f64) -> f64 {
    (unit.undo(value).clamp(-FARTHEST, FARTHEST) + GRID) - GRID
}

fn spanning([low, high]: [f64; 2]) -> Option<Affine> {
    Some(Affine { shift: low.midpoint(high), gain: high / 2.0 - low / 2.0 }).filter(Affine::is_unit)
}

/// The mean and standard deviation, once the outer 2% of each tail are pulled in.
fn winsorised_unit(sorted: &[f64]) -> Option<Affine> {
    let tail = sorted.len().div_ceil(50).min(sorted.len().checked_sub(1)? / 4);
    let (low, high) = (sorted[tail], sorted[sorted.len() - 1 - tail]);
    let range = spanning([low, high])?;
    let values = sorted.iter().map(|value| to_grid(range, value.clamp(low, high)));
    let extent = Extent::of(&Vec::from_iter(values)).after(range);
    Some(Affine { shift: extent.mean, gain: extent.deviation }).filter(Affine::is_unit)
}

/// Where nearly all values are one, as in a sparse column, the others set the unit.
fn unit_of_the_rest(sorted: &[f64]) -> Option<Affine> {
    let usual = *sorted.get(sorted.len() / 2)?;
    let others = sorted.iter().filter(|&&value| value != usual);
    let halves = super::order::sorted(others.map(|value| (value / 2.0 - usual / 2.0).abs()));
    let is_sparse = (1..sorted.len() / SPARSE).contains(&halves.len());
    is_sparse
        .then(|| Affine { shift: usual, gain: quantile(&halves, 0.75) })
        .filter(Affine::is_unit)
}

/// Into the unit `inner`, logarithmic beyond `reach`, then into the unit `outer`.
#[derive(Clone, Copy, Debug)]
pub struct Warp {
    pub inner: Affine,
    pub reach: f64,
    pub outer: Affine,
}

impl Warp {
    pub fn linear(unit: Affine) -> Self {
        Self { inner: unit, reach: FARTHEST, outer: Affine::IDENTITY }
    }

    /// For some values in order, out of a `range`. None if that is a point.
    pub fn plain(sorted: &[f64], range: [f64; 2]) -> Option<Self> {
        if let Some(unit) = unit_of_the_rest(sorted) {
            return Some(Self { reach: LINEAR_REACH, ..Self::linear(unit) });
        }
        Some(Self {
            reach: LINEAR_REACH,
            ..Self::linear(winsorised_unit(sorted).or(spanning(range))?)
        })
    }

    /// The shifted logarithm that makes the 5%, 50% and 95% quantiles evenly spaced, if one tail
    /// is `skew` times as long as the other.
    pub fn logarithmic(sorted: &[f64], skew: f64) -> Option<Self> {
        sorted.first()?;
        let [low, middle, high] = [0.05, 0.5, 0.95].map(|share| quantile(sorted, share));
        let (origin, short, long) = if high - middle > middle - low {
            (low, middle - low, high - middle)
        } else {
            (high, high - middle, middle - low)
        };
        let inner = Affine { shift: origin, gain: short / (long / short - 1.0) };
        if !(long > skew * short && inner.is_unit()) {
            return None;
        }
        let warp = Self { inner, reach: 0.0, outer: Affine::IDENTITY };
        let values = Vec::from_iter(sorted.iter().map(|&value| warp.of(value)));
        Some(Self { outer: winsorised_unit(&values)?, ..warp })
    }

    pub fn is_logarithmic(&self) -> bool {
        self.reach == 0.0
    }

    #[inline]
    pub fn of(&self, value: f64) -> f64 {
        let value = to_grid(self.inner, value);
        let excess = value.abs() - self.reach;
        if excess <= 0.0 && self.outer == Affine::IDENTITY {
            return value;
        }
        let bent =
            if excess > 0.0 { (self.reach + libm::log1p(excess)).copysign(value) } else { value };
        to_grid(self.outer, bent)
    }

    /// A finite value of the user's, from a standard one.
    #[inline]
    pub fn undo(&self, standard: f64) -> f64 {
        let bent = self.outer.of(standard);
        let excess = bent.abs() - self.reach;
        let value =
            if excess > 0.0 { (self.reach + libm::expm1(excess)).copysign(bent) } else { bent };
        self.inner.of(value).clamp(f64::MIN, f64::MAX)
    }

    /// The logarithm of its slope, which makes likelihoods under two warps comparable.
    pub fn log_slope(&self, value: f64) -> f64 {
        let excess = (to_grid(self.inner, value).abs() - self.reach).max(0.0);
        -libm::log1p(excess) - libm::log(self.inner.gain) - libm::log(self.outer.gain)
    }
}
