//! One network for the centre and one for the scale: first on all rows, in a way that outliers
//! cannot capture, and then on the regular rows alone.

use rand::{RngExt, SeedableRng};

use super::Generator;
use super::grow::{Growth, STEPS};
use super::likelihood::{Noise, Part};
use super::sample::{DOFS, Sample};
use super::table::range;
use super::train::{FEW_INPUTS, Learner};
use super::units::{quantile, sorted};
use crate::Result;

/// What a parameter costs in log-likelihood once the outliers are out: half more than Akaike's.
const PRICE: f64 = 1.5;
/// The lead in log-likelihood that a start needs over one that bends less readily to outliers.
const HANDICAP: f64 = 8.0;
/// The robust start looks no finer than about 0.2% of the spread of y, lest it fit one stretch
/// perfectly and give up on the others.
const LEAST_LEVEL: f64 = -6.0;
const MIXTURE_DOF: f64 = 6.0;
/// Heavier tails let a noisy stretch pull the scale up, rather than pass for outliers.
const SCALE_DOF: f64 = 3.0;
const MAX_REFITS: usize = 5;

pub struct Pilot {
    pub centre: Learner,
    pub log_scale: Learner,
}

/// The most parameters that one network should have. With several inputs, a larger one would
/// reach single outliers, and hide them.
pub fn most_params(sample: &Sample, part: Part) -> usize {
    match part {
        Part::Centre if sample.inputs() <= FEW_INPUTS => usize::MAX,
        Part::Centre => (sample.rows() / 8).max(100).min(sample.rows() * 3 / 4),
        Part::LogScale => (sample.rows() / 20).max(40),
    }
}

impl Pilot {
    /// Fits all rows of `sample`, and gives it its first flags.
    pub fn start(sample: &mut Sample, rng: &mut Generator) -> Result<Self> {
        // Nearly Schwarz's price, since each spare node could be spent on outliers.
        let price = 0.4 * libm::log(sample.rows() as f64).max(2.5);
        let mut centre = robust_centre(sample, price, rng)?;
        sample.adopt(Part::Centre, &centre.network)?;

        let level = centre.noise.level;
        let noise = Noise { dof: SCALE_DOF, level: 0.0, ..mixture(sample, level) };
        let growth = Growth { price, most_params: most_params(sample, Part::LogScale) };
        let problem = sample.problem(Part::LogScale, &sample.regular);
        let start = Learner::new(level, noise, sample.table.columns);
        let log_scale = start.grown(&problem, growth, rng)?;
        sample.adopt(Part::LogScale, &log_scale.network)?;

        centre.noise = Noise { least_level: -1.0, ..log_scale.noise };
        let outputs = centre.train(&sample.problem(Part::Centre, &sample.regular), 8)?;
        sample.set(Part::Centre, outputs);
        sample.flag()?;
        Ok(Self { centre, log_scale })
    }

    pub fn apply_to(&self, sample: &mut Sample) -> Result<()> {
        sample.adopt(Part::Centre, &self.centre.network)?;
        sample.adopt(Part::LogScale, &self.log_scale.network)
    }

    /// Grows both networks further on the regular rows and flags again, until flags and scale settle.
    pub fn refit(&mut self, sample: &mut Sample, rng: &mut Generator) -> Result<()> {
        for _ in 0..MAX_REFITS {
            let (before, scale_before) = (sample.regular.len(), sample.high_log_scale());
            self.centre.noise = sample.regular_noise(&DOFS);
            self.log_scale.noise = Noise::student(self.centre.noise.dof, 0.0);
            for (part, learner) in
                [(Part::Centre, &mut self.centre), (Part::LogScale, &mut self.log_scale)]
            {
                let growth = Growth { price: PRICE, most_params: most_params(sample, part) };
                let problem = sample.problem(part, &sample.regular);
                *learner = learner.clone().grown(&problem, growth, rng)?;
                sample.adopt(part, &learner.network)?;
            }
            sample.flag()?;
            if 100 * sample.regular.len().abs_diff(before) <= sample.rows()
                && (sample.high_log_scale() - scale_before).abs() < 0.7
            {
                break;
            }
        }
        Ok(())
    }
}

/// Student's t with a uniform density of outliers over the residuals, but for the farthest.
fn mixture(sample: &Sample, level: f64) -> Noise {
    let [low, high] = range(&sample.residuals().collect::<Vec<_>>());
    let reach = 50.0 * libm::exp(level);
    let width = (high.min(reach) - low.max(-reach)).max(reach / 4.0);
    Noise { outliers: Some((0.2, width)), ..Noise::student(MIXTURE_DOF, level) }
}

/// Cauchy's loss holds on to the regular rows even where most rows are outliers, but can give up
/// on a step or a peak. A convex loss has the opposite faults. A mixture holds on best of all,
/// if the inputs are few. So a network grows under each, and the likeliest goes on.
fn robust_centre(sample: &Sample, price: f64, rng: &mut Generator) -> Result<Learner> {
    let problem = sample.problem(Part::Centre, &sample.regular);
    let growth = Growth { price, most_params: most_params(sample, Part::Centre) };
    let typical = quantile(&sorted(sample.residuals().map(f64::abs)), 0.5);
    let level = libm::log(typical).max(-3.0);
    let cauchy = Noise { least_level: LEAST_LEVEL, ..Noise::student(1.0, level) };
    let mut starts = vec![cauchy, Noise { convex: true, ..cauchy }];
    if sample.inputs() <= FEW_INPUTS {
        starts.push(Noise { least_level: LEAST_LEVEL, ..mixture(sample, level) });
    }
    let seeds: [u64; 3] = rng.random();
    let rivals = sample.runtime.map(2e3 * sample.rows() as f64, starts.len(), |index| {
        let noise = starts[index];
        let start = Learner::new(0.0, noise, sample.table.columns);
        let mut rival =
            start.grown(&problem, growth, &mut Generator::seed_from_u64(seeds[index]))?;
        if index > 0 {
            rival.noise = Noise { level: rival.noise.level, ..cauchy };
            rival.train(&problem, STEPS)?;
        }
        // Cauchy's tails would give credit for running through a mere cloud of outliers.
        let level = rival.noise.level;
        let outliers = Some((0.2, 30.0 * libm::exp(level)));
        let judge = Noise { outliers, ..Noise::student(DOFS[DOFS.len() - 1], level + 0.3) };
        let outputs = rival.network.outputs(&problem.table, problem.runtime)?;
        let totals = problem.likelihood.totals(&judge, &outputs);
        // The mixture gives up on hard stretches, so it is preferred only among many outliers.
        let beset = totals.regular < 0.7 * sample.rows() as f64;
        let handicap = HANDICAP * [0.0, 1.0, if beset { -1.0 } else { 2.0 }][index];
        Ok((totals.loss + price * rival.size() + handicap, rival))
    })?;
    Ok(rivals.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).expect("two rivals").1)
}
