//! The distribution of the regular responses at any row.

use super::calibration::Limits;
use super::networks::{Networks, SPARE_COLUMNS, mean, show_centre, show_disagreement, to_scales};
use super::piles::{Pile, upper_bound};
use super::shape::{Knots, Shape, carry};
use super::tuning::*;
use crate::data::{Features, Matrix, Warp};
use crate::linalg::Columns;
use crate::model::Network;
use crate::model::trees::{Asked, Forest};
use crate::simd::Buffer;
use crate::{Result, Runtime};

/// A loose row's standard response is its centre plus its scale times an error of its own shape.
#[derive(Clone, Debug)]
pub struct Model {
    pub features: Features,
    pub response: Warp,
    pub networks: Networks,
    /// Of the centre and of the log-scale.
    pub forests: [Forest; 2],
    /// The log-scale is held within the values that it took in training.
    pub log_scale_range: [f64; 2],
    pub shape: Shape,
    pub piles: Vec<Pile>,
    /// Of the errors of all loose rows together.
    pub limits: Limits,
}

/// The model at some rows.
pub struct Local<'a> {
    model: &'a Model,
    pub centre: Buffer,
    pub scale: Buffer,
    knots: Vec<Knots>,
    /// For each pile.
    pub chances: Vec<Vec<f64>>,
}

/// A standard value a little farther out on this `side`, for values up to this `size`. Tied responses
/// can sit right on a bound, and rounding must not put them outside.
pub fn guarded(bound: f64, side: f64, size: f64) -> f64 {
    bound + side * 1e-9 * (1.0 + size)
}

impl Model {
    fn all_forests(&self) -> impl Iterator<Item = &Forest> {
        self.forests
            .iter()
            .chain([&self.shape.forest])
            .chain(self.piles.iter().map(|pile| &pile.forest))
    }

    pub fn asked(&self) -> Asked {
        Asked::by(self.all_forests(), self.features.ranges.len())
    }

    pub fn nanos_per_row(&self) -> f64 {
        let networks = self.networks.centre.iter().chain(&self.networks.log_scale);
        networks
            .map(Network::nanos_per_row)
            .chain(self.all_forests().map(Forest::nanos_per_row))
            .sum()
    }

    pub fn at(
        &self,
        x: Matrix,
        rows: &[usize],
        asked: &Asked,
        runtime: &Runtime,
    ) -> Result<Local<'_>> {
        let Networks { centre, log_scale, disagreement, log_scale_range: [low, high] } =
            &self.networks;
        let evaluate = |networks: &[Network], table: &Columns| -> Result<Vec<Buffer>> {
            networks.iter().map(|network| network.outputs(table, runtime)).collect()
        };
        let mut table = self.features.table(x, rows, SPARE_COLUMNS, runtime)?;
        let mut answers = asked.at(x, rows);
        let chances = self
            .piles
            .iter()
            .map(|pile| pile.chances(&table, &answers, runtime))
            .collect::<Result<_>>()?;
        let centres = evaluate(centre, &table)?;
        let mut centre = mean(&centres);
        answers.set_centre(&centre);
        self.forests[0].add_to::<1>(&answers, &mut centre);
        answers.set_centre(&centre);
        show_centre(&mut table, &centre);
        show_disagreement(&mut table, &centres, *disagreement);
        let mut scale = mean(&evaluate(log_scale, &table)?);
        scale.iter_mut().for_each(|value| *value = value.max(*low).min(*high));
        self.forests[1].add_to::<1>(&answers, &mut scale);
        to_scales(&mut scale, self.log_scale_range);
        Ok(Local {
            model: self,
            centre,
            scale,
            knots: self.shape.knots(&answers, rows.len()),
            chances,
        })
    }
}

impl Local<'_> {
    /// The standard response of a loose row whose error, among those of all rows, is `pooled`.
    #[inline]
    fn standard(&self, at: usize, pooled: f64) -> f64 {
        let own = self
            .knots
            .get(at)
            .map_or(pooled, |knots| carry(pooled, &self.model.shape.pooled, knots));
        self.centre[at] + own * self.scale[at]
    }

    #[inline]
    fn loose_bound(&self, at: usize, limit: f64, side: f64) -> f64 {
        let bound = self.standard(at, limit);
        self.model.response.undo(guarded(bound, side, bound.abs()))
    }

    /// The value that a share `tail` of the rows passes on this `side`, which is 1 or -1.
    pub fn quantile(&self, at: usize, tail: f64, side: f64) -> f64 {
        let Model { piles, limits, .. } = self.model;
        let mut mirrored = [[0.0; 2]; MAX_PILES];
        for ((slot, pile), chances) in mirrored.iter_mut().zip(piles).zip(&self.chances) {
            *slot = [side * pile.value, chances[at]];
        }
        let loose = |tail: f64| side * self.loose_bound(at, limits.beyond(tail, side), side);
        side * upper_bound(tail, &mirrored[..piles.len()], &loose)
    }

    /// The lower bound, the prediction and the upper bound, for a coverage whose `limits` are given.
    /// The caller will hold them within a `range`.
    #[inline(always)]
    pub fn band(
        &self,
        at: usize,
        coverage: f64,
        [low, high]: [f64; 2],
        range: [f64; 2],
    ) -> [f64; 3] {
        if self.chances.is_empty() {
            let [lower, centre, upper] = [low, 0.0, high].map(|limit| self.standard(at, limit));
            let size = lower.abs().max(upper.abs());
            return [guarded(lower, -1.0, size), centre, guarded(upper, 1.0, size)]
                .map(|y| self.model.response.undo(y));
        }
        self.band_with_piles(at, (1.0 - coverage) / 2.0, range)
    }

    fn band_with_piles(&self, at: usize, tail: f64, range: [f64; 2]) -> [f64; 3] {
        let [lower, upper] = [(-1.0, range[1]), (1.0, range[0])].map(|(side, opposite)| {
            let resting = self.model.piles.iter().position(|pile| pile.value == opposite);
            let chance = resting.map_or(0.0, |pile| self.chances[pile][at]);
            self.quantile(
                at,
                tail + chance.min(SPENT_SHARE) * (chance - tail).clamp(0.0, tail),
                side,
            )
        });
        [lower.min(upper), self.quantile(at, 0.5, 1.0), upper.max(lower)]
    }

    /// A response's residual over its scale.
    #[inline(always)]
    pub fn error(&self, at: usize, y: f64) -> f64 {
        (self.model.response.of(y) - self.centre[at]) / self.scale[at]
    }

    pub fn is_within(&self, at: usize, y: f64, [low, high]: [f64; 2]) -> bool {
        self.loose_bound(at, low, -1.0) <= y && y <= self.loose_bound(at, high, 1.0)
    }
}
