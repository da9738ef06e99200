//! The prediction-error method (Ljung, *System Identification*), for drift and for feedback. The
//! plant still runs free, and a filter turns its errors into the innovations of a disturbance.

use std::sync::Arc;

use super::explore::Plan;
use super::plant::Task;
use super::settings::{NoiseModel, Settings};
use super::tuning::*;
use crate::Result;
use crate::cost::Cauchy;
use crate::data::{kept, median_magnitude, spread, without};
use crate::linalg::{difference, dot, from_reflections, product};
use crate::model::System;
use crate::noise::{self, Arma, Disturbance, Event, autocovariances, autoregression};
use crate::solve::{Orders, USUAL_ORDERS, likeliest_arma};

/// A solution with its free-run errors, and the disturbance that they show.
#[derive(Clone)]
pub struct Explained {
    pub solution: Vec<f64>,
    pub residuals: Vec<f64>,
    pub disturbance: Arc<Disturbance>,
}

impl NoiseModel {
    fn orders(&self) -> &[Orders] {
        match self {
            Self::Arma(orders) => std::slice::from_ref(orders),
            _ => &USUAL_ORDERS,
        }
    }
}

/// Whether the `residuals` that have a weight correlate with their neighbours.
pub fn is_coloured(task: &Task, residuals: &[f64], weights: &[f64]) -> Result<bool> {
    let (count, resolution) = (weights.iter().sum::<f64>(), task.observations.resolution);
    let covariances = autocovariances(residuals, weights, resolution, task.runtime)?;
    let squares: f64 =
        covariances[1..].iter().map(|covariance| (covariance / covariances[0]).powi(2)).sum();
    Ok(count >= DISTURBED_SAMPLES && covariances[0] > 1.0 && count * squares > COLOURED)
}

/// A random walk under noise, which whitens any drift well enough for a start.
pub fn first_disturbance(
    task: &Task,
    residuals: &[f64],
    outliers: &[bool],
    robust: bool,
) -> Disturbance {
    let regular = without(&task.observations.weights, outliers);
    let mut changes =
        kept(&difference(&residuals[1..], residuals), &product(&regular[1..], &regular));
    let arma = Arma { ar: Vec::new(), ma: vec![-0.5], integrated: true, ramp: false };
    screened(task, arma, noise::scale(&mut changes, 0), residuals, robust)
}

fn screened(task: &Task, arma: Arma, scale: f64, residuals: &[f64], robust: bool) -> Disturbance {
    let (lengths, scale) = (
        Vec::from_iter(task.recordings.iter().map(|each| each.len)),
        scale.max(task.observations.resolution).max(COARSE_SCALE * task.observations.step),
    );
    let judged = if robust { scale } else { f64::MAX / 1e10 };
    Disturbance {
        scale,
        ..Disturbance::screen(arma, judged, &lengths, residuals, &task.observations.weights)
    }
}

impl Explained {
    /// Fits one of the `orders` to the errors of a solution, from the events of a disturbance `before`.
    fn new(
        task: &Task,
        solution: Vec<f64>,
        before: &Disturbance,
        orders: &[Orders],
        robust: bool,
    ) -> Result<Self> {
        let residuals = task.solver(&[]).at(solution.clone())?.residuals;
        let first = screened(task, before.arma.clone(), before.scale, &residuals, robust);
        let (arma, scale) = likeliest_arma(&first, &residuals, orders, task.runtime)?;
        Ok(Self {
            disturbance: Arc::new(screened(task, arma, scale, &residuals, robust)),
            solution,
            residuals,
        })
    }

    /// The disturbance that a fit under white noise leaves.
    pub fn of_white(
        task: &Task,
        settings: &Settings,
        solution: &[f64],
        residuals: &[f64],
        outliers: &[bool],
    ) -> Result<Self> {
        let first = first_disturbance(task, residuals, outliers, settings.is_robust());
        Self::new(task, solution.to_vec(), &first, settings.noise.orders(), settings.is_robust())
    }

    fn innovations(&self, task: &Task) -> Result<Vec<f64>> {
        Ok(task.under(self.disturbance.clone()).solver(&[]).at(self.solution.clone())?.residuals)
    }

