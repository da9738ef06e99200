//! Chooses the terms of a [`Variation`]: a law, and then one at a time while each pays its price.

use super::evidence::Sample;
use super::likelihood::LogScale;
use super::variation::{Law, Shape, Term, Variation};
use crate::data::{median_magnitude, sorted};
use crate::simd::sort::{median, select};
use crate::{Result, Runtime};

const MAX_TERMS: usize = 6;
/// The rows that each term needs, and that lie on each side of a step.
const ROWS_PER_TERM: usize = 6;
/// A term is fitted if the score test promises this share of its price. The test is weak where
/// the scale varies much.
const PROMISING: f64 = 0.6;
const GROSS_PRICE: f64 = 1.0;
/// What a step or a knee costs more, in log-likelihood, for having its place chosen.
const PLACE_PRICE: f64 = 1.0;
/// What a law costs. Counts of about Poisson's own variance get as much back.
const LAW_PRICE: f64 = 2.0;
const POISSON_SCALES: std::ops::Range<f64> = 0.55..1.25;
/// The level below which the variance of counts is mostly that of their step.
const POISSON_KNEE: f64 = 0.25;
/// The share of the rows that lie at or near any knee, so that no single row gets a huge weight.
const WITHIN_KNEE: f64 = 0.04;
/// The knees that are tried fall by this factor, from the greatest distance.
const KNEE_RATIO: f64 = 4.0;
const MAX_KNEES: i32 = 12;
/// A power goes on to this many times the farthest distance. Beyond lie codes for lost readings.
const REACH: f64 = 4.0;
/// The share of the rows beyond each end of a ramp.
const RAMP_TAIL: f64 = 0.02;

/// What the errors of `sample` show. `are_counts` lets Poisson's law compete.
pub fn choose(sample: &Sample, law: Law, are_counts: bool, runtime: &Runtime) -> Result<Variation> {
    let count = sample.errors.len();
    if law == Law::Constant || count == 0 {
        return Ok(Variation::NONE);
    }
    let unit = median_magnitude(sample.errors.clone()).max(f64::MIN_POSITIVE);
    let errors = Vec::from_iter(sample.errors.iter().map(|error| error / unit));
    let even = LogScale::even(&errors);
    let inflation = inflation_by_colour(&errors);
    let (found, mut best) = best_law(sample, &even, law, are_counts, unit, inflation);
    let price = libm::log(count as f64 * sample.sources.len() as f64) - 1.0;
    while law == Law::Auto
        && best.terms.len() < MAX_TERMS.min((count / ROWS_PER_TERM).saturating_sub(1))
    {
        let mut rivals = Vec::new();
        for (term, promise) in candidates(sample, &best, runtime)? {
            if promise > gate(&best, price * inflation) {
                rivals.push(fit_term(sample, &best, term));
            }
        }
        let profit = |(fit, extra): &(LogScale, f64)| {
            (fit.likelihood - best.likelihood) / (inflation * fit.overdispersion()) - price - extra
        };
        match rivals.into_iter().max_by(|a, b| profit(a).total_cmp(&profit(b))) {
            Some(rival) if profit(&rival) > 0.0 => best = rival.0,
            _ => break,
        }
    }
    let mut variation = Variation { law: found, terms: best.terms, offset: 0.0 };
    if !variation.terms.is_empty() {
        variation.offset = libm::log(median(&mut variation.gains(&sample.values())));
    }
    Ok(variation)
}

/// The promise that a term of this `price` needs. A few gross errors that happen to be neighbours
/// raise the likelihood without limit, so among such the score test must convince by itself.
fn gate(fit: &LogScale, price: f64) -> f64 {
    if fit.has_gross_errors() {
        (price + GROSS_PRICE) * fit.overdispersion()
    } else {
        PROMISING * price
    }
}

/// How many errors in a row tell as much of the scale as one independent error would.
fn inflation_by_colour(errors: &[f64]) -> f64 {
    let agreement: f64 = errors.windows(2).map(|pair| (pair[0] * pair[1]).signum()).sum();
    let correlation = libm::sin(std::f64::consts::FRAC_PI_2 * agreement / errors.len() as f64);
    let square = correlation.max(0.0).powi(2);
    (1.0 + square) / (1.0 - square)
}

