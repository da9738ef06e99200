//! The global stage: rounds of starts, each polished by least squares without the outliers that
//! the best fit so far reveals, until a round confirms that fit.

use super::data::output_bulk;
use super::plant::Task;
use super::start::{Simpler, Start, Starter};
use crate::cost::Cost;
use crate::fit::loss::Loss;
use crate::fit::refine::{Effort, Point, Problem, either, kept};
use crate::fit::robust::THRESHOLD;
use crate::{Result, ensure};

const ROUGH: Effort = Effort { steps: 25, tolerance: 3e-4 };
/// Losses that differ by less than this share are taken for the same optimum.
const SAME: f64 = 0.01;

#[derive(Clone, Copy)]
pub struct Plan {
    pub cost: Cost,
    /// Whether to look past outliers at all.
    pub robust: bool,
    /// The most rounds after the first.
    pub rounds: usize,
    pub seed: u64,
}

/// The best fit so far.
#[derive(Clone)]
pub struct Lead {
    pub point: Point,
    pub history: Vec<f64>,
    pub outliers: Vec<bool>,
}

impl Lead {
    fn start(&self) -> Start {
        Start { solution: self.point.params.clone(), history: self.history.clone() }
    }
}

#[derive(Clone, Copy)]
enum Attempt {
    Keep,
    Grow,
    Search,
}

/// `known` holds outliers that an earlier fit found, if there was one.
pub fn explore(task: &Task, plan: Plan, known: Option<&[bool]>) -> Result<Lead> {
    let simpler = Simpler::of(task.model)?;
    let seedling = match &simpler {
        Some(simpler) => {
            let rounds = if task.model.has_narx() { plan.rounds } else { plan.rounds.min(1) };
            Some(explore(&task.for_model(&simpler.model), Plan { rounds, ..plan }, known)?)
        }
        None => None,
    };
    let mut masks = match seedling.as_ref().map(|lead| &lead.outliers[..]).or(known) {
        Some(outliers) => vec![outliers.to_vec()],
        None if plan.robust => first_suspects(task),
        None => vec![vec![false; task.missing.len()]],
    };
    let is_convex = simpler.is_none() && task.model.is_linear_in_params();
    let mut lead: Option<Lead> = None;
    for round in 0..=plan.rounds {
        let mut attempts = Vec::from_iter(lead.as_ref().map(|_| Attempt::Keep));
        if simpler.is_some() && (round == 0 || task.model.has_network()) {
            attempts.push(Attempt::Grow);
        }
        if !task.model.has_narx() && !(is_convex && round > 0) {
            attempts.extend(vec![Attempt::Search; if simpler.is_some() { 2 } else { 1 }]);
        }
        let skips: Vec<_> = masks.iter().map(|mask| either(mask, &task.missing)).collect();
        let count = skips.len() * attempts.len();
        let results = task.runtime.map(30.0 * count as f64 * task.step_nanos(), count, |job| {
            let skip = &skips[job / attempts.len()];
            let seed = plan.seed.wrapping_add(
                (1 + round * 64 + job) as u64 * 0x9E37_79B9 + task.model.n_params() as u64,
            );
            let mut starter = Starter::new(task, skip, plan.cost);
            let start = match (attempts[job % attempts.len()], &lead, &simpler, &seedling) {
                (Attempt::Keep, Some(lead), ..) => lead.start(),
                (Attempt::Grow, _, Some(simpler), Some(seedling)) => {
                    starter.grow(simpler, &seedling.start(), seed)?
                }
                _ => starter.search(seed)?,
            };
            let mut refiner = task.refiner(&[]);
            let mut point = refiner.at(start.solution)?;
            let squares = refiner.descend(&mut point, Loss::Plain(Cost::Squared), skip, ROUGH)?;
            Ok((squares, Lead { point, history: start.history, outliers: Vec::new() }))
        })?;

        let floor = task.missing.len() as f64 * task.resolution.powi(2);
        let best = results.iter().map(|result| result.0).fold(f64::INFINITY, f64::min);
        let ties = |squares: f64| squares <= best * (1.0 + SAME) + floor;
        let matched = results.iter().filter(|result| ties(result.0)).count();
        let confirmed =
            lead.is_some() && ties(results[0].0) && (matched > 1 || attempts.len() == 1);
        let winners = results.chunks(attempts.len()).filter_map(|group| {
            group.iter().filter(|result| result.0.is_finite()).min_by(|a, b| a.0.total_cmp(&b.0))
        });
        let winners: Vec<Lead> = winners.map(|result| result.1.clone()).collect();
        ensure!(
            !winners.is_empty(),
            "no parameters of this model give a finite error on this data: check the units of u and y"
        );
        let next = if plan.robust {
            cleanest(task, winners)?
        } else {
            Lead { outliers: masks[0].clone(), ..winners[0].clone() }
        };
        let moved = next.outliers.iter().zip(&masks[0]).filter(|(a, b)| a != b).count();
        masks = vec![next.outliers.clone()];
        lead = Some(next);
        if confirmed && moved <= task.missing.len() / 50 {
            break;
        }
    }
    Ok(lead.expect("there is a first round"))
}

