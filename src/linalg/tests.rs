//! Each routine against its definition, in plain sums.

use faer::Mat;
use faer::linalg::solvers::DenseSolveCore;
use proptest::prelude::*;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;
use crate::Runtime;
use crate::simd::sort::tests::seeded;

/// Small whole numbers make every sum exact, whatever its order.
fn whole_columns(rows: usize, count: usize, seed: u64) -> Columns {
    let (mut columns, mut rng) =
        (Columns::zeros(rows, count), Xoshiro256PlusPlus::seed_from_u64(seed));
    (0..count).for_each(|j| columns.column_mut(j).fill_with(|| f64::from(rng.random_range(-9..9))));
    columns
}

fn product(columns: &Columns, i: usize, j: usize, weights: &[f64]) -> f64 {
    (0..columns.rows).map(|t| weights[t] * columns.column(i)[t] * columns.column(j)[t]).sum()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, ..seeded() })]

    #[test]
    fn passes_match_plain_sums(log_rows in 0.0..8.7f64, count in 2..22usize, seed: u64) {
        let (columns, runtime) = (whole_columns(log_rows.exp() as usize, count, seed), Runtime::new(Some(2)));
        let (rows, weights, mix) = (columns.rows, columns.column(0), Vec::from_iter(columns.row(0)));
        let (normal, ones) = (columns.gram(count - 1, weights, &runtime).unwrap(), vec![1.0; rows]);
        let (projected, mut sums) = (columns.project(count, weights, &runtime).unwrap(), vec![f64::NAN; rows]);
        for (i, projected) in projected.into_iter().enumerate() {
            prop_assert_eq!(projected, product(&columns, i, 0, &ones));
            prop_assert!((0..count).all(|j| normal.at(i, j) == product(&columns, i, j, weights)));
        }
        columns.combine(&mix, &mut sums, &runtime).unwrap();
        prop_assert!((0..rows).all(|t| sums[t] == columns.row(t).zip(&mix).map(|(a, b)| a * b).sum::<f64>()));
    }

    #[test]
    fn a_factor_solves_and_inverts_as_lu_does(size in 1..90usize, seed: u64) {
        let (columns, damping) = (whole_columns(100, size + 1, seed), vec![0.5; size]);
        let mut normal = columns.gram(size, &[1.0; 100], &Runtime::new(Some(1))).unwrap();
        let inverse = Mat::from_fn(size, size, |i, j| normal.at(i, j) + 0.5 * f64::from(i == j)).partial_piv_lu().inverse();
        let (step, variances) = (normal.step(&damping).unwrap(), normal.factor(&damping).unwrap().inverse_diagonal());
        for j in 0..size {
            prop_assert!((step[j] - dot(inverse.col_as_slice(j), normal.gradient())).abs() < 1e-10);
            prop_assert!((variances[j] / inverse[(j, j)] - 1.0).abs() < 1e-10);
        }
    }

    #[test]
    fn groups_give_the_step_of_the_whole_matrix(shared in 0..4usize, own in 1..4usize, seed: u64) {
        let (runtime, count) = (Runtime::new(Some(1)), shared + own + 1);
        let (mut grouped, mut whole) = (NormalEquations::zeros(shared), Columns::zeros(60, shared + 3 * own + 1));
        for group in 0..3 {
            let (columns, mut products) = (whole_columns(20, count, seed ^ group as u64), vec![0.0; count * count]);
            add_gram(&columns.data, columns.stride, count, &[1.0; 20], &mut products);
            grouped.add(&products, count);
            for j in 0..count {
                let place = if j < shared { j } else if j < count - 1 { j + group * own } else { whole.count - 1 };
                whole.column_mut(place)[20 * group..][..20].copy_from_slice(columns.column(j));
            }
        }
        let (whole, damping) = (whole.gram(whole.count - 1, &[1.0; 60], &runtime).unwrap(), vec![2.0; whole.count - 1]);
        let step = grouped.step(&damping).unwrap();
        prop_assert!(max_magnitude(&difference(&step, &whole.step(&damping).unwrap())) < 1e-12);
        prop_assert!((grouped.slope(&step) - whole.slope(&step)).abs() < 1e-9);
    }
}

#[test]
fn a_basis_is_orthonormal_on_powers_of_years_and_finds_the_redundant_columns() {
    let (mut columns, weights) = (Columns::zeros(50, 8), [1.0; 50]);
    let year = |t: usize| 1.0 + t as f64 / 2000.0;
    let functions: [fn(f64) -> f64; 7] =
        [|_| 1.0, |x| x, |x| 3.0 * x - 1.0, |x| x * x, |_| 0.0, |x| x.powi(3), |x| x.powi(4)];
    for (j, function) in functions.iter().enumerate() {
        columns
            .column_mut(j)
            .iter_mut()
            .enumerate()
            .for_each(|(t, cell)| *cell = function(year(t)));
    }
    let runtime = Runtime::new(Some(1));
    let basis = Basis::new(
        &columns,
        7,
        |gram, j| Basis::ROUNDING * gram.at(j, j).sqrt(),
        &weights,
        &runtime,
    )
    .unwrap();
    assert_eq!(Vec::from_iter(basis.nulls.iter().map(|null| null.len() - 1)), [2, 4]);
    let products = columns.gram_of(&basis.axes, &weights, &runtime).unwrap();
    assert!((0..5).all(|i| (0..5).all(|j| (products.at(i, j) - f64::from(i == j)).abs() < 1e-4)));
}
