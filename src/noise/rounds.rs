//! Fits the model of the noise to a start's residuals, and again after each refit.

use super::colour::is_misfit;
use super::evidence::{Evidence, Residuals, Sample};
use super::judge::{Judge, is_balanced};
use super::model::Noise;
use super::variation::{Law, Variation};
use crate::data::picked;
use crate::linalg::{dot, product};
use crate::{Result, Runtime};

/// Terms are chosen anew in this many rounds, and then stay, so that the refits settle.
const CHOOSING_ROUNDS: usize = 3;
/// Among fewer rows than this, terms get a second chance on the errors within so many scales.
const FEW_ROWS: usize = 150;
const NEAR: f64 = 15.0;
/// Errors count for no more than this many scales in the test for a misfit.
const CLIP: f64 = 3.0;
/// The standard errors by which skew must show.
const SKEWED: f64 = 3.0;

impl Noise {
    /// From the residuals of a start that is past the outliers. Without `reject`, there are none.
    pub fn first(
        evidence: &Evidence,
        residuals: &Residuals,
        reject: bool,
        runtime: &Runtime,
    ) -> Result<Self> {
        let judge = Judge::new(evidence, residuals, reject, runtime);
        let even = judge.noise(Variation::NONE, None)?;
        if evidence.law == Law::Constant {
            return Ok(even);
        }
        // A noisy group is all but lost under an even scale, so at first every row has a say.
        let strays = judge.strays(|row| even.weights[row] > 0.0);
        let has_a_say = |row: usize| strays.binary_search(&row).is_err();
        let mut sample = judge.sample()?.select(has_a_say);
        let mut variation = judge.choose(&sample)?;
        // Among few rows, the grossest outliers can drown the evidence of the rest.
        let is_near = |row: usize| judge.errors.plain[row].abs() < NEAR * even.scale;
        let near = sample.rows.iter().filter(|&&row| even.weights[row] == 0.0 && is_near(row));
        if variation.terms.is_empty() && sample.rows.len() < FEW_ROWS && near.count() > 1 {
            sample = sample.select(is_near);
            variation = judge.choose(&sample)?;
        }
        if variation.terms.is_empty() {
            return Ok(even);
        }
        let uneven = judge.noise(variation, Some(&even))?;
        if evidence.law != Law::Auto || is_balanced(&sample, &even, &uneven) {
            return Ok(uneven);
        }
        let sample = sample.select(|row| even.weights[row] > 0.0);
        judge.noise(judge.choose(&sample)?, Some(&even))
    }

    /// From the residuals of the fit that this model called for.
    pub fn next(
        &self,
        evidence: &Evidence,
        residuals: &Residuals,
        reject: bool,
        runtime: &Runtime,
    ) -> Result<Self> {
        let mut judge = Judge::new(evidence, residuals, reject, runtime);
        // Whether a table is weighted must not hang on the luck of a small sample.
        judge.is_thorough = self.is_tempered && !self.gains.is_empty() && !self.is_unweighted();
        let Self { mut is_misfit, mut is_skewed, .. } = *self;
        let mut variation = self.variation.clone();
        let rounds = if self.gains.is_empty() { 1 } else { CHOOSING_ROUNDS };
        if evidence.law != Law::Constant && self.round < rounds {
            let sample = judge.sample()?.select(|row| self.weights[row] > 0.0);
            variation = judge.choose(&sample)?;
            if evidence.law == Law::Auto && !self.gains.is_empty() {
                let errors = self.clipped(&sample);
                is_misfit |= self.shows_misfit(&sample, &errors);
                is_skewed |= self.is_tempered && !self.is_tied() && skewness(errors) > SKEWED;
            }
        }
        Ok(Self {
            is_misfit,
            is_skewed,
            round: self.round + 1,
            ..judge.noise(variation, Some(self))?
        })
    }

    /// The errors of a fit under this model, in its scales, with the far ones drawn in.
    fn clipped(&self, sample: &Sample) -> Vec<f64> {
        let errors = product(&sample.errors, &picked(&self.gains, &sample.rows));
        errors.iter().map(|error| (error / self.scale).clamp(-CLIP, CLIP)).collect()
    }

    /// Whether those errors have a pattern along what the scale follows.
    fn shows_misfit(&self, sample: &Sample, standard: &[f64]) -> bool {
        let plain = |(error, &row): (&f64, &usize)| error / self.gains[row];
        let plain = Vec::from_iter(standard.iter().zip(&sample.rows).map(plain));
        self.variation.terms.iter().any(|term| {
            let order = &sample.sources[term.source].order;
            [standard, &plain].into_iter().any(|errors| {
                is_misfit(&Vec::from_iter(order.iter().map(|&at| errors[at as usize])))
            })
        })
    }
}

/// The size of the third moment of some `errors`, over its standard error.
fn skewness(errors: Vec<f64>) -> f64 {
    let count = errors.len() as f64;
    let mean = errors.iter().sum::<f64>() / count;
    let variance = dot(&errors, &errors) / count - mean * mean;
    let term = |error: &f64| (error - mean) * ((error - mean).powi(2) - 3.0 * variance);
    let terms = Vec::from_iter(errors.iter().map(term));
    terms.iter().sum::<f64>().abs() / dot(&terms, &terms).sqrt()
}
