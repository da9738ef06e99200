//! The points of a DE, and the one kernel that makes trials from them.
//!
//! A point stays in its slot for life, so selection moves slot numbers and never genes.

use std::cell::Cell;

use fearless_simd::{f64x4, i64x4, prelude::*, u64x4};

use crate::search::algorithm::{Convergence, Tolerance};
use crate::search::limits::footprint;
use crate::search::objective::Batch;
use crate::search::random::Random;
use crate::search::score::Score;
use crate::search::space::{Space, between};
use crate::vectorized;

/// Genes go in fours, because one random word decides the crossover of four.
const QUAD: usize = 4;
const PROBABILITY_BITS: u64 = 16;

#[derive(Clone, Copy, Default)]
#[repr(align(32))]
pub struct Quad(pub [f64; QUAD]);

impl Quad {
    #[inline(always)]
    fn load<S: Simd>(self, simd: S) -> f64x4<S> {
        f64x4::from_slice(simd, &self.0)
    }
}

#[derive(Clone, Copy, Default)]
pub struct Member {
    pub score: Score,
    pub slot: usize,
}

/// How to make one trial. Its mutant is `base + scale * ((a - b) + (c - d))`, by slot.
#[derive(Clone, Copy, Default)]
pub struct Trial {
    /// Where the trial goes.
    pub slot: usize,
    pub target: Member,
    pub base: usize,
    pub differences: [usize; 4],
    pub scale: f64,
    /// Each gene comes from the mutant with this chance, and so do `run` genes from `first` on.
    pub crossover_rate: Probability,
    pub first: usize,
    pub run: usize,
}

impl Trial {
    /// Every slot that it reads or writes.
    pub fn slots(&self) -> impl Iterator<Item = usize> + use<> {
        [self.slot, self.target.slot, self.base].into_iter().chain(self.differences)
    }
}

/// A probability, in units of 2^-16. One outside `[0, 1]` acts as the nearer end.
#[derive(Clone, Copy, Default)]
pub struct Probability(pub i64);

impl From<f64> for Probability {
    #[inline(always)]
    fn from(probability: f64) -> Self {
        // Adding this leaves the rounded number in the low bits, which is cheaper than a cast.
        const SHIFT: f64 = 1.5 * (1u64 << (52 - PROBABILITY_BITS)) as f64;
        Self((probability + SHIFT).to_bits() as i64 - SHIFT.to_bits() as i64)
    }
}

#[derive(Clone)]
pub struct Pool {
    pub random: Random,
    pub(crate) space: Space,
    /// The ranges of the genes: those of integers are half a step wider, to round fairly.
    pub(crate) ranges: Vec<[Quad; 2]>,
    pub(crate) slots: Vec<Quad>,
    /// The candidates, packed, with room after them for the last quad's padding.
    pub(crate) genes: Vec<f64>,
    pub(crate) cutoffs: Vec<f64>,
}

impl Pool {
    pub fn new(space: Space, slots: usize, seed: u64) -> Self {
        let mut ranges = vec![[Quad::default(); 2]; space.width().div_ceil(QUAD)];
        for (gene, &(low, high)) in space.bounds.iter().enumerate() {
            let is_integer = low < high && space.is_integer(gene);
            let margin = if is_integer { 0.5 } else { 0.0 };
            ranges[gene / QUAD][0].0[gene % QUAD] = low - margin;
            ranges[gene / QUAD][1].0[gene % QUAD] = high + margin;
        }
        let slots = vec![Quad::default(); slots * ranges.len()];
        let (genes, cutoffs) = (Vec::new(), Vec::new());
        Self { random: Random::new(seed), space, ranges, slots, genes, cutoffs }
    }

    /// The numbers in a DE that has `slots` for each member, and a batch.
    pub fn footprint(population: usize, slots: usize, space: &Space) -> usize {
        footprint(population, slots + 1, space.width().next_multiple_of(QUAD))
    }

    /// The number of slots, or `None` if the pool's lists do not fit each other.
    pub(crate) fn checked_slots(&self) -> Option<usize> {
        let is_whole = self.slots.len().is_multiple_of(self.ranges.len())
            && self.genes.len() == self.cutoffs.len() * self.space.width() + QUAD;
        is_whole.then(|| self.slots.len() / self.ranges.len())
    }

