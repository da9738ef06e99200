//! How the adaptive DE sets each trial's scale factor, crossover rate and greed.
//!
//! Most trials follow L-SRTDE, whose short steps average over the ripples of a rugged objective.
//! A small population loses its spread that way, and stalls in a curved valley. So the scarcer the
//! members are, the more trials take SHADE's scale factors, and draw on an archive.
//!
//! The constants that are not L-SRTDE's or SHADE's were tuned on CEC 2017.

use std::ops::Range;

use crate::search::random::Digits;

/// The length of the success history, as in L-SRTDE.
const MEMORY: usize = 5;
/// A search starts neutral in its success rate and scale, and crosses every gene.
const INITIAL: SuccessHistory =
    SuccessHistory { success_rate: 0.5, rates: [1.0; MEMORY], scales: [0.5; MEMORY], next: 0 };

/// Members are wholly scarce up to this many, and so many more for each variable.
const SCARCE_SIZE: usize = 30;
const SCARCE_PER_VARIABLE: usize = 2;
/// L-SRTDE's p-best share is `PBEST_SHARE * exp(-GREED * success rate)`, of two members or more.
const PBEST_SHARE: f64 = 0.7;
const GREED: f64 = 7.0;
const MIN_PBEST: usize = 2;
/// Scarce members are less greedy by this much, to keep their spread.
const GREED_RELIEF: f64 = 3.0;

/// L-SRTDE's scale factor is `MIN_SCALE + SCALE_RISE * tanh(SCALE_SLOPE * success rate)` and noise.
const MIN_SCALE: f64 = 0.4;
const SCALE_RISE: f64 = 0.25;
const SCALE_SLOPE: f64 = 5.0;
const SCALE_DEVIATION: f64 = 0.02;
/// L-SRTDE's noise in the crossover rate. Scarcity doubles it, to SHADE's.
const RATE_DEVIATION: f64 = 0.05;
/// SHADE's noise in both the scale factor and the crossover rate.
const SHADE_SPREAD: f64 = 0.1;

/// At full scarcity, the share of trials that are SHADE's.
const SHADE_SHARE: f64 = 0.5;
/// The share of those that do without the archive, whose long steps would add to their own.
const SHADE_SHARE_WITHOUT_ARCHIVE: f64 = 0.6;
/// At full scarcity, the share of the other trials that draw on the archive.
const ARCHIVE_SHARE: f64 = 0.35;

/// What has been learnt from the trials that succeeded.
#[derive(Clone, Copy)]
pub struct SuccessHistory {
    pub(crate) success_rate: f64,
    pub(crate) rates: [f64; MEMORY],
    pub(crate) scales: [f64; MEMORY],
    pub(crate) next: usize,
}

/// The settings of one generation. Targets are drawn at random, so a row's number can set its kind.
#[derive(Clone)]
pub struct Parameters {
    /// Trials are drawn towards one of this many best members.
    pub pbest: usize,
    /// The rows before this one are SHADE's.
    pub shade_trials: usize,
    /// The rows that take a donor from the archive.
    pub archival: Range<usize>,
    scale: f64,
    rate_deviation: f64,
    history: SuccessHistory,
}

/// A mean that leans towards large values, which offsets the head start of short steps.
#[derive(Default)]
pub struct LehmerMean {
    first_moment: f64,
    second_moment: f64,
}

impl LehmerMean {
    pub fn add(&mut self, value: f64, weight: f64) {
        self.first_moment += weight * value;
        self.second_moment += weight * value * value;
    }

    /// Moves `memory` halfway to the mean, if there is one.
    fn update(&self, memory: &mut f64) {
        let mean = self.second_moment / self.first_moment;
        if mean.is_finite() {
            *memory = 0.5 * (*memory + mean);
        }
    }
}

impl Default for SuccessHistory {
    fn default() -> Self {
        INITIAL
    }
}

impl SuccessHistory {
    pub fn parameters(&self, size: usize, variables: usize) -> Parameters {
        let members = size as f64;
        let scarcity = ((SCARCE_PER_VARIABLE * variables + SCARCE_SIZE) as f64 / members).min(1.0);
        let greed = (GREED - GREED_RELIEF * scarcity) * self.success_rate;
        let shade = SHADE_SHARE * scarcity * members;
        let last_archival = shade + ARCHIVE_SHARE * scarcity * (members - shade);
        Parameters {
            pbest: ((PBEST_SHARE * libm::exp(-greed) * members) as usize).max(MIN_PBEST),
            shade_trials: shade as usize,
            archival: (SHADE_SHARE_WITHOUT_ARCHIVE * shade) as usize
                ..(last_archival + 0.5) as usize,
            scale: MIN_SCALE + SCALE_RISE * libm::tanh(SCALE_SLOPE * self.success_rate),
            rate_deviation: RATE_DEVIATION + RATE_DEVIATION * scarcity,
            history: *self,
        }
    }

    pub fn is_consistent(&self) -> bool {
        (0.0..=1.0).contains(&self.success_rate) && self.next < MEMORY
    }

    /// Takes a generation's share of successes, and their settings weighted by their gains.
    pub fn record(&mut self, success_rate: f64, rates: &LehmerMean, shade_scales: &LehmerMean) {
        self.success_rate = success_rate;
        rates.update(&mut self.rates[self.next]);
        shade_scales.update(&mut self.scales[self.next]);
        self.next = (self.next + 1) % MEMORY;
    }
}

impl Parameters {
    /// The scale factor and the crossover rate of a trial.
    #[inline(always)]
    pub fn draw(&self, mut digits: Digits, row: usize) -> (f64, f64) {
        let (cell, deviate) = (digits.below(MEMORY), digits.triangular());
        let rate = self.history.rates[cell];
        if row >= self.shade_trials {
            return (
                self.scale + SCALE_DEVIATION * digits.triangular(),
                rate + self.rate_deviation * deviate,
            );
        }
        let scale = self.history.scales[cell] + SHADE_SPREAD * digits.cauchy();
        let scale = std::hint::select_unpredictable(scale > 0.0, scale, self.scale);
        (if scale < 1.0 { scale } else { 1.0 }, rate + SHADE_SPREAD * deviate)
    }
}
