//! The models among which `identify` chooses, and the steps from one to the next.

use super::tuning::{GUESS_POLES, LATER_DELAY, MAX_DELAY, MAX_POLES, MAX_TAPS};
use crate::data::Recording;
use crate::linalg::dot;
use crate::model::blocks::{Fir, Lags, Mlp, Narx, Oe, Piecewise, Polynomial};
use crate::model::{Block, Model, evaluate};
use crate::{Result, Runtime};

/// Where the nonlinearity stands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Wiener,
    Hammerstein,
    WienerHammerstein,
    Narx,
}

/// A nonlinearity, by its degree, knots or nodes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Polynomial(usize),
    Piecewise(usize),
    Network(usize),
}

const CUBIC: Shape = Shape::Polynomial(3);
const KINKED: Shape = Shape::Piecewise(5);
pub const NONLINEAR: [(Family, Shape); 8] = [
    (Family::Wiener, CUBIC),
    (Family::Wiener, KINKED),
    (Family::Hammerstein, CUBIC),
    (Family::Hammerstein, KINKED),
    (Family::Narx, Shape::Polynomial(2)),
    (Family::Narx, CUBIC),
    (Family::Narx, Shape::Network(3)),
    (Family::WienerHammerstein, CUBIC),
];

impl Shape {
    fn block(self) -> Block {
        match self {
            Self::Polynomial(degree) => Block::Polynomial(Polynomial { degree }),
            Self::Piecewise(knots) => Block::Piecewise(Piecewise { knots }),
            Self::Network(hidden) => Block::Mlp(Mlp::tanh(hidden)),
        }
    }

