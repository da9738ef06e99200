//! The normal equations of weighted least squares, and their damped solution.

use faer::Mat;

use super::cholesky::Cholesky;
use super::vector::dot;

/// A sum of squares that has fallen to this share of itself is rounding.
const CANCELLED: f64 = 1e-14;

/// `J'WJ` and `J'Wr`, where `J` holds the derivatives of a model's output.
///
/// The shared parameters come first. Each group's follow, and touch no other group's samples,
/// as a recording's initial state does; so many groups cost linear time.
#[derive(Clone, Debug)]
pub struct NormalEquations {
    /// By rows, the lower triangle of the products of the shared columns and then the residuals.
    products: Vec<f64>,
    pub shared: usize,
    groups: Vec<Group>,
}

#[derive(Clone, Debug)]
struct Group {
    gram: Mat<f64>,
    /// A row for each of the group's parameters: its products with the columns of `products`.
    cross: Mat<f64>,
}

impl NormalEquations {
    /// `products` is what `add_gram` makes of `shared` columns and then the residuals.
    pub fn new(shared: usize, products: Vec<f64>) -> Self {
        Self { products, shared, groups: Vec::new() }
    }

    pub fn zeros(shared: usize) -> Self {
        Self::new(shared, vec![0.0; (shared + 1) * (shared + 1)])
    }

    /// Adds what `add_gram` made of `count` columns: the shared ones, then those of one new group,
    /// if any, and last the residuals.
    pub fn add(&mut self, products: &[f64], count: usize) {
        let (shared, own) = (self.shared, count - 1 - self.shared);
        let at = |i: usize, j: usize| products[i.max(j) * count + i.min(j)];
        let outer = |i: usize| if i < shared { i } else { count - 1 };
        self.add_each(|i, j| at(outer(i), outer(j)));
        if own > 0 {
            self.groups.push(Group {
                gram: Mat::from_fn(own, own, |i, j| at(shared + i, shared + j)),
                cross: Mat::from_fn(own, shared + 1, |i, j| at(shared + i, outer(j))),
            });
        }
    }

    fn add_each(&mut self, term: impl Fn(usize, usize) -> f64) {
        for (i, row) in self.products.chunks_mut(self.shared + 1).enumerate() {
            row[..=i].iter_mut().enumerate().for_each(|(j, product)| *product += term(i, j));
        }
    }

    fn place(&self, i: usize, j: usize) -> usize {
        i.max(j) * (self.shared + 1) + i.min(j)
    }

    pub fn at(&self, i: usize, j: usize) -> f64 {
        self.products[self.place(i, j)]
    }

    /// `J'Wr` of the shared parameters, which points downhill.
    pub fn gradient(&mut self) -> &mut [f64] {
        &mut self.products[self.shared * (self.shared + 1)..][..self.shared]
    }

    /// The weighted sum of the squared residuals.
    pub fn squares(&self) -> f64 {
        self.at(self.shared, self.shared)
    }

    pub fn diagonal(&self) -> Vec<f64> {
        let own = self.groups.iter().flat_map(|group| group.gram.diagonal().column_vector().iter());
        (0..self.shared).map(|i| self.at(i, i)).chain(own.copied()).collect()
    }

    /// The product of the gradient with a step of all parameters.
    pub fn slope(&self, step: &[f64]) -> f64 {
        let own = self.groups.iter().flat_map(|group| group.cross.col_as_slice(self.shared));
        let gradient = (0..self.shared).map(|j| self.at(self.shared, j)).chain(own.copied());
        gradient.zip(step).map(|(gradient, step)| gradient * step).sum()
    }

    /// Adds a normal prior about zero, with these precisions, to the equations at `params`.
    pub fn add_prior(&mut self, precisions: &[f64], params: &[f64]) {
        for (j, (precision, param)) in precisions.iter().zip(params).enumerate() {
            self.products[j * (self.shared + 2)] += precision;
            self.gradient()[j] -= precision * param;
        }
    }

