//! A polynomial with a constant and all cross terms.

use std::ops::Range;

use fearless_simd::prelude::*;
use serde::{Deserialize, Serialize};

use super::wiring::{AddNode, Blueprint, Excitation, wire_jointly};
use crate::data::Affine;
use crate::model::kernel::{Generator, Kernel, MAX_PARAMS, WeightedSum};
use crate::model::map::{Map, Points, Wiring};
use crate::simd::{LANES, Vector, load, store};
use crate::{Result, ensure};

/// A start's coefficients fall by this with each degree, as standard variables reach about as far.
const REACH: f64 = 3.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Polynomial {
    pub degree: usize,
}

impl Blueprint for Polynomial {
    fn wire(&self, sources: &[usize], add: AddNode) -> Result<Vec<usize>> {
        wire_jointly(self, sources, add)
    }

    fn excitation(&self, _inputs: usize) -> Excitation {
        Excitation::Powers(self.degree)
    }

    fn joint_kernel(&self, variables: usize, feedback: usize) -> Result<Box<dyn Kernel>> {
        Ok(Box::new(Monomials::new(self.degree, variables, feedback)?))
    }
}

/// Terms go by degree and then by variable: `1, a, b, a^2, a b, b^2, a^3, ...`
#[derive(Debug)]
struct Monomials {
    /// The variables that each term multiplies, in increasing order.
    terms: Vec<Vec<usize>>,
    /// For each term below the top degree, where its multiples by each variable are listed.
    multiples: Vec<Vec<usize>>,
    /// The terms in fed-back variables alone, each as an earlier one of them times a variable.
    fed_back: Vec<(usize, usize)>,
    /// For each term, which of those it holds, and the term that is left.
    parts: Vec<(usize, usize)>,
}

impl Monomials {
    /// The first `feedback` variables are past outputs.
    fn new(degree: usize, variables: usize, feedback: usize) -> Result<Self> {
        let mut terms = vec![Vec::new()];
        let mut lower = 0;
        while terms[lower].len() < degree {
            for variable in terms[lower].last().copied().unwrap_or(0)..variables {
                terms.push([&terms[lower][..], &[variable]].concat());
            }
            lower += 1;
            ensure!(
                terms.len() <= MAX_PARAMS,
                "a polynomial of degree {degree} in {variables} variables has more than {MAX_PARAMS} terms"
            );
        }
        let mut polynomial =
            Self { terms, multiples: Vec::new(), fed_back: Vec::new(), parts: Vec::new() };
        let multiple = |term: &[usize], variable| {
            let mut product = [term, &[variable]].concat();
            product.sort_unstable();
            polynomial.index_of(&product)
        };
        polynomial.multiples = polynomial.terms[..lower]
            .iter()
            .map(|term| (0..variables).map(|variable| multiple(term, variable)).collect())
            .collect();
        let own: Vec<&Vec<usize>> =
            polynomial.terms.iter().filter(|term| term.iter().all(|&v| v < feedback)).collect();
        let place = |part: &[usize]| {
            own.partition_point(|other| (other.len(), &other[..]) < (part.len(), part))
        };
        let factored = |term: &&Vec<usize>| {
            term.split_last().map_or((0, 0), |(&last, rest)| (place(rest), last))
        };
        let split = |term: &Vec<usize>| {
            let (own, rest) = term.split_at(term.partition_point(|&v| v < feedback));
            (place(own), polynomial.index_of(rest))
        };
        (polynomial.fed_back, polynomial.parts) =
            (own.iter().map(factored).collect(), polynomial.terms.iter().map(split).collect());
        Ok(polynomial)
    }

    fn index_of(&self, term: &[usize]) -> usize {
        self.terms.partition_point(|other| (other.len(), &other[..]) < (term.len(), term))
    }
}

impl Kernel for Monomials {
    fn output_weights(&self, count: usize) -> Range<usize> {
        1..count
    }

    fn substitute(&self, coefficients: &mut [f64], variable: usize, change: Affine) {
        let (scale, shift) = (1.0 / change.gain, -change.shift / change.gain);
        let mut expanded = vec![0.0; coefficients.len()];
        for (term, &coefficient) in self.terms.iter().zip(&*coefficients) {
            let rest: Vec<usize> = term.iter().copied().filter(|&v| v != variable).collect();
            let power = (term.len() - rest.len()) as i32;
            let (mut index, mut binomial) = (self.index_of(&rest), 1.0);
            for kept in 0..=power {
                expanded[index] +=
                    coefficient * binomial * scale.powi(kept) * shift.powi(power - kept);
                binomial *= f64::from(power - kept) / f64::from(kept + 1);
                if kept < power {
                    index = self.multiples[index][variable];
                }
            }
        }
        coefficients.copy_from_slice(&expanded);
    }

    fn change_constants(&self, params: &mut [f64], change: Affine) {
        params[0] = change.of(params[0]);
    }

