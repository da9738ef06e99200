//! Simulation of each kind of block, and whole default fits, which the derivatives dominate.

use criterion::{Criterion, Throughput};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use steadfit::Runtime;
use steadfit::cost::Wilcoxon;
use steadfit::data::Recording;
use steadfit::fit::identify::{Settings, identify};
use steadfit::model::blocks::{Lags, Narx, Oe, Piecewise, Polynomial, Tanh};
use steadfit::model::{Block, Model, System, evaluate};

const SAMPLES: usize = 2000;

pub fn benches(criterion: &mut Criterion) {
    let filter = |taps, nf| Block::Oe(Oe { lags: Lags::new(taps, 1), nf });
    let cubic = || Block::Polynomial(Polynomial { degree: 3 });
    let chains = [
        ("fir", vec![filter(16, 0)]),
        ("oe", vec![filter(3, 2)]),
        ("oe_tanh", vec![filter(3, 2), Block::Tanh(Tanh {})]),
        ("oe_cubic", vec![filter(3, 2), cubic()]),
        ("oe_piecewise", vec![filter(3, 2), Block::Piecewise(Piecewise { knots: 5 })]),
        ("narx_cubic", vec![Block::Narx(Narx { lags: Lags::new(3, 1), na: 2, f: cubic().into() })]),
    ];
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut noise =
        |count, size: f64| (0..count).map(|_| rng.random_range(-size..size)).collect::<Vec<_>>();
    let (inputs, runtime) = (noise(SAMPLES, 1.0), Runtime::new(Some(1)));
    let settings = Settings {
        cost: &Wilcoxon,
        search: None,
        bounds: None,
        reject_outliers: true,
        noise: steadfit::fit::identify::NoiseModel::Auto,
        initial: steadfit::fit::identify::Initial::Auto,
        linear: false,
        most_poles: None,
        seed: 0,
    };
    for (name, blocks) in chains {
        let model = Model::new(blocks, 1).unwrap();
        let mut group = criterion.benchmark_group(format!("model/{name}"));
        let mut params = noise(64 * model.n_params(), 0.05);
        params.chunks_mut(model.n_params()).for_each(|row| model.repair(row));
        let mut outputs = vec![0.0; 64 * SAMPLES];
        for candidates in [1, 64] {
            group.throughput(Throughput::Elements((candidates * SAMPLES) as u64));
            let (params, outputs) =
                (&params[..candidates * model.n_params()], &mut outputs[..candidates * SAMPLES]);
            group.bench_function(format!("evaluate/{candidates}"), |bencher| {
                bencher.iter(|| evaluate(&model, params, &inputs, outputs, &runtime).unwrap());
            });
        }
        let output = outputs.iter().zip(noise(SAMPLES, 1e-3)).map(|(y, noise)| y + noise).collect();
        let data = [Recording { inputs: inputs.as_slice().into(), outputs: output, len: SAMPLES }];
        group.throughput(Throughput::Elements(SAMPLES as u64)).sample_size(10);
        group.bench_function("identify", |bencher| {
            bencher.iter(|| identify(&model, &data, &settings, &runtime).unwrap())
        });
    }
}
