//! A disturbance on some recordings: which samples its filter skips, where it steps, and how it
//! turns any signal into innovations. No outlier or gap feeds back, since the filter never takes it in.

use super::arma::{Arma, State, Tracker, Transition};
use super::scale::THRESHOLD;
use crate::data::median_magnitude;
use crate::linalg::dot;

/// A surprise lasts if the next so many samples keep within this share of it, or within the noise.
const LOOK_AHEAD: usize = 5;
const LASTING: f64 = 0.3;
/// A surprise of this many scales that lasts is a step.
const STEP: f64 = 8.0;
/// A step has to last for this many, as a few outliers in a row may agree by chance.
const STEP_LASTS: usize = 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Regular,
    /// Missing, or an outlier.
    Skipped,
    /// The first sample at a new level.
    Step,
}

#[derive(Clone, Debug)]
pub struct Disturbance {
    pub arma: Arma,
    /// The standard deviation of an innovation.
    pub scale: f64,
    /// The samples of each recording, and what happened at each sample of all.
    pub lengths: Vec<usize>,
    pub events: Vec<Event>,
}

impl Disturbance {
    /// Judges each of the `residuals` that has a weight, in turn.
    pub fn screen(
        arma: Arma,
        scale: f64,
        lengths: &[usize],
        residuals: &[f64],
        weights: &[f64],
    ) -> Self {
        let (start, mut events) = (arma.tracker(), Vec::with_capacity(residuals.len()));
        for &length in lengths {
            let (mut tracker, end) = (start.clone(), events.len() + length);
            for t in events.len()..end {
                let (expected, variance) = tracker.predict();
                let surprise = (residuals[t] - expected).abs();
                let next = |count: usize| {
                    let later = (t + 1..end.min(t + 4 * count)).filter(|&t| weights[t] > 0.0);
                    Vec::from_iter(later.take(count).map(|t| residuals[t]))
                };
                let lasts = |count: usize| {
                    let next = next(count);
                    next.len() > count / 2
                        && distance(residuals[t], &next) < (LASTING * surprise).max(2.0 * scale)
                };
                // With no past to judge a sample by, it has to be as near to the next ones as they are.
                let stands_apart = || {
                    let next = next(LOOK_AHEAD);
                    let usual =
                        next.iter().map(|&each| distance(each, &next)).fold(f64::MAX, f64::min);
                    !next.is_empty() && distance(residuals[t], &next) > THRESHOLD * usual.max(scale)
                };
                let size = surprise / (scale * variance.sqrt());
                let event = match size {
                    _ if weights[t] == 0.0 || !size.is_finite() => Event::Skipped,
                    _ if Tracker::is_diffuse(variance) && stands_apart() => Event::Skipped,
                    _ if size <= THRESHOLD => Event::Regular,
                    _ if !lasts(LOOK_AHEAD) => Event::Skipped,
                    _ if size <= STEP => Event::Regular,
                    _ if lasts(STEP_LASTS) => Event::Step,
                    _ => Event::Skipped,
                };
                take(&mut tracker, event, residuals[t]);
                events.push(event);
            }
        }
        Self { arma, scale, lengths: lengths.to_vec(), events }
    }

    /// Shows `visit` each sample and the tracker before it, and then the gain that it got.
    pub fn follow(
        &self,
        residuals: impl Fn(usize) -> Option<f64>,
        mut visit: impl FnMut(usize, (f64, f64), &State, &State),
    ) {
        let (start, mut first) = (self.arma.tracker(), 0);
        for &length in &self.lengths {
            let mut tracker = start.clone();
            for t in first..first + length {
                let mean = tracker.mean;
                if self.events[t] == Event::Step {
                    tracker.forget_level();
                }
                let prediction = tracker.predict();
                let gain = tracker.step(residuals(t).filter(|_| self.events[t] != Event::Skipped));
                visit(t, prediction, &mean, &gain);
            }
            first += length;
        }
    }

    /// Each residual as foretold from those up to `horizon` samples before it in its recording.
    pub fn foretell(&self, residuals: &[f64], horizon: usize) -> Vec<f64> {
        let (mut foretold, weights) =
            (vec![0.0; residuals.len()], self.arma.tracker().ahead(horizon - 1));
        let (mut lengths, mut end) = (self.lengths.iter(), 0);
        self.follow(
            |t| Some(residuals[t]),
            |t, _, mean, _| {
                while t >= end {
                    end += lengths.next().expect("each sample is in a recording");
                }
                if t + horizon - 1 < end {
                    foretold[t + horizon - 1] = dot(&weights, mean);
                }
            },
        );
        foretold
    }
}

fn distance(value: f64, others: &[f64]) -> f64 {
    median_magnitude(others.iter().map(|other| (other - value).abs().min(f64::MAX)).collect())
}

fn take(tracker: &mut Tracker, event: Event, residual: f64) {
    if event == Event::Step {
        tracker.forget_level();
    }
    tracker.step((event != Event::Skipped).then_some(residual));
}

/// The linear map from a signal to its standard innovations.
pub struct Whitening {
    transition: Transition,
    /// For each sample, one over the deviation of its surprise, and then the gain.
    gains: Vec<f64>,
}

impl Whitening {
    /// It also skips the samples that have no weight.
    pub fn new(disturbance: &Disturbance, weights: &[f64]) -> Self {
        let transition = disturbance.arma.tracker().transition;
        let mut gains = Vec::with_capacity(weights.len() * (1 + transition.size()));
        disturbance.follow(
            |t| (weights[t] > 0.0).then_some(0.0),
            |_, (_, variance), _, gain| {
                gains.push(variance.sqrt().recip());
                gains.extend(&gain[..transition.size()]);
            },
        );
        Self { transition, gains }
    }

    /// Whitens `len` samples from `first` on, in as many columns as there are `states`, which carry
    /// on from the samples before. They are zero at the start of a recording.
    pub fn apply(
        &self,
        columns: &mut [f64],
        stride: usize,
        first: usize,
        len: usize,
        states: &mut [State],
    ) {
        let width = 1 + self.transition.size();
        for (t, gains) in self.gains[first * width..].chunks_exact(width).take(len).enumerate() {
            let is_taken = gains[1..].iter().any(|&gain| gain != 0.0);
            for (column, state) in states.iter_mut().enumerate() {
                let cell = &mut columns[column * stride + t];
                let surprise = *cell - self.transition.value(state);
                *cell = surprise * gains[0];
                if is_taken {
                    state
                        .iter_mut()
                        .zip(&gains[1..])
                        .for_each(|(entry, gain)| *entry += gain * surprise);
                }
                self.transition.advance(state);
            }
        }
    }
}
