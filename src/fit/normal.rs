//! The normal equations of a Gauss-Newton step, their damped solution, and covariances.

use nalgebra::{DMatrix, DVector};

/// `J'WJ` and `J'Wr`, where `J` holds the derivatives of the model's output.
///
/// The shared parameters come first. Each group's follow, and touch no other group's samples,
/// as a recording's initial state does; so many groups cost linear time.
#[derive(Clone, Debug)]
pub struct Normal {
    pub gram: DMatrix<f64>,
    pub gradient: DVector<f64>,
    pub groups: Vec<Group>,
}

#[derive(Clone, Debug)]
pub struct Group {
    pub gram: DMatrix<f64>,
    /// A row for each of the group's parameters, and a column for each shared one.
    pub cross: DMatrix<f64>,
    pub gradient: DVector<f64>,
}

impl Normal {
    pub fn zeros(shared: usize) -> Self {
        Self {
            gram: DMatrix::zeros(shared, shared),
            gradient: DVector::zeros(shared),
            groups: vec![],
        }
    }

    /// Adds the lower triangle that `add_gram` made of `count` columns: the shared parameters'
    /// derivatives, then those of one new group, if any, and last the residuals.
    pub fn add(&mut self, products: &[f64], count: usize) {
        let at = |i: usize, j: usize| products[i.max(j) * count + i.min(j)];
        let (shared, last) = (self.gradient.len(), count - 1);
        self.gram += DMatrix::from_fn(shared, shared, at);
        self.gradient += DVector::from_fn(shared, |i, _| at(last, i));
        let own = last - shared;
        if own > 0 {
            self.groups.push(Group {
                gram: DMatrix::from_fn(own, own, |i, j| at(shared + i, shared + j)),
                cross: DMatrix::from_fn(own, shared, |i, j| at(shared + i, j)),
                gradient: DVector::from_fn(own, |i, _| at(last, shared + i)),
            });
        }
    }

    pub fn diagonal(&self) -> Vec<f64> {
        let grams = std::iter::once(&self.gram).chain(self.groups.iter().map(|group| &group.gram));
        grams.flat_map(|gram| (0..gram.nrows()).map(|i| gram[(i, i)])).collect()
    }

    pub fn full_gradient(&self) -> impl Iterator<Item = f64> {
        self.gradient.iter().chain(self.groups.iter().flat_map(|group| &group.gradient)).copied()
    }

    /// Takes a shared parameter out of the equations, so that its step is zero.
    pub fn hold(&mut self, index: usize) {
        self.gram.row_mut(index).fill(0.0);
        self.gram.column_mut(index).fill(0.0);
        self.gradient[index] = 0.0;
        self.groups.iter_mut().for_each(|group| group.cross.column_mut(index).fill(0.0));
    }

    /// The shared equations once each group has made its best move, and for each group the
    /// matrix that gives its step: the last column, less the others times the shared step.
    fn eliminate(&self, ridge: &[f64]) -> Option<(Normal, Vec<DMatrix<f64>>)> {
        let shared = self.gradient.len();
        let (mut gram, mut gradient) = (self.gram.clone(), self.gradient.clone());
        let mut solutions = Vec::with_capacity(self.groups.len());
        let mut first = shared;
        for group in &self.groups {
            let mut solution = group.cross.clone().insert_column(shared, 0.0);
            solution.set_column(shared, &group.gradient);
            with_ridge(group.gram.clone(), &ridge[first..]).cholesky()?.solve_mut(&mut solution);
            gram.gemm_tr(-1.0, &group.cross, &solution.columns(0, shared), 1.0);
            gradient.gemv_tr(-1.0, &group.cross, &solution.column(shared), 1.0);
            first += group.gradient.len();
            solutions.push(solution);
        }
        Some((Normal { gram, gradient, groups: vec![] }, solutions))
    }

    /// The step with `ridge` added to the diagonal, or `None` if that is too little damping.
    pub fn step(&self, ridge: &[f64]) -> Option<Vec<f64>> {
        let (reduced, solutions) = self.eliminate(ridge)?;
        let shared = with_ridge(reduced.gram, ridge).cholesky()?.solve(&reduced.gradient);
        let mut step = shared.as_slice().to_vec();
        for solution in solutions {
            let count = shared.len();
            step.extend((solution.column(count) - solution.columns(0, count) * &shared).iter());
        }
        step.iter().all(|value| value.is_finite()).then_some(step)
    }

    /// `J'WJ` of the shared parameters, less what the groups' own can explain.
    pub fn shared_gram(&self) -> Option<DMatrix<f64>> {
        let ridge: Vec<f64> = self.diagonal().iter().map(|d| d * 1e-12).collect();
        Some(self.eliminate(&ridge)?.0.gram)
    }

    /// The covariance of the shared parameters for noise of unit variance.
    ///
    /// Each of `constraints` is a combination of parameters that a rule holds fixed, to remove
    /// a redundancy. A parameter that the data still leaves open gets an infinite variance.
    pub fn covariance(&self, constraints: &[Vec<f64>]) -> DMatrix<f64> {
        let count = self.gradient.len();
        let unknown = || DMatrix::from_diagonal_element(count, count, f64::INFINITY);
        let Some(gram) = self.shared_gram() else { return unknown() };
        let units = self.gram.diagonal().map(|d| if d > 0.0 { 1.0 / d.sqrt() } else { 1.0 });
        let in_units = |m: &DMatrix<f64>| m.component_mul(&(&units * units.transpose()));
        let gram = in_units(&gram);
        let mut pinned = gram.clone();
        for constraint in constraints {
            let direction =
                DVector::from_column_slice(constraint).component_mul(&units).normalize();
            pinned.ger(1.0, &direction, &direction, 1.0);
        }
        if count == 0 || !pinned.iter().all(|value| value.is_finite()) {
            return unknown();
        }
        let Some(eigen) = pinned.try_symmetric_eigen(f64::EPSILON, 100 * count) else {
            return unknown();
        };
        let floor = eigen.eigenvalues.max() * 4.0 * f64::EPSILON * (count as f64).sqrt();
        let inverses = eigen.eigenvalues.map(|value| if value > floor { 1.0 / value } else { 0.0 });
        let vectors = &eigen.eigenvectors;
        let mut inverse = vectors * DMatrix::from_diagonal(&inverses) * vectors.transpose();
        // Conditioning on each constraint takes back the variance that pinning it lent.
        for constraint in constraints {
            let direction = DVector::from_column_slice(constraint).component_mul(&units);
            let response = &inverse * &direction;
            let variance = response.dot(&direction);
            if variance > 0.0 {
                inverse.ger(-1.0 / variance, &response, &response, 1.0);
            }
        }
        let mut covariance = in_units(&inverse);
        for i in 0..count {
            let open = (0..count).any(|k| inverses[k] == 0.0 && vectors[(i, k)].abs() > 1e-4);
            covariance[(i, i)] = if open { f64::INFINITY } else { covariance[(i, i)].max(0.0) };
        }
        covariance
    }
}

fn with_ridge(mut gram: DMatrix<f64>, ridge: &[f64]) -> DMatrix<f64> {
    for i in 0..gram.nrows() {
        // A parameter with no effect has an empty row, and any pivot leaves it where it is.
        gram[(i, i)] = if gram[(i, i)] == 0.0 { 1.0 } else { gram[(i, i)] + ridge[i] };
    }
    gram
}
