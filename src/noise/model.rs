//! The model of one fit's noise, and the weights that it calls for.

use serde::Serialize;

use super::colour::is_misfit;
use super::evidence::{Errors, Evidence, Residuals, Sample};
use super::outliers::{Bulk, spare_swells, within};
use super::selection::choose;
use super::variation::{Law, Variation};
use crate::cost::PseudoHuber;
use crate::data::{picked, sorted, without};
use crate::linalg::{multiply, product};
use crate::simd::sort::argsort;
use crate::{Result, Runtime};

/// Terms are chosen anew in this many rounds, and then stay, so that the refits settle.
const CHOOSING_ROUNDS: usize = 3;
/// A residual within this many steps of a rounded response is regular.
const TIED_STEPS: f64 = 1.5;
/// A step of this many scales makes a response coarse.
const COARSE: f64 = 0.25;
/// A pile is regular if this share of it is within the fences. Then only those of its rows are
/// outliers that lie twice as far out.
const PILE_WITHIN: f64 = 1.0 / 3.0;
/// The standard errors by which the signs of regular rows may lean to one side.
const LEANING: f64 = 2.5;
/// Losses narrower than this, in deviations, are after a median or a quantile.
const NARROW: f64 = 0.5;
/// Errors count for no more than this many scales in the test for a misfit.
const CLIP: f64 = 3.0;

pub struct Noise {
    pub variation: Variation,
    /// One over each row's scale, relative to the typical one. Empty if the noise is even.
    pub gains: Vec<f64>,
    /// The deviation of the regular residuals, times their gains.
    pub scale: f64,
    /// The weights of the rows, with zeros at the outliers.
    pub weights: Vec<f64>,
    /// Whether the residuals show the model to be wrong. Their size then says where it is wrong,
    /// and not where the data is poor.
    pub is_misfit: bool,
    /// The step of a coarse response, and the value of a pile that is regular.
    step: Option<f64>,
    pile: Option<f64>,
    round: usize,
}

/// What was found, for users. Sizes are in the units of the responses.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Description {
    pub scale: f64,
    pub variation: Variation,
    pub step: Option<f64>,
    pub pile: Option<f64>,
    /// Of neighbours, or zero.
    pub correlation: f64,
    pub misfit: bool,
}

impl Noise {
    /// From the residuals of a start that is past the outliers. Without `reject`, there are none.
    pub fn first(
        evidence: &Evidence,
        residuals: &Residuals,
        reject: bool,
        runtime: &Runtime,
    ) -> Result<Self> {
        let judge = Judge::new(evidence, residuals, reject, runtime);
        let even = judge.noise(Variation::NONE)?;
        if evidence.law == Law::Constant {
            return Ok(even);
        }
        // A noisy group is all but lost under an even scale, so at first every row has a say.
        let (sample, rows) = evidence.sample(&judge.errors, |_| true, runtime)?;
        let variation = judge.choose(&sample)?;
        if variation.terms.is_empty() {
            return Ok(even);
        }
        let uneven = judge.noise(variation)?;
        let is_sound = evidence.law != Law::Auto || is_balanced(&sample, &rows, &even, &uneven);
        Ok(if is_sound { uneven } else { even })
    }

    /// From the residuals of the fit that this model called for.
    pub fn next(
        &self,
        evidence: &Evidence,
        residuals: &Residuals,
        reject: bool,
        runtime: &Runtime,
    ) -> Result<Self> {
        let judge = Judge::new(evidence, residuals, reject, runtime);
        let (mut variation, mut is_misfit) = (self.variation.clone(), self.is_misfit);
        if evidence.law != Law::Constant && self.round < CHOOSING_ROUNDS {
            let is_regular = |row: usize| self.weights[row] > 0.0;
            let (sample, rows) = evidence.sample(&judge.errors, is_regular, runtime)?;
            variation = judge.choose(&sample)?;
            is_misfit |= evidence.law == Law::Auto && self.shows_misfit(&sample, &rows);
        }
        Ok(Self { is_misfit, round: self.round + 1, ..judge.noise(variation)? })
    }

    /// Whether the errors of a fit under this model have a pattern along what its scale follows.
    fn shows_misfit(&self, sample: &Sample, rows: &[usize]) -> bool {
        if self.gains.is_empty() {
            return false;
        }
        let gains = picked(&self.gains, rows);
        let clip = |error: &f64| (error / self.scale).clamp(-CLIP, CLIP);
        let standard = Vec::from_iter(product(&sample.errors, &gains).iter().map(clip));
        let plain = Vec::from_iter(standard.iter().zip(&gains).map(|(error, gain)| error / gain));
        self.variation.terms.iter().any(|term| {
            let order = &sample.sources[term.source].order;
            [&standard, &plain].into_iter().any(|errors| {
                is_misfit(&Vec::from_iter(order.iter().map(|&at| errors[at as usize])))
            })
        })
    }

