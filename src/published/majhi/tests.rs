use proptest::prelude::*;

use super::FirObjective;
use crate::Runtime;
use crate::cost::{Loss, Wilcoxon};
use crate::model::convolution::evaluate;
use crate::model::kernel::Tap;
use crate::search::{Batch, Classic, DeSettings, Method, Objective, Stop, Strategy, minimize};
use crate::simd::sort::tests::{awkward, seeded};

/// Some lags of each of two inputs.
fn taps_of(count: usize, delay: usize) -> Vec<Tap> {
    let run = |signal, lags: std::ops::Range<usize>| lags.map(move |lag| Tap { signal, lag });
    run(0, delay..delay + count).chain(run(1, 0..count / 3)).collect()
}

fn wave(len: usize) -> Vec<f64> {
    (0..len).map(|t| ((t * t) as f64).sin()).collect()
}

fn plain_output(taps: &[Tap], params: &[f64], inputs: &[f64]) -> Vec<f64> {
    let len = inputs.len() / 2;
    let sample =
        |tap: &Tap, t: usize| t.checked_sub(tap.lag).map_or(0.0, |t| inputs[tap.signal * len + t]);
    (0..len).map(|t| taps.iter().zip(params).map(|(tap, p)| p * sample(tap, t)).sum()).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, ..seeded() })]

    #[test]
    fn evaluate_is_the_plain_sum(
        log_len in 0.0..9.0f64, count in 1..20usize, delay in 0..40usize, candidates in 1..11usize,
    ) {
        let (taps, len) = (taps_of(count, delay), log_len.exp() as usize);
        let (inputs, params) = (wave(2 * len), wave(candidates * taps.len()));
        let mut outputs = vec![f64::NAN; candidates * len];
        evaluate(&taps, &params, &inputs, &mut outputs, &Runtime::new(Some(2))).unwrap();
        for (found, params) in outputs.chunks(len).zip(params.chunks(taps.len())) {
            let expected = plain_output(&taps, params, &inputs);
            prop_assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-12));
        }
    }

    /// Long enough to converge, where trials differ from their targets by rounding alone.
    #[test]
    fn no_short_cut_changes_a_search(noise in awkward(2_500), count in 1..12usize, seed: u64) {
        let (taps, len, runtime) = (taps_of(count * count / 10 + 1, 1), noise.len(), Runtime::new(Some(2)));
        let inputs = wave(2 * len);
        let clean = plain_output(&taps, &vec![0.5; taps.len()], &inputs);
        let output: Vec<_> = clean.iter().zip(noise).map(|(y, noise)| y + noise).collect();
        let mut unscreened = |batch: Batch<f64>, scores: &mut [f64]| {
            for (params, score) in batch.genes.chunks(batch.width).zip(scores) {
                let mut errors = vec![0.0; len];
                evaluate(&taps, params, &inputs, &mut errors, &runtime)?;
                errors.iter_mut().zip(&output).for_each(|(error, y)| *error = y - *error);
                *score = Wilcoxon.value(&mut errors, None, &runtime)?;
            }
            Ok(())
        };
        let history = |objective: &mut dyn Objective<f64>| {
            let strategy = Strategy::Classic(Classic::rand1bin(0.6, 0.9));
            let method = Method::De(DeSettings { strategy, population: Some(17), generations: Some(120) });
            let bounds = vec![(-2.0, 2.0); taps.len()];
            let outcome = minimize(&method, &bounds, &[], Stop::within(1, 0.0), seed, objective, &runtime).unwrap();
            (outcome.x, outcome.history)
        };
        let mut screened = FirObjective::new(&taps, &inputs, &output, &Wilcoxon, &runtime);
        prop_assert_eq!(history(&mut screened), history(&mut unscreened));
    }
}

#[test]
fn planes_settle_a_short_record_that_lost_before() {
    let (inputs, runtime) = (wave(200), Runtime::new(Some(1)));
    let output = plain_output(&taps_of(2, 0), &[1.0, 1.0], &inputs);
    let mut objective = FirObjective::new(&taps_of(2, 0), &inputs, &output, &Wilcoxon, &runtime);
    let mut score = |genes: &[f64]| {
        let mut scores = [0.0];
        objective.score(Batch { genes, width: 2, cutoffs: &[1.0] }, &mut scores).unwrap();
        scores[0]
    };
    assert!(score(&[2.0, 1.0]).is_finite());
    assert_eq!(score(&[1.9, 1.1]), f64::INFINITY);
    assert_eq!(score(&[1.0, 1.0]), 0.0);
}
