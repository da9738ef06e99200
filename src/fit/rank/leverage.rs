//! Finds the rows whose predictors lie far from the others', which could carry a fit with them.

use statrs::distribution::{ChiSquared, ContinuousCDF};

use super::table::Table;
use super::tuning::{
    CONCENTRATION_STEPS, FAR_MARGIN, FAR_QUANTILE, MAX_LEVELS, ROWS_PER_COLUMN, UNIT_ROWS,
};
use crate::data::{kept, sorted};
use crate::simd::sort::median;
use crate::{Result, Runtime};

/// Those of some random `rows` that are not far, by Mahalanobis distance from the most
/// concentrated half.
pub fn central_rows(table: &Table, rows: &[usize], runtime: &Runtime) -> Result<Vec<usize>> {
    let is_continuous = |&j: &usize| {
        let values = sorted(rows.iter().take(UNIT_ROWS).map(|&row| table.columns.column(j)[row]));
        let runs = || values.chunk_by(|a, b| a == b);
        runs().count() > MAX_LEVELS && runs().all(|run| 2 * run.len() < values.len())
    };
    let continuous = Vec::from_iter((1..table.terms()).filter(is_continuous));
    let dimensions = continuous.len();
    if dimensions == 0 || rows.len() < ROWS_PER_COLUMN * dimensions + 4 {
        return Ok(rows.to_vec());
    }
    let table = table.select(rows, [&[0], &continuous[..], &[table.terms()]].concat().into_iter());
    let chi_squared = ChiSquared::new(dimensions as f64).expect("there is a dimension");
    let far = FAR_MARGIN * chi_squared.inverse_cdf(FAR_QUANTILE) / chi_squared.inverse_cdf(0.5);

    // At first the axes are the columns themselves.
    let mut axes = Vec::from_iter(
        (0..=dimensions).map(|j| Vec::from_iter((0..=j).map(|i| f64::from(i == j)))),
    );
    let (mut central, mut along) = (vec![1.0; rows.len()], vec![0.0; rows.len()]);
    for step in 0..=CONCENTRATION_STEPS {
        let mut distances = vec![0.0; rows.len()];
        for axis in &axes[1..] {
            table.columns.combine(axis, &mut along, runtime)?;
            distances.iter_mut().zip(&along).for_each(|(sum, value)| *sum += value * value);
        }
        let bound = if step < 2 {
            median(&mut distances.clone())
        } else {
            far * median(&mut kept(&distances, &central))
        };
        central = distances.iter().map(|&distance| f64::from(distance <= bound)).collect();
        if step == CONCENTRATION_STEPS || !central.contains(&0.0) {
            break;
        }
        axes = table.basis(&central, runtime)?.axes;
    }
    Ok(rows.iter().zip(central).filter(|(_, weight)| *weight > 0.0).map(|(&row, _)| row).collect())
}
