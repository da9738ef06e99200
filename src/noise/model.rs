//! The model of one fit's noise, and the weights that it calls for.

use serde::Serialize;

use super::evidence::Evidence;
use super::variation::{Law, Variation};
use crate::cost::PseudoHuber;
use crate::linalg::product;

/// Losses narrower than this, in deviations, are after a median or a quantile.
const NARROW: f64 = 0.5;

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
    /// Whether outliers were looked for. If not, a loss has to resist them by itself.
    pub is_screened: bool,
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
    /// Whether a fit under `self` would be much the same as one under `before`, outliers apart.
    pub fn is_like(&self, before: &Self) -> bool {
        let is_settled = |(now, before): (&f64, &f64)| (0.7..1.4).contains(&(now / before));
        (self.gains.len(), self.is_unweighted(), self.is_tied())
            == (before.gains.len(), before.is_unweighted(), before.is_tied())
            && (before.gains.is_empty() || before.round > 0)
            && self.gains.iter().zip(&before.gains).all(is_settled)
            && is_settled((&self.scale, &before.scale))
    }

    pub(super) fn is_unweighted(&self) -> bool {
        self.is_misfit || self.is_skewed
    }

    pub(super) fn is_tied(&self) -> bool {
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
        let width = if self.is_screened && self.is_tied() && width > NARROW {
            f64::INFINITY
        } else {
            width
        };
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

    /// `scale` is the deviation of the fitted rows at a typical one, and `correlation` that of neighbours.
    pub fn describe(&self, evidence: &Evidence, scale: f64, correlation: f64) -> Description {
        let Self { step, pile, is_misfit, .. } = *self;
        let scale = if self.is_screened { scale } else { self.scale };
        let (scale, variation) = (scale * evidence.unit.gain, self.variation.clone());
        Description { scale, variation, step, pile, correlation, misfit: is_misfit }
    }
}
