//! The order in which one tree takes the bins of a column, so that any split of them is a cut.

use rand::{Rng, RngExt};

use crate::data::{Binned, Cells, Cuts};
use crate::model::trees::Question;

/// The weight, in rows, with which a level's mean pull is drawn to zero.
const PRIOR_ROWS: f32 = 2.0;

pub struct Ordered<'a> {
    pub binned: &'a Binned,
    /// The bins, first to last. Empty if they keep their own order.
    pub order: Vec<u8>,
}

impl<'a> Ordered<'a> {
    /// Missing values come first or last, by chance. Levels go by their mean pull on one output in
    /// the `judges`: were those the rows that choose the split, any category would seem to help.
    pub fn new<const N: usize>(
        binned: &'a Binned,
        pulls: &[[f32; N]],
        judges: &[u32],
        rng: &mut impl Rng,
    ) -> Self {
        let bins = (0..binned.count()).map(|bin| bin as u8);
        let order = match &binned.cuts {
            Cuts::Edges { has_missing: true, .. } if rng.random() => {
                bins.clone().next_back().into_iter().chain(bins.take(binned.count() - 1)).collect()
            }
            Cuts::Levels(levels) if levels.len() > 2 => {
                let output = rng.random_range(0..N - 1);
                let mut sums = vec![[0.0, PRIOR_ROWS]; binned.count()];
                let mut add = |row: u32, bin: u8| {
                    let (sum, pull) = (&mut sums[usize::from(bin)], &pulls[row as usize]);
                    *sum = [sum[0] + pull[output], sum[1] + pull[N - 1]];
                };
                match &binned.cells {
                    Cells::Dense(cells) => {
                        judges.iter().for_each(|&row| add(row, cells[row as usize]))
                    }
                    Cells::Sparse { others, .. } => others
                        .iter()
                        .filter(|entry| judges.binary_search(&entry.0).is_ok())
                        .for_each(|&(row, bin)| add(row, bin)),
                }
                let mean = |bin: &u8| sums[usize::from(*bin)][0] / sums[usize::from(*bin)][1];
                let mut order = Vec::from_iter(bins);
                order.sort_unstable_by(|a, b| mean(a).total_cmp(&mean(b)).then(a.cmp(b)));
                order
            }
            _ => Vec::new(),
        };
        Self { binned, order }
    }

    /// For a cut after the bin at `place`: the question, and for each bin whether it answers yes.
    pub fn cut(&self, place: usize) -> (Question, [bool; 256]) {
        let bin = |place: usize| self.order.get(place).map_or(place, |&bin| usize::from(bin));
        let (mut is_after, last) = ([false; 256], self.binned.count() - 1);
        (place + 1..=last).for_each(|place| is_after[bin(place)] = true);
        let question = match &self.binned.cuts {
            Cuts::Edges { edges, has_missing } => {
                let below = is_after[..=edges.len()].iter().filter(|&&is_after| !is_after).count();
                let threshold = below
                    .checked_sub(1)
                    .map_or(f64::MIN, |edge| *edges.get(edge).unwrap_or(&f64::MAX));
                Question::Above { threshold, or_missing: *has_missing && is_after[last] }
            }
            Cuts::Levels(levels) => {
                // All other levels answer no.
                is_after = is_after.map(|side| side != is_after[last]);
                Question::Among(
                    levels.iter().zip(is_after).filter(|pair| pair.1).map(|pair| *pair.0).collect(),
                )
            }
        };
        (question, is_after)
    }
}
