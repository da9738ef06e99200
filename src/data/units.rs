//! Changes of units, and where a signal lies.

use super::order::{central_range, quantile};

/// No standard value is farther out than this, so that its square stays finite.
pub const FARTHEST: f64 = 1e100;

/// `new = gain * old + shift`. As a unit, it leads from standard values to the user's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Affine {
    pub gain: f64,
    pub shift: f64,
}

impl Affine {
    pub const IDENTITY: Self = Self::scaling(1.0);

    pub const fn scaling(gain: f64) -> Self {
        Self { gain, shift: 0.0 }
    }

    /// The unit about `shift` with this `gain`, or with any sound one if the values do not vary.
    pub fn about(shift: f64, gain: f64) -> Self {
        let gain = [gain, shift.abs()].into_iter().find(|&gain| gain > 0.0).unwrap_or(1.0);
        Self { gain: gain.clamp(f64::MIN_POSITIVE, f64::MAX), shift }
    }

    /// The median, and half the distance between the quartiles.
    pub fn of_quartiles(sorted: &[f64]) -> Self {
        Self::about(quantile(sorted, 0.5), central_range(sorted))
    }

    /// Halving first, here and in [`Self::undo`], keeps the steps within the range of a float.
    #[inline(always)]
    pub fn of(self, old: f64) -> f64 {
        2.0 * (self.shift / 2.0 + old / 2.0 * self.gain)
    }

    #[inline(always)]
    pub fn undo(self, new: f64) -> f64 {
        2.0 * ((new / 2.0 - self.shift / 2.0) / self.gain)
    }

    pub fn is_unit(&self) -> bool {
        self.gain > 0.0 && self.gain.is_finite()
    }
}

/// Where a signal lies.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub mean: f64,
    pub deviation: f64,
    pub low: f64,
    pub high: f64,
    count: f64,
}

impl Extent {
    pub const EMPTY: Self =
        Self { mean: 0.0, deviation: 0.0, low: f64::MAX, high: f64::MIN, count: 0.0 };

    pub fn of(values: &[f64]) -> Self {
        let mut extent = Self::EMPTY;
        extent.add(values);
        extent
    }

    /// Takes in another piece of the signal.
    pub fn add(&mut self, values: &[f64]) {
        let Some(&first) = values.first() else { return };
        // Distances from a typical value lose no digits to a far level.
        let origin = if self.count == 0.0 { first } else { self.mean };
        let (mut sum, mut squares) = (0.0, self.count * self.deviation.powi(2));
        for &value in values {
            let distance = value - origin;
            sum += distance;
            squares += distance * distance;
            self.low = if value < self.low { value } else { self.low };
            self.high = if value > self.high { value } else { self.high };
        }
        self.count += values.len() as f64;
        self.mean = origin + sum / self.count;
        self.deviation = (squares / self.count - (sum / self.count).powi(2)).max(0.0).sqrt();
    }

    /// The root mean square.
    pub fn size(&self) -> f64 {
        self.mean.hypot(self.deviation)
    }

    pub fn after(&self, change: Affine) -> Self {
        let [a, b, mean] = [self.low, self.high, self.mean].map(|value| change.of(value));
        let deviation = self.deviation * change.gain.abs();
        Self { mean, deviation, low: a.min(b), high: a.max(b), ..*self }
    }
}
