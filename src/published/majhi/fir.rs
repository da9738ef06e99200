//! The cost of FIR candidates on one record that has every measurement.

use super::planes::Planes;
use super::scoring::{nanos_per_error, score_rows};
use crate::cost::Cost;
use crate::cost::wilcoxon::{SCREENED, Scorer};
use crate::model::convolution::{OVERHANG, Regressors, STRETCH, TILE, combine, nanos_per_output};
use crate::model::kernel::Tap;
use crate::search::{Batch, Objective};
use crate::simd::{Buffer, LANES};
use crate::{Result, Runtime};

/// With more taps than this, it takes too many planes to wrap a population.
const MAX_TAPS_FOR_PLANES: usize = 12;
/// With this many taps, the planes let few losers through.
const MAX_TAPS_FOR_CLOSE_PLANES: usize = 5;
/// Past this length, the making of a plane would keep Ctrl-C waiting.
const LONGEST_FOR_PLANES: usize = 1 << 22;
/// A batch adds at most one plane for this many candidates.
const CANDIDATES_PER_PLANE: usize = 16;
/// Past this length, a tile's errors would spill out of the caches.
const LONGEST_FOR_TILES: usize = 1 << 17;

pub struct FirObjective<'a> {
    record: Record<'a>,
    planes: Option<Planes>,
    workers: Vec<Worker>,
    open: Open,
}

/// The errors are a weighted sum of these columns: minus a tap for each lag, and one for the output.
struct Record<'a> {
    regressors: Regressors,
    columns: usize,
    len: usize,
    cost: &'static dyn Cost,
    runtime: &'a Runtime<'a>,
}

/// The candidates of a batch that no plane has ruled out.
#[derive(Default)]
struct Open {
    places: Vec<usize>,
    weights: Vec<f64>,
    cutoffs: Vec<f64>,
    scores: Vec<f64>,
}

struct Worker {
    scorer: Scorer,
    errors: Buffer,
    ranked: Buffer,
}

impl<'a> FirObjective<'a> {
    /// `inputs` holds one input after another.
    pub fn new(
        taps: &[Tap],
        inputs: &[f64],
        output: &[f64],
        cost: &'static dyn Cost,
        runtime: &'a Runtime,
    ) -> Self {
        let len = output.len();
        let columns = [taps, &[Tap { signal: inputs.len() / len, lag: 0 }]].concat();
        let mut regressors = Regressors::default();
        regressors.load(
            &columns,
            |signal| inputs.chunks(len).nth(signal).unwrap_or(output),
            0..len,
        );
        let planes = (cost.is_wilcoxon_norm()
            && taps.len() <= MAX_TAPS_FOR_PLANES
            && len <= LONGEST_FOR_PLANES)
            .then(|| Planes::new(regressors.columns(len)));
        let record = Record { regressors, columns: columns.len(), len, cost, runtime };
        Self { record, planes, workers: Vec::new(), open: Open::default() }
    }

    /// The candidates in one thread's turn: eight if they are sorted side by side.
    fn group(&self) -> usize {
        let Record { cost, len, columns, .. } = self.record;
        // Behind close planes most candidates win, and a histogram would settle few.
        let screens = SCREENED.contains(&len) && columns > MAX_TAPS_FOR_CLOSE_PLANES + 1;
        if cost.is_wilcoxon_norm() && Scorer::suits_lanes(len) && !screens {
            LANES
        } else if (self.planes.is_none() || len < STRETCH) && len <= LONGEST_FOR_TILES {
            TILE
        } else {
            1
        }
    }

    fn keep_open(&mut self, batch: Batch<f64>) {
        let Open { places, weights, cutoffs, scores } = &mut self.open;
        places.clear();
        places.extend(0..batch.cutoffs.len());
        if let Some(planes) = &self.planes {
            planes.rule_out(batch, places);
        }
        weights.resize(places.len() * self.record.columns, 1.0);
        for (weights, &place) in weights.chunks_exact_mut(self.record.columns).zip(&*places) {
            let taps = &batch.genes[place * batch.width..][..batch.width];
            weights.iter_mut().zip(taps).for_each(|(weight, tap)| *weight = -tap);
        }
        cutoffs.clear();
        cutoffs.extend(places.iter().map(|&place| batch.cutoffs[place]));
        scores.resize(places.len(), 0.0);
    }

