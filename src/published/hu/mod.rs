//! The envelope of Hu (2014): two networks, each evolved along with one outlier bit a row.

mod fitness;
mod trend;

use std::sync::atomic::{AtomicUsize, Ordering};

pub use fitness::{Bound, EnvelopeSettings};
use fitness::{Fitness, nanos_per_string};
use rand::{RngExt, SeedableRng};

use trend::Trend;

use crate::data::{
    Affine, Features, Matrix, Reading, SAMPLE, picked, quantile, range, sorted, to_grid,
};
use crate::model::Network;
use crate::model::kernel::Generator;
use crate::search::{Batch, GaSettings, Stop, minimize_bits};
use crate::{Result, Runtime, ensure, require_memory};

const MAX_WEIGHTS: usize = 20_000;
const GENERATIONS: usize = 3000;
/// A shorter run than this says nothing of where it is heading.
const SHORTEST_RUN: usize = 100;
const MUTATION: f64 = 0.01;
/// By default no more bits of a string flip than this, or outlier bits would be lost as fast as
/// they are found.
const MAX_FLIPS: f64 = 7.0;
/// The standard deviation of an input, at which weights within ±5 give smooth curves.
const INPUT_SPREAD: f64 = 0.75;
/// The unit of y, in half interquartile ranges. It sets the balance of cost and reward.
const RESPONSE_UNIT: f64 = 7.0;

#[derive(Clone, Debug)]
pub struct Envelope {
    pub features: Features,
    pub unit: Affine,
    /// A plane in that unit, which the bounds are measured from. It is zero unless it is steep.
    pub trend: Network,
    /// The upper bounds of `-y` and of `y`.
    pub bounds: [Bound; 2],
}

impl Envelope {
    /// `levels` has those of each column's category, or zero.
    pub fn fit(
        x: Matrix,
        y: &[f64],
        levels: &[usize],
        settings: &EnvelopeSettings,
        seed: u64,
        runtime: &Runtime,
    ) -> Result<Self> {
        x.check_for_training(y)?;
        let of_column = |(column, &levels): (usize, &usize)| {
            let marks = (u32::from(levels > 0)..levels as u32).map(Reading::Level);
            marks
                .chain((levels == 0).then_some(Reading::Value))
                .map(move |reading| (column, reading))
        };
        let readings = Vec::from_iter(levels.iter().take(x.width).enumerate().flat_map(of_column));
        let (hidden, width) = (settings.hidden, readings.len());
        ensure!(
            hidden.saturating_mul(width + 2) < MAX_WEIGHTS,
            "a network of {hidden} hidden nodes on {width} features passes the limit of {MAX_WEIGHTS} \
             weights; lower hidden"
        );
        let mut rng = Generator::seed_from_u64(seed);
        let sample = rand::seq::index::sample(&mut rng, y.len(), SAMPLE.min(y.len())).into_vec();
        require_memory(y.len() * (2 * width + 6 + settings.search.population / 8))?;
        let features =
            Features::of(x, &sample, x.ranges(None, runtime)?, &readings, false, runtime)?
                .with_spread(INPUT_SPREAD);
        let table = features.table(x, &Vec::from_iter(0..y.len()), 0, runtime)?;
        let mut unit = Affine::of_quartiles(&sorted(picked(y, &sample).into_iter()));
        unit.gain = (RESPONSE_UNIT * unit.gain).min(f64::MAX);
        let standard = Vec::from_iter(sample.iter().map(|&row| to_grid(unit, y[row])));
        let Trend { network: trend, zoom } =
            Trend::of(&features.table(x, &sample, 0, runtime)?, &standard, runtime)?;
        unit.gain = (unit.gain / zoom).max(f64::MIN_POSITIVE);
        let y = Vec::from_iter(
            y.iter()
                .zip(&*trend.outputs(&table, runtime)?)
                .map(|(&y, trend)| to_grid(unit, y) - trend),
        );
        let responses = sorted(picked(&y, &sample).into_iter());
        // A wild value must not stretch the range until the networks cannot resolve the rest.
        let [low, high] = [0.1, 0.9].map(|share| quantile(&responses, share));
        let reach = (high - low) / 2.0;
        let [least, most] = range(&y).map(|end| end.clamp(low - reach, high + reach));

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
            let y: Vec<f64> = y.iter().map(|&y| sign * y).collect();
            let fitness = Fitness::new(&table, &y, range, settings, runtime)?;
            evolve(&fitness, settings, seeds[side], &report, runtime)
        })?;
        let bounds = bounds.try_into().expect("two bounds");
        Ok(Self { features, unit, trend, bounds })
    }

    /// Calls `result(row, [lower, upper])` for every row.
    fn map_rows<T: Clone + Default + Send>(
        &self,
        x: Matrix,
        runtime: &Runtime,
        result: impl Fn(usize, [f64; 2]) -> T + Sync,
    ) -> Result<Vec<T>> {
        let nanos = self.bounds[0].network.params.len() as f64;
        self.features.map_rows(x, nanos, runtime, |rows, results| {
            let table = self.features.table(x, rows, 0, runtime)?;
            let trend = self.trend.outputs(&table, runtime)?;
            let [below, above] =
                self.bounds.each_ref().map(|bound| bound.network.outputs(&table, runtime));
            let outputs = [below?, above?];
            for (row, slot) in results.iter_mut().enumerate() {
                let [a, b] = [(0, -1.0), (1, 1.0)].map(|(side, sign)| {
                    let [low, high] = self.bounds[side].range;
                    let bound = sign * (low + (high - low) * outputs[side][row]);
                    self.unit.of(trend[row] + bound).clamp(f64::MIN, f64::MAX)
                });
                // Nothing keeps two independent networks from crossing.
                *slot = result(rows[row], [a.min(b), a.max(b)]);
            }
            Ok(())
        })
    }

    pub fn predict(&self, x: Matrix, runtime: &Runtime) -> Result<Vec<[f64; 3]>> {
        self.map_rows(x, runtime, |_, [lower, upper]| [lower, lower.midpoint(upper), upper])
    }

    pub fn outliers(&self, x: Matrix, y: &[f64], runtime: &Runtime) -> Result<Vec<bool>> {
        x.check_length(y)?;
        self.map_rows(x, runtime, |row, [lower, upper]| y[row] < lower || y[row] > upper)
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
    search.mutation.get_or_insert(MUTATION.min(MAX_FLIPS / fitness.layout.bits() as f64));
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
