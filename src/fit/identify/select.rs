//! Chooses a structure, its orders and its delays, by the error on held-out stretches.

use std::sync::atomic::Ordering;

use super::data::{Recording, Units, excerpt, input_extents, output_bulk, resolution};
use super::explore::{Lead, Plan, common_scale, explore_from, lowest, seedling};
use super::pipeline::{self, Found};
use super::start::Starter;
use super::stress::{disagreement, reliance_on_state, stays_bounded};
use super::structure::{Family, NONLINEAR, Structure, guess_delays};
use super::suspects::first_suspects;
use super::task::Task;
use super::uncertainty::is_excited;
use super::{Fit, Settings, check};
use crate::cost::Cost;
use crate::fit::loss::Loss;
use crate::fit::refine::{Effort, Problem, either, kept};
use crate::fit::robust::THRESHOLD;
use crate::model::Block;
use crate::{Error, Result, Runtime, ensure};

const FEWEST_SAMPLES: usize = 12;
const MOST_INPUTS: usize = 16;
const MOST_PARAMS: usize = 130;
const FOLDS: usize = 4;
/// The record is cut into this many stretches, which the folds take in turn.
const STRETCHES: usize = 8;
const REFIT: Effort = Effort { steps: 25, tolerance: 1e-4 };
/// The work, in estimated nanoseconds, after which no further model is begun. It is counted and
/// not timed, so that a seed gives the same choice on any machine.
const BUDGET: f64 = 4e9;

/// A model that was tried, and its root mean square error on held-out regular samples.
pub struct Ranked {
    pub blocks: Vec<Block>,
    pub score: f64,
}

struct Trial {
    structure: Structure,
    blocks: Vec<Block>,
    found: Found,
    /// The error on each sample of the fit that had not seen it; NaN if every fit had.
    held_out: Vec<f64>,
    noise: f64,
    /// The squared error to expect on a new recording that the held-out samples cannot show.
    risk: f64,
    outliers: Vec<bool>,
    suspects: Vec<bool>,
}

impl Trial {
    /// The held-out errors. A model with a long memory cannot be judged on the first samples, and
    /// so that it gains nothing by that, it is charged twice the `usual` error there.
    fn errors(&self, usual: impl Fn(usize) -> f64) -> Vec<f64> {
        let charged =
            |(t, &error): (usize, &f64)| if error.is_nan() { 2.0 * usual(t) } else { error };
        self.held_out.iter().enumerate().map(charged).collect()
    }
}

struct Contest<'a> {
    /// The data, under a model that is of no account.
    base: &'a Task<'a>,
    plan: Plan,
    /// The samples that stand out from their neighbours.
    spikes: Vec<bool>,
    tried: Vec<Vec<Block>>,
    trials: Vec<Trial>,
}

/// The fit of the chosen model, and all that were tried: the best first, allowing for size.
pub fn choose(
    data: &[Recording],
    settings: &Settings,
    runtime: &Runtime,
) -> Result<(Fit, Vec<Ranked>)> {
    let (extents, bulk) = (input_extents(data), output_bulk(data));
    let inputs = extents.len();
    ensure!(
        inputs <= MOST_INPUTS,
        "u has {inputs} inputs, and a model is chosen for at most {MOST_INPUTS}: give one"
    );
    let samples = check(data, settings, FEWEST_SAMPLES.max(4 * inputs))?;
    let gain_only = Structure::linear(&vec![0; inputs], 1, 0).model()?;
    let units = Units::standard(&gain_only, &extents, bulk);
    let standard = units.apply(data);
    let part = excerpt(&standard, 3000.max(samples / 64)).unwrap_or(standard);
    let base = Task::new(&gain_only, &part, resolution(bulk) / units.output.gain, runtime);
    let spikes = first_suspects(&base).pop().expect("there is a guess");
    let guessed = guess_delays(&part, &either(&spikes, &base.missing), runtime)?;
    let mut contest = Contest {
        base: &base,
        plan: settings.plan(4),
        spikes,
        tried: Vec::new(),
        trials: Vec::new(),
    };
    let earlier =
        |by: fn(usize) -> usize| guessed.iter().map(|&delay| by(delay)).collect::<Vec<_>>();
    let delays = [
        guessed.clone(),
        earlier(|d| d.saturating_sub(2)),
        earlier(|d| d * 2 / 3),
        earlier(|d| d.min(1)),
        earlier(|_| 0),
    ];
    let orders = [(1, 0), (3, 0), (8, 0), (24, 0), (1, 1), (2, 2), (3, 3)];
    let firsts = delays
        .iter()
        .flat_map(|delays| orders.map(|(taps, poles)| Structure::linear(delays, taps, poles)));
    contest.enter(firsts.collect(), 0.3)?;
    ensure!(!contest.trials.is_empty(), "no model could be fitted to this data: give one");
    contest.climb(contest.spent() + 0.12)?;

    // A nonlinearity can mislead the linear orders and delay, so common ones are tried as well.
    let linear = contest.trials[contest.standings()[0].0].structure.clone();
    let found: Vec<usize> = linear.lags.iter().map(|lags| lags.delay).collect();
    let short: Vec<usize> = found.iter().map(|&delay| delay.min(1)).collect();
    let mut modest = linear.clone();
    modest.poles = modest.poles.min(3);
    modest.lags.iter_mut().for_each(|lags| lags.count = lags.count.min(4));
    let bases = [
        modest,
        Structure::linear(&short, 2, 2),
        Structure::linear(&short, 3, 3),
        Structure::linear(&found, 2, 2),
        Structure::linear(&short, 2, 1),
    ];
    contest.enter(
        bases
            .iter()
            .flat_map(|base| NONLINEAR.map(|family| Structure { family, ..base.clone() }))
            .collect(),
        contest.spent() + 0.45,
    )?;
    contest.climb(1f64.max(contest.spent() + 0.2))?;

    let standings = contest.standings();
    let chosen = &contest.trials[standings[0].0];
    let fit =
        pipeline::fit(&chosen.structure.model()?, data, settings, Some(&chosen.found), runtime)?;
    let ranked = |&(index, squares): &(usize, f64)| Ranked {
        blocks: contest.trials[index].blocks.clone(),
        score: squares.sqrt() * units.output.gain,
    };
    Ok((fit, standings.iter().map(ranked).filter(|entry| entry.score.is_finite()).collect()))
}

