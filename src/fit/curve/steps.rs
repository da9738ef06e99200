//! Parameters that place a step along x. They have no derivative, so the gaps between the samples
//! are tried one by one.

use super::formula::Formula;
use super::tuning::{GAPS_TRIED, PLAUSIBLE_STEP, SAME_STEP, STEP_WIDTH};
use crate::Result;
use crate::cost::Bisquare;
use crate::data::range;
use crate::noise;
use crate::solve::{Point, Solver};

/// How far a 95% interval reaches, in standard errors.
const REACH: f64 = 1.96;

/// Moves each such parameter to the middle of its best gap. Gives each with the standard error
/// whose interval spans the gaps that fit about as well.
pub fn place_steps(
    solver: &mut Solver<Formula>,
    point: &mut Point,
    rough: &[bool],
) -> Result<Vec<(usize, f64)>> {
    let (response, mut steps) = (solver.problem.response, Vec::new());
    for j in (0..rough.len()).filter(|&j| rough[j] && response.grid.is_some()) {
        let order = &response.order[..response.count >> usize::from(response.samples.is_complex)];
        let mut x =
            Vec::from_iter(order.iter().map(|&t| response.samples.predictors[0][t as usize]));
        x.dedup();
        let at = x.partition_point(|&x| x < point.params[j]);
        if at == 0 || at == x.len() {
            continue;
        }
        let scale = solver.scale(point);
        let negligible = 1e-6 * scale;
        let ((low, high), mut tried) = (solver.bounds[j], Vec::new());
        for gap in x[at.saturating_sub(GAPS_TRIED)..x.len().min(at + GAPS_TRIED)].windows(2) {
            let (gap, mut params) = ([gap[0].max(low), gap[1].min(high)], point.params.clone());
            params[j] = gap[0].midpoint(gap[1]);
            if gap[0] < gap[1] {
                // Only the samples that it moves are kept, so that a long record costs no memory.
                let residuals = solver.problem.plain_residuals(&params)?;
                let pairs = residuals.into_iter().zip(point.residuals.iter().copied());
                let moved = pairs
                    .filter(|(now, before)| !(0.0..negligible).contains(&(now - before).abs()));
                tried.push((gap, moved.unzip::<_, _, Vec<_>, Vec<_>>()));
            }
        }
        // The noise may be far larger on one side of the step.
        let split = order
            .partition_point(|&t| response.samples.predictors[0][t as usize] < point.params[j]);
        let sides = [
            &order[split.saturating_sub(GAPS_TRIED)..split],
            &order[split..order.len().min(split + GAPS_TRIED)],
        ];
        let scale_on = |side: &[u32]| {
            noise::scale(&mut Vec::from_iter(side.iter().map(|&t| point.residuals[t as usize])), 0)
        };
        let widest = sides.map(scale_on).into_iter().fold(scale, f64::max);
        let loss = Bisquare { width: STEP_WIDTH * widest };
        let rise = |(now, before): &(Vec<f64>, Vec<f64>)| loss.of(now) - loss.of(before);
        let gaps = Vec::from_iter(tried.iter().map(|(gap, moved)| (rise(moved), *gap)));
        let least = gaps.iter().fold(f64::INFINITY, |least, gap| gap.0.min(least));
        let within = |excess: f64| {
            range(&Vec::from_iter(
                gaps.iter().filter(|gap| gap.0 <= least + excess).flat_map(|gap| gap.1),
            ))
        };
        // A sample that is an outlier on either side of the step leaves two gaps as good.
        let (best, plausible) = (
            Vec::from_iter(gaps.iter().filter(|gap| gap.0 <= least + SAME_STEP)),
            within(PLAUSIBLE_STEP),
        );
        let is_as_good = least <= 1e-9;
        if is_as_good && plausible != within(f64::INFINITY) {
            let [from, to] = best[best.len() / 2].1;
            point.params[j] = from.midpoint(to);
            point.residuals = solver.problem.plain_residuals(&point.params)?;
            let reach = (point.params[j] - plausible[0]).max(plausible[1] - point.params[j]);
            steps.push((j, reach / REACH));
        }
    }
    Ok(steps)
}
