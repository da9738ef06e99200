//! In a small table, a cluster of bad rows draws even a robust fit through itself. It shows in how
//! much better the other rows fit without it.

use faer::MatMut;
use statrs::distribution::{ContinuousCDF, FisherSnedecor};

use super::tuning::{CLUSTER_CENTRES, FALSE_CLUSTER, MASKING_ROWS, MAX_CLUSTER};
use crate::data::stratified;
use crate::linalg::{Cholesky, add_scaled, dot};
use crate::solve::Design;

pub fn may_mask(weights: &[f64], terms: usize) -> bool {
    let rows = weights.iter().filter(|&&weight| weight > 0.0).count();
    rows <= (MASKING_ROWS[0] * terms).min(MASKING_ROWS[1])
}

/// The row and its nearest neighbours whose loss lowers the sum of squares most significantly, if
/// any do by more than chance would. `errors` are the residuals times their gains.
pub fn masked_cluster(design: &Design, errors: &[f64]) -> Option<Vec<usize>> {
    let terms = design.basis.axes.len();
    let rows = Vec::from_iter((0..errors.len()).filter(|&row| design.weights[row] > 0.0));
    let count = rows.len();
    let largest = MAX_CLUSTER.min(count / 3).min(count.saturating_sub(terms) / 2);
    if largest < 2 {
        return None;
    }
    let root = |row: usize| design.weights[row].sqrt();
    let point = |&row: &usize| {
        Vec::from_iter(design.columns.row(row).take(terms).map(|cell| cell * root(row)))
    };
    let points = Vec::from_iter(rows.iter().map(point));
    let hat = Vec::from_iter(points.iter().flat_map(|a| points.iter().map(|b| dot(a, b))));
    let given = Vec::from_iter(rows.iter().map(|&row| errors[row] * root(row)));
    let mut left = given.clone();
    hat.chunks(count).zip(given).for_each(|(row, error)| add_scaled(&mut left, -error, row));

    // For each size, the greatest fall in the sum of squares, and the rows that make it.
    let mut best = vec![(0.0, Vec::new()); largest];
    for centre in stratified(count, CLUSTER_CENTRES) {
        let distance = |&i: &usize| hat[i * (count + 1)] - 2.0 * hat[centre * count + i];
        let mut near = Vec::from_iter(0..count);
        near.sort_unstable_by(|a, b| distance(a).total_cmp(&distance(b)));
        let entry = |i: usize, j: usize| f64::from(i == j) - hat[near[i] * count + near[j]];
        let mut parts = Vec::from_iter(near[..largest].iter().map(|&i| left[i]));
        let column = MatMut::from_column_major_slice_mut(&mut parts, largest, 1);
        Cholesky::new(largest, entry, |_| 1e-6)?.whiten(column);
        for (size, best) in (1..).zip(&mut best) {
            let fall = dot(&parts[..size], &parts[..size]);
            if fall > best.0 {
                *best = (fall, near[..size].iter().map(|&i| rows[i]).collect());
            }
        }
    }
    let chance = |(fall, cluster): (f64, Vec<usize>)| {
        let (size, freedom) = (cluster.len() as f64, (count - terms - cluster.len()) as f64);
        let ratio = fall / size / ((dot(&left, &left) - fall) / freedom);
        let distribution = FisherSnedecor::new(size, freedom).ok()?;
        (0.0..1e100).contains(&ratio).then(|| (distribution.sf(ratio), cluster))
    };
    let (chance, cluster) =
        best.into_iter().filter_map(chance).min_by(|a, b| a.0.total_cmp(&b.0))?;
    (chance * ((count * largest) as f64) < FALSE_CLUSTER).then_some(cluster)
}
