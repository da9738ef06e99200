//! The covariance of a fit under uneven, tied or correlated noise: a sandwich, on orthonormal
//! columns so that a polynomial in years loses no digits.

use faer::{Mat, Side};

use crate::cost::PseudoHuber;
use crate::data::{median_magnitude, thinned};
use crate::linalg::{
    Basis, Columns, NormalEquations, add_scaled, dot, multiply, product, sum_over_panels,
};
use crate::noise::{autocovariances, autoregression, coloured};
use crate::{Result, Runtime};

/// At this leverage a row's own residual and the model of the noise count alike. A few rows that
/// decide a parameter cannot also tell its variance.
const TRUSTED_LEVERAGE: f64 = 0.3;
/// Estimated weights add this many times its leverage to the variance that a row brings.
const WEIGHTS_DOUBT: f64 = 2.0;
const MAX_LEVERAGE: f64 = 0.99;
/// A fit takes up the slow part of coloured noise. It is put back in this many rounds.
const COLOUR_ROUNDS: usize = 3;
/// With fewer parameters for each row than this, it takes up too little to hide the colour.
const NEGLIGIBLE: f64 = 0.01;
/// In units of this, standardised residuals are well above what passes for rounding.
const RESOLUTION: f64 = 1e-6;

/// A model's derivatives, each row times its gain, and mixed to be orthonormal under `weights`.
pub struct Design {
    pub basis: Basis,
    /// One for each axis of the basis, and then a spare.
    pub columns: Columns,
    pub weights: Vec<f64>,
    /// The sum of the squares of each row.
    squares: Vec<f64>,
}

/// What a sandwich needs to know of the rows.
pub struct Rows<'a> {
    /// The residuals times their gains.
    pub errors: &'a [f64],
    /// What the model of the noise expects of their sizes. Empty if they are all alike.
    pub deviations: &'a [f64],
    /// The rows that each one stands for. Empty if that is 1.
    pub copies: &'a [f64],
    /// Whether those are draws that happen to tie, and not one draw that a fit can bend to.
    pub are_independent: bool,
    /// The order along which neighbours may correlate. Empty if none may.
    pub order: &'a [u32],
    /// If all but the constant were fitted by ranks.
    pub by_ranks: Option<RankInfluence>,
}

/// Each row's score and the density of the residuals there, both up to a factor, and their tau.
pub struct RankInfluence {
    pub scores: Vec<f64>,
    pub densities: Vec<f64>,
    pub tau: f64,
}

pub struct Spread {
    /// Changes of the parameters, whose outer products sum to their covariance over `scale^2`.
    pub directions: Vec<Vec<f64>>,
    pub scale: f64,
    /// The deviation of the errors, and the correlation of neighbours if they show one.
    pub deviation: f64,
    pub correlation: f64,
}

impl Design {
    /// `basis` is that of `columns` under `weights` times the squares of any `gains`.
    pub fn new(
        columns: &Columns,
        basis: Basis,
        gains: &[f64],
        weights: Vec<f64>,
        runtime: &Runtime,
    ) -> Result<Self> {
        let columns = columns.mixed(&basis.axes, gains, runtime)?;
        let mut squares = vec![0.0; columns.rows];
        for k in 0..basis.axes.len() {
            runtime.check()?;
            squares.iter_mut().zip(columns.column(k)).for_each(|(sum, cell)| *sum += cell * cell);
        }
        Ok(Self { basis, columns, weights, squares })
    }

    /// The variances of [`Residuals`](crate::noise::Residuals).
    pub fn variances(&self) -> Vec<f64> {
        let of =
            |(&square, &weight): (&f64, &f64)| if weight > 0.0 { -square * weight } else { square };
        self.squares.iter().zip(&self.weights).map(of).collect()
    }

    /// The change of the parameters for these `shares` of the axes.
    pub fn change(&self, shares: &[f64], params: usize) -> Vec<f64> {
        let mut change = vec![0.0; params];
        self.basis
            .axes
            .iter()
            .zip(shares)
            .for_each(|(axis, &by)| add_scaled(&mut change, by, axis));
        change
    }

