//! What a fit has missed, as its residuals show it: bumps, edges and cycles. They say where to
//! start again, which random draws would seldom hit.

use std::f64::consts::TAU;
use std::ops::Range;

use rustfft::FftPlanner;
use rustfft::num_complex::Complex;

use super::axis::Grid;
use super::response::Response;
use super::series::Series;
use super::tuning::{MAX_DIMENSIONS, STANDS_OUT};
use crate::linalg::dot;
use crate::noise::THRESHOLD;
use crate::noise::outliers::running_median;
use crate::{Result, Runtime, require_memory};

/// A Gaussian's width, over the deviation of the part of it that is above half its height.
const WIDTH_PER_DEVIATION: f64 = 1.6;
/// Slower cycles than so many in the record are bumps.
const LEAST_CYCLES: f64 = 1.5;

/// Values for some of the genes, by their places among the genes.
pub type Proposal = Vec<(usize, f64)>;

/// The ways in which a parameter may stand for a frequency: as a rate or a period, in turns or
/// in radians.
pub const FORMS: [Form; 4] = [Form(1.0, 1), Form(TAU, 1), Form(1.0, -1), Form(TAU, -1)];

#[derive(Clone, Copy)]
pub struct Form(f64, i32);

impl Form {
    pub fn value(self, frequency: f64) -> f64 {
        (self.0 * frequency).powi(self.1)
    }

    pub fn frequency(self, value: f64) -> f64 {
        value.powi(self.1) / self.0
    }
}

/// A stretch of the response's order in which the residuals keep to one side.
pub struct Stretch {
    pub places: Range<usize>,
    /// Whether chance would hardly give one so strong.
    pub stands_out: bool,
}

/// Residuals along the curve, in scales.
pub struct Landmarks<'a> {
    response: &'a Response,
    series: &'a [f64],
    /// The same, with outliers drawn in, and less their mean.
    clipped: Vec<f64>,
    runtime: &'a Runtime<'a>,
}

impl<'a> Landmarks<'a> {
    pub fn new(response: &'a Response, series: &'a Series, runtime: &'a Runtime) -> Self {
        let series = &series.values;
        let mut clipped = Vec::from_iter(series.iter().map(|z| z.clamp(-THRESHOLD, THRESHOLD)));
        let mean = clipped.iter().sum::<f64>() / clipped.len() as f64;
        clipped.iter_mut().for_each(|z| *z -= mean);
        Self { response, series, clipped, runtime }
    }

    /// The strongest stretches of at most `longest` samples, whose mean size is at least
    /// `height`, by a scan of sums. They do not overlap.
    pub fn stretches(&self, count: usize, longest: usize, height: f64) -> Result<Vec<Stretch>> {
        let (mut values, samples) = (self.clipped.clone(), self.clipped.len() as f64);
        let chance = (dot(&values, &values) / samples).sqrt()
            * ((2.0 * libm::log(samples)).sqrt() + STANDS_OUT);
        let mut found = Vec::new();
        for _ in 0..count {
            let mut sums = vec![0.0; values.len() + 1];
            (0..values.len()).for_each(|t| sums[t + 1] = sums[t] + values[t]);
            let (mut best, mut length) = ((0.0, 0..0), 3);
            while length <= longest.min(values.len() / 2) {
                self.runtime.check()?;
                let gain = (length as f64).sqrt().recip();
                let least = height / gain;
                for start in (0..=values.len() - length).step_by(1 + length / 16) {
                    let strength = gain * (sums[start + length] - sums[start]).abs();
                    if strength > least.max(best.0) {
                        best = (strength, start..start + length);
                    }
                }
                length += length / 2;
            }
            if best.1.is_empty() {
                break;
            }
            values[best.1.clone()].fill(0.0);
            found.push(Stretch { places: best.1, stands_out: best.0 > chance });
        }
        Ok(found)
    }

