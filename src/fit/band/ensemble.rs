//! The final centre and scale: networks, and trees on top. Each member leaves out one fold, so every
//! row gets its values from members that never saw it. Networks that are small beside their rows
//! need no such care, and the pilot's serve.

use rand::{RngExt, SeedableRng};

use super::boosted::Booster;
use super::likelihood::{Noise, Part};
use super::networks::{Networks, mean, show_disagreement};
use super::pilot::Pilot;
use super::sample::Sample;
use super::tails::spare_tails;
use super::train::{Trainer, TrainingSet};
use super::tuning::*;
use crate::Result;
use crate::data::{Affine, quantile, sorted};
use crate::linalg::{add_scaled, padded};
use crate::model::Network;
use crate::model::kernel::Generator;
use crate::model::trees::Forest;
use crate::simd::Buffer;
use crate::solve::{Boosting, Folds};

/// The members, and for each partition the output at each row of the member that left it out.
struct Ensemble {
    members: Vec<Network>,
    unseen: Vec<Buffer>,
    /// What the mean of all gains on the mean of those, in squared error. Empty if they are one.
    variances: Vec<f64>,
}

/// How the networks are made from the pilot's.
#[derive(Clone, Copy)]
pub struct Plan {
    /// They train on this many first rows.
    rows: usize,
    /// The partitions into folds, of the centre and of the scale. With none, the pilot's serve.
    partitions: [usize; 2],
}

impl Plan {
    /// For a `pilot` that trained on so many `rows`. With it comes the share by which the residuals
    /// of the training rows will be smaller than those of new rows.
    pub fn of(sample: &Sample, pilot: &Pilot, rows: usize) -> (Self, f64) {
        // Each determined parameter counts, and each input that might have been chosen.
        let choices = sample.inputs().min(MAX_SLOPES) as f64;
        let optimism = (pilot.centre.effective() + pilot.log_scale.effective() + choices)
            / sample.effective_rows();
        let Network { mlp, inputs, params, .. } = &pilot.centre.network;
        let member = params.len() + mlp.hidden.min(MORE_NODES) * (inputs.len() + 2);
        let cost = usize::from(products(member, rows) > COSTLY_SHARE * sample.budget(Part::Centre));
        if sample.population.table.groups.is_some()
            || optimism > CORRECTABLE_OPTIMISM[cost.max(usize::from(sample.inputs() > FEW_INPUTS))]
        {
            (Self { rows, partitions: PARTITIONS[cost] }, 0.0)
        } else {
            (Self { rows, partitions: [0; 2] }, optimism)
        }
    }
}