    /// Whether a fit under `self` would be much the same as one under `before`, outliers apart.
    pub fn is_like(&self, before: &Self) -> bool {
        let is_settled = |(now, before): (&f64, &f64)| (0.7..1.4).contains(&(now / before));
        (self.gains.len(), self.is_misfit, self.is_tied())
            == (before.gains.len(), before.is_misfit, before.is_tied())
            && (before.gains.is_empty() || before.round > 0)
            && self.gains.iter().zip(&before.gains).all(is_settled)
            && is_settled((&self.scale, &before.scale))
    }

    fn is_tied(&self) -> bool {
        self.step.is_some() || self.pile.is_some() || self.variation.law == Law::Poisson
    }

    /// Whether it is even and continuous, as a rank-based norm takes it to be.
    pub fn is_plain(&self) -> bool {
        self.gains.is_empty() && !self.is_tied()
    }

    /// The loss of the residuals times their gains, for a cost of this smooth `width`.
    ///
    /// The median of a tied response moves in jumps, or not at all, so its mean is fitted.
    pub fn loss(&self, width: f64) -> PseudoHuber {
        let width = if self.is_tied() && width > NARROW { f64::INFINITY } else { width };
        PseudoHuber { width: width * self.scale }
    }

    /// The weight of each row in that loss. Under a misfit it undoes the gains, or the fit would
    /// keep to the part of the data that it suits.
    pub fn loss_weights(&self) -> Vec<f64> {
        let mut weights = self.weights.clone();
        if self.is_misfit {
            weights.iter_mut().zip(&self.gains).for_each(|(weight, gain)| *weight /= gain * gain);
        }
        weights
    }

    pub fn outliers(&self, evidence: &Evidence) -> Vec<bool> {
        self.weights.iter().zip(evidence.weights).map(|(kept, given)| kept < given).collect()
    }

    /// `scale` is that of the residuals times their gains, and `correlation` that of neighbours.
    pub fn describe(&self, evidence: &Evidence, scale: f64, correlation: f64) -> Description {
        let Self { step, pile, is_misfit, .. } = *self;
        let (scale, variation) = (scale * evidence.unit.gain, self.variation.clone());
        Description { scale, variation, step, pile, correlation, misfit: is_misfit }
    }
}

/// Whether the rows that only the `uneven` scale makes regular lie on both sides of the fit, at
/// each end of its first source. If not, they are outliers that keep together.
fn is_balanced(sample: &Sample, rows: &[usize], even: &Noise, uneven: &Noise) -> bool {
    let order = &sample.sources[uneven.variation.terms[0].source].order;
    order.chunks(order.len().div_ceil(2)).all(|half| {
        let is_new = |&at: &usize| even.weights[rows[at]] < uneven.weights[rows[at]];
        let new = half.iter().map(|&at| at as usize).filter(is_new);
        let count = new.clone().count() as f64;
        let lean = new.map(|at| sample.errors[at].signum()).sum::<f64>().abs();
        count < 3.0 || lean < count.min(LEANING * count.sqrt())
    })
}

/// Tells the outliers among one fit's residuals, under any variation of the scale.
struct Judge<'a> {
    evidence: &'a Evidence<'a>,
    errors: Errors,
    /// The residuals that the fit may have taken to zero, unless studentising has undone that.
    zeroed: usize,
    rounding: f64,
    reject: bool,
    runtime: &'a Runtime<'a>,
}

impl<'a> Judge<'a> {
    fn new(
        evidence: &'a Evidence,
        residuals: &Residuals,
        reject: bool,
        runtime: &'a Runtime,
    ) -> Self {
        let zeroed = if residuals.variances.is_empty() { evidence.fitted } else { 0 };
        let (errors, rounding) = (evidence.errors(residuals), residuals.rounding);
        Self { evidence, errors, zeroed, rounding, reject, runtime }
    }

    fn choose(&self, sample: &Sample) -> Result<Variation> {
        choose(sample, self.evidence.law, self.errors.ties.are_counts, self.runtime)
    }

