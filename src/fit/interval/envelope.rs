//! The envelope of Hu (2014): two networks, each evolved along with one outlier bit a row.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::Generator;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};

use super::fitness::{Fitness, nanos_per_string};
use super::table::{BLOCK, Table, UNROLL, range};
use super::units::{Inputs, Rows, SAMPLE, Unit, quantile, sorted};
use crate::model::map::{Map, Points, in_every_lane};
use crate::model::mlp::{Activation, Mlp};
use crate::search::{Batch, GaSettings, Stop, minimize_bits};
use crate::simd::{Buffer, LANES, store};
use crate::{Result, Runtime, ensure, vectorized};

const MAX_WEIGHTS: usize = 20_000;
const GENERATIONS: usize = 3000;
/// A shorter run than this says nothing of where it is heading.
const SHORTEST_RUN: usize = 100;
const MUTATION: f64 = 0.01;
/// By default no more bits of a string flip than this, or outlier bits would be lost as fast as
/// they are found.
const MOST_FLIPS: f64 = 7.0;
/// The standard deviation of an input, at which weights within ±5 give smooth curves.
const INPUT_SPREAD: f64 = 0.75;
/// The unit of y, in half interquartile ranges. It sets the balance of cost and reward.
const RESPONSE_UNIT: f64 = 7.0;

/// The inputs of Hu's Algorithm 1.
#[derive(Clone, Copy, Debug)]
pub struct EnvelopeSettings {
    pub hidden: usize,
    /// The weight of a row inside the bound.
    pub omega: f64,
    /// The weight of a row beyond the bound whose outlier bit is set. Other rows weigh one.
    pub epsilon: f64,
    pub cost_weight: f64,
    pub reward_weight: f64,
    /// Short runs that share half of the generations, and whose winners start the last run.
    pub restarts: usize,
    pub search: GaSettings,
}

impl EnvelopeSettings {
    pub(super) fn mlp(&self) -> Mlp {
        mlp(self.hidden)
    }
}

fn mlp(hidden: usize) -> Mlp {
    Mlp { hidden, activation: Activation::Sigmoid, output: Activation::Sigmoid }
}

/// An upper bound: a network whose output is stretched over `range`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Bound {
    pub weights: Vec<f64>,
    pub range: [f64; 2],
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Envelope {
    pub(super) inputs: Inputs,
    unit: Unit,
    hidden: usize,
    /// The upper bounds of `-y` and of `y`.
    bounds: [Bound; 2],
}

impl Envelope {
    pub fn fit(
        x: Rows,
        y: &[f64],
        settings: &EnvelopeSettings,
        seed: u64,
        runtime: &Runtime,
    ) -> Result<Self> {
        super::check_training_data(x, y)?;
        let hidden = settings.hidden;
        ensure!(
            hidden.saturating_mul(x.width + 2) < MAX_WEIGHTS,
            "a network of {hidden} hidden nodes on {} features passes the limit of {MAX_WEIGHTS} \
             weights; lower hidden",
            x.width
        );
        let mut rng = Generator::seed_from_u64(seed);
        let sample = rand::seq::index::sample(&mut rng, y.len(), SAMPLE.min(y.len())).into_vec();
        let inputs = Inputs::of(x, &sample, false, runtime)?.with_spread(INPUT_SPREAD);
        let table = inputs.table(x, y.len(), |row| row, 0, runtime)?;
        let responses = sorted(sample.iter().map(|&row| y[row]));
        let mut unit = Unit::of_response(&responses);
        unit.size = (RESPONSE_UNIT * unit.size).min(f64::MAX);
        // A wild value must not stretch the range until the networks cannot resolve the rest.
        let [low, high] = [0.1, 0.9].map(|share| unit.standard(quantile(&responses, share)));
        let reach = (high - low) / 2.0;
        let [least, most] = range(y).map(|end| unit.standard(end).clamp(low - reach, high + reach));

        let generations = settings.search.generations.unwrap_or(GENERATIONS);
        let done = AtomicUsize::new(0);
        let report = || {
            runtime
                .report(done.fetch_add(1, Ordering::Relaxed) as f64 / (2 * generations + 1) as f64)
        };
        let seeds: [u64; 2] = rng.random();
        let sides = [(-1.0, [-most, -least]), (1.0, [least, most])];
        // The bounds run side by side, unless one generation is work for more than two threads.
        let nanos = settings.search.population as f64 * nanos_per_string(&table, settings);
        let side_by_side = runtime.threads_for(nanos) <= 2;
        let nanos = if side_by_side { nanos * generations as f64 } else { 0.0 };
        let bounds = runtime.map(nanos, sides.len(), |side| {
            let (sign, range) = sides[side];
            let y: Vec<f64> = y.iter().map(|&y| sign * unit.standard(y)).collect();
            let fitness = Fitness::new(&table, &y, range, settings, runtime)?;
            evolve(&fitness, settings, seeds[side], &report, runtime)
        })?;
        let bounds = bounds.try_into().expect("two bounds");
        Ok(Self { inputs, unit, hidden, bounds })
    }

