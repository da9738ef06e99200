//! The rows that a band learns from: a fair sample, with copies made one, in a random order that
//! does not hang on the order that they came in.

use rand::seq::{SliceRandom, index};

use super::tuning::*;
use crate::data::{INNER_PILE, Matrix, Pile, SAMPLE, Ties, Weights, picked, range, sorted};
use crate::model::kernel::Generator;
use crate::noise::outliers::within;
use crate::{Result, Runtime, ensure, require_memory};

/// What a band is fitted to.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    pub x: Matrix<'a>,
    pub y: &'a [f64],
    /// For each column, the levels of its category, which it numbers from zero. Else zero.
    pub levels: &'a [usize],
    pub weights: Option<&'a [f64]>,
    /// The unit that each row is a reading of, by a number below the count of the rows.
    pub groups: Option<&'a [usize]>,
}

#[derive(Clone)]
pub struct Rows {
    /// In the user's table.
    pub places: Vec<usize>,
    pub y: Vec<f64>,
    pub weights: Vec<f64>,
}

impl Rows {
    /// Of those within the `range` that y can have.
    pub fn draw(
        table: Table,
        range: [f64; 2],
        coverage: f64,
        rng: &mut Generator,
        runtime: &Runtime,
    ) -> Result<Self> {
        let Table { x, y, weights, .. } = table;
        let enough = (MAX_VALUES / x.stored_width())
            .min(ENOUGH_ROWS)
            .max((TAIL_ROWS / (1.0 - coverage)) as usize);
        require_memory(y.len() + enough.min(y.len()) * (6 * x.stored_width() + 128))?;
        let counts = |&row: &usize| {
            within(range, y[row]) && weights.is_none_or(|weights| weights[row] > 0.0)
        };
        let mut places = Vec::from_iter((0..y.len()).filter(counts));
        ensure!(!places.is_empty(), "no value of y that has a weight is within y_range");
        if places.len() > enough {
            places =
                index::sample(rng, places.len(), enough).into_iter().map(|at| places[at]).collect();
        } else {
            let mut keyed = Vec::from_iter(places.iter().map(|&row| (y[row] + 0.0, row)));
            keyed.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then_with(|| x.compare(a.1, b.1)));
            places = keyed.into_iter().map(|(_, row)| row).collect();
        }
        runtime.check()?;
        let y = picked(y, &places);
        let mut weights =
            Weights::new(weights.map(|weights| picked(weights, &places)).as_deref(), y.len());
        let ties = weights.ties(&y);
        weights.merge_copies(|a, b| x.compare(places[a], places[b]), &y, ties, runtime)?;

        // Where equal rows are no copies, a weight stands for rows that could fall in other folds.
        let room = (y.len().max(MAX_COPIES) as f64 / weights.values.iter().sum::<f64>()).min(1.0);
        let mut drawn = Vec::with_capacity(y.len());
        for (at, &weight) in weights.values.iter().enumerate().filter(|(_, weight)| **weight > 0.0)
        {
            let is_tied = weights.are_copies && ties.may_coincide(y[at]);
            let copies = if is_tied { (weight * room).max(1.0) as usize } else { 1 };
            drawn.extend(std::iter::repeat_n((at, weight / copies as f64), copies));
        }
        drawn.shuffle(rng);
        let (order, weights): (Vec<usize>, _) = drawn.into_iter().unzip();
        Ok(Self {
            places: order.iter().map(|&at| places[at]).collect(),
            y: picked(&y, &order),
            weights,
        })
    }

    pub fn len(&self) -> usize {
        self.y.len()
    }

    pub fn filter(&self, is_wanted: impl Fn(usize) -> bool) -> Self {
        let kept = Vec::from_iter((0..self.len()).filter(|&at| is_wanted(at)));
        let places = kept.iter().map(|&at| self.places[at]).collect();
        Self { places, y: picked(&self.y, &kept), weights: picked(&self.weights, &kept) }
    }

    pub fn ties(&self, seed: u64) -> Ties {
        let responses = sorted(self.y.iter().take(SAMPLE).copied());
        let mut ties = Ties::of_distinct(&responses, seed);
        let is_plain = |pile: &Pile| {
            let is_end = range(&responses).contains(&pile.value);
            is_end || pile.share > INNER_PILE || pile.share * responses.len() as f64 >= PILE_ROWS
        };
        ties.pile = ties.pile.filter(is_plain);
        ties
    }
}
