//! Models the noise of a linear fit and leaves out its outliers, from a high-breakdown start.

use super::masking::{masked_cluster, may_mask};
use super::start::s_estimate;
use super::table::{Regression, Table};
use super::tuning::{CLEARLY_TIGHTER, SPLIT_ROWS, SPLIT_SHARE, rough};
use crate::data::Observations;
use crate::linalg::{Columns, add_scaled, difference, product};
use crate::noise::{Evidence, Noise, Residuals};
use crate::solve::{Design, Solver, Termination, refit_under_noise};
use crate::{Result, Runtime};

/// A fit under a model of the noise, by the smooth loss of this `width`.
pub struct Screened<'a> {
    table: &'a Table,
    pub width: f64,
    pub coef: Vec<f64>,
    design: Option<Design>,
    runtime: &'a Runtime<'a>,
}

pub fn residuals(table: &Table, coef: &[f64], runtime: &Runtime) -> Result<Residuals> {
    let (mut levels, response) = (vec![0.0; table.rows()], table.terms());
    table.columns.combine(coef, &mut levels, runtime)?;
    let (values, zero) =
        (difference(table.columns.column(response), &levels), table.units[response].undo(0.0));
    levels.iter_mut().for_each(|level| *level -= zero);
    Ok(Residuals { values, levels, variances: Vec::new(), rounding: table.rounding(coef) })
}

impl<'a> Screened<'a> {
    pub fn new(
        table: &'a Table,
        evidence: &Evidence,
        width: f64,
        seed: u64,
        runtime: &'a Runtime,
    ) -> Result<(Self, Noise)> {
        let start = s_estimate(table, evidence, seed, runtime)?;
        let mut noise = Noise::first(evidence, &residuals(table, &start, runtime)?, true, runtime)?;
        let mut fit = Self { table, width, coef: start, design: None, runtime };
        if readmit_missed_levels(table, evidence, &mut noise.weights) {
            noise = Noise::first(evidence, &fit.refit(evidence, &mut noise)?, true, runtime)?;
        }
        noise = fit.settle(evidence, noise)?;
        if !may_mask(evidence.weights, table.terms()) {
            return Ok((fit, noise));
        }
        let mut cluster = masked_cluster(fit.design(), &fit.errors(&noise)?);
        let mut rival =
            Noise::first(&evidence.even(), &residuals(table, &fit.coef, runtime)?, true, runtime)?;
        rival.weights.copy_from_slice(evidence.weights);
        if cluster.is_none() && (noise.weights != evidence.weights || !noise.gains.is_empty()) {
            // A fit through the cluster may have left out, or called noisy, the rows that speak against it.
            cluster =
                masked_cluster(&fit.spanning_design(evidence, &mut rival)?, &fit.errors(&rival)?);
        }
        let Some(cluster) = cluster.filter(|rows| rows.iter().all(|&row| noise.weights[row] > 0.0))
        else {
            return Ok((fit, noise));
        };
        cluster.into_iter().for_each(|row| rival.weights[row] = 0.0);
        let mut other = Self { coef: fit.coef.clone(), design: None, ..fit };
        let rival = other.settle(evidence, rival)?;
        let kept = |noise: &Noise| noise.weights.iter().sum::<f64>();
        let is_better = match kept(&rival) >= kept(&noise) {
            true => rival.scale < noise.scale / CLEARLY_TIGHTER,
            false => rival.scale < noise.scale * CLEARLY_TIGHTER,
        };
        Ok(if is_better { (other, rival) } else { (fit, noise) })
    }

    /// That of the last refit.
    pub fn design(&self) -> &Design {
        self.design.as_ref().expect("there has been a refit")
    }

    /// The residuals times their gains.
    pub fn errors(&self, noise: &Noise) -> Result<Vec<f64>> {
        Ok(product(&self.table.residuals(&self.coef, self.runtime)?, &noise.fit_gains()))
    }

    fn settle(&mut self, evidence: &Evidence, first: Noise) -> Result<Noise> {
        refit_under_noise(evidence, first, true, self.runtime, |noise| self.refit(evidence, noise))
    }

    fn refit(&mut self, evidence: &Evidence, noise: &mut Noise) -> Result<Residuals> {
        self.design = None;
        let design = self.spanning_design(evidence, noise)?;
        design.basis.avoid_nulls(&mut self.coef);
        let (variances, terms) = (design.variances(), design.basis.axes.len());
        self.design = Some(design);
        self.descend(noise, terms, rough(self.table.rows()))?;
        Ok(Residuals { variances, ..residuals(self.table, &self.coef, self.runtime)? })
    }

