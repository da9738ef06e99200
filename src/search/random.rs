//! The searches' random stream, and ways to get several choices out of one word of it.

use rand::{Rng, RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

#[derive(Clone)]
pub struct Random(Xoshiro256PlusPlus);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    /// The four words of the generator's state, as its authors define it.
    pub fn state(&self) -> [u64; 4] {
        let bytes = self.0.state();
        std::array::from_fn(|index| u64::from_le_bytes(bytes.as_chunks().0[index]))
    }

    pub fn from_state(words: [u64; 4]) -> Self {
        let bytes = words.map(u64::to_le_bytes);
        Self(Xoshiro256PlusPlus::from_seed(std::array::from_fn(|at| bytes.as_flattened()[at])))
    }

    #[inline(always)]
    pub fn word(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// Uniform in `[0, 1)`.
    #[inline(always)]
    pub fn unit(&mut self) -> f64 {
        self.0.random()
    }

    /// Exponential with mean one.
    #[inline(always)]
    pub fn exponential(&mut self) -> f64 {
        self.0.sample(rand_distr::Exp1)
    }

    #[inline(always)]
    pub fn digits(&mut self) -> Digits {
        Digits(self.word())
    }
}

/// One random word, read as the digits of a fraction in whatever bases are asked for.
///
/// The digits are independent while the product of the bases is well below 2^64.
pub struct Digits(u64);

impl Digits {
    #[inline(always)]
    pub fn below(&mut self, count: usize) -> usize {
        let product = u128::from(self.0) * count as u128;
        self.0 = product as u64;
        (product >> 64) as usize
    }

    /// `N` different numbers below `count`, none of them `taken`.
    #[inline(always)]
    pub fn distinct<const N: usize>(&mut self, count: usize, taken: usize) -> [usize; N] {
        let mut picks = [0; N];
        for (index, pick) in picks.iter_mut().enumerate() {
            *pick = self.below(count - 1 - index);
        }
        // Each pick counts only what the earlier ones left. Undo that, with no branch to mispredict.
        for earlier in (0..N).rev() {
            for later in earlier + 1..N {
                picks[later] += usize::from(picks[later] >= picks[earlier]);
            }
        }
        for pick in &mut picks {
            *pick += usize::from(*pick >= taken);
        }
        picks
    }

    /// Cauchy, by a rational function that is within 1% of the tangent.
    #[inline(always)]
    pub fn cauchy(&mut self) -> f64 {
        const LEVELS: i32 = 4095;
        /// They match the slope of `tan(pi u / 2)` at zero, and its poles at the ends.
        const NUMERATOR: [f64; 2] = [1.57, 0.297];
        let u =
            (2 * self.below(LEVELS as usize) as i32 + 1 - LEVELS) as f64 * (1.0 / LEVELS as f64);
        u * (NUMERATOR[0] - NUMERATOR[1] * (u * u)) / (1.0 - u * u)
    }

    /// Triangular, with mean zero and variance one: a cheap stand-in for a normal deviate.
    #[inline(always)]
    pub fn triangular(&mut self) -> f64 {
        const LEVELS: usize = 255;
        /// The difference of two uniform deviates has a variance of one sixth.
        const SQRT_6: f64 = 2.449_489_742_783_178;
        const SCALE: f64 = SQRT_6 / LEVELS as f64;
        (self.below(LEVELS) as i32 - self.below(LEVELS) as i32) as f64 * SCALE
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn distinct_picks_are_uniform_over_all_arrangements() {
        let mut random = Random::new(1);
        let mut counts = HashMap::new();
        for _ in 0..60_000 {
            *counts.entry(random.digits().distinct::<3>(6, 2)).or_insert(0) += 1;
        }
        assert_eq!(counts.len(), 5 * 4 * 3);
        for ([a, b, c], count) in counts {
            assert!(a != b && a != c && b != c && [a, b, c].iter().all(|&i| i != 2 && i < 6));
            assert!((850..1150).contains(&count));
        }
    }
}
