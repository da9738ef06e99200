//! The disturbance that best explains some residuals, by the exact likelihood of its filter.

use super::descent::{Solver, Termination};
use super::problem::Problem;
use crate::cost::Squared;
use crate::data::{Observations, kept};
use crate::linalg::{Columns, NormalEquations, dot, from_reflections};
use crate::noise::{self, Arma, Disturbance, Event, Tracker};
use crate::{Result, Runtime};

/// The numbers of poles and zeros of a disturbance, whether it is integrated, and whether it has a ramp.
pub type Orders = (usize, usize, bool, bool);

/// White noise, alone or on a ramp; a lag or a random walk under white noise; and each with one more pole.
pub const USUAL_ORDERS: [Orders; 7] = [
    (0, 0, false, false),
    (0, 0, false, true),
    (1, 0, false, false),
    (1, 1, false, false),
    (0, 1, true, false),
    (1, 1, true, false),
    (2, 2, false, false),
];
/// No more samples than these choose the model.
const ENOUGH: usize = 3000;
/// Each parameter is the inverse hyperbolic tangent of a reflection coefficient, so any is stable.
const REACH: f64 = 4.0;
const NUDGE: f64 = 1e-5;
const TERMINATION: Termination = Termination { steps: 12, tolerance: 4e-4 };

struct Likelihood<'a> {
    orders: Orders,
    disturbance: Disturbance,
    residuals: &'a [f64],
    /// Zero at the samples that are skipped, or that set a level.
    weights: &'a [f64],
    runtime: &'a Runtime<'a>,
}

fn arma_of((poles, _, integrated, ramp): Orders, params: &[f64]) -> Arma {
    let [ar, ma] = [&params[..poles], &params[poles..]].map(|part| {
        let mut coefficients = Vec::from_iter(part.iter().map(|&param| libm::tanh(param)));
        from_reflections(&mut coefficients);
        coefficients
    });
    Arma { ar, ma, integrated, ramp }
}

impl Likelihood<'_> {
    /// The standard innovations, and the geometric mean of their deviations.
    fn innovations(&mut self, params: &[f64]) -> (Vec<f64>, f64) {
        self.disturbance.arma = arma_of(self.orders, params);
        let (mut innovations, mut logs, mut product) = (vec![0.0; self.weights.len()], 0.0, 1.0);
        self.disturbance.follow(
            |t| Some(self.residuals[t]),
            |t, (expected, variance), _, _| {
                if self.weights[t] > 0.0 && !Tracker::is_diffuse(variance) {
                    innovations[t] = (self.residuals[t] - expected) / variance.sqrt();
                    product *= variance;
                    if product > 1e100 {
                        logs += libm::log(std::mem::replace(&mut product, 1.0));
                    }
                }
            },
        );
        let count = self.weights.iter().sum::<f64>().max(1.0);
        (innovations, libm::exp((logs + libm::log(product)) / (2.0 * count)))
    }
}

impl Problem for Likelihood<'_> {
    const FIRST_DAMPING: f64 = 1e-2;

    /// Their sum of squares falls as the likelihood rises.
    fn residuals(&mut self, params: &[f64]) -> Result<Vec<f64>> {
        self.runtime.check()?;
        let (innovations, deviation) = self.innovations(params);
        Ok(innovations.into_iter().map(|innovation| innovation * deviation).collect())
    }

    fn normal(
        &mut self,
        params: &[f64],
        residuals: &[f64],
        weights: &[f64],
    ) -> Result<NormalEquations> {
        let mut columns = Columns::zeros(residuals.len(), params.len() + 1);
        for j in 0..params.len() {
            let mut nudged = params.to_vec();
            nudged[j] += NUDGE;
            let changes = residuals
                .iter()
                .zip(self.residuals(&nudged)?)
                .map(|(before, after)| (before - after) / NUDGE);
            columns.column_mut(j).iter_mut().zip(changes).for_each(|(cell, change)| *cell = change);
        }
        columns.column_mut(params.len()).copy_from_slice(residuals);
        columns.gram(params.len(), weights, self.runtime)
    }
}

/// The likeliest of some `orders` by Schwarz's rule, for the `residuals` with the events of `screened`.
/// With it comes the scale of its innovations.
pub fn likeliest_arma(
    screened: &Disturbance,
    residuals: &[f64],
    orders: &[Orders],
    runtime: &Runtime,
) -> Result<(Arma, f64)> {
    let (mut disturbance, mut room) = (screened.clone(), ENOUGH);
    disturbance.lengths.iter_mut().for_each(|length| {
        *length = room.min(*length);
        room -= *length;
    });
    let (mut weights, mut first) = (
        Vec::from_iter(
            screened.events[..ENOUGH - room]
                .iter()
                .map(|&event| f64::from(event == Event::Regular)),
        ),
        0,
    );
    for &length in &disturbance.lengths {
        // The first sample sets the level of an integrated model, so none is judged by it.
        if let Some(weight) =
            weights[first..first + length].iter_mut().find(|weight| **weight > 0.0)
        {
            *weight = 0.0;
        }
        first += length;
    }
    let count = weights.iter().sum::<f64>().max(1.0);
    let observations = Observations {
        weights,
        ..Observations::new(vec![0.0; ENOUGH - room], 1, f64::MIN_POSITIVE)
    };
    let (weights, mut best) = (&observations.weights[..], None);
    for &orders @ (poles, zeros, ..) in orders {
        let problem =
            Likelihood { orders, disturbance: disturbance.clone(), residuals, weights, runtime };
        let bounds = vec![(-REACH, REACH); poles + zeros];
        let mut solver = Solver { problem, observations: &observations, bounds: &bounds, runtime };
        let mut start = vec![0.0; poles + zeros];
        start.iter_mut().take(poles.min(usize::from(!orders.2))).for_each(|pole| *pole = -1.5);
        start.iter_mut().skip(poles).take(1).for_each(|zero| *zero = -0.5);
        let mut point = solver.at(start)?;
        if !bounds.is_empty() {
            solver.descend(&mut point, &Squared, weights, TERMINATION)?;
        }
        let risk = count * libm::log(dot(&point.residuals, &point.residuals))
            + bounds.len() as f64 * libm::log(count);
        if best.as_ref().is_none_or(|(least, _)| risk < *least) {
            let mut innovations = kept(&solver.problem.innovations(&point.params).0, weights);
            let deviation = (dot(&innovations, &innovations) / count).sqrt();
            // Outliers that the screen has missed must not widen the next one.
            let scale = deviation.min(1.1 * noise::scale(&mut innovations, 0)).max(deviation / 3.0);
            best = Some((risk, (arma_of(orders, &point.params), scale)));
        }
    }
    Ok(best.expect("there are orders").1)
}
