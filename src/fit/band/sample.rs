//! The training rows, with what is known so far of each: its centre, its scale, and whether it
//! is regular.

use super::likelihood::{Likelihood, Noise, Part};
use super::networks::{SPARE_COLUMNS, show_centre, to_scales};
use super::rows::{Rows, Table};
use super::train::TrainingSet;
use super::tuning::*;
use crate::data::{Features, Groups, SAMPLE, Ties, Warp, picked, quantile, sorted};
use crate::linalg::{Columns, dot, padded, product};
use crate::model::Network;
use crate::noise::outliers::{fences, is_held, readmit, set_points, within};
use crate::simd::Buffer;
use crate::{Result, Runtime};

/// What stays the same from one sample to the next.
#[derive(Clone, Copy)]
pub struct Population<'a> {
    pub table: Table<'a>,
    pub features: &'a Features,
    pub rows: &'a Rows,
    pub ties: Ties,
    pub reject: bool,
    pub runtime: &'a Runtime<'a>,
}

/// The first rows of a population. They are in random order, so any first few are a fair sample.
pub struct Sample<'a> {
    pub population: Population<'a>,
    pub table: Columns,
    pub response: Warp,
    /// In standard units, and spread over the step that they are rounded to.
    pub y: Vec<f64>,
    pub groups: Option<Groups>,
    /// The correlation of the inputs within a group.
    likeness: f64,
    /// How much of an independent row each one is worth.
    pub worth: Vec<f64>,
    /// As many rows of each group as it is worth, lest the room between groups pass for gaps.
    telling: Vec<usize>,
    pub centre: Buffer,
    pub log_scale: Buffer,
    pub log_scale_range: [f64; 2],
    /// The regular rows, in order.
    pub regular: Vec<usize>,
    /// A residual up to these, below and above, is in a heavy tail, whatever dip comes before it.
    pub tails: [f64; 2],
    /// Whether the features tell where the outliers are, though they are no tail.
    pub is_foreseen: bool,
    /// In standard units.
    pub set_points: Vec<[f64; 2]>,
    /// The columns that the log-scale may depend on.
    pub scale_columns: usize,
    pub runtime: &'a Runtime<'a>,
}

impl<'a> Sample<'a> {
    pub fn new(population: Population<'a>, count: usize, response: Warp) -> Result<Self> {
        let Population { table: Table { x, y, groups, .. }, features, rows, ties, runtime, .. } =
            population;
        let (places, inputs) = (&rows.places[..count], features.count());
        let table = features.table(x, places, SPARE_COLUMNS, runtime)?;
        let groups = match groups {
            Some(labels) => Some(Groups::named(places.iter().map(|&row| labels[row]), y.len())),
            None => Groups::find(&table, inputs, runtime)?,
        };
        let likeness = groups.as_ref().map_or(0.0, |groups| {
            (0..inputs).map(|j| groups.correlation(table.column(j))).sum::<f64>()
                / inputs.max(1) as f64
        });
        let mut sample = Self {
            y: (0..count).map(|at| response.of(rows.y[at] + ties.blur(at))).collect(),
            centre: Buffer::zeros(table.padded()),
            log_scale: Buffer::zeros(table.padded()),
            log_scale_range: [0.0; 2],
            regular: (0..count).collect(),
            // With one input, the centre tells the scale nothing new.
            scale_columns: inputs + usize::from(inputs > 1),
            tails: [0.0; 2],
            is_foreseen: false,
            set_points: Vec::new(),
            worth: Vec::new(),
            telling: Vec::new(),
            population,
            table,
            response,
            groups,
            likeness,
            runtime,
        };
        sample.weigh(1.0);
        Ok(sample)
    }

