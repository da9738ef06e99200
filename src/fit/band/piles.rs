//! Values that many rows share exactly, such as zero. Each has a chance that follows the features,
//! and the centre and the scale are those of the other, loose rows.

use super::boosted::Booster;
use super::grow::Growth;
use super::likelihood::{Noise, Part, log_odds, to_chances};
use super::pilot::max_params;
use super::rows::Rows;
use super::sample::{Population, Sample};
use super::train::Trainer;
use super::tuning::*;
use crate::data::{Affine, Ties, Warp};
use crate::linalg::Columns;
use crate::model::Network;
use crate::model::kernel::Generator;
use crate::model::trees::{Answers, Forest};
use crate::{Result, Runtime};

/// A value, and the log-odds of it among the rows that are in no pile before it.
#[derive(Clone, Debug)]
pub struct Pile {
    pub value: f64,
    pub network: Network,
    pub forest: Forest,
}

/// The values that pile up, largest pile first, and the loose rows.
pub fn part_from_piles(population: Population, rng: &mut Generator) -> Result<(Vec<f64>, Rows)> {
    let (mut values, mut loose) = (Vec::new(), population.rows.clone());
    while values.len() < MAX_PILES {
        let ties = loose.ties(0);
        // Under each count there is another, so only the first of a rounded response is a pile.
        let Some(pile) = ties.pile.filter(|_| ties.step == 0.0 || values.is_empty()) else { break };
        if pile.value != 0.0 && pile.share > STEADY {
            // Spikes on a steady reading take no notice of the features. Zero stands for "none".
            let fitted = Pile::fit(Population { rows: &loose, ..population }, pile.value, rng)?;
            if fitted.1 < PREDICTABLE {
                break;
            }
        }
        values.push(pile.value);
        loose = loose.filter(|at| loose.y[at] != pile.value);
    }
    Ok((values, loose))
}

impl Pile {
    /// With the log-likelihood that its network gains over a constant chance, less the price of that.
    pub fn fit(population: Population, value: f64, rng: &mut Generator) -> Result<(Self, f64)> {
        let Population { rows, runtime, .. } = population;
        let marks =
            Rows { y: rows.y.iter().map(|&y| f64::from(y == value)).collect(), ..rows.clone() };
        let population = Population { rows: &marks, ties: Ties::default(), ..population };
        let sample = Sample::new(population, rows.len(), Warp::linear(Affine::IDENTITY))?;
        let noise = Noise::student(DOFS[0], 0.0);
        let training = sample.training(Part::Odds, &sample.regular[..rows.len().min(ODDS_ROWS)]);
        let mut start = Trainer::new(
            log_odds((marks.y.iter().sum::<f64>() + 0.5) / (rows.len() + 1) as f64),
            noise,
            sample.table.count,
        );
        let growth = Growth { price: PRICE, max_params: max_params(&sample, Part::Odds) };
        let constant = start.trained_risk(&training, PRICE)?;
        let mut trainer = start.grown(&training, growth, rng)?;
        let gain = constant - trainer.trained_risk(&training, PRICE)?;
        let mut odds = trainer.network.outputs(&sample.table, runtime)?;
        let (forest, _) = Booster::new(&sample)?.refine(
            &sample,
            Part::Odds,
            noise,
            &mut odds,
            detailed_trees,
            rng,
        )?;
        Ok((Self { value, network: trainer.network, forest }, gain))
    }

    pub fn chances(
        &self,
        table: &Columns,
        answers: &Answers,
        runtime: &Runtime,
    ) -> Result<Vec<f64>> {
        let mut odds = self.network.outputs(table, runtime)?;
        self.forest.add_to::<1>(answers, &mut odds);
        Ok(to_chances(&odds))
    }

    /// Whether a row with its value is an outlier, given its chance there and how many times as
    /// far out as the fence it lies.
    pub fn is_stray(&self, chance: f64, fences: f64) -> bool {
        let far = FAR_CHANCES[usize::from(self.value != 0.0)];
        fences > 1.0 && chance < if fences > FAR_PILE { far } else { RARE_CHANCE }
    }
}

/// The upper bound that a share `tail` of the rows passes, from that of the `loose` rows. Each of
/// the `piles` is a value and its chance. A lower bound is its mirror.
pub fn upper_bound(tail: f64, piles: &[[f64; 2]], loose: &impl Fn(f64) -> f64) -> f64 {
    let Some((&[value, chance], rest)) = piles.split_first() else { return loose(tail) };
    let beyond = |tail: f64| match tail / (1.0 - chance) {
        ..=0.0 => f64::INFINITY,
        share @ ..1.0 => upper_bound(share, rest, loose),
        _ => f64::NEG_INFINITY,
    };
    let passing = beyond(tail);
    if passing >= value { passing } else { beyond(tail - chance).min(value) }
}
