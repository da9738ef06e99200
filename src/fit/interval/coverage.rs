//! Fitting a band with a stated coverage: a robust pilot, fences, a refit, and calibration.

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Generator;

use super::band::{CoverageBand, conformal_limits, show_centre, to_scales, within};
use super::fences::fences;
use super::gaps::readmit;
use super::grow::{affordable_rows, larger};
use super::knob;
use super::likelihood::{LOG_SCALES, Likelihood, Noise, Part};
use super::network::Network;
use super::table::{Table, padded};
use super::train::{Learner, Problem};
use super::units::{Inputs, Rows, SAMPLE, Unit, quantile, sorted};
use crate::simd::Buffer;
use crate::{Result, Runtime, ensure};

/// The rows of the pilot. Each later stage has eight times as many, up to `MAX_SAMPLE`.
const PILOT_ROWS: usize = 2048;
const MAX_SAMPLE: usize = 131_072;
const FOLDS: usize = 5;
const REPEATS: usize = 2;
/// The degrees of freedom that the regular noise may have.
const DOFS: [f64; 4] = [2.5, 4.0, 8.0, 30.0];

impl CoverageBand {
    pub fn fit(x: Rows, y: &[f64], coverage: f64, seed: u64, runtime: &Runtime) -> Result<Self> {
        super::check_training_data(x, y)?;
        ensure!(0.0 < coverage && coverage < 1.0, "coverage must be above 0 and below 1");
        let mut rng = Generator::seed_from_u64(seed);
        let mut order: Vec<usize> = (0..y.len()).collect();
        let (order, _) = order.partial_shuffle(
            &mut rng,
            MAX_SAMPLE.max((20.0 / (1.0 - coverage)) as usize).min(y.len()),
        );
        let inputs = Inputs::of(x, order, true, runtime)?;
        let responses = sorted(order.iter().take(SAMPLE).map(|&row| y[row]));
        let unit = Unit::of_response(&responses);
        let blur = Blur::new(&responses, unit, rng.random());
        let sample = |count: usize| {
            let rows = order[..count].iter().copied();
            let y = rows.clone().map(|row| unit.standard(y[row]) + blur.at(row)).collect();
            Sample::new(inputs.table(x, rows, 1), y, runtime)
        };

        let mut stage = sample(PILOT_ROWS.min(y.len()));
        let (mut centre, mut log_scale) = stage.pilot(&mut rng)?;
        loop {
            runtime.report(0.3 + 0.3 * stage.y.len() as f64 / order.len() as f64);
            (centre, log_scale) = stage.refit(centre, log_scale, &mut rng)?;
            let (rows, params) = (stage.y.len(), centre.network.params.len());
            let more = (8 * rows).min(order.len()).min(affordable_rows(params));
            if more <= rows || (rows > PILOT_ROWS && rows as f64 > 1000.0 * centre.effective()) {
                break;
            }
            stage = sample(more);
            stage.adopt(Part::Centre, &centre.network)?;
            stage.adopt(Part::LogScale, &log_scale.network)?;
            stage.flag()?;
        }

        // Each determined parameter, and each column that might have been chosen, makes the
        // residuals of the training rows smaller than those of new rows.
        let spent =
            centre.effective() + log_scale.effective() + knob("COL", 0.5) * inputs.count() as f64;
        let optimism = spent / y.len() as f64;
        let products = y.len() * centre.network.params.len().pow(2);
        let cross = stage.y.len() == y.len()
            && optimism > if products < 100_000_000 { knob("CROSS", 0.03) } else { 0.08 };
        let (centre, log_scale) = if cross {
            stage.cross_fit(&centre, &log_scale, &mut rng)?
        } else {
            if stage.y.len() < order.len() {
                stage = sample(order.len());
                stage.adopt(Part::Centre, &centre.network)?;
                stage.adopt(Part::LogScale, &log_scale.network)?;
            }
            (vec![centre.network], vec![log_scale.network])
        };
        let log_scale_range = stage.log_scale_range;
        let inflation = if cross { 1.0 } else { 1.0 / (1.0 - optimism.min(0.5)) };
        let [low, high] = stage.flag()?.map(|fence| fence * inflation);
        let scales = stage.scales();
        let residual =
            |&at: &usize| inflation * (unit.standard(y[order[at]]) - stage.centre[at]) / scales[at];
        let limits = conformal_limits(&sorted(stage.regular.iter().map(residual)), coverage);
        let fences = limits.map_or([low, high], |band| [low.min(band[0]), high.max(band[1])]);
        let regular_rows = stage.regular.len();
        Ok(Self { inputs, unit, centre, log_scale, log_scale_range, fences, limits, regular_rows })
    }
}

