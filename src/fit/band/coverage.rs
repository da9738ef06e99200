//! Fitting a band with a stated coverage: a robust pilot, fences, a refit, and calibration.

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::calibration::{conformal_limits, ladder};
use super::ensemble::cross_fit;
use super::fitted::{CoverageBand, Networks, SPARE_COLUMNS};
use super::grow::affordable_rows;
use super::pilot::Pilot;
use super::sample::Sample;
use super::tuning::*;
use crate::data::{Affine, Features, Rows, SAMPLE, Ties, sorted, to_grid};
use crate::model::kernel::Generator;
use crate::noise::outliers::flagging_fences;
use crate::{Result, Runtime, ensure, require_memory};

impl CoverageBand {
    pub fn fit(x: Rows, y: &[f64], coverage: f64, seed: u64, runtime: &Runtime) -> Result<Self> {
        x.check_for_training(y)?;
        ensure!(0.0 < coverage && coverage < 1.0, "coverage must be above 0 and below 1");
        let mut rng = Generator::seed_from_u64(seed);
        let enough =
            (MAX_VALUES / x.width).min(ENOUGH_ROWS).max((TAIL_ROWS / (1.0 - coverage)) as usize);
        require_memory(y.len() + enough.min(y.len()) * (6 * x.width + 64))?;
        let mut order = Vec::from_iter(0..y.len());
        let (order, _) = order.partial_shuffle(&mut rng, enough.min(y.len()));
        let features = Features::of(x, order, true, runtime)?;
        let responses = sorted(order.iter().take(SAMPLE).map(|&row| y[row]));
        let unit = Affine::of_quartiles(&responses);
        let mut ties =
            Ties::of(&Vec::from_iter(responses.iter().map(|&y| to_grid(unit, y))), rng.random());
        // The blur spreads a rounded pile too.
        ties.pile = ties.pile.filter(|_| ties.step == 0.0);
        let sample = |count: usize| {
            let rows = &order[..count];
            let y = rows.iter().map(|&row| to_grid(unit, y[row]) + ties.blur(row)).collect();
            let table = features.table(x, count, |at| rows[at], SPARE_COLUMNS, runtime)?;
            Ok(Sample::new(table, y, ties, runtime))
        };

        let (mut stage, pilot) = grow_in_stages(order.len(), sample, &mut rng)?;
        // Each determined parameter, and each input that might have been chosen, makes the
        // residuals of the training rows smaller than those of new rows.
        let choices = features.count().min(MAX_SLOPES) as f64;
        let spent = pilot.centre.effective() + pilot.log_scale.effective() + choices;
        let optimism = spent / order.len() as f64;
        let products = order.len() * pilot.centre.network.params.len().pow(2);
        let correctable = CORRECTABLE_OPTIMISM[usize::from(products > COSTLY_PRODUCTS)];
        let (networks, inflation) = if stage.rows() == order.len() && optimism > correctable {
            (cross_fit(&mut stage, &pilot, &mut rng)?, 1.0)
        } else {
            if stage.rows() < order.len() {
                stage = sample(order.len())?;
                pilot.apply_to(&mut stage)?;
            }
            let (centre, log_scale) = (vec![pilot.centre.network], vec![pilot.log_scale.network]);
            (Networks { centre, log_scale, disagreement: 1.0 }, 1.0 / (1.0 - optimism.min(0.5)))
        };

        let log_scale_range = stage.log_scale_range;
        let [low, high] = stage.flag()?.map(|fence| fence * inflation);
        let scales = stage.scales();
        let residual =
            |&at: &usize| inflation * (to_grid(unit, y[order[at]]) - stage.centre[at]) / scales[at];
        let regular = sorted(stage.regular.iter().map(residual));
        let limits = conformal_limits(&regular, coverage);
        // Rows between the two kinds of fence are flagged, and still count in the calibration.
        let fences = flagging_fences([low, high], &regular, limits.unwrap_or_default());
        let (regular_rows, tolerance) = (regular.len(), stage.tolerance());
        Ok(Self {
            features,
            unit,
            networks,
            log_scale_range,
            fences,
            tolerance,
            coverage,
            limits,
            regular_rows,
            ladder: ladder(&regular, coverage),
        })
    }
}

/// Fits the pilot to ever more of the `available` rows, for as long as more would help.
fn grow_in_stages<'a>(
    available: usize,
    sample: impl Fn(usize) -> Result<Sample<'a>>,
    rng: &mut Generator,
) -> Result<(Sample<'a>, Pilot)> {
    let mut stage = sample(FIRST_ROWS.min(available))?;
    let mut pilot = Pilot::start(&mut stage, rng)?;
    loop {
        let rows = stage.rows();
        stage.runtime.report(0.2 + 0.2 * rows as f64 / available as f64);
        pilot.refit(&mut stage, rng)?;
        let more = (STAGE_GROWTH * rows)
            .min(available)
            .min(affordable_rows(pilot.centre.network.params.len()));
        let ample = rows as f64 > ROWS_PER_PARAMETER * pilot.centre.effective();
        if more <= rows || (rows > FIRST_ROWS && ample) {
            return Ok((stage, pilot));
        }
        stage = sample(more)?;
        pilot.apply_to(&mut stage)?;
        stage.flag()?;
    }
}
