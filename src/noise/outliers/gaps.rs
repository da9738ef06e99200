//! Regions with no regular row. Outliers come mixed with regular rows, so such a region shows
//! where the fit is wrong, and its rows must not be written off.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::linalg::Columns;
use crate::simd::{Buffer, LANES, Vector, load, store};
use crate::{Result, Runtime, vectorized};

/// A region counts once it holds this many rows. Even where 70% of the rows are outliers, chance
/// gives such a run once in 90,000 tries.
const RUN: usize = 32;
/// Regions are looked for among this many rows, and then apply to all.
const SURVEY: usize = 2048;

/// Marks as regular the rows in any ball that holds many rows and no regular one. The rows of
/// `table` must be in random order.
pub fn readmit(
    table: &Columns,
    columns: usize,
    regular: &mut [bool],
    runtime: &Runtime,
) -> Result<()> {
    let surveyed = table.rows.min(SURVEY);
    let (kept, flagged): (Vec<usize>, Vec<usize>) = (0..surveyed).partition(|&row| regular[row]);
    if flagged.len() < RUN || kept.is_empty() {
        return Ok(());
    }
    let (kept, suspects) = (table.select(&kept, 0..columns), table.select(&flagged, 0..columns));
    let mut distances = Buffer::zeros(table.padded());
    for &row in &flagged {
        runtime.check()?;
        if regular[row] {
            continue;
        }
        let point: Vec<f64> = table.row(row).take(columns).collect();
        let measure = |rows: &Columns, distances: &mut [f64]| vectorized!(simd => squared_distances(simd, rows, &point, distances));
        let radius = measure(&kept, &mut distances);
        measure(&suspects, &mut distances);
        if distances[..suspects.rows].iter().filter(|&&distance| distance < radius).count() >= RUN {
            measure(table, &mut distances);
            for (regular, &distance) in regular.iter_mut().zip(distances.iter()) {
                *regular |= distance < radius;
            }
        }
    }
    Ok(())
}

/// Returns the least of them.
#[simd]
fn squared_distances<S: Simd>(
    simd: S,
    table: &Columns,
    point: &[f64],
    distances: &mut [f64],
) -> f64 {
    let mut least = Vector::splat(simd, f64::INFINITY);
    for at in (0..table.rows).step_by(LANES) {
        let mut sum = Vector::splat(simd, 0.0);
        for (column, &value) in point.iter().enumerate() {
            let difference = load(simd, &table.data, column * table.stride + at) - value;
            sum = difference.mul_add(difference, sum);
        }
        store(sum, distances, at);
        if at + LANES <= table.rows {
            least = least.min(sum);
        }
    }
    let ragged = &distances[table.rows / LANES * LANES..table.rows];
    ragged.iter().copied().fold(least.reduce_min(), f64::min)
}
