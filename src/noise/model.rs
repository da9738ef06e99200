//! The model of one fit's noise, and the weights that it calls for.

use serde::Serialize;

use super::colour::is_misfit;
use super::evidence::{Evidence, Residuals, Sample};
use super::judge::{Judge, is_balanced};
use super::variation::{Law, Variation};
use crate::cost::PseudoHuber;
use crate::data::picked;
use crate::linalg::{dot, product};
use crate::{Result, Runtime};

/// Terms are chosen anew in this many rounds, and then stay, so that the refits settle.
const CHOOSING_ROUNDS: usize = 3;
/// Losses narrower than this, in deviations, are after a median or a quantile.
const NARROW: f64 = 0.5;
/// Errors count for no more than this many scales in the test for a misfit.
const CLIP: f64 = 3.0;
/// The standard errors by which skew must show.
const SKEWED: f64 = 3.0;

#[derive(Clone)]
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
    /// Whether the errors of a table are skewed. Weights would then move the line that is fitted.
    pub(super) is_skewed: bool,
    /// The step of a coarse response, and the value of a pile that is regular.
    pub(super) step: Option<f64>,
    pub(super) pile: Option<f64>,
    /// Whether fits take only the root of the gains. A line through a table is seldom the whole
    /// truth, and which line it is should not hang on the estimated weights.
    pub(super) is_tempered: bool,
    pub(super) round: usize,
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
        let even = judge.noise(Variation::NONE, None)?;
        if evidence.law == Law::Constant {
            return Ok(even);
        }
        // A noisy group is all but lost under an even scale, so at first every row has a say.
        let strays = judge.strays(|row| even.weights[row] > 0.0);
        let has_a_say = |row: usize| strays.binary_search(&row).is_err();
        let sample = judge.sample()?.select(has_a_say);
        let variation = judge.choose(&sample)?;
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

    /// Whether a fit under `self` would be much the same as one under `before`, outliers apart.
    pub fn is_like(&self, before: &Self) -> bool {
        let is_settled = |(now, before): (&f64, &f64)| (0.7..1.4).contains(&(now / before));
        (self.gains.len(), self.is_unweighted(), self.is_tied())
            == (before.gains.len(), before.is_unweighted(), before.is_tied())
            && (before.gains.is_empty() || before.round > 0)
            && self.gains.iter().zip(&before.gains).all(is_settled)
            && is_settled((&self.scale, &before.scale))
    }

    fn is_unweighted(&self) -> bool {
        self.is_misfit || self.is_skewed
    }

    fn is_tied(&self) -> bool {
        self.step.is_some() || self.pile.is_some() || self.variation.law == Law::Poisson
    }

    /// Whether it is even and continuous, as a rank-based norm takes it to be.
    pub fn is_plain(&self) -> bool {
        (self.gains.is_empty() || self.is_unweighted()) && !self.is_tied()
    }

    /// The loss of the residuals times their gains, for a cost of this smooth `width`.
    ///
    /// The median of a tied response moves in jumps, or not at all, so its mean is fitted.
    pub fn loss(&self, width: f64) -> PseudoHuber {
        let width = if self.is_tied() && width > NARROW { f64::INFINITY } else { width };
        PseudoHuber { width: width * self.scale }
    }

    /// Takes a better estimate of an even scale.
    pub fn rescale(&mut self, scale: f64) {
        if self.gains.is_empty() {
            self.scale = scale;
        }
    }

    /// The gains that a fit is made under. Under a misfit there are none, or the fit would keep to
    /// the part of the data that it suits.
    pub fn fit_gains(&self) -> Vec<f64> {
        match self {
            _ if self.is_unweighted() => Vec::new(),
            Self { is_tempered: true, .. } => self.gains.iter().map(|gain| gain.sqrt()).collect(),
            _ => self.gains.clone(),
        }
    }

    /// The deviation of each residual times its fit's gain. Empty if that is `scale` for all.
    pub fn deviations(&self) -> Vec<f64> {
        let deviations = Vec::from_iter(self.gains.iter().map(|gain| self.scale / gain));
        product(&deviations, &self.fit_gains())
    }

    pub fn outliers(&self, evidence: &Evidence) -> Vec<bool> {
        self.weights.iter().zip(evidence.weights).map(|(kept, given)| kept < given).collect()
    }

    /// `scale` is the deviation at a typical row, and `correlation` that of neighbours.
    pub fn describe(&self, evidence: &Evidence, scale: f64, correlation: f64) -> Description {
        let Self { step, pile, is_misfit, .. } = *self;
        let (scale, variation) = (scale * evidence.unit.gain, self.variation.clone());
        Description { scale, variation, step, pile, correlation, misfit: is_misfit }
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
