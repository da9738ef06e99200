//! A fitted band in a model file, at format version 2. Never change these structs.

use serde::{Deserialize, Serialize};

use crate::data::{self, Affine};
use crate::fit::band::{self, CoverageBand, LOG_SCALES, SPARE_COLUMNS};
use crate::model::blocks::Mlp;
use crate::noise::outliers::within;
use crate::published::hu;
use crate::{Error, Result, ensure, model};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Band {
    Coverage(Coverage),
    Envelope(Envelope),
}

#[derive(Serialize, Deserialize)]
pub struct Coverage {
    inputs: Inputs,
    unit: Unit,
    networks: Networks,
    log_scale_range: [f64; 2],
    fences: [f64; 2],
    tolerance: f64,
    coverage: f64,
    limits: Option<[f64; 2]>,
    regular_rows: usize,
    ladder: Vec<[f64; 3]>,
}

#[derive(Serialize, Deserialize)]
struct Networks {
    centre: Vec<Network>,
    log_scale: Vec<Network>,
    disagreement: f64,
}

#[derive(Serialize, Deserialize)]
struct Network {
    hidden: usize,
    inputs: Vec<usize>,
    linear: Vec<usize>,
    params: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
pub struct Envelope {
    inputs: Inputs,
    unit: Unit,
    hidden: usize,
    bounds: [Bound; 2],
}

#[derive(Serialize, Deserialize)]
struct Bound {
    weights: Vec<f64>,
    range: [f64; 2],
}

#[derive(Serialize, Deserialize)]
struct Inputs {
    ranges: Vec<[f64; 2]>,
    inputs: Vec<Input>,
}

#[derive(Serialize, Deserialize)]
struct Input {
    feature: usize,
    inner: Unit,
    reach: f64,
    outer: Unit,
}

#[derive(Serialize, Deserialize)]
struct Unit {
    origin: f64,
    size: f64,
}

impl From<Affine> for Unit {
    fn from(unit: Affine) -> Self {
        Self { origin: unit.shift, size: unit.gain }
    }
}

impl Unit {
    fn read(self) -> Result<Affine> {
        let unit = Affine { gain: self.size, shift: self.origin };
        ensure!(unit.is_unit(), "a unit is not positive");
        Ok(unit)
    }
}

impl From<&data::Features> for Inputs {
    fn from(features: &data::Features) -> Self {
        let input = |&data::Feature { column, inner, reach, outer }: &data::Feature| Input {
            feature: column,
            inner: inner.into(),
            reach,
            outer: outer.into(),
        };
        Self {
            ranges: features.ranges.clone(),
            inputs: features.inputs.iter().map(input).collect(),
        }
    }
}

impl Inputs {
    fn read(self) -> Result<data::Features> {
        let Self { ranges, inputs } = self;
        ensure!(ranges.iter().all(|[low, high]| low <= high), "a feature's range is reversed");
        let read = |Input { feature, inner, reach, outer }| {
            ensure!(
                feature < ranges.len() && reach >= 0.0,
                "an input has an unknown feature or reach"
            );
            Ok(data::Feature { column: feature, inner: inner.read()?, reach, outer: outer.read()? })
        };
        Ok(data::Features { inputs: inputs.into_iter().map(read).collect::<Result<_>>()?, ranges })
    }
}

/// Whether no sum of these weights times standard inputs can overflow.
fn are_moderate(weights: &[f64]) -> bool {
    weights.iter().all(|weight| weight.abs() < 1e100)
}

fn checked(network: model::Network, columns: usize) -> Result<model::Network> {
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

impl From<&CoverageBand> for Band {
    fn from(band: &CoverageBand) -> Self {
        let network = |network: &model::Network| {
            let model::Network { mlp, inputs, linear, params } = network.clone();
            Network { hidden: mlp.hidden, inputs, linear, params }
        };
        let band::Networks { centre, log_scale, disagreement } = &band.networks;
        let [centre, log_scale] =
            [centre, log_scale].map(|each| each.iter().map(network).collect());
        Self::Coverage(Coverage {
            inputs: (&band.features).into(),
            unit: band.unit.into(),
            networks: Networks { centre, log_scale, disagreement: *disagreement },
            log_scale_range: band.log_scale_range,
            fences: band.fences,
            tolerance: band.tolerance,
            coverage: band.coverage,
            limits: band.limits,
            regular_rows: band.regular_rows,
            ladder: band.ladder.clone(),
        })
    }
}

impl TryFrom<Coverage> for CoverageBand {
    type Error = Error;

    fn try_from(saved: Coverage) -> Result<Self> {
        let Coverage { log_scale_range, fences, tolerance, coverage, limits, regular_rows, .. } =
            saved;
        let (features, Networks { centre, log_scale, disagreement }) =
            (saved.inputs.read()?, saved.networks);
        ensure!(!centre.is_empty() && !log_scale.is_empty(), "a network is missing");
        ensure!(disagreement > 0.0, "the networks' disagreement is not positive");
        let pairs = [fences, limits.unwrap_or_default(), log_scale_range];
        ensure!(
            pairs.iter().all(|pair| pair[0] <= pair[1] && are_moderate(pair))
                && saved.ladder.iter().all(|rung| rung[1] <= rung[2] && are_moderate(rung))
                && saved.ladder.is_sorted_by_key(|rung| rung[0])
                && 0.0 < coverage
                && coverage < 1.0
                && log_scale_range.iter().all(|&value| within(LOG_SCALES, value)),
            "the coverage or a pair of limits is out of range"
        );
        let read = |Network { hidden, inputs, linear, params }| {
            let network = model::Network { mlp: Mlp::tanh(hidden), inputs, linear, params };
            checked(network, features.count() + SPARE_COLUMNS)
        };
        let [centre, log_scale] =
            [centre, log_scale].map(|each| each.into_iter().map(read).collect::<Result<_>>());
        let networks = band::Networks { centre: centre?, log_scale: log_scale?, disagreement };
        let unit = saved.unit.read()?;
        Ok(Self {
            features,
            unit,
            networks,
            log_scale_range,
            fences,
            tolerance,
            coverage,
            limits,
            regular_rows,
            ladder: saved.ladder,
        })
    }
}

impl From<&hu::Envelope> for Band {
    fn from(band: &hu::Envelope) -> Self {
        let bound =
            |bound: &hu::Bound| Bound { weights: bound.network.params.clone(), range: bound.range };
        Self::Envelope(Envelope {
            inputs: (&band.features).into(),
            unit: band.unit.into(),
            hidden: band.bounds[0].network.mlp.hidden,
            bounds: band.bounds.each_ref().map(bound),
        })
    }
}

impl TryFrom<Envelope> for hu::Envelope {
    type Error = Error;

    fn try_from(saved: Envelope) -> Result<Self> {
        let features = saved.inputs.read()?;
        let [below, above] = saved.bounds.map(|Bound { weights, range }| {
            ensure!(are_moderate(&range), "a network's range is too wide");
            let bound = hu::Bound::new(saved.hidden, features.count(), weights, range);
            Ok(hu::Bound { network: checked(bound.network, features.count())?, range })
        });
        Ok(Self { bounds: [below?, above?], unit: saved.unit.read()?, features })
    }
}
