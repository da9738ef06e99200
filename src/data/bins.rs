//! Columns cut into a few bins each, on which trees are grown.

use super::matrix::Entries;
use super::order::sorted;
use super::subsample::SAMPLE;

/// With the last bin, for missing values or other levels, a bin's number fits in a byte.
pub const MAX_BINS: usize = 255;
/// A column with no more than one cell in this many that is not zero lists those alone.
const SPARSE: usize = 8;

pub enum Cuts {
    /// The values between neighbouring bins. One more bin may follow, for missing values.
    Edges { edges: Vec<f64>, has_missing: bool },
    /// The level of each bin. One more bin holds all others.
    Levels(Vec<u32>),
}

pub enum Cells {
    Dense(Vec<u8>),
    /// The bin of most rows, and the other rows with theirs.
    Sparse {
        usual: u8,
        others: Vec<(u32, u8)>,
    },
}

pub struct Binned {
    pub column: usize,
    pub cuts: Cuts,
    pub cells: Cells,
}

impl Binned {
    /// A column of numbers in at most `bins` bins of about equal counts. None if it is constant.
    pub fn numbers(column: usize, entries: &Entries, rows: usize, bins: usize) -> Option<Self> {
        // The zeros among the first rows, which are a fair sample, unless they would crowd out the rest.
        let sample = &entries[..entries.len().min(SAMPLE)];
        let span =
            if sample.len() < entries.len() { sample[SAMPLE - 1].0 as usize + 1 } else { rows };
        let zeros =
            (span - sample.len()).min(SPARSE * sample.len()).max(usize::from(entries.len() < rows));
        let present = sample.iter().map(|entry| entry.1).filter(|value| !value.is_nan());
        let edges = edges(&sorted(present.chain(std::iter::repeat_n(0.0, zeros))), bins);
        let has_missing = entries.iter().any(|entry| entry.1.is_nan());
        let cells = Cells::of(entries, rows, |value| match value.is_nan() {
            true => edges.len() + 1,
            false => edges.partition_point(|&edge| edge < value),
        });
        let binned = Self { column, cuts: Cuts::Edges { edges, has_missing }, cells };
        (binned.count() > 1).then_some(binned)
    }

    /// A category, in as many parts as its `levels` need.
    pub fn category(column: usize, entries: &Entries, rows: usize, levels: usize) -> Vec<Self> {
        let part = |first: usize| {
            let own = first..levels.min(first + MAX_BINS);
            let bin = |level: f64| match own.contains(&(level as usize)) && !level.is_nan() {
                true => level as usize - first,
                false => own.len(),
            };
            let cuts = Cuts::Levels(own.clone().map(|level| level as u32).collect());
            Self { column, cuts, cells: Cells::of(entries, rows, bin) }
        };
        (0..levels).step_by(MAX_BINS).filter(|_| levels > 1).map(part).collect()
    }

    pub fn count(&self) -> usize {
        match &self.cuts {
            Cuts::Edges { edges, has_missing } => edges.len() + 1 + usize::from(*has_missing),
            Cuts::Levels(levels) => levels.len() + 1,
        }
    }
}

impl Cells {
    fn of(entries: &Entries, rows: usize, bin: impl Fn(f64) -> usize) -> Self {
        let zero = bin(0.0) as u8;
        let binned = entries.iter().map(|&(row, value)| (row, bin(value) as u8));
        if SPARSE * entries.len() <= rows {
            return Self::Sparse {
                usual: zero,
                others: binned.filter(|entry| entry.1 != zero).collect(),
            };
        }
        let mut bins = vec![zero; rows];
        binned.for_each(|(row, bin)| bins[row as usize] = bin);
        Self::Dense(bins)
    }
}

/// Halfway between values in order, so that no more than `bins` hold about equal counts.
fn edges(sorted: &[f64], bins: usize) -> Vec<f64> {
    let runs = Vec::from_iter(sorted.chunk_by(|a, b| a == b));
    let (mut edges, mut held, mut left) = (Vec::new(), 0, sorted.len());
    for (index, pair) in runs.windows(2).enumerate() {
        held += pair[0].len();
        let open = bins - edges.len();
        let is_full = (2 * held + pair[1].len()) * open > 2 * left;
        if open > 1 && (is_full || runs.len() - index <= open) {
            let [below, above] = [pair[0][0], pair[1][0]];
            edges.push(below.midpoint(above).min(above.next_down()));
            (left, held) = (left - held, 0);
        }
    }
    edges
}