    /// For a fit of `params` parameters that minimised `loss`, or a cost much like it.
    pub fn sandwich(
        &self,
        params: usize,
        loss: PseudoHuber,
        rows: &Rows,
        runtime: &Runtime,
    ) -> Result<Spread> {
        let copies = |row: usize| rows.copies.get(row).copied().unwrap_or(1.0);
        let regular = (0..self.weights.len()).filter(|&row| self.weights[row] > 0.0);
        let leverage = |row: usize| {
            (self.squares[row] * self.weights[row]
                / if rows.are_independent { copies(row) } else { 1.0 })
            .min(MAX_LEVERAGE)
        };
        let mut pulls = vec![0.0; self.weights.len()];
        regular
            .clone()
            .for_each(|row| pulls[row] = rows.errors[row] / (1.0 - leverage(row)).sqrt());
        let say = Vec::from_iter((0..pulls.len()).map(|row| match self.weights[row] > 0.0 {
            true => copies(row) * (1.0 - leverage(row)),
            false => 0.0,
        }));
        runtime.check()?;
        let total: f64 = say.iter().sum();
        let mean_square = |values: &[f64]| dot(&product(values, values), &say) / total;
        let relative = Vec::from_iter(rows.deviations.iter().map(|size| size.recip()));
        let typical = median_magnitude(thinned(rows.deviations));
        let deviation = mean_square(&product(&pulls, &relative)).sqrt()
            * if typical > 0.0 { typical } else { 1.0 };
        // Each row's pull and its slope, over their means; and those means.
        let influence = |mut pulls: Vec<f64>| {
            let mut slopes = loss.weights_of(&pulls);
            multiply(&mut pulls, &slopes);
            slopes.iter_mut().for_each(|weight| *weight = weight.powi(3));
            let (pull, slope) = (mean_square(&pulls).sqrt(), dot(&slopes, &say) / total);
            pulls.iter_mut().for_each(|own| *own /= pull.max(f64::MIN_POSITIVE));
            slopes.iter_mut().for_each(|own| *own /= slope);
            (pulls, slopes, pull / slope)
        };
        runtime.check()?;
        let (mut pulls, mut slopes, mut scale) = influence(pulls);
        runtime.check()?;
        let mut constant = 1.0;
        if let Some(RankInfluence { scores, densities, tau }) = &rows.by_ranks {
            // The mean is of the scores as they are, so a row of high leverage counts for more.
            let (score, density) = (mean_square(scores).sqrt(), dot(densities, &say) / total);
            let studentised =
                |(row, own): (usize, &f64)| own / score / (1.0 - leverage(row)).sqrt();
            pulls = scores.iter().enumerate().map(studentised).collect();
            slopes = densities.iter().map(|own| own / density).collect();
            (scale, constant) = (*tau, if *tau > 0.0 { scale / tau } else { 1.0 });
        }
        runtime.check()?;
        let (expected_pulls, expected_slopes, _) = influence(rows.deviations.to_vec());
        runtime.check()?;

        let (mut bread, mut filling) =
            (self.weights.clone(), product(&self.weights, &self.weights));
        for row in regular {
            let own = TRUSTED_LEVERAGE / (TRUSTED_LEVERAGE + leverage(row));
            let blend = |seen: f64, expected: f64| expected + own * (seen - expected);
            let expected = |values: &[f64]| values.get(row).copied().unwrap_or(1.0);
            bread[row] *= blend(slopes[row], expected(&expected_slopes));
            filling[row] *=
                blend(pulls[row].powi(2), expected(&expected_pulls).powi(2)) / copies(row);
            if !rows.deviations.is_empty() {
                filling[row] *= 1.0 + WEIGHTS_DOUBT * leverage(row);
            }
        }
        let count = self.basis.axes.len();
        let bread = self.columns.gram(count, &bread, runtime)?;
        let white = self.columns.gram(count, &filling, runtime)?;
        let (filling, gain, correlation) = self.colour(white, &filling, &pulls, rows, runtime)?;
        let mut shares =
            root(&bread, &filling).unwrap_or_else(|| Mat::identity(count, count)) * gain;
        shares.row_iter_mut().take(1).for_each(|mut row| row *= constant);
        let direction = |k| runtime.check().map(|()| self.change(shares.col_as_slice(k), params));
        let directions = (0..count).map(direction).collect::<Result<_>>()?;
        Ok(Spread { directions, scale, deviation: gain * deviation, correlation })
    }

