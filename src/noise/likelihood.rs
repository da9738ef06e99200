//! Fits the terms of a log-scale to errors, by Fisher scoring on Student's likelihood.

use super::variation::{Shape, Term, bounded_exp};
use crate::cost::Student;
use crate::data::FARTHEST;
use crate::linalg::{Cholesky, add_scaled, dot};
use crate::simd::map;
use crate::vectorized;

/// An outlier pulls at the scale no more than this many small errors do.
const STUDENT: Student = Student { dof: 4.0 };
/// The score of an error of about 20 scales.
const GROSS_SCORE: f64 = 3.95;
const MAX_STEPS: usize = 40;
/// A step that promises less likelihood than this is the last.
const SETTLED: f64 = 0.1;
/// A term with under this share of its squares left by the others adds nothing.
const DEPENDENT: f64 = 1e-6;

#[derive(Clone)]
pub struct LogScale<'a> {
    errors: &'a [f64],
    pub terms: Vec<Term>,
    /// The values of the last terms, less their mean. The gains of the others are fixed.
    columns: Vec<Vec<f64>>,
    /// At each error.
    pub logs: Vec<f64>,
    /// The derivative of the likelihood by each of `logs`.
    pub scores: Vec<f64>,
    pub likelihood: f64,
}

fn centred(mut values: Vec<f64>) -> Vec<f64> {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    values.iter_mut().for_each(|value| *value -= mean);
    values
}

impl<'a> LogScale<'a> {
    /// One scale for all `errors`, whose typical size is about 1.
    pub fn even(errors: &'a [f64]) -> Self {
        let (terms, columns, logs) = (Vec::new(), Vec::new(), vec![0.0; errors.len()]);
        Self { errors, terms, columns, logs, scores: Vec::new(), likelihood: 0.0 }.fitted()
    }

    /// With a first term whose gain is fixed, in a source that has these `values`.
    pub fn with_law(&self, term: Term, values: &[f64]) -> Self {
        let mut next = Self { terms: vec![term], ..self.clone() };
        add_scaled(&mut next.logs, term.gain, &centred(term.shape.of(values)));
        next.fitted()
    }

    /// With one more term, whose gain is fitted from the one that it has.
    pub fn with_term(&self, term: Term, values: &[f64]) -> Self {
        let (mut next, column) = (self.clone(), centred(term.shape.of(values)));
        add_scaled(&mut next.logs, term.gain, &column);
        next.terms.push(term);
        next.columns.push(column);
        next.fitted()
    }

    /// About the likelihood that a term would add: half of Rao's score statistic.
    pub fn promise(&self, shape: Shape, values: &[f64]) -> f64 {
        let column = centred(shape.of(values));
        let information = STUDENT.scale_information() * dot(&column, &column);
        0.5 * dot(&column, &self.scores).powi(2) / information.max(f64::MIN_POSITIVE)
    }

    /// The last error before the most promising step, and its promise. `order` sorts the source's
    /// `values`, and a step leaves `least` errors on each side.
    pub fn best_step(&self, values: &[f64], order: &[u32], least: usize) -> (usize, f64) {
        let count = order.len() as f64;
        let mean = self.scores.iter().sum::<f64>() / count;
        let (mut best, mut sum) = ((0, 0.0), 0.0);
        for (below, pair) in (1..).zip(order.windows(2)).take(order.len().saturating_sub(least)) {
            let [row, next] = [pair[0] as usize, pair[1] as usize];
            sum += self.scores[row] - mean;
            let spread = below as f64 * (count - below as f64);
            if sum * sum > best.1 * spread && below >= least && values[row] < values[next] {
                best = (row, sum * sum / spread);
            }
        }
        (best.0, 0.5 * best.1 * count / STUDENT.scale_information())
    }

    pub fn has_gross_errors(&self) -> bool {
        self.scores.iter().any(|&score| score > GROSS_SCORE)
    }

    /// How much more the scores vary than they would under Student's distribution, or 1.
    pub fn overdispersion(&self) -> f64 {
        let expected = self.scores.len() as f64 * STUDENT.scale_information();
        (dot(&self.scores, &self.scores) / expected).max(1.0)
    }

    fn fitted(mut self) -> Self {
        let (information, columns) = (STUDENT.scale_information(), &self.columns);
        let product = |i: usize, j: usize| information * dot(&columns[i], &columns[j]);
        let factor = Cholesky::new(columns.len(), product, |j| DEPENDENT * product(j, j));
        let (mut squares, mut is_last) = (Vec::new(), false);
        for round in 1..=MAX_STEPS {
            squares = bounded_exp(&self.logs);
            let square = |(scale, error): (&mut f64, &f64)| {
                *scale = (error / *scale).abs().min(FARTHEST).powi(2)
            };
            squares.iter_mut().zip(self.errors).for_each(square);
            self.scores = vectorized!(simd => map(
                simd,
                &squares,
                #[inline(always)]
                |squares| STUDENT.weight(squares) * squares - 1.0
            ));
            let Some(factor) = factor.as_ref().filter(|_| !is_last && round < MAX_STEPS) else {
                break;
            };
            let total: f64 = self.scores.iter().sum();
            let shift = total / (information * squares.len() as f64);
            let gradient = Vec::from_iter(columns.iter().map(|column| dot(column, &self.scores)));
            let step = factor.solve(gradient.clone());
            is_last = 0.5 * (dot(&step, &gradient) + shift * total) < SETTLED;
            self.logs.iter_mut().for_each(|log| *log += shift);
            let free = self.terms.iter_mut().rev().zip(step.iter().zip(columns).rev());
            for (term, (&step, column)) in free {
                term.gain += step;
                add_scaled(&mut self.logs, step, column);
            }
        }
        let losses = vectorized!(simd => map(
            simd,
            &squares,
            #[inline(always)]
            |squares| STUDENT.loss(squares)
        ));
        self.likelihood = -losses.iter().zip(&self.logs).map(|(a, b)| a + b).sum::<f64>();
        self
    }
}
