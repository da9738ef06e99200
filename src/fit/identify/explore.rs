//! The global stage: rounds of cheap starts, of which the best is polished, until fresh starts
//! keep arriving at the fit that leads.

use super::data::output_bulk;
use super::plant::PlantRefiner;
use super::start::{Simpler, Start, Starter};
use super::state::restart_states;
use super::suspects::first_suspects;
use super::task::Task;
use crate::cost::Cost;
use crate::fit::loss::Loss;
use crate::fit::refine::{Effort, Point, either, kept};
use crate::fit::robust;
use crate::{Result, ensure};

const QUICK: Effort = Effort { steps: 12, tolerance: 2e-3 };
const ROUGH: Effort = Effort { steps: 40, tolerance: 3e-4 };
/// Losses that differ by less than this share are taken for the same optimum.
const SAME: f64 = 0.01;
/// Searches in each round of a nonlinear model.
const SEARCHES: usize = 3;

#[derive(Clone, Copy)]
pub struct Plan {
    pub cost: Cost,
    /// Whether to look past outliers at all.
    pub robust: bool,
    /// The most rounds.
    pub rounds: usize,
    pub seed: u64,
}

/// A fit, and the best cost of each generation of the search that found it.
#[derive(Clone)]
pub struct Lead {
    pub point: Point,
    pub history: Vec<f64>,
}

impl Plan {
    /// Takes a solution downhill, past any outliers.
    pub fn polish(&self, task: &Task, bounds: &[(f64, f64)], solution: Vec<f64>) -> Result<Point> {
        self.descend(task.refiner(bounds), solution, ROUGH)
    }

    fn descend(
        &self,
        mut refiner: PlantRefiner,
        solution: Vec<f64>,
        effort: Effort,
    ) -> Result<Point> {
        let mut point = refiner.at(solution)?;
        if self.robust {
            refiner.shed_outliers(&mut point, effort)?;
        } else {
            refiner.descend(&mut point, Loss::Plain(Cost::Squared), refiner.missing, effort)?;
        }
        Ok(point)
    }

    /// Losses by which rivals can be compared. Exact fits all score alike.
    fn losses(&self, task: &Task, leads: &[Lead]) -> Vec<f64> {
        let refiner = task.refiner(&[]);
        let is_finite =
            |lead: &&Lead| kept(&lead.point.residuals, &task.missing).iter().all(|r| r.is_finite());
        let scales = leads.iter().filter(is_finite).map(|lead| refiner.scale(&lead.point));
        let loss = if self.robust {
            Loss::cauchy(common_scale(task, scales))
        } else {
            Loss::Plain(Cost::Squared)
        };
        let floor = loss.of(&mut vec![task.resolution; task.missing.len()]);
        leads
            .iter()
            .map(|lead| floor + loss.of(&mut kept(&lead.point.residuals, &task.missing)))
            .collect()
    }

    /// The one that fits best.
    pub fn best(&self, task: &Task, mut leads: Vec<Lead>) -> Lead {
        leads.swap_remove(lowest(&self.losses(task, &leads)))
    }

    /// What least squares should leave out, by the evidence of one fit. It errs on the side of
    /// too many, as a start can spare samples but not an outlier.
    pub fn suspects(&self, task: &Task, point: &Point) -> Vec<bool> {
        let scale = if self.robust { 0.7 * task.refiner(&[]).scale(point) } else { f64::MAX };
        robust::flag(&point.residuals, &task.missing, scale)
    }
}

/// The scale of the loss by which to compare fits with these scales. It has a floor, or a fit
/// that is exact while the plant rests, and wrong elsewhere, would beat all that are merely good.
pub fn common_scale(task: &Task, scales: impl Iterator<Item = f64>) -> f64 {
    scales.fold(f64::MAX, f64::min).max(0.01 * output_bulk(task.data).1)
}

pub fn lowest(losses: &[f64]) -> usize {
    (0..losses.len()).min_by(|&a, &b| losses[a].total_cmp(&losses[b])).unwrap_or(0)
}

/// The fit of a simpler model, from which the whole one can grow.
pub type Seedling = (Simpler, Lead);

/// `known` holds the suspects that a fit of another model found, if there was one.
pub fn explore(task: &Task, plan: Plan, known: Option<&[bool]>) -> Result<Lead> {
    explore_from(task, plan, known, seedling(task, plan, known)?.as_ref())
}

pub fn seedling(task: &Task, plan: Plan, known: Option<&[bool]>) -> Result<Option<Seedling>> {
    let Some(simpler) = Simpler::of(task.model)? else { return Ok(None) };
    let rounds = if task.model.has_narx() { plan.rounds } else { 1 };
    let lead = explore(&task.for_model(&simpler.model), Plan { rounds, ..plan }, known)?;
    Ok(Some((simpler, lead)))
}

