//! Variable projection: the parameters that enter a model linearly are solved for, not searched.

use crate::linalg::NormalEquations;

/// The share of the diagonal that is added to it. Equal columns then share their work.
const RIDGE: f64 = 1e-14;

/// Moves the entries of `params` that `unknowns` lists, and that `normal` is in, to their least
/// squares. One that meets a bound stays there, and the rest go on. Says whether that was finite.
pub fn solve_linear(
    mut normal: NormalEquations,
    unknowns: &[usize],
    params: &mut [f64],
    bounds: &[(f64, f64)],
) -> bool {
    let ridge = Vec::from_iter(normal.diagonal().iter().map(|entry| RIDGE * entry));
    let limits = |k: usize| bounds.get(unknowns[k]).copied().unwrap_or((f64::MIN, f64::MAX));
    while let Some(step) = normal.step(&ridge) {
        let wall = |k: usize| if step[k] > 0.0 { limits(k).1 } else { limits(k).0 };
        let room = |k: usize| (k, ((wall(k) - params[unknowns[k]]) / step[k]).abs());
        let blocked = (0..normal.shared).map(room).filter(|&(_, share)| share < 1.0);
        let first = blocked.min_by(|a, b| a.1.total_cmp(&b.1));
        let share = first.map_or(1.0, |(_, share)| share);
        for (k, &j) in unknowns.iter().enumerate() {
            params[j] = (params[j] + share * step[k]).clamp(limits(k).0, limits(k).1);
        }
        let Some((first, _)) = first else { return true };
        params[unknowns[first]] = wall(first);
        normal.gradient().iter_mut().for_each(|pull| *pull *= 1.0 - share);
        normal.hold(first);
    }
    false
}
