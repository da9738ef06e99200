//! Whether a band's outliers are a population of their own, which the data cannot tell from dirt.

use super::fitted::CoverageBand;
use super::rows::Rows;
use super::tuning::*;
use crate::data::{Matrix, SAMPLE, picked, quantile, sorted};
use crate::noise::outliers::is_held;
use crate::{Result, Runtime};

/// The length of the shortest range that holds half of some values.
fn shortest_half(values: impl Iterator<Item = f64>) -> f64 {
    let values = sorted(values);
    values
        .windows(values.len() / 2 + 1)
        .map(|run| run[run.len() - 1] - run[0])
        .fold(f64::INFINITY, f64::min)
}

/// They are if they are many, and keep together nearly as closely as the regular rows do: about a few
/// values, at one distance from the centre, or in the features. Fewer will do if their values are ordinary elsewhere.
pub fn forms_a_population(
    band: &CoverageBand,
    x: Matrix,
    rows: &Rows,
    is_kept: &[bool],
    is_foreseen: bool,
    runtime: &Runtime,
) -> Result<bool> {
    let count = rows.len().min(SAMPLE);
    let (kept, flagged): (Vec<usize>, Vec<usize>) =
        (0..count).partition(|&at| is_kept[rows.places[at]]);
    let share = flagged.len() as f64 / count as f64;
    if flagged.len() < POPULATION_ROWS || share < POPULATION_SHARES[0] || kept.is_empty() {
        return Ok(false);
    }
    let model = &band.model;
    let places = Vec::from_iter(flagged.iter().map(|&at| rows.places[at]));
    let (local, y) = (model.at(x, &places, &model.asked(), runtime)?, picked(&rows.y, &flagged));
    let scale = quantile(&sorted(local.scale[..y.len()].iter().copied()), 0.5);
    let in_values = shortest_half(y.iter().map(|&y| model.response.of(y))) / scale;
    let in_errors = shortest_half(y.iter().enumerate().map(|(at, &y)| local.error(at, y)));
    let regular = model.limits.beyond(0.25, 1.0) - model.limits.beyond(0.25, -1.0);
    let usual = sorted(kept.iter().map(|&at| rows.y[at]));
    let ordinary = y.iter().filter(|y| (usual[0]..=usual[usual.len() - 1]).contains(y)).count();
    let is_many = share >= POPULATION_SHARES[1] || 4 * ordinary >= 3 * y.len();
    let held = |&(at, &y): &(usize, &f64)| {
        is_held(&band.set_points, model.response.of(y), local.error(at, y))
    };
    let are_held = 2 * y.iter().enumerate().filter(held).count() >= y.len();
    let mut heaps =
        Vec::from_iter(sorted(y.iter().copied()).chunk_by(|a, b| a == b).map(<[f64]>::len));
    heaps.sort_unstable();
    let are_heaped = 2 * heaps.iter().rev().take(POPULATION_HEAPS).sum::<usize>() >= y.len();
    Ok(is_many
        && (is_foreseen
            || are_held
            || are_heaped
            || in_values.min(in_errors) <= POPULATION_WIDTH * regular))
}