    fn score_open(&mut self) -> Result<()> {
        let (group, record, open) = (self.group(), &self.record, &mut self.open);
        let nanos = open.scores.len() as f64 * record.nanos_per_candidate();
        let candidates =
            open.weights.chunks(group * record.columns).zip(open.cutoffs.chunks(group));
        record.runtime.for_each_with(
            nanos,
            candidates.zip(open.scores.chunks_mut(group)),
            &mut self.workers,
            || record.worker(group),
            |worker, ((weights, cutoffs), scores)| {
                let errors = &mut worker.errors[..scores.len() * record.stride()];
                record.write_errors(weights, errors)?;
                if group == LANES {
                    worker.scorer.score_side_by_side(errors, scores);
                    return Ok(());
                }
                score_rows(record.cost, &mut worker.scorer, errors, cutoffs, scores, record.runtime)
            },
        )
    }

    /// Adds planes where the old ones failed: at clear losers that they let through.
    fn add_planes(&mut self, most: usize) -> Result<()> {
        let (group, record, open) = (self.group(), &self.record, &self.open);
        let Some(planes) = &mut self.planes else { return Ok(()) };
        let outcomes =
            open.scores.iter().zip(&open.cutoffs).zip(open.weights.chunks(record.columns));
        let is_clear = |score, cutoff, weights: &[f64]| {
            score > cutoff + planes.margin(&weights[..record.columns - 1])
        };
        let losers = outcomes
            .filter(|&((&score, &cutoff), weights)| is_clear(score, cutoff, weights))
            .take(most);
        let mut found: Vec<_> = losers
            .map(|((score, _), weights)| {
                (weights, score.is_infinite(), [0.0; MAX_TAPS_FOR_PLANES + 1])
            })
            .collect();
        record.runtime.for_each_with(
            2.0 * found.len() as f64 * record.nanos_per_candidate(),
            found.iter_mut(),
            &mut self.workers,
            || record.worker(group),
            |Worker { scorer, errors, ranked }, (weights, binned_out, plane)| {
                if ranked.is_empty() {
                    *ranked = Buffer::zeros(record.len.next_multiple_of(OVERHANG));
                }
                record.write_errors(weights, &mut errors[..record.stride()])?;
                scorer.arrange_scores(
                    &mut errors[..record.len],
                    *binned_out,
                    ranked,
                    record.runtime,
                )?;
                record.regressors.correlate(ranked, plane);
                Ok(())
            },
        )?;
        found.iter().for_each(|(.., plane)| planes.add(&plane[..record.columns]));
        Ok(())
    }
}

impl Record<'_> {
    /// Rows of errors start on cache lines, and short ones end where the kernel's steps do.
    fn stride(&self) -> usize {
        self.len.next_multiple_of(2 * LANES)
    }

    fn nanos_per_candidate(&self) -> f64 {
        self.len as f64 * (nanos_per_output(self.columns) + nanos_per_error(self.cost, self.len))
    }

    fn worker(&self, group: usize) -> Worker {
        let errors = Buffer::zeros(group * self.stride());
        Worker { scorer: Scorer::new(self.len), errors, ranked: Buffer::default() }
    }

    /// Writes a row of `errors` for each row of `weights`.
    fn write_errors(&self, weights: &[f64], errors: &mut [f64]) -> Result<()> {
        let stride = self.stride();
        for (weights, errors) in
            weights.chunks(TILE * self.columns).zip(errors.chunks_mut(TILE * stride))
        {
            let count = errors.len().min(TILE * stride) / stride;
            for start in (0..stride).step_by(STRETCH) {
                if start > 0 && start.is_multiple_of(8 * STRETCH) {
                    self.runtime.check()?;
                }
                let mut rows = errors
                    .chunks_mut(stride)
                    .map(|row| &mut row[start..stride.min(start + STRETCH)]);
                let mut rows: [_; TILE] = std::array::from_fn(|_| rows.next().unwrap_or_default());
                combine(self.regressors.points(), start, weights, &mut rows[..count]);
            }
        }
        Ok(())
    }
}

impl Objective<f64> for FirObjective<'_> {
    fn score(&mut self, batch: Batch<f64>, scores: &mut [f64]) -> Result<()> {
        self.keep_open(batch);
        self.score_open()?;
        scores.fill(f64::INFINITY);
        self.open
            .places
            .iter()
            .zip(&self.open.scores)
            .for_each(|(&place, &score)| scores[place] = score);
        self.add_planes(scores.len().div_ceil(CANDIDATES_PER_PLANE))
    }
}
