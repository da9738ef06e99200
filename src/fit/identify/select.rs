//! Chooses a structure, its orders and its delays, by the error on held-out stretches.

use std::sync::atomic::Ordering;

use super::explore::{Optimum, Plan, common_scale, lowest};
use super::pilot::pilot_disturbance;
use super::pipeline::WarmStart;
use super::plant::Task;
use super::settings::Settings;
use super::start::Initialiser;
use super::stress::{disagreement, reliance_on_state, stays_bounded};
use super::structure::{Family, NONLINEAR, Structure, guess_delays};
use super::suspects::first_suspects;
use super::tuning::*;
use super::uncertainty::is_excited;
use super::units::Survey;
use crate::cost::{Cauchy, Squared};
use crate::data::{Recording, excerpt, kept, without};
use crate::linalg::dot;
use crate::model::{Block, Model, System};
use crate::noise::THRESHOLD;
use crate::solve::{EARLY, Problem};
use crate::{Error, Result, Runtime, ensure};

/// A model that was tried, and its root mean square error on held-out regular samples.
pub struct Ranked {
    pub blocks: Vec<Block>,
    pub score: f64,
}

struct Trial {
    structure: Structure,
    blocks: Vec<Block>,
    fit: WarmStart,
    /// The error on each sample of the fit that had not seen it; NaN if every fit had.
    held_out: Vec<f64>,
    noise: f64,
    /// The squared error to expect on a new recording that the held-out samples cannot show.
    risk: f64,
    outliers: Vec<bool>,
    suspects: Vec<bool>,
}

impl Trial {
    /// The held-out errors that have a weight. A model with a long memory cannot be judged on the
    /// first samples, and so that it gains nothing by that, it is charged twice the `usual` there.
    fn errors(&self, weights: &[f64], usual: impl Fn(usize) -> f64) -> Vec<f64> {
        let charged =
            |(t, &error): (usize, &f64)| if error.is_nan() { 2.0 * usual(t) } else { error };
        kept(&Vec::from_iter(self.held_out.iter().enumerate().map(charged)), weights)
    }
}

struct Selection<'a> {
    /// The data, under a model that is of no account.
    base: &'a Task<'a>,
    plan: Plan,
    terms: Terms,
    has_feedback: bool,
    most_poles: Option<usize>,
    /// The samples that stand out from their neighbours.
    spikes: Vec<bool>,
    tried: Vec<Vec<Block>>,
    trials: Vec<Trial>,
}

/// What a selection may assume, and which models it tries.
#[derive(Clone, Copy)]
pub struct Terms {
    pub is_linear: bool,
    /// Whether models are judged by their innovations under a disturbance.
    pub is_disturbed: bool,
    /// Whether the loop is taken as closed, whatever the pilot finds.
    pub is_closed: bool,
}

/// The best model with its fit on a part of the data, and all that were tried: the best first,
/// allowing for size.
pub fn select(
    data: &[Recording],
    survey: &Survey,
    terms: Terms,
    settings: &Settings,
    runtime: &Runtime,
) -> Result<(Model, WarmStart, Vec<Ranked>)> {
    let (inputs, samples) =
        (survey.inputs.len(), data.iter().map(Recording::measured).sum::<usize>());
    let gain_only = Structure::linear(&vec![0; inputs], 1, 0).model()?;
    let units = survey.standard_units(&gain_only);
    let standard = units.apply(data, runtime)?;
    let part = excerpt(&standard, CHOICE_SAMPLES.max(samples / 64)).unwrap_or(standard);
    let white = survey.task(&gain_only, &part, units.output.gain, runtime);
    let spikes = first_suspects(&white).pop().expect("there is a guess");
    let (plan, weights) =
        (Plan::new(settings, TRIAL_ROUNDS), without(&white.observations.weights, &spikes));
    let mut has_feedback = false;
    let mut guessed = guess_delays(&part, &weights, survey.baseline.is_some(), runtime)?;
    let base = &if terms.is_disturbed {
        let disturbance;
        (guessed, disturbance, has_feedback) =
            pilot_disturbance(&white, &spikes, &guessed, settings)?;
        white.with(Some(disturbance))
    } else {
        white
    };
    let mut selection = Selection {
        base,
        plan,
        terms,
        has_feedback: has_feedback || terms.is_closed,
        most_poles: settings.most_poles,
        spikes,
        tried: Vec::new(),
        trials: Vec::new(),
    };
    // A lag of higher order passes for dead time, so shorter delays are tried too.
    let earlier: [fn(usize) -> usize; 5] =
        [|d| d, |d| d.saturating_sub(2), |d| d * 2 / 3, |d| d.min(1), |_| 0];
    let delays = earlier.map(|by| Vec::from_iter(guessed.iter().copied().map(by)));
    let firsts = |delays| FIRST_ORDERS.map(|(taps, poles)| Structure::linear(delays, taps, poles));
    selection.enter(delays.iter().flat_map(|delays| firsts(delays)).collect(), STAGES[0])?;
    ensure!(!selection.trials.is_empty(), "no model could be fitted to this data: give one");
    selection.climb(selection.spent() + STAGES[1])?;

    // A nonlinearity can mislead the linear orders and delay, so common ones are tried as well.
    let Structure { taps, delays, poles, .. } = selection.standings()[0].0.structure.clone();
    let short = Vec::from_iter(delays.iter().map(|&delay| delay.min(1)));
    let taps = taps.iter().map(|&taps| taps.min(4)).collect();
    let mut bases = vec![Structure { taps, ..Structure::linear(&delays, 1, poles.min(3)) }];
    let common = [(&short, 2, 2), (&short, 3, 3), (&delays, 2, 2), (&short, 2, 1)];
    bases.extend(common.map(|(delays, taps, poles)| Structure::linear(delays, taps, poles)));
    let with = |base: &Structure| {
        NONLINEAR.map(|kind| Structure { nonlinearity: Some(kind), ..base.clone() })
    };
    selection.enter(bases.iter().flat_map(with).collect(), selection.spent() + STAGES[2])?;
    selection.climb(1f64.max(selection.spent() + STAGES[3]))?;

    let standings = selection.standings();
    let Trial { structure, fit, .. } = standings[0].0;
    let ranked = |&(trial, squares): &(&Trial, f64)| Ranked {
        blocks: trial.blocks.clone(),
        score: squares.sqrt() * units.output.gain,
    };
    let ranking = standings.iter().map(ranked).filter(|entry| entry.score.is_finite()).collect();
    Ok((structure.model()?, fit.clone(), ranking))
}

