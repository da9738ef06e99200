//! Regions with next to no regular row. Outliers come mixed with regular rows, so such a region
//! shows where the fit is wrong or the noise is larger, and its rows must not be written off.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::linalg::Columns;
use crate::simd::sort::select;
use crate::simd::{Buffer, LANES, Vector, load, store};
use crate::{Result, Runtime, vectorized};

/// A region counts once it holds this many rows. Even where 70% of the rows are outliers, chance
/// gives such a run once in 90,000 tries.
const RUN: usize = 32;
/// Larger noise lies on both sides of the fit, and leaves up to this many regular rows in a region.
const STRAYS: usize = RUN / 3;
/// Regions are looked for among this many rows, about one flagged row in `STRIDE`, and then apply to all.
const SURVEY: usize = 2048;
const STRIDE: usize = 3;

/// Marks as regular the rows in such regions. The rows of `table` must be in random order.
pub fn readmit(
    table: &Columns,
    columns: usize,
    residuals: &[f64],
    regular: &mut [bool],
    runtime: &Runtime,
) -> Result<()> {
    let surveyed = table.rows.min(SURVEY);
    let (kept, flagged): (Vec<usize>, Vec<usize>) = (0..surveyed).partition(|&row| regular[row]);
    if flagged.len() < RUN {
        return Ok(());
    }
    let (kept, suspects) = (table.select(&kept, 0..columns), table.select(&flagged, 0..columns));
    let mut buffer = Buffer::zeros(table.padded());
    for &row in flagged.iter().step_by(STRIDE) {
        runtime.check()?;
        let point: Vec<f64> = table.row(row).take(columns).collect();
        let mut distances = |rows: &Columns| {
            vectorized!(simd => squared_distances(simd, rows, &point, &mut buffer));
            buffer[..rows.rows].to_vec()
        };
        let own = distances(&suspects);
        let radius = select(&mut own.clone(), RUN - 1);
        let strays = distances(&kept).iter().filter(|&&distance| distance <= radius).count();
        let inside = flagged.iter().zip(own).filter(|&(_, distance)| distance <= radius);
        let is_above = Vec::from_iter(inside.map(|(&row, _)| residuals[row] > 0.0));
        let above = is_above.iter().filter(|&&is_above| is_above).count();
        let is_two_sided = 5 * above.min(is_above.len() - above) >= is_above.len();
        if strays <= STRAYS * usize::from(is_two_sided) {
            for (regular, distance) in regular.iter_mut().zip(distances(table)) {
                *regular |= distance <= radius;
            }
        }
    }
    Ok(())
}

#[simd]
fn squared_distances<S: Simd>(simd: S, table: &Columns, point: &[f64], distances: &mut [f64]) {
    for at in (0..table.rows).step_by(LANES) {
        let mut sum = Vector::splat(simd, 0.0);
        for (column, &value) in point.iter().enumerate() {
            let difference = load(simd, &table.data, column * table.stride + at) - value;
            sum = difference.mul_add(difference, sum);
        }
        store(sum, distances, at);
    }
}
