use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::outliers::{fences, flag_series};
use super::*;
use crate::Runtime;
use crate::data::sorted;

#[test]
fn the_scale_ignores_up_to_half_of_one_sided_outliers() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    for outliers in [0, 1000, 3000, 4900] {
        let mut values: Vec<f64> =
            (0..10_000).map(|_| 5.0 + 2.0 * rng.sample::<f64, _>(StandardNormal)).collect();
        values[..outliers].iter_mut().for_each(|v| *v += rng.random_range(30.0..300.0));
        let (centre, spread) = location_and_scale(&mut values);
        assert!((centre - 5.0).abs() < 0.1 && (spread - 2.0).abs() < 0.1, "{centre} {spread}");
    }
}

#[test]
fn a_swell_is_spared_and_a_burst_is_not() {
    let swell = |t: usize| 30.0 * (-((t as f64 - 100.0) / 15.0).powi(2)).exp();
    let mut residuals: Vec<f64> = (0..400).map(|t| swell(t) + (t as f64).sin()).collect();
    residuals[300..330].fill(30.0);
    let flags = flag_series(&residuals, &[1.0; 400], 1.0, &Runtime::new(Some(1))).unwrap();
    assert!((0..400).all(|t| flags[t] == (300..330).contains(&t)));
}

/// Evenly spaced quantiles of a distribution.
fn ideal(count: usize, inverse: impl Fn(f64) -> f64) -> Vec<f64> {
    (0..count).map(|rank| inverse((rank as f64 + 0.5) / count as f64)).collect()
}

fn flagged(values: &[f64]) -> usize {
    let [low, high] = fences(&sorted(values.iter().copied()));
    values.iter().filter(|&&value| value < low || value > high).count()
}

const SHAPES: [fn(f64) -> f64; 5] = [
    |p| 3.4 * (p - 0.5),
    |p| (p / (1.0 - p)).ln() / 1.8,
    |p| -(1.0 - p).ln() - 0.4,
    |p| (2.0 * p - 1.0) / (2.0 * p * (1.0 - p)).sqrt(),
    |p| (1.0 - p).powf(-0.5) - 1.2,
];

#[test]
fn no_tail_is_cut_from_uniform_to_pareto() {
    for shape in SHAPES {
        for count in [10, 50, 500, 50_000] {
            assert_eq!(flagged(&ideal(count, shape)), 0);
        }
    }
}

#[test]
fn outliers_are_cut_on_both_sides_at_any_share() {
    for shape in SHAPES {
        for each in [2, 20, 200] {
            let mut values = ideal(500, shape);
            values.extend(ideal(each, |p| 400.0 + 900.0 * p));
            values.extend(ideal(each, |p| -300.0 - 100.0 * p));
            assert_eq!(flagged(&values), 2 * each);
        }
    }
}
