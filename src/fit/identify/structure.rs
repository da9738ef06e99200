//! The models among which `identify` chooses, and the steps from one to the next.

use super::data::Recording;
use crate::fit::evaluate::evaluate;
use crate::model::mlp::{Activation, Mlp};
use crate::model::{Block, Lags, Model, Shape};
use crate::{Result, Runtime};

const MOST_POLES: usize = 8;
const MOST_TAPS: usize = 32;
const MOST_DELAY: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Linear,
    Wiener(Shape),
    Hammerstein(Shape),
    WienerHammerstein(Shape),
    Narx(Shape),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Structure {
    pub family: Family,
    pub lags: Vec<Lags>,
    pub poles: usize,
}

const fn network(hidden: usize) -> Shape {
    Shape::Mlp(Mlp { hidden, activation: Activation::Tanh, output: Activation::Linear })
}

const CUBIC: Shape = Shape::Polynomial { degree: 3 };
const KINKED: Shape = Shape::Piecewise { knots: 5 };
pub const NONLINEAR: [Family; 8] = [
    Family::Wiener(CUBIC),
    Family::Wiener(KINKED),
    Family::Hammerstein(CUBIC),
    Family::Hammerstein(KINKED),
    Family::Narx(Shape::Polynomial { degree: 2 }),
    Family::Narx(CUBIC),
    Family::Narx(network(3)),
    Family::WienerHammerstein(CUBIC),
];

impl Structure {
    pub fn linear(delays: &[usize], taps: usize, poles: usize) -> Self {
        let lags = delays.iter().map(|&delay| Lags { count: taps, delay }).collect();
        Self { family: Family::Linear, lags, poles }
    }

    pub fn model(&self) -> Result<Model> {
        let (lags, poles) = (self.lags.clone(), self.poles);
        let filter = Block::Filter { lags: lags.clone(), poles };
        let blocks = match self.family {
            Family::Linear => vec![filter],
            Family::Wiener(shape) => vec![filter, Block::Static(shape)],
            // A polynomial would join several inputs ahead of their separate lags.
            Family::Hammerstein(_) if lags.len() > 1 => vec![Block::Static(KINKED), filter],
            Family::Hammerstein(shape) => vec![Block::Static(shape), filter],
            Family::WienerHammerstein(shape) => {
                let first = Block::Filter { lags, poles: poles.div_ceil(2) };
                let second =
                    Block::Filter { lags: vec![Lags { count: 2, delay: 0 }], poles: poles / 2 };
                vec![first, Block::Static(shape), second]
            }
            Family::Narx(shape) => vec![Block::Narx { lags, feedback: poles, shape }],
        };
        Model::new(blocks, self.lags.len())
    }

    /// The structures one step away, those that are likelier to help first.
    pub fn neighbours(&self) -> Vec<Self> {
        let mut near = Vec::new();
        for (poles, taps) in [(1, 0), (-1, 0), (1, 1), (-1, -1), (2, 2)] {
            let resized = |lags: &Lags| Lags {
                count: lags.count.saturating_add_signed(taps).max(1),
                ..*lags
            };
            let lags = self.lags.iter().map(resized).collect();
            near.push(Self { lags, poles: self.poles.saturating_add_signed(poles), ..*self });
        }
        for (input, &Lags { count, delay }) in self.lags.iter().enumerate() {
            let leap = (delay / 6).max(2) as isize;
            let mut moves = vec![(1, 0), (-1, 0), (1, -1), (-1, 1), (0, 1), (0, -1)];
            if self.family == Family::Linear {
                moves.extend([
                    (0, leap),
                    (0, -leap),
                    ((count / 2).max(2) as isize, 0),
                    (-(count as isize) / 4, 0),
                ]);
            }
            for (taps, shift) in moves {
                let mut moved = self.clone();
                let count = count.saturating_add_signed(taps).max(1);
                moved.lags[input] = Lags { count, delay: delay.saturating_add_signed(shift) };
                near.push(moved);
            }
        }
        let reshaped =
            |make: fn(Shape) -> Family, shape| resized(shape).into_iter().map(make).collect();
        let families: Vec<Family> = match self.family {
            Family::Linear => Vec::new(),
            Family::Wiener(shape) => reshaped(Family::Wiener, shape),
            Family::Hammerstein(shape) => reshaped(Family::Hammerstein, shape),
            Family::WienerHammerstein(shape) => reshaped(Family::WienerHammerstein, shape),
            Family::Narx(shape) => reshaped(Family::Narx, shape),
        };
        near.splice(2..2, families.into_iter().map(|family| Self { family, ..self.clone() }));
        near.extend(
            [Family::Linear]
                .iter()
                .chain(&NONLINEAR)
                .filter(|_| self.family != Family::Linear)
                .map(|&family| Self { family, ..self.clone() }),
        );
        near.retain(|s| s.poles <= MOST_POLES && s.lags.iter().all(|lags| lags.count <= MOST_TAPS));
        near
    }
}