/// The networks, the forests of the centre and of the log-scale, and the factor by which the errors
/// of all members together are smaller than those of the few that left out a row. Leaves in `sample` the
/// centres and scales that new rows like its own would get.
pub fn cross_fit(
    sample: &mut Sample,
    pilot: &Pilot,
    plan: Plan,
    booster: &Booster,
    rng: &mut Generator,
) -> Result<(Networks, [Forest; 2], f64)> {
    let mut dofs = &DOFS[..];
    if sample.inputs() > FEW_INPUTS
        && INTERPOLATING * pilot.centre.effective() > sample.effective_rows()
    {
        dofs = &DOFS[DOFS.len() - 1..];
        let level = sample.mean_log_scale();
        sample.log_scale.fill(level);
    }
    let mut fit_centre = |sample: &mut Sample| -> Result<_> {
        let mut centres = Ensemble::of_centres(sample, pilot, plan, dofs, rng)?;
        let mut centre = mean(&centres.unseen);
        sample.set(Part::Centre, centre.clone());
        centres.variances.resize(sample.rows(), 0.0);
        let (mut forest, noise) = (Forest::default(), sample.regular_noise(dofs));
        if sample.inputs() > FEW_INPUTS && sample.rows() <= FEW_ROWS {
            (forest, centre) = centres.blend(sample, booster, noise, rng)?;
        }
        let (mut rest, variances) =
            booster.refine(sample, Part::Centre, noise, &mut centre, detailed_trees, rng)?;
        forest.0.append(&mut rest.0);
        sample.set(Part::Centre, centre);
        add_scaled(&mut centres.variances, 1.0, &variances);
        let before = sample.mask();
        let dips = sample.flag()?;
        spare_tails(sample, dips, booster, rng)?;
        let changes =
            sample.mask().iter().zip(before).filter(|(now, before)| *now != before).count();
        Ok((centres, forest, changes))
    };
    let (mut centres, mut centre_forest, changes) = fit_centre(sample)?;
    if changes as f64 > CHANGED_SHARE * sample.rows() as f64 {
        // The members have learned from outliers that the pilot hid, or missed rows that it wronged.
        (centres, centre_forest, _) = fit_centre(sample)?;
    }
    sample.runtime.report(0.8);

    let mut disagreement = 1.0;
    if let [first, second, ..] = &centres.unseen[..] {
        let distances = sorted((0..sample.rows()).map(|row| (first[row] - second[row]).abs()));
        disagreement = quantile(&distances, 0.5).max(1e-12);
        show_disagreement(&mut sample.table, &centres.unseen, disagreement);
        sample.scale_columns = sample.table.count;
    }
    let noise = Noise::student(sample.regular_noise(&DOFS).student.dof, 0.0);
    let (level, hidden) = (sample.mean_log_scale(), pilot.log_scale.network.mlp.hidden);
    let columns = sample.table.count;
    let log_scales = Ensemble::fit(
        sample,
        Part::LogScale,
        plan.rows,
        plan.partitions[1],
        hidden,
        rng,
        |training, rng| {
            if plan.partitions[1] > 0 {
                return Trainer::new(level, noise, columns).grown_to(training, hidden, rng);
            }
            let mut member = Trainer { noise, ..pilot.log_scale.clone() };
            member.train(training, if centre_forest.0.is_empty() { 0 } else { FEW_STEPS })?;
            Ok(member)
        },
    )?;
    sample.set(Part::LogScale, mean(&log_scales.unseen));
    let mut log_scale = sample.log_scale.clone();
    let network_range = sample.log_scale_range;
    let (scale_forest, _) =
        booster.refine(sample, Part::LogScale, noise, &mut log_scale, coarse_trees, rng)?;
    sample.set(Part::LogScale, log_scale);
    let networks = Networks {
        centre: centres.members,
        log_scale: log_scales.members,
        disagreement,
        log_scale_range: network_range,
    };
    let (errors, scales) = (sample.errors(), sample.scales());
    let capped = |square: &dyn Fn(usize) -> f64| {
        sample.regular.iter().map(|&row| square(row).min(9.0)).sum::<f64>()
    };
    let gained = capped(&|row| centres.variances[row] / scales[row].powi(2))
        / capped(&|row| errors[row].powi(2));
    Ok((networks, [centre_forest, scale_forest], (1.0 - gained).sqrt().max(LEAST_SHRINKAGE)))
}

impl Ensemble {
    fn of_centres(
        sample: &Sample,
        pilot: &Pilot,
        plan: Plan,
        dofs: &[f64],
        rng: &mut Generator,
    ) -> Result<Self> {
        if plan.partitions[0] == 0 {
            let network = pilot.centre.network.clone();
            return Ok(Self {
                variances: Vec::new(),
                unseen: vec![network.outputs(&sample.table, sample.runtime)?],
                members: vec![network],
            });
        }
        let (columns, mut hidden) = (sample.table.count, pilot.centre.network.mlp.hidden);
        let from_pilot = sample.inputs() <= FEW_INPUTS && hidden >= INTRICATE;
        // An ensemble bears larger networks than the pilot.
        hidden += hidden.min(MORE_NODES);
        let noise = sample.regular_noise(dofs);
        Self::fit(
            sample,
            Part::Centre,
            plan.rows,
            plan.partitions[0],
            hidden,
            rng,
            |training, rng| {
                if from_pilot {
                    let mut member = Trainer { noise, ..pilot.centre.clone() };
                    member.train(training, FEW_STEPS)?;
                    return Ok(member);
                }
                let wide = Noise { level: noise.level + 1.0, ..noise };
                Trainer::new(0.0, wide, columns).grown_to(training, hidden, rng)
            },
        )
    }

