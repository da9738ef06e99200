//! The constants of the rank fit, with their reasons. The response is in units of its MAD.

use crate::solve::Termination;

/// The rows that give a column its centre and scale.
pub const UNIT_ROWS: usize = 255;

// The high-breakdown start.

/// The rows that the start is made on, and those that its many first tries are, for some terms.
pub fn start_rows(terms: usize) -> [usize; 2] {
    [2000 + 20 * terms, 200 + 8 * terms]
}
/// Enough exact fits to few rows that one has no outlier, as long as that is within reach.
pub fn elemental_fits(terms: usize) -> usize {
    (3 << terms.min(5)).min(100_000 / terms.pow(3))
}
/// The starts that go on from each stage of Fast-S, beyond an eighth of the exact fits at first.
pub const FINALISTS: usize = 3;
/// The stages: each has fewer starts and more steps.
pub const STAGES: [Termination; 3] = [
    Termination { steps: 2, tolerance: 1e-3 },
    Termination { steps: 10, tolerance: 1e-3 },
    Termination { steps: 30, tolerance: 1e-3 },
];
/// The descent from zero, which needs no luck, at any number of columns.
pub const FROM_ZERO: Termination = Termination { steps: 50, tolerance: 1e-2 };
/// The steps to an efficient fit, on which two starts are compared.
pub const EFFICIENT: Termination = Termination { steps: 4, tolerance: 1e-4 };
/// The scale of an exact fit.
pub const LEAST_SCALE: f64 = 1e-14;
/// Up to this share of far rows cannot change a start, and need none of their own.
pub const FEW_FAR_ROWS: f64 = 0.02;

// Leverage.

/// A column with no more values than this holds categories, among which no row is far.
pub const MAX_LEVELS: usize = 8;
/// Half of the rows must be enough for a covariance matrix.
pub const ROWS_PER_COLUMN: usize = 6;
/// A far row exceeds this quantile of the Gaussian squared distance by `FAR_MARGIN`.
pub const FAR_QUANTILE: f64 = 0.999;
pub const FAR_MARGIN: f64 = 1.5;
/// The first step concentrates half of the rows, and the others let it grow back.
pub const CONCENTRATION_STEPS: usize = 4;

// The refits.

/// A fit that only judges rows needs to be good to a part of a standard error.
pub fn rough(rows: usize) -> Termination {
    Termination { steps: 20, tolerance: 0.3 / rows as f64 }
}
pub fn last_descent(rows: usize) -> Termination {
    Termination { steps: 200, tolerance: 1e-15 * rows as f64 }
}
/// A cluster can mask itself among at most this many rows for each term, and in all.
pub const MASKING_ROWS: [usize; 2] = [10, 120];
/// A cluster that can is large enough to hold one of this many rows.
pub const CLUSTER_CENTRES: usize = 30;
/// The greatest cluster that is looked for, and the chance of finding one in normal noise.
pub const MAX_CLUSTER: usize = 24;
pub const FALSE_CLUSTER: f64 = 0.01;
/// Of the fits with and without a cluster, one that keeps fewer rows needs this share of the scale.
pub const CLEARLY_TIGHTER: f64 = 0.6;
/// A category is split if this share of it and this many rows are outliers, and elsewhere under
/// half that share.
pub const SPLIT_SHARE: f64 = 1.0 / 3.0;
pub const SPLIT_ROWS: f64 = 8.0;

// The descent of the dispersion.

/// The tolerance of Rfit's estimator. Small fits go on to the last digits, which cost them little.
pub fn last_tolerance(rows: usize, slopes: usize) -> f64 {
    (1e-16 * (rows * slopes * slopes) as f64).max(1e-14 * rows as f64).min(1e-9)
}
/// That of the default: from a few hundred rows, a hundredth of a standard error.
pub fn default_tolerance(rows: usize, slopes: usize) -> f64 {
    last_tolerance(rows, slopes).max(if rows > 256 { 1e-4 / rows as f64 } else { 0.0 })
}
/// Ties or sign scores make creases at any size, where the last digits cost too much.
pub fn concession(rows: usize, iteration: usize) -> f64 {
    (1e-10 * (rows * iteration) as f64).powi(2).min(1e-8)
}
/// The response's own quartiles are about half of this apart, so a start beyond it is no use.
pub const WIDEST_SPREAD: f64 = 4.0;
/// A fresh metric is never smaller: residuals that tie on a crease would bring it to a halt.
pub const NARROWEST_SPREAD: f64 = 1e-7;
/// A metric is out of date once the residuals have shrunk to this share.
pub const SHRUNK: f64 = 0.2;
pub const SHORTEST_STEP: f64 = 1e-4;
/// Wolfe's conditions: the least share of the promised fall, and the most of the slope that stays.
pub const WOLFE: [f64; 2] = [1e-4, 0.5];
/// Wilcoxon's tau over the distance between the quartiles, for Gaussian noise.
pub const TAU_PER_SPREAD: f64 = 0.76;
