//! The derivatives, the two layouts and changes of units, each against a plain simulation.

use proptest::prelude::*;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::blocks::{Fir, Lags, Mlp, Narx, Oe, Piecewise, Polynomial, Tanh};
use super::kernel::Pinned;
use super::*;
use crate::Runtime;
use crate::data::{Affine, Extent};
use crate::simd::LANES;

/// Long enough to cross chunks, and no multiple of a vector.
const SAMPLES: usize = 531;

fn any_model() -> impl Strategy<Value = Model> {
    let lags = || (1..4usize, 0..12usize).prop_map(|(count, delay)| Lags::new(count, delay));
    let power = |degree| Block::Polynomial(Polynomial { degree });
    let smooth = prop::sample::select(vec![power(2), power(3), Block::Mlp(Mlp::tanh(2))]);
    let block = prop_oneof![
        lags().prop_map(|Lags { nb, delay }| Block::Fir(Fir { taps: nb, delay })),
        (lags(), 0..4usize).prop_map(|(lags, nf)| Block::Oe(Oe { lags, nf })),
        prop::sample::select(vec![Block::Tanh(Tanh {}), Block::Piecewise(Piecewise { knots: 4 })]),
        smooth.clone(),
        (lags(), 0..3usize, smooth).prop_map(|(lags, na, f)| Block::Narx(Narx {
            lags,
            na,
            f: f.into()
        })),
    ];
    (prop::collection::vec(block, 1..4), 1..3usize)
        .prop_filter_map("ends in one signal", |(blocks, inputs)| Model::new(blocks, inputs).ok())
}

/// Parameters and then a state, small enough to keep any feedback stable; and inputs.
fn draw(model: &Model, seed: u64) -> (Vec<f64>, Vec<f64>) {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut numbers =
        |count, size: f64| (0..count).map(|_| rng.random_range(-size..size)).collect::<Vec<_>>();
    let mut point = numbers(model.n_params() + model.n_states(), 0.15);
    for node in model.nodes.iter().filter(|node| node.kernel.knots().is_some()) {
        point[node.params.clone()][..4].copy_from_slice(&[-0.4, -0.1, 0.05, 0.5]);
    }
    (point, numbers(model.inputs * SAMPLES, 0.5))
}

fn simulate(
    model: &Model,
    layout: Layout,
    params: &[f64],
    state: Option<&[f64]>,
    inputs: &[f64],
) -> Vec<f64> {
    let (mut signals, mut output) = (Signals::new(&model.nodes, layout), Vec::new());
    model.reset(&mut signals, params, state);
    let collect = |signals: &Signals, _| output.extend(model.output(signals, 0));
    model.run(&mut signals, inputs, SAMPLES, &Runtime::new(Some(1)), collect).unwrap();
    output
}

