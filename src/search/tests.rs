//! Whole runs of every search, through the entries that fits use.

use super::*;
use crate::Runtime;

const BOX: [(f64, f64); 5] = [(-2.0, 2.0); 5];

fn sphere(x: &[f64]) -> f64 {
    x.iter().map(|x| (x - 0.5).powi(2)).sum()
}

fn by_rows<Gene>(mut f: impl FnMut(&[Gene], f64) -> f64) -> impl Objective<Gene> {
    move |batch: Batch<Gene>, scores: &mut [f64]| {
        for (row, genes) in batch.genes.chunks_exact(batch.width).enumerate() {
            scores[row] = f(genes, batch.cutoffs[row]);
        }
        Ok(())
    }
}

fn solve(method: Method, stop: Stop, f: impl FnMut(&[f64], f64) -> f64) -> Outcome {
    minimize(&method, &BOX, &[], stop, 7, &mut by_rows(f), &Runtime::new(Some(1))).unwrap()
}

fn classic(rule: Classic, generations: Option<usize>) -> Method {
    Method::De(DeSettings { strategy: Strategy::Classic(rule), population: Some(30), generations })
}

#[test]
fn a_number_of_generations_is_run_exactly() {
    for method in [classic(Classic::rand1bin(0.9, 0.9), Some(100)), Method::adaptive(30, 100)] {
        let outcome = solve(method, Stop::within(50, 0.5), |x, _| sphere(x));
        assert_eq!((outcome.nfev, outcome.nit, outcome.history.len()), (3030, 100, 101));
        assert!(outcome.fun < 0.01 && outcome.fun == sphere(&outcome.x));
        assert!(outcome.history.is_sorted_by(|a, b| a >= b));
    }
}

#[test]
fn cutoffs_change_no_decision() {
    for method in [classic(Classic::rand1bin(0.5, 0.9), None), Method::default()] {
        let stop = Stop::within(20_000, 1e-6);
        let plain = solve(method, stop, |x, _| sphere(x));
        let lazy = |x: &[f64], cutoff| if sphere(x) > cutoff { f64::INFINITY } else { sphere(x) };
        assert_eq!(solve(method, stop, lazy).history, plain.history);
        assert_eq!(plain.reason, Reason::Converged);
        assert!(plain.fun < 1e-10);
    }
}

#[test]
fn the_ga_finds_reals_and_keeps_to_its_budget() {
    let outcome =
        solve(Method::Ga(GaSettings::default()), Stop::within(20_001, 0.0), |x, _| sphere(x));
    assert!(outcome.fun < 1e-8 && outcome.fun == sphere(&outcome.x));
    assert_eq!((outcome.nfev, outcome.reason), (20_001, Reason::Budget));
}

#[test]
fn the_ga_fills_mixed_substrings_and_skips_copies() {
    let layout = Layout::new(&[14, 14, 14, 14, 13, 100]).unwrap();
    let settings = GaSettings { generations: Some(600), ..GaSettings::default() };
    let mut zeros =
        by_rows(|x: &[u64], _| 169.0 - x.iter().map(|w| w.count_ones()).sum::<u32>() as f64);
    let runtime = Runtime::new(Some(1));
    let outcome = minimize_bits(&settings, &layout, &[], Stop::default(), 1, &mut zeros, &runtime);
    let Outcome { fun, nit, nfev, .. } = outcome.unwrap();
    assert_eq!((fun, nit), (0.0, 600));
    assert!(nfev < 600 * 40);
}
