//! Growing one oblivious tree: some rows and columns choose its questions, and all rows its leaves.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use rand::RngExt;
use rand::seq::index::sample;

use super::Boosting;
use super::histogram::{Histograms, add};
use super::order::Ordered;
use crate::data::{Binned, Cells};
use crate::model::kernel::Generator;
use crate::model::trees::Tree;
use crate::vectorized;

/// Half of the rows choose a tree's questions, or a smaller power of a half if that leaves these.
const CHOOSERS: usize = 6000;
/// It sees half of the dense columns and half of the sparse ones, within these limits.
const MIN_COLUMNS: usize = 4;
const MAX_COLUMNS: [usize; 2] = [256, 96];
/// Sweeps that pool the leaves which break an order.
const POOLING_SWEEPS: usize = 12;

pub struct Grower<'a, const N: usize> {
    /// The dense columns, and the sparse ones.
    kinds: [Vec<&'a Binned>; 2],
    /// The rows that it learns from, in order.
    training: Vec<u32>,
    settings: Boosting<'a>,
    rng: Generator,
    histograms: Histograms<N>,
    leaf_of_row: Vec<u8>,
}

impl<'a, const N: usize> Grower<'a, N> {
    pub fn new(
        columns: &'a [&'a Binned],
        rows: usize,
        training: Vec<u32>,
        settings: Boosting<'a>,
        rng: Generator,
    ) -> Self {
        let (histograms, leaf_of_row) = (Histograms::default(), vec![0; rows]);
        let (dense, sparse) =
            columns.iter().partition(|column| matches!(column.cells, Cells::Dense(_)));
        Self { kinds: [dense, sparse], training, settings, rng, histograms, leaf_of_row }
    }

    /// A tree for these `pulls`, whose leaves it adds to the `outputs` of all rows.
    pub fn grow(&mut self, pulls: &[[f32; N]], strides: &[f64], outputs: &mut [f64]) -> Tree {
        let Boosting { depth, decay, signs, .. } = self.settings;
        let [choosers, judges] = self.halves();
        let mut columns = Vec::new();
        for (kind, most) in self.kinds.iter().zip(MAX_COLUMNS) {
            let count = kind.len().div_ceil(2).max(MIN_COLUMNS).min(kind.len()).min(most);
            for index in sample(&mut self.rng, kind.len(), count) {
                columns.push(Ordered::new(kind[index], pulls, &judges, &mut self.rng));
            }
        }

        self.leaf_of_row.fill(0);
        self.histograms.reset(&columns, signs, self.leaf_of_row.len());
        let (mut splits, mut fewer, mut bit) = (Vec::new(), choosers.clone(), true);
        for level in 0..depth {
            self.histograms.split(&columns, &fewer, bit, &self.leaf_of_row, pulls);
            let Some((index, place)) = self.histograms.best_cut(decay) else { break };
            let (question, answers) = columns[index].cut(place);
            route(&columns[index].binned.cells, &answers, level, &mut self.leaf_of_row);
            splits.push((columns[index].binned.column, question));
            if level + 1 < depth {
                bit = smaller_side(&choosers, &self.leaf_of_row, level, &mut fewer);
            }
        }

        let mut sums =
            leaf_sums(&self.training, &self.leaf_of_row, pulls)[..1 << splits.len()].to_vec();
        for sum in &mut sums {
            sum[N - 1] += decay;
            (0..N - 1).for_each(|k| sum[k] *= strides[k] as f32 / sum[N - 1]);
        }
        if !signs.is_empty() {
            impose_order(&mut sums, &Vec::from_iter(splits.iter().map(|split| signs[split.0])));
        }
        vectorized!(simd => add_leaves(simd, &sums, &self.leaf_of_row, outputs));
        Tree { splits, leaves: sums.iter().flat_map(|leaf| &leaf[..N - 1]).copied().collect() }
    }

    /// Two random parts of the training rows that share none, each in order.
    fn halves(&mut self) -> [Vec<u32>; 2] {
        let halvings = (self.training.len() / CHOOSERS).max(2).ilog2();
        let mut parts = [(); 2].map(|()| Vec::with_capacity(self.training.len() >> (halvings - 1)));
        for rows in self.training.chunks(64) {
            let all = u64::MAX >> (64 - rows.len());
            let taken = (1..halvings).fold(all, |taken, _| taken & self.rng.random::<u64>());
            let side = self.rng.random::<u64>();
            for (part, mut bits) in parts.iter_mut().zip([taken & side, taken & !side]) {
                while bits != 0 {
                    part.push(rows[bits.trailing_zeros() as usize]);
                    bits &= bits - 1;
                }
            }
        }
        parts
    }
}

