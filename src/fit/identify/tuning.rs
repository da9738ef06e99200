//! The constants of `identify`, with their reasons. Spreads are those of the output's bulk.

use crate::model::process::Process;
use crate::solve::Termination;

// Descents.

/// Enough to tell which of some starts is in the best basin.
pub const QUICK: Termination = Termination { steps: 12, tolerance: 2e-3 };
/// Enough to compare optima, and to flag outliers.
pub const ROUGH: Termination = Termination { steps: 40, tolerance: 3e-4 };
/// The same two for an initial state, which has few unknowns and few samples.
pub const QUICK_STATE: Termination = Termination { steps: 6, tolerance: 1e-2 };
pub const EXACT_STATE: Termination = Termination { steps: 30, tolerance: 1e-6 };
/// Enough to compare held-out errors.
pub const FOLD_REFIT: Termination = Termination { steps: 25, tolerance: 1e-4 };

/// The last fit. Where a cost has corners, a thirtieth of a standard error is near enough.
pub fn last_descent(is_smooth: bool, samples: usize) -> Termination {
    Termination {
        steps: 100,
        tolerance: if is_smooth { 1e-9 } else { (1e-3 / samples as f64).min(1e-6) },
    }
}

// The search.

/// The samples that a long record is searched on: enough for each parameter, and for the lags.
pub fn excerpt_samples(samples: usize, params: usize, lead_in: usize) -> usize {
    2048.max(40 * params).max(8 * lead_in).max(samples / 64)
}

/// The most rounds of starts: for a model that is given, and for each that is tried.
pub const ROUNDS: usize = 8;
pub const TRIAL_ROUNDS: usize = 4;
/// The searches in each round of a nonlinear model, which has many optima.
pub const SEARCHES: usize = 3;
/// A search only has to reach a basin, so it is short and small.
pub const GENERATIONS: usize = 3;
pub fn population(dimensions: usize) -> usize {
    (6 + 3 * dimensions).min(24)
}
/// Losses that differ by less than this share are taken for the same optimum.
pub const SAME_LOSS: f64 = 0.01;
/// Fits are compared at no finer scale than this, in spreads. Else one that is exact while the
/// plant rests, and wrong elsewhere, would beat all that are merely good.
pub const FINEST_SCALE: f64 = 0.01;
/// Many starts can agree on a nonlinear fit that explains little, so one more has to for each
/// this many spreads that its scale has, up to `MAX_EXTRA_HITS`.
pub const SCALE_PER_HIT: f64 = 0.2;
pub const MAX_EXTRA_HITS: f64 = 4.0;
/// A NARX is slow to fit, and needs no second start if its scale is below this, in spreads.
pub const CONVINCING_SCALE: f64 = 0.02;
/// A start can spare samples but not an outlier, so it flags at this share of the usual scale.
pub const SUSPICION: f64 = 0.7;
/// The samples on each side in the running median that shows spikes before there is any fit.
pub const MEDIAN_REACH: usize = 4;
/// The least scale of a spike, in spreads, as a smooth signal is often its own running median.
pub const LEAST_SPIKE: f64 = 0.1;
/// A fit with a scale above this, in spreads, may lie between the outliers and the bulk. It is
/// tried at a `NARROWING` of its scale, which has to leave these shares of it, quickly and at last.
pub const COMPROMISE_SCALE: f64 = 0.05;
pub const NARROWING: f64 = 0.1;
pub const SHARPER: [f64; 2] = [0.6, 0.4];

// Units and states.

/// Residuals below this many spreads are the rounding of a simulation.
pub const RESOLUTION: f64 = 1e-7;
/// A signal rests at zero if it comes this near, and a nonlinearity has seen zero if its variable
/// does, as shares of their ranges.
pub const NEAR_ZERO: f64 = 0.1;
pub const SEEN_ZERO: f64 = 0.25;
/// An outer line of a piecewise block rests on a tenth of the samples, or on this many.
pub const OUTER_SAMPLES: usize = 30;
/// The samples of a recording that set its state, where the rest are not to.
pub const HEAD: usize = 60;
/// The levels across its range at which an unknown state is tried.
pub const STATE_LEVELS: usize = 7;
/// A less likely guess of a state has to lower the loss to this share, and then by one more.
pub const CLEARLY_BETTER: f64 = 0.8;
/// A Cauchy loss of this for each sample is that of the noise, and leaves nothing to gain.
pub const NOISE_LOSS: f64 = 0.25;
/// An output is implausible once it is outside the fitted range by this share of it.
pub const PLAUSIBLE: f64 = 0.5;

/// Rounding leaves a scale of at least this many steps, so the next value is never an outlier.
pub const COARSE_SCALE: f64 = 0.35;
/// The inputs begin with a baseline if they keep still for this many samples.
pub const BASELINE: usize = 3;
/// What a free start has to gain over a steady one, in twice the log-likelihood: at all, and for each state.
pub const STEADY_PRICE: [f64; 2] = [10.0, 4.0];

// The disturbance.

