//! Hu's fitness of an upper bound, as an objective over bit strings.
//!
//! Weights have 14 bits, so candidates are scored in single precision, sixteen rows at a time.

use std::f64::consts::LOG2_E;

use fearless_simd::{f32x16, mask32x16, prelude::*};
use fearless_simd_macros::simd;

use crate::linalg::Columns;
use crate::model::Network;
use crate::model::blocks::mlp::{Activation, Mlp};
use crate::model::map::Map;
use crate::search::{Batch, GaSettings, Layout};
use crate::simd::math::rough_sigmoid;
use crate::{Result, Runtime, vectorized};

const WEIGHT_BITS: usize = 14;
const MARGIN_BITS: usize = 13;
const MAX_WEIGHT: f64 = 5.0;
const MAX_MARGIN: f64 = 0.5;
/// The cost is scaled to the paper's number of rows, so that its balance with the reward holds.
const PAPER_ROWS: f64 = 51.0;
/// Rows whose outlier bits share a word.
const WORD: usize = 64;
const LANES: usize = 16;
/// Words of rows that are added in single precision.
const STRETCH: usize = 32;

type Singles = [f32; LANES];
/// A column's values for one word of rows.
type Block = [Singles; WORD / LANES];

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

fn mlp(hidden: usize) -> Mlp {
    Mlp { hidden, activation: Activation::Sigmoid, output: Activation::Sigmoid }
}

/// An upper bound: a network whose output is stretched over `range`.
#[derive(Clone, Debug)]
pub struct Bound {
    pub network: Network,
    pub range: [f64; 2],
}

impl Bound {
    pub fn new(hidden: usize, inputs: usize, params: Vec<f64>, range: [f64; 2]) -> Self {
        let (inputs, linear) = ((0..inputs).collect(), Vec::new());
        Self { network: Network { mlp: mlp(hidden), inputs, linear, params }, range }
    }
}

/// A string holds the weights, the lower and the upper margin, and the outlier bits.
pub struct Fitness<'a> {
    pub layout: Layout,
    settings: &'a EnvelopeSettings,
    runtime: &'a Runtime<'a>,
    nanos: f64,
    rows: usize,
    inputs: usize,
    /// For each word of rows, the inputs and then y. Rows past the end have NaN for y.
    blocks: Vec<Block>,
    /// The range of y, which the margins widen.
    range: [f64; 2],
}

/// Sums over the rows.
#[derive(Default)]
struct Totals {
    inside: f64,
    /// The squared errors of the rows inside, of marked rows outside, and of the others.
    squares: [f64; 3],
}

pub fn nanos_per_string(table: &Columns, settings: &EnvelopeSettings) -> f64 {
    let weights = mlp(settings.hidden).n_params(table.count) as f64;
    table.rows as f64 * (0.2 * (settings.hidden + 1) as f64 + 0.03 * weights)
}

impl<'a> Fitness<'a> {
    pub fn new(
        table: &Columns,
        y: &[f64],
        range: [f64; 2],
        settings: &'a EnvelopeSettings,
        runtime: &'a Runtime<'a>,
    ) -> Result<Self> {
        let (rows, inputs) = (y.len(), table.count);
        let mut widths = vec![WEIGHT_BITS; mlp(settings.hidden).n_params(inputs)];
        widths.extend([MARGIN_BITS, MARGIN_BITS, rows]);
        // A row that counts as inside must also be so in double precision.
        let slack = 2e-6 * (settings.hidden + 1) as f64 * (range[1] - range[0] + 2.0 * MAX_MARGIN);
        let mut blocks = vec![Block::default(); rows.div_ceil(WORD) * (inputs + 1)];
        for (word, blocks) in blocks.chunks_mut(inputs + 1).enumerate() {
            for (column, block) in blocks.iter_mut().enumerate() {
                for (value, row) in block.as_flattened_mut().iter_mut().zip(word * WORD..) {
                    *value = if column < inputs {
                        table.column(column).get(row).map_or(0.0, |&x| x as f32)
                    } else {
                        y.get(row).map_or(f32::NAN, |y| {
                            (y.clamp(range[0] - 1.0, range[1] + 1.0) + slack) as f32
                        })
                    };
                }
            }
        }
        let (layout, nanos) = (Layout::new(&widths)?, nanos_per_string(table, settings));
        Ok(Self { layout, settings, runtime, nanos, rows, inputs, blocks, range })
    }