    /// By Kish's effective size for the weights, and Moulton's factor for errors with this
    /// `correlation` within a group.
    fn weigh(&mut self, correlation: f64) {
        let given = &self.population.rows.weights[..self.rows()];
        let gain = given.iter().sum::<f64>() / dot(given, given);
        self.worth = given.iter().map(|weight| gain * weight).collect();
        self.telling = (0..self.rows()).collect();
        let Some(groups) = &self.groups else { return };
        let (sizes, mut taken) = (groups.sizes(), vec![0.0; groups.count]);
        self.telling.retain(|&row| {
            let group = groups.of_row[row];
            let factor = 1.0 + (sizes[group] - 1.0) * correlation * self.likeness;
            self.worth[row] /= factor;
            taken[group] += factor;
            taken[group] < sizes[group] + factor / 2.0
        });
    }

    pub fn rows(&self) -> usize {
        self.y.len()
    }

    /// The independent rows that they are worth.
    pub fn effective_rows(&self) -> f64 {
        self.worth.iter().sum()
    }

    /// 1 for each regular row, and else 0.
    pub fn mask(&self) -> Vec<f64> {
        let mut mask = vec![0.0; self.rows()];
        self.regular.iter().for_each(|&row| mask[row] = 1.0);
        mask
    }

    /// Zero at the outliers.
    pub fn regular_worth(&self) -> Vec<f64> {
        product(&self.worth, &self.mask())
    }

    pub fn inputs(&self) -> usize {
        self.table.count - SPARE_COLUMNS
    }

    /// The fold of a row, among `count`, in one of several partitions. Groups stay whole.
    pub fn fold(&self, partition: usize, count: usize, row: usize) -> usize {
        let unit = self.groups.as_ref().map_or(row, |groups| groups.of_row[row]);
        (unit + partition * (unit / count)) % count
    }

    /// That of one part at some rows, with the other part as it stands.
    pub fn likelihood(&self, part: Part, worth: &[f64], rows: &[usize]) -> Likelihood {
        let fixed = if part == Part::LogScale { &self.centre } else { &self.log_scale };
        let mut likelihood = Likelihood::new(part, &self.y, fixed, worth, rows);
        if part == Part::Centre {
            // Else a stretch with no noise, such as a machine at rest, would outweigh all others.
            likelihood.floor_scales(
                self.high_log_scale() - WEIGHT_RANGE[usize::from(self.inputs() > FEW_INPUTS)],
            );
        }
        likelihood
    }