    /// Whether it foretells the samples that are not `outliers` better than white noise would.
    fn is_of_use(&self, task: &Task, outliers: &[bool]) -> Result<bool> {
        let regular = without(&task.observations.weights, outliers);
        let cauchy = Cauchy::efficient(self.disturbance.scale);
        let loss = |errors: &[f64]| cauchy.of(&kept(errors, &regular), None);
        Ok(loss(&self.innovations(task)?) + self.price_of_steps() < loss(&self.residuals))
    }

    fn price_of_steps(&self) -> f64 {
        let steps = self.disturbance.events.iter().filter(|&&event| event == Event::Step);
        STEP_PRICE * steps.count() as f64
    }

    /// Fits the plant and the disturbance in turns. A linear plant is also searched for afresh, since
    /// the fit under white noise may have spent a pole on the drift.
    pub fn refitted(&self, task: &Task, settings: &Settings, is_chosen: bool) -> Result<Self> {
        let (plan, robust) = (Plan::new(settings, TRIAL_ROUNDS), settings.is_robust());
        let mut starts = vec![(self.solution.clone(), self.disturbance.clone())];
        if task.system.is_linear() && !is_chosen && task.observations.samples() <= SEARCHED_SAMPLES
        {
            let skipped = Vec::from_iter(
                self.disturbance.events.iter().map(|&event| event == Event::Skipped),
            );
            let first = Arc::new(first_disturbance(task, &self.residuals, &skipped, robust));
            starts.push((
                plan.explore(&task.under(first.clone()), Some(&skipped))?.point.params,
                first,
            ));
        }
        let (mut rivals, mut has_tried_ramp) = (Vec::new(), settings.noise != NoiseModel::Auto);
        while let Some((solution, disturbance)) = starts.pop() {
            let mut now = Self { solution, disturbance, residuals: Vec::new() };
            for round in 0..DISTURBED_ROUNDS {
                let Disturbance { ref arma, scale, .. } = *now.disturbance;
                let own = [(arma.ar.len(), arma.ma.len(), arma.integrated, arma.ramp)];
                let orders = if round < CHOOSING_ROUNDS { settings.noise.orders() } else { &own };
                let point =
                    plan.descend(&task.under(now.disturbance.clone()), &[], now.solution, ROUGH)?;
                now = Self::new(task, point.params, &now.disturbance, orders, robust)?;
                if round > 0 && (now.disturbance.scale / scale - 1.0).abs() < SETTLED_SCALE {
                    break;
                }
            }
            // A plant takes up part of a straight drift, and the rest passes for a slow walk.
            let Disturbance { ref arma, scale, .. } = *now.disturbance;
            let is_slow = arma.integrated && arma.ma.iter().sum::<f64>() < SLOW_WALK;
            if is_slow && !std::mem::replace(&mut has_tried_ramp, true) {
                let ramp = Disturbance {
                    arma: Arma { ramp: true, ..Arma::default() },
                    scale,
                    ..(*now.disturbance).clone()
                };
                starts.push((now.solution.clone(), Arc::new(ramp)));
            }
            rivals.push((now.innovations(task)?, now));
        }
        let cauchy = Cauchy::efficient(
            rivals.iter().map(|rival| rival.1.disturbance.scale).fold(f64::MAX, f64::min),
        );
        let loss = |(innovations, rival): &(Vec<f64>, Self)| {
            cauchy.of(&kept(innovations, &task.observations.weights), None) + rival.price_of_steps()
        };
        Ok(rivals
            .into_iter()
            .min_by(|a, b| loss(a).total_cmp(&loss(b)))
            .expect("there is a start")
            .1)
    }

    /// The errors of the free run that are regular, about their mean.
    fn regular_errors(&self) -> Vec<f64> {
        let regular = Vec::from_iter(
            self.disturbance.events.iter().map(|&event| f64::from(event != Event::Skipped)),
        );
        let errors = kept(&self.residuals, &regular);
        let mean = errors.iter().sum::<f64>() / errors.len() as f64;
        errors.iter().map(|error| error - mean).collect()
    }

    /// Whether they are large enough, in standard units, for feedback to bias a fit.
    pub fn is_material(&self) -> bool {
        median_magnitude(self.regular_errors()) > MATERIAL
    }