fn resized(shape: Shape) -> Vec<Shape> {
    match shape {
        Shape::Polynomial { degree } => {
            let degrees =
                [degree - 1, degree + 1, degree + 2].into_iter().filter(|d| (2..=5).contains(d));
            degrees.map(|degree| Shape::Polynomial { degree }).collect()
        }
        Shape::Piecewise { knots } => {
            let counts =
                [knots - 2, knots - 1, knots + 2].into_iter().filter(|k| (3..=11).contains(k));
            counts.map(|knots| Shape::Piecewise { knots }).collect()
        }
        Shape::Mlp(Mlp { hidden, .. }) => [hidden - 1, hidden + 2]
            .into_iter()
            .filter(|h| (1..=9).contains(h))
            .map(network)
            .collect(),
        Shape::Tanh => Vec::new(),
    }
}

/// For each input, the dead time of the first-order lag that best explains the output.
pub fn guess_delays(data: &[Recording], skip: &[bool], runtime: &Runtime) -> Result<Vec<usize>> {
    const POLES: [f64; 6] = [0.0, 0.5, 0.8, 0.93, 0.98, 0.995];
    let longest = data.iter().map(Recording::len).max().unwrap_or(0);
    let delays = 0..=(longest / 5).min(MOST_DELAY);
    let lag =
        Model::new(vec![Block::Filter { lags: vec![Lags { count: 1, delay: 0 }], poles: 1 }], 1)?;
    let inputs = data[0].channels().count();
    let fits = runtime.map(
        (inputs * skip.len() * delays.end()) as f64 * 10.0,
        inputs * POLES.len(),
        |job| {
            // For each delay: the count, and the sums of x, y, x^2, y^2 and x y.
            let mut sums = vec![[0.0; 6]; delays.end() + 1];
            let mut skip = skip;
            for recording in data {
                let own = skip.split_off(..recording.len()).expect("one flag a sample");
                let input = recording
                    .channels()
                    .nth(job / POLES.len())
                    .expect("recordings have the same inputs");
                let mut response = vec![0.0; input.len()];
                evaluate(&lag, &[1.0, -POLES[job % POLES.len()]], input, &mut response, runtime)?;
                for (delay, sums) in sums.iter_mut().enumerate() {
                    runtime.check()?;
                    let samples = recording.output.iter().zip(own).skip(delay).zip(&response);
                    for ((y, _), x) in samples.filter(|((_, skip), _)| !**skip) {
                        let terms = [1.0, *x, *y, x * x, y * y, x * y];
                        *sums = std::array::from_fn(|i| sums[i] + terms[i]);
                    }
                }
            }
            let explained = |[n, x, y, xx, yy, xy]: [f64; 6]| {
                (n * xy - x * y).powi(2) / ((n * xx - x * x) * (n * yy - y * y))
            };
            // A periodic input repeats its best delay, so a later one has to be clearly better.
            let better = |best: (f64, usize), (delay, share): (usize, f64)| {
                let margin = if delay > best.1 + 1 { 1.05 } else { 1.0 };
                if share > best.0 * margin { (share, delay) } else { best }
            };
            Ok(sums.into_iter().map(explained).enumerate().fold((0.0, 0), better))
        },
    )?;
    let best = |fits: &[(f64, usize)]| {
        fits.iter().max_by(|a, b| a.0.total_cmp(&b.0)).map_or(0, |fit| fit.1)
    };
    Ok(fits.chunks(POLES.len()).map(best).collect())
}