/// Noise that spreads rounded responses over their step, so that ties do not look like a perfect
/// fit, nor the next value like an outlier.
struct Blur {
    width: f64,
    seed: u64,
}

impl Blur {
    fn new(responses: &[f64], unit: Unit, seed: u64) -> Self {
        let repeats = || responses.chunk_by(|a, b| a == b).filter(|run| run.len() > 1);
        let values: Vec<f64> = repeats().map(|run| unit.standard(run[0])).collect();
        let tied: usize = repeats().map(<[f64]>::len).sum();
        let steps = sorted(values.windows(2).map(|pair| pair[1] - pair[0]));
        let rounded = 4 * tied > 3 * responses.len() && !steps.is_empty();
        Self { width: if rounded { steps[(steps.len() - 1) / 2] } else { 0.0 }, seed }
    }

    fn at(&self, row: usize) -> f64 {
        if self.width == 0.0 {
            return 0.0;
        }
        let mut rng = rand_xoshiro::SplitMix64::seed_from_u64(self.seed.wrapping_add(row as u64));
        self.width * (rng.random::<f64>() - 0.5)
    }
}

/// Rows in random order, with what is known about each so far.
struct Sample<'a> {
    table: Table,
    y: Vec<f64>,
    centre: Buffer,
    log_scale: Buffer,
    log_scale_range: [f64; 2],
    regular: Vec<usize>,
    runtime: &'a Runtime<'a>,
}

impl<'a> Sample<'a> {
    fn new(table: Table, y: Vec<f64>, runtime: &'a Runtime<'a>) -> Self {
        let (centre, log_scale) = (Buffer::zeros(table.padded), Buffer::zeros(table.padded));
        Self {
            regular: (0..y.len()).collect(),
            table,
            y,
            centre,
            log_scale,
            log_scale_range: [0.0; 2],
            runtime,
        }
    }

