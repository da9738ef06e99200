//! A fit with no model given: which selections to run, and which of their winners to keep.

use super::pipeline::{self, Start, rejects_steady, require_room, steady_survey};
use super::process::fit_process;
use super::report::Fit;
use super::select::{Ranked, Terms, select};
use super::settings::{Initial, NoiseModel, Settings};
use super::tuning::*;
use super::units::Survey;
use crate::data::Recording;
use crate::model::process::Process;
use crate::model::{Model, System, evaluate};
use crate::{Error, Result, Runtime, ensure};

const MIN_SAMPLES: usize = 12;
const MAX_INPUTS: usize = 16;

struct Winner {
    model: Model,
    fit: Fit,
    ranking: Vec<Ranked>,
}

impl Winner {
    /// In a loop, the output is also the inverse of the controller applied to the input. With integral
    /// action, that answers a step at once and then returns to nothing.
    fn could_be_a_controller(&self, runtime: &Runtime) -> Result<bool> {
        let (step, mut response) =
            (vec![1.0; self.model.inputs * MAX_HORIZON], vec![0.0; MAX_HORIZON]);
        evaluate(&self.model, &self.fit.params, &step, &mut response, runtime)?;
        Ok(response[MAX_HORIZON - 1].abs() < FADED * response[0].abs())
    }
}

fn is_bump(data: &[Recording]) -> bool {
    let moves = |input: &[f64]| input.windows(2).filter(|pair| pair[0] != pair[1]).count();
    data.iter().flat_map(Recording::each_input).map(moves).sum::<usize>()
        <= BUMP_MOVES * data[0].each_input().len()
}

/// A `process` model, from the best of the linear ones that are no larger.
pub fn identify_process(
    process: Process,
    data: &[Recording],
    settings: &Settings,
    runtime: &Runtime,
) -> Result<Fit> {
    let low =
        Settings { linear: true, most_poles: Some(process.order().max(2)), ..settings.clone() };
    let Winner { model, fit, .. } = best_filter(data, &low, runtime)?;
    fit_process(process, &model, &fit, data, settings, runtime)
}

/// The fit of the chosen model, and all the others that were tried: the best first, allowing for size.
/// A bump goes to the simplest process model that is as good as any.
pub fn choose(
    data: &[Recording],
    settings: &Settings,
    runtime: &Runtime,
) -> Result<(Fit, Option<Process>, Vec<Ranked>)> {
    let Winner { model, fit, ranking } = best_filter(data, settings, runtime)?;
    let price = libm::log(fit.residuals.len() as f64);
    let mut best: Option<(f64, Fit, Process)> = None;
    for process in PROCESSES.into_iter().filter(|_| is_bump(data) && fit.is_excited) {
        let rival = match fit_process(process, &model, &fit, data, settings, runtime) {
            Err(Error::Invalid(_)) => continue,
            outcome => outcome?,
        };
        // The filter's delay was fitted too.
        let merit = rival.lead_over(&fit)
            + price * ((model.n_params() + model.inputs) as f64 - rival.params.len() as f64);
        if merit > best.as_ref().map_or(-PROCESS_FAVOUR, |best| best.0) {
            best = Some((merit, rival, process));
        }
    }
    Ok(best.map_or((fit, None), |(_, fit, process)| (fit, Some(process))))
        .map(|(fit, process)| (fit, process, ranking))
}

