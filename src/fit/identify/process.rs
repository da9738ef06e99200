//! Fitting a process model. It takes its start, its operating point and its disturbance from a
//! linear fit, and descends as the filter that it is equal to.

use super::disturbed::settle_offset;
use super::plant::{Plant, Task};
use super::report::{Fit, Refined};
use super::settings::Settings;
use super::state::{SignalSummary, with_states};
use super::tuning::*;
use super::units::{Survey, Units};
use crate::cost::Cauchy;
use crate::data::{Observations, Recording, without};
use crate::linalg::{NormalEquations, difference};
use crate::model::process::{MAX_DEAD_TIME, Process, Window};
use crate::model::{Model, System, evaluate};
use crate::solve::{FreeRun, Problem, Solver, Uncertainty, error_scale};
use crate::{Result, Runtime};

/// A filter, in the parameters of a process. The offset and any states follow them.
struct Continuous<'a> {
    plant: Plant<'a>,
    process: Process,
    window: &'a Window,
}

impl Continuous<'_> {
    fn count(&self) -> usize {
        self.process.n_params(self.window.delays.len())
    }

    fn discrete(&self, solution: &[f64]) -> Vec<f64> {
        let (params, rest) = solution.split_at(self.count());
        [&self.process.coefficients(params, self.window), rest].concat()
    }

    /// For each parameter and the offset, the derivatives of the filter's.
    fn jacobian(&self, solution: &[f64]) -> Vec<Vec<f64>> {
        let own = &solution[..=self.count()];
        let base = self.discrete(own);
        let column = |j: usize| {
            let is_linear = j < self.window.delays.len() || j == self.count();
            let nudge =
                if is_linear { own[j].abs().max(1e-100) } else { 1e-6 * own[j].abs().max(1.0) };
            let mut nudged = own.to_vec();
            nudged[j] += nudge;
            difference(&self.discrete(&nudged), &base).iter().map(|change| change / nudge).collect()
        };
        (0..own.len()).map(column).collect()
    }
}

impl Problem for Continuous<'_> {
    fn residuals(&mut self, solution: &[f64]) -> Result<Vec<f64>> {
        self.plant.residuals(&self.discrete(solution))
    }

    fn normal(
        &mut self,
        solution: &[f64],
        residuals: &[f64],
        weights: &[f64],
    ) -> Result<NormalEquations> {
        Ok(self
            .plant
            .normal(&self.discrete(solution), residuals, weights)?
            .along(&self.jacobian(solution)))
    }

    fn constant(&self) -> Option<usize> {
        self.plant.constant().map(|_| self.count())
    }

    fn scale(&self, observations: &Observations, residuals: &[f64], fitted: usize) -> f64 {
        self.plant.scale(observations, residuals, fitted)
    }

    fn flag(
        &self,
        observations: &Observations,
        residuals: &[f64],
        scale: f64,
        runtime: &Runtime,
    ) -> Result<Vec<bool>> {
        self.plant.flag(observations, residuals, scale, runtime)
    }
}

/// The gain of each input of a linear fit, and when its step response passes 5% and 63% of its end.
fn landmarks(
    model: &Model,
    params: &[f64],
    samples: usize,
    runtime: &Runtime,
) -> Result<Vec<[f64; 3]>> {
    let of_input = |input: usize| {
        let step =
            Vec::from_iter((0..model.inputs * samples).map(|at| f64::from(at / samples == input)));
        let mut response = vec![0.0; samples];
        evaluate(model, params, &step, &mut response, runtime)?;
        let end = response[samples - 1];
        let passes =
            |share: f64| response.iter().position(|y| y / end >= share).unwrap_or(1) as f64;
        Ok([end, passes(0.05), passes(0.632)])
    };
    (0..model.inputs).map(of_input).collect()
}

