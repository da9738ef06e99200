//! Sums of oblivious trees. All nodes of a level ask the same question, so a row's answers are the
//! bits of its leaf's number, and rows are routed a vector at a time, with no branch.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::data::Matrix;
use crate::linalg::Columns;
use crate::vectorized;

pub const MAX_DEPTH: usize = 8;

/// Which values of a column set a level's bit.
#[derive(Clone, Debug, PartialEq)]
pub enum Question {
    Above {
        threshold: f64,
        or_missing: bool,
    },
    /// Levels of a category, in order.
    Among(Vec<u32>),
}

#[derive(Clone, Debug)]
pub struct Tree {
    /// The column and the question of each level. The column past a table's last is the centre.
    pub splits: Vec<(usize, Question)>,
    /// The outputs of one leaf after another.
    pub leaves: Vec<f32>,
}

#[derive(Clone, Debug, Default)]
pub struct Forest(pub Vec<Tree>);

/// The columns that some forests ask about.
pub struct Asked {
    /// The place of each of a table's columns, and of the centre, among those asked about.
    places: Vec<Option<usize>>,
    count: usize,
}

/// The values of those columns at some rows.
pub struct Answers<'a> {
    asked: &'a Asked,
    values: Columns,
}

impl Asked {
    pub fn by<'a>(forests: impl Iterator<Item = &'a Forest>, width: usize) -> Self {
        let (mut places, mut count) = (vec![None; width + 1], 0);
        for (column, _) in forests.flat_map(|forest| &forest.0).flat_map(|tree| &tree.splits) {
            count += usize::from(*places[*column].get_or_insert(count) == count);
        }
        Self { places, count }
    }

    pub fn at(&self, x: Matrix, rows: &[usize]) -> Answers<'_> {
        let mut values = Columns::zeros(rows.len(), self.count);
        for (at, &row) in rows.iter().enumerate().filter(|_| self.count > 0) {
            for (column, value) in x.cells(row) {
                if let Some(place) = self.places[column] {
                    values.data[place * values.stride + at] = value;
                }
            }
        }
        Answers { asked: self, values }
    }
}

impl Answers<'_> {
    pub fn set_centre(&mut self, centre: &[f64]) {
        if let Some(&Some(place)) = self.asked.places.last() {
            self.values.column_mut(place).iter_mut().zip(centre).for_each(|(cell, &c)| *cell = c);
        }
    }
}

impl Forest {
    /// One of the `count` forests, all of one size, that this is the mean of.
    pub fn member(&self, index: usize, count: usize) -> Self {
        let size = self.0.len() / count;
        let mut member = Self(self.0[index * size..][..size].to_vec());
        member.scale(count as f64);
        member
    }

    pub fn scale(&mut self, gain: f64) {
        self.0.iter_mut().flat_map(|tree| &mut tree.leaves).for_each(|leaf| *leaf *= gain as f32);
    }

    pub fn nanos_per_row(&self) -> f64 {
        1.5 * self.0.len() as f64
    }

    /// Adds its `N` outputs at each row to `sums`, which holds one row after another.
    pub fn add_to<const N: usize>(&self, answers: &Answers, sums: &mut [f64]) {
        if !self.0.is_empty() {
            vectorized!(simd => add_trees::<_, N>(simd, self, answers, sums.as_chunks_mut().0));
        }
    }
}

#[simd]
fn add_trees<S: Simd, const N: usize>(
    _: S,
    forest: &Forest,
    answers: &Answers,
    sums: &mut [[f64; N]],
) {
    let (mut numbers, mut marks) = (vec![0u64; answers.values.rows], Vec::new());
    for Tree { splits, leaves } in &forest.0 {
        numbers.fill(0);
        for (level, (column, question)) in splits.iter().enumerate() {
            let place = answers.asked.places[*column].expect("its columns were asked for");
            let cells = numbers.iter_mut().zip(answers.values.column(place));
            match *question {
                Question::Above { threshold, or_missing: false } => cells
                    .for_each(|(number, &value)| *number |= u64::from(value > threshold) << level),
                Question::Above { threshold, or_missing: true } => {
                    cells.for_each(|(number, &value)| {
                        *number |= (1 - u64::from(value <= threshold)) << level
                    })
                }
                Question::Among(ref levels) => {
                    let first = levels.first().copied().unwrap_or(0);
                    marks.clear();
                    marks.resize(
                        levels.last().map_or(0, |last| (last - first) as usize + 1) + 1,
                        0u8,
                    );
                    levels.iter().for_each(|level| marks[(level - first) as usize] = 1);
                    for (number, &value) in cells {
                        // A missing value is no level.
                        let at = ((value.min(f64::MAX) as u32).wrapping_sub(first) as usize)
                            .min(marks.len() - 1);
                        *number |= u64::from(marks[at]) << level;
                    }
                }
            }
        }
        let leaves = leaves.as_chunks::<N>().0;
        for (sums, &number) in sums.iter_mut().zip(&numbers) {
            let leaf = &leaves[number as usize];
            (0..N).for_each(|k| sums[k] += f64::from(leaf[k]));
        }
    }
}
