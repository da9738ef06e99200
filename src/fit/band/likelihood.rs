//! The one likelihood that the centre and the log-scale of a band are fitted to, and that of a pile.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::tuning::{LOG_SCALES, MAX_ODDS};
use crate::cost::Student;
use crate::linalg::padded;
use crate::simd::math::{exp, ln, sigmoid};
use crate::simd::{Buffer, LANES, Vector, load, map, store, sum_lanes};
use crate::vectorized;

/// Student's t for regular rows, mixed with a uniform density for outliers.
#[derive(Clone, Copy, Debug)]
pub struct Noise {
    pub student: Student,
    /// The logarithm of a factor on every row's scale.
    pub level: f64,
    /// The level may not fall below this.
    pub least_level: f64,
    /// The share of outliers, and the width of their density.
    pub outliers: Option<(f64, f64)>,
    /// Fit a smoothed absolute error instead, under which far rows keep their pull.
    pub convex: bool,
}

impl Noise {
    pub fn student(dof: f64, level: f64) -> Self {
        Self {
            student: Student { dof },
            level,
            least_level: LOG_SCALES[0],
            outliers: None,
            convex: false,
        }
    }

    /// Only a mixture needs the density itself to weigh its rows.
    fn mixed_log_peak(&self) -> Option<f64> {
        self.outliers.map(|_| self.student.log_peak())
    }
}

pub fn log_odds(chance: f64) -> f64 {
    libm::log(chance / (1.0 - chance)).clamp(-MAX_ODDS, MAX_ODDS)
}

// The closure is there to be inlined.
#[allow(clippy::redundant_closure)]
pub fn to_chances(log_odds: &[f64]) -> Vec<f64> {
    vectorized!(simd => map(
        simd,
        log_odds,
        #[inline(always)]
        |odds| sigmoid(odds)
    ))
}

/// What a network's output stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Centre,
    LogScale,
    /// The log-odds that a response is one and not zero.
    Odds,
}

/// The rows to fit, with the part that is not being fitted held fixed.
pub struct Likelihood {
    pub part: Part,
    rows: usize,
    /// How many independent rows each is worth, and all together.
    worth: Buffer,
    pub count: f64,
    y: Buffer,
    fixed: Buffer,
}

/// Sums over the rows.
#[derive(Clone, Copy, Debug)]
pub struct Totals {
    /// The negative log-likelihood.
    pub loss: f64,
    /// The expected number of regular rows.
    pub regular: f64,
    /// The weighted sum of squares, which equals `regular` at the best level.
    pub squares: f64,
}

/// The loss near some outputs, as weighted least squares on changes to them.
pub struct Linearised {
    pub weights: Buffer,
    pub targets: Buffer,
    /// The weights that the rows would have on average, whatever their residuals.
    pub information: Buffer,
}

/// What one vector of rows contributes, times their worth.
struct Terms<S: Simd> {
    loss: Vector<S>,
    regular: Vector<S>,
    square: Vector<S>,
    weight: Vector<S>,
    target: Vector<S>,
    information: Vector<S>,
}

impl Likelihood {
    /// For the listed `rows` of `y`, and of the values of the other part.
    pub fn new(part: Part, y: &[f64], fixed: &[f64], worth: &[f64], rows: &[usize]) -> Self {
        let gather = |values: &[f64]| padded(rows.iter().map(|&row| values[row]));
        let worth = gather(worth);
        Self {
            part,
            rows: rows.len(),
            count: worth.iter().sum(),
            worth,
            y: gather(y),
            fixed: gather(fixed),
        }
    }

    /// Raises the fixed log-scales to at least `floor`.
    pub fn floor_scales(&mut self, floor: f64) {
        self.fixed.iter_mut().for_each(|log_scale| *log_scale = log_scale.max(floor));
    }

    /// Writes each row's score and information, times `gain`.
    pub fn scores(&self, noise: &Noise, outputs: &[f64], gain: f64, scores: &mut [[f32; 2]]) {
        vectorized!(simd => write_scores(simd, self, noise, outputs, gain, scores))
    }

    pub fn totals(&self, noise: &Noise, outputs: &[f64]) -> Totals {
        vectorized!(simd => totals(simd, self, noise, outputs))
    }

    pub fn linearised(&self, noise: &Noise, outputs: &[f64]) -> Linearised {
        vectorized!(simd => linearised(simd, self, noise, outputs))
    }

    /// One step of the level and the share of outliers towards their best values, given that
    /// the network has used up `effective` rows. Returns the change in the level.
    pub fn refit(&self, noise: &mut Noise, totals: Totals, effective: f64) -> f64 {
        if let Some((share, _)) = &mut noise.outliers {
            *share = (1.0 - totals.regular / self.count.max(1.0)).clamp(1e-4, 0.5);
        }
        if self.part != Part::Centre {
            return 0.0;
        }
        let spare = (totals.regular - effective).max(0.1 * totals.regular);
        let ratio = (totals.squares + 1e-12) / (spare + 1e-12);
        // Newton's step, with the slope that holds on average.
        let step =
            (libm::log(ratio) / noise.student.scale_information().max(0.75)).clamp(-2.5, 1.0);
        let before = noise.level;
        noise.level = (before + step).min(LOG_SCALES[1]).max(noise.least_level);
        noise.level - before
    }

