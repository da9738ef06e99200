//! A disturbance with memory, and the Kalman filter that tracks it through gaps.

use serde::{Deserialize, Serialize};

use crate::{Result, ensure};

pub const MAX_ARMA_ORDER: usize = 4;
/// The states of the ARMA part, and then a level and its slope.
const STATES: usize = MAX_ARMA_ORDER + 3;
/// The variance of a level that is unknown, in those of an innovation.
const DIFFUSE: f64 = 1e6;

pub type State = [f64; STATES];

/// `(1 + ar1 q^-1 + ...) w = (1 + ma1 q^-1 + ...) e`. If it is integrated, `w` is its change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Arma {
    pub ar: Vec<f64>,
    pub ma: Vec<f64>,
    pub integrated: bool,
    /// Whether it lies on a straight line, whose level and slope are unknown.
    pub ramp: bool,
}

/// How the state moves on by one sample. The disturbance is its first entry plus its level.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Transition {
    feedback: State,
    /// The place of the level.
    level: usize,
    integrated: bool,
    ramp: bool,
}

impl Transition {
    #[inline(always)]
    pub fn value(&self, state: &State) -> f64 {
        state[0] + state[self.level]
    }

    #[inline(always)]
    pub fn advance(&self, state: &mut State) {
        let first = state[0];
        for k in 0..self.level {
            state[k] =
                self.feedback[k] * first + if k + 1 < self.level { state[k + 1] } else { 0.0 };
        }
        if self.integrated {
            state[self.level] += first;
        }
        if self.ramp {
            state[self.level] += state[self.level + 1];
        }
    }

    pub fn size(&self) -> usize {
        self.level + 1 + usize::from(self.ramp)
    }
}

/// What is known of the disturbance before its next sample. Variances are in those of an innovation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tracker {
    pub transition: Transition,
    loading: State,
    pub mean: State,
    covariance: [State; STATES],
}

impl Arma {
    pub fn is_white(&self) -> bool {
        *self == Self::default()
    }

    pub fn check(&self) -> Result<()> {
        ensure!(
            self.ar.len().max(self.ma.len()) <= MAX_ARMA_ORDER,
            "a disturbance has orders of at most {MAX_ARMA_ORDER}"
        );
        Ok(())
    }

    /// For the start of a recording.
    pub fn tracker(&self) -> Tracker {
        let (mut feedback, mut loading) = ([0.0; STATES], [0.0; STATES]);
        feedback.iter_mut().zip(&self.ar).for_each(|(slot, a)| *slot = -a);
        loading.iter_mut().zip([1.0].iter().chain(&self.ma)).for_each(|(slot, c)| *slot = *c);
        let level = self.ar.len().max(self.ma.len() + 1);
        let stationary = Transition { feedback, level, integrated: false, ramp: false };
        // Each round doubles the past that the covariance sums over.
        let mut covariance = loading.map(|a| loading.map(|b| a * b));
        let mut power: [State; STATES] = std::array::from_fn(|j| {
            let mut column = std::array::from_fn(|i| f64::from(i == j && j < level));
            stationary.advance(&mut column);
            column
        });
        let times = |matrix: &[State; STATES], vector: &State| -> State {
            std::array::from_fn(|i| (0..level).map(|j| matrix[j][i] * vector[j]).sum())
        };
        for _ in 0..20 {
            let half = covariance.map(|column| times(&power, &column));
            for (i, row) in covariance.iter_mut().enumerate() {
                let more = times(&power, &half.map(|column| column[i]));
                row.iter_mut().zip(more).for_each(|(entry, more)| *entry += more);
            }
            power = power.map(|column| times(&power, &column));
        }
        let transition = Transition { integrated: self.integrated, ramp: self.ramp, ..stationary };
        let mut tracker = Tracker { transition, loading, mean: [0.0; STATES], covariance };
        tracker.covariance[level + 1][level + 1] = f64::from(self.ramp);
        if self.integrated || self.ramp {
            tracker.forget_level();
        }
        tracker
    }
}

impl Tracker {
    /// The disturbance has stepped by an unknown amount.
    pub fn forget_level(&mut self) {
        let level = self.transition.level;
        self.covariance[level][level] += DIFFUSE;
    }

    /// Whether a prediction with this variance knows nothing of the level.
    pub fn is_diffuse(variance: f64) -> bool {
        variance > DIFFUSE / 2.0
    }

    /// The mean and the variance of the next sample.
    #[inline]
    pub fn predict(&self) -> (f64, f64) {
        let Self { transition, covariance, .. } = self;
        let variance =
            transition.value(&covariance[0]) + transition.value(&covariance[transition.level]);
        (transition.value(&self.mean), variance.max(1.0))
    }

    /// Takes in the next sample, if there is one, and moves on. Returns the gain on its surprise.
    #[inline]
    pub fn step(&mut self, value: Option<f64>) -> State {
        let (transition, size, mut gain) = (self.transition, self.transition.size(), [0.0; STATES]);
        if let Some(value) = value {
            let ((expected, variance), mut shared) = (self.predict(), [0.0; STATES]);
            (0..size).for_each(|i| shared[i] = transition.value(&self.covariance[i]));
            let precision = variance.recip();
            for i in 0..size {
                gain[i] = shared[i] * precision;
                self.mean[i] += gain[i] * (value - expected);
                (0..size).for_each(|j| self.covariance[i][j] -= gain[i] * shared[j]);
            }
        }
        transition.advance(&mut self.mean);
        let mut half = [[0.0; STATES]; STATES];
        for (i, row) in self.covariance[..size].iter_mut().enumerate() {
            transition.advance(row);
            (0..size).for_each(|j| half[j][i] = row[j]);
        }
        for (i, row) in half[..size].iter_mut().enumerate() {
            transition.advance(row);
            (0..size)
                .for_each(|j| self.covariance[i][j] = row[j] + self.loading[i] * self.loading[j]);
        }
        gain
    }

    /// The weights by which a state gives the mean of the sample so many `steps` after its next.
    pub fn ahead(&self, steps: usize) -> State {
        std::array::from_fn(|k| {
            let mut state = std::array::from_fn(|i| f64::from(i == k));
            (0..steps).for_each(|_| self.transition.advance(&mut state));
            self.transition.value(&state)
        })
    }
}
