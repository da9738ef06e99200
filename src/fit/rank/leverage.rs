//! Finds the rows whose predictors lie far from the others', which could carry a fit with them.

use super::basis::Basis;
use super::table::Table;
use crate::simd::sort::{median, sort};
use crate::{Result, Runtime};

/// A column with no more values than this holds categories, among which no row is far.
const MOST_LEVELS: usize = 8;
/// Half of the rows must be enough for a covariance matrix.
const ROWS_PER_COLUMN: usize = 6;
/// A far row exceeds the Gaussian 99.9% point of the squared distance by this factor.
const MARGIN: f64 = 1.5;

/// The rows that are not far, by Mahalanobis distance from the most concentrated half.
pub fn central_rows(table: &Table, runtime: &Runtime) -> Result<Vec<usize>> {
    let all = Vec::from_iter(0..table.rows);
    let mut columns = vec![0];
    columns.extend((1..table.terms()).filter(|&j| is_continuous(table, j)));
    let dimensions = columns.len() - 1;
    if dimensions == 0 || table.rows < ROWS_PER_COLUMN * dimensions + 4 {
        return Ok(all);
    }
    columns.push(table.terms());
    let table = table.select(&all, &columns);

    let mut distances = vec![0.0; table.padded()];
    for j in 1..=dimensions {
        distances.iter_mut().zip(table.column(j)).for_each(|(sum, value)| *sum += value * value);
    }
    // The 99.9% point of chi-squared over its median, after Wilson and Hilferty.
    let variance = 2.0 / (9.0 * dimensions as f64);
    let far = MARGIN * (1.0 + 3.09 * variance.sqrt() / (1.0 - variance)).powi(3);
    let within = |distances: &[f64], among: &[f64], factor: f64| {
        let members = distances[..table.rows].iter().zip(among).filter(|(_, kept)| **kept != 0.0);
        let bound = factor * median(&mut Vec::from_iter(members.map(|(distance, _)| *distance)));
        Vec::from_iter(distances.iter().map(|&distance| f64::from(distance <= bound)))
    };
    let (every, mut along) = (vec![1.0; table.rows], vec![0.0; table.padded()]);
    let mut central = within(&distances, &every, 1.0);
    // The first step concentrates the half, and the others let it grow back.
    for step in 0..4 {
        let basis = Basis::new(&table, &central, runtime)?;
        distances.fill(0.0);
        for axis in &basis.axes[1..] {
            table.combine(axis, &mut along, runtime)?;
            distances.iter_mut().zip(&along).for_each(|(sum, value)| *sum += value * value);
        }
        let (among, factor) = if step == 0 { (&every, 1.0) } else { (&central, far) };
        central = within(&distances, among, factor);
        if central.iter().all(|&kept| kept != 0.0) {
            break;
        }
    }
    Ok(all.into_iter().filter(|&row| central[row] != 0.0).collect())
}

fn is_continuous(table: &Table, column: usize) -> bool {
    let mut values: Vec<f64> = table.column(column).take(256).collect();
    sort(&mut values);
    let runs = || values.chunk_by(|a, b| a == b);
    runs().count() > MOST_LEVELS && runs().all(|run| 2 * run.len() < values.len())
}