    fn n_weights(&self) -> usize {
        self.layout.substrings() - 3
    }

    fn weights(&self, string: &[u64]) -> impl Iterator<Item = f64> {
        const STEP: f64 = 2.0 * MAX_WEIGHT / ((1 << WEIGHT_BITS) - 1) as f64;
        (0..self.n_weights()).map(move |index| {
            // In Gray's code every weight is one flip away from its neighbours.
            let gray = self.layout.word(string, index, 0) as i32;
            let code = [8, 4, 2, 1].iter().fold(gray, |code, shift| code ^ code >> shift);
            f64::from(code) * STEP - MAX_WEIGHT
        })
    }

    fn widened_range(&self, string: &[u64]) -> [f64; 2] {
        let margin = |side| self.layout.real(string, self.n_weights() + side, 0.0, MAX_MARGIN);
        [self.range[0] - margin(0), self.range[1] + margin(1)]
    }

    pub fn decode(&self, string: &[u64]) -> Bound {
        let weights = self.weights(string).collect();
        Bound::new(self.settings.hidden, self.inputs, weights, self.widened_range(string))
    }

    fn of(&self, string: &[u64], weights: &mut Vec<f32>) -> Result<f64> {
        weights.clear();
        weights.extend(self.weights(string).map(|weight| (-LOG2_E * weight) as f32));
        let mut totals = Totals::default();
        for first in (0..self.rows.div_ceil(WORD)).step_by(STRETCH) {
            if first > 0 && first % (8 * STRETCH) == 0 {
                self.runtime.check()?;
            }
            vectorized!(simd => add_rows(simd, self, string, weights, first, &mut totals));
        }
        let EnvelopeSettings { omega, epsilon, cost_weight, reward_weight, .. } = *self.settings;
        let [inside, marked, outside] = totals.squares;
        let rows = self.rows as f64;
        let cost = (omega * inside + epsilon * marked + outside) / 2.0 * PAPER_ROWS / rows;
        Ok(cost_weight / (1.0 + cost) + reward_weight * (totals.inside / rows))
    }

    /// The negative of each string's fitness, since searches minimise.
    pub fn score(&self, batch: Batch<u64>, scores: &mut [f64]) -> Result<()> {
        let nanos = scores.len() as f64 * self.nanos;
        let strings = batch.genes.chunks_exact(batch.width).zip(scores);
        self.runtime.for_each_with(
            nanos,
            strings,
            &mut Vec::new(),
            Vec::new,
            |weights, (string, score)| {
                *score = -self.of(string, weights)?;
                Ok(())
            },
        )
    }
}

