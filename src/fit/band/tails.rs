//! A second look at a band's outliers. Dirt takes no notice of the features, so rows that those
//! foretell, and that are no farther out than the responses spread anyway, are a tail or a misfit.
//! This needs the final centre: beside a rougher one, outliers look like that too.

use super::boosted::Booster;
use super::sample::Sample;
use super::tuning::*;
use crate::Result;
use crate::data::{SAMPLE, central_range, median_magnitude, picked, quantile, sorted};
use crate::model::kernel::Generator;
use crate::noise::outliers::{decays, is_held, ordinary_reach, spare_regime};
use crate::simd::sort::argsort;

/// Takes back such rows, a side at a time. They were flagged beyond these `dips`.
pub fn spare_tails(
    sample: &mut Sample,
    dips: [f64; 2],
    booster: &Booster,
    rng: &mut Generator,
) -> Result<()> {
    let (mask, errors, scales) = (sample.mask(), sample.errors(), sample.scales());
    let residuals = Vec::from_iter(sample.residuals());
    let usual = sorted(sample.regular.iter().take(SAMPLE).map(|&row| sample.y[row]));
    let spread =
        (2.0 * central_range(&usual)).max((quantile(&usual, 0.99) - quantile(&usual, 0.01)) / 3.0);
    let before = sample.tails;
    sample.is_foreseen = false;
    for input in 0..if sample.inputs() <= FEW_INPUTS { sample.inputs() } else { 0 } {
        let mut order = Vec::new();
        argsort(sample.table.column(input), &mut order, sample.runtime)?;
        let order = Vec::from_iter(order.into_iter().map(|row| row as usize));
        let is_flagged = |&row: &usize| {
            mask[row] == 0.0 && !is_held(&sample.set_points, sample.y[row], errors[row])
        };
        let mut marks = Vec::from_iter(order.iter().map(is_flagged));
        // A scale that has shrunk onto one of two modes makes the other look far.
        let least = libm::exp(sample.mean_log_scale());
        spare_regime(
            &Vec::from_iter(order.iter().map(|&row| residuals[row] / scales[row].max(least))),
            &mut marks,
        );
        for (&row, _) in order.iter().zip(marks).filter(|(row, mark)| !mark && is_flagged(row)) {
            let reach = &mut sample.tails[usize::from(errors[row] > 0.0)];
            *reach = reach.max(REGIME_ROOM * residuals[row].abs());
        }
    }
    for (side, dip) in dips.into_iter().enumerate() {
        let is_flagged = |row: usize| {
            mask[row] == 0.0
                && usize::from(errors[row] > 0.0) == side
                && !is_held(&sample.set_points, sample.y[row], errors[row])
        };
        let flagged = Vec::from_iter((0..sample.rows()).filter(|&row| is_flagged(row)));
        let sizes = picked(&residuals, &flagged);
        let Some(reach) = ordinary_reach(&sizes, spread) else { continue };
        let marks = Vec::from_iter((0..sample.rows()).map(|row| f64::from(is_flagged(row))));
        let share = flagged.len() as f64 / sample.rows() as f64;
        let chances = booster.foresee(sample, &marks, share, rng)?;
        let saving_among = |rows: &dyn Fn(usize) -> bool| {
            saving(
                (0..sample.rows())
                    .filter(|&row| rows(row))
                    .map(|row| [marks[row], chances[row], sample.worth[row]]),
            )
        };
        let (saving, size) = (saving_among(&|_| true), median_magnitude(sizes));
        let near = flagged.iter().filter(|&&row| residuals[row].abs() <= reach);
        let is_tail =
            [&residuals, &errors].iter().all(|values| decays(near.clone().map(|&row| values[row])));
        // Where the noise would hide them, their absence says nothing.
        let plain_saving = saving_among(&|row| dip.abs() * scales[row] < size);
        let least = if share < FEW_OUTLIERS[0] { 0.0 } else { GATHERED };
        let is_misfit = quantile(&sorted(picked(&chances, &flagged).into_iter()), 0.5)
            > FORESEEN[1]
            || (sample.inputs() > FEW_INPUTS && plain_saving > least);
        // Many such rows are still dirt if no region is nearly free of them.
        let is_everywhere = share > FEW_OUTLIERS[1]
            && quantile(&sorted(chances.iter().copied()), 0.25) > NEARLY_FREE * share;
        if (is_tail && saving > FORESEEN[0]) || (is_misfit && saving > 0.0 && !is_everywhere) {
            sample.tails[side] = sample.tails[side].max(reach);
        } else {
            sample.is_foreseen |= plain_saving > GATHERED;
        }
    }
    if sample.tails != before {
        sample.flag()?;
    }
    Ok(())
}

/// The share of the loss that some chances save over a constant one, less what luck would. Each row
/// has its mark, its chance and its worth.
fn saving(rows: impl Iterator<Item = [f64; 3]> + Clone) -> f64 {
    let total = |of: &dyn Fn(f64, f64) -> f64| {
        rows.clone().map(|[mark, chance, worth]| worth * of(mark, chance)).sum::<f64>()
    };
    let loss = |mark: f64, chance: f64| {
        -libm::log(if mark > 0.0 { chance } else { 1.0 - chance }.max(1e-9))
    };
    let share = total(&|mark, _| mark) / total(&|_, _| 1.0);
    let blind = total(&|mark, _| loss(mark, share));
    (blind - total(&loss) - PREDICTABLE) / blind
}
