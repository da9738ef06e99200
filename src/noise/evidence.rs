//! What the noise is modelled on: the data of a fit, its residuals, and samples of their rows.

use super::variation::Law;
use crate::data::{Affine, FARTHEST, INNER_PILE, Ties, picked, representatives, stratified};
use crate::simd::sort::argsort;
use crate::{Result, Runtime};

/// The rows that tell where the tails end, and those that tell how the scale varies: an
/// eighth of all, within limits.
const TAIL_ROWS: usize = 4096;
const SCALE_ROWS: [usize; 2] = [512, 2048];
/// A residual below this share of its own sample is rounding.
const ROUNDING: f64 = 1e-10;
/// However poorly a fit predicts a row that it left out, that excuses no more variance than this.
/// Think of -9999 for a missing predictor.
const MAX_EXCUSE: f64 = 50.0;
/// Only this share of it counts, since a row that would decide the fit alone must agree closely.
const EXCUSED: f64 = 0.4;
/// A row with more leverage than this has a parameter to itself, and tells nothing of the noise.
const MAX_LEVERAGE: f64 = 0.95;

/// A predictor, and the value that stands for its zero.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub values: &'a [f64],
    pub origin: f64,
}

/// What stays the same from one refit to the next.
pub struct Evidence<'a> {
    /// The responses as the user gave them, and their ties.
    pub responses: &'a [f64],
    pub ties: Ties,
    /// From the units of the residuals, times any `sigma`, to those of the responses. The shift
    /// is a typical response.
    pub unit: Affine,
    pub sigma: Option<&'a [f64]>,
    /// Whether the first and second halves of the rows are the parts of complex numbers.
    pub is_complex: bool,
    /// Zero where a response is missing.
    pub weights: &'a [f64],
    pub predictors: Vec<Source<'a>>,
    /// The rows that have a weight, along the curve. Empty for a table.
    pub order: &'a [u32],
    pub law: Law,
    /// The number of free parameters.
    pub fitted: usize,
}

/// What a fit leaves.
pub struct Residuals {
    pub values: Vec<f64>,
    /// The fitted values, in the same units, from the responses' own zero.
    pub levels: Vec<f64>,
    /// The variance of the fit at each row, over that of the noise: negative at a row that it
    /// used, whose residual is the smaller for it. Empty if it is not known, or negligible.
    pub variances: Vec<f64>,
    /// Residuals this small are rounding. It is positive.
    pub rounding: f64,
}

/// Residuals as evidence of the noise.
pub struct Errors {
    /// Studentised, and less what rounding explains.
    pub plain: Vec<f64>,
    /// The same, with ties spread over their step.
    pub blurred: Vec<f64>,
    pub levels: Vec<f64>,
    /// Some rows that tell of the noise, in order.
    pub rows: Vec<usize>,
    pub ties: Ties,
}

/// Errors with the values of their sources, on few enough rows to search among terms.
pub struct Sample {
    pub rows: Vec<usize>,
    pub errors: Vec<f64>,
    pub sources: Vec<Column>,
    /// The size of one count in the units of the errors and levels.
    pub count_size: f64,
}

pub struct Column {
    pub values: Vec<f64>,
    /// It sorts the values.
    pub order: Vec<u32>,
    pub origin: f64,
}

/// The size of a residual, less what the rounding of its sample explains.
pub fn beyond_rounding(residual: f64, y: f64) -> f64 {
    (residual.abs() - ROUNDING * y.abs()).max(0.0)
}

