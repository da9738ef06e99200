//! The solver on a system with two outputs, and under weights.

use std::ops::Range;

use super::*;
use crate::Runtime;
use crate::cost::{COSTS, Cost, Squared};
use crate::data::{Observations, Recording};
use crate::linalg::{Columns, NormalEquations, difference, max_magnitude};
use crate::model::{CHUNK, Column, System};

const EXACT: Termination = Termination { steps: 300, tolerance: 1e-14 };

/// `x' = a x + b u`, with the outputs `x` and `c x^2`.
struct Tank;

#[derive(Clone, Default)]
struct Run {
    params: Vec<f64>,
    level: f64,
    time: usize,
    inputs: Vec<f64>,
    outputs: [Vec<f64>; 2],
}

/// The columns, the next level's derivative by each, and each output's over the chunk.
type Slopes = (Vec<Column>, Vec<f64>, [Vec<f64>; 2]);

impl System for Tank {
    type State = Run;
    type Sensitivity = Slopes;

    fn n_inputs(&self) -> usize {
        1
    }

    fn n_outputs(&self) -> usize {
        2
    }

    fn n_params(&self) -> usize {
        3
    }

    fn n_states(&self) -> usize {
        1
    }

    fn state(&self) -> Run {
        Run::default()
    }

    fn reset(&self, run: &mut Run, params: &[f64], initial: Option<&[f64]>) {
        *run =
            Run { params: params.to_vec(), level: initial.map_or(0.0, |x| x[0]), ..Run::default() };
    }

    fn advance(&self, run: &mut Run, inputs: &[f64], samples: Range<usize>) {
        (run.time, run.inputs, run.outputs) =
            (run.time + samples.len(), inputs[samples].to_vec(), Default::default());
        for u in &run.inputs {
            run.outputs[0].push(run.level);
            run.outputs[1].push(run.params[2] * run.level.powi(2));
            run.level = run.params[0] * run.level + run.params[1] * u;
        }
    }

    fn output<'s>(&self, run: &'s Run, output: usize) -> &'s [f64] {
        &run.outputs[output]
    }

    fn sensitivity(&self, columns: Vec<Column>) -> Slopes {
        let jacobian = vec![0.0; CHUNK * columns.len()];
        (columns, Vec::new(), [jacobian.clone(), jacobian])
    }

    fn differentiate(&self, run: &Run, (columns, slopes, jacobians): &mut Slopes) {
        if run.time == run.inputs.len() {
            *slopes = columns.iter().map(|&column| f64::from(column == Column::State(0))).collect();
        }
        for (c, (&column, slope)) in columns.iter().zip(slopes).enumerate() {
            let by = |p| f64::from(column == Column::Param(p));
            for (t, (x, u)) in run.outputs[0].iter().zip(&run.inputs).enumerate() {
                jacobians[0][c * CHUNK + t] = *slope;
                jacobians[1][c * CHUNK + t] = 2.0 * run.params[2] * x * *slope + by(2) * x * x;
                *slope = run.params[0] * *slope + by(0) * x + by(1) * u;
            }
        }
    }

    fn jacobian<'s>(&self, slopes: &'s mut Slopes, output: usize) -> (&'s mut [f64], usize) {
        (&mut slopes.2[output], CHUNK)
    }
}

fn wave(len: usize, phase: f64) -> Vec<f64> {
    (0..len).map(|t| ((t * t) as f64 + phase).sin()).collect()
}

