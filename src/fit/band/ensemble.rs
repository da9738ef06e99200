//! Cross-fitting, for networks that are large beside their rows. Each member of an ensemble
//! leaves out one fold, so every row gets its centre and scale from members that never saw it.

use rand::{RngExt, SeedableRng};

use super::fitted::{Networks, mean, show_disagreement};
use super::likelihood::{Noise, Part};
use super::pilot::{Pilot, max_params};
use super::sample::Sample;
use super::train::{Trainer, TrainingSet};
use super::tuning::*;
use crate::Result;
use crate::data::{quantile, sorted};
use crate::linalg::padded;
use crate::model::Network;
use crate::model::kernel::Generator;
use crate::simd::Buffer;

/// The members, and for each partition the output at each row of the member that left it out.
struct Ensemble {
    members: Vec<Network>,
    unseen: Vec<Buffer>,
}

/// Leaves in `sample` the centres and scales that new rows like its own would get.
pub fn cross_fit(sample: &mut Sample, pilot: &Pilot, rng: &mut Generator) -> Result<Networks> {
    let (columns, mut hidden) = (sample.table.count, pilot.centre.network.mlp.hidden);
    let mut dofs = &DOFS[..];
    let few_inputs = sample.inputs() <= FEW_INPUTS;
    let from_pilot = few_inputs && hidden >= INTRICATE;
    // An ensemble bears larger networks than the pilot, above all if that met its limit.
    let at_limit = pilot.centre.network.params.len() * 3 / 2 > max_params(sample, Part::Centre);
    hidden += if at_limit { hidden } else { hidden.min(2) };
    if !few_inputs && INTERPOLATING * pilot.centre.effective() > sample.rows() as f64 {
        dofs = &DOFS[DOFS.len() - 1..];
        let level = sample.mean_log_scale();
        sample.log_scale.fill(level);
    }
    let mut fit_centres = |sample: &mut Sample| {
        let noise = sample.regular_noise(dofs);
        Ensemble::fit(sample, Part::Centre, hidden, rng, |training, rng| {
            if from_pilot {
                let mut member = Trainer { noise, ..pilot.centre.clone() };
                member.train(training, FEW_STEPS)?;
                return Ok(member);
            }
            let wide = Noise { level: noise.level + 1.0, ..noise };
            Trainer::new(0.0, wide, columns).grown_to(training, hidden, rng)
        })
    };
    let mut centres = fit_centres(sample)?;
    let trusted = sample.regular.clone();
    sample.flag()?;
    let exposed = trusted.iter().filter(|row| sample.regular.binary_search(row).is_err()).count();
    if exposed as f64 > SETTLING.tolerance * sample.rows() as f64 {
        // The pilot had hidden some outliers, and the members have learned from them.
        centres = fit_centres(sample)?;
        sample.flag()?;
    }
    sample.runtime.report(0.9);

    let (first, second) = (&centres.unseen[0], &centres.unseen[1]);
    let distances = sorted((0..sample.rows()).map(|row| (first[row] - second[row]).abs()));
    let disagreement = quantile(&distances, 0.5).max(1e-12);
    show_disagreement(&mut sample.table, &centres.unseen, disagreement);
    sample.scale_columns = columns;
    let noise = Noise::student(sample.regular_noise(&DOFS).student.dof, 0.0);
    let (level, hidden) = (sample.mean_log_scale(), pilot.log_scale.network.mlp.hidden);
    let log_scales = Ensemble::fit(sample, Part::LogScale, hidden, rng, |training, rng| {
        Trainer::new(level, noise, columns).grown_to(training, hidden, rng)
    })?;
    Ok(Networks { centre: centres.members, log_scale: log_scales.members, disagreement })
}

/// The rows are in random order, so any fixed partitions are random ones.
fn fold(partition: usize, row: usize) -> usize {
    (row + partition * (row / FOLDS)) % FOLDS
}

impl Ensemble {
    /// Trains each member by `train`, and sets that `part` of the sample from the unseen rows.
    fn fit(
        sample: &mut Sample,
        part: Part,
        hidden: usize,
        rng: &mut Generator,
        train: impl Fn(&TrainingSet, &mut Generator) -> Result<Trainer> + Sync,
    ) -> Result<Self> {
        let partitions = if part == Part::Centre { CENTRE_PARTITIONS } else { SCALE_PARTITIONS };
        let (rows, seed) = (sample.rows(), rng.random::<u64>());
        let nanos = 2e3 * (rows * (hidden + 1)) as f64;
        let trained = sample.runtime.map(nanos, partitions * FOLDS, |member| {
            let mut kept = sample.regular.clone();
            kept.retain(|&row| fold(member / FOLDS, row) != member % FOLDS);
            let mut rng = Generator::seed_from_u64(seed.wrapping_add(member as u64));
            let network = train(&sample.training(part, &kept), &mut rng)?.network;
            Ok((network.outputs(&sample.table, sample.runtime)?, network))
        })?;
        let (outputs, members): (Vec<Buffer>, _) = trained.into_iter().unzip();
        let unseen: Vec<Buffer> = (outputs.chunks(FOLDS).enumerate())
            .map(|(partition, outputs)| {
                padded((0..rows).map(|row| outputs[fold(partition, row)][row]))
            })
            .collect();
        sample.set(part, mean(&unseen));
        Ok(Self { members, unseen })
    }
}
