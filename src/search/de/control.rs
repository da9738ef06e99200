//! How the adaptive DE sets each trial's scale factor, crossover rate and greed.
//!
//! Most trials follow L-SRTDE, whose short steps average over the ripples of a rugged objective.
//! A small population loses its spread that way, and stalls in a curved valley. So the scarcer the
//! members are, the more trials are bold, with SHADE's scale factors, and draw on an archive.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::search::random::Dice;

const MEMORY: usize = 5;

/// What has been learnt from the trials that succeeded.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Control {
    success_rate: f64,
    rates: [f64; MEMORY],
    scales: [f64; MEMORY],
    next: usize,
}

/// The settings of one generation. Targets are drawn at random, so a row's number can set its kind.
#[derive(Clone)]
pub struct Plan {
    /// Trials are drawn towards one of this many best members.
    pub leaders: usize,
    /// The rows before this one are bold.
    pub bold: usize,
    /// The rows that take a donor from the archive.
    pub archival: Range<usize>,
    scale: f64,
    rate_deviation: f64,
    control: Control,
}

/// A mean that leans towards large values, which offsets the head start of timid trials.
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
    fn draw_in(&self, memory: &mut f64) {
        let mean = self.second_moment / self.first_moment;
        if mean.is_finite() {
            *memory = 0.5 * (*memory + mean);
        }
    }
}

impl Default for Control {
    fn default() -> Self {
        Self { success_rate: 0.5, rates: [1.0; MEMORY], scales: [0.5; MEMORY], next: 0 }
    }
}

impl Control {
    pub fn plan(&self, size: usize, variables: usize) -> Plan {
        let members = size as f64;
        let scarcity = ((2 * variables + 30) as f64 / members).min(1.0);
        let greed = (7.0 - 3.0 * scarcity) * self.success_rate;
        let bold = 0.5 * scarcity * members;
        let last_archival = bold + 0.35 * scarcity * (members - bold);
        Plan {
            leaders: ((0.7 * libm::exp(-greed) * members) as usize).max(2),
            bold: bold as usize,
            archival: (0.6 * bold) as usize..(last_archival + 0.5) as usize,
            scale: 0.4 + 0.25 * libm::tanh(5.0 * self.success_rate),
            rate_deviation: 0.05 + 0.05 * scarcity,
            control: *self,
        }
    }

    /// Takes a generation's share of successes, and their settings weighted by their gains.
    pub fn learn(&mut self, success_rate: f64, rates: &LehmerMean, bold_scales: &LehmerMean) {
        self.success_rate = success_rate;
        rates.draw_in(&mut self.rates[self.next]);
        bold_scales.draw_in(&mut self.scales[self.next]);
        self.next = (self.next + 1) % MEMORY;
    }
}

impl Plan {
    /// The scale factor and the crossover rate of a trial.
    #[inline(always)]
    pub fn draw(&self, mut dice: Dice, row: usize) -> (f64, f64) {
        let (cell, deviate) = (dice.below(MEMORY), dice.bell());
        let rate = self.control.rates[cell];
        if row >= self.bold {
            return (self.scale + 0.02 * dice.bell(), rate + self.rate_deviation * deviate);
        }
        let scale = self.control.scales[cell] + 0.1 * dice.cauchy();
        let scale = std::hint::select_unpredictable(scale > 0.0, scale, self.scale);
        (if scale < 1.0 { scale } else { 1.0 }, rate + 0.1 * deviate)
    }
}