/// Which bit of this last `level` fewer of the `rows` have. Lists those, with no branch to mispredict.
fn smaller_side(rows: &[u32], leaves: &[u8], level: usize, fewer: &mut Vec<u32>) -> bool {
    let bit_of = |row: u32| usize::from(leaves[row as usize] >> level);
    // The rows are in random order, so the first tell.
    let first = &rows[..rows.len().min(64)];
    let clear = usize::from(2 * first.iter().map(|&row| bit_of(row)).sum::<usize>() > first.len());
    fewer.resize(rows.len(), 0);
    let (slots, mut count) = (&mut fewer[..], 0);
    for &row in rows {
        slots[count] = row;
        count += bit_of(row) ^ clear;
    }
    fewer.truncate(count);
    clear == 0
}

fn leaf_sums<const N: usize>(rows: &[u32], leaves: &[u8], pulls: &[[f32; N]]) -> [[f32; N]; 256] {
    let mut sums = [[0.0; N]; 256];
    for &row in rows {
        add(&mut sums[usize::from(leaves[row as usize])], &pulls[row as usize]);
    }
    sums
}

#[simd]
fn add_leaves<S: Simd, const N: usize>(
    _: S,
    values: &[[f32; N]],
    leaves: &[u8],
    outputs: &mut [f64],
) {
    for (outputs, &leaf) in outputs.chunks_exact_mut(N - 1).zip(leaves) {
        let values = &values[usize::from(leaf)];
        (0..N - 1).for_each(|k| outputs[k] += f64::from(values[k]));
    }
}

/// Sets the bit of this `level` in the leaf of each row whose bin answers yes.
fn route(cells: &Cells, answers: &[bool; 256], level: usize, leaves: &mut [u8]) {
    let bits = answers.map(|answer| u8::from(answer) << level);
    match cells {
        Cells::Dense(bins) => {
            let first = answers.iter().position(|&answer| answer).unwrap_or(0);
            let run = answers[first..].iter().take_while(|&&answer| answer).count();
            if (1..256).contains(&run) && !answers[first + run..].contains(&true) {
                // One comparison routes a vector of rows.
                vectorized!(simd => mark_run(simd, bins, [first as u8, run as u8], 1 << level, leaves));
            } else {
                leaves
                    .iter_mut()
                    .zip(bins)
                    .for_each(|(leaf, &bin)| *leaf |= bits[usize::from(bin)]);
            }
        }
        Cells::Sparse { usual, others } => {
            let usual = bits[usize::from(*usual)];
            leaves.iter_mut().for_each(|leaf| *leaf |= usual);
            others
                .iter()
                .for_each(|&(row, bin)| leaves[row as usize] ^= usual ^ bits[usize::from(bin)]);
        }
    }
}

#[simd]
fn mark_run<S: Simd>(_: S, bins: &[u8], [first, run]: [u8; 2], bit: u8, leaves: &mut [u8]) {
    for (leaf, bin) in leaves.iter_mut().zip(bins) {
        *leaf |= u8::from(bin.wrapping_sub(first) < run).wrapping_neg() & bit;
    }
}

/// Makes each output rise with every bit whose sign is 1, and fall with those of -1. A leaf's last
/// entry is its weight.
fn impose_order<const N: usize>(leaves: &mut [[f32; N]], signs: &[i8]) {
    let mut pairs = Vec::new();
    for (level, &sign) in signs.iter().enumerate().filter(|(_, sign)| **sign != 0) {
        let clear = (0..leaves.len()).filter(|leaf| leaf >> level & 1 == 0);
        pairs.extend(clear.map(|leaf| {
            if sign > 0 { (leaf, leaf | 1 << level) } else { (leaf | 1 << level, leaf) }
        }));
    }
    // Pooling only approaches the order, so the last sweep raises what is still too low.
    for sweep in 0..=POOLING_SWEEPS {
        for &(lower, upper) in &pairs {
            let [low, high] = [leaves[lower], leaves[upper]];
            let share =
                if sweep < POOLING_SWEEPS { high[N - 1] / (low[N - 1] + high[N - 1]) } else { 0.0 };
            for k in (0..N - 1).filter(|&k| low[k] > high[k]) {
                let pooled = low[k] + share * (high[k] - low[k]);
                (leaves[lower][k], leaves[upper][k]) = (pooled, pooled);
            }
        }
    }
}