/// Adds a stretch of rows from the word `first` on. The `weights` are scaled for `rough_sigmoid`.
#[simd]
fn add_rows<S: Simd>(
    simd: S,
    fitness: &Fitness,
    string: &[u64],
    weights: &[f32],
    first: usize,
    totals: &mut Totals,
) {
    const PARTS: usize = WORD / LANES;
    let splat = |value| f32x16::splat(simd, value);
    let width = fitness.inputs + 1;
    let (nodes, layer) = weights.split_at(fitness.settings.hidden * width);
    let [low, high] = fitness.widened_range(string);
    let (low, span) = (low as f32, (high - low) as f32);
    let zero = splat(0.0);
    let (mut count, mut squares) = (zero, [zero; 3]);
    for word in first..(first + STRETCH).min(fitness.rows.div_ceil(WORD)) {
        let blocks = &fitness.blocks[word * width..][..width];
        let mut outputs = [splat(layer[layer.len() - 1]); PARTS];
        for index in 0..layer.len() - 1 {
            let node = &nodes[index * width..][..width];
            let mut sums = [splat(node[width - 1]); PARTS];
            for input in 0..width - 1 {
                for part in 0..PARTS {
                    sums[part] = f32x16::load_array_ref(simd, &blocks[input][part])
                        .mul_add(node[input], sums[part]);
                }
            }
            let values = rough_sigmoid(sums);
            for part in 0..PARTS {
                outputs[part] = values[part].mul_add(layer[index], outputs[part]);
            }
        }
        let outputs = rough_sigmoid(outputs);
        let bits = fitness.layout.word(string, weights.len() + 2, word);
        for part in 0..PARTS {
            let y = f32x16::load_array_ref(simd, &blocks[width - 1][part]);
            let error = y - outputs[part].mul_add(span, low);
            let (square, inside) = (error * error, error.simd_le(zero));
            let outside = error.simd_gt(zero).select(square, zero);
            let marked = mask32x16::from_bitmask(simd, bits >> (part * LANES) & 0xffff)
                .select(outside, zero);
            count += inside.select(splat(1.0), zero);
            squares[0] += inside.select(square, zero);
            squares[1] += marked;
            squares[2] += outside - marked;
        }
    }
    totals.inside += f64::from(count.reduce_sum());
    for (total, lanes) in totals.squares.iter_mut().zip(&squares) {
        *total += f64::from(lanes.reduce_sum());
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::model::kernel::Generator;

    #[test]
    fn the_fitness_is_that_of_the_plain_formula() {
        let sigmoid = |sum: f64| 1.0 / (1.0 + (-sum).exp());
        let (runtime, mut rng) = (Runtime::new(Some(1)), Generator::seed_from_u64(0));
        for (rows, inputs, hidden) in [(1, 1, 1), (51, 1, 5), (64, 3, 2), (65, 0, 2), (2500, 2, 7)]
        {
            let settings = EnvelopeSettings {
                hidden,
                omega: 0.02,
                epsilon: 0.003,
                cost_weight: 4.0,
                reward_weight: 1.5,
                restarts: 0,
                search: GaSettings::default(),
            };
            let mut table = Columns::zeros(rows, inputs);
            (0..inputs).for_each(|j| table.column_mut(j).fill_with(|| rng.random_range(-2.0..2.0)));
            let y: Vec<f64> = (0..rows).map(|_| rng.random_range(-1.0..1.0)).collect();
            let fitness = Fitness::new(&table, &y, [-1.0, 1.0], &settings, &runtime).unwrap();
            for _ in 0..20 {
                let string: Vec<u64> = (0..fitness.layout.words()).map(|_| rng.random()).collect();
                let Bound { network, range: [low, high] } = fitness.decode(&string);
                let weights = network.params;
                let (nodes, layer) = weights.split_at(hidden * (inputs + 1));
                let (mut cost, mut inside) = (0.0, 0.0);
                for (row, y) in y.iter().enumerate() {
                    let node = |w: &[f64]| {
                        sigmoid(
                            (0..inputs).map(|j| w[j] * table.column(j)[row]).sum::<f64>()
                                + w[inputs],
                        )
                    };
                    let sum: f64 =
                        nodes.chunks(inputs + 1).zip(layer).map(|(w, v)| v * node(w)).sum();
                    let error = y - (low + (high - low) * sigmoid(sum + layer[hidden]));
                    let bits = fitness.layout.word(&string, weights.len() + 2, row / 64);
                    let beyond = if bits >> (row % 64) & 1 == 1 { 0.003 } else { 1.0 };
                    cost += error * error / 2.0 * if error <= 0.0 { 0.02 } else { beyond };
                    inside += f64::from(error <= 0.0);
                }
                let expected = 4.0 / (1.0 + cost * 51.0 / rows as f64) + 1.5 * inside / rows as f64;
                let got = fitness.of(&string, &mut Vec::new()).unwrap();
                assert!((got - expected).abs() < 2e-3, "{got} for {expected}");
            }
        }
    }
}
