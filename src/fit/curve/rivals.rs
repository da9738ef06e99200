//! Starts that the best fit so far suggests: on what it has missed, nearer to the guess, and below
//! an alias.

use std::f64::consts::TAU;

use rand::RngExt;

use super::landmarks::{FORMS, Landmarks, Proposal};
use super::optimum::Optimum;
use super::series::Series;
use super::starts::{Starts, Yardstick};
use super::tuning::*;
use crate::Result;
use crate::data::{quantile, sorted, stratified};
use crate::linalg::{difference, dot};
use crate::noise::outliers::running_median;
use crate::solve::Verdict;

impl<'a> Starts<'a> {
    /// Least squares on all samples but the lone spikes about `best`. A robust loss would take a
    /// feature that the start misses for outliers, and never move towards it.
    pub fn least_squares(&self, best: Option<&Optimum>) -> Yardstick {
        let response = self.solver.problem.response;
        let Some(Optimum { series: Series { values, suspects, .. }, .. }) = best else {
            return Yardstick::Squares(response.observations.weights.clone());
        };
        let smooth = running_median(values);
        let is_spike =
            |at: usize| suspects[at] && (values[at] - smooth[at]).abs() > smooth[at].abs();
        Yardstick::Squares(Series::weights(response, is_spike))
    }

