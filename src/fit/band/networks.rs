//! The networks of a band, and the columns through which the scale sees the centre.

use fearless_simd::prelude::*;

use crate::linalg::{Columns, add_scaled};
use crate::model::Network;
use crate::simd::math::exp;
use crate::simd::{Buffer, LANES, load, store};
use crate::vectorized;

/// After the inputs, a table has columns that only the log-scale sees: the centre, and how far
/// the members of the centre disagree.
pub const SPARE_COLUMNS: usize = 2;

/// The centre and the log-scale each start from the mean of some networks.
#[derive(Clone, Debug)]
pub struct Networks {
    pub centre: Vec<Network>,
    pub log_scale: Vec<Network>,
    /// The usual distance between two members of the centre.
    pub disagreement: f64,
    /// Their log-scale is held within the values that it took in training.
    pub log_scale_range: [f64; 2],
}

pub fn mean(members: &[Buffer]) -> Buffer {
    let mut sums = Buffer::zeros(members[0].len());
    members.iter().for_each(|member| add_scaled(&mut sums, 1.0 / members.len() as f64, member));
    sums
}

/// Fills the first spare column with the centre, its far values drawn in.
pub fn show_centre(table: &mut Columns, centre: &[f64]) {
    for (input, centre) in table.column_mut(table.count - 2).iter_mut().zip(centre) {
        *input = 0.75 * centre / (1.0 + centre.abs() / 8.0);
    }
}

/// Fills the second spare column. It is a mean over pairs, so that its expectation is the same
/// for all members at a new row as for the few that left out a training row.
pub fn show_disagreement(table: &mut Columns, members: &[Buffer], usual: f64) {
    let column = table.column_mut(table.count - 1);
    let pairs = members.len() - 1;
    for pair in members.windows(2) {
        for (input, (a, b)) in column.iter_mut().zip(pair[0].iter().zip(pair[1].iter())) {
            *input += 2.0 * (((a - b).abs() / usual).min(16.0).sqrt() - 1.0) / pairs as f64;
        }
    }
}

/// Turns log-scales, with padding, into scales.
pub fn to_scales(values: &mut [f64], [low, high]: [f64; 2]) {
    vectorized!(simd => for at in (0..values.len()).step_by(LANES) {
        store(exp(load(simd, values, at).max(low).min(high)), values, at);
    });
}