#[test]
fn two_outputs_are_fitted_through_outliers_and_gaps_in_either() {
    let truth = [0.8, 0.5, -0.7, 3.0, -2.0, 1.5, -1.0];
    let record = |(len, mut level): (usize, f64)| {
        let (inputs, mut outputs) = (wave(len, level), vec![0.0; 2 * len]);
        for (t, u) in inputs.iter().enumerate() {
            (outputs[t], outputs[len + t]) =
                (level + truth[3], truth[2] * level * level + truth[4]);
            level = truth[0] * level + truth[1] * u;
        }
        (outputs[40], outputs[len + 7], outputs[len + 40]) = (50.0, -90.0, f64::NAN);
        Recording { inputs: inputs.into(), outputs: outputs.into(), len }
    };
    let (recordings, runtime) =
        ([(300, truth[5]), (70, truth[6])].map(record), &Runtime::new(Some(1)));
    let experiment = Experiment::new(&Tank, &recordings, None, 1e-7, runtime);
    let observations = &experiment.observations;
    let mut solver =
        Solver { problem: FreeRun::whole(&experiment), observations, bounds: &[], runtime };
    let mut point = solver.at(vec![0.5, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0]).unwrap();
    solver.descend_robustly(&mut point, EXACT).unwrap();
    let outliers = solver.refit(&mut point, &Squared, true, EXACT).unwrap();
    assert!(max_magnitude(&difference(&point.params, &truth)) < 1e-9, "{:?}", point.params);
    assert_eq!(Vec::from_iter((0..740).filter(|&t| outliers[t])), [40, 340, 377, 677]);
}

/// `y = a + b x`, whose constant is `a` if `has_constant`.
struct Line {
    x: Vec<f64>,
    y: Vec<f64>,
    has_constant: bool,
}

impl Problem for Line {
    fn residuals(&mut self, params: &[f64]) -> crate::Result<Vec<f64>> {
        Ok(self.x.iter().zip(&self.y).map(|(x, y)| y - params[0] - params[1] * x).collect())
    }

    fn normal(
        &mut self,
        _: &[f64],
        residuals: &[f64],
        weights: &[f64],
    ) -> crate::Result<NormalEquations> {
        let mut columns = Columns::zeros(self.x.len(), 3);
        columns.column_mut(0).fill(1.0);
        columns.column_mut(1).copy_from_slice(&self.x);
        columns.column_mut(2).copy_from_slice(residuals);
        columns.gram(2, weights, &Runtime::new(Some(1)))
    }

    fn constant(&self) -> Option<usize> {
        self.has_constant.then_some(0)
    }
}

/// The parameters, and then their standard errors.
fn fit_line(rows: &[usize], weights: Vec<f64>, cost: &dyn Cost, has_constant: bool) -> Vec<f64> {
    let (x, noise, runtime) = (
        wave(200, 0.0),
        wave(200, 2.0).into_iter().rev().collect::<Vec<_>>(),
        &Runtime::new(Some(1)),
    );
    let y = Vec::from_iter(
        rows.iter().map(|&t| 1.0 + 2.0 * x[t] + 0.3 * noise[t] + 9.0 * f64::from(t % 11 == 0)),
    );
    let observations = &Observations { weights, ..Observations::new(y.clone(), 1, 1e-9) };
    let problem = Line { x: rows.iter().map(|&t| x[t]).collect(), y, has_constant };
    let mut solver = Solver { problem, observations, bounds: &[], runtime };
    let mut point = solver.at(vec![0.0; 2]).unwrap();
    solver.descend_robustly(&mut point, EXACT).unwrap();
    let outliers = solver.refit(&mut point, cost, true, EXACT).unwrap();
    let weights = crate::data::without(&observations.weights, &outliers);
    let normal = solver.problem.normal(&[], &point.residuals, &weights).unwrap();
    let scale = error_scale(cost, &point.residuals, &weights, 2, runtime).unwrap();
    [point.params, Uncertainty::new(&normal, &[], None, scale).stderr].concat()
}

#[test]
fn a_weight_is_a_number_of_repeats() {
    let count = |t: usize| t * t % 7 % 4;
    let repeats = Vec::from_iter((0..200).flat_map(|t| vec![t; count(t)]));
    for (cost, has_constant) in COSTS.into_iter().flat_map(|cost| [(cost, true), (cost, false)]) {
        let weights = (0..200).map(|t| count(t) as f64).collect();
        let weighted = fit_line(&Vec::from_iter(0..200), weights, cost, has_constant);
        let repeated = fit_line(&repeats, vec![1.0; repeats.len()], cost, has_constant);
        // On a cost with corners, descents end a small part of a standard error apart.
        let tolerance = if cost.is_smooth() { 1e-9 } else { 0.05 * repeated[2] };
        assert!(
            max_magnitude(&difference(&weighted, &repeated)) < tolerance,
            "{weighted:?} {repeated:?}"
        );
    }
}