    pub fn space(&self) -> &Space {
        &self.space
    }

    pub fn batch(&self) -> Batch<'_, f64> {
        let width = self.space.width();
        Batch { genes: &self.genes[..self.cutoffs.len() * width], width, cutoffs: &self.cutoffs }
    }

    /// Makes a batch of slots `0..count`: the rows of `starts`, and then uniform points.
    pub fn initialise(&mut self, count: usize, starts: &[f64]) {
        let width = self.space.width();
        self.resize_batch(count);
        self.cutoffs.fill(f64::INFINITY);
        for slot in 0..count {
            for gene in 0..width {
                let (low, high) = self.range(gene);
                let start = starts.get(slot * width + gene).filter(|start| !start.is_nan());
                let value = start.map(|start| start.clamp(low, high));
                self.put(slot, slot, gene, value);
            }
        }
        self.space.round(&mut self.genes[..count * width]);
    }

    /// Replaces the batch that `trials` made by `rows`. A gene out of range is redrawn.
    pub fn overwrite(&mut self, trials: &[Trial], rows: &[f64]) {
        let width = self.space.width();
        for (row, (trial, genes)) in trials.iter().zip(rows.chunks_exact(width)).enumerate() {
            for (gene, value) in genes.iter().enumerate() {
                let (low, high) = self.range(gene);
                self.put(row, trial.slot, gene, (low..=high).contains(value).then_some(*value));
            }
        }
        self.space.round(&mut self.genes[..rows.len()]);
    }

    /// Makes a batch of the trials.
    ///
    /// A gene that leaves its range is redrawn. If its step was less than the share `short_step`
    /// of the range, it goes halfway to the bound instead, to close in on an optimum there.
    pub fn breed(&mut self, trials: &[Trial], short_step: f64) {
        self.resize_batch(trials.len());
        // Each case gets a copy of the kernel with less left to decide.
        match (trials.iter().any(|trial| trial.run > 1), self.ranges.len()) {
            (false, 1) => vectorized!(s => self.breed_with(s, trials, short_step, false, 1)),
            (false, n) => vectorized!(s => self.breed_with(s, trials, short_step, false, n)),
            (true, n) => vectorized!(s => self.breed_with(s, trials, short_step, true, n)),
        }
        self.space.round(&mut self.genes[..trials.len() * self.space.width()]);
    }

    #[inline(always)]
    fn breed_with<S: Simd>(
        &mut self,
        simd: S,
        trials: &[Trial],
        short_step: f64,
        has_runs: bool,
        quads: usize,
    ) {
        let width = self.space.width();
        // As cells, the rows to read and the row to write can be cut out, and checked, just once.
        let slots = Cell::from_mut(&mut self.slots[..]).as_slice_of_cells();
        let point = |slot: usize| &slots[slot * quads..][..quads];
        let (ranges, genes) = (&self.ranges[..quads], &mut self.genes[..]);
        // A local copy stays in registers.
        let mut random = self.random.clone();
        let lanes = i64x4::from_slice(simd, &[0, 1, 2, 3]);
        let shifts = lanes.bitcast::<u64x4<S>>() * PROBABILITY_BITS;
        for (row, (trial, cutoff)) in trials.iter().zip(&mut self.cutoffs).enumerate() {
            let Trial { target, differences: [a, b, c, d], scale, first, run, .. } = *trial;
            let (a, b, c, d) = (point(a), point(b), point(c), point(d));
            let (parent, base, child) = (point(target.slot), point(trial.base), point(trial.slot));
            // The padding runs into the next row, which is written later.
            let packed = &mut genes[row * width..].as_chunks_mut::<QUAD>().0[..quads];
            *cutoff = target.score.value();
            let threshold = i64x4::splat(simd, trial.crossover_rate.0);
            let mut past_first = lanes - first as i64;
            for quad in 0..quads {
                let own = parent[quad].get().load(simd);
                let step = (a[quad].get().load(simd) - b[quad].get().load(simd))
                    + (c[quad].get().load(simd) - d[quad].get().load(simd));
                let mutant = base[quad].get().load(simd) + step * scale;

                let draws =
                    (u64x4::splat(simd, random.word()) >> shifts) & ((1 << PROBABILITY_BITS) - 1);
                let is_sure = if has_runs {
                    let wrapped =
                        past_first.simd_lt(0).select(past_first + width as i64, past_first);
                    wrapped.simd_lt(run as i64)
                } else {
                    past_first.simd_eq(0)
                };
                past_first += QUAD as i64;
                let crossed = draws.bitcast::<i64x4<S>>().simd_lt(threshold) | is_sure;
                let mut vector = crossed.select(mutant, own);

                let (low, high) = (ranges[quad][0].load(simd), ranges[quad][1].load(simd));
                let inside = vector.simd_ge(low) & vector.simd_le(high);
                if !inside.all_true() {
                    let bits = [random.word(), random.word(), random.word(), random.word()];
                    let bits = (u64x4::from_slice(simd, &bits) >> 12) | 1f64.to_bits();
                    let share = bits.bitcast::<f64x4<S>>() - 1.0;
                    let redrawn = low * (-share + 1.0) + high * share;
                    let halfway = own * 0.5 + vector.simd_lt(low).select(low, high) * 0.5;
                    let is_short =
                        (vector - own).abs().simd_lt(high * short_step - low * short_step);
                    vector =
                        inside.select(vector, is_short.select(halfway, redrawn).max(low).min(high));
                }
                child[quad].set(Quad(vector.to_array()));
                packed[quad] = vector.to_array();
            }
        }
        self.random = random;
    }

    /// The number of genes in which two points differ.
    pub fn genes_changed(&self, a: usize, b: usize) -> usize {
        let differing = |(a, b): (&Quad, &Quad)| (0..QUAD).filter(|&i| a.0[i] != b.0[i]).count();
        self.point(a).iter().zip(self.point(b)).map(differing).sum()
    }

    pub fn population(&self, members: &[Member]) -> (Vec<f64>, Vec<Score>) {
        let genes = |member: &Member| {
            self.point(member.slot).iter().flat_map(|quad| quad.0).take(self.space.width())
        };
        let mut rows: Vec<f64> = members.iter().flat_map(genes).collect();
        self.space.round(&mut rows);
        (rows, members.iter().map(|member| member.score).collect())
    }

    pub fn convergence(&self, members: &[Member], test: &Tolerance) -> Convergence {
        let (first, others) = (members[0], &members[1..]);
        let centre = self.point(first.slot);
        let is_close = |member: &Member| {
            let point = self.point(member.slot);
            self.space.bounds.iter().enumerate().all(|(gene, (low, high))| {
                let [x, y] = [centre, point].map(|point| point[gene / QUAD].0[gene % QUAD]);
                // A range that is far too wide must not loosen the answer.
                (x - y).abs() <= test.position * (high - low).min(x.abs().max(1.0))
                    || (self.space.is_integer(gene) && x.round() == y.round())
            })
        };
        if others.iter().rev().all(is_close) {
            Convergence::InPosition
        } else if others.iter().rev().all(|member| member.score.is_near(first.score, test.score)) {
            Convergence::InScore
        } else {
            Convergence::None
        }
    }

    fn point(&self, slot: usize) -> &[Quad] {
        &self.slots[slot * self.ranges.len()..][..self.ranges.len()]
    }

    fn range(&self, gene: usize) -> (f64, f64) {
        let [low, high] = &self.ranges[gene / QUAD];
        (low.0[gene % QUAD], high.0[gene % QUAD])
    }

    /// Sets one gene of a candidate to `value`, or else to a uniform draw.
    fn put(&mut self, row: usize, slot: usize, gene: usize, value: Option<f64>) {
        let (low, high) = self.range(gene);
        let value = value.unwrap_or_else(|| between(low, high, self.random.unit()));
        self.slots[slot * self.ranges.len() + gene / QUAD].0[gene % QUAD] = value;
        self.genes[row * self.space.width() + gene] = value;
    }

    fn resize_batch(&mut self, count: usize) {
        self.genes.resize(count * self.space.width() + QUAD, 0.0);
        self.cutoffs.resize(count, 0.0);
    }
}
