//! Fitting a band with a stated coverage: the loose rows, then the piles, then any order.

use rand::{RngExt, SeedableRng};

use super::fitted::CoverageBand;
use super::inputs::survey;
use super::loose::{Loose, fit_loose};
use super::monotone::Monotone;
use super::piles::{Pile, part_from_piles};
use super::population::forms_a_population;
use super::rows::{Rows, Table};
use super::sample::Population;
use super::tuning::*;
use crate::data::{Matrix, Ties, range};
use crate::model::kernel::Generator;
use crate::{Result, Runtime, ensure};

#[derive(Clone, Copy)]
pub struct BandSettings<'a> {
    pub coverage: f64,
    pub reject: bool,
    pub y_range: [f64; 2],
    /// For each column, 1 or -1 if the band may not fall or rise along it, and else 0.
    pub signs: &'a [i8],
}

impl CoverageBand {
    /// With whether its outliers look like a second population.
    pub fn fit(
        table: Table,
        settings: BandSettings,
        seed: u64,
        runtime: &Runtime,
    ) -> Result<(Self, bool)> {
        let BandSettings { coverage, reject, y_range, signs } = settings;
        check(table, settings)?;
        let mut rng = Generator::seed_from_u64(seed);
        let rows = Rows::draw(table, y_range, coverage, &mut rng, runtime)?;
        let (features, stand_ins) = survey(table, &rows, runtime)?;
        let all = Population {
            table,
            features: &features,
            rows: &rows,
            ties: Ties::default(),
            reject,
            runtime,
        };
        let (values, loose) = part_from_piles(all, &mut rng)?;
        let ties = loose.ties(rng.random());
        let Loose { is_foreseen, model, fences, set_points, regular, flagged, centres } =
            fit_loose(
                Population { rows: &loose, ties, ..all },
                coverage,
                !values.is_empty(),
                &mut rng,
            )?;
        let mut band = Self {
            model,
            monotone: None,
            fences,
            set_points,
            tolerance: ties.tolerance().max(rows.ties(0).tolerance()),
            y_range,
            bounds_range: y_range,
            stand_ins,
        };

        let mut is_kept = vec![true; table.y.len()];
        flagged.iter().for_each(|&row| is_kept[row] = false);
        for (index, &value) in values.iter().enumerate() {
            let rest = rows.filter(|at| !values[..index].contains(&rows.y[at]));
            band.add_pile(Population { rows: &rest, ..all }, value, &mut is_kept, &mut rng)?;
        }
        let kept = rows.filter(|at| is_kept[rows.places[at]]);
        band.model.limits.rows += kept.y.iter().filter(|y| values.contains(y)).count();
        band.bounds_range = natural_range(&kept.y, y_range, band.model.response.is_logarithmic());
        if signs.iter().any(|&sign| sign != 0) {
            let honest = band.as_new_rows(table.x, &regular, &centres, &kept, runtime)?;
            band.monotone =
                Some(Monotone::fit(&band.model, table, &honest, signs, &mut rng, runtime)?);
        }
        let is_population =
            forms_a_population(&band, table.x, &rows, &is_kept, is_foreseen, runtime)?;
        Ok((band, is_population))
    }

    /// Fits a pile among the rows that are kept, and again if some of its own prove to be outliers.
    fn add_pile(
        &mut self,
        population: Population,
        value: f64,
        is_kept: &mut [bool],
        rng: &mut Generator,
    ) -> Result<()> {
        let Population { table, rows, runtime, .. } = population;
        let fit = |is_kept: &[bool], rng: &mut Generator| {
            let kept = rows.filter(|at| is_kept[rows.places[at]]);
            Pile::fit(Population { rows: &kept, ..population }, value, rng).map(|(pile, _)| pile)
        };
        self.model.piles.push(fit(is_kept, rng)?);
        let (members, asked, mut strays) =
            (rows.filter(|at| rows.y[at] == value).places, self.model.asked(), 0);
        for places in members.chunks(CHUNK).filter(|_| self.fences.is_some()) {
            runtime.check()?;
            let local = self.model.at(table.x, places, &asked, runtime)?;
            for (_, &row) in
                places.iter().enumerate().filter(|&(at, _)| self.is_outlier(&local, at, value))
            {
                (is_kept[row], strays) = (false, strays + 1);
            }
        }
        if strays as f64 > SETTLING.tolerance * rows.len() as f64 {
            self.model.piles.pop();
            self.model.piles.push(fit(is_kept, rng)?);
        }
        Ok(())
    }

    /// The `kept` rows with standard responses. The `loose` ones among them are moved as far from
    /// the model's centre as they are from the `unseen` centres, of members that never saw them.
    fn as_new_rows(
        &self,
        x: Matrix,
        loose: &Rows,
        unseen: &[f64],
        kept: &Rows,
        runtime: &Runtime,
    ) -> Result<Rows> {
        let (model, asked) = (&self.model, self.model.asked());
        let mut rows = kept.filter(|at| model.piles.iter().any(|pile| pile.value == kept.y[at]));
        rows.y.iter_mut().for_each(|y| *y = model.response.of(*y));
        for (first, places) in (0..).step_by(CHUNK).zip(loose.places.chunks(CHUNK)) {
            runtime.check()?;
            let local = model.at(x, places, &asked, runtime)?;
            let moved = |at: usize| {
                model.response.of(loose.y[first + at]) - unseen[first + at] + local.centre[at]
            };
            rows.y.extend((0..places.len()).map(moved));
        }
        rows.places.extend(&loose.places);
        rows.weights.extend(&loose.weights);
        Ok(rows)
    }
}

fn check(table: Table, settings: BandSettings) -> Result<()> {
    let (Table { x, y, levels, weights, groups }, rows) = (table, table.y.len());
    x.check_for_training(y)?;
    ensure!(
        0.0 < settings.coverage && settings.coverage < 1.0,
        "coverage must be above 0 and below 1"
    );
    ensure!(
        levels.len() == x.width && settings.signs.len() == x.width,
        "levels and signs need one entry for each feature"
    );
    ensure!(
        weights.is_none_or(|weights| weights.len() == rows)
            && groups.is_none_or(
                |groups| groups.len() == rows && groups.iter().all(|&group| group < rows)
            ),
        "sample_weight and groups need one entry for each row"
    );
    Ok(())
}

/// The `given` range, drawn in to a floor or a ceiling that the `regular` responses pile up on.
/// Zero is a floor more readily, and for any that span decades without passing it. No range
/// reaches far past the responses.
fn natural_range(regular: &[f64], given: [f64; 2], is_logarithmic: bool) -> [f64; 2] {
    let ends = range(regular);
    let [low, high] = [0, 1].map(|side| {
        let ties = regular.iter().filter(|&&y| y == ends[side]).count();
        let least =
            if ends[side] == 0.0 { 2 } else { (regular.len() / LIMIT_ONE_IN).max(LIMIT_ROWS) };
        if ties >= least { ends[side] } else { given[side] }
    });
    let margin = MARGINS[usize::from(is_logarithmic)] * (ends[1] - ends[0]);
    let floor = if is_logarithmic && ends[0] >= 0.0 { 0.0 } else { f64::MIN };
    [low.max(floor).max(ends[0] - margin), high.min(ends[1] + margin)]
}