/// Errors have a memory if they are this many, and Box and Pierce's statistic of eight lags passes
/// this, as it does by chance once in a few thousand fits.
pub const DISTURBED_SAMPLES: f64 = 60.0;
pub const COLOURED: f64 = 30.0;
/// Up to this many samples, a linear plant is searched for again under the disturbance.
pub const SEARCHED_SAMPLES: usize = 50_000;
/// The turns of plant and disturbance. The first choose its orders, and they end once its scale settles.
pub const DISTURBED_ROUNDS: usize = 6;
pub const CHOOSING_ROUNDS: usize = 2;
pub const SETTLED_SCALE: f64 = 2e-3;
/// What a step of the disturbance costs, in Cauchy's loss.
pub const STEP_PRICE: f64 = 4.0;
/// An input answers a surprise within this many samples: by these standard errors, and this correlation.
pub const FEEDBACK_LAGS: usize = 3;
pub const FEEDBACK: [f64; 2] = [6.0, 0.25];
/// Errors below this many spreads cannot bias a fit through feedback.
pub const MATERIAL: f64 = 0.02;
/// Fits are compared at a horizon that a recording holds this many times, up to `MAX_HORIZON`.
pub const HORIZONS: usize = 20;
pub const MAX_HORIZON: usize = 200;
/// The share of its error at that horizon that a fit hides, for each unknown in a horizon, and at most.
pub const OVERFIT: f64 = 2.0;
pub const MAX_OVERFIT: f64 = 0.15;
/// A walk whose zeros sum to less than this is slow beside its noise.
pub const SLOW_WALK: f64 = -0.8;
/// The first samples, which give the level of a steady start under a wandering disturbance.
pub const LEVEL_SAMPLES: usize = 10;
/// A disturbance that fades may raise the squared error of the free run by this factor.
pub const FREE_RUN_LOSS: f64 = 1.3;
/// A step response has faded at this share of its first value.
pub const FADED: f64 = 0.1;
/// The delays that a pilot tries besides those that are guessed.
pub const PILOT_DELAYS: [usize; 6] = [1, 2, 4, 6, 9, 13];

// Process models.

/// The samples of the step response that a start is read from, and its dead times, as shares of the
/// time to 5%.
pub const STEP_SAMPLES: usize = 20_000;
pub const DEAD_TIME_STARTS: [f64; 2] = [1.0, 0.4];
/// The first descent has a loss this many times as wide as the noise.
pub const WIDE_START: f64 = 3.0;
/// A dead time moves by so many samples within one filter, and through at most so many filters.
pub const DEAD_TIME_MARGIN: usize = 6;
pub const MAX_WINDOWS: usize = 40;
/// A time constant has at least so many samples, and at most so many recordings.
pub const SHORTEST_LAG: f64 = 0.02;
pub const LONGEST_LAG: f64 = 100.0;
/// Those that a bump is tried with, and how far behind the best filter one may be, in twice the log-likelihood.
const LAG: Process =
    Process { poles: 1, zero: false, integrator: false, underdamped: false, dead_time: true };
pub const PROCESSES: [Process; 6] = [
    LAG,
    Process { poles: 2, ..LAG },
    Process { poles: 2, underdamped: true, ..LAG },
    Process { poles: 2, zero: true, ..LAG },
    Process { poles: 0, integrator: true, ..LAG },
    Process { integrator: true, ..LAG },
];
pub const PROCESS_FAVOUR: f64 = 12.0;

// The choice of a model.

/// An input that moves no more often than this shows nothing of a nonlinearity.
pub const BUMP_MOVES: usize = 3;
/// The entries of Jacobians after which no further model is begun, up to `BUDGET_SAMPLES`. It is
/// a count, so that a seed gives the same choice on any machine and after any speed-up.
pub const BUDGET: f64 = 8e8;
pub const BUDGET_SAMPLES: f64 = 4500.0;
/// The shares of it for linear models, their neighbours, nonlinear ones, and at least for theirs.
pub const STAGES: [f64; 4] = [0.3, 0.12, 0.45, 0.2];
/// The samples that the choice is made on, or a 64th of them.
pub const CHOICE_SAMPLES: usize = 3000;
/// The first models, as taps and poles: short and long responses, and low orders.
pub const FIRST_ORDERS: [(usize, usize); 7] =
    [(1, 0), (3, 0), (8, 0), (24, 0), (1, 1), (2, 2), (3, 3)];
/// The poles of the lags by which a delay is guessed: time constants from 0 to 200 samples.
pub const GUESS_POLES: [f64; 6] = [0.0, 0.5, 0.8, 0.93, 0.98, 0.995];
/// A periodic input repeats its best delay, so a later one has to explain this much more.
pub const LATER_DELAY: f64 = 1.05;
/// No model that is tried is larger, nor has fewer samples for each unknown.
pub const MAX_CHOSEN_PARAMS: usize = 130;
pub const MAX_POLES: usize = 8;
pub const MAX_TAPS: usize = 32;
pub const MAX_DELAY: usize = 10_000;
pub const SAMPLES_PER_UNKNOWN: usize = 4;
/// Models are tried in batches, for threads. The record is cut into stretches, for the folds.
pub const BATCH: usize = 8;
pub const FOLDS: usize = 4;
pub const STRETCHES: usize = 8;
/// A nonlinear model has to stay bounded under inputs this many times their size.
pub const STRESS_GAINS: [f64; 2] = [1.15, 0.5];
/// Among equals the simpler wins: an error is charged its model's size to the power of this over
/// the root of the independent errors, up to `MAX_THRIFT`.
pub const THRIFT: f64 = 2.2;
pub const MAX_THRIFT: f64 = 0.25;
