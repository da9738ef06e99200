//! The constants of the coverage band, with their reasons. Losses are in log-likelihood.

use crate::model::trees::MAX_DEPTH;
use crate::solve::{Boosting, Settling};

// Rows.

/// The rows of the first stage. Each later one has `STAGE_GROWTH` times as many.
pub const FIRST_ROWS: usize = 2048;
pub const STAGE_GROWTH: usize = 8;
/// No more rows than these are used, nor more values of X, unless the coverage needs them to
/// leave `TAIL_ROWS` outside the band.
pub const ENOUGH_ROWS: usize = 131_072;
pub const MAX_VALUES: usize = 32_000_000;
pub const TAIL_ROWS: f64 = 20.0;
/// Whole weights become rows again, up to this many.
pub const MAX_COPIES: usize = 16_384;
/// Rows that are evaluated at a time.
pub const CHUNK: usize = 512;
/// The networks' inputs fill no more cells than this, unless that leaves fewer than a row has values
/// that are not zero, within `INPUTS`. A stage after the first has no more cells than `STAGE_VALUES`.
pub const INPUT_VALUES: usize = 1 << 20;
pub const INPUTS: [usize; 2] = [48, 256];
pub const STAGE_VALUES: usize = 1 << 20;
/// A column that lacks fewer values than this tries `STAND_INS` of its own in place of a missing one.
pub const LEARNED_MISSING: usize = 30;
pub const STAND_INS: usize = 16;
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
/// How far the log-scale may fall below that of the noisier rows, as a weight for the centre: with
/// few inputs, and with more, where the scale is less sure.
pub const WEIGHT_RANGE: [f64; 2] = [4.0, 1.5];
/// A logarithm is tried on a response with one tail this many times the other, in this many rows.
pub const SKEWED_RESPONSE: f64 = 2.0;
pub const SKEW_ROWS: usize = 40;
/// Bounds pass the regular responses by no more than this share of their range. The second is for a
/// logarithm, whose undoing turns a small error at an odd row into a vast one.
pub const MARGINS: [f64; 2] = [3.0, 0.25];

// Piles.

pub const MAX_PILES: usize = 4;
/// A small pile amid the other responses needs this many rows, for its chance to be learned.
pub const PILE_ROWS: f64 = 50.0;
/// The rows that the network of a pile's chance trains on, and its greatest log-odds.
pub const ODDS_ROWS: usize = 4096;
pub const MAX_ODDS: f64 = 15.0;
/// A pile with over this share is a steady reading with spikes, unless the features gain so much on it.
pub const STEADY: f64 = 0.75;
pub const PREDICTABLE: f64 = 5.0;
/// The trees that try to tell flagged rows by their features.
pub const PROBING_TREES: usize = 64;
/// Flagged rows are a tail if the trees save this share of their loss, and a misfit if they give
/// most of them this chance.
pub const FORESEEN: [f64; 2] = [0.02, 0.7];
/// A second regime reaches this many times as far as its rows do, since the centre will move.
pub const REGIME_ROOM: f64 = 1.3;
/// A region is nearly free of flagged rows if it has this much of their share.
pub const NEARLY_FREE: f64 = 0.4;
/// From this saving, flagged rows keep together in the features. Among many inputs, that is a misfit too.
pub const GATHERED: f64 = 0.15;
/// A piled row beyond the fence is an outlier where its chance is below the first of these. From
/// `FAR_PILE` times as far out, the others hold: for zero, which is often real, and for any other value.
pub const RARE_CHANCE: f64 = 0.025;
pub const FAR_CHANCES: [f64; 2] = [0.25, 0.5];
pub const FAR_PILE: f64 = 2.0;
/// A bound on a floor leaves its tail unspent. The other bound takes up to this share of that, and
/// the rest is a margin for an error in the chance.
pub const SPENT_SHARE: f64 = 0.5;
/// A least or greatest response is a limit if one row in so many has it, and at least so many rows.
pub const LIMIT_ONE_IN: usize = 20;
pub const LIMIT_ROWS: usize = 5;