/// Sheds the outliers from each of some fits, and returns the one that then fits best.
pub fn cleanest(task: &Task, mut leads: Vec<Lead>) -> Result<Lead> {
    let mut refiner = task.refiner(&[]);
    let mut shed = Vec::new();
    for lead in &leads {
        let mut point = lead.point.clone();
        refiner.shed_outliers(&mut point, Effort { steps: 15, tolerance: 1e-3 })?;
        shed.push(point);
    }
    let scale = shed.iter().map(|point| refiner.scale(point)).fold(f64::INFINITY, f64::min);
    let loss = |point: &Point| Loss::cauchy(scale).of(&mut kept(&point.residuals, &task.missing));
    let losses: Vec<f64> = shed.iter().map(loss).collect();
    let best = (0..shed.len()).min_by(|&a, &b| losses[a].total_cmp(&losses[b])).unwrap_or(0);
    let point = shed.swap_remove(best);
    Ok(Lead { outliers: refiner.outliers(&point), point, ..leads.swap_remove(best) })
}

/// Guesses at the outliers before there is a model: the spikes, and the spikes together with all
/// that is far from the usual level. Only the input can tell a stuck sensor from a step response.
fn first_suspects(task: &Task) -> Vec<Vec<bool>> {
    const REACH: usize = 4;
    let mut jumps = Vec::with_capacity(task.measured.len());
    for recording in task.data {
        let present: Vec<f64> = recording.output.iter().copied().filter(|y| !y.is_nan()).collect();
        let mut medians = (0..present.len()).map(|t| {
            let near = &present[t.saturating_sub(REACH)..present.len().min(t + REACH + 1)];
            let mut window = [0.0; 2 * REACH + 1];
            window[..near.len()].copy_from_slice(near);
            crate::simd::sort::select(&mut window[..near.len()], near.len() / 2)
        });
        jumps.extend(
            recording
                .output
                .iter()
                .map(|y| if y.is_nan() { *y } else { y - medians.next().unwrap_or(0.0) }),
        );
    }
    let (centre, spread) = output_bulk(task.data);
    let plant = task.refiner(&[]).problem;
    // A smooth signal is often its own running median, and those zeros say nothing of the noise.
    let is_zero: Vec<bool> = jumps.iter().map(|&jump| jump == 0.0).collect();
    let scale =
        plant.scale(&jumps, &either(&task.missing, &is_zero), 0).clamp(0.1 * spread, spread);
    let spikes = plant.flag(&jumps, &task.missing, scale);
    let far: Vec<bool> =
        task.measured.iter().map(|y| (y - centre).abs() > THRESHOLD * spread).collect();
    let both = either(&spikes, &far);
    if both == spikes { vec![spikes] } else { vec![both, spikes] }
}
