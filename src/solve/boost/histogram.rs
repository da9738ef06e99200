//! The sums of the pulls in each node, up to each bin of some columns, and the best cut among them.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::order::Ordered;
use crate::data::Cells;
use crate::vectorized;

/// The node of a row that is not being added.
const NONE: u8 = u8::MAX;

#[derive(Default)]
pub struct Histograms<const N: usize> {
    /// Where each column's bins start within a node, and where they all end.
    starts: Vec<usize>,
    /// One node after another. The last bin of any column holds the node's total.
    sums: Vec<[f32; N]>,
    /// The place of each row that is being added: among the rows, the nodes and the pulls.
    added: Vec<(u32, u32, [f32; N])>,
    node_of_row: Vec<u8>,
    gains: Vec<f32>,
    /// For each bin, the sign that a cut there must have, or zero. Empty if all are free.
    signs: Vec<f32>,
}

#[inline(always)]
pub fn add<const N: usize>(sum: &mut [f32; N], term: &[f32; N]) {
    (0..N).for_each(|k| sum[k] += term[k]);
}

#[inline(always)]
fn less<const N: usize>(whole: &[f32; N], part: &[f32; N]) -> [f32; N] {
    std::array::from_fn(|k| whole[k] - part[k])
}

impl<const N: usize> Histograms<N> {
    /// Starts again, with no node.
    pub fn reset(&mut self, columns: &[Ordered], signs: &[i8], rows: usize) {
        self.starts = vec![0];
        self.signs.clear();
        for Ordered { binned, .. } in columns {
            let end = self.width() + binned.count();
            self.starts.push(end);
            if !signs.is_empty() {
                self.signs.resize(end, f32::from(signs[binned.column]));
            }
        }
        self.sums.clear();
        self.node_of_row.resize(rows, NONE);
    }