    fn problem(&self, part: Part, rows: &[usize]) -> Problem<'a> {
        let mut table = self.table.subset(rows);
        // The centre may not see itself, and with one input it tells the scale nothing new.
        if part == Part::Centre || table.columns <= 2 {
            table.columns -= 1;
        }
        let fixed = if part == Part::Centre { &self.log_scale } else { &self.centre };
        Problem {
            table,
            likelihood: Likelihood::new(part, &self.y, fixed, rows),
            runtime: self.runtime,
        }
    }

    fn set(&mut self, part: Part, outputs: Buffer) {
        match part {
            Part::Centre => {
                show_centre(&mut self.table, &outputs);
                self.centre = outputs;
            }
            Part::LogScale => {
                // A scale too small for one stray row would make an outlier of it.
                let values = sorted(self.regular.iter().take(SAMPLE).map(|&row| outputs[row]));
                let [low, high] = [0.01, 1.0]
                    .map(|share| quantile(&values, share).clamp(LOG_SCALES[0], LOG_SCALES[1]));
                (self.log_scale, self.log_scale_range) = (outputs, [low, high]);
                self.log_scale.iter_mut().for_each(|value| *value = value.clamp(low, high));
            }
        }
    }

    fn adopt(&mut self, part: Part, network: &Network) -> Result<()> {
        self.set(part, network.outputs(&self.table, self.runtime)?);
        Ok(())
    }

    fn scales(&self) -> Buffer {
        let mut scales = padded(self.log_scale.iter().copied());
        to_scales(&mut scales, LOG_SCALES);
        scales
    }

    fn residuals(&self) -> impl Iterator<Item = f64> {
        self.y.iter().zip(self.centre.iter()).map(|(y, centre)| y - centre)
    }

    /// Decides which rows are regular, and returns the fences.
    fn flag(&mut self) -> Result<[f64; 2]> {
        let scales = self.scales();
        let values: Vec<f64> =
            self.residuals().zip(scales.iter()).map(|(r, scale)| r / scale).collect();
        let fences = fences(&sorted(values.iter().copied()));
        let mut regular: Vec<bool> = values.iter().map(|&value| within(fences, value)).collect();
        readmit(&self.table, self.table.columns - 1, &mut regular, self.runtime)?;
        self.regular = (0..regular.len()).filter(|&row| regular[row]).collect();
        if knob("DEBUG", 0.0) > 0.0 {
            eprintln!("fences {fences:?} regular {}", self.regular.len());
        }
        Ok(fences)
    }

    /// The logarithm of the median distance from the centre.
    fn typical_log_distance(&self) -> f64 {
        libm::log(quantile(&sorted(self.residuals().map(f64::abs)), 0.5)).max(LOG_SCALES[0])
    }

    /// A first centre and scale, which outliers cannot capture, and first flags.
    fn pilot(&mut self, rng: &mut Generator) -> Result<(Learner, Learner)> {
        let columns = self.table.columns;
        let price = knob("PPRICE", 0.4) * libm::log(self.y.len() as f64).max(2.5);
        let problem = self.problem(Part::Centre, &self.regular);
        // Cauchy's loss holds on to the regular rows even where most rows are outliers, but can
        // give up on a step or a peak. A convex loss has the opposite faults. So both grow.
        let seeds: [u64; 2] = rng.random();
        let level = self.typical_log_distance().max(-3.0);
        let mut lines = self.runtime.map(1e4 * self.y.len() as f64, 2, |line| {
            let noise = Noise { convex: line == 1, ..Noise::student(1.0, level) };
            let mut rng = Generator::seed_from_u64(seeds[line]);
            let mut best =
                Learner::new(0.0, noise, columns).grown(&problem, price, knob("HMAX", 99.0) as usize, &mut rng)?;
            if noise.convex {
                best.learner.noise.convex = false;
                best = best.learner.rated(&problem, price)?;
                best.rating += knob("MARGIN", 8.0);
            }
            Ok(best)
        })?;
        lines.sort_by(|a, b| a.rating.total_cmp(&b.rating));
        let mut centre = lines.swap_remove(0).learner;
        self.adopt(Part::Centre, &centre.network)?;

        let level = centre.noise.level;
        let residuals = sorted(self.residuals());
        let reach = 50.0 * libm::exp(level);
        let width =
            (residuals[residuals.len() - 1].min(reach) - residuals[0].max(-reach)).max(reach / 4.0);
        let mixture =
            Noise { outliers: Some((0.2, width)), ..Noise::student(knob("MIXDOF", 6.0), 0.0) };
        let problem = self.problem(Part::LogScale, &self.regular);
        let log_scale =
            Learner::new(level, mixture, columns).grown(&problem, price, 6, rng)?.learner;
        self.adopt(Part::LogScale, &log_scale.network)?;
        centre.noise = log_scale.noise;
        centre.train(&self.problem(Part::Centre, &self.regular), 8)?;
        self.adopt(Part::Centre, &centre.network)?;
        self.flag()?;
        Ok((centre, log_scale))
    }

    /// The noise, among those without outliers, that fits the regular rows best.
    fn regular_noise(&self) -> Noise {
        let likelihood = Likelihood::new(Part::Centre, &self.y, &self.log_scale, &self.regular);
        let centre = padded(self.regular.iter().map(|&row| self.centre[row]));
        let mut level = 0.0;
        let fitted = DOFS.map(|dof| {
            let mut noise = Noise::student(dof, level);
            for _ in 0..3 {
                let totals = likelihood.totals(&noise, &centre);
                likelihood.refit(&mut noise, totals, 0.0);
            }
            level = noise.level;
            (likelihood.totals(&noise, &centre).loss, noise)
        });
        fitted.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).expect("some degrees of freedom").1
    }

    /// Grows both networks further on the regular rows alone, and flags again.
    fn refit(
        &mut self,
        mut centre: Learner,
        mut log_scale: Learner,
        rng: &mut Generator,
    ) -> Result<(Learner, Learner)> {
        for _ in 0..3 {
            let before = self.regular.len();
            centre.noise = self.regular_noise();
            centre = centre
                .grown(
                    &self.problem(Part::Centre, &self.regular),
                    knob("PRICE", 1.5),
                    knob("HMAX", 99.0) as usize,
                    rng,
                )?
                .learner;
            self.adopt(Part::Centre, &centre.network)?;
            log_scale.noise = Noise::student(centre.noise.dof.min(knob("SDOF", 30.0)), 0.0);
            log_scale = log_scale
                .grown(&self.problem(Part::LogScale, &self.regular), knob("PRICE", 1.5), 9, rng)?
                .learner;
            self.adopt(Part::LogScale, &log_scale.network)?;
            self.flag()?;
            if self.regular.len().abs_diff(before) * 100 <= self.y.len() {
                break;
            }
        }
        Ok((centre, log_scale))
    }

    /// Replaces each network by an ensemble, whose members start afresh and each leave out one
    /// fold. Every row then gets its centre and scale from members that never saw it.
    fn cross_fit(
        &mut self,
        centre: &Learner,
        log_scale: &Learner,
        rng: &mut Generator,
    ) -> Result<(Vec<Network>, Vec<Network>)> {
        let mut hidden = centre.network.hidden;
        for _ in 0..knob("EXTRA", 0.0) as usize {
            hidden = larger(hidden).unwrap_or(hidden);
        }
        if knob("H", 0.0) > 0.0 { hidden = knob("H", 0.0) as usize; }
        let mean = self.log_scale[..self.y.len()].iter().sum::<f64>() / self.y.len() as f64;
        self.log_scale.iter_mut().for_each(|value| *value = mean + knob("SHR", 1.0) * (*value - mean));
        let mut rounds = 0;
        loop {
            rounds += 1;
            let mut noise = self.regular_noise(); noise.dof = noise.dof.max(knob("MDOF", 0.0));
            let centres = self.ensemble(
                Part::Centre,
                0.0,
                noise,
                hidden,
                (self.table.columns <= knob("WARMD", 3.0) as usize
                    && hidden >= knob("WARMH", 9.0) as usize)
                    .then_some(centre),
                rng,
            )?;
            self.runtime.report(0.9);
            let before = self.regular.clone();
            self.flag()?;
            let dropped =
                before.iter().filter(|row| self.regular.binary_search(row).is_err()).count();
            if dropped * 100 > self.y.len() && rounds < 2 {
                continue;
            }
            let noise = Noise::student(self.regular_noise().dof.min(knob("SDOF", 30.0)), 0.0);
            let level = self.log_scale[..self.y.len()].iter().sum::<f64>() / self.y.len() as f64;
            let log_scales =
                self.ensemble(Part::LogScale, level, noise, log_scale.network.hidden, None, rng)?;
            return Ok((centres, log_scales));
        }
    }

    fn ensemble(
        &mut self,
        part: Part,
        constant: f64,
        noise: Noise,
        hidden: usize,
        warm: Option<&Learner>,
        rng: &mut Generator,
    ) -> Result<Vec<Network>> {
        let rows = self.y.len();
        // The rows are in random order, so their digits in base `FOLDS` are random partitions.
        let held_out = |member: usize, row: usize| {
            (row + member / FOLDS * (row / FOLDS)) % FOLDS == member % FOLDS
        };
        let repeats = knob("REPEATS", REPEATS as f64) as usize;
        let seed: u64 = rng.random();
        let nanos = 2e3 * (rows * (hidden + 1)) as f64;
        let members = self.runtime.map(nanos, FOLDS * repeats, |member| {
            let kept: Vec<usize> =
                self.regular.iter().copied().filter(|&row| !held_out(member, row)).collect();
            let mut rng = Generator::seed_from_u64(seed.wrapping_add(member as u64));
            let mut start = Learner::new(constant, noise, self.table.columns);
            if part == Part::Centre {
                start.noise.level += 1.0;
            }
            let network = if let Some(warm) = warm {
                let mut start = Learner { noise, ..warm.clone() };
                start.train(&self.problem(part, &kept), 8)?;
                start.network
            } else {
                start.grown_to(&self.problem(part, &kept), hidden, &mut rng)?.network
            };
            let outputs = network.outputs(&self.table, self.runtime)?;
            Ok((network, outputs))
        })?;
        let unseen = |row| {
            let outputs = members.iter().enumerate().filter(|(member, _)| held_out(*member, row));
            outputs.map(|(_, (_, outputs))| outputs[row]).sum::<f64>() / repeats as f64
        };
        self.set(part, padded((0..rows).map(unseen)));
        Ok(members.into_iter().map(|member| member.0).collect())
    }
}
