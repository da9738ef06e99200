//! Finds, by calling the function, the parameters that enter it linearly.

use super::formula::{Formula, Linear};
use super::prior::Prior;
use super::tuning::{BETWEEN, FAINT, PROBES};
use crate::Result;
use crate::linalg::{difference, max_magnitude};
use crate::model::kernel::Generator;

/// A parameter joins if the function is straight along a line that moves it and those that have
/// joined, so only one factor of a product does. The search checks its results by a plain call.
pub fn detect(formula: &mut Formula, prior: &Prior, rng: &mut Generator) -> Result<Linear> {
    let (mut linear, mut open) = (Linear::default(), formula.nonlinear());
    for probe in 0..PROBES {
        if open.is_empty() {
            break;
        }
        let mut point = match probe {
            0 => prior.guess.clone(),
            _ if probe % 3 == 2 => prior.draw_on_axis(&formula.bounds, rng),
            _ => prior.draw(rng),
        };
        // At its origin, a linear parameter would switch others off.
        for &j in open.iter().chain(&linear.indices) {
            if point[j] == formula.origin(j) {
                point[j] = formula.beside(j, point[j], 0.77 * prior.sizes[j]);
            }
        }
        // A term may be lost beside a far greater one, as a constant is beside a line on Unix time.
        for &j in linear.indices.iter().filter(|_| probe % 2 == 1) {
            let origin = formula.origin(j);
            point[j] = origin + (point[j] - origin) * FAINT.powi(1 + probe as i32 / 2);
        }
        let output = formula.call(&point)?;
        let size = max_magnitude(&output);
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
            let effect = max_magnitude(&difference(&alone, &output));
            if !(effect > 1e-7 * size && effect.is_finite()) {
                undecided.push(j);
                continue;
            }
            let together = [&linear.indices[..], &[j]].concat();
            let between =
                if together.len() > 1 { toward_origin(&together, BETWEEN)? } else { alone };
            let base = toward_origin(&together, 0.0)?;
            let bend = |t: usize| between[t] - base[t] - BETWEEN * (output[t] - base[t]);
            if max_magnitude(&Vec::from_iter((0..base.len()).map(bend)))
                <= 1e-9 * effect + 1e-14 * size
            {
                let at_zero = together.iter().all(|&i| formula.origin(i) == 0.0);
                linear = Linear {
                    indices: together,
                    homogeneous: at_zero && max_magnitude(&base) == 0.0,
                };
            }
        }
        open = undecided;
    }
    Ok(linear)
}