/// The fit of a `process`, from the `base` fit of a linear `model`.
pub fn fit_process(
    process: Process,
    model: &Model,
    base: &Fit,
    data: &[Recording],
    settings: &Settings,
    runtime: &Runtime,
) -> Result<Fit> {
    let (survey, own) =
        (Survey::of(data, runtime)?, Units::about(&base.input_offsets).apply(data, runtime)?);
    let used = base.verdict.as_ref().filter(|verdict| verdict.is_used);
    let longest = data.iter().map(|each| each.len).max().expect("there is a recording");
    let (inputs, count) = (model.inputs, process.n_params(model.inputs));
    let marks = landmarks(model, &base.params, (longest / 2).clamp(2, STEP_SAMPLES), runtime)?;
    let summary = base.summary.as_ref().expect("the base was refined");

    // Descends in a window about the dead times, and moves that if one meets its edge.
    let descend = |mut params: Vec<f64>, is_last: bool| -> Result<(Vec<f64>, Fit)> {
        for round in 1.. {
            let window = process.window(
                &process.dead_times(&params, inputs),
                DEAD_TIME_MARGIN * usize::from(process.dead_time),
            );
            let filter = process.model(&window)?;
            let mut task = Task::new(
                &filter,
                &own,
                base.is_steady.then_some(false),
                survey.resolution,
                runtime,
            );
            task.observations.step = survey.step;
            let task = task.with(used.map(|verdict| verdict.explained.disturbance.clone()));
            let mut bounds = vec![(f64::MIN, f64::MAX); inputs];
            bounds.extend((0..process.poles).map(|_| (SHORTEST_LAG, LONGEST_LAG * longest as f64)));
            bounds.extend(process.zero.then_some((f64::MIN, f64::MAX)));
            let edges = |&time: &f64| {
                let first = (time as usize).saturating_sub(DEAD_TIME_MARGIN);
                (first as f64, ((first + 2 * DEAD_TIME_MARGIN) as f64 + 0.99).min(MAX_DEAD_TIME))
            };
            bounds.extend(
                process.dead_times(&params, inputs).iter().map(edges).filter(|_| process.dead_time),
            );
            let problem =
                Continuous { plant: Plant(FreeRun::whole(&task)), process, window: &window };
            let mut solution = problem.discrete(&params[..=count]);
            let ranges = vec![summary.ranges[summary.ranges.len() - 1]; filter.n_signals()];
            solution = with_states(&task, &solution, &SignalSummary { ranges, ..*summary })?;
            params.truncate(count + 1);
            params.extend(&solution[filter.n_params() + 1..]);
            let mut solver =
                Solver { problem, observations: &task.observations, bounds: &bounds, runtime };
            let mut point = solver.at(params)?;
            let regular = without(&task.observations.weights, &base.outliers);
            solver.descend(
                &mut point,
                &Cauchy::efficient(WIDE_START * base.innovation_scale),
                &regular,
                ROUGH,
            )?;
            let mut dead_times = point
                .params
                .iter()
                .zip(&bounds)
                .skip(inputs + process.poles + usize::from(process.zero));
            if round < MAX_WINDOWS
                && dead_times
                    .any(|(&time, &(low, high))| time >= high || (time <= low && low > 0.0))
            {
                params = point.params;
                continue;
            }
            let termination = if is_last {
                last_descent(settings.cost.is_smooth(), task.observations.samples())
            } else {
                QUICK
            };
            let outliers =
                solver.refit(&mut point, settings.cost, settings.reject_outliers, termination)?;
            let weights = without(&task.observations.weights, &outliers);
            let scale = error_scale(
                settings.cost,
                &point.residuals,
                &weights,
                point.params.len(),
                runtime,
            )?;
            let normal =
                solver.problem.normal(&point.params, &vec![0.0; weights.len()], &weights)?;
            let mut solution = solver.problem.discrete(&point.params);
            if used.is_some_and(|verdict| verdict.explained.disturbance.arma.integrated) {
                settle_offset(&task.for_system(&filter).with(None), &mut solution, &outliers)?;
            }
            let (extents, history) = (task.extents(&solution)?, base.history.clone());
            let refined = Refined { solution, outliers, constraints: Vec::new(), extents, history };
            let Fit { ref input_offsets, is_steady, is_excited, ref noise, ref verdict, .. } =
                *base;
            let fit = refined.report(&task, data, settings)?;
            // Errors with a memory that the fit did not allow for are worth fewer.
            let memory = verdict
                .as_ref()
                .filter(|verdict| !verdict.is_used)
                .map_or(1.0, |verdict| verdict.explained.inflation());
            let fit = Fit {
                params: point.params[..count].to_vec(),
                uncertainty: Some(Uncertainty::new(&normal, &[], None, memory * scale)),
                input_offsets: input_offsets.clone(),
                noise: if verdict.is_some() { noise.clone() } else { fit.noise.clone() },
                is_steady,
                is_excited,
                ..fit
            };
            return Ok((point.params, fit));
        }
        unreachable!("the last window returns")
    };

    let mut best: Option<(Vec<f64>, Fit)> = None;
    let earliest = |input: usize| {
        model.nodes[0]
            .feeds()
            .iter()
            .filter(|tap| tap.signal == input)
            .map(|tap| tap.lag)
            .min()
            .unwrap_or(0) as f64
    };
    for share in if process.dead_time { &DEAD_TIME_STARTS[..] } else { &[0.0] } {
        let dead_time = |input: usize| {
            if process.integrator { earliest(input) } else { share * marks[input][1] }
        };
        let rise = (marks[0][2] - dead_time(0)).max(1.0);
        let span = (longest / 2).clamp(2, STEP_SAMPLES) as f64;
        let mut params = Vec::from_iter(
            marks.iter().map(|mark| mark[0] / if process.integrator { span } else { 1.0 }),
        );
        let slowest = if process.integrator { rise * share.max(0.1) / 20.0 } else { rise };
        params.extend(
            if process.underdamped {
                [slowest / 1.5, 0.6, slowest / 8.0]
            } else {
                [slowest, slowest / 5.0, slowest / 12.0]
            }
            .iter()
            .take(process.poles),
        );
        // What looks like dead time may be an inverse response.
        params.extend(process.zero.then_some((share - 1.0) * rise / 2.0));
        params.extend(
            (0..inputs)
                .map(|input| (dead_time(input) - 0.5).clamp(0.0, MAX_DEAD_TIME))
                .filter(|_| process.dead_time),
        );
        params.push(base.offset);
        let rival = descend(params, false)?;
        if best.as_ref().is_none_or(|(_, fit)| rival.1.lead_over(fit) > 0.0) {
            best = Some(rival);
        }
    }
    let (mut params, _) = best.expect("there is a start");
    params[inputs + 2 * usize::from(process.underdamped)..inputs + process.poles]
        .sort_by(|a, b| b.total_cmp(a));
    Ok(descend(params, true)?.1)
}