    pub fn training(&self, part: Part, rows: &[usize]) -> TrainingSet<'a> {
        let columns = if part == Part::LogScale { self.scale_columns } else { self.inputs() };
        TrainingSet {
            table: self.table.select(rows, 0..columns),
            likelihood: self.likelihood(part, &self.worth, rows),
            features: self.population.features,
            budget: self.budget(part),
            runtime: self.runtime,
        }
    }

    /// The products that one step of a network may cost.
    pub fn budget(&self, part: Part) -> f64 {
        budget(self.population.rows.len(), self.inputs(), part == Part::Centre)
    }

    /// The log-scale of the noisier rows.
    pub fn high_log_scale(&self) -> f64 {
        quantile(
            &sorted(self.regular.iter().take(SAMPLE).map(|&row| self.log_scale[row])),
            SCALE_QUANTILES[1],
        )
    }

    pub fn set(&mut self, part: Part, mut outputs: Buffer) {
        if part == Part::Centre {
            show_centre(&mut self.table, &outputs);
            self.centre = outputs;
            return;
        }
        let values = sorted(self.regular.iter().take(SAMPLE).map(|&row| outputs[row]));
        let [low, _, high] = SCALE_QUANTILES
            .map(|share| quantile(&values, share).clamp(LOG_SCALES[0], LOG_SCALES[1]));
        outputs.iter_mut().for_each(|value| *value = value.clamp(low, high));
        (self.log_scale, self.log_scale_range) = (outputs, [low, high]);
    }

    pub fn adopt(&mut self, part: Part, network: &Network) -> Result<()> {
        self.set(part, network.outputs(&self.table, self.runtime)?);
        Ok(())
    }

    pub fn mean_log_scale(&self) -> f64 {
        self.log_scale[..self.rows()].iter().sum::<f64>() / self.rows() as f64
    }

    pub fn scales(&self) -> Buffer {
        let mut scales = padded(self.log_scale.iter().copied());
        to_scales(&mut scales, LOG_SCALES);
        scales
    }

    pub fn residuals(&self) -> impl Iterator<Item = f64> {
        self.y.iter().zip(self.centre.iter()).map(|(y, centre)| y - centre)
    }

    /// The residuals over their scales.
    pub fn errors(&self) -> Vec<f64> {
        self.residuals().zip(&*self.scales()).map(|(residual, scale)| residual / scale).collect()
    }

    /// Decides anew which rows are regular and what each is worth, and returns the dips in the tails.
    pub fn flag(&mut self) -> Result<[f64; 2]> {
        let Population { rows, ties, reject, .. } = self.population;
        let errors = self.errors();
        let mut dips = if reject {
            fences(&sorted(self.telling.iter().map(|&row| errors[row])))
        } else {
            [f64::MIN, f64::MAX]
        };
        let is_rounding = |row: usize| {
            (rows.y[row] - self.response.undo(self.centre[row])).abs() <= ties.tolerance()
        };
        let mut regular = Vec::from_iter(
            (0..self.rows()).map(|row| within(dips, errors[row]) || is_rounding(row)),
        );
        for row in (0..self.rows()).filter(|&row| !regular[row]).collect::<Vec<_>>() {
            let (side, residual) = (usize::from(errors[row] > 0.0), self.y[row] - self.centre[row]);
            if residual.abs() <= self.tails[side] {
                (regular[row], dips) = (true, [dips[0].min(errors[row]), dips[1].max(errors[row])]);
            }
        }
        readmit(&self.table, self.inputs(), &errors, &mut regular, self.runtime)?;
        if reject {
            let y = Vec::from_iter(self.telling.iter().map(|&row| self.response.of(rows.y[row])));
            let may_heap = ties.are_common;
            self.set_points = set_points(
                &y,
                &picked(&errors, &self.telling),
                &picked(&self.scales(), &self.telling),
                may_heap,
            );
            for row in (0..self.rows()).filter(|_| !self.set_points.is_empty()) {
                regular[row] &=
                    !is_held(&self.set_points, self.response.of(rows.y[row]), errors[row])
                        || is_rounding(row);
            }
        }
        self.regular = (0..self.rows()).filter(|&row| regular[row]).collect();
        if let Some(groups) = &self.groups {
            // The blur is each row's own, and would hide what rounded readings share.
            let plain = |row: usize| {
                (self.response.of(rows.y[row]) - self.centre[row]) / libm::exp(self.log_scale[row])
            };
            let clipped =
                (0..self.rows()).map(|row| plain(row).clamp(-3.0, 3.0) * f64::from(regular[row]));
            self.weigh(groups.correlation(&Vec::from_iter(clipped)));
        }
        Ok(dips)
    }

    /// The noise without outliers that fits the regular rows best, with one of these `dofs`.
    pub fn regular_noise(&self, dofs: &[f64]) -> Noise {
        let rows = &self.regular[..self.regular.len().min(SAMPLE)];
        let likelihood = Likelihood::new(Part::Centre, &self.y, &self.log_scale, &self.worth, rows);
        let centre = padded(rows.iter().map(|&row| self.centre[row]));
        let mut level = 0.0;
        let fitted = dofs.iter().map(|&dof| {
            let mut noise = Noise::student(dof, level);
            for _ in 0..3 {
                let totals = likelihood.totals(&noise, &centre);
                likelihood.refit(&mut noise, totals, 0.0);
            }
            level = noise.level;
            (likelihood.totals(&noise, &centre).loss, noise)
        });
        let noise = fitted.min_by(|a, b| a.0.total_cmp(&b.0)).expect("some degrees of freedom").1;
        // The scales were fitted, so a level far below them could only be a collapse on some rows.
        Noise { least_level: noise.level.min(0.0) - 1.5, ..noise }
    }
}
