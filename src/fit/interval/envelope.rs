//! The envelope of Hu (2014): two networks, each evolved along with one outlier bit a row.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};

use super::fitness::Fitness;
use super::knob;
use super::table::{BLOCK, Table, UNROLL};
use super::units::{Inputs, Rows, SAMPLE, Unit, quantile, sorted};
use crate::model::map::{Map, Points, in_every_lane};
use crate::model::mlp::{Activation, Mlp};
use crate::search::{GaSettings, Stop, minimize_bits};
use crate::simd::{Buffer, LANES, store};
use crate::{Result, Runtime, ensure, vectorized};

const MAX_WEIGHTS: usize = 20_000;
const GENERATIONS: usize = 3000;
const MUTATION: f64 = 0.01;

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
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let sample = rand::seq::index::sample(&mut rng, y.len(), SAMPLE.min(y.len())).into_vec();
        let inputs = Inputs::of(x, &sample, false, runtime)?.with_spread(knob("XS", 0.7));
        let table = inputs.table(x, 0..y.len(), 0);
        let responses = sorted(sample.iter().map(|&row| y[row]));
        let mut unit = Unit::of_response(&responses);
        unit.size = (knob("YS", 7.0) * unit.size).min(f64::MAX);
        // A wild value must not stretch the range until the networks cannot resolve the rest.
        let [low, high] = [0.1, 0.9].map(|share| unit.standard(quantile(&responses, share)));
        let reach = knob("REACH", 0.5) * (high - low);

        let seeds: [u64; 2] = rng.random();
        let evolve = |side: usize| {
            let sign = [-1.0, 1.0][side];
            let y: Vec<f64> = y.iter().map(|&y| sign * unit.standard(y)).collect();
            let limit = |y: f64| sign * (sign * y).clamp(low - reach, high + reach);
            let ends = [f64::min, f64::max].map(|pick| limit(y.iter().copied().fold(0.0, pick)));
            let mut fitness = Fitness::new(&table, &y, ends, settings, runtime)?;
            let layout = fitness.layout.clone();
            let mut search = settings.search;
            search.generations.get_or_insert(GENERATIONS);
            search.mutation.get_or_insert(knob("MUT", MUTATION).min(knob("FLIPS", 7.0) / layout.bits() as f64));
            let stop = Stop::default().reporting();
            let best =
                minimize_bits(&search, &layout, &[], stop, seeds[side], &mut fitness, runtime)?;
            Ok(fitness.decode(&best.x))
        };
        // The bounds run side by side, unless one generation is work for more than two threads.
        let generation = (settings.search.population * y.len() * (hidden + 2)) as f64 * 0.2;
        let side_by_side = runtime.threads_for(generation) <= 2;
        let nanos = generation * settings.search.generations.unwrap_or(GENERATIONS) as f64;
        let bounds = runtime.map(if side_by_side { nanos } else { 0.0 }, 2, evolve)?;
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
