//! The high-breakdown start: a bisquare S-estimate on a sample of the rows, much as by Fast-S.

use rand::SeedableRng;
use rand::seq::index::sample;

use super::leverage::central_rows;
use super::table::{Regression, Table};
use super::tuning::*;
use crate::cost::{Bisquare, Cauchy};
use crate::data::{
    MEDIAN_MAGNITUDE, Observations, Ties, median_magnitude, representatives, without,
};
use crate::linalg::Columns;
use crate::model::kernel::Generator;
use crate::noise::{Evidence, m_scale};
use crate::solve::{Point, Solver, Termination};
use crate::{Result, Runtime};

/// Coefficients, and the M-estimate of their residuals' scale.
struct SEstimate {
    coef: Vec<f64>,
    scale: f64,
}

/// Some rows of a table, to make fits on.
struct Sample<'a> {
    table: &'a Table,
    ties: Ties,
    rows: Vec<usize>,
    observations: Observations,
    runtime: &'a Runtime<'a>,
}

type Fitter<'a> = Solver<'a, Regression<'a, Columns>>;

/// Of the rows that have a weight and are in no pile. Ties are spread, or a flat line would fit
/// most rows exactly.
pub fn s_estimate(
    table: &Table,
    evidence: &Evidence,
    seed: u64,
    runtime: &Runtime,
) -> Result<Vec<f64>> {
    let (rng, terms) = (&mut Generator::seed_from_u64(seed), table.terms());
    let Evidence { responses, weights, mut ties, .. } = *evidence;
    let loose = without(weights, &Vec::from_iter(responses.iter().map(|&y| ties.is_in_pile(y))));
    let has_enough = loose.iter().filter(|&&weight| weight > 0.0).count() > 2 * terms;
    let rows = representatives(if has_enough { &loose } else { weights }, ties.step > 0.0, 1 << 16);
    let rows = draw(rows.len(), start_rows(terms)[0], rng).map(|at| rows[at]).collect();
    ties.step /= evidence.unit.gain;
    let all = Sample::new(table, ties, rows, runtime);
    let central = Sample::new(table, ties, central_rows(table, &all.rows, runtime)?, runtime);
    let narrow = central.search(rng)?;
    if central.rows.len() as f64 >= (1.0 - FEW_FAR_ROWS) * all.rows.len() as f64 {
        return Ok(narrow.coef);
    }
    // Far rows are often good ones, as with powers of a predictor, and a fit without them says
    // little about them. They count from the start, unless the central rows object.
    let wide = all.search(rng)?;
    let loss = Bisquare { width: Bisquare::EFFICIENT_WIDTH * narrow.scale };
    let on_central = |own: &Sample, start: &SEstimate| -> Result<f64> {
        let mut fitter = own.fitter();
        let mut point = fitter.at(start.coef.clone())?;
        fitter.descend(&mut point, &loss, &own.observations.weights, EFFICIENT)?;
        Ok(loss.of(&central.fitter().at(point.params)?.residuals))
    };
    // Near zero the loss is 3 (e / width)^2, so this is about chi-squared if both fits are right.
    let excess = (on_central(&all, &wide)? - on_central(&central, &narrow)?) / 3.0;
    let bound = terms as f64 + 2.0 * (2.0 * terms as f64).sqrt();
    Ok(if excess * Bisquare::EFFICIENT_WIDTH.powi(2) < bound { wide.coef } else { narrow.coef })
}

fn draw(len: usize, count: usize, rng: &mut Generator) -> impl Iterator<Item = usize> + use<> {
    sample(rng, len, count.min(len)).into_iter()
}

impl<'a> Sample<'a> {
    fn new(table: &'a Table, ties: Ties, rows: Vec<usize>, runtime: &'a Runtime) -> Self {
        let column = table.columns.column(table.terms());
        let response = rows.iter().enumerate().map(|(at, &row)| column[row] + ties.blur(at));
        let observations = Observations::new(response.collect(), 1, LEAST_SCALE);
        Self { table, ties, rows, observations, runtime }
    }