impl Contest<'_> {
    /// The share of the budget that is spent. A long excerpt has a larger budget.
    fn spent(&self) -> f64 {
        let budget = BUDGET * (self.base.measured.len() as f64 / 4500.0).max(1.0);
        self.base.work.load(Ordering::Relaxed) as f64 / budget
    }

    /// The trial that explains the most, whose view of the outliers serves for all.
    fn sharpest(&self) -> Option<&Trial> {
        let scale = common_scale(self.base, self.trials.iter().map(|trial| trial.noise));
        let loss = |trial: &Trial| {
            Loss::cauchy(scale).of(&mut kept(&trial.errors(|_| scale), &self.base.missing))
        };
        self.trials.get(lowest(&self.trials.iter().map(loss).collect::<Vec<_>>()))
    }

    /// Tries the structures that are new, until `share` of the budget is spent.
    fn enter(&mut self, structures: Vec<Structure>, share: f64) -> Result<()> {
        const BATCH: usize = 8;
        let samples = self.base.missing.iter().filter(|&&missing| !missing).count();
        let mut fresh = Vec::new();
        for structure in structures {
            let Ok(model) = structure.model() else { continue };
            let size = model.n_params() + model.n_states() * self.base.data.len();
            let is_small =
                model.n_params() <= MOST_PARAMS && 4 * size + model.last().known_from <= samples;
            if is_small && !self.tried.contains(&model.blocks) {
                self.tried.push(model.blocks);
                fresh.push(structure);
            }
        }
        for batch in fresh.chunks(BATCH) {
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
            let standings = self.standings();
            let structure = |&(index, _): &(usize, f64)| &self.trials[index].structure;
            let kind = |entry: &(usize, f64)| std::mem::discriminant(&structure(entry).family);
            // The runner-up may only lack the right orders, so the best of another family climbs too.
            let rival = standings.iter().find(|entry| {
                kind(entry) != kind(&standings[0]) && structure(entry).family != Family::Linear
            });
            let leaders: Vec<Structure> = [standings.first(), standings.get(1), rival]
                .into_iter()
                .flatten()
                .map(structure)
                .cloned()
                .collect();
            let before = self.tried.len();
            for leader in leaders {
                self.enter(leader.neighbours(), share)?;
                if self.tried.len() > before {
                    break;
                }
            }
            if self.tried.len() == before || self.spent() > share {
                return Ok(());
            }
        }
    }

    /// `None` if the input cannot identify the model, or a slightly different one would wreck it.
    fn try_out(&self, structure: &Structure, known: Option<&[bool]>) -> Result<Option<Trial>> {
        let model = structure.model()?;
        let task = self.base.for_model(&model);
        let is_hammerstein = matches!(structure.family, Family::Hammerstein(_));
        if is_hammerstein && !is_excited(&task)? {
            return Ok(None);
        }
        let seedling = seedling(&task, self.plan, known)?;
        let Lead { mut point, history } = explore_from(&task, self.plan, known, seedling.as_ref())?;
        let mut refiner = task.refiner(&[]);
        let outliers = refiner.finish(&mut point, Cost::Squared, self.plan.robust, REFIT)?;
        let is_linear = structure.family == Family::Linear;
        if !is_linear && !stays_bounded(&task, &point)? {
            return Ok(None);
        }
        let folds = folds(&task);
        let unusable = either(&outliers, &task.missing);
        let mut held_out = vec![f64::NAN; folds.len()];
        let mut refits = Vec::new();
        for fold in 0..FOLDS {
            let is_held: Vec<bool> = folds.iter().map(|&own| own == Some(fold)).collect();
            // A refit remembers whatever only the held-out samples decide. So a network or an
            // input's curve is found afresh, and any other model forgets its linear parameters.
            let skip = either(&is_held, &unusable);
            let mut refit = if model.has_network() || is_hammerstein {
                let plan =
                    Plan { rounds: 1, seed: self.plan.seed.wrapping_add(fold as u64), ..self.plan };
                explore_from(&task.without(&is_held), plan, Some(&outliers), seedling.as_ref())?
                    .point
            } else {
                refiner
                    .at(Starter::new(&task, &skip, Cost::Squared).resolved(point.params.clone())?)?
            };
            refiner.descend(&mut refit, Loss::Plain(Cost::Squared), &skip, REFIT)?;
            for t in (0..folds.len()).filter(|&t| is_held[t]) {
                held_out[t] =
                    if refit.residuals[t].is_nan() { f64::INFINITY } else { refit.residuals[t] };
            }
            refits.push(refit);
        }
        let unseen: Vec<bool> = held_out.iter().map(|error| !error.is_finite()).collect();
        let wobble = if is_linear { 0.0 } else { disagreement(&task, &point, &refits)? };
        let found = Found::new(&task, Lead { point: point.clone(), history })?;
        Ok(Some(Trial {
            structure: structure.clone(),
            blocks: model.blocks.clone(),
            noise: refiner.problem.scale(&held_out, &unseen, 0),
            risk: 0.5 * wobble + reliance_on_state(&task, &point, &found)?,
            suspects: self.plan.suspects(&task, &point),
            found,
            held_out,
            outliers,
        }))
    }

    /// Each trial with its mean squared held-out error: the best first, allowing for size.
    fn standings(&self) -> Vec<(usize, f64)> {
        let sharpest = self.sharpest().expect("a model was fitted");
        // A flexible model can fit a spike, and so not flag it, but it cannot predict one.
        let is_spike = |t: usize| {
            self.plan.robust
                && self.spikes[t]
                && sharpest.held_out[t].abs() > THRESHOLD * sharpest.noise
        };
        let is_unfit =
            |t: usize| sharpest.outliers[t] || !sharpest.held_out[t].is_finite() || is_spike(t);
        let skip: Vec<bool> = (0..self.spikes.len()).map(is_unfit).collect();
        let errors = |trial: &Trial| kept(&trial.errors(|t| sharpest.held_out[t]), &skip);
        let squares = |trial: &Trial| errors(trial).iter().map(|e| e * e).collect::<Vec<f64>>();
        let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len().max(1) as f64;
        let mut standings: Vec<_> =
            self.trials.iter().map(|trial| mean(&squares(trial))).enumerate().collect();
        standings.sort_by(|a, b| a.1.total_cmp(&b.1));

        // Among equals the simpler wins. The fewer independent errors there are, the more is equal.
        let best = errors(&self.trials[standings[0].0]);
        let correlation = mean(&best.windows(2).map(|pair| pair[0] * pair[1]).collect::<Vec<_>>())
            / standings[0].1;
        let correlation = if correlation > 0.0 { correlation.min(1.0) } else { 0.0 };
        let independent = best.len() as f64 * (1.0 - correlation) / (1.0 + correlation);
        let thrift = (2.2 / independent.sqrt()).min(0.25);
        let merit = |&(index, error): &(usize, f64)| {
            let size = self.trials[index].found.fixed.len() as f64;
            (error + self.trials[index].risk + (10.0 * self.base.resolution).powi(2))
                * size.powf(thrift)
        };
        standings.sort_by(|a, b| merit(a).total_cmp(&merit(b)));
        standings
    }
}

/// The fold that holds out each sample. The start of a recording is in none: it sets the state.
fn folds(task: &Task) -> Vec<Option<usize>> {
    let is_late = |recording: &Recording| {
        let start = task.model.last().known_from + (recording.len() / 10).min(30);
        (0..recording.len()).map(move |t| t >= start)
    };
    let eligible: Vec<bool> = task
        .data
        .iter()
        .flat_map(is_late)
        .zip(&task.missing)
        .map(|(late, &missing)| late && !missing)
        .collect();
    let total = task.data.iter().map(Recording::measured).sum::<usize>();
    let mut seen = 0;
    let fold = |(&eligible, y): (&bool, &f64)| {
        seen += usize::from(!y.is_nan());
        eligible.then(|| (seen - 1) * STRETCHES / total % FOLDS)
    };
    eligible.iter().zip(&task.measured).map(fold).collect()
}
