//! Conformal limits of standardised residuals: at the fit's own coverage, and at any other.

use crate::data::{at_rank, quantile, sorted};

/// Rungs are this far apart in the logarithm of the share that they leave out.
const RUNG_SPACING: f64 = 0.1;

/// A coverage, and the lower and the upper limit that give it.
pub type Rung = [f64; 3];

/// The limits that hold the share `coverage` of new values like the `regular` ones, which are
/// in order. They lean as far towards equal tails as the values can tell.
pub fn conformal_limits(regular: &[f64], coverage: f64) -> Option<[f64; 2]> {
    let count = regular.len() as f64;
    let rank = coverage * (count + 1.0);
    if regular.is_empty() || rank > count + 1e-9 {
        return None;
    }
    let tail = (1.0 - coverage) / 2.0;
    let blur = (tail * (1.0 - tail) / count).sqrt();
    let error = |share| (quantile(regular, share + blur) - quantile(regular, share - blur)) / 2.0;
    let lean = quantile(regular, tail).midpoint(quantile(regular, 1.0 - tail));
    let variance = (error(tail).powi(2) + error(1.0 - tail).powi(2)) / 4.0;
    // A lean within its own error is shrunk to nothing.
    let middle = lean * (lean * lean / (lean * lean + 2.0 * variance).max(f64::MIN_POSITIVE));
    let place = (rank - 1.0).clamp(0.0, count - 1.0);
    let reaches = [place.floor(), place.ceil()].map(|at| distance_at(regular, middle, at as usize));
    let reach = at_rank(&reaches, place.fract());
    Some([middle - reach, middle + reach])
}

/// The distance from `middle` that has this `rank` among those of some `sorted` values. The nearest
/// values are a run of them, which bisection finds.
fn distance_at(sorted: &[f64], middle: f64, rank: usize) -> f64 {
    let (mut first, mut last) = (0, sorted.len() - 1 - rank);
    while first < last {
        let start = first.midpoint(last);
        let is_too_low = middle - sorted[start] > sorted[start + rank + 1] - middle;
        (first, last) = if is_too_low { (start + 1, last) } else { (first, start) };
    }
    (middle - sorted[first]).max(sorted[first + rank] - middle)
}

/// Rising coverages, from none to the most that the `regular` values allow, with the fit's `own`
/// among them. Each band holds those below it.
pub fn ladder(regular: &[f64], own: f64) -> Vec<Rung> {
    let count = regular.len() as f64;
    let most = count / (count + 1.0);
    let spaced = (0..).map(|k| -libm::expm1(-RUNG_SPACING * f64::from(k)));
    let mut coverages = sorted(spaced.take_while(|&coverage| coverage < most).chain([most, own]));
    coverages.dedup();
    let rung =
        |coverage| conformal_limits(regular, coverage).map(|[low, high]| [coverage, low, high]);
    let mut rungs = Vec::from_iter(coverages.into_iter().filter_map(rung));
    let anchor = rungs.partition_point(|rung| rung[0] < own).min(rungs.len().saturating_sub(1));
    for k in anchor + 1..rungs.len() {
        let [_, low, high] = rungs[k - 1];
        rungs[k] = [rungs[k][0], rungs[k][1].min(low), rungs[k][2].max(high)];
    }
    for k in (0..anchor).rev() {
        let [_, low, high] = rungs[k + 1];
        rungs[k] = [rungs[k][0], rungs[k][1].clamp(low, high), rungs[k][2].clamp(low, high)];
    }
    rungs
}

/// None if the `coverage` is above the top rung.
pub fn between_rungs(ladder: &[Rung], coverage: f64) -> Option<[f64; 2]> {
    let above = ladder.iter().position(|rung| rung[0] >= coverage - 1e-12)?;
    let [from, to] = [ladder[above.saturating_sub(1)], ladder[above]];
    let share =
        if from[0] < to[0] { ((coverage - from[0]) / (to[0] - from[0])).min(1.0) } else { 1.0 };
    Some([1, 2].map(|side| from[side] + share * (to[side] - from[side])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bisection_finds_what_sorting_the_distances_would() {
        let values = sorted((0..40).map(|k| f64::from(k * k % 23 - 7)));
        for middle in [-20.0, -1.5, 0.0, 6.0, 30.0] {
            let distances = sorted(values.iter().map(|value| (value - middle).abs()));
            assert!((0..40).all(|rank| distance_at(&values, middle, rank) == distances[rank]));
        }
    }
}
