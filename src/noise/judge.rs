//! Tells the outliers among one fit's residuals, under any variation of the scale.

use std::cell::OnceCell;

use super::evidence::{Column, Errors, Evidence, Residuals, Sample, Source};
use super::model::Noise;
use super::outliers::{Bulk, gathering, spare_regime, spare_swells, within};
use super::selection::choose;
use super::variation::{Law, Variation};
use crate::data::{picked, quantile, range, sorted, stratified, without};
use crate::linalg::multiply;
use crate::simd::sort::argsort;
use crate::{Result, Runtime};

/// A step of this many scales makes a response coarse.
pub const COARSE: f64 = 0.25;
/// A pile is regular if this share of it is within the fences. Then only those of its rows are
/// outliers that lie twice as far out.
const PILE_WITHIN: f64 = 1.0 / 3.0;
/// The standard errors by which the signs of regular rows may lean to one side.
const LEANING: f64 = 2.5;
/// A predictor is far if it lies beyond those of the regular rows by this share of their range.
const FAR: f64 = 1.0 / 3.0;
/// The rows, beyond two for each parameter, that can show how the scale varies.
const MIN_ROWS: usize = 12;
/// The rows among which far ones are looked for, and the fewest that show a side.
const STRAY_ROWS: usize = 2048;
const MIN_GROUP: usize = 2;

pub struct Judge<'a> {
    evidence: &'a Evidence<'a>,
    pub errors: Errors,
    /// Made when it is first needed.
    sample: OnceCell<Sample>,
    /// The residuals that the fit may have taken to zero, unless studentising has undone that.
    zeroed: usize,
    variances: &'a [f64],
    rounding: f64,
    reject: bool,
    /// Whether its sample has all the telling rows.
    pub is_thorough: bool,
    runtime: &'a Runtime<'a>,
}

impl<'a> Judge<'a> {
    pub fn new(
        evidence: &'a Evidence,
        residuals: &'a Residuals,
        reject: bool,
        runtime: &'a Runtime,
    ) -> Self {
        let zeroed = if residuals.variances.is_empty() { evidence.fitted } else { 0 };
        let (errors, rounding) = (evidence.errors(residuals), residuals.rounding);
        Self {
            evidence,
            errors,
            sample: OnceCell::new(),
            zeroed,
            variances: &residuals.variances,
            rounding,
            reject,
            is_thorough: false,
            runtime,
        }
    }

    pub fn sample(&self) -> Result<&Sample> {
        if let Some(sample) = self.sample.get() {
            return Ok(sample);
        }
        let sample = self.evidence.sample(&self.errors, self.is_thorough, self.runtime)?;
        Ok(self.sample.get_or_init(|| sample))
    }

    pub fn choose(&self, sample: &Sample) -> Result<Variation> {
        // Where a fit has few rows for each parameter, their errors show the fit and not the noise.
        if self.evidence.law == Law::Auto && sample.rows.len() < 2 * self.evidence.fitted + MIN_ROWS
        {
            return Ok(Variation::NONE);
        }
        choose(sample, self.evidence.law, self.errors.ties.are_counts, self.runtime)
    }

    /// `before` is the model that it would replace.
    pub fn noise(&self, variation: Variation, before: Option<&Noise>) -> Result<Noise> {
        let Self { evidence, errors, runtime, .. } = self;
        runtime.check()?;
        let gains = variation.gains(&evidence.sources(errors));
        runtime.check()?;
        let weights = evidence.weights.to_vec();
        let (scale, step, pile) = (self.rounding, None, errors.ties.pile.map(|pile| pile.value));
        let mut noise = Noise {
            variation,
            gains,
            scale,
            weights,
            is_misfit: false,
            is_skewed: false,
            is_screened: self.reject,
            step,
            pile,
            is_tempered: evidence.order.is_empty(),
            round: 0,
        };
        if errors.rows.is_empty() {
            return Ok(noise);
        }
        let gains = &noise.gains;
        let gain = |row: usize| gains.get(row).copied().unwrap_or(1.0);
        let telling = sorted(errors.rows.iter().map(|&row| errors.blurred[row] * gain(row)));
        let bulk = Bulk::of(telling, evidence.fitted, self.zeroed);
        let bulk = if gains.is_empty() { bulk } else { bulk.about_zero() };
        runtime.check()?;
        let step_at = |at: usize| errors.ties.step * evidence.gain_at(at) * gain(at);
        let some = stratified(errors.rows.len(), 64).map(|at| step_at(errors.rows[at]));
        let is_coarse = quantile(&sorted(some), 0.75) > COARSE * bulk.scale;
        (noise.scale, noise.step) = (bulk.scale, is_coarse.then_some(errors.ties.step));
        if self.reject {
            let mut outliers = self.flag(&noise, bulk);
            if !self.judge_pile(&noise.gains, bulk, &mut outliers) {
                noise.pile = None;
            }
            runtime.check()?;
            let was_regular =
                |row: usize| before.map_or(!outliers[row], |old| old.weights[row] > 0.0);
            let mut strays = self.strays(was_regular);
            strays.retain(|&row| !within(bulk.fences, errors.plain[row] * gain(row).max(1.0)));
            self.spare_swells(&noise.gains, bulk, &mut outliers)?;
            strays.into_iter().for_each(|row| outliers[row] = true);
            noise.weights = without(evidence.weights, &outliers);
        }
        Ok(noise)
    }