    /// Minimises the loss along the first `axes` of the design. The very first is the constant.
    pub fn descend(&mut self, noise: &Noise, axes: usize, termination: Termination) -> Result<()> {
        let (observations, runtime) =
            (&Observations::new(self.errors(noise)?, 1, 1.0), self.runtime);
        let design = self.design.as_mut().expect("there is a design");
        let mut part;
        let columns = match axes < design.basis.axes.len() {
            true => {
                part = Columns::zeros(design.columns.rows, axes + 1);
                (0..axes)
                    .for_each(|k| part.column_mut(k).copy_from_slice(design.columns.column(k)));
                &mut part
            }
            false => &mut design.columns,
        };
        let problem = Regression { columns, response: &observations.values, runtime };
        let mut solver = Solver { problem, observations, bounds: &[], runtime };
        let mut point = solver.at(vec![0.0; axes])?;
        solver.descend(&mut point, &noise.loss(self.width), &design.weights, termination)?;
        add_scaled(&mut self.coef, 1.0, &design.change(&point.params, self.table.terms()));
        Ok(())
    }

    /// The design of the regular rows, after taking back the rows that those can say nothing about.
    fn spanning_design(&self, evidence: &Evidence, noise: &mut Noise) -> Result<Design> {
        let Self { table, runtime, .. } = self;
        let gains = noise.fit_gains();
        let basis_for = |noise: &Noise| {
            table.basis(&product(&product(&noise.weights, &gains), &gains), runtime)
        };
        let (mut basis, mut has_grown) = (basis_for(noise)?, false);
        for row in (0..table.rows()).take_while(|_| !basis.nulls.is_empty()) {
            if noise.weights[row] < evidence.weights[row]
                && !basis.spans(&Vec::from_iter(table.columns.row(row).take(table.terms())))
            {
                (noise.weights[row], has_grown) = (evidence.weights[row], true);
            }
        }
        if has_grown {
            basis = basis_for(noise)?;
        }
        Design::new(&table.columns, basis, &gains, noise.weights.clone(), runtime)
    }
}

/// A start may have followed the outliers of a small category. The coefficients can always fit most
/// of its rows, so where most are out, all come back for one refit. Says whether any did.
fn readmit_missed_levels(table: &Table, evidence: &Evidence, weights: &mut [f64]) -> bool {
    let mut has_readmitted = false;
    let mut readmit = |members: &[usize]| {
        let total = |weights: &[f64]| members.iter().map(|&row| weights[row]).sum::<f64>();
        if 2.0 * total(weights) < total(evidence.weights) {
            members.iter().for_each(|&row| weights[row] = evidence.weights[row]);
            has_readmitted = true;
        }
    };
    // Neighbouring levels that share no row are one category. Its first level has the other rows.
    let mut is_taken = Vec::new();
    let others =
        |is_taken: &[bool]| Vec::from_iter((0..is_taken.len()).filter(|&row| !is_taken[row]));
    for (_, members) in table.levels() {
        if is_taken.is_empty() || members.iter().any(|&row| is_taken[row]) {
            readmit(&others(&is_taken));
            is_taken = vec![false; table.rows()];
        }
        members.iter().for_each(|&row| is_taken[row] = true);
        readmit(&members);
    }
    readmit(&others(&is_taken));
    has_readmitted
}

/// The predictors that mark a category so many of whose rows are outliers on one side that those may be the
/// right ones.
pub fn split_levels(table: &Table, outliers: &[bool], residuals: &[f64]) -> Vec<usize> {
    let all = outliers.iter().filter(|&&is_out| is_out).count() as f64;
    let is_split = |(_, members): &(usize, Vec<usize>)| {
        let own = members.iter().filter(|&&row| outliers[row]);
        let lean = own.clone().map(|&row| residuals[row].signum()).sum::<f64>().abs();
        let own = own.count() as f64;
        let elsewhere = (all - own) / (outliers.len() - members.len()) as f64;
        lean >= SPLIT_ROWS.max(SPLIT_SHARE * members.len() as f64) && 2.0 * elsewhere < SPLIT_SHARE
    };
    table.levels().filter(is_split).map(|(column, _)| column - 1).collect()
}