    /// The filling under the colour that the `pulls` show; by how much the noise is then larger
    /// than they are; and its first correlation.
    fn colour(
        &self,
        white: NormalEquations,
        filling: &[f64],
        pulls: &[f64],
        rows: &Rows,
        runtime: &Runtime,
    ) -> Result<(NormalEquations, f64, f64)> {
        let along = |values: &[f64]| Vec::from_iter(rows.order.iter().map(|&t| values[t as usize]));
        let (count, roots) =
            (white.shared, Vec::from_iter(along(filling).iter().map(|w| w.sqrt())));
        runtime.check()?;
        let samples = roots.iter().filter(|&&root| root > 0.0).count() as f64;
        let seen = autocovariances(&along(pulls), &roots, RESOLUTION, runtime)?;
        let trace = |normal: &NormalEquations| normal.diagonal().iter().sum::<f64>();
        // The share of the variance that the fit took up: from each lag alike, if the columns are
        // smooth. Studentising has put back that of white noise, at lag zero.
        let own = (count as f64 / samples).min(0.5);
        let smoothness = |k: usize| {
            let column = product(&along(self.columns.column(k)), &roots);
            dot(&column, column.get(1..).unwrap_or(&[])) / (trace(&white) * samples / count as f64)
        };
        let mut taken =
            if own > NEGLIGIBLE { (0..count).map(smoothness).sum::<f64>().max(0.0) } else { 0.0 };
        let mut found = None;
        for _ in 0..COLOUR_ROUNDS {
            let restored = seen.iter().map(|covariance| covariance + taken * seen[0]);
            let reflections = autoregression(&Vec::from_iter(restored), samples);
            let Some(&first) = reflections.first().filter(|&&first| first < 0.0) else { break };
            let filter = |k: usize| {
                let column = product(&along(self.columns.column(k)), &roots);
                Ok(coloured(column.into_iter(), &reflections))
            };
            let filtered = runtime.map(5.0 * samples * count as f64, count, filter)?;
            let ones = vec![1.0; filtered.first().map_or(0, Vec::len)];
            let normal = sum_over_panels(count, 0, &ones, count as f64, runtime, |rows, panel| {
                for (k, column) in filtered.iter().enumerate() {
                    panel.column_mut(k)[..rows.len()].copy_from_slice(&column[rows.clone()]);
                }
            })?;
            let share = (own * trace(&normal) / trace(&white)).clamp(own, 0.75);
            taken = (share - own) / (1.0 - share);
            found = Some((normal, (1.0 + taken).sqrt(), -first));
            if taken < 0.1 * (1.0 + first) {
                break;
            }
        }
        Ok(found.unwrap_or((white, 1.0, 0.0)))
    }
}

/// A matrix whose columns' outer products sum to `bread^-1 filling bread^-1`.
fn root(bread: &NormalEquations, filling: &NormalEquations) -> Option<Mat<f64>> {
    use faer::linalg::solvers::Solve;

    let factor = |normal: &NormalEquations| {
        Mat::from_fn(normal.shared, normal.shared, |i, j| normal.at(i, j)).llt(Side::Lower).ok()
    };
    Some(factor(bread)?.solve(factor(filling)?.L())).filter(|root| root.is_all_finite())
}

/// The standard errors for the `directions` of a [`Spread`], and the correlations by rows. They
/// are kept apart, since a covariance can leave the range of a float.
pub fn errors_and_correlations(
    directions: &[Vec<f64>],
    params: usize,
    runtime: &Runtime,
) -> Result<(Vec<f64>, Vec<f64>)> {
    let (mut stderr, mut loadings) = (Vec::new(), Vec::new());
    for j in 0..params {
        let length = directions.iter().fold(0.0, |length, each| libm::hypot(length, each[j]));
        let share = |each: &Vec<f64>| each[j] / length.max(f64::MIN_POSITIVE);
        loadings.push(Vec::from_iter(directions.iter().map(share)));
        stderr.push(length);
    }
    let mut correlations = Vec::new();
    for a in &loadings {
        runtime.check()?;
        correlations.extend(loadings.iter().map(|b| dot(a, b).clamp(-1.0, 1.0)));
    }
    Ok((stderr, correlations))
}
