//! A band that keeps its order along some features. Trees that cannot break the order learn the
//! quantiles of the free model, and are then calibrated on the rows themselves.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::SplitMix64;

use super::calibration::Limits;
use super::inputs::bin_columns;
use super::model::{Model, guarded};
use super::rows::{Rows, Table};
use super::shape::{KNOTS, Knots, SHARES, Shape, carry, put_in_order};
use super::tuning::*;
use crate::data::{MAX_BINS, Matrix, Warp, quantile, sorted};
use crate::model::kernel::Generator;
use crate::model::trees::{Answers, Asked};
use crate::solve::{Boosting, Folds, Objective, boost};
use crate::{Result, Runtime};

/// Its knots are standard responses.
#[derive(Clone, Debug)]
pub struct Monotone {
    pub shape: Shape,
    pub limits: Limits,
}

/// The squared distances from some knots, each row over its own spread.
struct Imitation {
    targets: Vec<Knots>,
    weights: Vec<f64>,
    /// The typical spread.
    unit: f64,
}

impl Objective<{ KNOTS + 1 }> for Imitation {
    fn pulls(&self, outputs: &[f64], pulls: &mut [[f32; KNOTS + 1]]) {
        let rows = outputs.as_chunks::<KNOTS>().0.iter().zip(&self.targets).zip(&self.weights);
        for (pull, ((knots, targets), &weight)) in pulls.iter_mut().zip(rows) {
            (0..KNOTS).for_each(|k| pull[k] = (weight * (targets[k] - knots[k])) as f32);
            pull[KNOTS] = weight as f32;
        }
    }

    fn loss(&self, outputs: &[f64]) -> f64 {
        let misses = outputs.iter().zip(self.targets.as_flattened()).map(|(a, b)| (a - b).powi(2));
        let sum: f64 = misses.enumerate().map(|(at, miss)| self.weights[at / KNOTS] * miss).sum();
        sum / (2.0 * KNOTS as f64 * self.unit * self.unit)
    }
}

/// Rows that each take most values from one of `rows` and the rest from others, as the values, the
/// starts and the columns of a sparse matrix. Trees need far more rows than networks do. Even
/// ones are made from even `rows` and odd ones from odd, so that each half can be held out.
fn crossed(x: Matrix, rows: &[usize], rng: &mut Generator) -> (Vec<f64>, Vec<usize>, Vec<u32>) {
    let (mut cells, mut starts) = (Vec::new(), vec![0]);
    for made in 0..IMITATED_ROWS.min(MAX_VALUES / 16 / x.stored_width()).max(2) {
        let parents = [(); PARENTS].map(|()| {
            rows[(2 * rng.random_range(0..rows.len().div_ceil(2)) + made % 2) % rows.len()]
        });
        let salt = rng.random::<u64>();
        let parent = |column: usize| {
            let draw = SplitMix64::seed_from_u64(salt.wrapping_add(column as u64))
                .random_range(0..2 * PARENTS);
            if draw < PARENTS { draw } else { 0 }
        };
        let start = cells.len();
        for (which, row) in parents.into_iter().enumerate() {
            cells.extend(
                x.cells(row).filter(|&(column, value)| value != 0.0 && parent(column) == which),
            );
        }
        cells[start..].sort_by_key(|cell| cell.0);
        starts.push(cells.len());
    }
    (
        cells.iter().map(|cell| cell.1).collect(),
        starts,
        cells.iter().map(|cell| cell.0 as u32).collect(),
    )
}

impl Monotone {
    /// The `regular` rows have standard responses, as far from the model's centre as new ones would be.
    pub fn fit(
        model: &Model,
        table: Table,
        regular: &Rows,
        signs: &[i8],
        rng: &mut Generator,
        runtime: &Runtime,
    ) -> Result<Self> {
        let (values, starts, columns) = crossed(table.x, &regular.places, rng);
        let (x, asked) =
            (Matrix::sparse(&values, &starts, &columns, table.x.width)?, model.asked());
        let targets = model.features.map_rows(
            x,
            model.nanos_per_row(),
            runtime,
            |rows, targets: &mut [Knots]| {
                let local = model.at(x, rows, &asked, runtime)?;
                for (at, knots) in targets.iter_mut().enumerate() {
                    *knots =
                        SHARES.map(|share| model.response.of(local.quantile(at, 1.0 - share, 1.0)));
                }
                Ok(())
            },
        )?;
        let spread = |knots: &Knots| (knots[KNOTS - 2] - knots[1]) / 3.0;
        let unit = quantile(&sorted(targets.iter().map(spread)), 0.75).max(1e-3);
        let weights = targets.iter().map(|knots| unit / spread(knots).max(unit / 4.0)).collect();
        let mut pooled = std::array::from_fn(|k| {
            targets.iter().map(|knots| knots[k]).sum::<f64>() / targets.len() as f64
        });
        put_in_order(std::slice::from_mut(&mut pooled));
        let all = Vec::from_iter(0..x.count());
        let binned = bin_columns(&x.by_column(&all), table.levels, MAX_BINS, runtime)?;
        let (forest, _) = boost(
            &Vec::from_iter(&binned),
            &Imitation { targets, weights, unit },
            vec![pooled; all.len()].as_flattened_mut(),
            &Folds { of_row: all.iter().map(|row| (row % 2) as u8).collect(), count: 2 },
            Boosting { signs, least_gain: IMITATION.least_gain * all.len() as f64, ..IMITATION },
            rng.random(),
            runtime,
        )?;

        let (asked, mut errors) =
            (Asked::by([&forest].into_iter(), x.width), vec![0.0; regular.len()]);
        for half in 0..2 {
            let unseen = Shape { pooled, forest: forest.member(half, 2) };
            for rows in Vec::from_iter((half..regular.len()).step_by(2)).chunks(CHUNK) {
                runtime.check()?;
                let places = Vec::from_iter(rows.iter().map(|&row| regular.places[row]));
                let knots = unseen.knots(&asked.at(table.x, &places), rows.len());
                for (at, &row) in rows.iter().enumerate() {
                    errors[row] = carry(regular.y[row], knots.get(at).unwrap_or(&pooled), &pooled)
                        - pooled[KNOTS / 2];
                }
            }
        }
        let shape = Shape { pooled, forest };
        let Limits { coverage, rows, .. } = model.limits;
        Ok(Self {
            limits: Limits::of(&errors, &regular.weights, rows as f64, 0.0, coverage, false),
            shape,
        })
    }

    pub fn asked(&self, width: usize) -> Asked {
        Asked::by([&self.shape.forest].into_iter(), width)
    }

    pub fn predict(
        &self,
        answers: &Answers,
        response: Warp,
        [low, high]: [f64; 2],
        results: &mut [[f64; 3]],
    ) {
        let (pooled, knots) = (&self.shape.pooled, self.shape.knots(answers, results.len()));
        for (at, slot) in results.iter_mut().enumerate() {
            *slot = [(low, -1.0), (0.0, 0.0), (high, 1.0)].map(|(limit, side)| {
                let bound =
                    carry(pooled[KNOTS / 2] + limit, pooled, knots.get(at).unwrap_or(pooled));
                response.undo(guarded(bound, side, bound.abs()))
            });
        }
    }
}