    fn term_size(&self, weight: usize, sizes: &[f64]) -> f64 {
        self.terms[weight].iter().map(|&variable| sizes[variable]).product()
    }

    fn decode_start(&self, coordinates: &mut [f64], _longest: usize) {
        let damp = |(c, term): (&mut f64, &Vec<usize>)| *c /= REACH.powi(term.len() as i32 - 1);
        coordinates.iter_mut().zip(&self.terms).for_each(damp);
        coordinates[0] = 0.0;
    }

    fn imitate(&self, params: &mut [f64], sum: &WeightedSum, _rng: &mut Generator) {
        params[1..=sum.weights.len()].copy_from_slice(sum.weights);
    }
}

impl Map for Monomials {
    fn n_params(&self, _variables: usize) -> usize {
        self.terms.len()
    }

    #[inline(always)]
    fn value<S: Simd, const N: usize>(
        &self,
        simd: S,
        params: &[f64],
        points: Points,
        at: usize,
    ) -> [Vector<S>; N] {
        if let [start] = *points.starts {
            let inputs = points.load::<S, N>(simd, start, at);
            let mut values = [load(simd, params, self.multiples.len() * LANES); N];
            for power in (0..self.multiples.len()).rev() {
                let coefficient = load(simd, params, power * LANES);
                for (value, x) in values.iter_mut().zip(inputs) {
                    *value = value.mul_add(x, coefficient);
                }
            }
            return values;
        }
        // Each term below the top degree is a common factor of the terms that extend it.
        let mut values = [load(simd, params, 0); N];
        let mut coefficients = params.as_chunks::<LANES>().0[1..].iter();
        for term in &self.terms[..self.multiples.len()] {
            let mut sums = [Vector::splat(simd, 0.0); N];
            let extensions = &points.starts[term.last().copied().unwrap_or(0)..];
            for (&start, coefficient) in extensions.iter().zip(&mut coefficients) {
                let coefficient = Vector::load_array_ref(simd, coefficient);
                for (sum, x) in sums.iter_mut().zip(points.load::<S, N>(simd, start, at)) {
                    *sum = coefficient.mul_add(x, *sum);
                }
            }
            for &variable in term {
                for (sum, x) in
                    sums.iter_mut().zip(points.load::<S, N>(simd, points.starts[variable], at))
                {
                    *sum *= x;
                }
            }
            for (value, sum) in values.iter_mut().zip(sums) {
                *value += sum;
            }
        }
        values
    }

    #[inline(always)]
    fn partials<S: Simd>(
        &self,
        simd: S,
        params: &[f64],
        points: Points,
        at: usize,
        partials: &mut [f64],
        stride: usize,
    ) {
        let count = self.terms.len();
        store(Vector::splat(simd, 1.0), partials, 0);
        for variable in 0..points.starts.len() {
            store(Vector::splat(simd, 0.0), partials, (count + variable) * stride);
        }
        for (index, (term, multiples)) in self.terms.iter().zip(&self.multiples).enumerate() {
            let product = load(simd, partials, index * stride);
            for (variable, (&multiple, &start)) in multiples.iter().zip(points.starts).enumerate() {
                store(product * load(simd, points.data, start + at), partials, multiple * stride);
                let power = 1 + term.iter().filter(|&&v| v == variable).count();
                let slope = load(simd, params, multiple * LANES) * power as f64;
                let row = (count + variable) * stride;
                store(slope.mul_add(product, load(simd, partials, row)), partials, row);
            }
        }
    }

    /// Only the few terms in past outputs have to wait for the last sample. All that multiplies
    /// them comes from the inputs, and is found for eight samples at once.
    #[inline(always)]
    fn filter<S: Simd>(&self, simd: S, wiring: Wiring, data: &mut [f64], steps: Range<usize>) {
        let Wiring { params, starts, origin, .. } = wiring;
        let one = Vector::splat(simd, 1.0);
        let mut products = vec![one; self.terms.len()];
        let mut weights = vec![one; self.fed_back.len()];
        let mut powers = vec![1.0; self.fed_back.len()];
        for first in steps.clone().step_by(LANES) {
            weights.fill(Vector::splat(simd, 0.0));
            for (index, (&(own, rest), coefficient)) in
                self.parts.iter().zip(params.as_chunks::<LANES>().0).enumerate()
            {
                if own == 0 {
                    let mut product = one;
                    for &variable in &self.terms[index] {
                        product *= load(simd, data, starts[variable] + first);
                    }
                    products[index] = product;
                }
                weights[own] =
                    products[rest].mul_add(Vector::load_array_ref(simd, coefficient), weights[own]);
            }
            for t in first..steps.end.min(first + LANES) {
                let lane = (t - first) % LANES;
                let mut sum = weights[0][lane];
                for (own, &(earlier, variable)) in self.fed_back.iter().enumerate().skip(1) {
                    powers[own] = powers[earlier] * data[starts[variable] + t];
                    sum += weights[own][lane] * powers[own];
                }
                data[origin + t] = sum;
            }
        }
    }
}