/// The best chain of blocks, from a steady start if the data allows.
fn best_filter(data: &[Recording], settings: &Settings, runtime: &Runtime) -> Result<Winner> {
    let inputs = data[0].each_input().len();
    ensure!(
        inputs <= MAX_INPUTS,
        "u has {inputs} inputs, and a model is chosen for at most {MAX_INPUTS}: give one"
    );
    settings.check(data, MIN_SAMPLES.max(SAMPLES_PER_UNKNOWN * inputs))?;
    require_room(data)?;
    let is_bump = is_bump(data);
    let (free, is_linear) = (Survey::of(data, runtime)?, settings.linear || is_bump);
    let steady = steady_survey(&free, data, settings)?;
    let refitted = |model: &Model, survey: &Survey| {
        pipeline::fit(model, data, survey, settings, Start::Search, runtime)
    };

    // A free start could take the place of a bump's whole response, so there the steady one goes first.
    if let Some(steady) = steady.as_ref().filter(|_| is_bump || settings.initial == Initial::Steady)
    {
        let Winner { model, fit, ranking } = contest(data, steady, is_linear, settings, runtime)?;
        let states = model.n_states() * data.len();
        if settings.initial == Initial::Steady
            || !rejects_steady(&refitted(&model, &free)?, &fit, states)
        {
            return Ok(Winner { model, fit, ranking });
        }
    }
    let Winner { model, mut fit, ranking } = contest(data, &free, is_linear, settings, runtime)?;
    if let Some(steady) = steady.filter(|_| model.is_linear() && !is_bump) {
        let steady = refitted(&model, &steady)?;
        if !rejects_steady(&fit, &steady, model.n_states() * data.len()) {
            fit = steady;
        }
    }
    Ok(Winner { model, fit, ranking })
}

/// The winner under white noise or, if its errors have a memory, perhaps the linear one under a disturbance.
fn contest(
    data: &[Recording],
    survey: &Survey,
    is_linear: bool,
    settings: &Settings,
    runtime: &Runtime,
) -> Result<Winner> {
    let winner = |terms: Terms| -> Result<Winner> {
        let (model, warm, ranking) = select(data, survey, terms, settings, runtime)?;
        let start = if terms.is_disturbed { Start::Disturbed(&warm) } else { Start::White(&warm) };
        Ok(Winner {
            fit: pipeline::fit(&model, data, survey, settings, start, runtime)?,
            model,
            ranking,
        })
    };
    let white = winner(Terms { is_linear, is_disturbed: false, is_closed: false })?;
    // A bump has too little in it to keep a slow pole from passing for a drift, with white errors.
    let is_doubtful = white.fit.verdict.is_some()
        || (is_bump(data) && white.fit.residuals.len() as f64 >= DISTURBED_SAMPLES);
    if !is_doubtful || settings.noise == NoiseModel::White {
        return Ok(white);
    }
    let terms = Terms { is_linear: true, is_disturbed: true, is_closed: false };
    let disturbed = winner(terms)?;
    if disturbed.could_be_a_controller(runtime)? {
        let closed = winner(Terms { is_closed: true, ..terms })?;
        // The moves of the set point are then the steps of its disturbance.
        let has_steps = disturbed.fit.noise.as_ref().is_some_and(|noise| !noise.steps.is_empty());
        if has_steps || closed.fit.verdict.as_ref().is_some_and(|verdict| verdict.feedback) {
            return Ok(closed);
        }
    }
    let own = disturbed.fit.verdict.as_ref().expect("it was fitted under a disturbance");
    let unknowns = |each: &Winner| each.model.n_params() + each.model.n_states();
    let arma = &own.explained.disturbance.arma;
    let is_better = match &white.fit.verdict {
        Some(verdict) if own.feedback && verdict.explained.is_material() => true,
        // A memory that fades cannot have misled the first choice.
        Some(_) if !arma.integrated && !arma.ar.is_empty() => false,
        Some(verdict) if !verdict.is_used => {
            own.explained.rivals(&verdict.explained, unknowns(&white), white.model.is_linear())
        }
        _ => {
            let spent = |each: &Winner| {
                each.model.n_params() as f64
                    + f64::from(each.fit.noise.as_ref().is_some_and(|noise| !noise.arma.is_white()))
            };
            white.fit.lead_over(&disturbed.fit)
                < libm::log(white.fit.residuals.len() as f64) * (spent(&white) - spent(&disturbed))
        }
    };
    Ok(if is_better { disturbed } else { white })
}
