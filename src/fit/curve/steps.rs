//! Parameters that place a step along x. They have no derivative, so the gaps between the samples
//! are tried one by one.

use super::formula::Formula;
use super::tuning::{GAPS_TRIED, PLAUSIBLE_STEP};
use crate::Result;
use crate::cost::Cauchy;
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
        let (loss, (low, high)) = (Cauchy::efficient(solver.scale(point)), solver.bounds[j]);
        let mut gaps = Vec::new();
        for gap in x[at.saturating_sub(GAPS_TRIED)..x.len().min(at + GAPS_TRIED)].windows(2) {
            let (gap, mut params) = ([gap[0].max(low), gap[1].min(high)], point.params.clone());
            params[j] = gap[0].midpoint(gap[1]);
            if gap[0] < gap[1] {
                let residuals = solver.problem.plain_residuals(&params)?;
                gaps.push((solver.loss(&loss, &residuals)?, gap, params));
            }
        }
        let Some(best) = gaps.iter().min_by(|a, b| a.0.total_cmp(&b.0)) else { continue };
        let plausible = || gaps.iter().filter(|gap| gap.0 <= best.0 + PLAUSIBLE_STEP);
        let is_as_good = best.0 <= solver.loss(&loss, &point.residuals)? * (1.0 + 1e-9);
        if is_as_good && plausible().count() < gaps.len() {
            let ends = plausible().flat_map(|gap| gap.1).map(|end| (end - best.2[j]).abs());
            steps.push((j, ends.fold(0.0, f64::max) / REACH));
            *point = Point {
                residuals: solver.problem.plain_residuals(&best.2)?,
                params: best.2.clone(),
            };
        }
    }
    Ok(steps)
}
