//! The inputs, networks and trees of a saved band. Never change these structs.

use serde::{Deserialize, Serialize};

use crate::data::{self, Affine, Reading};
use crate::model::blocks::Mlp;
use crate::model::trees::{self, Forest, MAX_DEPTH, Question};
use crate::{Result, ensure, model};

/// The levels that one split may span.
const LEVEL_SPAN: u32 = 256;

#[derive(Serialize, Deserialize)]
pub struct Inputs {
    ranges: Vec<[f64; 2]>,
    inputs: Vec<Input>,
}

#[derive(Serialize, Deserialize)]
struct Input {
    feature: usize,
    takes: Takes,
    warp: Warp,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Takes {
    Value,
    Missing,
    Level(u32),
}

#[derive(Serialize, Deserialize)]
pub struct Warp {
    inner: Unit,
    reach: f64,
    outer: Unit,
}

#[derive(Serialize, Deserialize)]
pub struct Unit {
    origin: f64,
    size: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Network {
    hidden: usize,
    inputs: Vec<usize>,
    linear: Vec<usize>,
    params: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
pub struct Tree {
    splits: Vec<Split>,
    leaves: Vec<f32>,
}

/// Each has its column first.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Split {
    Above(usize, f64),
    AboveOrMissing(usize, f64),
    Among(usize, Vec<u32>),
}

/// Whether no sum of these weights times standard inputs can overflow.
pub fn are_moderate(weights: &[f64]) -> bool {
    weights.iter().all(|weight| weight.abs() < 1e100)
}

impl From<Affine> for Unit {
    fn from(unit: Affine) -> Self {
        Self { origin: unit.shift, size: unit.gain }
    }
}

impl Unit {
    pub fn read(self) -> Result<Affine> {
        let unit = Affine { gain: self.size, shift: self.origin };
        ensure!(unit.is_unit(), "a unit is not positive");
        Ok(unit)
    }
}

impl From<data::Warp> for Warp {
    fn from(data::Warp { inner, reach, outer }: data::Warp) -> Self {
        Self { inner: inner.into(), reach, outer: outer.into() }
    }
}

impl Warp {
    pub fn read(self) -> Result<data::Warp> {
        ensure!(self.reach >= 0.0, "a reach is negative");
        Ok(data::Warp { inner: self.inner.read()?, reach: self.reach, outer: self.outer.read()? })
    }
}

impl From<&data::Features> for Inputs {
    fn from(features: &data::Features) -> Self {
        let input = |&data::Feature { column, reading, warp }: &data::Feature| {
            let takes = match reading {
                Reading::Value => Takes::Value,
                Reading::Missing => Takes::Missing,
                Reading::Level(level) => Takes::Level(level),
            };
            Input { feature: column, takes, warp: warp.into() }
        };
        Self {
            ranges: features.ranges.clone(),
            inputs: features.inputs.iter().map(input).collect(),
        }
    }
}

impl Inputs {
    pub fn read(self) -> Result<data::Features> {
        let Self { ranges, inputs } = self;
        ensure!(ranges.iter().all(|[low, high]| low <= high), "a feature's range is reversed");
        let read = |Input { feature, takes, warp }| {
            ensure!(feature < ranges.len(), "an input has an unknown feature");
            let reading = match takes {
                Takes::Value => Reading::Value,
                Takes::Missing => Reading::Missing,
                Takes::Level(level) => Reading::Level(level),
            };
            Ok(data::Feature { column: feature, reading, warp: warp.read()? })
        };
        Ok(data::Features { inputs: inputs.into_iter().map(read).collect::<Result<_>>()?, ranges })
    }
}

pub fn checked(network: model::Network, columns: usize) -> Result<model::Network> {
    let model::Network { mlp, inputs, linear, params } = &network;
    ensure!(
        inputs.iter().chain(linear).all(|&column| column < columns)
            && are_moderate(params)
            && mlp.hidden < params.len()
            && params.len() == mlp.output_layer(inputs.len()) + mlp.hidden + 1 + linear.len(),
        "a network's weights do not match its size and inputs"
    );
    Ok(network)
}

impl From<&model::Network> for Network {
    fn from(network: &model::Network) -> Self {
        let model::Network { mlp, inputs, linear, params } = network.clone();
        Self { hidden: mlp.hidden, inputs, linear, params }
    }
}

impl Network {
    pub fn read(self, columns: usize) -> Result<model::Network> {
        let Self { hidden, inputs, linear, params } = self;
        checked(model::Network { mlp: Mlp::tanh(hidden), inputs, linear, params }, columns)
    }
}

pub fn write_forest(forest: &Forest) -> Vec<Tree> {
    let split = |(column, question): &(usize, Question)| match question.clone() {
        Question::Above { threshold, or_missing: false } => Split::Above(*column, threshold),
        Question::Above { threshold, or_missing: true } => {
            Split::AboveOrMissing(*column, threshold)
        }
        Question::Among(levels) => Split::Among(*column, levels),
    };
    let tree = |tree: &trees::Tree| Tree {
        splits: tree.splits.iter().map(split).collect(),
        leaves: tree.leaves.clone(),
    };
    forest.0.iter().map(tree).collect()
}

/// For a table of this `width`, with so many `outputs`.
pub fn read_forest(saved: Vec<Tree>, width: usize, outputs: usize) -> Result<Forest> {
    let split = |split| match split {
        Split::Above(column, threshold) => {
            (column, Question::Above { threshold, or_missing: false })
        }
        Split::AboveOrMissing(column, threshold) => {
            (column, Question::Above { threshold, or_missing: true })
        }
        Split::Among(column, levels) => (column, Question::Among(levels)),
    };
    let is_sound = |(column, question): &(usize, Question)| match question {
        Question::Among(levels)
            if !levels.is_sorted()
                || levels.iter().any(|level| level - levels[0] >= LEVEL_SPAN) =>
        {
            false
        }
        _ => *column <= width,
    };
    let tree = |Tree { splits, leaves }| {
        let splits = Vec::from_iter(splits.into_iter().map(split));
        ensure!(
            splits.len() <= MAX_DEPTH
                && splits.iter().all(is_sound)
                && leaves.len() == outputs << splits.len()
                && leaves.iter().all(|leaf| leaf.is_finite()),
            "a tree's leaves do not match its splits, or those the features"
        );
        Ok(trees::Tree { splits, leaves })
    };
    saved.into_iter().map(tree).collect::<Result<_>>().map(Forest)
}