pub fn explore_from(
    task: &Task,
    plan: Plan,
    known: Option<&[bool]>,
    seedling: Option<&Seedling>,
) -> Result<Lead> {
    let model = task.model;
    let mut masks = match (known, seedling) {
        (Some(suspects), _) => vec![suspects.to_vec()],
        (None, Some((_, lead))) => vec![plan.suspects(task, &lead.point)],
        (None, None) if plan.robust => first_suspects(task),
        (None, None) => vec![vec![false; task.missing.len()]],
    };
    let mut lead: Option<Lead> = None;
    let mut confirmations = 0;
    for round in 0..plan.rounds {
        let grows = usize::from(
            seedling.is_some()
                && (round == 0 || model.has_network() || round == 1 && model.has_narx()),
        );
        let searches = match (model.has_narx(), &seedling) {
            (true, _) => 0,
            (false, Some(_)) => SEARCHES,
            (false, None) => 1,
        };
        let count = masks.len() * (grows + searches);
        if count == 0 {
            break;
        }
        let mut attempts =
            task.runtime.map(40.0 * count as f64 * task.step_nanos(), count, |job| {
                let skip = either(&masks[job % masks.len()], &task.missing);
                let seed = plan
                    .seed
                    .wrapping_add(((round * count + job) * model.n_signals()) as u64 * 0x9E37_79B9);
                let mut starter = Starter::new(task, &skip, plan.cost);
                let start = match seedling {
                    Some((simpler, Lead { point, history })) if job < grows => {
                        let mut start =
                            Start { solution: point.params.clone(), history: history.clone() };
                        if round == 1 && model.has_narx() {
                            // The linear fit of a plant with no linear part only misleads.
                            start.solution.fill(0.0);
                        }
                        starter.grow(simpler, &start, seed)?
                    }
                    _ => starter.search(seed)?,
                };
                let effort = if job < grows { ROUGH } else { QUICK };
                Ok(Lead {
                    point: plan.descend(task.refiner(&[]), start.solution, effort)?,
                    history: start.history,
                })
            })?;
        let mut rivals = Vec::from_iter(lead.take());
        let incumbents = rivals.len();
        rivals.extend(attempts.drain(..grows));
        if !attempts.is_empty() {
            let Lead { mut point, history } = plan.best(task, attempts);
            restart_states(task, &mut point)?;
            rivals.push(Lead { point: plan.polish(task, &[], point.params)?, history });
        }

        let losses = plan.losses(task, &rivals);
        let winner = lowest(&losses);
        ensure!(
            losses[winner].is_finite(),
            "no parameters of this model give a finite error on this data: check the units of u and y"
        );
        let ties = |loss: &&f64| **loss <= losses[winner] * (1.0 + SAME);
        if !losses[..incumbents].iter().any(|loss| ties(&loss)) {
            confirmations = 0;
        }
        confirmations += losses[incumbents..].iter().filter(ties).count();
        let best = lead.insert(rivals.swap_remove(winner));
        if plan.robust
            && known.is_none()
            && winner >= incumbents
            && break_compromise(task, plan, &mut best.point)?
        {
            confirmations = 0;
        }
        masks = vec![plan.suspects(task, &best.point)];
        if confirmations >= confirmations_needed(task, &best.point, seedling.is_some()) {
            break;
        }
    }
    Ok(lead.expect("there is a first round"))
}

/// With very many outliers, a fit can settle between them and the regular samples, under a scale
/// that is wide enough for both. This tries a narrow loss, and says whether that found the bulk.
fn break_compromise(task: &Task, plan: Plan, point: &mut Point) -> Result<bool> {
    let mut refiner = task.refiner(&[]);
    let (scale, spread) = (refiner.scale(point), output_bulk(task.data).1);
    if scale < 0.05 * spread {
        return Ok(false);
    }
    let mut params = point.params.clone();
    params[task.model.n_params()] +=
        robust::mode(&mut robust::sample_of(&point.residuals, &task.missing));
    let mut narrow = refiner.at(params)?;
    refiner.descend(&mut narrow, Loss::cauchy(scale / 10.0), &task.missing, QUICK)?;
    if refiner.scale(&narrow) > 0.6 * scale {
        return Ok(false);
    }
    let narrow = plan.polish(task, &[], narrow.params)?;
    let is_sharper = refiner.scale(&narrow) < 0.4 * scale;
    if is_sharper {
        *point = narrow;
    }
    Ok(is_sharper)
}

/// Many starts can agree on a fit that explains little, so such a fit needs more of them.
fn confirmations_needed(task: &Task, point: &Point, is_nonlinear: bool) -> usize {
    let unexplained = task.refiner(&[]).scale(point) / output_bulk(task.data).1;
    if task.model.has_narx() && unexplained < 0.02 {
        return 1;
    }
    2 + usize::from(is_nonlinear) * (unexplained / 0.2).min(4.0) as usize
}
