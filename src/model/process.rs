//! A process model in continuous time, and the filter that it is for an input held between samples.

use faer::Mat;
use serde::{Deserialize, Serialize};

use super::blocks::{Block, Lags, Oe, PerInput};
use super::chain::Model;
use crate::{Result, ensure};

pub const MAX_DEAD_TIME: f64 = 10_000.0;

/// Its parameters are each input's gain, the time constants, any zero's, and each input's dead time,
/// all in samples. If it is underdamped, the first two are a natural period over 2 pi and a damping.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "block")]
pub struct Process {
    pub poles: usize,
    pub zero: bool,
    pub integrator: bool,
    pub underdamped: bool,
    pub dead_time: bool,
}

/// Where each input's taps begin, and how many each has.
#[derive(Clone, PartialEq)]
pub struct Window {
    pub delays: Vec<usize>,
    pub taps: usize,
}

/// By a series on a small part of the matrix, and squaring.
fn exponential(matrix: &Mat<f64>) -> Mat<f64> {
    let halvings = (libm::log2(matrix.norm_l1()) + 4.0).clamp(0.0, 60.0) as i32;
    let (part, identity) = (
        matrix * libm::ldexp(1.0, -halvings),
        Mat::<f64>::identity(matrix.nrows(), matrix.nrows()),
    );
    let series =
        (1..=9).rev().fold(identity.clone(), |sum, k| &identity + &part * sum / f64::from(k));
    (0..halvings).fold(series, |power, _| &power * &power)
}

impl Process {
    pub fn order(&self) -> usize {
        self.poles + usize::from(self.integrator)
    }

    pub fn n_params(&self, inputs: usize) -> usize {
        inputs * (1 + usize::from(self.dead_time)) + self.poles + usize::from(self.zero)
    }

    pub fn dead_times(&self, params: &[f64], inputs: usize) -> Vec<f64> {
        let end = self.n_params(inputs);
        if self.dead_time { params[end - inputs..end].to_vec() } else { vec![0.0; inputs] }
    }

    pub fn check(&self, params: &[f64], inputs: usize) -> Result<()> {
        ensure!(
            self.order() > 0 && self.poles <= 3 && (self.poles >= 2 || !self.underdamped),
            "this Process has no such poles"
        );
        ensure!(
            params.len() == self.n_params(inputs),
            "params must hold {} values",
            self.n_params(inputs)
        );
        ensure!(
            params[inputs..][..self.poles].iter().all(|&time| time > 0.0)
                && self
                    .dead_times(params, inputs)
                    .iter()
                    .all(|time| (0.0..=MAX_DEAD_TIME).contains(time)),
            "the time constants of a Process must be positive, and its dead times from 0 to {MAX_DEAD_TIME} samples"
        );
        Ok(())
    }

    /// One that holds dead times within `margin` samples of these.
    pub fn window(&self, dead_times: &[f64], margin: usize) -> Window {
        let is_direct = self.zero && self.order() == 1;
        let delay = |&time: &f64| (time as usize).saturating_sub(margin) + usize::from(!is_direct);
        Window {
            delays: dead_times.iter().map(delay).collect(),
            taps: self.order() + 1 + usize::from(is_direct) + 2 * margin,
        }
    }

    pub fn model(&self, window: &Window) -> Result<Model> {
        let lags =
            Lags { nb: PerInput::All(window.taps), delay: window.delays.iter().copied().collect() };
        Model::new(vec![Block::Oe(Oe { lags, nf: self.order() })], window.delays.len())
    }

    /// The parameters of that model.
    pub fn coefficients(&self, params: &[f64], window: &Window) -> Vec<f64> {
        let (inputs, order) = (window.delays.len(), self.order());
        let (times, zero) = (
            &params[inputs..][..self.poles],
            if self.zero { params[inputs + self.poles] } else { 0.0 },
        );
        // A cascade, with the held input as its first state and the output as its last.
        let (mut rates, mut denominator) = (Mat::<f64>::zeros(order + 1, order + 1), vec![1.0]);
        let mut multiply = |factor: &[f64]| {
            let term = |k: usize| {
                factor
                    .iter()
                    .enumerate()
                    .filter_map(|(j, f)| Some(f * denominator.get(k.checked_sub(j)?)?))
                    .sum::<f64>()
            };
            denominator = (0..denominator.len() + factor.len() - 1).map(term).collect();
        };
        if let (true, &[time, damping, ..]) = (self.underdamped, times) {
            let rate = time.recip();
            (rates[(1, 0)], rates[(1, 1)], rates[(1, 2)], rates[(2, 1)]) =
                (rate, -2.0 * damping * rate, -rate, rate);
            let (decay, turn) = (-damping * rate, rate * (1.0 - damping * damping).abs().sqrt());
            let sum = if damping < 1.0 {
                2.0 * libm::exp(decay) * libm::cos(turn)
            } else {
                libm::exp(decay + turn) + libm::exp(decay - turn)
            };
            multiply(&[1.0, -sum, libm::exp(2.0 * decay)]);
        }
        for (k, time) in (1..).zip(times).skip(2 * usize::from(self.underdamped)) {
            (rates[(k, k - 1)], rates[(k, k)]) = (time.recip(), -time.recip());
            multiply(&[1.0, -libm::exp(-time.recip())]);
        }
        if self.integrator {
            rates[(order, order - 1)] = 1.0;
            multiply(&[1.0, -1.0]);
        }
        let (advance, mut coefficients) = (exponential(&rates), Vec::new());
        for ((gain, dead_time), &delay) in
            params.iter().zip(self.dead_times(params, inputs)).zip(&window.delays)
        {
            // The taps are the first changes of the step response, times the denominator.
            let first = dead_time.ceil();
            let (mut state, mut before) =
                (exponential(&(&rates * (first - dead_time))).col(0).to_owned(), 0.0);
            let (mut changes, mut taps) = (Vec::new(), vec![0.0; window.taps]);
            for lag in first as usize..=first as usize + order {
                let level = state[order] + zero * (&rates * &state)[order];
                changes.insert(0, level - std::mem::replace(&mut before, level));
                state = &advance * &state;
                if let Some(tap) = lag.checked_sub(delay).and_then(|place| taps.get_mut(place)) {
                    *tap = gain
                        * changes
                            .iter()
                            .zip(&denominator)
                            .map(|(change, f)| change * f)
                            .sum::<f64>();
                }
            }
            coefficients.extend(taps);
        }
        coefficients.extend(&denominator[1..]);
        coefficients
    }
}
