//! A fitted band in a model file, at format version 3. Never change these structs.

mod parts;

use parts::{Inputs, Network, Tree, Unit, Warp, are_moderate, checked, read_forest, write_forest};
use serde::{Deserialize, Serialize};

use crate::fit::band::{self, CoverageBand, KNOTS, LOG_SCALES, MAX_PILES, SPARE_COLUMNS};
use crate::noise::outliers::within;
use crate::published::hu;
use crate::{Error, Result, ensure};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Band {
    Coverage(Box<Coverage>),
    Envelope(Box<Envelope>),
}

#[derive(Serialize, Deserialize)]
pub struct Coverage {
    inputs: Inputs,
    stand_ins: Vec<Vec<f64>>,
    response: Warp,
    networks: Networks,
    centre_trees: Vec<Tree>,
    log_scale_trees: Vec<Tree>,
    log_scale_range: [f64; 2],
    shape: Shape,
    piles: Vec<Pile>,
    calibration: Calibration,
    monotone: Option<Monotone>,
    fences: Option<[f64; 2]>,
    set_points: Vec<[f64; 2]>,
    tolerance: f64,
    y_range: [f64; 2],
    bounds_range: [f64; 2],
}

#[derive(Serialize, Deserialize)]
struct Networks {
    centre: Vec<Network>,
    log_scale: Vec<Network>,
    disagreement: f64,
    log_scale_range: [f64; 2],
}

#[derive(Serialize, Deserialize)]
struct Shape {
    knots: [f64; KNOTS],
    trees: Vec<Tree>,
}

#[derive(Serialize, Deserialize)]
struct Pile {
    value: f64,
    network: Network,
    trees: Vec<Tree>,
}

#[derive(Serialize, Deserialize)]
struct Calibration {
    coverage: f64,
    limits: Option<[f64; 2]>,
    regular_rows: usize,
    ladder: Vec<[f64; 3]>,
}

#[derive(Serialize, Deserialize)]
struct Monotone {
    shape: Shape,
    calibration: Calibration,
}

#[derive(Serialize, Deserialize)]
pub struct Envelope {
    inputs: Inputs,
    unit: Unit,
    trend: Network,
    hidden: usize,
    bounds: [Bound; 2],
}

#[derive(Serialize, Deserialize)]
struct Bound {
    weights: Vec<f64>,
    range: [f64; 2],
}

impl From<&band::Shape> for Shape {
    fn from(shape: &band::Shape) -> Self {
        Self { knots: shape.pooled, trees: write_forest(&shape.forest) }
    }
}

impl Shape {
    fn read(self, width: usize) -> Result<band::Shape> {
        ensure!(self.knots.is_sorted() && are_moderate(&self.knots), "the knots are out of order");
        Ok(band::Shape { pooled: self.knots, forest: read_forest(self.trees, width, KNOTS)? })
    }
}

impl From<&band::Limits> for Calibration {
    fn from(limits: &band::Limits) -> Self {
        let band::Limits { coverage, own, rows, ladder } = limits.clone();
        Self { coverage, limits: own, regular_rows: rows, ladder }
    }
}

fn is_interval(pair: &[f64]) -> bool {
    pair[0] <= pair[1] && are_moderate(pair)
}

impl Calibration {
    fn read(self) -> Result<band::Limits> {
        let Self { coverage, limits, regular_rows, ladder } = self;
        ensure!(
            is_interval(&limits.unwrap_or_default())
                && ladder.iter().all(|rung| is_interval(&rung[1..]))
                && ladder.is_sorted_by_key(|rung| rung[0])
                && 0.0 < coverage
                && coverage < 1.0,
            "the coverage or a pair of limits is out of range"
        );
        Ok(band::Limits { coverage, own: limits, rows: regular_rows, ladder })
    }
}