    /// How many times larger their memory makes the error of a mean, as for a first-order one.
    pub fn inflation(&self) -> f64 {
        let errors = self.regular_errors();
        let correlation = dot(&errors, errors.get(1..).unwrap_or(&[])) / dot(&errors, &errors);
        let correlation = if correlation > 0.0 { correlation.min(0.99) } else { 0.0 };
        ((1.0 + correlation) / (1.0 - correlation)).sqrt()
    }

    /// Whether an input answers the innovations, as a controller's does. A surprise at the same
    /// sample counts only if the plant cannot answer its input at once, and the input opposes it.
    pub fn shows_feedback(&self, task: &Task) -> Result<bool> {
        let weights = Vec::from_iter(
            self.disturbance.events.iter().map(|&event| f64::from(event == Event::Regular)),
        );
        let surprises = spread(kept(&self.innovations(task)?, &weights), &weights);
        let is_direct = task.system.nodes[0].feeds().iter().any(|tap| tap.lag == 0);
        for input in 0..task.system.inputs {
            let moves = task.recordings.iter().flat_map(|each| {
                let input = each.each_input().nth(input).expect("each has all inputs");
                [0.0].into_iter().chain(difference(&input[1..], input))
            });
            // What the input's own past foretells could be the model's error come round again.
            let (mut moves, ones) = (Vec::from_iter(moves), vec![1.0; weights.len()]);
            let mut past = autoregression(
                &autocovariances(&moves, &ones, RESOLUTION, task.runtime)?,
                ones.len() as f64,
            );
            from_reflections(&mut past);
            past.reverse();
            for t in (past.len()..moves.len()).rev() {
                moves[t] += dot(&past, &moves[t - past.len()..t]);
            }
            let most = 4.0 * median_magnitude(moves.clone());
            moves.iter_mut().for_each(|each| *each = each.clamp(-most, most));
            for lag in usize::from(is_direct)..FEEDBACK_LAGS {
                let terms = product(&moves[lag..], &surprises);
                let own = task.system.nodes[0]
                    .feeds()
                    .iter()
                    .zip(&self.solution)
                    .filter(|(tap, _)| tap.signal == input);
                let (sum, direction) =
                    (terms.iter().sum::<f64>(), own.map(|(_, tap)| tap).sum::<f64>());
                let sum = if lag == 0 && task.system.is_linear() && task.system.blocks.len() == 1 {
                    -sum * direction.signum()
                } else {
                    sum.abs()
                };
                let correlation = sum / (dot(&moves, &moves) * dot(&surprises, &surprises)).sqrt();
                if sum > FEEDBACK[0] * dot(&terms, &terms).sqrt() && correlation > FEEDBACK[1] {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// A disturbance that fades cannot bias a fit in open loop, so it must not spoil the
    /// `other`'s free run. Nor may it need steps besides a memory: they set the level by one stretch.
    fn keeps_free_run(&self, other: &Self) -> bool {
        let both = self.disturbance.events.iter().zip(&other.disturbance.events);
        let regular =
            Vec::from_iter(both.map(|pair| f64::from(pair == (&Event::Regular, &Event::Regular))));
        let [own, other] = [self, other].map(|each| {
            let errors = kept(&each.residuals, &regular);
            dot(&errors, &errors)
        });
        let Disturbance { arma, events, .. } = &*self.disturbance;
        let is_plain = arma.ar.is_empty() || !events.contains(&Event::Step);
        arma.integrated || arma.ramp || (is_plain && own < FREE_RUN_LOSS * other)
    }

    /// Whether it foretells the output far ahead as well as a `white` fit does, which has so many
    /// `unknowns` to follow a drift with. Where the errors are the model's own, it does not: a filter
    /// then gives up the slow response for the fast one. That is the likelier cause of a memory that
    /// fades in a nonlinear model, and one that cannot bias it, so there it never counts.
    pub fn rivals(&self, white: &Self, unknowns: usize, is_linear: bool) -> bool {
        let samples = self.residuals.len();
        let longest = self.disturbance.lengths.iter().max().expect("there is a recording");
        let horizon = (longest / HORIZONS).clamp(1, MAX_HORIZON);
        let (mut counts, mut unsettled) = (vec![0.0; samples], horizon);
        for (t, count) in counts.iter_mut().enumerate() {
            let events = [self, white].map(|each| each.disturbance.events[t]);
            unsettled =
                if events.contains(&Event::Step) { horizon } else { unsettled.saturating_sub(1) };
            *count = f64::from(unsettled == 0 && events == [Event::Regular; 2]);
        }
        let [own, other] = [self, white].map(|Self { residuals, disturbance, .. }| {
            let errors =
                kept(&difference(residuals, &disturbance.foretell(residuals, horizon)), &counts);
            dot(&errors, &errors)
        });
        let allowance = (OVERFIT * (unknowns * horizon) as f64 / samples as f64).min(MAX_OVERFIT);
        let is_trusted = is_linear || self.disturbance.arma.integrated;
        is_trusted && self.keeps_free_run(white) && own < (1.0 + allowance) * other
    }
}

/// Moves the offset of a `solution`, which a wandering disturbance leaves open: to the baseline of a
/// steady start, and otherwise to the middle of the record.
pub fn settle_offset(task: &Task, solution: &mut [f64], outliers: &[bool]) -> Result<()> {
    let residuals = task.solver(&[]).at(solution.to_vec())?.residuals;
    let mut errors = kept(&residuals, &without(&task.observations.weights, outliers));
    errors.truncate(if task.has_state { usize::MAX } else { LEVEL_SAMPLES });
    solution[task.system.n_params()] += errors.iter().sum::<f64>() / errors.len().max(1) as f64;
    Ok(())
}

/// The disturbance of a fit, for users.
#[derive(Clone, Debug, serde::Serialize)]
pub struct NoiseFound {
    #[serde(flatten)]
    pub arma: Arma,
    pub scale: f64,
    /// Whether the plant was fitted under it. If not, it only describes the errors.
    pub is_used: bool,
    pub feedback: bool,
    /// The samples at which it steps.
    pub steps: Vec<usize>,
}

impl NoiseFound {
    pub fn white(scale: f64) -> Self {
        Self { arma: Arma::default(), scale, is_used: true, feedback: false, steps: Vec::new() }
    }
}

/// What became of a fit under white noise.
#[derive(Clone)]
pub struct Verdict {
    pub explained: Explained,
    pub is_used: bool,
    pub feedback: bool,
}

impl Verdict {
    /// None if its errors are white, and nothing else was asked for.
    pub fn of(
        task: &Task,
        settings: &Settings,
        solution: &[f64],
        outliers: &[bool],
        is_chosen: bool,
    ) -> Result<Option<Self>> {
        let residuals = task.solver(&[]).at(solution.to_vec())?.residuals;
        let is_asked = matches!(settings.noise, NoiseModel::Arma(_)) || is_chosen;
        if !is_asked
            && !is_coloured(task, &residuals, &without(&task.observations.weights, outliers))?
        {
            return Ok(None);
        }
        let white = Explained::of_white(task, settings, solution, &residuals, outliers)?;
        if !is_asked && !white.is_of_use(task, outliers)? {
            return Ok(None);
        }
        let is_negligible = !is_asked && !task.system.is_linear() && !white.is_material();
        if settings.noise == NoiseModel::White || is_negligible {
            return Ok(Some(Self { explained: white, is_used: false, feedback: false }));
        }
        let coloured = white.refitted(task, settings, is_chosen)?;
        let feedback = white.is_material() && coloured.shows_feedback(task)?;
        let is_used = is_asked
            || feedback
            || coloured.rivals(
                &white,
                task.system.n_params() + task.states_each(),
                task.system.is_linear(),
            );
        Ok(Some(Self { explained: if is_used { coloured } else { white }, is_used, feedback }))
    }

    /// With the output in this `unit`.
    pub fn found(&self, unit: f64) -> NoiseFound {
        let Disturbance { arma, scale, events, .. } = &*self.explained.disturbance;
        let steps = (0..events.len()).filter(|&t| events[t] == Event::Step).collect();
        NoiseFound {
            arma: arma.clone(),
            scale: scale * unit,
            is_used: self.is_used,
            feedback: self.feedback,
            steps,
        }
    }
}