// A second population.

/// Its least rows, and its least share: if its values are ordinary elsewhere, and if they are not.
pub const POPULATION_ROWS: usize = 10;
pub const POPULATION_SHARES: [f64; 2] = [0.03, 0.15];
/// Half of it has this many values, or lies within this many times the range that holds half of the regular errors.
pub const POPULATION_HEAPS: usize = 3;
pub const POPULATION_WIDTH: f64 = 2.5;

// Trees.

pub fn bins(rows: usize) -> usize {
    rows.isqrt().clamp(16, 128)
}
/// Up to this many rows, trees have `FOLDS`, and are also grown from nothing. Beyond, they have three.
pub const FEW_ROWS: usize = 3000;
pub fn tree_folds(rows: usize) -> usize {
    if rows > FEW_ROWS { 3 } else { FOLDS }
}
/// For a centre or a chance, on `rows` that are worth `count`. More rows bear deeper trees and longer steps.
pub fn detailed_trees(rows: usize, count: f64) -> Boosting<'static> {
    Boosting {
        depth: ((0.55 * libm::log2(rows as f64)) as usize).clamp(2, MAX_DEPTH),
        rate: (0.15 * (rows as f64 / 1000.0).max(1.0).sqrt().sqrt()).min(0.3),
        decay: (5.0 * count / rows as f64) as f32,
        max_trees: 400,
        patience: 2,
        least_gain: 4e-4 * count,
        entry: 2.0,
        signs: &[],
    }
}
/// For a scale or a shape, of which each row tells less.
pub fn coarse_trees(rows: usize, count: f64) -> Boosting<'static> {
    let detailed = detailed_trees(rows, count);
    let (depth, rate) = ((detailed.depth - 2).clamp(2, 5), detailed.rate / 1.5);
    Boosting { depth, rate, decay: 8.0 * detailed.decay, max_trees: 96, ..detailed }
}
/// What trees must gain for each row, since they slow every prediction: as a rule, and in a probe.
pub const ENTRIES: [f64; 2] = [3e-3, 0.02];
/// With few inputs, a first stage of this many rows shows whether trees would help.
pub const PROBING_ROWS: usize = 10_000;
/// The shares that trees grown from nothing may take beside the networks.
pub const TREE_SHARES: [f64; 6] = [0.0, 0.2, 0.35, 0.5, 0.65, 0.8];
/// They take longer steps, and fewer.
pub const BLEND_PACE: f64 = 1.7;
pub const BLEND_TREES: usize = 160;
/// The made-up rows on which a monotone band imitates the free one, and the real rows that each is from.
pub const IMITATED_ROWS: usize = 8192;
pub const PARENTS: usize = 3;
/// No later tree can take back a step that went too far, so the steps are short. The least gain is for each row.
pub const IMITATION: Boosting = Boosting {
    depth: 5,
    rate: 0.06,
    decay: 0.01,
    max_trees: 1200,
    patience: 2,
    least_gain: 2e-4,
    entry: 0.0,
    signs: &[],
};

// The pilot.

