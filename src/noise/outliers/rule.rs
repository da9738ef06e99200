//! The outlier rule, on standardised residuals. An outlier lies beyond a dip in the tail, or
//! farther out than the tail of the regular residuals would carry one.

use super::fences::fences;
use crate::data::quantile;
use crate::noise::scale::scale;

/// Nothing is an outlier within this many sigmas, or what is as rare under Student's t.
const SIGMAS: f64 = 3.5;
/// The bulk grows from the residuals within this many robust scales.
const FIRST_REACH: f64 = 3.0;
const MAX_ROUNDS: usize = 20;
/// The shares beyond the two quantiles through which a tail is taken to fall exponentially.
const SHOULDER: [f64; 2] = [0.25, 0.05];
/// It ends where it leaves this many rows, within the limits of a share of all. Among many rows
/// a dip shows well, so there the tail may reach farther.
const ROWS_BEYOND: f64 = 0.05;
const SHARES_BEYOND: [f64; 2] = [1e-4, 1e-3];
/// So many rows would show a dip, if they were outliers.
const HEAVY_TAIL: usize = 10;
/// The logarithm of the ratio of the two deciles' distances from the median: for plain skew, for
/// what chance gives times the root of the count, and at most.
const SKEWED: f64 = 0.45;
const SKEWED_BY_CHANCE: f64 = 5.5;
const MAX_SKEW: f64 = 1.5;
/// The ninth decile of the normal distribution.
const DECILE: f64 = 1.2816;
const MEAN_SIZE_TO_SIGMA: f64 = 1.2533;

/// The regular residuals.
#[derive(Clone, Copy)]
pub struct Bulk {
    pub centre: f64,
    /// Their standard deviation, if they are normal.
    pub scale: f64,
    /// The least and the greatest that one may be.
    pub fences: [f64; 2],
}

impl Bulk {
    /// Of some residuals in order, after a fit of `fitted` parameters, `zeroed` of which may each
    /// have taken one to zero. There is at least one.
    pub fn of(mut values: Vec<f64>, fitted: usize, zeroed: usize) -> Self {
        let half = values.windows(values.len() / 2 + 1);
        let length = |run: &&[f64]| run[run.len() - 1] - run[0];
        let shortest = half.min_by(|a, b| length(a).total_cmp(&length(b))).unwrap_or(&values);
        let mode = quantile(shortest, 0.5);
        let sizes = &mut Vec::from_iter(values.iter().map(|value| value - mode));
        let unit = scale(sizes, zeroed).max(f64::MIN_POSITIVE);
        // Copies of a row would pass for a crowd, and the room between them for gaps.
        values.dedup_by(|a, b| *a - *b < 1e-7 * unit);
        let within = |[low, high]: [f64; 2]| {
            let first = values.partition_point(|&value| value < low).min(values.len() - 1);
            &values[first..values.partition_point(|&value| value <= high).max(first + 1)]
        };
        let first = [mode - FIRST_REACH * unit, mode + FIRST_REACH * unit];
        let (mut bulk, mut dips) = (Self { centre: mode, scale: unit, fences: first }, None);
        let freedom = (within(first).len() as f64 - fitted as f64).max(2.0);
        // This form of Student's quantile is good to a few percent, and a hundred times quicker.
        let student = libm::expm1(SIGMAS * SIGMAS * (freedom - 1.5) / (freedom - 1.0).powi(2));
        // With few rows a parameter, some subset always fits far too well.
        let crowding = 1.0 + (fitted.saturating_sub(1) as f64 / freedom).powi(2);
        let sigmas = (freedom * student).sqrt() * crowding;
        let beyond = (ROWS_BEYOND / values.len() as f64).clamp(SHARES_BEYOND[0], SHARES_BEYOND[1]);
        let stretch = libm::log(SHOULDER[1] / beyond) / libm::log(SHOULDER[0] / SHOULDER[1]);
        let ends_of = |sorted: &[f64]| {
            [SHOULDER, SHOULDER.map(|share| 1.0 - share)].map(|shares| {
                let [inner, outer] = shares.map(|share| quantile(sorted, share));
                outer + stretch * (outer - inner)
            })
        };
        for _ in 0..MAX_ROUNDS {
            let regular = within(bulk.fences);
            let (centre, count) = (quantile(regular, 0.5), regular.len() as f64);
            let sizes: f64 = regular.iter().map(|value| (value - centre).abs()).sum();
            let freedom = (count - zeroed as f64).max(1.0);
            let scale = (MEAN_SIZE_TO_SIGMA * sizes / (count * freedom).sqrt()).max(0.5 * unit);
            let [below, above] = skewed_reach(regular).map(|far| far.max(sigmas * scale));
            let least = [centre - below, centre + above];
            let mut ends = ends_of(regular);
            if within(least).len() < values.len() {
                let [low, high] = *dips.get_or_insert_with(|| {
                    let standard = values.iter().map(|value| (value - centre) / unit);
                    fences(&Vec::from_iter(standard)).map(|fence| centre + unit * fence)
                });
                // Many rows with no dip before them are a heavy tail, which the bulk cuts short.
                let whole = ends_of(within([low, high]));
                for (side, beyond) in [[low, ends[0]], [ends[1], high]].into_iter().enumerate() {
                    if beyond[0] < beyond[1] && within(beyond).len() >= HEAVY_TAIL {
                        ends[side] = whole[side];
                    }
                }
                ends = [ends[0].max(low), ends[1].min(high)];
            }
            bulk = Self { centre, scale, fences: [ends[0].min(least[0]), ends[1].max(least[1])] };
            if within(bulk.fences).len() == regular.len() {
                break;
            }
        }
        bulk
    }

    /// A scale that has learned a misfit's size leaves two tight clusters, one for each sign. If
    /// this is one of them, the bulk is both.
    pub fn about_zero(self) -> Self {
        let Self { centre, scale, fences: [low, high] } = self;
        let (whole, reach) = (libm::hypot(centre, scale), SIGMAS * libm::hypot(centre, scale));
        let both = Self { centre: 0.0, scale: whole, fences: [low.min(-reach), high.max(reach)] };
        if centre.abs() > scale { both } else { self }
    }
}

/// For a fit that has left out the rows beyond some `dips`, and has no parameters to allow for: the
/// dips, drawn in to the end of the bulk of the `regular` residuals, which are in order.
pub fn flagging_fences(dips: [f64; 2], regular: Vec<f64>) -> [f64; 2] {
    let [low, high] = Bulk::of(regular, 0, 0).fences;
    [dips[0].max(low).min(0.0), dips[1].min(high).max(0.0)]
}

/// How far below and above their median a lognormal fit to some `sorted` values reaches at
/// [`SIGMAS`]. Zero, except on a side that is plainly the longer.
fn skewed_reach(sorted: &[f64]) -> [f64; 2] {
    let [low, middle, high] = [0.1, 0.5, 0.9].map(|share| quantile(sorted, share));
    let chance = SKEWED_BY_CHANCE / (sorted.len() as f64).sqrt();
    [(middle - low, high - middle), (high - middle, middle - low)].map(|(own, other)| {
        let skew = libm::log(own / other).min(MAX_SKEW) - chance;
        let reach = libm::expm1(skew / DECILE * SIGMAS) / libm::expm1(skew);
        if skew > SKEWED { own * reach } else { 0.0 }
    })
}
