//! The points of a DE, and the one kernel that makes trials from them.
//!
//! A point stays in its slot for life, so selection moves slot numbers and never genes.

use fearless_simd::{f64x4, i64x4, prelude::*, u64x4};
use serde::{Deserialize, Serialize};

use crate::search::random::Random;
use crate::search::space::between;
use crate::search::{Batch, Closeness, Score, Space, Tolerance};
use crate::vectorized;

/// Genes go in fours, because one random word decides the crossover of four.
const QUAD: usize = 4;
const CHANCE_BITS: u64 = 16;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[repr(align(32))]
struct Quad([f64; QUAD]);

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Member {
    pub score: Score,
    pub slot: usize,
}

/// How to make one trial. Its mutant is `base + scale * ((a - b) + (c - d))`, by slot.
pub struct Recipe {
    pub slot: usize,
    pub target: Member,
    pub base: usize,
    pub differences: [usize; 4],
    pub scale: f64,
    /// Each gene comes from the mutant with this chance, and so do `run` genes from `first` on.
    pub chance: f64,
    pub first: usize,
    pub run: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Pool {
    pub random: Random,
    space: Space,
    /// The ranges of the genes: those of integers are half a step wider, to round fairly.
    ranges: Vec<[Quad; 2]>,
    slots: Vec<Quad>,
    /// The candidates, packed, with room after them for the last quad's padding.
    genes: Vec<f64>,
    cutoffs: Vec<f64>,
}

impl Pool {
    pub fn new(space: Space, slots: usize, seed: u64) -> Self {
        let mut ranges = vec![[Quad::default(); 2]; space.width().div_ceil(QUAD)];
        for (gene, &(low, high)) in space.bounds.iter().enumerate() {
            let is_integer = low < high && space.integers.binary_search(&gene).is_ok();
            let margin = if is_integer { 0.5 } else { 0.0 };
            ranges[gene / QUAD][0].0[gene % QUAD] = low - margin;
            ranges[gene / QUAD][1].0[gene % QUAD] = high + margin;
        }
        let slots = vec![Quad::default(); slots * ranges.len()];
        let (genes, cutoffs) = (Vec::new(), Vec::new());
        Self { random: Random::new(seed), space, ranges, slots, genes, cutoffs }
    }

    pub fn space(&self) -> &Space {
        &self.space
    }

    pub fn batch(&self) -> Batch<'_, f64> {
        let width = self.space.width();
        Batch { genes: &self.genes[..self.cutoffs.len() * width], width, cutoffs: &self.cutoffs }
    }