/// What a parameter costs at the start: nearly Schwarz's price, since each spare node could be
/// spent on outliers. Once those are out, it is half more than Akaike's.
pub fn start_price(rows: f64) -> f64 {
    0.4 * libm::log(rows).max(2.5)
}
pub const PRICE: f64 = 1.5;
/// The first networks have this share of the budget.
pub const START_SHARE: f64 = 0.25;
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
/// Those of a member at its last size, with few inputs and with many.
pub const MEMBER_STEPS: [usize; 2] = [15, 10];
/// The least gain for each row that is worth a larger network.
pub const WORTHWHILE: f64 = 1e-3;
pub const MAX_PARAMS: usize = 400;
/// The multiplications of one step: its normal equations, and their factors.
pub fn products(params: usize, rows: usize) -> f64 {
    (params * params * (rows + 3 * params)) as f64
}
/// The most that a step may cost, in a table of so many `rows`. With several inputs, trees learn
/// the rest sooner than a larger network would, above all for a scale or a chance.
pub fn budget(rows: usize, inputs: usize, is_centre: bool) -> f64 {
    let usual = 2.5e7 * libm::pow(rows.max(100) as f64 / 1000.0, 0.75);
    if inputs <= FEW_INPUTS {
        4e9
    } else if is_centre {
        usual
    } else {
        usual / 24.0
    }
}
/// With more columns than these, those that correlate best with the residuals get slopes.
pub const MAX_SLOPES: usize = 200;
/// Hidden nodes keep this many columns: at first those with the steepest slopes.
pub const NODE_INPUTS: usize = 12;
/// An input, and a slope, are dropped once the data determine less than this of them.
pub const IN_USE: [f64; 2] = [0.2, 0.5];
/// A new node is scored on this many rows, or on `ROWS_PER_NODE` for each node if that is more,
/// against this many linear terms.
pub const SCORED_ROWS: usize = 512;
pub const ROWS_PER_NODE: usize = 64;
pub const SCORED_SLOPES: usize = 16;
/// The most candidates in a generation of that search.
pub const MAX_POPULATION: usize = 40;
/// What a node pays for being `e` times as steep.
pub const STEEPNESS_PRICE: f64 = 1.5;

// Training.

/// The weight, in parameters, with which a group's variance is drawn to that of its family.
pub const POOLING: f64 = 0.1;
/// The same for the levels of one category, whose effects are alike in size.
pub const LEVEL_POOLING: f64 = 3.0;
/// The first damping, in priors. With many inputs, a bold first step lands on weights that the
/// evidence then excuses.
pub const FIRST_DAMPING: [f64; 2] = [0.0, 30.0];
/// The least damping after a failed step, below which the prior's own would hide it.
pub const LEAST_DAMPING: f64 = 3.0;
/// A step that promises less than this is not worth another try.
pub const NEGLIGIBLE_GAIN: f64 = 0.01;
/// Two steps in a row end the training if each gains less than this, and moves the level less.
/// With many inputs, trees will follow, so it ends sooner.
pub fn calm(rows: f64, inputs: usize) -> [f64; 2] {
    [0.1 + 2e-4 * rows, 0.03].map(|least| if inputs > FEW_INPUTS { 3.0 * least } else { least })
}
/// From this many parameters the evidence is costly, and is weighed at every third step.
pub const COSTLY_EVIDENCE: usize = 40;
/// An input matters from this prior variance of its weights on.
pub const RELEVANT: f64 = 0.003;

// Calibration.

/// Optimism up to this is corrected by a factor, and more by cross-fitting. The second figure
/// holds where cross-fitting is costly: with many inputs, or past this share of the budget.
pub const CORRECTABLE_OPTIMISM: [f64; 2] = [0.03, 0.1];
pub const COSTLY_SHARE: f64 = 0.08;
/// The rows that show where the bulk ends.
pub const FENCED_ROWS: usize = 32_768;
/// Limits shrink by no more than this for what the mean of the members gains over one.
pub const LEAST_SHRINKAGE: f64 = 0.85;
/// Outliers within this many times a dip might be regular. The band makes up for them if all outliers
/// are less than the first share of the rows, and ever less of them up to the second.
pub const DOUBTFUL: f64 = 2.5;
pub const FEW_OUTLIERS: [f64; 2] = [0.05, 0.1];
/// The folds, and how many times the rows are split into them for the centre and for the scale:
/// as a rule, and where that is costly.
pub const FOLDS: usize = 5;
pub const PARTITIONS: [[usize; 2]; 2] = [[3, 2], [1, 1]];
/// The members are trained again if their errors change the flags of this share of the rows.
pub const CHANGED_SHARE: f64 = 0.01;
/// The nodes that a member has beyond the pilot's.
pub const MORE_NODES: usize = 2;
/// A curve that needs this many nodes is seldom found again in a few steps from nothing.
pub const INTRICATE: usize = 9;
/// With fewer rows for each parameter, the pilot runs through many, and says little of the noise.
pub const INTERPOLATING: f64 = 12.0;
