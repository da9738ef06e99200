//! Where each parameter may plausibly lie, given its bounds, a guess and the range of x.

use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::model::kernel::Generator;
use crate::simd::sort::sort;

const QUANTILES: usize = 128;

/// Independent distributions, each held as its quantiles, so that a search can use the unit box.
pub struct Prior {
    quantiles: Vec<Vec<f64>>,
    /// The middle of each predictor, and its span.
    landmarks: Vec<f64>,
    /// The user's guess, or else the middle of the bounds, or else one.
    pub guess: Vec<f64>,
    /// Positive magnitudes that go with the guess.
    pub sizes: Vec<f64>,
}

impl Prior {
    pub fn new(
        bounds: &[(f64, f64)],
        guess: Option<&[f64]>,
        x_ranges: &[[f64; 2]],
        rng: &mut Generator,
    ) -> Self {
        // Bounds as wide as the numbers go mean none.
        let closed = |&(low, high): &(f64, f64)| high - low < 1e150;
        let fallback = |bounds: &(f64, f64)| match *bounds {
            (low, high) if closed(bounds) => low.midpoint(high),
            (low, high) => 1f64.max(low + 1.0).min(high - 1.0).clamp(low, high),
        };
        let given = |j: usize| guess.map(|guess| guess[j]).filter(|value| !value.is_nan());
        let guess =
            Vec::from_iter((0..bounds.len()).map(|j| given(j).unwrap_or(fallback(&bounds[j]))));
        let (mut quantiles, mut sizes) = (Vec::new(), Vec::new());
        for (pair @ &(low, high), &guess) in bounds.iter().zip(&guess) {
            let width = if closed(pair) && low < high { high - low } else { 1.0 };
            let size = if guess.is_normal() { guess.abs() } else { width };
            let mut values = Vec::with_capacity(QUANTILES + 1);
            if closed(pair) {
                let even = QUANTILES / 2;
                values.extend((0..=even).map(|i| low + (high - low) * (i as f64 / even as f64)));
            }
            for _ in 0..4 * QUANTILES {
                let value = draw_plausible(pair, size.copysign(guess), x_ranges, rng);
                if (low..=high).contains(&value) && value.is_finite() {
                    values.push(value);
                }
                if values.len() >= QUANTILES {
                    break;
                }
            }
            values.push(guess);
            values.iter_mut().for_each(|value| *value = value.clamp(low, high));
            sort(&mut values);
            quantiles.push(values);
            sizes.push(size);
        }
        let landmarks =
            x_ranges.iter().flat_map(|&[low, high]| [low.midpoint(high), high - low]).collect();
        Self { quantiles, landmarks, guess, sizes }
    }

    /// The value of parameter `j` below which `share` of its distribution lies.
    pub fn value(&self, j: usize, share: f64) -> f64 {
        let quantiles = &self.quantiles[j];
        let place = share * (quantiles.len() - 1) as f64;
        let below = quantiles[place as usize];
        let above = *quantiles.get(place as usize + 1).unwrap_or(&below);
        (below * (1.0 - place.fract()) + above * place.fract()).clamp(below, above)
    }

    pub fn draw(&self, rng: &mut Generator) -> Vec<f64> {
        (0..self.guess.len()).map(|j| self.value(j, rng.random())).collect()
    }

    /// Like a draw, but a bump with these parameters is likely to lie on the samples.
    pub fn draw_on_axis(&self, bounds: &[(f64, f64)], rng: &mut Generator) -> Vec<f64> {
        let mut params = self.draw(rng);
        for (value, &(low, high)) in params.iter_mut().zip(bounds) {
            *value = self.landmarks.choose(rng).map_or(*value, |mark| mark.clamp(low, high));
        }
        params
    }

    /// How far parameters are from the guess, counting by magnitudes once they are far.
    pub fn distance(&self, params: &[f64]) -> f64 {
        let gaps = params.iter().zip(&self.guess).zip(&self.sizes);
        gaps.map(|((value, guess), size)| ((value - guess).abs() / size).ln_1p()).sum()
    }
}

/// A value of one of the kinds that parameters tend to be. It may be out of bounds.
fn draw_plausible(
    &(low, high): &(f64, f64),
    guess: f64,
    x_ranges: &[[f64; 2]],
    rng: &mut Generator,
) -> f64 {
    let (kind, share) = (rng.random_range(0..10), rng.random::<f64>());
    let decades = |from: f64, to: f64| libm::exp10(from + share * (to - from));
    let flipped = low < 0.0 && high > 0.0 && rng.random_bool(0.2);
    let sign = guess.signum() * if flipped { -1.0 } else { 1.0 };
    let (nearest, farthest) = (0f64.clamp(low, high).abs(), low.abs().max(high.abs()));
    let axis = if x_ranges.len() > 1 { rng.random_range(0..x_ranges.len()) } else { 0 };
    match (kind, x_ranges.get(axis).copied()) {
        // A place on the axis, a width, and a rate or frequency.
        (0 | 1, Some([first, last])) => first + share * (last - first),
        (2, Some([first, last])) => sign * (last - first) * decades(-2.5, 0.5),
        (3 | 4, Some([first, last])) => sign / (last - first) * decades(-0.5, 2.5),
        (5, _) => sign * decades(-1.0, 1.0),
        _ if farthest < 1e150 => {
            sign * farthest * decades((nearest / farthest).log10().max(-8.0), 0.0)
        }
        (6, _) => sign * (nearest + guess.abs() * decades(-4.0, 4.0)),
        (7, _) => sign * guess.abs() * decades(-1.3, 1.3),
        _ => sign * guess.abs() * decades(-0.4, 0.4),
    }
}