    fn width(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    /// Doubles the nodes, or makes the first. The `rows` are those whose new bit is `bit`, and
    /// their siblings follow by subtraction.
    pub fn split(
        &mut self,
        columns: &[Ordered],
        rows: &[u32],
        bit: bool,
        leaves: &[u8],
        pulls: &[[f32; N]],
    ) {
        vectorized!(simd => split(simd, self, columns, rows, bit, leaves, pulls));
    }

    /// The column and the place of the cut that gains most over all nodes, if any gains.
    pub fn best_cut(&mut self, decay: f32) -> Option<(usize, usize)> {
        vectorized!(simd => add_gains(simd, self, decay));
        let (mut best, mut most) = (None, 0.0);
        for (column, ends) in self.starts.windows(2).enumerate() {
            let (whole, gains) =
                self.gains[ends[0]..ends[1]].split_last().expect("a column has bins");
            for (place, gain) in gains.iter().enumerate() {
                if gain - whole > most {
                    (best, most) = (Some((column, place)), gain - whole);
                }
            }
        }
        best
    }
}

/// Each of the `columns` is where its bins start, and the bin of each row.
#[inline(never)]
fn add_rows<const N: usize, const COLUMNS: usize>(
    columns: [(usize, &[u8]); COLUMNS],
    added: &[(u32, u32, [f32; N])],
    sums: &mut [[f32; N]],
) {
    let rows = columns[0].1.len();
    let columns = columns.map(|(start, bins)| (start, &bins[..rows]));
    for &(row, node, pull) in added {
        for (start, bins) in columns {
            add(&mut sums[node as usize + start + usize::from(bins[row as usize])], &pull);
        }
    }
}

#[simd]
fn split<S: Simd, const N: usize>(
    _: S,
    histograms: &mut Histograms<N>,
    columns: &[Ordered],
    rows: &[u32],
    bit: bool,
    leaves: &[u8],
    pulls: &[[f32; N]],
) {
    let width = histograms.width();
    let Histograms { starts, sums, added, node_of_row, .. } = histograms;
    let old = sums.len();
    let nodes = (old / width).max(1);
    sums.resize(old + nodes * width, [0.0; N]);
    let (parents, children) = sums.split_at_mut(old);
    let mut totals = vec![[0.0; N]; nodes];
    added.clear();
    for &row in rows {
        let (node, pull) = (usize::from(leaves[row as usize]) & (nodes - 1), pulls[row as usize]);
        added.push((row, (node * width) as u32, pull));
        add(&mut totals[node], &pull);
        node_of_row[row as usize] = node as u8;
    }
    // Several columns in one pass share its loads, and none waits on its own last sum.
    let dense = Vec::from_iter(columns.iter().zip(&*starts).filter_map(|(column, &start)| {
        match &column.binned.cells {
            Cells::Dense(bins) => Some((start, &bins[..])),
            Cells::Sparse { .. } => None,
        }
    }));
    let (triples, rest) = dense.as_chunks::<3>();
    triples.iter().for_each(|&columns| add_rows(columns, added, children));
    rest.iter().for_each(|&column| add_rows([column], added, children));
    let mut unordered = Vec::new();
    for (Ordered { binned, order }, ends) in columns.iter().zip(starts.windows(2)) {
        let own = &mut children[ends[0]..];
        if let Cells::Sparse { usual, others } = &binned.cells {
            for (node, total) in totals.iter().enumerate() {
                own[node * width + usize::from(*usual)] = *total;
            }
            for &(row, bin) in others {
                let node = node_of_row[row as usize];
                if node != NONE {
                    let (own, pull) = (&mut own[usize::from(node) * width..], &pulls[row as usize]);
                    add(&mut own[usize::from(bin)], pull);
                    own[usize::from(*usual)] = less(&own[usize::from(*usual)], pull);
                }
            }
        }
        for node in (0..nodes).filter(|&node| totals[node][N - 1] > 0.0) {
            let (own, mut sum) = (&mut own[node * width..][..ends[1] - ends[0]], [0.0; N]);
            if !order.is_empty() {
                unordered.clear();
                unordered.extend_from_slice(own);
                own.iter_mut()
                    .zip(order)
                    .for_each(|(cell, &bin)| *cell = unordered[usize::from(bin)]);
            }
            for cell in own {
                add(&mut sum, cell);
                *cell = sum;
            }
        }
    }
    rows.iter().for_each(|&row| node_of_row[row as usize] = NONE);
    for (parent, child) in parents.iter_mut().zip(children) {
        let sibling = less(parent, child);
        (*parent, *child) = if bit { (sibling, *child) } else { (*child, sibling) };
    }
}

#[simd]
fn add_gains<S: Simd, const N: usize>(_: S, histograms: &mut Histograms<N>, decay: f32) {
    let width = histograms.width();
    let Histograms { sums, gains, signs, .. } = histograms;
    gains.clear();
    gains.resize(width, 0.0);
    for node in sums.chunks_exact(width).filter(|node| node[width - 1][N - 1] > 1e-3 * decay) {
        let total = node[width - 1];
        if signs.is_empty() {
            for (gain, left) in gains.iter_mut().zip(node) {
                let right = less(&total, left);
                let [a, b] = [left, &right]
                    .map(|side| side[..N - 1].iter().map(|pull| pull * pull).sum::<f32>());
                let [p, q] = [left[N - 1] + decay, right[N - 1] + decay];
                *gain += (a * q + b * p) / (p * q);
            }
            continue;
        }
        for ((gain, left), sign) in gains.iter_mut().zip(node).zip(&*signs) {
            let right = less(&total, left);
            let [p, q] = [left[N - 1], right[N - 1]];
            // The rise from left to right, times both weights. Only one of the right sign counts.
            let rises = (0..N - 1).map(|k| right[k] * p - left[k] * q);
            let squares: f32 =
                rises.map(|rise| if rise * sign < 0.0 { 0.0 } else { rise * rise }).sum();
            *gain += squares / ((p + decay) * (q + decay) * (p + q + decay));
        }
    }
}
