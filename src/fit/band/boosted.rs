//! Trees on top of a band's networks, for what those are too small or too smooth to learn.

use rand::RngExt;

use super::inputs::bin_columns;
use super::likelihood::{Likelihood, Noise, Part, log_odds, to_chances};
use super::sample::Sample;
use super::shape::{Knots, Pinball, Shape, put_in_order};
use super::tuning::*;
use crate::Result;
use crate::data::Binned;
use crate::linalg::padded;
use crate::model::kernel::Generator;
use crate::model::trees::Forest;
use crate::solve::{Boosting, Folds, Objective, boost};

/// The binned columns of a sample, and its folds. With no columns, it grows no trees.
#[derive(Default)]
pub struct Booster {
    columns: Vec<Binned>,
    folds: Folds,
    /// What a forest must gain for each row to be kept, beside the entry of its settings.
    entry: f64,
}

impl Booster {
    pub fn new(sample: &Sample) -> Result<Self> {
        let (rows, table) = (sample.rows(), sample.population.table);
        let x = table.x.by_column(&sample.population.rows.places[..rows]);
        let count = tree_folds(rows);
        let of_row = (0..rows).map(|row| sample.fold(0, count, row) as u8).collect();
        Ok(Self {
            columns: bin_columns(&x, table.levels, bins(rows), sample.runtime)?,
            folds: Folds { of_row, count },
            entry: ENTRIES[0],
        })
    }

    /// Boosts the `outputs`, on the columns and on the sample's centre.
    pub fn boost<const N: usize>(
        &self,
        sample: &Sample,
        objective: &impl Objective<N>,
        outputs: &mut [f64],
        settings: Boosting,
        rng: &mut Generator,
    ) -> Result<(Forest, Vec<f64>)> {
        let (rows, width) = (sample.rows(), sample.population.table.x.width);
        let centres = Vec::from_iter((0..).zip(sample.centre[..rows].iter().copied()));
        let centre = Binned::numbers(width, &centres, rows, bins(rows));
        let columns = Vec::from_iter(
            self.columns.iter().chain(centre.iter().filter(|_| !self.columns.is_empty())),
        );
        let settings =
            Boosting { entry: settings.entry + self.entry * sample.effective_rows(), ..settings };
        boost(&columns, objective, outputs, &self.folds, settings, rng.random(), sample.runtime)
    }

    /// Boosts the `outputs` of one part, on the regular rows.
    pub fn refine(
        &self,
        sample: &Sample,
        part: Part,
        noise: Noise,
        outputs: &mut [f64],
        trees: impl Fn(usize, f64) -> Boosting<'static>,
        rng: &mut Generator,
    ) -> Result<(Forest, Vec<f64>)> {
        if self.columns.is_empty() {
            return Ok(Default::default());
        }
        let likelihood =
            sample.likelihood(part, &sample.regular_worth(), &Vec::from_iter(0..sample.rows()));
        let settings = trees(sample.rows(), likelihood.count);
        self.boost(sample, &Scoring::new(likelihood, noise, outputs), outputs, settings, rng)
    }

    /// The shape of the `errors` of the regular rows, and the knots of each row by trees that never
    /// saw it. There are none if all rows have the pooled ones.
    pub fn shape(
        &self,
        sample: &Sample,
        errors: &[f64],
        rng: &mut Generator,
    ) -> Result<(Shape, Vec<Knots>)> {
        if self.columns.is_empty() {
            return Ok(Default::default());
        }
        let worth = sample.regular_worth();
        let (pinball, settings) =
            (Pinball::new(errors, &worth), coarse_trees(sample.rows(), worth.iter().sum()));
        let mut knots = vec![pinball.pooled; sample.rows()];
        let (forest, _) = self.boost(sample, &pinball, knots.as_flattened_mut(), settings, rng)?;
        knots.truncate(if forest.0.is_empty() { 0 } else { knots.len() });
        put_in_order(&mut knots);
        Ok((Shape { pooled: pinball.pooled, forest }, knots))
    }

    /// Whether trees add much to the sample's centre, scale or shape.
    pub fn would_help(sample: &Sample, rng: &mut Generator) -> Result<bool> {
        let (booster, noise) =
            (Self { entry: ENTRIES[1], ..Self::new(sample)? }, sample.regular_noise(&DOFS));
        for (part, outputs) in [(Part::Centre, &sample.centre), (Part::LogScale, &sample.log_scale)]
        {
            if !booster
                .refine(sample, part, noise, &mut outputs.clone(), detailed_trees, rng)?
                .0
                .0
                .is_empty()
            {
                return Ok(true);
            }
        }
        Ok(!booster.shape(sample, &sample.errors(), rng)?.1.is_empty())
    }

    /// For each row, the chance that trees which never saw it give to a mark of one. A `share` have it.
    pub fn foresee(
        &self,
        sample: &Sample,
        marks: &[f64],
        share: f64,
        rng: &mut Generator,
    ) -> Result<Vec<f64>> {
        let rows = Vec::from_iter(0..sample.rows());
        let likelihood = Likelihood::new(Part::Odds, marks, marks, &sample.worth, &rows);
        let mut odds = padded(std::iter::repeat_n(log_odds(share), rows.len()));
        let settings =
            Boosting { max_trees: PROBING_TREES, ..detailed_trees(rows.len(), likelihood.count) };
        let scoring = Scoring::new(likelihood, Noise::student(DOFS[0], 0.0), &odds);
        self.boost(sample, &scoring, &mut odds, settings, rng)?;
        Ok(to_chances(&odds[..rows.len()]))
    }
}

/// Fisher's scoring of a likelihood.
struct Scoring {
    likelihood: Likelihood,
    noise: Noise,
    /// It takes the information of a typical row to one.
    gain: f64,
}

impl Scoring {
    fn new(likelihood: Likelihood, noise: Noise, outputs: &[f64]) -> Self {
        let information: f64 = likelihood.linearised(&noise, outputs).information.iter().sum();
        Self { gain: likelihood.count / information.max(1e-200), likelihood, noise }
    }
}

impl Objective<2> for Scoring {
    fn pulls(&self, outputs: &[f64], pulls: &mut [[f32; 2]]) {
        self.likelihood.scores(&self.noise, outputs, self.gain, pulls);
    }

    fn loss(&self, outputs: &[f64]) -> f64 {
        self.likelihood.totals(&self.noise, outputs).loss
    }
}