impl Selection<'_> {
    /// The share of the budget that is spent. A long excerpt has a larger budget.
    fn spent(&self) -> f64 {
        let budget = BUDGET * (self.base.observations.samples() as f64 / BUDGET_SAMPLES).max(1.0);
        self.base.derivatives.load(Ordering::Relaxed) as f64 / budget
    }

    /// The trial that explains the most, whose view of the outliers serves for all.
    fn sharpest(&self) -> Option<&Trial> {
        let scale = common_scale(self.base, self.trials.iter().map(|trial| trial.noise));
        let errors = |trial: &Trial| trial.errors(&self.base.observations.weights, |_| scale);
        let losses =
            self.trials.iter().map(|trial| Cauchy::efficient(scale).of(&errors(trial), None));
        self.trials.get(lowest(&Vec::from_iter(losses)))
    }

    /// Tries the structures that are new, until `share` of the budget is spent.
    fn enter(&mut self, mut structures: Vec<Structure>, share: f64) -> Result<()> {
        let samples = self.base.observations.present().count();
        structures.retain(|structure| {
            let Ok(model) = structure.model() else { return false };
            // In a loop, a model with no delay would fit the controller.
            let is_large = |most| {
                !(1..=most).contains(&structure.poles)
                    || structure.taps.iter().any(|&taps| taps > most)
            };
            if self.most_poles.is_some_and(is_large)
                || (self.terms.is_linear && !model.is_linear())
                || (self.has_feedback && structure.delays.contains(&0))
            {
                return false;
            }
            let unknowns = model.n_params() + model.n_states() * self.base.recordings.len();
            let is_worth_trying = model.n_params() <= MAX_CHOSEN_PARAMS
                && SAMPLES_PER_UNKNOWN * unknowns + model.lead_in() <= samples
                && !self.tried.contains(&model.blocks);
            self.tried.extend(is_worth_trying.then_some(model.blocks));
            is_worth_trying
        });
        for batch in structures.chunks(BATCH) {
            if self.spent() > share {
                break;
            }
            let known = self.sharpest().map(|trial| &trial.suspects[..]);
            let trials = self.base.runtime.map(f64::MAX, batch.len(), |index| {
                match self.try_out(&batch[index], known) {
                    Err(Error::Invalid(_)) => Ok(None),
                    outcome => outcome,
                }
            })?;
            self.trials.extend(trials.into_iter().flatten());
            self.base.runtime.report(0.85 * self.spent().min(1.0));
        }
        Ok(())
    }

    /// Steps to the neighbours of the leaders, until none is new or `share` of the budget is spent.
    fn climb(&mut self, share: f64) -> Result<()> {
        loop {
            let standings =
                Vec::from_iter(self.standings().into_iter().map(|(trial, _)| &trial.structure));
            // The runner-up may only lack the right orders, so the best of another family climbs too.
            let rival = standings
                .iter()
                .find(|each| ![None, standings[0].family()].contains(&each.family()));
            let steps =
                Vec::from_iter(standings.iter().take(2).chain(rival).map(|each| each.neighbours()));
            let before = self.tried.len();
            for neighbours in steps {
                if self.tried.len() == before {
                    self.enter(neighbours, share)?;
                }
            }
            if self.tried.len() == before || self.spent() > share {
                return Ok(());
            }
        }
    }

    /// `None` if the input cannot identify the model, or a slightly different one would wreck it.
    fn try_out(&self, structure: &Structure, known: Option<&[bool]>) -> Result<Option<Trial>> {
        let (model, plan) = (structure.model()?, self.plan);
        let task = self.base.for_system(&model);
        let (is_linear, is_hammerstein) =
            (structure.family().is_none(), structure.family() == Some(Family::Hammerstein));
        if is_hammerstein && !is_excited(&task)? {
            return Ok(None);
        }
        let nested = plan.fit_submodel(&task, known)?;
        let Optimum { mut point, history } = plan.explore_from(&task, known, nested.as_ref())?;
        let mut solver = task.solver(&[]);
        let outliers = solver.refit(&mut point, &Squared, plan.robust, FOLD_REFIT)?;
        let fit = WarmStart::new(&task, Optimum { point: point.clone(), history })?;
        if !is_linear && !stays_bounded(&task, &point, &fit.summary)? {
            return Ok(None);
        }
        let folds = folds(&task);
        let (mut held_out, mut refits) = (vec![f64::NAN; folds.len()], Vec::new());
        for fold in 0..FOLDS {
            let is_held = Vec::from_iter(folds.iter().map(|&own| own == Some(fold)));
            let mut blind = task.for_system(&model);
            blind.observations.weights = without(&task.observations.weights, &is_held);
            let weights = without(&blind.observations.weights, &outliers);
            // A refit remembers whatever only the held-out samples decide. So a network or an
            // input's curve is found afresh, and any other model forgets its linear parameters.
            let mut refit = if model.has_random_start() || is_hammerstein {
                let plan = Plan { rounds: 1, seed: plan.seed.wrapping_add(fold as u64), ..plan };
                plan.explore_from(&blind, Some(&outliers), nested.as_ref())?.point
            } else {
                solver.at(Initialiser::new(&task, &weights).resolved(point.params.clone())?)?
            };
            solver.descend(&mut refit, &Squared, &weights, FOLD_REFIT)?;
            for (t, &error) in refit.residuals.iter().enumerate().filter(|(t, _)| is_held[*t]) {
                held_out[t] = if error.is_nan() { f64::INFINITY } else { error };
            }
            refits.push(refit);
        }
        let instability = if is_linear { 0.0 } else { disagreement(&task, &point, &refits)? };
        let mut judged = task.observations.clone();
        judged.weights = held_out.iter().map(|error| f64::from(error.is_finite())).collect();
        Ok(Some(Trial {
            structure: structure.clone(),
            blocks: model.blocks.clone(),
            noise: solver.problem.scale(&judged, &held_out, 0),
            risk: instability / 2.0 + reliance_on_state(&task, &point, &fit.summary)?,
            suspects: plan.suspects(&task, &point),
            fit,
            held_out,
            outliers,
        }))
    }

    /// Each trial with its mean squared held-out error: the best first, allowing for size.
    fn standings(&self) -> Vec<(&Trial, f64)> {
        let Trial { held_out, noise, outliers, .. } = self.sharpest().expect("a model was fitted");
        // A flexible model can fit a spike, and so not flag it, but it cannot predict one.
        let is_spike =
            |t: usize| self.plan.robust && self.spikes[t] && held_out[t].abs() > THRESHOLD * noise;
        let is_regular = |t: usize| !outliers[t] && held_out[t].is_finite() && !is_spike(t);
        let weights = Vec::from_iter((0..held_out.len()).map(|t| f64::from(is_regular(t))));
        let errors = |trial: &Trial| trial.errors(&weights, |t| held_out[t]);
        let mean_square = |errors: Vec<f64>| dot(&errors, &errors) / errors.len().max(1) as f64;
        let mut standings =
            Vec::from_iter(self.trials.iter().map(|trial| (trial, mean_square(errors(trial)))));
        standings.sort_by(|a, b| a.1.total_cmp(&b.1));

        // The fewer independent errors there are, the more models are equal.
        let best = errors(standings[0].0);
        let correlation = dot(&best, best.get(1..).unwrap_or_default()) / dot(&best, &best);
        let correlation = if correlation > 0.0 { correlation.min(1.0) } else { 0.0 };
        let independent = best.len() as f64 * (1.0 - correlation) / (1.0 + correlation);
        let thrift = (THRIFT / independent.sqrt()).min(MAX_THRIFT);
        let exact = (10.0 * self.base.observations.resolution).powi(2);
        let merit = |&(trial, error): &(&Trial, f64)| {
            (error + trial.risk + exact) * (trial.fit.fixed.len() as f64).powf(thrift)
        };
        standings.sort_by(|a, b| merit(a).total_cmp(&merit(b)));
        standings
    }
}

/// The fold that holds out each sample. The start of a recording is in none: it sets the state.
fn folds(task: &Task) -> Vec<Option<usize>> {
    let total = task.recordings.iter().map(Recording::measured).sum::<usize>();
    let (mut folds, mut seen) = (Vec::new(), 0);
    for recording in task.recordings {
        let start = task.system.lead_in() + (recording.len / 10).min(EARLY);
        for (t, y) in recording.outputs.iter().enumerate() {
            folds.push((t >= start && !y.is_nan()).then_some(seen * STRETCHES / total % FOLDS));
            seen += usize::from(!y.is_nan());
        }
    }
    folds
}
