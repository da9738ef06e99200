//! The constants of `fit_curve`, with their reasons. Calls of the function are its cost.

use crate::solve::Termination;

/// A record of twice this many samples, or more, is searched on this many.
pub const SEARCH_SAMPLES: usize = 2000;
/// A feature with fewer of those samples than `SEEN` gets up to `ADDED` more, this many times.
/// It must be `TALL` scales high, which slow noise seldom is.
pub const TALL: f64 = 2.8;
/// Outliers seldom make a run of this many by chance.
pub const PLAIN_RUN: usize = 6;
pub const SEEN: usize = 16;
pub const ADDED: usize = 48;
pub const ADDITIONS: usize = 3;

// Starts.

/// The width of a Cauchy loss, as a multiple of a quantile of the errors' sizes.
#[derive(Clone, Copy)]
pub struct Bandwidth {
    pub quantile: f64,
    pub multiple: f64,
}

/// Robust descents take these in turn: the widest finds a narrow feature, and the narrowest
/// survives the most outliers.
pub const BANDWIDTHS: [Bandwidth; 3] = [
    Bandwidth { quantile: 0.7, multiple: 1.5 },
    Bandwidth { quantile: 0.5, multiple: 0.4 },
    Bandwidth { quantile: 0.95, multiple: 2.0 },
];
/// The draws that a start is the best of. They grow as the easy starts fail.
pub fn draws(genes: usize, round: usize) -> usize {
    (2 + 2 * genes) * (1 + round.min(12) / 2)
}
/// One round in this many evolves its start, with this many calls for each gene.
pub const EVOLVED_EVERY: usize = 8;
pub const CALLS_PER_GENE: usize = 150;
/// The reweightings that get the linear parameters past the outliers. They cost no calls.
pub const REWEIGHTINGS: usize = 3;

// Landmarks.

/// The first rounds mostly find the fit, and cost less.
pub const LANDMARK_ROUND: usize = 3;
/// Among more predictors than this, no sample has near neighbours.
pub const MAX_DIMENSIONS: usize = 3;
/// The stretches and cycles that suggest starts, and the most starts that each does.
pub const TALL_STRETCHES: usize = 6;
pub const CYCLES: usize = 2;
pub const MAX_PROPOSALS: usize = 96;
/// A start with this many times the squares of the fit that suggested it is not worth a descent.
pub const FAR_WORSE: f64 = 3.0;
/// The standard errors by which a stretch passes the strongest that noise is likely to have.
pub const STANDS_OUT: f64 = 1.0;
/// A sample this many scales from its neighbours is a spike, even if a fit meets it.
pub const LONE_SPIKE: f64 = 30.0;
/// In a stretch, a residual this many times the size of most is no part of its feature.
pub const FEATURE_TOP: f64 = 4.0;
/// A parameter is a frequency if that cycle has this share of its derivative, on so many samples.
pub const CYCLING: f64 = 0.15;
pub const CYCLING_SAMPLES: usize = 128;
/// The gaps on each side that a step is tried in. Those within `PLAUSIBLE_STEP` of the least
/// bisquare loss, of `STEP_WIDTH` scales, make up its interval. That is the usual 7.35 for a change
/// point's likelihood ratio, in this loss's units.
pub const GAPS_TRIED: usize = 24;
pub const PLAUSIBLE_STEP: f64 = 0.45;
pub const STEP_WIDTH: f64 = 7.0;
/// Gaps within this much of it are as good.
pub const SAME_STEP: f64 = 0.02;

// Descents.

/// A start descends in at most so many stages, so that its loss can narrow between them.
pub const STAGES: usize = 30;
pub const ROBUST_STAGE: Termination = Termination { steps: 5, tolerance: 1e-2 };
pub const SQUARED_STAGE: Termination = Termination { steps: 5, tolerance: 1e-5 };
/// A stage with over twice the best loss is dropped, unless it leaves less than this share.
pub const CATCHING_UP: f64 = 0.9;
/// The descent at the noise's own scale.
pub const POLISH: Termination = Termination { steps: 30, tolerance: 2e-3 };

/// The last fit. Where a cost has corners, a tenth of a standard error is near enough.
pub fn last_descent(is_smooth: bool, samples: usize) -> Termination {
    Termination {
        steps: 300,
        tolerance: if is_smooth { 1e-13 } else { 1e-2 / samples.max(1000) as f64 },
    }
}

/// Among more samples than this, the flags need no leverages.
pub const LEVERAGE_SAMPLES: usize = 1000;
/// The relative error of a derivative by differences.
pub const DIFFERENCE_ERROR: f64 = 5e-8;
/// A parameter with more than this part in a change that the data cannot see is undetermined.
pub const INVOLVED: f64 = 1e-4;

// Comparing optima, and stopping.

/// The neighbours whose differences give a local scale, and the multiple of the overall scale that
/// such a figure may reach by chance.
pub const NEIGHBOURS: usize = 24;
pub const CHANCE_RATIO: f64 = 1.4;
/// In a comparison, no residual counts for more than this many scales.
pub const CAP: f64 = 5.0;
/// Residuals below this share of the response are as good as none.
pub const EXACT: f64 = 1e-10;
/// The squared distance, in scales, within which two fits are one. Robust descents end sooner.
pub fn same_fit(is_robust: bool, samples: usize) -> f64 {
    if is_robust { 1.0 + 0.005 * samples as f64 } else { 0.05 }
}
/// Of two that are one, that nearer to the guess by this replaces the other.
pub const NEARER: f64 = 0.1;
/// A gene this many times its guess's size away from it may have a mirror image that is nearer.
pub const MIRROR_DISTANCE: f64 = 1.5;
/// With fewer samples, residuals cannot show that they hold no pattern.
pub const ENOUGH_TO_JUDGE: usize = 30;
/// With fewer for each parameter, the variance of the fit matters beside that of the noise.
pub const AMPLE_SAMPLES: usize = 12;
/// A curve that spans fewer scales than this may be a flat line through the signal.
pub const LEAST_SPAN: f64 = 8.0;
/// A sample with this leverage has a parameter to itself, as a pole gives it.
pub const SPIKE_LEVERAGE: f64 = 0.99;

/// The starts that must agree on a fit whose residuals have a pattern. It takes one more
/// unless a guess led to it, and it spans `CLEAR_SPAN` scales.
pub const WITH_PATTERN: usize = 4;
pub const CLEAR_SPAN: f64 = 20.0;
/// The rounds with no better fit that end the search: few if the best one is convincing.
pub fn patience(genes: usize, is_convincing: bool) -> usize {
    if is_convincing { 4 + 2 * genes } else { 10 + 6 * genes }
}
pub fn max_rounds(genes: usize) -> usize {
    100 + 20 * genes
}

// Linearity.

/// Points to try before giving up on a parameter that has no effect, or no finite one.
pub const PROBES: usize = 12;
/// Where along a line its straightness is tested. No symmetry of a function would pass there.
pub const BETWEEN: f64 = 0.382;
/// Every other probe shrinks the linear parameters by a power of this, to uncover small terms.
pub const FAINT: f64 = 1e-6;
/// Linear columns are orthogonalised if the others leave less than this share of one's squares.
pub const ILL_CONDITIONED: f64 = 1e-10;
