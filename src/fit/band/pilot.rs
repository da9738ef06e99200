//! One network for the centre and one for the scale: first on all rows, in a way that outliers
//! cannot capture, and then on the regular rows alone.

use rand::{RngExt, SeedableRng};

use super::grow::Growth;
use super::likelihood::{Noise, Part};
use super::sample::Sample;
use super::train::Trainer;
use super::tuning::*;
use crate::Result;
use crate::data::{median_magnitude, range};
use crate::model::kernel::Generator;
use crate::solve::reject_and_refit;

pub struct Pilot {
    pub centre: Trainer,
    pub log_scale: Trainer,
}

/// The most parameters that one network should have. With several inputs, a larger one would
/// reach single outliers, and hide them.
pub fn max_params(sample: &Sample, part: Part) -> usize {
    let rows = sample.effective_rows() as usize;
    match part {
        Part::Centre if sample.inputs() <= FEW_INPUTS => usize::MAX,
        Part::Centre => (rows / 8).max(100).min(rows * 3 / 4),
        Part::LogScale | Part::Odds => (rows / 20).max(40),
    }
}

impl Pilot {
    /// Fits all rows of `sample`, and gives it its first flags.
    pub fn start(sample: &mut Sample, rng: &mut Generator) -> Result<Self> {
        let price = start_price(sample.effective_rows());
        let mut centre = robust_centre(sample, price, rng)?;
        sample.adopt(Part::Centre, &centre.network)?;

        let level = centre.noise.level;
        let noise = Noise { level: 0.0, ..mixture(sample, SCALE_DOF, level) };
        // Among many inputs, the first scale is linear.
        let growth = Growth {
            price,
            max_params: if sample.inputs() > FEW_INPUTS {
                0
            } else {
                max_params(sample, Part::LogScale)
            },
        };
        let training = sample.training(Part::LogScale, &sample.regular);
        let start = Trainer::new(level, noise, sample.table.count);
        let log_scale = start.grown(&training, growth, rng)?;
        sample.adopt(Part::LogScale, &log_scale.network)?;

        centre.noise = Noise { least_level: -1.0, ..log_scale.noise };
        let outputs = centre.train(&sample.training(Part::Centre, &sample.regular), FEW_STEPS)?;
        sample.set(Part::Centre, outputs);
        sample.flag()?;
        Ok(Self { centre, log_scale })
    }

    /// A sample of more `rows`, with this pilot's centres, scales and flags.
    pub fn on_more<'a>(&self, sample: &Sample<'a>, rows: usize) -> Result<Sample<'a>> {
        let mut more = Sample::new(sample.population, rows, sample.response)?;
        more.adopt(Part::Centre, &self.centre.network)?;
        more.adopt(Part::LogScale, &self.log_scale.network)?;
        more.flag()?;
        Ok(more)
    }

    /// Grows both networks further on the regular rows and flags again, until flags and scale settle.
    /// With many inputs, they grow only once.
    pub fn refit(&mut self, sample: &mut Sample, rng: &mut Generator) -> Result<()> {
        let mut may_grow = true;
        reject_and_refit(sample.mask(), SETTLING, |_| {
            let before = sample.high_log_scale();
            self.centre.noise = sample.regular_noise(&DOFS);
            self.log_scale.noise = Noise::student(self.centre.noise.student.dof, 0.0);
            for (part, trainer) in
                [(Part::Centre, &mut self.centre), (Part::LogScale, &mut self.log_scale)]
            {
                let growth = Growth {
                    price: PRICE,
                    max_params: if may_grow { max_params(sample, part) } else { 0 },
                };
                let training = sample.training(part, &sample.regular);
                *trainer = trainer.clone().grown(&training, growth, rng)?;
                sample.adopt(part, &trainer.network)?;
            }
            sample.flag()?;
            may_grow = sample.inputs() <= FEW_INPUTS;
            Ok((sample.mask(), (sample.high_log_scale() - before).abs() < SETTLED_LEVEL))
        })
        .map(drop)
    }
}

/// Student's t with a uniform density of outliers over the residuals, but for the farthest.
fn mixture(sample: &Sample, dof: f64, level: f64) -> Noise {
    let [low, high] = range(&sample.residuals().collect::<Vec<_>>());
    let reach = OUTLIER_REACH * libm::exp(level);
    let width = (high.min(reach) - low.max(-reach)).max(reach / 4.0);
    Noise { outliers: Some((OUTLIER_SHARE, width)), ..Noise::student(dof, level) }
}

/// Cauchy's loss holds on to the regular rows even where most rows are outliers, but can give up
/// on a step or a peak. A convex loss has the opposite faults. A mixture holds on best of all,
/// if the inputs are few. So a network grows under each, and the likeliest goes on.
fn robust_centre(sample: &Sample, price: f64, rng: &mut Generator) -> Result<Trainer> {
    let mut training = sample.training(Part::Centre, &sample.regular);
    training.budget *= START_SHARE;
    let growth = Growth { price, max_params: max_params(sample, Part::Centre) };
    let typical = median_magnitude(sample.residuals().collect());
    let level = libm::log(typical).max(-3.0);
    let cauchy = Noise { least_level: LEAST_LEVEL, ..Noise::student(1.0, level) };
    let mut starts = vec![cauchy, Noise { convex: true, ..cauchy }];
    if sample.inputs() <= FEW_INPUTS {
        starts.push(Noise { least_level: LEAST_LEVEL, ..mixture(sample, MIXTURE_DOF, level) });
    }
    let seeds: [u64; 3] = rng.random();
    let rivals = sample.runtime.map(2e3 * sample.rows() as f64, starts.len(), |index| {
        let noise = starts[index];
        let start = Trainer::new(0.0, noise, sample.table.count);
        let mut rival =
            start.grown(&training, growth, &mut Generator::seed_from_u64(seeds[index]))?;
        if index > 0 {
            rival.noise = Noise { level: rival.noise.level, ..cauchy };
            rival.train(&training, STEPS)?;
        }
        // Cauchy's tails would give credit for running through a mere cloud of outliers.
        let level = rival.noise.level;
        let outliers = Some((OUTLIER_SHARE, 30.0 * libm::exp(level)));
        let light = Noise { outliers, ..Noise::student(DOFS[DOFS.len() - 1], level + 0.3) };
        let outputs = rival.network.outputs(&training.table, training.runtime)?;
        let totals = training.likelihood.totals(&light, &outputs);
        let beset = totals.regular < BESET * training.likelihood.count;
        let handicap = HANDICAP * [0.0, 1.0, if beset { -1.0 } else { 2.0 }][index];
        Ok((totals.loss + price * rival.size() + handicap, rival))
    })?;
    Ok(rivals.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).expect("two rivals").1)
}