    /// Makes a batch of slots `0..count`: the rows of `starts`, and then uniform points.
    pub fn scatter(&mut self, count: usize, starts: &[f64]) {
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

    /// Replaces the batch, which lies in `slots`, by `trials`. A gene out of range is redrawn.
    pub fn overwrite(&mut self, slots: &[usize], trials: &[f64]) {
        let width = self.space.width();
        for (row, (&slot, trial)) in slots.iter().zip(trials.chunks_exact(width)).enumerate() {
            for (gene, value) in trial.iter().enumerate() {
                let (low, high) = self.range(gene);
                self.put(row, slot, gene, (low..=high).contains(value).then_some(*value));
            }
        }
        self.space.round(&mut self.genes[..trials.len()]);
    }

    /// Makes a batch of `count` trials, each by `recipe(random, row)`.
    ///
    /// A gene that leaves its range is redrawn. If its step was less than the share `short_step`
    /// of the range, it goes halfway to the bound instead, to close in on an optimum there.
    #[inline(always)]
    pub fn breed(
        &mut self,
        count: usize,
        short_step: f64,
        mut recipe: impl FnMut(&mut Random, usize) -> Recipe,
    ) {
        self.resize_batch(count);
        vectorized!(simd => self.breed_with(simd, short_step, &mut recipe));
        self.space.round(&mut self.genes[..count * self.space.width()]);
    }

    #[inline(always)]
    fn breed_with<S: Simd>(
        &mut self,
        simd: S,
        short_step: f64,
        recipe: &mut impl FnMut(&mut Random, usize) -> Recipe,
    ) {
        let (width, quads) = (self.space.width(), self.ranges.len());
        let (slots, ranges, genes) = (&mut self.slots[..], &self.ranges[..], &mut self.genes[..]);
        // A local copy stays in registers.
        let mut random = self.random.clone();
        let shifts = u64x4::from_slice(simd, &[0, 1, 2, 3].map(|lane| lane * CHANCE_BITS));
        for (row, cutoff) in self.cutoffs.iter_mut().enumerate() {
            let Recipe { slot, target, base, differences: [a, b, c, d], scale, chance, first, run } =
                recipe(&mut random, row);
            *cutoff = target.score.value();
            let threshold = i64x4::splat(simd, (chance * (1 << CHANCE_BITS) as f64) as i64);
            // Each gene's distance from `first`, which wraps around the end.
            let mut ahead = i64x4::from_slice(simd, &[0, 1, 2, 3]) - first as i64;
            for (quad, [low, high]) in ranges.iter().enumerate() {
                let from = |slot: usize| &slots[slot * quads + quad].0;
                let own = f64x4::from_slice(simd, from(target.slot));
                let step = (f64x4::from_slice(simd, from(a)) - f64x4::from_slice(simd, from(b)))
                    + (f64x4::from_slice(simd, from(c)) - f64x4::from_slice(simd, from(d)));
                let mutant = f64x4::from_slice(simd, from(base)) + step * scale;

                let draws =
                    (u64x4::splat(simd, random.word()) >> shifts) & ((1 << CHANCE_BITS) - 1);
                let distance = ahead.simd_lt(0).select(ahead + width as i64, ahead);
                let crossed =
                    draws.bitcast::<i64x4<S>>().simd_lt(threshold) | distance.simd_lt(run as i64);
                let mut trial = crossed.select(mutant, own);
                ahead += QUAD as i64;

                let (lows, highs) =
                    (f64x4::from_slice(simd, &low.0), f64x4::from_slice(simd, &high.0));
                let inside = trial.simd_ge(lows) & trial.simd_le(highs);
                if !inside.all_true() {
                    let bits = u64x4::from_slice(
                        simd,
                        &[random.word(), random.word(), random.word(), random.word()],
                    );
                    let share = ((bits >> 12) | 1f64.to_bits()).bitcast::<f64x4<S>>() - 1.0;
                    let redrawn = (lows * (-share + 1.0) + highs * share).max(lows).min(highs);
                    let bound = trial.simd_lt(lows).select(lows, highs);
                    let halfway = (own * 0.5 + bound * 0.5).max(lows).min(highs);
                    let is_short =
                        (trial - own).abs().simd_lt(highs * short_step - lows * short_step);
                    trial = inside.select(trial, is_short.select(halfway, redrawn));
                }
                trial.store_slice(&mut slots[slot * quads + quad].0);
                // The padding runs into the next row, which is written later.
                trial.store_slice(&mut genes[row * width + quad * QUAD..][..QUAD]);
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

    pub fn closeness(&self, members: &[Member], test: &Tolerance) -> Closeness {
        let (first, others) = (members[0], &members[1..]);
        let centre = self.point(first.slot);
        let is_close = |member: &Member| {
            let point = self.point(member.slot);
            self.space.bounds.iter().enumerate().all(|(gene, (low, high))| {
                let (x, y) =
                    (centre[gene / QUAD].0[gene % QUAD], point[gene / QUAD].0[gene % QUAD]);
                // A range that is far too wide must not loosen the answer.
                (x - y).abs() <= test.place * (high - low).min(x.abs().max(1.0))
            })
        };
        if others.iter().rev().all(is_close) {
            Closeness::Gathered
        } else if others.iter().rev().all(|member| member.score.is_near(first.score, test.score)) {
            Closeness::Level
        } else {
            Closeness::Apart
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