    fn resized(self) -> Vec<Self> {
        let (make, sizes, allowed): (fn(usize) -> Self, _, _) = match self {
            Self::Polynomial(n) => (Self::Polynomial, vec![n - 1, n + 1, n + 2], 2..=5),
            Self::Piecewise(n) => (Self::Piecewise, vec![n - 2, n - 1, n + 2], 3..=11),
            Self::Network(n) => (Self::Network, vec![n - 1, n + 2], 1..=9),
        };
        sizes.into_iter().filter(|size| allowed.contains(size)).map(make).collect()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Structure {
    pub nonlinearity: Option<(Family, Shape)>,
    /// For each input.
    pub taps: Vec<usize>,
    pub delays: Vec<usize>,
    pub poles: usize,
}

impl Structure {
    pub fn linear(delays: &[usize], taps: usize, poles: usize) -> Self {
        Self { nonlinearity: None, taps: vec![taps; delays.len()], delays: delays.to_vec(), poles }
    }

    pub fn family(&self) -> Option<Family> {
        self.nonlinearity.map(|(family, _)| family)
    }

    pub fn model(&self) -> Result<Model> {
        let [nb, delay] = [&self.taps, &self.delays].map(|each| each.iter().copied().collect());
        let (lags, poles) = (Lags { nb, delay }, self.poles);
        let filter = |lags: Lags, nf| match nf {
            0 => Block::Fir(Fir { taps: lags.nb, delay: lags.delay }),
            _ => Block::Oe(Oe { lags, nf }),
        };
        let blocks = match self.nonlinearity {
            None => vec![filter(lags, poles)],
            Some((Family::Wiener, shape)) => vec![filter(lags, poles), shape.block()],
            // A polynomial would join several inputs ahead of their separate lags.
            Some((Family::Hammerstein, shape)) => {
                vec![if self.taps.len() > 1 { KINKED } else { shape }.block(), filter(lags, poles)]
            }
            Some((Family::WienerHammerstein, shape)) => {
                vec![
                    filter(lags, poles.div_ceil(2)),
                    shape.block(),
                    filter(Lags::new(2, 0), poles / 2),
                ]
            }
            Some((Family::Narx, shape)) => {
                vec![Block::Narx(Narx { na: poles, lags, f: shape.block().into() })]
            }
        };
        Model::new(blocks, self.taps.len())
    }

    /// The structures one step away, those that are likelier to help first.
    pub fn neighbours(&self) -> Vec<Self> {
        let mut near = Vec::new();
        for (poles, more) in [(1, 0), (-1, 0), (1, 1), (-1, -1), (2, 2)] {
            let taps =
                self.taps.iter().map(|taps| taps.saturating_add_signed(more).max(1)).collect();
            near.push(Self {
                taps,
                poles: self.poles.saturating_add_signed(poles),
                ..self.clone()
            });
        }
        for (input, (&taps, &delay)) in self.taps.iter().zip(&self.delays).enumerate() {
            let (leap, count) = ((delay / 6).max(2) as isize, taps as isize);
            let mut moves = vec![(1, 0), (-1, 0), (1, -1), (-1, 1), (0, 1), (0, -1)];
            if self.nonlinearity.is_none() {
                moves.extend([(0, leap), (0, -leap), ((count / 2).max(2), 0), (-count / 4, 0)]);
            }
            for (more, shift) in moves {
                let mut moved = self.clone();
                moved.taps[input] = taps.saturating_add_signed(more).max(1);
                moved.delays[input] = delay.saturating_add_signed(shift);
                near.push(moved);
            }
        }
        if let Some((family, shape)) = self.nonlinearity {
            let with = |nonlinearity| Self { nonlinearity, ..self.clone() };
            near.splice(2..2, shape.resized().into_iter().map(|shape| with(Some((family, shape)))));
            near.extend([None].into_iter().chain(NONLINEAR.map(Some)).map(with));
        }
        near.retain(|each| {
            each.poles <= MAX_POLES && each.taps.iter().all(|&taps| taps <= MAX_TAPS)
        });
        near
    }
}

/// For each input, the dead time of the first-order lag that best explains the output. A plant
/// that `is_steady` at first has had no input before the record.
pub fn guess_delays(
    data: &[Recording],
    weights: &[f64],
    is_steady: bool,
    runtime: &Runtime,
) -> Result<Vec<usize>> {
    let latest = data.iter().fold(0, |latest, each| (each.len / 3).min(MAX_DELAY).max(latest));
    let (lag, inputs) = (Structure::linear(&[0], 1, 1).model()?, data[0].each_input().len());
    let nanos = (inputs * weights.len() * latest) as f64 * 3.0;
    let fits = runtime.map(nanos, inputs * GUESS_POLES.len(), |job| {
        // For each delay: the count, and the sums of x, x^2, y, x y and y^2.
        let (mut sums, mut weights) = (vec![[0.0; 6]; latest + 1], weights);
        for recording in data {
            let w: &[f64] = weights.split_off(..recording.len).expect("one weight a sample");
            let input =
                &recording.inputs[job / GUESS_POLES.len() * recording.len..][..recording.len];
            let mut x = vec![0.0; recording.len];
            evaluate(&lag, &[1.0, -GUESS_POLES[job % GUESS_POLES.len()]], input, &mut x, runtime)?;
            let y = Vec::from_iter(
                recording.outputs.iter().zip(w).map(|(&y, &w)| if w > 0.0 { y } else { 0.0 }),
            );
            let xx = Vec::from_iter(x.iter().map(|x| x * x));
            for (delay, sums) in sums.iter_mut().enumerate().take(recording.len) {
                runtime.check()?;
                let first = if is_steady { 0 } else { delay };
                let ([n, sum, squares], w, y) = (
                    [(w, w), (w, &y[..]), (&y[..], &y[..])]
                        .map(|(a, b)| dot(&a[first..], &b[first..])),
                    &w[delay..],
                    &y[delay..],
                );
                let terms = [n, dot(w, &x), dot(w, &xx), sum, dot(y, &x), squares];
                *sums = std::array::from_fn(|i| sums[i] + terms[i]);
            }
        }
        let explained = |[n, x, xx, y, xy, yy]: [f64; 6]| {
            (n * xy - x * y).powi(2) / ((n * xx - x * x) * (n * yy - y * y))
        };
        let better = |best: (f64, usize), (delay, share): (usize, f64)| {
            let margin = if delay > best.1 + 1 && !is_steady { LATER_DELAY } else { 1.0 };
            if share > best.0 * margin { (share, delay) } else { best }
        };
        Ok(sums.into_iter().map(explained).enumerate().fold((0.0, 0), better))
    })?;
    let best = |fits: &[(f64, usize)]| {
        fits.iter().max_by(|a, b| a.0.total_cmp(&b.0)).map_or(0, |fit| fit.1)
    };
    Ok(fits.chunks(GUESS_POLES.len()).map(best).collect())
}