    /// The equations in other shared parameters, each of which moves these along one of the `axes`.
    pub fn along(&self, axes: &[Vec<f64>]) -> Self {
        let (old, new) = (self.shared, axes.len());
        // The residuals stay as they are.
        let change = Mat::from_fn(old + 1, new + 1, |i, j| match axes.get(j) {
            Some(axis) => axis.get(i).copied().unwrap_or(0.0),
            None => f64::from(i == old),
        });
        let products =
            change.transpose() * Mat::from_fn(old + 1, old + 1, |i, j| self.at(i, j)) * &change;
        let mut along = Self::zeros(new);
        along.add_each(|i, j| products[(i, j)]);
        along.groups = self
            .groups
            .iter()
            .map(|Group { gram, cross }| Group { gram: gram.clone(), cross: cross * &change })
            .collect();
        along
    }

    /// Takes a shared parameter out of the equations, so that its step is zero.
    pub fn hold(&mut self, index: usize) {
        for j in 0..=self.shared {
            let place = self.place(index, j);
            self.products[place] = 0.0;
        }
        self.groups.iter_mut().for_each(|group| group.cross.col_mut(index).fill(0.0));
    }

    /// Takes out shared parameters that will follow the others, each to its own best value.
    pub fn project_out(&mut self, followers: impl Iterator<Item = usize>) {
        let before = self.diagonal();
        for k in followers {
            if self.at(k, k) > CANCELLED * before[k] {
                let length = self.at(k, k).sqrt();
                let column = Vec::from_iter((0..=self.shared).map(|j| self.at(k, j) / length));
                self.add_each(|i, j| -column[i] * column[j]);
            }
            self.hold(k);
        }
        for (j, before) in before.iter().enumerate() {
            self.products[j * (self.shared + 2)] = self.at(j, j).max(CANCELLED * before);
        }
    }

    /// The factor of the shared parameters' `J'WJ`, with `damping` added to its diagonal.
    pub fn factor(&self, damping: &[f64]) -> Option<Cholesky> {
        factor(self.shared, |i, j| self.products[i * (self.shared + 1) + j], damping)
    }

    /// The shared equations once each group has made its best move, and each group's factor.
    /// `damping` may be empty, or has an entry for each parameter.
    pub fn eliminate_groups(&self, damping: &[f64]) -> Option<(Self, Vec<Cholesky>)> {
        let (mut reduced, mut first) = (Self::new(self.shared, self.products.clone()), self.shared);
        let mut factors = Vec::with_capacity(self.groups.len());
        for Group { gram, cross } in &self.groups {
            let own =
                factor(gram.nrows(), |i, j| gram[(i, j)], damping.get(first..).unwrap_or(&[]))?;
            let mut cross = cross.clone();
            own.whiten(cross.as_mut());
            reduced.add_each(|i, j| -dot(cross.col_as_slice(i), cross.col_as_slice(j)));
            first += gram.nrows();
            factors.push(own);
        }
        Some((reduced, factors))
    }

    /// The step of all parameters, with `damping` added to the diagonal, if it is finite.
    pub fn step(&self, damping: &[f64]) -> Option<Vec<f64>> {
        let shared = self.shared;
        if self.groups.is_empty() {
            let gradient = self.products[shared * (shared + 1)..][..shared].to_vec();
            let step = self.factor(damping)?.solve(gradient);
            return step.iter().all(|value| value.is_finite()).then_some(step);
        }
        let (reduced, factors) = self.eliminate_groups(damping)?;
        let mut step = reduced.step(damping)?;
        for (Group { cross, .. }, own) in self.groups.iter().zip(factors) {
            let explained = |i| (0..shared).map(|j| cross[(i, j)] * step[j]).sum::<f64>();
            let left = (0..cross.nrows()).map(|i| cross[(i, shared)] - explained(i)).collect();
            step.extend(own.solve(left));
        }
        step.iter().all(|value| value.is_finite()).then_some(step)
    }
}

fn factor(size: usize, entry: impl Fn(usize, usize) -> f64, damping: &[f64]) -> Option<Cholesky> {
    let added = |j: usize| damping.get(j).copied().unwrap_or(0.0);
    let damped = |i, j| if i == j { entry(j, j) + added(j) } else { entry(i, j) };
    Cholesky::new(size, damped, |j| 2.0 * f64::EPSILON * damped(j, j))
}
