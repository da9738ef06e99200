//! Conformal limits of standardised residuals: at the fit's own coverage, and at any other.

use crate::data::{at_rank, quantile, repeated, sorted};
use crate::{Error, Result, ensure};

/// Rungs are this far apart in the logarithm of the share that they leave out.
const RUNG_SPACING: f64 = 0.1;

/// A coverage, and the lower and the upper limit that give it.
pub type Rung = [f64; 3];

#[derive(Clone, Debug)]
pub struct Limits {
    /// The fit's own coverage, and its limits. There are none if too few errors were regular.
    pub coverage: f64,
    pub own: Option<[f64; 2]>,
    /// The regular training rows, piled ones included.
    pub rows: usize,
    /// Empty in a band from a file of format 1.
    pub ladder: Vec<Rung>,
}

impl Limits {
    /// From the `errors` of the regular rows, which are worth `count` independent ones. The
    /// limits make up for a share of `missed` rows. With `equal_tails`, each limit is a quantile in its own right.
    pub fn of(
        errors: &[f64],
        weights: &[f64],
        count: f64,
        missed: f64,
        coverage: f64,
        equal_tails: bool,
    ) -> Self {
        let regular = sorted(repeated(errors, weights).into_iter());
        let limits = |coverage: f64| {
            let raised = (coverage / (1.0 - missed)).min(coverage.midpoint(1.0));
            (if equal_tails { tail_limits } else { conformal_limits })(&regular, count, raised)
        };
        let own = limits(coverage).filter(|_| needed_rows(coverage) <= errors.len() as f64);
        Self { coverage, own, rows: errors.len(), ladder: ladder(limits, count, coverage) }
    }

    /// Fails if the regular training rows were too few.
    pub fn at(&self, coverage: f64) -> Result<[f64; 2]> {
        let Self { coverage: own, rows, .. } = *self;
        ensure!(
            coverage == own || !self.ladder.is_empty(),
            "this band is from a file of format 1, which holds only its coverage of {own}: fit it \
             again to get {coverage}"
        );
        let needed = needed_rows(coverage);
        let on_ladder = || between_rungs(&self.ladder, coverage).filter(|_| needed <= rows as f64);
        self.own.filter(|_| coverage == own).or_else(on_ladder).ok_or_else(|| {
            Error::Invalid(format!(
                "a coverage of {coverage} needs at least {needed} regular training rows, and this \
                 fit had {rows}: fit again with more rows or a lower coverage"
            ))
        })
    }

    /// The error that a share `tail` passes on this `side`, which is 1 or -1.
    pub fn beyond(&self, tail: f64, side: f64) -> f64 {
        let limits = between_rungs(&self.ladder, (1.0 - 2.0 * tail).abs()).unwrap_or_default();
        limits[usize::from((side > 0.0) == (tail <= 0.5))]
    }
}

fn needed_rows(coverage: f64) -> f64 {
    (coverage / (1.0 - coverage) - 1e-6).ceil()
}

/// The limits that hold the share `coverage` of new values like the `regular` ones, which are in
/// order and worth `count`. They lean as far towards equal tails as the values can tell.
fn conformal_limits(regular: &[f64], count: f64, coverage: f64) -> Option<[f64; 2]> {
    let last = regular.len().checked_sub(1)? as f64;
    let rank = coverage * (count + 1.0) * (last + 1.0) / count;
    let tail = (1.0 - coverage) / 2.0;
    let blur = (tail * (1.0 - tail) / count).sqrt();
    let error = |share| (quantile(regular, share + blur) - quantile(regular, share - blur)) / 2.0;
    let lean = quantile(regular, tail).midpoint(quantile(regular, 1.0 - tail));
    let variance = (error(tail).powi(2) + error(1.0 - tail).powi(2)) / 4.0;
    // A lean within its own error is shrunk to nothing.
    let middle = lean * (lean * lean / (lean * lean + 2.0 * variance).max(f64::MIN_POSITIVE));
    let place = (rank - 1.0).clamp(0.0, last);
    let reaches = [place.floor(), place.ceil()].map(|at| distance_at(regular, middle, at as usize));
    let reach = at_rank(&reaches, place.fract());
    Some([middle - reach, middle + reach])
}

/// Those that each leave half of the rest outside.
fn tail_limits(regular: &[f64], count: f64, coverage: f64) -> Option<[f64; 2]> {
    let last = regular.len().checked_sub(1)? as f64;
    let rank = ((1.0 + coverage) / 2.0 * (count + 1.0) - 0.5) * (last + 1.0) / count - 0.5;
    Some([(last - rank).min(rank), rank].map(|rank| at_rank(regular, rank)))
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

/// Rising coverages, from none to the most that `count` values allow, with the fit's `own`
/// among them. Each band holds those below it.
fn ladder(limits: impl Fn(f64) -> Option<[f64; 2]>, count: f64, own: f64) -> Vec<Rung> {
    let most = count / (count + 1.0);
    let spaced = (0..).map(|k| -libm::expm1(-RUNG_SPACING * f64::from(k)));
    let mut coverages = sorted(spaced.take_while(|&coverage| coverage < most).chain([most, own]));
    coverages.dedup();
    let rung = |coverage| limits(coverage).map(|[low, high]| [coverage, low, high]);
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

/// Above the top rung, its limits hold.
fn between_rungs(ladder: &[Rung], coverage: f64) -> Option<[f64; 2]> {
    let above =
        ladder.partition_point(|rung| rung[0] < coverage - 1e-12).min(ladder.len().checked_sub(1)?);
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