impl Evidence<'_> {
    /// The same, under one scale for all rows.
    pub fn even(&self) -> Self {
        Self { law: Law::Constant, predictors: self.predictors.clone(), ..*self }
    }

    /// The size of one unit of the responses in those of a row's residual.
    pub fn gain_at(&self, row: usize) -> f64 {
        (self.unit.gain * self.sigma.map_or(1.0, |sigma| sigma[row])).recip()
    }

    pub fn errors(&self, residuals: &Residuals) -> Errors {
        let Residuals { values, levels, variances, rounding } = residuals;
        let mut levels =
            Vec::from_iter(levels.iter().map(|level| level.clamp(-FARTHEST, FARTHEST)));
        let excess = |(row, (error, level)): (usize, (&f64, &f64))| {
            let size = beyond_rounding(
                *error,
                level.abs().min((level - self.unit.shift * self.gain_at(row)).abs()),
            );
            (size - rounding).clamp(0.0, FARTHEST).copysign(*error)
        };
        let mut plain = Vec::from_iter(values.iter().zip(&levels).enumerate().map(excess));
        if self.is_complex {
            let (real, imaginary) = levels.split_at_mut(values.len() / 2);
            real.iter_mut().zip(&*imaginary).for_each(|(a, &b)| *a = libm::hypot(*a, b));
            imaginary.copy_from_slice(real);
        }
        for (error, variance) in plain.iter_mut().zip(variances) {
            *error /=
                (1.0 + variance.min(EXCUSED * variance).clamp(-MAX_LEVERAGE, MAX_EXCUSE)).sqrt();
        }
        let ties = self.ties_at(&levels);
        let blur = |(row, error): (usize, &f64)| {
            error + ties.jitter(row) * (ties.step * self.gain_at(row)).max(*rounding)
        };
        let blurred = plain.iter().enumerate().map(blur).collect();
        Errors { rows: self.telling_rows(ties, variances), plain, blurred, levels, ties }
    }

    /// The ties, less a small pile amid the others, or one of zeros that counts at these levels
    /// would have anyway.
    fn ties_at(&self, levels: &[f64]) -> Ties {
        let mut ties = self.ties;
        ties.pile = ties.pile.filter(|pile| pile.side != 0.0 || pile.share > INNER_PILE);
        if ties.are_counts && ties.is_in_pile(0.0) {
            let (mut seen, mut expected) = (0.0, 0.0);
            for row in representatives(self.weights, true, TAIL_ROWS) {
                seen += f64::from(self.responses[row] == 0.0);
                expected += libm::exp(-(levels[row] / self.gain_at(row)).max(0.0));
            }
            ties.pile = ties.pile.filter(|_| seen > 1.15 * expected + 3.0 * f64::sqrt(expected));
        }
        ties
    }

    /// A pile never sets the scale: its residuals show the fit, and not the noise.
    fn telling_rows(&self, ties: Ties, variances: &[f64]) -> Vec<usize> {
        let along = |at: usize| self.order.get(at).map_or(at, |&row| row as usize);
        let count = if self.order.is_empty() { self.weights.len() } else { self.order.len() };
        let weight = |row: usize| {
            let is_exact = variances.get(row).is_some_and(|&variance| variance < -MAX_LEVERAGE);
            self.weights[row] * f64::from(!is_exact && !ties.is_in_pile(self.responses[row]))
        };
        let weights = Vec::from_iter((0..count).map(along).map(weight));
        representatives(&weights, ties.step > 0.0, TAIL_ROWS).into_iter().map(along).collect()
    }

    /// The values of each source at all rows.
    pub fn sources<'a>(&'a self, errors: &'a Errors) -> Vec<&'a [f64]> {
        let predictors = self.predictors.iter().map(|source| source.values);
        [&errors.levels[..]].into_iter().chain(predictors).collect()
    }

    /// Of some of the telling rows, or of `all`.
    pub fn sample(&self, errors: &Errors, all: bool, runtime: &Runtime) -> Result<Sample> {
        let some = (errors.plain.len() / 8).clamp(SCALE_ROWS[0], SCALE_ROWS[1]);
        let places = stratified(errors.rows.len(), if all { usize::MAX } else { some });
        let rows = Vec::from_iter(places.map(|at| errors.rows[at]));
        let origins = [0.0].into_iter().chain(self.predictors.iter().map(|source| source.origin));
        let column = |(values, origin)| {
            let (values, mut order) = (picked(values, &rows), Vec::new());
            argsort(&values, &mut order, runtime).map(|()| Column { values, order, origin })
        };
        let sources = self.sources(errors).into_iter().zip(origins).map(column);
        Ok(Sample {
            errors: picked(&errors.blurred, &rows),
            sources: sources.collect::<Result<_>>()?,
            count_size: self.unit.gain.recip(),
            rows: rows.clone(),
        })
    }
}

impl Sample {
    /// Those of its rows that `is_wanted`, with no new sort.
    pub fn select(&self, is_wanted: impl Fn(usize) -> bool) -> Self {
        let kept = Vec::from_iter((0..self.rows.len()).filter(|&at| is_wanted(self.rows[at])));
        let mut places = vec![u32::MAX; self.rows.len()];
        (0..).zip(&kept).for_each(|(place, &at)| places[at] = place);
        let column = |Column { values, order, origin }: &Column| {
            let mut order = Vec::from_iter(order.iter().map(|&at| places[at as usize]));
            order.retain(|&place| place < u32::MAX);
            Column { values: picked(values, &kept), order, origin: *origin }
        };
        Self {
            rows: kept.iter().map(|&at| self.rows[at]).collect(),
            errors: picked(&self.errors, &kept),
            sources: self.sources.iter().map(column).collect(),
            count_size: self.count_size,
        }
    }

    pub fn values(&self) -> Vec<&[f64]> {
        self.sources.iter().map(|column| &column.values[..]).collect()
    }
}
