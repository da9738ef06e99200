//! How the scale of the noise varies: its logarithm is a sum of terms, each in one source, which
//! is the fitted level or a predictor.

use fearless_simd::prelude::*;
use serde::{Deserialize, Serialize};

use crate::data::FARTHEST;
use crate::linalg::add_scaled;
use crate::simd::map;
use crate::simd::math::{exp, ln};
use crate::{Result, ensure, vectorized};

/// No scale is more than `exp` of this from the typical one, so that weights stay finite.
const MAX_LOG_SCALE: f64 = 40.0;

/// What is known of the noise before the fit.
#[derive(
    Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::EnumString, strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Law {
    /// Nothing: it has the terms that the data shows.
    Auto,
    Constant,
    /// The scale is in proportion to the level.
    Relative,
    /// The variance is in proportion to the level.
    Poisson,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Shape {
    /// The logarithm of the distance from `origin`, levelling off within `knee` and at `limit`.
    Power { origin: f64, knee: f64, limit: f64 },
    /// From 0 to 1 just above `at`.
    Step { at: f64 },
    /// From 0 at `low` to 1 at `high`.
    Ramp { low: f64, high: f64 },
}

impl Shape {
    pub fn of(self, values: &[f64]) -> Vec<f64> {
        match self {
            Self::Power { origin, knee, limit } => vectorized!(simd => map(
                simd,
                values,
                #[inline(always)]
                |values| {
                    let ratio = ((values - origin).abs().min(limit) * knee.recip()).min(FARTHEST);
                    ln(ratio.mul_add(ratio, 1.0)) * 0.5
                }
            )),
            Self::Step { at } => values.iter().map(|&value| f64::from(value > at)).collect(),
            Self::Ramp { low, high } => {
                let gain = (high - low).recip();
                values.iter().map(|value| (value.max(low).min(high) - low) * gain).collect()
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Term {
    /// 0 for the level, and then the predictors.
    pub source: usize,
    pub shape: Shape,
    pub gain: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variation {
    /// The law that the first term follows, or `Constant` if there is no such term.
    pub law: Law,
    pub terms: Vec<Term>,
    /// It makes the typical scale 1.
    pub offset: f64,
}

impl Variation {
    pub const NONE: Self = Self { law: Law::Constant, terms: Vec::new(), offset: 0.0 };

    /// One over the scale at each row of the `sources`. Empty if there are no terms.
    pub fn gains(&self, sources: &[&[f64]]) -> Vec<f64> {
        let mut logs = vec![-self.offset; if self.terms.is_empty() { 0 } else { sources[0].len() }];
        for term in &self.terms {
            add_scaled(&mut logs, -term.gain, &term.shape.of(sources[term.source]));
        }
        bounded_exp(&logs)
    }

    /// The scale at each row of some `sources` that may not be those of the fit.
    pub fn scales(&self, sources: &[&[f64]]) -> Result<Vec<f64>> {
        ensure!(
            sources.len() > self.terms.iter().map(|term| term.source).max().unwrap_or(0)
                && sources.iter().all(|source| source.len() == sources[0].len()),
            "x must have the columns that the fit was given, since the noise varies with them"
        );
        let mut scales = Vec::from_iter(self.gains(sources).iter().map(|gain| gain.recip()));
        scales.resize(sources[0].len(), 1.0);
        Ok(scales)
    }
}

pub fn bounded_exp(logs: &[f64]) -> Vec<f64> {
    vectorized!(simd => map(
        simd,
        logs,
        #[inline(always)]
        |logs| exp(logs.min(MAX_LOG_SCALE).max(-MAX_LOG_SCALE))
    ))
}