fn from_state(model: &Model, point: &[f64], inputs: &[f64]) -> Vec<f64> {
    let (params, state) = point.split_at(model.n_params());
    simulate(model, Layout::Time, params, Some(state), inputs)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_chunks_give_the_same_output_and_its_derivatives(model in any_model(), seed: u64, steps in 1..=CHUNK) {
        let (point, inputs) = draw(&model, seed);
        let (params, state) = point.split_at(model.n_params());
        let columns = (0..params.len()).map(Column::Param).chain((0..state.len()).map(Column::State));
        let mut sensitivity = model.sensitivity(columns.chain([Column::Spare]).collect());
        let mut exact = vec![Vec::new(); point.len()];
        // In pieces of any length, each on a copy of the state, as a stream would run.
        let (mut signals, mut streamed) = (model.state(), Vec::<f64>::new());
        model.reset(&mut signals, params, Some(state));
        for start in (0..SAMPLES).step_by(steps) {
            let chunk = start..SAMPLES.min(start + steps);
            signals = signals.clone();
            model.advance(&mut signals, &inputs, chunk.clone());
            model.differentiate(&signals, &mut sensitivity);
            streamed.extend(model.output(&signals, 0));
            let (columns, stride) = model.jacobian(&mut sensitivity, 0);
            exact.iter_mut().enumerate().for_each(|(c, own)| own.extend_from_slice(&columns[c * stride..][..chunk.len()]));
        }
        let base = from_state(&model, &point, &inputs);
        prop_assert_eq!(&streamed, &base);
        for (c, exact) in exact.iter().enumerate() {
            let mut moved = point.clone();
            moved[c] += 1e-8;
            for ((after, before), exact) in from_state(&model, &moved, &inputs).iter().zip(&base).zip(exact) {
                prop_assert!(((after - before) / 1e-8 - exact).abs() < 1e-5, "column {c}");
            }
        }
    }

    #[test]
    fn both_layouts_agree(model in any_model(), seed: u64) {
        let inputs = draw(&model, seed).1;
        let rows: Vec<_> = (0..LANES as u64).map(|lane| draw(&model, seed ^ lane).0[..model.n_params()].to_vec()).collect();
        let together = simulate(&model, Layout::Candidates, &rows.concat(), None, &inputs);
        for (lane, row) in rows.iter().enumerate() {
            let own: Vec<f64> = together.iter().skip(lane).step_by(LANES).copied().collect();
            let alone = simulate(&model, Layout::Time, row, None, &inputs);
            let tolerance = if model.has_nonlinear_dynamics() { 1e-15 } else { 0.0 };
            prop_assert!(own.iter().zip(alone).all(|(a, b)| (a - b).abs() <= tolerance));
        }
    }

    #[test]
    fn restating_keeps_the_output(model in any_model(), seed: u64) {
        let (point, inputs) = draw(&model, seed);
        let allowed = |pin: Pinned| Affine { gain: if pin.gain { 1.0 } else { 3.0 }, shift: if pin.shift { 0.0 } else { 0.7 } };
        let changes: Vec<Affine> = model.pinned().into_iter().take(model.inputs).map(allowed).collect();
        let output = Affine { gain: if model.has_free_gain() { 20.0 } else { 1.0 }, shift: -5.0 };
        let count = model.n_params();
        let mut solution = [&point[..count], &[0.3], &point[count..]].concat();
        let mut extents = vec![Extent::of(&[-0.6, 0.0, 0.0, 0.6]); model.n_signals()];
        model.restate(&mut solution, &mut extents, &changes, output, 2.0);
        let offset = solution.remove(count);
        let changed: Vec<f64> = inputs.iter().enumerate().map(|(i, &u)| changes[i / SAMPLES].of(u)).collect();
        let pairs = from_state(&model, &point, &inputs).into_iter().zip(from_state(&model, &solution, &changed));
        for (old, new) in pairs.skip(model.last().known_from) {
            prop_assert!((output.of(old + 0.3) - (new + offset)).abs() < 1e-8);
        }
    }

    #[test]
    fn drawn_and_repaired_poles_are_stable(mut values in prop::collection::vec(-1.0..1.0f64, 1..7), wild: bool) {
        let filter = Model::new(vec![Block::Oe(Oe { lags: Lags::new(1, 0), nf: values.len() })], 1).unwrap();
        if wild {
            values.iter_mut().for_each(|f| *f *= 3.0);
            filter.last().kernel.repair(&mut values);
        } else {
            // Eigenvalues are too inexact to judge the integrators at the end of the range.
            values.iter_mut().for_each(|c| *c *= 0.9);
            filter.last().kernel.decode_start(&mut values, 30);
        }
        let order = values.len();
        let companion = faer::Mat::from_fn(order, order, |i, j| if i == 0 { -values[j] } else { f64::from(i == j + 1) });
        prop_assert!(companion.eigenvalues().unwrap().iter().all(|pole| pole.re.hypot(pole.im) < 1.0));
    }
}
