//! The training rows, with what is known so far of each: its centre, its scale, and whether it
//! is regular.

use super::fitted::{SPARE_COLUMNS, show_centre, to_scales};
use super::likelihood::{Likelihood, Noise, Part};
use super::train::TrainingSet;
use super::tuning::*;
use crate::data::{SAMPLE, Ties, quantile, sorted};
use crate::linalg::{Columns, padded};
use crate::model::Network;
use crate::noise::outliers::{fences, readmit, within};
use crate::simd::Buffer;
use crate::{Result, Runtime};

/// The rows are in random order, so the first few are a fair sample.
pub struct Sample<'a> {
    pub table: Columns,
    pub y: Vec<f64>,
    pub centre: Buffer,
    pub log_scale: Buffer,
    pub log_scale_range: [f64; 2],
    /// The regular rows, in order.
    pub regular: Vec<usize>,
    /// The columns that the log-scale may depend on.
    pub scale_columns: usize,
    ties: Ties,
    pub runtime: &'a Runtime<'a>,
}

impl<'a> Sample<'a> {
    pub fn new(table: Columns, y: Vec<f64>, ties: Ties, runtime: &'a Runtime<'a>) -> Self {
        let inputs = table.count - SPARE_COLUMNS;
        Self {
            centre: Buffer::zeros(table.padded()),
            log_scale: Buffer::zeros(table.padded()),
            log_scale_range: [0.0; 2],
            regular: (0..y.len()).collect(),
            // With one input, the centre tells the scale nothing new.
            scale_columns: inputs + usize::from(inputs > 1),
            table,
            y,
            ties,
            runtime,
        }
    }

    pub fn rows(&self) -> usize {
        self.y.len()
    }

    /// 1 for each regular row, and else 0.
    pub fn weights(&self) -> Vec<f64> {
        let mut weights = vec![0.0; self.rows()];
        self.regular.iter().for_each(|&row| weights[row] = 1.0);
        weights
    }

    pub fn inputs(&self) -> usize {
        self.table.count - SPARE_COLUMNS
    }

    /// The task of fitting one part to some rows, with the other part as it stands.
    pub fn training(&self, part: Part, rows: &[usize]) -> TrainingSet<'a> {
        let (columns, fixed) = match part {
            Part::Centre => (self.inputs(), &self.log_scale),
            Part::LogScale => (self.scale_columns, &self.centre),
        };
        let mut likelihood = Likelihood::new(part, &self.y, fixed, rows);
        if part == Part::Centre {
            // Else a stretch with no noise, such as a machine at rest, would outweigh all others.
            likelihood.floor_scales(self.high_log_scale() - WEIGHT_RANGE);
        }
        TrainingSet {
            table: self.table.select(rows, 0..columns),
            likelihood,
            runtime: self.runtime,
        }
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
        let [mut low, noisy, high] = SCALE_QUANTILES
            .map(|share| quantile(&values, share).clamp(LOG_SCALES[0], LOG_SCALES[1]));
        if self.ties.pile.is_some() {
            let typical = quantile(&sorted(self.residuals().take(SAMPLE).map(f64::abs)), 0.5);
            low = low.max(noisy - PILED_RANGE).max(libm::log(typical) - 1.0).min(LOG_SCALES[1]);
        }
        let high = high.max(low);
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

    /// The distance from the centre within which ties can explain a row, whatever its scale.
    pub fn tolerance(&self) -> f64 {
        if self.ties.pile.is_some() {
            PILED_SCALES * libm::exp(self.high_log_scale())
        } else {
            TIED_STEPS * self.ties.step
        }
    }

    /// Decides anew which rows are regular, and returns the fences.
    pub fn flag(&mut self) -> Result<[f64; 2]> {
        let scales = self.scales();
        let values: Vec<f64> = self.residuals().zip(&*scales).map(|(r, scale)| r / scale).collect();
        // Piled rows say nothing of the tails, unless they are the bulk and the rest are strays.
        let loose = (0..self.rows()).filter(|&row| !self.ties.is_in_pile(self.y[row]));
        let mut shape = sorted(loose.map(|row| values[row]));
        if 3 * shape.len() < self.rows() {
            shape = sorted(values.iter().copied());
        }
        let fences = fences(&shape);
        let tolerance = self.tolerance();
        let mut regular: Vec<bool> = (self.residuals().zip(&values))
            .map(|(residual, &value)| within(fences, value) || residual.abs() <= tolerance)
            .collect();
        readmit(&self.table, self.inputs(), &values, &mut regular, self.runtime)?;
        self.regular = (0..self.rows()).filter(|&row| regular[row]).collect();
        Ok(fences)
    }

    /// The noise without outliers that fits the regular rows best, with one of these `dofs`.
    pub fn regular_noise(&self, dofs: &[f64]) -> Noise {
        let rows = &self.regular[..self.regular.len().min(SAMPLE)];
        let likelihood = Likelihood::new(Part::Centre, &self.y, &self.log_scale, rows);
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
