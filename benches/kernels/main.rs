//! Criterion benchmarks of every kernel. Pick some with `cargo bench -- <filter>`.

mod cost;
mod interval;
mod model;
mod regression;
mod search;

criterion::criterion_group!(
    kernels,
    cost::benches,
    model::benches,
    search::benches,
    interval::benches,
    regression::benches
);
criterion::criterion_main!(kernels);