    /// The ways to put a bump on a stretch, or edges at the ends of it.
    pub fn on_stretch(&self, stretch: &Stretch, genes: usize) -> Vec<Proposal> {
        let (Response { samples, order, .. }, places) = (self.response, stretch.places.clone());
        if !(1..=MAX_DIMENSIONS).contains(&samples.predictors.len()) {
            return Vec::new();
        }
        let side = self.clipped[places.clone()].iter().sum::<f64>().signum();
        let smooth = running_median(&self.series[places.clone()]);
        let half = smooth.iter().fold(0.0, |half, z| f64::max(half, 0.5 * side * z));
        let masses = Vec::from_iter(smooth.iter().map(|z| side * z * f64::from(side * z >= half)));
        let (total, mut centres, mut widths) = (masses.iter().sum::<f64>(), Vec::new(), Vec::new());
        for x in &samples.predictors {
            let x = Vec::from_iter(order[places.clone()].iter().map(|&t| x[t as usize]));
            let centre = dot(&masses, &x) / total;
            let squares = Vec::from_iter(x.iter().map(|x| (x - centre).powi(2)));
            let least = squares.iter().sum::<f64>().sqrt() / (x.len() as f64).powf(1.5);
            widths.push((WIDTH_PER_DEVIATION * (dot(&masses, &squares) / total).sqrt()).max(least));
            centres.push(centre);
        }
        let width = widths.iter().sum::<f64>() / widths.len() as f64;
        let mut proposals = assignments(&centres, width, genes);
        if let [x] = &samples.predictors[..] {
            let ends =
                [places.start, places.end].into_iter().filter(|end| (1..order.len()).contains(end));
            let edge = |end: usize| x[order[end - 1] as usize].midpoint(x[order[end] as usize]);
            let edges = Vec::from_iter(ends.map(edge));
            for edges in edges.chunks(1).chain(edges.chunks_exact(2)) {
                proposals.extend(assignments(edges, 0.1 * width, genes));
            }
        }
        proposals
    }

    /// For each of the strongest cycles that stand out, the ways to give a gene its frequency.
    pub fn cycles(&self, count: usize, genes: usize) -> Result<Vec<Vec<Proposal>>> {
        let Response { samples, order, grid, .. } = self.response;
        let Some(Grid { first, span, cell, .. }) = *grid else { return Ok(Vec::new()) };
        let len = (3 * (span / cell) as usize + 4).next_power_of_two();
        require_memory(8 * len)?;
        let mut spectrum = vec![Complex::new(0.0, 0.0); len];
        for (&t, z) in order.iter().zip(&self.clipped) {
            let place = (samples.predictors[0][t as usize] - first) / cell + 0.5;
            spectrum[(place as usize).min(len - 1)].re += z;
        }
        FftPlanner::new().plan_fft_forward(len).process(&mut spectrum);
        let mut power = Vec::from_iter(spectrum[..=len / 2].iter().map(Complex::norm_sqr));
        let (per_cycle, mut found) = (len as f64 * cell / span, Vec::new());
        let chance = dot(&self.clipped, &self.clipped) * libm::log(span / cell);
        for _ in 0..count {
            let bins = (LEAST_CYCLES * per_cycle) as usize..power.len();
            let peak = bins.max_by(|&a, &b| power[a].total_cmp(&power[b]));
            let Some(peak) = peak.filter(|&peak| power[peak] > 0.5 * chance) else { break };
            let lobe = (2.0 * per_cycle) as usize;
            power[peak.saturating_sub(lobe)..(peak + lobe).min(len / 2 + 1)].fill(0.0);
            let values = FORMS.map(|form| form.value(peak as f64 / (len as f64 * cell)));
            found.push((0..genes).flat_map(|gene| values.map(|v| vec![(gene, v)])).collect());
        }
        Ok(found)
    }
}

/// The ways to give the `centres` to some of a few neighbouring genes, as one term of a formula
/// has them, and a width or its inverse to the others.
fn assignments(centres: &[f64], width: f64, genes: usize) -> Vec<Proposal> {
    let mut all = Vec::new();
    for size in centres.len()..=(2 * centres.len()).min(centres.len() + 2).min(genes) {
        let mut slots: Vec<Vec<usize>> = vec![Vec::new()];
        for _ in centres {
            let grown = |taken: &Vec<usize>| {
                let free = (0..size).filter(|slot| !taken.contains(slot));
                Vec::from_iter(free.map(|slot| [&taken[..], &[slot]].concat()))
            };
            slots = slots.iter().flat_map(grown).collect();
        }
        let widths = &[width, width.recip()][..if size > centres.len() { 2 } else { 1 }];
        for (first, slots) in (0..=genes - size).flat_map(|at| slots.iter().map(move |s| (at, s))) {
            for &width in widths {
                let value =
                    |slot| slots.iter().position(|&own| own == slot).map_or(width, |k| centres[k]);
                all.push((0..size).map(|slot| (first + slot, value(slot))).collect());
            }
        }
    }
    all
}