fn best_law<'a>(
    sample: &Sample,
    even: &LogScale<'a>,
    law: Law,
    are_counts: bool,
    unit: f64,
    inflation: f64,
) -> (Law, LogScale<'a>) {
    let (levels, origin) = (&sample.sources[0].values, sample.sources[0].origin);
    let [least, _, farthest] = distances(levels, origin);
    let mut best = (Law::Constant, even.clone());
    let mut most = if law == Law::Auto { even.likelihood } else { f64::NEG_INFINITY };
    let step = if are_counts { POISSON_KNEE * sample.count_size } else { least };
    for (rival, knee, gain) in [(Law::Relative, least, 1.0), (Law::Poisson, step, 0.5)] {
        let limit = if law == Law::Auto { REACH * farthest } else { f64::MAX };
        let term = Term { source: 0, shape: Shape::Power { origin, knee, limit }, gain };
        let is_open = match rival {
            _ if law != Law::Auto => rival == law,
            Law::Poisson => are_counts,
            _ => even.promise(term.shape, levels) > gate(even, LAW_PRICE),
        };
        if !is_open || !knee.is_normal() {
            continue;
        }
        let fit = even.with_law(term, levels);
        // The scale at one row, over that of true counts.
        let variance = sample.count_size * libm::hypot(knee, levels[0] - origin);
        let ratio = unit * libm::exp(fit.logs[0]) / variance.sqrt();
        let is_expected = rival == Law::Poisson && POISSON_SCALES.contains(&ratio);
        let worth = fit.likelihood - if is_expected { -LAW_PRICE } else { LAW_PRICE * inflation };
        if worth > most {
            (best, most) = ((rival, fit), worth);
        }
    }
    best
}

/// The least knee, the median distance from `origin`, and the greatest.
fn distances(values: &[f64], origin: f64) -> [f64; 3] {
    let mut distances = Vec::from_iter(values.iter().map(|value| (value - origin).abs()));
    let farthest = distances.iter().copied().fold(0.0, f64::max);
    let least = farthest / KNEE_RATIO.powi(MAX_KNEES);
    let mut at = |share: f64| select(&mut distances, (share * values.len() as f64) as usize);
    [(at(WITHIN_KNEE) / KNEE_RATIO).max(least), at(0.5).max(least), farthest]
}

/// The most promising term of each shape, with its promise.
fn candidates(sample: &Sample, fit: &LogScale, runtime: &Runtime) -> Result<Vec<(Term, f64)>> {
    let mut best = [None; 3];
    for (source, column) in sample.sources.iter().enumerate() {
        runtime.check()?;
        let (values, order, origin) = (&column.values[..], &column.order[..], column.origin);
        let at = |share: f64| values[order[(share * (order.len() - 1) as f64) as usize] as usize];
        let mut offer = |kind: usize, shape, promise: f64| {
            if best[kind].is_none_or(|(_, most)| promise > most) && promise > 0.0 {
                best[kind] = Some((Term { source, shape, gain: 0.0 }, promise));
            }
        };
        let (row, promise) = fit.best_step(values, order, ROWS_PER_TERM);
        offer(0, Shape::Step { at: values[row] }, promise);
        let [low, high] = [at(0.0), at(1.0)];
        if values.iter().all(|&value| value == low || value == high) {
            continue;
        }
        let ramp = Shape::Ramp { low: at(RAMP_TAIL), high: at(1.0 - RAMP_TAIL) };
        offer(1, ramp, fit.promise(ramp, values));
        let farthest = (origin - low).max(high - origin);
        let quartiles = sorted([0.25, 0.5, 0.75].into_iter().map(|q| (at(q) - origin).abs()));
        let knee = quartiles[1].max(farthest / KNEE_RATIO.powi(3));
        let power = Shape::Power { origin, knee, limit: REACH * farthest };
        offer(2, power, fit.promise(power, values));
    }
    Ok(best.into_iter().flatten().collect())
}

/// `fit` with the term, whose knee moves while that helps; and the price of any choice of place.
fn fit_term<'a>(sample: &Sample, fit: &LogScale<'a>, term: Term) -> (LogScale<'a>, f64) {
    let values = &sample.sources[term.source].values;
    let mut best = fit.with_term(term, values);
    let (origin, first, limit) = match term.shape {
        Shape::Power { origin, knee, limit } => (origin, knee, limit),
        Shape::Step { at } => {
            let above = values.iter().copied().filter(|&value| value > at);
            let is_given = above.clone().reduce(f64::min) == above.reduce(f64::max);
            return (best, if is_given { 0.0 } else { 2.0 * PLACE_PRICE });
        }
        Shape::Ramp { .. } => return (best, 0.0),
    };
    let [least, _, farthest] = distances(values, origin);
    for ratio in [KNEE_RATIO.recip(), KNEE_RATIO] {
        let mut knee = first;
        while if ratio < 1.0 { knee > least } else { knee * ratio < farthest } {
            let (moved, gain) = ((knee * ratio).max(least), best.terms[fit.terms.len()].gain);
            let shape = Shape::Power { origin, knee: moved, limit };
            let rival = fit.with_term(Term { shape, gain, ..term }, values);
            if rival.likelihood <= best.likelihood {
                break;
            }
            (best, knee) = (rival, moved);
        }
        if knee != first {
            break;
        }
    }
    (best, PLACE_PRICE)
}
