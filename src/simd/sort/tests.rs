use fearless_simd::{Level, dispatch};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;

pub fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

/// Finite numbers of the shapes that trouble sorts, with lengths spread evenly in the logarithm.
pub fn awkward(longest: usize) -> impl Strategy<Value = Vec<f64>> {
    (0.0..(longest as f64).ln(), 0..12, any::<u64>()).prop_map(|(log_len, shape, seed)| {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let len = log_len.exp() as usize;
        let value = |i: usize| {
            let (u, v) = (rng.random_range(-1.0..1.0f64), rng.random::<f64>());
            match shape {
                0 => u,
                1 => u / v.powi(3),
                2 => (3.0 * u).round(),
                3 => i as f64,
                4 => -(i as f64),
                5 => 7.5,
                6 if v < 0.97 => 0.0,
                7 => 1e15 + 100.0 * u,
                8 => u * 10f64.powf(580.0 * v - 290.0),
                9 => i.min(len - i) as f64,
                10 => u.signum() + v * 1e-13,
                _ => u * if v < 0.3 { 20.0 } else { 0.03 },
            }
        };
        (0..len).map(value).collect()
    })
}

pub fn plainly_sorted(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted
}

fn check_own_width<S: Simd>(simd: S, values: &[f64], rank: usize) {
    check_width::<S, S::f64s>(simd, values, rank);
}

fn check_width<S: Simd, V: Doubles<S>>(simd: S, values: &[f64], rank: usize) {
    let expected = plainly_sorted(values);
    let mut sorted = values.to_vec();
    quick::sort::<S, V>(simd, &mut sorted);
    assert_eq!(sorted, expected);

    let mut parted = values.to_vec();
    quick::select::<S, V>(simd, &mut parted, rank);
    assert_eq!(parted[rank], expected[rank]);
    assert_eq!(plainly_sorted(&parted[..rank]), expected[..rank]);
    assert_eq!(plainly_sorted(&parted[rank..]), expected[rank..]);

    let rows = values.as_chunks::<LANES>().0;
    let mut table = rows.to_vec();
    network::sort_columns::<S, V>(simd, &mut table, LANES);
    for lane in 0..LANES {
        let column = |rows: &[network::Row]| rows.iter().map(|row| row[lane]).collect::<Vec<_>>();
        assert_eq!(column(&table), plainly_sorted(&column(rows)));
    }
}

proptest! {
    #![proptest_config(seeded())]

    /// A CPU with AVX2 also runs the eight-lane logic that AVX-512 uses.
    #[test]
    fn every_width_sorts_and_selects(values in awkward(20_000), share in 0.0..1.0, infinite: bool) {
        let mut values = values;
        let rank = (share * values.len() as f64) as usize;
        if infinite {
            values[..rank].iter_mut().for_each(|value| *value = f64::INFINITY.copysign(*value));
        }
        for level in [Level::new(), Level::baseline()] {
            dispatch!(level, simd => check_own_width(simd, &values, rank));
        }
        #[cfg(target_arch = "x86_64")]
        if let Some(simd) = Level::new().as_avx2() {
            check_width::<_, fearless_simd::f64x8<_>>(simd, &values, rank);
        }
    }

    #[test]
    fn argsort_is_the_stable_order(values in awkward(20_000)) {
        let mut expected: Vec<u32> = (0..values.len() as u32).collect();
        expected.sort_by(|&a, &b| values[a as usize].partial_cmp(&values[b as usize]).unwrap());
        let mut order = vec![9];
        argsort(&values, &mut order, &crate::Runtime::new(Some(1))).unwrap();
        prop_assert_eq!(order, expected);
    }

    #[test]
    fn threads_sort_a_long_record(values in awkward(2_000), threads in 1..4usize) {
        prop_assume!(values.len() > 20);
        let longer = |i: usize| values[i % values.len()] * (1 + i / values.len() % threads.pow(4)) as f64;
        let mut sorted: Vec<_> = (0..2 * PIECE + values.len()).map(longer).collect();
        let mut expected = sorted.clone();
        expected.sort_unstable_by(f64::total_cmp);
        sort_on(&mut sorted, &Runtime::new(Some(threads))).unwrap();
        prop_assert!(sorted == expected);
    }

    #[test]
    fn median_is_the_middle(mut values in awkward(5_000)) {
        let (sorted, len) = (plainly_sorted(&values), values.len());
        prop_assert_eq!(median(&mut values), sorted[(len - 1) / 2].midpoint(sorted[len / 2]));
    }

    #[test]
    fn a_stray_nan_neither_hangs_nor_panics(mut values in awkward(5_000), step in 1..9usize) {
        values.iter_mut().step_by(step).for_each(|value| *value = f64::NAN);
        let mut order = Vec::new();
        argsort(&values, &mut order, &crate::Runtime::new(Some(1))).unwrap();
        order.sort_unstable();
        prop_assert!(order.into_iter().eq(0..values.len() as u32));
        median(&mut values.clone());
        sort(&mut values);
    }
}

/// A network that sorts every sequence of zeros and ones sorts everything.
#[test]
fn the_largest_tile_sorts_all_zeros_and_ones() {
    for first in (0..1usize << 16).step_by(LANES) {
        let mut rows: [network::Row; 16] = std::array::from_fn(|row| {
            std::array::from_fn(|lane| ((first + lane) >> row & 1) as f64)
        });
        vectorized!(simd => sort_columns(simd, &mut rows, LANES));
        assert!((0..LANES).all(|lane| rows.iter().map(|row| row[lane]).is_sorted()));
    }
}
