//! The constants of the coverage band, with their reasons. Losses are in log-likelihood.

use crate::solve::Settling;

// Rows.

/// The rows of the first stage. Each later one has `STAGE_GROWTH` times as many.
pub const FIRST_ROWS: usize = 2048;
pub const STAGE_GROWTH: usize = 8;
/// No more rows than these are used, nor more values of X, unless the coverage needs them to
/// leave `TAIL_ROWS` outside the band.
pub const ENOUGH_ROWS: usize = 131_072;
pub const MAX_VALUES: usize = 32_000_000;
pub const TAIL_ROWS: f64 = 20.0;
/// More rows would narrow the band by less than one part in twice this.
pub const ROWS_PER_PARAMETER: f64 = 500.0;
/// Up to this many inputs, rows lie densely enough to pin a network down everywhere.
pub const FEW_INPUTS: usize = 2;

// Noise.

/// The least and greatest logarithm of a scale, in standard units.
pub const LOG_SCALES: [f64; 2] = [-21.0, 23.0];
/// The degrees of freedom that regular noise may have. The last is as good as normal.
pub const DOFS: [f64; 4] = [2.5, 4.0, 8.0, 30.0];
pub const MIXTURE_DOF: f64 = 6.0;
/// Heavier tails let a noisy stretch pull the scale up, rather than pass for outliers.
pub const SCALE_DOF: f64 = 3.0;
/// The share of outliers that a mixture starts from, and the scales that their density reaches.
pub const OUTLIER_SHARE: f64 = 0.2;
pub const OUTLIER_REACH: f64 = 50.0;
/// The robust start looks no finer than about 0.2% of the spread of y, lest it fit one stretch
/// perfectly and give up on the others.
pub const LEAST_LEVEL: f64 = -6.0;
/// The quantiles of the scale for the quietest, the noisier and the noisiest rows. The few at the
/// far end of a feature can draw it anywhere, so it is held between the outer two.
pub const SCALE_QUANTILES: [f64; 3] = [0.01, 0.9, 0.995];
/// How far the log-scale may fall below that of the noisier rows: as a weight for the centre, and
/// where piled rows would draw it to zero.
pub const WEIGHT_RANGE: f64 = 4.0;
pub const PILED_RANGE: f64 = 2.5;
/// A row is regular within this many steps of a rounded response, or noisy scales of a piled one.
pub const TIED_STEPS: f64 = 2.0;
pub const PILED_SCALES: f64 = 2.5;

// The pilot.

/// What a parameter costs at the start: nearly Schwarz's price, since each spare node could be
/// spent on outliers. Once those are out, it is half more than Akaike's.
pub fn start_price(rows: usize) -> f64 {
    0.4 * libm::log(rows as f64).max(2.5)
}
pub const PRICE: f64 = 1.5;
/// The lead that a start needs over one that bends less readily to outliers.
pub const HANDICAP: f64 = 8.0;
/// The mixture gives up on hard stretches, so it is preferred only below this share of regular rows.
pub const BESET: f64 = 0.7;
/// Refits end once the flags have settled, and the log-scale has to within `SETTLED_LEVEL`.
pub const SETTLING: Settling = Settling { rounds: 5, tolerance: 0.01 };
pub const SETTLED_LEVEL: f64 = 0.7;

// Growth.

/// The hidden nodes that a network takes in turn, half more each time.
pub const SIZES: [usize; 8] = [2, 4, 6, 9, 13, 19, 28, 40];
/// The most training steps at one size, and for a network that is already near its fit.
pub const STEPS: usize = 15;
pub const FEW_STEPS: usize = 8;
/// The least gain for each row that is worth a larger network.
pub const WORTHWHILE: f64 = 1e-3;
/// A network's most parameters, and the most multiplications for one step's normal equations.
pub const MAX_PARAMS: usize = 400;
pub const MAX_PRODUCTS: f64 = 2e9;
/// With more columns than these, those that correlate best with the residuals get slopes.
pub const MAX_SLOPES: usize = 200;
/// The first hidden nodes see this many columns: those with the steepest slopes.
pub const FIRST_INPUTS: usize = 12;
/// An input, and a slope, are dropped once the data determine less than this of them.
pub const IN_USE: [f64; 2] = [0.2, 0.5];
/// A new node is scored on this many rows, or on `ROWS_PER_NODE` for each node if that is more,
/// against this many linear terms.
pub const SCORED_ROWS: usize = 512;
pub const ROWS_PER_NODE: usize = 64;
pub const SCORED_SLOPES: usize = 16;
/// What a node pays for being `e` times as steep.
pub const STEEPNESS_PRICE: f64 = 1.5;

// Training.

/// The weight, in parameters, with which a group's variance is drawn to that of its family.
pub const POOLING: f64 = 0.1;
/// The first damping, in priors. With many inputs, a bold first step lands on weights that the
/// evidence then excuses.
pub const FIRST_DAMPING: [f64; 2] = [0.0, 30.0];
/// The least damping after a failed step, below which the prior's own would hide it.
pub const LEAST_DAMPING: f64 = 3.0;
/// A step that promises less than this is not worth another try.
pub const NEGLIGIBLE_GAIN: f64 = 0.01;
/// Two steps in a row end the training if each gains less than this, and moves the level less.
pub fn calm(rows: usize) -> [f64; 2] {
    [0.1 + 2e-4 * rows as f64, 0.03]
}
/// From this many parameters the evidence is costly, and is weighed at every third step.
pub const COSTLY_EVIDENCE: usize = 40;
/// An input matters from this prior variance of its weights on.
pub const RELEVANT: f64 = 0.003;

// Calibration.

/// Optimism up to this is corrected by a factor, and more by cross-fitting. The second figure
/// holds where the rows times the squared parameters make cross-fitting costly.
pub const CORRECTABLE_OPTIMISM: [f64; 2] = [0.03, 0.1];
pub const COSTLY_PRODUCTS: usize = 12_000_000;
/// The folds, and how many times the rows are split into them.
pub const FOLDS: usize = 5;
pub const CENTRE_PARTITIONS: usize = 3;
pub const SCALE_PARTITIONS: usize = 2;
/// A curve that needs this many nodes is seldom found again in a few steps from nothing.
pub const INTRICATE: usize = 9;
/// With fewer rows for each parameter, the pilot runs through many, and says little of the noise.
pub const INTERPOLATING: f64 = 12.0;