    #[inline(always)]
    fn terms<S: Simd>(
        &self,
        simd: S,
        noise: &Noise,
        log_peak: Option<f64>,
        outputs: &[f64],
        at: usize,
    ) -> Terms<S> {
        let splat = |value| Vector::splat(simd, value);
        let (output, fixed) = (load(simd, outputs, at), load(simd, &self.fixed, at));
        let (y, worth) = (load(simd, &self.y, at), load(simd, &self.worth, at));
        let (centre, log_scale) = match self.part {
            Part::Odds => {
                let odds = output.max(-MAX_ODDS).min(MAX_ODDS);
                let against = exp(-odds) + 1.0;
                let chance = splat(1.0) / against;
                let variance = chance * (splat(1.0) - chance);
                let loss = worth * (ln(against) + (splat(1.0) - y) * odds);
                let (weight, target) = (worth * variance, (y - chance) / variance);
                return Terms {
                    loss,
                    regular: worth,
                    square: worth,
                    weight,
                    target,
                    information: weight,
                };
            }
            Part::Centre => (output, fixed),
            Part::LogScale => (fixed, output),
        };
        let log_scale = (log_scale + noise.level).max(LOG_SCALES[0]).min(LOG_SCALES[1]);
        let residual = y - centre;
        let precision = exp(log_scale * -2.0);
        let z_squared = residual * residual * precision;
        let mut weight = noise.student.weight(z_squared);
        let square = weight * z_squared;
        let mut loss = if noise.convex {
            let root = (z_squared + 1.0).sqrt();
            weight = splat(1.0) / root;
            root
        } else if let Some(log_peak) = log_peak {
            noise.student.loss(z_squared) + (log_scale - log_peak)
        } else {
            splat(0.0)
        };
        let mut regular = worth;
        if let Some((share, width)) = noise.outliers {
            let density = exp(-loss.min(300.0)) * (1.0 - share);
            let mixed = density + share / width;
            (loss, regular) = (-ln(mixed), worth * density / mixed);
        }
        let (weight, target, information) = if self.part == Part::Centre {
            let precision = regular * precision;
            (precision * weight, residual, precision * noise.student.centre_information())
        } else {
            let information = noise.student.scale_information();
            (regular * information, (square - 1.0) * (1.0 / information), regular * information)
        };
        Terms { loss: loss * worth, regular, square, weight, target, information }
    }
}

#[simd]
fn totals<S: Simd>(simd: S, likelihood: &Likelihood, noise: &Noise, outputs: &[f64]) -> Totals {
    let log_peak = Some(noise.student.log_peak());
    let [mut loss, mut regular, mut squares] = [Vector::splat(simd, 0.0); 3];
    for at in (0..likelihood.rows).step_by(LANES) {
        let terms = likelihood.terms(simd, noise, log_peak, outputs, at);
        loss += terms.loss;
        regular += terms.regular;
        squares = terms.regular.mul_add(terms.square, squares);
    }
    Totals { loss: sum_lanes(loss), regular: sum_lanes(regular), squares: sum_lanes(squares) }
}

#[simd]
fn linearised<S: Simd>(
    simd: S,
    likelihood: &Likelihood,
    noise: &Noise,
    outputs: &[f64],
) -> Linearised {
    let log_peak = noise.mixed_log_peak();
    let [mut weights, mut targets, mut information] =
        [(); 3].map(|()| Buffer::zeros(outputs.len()));
    for at in (0..likelihood.rows).step_by(LANES) {
        let terms = likelihood.terms(simd, noise, log_peak, outputs, at);
        store(terms.weight, &mut weights, at);
        store(terms.target, &mut targets, at);
        store(terms.information, &mut information, at);
    }
    Linearised { weights, targets, information }
}

#[simd]
fn write_scores<S: Simd>(
    simd: S,
    likelihood: &Likelihood,
    noise: &Noise,
    outputs: &[f64],
    gain: f64,
    scores: &mut [[f32; 2]],
) {
    let log_peak = noise.mixed_log_peak();
    for (at, scores) in (0..).step_by(LANES).zip(scores.chunks_mut(LANES)) {
        let terms = likelihood.terms(simd, noise, log_peak, outputs, at);
        let [score, information] = [
            (terms.weight * terms.target * gain).to_array(),
            (terms.information * gain).to_array(),
        ];
        let pairs: [[f32; 2]; LANES] =
            std::array::from_fn(|lane| [score[lane] as f32, information[lane] as f32]);
        match <&mut [[f32; 2]; LANES]>::try_from(&mut *scores) {
            Ok(whole) => *whole = pairs,
            Err(_) => scores.copy_from_slice(&pairs[..scores.len()]),
        }
    }
}
