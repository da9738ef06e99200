//! The search loops, on objectives that cost next to nothing.

use std::hint::black_box;

use criterion::Criterion;
use steadfit::Runtime;
use steadfit::search::{
    self, Batch, Classic, DeSettings, GaSettings, Layout, Method, Stop, Strategy,
};

fn squares(batch: Batch<f64>, scores: &mut [f64]) -> steadfit::Result<()> {
    for (x, score) in batch.genes.chunks_exact(batch.width).zip(scores) {
        *score = x[0] * x[0] + x[1] * x[1] + x[2] * x[2];
    }
    Ok(())
}

fn hashed(batch: Batch<u64>, scores: &mut [f64]) -> steadfit::Result<()> {
    for (string, score) in batch.genes.chunks_exact(batch.width).zip(scores) {
        *score = (string[0] ^ string[1]) as u32 as f64;
    }
    Ok(())
}

pub fn benches(criterion: &mut Criterion) {
    let runtime = Runtime::new(Some(1));
    // A new seed each time, or the branch predictor learns the whole run.
    let mut seed = 0;
    for (width, population, generations) in [(3, 30, 100), (10, 100, 200), (100, 100, 200)] {
        let published = Strategy::Classic(Classic::rand1bin(0.9, 0.9));
        for (name, strategy) in [("rand1bin", published), ("adaptive", Strategy::Adaptive)] {
            let (id, bounds) = (
                format!("search/{name}/{width}x{population}x{generations}"),
                vec![(-2.0, 2.0); width],
            );
            let method = Method::De(DeSettings {
                strategy,
                population: Some(population),
                generations: Some(generations),
            });
            criterion.bench_function(&id, |bencher| {
                bencher.iter(|| {
                    seed += 1;
                    search::minimize(
                        &method,
                        &bounds,
                        &[],
                        Stop::default(),
                        seed,
                        &mut squares,
                        &runtime,
                    )
                })
            });
        }
    }

    let layout = Layout::new(&[&[14; 16][..], &[13, 13, 51]].concat()).unwrap();
    let settings =
        GaSettings { generations: Some(3000), mutation: Some(0.01), ..GaSettings::default() };
    criterion.bench_function("search/ga/301x50x3000", |bencher| {
        bencher.iter(|| {
            search::minimize_bits(
                &settings,
                &layout,
                &[],
                Stop::default(),
                1,
                &mut hashed,
                &runtime,
            )
        })
    });

    let layout = Layout::new(&[1000]).unwrap();
    let (strings, mut flags) = (vec![0x5a5a; 100 * layout.words()], vec![false; 100_000]);
    criterion.bench_function("search/unpack/1000x100", |bencher| {
        bencher.iter(|| layout.unpack(black_box(&strings), &mut flags))
    });
}
