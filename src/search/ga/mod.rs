//! The genetic algorithm of Hu (2014), on packed bits.

mod layout;
mod real;

use std::hint::select_unpredictable;

use serde::{Deserialize, Serialize};

pub use layout::Layout;
pub use real::RealGa;

use super::random::Random;
use super::{Batch, Closeness, Score, Search, Tolerance, check_size};
use crate::{Result, ensure};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GaSettings {
    pub population: usize,
    pub generations: Option<usize>,
    /// The chance that a pair of parents is crossed.
    pub crossover: f64,
    /// The chance that a bit flips. By default, half a bit a string does.
    pub mutation: Option<f64>,
    pub elites: usize,
    /// The widest step between the reals that a substring decodes to. By default it has 20 bits.
    pub precision: Option<f64>,
}

impl Default for GaSettings {
    fn default() -> Self {
        Self {
            population: 50,
            generations: None,
            crossover: 0.9,
            mutation: None,
            elites: 2,
            precision: None,
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Ga {
    layout: Layout,
    random: Random,
    crossover: f64,
    /// Scales an exponential deviate to the number of bits between two flips.
    gap_scale: f64,
    elites: usize,
    strings: Vec<u64>,
    scores: Vec<Score>,
    /// The next generation, first those that wait for a score.
    children: Vec<u64>,
    child_scores: Vec<Score>,
    /// One for each child that waits: in a tournament, any score can matter.
    cutoffs: Vec<f64>,
    #[serde(skip)]
    scratch: Scratch,
}

#[derive(Clone, Default)]
struct Scratch {
    brood: Vec<u64>,
    parents: Vec<[usize; 2]>,
    mask: Vec<u64>,
    ranking: Vec<(Score, usize)>,
}

impl Ga {
    /// The rows of `starts` join the first population as far as it has room.
    pub fn new(settings: &GaSettings, layout: Layout, starts: &[u64], seed: u64) -> Result<Self> {
        let GaSettings { population, crossover, elites, .. } = *settings;
        let mutation = settings.mutation.unwrap_or(0.5 / layout.bits() as f64);
        check_size(population, 2, layout.words())?;
        ensure!(elites < population, "elites must be fewer than the population of {population}");
        ensure!((0.0..=1.0).contains(&mutation), "mutation must be from 0 to 1; got {mutation}");
        ensure!(starts.len().is_multiple_of(layout.words()), "a start has the wrong length");
        let mut random = Random::new(seed);
        let words = starts.iter().copied().chain(std::iter::repeat_with(|| random.word()));
        let masks = layout.used().iter().cycle().take(population * layout.words());
        let children: Vec<u64> = masks.zip(words).map(|(used, word)| used & word).collect();
        Ok(Self {
            layout,
            random,
            crossover,
            gap_scale: 1.0 / libm::log1p(-mutation).abs(),
            elites,
            strings: children.clone(),
            scores: vec![Score::LAST; population],
            children,
            child_scores: vec![Score::LAST; population],
            cutoffs: vec![f64::INFINITY; population],
            scratch: Scratch::default(),
        })
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Fills the brood with `pairs` pairs of children of tournament winners.
    fn mate(&mut self, random: &mut Random, pairs: usize) {
        let (words, scores) = (self.layout.words(), &self.scores[..]);
        let Scratch { brood, parents, mask, .. } = &mut self.scratch;
        brood.resize(2 * pairs * words, 0);
        parents.resize(pairs, [0; 2]);
        mask.resize(words, 0);
        for (pair, parents) in brood.chunks_exact_mut(2 * words).zip(parents) {
            for parent in parents.iter_mut() {
                let mut dice = random.dice();
                let (a, b) = (dice.below(scores.len()), dice.below(scores.len()));
                *parent = select_unpredictable(scores[b] < scores[a], b, a);
            }
            if random.unit() < self.crossover {
                self.layout.cut(random, mask);
            } else {
                mask.fill(0);
            }
            let [mother, father] = parents.map(|parent| &self.strings[parent * words..][..words]);
            let (daughter, son) = pair.split_at_mut(words);
            let (son, mask) = (&mut son[..words], &mask[..words]);
            for word in 0..words {
                let exchanged = (mother[word] ^ father[word]) & mask[word];
                daughter[word] = mother[word] ^ exchanged;
                son[word] = father[word] ^ exchanged;
            }
        }
    }

    /// Flips each bit of the brood with the chance of mutation, by jumping from flip to flip.
    fn mutate(&mut self, random: &mut Random) {
        let brood = &mut self.scratch.brood[..];
        let bits = 64 * brood.len();
        let mut position = 0;
        loop {
            // `min` also turns the NaN of no mutation at all into the end.
            position += (random.exponential() * self.gap_scale).min(bits as f64) as i64 as usize;
            let Some(word) = brood.get_mut(position / 64) else { break };
            *word ^= 1 << (position % 64);
            position += 1;
        }
        for string in brood.chunks_exact_mut(self.layout.words()) {
            string.iter_mut().zip(self.layout.used()).for_each(|(word, used)| *word &= used);
        }
    }

    /// Makes the children of the elites and the brood. Copies of a parent keep its score.
    fn gather(&mut self) {
        let (words, population) = (self.layout.words(), self.scores.len());
        let Scratch { brood, parents, ranking, .. } = &mut self.scratch;
        let string = |index: usize| &self.strings[index * words..][..words];
        let (mut waiting, mut known) = (0, population);
        let mut place = |genes: &[u64], twin: Option<usize>| {
            known -= usize::from(twin.is_some());
            let row = if twin.is_some() { known } else { waiting };
            waiting += usize::from(twin.is_none());
            self.children[row * words..][..words].copy_from_slice(genes);
            self.child_scores[row] = self.scores[twin.unwrap_or(0)];
        };

        ranking.clear();
        ranking.extend(self.scores.iter().copied().zip(0..));
        keep_lowest(ranking, self.elites);
        for &(_, elite) in ranking.iter() {
            place(string(elite), Some(elite));
        }
        // Children are drawn independently, so to drop the last is to drop some at random.
        for (index, child) in brood.chunks_exact(words).take(population - self.elites).enumerate() {
            let is_twin = |&parent: &usize| {
                string(parent).iter().zip(child).fold(0, |bits, (a, b)| bits | (a ^ b)) == 0
            };
            place(child, parents[index / 2].into_iter().find(is_twin));
        }
        self.cutoffs.resize(waiting, f64::INFINITY);
    }
}

/// Leaves the `count` lowest, in order.
fn keep_lowest(ranking: &mut Vec<(Score, usize)>, count: usize) {
    const FEW: usize = 4;
    if count > FEW {
        ranking.select_nth_unstable(count);
        ranking[..count].sort_unstable();
    } else {
        for rank in 0..count {
            let lowest = (rank..ranking.len()).min_by_key(|&index| ranking[index].0);
            ranking.swap(rank, lowest.unwrap_or(rank));
        }
    }
    ranking.truncate(count);
}

impl Search for Ga {
    type Gene = u64;

    fn batch(&self) -> Batch<'_, u64> {
        let width = self.layout.words();
        Batch { genes: &self.children[..self.cutoffs.len() * width], width, cutoffs: &self.cutoffs }
    }

    fn tell(&mut self, scores: &[Score]) -> bool {
        self.child_scores[..scores.len()].copy_from_slice(scores);
        std::mem::swap(&mut self.scores, &mut self.child_scores);
        std::mem::swap(&mut self.strings, &mut self.children);
        true
    }

    fn breed(&mut self) {
        // A local copy stays in registers.
        let mut random = self.random.clone();
        self.mate(&mut random, (self.scores.len() - self.elites).div_ceil(2));
        self.mutate(&mut random);
        self.random = random;
        self.gather();
    }

    fn population(&self) -> (Vec<u64>, Vec<Score>) {
        (self.strings.clone(), self.scores.clone())
    }

    /// Mutation can always take a population on, so it never counts as converged.
    fn closeness(&self, _: &Tolerance) -> Closeness {
        Closeness::Apart
    }
}
