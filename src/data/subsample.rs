//! Parts of a long record that can stand for the whole.

use super::observations::{is_mask, repeated};
use super::recording::Recording;
use super::units::Extent;
use crate::simd::all_finite;

/// A table's statistics come from at most this many rows.
pub const SAMPLE: usize = 4096;
/// More samples than this add nothing to a scale.
const ENOUGH: usize = 1 << 14;
/// A row with under this share of the typical weight is light.
const LIGHT: f64 = 0.1;

/// At most `count` rising indices below `len`: one from each equal stretch, at a place that
/// wanders, so that no period in the data aliases.
pub fn stratified(len: usize, count: usize) -> impl ExactSizeIterator<Item = usize> {
    let count = count.min(len);
    (0..count).map(move |i| {
        let (start, end) = (i * len / count, (i + 1) * len / count);
        let hash = (i as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(32);
        start + (hash.wrapping_mul(0xD6E8_FEB8_6659_FD93) >> 32) as usize % (end - start)
    })
}

/// The values, or some thousands of them.
pub fn thinned(values: &[f64]) -> Vec<f64> {
    if values.len() < 2 * ENOUGH {
        return values.to_vec();
    }
    stratified(values.len(), ENOUGH).map(|t| values[t]).collect()
}

/// The finite values, as often as their weights say, and thinned to some thousands.
pub fn sample_of(values: &[f64], weights: &[f64]) -> Vec<f64> {
    let present = weights.iter().filter(|&&weight| weight > 0.0).count();
    let mut sample = if present >= 2 * ENOUGH {
        let rows = stratified(values.len(), ENOUGH * values.len() / present);
        let (values, weights): (Vec<_>, Vec<_>) = rows.map(|t| (values[t], weights[t])).unzip();
        repeated(&values, &weights)
    } else {
        repeated(values, weights)
    };
    if !all_finite(&sample) {
        sample.retain(|value| value.is_finite());
    }
    sample
}

pub fn picked(values: &[f64], rows: &[usize]) -> Vec<f64> {
    rows.iter().map(|&row| values[row]).collect()
}

/// About `limit` rising rows at most, to stand for those that have a weight. A light row is taken
/// less often. A heavy one is repeated only `with_copies`, since a copy tells nothing new of a
/// continuous response.
pub fn representatives(weights: &[f64], with_copies: bool, limit: usize) -> Vec<usize> {
    let mut rows = Vec::from_iter((0..weights.len()).filter(|&row| weights[row] > 0.0));
    if !is_mask(weights) {
        let total: f64 = weights.iter().sum();
        let typical = weights.iter().map(|weight| weight / total * weight).sum::<f64>();
        let share = |&row: &usize| match with_copies {
            true => weights[row],
            false => (weights[row] / (LIGHT * typical)).min(1.0),
        };
        let shares = Vec::from_iter(rows.iter().map(share));
        let gain = (limit as f64 / shares.iter().sum::<f64>()).min(1.0);
        let (mut copies, mut due) = (Vec::new(), 0.5);
        for (&row, share) in rows.iter().zip(shares) {
            due += gain * share;
            copies.resize(due as usize, row);
        }
        rows = copies;
    }
    if rows.len() <= limit {
        rows
    } else {
        stratified(rows.len(), limit).map(|at| rows[at]).collect()
    }
}

/// The stretches of `data` in which the inputs move most, of about `budget` measurements in all,
/// or `None` if that would save little.
pub fn excerpt(data: &[Recording], budget: usize) -> Option<Vec<Recording<'static>>> {
    if data.iter().map(Recording::measured).sum::<usize>() <= budget + budget / 2 {
        return None;
    }
    let mut stretches = Vec::new();
    for recording in data {
        let pieces = (recording.measured() / budget).max(1);
        for piece in 0..pieces {
            let span = piece * recording.len / pieces..(piece + 1) * recording.len / pieces;
            let outputs = recording.outputs.chunks(recording.len).flat_map(|y| &y[span.clone()]);
            let share = outputs.filter(|y| !y.is_nan()).count() as f64 / span.len() as f64;
            let worth = |input: &[f64]| share * Extent::of(&input[span.clone()]).deviation;
            stretches.push((Vec::from_iter(recording.each_input().map(worth)), recording, span));
        }
    }
    // Every input has to move somewhere in the excerpt, so each takes its turn to choose.
    let inputs = data[0].each_input().len();
    let (mut chosen, mut measured) = (Vec::new(), 0);
    while !stretches.is_empty() && (measured < budget * 3 / 4 || chosen.len() < inputs) {
        let worth = |&i: &usize| stretches[i].0[chosen.len() % inputs];
        let best = (0..stretches.len()).max_by(|a, b| worth(a).total_cmp(&worth(b)))?;
        let (_, recording, span) = stretches.swap_remove(best);
        chosen.push(recording.part(span));
        measured += chosen.last()?.measured();
    }
    Some(chosen)
}
