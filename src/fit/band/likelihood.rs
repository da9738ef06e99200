//! The one likelihood that both the centre and the log-scale of a band are fitted to.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::tuning::LOG_SCALES;
use crate::cost::Student;
use crate::linalg::padded;
use crate::simd::math::{exp, ln};
use crate::simd::{Buffer, LANES, Vector, load, store, sum_lanes};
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
}

/// What a network's output stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Centre,
    LogScale,
}

/// The rows to fit, with the part that is not being fitted held fixed.
pub struct Likelihood {
    pub part: Part,
    pub rows: usize,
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

/// What one vector of rows contributes. Padding has no `loss` and is not `regular`.
struct Terms<S: Simd> {
    residual: Vector<S>,
    precision: Vector<S>,
    loss: Vector<S>,
    regular: Vector<S>,
    weight: Vector<S>,
    square: Vector<S>,
}

impl Likelihood {
    /// For the listed `rows` of `y`, and of the values of the other part.
    pub fn new(part: Part, y: &[f64], fixed: &[f64], rows: &[usize]) -> Self {
        let gather = |values: &[f64]| padded(rows.iter().map(|&row| values[row]));
        Self { part, rows: rows.len(), y: gather(y), fixed: gather(fixed) }
    }

    /// Raises the fixed log-scales to at least `floor`.
    pub fn floor_scales(&mut self, floor: f64) {
        self.fixed.iter_mut().for_each(|log_scale| *log_scale = log_scale.max(floor));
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
            *share = (1.0 - totals.regular / self.rows.max(1) as f64).clamp(1e-4, 0.5);
        }
        if self.part == Part::LogScale {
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
        log_peak: f64,
        outputs: &[f64],
        at: usize,
    ) -> Terms<S> {
        let splat = |value| Vector::splat(simd, value);
        let (output, fixed) = (load(simd, outputs, at), load(simd, &self.fixed, at));
        let (centre, log_scale) = match self.part {
            Part::Centre => (output, fixed),
            Part::LogScale => (fixed, output),
        };
        let log_scale = (log_scale + noise.level).max(LOG_SCALES[0]).min(LOG_SCALES[1]);
        let residual = load(simd, &self.y, at) - centre;
        let precision = exp(log_scale * -2.0);
        let z_squared = residual * residual * precision;
        let mut weight = noise.student.weight(z_squared);
        let square = weight * z_squared;
        let mut loss = if noise.convex {
            let root = (z_squared + 1.0).sqrt();
            weight = splat(1.0) / root;
            root
        } else {
            noise.student.loss(z_squared) + (log_scale - log_peak)
        };
        let lanes = Vector::from_slice(simd, &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
        let present = lanes.simd_lt(self.rows as f64 - at as f64).select(splat(1.0), splat(0.0));
        let mut regular = present;
        if let Some((share, width)) = noise.outliers {
            let density = exp(-loss.min(300.0)) * (1.0 - share);
            let mixed = density + share / width;
            (loss, regular) = (-ln(mixed), present * density / mixed);
        }
        Terms { residual, precision, loss: loss * present, regular, weight, square }
    }
}

#[simd]
fn totals<S: Simd>(simd: S, likelihood: &Likelihood, noise: &Noise, outputs: &[f64]) -> Totals {
    let log_peak = noise.student.log_peak();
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
    let log_peak = noise.student.log_peak();
    let [mut weights, mut targets, mut information] =
        [(); 3].map(|()| Buffer::zeros(outputs.len()));
    for at in (0..likelihood.rows).step_by(LANES) {
        let terms = likelihood.terms(simd, noise, log_peak, outputs, at);
        let (weight, target, expected) = match likelihood.part {
            Part::Centre => {
                let precision = terms.regular * terms.precision;
                (
                    precision * terms.weight,
                    terms.residual,
                    precision * noise.student.centre_information(),
                )
            }
            Part::LogScale => {
                let expected = terms.regular * noise.student.scale_information();
                (
                    expected,
                    (terms.square - 1.0) * (1.0 / noise.student.scale_information()),
                    expected,
                )
            }
        };
        store(weight, &mut weights, at);
        store(target, &mut targets, at);
        store(expected, &mut information, at);
    }
    Linearised { weights, targets, information }
}