    /// The rows of a table, in order, that lie far beyond the regular ones in the predictors and err
    /// to one side. They would carry the fit, so no swell or larger scale may excuse them.
    pub fn strays(&self, is_regular: impl Fn(usize) -> bool) -> Vec<usize> {
        let Self { evidence, errors, .. } = self;
        let some = stratified(errors.rows.len(), STRAY_ROWS).map(|at| errors.rows[at]);
        let (regular, others): (Vec<_>, Vec<_>) = some.partition(|&row| is_regular(row));
        let mut strays = Vec::new();
        if !evidence.order.is_empty() || others.len() < MIN_GROUP {
            return strays;
        }
        let mut add = |is_far: &dyn Fn(&usize) -> bool| {
            let far = others.iter().copied().filter(is_far).map(|row| errors.plain[row]);
            if far.clone().count() >= MIN_GROUP && leans(far) {
                strays
                    .extend((0..errors.plain.len()).filter(|row| is_far(row) && !is_regular(*row)));
            }
        };
        add(&|&row| self.variances.get(row).is_some_and(|&variance| variance > 1.0));
        for Source { values, .. } in &evidence.predictors {
            let [low, high] = range(&picked(values, &regular));
            if low < high {
                add(&|&row| values[row] > high + FAR * (high - low));
                add(&|&row| values[row] < low - FAR * (high - low));
            }
        }
        strays.sort_unstable();
        strays
    }

    fn flag(&self, noise: &Noise, bulk: Bulk) -> Vec<bool> {
        let Self { evidence, errors, .. } = self;
        let is_outlier = |(row, &error): (usize, &f64)| {
            let (count, gain) = (evidence.gain_at(row), noise.gains.get(row).unwrap_or(&1.0));
            // Small counts have a long upper tail.
            let skew = if noise.variation.law == Law::Poisson { count.min(error) } else { 0.0 };
            !within(bulk.fences, (error - skew.max(0.0)) * gain)
                && error.abs() > errors.ties.tolerance() * count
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
            [] if self.evidence.law == Law::Constant => return Ok(()),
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
        let series = Vec::from_iter(order.iter().map(standard));
        spare_swells(&series, &mut marks, self.evidence.order.is_empty());
        spare_regime(&series, &mut marks);
        order.iter().zip(marks).for_each(|(&row, mark)| outliers[row as usize] = mark);
        Ok(())
    }

    /// The rows along the source in which the outliers keep together most, if they do in any.
    fn order_that_gathers(&self, outliers: &[bool]) -> Result<Vec<u32>> {
        let Self { evidence, errors, runtime, .. } = self;
        let sample @ Sample { rows, .. } = self.sample()?;
        let gathered = |source: &Column| {
            gathering(&Vec::from_iter(source.order.iter().map(|&at| outliers[rows[at as usize]])))
        };
        let strengths = sample.sources.iter().map(gathered).enumerate();
        let mut order = Vec::new();
        if let Some((best, 1.0..)) = strengths.max_by(|a, b| a.1.total_cmp(&b.1)) {
            argsort(evidence.sources(errors)[best], &mut order, runtime)?;
            order.retain(|&row| evidence.weights[row as usize] > 0.0);
        }
        Ok(order)
    }
}

/// Whether some errors keep to one side, wholly or by more than chance would have it.
fn leans(errors: impl Iterator<Item = f64>) -> bool {
    let (count, sum) = errors.fold((0.0, 0.0), |(n, sum), e| (n + 1.0, sum + e.signum()));
    count > 0.0 && f64::abs(sum) >= f64::min(count, LEANING * f64::sqrt(count))
}

/// Whether the rows that only the `uneven` scale makes regular lie on both sides of the fit, at
/// each end of its sources. If not, they are outliers that keep together.
pub fn is_balanced(sample: &Sample, even: &Noise, uneven: &Noise) -> bool {
    let rows = &sample.rows;
    let is_new = |&at: &usize| even.weights[rows[at]] < uneven.weights[rows[at]];
    // A few at the other end prove nothing against the many.
    let least = (0..rows.len()).filter(is_new).count().div_ceil(3);
    uneven.variation.terms.iter().all(|term| {
        let order = &sample.sources[term.source].order;
        order.chunks(order.len().div_ceil(2)).all(|half| {
            let new = half.iter().map(|&at| at as usize).filter(is_new);
            new.clone().count() < least || !leans(new.map(|at| sample.errors[at]))
        })
    })
}