    /// Descents from the starts that the landmarks of `best` suggest, until one beats it.
    pub fn on_landmarks(&mut self, best: &Optimum, genes: &[usize]) -> Result<Vec<Optimum<'a>>> {
        let (response, Series { values, suspects, .. }) =
            (self.solver.problem.response, &best.series);
        let landmarks = Landmarks::new(response, &best.series, self.solver.runtime);
        // A fit may have spent a term on one outlier, which is then no suspect.
        let data = Vec::from_iter(response.order.iter().map(|&t| response.deviations[t as usize]));
        let spikes = difference(&data, &running_median(&data));
        let is_out =
            |(&is_out, spike): (&bool, f64)| is_out || spike.abs() > LONE_SPIKE * best.scale;
        let suspects = Vec::from_iter(suspects.iter().zip(spikes).map(is_out));
        let mut trials = Vec::new();
        for proposals in landmarks.cycles(CYCLES, genes.len())? {
            // A cycle may be out of phase with any one parent.
            let more = [
                self.prior.guess.clone(),
                self.prior.draw(&mut self.rng),
                self.prior.draw(&mut self.rng),
            ];
            trials.push((proposals, more.to_vec(), Series::weights(response, |at| suspects[at])));
        }
        let cycles = trials.len();
        let mut stretches = landmarks.stretches(2, usize::MAX, 0.0)?;
        stretches.truncate(1 + usize::from(stretches.last().is_some_and(|last| last.stands_out)));
        for tall in landmarks.stretches(TALL_STRETCHES, usize::MAX, TALL)? {
            if stretches.iter().all(|known| known.places != tall.places) {
                stretches.push(tall);
            }
        }
        for (rank, stretch) in stretches.into_iter().enumerate() {
            // The feature itself may be among the suspects.
            let sizes = sorted(values[stretch.places.clone()].iter().map(|z| z.abs()));
            let top = FEATURE_TOP * quantile(&sizes, 0.6);
            let is_feature = |at: usize| stretch.places.contains(&at) && values[at].abs() <= top;
            let weights = Series::weights(response, |at| suspects[at] && !is_feature(at));
            let trial = (landmarks.on_stretch(&stretch, genes.len()), Vec::new(), weights);
            trials.insert(if rank == 0 { cycles.min(1) } else { trials.len() }, trial);
        }
        let mut found = Vec::new();
        for (proposals, mut parents, weights) in trials {
            parents.insert(0, best.point.params.clone());
            let yardstick = Yardstick::Squares(weights);
            let Some(start) = self.best_of(&proposals, &parents, genes, &yardstick)? else {
                continue;
            };
            let Some(rival) = self.descend(start, &yardstick, Some(best))? else { continue };
            let wins = matches!(rival.unless_same(best), Some(Verdict::Better));
            found.push(rival);
            if wins && found[found.len() - 1].scale < 0.5 * best.scale {
                break;
            }
        }
        Ok(found)
    }

    /// The best of the `parents` under each of the `proposals`, unless that is far worse than the
    /// first parent as it is.
    fn best_of(
        &mut self,
        proposals: &[Proposal],
        parents: &[Vec<f64>],
        genes: &[usize],
        yardstick: &Yardstick,
    ) -> Result<Option<Vec<f64>>> {
        let (bounds, mut starts) = (self.solver.bounds, Vec::new());
        let limit = FAR_WORSE * self.screen([parents[0].clone()], yardstick)?.0;
        // A gene that holds a good part of the fit together cannot be spared for something else.
        let mut is_spare = Vec::new();
        for &j in genes {
            let mut moved = parents[0].clone();
            moved[j] = self.prior.value(j, self.rng.random());
            let score = self.screen([moved], yardstick)?.0;
            is_spare.push(score < limit || score.is_infinite());
        }
        let is_open = |proposal: &&Proposal| proposal.iter().all(|&(gene, _)| is_spare[gene]);
        let proposals = Vec::from_iter(proposals.iter().filter(is_open));
        for proposal in stratified(proposals.len(), MAX_PROPOSALS).map(|at| proposals[at]) {
            let is_allowed = |&(gene, value): &(usize, f64)| {
                (bounds[genes[gene]].0..=bounds[genes[gene]].1).contains(&value)
            };
            for parent in parents.iter().filter(|_| is_allowed(&proposal[0]) || proposal.len() > 1)
            {
                let mut start = parent.to_vec();
                proposal.iter().for_each(|&(gene, value)| start[genes[gene]] = value);
                starts.push(start);
            }
        }
        let (score, start) = self.screen(starts, yardstick)?;
        Ok((score < limit).then_some(start))
    }

    /// Of a fit's mirror images, such as a sine with its amplitude and phase both turned, users
    /// expect the one by their guess. Tries each gene at its guess, if the fit is far from that.
    pub fn near_guess(&mut self, mut best: Optimum<'a>) -> Result<Optimum<'a>> {
        let (prior, genes) = (self.prior, self.solver.problem.nonlinear());
        for &j in genes.iter().filter(|_| genes.len() > 1) {
            let params = &best.point.params;
            let is_turned = |k: usize| params[k] * prior.guess[k] < 0.0;
            let is_far = (params[j] - prior.guess[j]).abs() > MIRROR_DISTANCE * prior.sizes[j];
            if !is_far && !(0..params.len()).any(is_turned) {
                continue;
            }
            let (mut start, yardstick) = (params.clone(), self.least_squares(Some(&best)));
            start[j] = prior.guess[j];
            let rival = self.descend(start, &yardstick, Some(&best))?.filter(|rival| {
                prior.distance(&rival.point.params) < prior.distance(params) - NEARER
                    && rival.unless_same(&best).is_none()
            });
            best = rival.unwrap_or(best);
        }
        Ok(best)
    }

    /// On a regular grid, a frequency above Nyquist's fits just as one below it does. Takes the
    /// lower one, unless the user's own guess is above too.
    pub fn without_aliases(
        &mut self,
        mut best: Optimum<'a>,
        is_guided: bool,
    ) -> Result<Optimum<'a>> {
        let (response, genes) = (self.solver.problem.response, self.solver.problem.nonlinear());
        let Some(grid) = response.grid.filter(|grid| grid.is_regular) else { return Ok(best) };
        let mut is_differentiated = false;
        for (&j, form) in genes.iter().flat_map(|j| FORMS.map(|form| (j, form))) {
            let per_sample = |value: f64| form.frequency(value) * grid.spacing;
            let turns = per_sample(best.point.params[j]);
            if !(0.5..1e9).contains(&turns.abs())
                || is_guided && per_sample(self.prior.guess[j]).abs() > 0.5
            {
                continue;
            }
            if !std::mem::replace(&mut is_differentiated, true) {
                self.solver.problem.differentiate_all(&best.point.params)?;
            }
            let folded = (turns - turns.round()) / grid.spacing;
            let (low, high) = self.solver.bounds[j];
            let values = [folded.abs(), folded.abs(), -folded.abs()].map(|f| form.value(f));
            let cycles = self.share_at(j, folded, grid.first) > CYCLING;
            for value in values.into_iter().filter(|value| cycles && (low..=high).contains(value)) {
                // The other genes may hold a phase, which the fold changes.
                let mut starts = vec![best.point.params.clone(); 1 + draws(genes.len(), 2)];
                for (draw, start) in starts.iter_mut().enumerate() {
                    let other = genes[self.rng.random_range(0..genes.len())];
                    if draw > 0 {
                        start[other] = self.prior.value(other, self.rng.random());
                    }
                    start[j] = value;
                }
                let yardstick = self.least_squares(Some(&best));
                let start = self.screen(starts, &yardstick)?.1;
                let rival = self.descend(start, &yardstick, None)?.filter(|rival| {
                    per_sample(rival.point.params[j]).abs() <= 0.5
                        && !matches!(rival.unless_same(&best), Some(Verdict::Worse))
                });
                is_differentiated = false;
                if let Some(rival) = rival {
                    best = rival;
                    break;
                }
            }
        }
        Ok(best)
    }

    /// The share of the squares of the derivative by parameter `j` that a cycle of this
    /// `frequency` explains.
    fn share_at(&self, j: usize, frequency: f64, origin: f64) -> f64 {
        let (response, column) =
            (self.solver.problem.response, self.solver.problem.columns.column(j));
        let order = &response.order[..response.count >> usize::from(response.samples.is_complex)];
        let (mut values, mut sums) = (Vec::new(), [0.0; 2]);
        for t in stratified(order.len(), CYCLING_SAMPLES).map(|at| order[at] as usize) {
            let (sin, cos) =
                libm::sincos(TAU * frequency * (response.samples.predictors[0][t] - origin));
            sums = [sums[0] + sin * column[t], sums[1] + cos * column[t]];
            values.push(column[t]);
        }
        2.0 * dot(&sums, &sums) / (values.len() as f64 * dot(&values, &values))
    }
}
