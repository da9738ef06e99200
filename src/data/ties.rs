//! Tied responses, which would otherwise pass for a perfect fit and make outliers of the rest.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::SplitMix64;

use super::order::{central_range, sorted};
use super::subsample::{SAMPLE, representatives};

/// At least this share of the other responses lie on one side of a floor or a ceiling.
const ONE_SIDED: f64 = 0.7;
/// A pile that is no floor or ceiling needs this share of the rows to sway a scale or a rank.
pub const INNER_PILE: f64 = 0.25;
/// Fewer other responses than this are strays from a constant, which is no pile.
const MIN_OTHERS: usize = 5;
/// The fewest responses in a heap, and the fewest values among those that heap.
const HEAP: usize = 5;
/// Normal responses are rounded to this many half interquartile ranges, times their share of tied
/// pairs. That counts where it is `HEAPED` times the step that they show.
const STEP_OF_PAIRS: f64 = 5.26;
const HEAPED: f64 = 1.5;
/// The steps of a rounded response that are no sign of an outlier.
const TIED_STEPS: f64 = 1.5;

#[derive(Clone, Copy, Default)]
pub struct Ties {
    /// The step that the responses are rounded to, or zero.
    pub step: f64,
    pub pile: Option<Pile>,
    /// Whether most responses are whole numbers, and not negative.
    pub are_counts: bool,
    /// Whether any two are equal, and whether a tenth are, outside the largest run.
    pub are_any: bool,
    pub are_common: bool,
    seed: u64,
}

/// A value, such as zero or a sensor's limit, that a tenth or more of the responses share. If they
/// are rounded, it is also their floor or their ceiling.
#[derive(Clone, Copy)]
pub struct Pile {
    pub value: f64,
    /// 1 for a floor, -1 for a ceiling, and else 0.
    pub side: f64,
    pub share: f64,
}

impl Ties {
    /// `responses` are in order.
    pub fn of(responses: &[f64], seed: u64) -> Self {
        let runs = Vec::from_iter(responses.chunk_by(|a, b| a == b).filter(|run| run.len() > 1));
        let (count, tied) = (responses.len(), runs.iter().map(|run| run.len()).sum::<usize>());
        let steps = sorted(runs.windows(2).map(|pair| pair[1][0] - pair[0][0]));
        let step = steps.get(steps.len().saturating_sub(1) / 2).copied().unwrap_or(0.0);
        // The one gap between a floor and a code for lost readings is no step, nor is a chance match.
        let alike = steps.iter().filter(|&&other| (other - step).abs() < 1e-3 * step).count();
        let recurs = alike >= (steps.len() / 4).max(2);
        let is_rounded = 4 * tied > 3 * count && step.is_finite() && (recurs || step == 1.0);
        let pile = runs.iter().max_by_key(|run| run.len()).and_then(|run| {
            let (value, others) = (run[0], count - run.len());
            let below = responses.partition_point(|&y| y < value) as f64 / others as f64;
            let side = f64::from(1.0 - below >= ONE_SIDED) - f64::from(below >= ONE_SIDED);
            let is_large = 10 * run.len() > count.max(40) && others >= MIN_OTHERS;
            let is_beyond = |run: &&[f64]| (run[0] - value + side * step).abs() < 0.5 * step;
            let is_limit = side != 0.0 && !runs.iter().any(is_beyond);
            (is_large && (is_limit || !is_rounded)).then_some(Pile {
                value,
                side,
                share: run.len() as f64 / count as f64,
            })
        });
        let are_common = 10 * (tied - runs.iter().map(|run| run.len()).max().unwrap_or(0)) > count;
        let whole = responses.iter().filter(|&&y| y >= 0.0 && (y as u64) as f64 == y).count();
        let step = if is_rounded { step } else { 0.0 };
        Self { step, pile, are_counts: 4 * whole >= 3 * count, are_any: tied > 0, are_common, seed }
    }

    /// The same, for responses among which there are no copies. If those heap on some values, as
    /// prices and brackets do, they count as rounded to the step that would tie as many pairs.
    pub fn of_distinct(responses: &[f64], seed: u64) -> Self {
        let mut ties = Self::of(responses, seed);
        let limit = ties.pile.filter(|pile| pile.side != 0.0).map(|pile| pile.value);
        let others = Vec::from_iter(responses.iter().copied().filter(|&y| Some(y) != limit));
        let runs = Vec::from_iter(others.chunk_by(|a, b| a == b).map(<[f64]>::len));
        let tied: usize = runs.iter().filter(|&&run| run >= HEAP).sum();
        if 5 * tied > 3 * others.len() && runs.len() >= HEAP {
            let pairs: f64 =
                runs.iter().map(|&run| (run as f64 / others.len() as f64).powi(2)).sum();
            let step = STEP_OF_PAIRS * pairs * central_range(&others);
            if step > HEAPED * ties.step && step.is_finite() {
                let is_limit = |pile: &Pile| {
                    responses[if pile.side > 0.0 { 0 } else { responses.len() - 1 }] == pile.value
                };
                (ties.step, ties.pile) = (step, ties.pile.filter(is_limit));
            }
        }
        ties
    }

    /// Of the responses that have a weight, by a sample of them.
    pub fn among(responses: &[f64], weights: &[f64]) -> Self {
        let rows = representatives(weights, true, SAMPLE);
        Self::of(&sorted(rows.iter().map(|&row| responses[row])), 0)
    }

    pub fn is_in_pile(&self, response: f64) -> bool {
        self.pile.is_some_and(|pile| pile.value == response)
    }

    /// Whether rows may share this response, and their features too, by chance.
    pub fn may_coincide(&self, response: f64) -> bool {
        self.step > 0.0 || self.is_in_pile(response)
    }

    /// A residual within this is regular, whatever the scale.
    pub fn tolerance(&self) -> f64 {
        (TIED_STEPS * self.step).min(f64::MAX)
    }

    /// A number within a half of zero that is as good as random, but the same for a row each time.
    pub fn jitter(&self, row: usize) -> f64 {
        SplitMix64::seed_from_u64(self.seed.wrapping_add(row as u64)).random::<f64>() - 0.5
    }

    /// Noise that spreads a row's rounded response over its step.
    pub fn blur(&self, row: usize) -> f64 {
        self.step * self.jitter(row)
    }
}
