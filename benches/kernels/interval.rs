use std::hint::black_box;

use criterion::{Criterion, Throughput};
use steadfit::data::Matrix;
use steadfit::fit::band::{BandSettings, CoverageBand, Table};
use steadfit::model::blocks::Mlp;
use steadfit::model::map::{Map, Points, in_every_lane};
use steadfit::published::hu::{Envelope, EnvelopeSettings};
use steadfit::search::GaSettings;
use steadfit::simd::{LANES, load, math, store};
use steadfit::{Runtime, vectorized};

const VALUES: usize = 1024;

/// Evenly spread in `[0, 1)`, in no order. Each `stream` is another sequence.
fn scattered(count: usize, stream: f64) -> Vec<f64> {
    (0..count).map(|index| (index as f64 * stream.sqrt()).fract()).collect()
}

/// A noisy sine, with every tenth row an outlier.
fn dirty_rows(count: usize) -> (Vec<f64>, Vec<f64>) {
    let (x, noise) = (scattered(count, 2.0), scattered(count, 3.0));
    let height =
        |row: usize| if row.is_multiple_of(10) { 5.0 + 9.0 * noise[row] } else { noise[row] };
    let y = (0..count).map(|row| (6.0 * x[row]).sin() + 0.4 * height(row)).collect();
    (x, y)
}

fn functions(criterion: &mut Criterion) {
    let (x, mut y) = (scattered(VALUES + LANES, 2.0).split_off(LANES), vec![0.0; VALUES]);
    let mut group = criterion.benchmark_group("math");
    group.throughput(Throughput::Elements(VALUES as u64));
    macro_rules! bench {
        ($($function:ident),*) => {$(
            group.bench_function(stringify!($function), |bencher| bencher.iter(|| {
                vectorized!(simd => for at in (0..VALUES).step_by(LANES) {
                    store(math::$function(load(simd, &x, at)), &mut y, at);
                });
                black_box(&mut y);
            }));
        )*};
    }
    bench!(exp, sigmoid, tanh, ln);

    let mlp = Mlp::tanh(5);
    let params = in_every_lane(&scattered(mlp.n_params(1), 5.0));
    let points = Points { data: &x, starts: &[0] };
    group.bench_function("mlp", |bencher| {
        bencher.iter(|| {
            vectorized!(simd => for at in (0..VALUES).step_by(2 * LANES) {
                black_box(black_box(mlp).value::<_, 2>(simd, &params, points, at));
            });
        })
    });
}

fn bands(criterion: &mut Criterion) {
    let runtime = Runtime::new(Some(1));
    let settings = EnvelopeSettings {
        hidden: 5,
        omega: 0.01,
        epsilon: 1e-8,
        cost_weight: 5.0,
        reward_weight: 1.0,
        restarts: 0,
        search: GaSettings { generations: Some(100), ..GaSettings::default() },
    };
    for rows in [51, 1000] {
        let (x, y) = dirty_rows(rows);
        let x = Matrix::dense(&x, 1);
        let table = Table { x, y: &y, levels: &[0], weights: None, groups: None };
        let band = BandSettings {
            coverage: 0.9,
            reject: true,
            y_range: [f64::MIN, f64::MAX],
            signs: &[0],
        };
        criterion.bench_function(&format!("interval/envelope/{rows}"), |bencher| {
            bencher.iter(|| Envelope::fit(x, &y, &[0], &settings, 0, &runtime).unwrap())
        });
        criterion.bench_function(&format!("interval/coverage/{rows}"), |bencher| {
            bencher.iter(|| CoverageBand::fit(table, band, 0, &runtime).unwrap())
        });
    }
}

pub fn benches(criterion: &mut Criterion) {
    functions(criterion);
    bands(criterion);
}