    /// Networks and trees err in different ways, so among few rows a mix of the two beats either. This
    /// grows trees from nothing, and scales both to their best shares. Returns those trees and the mix.
    fn blend(
        &mut self,
        sample: &mut Sample,
        booster: &Booster,
        noise: Noise,
        rng: &mut Generator,
    ) -> Result<(Forest, Buffer)> {
        let networks = mean(&self.unseen);
        let level = quantile(&sorted(networks[..sample.rows()].iter().copied()), 0.5);
        let mut trees = padded((0..sample.rows()).map(|_| level));
        sample.centre.fill(level);
        let brisk = |rows, count| {
            let usual = detailed_trees(rows, count);
            Boosting { rate: BLEND_PACE * usual.rate, max_trees: BLEND_TREES, ..usual }
        };
        let (mut forest, variances) =
            booster.refine(sample, Part::Centre, noise, &mut trees, brisk, rng)?;
        let likelihood = sample.likelihood(
            Part::Centre,
            &sample.regular_worth(),
            &Vec::from_iter(0..sample.rows()),
        );
        let mix =
            |share: f64| padded(networks.iter().zip(&*trees).map(|(a, b)| a + share * (b - a)));
        let losses = TREE_SHARES.map(|share| {
            (share, likelihood.totals(&noise, &mix(share)).loss + PRICE * f64::from(share > 0.0))
        });
        let (share, _) =
            losses.into_iter().min_by(|a, b| a.1.total_cmp(&b.1)).expect("some shares");
        let change = Affine { gain: 1.0 - share, shift: share * level };
        self.members.iter_mut().for_each(|member| member.rescale(change));
        self.unseen
            .iter_mut()
            .flat_map(|outputs| outputs.iter_mut())
            .for_each(|output| *output = change.of(*output));
        self.variances.iter_mut().for_each(|variance| *variance *= change.gain.powi(2));
        add_scaled(&mut self.variances, share * share, &variances);
        forest.scale(share);
        sample.set(Part::Centre, mean(&self.unseen));
        Ok((if share > 0.0 { forest } else { Forest::default() }, mix(share)))
    }

    /// Trains each member by `train`, on the regular ones among the first `rows`.
    fn fit(
        sample: &Sample,
        part: Part,
        rows: usize,
        partitions: usize,
        hidden: usize,
        rng: &mut Generator,
        train: impl Fn(&TrainingSet, &mut Generator) -> Result<Trainer> + Sync,
    ) -> Result<Self> {
        let (seed, folds) = (rng.random::<u64>(), if partitions == 0 { 1 } else { FOLDS });
        let nanos = 2e3 * (rows * (hidden + 1)) as f64;
        let trained = sample.runtime.map(nanos, (partitions * folds).max(1), |member| {
            let mut kept = sample.regular.clone();
            kept.retain(|&row| {
                row < rows
                    && (folds == 1 || sample.fold(member / folds, folds, row) != member % folds)
            });
            let mut rng = Generator::seed_from_u64(seed.wrapping_add(member as u64));
            let network = train(&sample.training(part, &kept), &mut rng)?.network;
            Ok((network.outputs(&sample.table, sample.runtime)?, network))
        })?;
        let (outputs, members): (Vec<Buffer>, _) = trained.into_iter().unzip();
        let unseen = outputs.chunks(folds).enumerate().map(|(partition, outputs)| {
            padded((0..sample.rows()).map(|row| outputs[sample.fold(partition, folds, row)][row]))
        });
        let of_row = (0..sample.rows()).map(|row| sample.fold(0, folds, row) as u8).collect();
        let mut variances =
            Folds { of_row, count: folds }.variances(|fold, row| outputs[fold][row]);
        variances.iter_mut().for_each(|variance| *variance /= partitions as f64);
        Ok(Self { unseen: unseen.collect(), members, variances })
    }
}