    fn noise(&self, variation: Variation) -> Result<Noise> {
        let Self { evidence, errors, runtime, .. } = self;
        let gains = variation.gains(&evidence.sources(errors));
        let weights = evidence.weights.to_vec();
        let (scale, step, pile) = (self.rounding, None, errors.ties.pile.map(|pile| pile.value));
        let mut noise =
            Noise { variation, gains, scale, weights, is_misfit: false, step, pile, round: 0 };
        let Some(&middle) = errors.rows.get(errors.rows.len() / 2) else { return Ok(noise) };
        let gain = |row: usize| noise.gains.get(row).copied().unwrap_or(1.0);
        let telling = sorted(errors.rows.iter().map(|&row| errors.blurred[row] * gain(row)));
        let bulk = Bulk::of(telling, evidence.fitted, self.zeroed);
        runtime.check()?;
        let is_coarse = errors.ties.step * evidence.gain_at(middle) > COARSE * bulk.scale;
        (noise.scale, noise.step) = (bulk.scale, is_coarse.then_some(errors.ties.step));
        if self.reject {
            let mut outliers = self.flag(&noise, bulk);
            if !self.judge_pile(&noise.gains, bulk, &mut outliers) {
                noise.pile = None;
            }
            runtime.check()?;
            self.spare_swells(&noise.gains, bulk, &mut outliers)?;
            noise.weights = without(evidence.weights, &outliers);
        }
        Ok(noise)
    }

    fn flag(&self, noise: &Noise, bulk: Bulk) -> Vec<bool> {
        let Self { evidence, errors, .. } = self;
        let is_outlier = |(row, &error): (usize, &f64)| {
            let (count, gain) = (evidence.gain_at(row), noise.gains.get(row).unwrap_or(&1.0));
            // Small counts have a long upper tail.
            let skew = if noise.variation.law == Law::Poisson { count.min(error) } else { 0.0 };
            !within(bulk.fences, (error - skew.max(0.0)) * gain)
                && error.abs() > TIED_STEPS * errors.ties.step * count
                && evidence.weights[row] > 0.0
        };
        errors.plain.iter().enumerate().map(is_outlier).collect()
    }

    /// Judges the rows of a pile together, and says whether it is regular.
    fn judge_pile(&self, gains: &[f64], bulk: Bulk, outliers: &mut [bool]) -> bool {
        let Self { evidence, errors, .. } = self;
        let Some(pile) = errors.ties.pile else { return false };
        let is_member = |&row: &usize| evidence.responses[row] == pile.value;
        let members = Vec::from_iter((0..outliers.len()).filter(is_member));
        // A floor hides how far below it the response would have been.
        members.iter().for_each(|&row| outliers[row] &= errors.plain[row] * pile.side <= 0.0);
        let weight = |&row: &usize| evidence.weights[row];
        let total: f64 = members.iter().map(weight).sum();
        let inside: f64 = members.iter().filter(|&&row| !outliers[row]).map(weight).sum();
        let is_within = inside >= PILE_WITHIN * total;
        if !is_within && 2.0 * total < evidence.weights.iter().sum() {
            return false;
        }
        for row in members {
            let error = errors.plain[row] * gains.get(row).unwrap_or(&1.0);
            outliers[row] &= is_within && !within(bulk.fences, error.midpoint(bulk.centre));
        }
        true
    }

    fn spare_swells(&self, gains: &[f64], bulk: Bulk, outliers: &mut [bool]) -> Result<()> {
        let found;
        let order = match self.evidence.order {
            _ if !outliers.contains(&true) => return Ok(()),
            [] => {
                found = self.order_that_gathers(outliers)?;
                &found
            }
            order => order,
        };
        let mut errors = self.errors.plain.clone();
        multiply(&mut errors, gains);
        let standard = |&row: &u32| (errors[row as usize] - bulk.centre) / bulk.scale;
        let mut marks = Vec::from_iter(order.iter().map(|&row| outliers[row as usize]));
        spare_swells(&Vec::from_iter(order.iter().map(standard)), &mut marks);
        order.iter().zip(marks).for_each(|(&row, mark)| outliers[row as usize] = mark);
        Ok(())
    }

    /// The rows along the source in which the outliers keep together most, if they do in any.
    fn order_that_gathers(&self, outliers: &[bool]) -> Result<Vec<u32>> {
        let Self { evidence, errors, runtime, .. } = self;
        let (sample, rows) = evidence.sample(errors, |_| true, runtime)?;
        let is_out = Vec::from_iter(rows.iter().map(|&row| outliers[row]));
        let pairs = |source: &usize| {
            let pairs = sample.sources[*source].order.windows(2);
            pairs.filter(|pair| is_out[pair[0] as usize] && is_out[pair[1] as usize]).count()
        };
        let best = (0..sample.sources.len()).max_by_key(pairs).unwrap_or(0);
        let by_chance = is_out.iter().filter(|&&is_out| is_out).count().pow(2) / rows.len().max(1);
        let mut order = Vec::new();
        if pairs(&best) as f64 > by_chance as f64 + 3.0 * (by_chance as f64).sqrt() {
            argsort(evidence.sources(errors)[best], &mut order, runtime)?;
            order.retain(|&row| evidence.weights[row as usize] > 0.0);
        }
        Ok(order)
    }
}
