use proptest::prelude::*;

use super::*;
use crate::Runtime;
use crate::simd::LANES;
use crate::simd::sort::tests::{awkward, plainly_sorted, seeded};

const COSTS: [Cost; 3] = [Cost::Wilcoxon, Cost::Squared, Cost::Absolute];

/// The definitions. The norm is taken about the median, which changes only its rounding.
fn plain(cost: Cost, errors: &[f64]) -> f64 {
    match cost {
        Cost::Squared => errors.iter().map(|e| e * e).sum(),
        Cost::Absolute => errors.iter().map(|e| e.abs()).sum(),
        Cost::Wilcoxon => {
            let (sorted, len) = (plainly_sorted(errors), errors.len());
            let score = |i: usize| 12f64.sqrt() * ((i + 1) as f64 / (len + 1) as f64 - 0.5);
            sorted.iter().enumerate().map(|(i, e)| score(i) * (e - sorted[len / 2])).sum()
        }
    }
}

fn close(found: f64, expected: f64) -> bool {
    found == expected || (found - expected).abs() <= 1e-11 * expected + 1e-300
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn costs_match_their_definitions(errors in awkward(30_000)) {
        for cost in COSTS {
            prop_assert!(close(cost.of(&mut errors.clone()), plain(cost, &errors)));
        }
    }

    #[test]
    fn a_cutoff_never_changes_a_decision(errors in awkward(30_000), share in 0.0..1.0) {
        let norm = Cost::Wilcoxon.of(&mut errors.clone());
        let mut scorer = Scorer::new(Cost::Wilcoxon, errors.len());
        prop_assert_eq!(scorer.score(&mut errors.clone(), norm), norm);
        let beaten = scorer.score(&mut errors.clone(), share * norm);
        prop_assert!(beaten == norm || beaten == f64::INFINITY);
    }

    #[test]
    fn rows_and_lanes_score_as_single_records_do(errors in awkward(8_000), count in 1..=LANES) {
        let (len, runtime) = (errors.len() / LANES, Runtime::new(Some(1)));
        prop_assume!(len > 0);
        let rows = &errors[..len * LANES];
        for cost in COSTS {
            let alone: Vec<_> = rows.chunks(len).map(|row| cost.of(&mut row.to_vec())).collect();
            let (mut scorer, mut found) = (Scorer::new(cost, len), [0.0; LANES]);
            scorer.score_rows(&mut rows.to_vec(), &[f64::MAX; LANES], &mut found, &runtime).unwrap();
            prop_assert_eq!(&found[..], &alone);
            if cost == Cost::Wilcoxon && cost.suits_lanes(len) {
                let mut found = vec![0.0; count];
                scorer.score_side_by_side(&rows[..count * len], &mut found);
                prop_assert_eq!(&found[..], &alone[..count]);
            }
            let mut table: Vec<_> = (0..rows.len()).map(|i| rows[i % LANES * len + i / LANES]).collect();
            let found = scorer.score_lanes(&mut table);
            prop_assert!(found.iter().zip(alone).all(|(&found, alone)| close(found, alone)));
        }
    }

    #[test]
    fn arranged_scores_bound_every_norm(errors in awkward(10_000), roughly: bool, turn in 0..3usize) {
        let (len, runtime) = (errors.len(), Runtime::new(Some(1)));
        let mut scores = vec![f64::NAN; len];
        let mut scorer = Scorer::new(Cost::Wilcoxon, len);
        scorer.arrange_scores(&mut errors.clone(), roughly, &mut scores, &runtime).unwrap();
        // Weights that follow the scores are the hardest case; turned ones stand for the rest.
        let mut other = scores.clone();
        other.rotate_left(turn % len);
        let product: f64 = scores.iter().zip(&other).map(|(score, error)| score * error).sum();
        prop_assert!(product <= plain(Cost::Wilcoxon, &other) * (1.0 + 1e-12));
        prop_assert!(scores.iter().sum::<f64>().abs() < 1e-12 * len as f64);
    }

    #[test]
    fn an_error_that_is_not_finite_costs_infinity(
        mut errors in awkward(16_000),
        place: prop::sample::Index,
        bad in prop::sample::select(&[f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY]),
    ) {
        let len = errors.len().div_ceil(LANES);
        errors.resize(len * LANES, 1.0);
        let place = place.index(errors.len());
        errors[place] = bad;
        for cost in COSTS {
            prop_assert_eq!(cost.of(&mut errors.clone()), f64::INFINITY);
            let found = Scorer::new(cost, len).score_lanes(&mut errors.clone());
            prop_assert_eq!(found[place % LANES], f64::INFINITY);
        }
    }
}

#[test]
fn a_clear_loser_is_not_sorted() {
    let mut errors: Vec<_> = (0..10_000).map(|t| f64::from(t).sin()).collect();
    let cutoff = 0.999 * plain(Cost::Wilcoxon, &errors);
    assert_eq!(Scorer::new(Cost::Wilcoxon, errors.len()).score(&mut errors, cutoff), f64::INFINITY);
}
