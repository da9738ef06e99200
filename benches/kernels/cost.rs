use criterion::{BenchmarkId, Criterion, Throughput};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use steadfit::Runtime;
use steadfit::cost::wilcoxon::Scorer;
use steadfit::cost::{COSTS, Cost, Wilcoxon};
use steadfit::model::convolution::evaluate;
use steadfit::model::kernel::Tap;
use steadfit::published::majhi::FirObjective;
use steadfit::search::{Classic, DeSettings, Method, Stop, Strategy, minimize};
use steadfit::simd::{LANES, sort};

const LENGTHS: [usize; 4] = [100, 1_000, 10_000, 1_000_000];

/// Small errors, with 30% outliers.
fn errors(len: usize) -> Vec<f64> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let error = |_| rng.random_range(-1.0..1.0) * if rng.random_bool(0.3) { 20.0 } else { 0.05 };
    (0..len).map(error).collect()
}

fn taps(count: usize) -> Vec<Tap> {
    (0..count).map(|lag| Tap { signal: 0, lag }).collect()
}

/// Times a kernel, with the copy of its input. The records differ, or branches would be learnt.
fn on_records<R, K: FnMut(&mut [f64]) -> R>(
    criterion: &mut Criterion,
    name: &str,
    lengths: &[usize],
    kernel_for: impl Fn(usize) -> K,
) {
    let mut group = criterion.benchmark_group(name);
    for &len in lengths {
        let (source, mut kernel) = (errors(len.max(30_000)), kernel_for(len));
        let (mut records, mut copy) = (source.chunks_exact(len).cycle(), vec![0.0; len]);
        group.throughput(Throughput::Elements(len as u64)).sample_size(20);
        group.bench_function(BenchmarkId::from_parameter(len), |bencher| {
            bencher.iter(|| {
                copy.copy_from_slice(records.next().unwrap());
                kernel(&mut copy)
            })
        });
    }
}

pub fn benches(criterion: &mut Criterion) {
    let runtime = &Runtime::new(Some(1));
    on_records(criterion, "sort", &LENGTHS, |_| sort::sort);
    on_records(criterion, "median", &LENGTHS, |_| sort::median);
    on_records(criterion, "argsort", &LENGTHS, |_| {
        let mut order = Vec::new();
        move |values: &mut [f64]| sort::argsort(values, &mut order, runtime)
    });
    for cost in COSTS {
        on_records(criterion, cost.name(), &LENGTHS, |_| {
            |errors: &mut [f64]| cost.value(errors, None, runtime)
        });
    }
    on_records(criterion, "wilcoxon_of_a_loser", &LENGTHS, |len| {
        let mut scorer = Scorer::new(len);
        move |errors: &mut [f64]| scorer.score(errors, 0.0, runtime)
    });
    on_records(criterion, "wilcoxon_in_lanes", &[20 * LANES, 100 * LANES, 500 * LANES], |_| {
        |errors: &mut [f64]| Wilcoxon.of_lanes(errors.as_chunks_mut().0, runtime)
    });
    on_records(criterion, "fir_16_taps_by_8", &LENGTHS[..3], |len| {
        let (taps, params, mut outputs) = (taps(16), errors(16 * 8), vec![0.0; 8 * len]);
        move |input: &mut [f64]| evaluate(&taps, &params, input, &mut outputs, runtime)
    });
    on_records(criterion, "published_search", &LENGTHS[..2], |len| {
        let input: Vec<_> = (0..len).map(|t| ((t * t) as f64).sin()).collect();
        let strategy = Strategy::Classic(Classic::rand1bin(0.9, 0.9));
        let method =
            Method::De(DeSettings { strategy, population: Some(30), generations: Some(100) });
        move |output: &mut [f64]| {
            let objective = &mut FirObjective::new(&taps(3), &input, output, &Wilcoxon, runtime);
            minimize(&method, &[(-2.0, 2.0); 3], &[], Stop::within(1, 0.0), 0, objective, runtime)
        }
    });
}