    fn fitter(&self) -> Fitter<'_> {
        let Self { table, rows, observations, runtime, .. } = self;
        let columns = table.columns.select(rows, 0..table.columns.count);
        let problem = Regression { columns, response: &observations.values, runtime };
        Solver { problem, observations, bounds: &[], runtime }
    }

    /// Many starts on a small sample, and the best of them again on all rows.
    fn search(&self, rng: &mut Generator) -> Result<SEstimate> {
        let (terms, runtime) = (self.table.terms(), self.runtime);
        let rows = draw(self.rows.len(), start_rows(terms)[1], rng).map(|at| self.rows[at]);
        let small = Sample::new(self.table, self.ties, rows.collect(), runtime);
        let (mut on_large, mut on_small) = (self.fitter(), small.fitter());

        // Without leverage, Cauchy's likelihood has one optimum, and that is seldom far off.
        let mut plain = on_large.at(vec![0.0; terms])?;
        on_large.descend_graduated(&mut plain, FROM_ZERO, |_, point| Cauchy {
            width: typical(point),
        })?;
        let around = on_small.at(plain.params.clone())?;
        let loss =
            Bisquare { width: Bisquare::EFFICIENT_WIDTH * typical(&around) / MEDIAN_MAGNITUDE };
        let (mut exact, ones) = (Vec::new(), vec![1.0; terms]);
        for _ in 0..elemental_fits(terms) {
            runtime.check()?;
            // What the drawn rows say nothing about stays as in the plain fit.
            let rows = Vec::from_iter(draw(small.rows.len(), terms, rng));
            let mut drawn = on_small.problem.columns.select(&rows, 0..terms + 1);
            drawn
                .column_mut(terms)
                .iter_mut()
                .zip(rows)
                .for_each(|(cell, row)| *cell = around.residuals[row]);
            let Some(step) = drawn.gram(terms, &ones, runtime)?.step(&[]) else { continue };
            let point =
                on_small.at(step.iter().zip(&around.params).map(|(a, b)| a + b).collect())?;
            exact.push(SEstimate { scale: loss.of(&point.residuals), coef: point.params });
        }
        let promising = best(exact, FINALISTS + elemental_fits(terms) / 8);
        let finalists = best(improve(&mut on_small, promising, STAGES[0])?, FINALISTS);
        let last = best(improve(&mut on_small, finalists.chain([vec![0.0; terms]]), STAGES[1])?, 1);
        let last = improve(&mut on_large, last.chain([plain.params]), STAGES[2])?;
        Ok(last.into_iter().min_by(|a, b| a.scale.total_cmp(&b.scale)).expect("there are starts"))
    }
}

fn typical(point: &Point) -> f64 {
    median_magnitude(point.residuals.clone()).max(LEAST_SCALE)
}

fn best(mut starts: Vec<SEstimate>, count: usize) -> impl Iterator<Item = Vec<f64>> {
    starts.sort_by(|a, b| a.scale.total_cmp(&b.scale));
    starts.into_iter().take(count).map(|start| start.coef)
}

/// Lowers the scale of each start, by steps that each give the far rows less weight.
fn improve(
    fitter: &mut Fitter,
    starts: impl Iterator<Item = Vec<f64>>,
    termination: Termination,
) -> Result<Vec<SEstimate>> {
    let improve = |coef| {
        let mut point = fitter.at(coef)?;
        let mut scale = typical(&point) / MEDIAN_MAGNITUDE;
        let mut rescale = |point: &Point| {
            scale = m_scale(&point.residuals, point.params.len(), scale, LEAST_SCALE);
            scale
        };
        let loss_at = |_: &Fitter, point: &Point| Bisquare {
            width: Bisquare::BREAKDOWN_WIDTH * rescale(point),
        };
        fitter.descend_graduated(&mut point, termination, loss_at)?;
        Ok(SEstimate { scale: rescale(&point), coef: point.params })
    };
    starts.map(improve).collect()
}
