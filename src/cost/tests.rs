use proptest::prelude::*;

use super::wilcoxon::Scorer;
use super::*;
use crate::Runtime;
use crate::simd::LANES;
use crate::simd::sort::tests::{awkward, plainly_sorted, seeded};

/// The definition, about the median, which changes only its rounding.
fn plain_norm(errors: &[f64]) -> f64 {
    let (sorted, len) = (plainly_sorted(errors), errors.len());
    let score = |i: usize| 12f64.sqrt() * ((i + 1) as f64 / (len + 1) as f64 - 0.5);
    sorted.iter().enumerate().map(|(i, e)| score(i) * (e - sorted[len / 2])).sum()
}

fn value(loss: &dyn Loss, errors: &[f64], counts: Counts) -> f64 {
    loss.value(&mut errors.to_vec(), counts, &Runtime::new(Some(1))).unwrap()
}

fn score(errors: &[f64], cutoff: f64) -> f64 {
    Scorer::new(errors.len()).score(&mut errors.to_vec(), cutoff, &Runtime::new(Some(1))).unwrap()
}

fn close(found: f64, expected: f64) -> bool {
    found == expected || (found - expected).abs() <= 1e-11 * expected + 1e-300
}

fn every_loss() -> Vec<&'static dyn Loss> {
    let others: [&dyn Loss; 2] = [&Cauchy { width: 0.7 }, &Bisquare { width: 1.5 }];
    let forms = |cost: &'static dyn Cost| cost.anchored().into_iter().chain([cost as &dyn Loss]);
    COSTS.into_iter().flat_map(forms).chain(others).collect()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn costs_match_their_definitions(errors in awkward(30_000)) {
        prop_assert!(close(value(&Squared, &errors, None), errors.iter().map(|e| e * e).sum()));
        prop_assert!(close(value(&Absolute, &errors, None), errors.iter().map(|e| e.abs()).sum()));
        prop_assert!(close(value(&Wilcoxon, &errors, None), plain_norm(&errors)));
    }

    #[test]
    fn losses_match_their_definitions(errors in prop::collection::vec(-3.0..3.0f64, 9..99)) {
        let squares = || errors.iter().map(|e| (e / 2.0).powi(2));
        let bisquare = squares().map(|square| 1.0 - (1.0 - square.min(1.0)).powi(3)).sum();
        let losses = (Bisquare { width: 2.0 }, Cauchy { width: 2.0 });
        prop_assert!(close(value(&losses.0, &errors, None), bisquare));
        prop_assert!(close(value(&losses.1, &errors, None), squares().map(f64::ln_1p).sum()));
    }

    #[test]
    fn a_count_is_a_number_of_repeats(rows in prop::collection::vec((-3.0..3.0f64, 1..4usize), 9..99)) {
        let (errors, counts): (Vec<f64>, Vec<f64>) = rows.iter().map(|&(e, n)| (e, n as f64)).unzip();
        let repeated = Vec::from_iter(rows.iter().flat_map(|&(error, count)| vec![error; count]));
        for loss in every_loss() {
            prop_assert!(close(value(loss, &errors, Some(&counts)), value(loss, &repeated, None)));
        }
    }

    #[test]
    fn weights_give_the_gradient(len in 20..60usize, phase in 0.0..6.0f64) {
        let errors = Vec::from_iter((0..len).map(|t| (0.3 + t as f64 / 50.0) * (t as f64 + phase).sin().signum()));
        for loss in every_loss() {
            let mut centred = errors.clone();
            let weights = loss.weights(&mut centred, None, &Runtime::new(Some(1))).unwrap();
            let slope = |t: usize| {
                let moved = Vec::from_iter((0..len).map(|i| errors[i] + 1e-7 * f64::from(i == t)));
                (value(loss, &moved, None) - value(loss, &errors, None)) / 1e-7
            };
            let pulls = Vec::from_iter((0..len).map(|t| (weights[t] * centred[t], slope(t))));
            let (pull, own) = pulls.iter().max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
            prop_assert!(pulls.iter().all(|(other, slope)| (other / pull - slope / own).abs() < 1e-4));
        }
    }

    #[test]
    fn a_cutoff_never_changes_a_decision(errors in awkward(30_000), share in 0.0..1.0) {
        let norm = value(&Wilcoxon, &errors, None);
        prop_assert_eq!(score(&errors, norm), norm);
        prop_assert!([norm, f64::INFINITY].contains(&score(&errors, share * norm)));
    }

    #[test]
    fn lanes_score_as_single_records_do(errors in awkward(8_000), count in 1..=LANES) {
        let len = errors.len() / LANES;
        prop_assume!(len > 0);
        let rows = &errors[..len * LANES];
        for cost in COSTS {
            let alone = Vec::from_iter(rows.chunks(len).map(|row| value(cost, row, None)));
            if cost.is_wilcoxon_norm() && Scorer::suits_lanes(len) {
                let mut found = vec![0.0; count];
                Scorer::new(len).score_side_by_side(&rows[..count * len], &mut found);
                prop_assert_eq!(&found[..], &alone[..count]);
            }
            let mut table = Vec::from_iter((0..len).map(|t| std::array::from_fn(|lane| rows[lane * len + t])));
            let found = cost.of_lanes(&mut table, &Runtime::new(Some(1))).unwrap();
            prop_assert!(found.iter().zip(alone).all(|(&found, alone)| close(found, alone)));
        }
    }

    #[test]
    fn arranged_scores_bound_every_norm(errors in awkward(10_000), roughly: bool, turn in 0..3usize) {
        let (len, runtime) = (errors.len(), Runtime::new(Some(1)));
        let mut scores = vec![f64::NAN; len];
        Scorer::new(len).arrange_scores(&mut errors.clone(), roughly, &mut scores, &runtime).unwrap();
        // Weights that follow the scores are the hardest case; turned ones stand for the rest.
        let mut other = scores.clone();
        other.rotate_left(turn % len);
        let product: f64 = scores.iter().zip(&other).map(|(score, error)| score * error).sum();
        prop_assert!(product <= plain_norm(&other) * (1.0 + 1e-12));
        prop_assert!(scores.iter().sum::<f64>().abs() < 1e-12 * len as f64);
    }

    #[test]
    fn an_error_that_is_not_finite_costs_infinity(
        mut errors in awkward(16_000),
        place: prop::sample::Index,
        bad in prop::sample::select(&[f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY]),
    ) {
        errors.resize(errors.len().next_multiple_of(LANES), 1.0);
        let place = place.index(errors.len());
        errors[place] = bad;
        for loss in every_loss() {
            prop_assert_eq!(value(loss, &errors, None), f64::INFINITY);
        }
        for cost in COSTS {
            let found = cost.of_lanes(errors.clone().as_chunks_mut().0, &Runtime::new(Some(1))).unwrap();
            prop_assert_eq!(found[place % LANES], f64::INFINITY);
        }
    }
}

#[test]
fn a_clear_loser_is_not_sorted() {
    let errors = Vec::from_iter((0..10_000).map(|t| f64::from(t).sin()));
    assert_eq!(score(&errors, 0.999 * plain_norm(&errors)), f64::INFINITY);
}