impl From<&CoverageBand> for Band {
    fn from(band: &CoverageBand) -> Self {
        let model = &band.model;
        let band::Networks { centre, log_scale, disagreement, log_scale_range } = &model.networks;
        let [centre, log_scale] =
            [centre, log_scale].map(|each| each.iter().map(Network::from).collect());
        let pile = |band::Pile { value, network, forest }: &band::Pile| Pile {
            value: *value,
            network: network.into(),
            trees: write_forest(forest),
        };
        let monotone = |band::Monotone { shape, limits }: &band::Monotone| Monotone {
            shape: shape.into(),
            calibration: limits.into(),
        };
        Self::Coverage(Box::new(Coverage {
            inputs: (&model.features).into(),
            stand_ins: band.stand_ins.clone(),
            response: model.response.into(),
            networks: Networks {
                centre,
                log_scale,
                disagreement: *disagreement,
                log_scale_range: *log_scale_range,
            },
            centre_trees: write_forest(&model.forests[0]),
            log_scale_trees: write_forest(&model.forests[1]),
            log_scale_range: model.log_scale_range,
            shape: (&model.shape).into(),
            piles: model.piles.iter().map(pile).collect(),
            calibration: (&model.limits).into(),
            monotone: band.monotone.as_ref().map(monotone),
            fences: band.fences,
            set_points: band.set_points.clone(),
            tolerance: band.tolerance,
            y_range: band.y_range,
            bounds_range: band.bounds_range,
        }))
    }
}

impl TryFrom<Coverage> for CoverageBand {
    type Error = Error;

    fn try_from(saved: Coverage) -> Result<Self> {
        let Coverage {
            stand_ins, log_scale_range, fences, tolerance, y_range, bounds_range, ..
        } = saved;
        let Networks { centre, log_scale, disagreement, log_scale_range: network_range } =
            saved.networks;
        let features = saved.inputs.read()?;
        let (width, columns) = (features.ranges.len(), features.count() + SPARE_COLUMNS);
        ensure!(!centre.is_empty() && !log_scale.is_empty(), "a network is missing");
        ensure!(disagreement > 0.0, "the networks' disagreement is not positive");
        ensure!(
            stand_ins.len() == width && saved.piles.len() <= MAX_PILES,
            "there are too many or too few stand-ins or piles"
        );
        ensure!(
            [fences.unwrap_or_default(), log_scale_range, network_range]
                .iter()
                .all(|pair| is_interval(pair))
                && [y_range, bounds_range].iter().all(|range| range[0] <= range[1])
                && log_scale_range.iter().all(|&value| within(LOG_SCALES, value)),
            "a pair of limits is out of range"
        );
        let [centre, log_scale] = [centre, log_scale].map(|each| {
            each.into_iter().map(|network| network.read(columns)).collect::<Result<_>>()
        });
        let pile = |Pile { value, network, trees }| {
            Ok(band::Pile {
                value,
                network: network.read(columns)?,
                forest: read_forest(trees, width, 1)?,
            })
        };
        let monotone = |Monotone { shape, calibration }| {
            Ok::<_, Error>(band::Monotone {
                shape: shape.read(width)?,
                limits: calibration.read()?,
            })
        };
        let model = band::Model {
            features,
            response: saved.response.read()?,
            networks: band::Networks {
                centre: centre?,
                log_scale: log_scale?,
                disagreement,
                log_scale_range: network_range,
            },
            forests: [
                read_forest(saved.centre_trees, width, 1)?,
                read_forest(saved.log_scale_trees, width, 1)?,
            ],
            log_scale_range,
            shape: saved.shape.read(width)?,
            piles: saved.piles.into_iter().map(pile).collect::<Result<_>>()?,
            limits: saved.calibration.read()?,
        };
        let monotone = saved.monotone.map(monotone).transpose()?;
        Ok(Self {
            model,
            monotone,
            fences,
            set_points: saved.set_points,
            tolerance,
            y_range,
            bounds_range,
            stand_ins,
        })
    }
}

impl From<&hu::Envelope> for Band {
    fn from(band: &hu::Envelope) -> Self {
        let bound =
            |bound: &hu::Bound| Bound { weights: bound.network.params.clone(), range: bound.range };
        Self::Envelope(Box::new(Envelope {
            inputs: (&band.features).into(),
            unit: band.unit.into(),
            trend: (&band.trend).into(),
            hidden: band.bounds[0].network.mlp.hidden,
            bounds: band.bounds.each_ref().map(bound),
        }))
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
        let trend = saved.trend.read(features.count())?;
        Ok(Self { bounds: [below?, above?], unit: saved.unit.read()?, trend, features })
    }
}
