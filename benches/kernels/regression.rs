use std::hint::black_box;

use criterion::{Criterion, Throughput};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;
use steadfit::Runtime;
use steadfit::cost::{Scores, tau};
use steadfit::fit::rank;
use steadfit::linalg::add_gram;
use steadfit::simd::Buffer;
use steadfit::simd::sort::sort;

fn noise(count: usize, seed: u64) -> Vec<f64> {
    Xoshiro256PlusPlus::seed_from_u64(seed).sample_iter(StandardNormal).take(count).collect()
}

/// Its throughput is in multiply-adds.
fn gram(criterion: &mut Criterion) {
    const ROWS: usize = 224;
    let mut group = criterion.benchmark_group("gram");
    for count in [3, 6, 12, 30, 100] {
        let mut cells = Buffer::zeros((count + 1) * ROWS);
        cells.copy_from_slice(&noise((count + 1) * ROWS, 0));
        let (weights, columns) = cells.split_at(ROWS);
        let mut products = vec![0.0; count * count];
        group.throughput(Throughput::Elements((ROWS * count * (count + 1) / 2) as u64));
        group.bench_function(format!("{count} columns"), |bencher| {
            bencher.iter(|| add_gram(black_box(columns), ROWS, count, weights, &mut products));
        });
    }
}

fn rank_fits(criterion: &mut Criterion) {
    let (mut group, runtime) = (criterion.benchmark_group("rank"), Runtime::new(Some(1)));
    for rows in [100, 100_000] {
        let (x, mut y) = (noise(10 * rows, 0), noise(rows, 1));
        for (name, seed) in [("all rows", None), ("high breakdown", Some(0))] {
            group.bench_function(format!("{name}/{rows}"), |bencher| {
                bencher.iter(|| rank::fit(&x, &y, None, Scores::Wilcoxon, seed, &runtime));
            });
        }
        sort(&mut y);
        group.bench_function(format!("tau/{rows}"), |bencher| {
            bencher.iter(|| tau(black_box(&y), Scores::Wilcoxon, 10, &runtime));
        });
    }
}

pub fn benches(criterion: &mut Criterion) {
    gram(criterion);
    rank_fits(criterion);
}
