//! A first, simple fit under a drift, which gives the choice of a model its delays and its disturbance.

use std::sync::Arc;

use super::disturbed::{Explained, first_disturbance};
use super::explore::{Plan, lowest};
use super::plant::Task;
use super::settings::Settings;
use super::structure::{Structure, guess_delays};
use super::tuning::PILOT_DELAYS;
use crate::Result;
use crate::cost::Cauchy;
use crate::data::{Recording, kept, without};
use crate::linalg::{difference, product};
use crate::noise::Disturbance;

/// Tries a lag at the delays that were `guessed`, at those that the changes of the signals show, and
/// at short ones. It says too whether the loop is closed, which only a model with a delay can show.
pub fn pilot_disturbance(
    white: &Task,
    spikes: &[bool],
    guessed: &[usize],
    settings: &Settings,
) -> Result<(Vec<usize>, Arc<Disturbance>, bool)> {
    let (weights, runtime) = (without(&white.observations.weights, spikes), white.runtime);
    let changes = |signal: &[f64]| [vec![0.0], difference(&signal[1..], signal)].concat();
    let differenced = |each: &Recording| Recording {
        inputs: each.each_input().flat_map(changes).collect(),
        outputs: changes(&each.outputs).into(),
        len: each.len,
    };
    let differenced = Vec::from_iter(white.recordings.iter().map(differenced));
    let pairs = [vec![0.0], product(&weights[1..], &weights)].concat();
    let mut options = vec![guessed.to_vec(), guess_delays(&differenced, &pairs, false, runtime)?];
    options.extend(PILOT_DELAYS.map(|delay| vec![delay; guessed.len()]));
    options.iter_mut().flatten().for_each(|delay| *delay = 1.max(*delay));

    let first = Arc::new(first_disturbance(
        white,
        &white.observations.values,
        spikes,
        settings.is_robust(),
    ));
    let (base, plan) = (white.under(first.clone()), Plan::new(settings, 1));
    let fits = runtime.map(f64::MAX, options.len(), |index| {
        let model = Structure::linear(&options[index], 1, 1).model()?;
        Ok(plan.explore(&base.for_system(&model), Some(spikes))?.point)
    })?;
    let latest = options.iter().flatten().max().copied().unwrap_or(0);
    let late = white
        .recordings
        .iter()
        .flat_map(|each| (0..each.len).map(|t| t <= latest.min(each.len / 5)));
    let judged = without(&weights, &Vec::from_iter(late));
    let loss =
        |residuals: &[f64]| Cauchy::efficient(first.scale).of(&kept(residuals, &judged), None);
    let best = lowest(&Vec::from_iter(fits.iter().map(|point| loss(&point.residuals))));

    let model = Structure::linear(&options[best], 1, 1).model()?;
    let (task, solution) = (white.for_system(&model), &fits[best].params);
    let residuals = task.solver(&[]).at(solution.clone())?.residuals;
    let explained = Explained::of_white(&task, settings, solution, &residuals, spikes)?
        .refitted(&task, settings, true)?;
    let has_feedback = explained.shows_feedback(&task)?;
    Ok((options.swap_remove(best), explained.disturbance, has_feedback))
}