    /// Calls `result(row, [lower, upper])` for every row.
    fn map_rows<T: Clone + Default + Send>(
        &self,
        x: Rows,
        runtime: &Runtime,
        result: impl Fn(usize, [f64; 2]) -> T + Sync,
    ) -> Result<Vec<T>> {
        let nanos = self.bounds[0].weights.len() as f64;
        self.inputs.map_rows(x, 0, nanos, runtime, |table, first, results| {
            let [below, above] = (self.bounds.each_ref())
                .map(|bound| vectorized!(simd => evaluate(simd, mlp(self.hidden), bound, &table)));
            for (row, slot) in results.iter_mut().enumerate() {
                // Nothing keeps two independent networks from crossing.
                let (a, b) = (self.unit.original(-below[row]), self.unit.original(above[row]));
                *slot = result(first + row, [a.min(b), a.max(b)]);
            }
        })
    }

    pub fn predict(&self, x: Rows, runtime: &Runtime) -> Result<Vec<[f64; 3]>> {
        self.map_rows(x, runtime, |_, [lower, upper]| [lower, lower.midpoint(upper), upper])
    }

    pub fn outliers(&self, x: Rows, y: &[f64], runtime: &Runtime) -> Result<Vec<bool>> {
        self.map_rows(x, runtime, |row, [lower, upper]| y[row] < lower || y[row] > upper)
    }

    pub fn validate(&self) -> Result<()> {
        self.inputs.validate()?;
        ensure!(self.unit.is_valid(), "the unit of y is not positive");
        for Bound { weights, range } in &self.bounds {
            ensure!(
                self.hidden < weights.len()
                    && weights.len() == mlp(self.hidden).n_params(self.inputs.count())
                    && super::are_moderate(weights)
                    && super::are_moderate(range),
                "a network's weights do not match its size and inputs"
            );
        }
        Ok(())
    }
}

/// The best bound that the GA finds. It calls `report` once a generation.
fn evolve(
    fitness: &Fitness,
    settings: &EnvelopeSettings,
    seed: u64,
    report: &dyn Fn(),
    runtime: &Runtime,
) -> Result<Bound> {
    let mut search = settings.search;
    search.mutation.get_or_insert(MUTATION.min(MOST_FLIPS / fitness.layout.bits() as f64));
    let mut objective = |batch: Batch<u64>, scores: &mut [f64]| {
        report();
        fitness.score(batch, scores)
    };
    let mut rng = Generator::seed_from_u64(seed);
    let mut run = |generations, starts: &[u64]| {
        let (search, stop) =
            (GaSettings { generations: Some(generations), ..search }, Stop::default());
        minimize_bits(&search, &fitness.layout, starts, stop, rng.random(), &mut objective, runtime)
    };
    let generations = search.generations.unwrap_or(GENERATIONS);
    let restarts = settings.restarts.min(search.population).min(generations / (2 * SHORTEST_RUN));
    let each = generations / (2 * restarts).max(1);
    let mut winners = Vec::new();
    for _ in 0..restarts {
        winners.extend(run(each, &[])?.x);
    }
    Ok(fitness.decode(&run(generations - restarts * each, &winners)?.x))
}

#[simd]
fn evaluate<S: Simd>(simd: S, mlp: Mlp, bound: &Bound, table: &Table) -> Buffer {
    let starts: Vec<usize> = (0..table.columns).map(|column| column * table.padded).collect();
    let points = Points { data: &table.data, starts: &starts };
    let (params, [low, high]) = (in_every_lane(&bound.weights), bound.range);
    let mut outputs = Buffer::zeros(table.padded);
    for at in (0..table.padded).step_by(BLOCK) {
        let values = mlp.value::<S, UNROLL>(simd, &params, points, at);
        for (n, value) in values.iter().enumerate() {
            store(value.mul_add(high - low, low), &mut outputs, at + n * LANES);
        }
    }
    outputs
}
