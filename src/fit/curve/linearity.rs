//! Finds, by calling the function, the parameters that enter it linearly.

use rand_xoshiro::Xoshiro256PlusPlus;

use super::formula::{Formula, Linear, largest};
use super::prior::Prior;
use crate::Result;

/// Points to try before giving up on a parameter that has no effect, or no finite one.
const PROBES: usize = 12;
/// Where along a line its straightness is tested. No symmetry of a function would pass there.
const BETWEEN: f64 = 0.382;

/// A parameter joins if the function is straight along a line that moves it and those that have
/// joined, so only one factor of a product does. The search checks its results by a plain call.
pub fn detect(
    formula: &mut Formula,
    prior: &Prior,
    rng: &mut Xoshiro256PlusPlus,
) -> Result<Linear> {
    let (mut linear, mut open) = (Linear::default(), formula.nonlinear());
    for probe in 0..PROBES {
        if open.is_empty() {
            break;
        }
        let mut point = if probe == 0 { prior.guess.clone() } else { prior.draw(rng) };
        // At its origin, a linear parameter would switch others off.
        for &j in open.iter().chain(&linear.indices) {
            if point[j] == formula.origin(j) {
                point[j] = formula.beside(j, point[j], 0.77 * prior.sizes[j]);
            }
        }
        let output = formula.call(&point)?;
        let size = largest(&output);
        if !size.is_finite() {
            continue;
        }
        let mut undecided = Vec::new();
        for j in open {
            let mut toward_origin = |indices: &[usize], share: f64| {
                let mut moved = point.clone();
                for &i in indices {
                    let origin = formula.origin(i);
                    moved[i] = origin + share * (moved[i] - origin);
                }
                formula.call(&moved)
            };
            let alone = toward_origin(&[j], BETWEEN)?;
            let effect = largest(&Vec::from_iter(alone.iter().zip(&output).map(|(a, b)| a - b)));
            if !(effect > 1e-7 * size && effect.is_finite()) {
                undecided.push(j);
                continue;
            }
            let together = [&linear.indices[..], &[j]].concat();
            let between =
                if together.len() > 1 { toward_origin(&together, BETWEEN)? } else { alone };
            let base = toward_origin(&together, 0.0)?;
            let bend = |t: usize| between[t] - base[t] - BETWEEN * (output[t] - base[t]);
            if largest(&Vec::from_iter((0..base.len()).map(bend))) <= 1e-9 * effect + 1e-14 * size {
                let at_zero = together.iter().all(|&i| formula.origin(i) == 0.0);
                linear =
                    Linear { indices: together, homogeneous: at_zero && largest(&base) == 0.0 };
            }
        }
        open = undecided;
    }
    Ok(linear)
}
