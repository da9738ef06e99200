//! One total order for values, constraint violations and failures.

/// Lower is better: finite values, then infeasible points by their violation, then the rest.
///
/// It is one integer, so that selection is one comparison with or without constraints.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Score(pub(crate) i64);

/// The keys from here on are those that infinity and the NaNs would have.
const INFEASIBLE: i64 = f64::INFINITY.to_bits() as i64;
/// The low bits that a violation loses, to fit among those keys.
const DROPPED_BITS: u32 = 11;
/// Scores this many floats apart differ by rounding alone.
const ROUNDING: u64 = 4;

/// Turns the bits of a float into an integer of the same order, and back.
#[inline]
fn reorder(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

impl Score {
    /// The score of NaN and of either infinity.
    pub const LAST: Self = Self(i64::MAX);

    #[inline]
    pub fn new(value: f64) -> Self {
        // Adding zero makes the two zeros tie.
        if value.is_finite() { Self(reorder((value + 0.0).to_bits() as i64)) } else { Self::LAST }
    }

    /// The score of a point that misses its constraints by `violation` in all.
    pub fn infeasible(violation: f64) -> Self {
        if violation.is_finite() {
            Self(INFEASIBLE + (violation.abs().to_bits() >> DROPPED_BITS) as i64)
        } else {
            Self::LAST
        }
    }

    /// The objective's value, or infinity if there is no finite one.
    #[inline]
    pub fn value(self) -> f64 {
        f64::from_bits(reorder(self.0.min(INFEASIBLE)) as u64)
    }

    /// Zero unless the point is infeasible.
    pub fn violation(self) -> f64 {
        if self.0 < INFEASIBLE || self == Self::LAST {
            return 0.0;
        }
        f64::from_bits(((self.0 - INFEASIBLE) as u64).max(1) << DROPPED_BITS)
    }

    pub(super) fn is_near(self, other: Self, tolerance: f64) -> bool {
        self.0.abs_diff(other.0) <= ROUNDING || (self.value() - other.value()).abs() <= tolerance
    }

    /// How much better than `worse` this is, or zero if the two have no common measure.
    #[inline]
    pub(super) fn gain_over(self, worse: Self) -> f64 {
        let gain = if self.0 < INFEASIBLE {
            worse.value() - self.value()
        } else {
            worse.violation() - self.violation()
        };
        if gain > 0.0 && gain.is_finite() { gain } else { 0.0 }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn scores_order_as_their_values_do(a: f64, b: f64) {
            prop_assume!(a.is_finite() && b.is_finite());
            prop_assert_eq!(Score::new(a).partial_cmp(&Score::new(b)), a.partial_cmp(&b));
            prop_assert_eq!(Score::new(a).value(), a);
            prop_assert!(Score::new(a) < Score::infeasible(b.abs()));
        }
    }

    #[test]
    fn failures_rank_after_every_violation() {
        let violations = [1e-300, 1.0, 1.000001, f64::MAX].map(Score::infeasible);
        assert!(violations.is_sorted_by(|a, b| a < b));
        assert_eq!(violations[1].violation(), 1.0);
        for value in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
            assert!(violations[3] < Score::new(value));
            assert_eq!(Score::new(value).value(), f64::INFINITY);
        }
    }
}
