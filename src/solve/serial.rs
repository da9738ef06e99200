//! The filling of a sandwich where neighbouring errors correlate.

use super::design::Design;
use crate::linalg::{NormalEquations, dot, product, sum_over_panels};
use crate::noise::{autocovariances, autoregression, coloured};
use crate::{Result, Runtime};

/// A fit takes up the slow part of coloured noise. It is put back in this many rounds.
const COLOUR_ROUNDS: usize = 3;
/// With fewer parameters for each row than this, it takes up too little to hide the colour.
const NEGLIGIBLE: f64 = 0.01;
/// In units of this, standardised residuals are well above what passes for rounding.
const RESOLUTION: f64 = 1e-6;

/// The filling under the colour that the `pulls` show; by how much the noise is then larger
/// than they are; and its first correlation.
pub fn colour(
    design: &Design,
    white: NormalEquations,
    filling: &[f64],
    pulls: &[f64],
    order: &[u32],
    runtime: &Runtime,
) -> Result<(NormalEquations, f64, f64)> {
    let along = |values: &[f64]| Vec::from_iter(order.iter().map(|&t| values[t as usize]));
    let (count, roots) = (white.shared, Vec::from_iter(along(filling).iter().map(|w| w.sqrt())));
    runtime.check()?;
    let samples = roots.iter().filter(|&&root| root > 0.0).count() as f64;
    let seen = autocovariances(&along(pulls), &roots, RESOLUTION, runtime)?;
    let trace = |normal: &NormalEquations| normal.diagonal().iter().sum::<f64>();
    // The share of the variance that the fit took up: from each lag alike, if the columns are
    // smooth. Studentising has put back that of white noise, at lag zero.
    let own = (count as f64 / samples).min(0.5);
    let smoothness = |k: usize| {
        let column = product(&along(design.columns.column(k)), &roots);
        dot(&column, column.get(1..).unwrap_or(&[])) / (trace(&white) * samples / count as f64)
    };
    let mut taken =
        if own > NEGLIGIBLE { (0..count).map(smoothness).sum::<f64>().max(0.0) } else { 0.0 };
    let mut found = None;
    for _ in 0..COLOUR_ROUNDS {
        let restored = seen.iter().map(|covariance| covariance + taken * seen[0]);
        let reflections = autoregression(&Vec::from_iter(restored), samples);
        let Some(&first) = reflections.first().filter(|&&first| first < 0.0) else { break };
        let filter = |k: usize| {
            let column = product(&along(design.columns.column(k)), &roots);
            Ok(coloured(column.into_iter(), &reflections))
        };
        let filtered = runtime.map(5.0 * samples * count as f64, count, filter)?;
        let ones = vec![1.0; filtered.first().map_or(0, Vec::len)];
        let normal = sum_over_panels(count, 0, &ones, count as f64, runtime, |rows, panel| {
            for (k, column) in filtered.iter().enumerate() {
                panel.column_mut(k)[..rows.len()].copy_from_slice(&column[rows.clone()]);
            }
        })?;
        let share = (own * trace(&normal) / trace(&white)).clamp(own, 0.75);
        taken = (share - own) / (1.0 - share);
        found = Some((normal, (1.0 + taken).sqrt(), -first));
        if taken < 0.1 * (1.0 + first) {
            break;
        }
    }
    Ok(found.unwrap_or((white, 1.0, 0.0)))
}
