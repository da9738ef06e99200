//! The genetic algorithm of Hu (2014), on packed bits.

use std::hint::select_unpredictable;

use super::layout::Layout;
use crate::search::algorithm::{Convergence, Search, Tolerance};
use crate::search::limits::{check_size, footprint};
use crate::search::objective::Batch;
use crate::search::random::Random;
use crate::search::score::Score;
use crate::{Result, ensure, require_memory};

/// Two parents.
pub const MIN_POPULATION: usize = 2;
/// By default, few enough bits of a string flip that most children keep what crossover gave them.
const FLIPS_PER_STRING: f64 = 0.5;
/// The members, their offspring, and the next generation.
const COPIES: usize = 3;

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

#[derive(Clone)]
pub struct Ga {
    pub(crate) layout: Layout,
    pub(crate) random: Random,
    pub(crate) crossover: f64,
    /// Scales an exponential deviate to the number of bits between two flips.
    pub(crate) gap_scale: f64,
    pub(crate) elites: usize,
    pub(crate) strings: Vec<u64>,
    pub(crate) scores: Vec<Score>,
    /// The next generation, first those that wait for a score.
    pub(crate) children: Vec<u64>,
    pub(crate) child_scores: Vec<Score>,
    /// One for each child that waits: in a tournament, any score can matter.
    pub(crate) cutoffs: Vec<f64>,
    pub(crate) scratch: Scratch,
}

#[derive(Clone, Default)]
pub(crate) struct Scratch {
    offspring: Vec<u64>,
    parents: Vec<[usize; 2]>,
    mask: Vec<u64>,
    ranking: Vec<(Score, usize)>,
}

impl Ga {
    /// The rows of `starts` join the first population as far as it has room.
    pub fn new(settings: &GaSettings, layout: Layout, starts: &[u64], seed: u64) -> Result<Self> {
        let GaSettings { population, crossover, elites, .. } = *settings;
        let mutation = settings.mutation.unwrap_or(FLIPS_PER_STRING / layout.bits() as f64);
        check_size(population, MIN_POPULATION, layout.words())?;
        ensure!(elites < population, "elites must be fewer than the population of {population}");
        ensure!((0.0..=1.0).contains(&mutation), "mutation must be from 0 to 1; got {mutation}");
        ensure!(starts.len().is_multiple_of(layout.words()), "a start has the wrong length");
        require_memory(footprint(population, COPIES, layout.words()))?;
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

    /// Fills the offspring with `pairs` pairs of children of tournament winners.
    fn recombine(&mut self, random: &mut Random, pairs: usize) {
        let (words, scores) = (self.layout.words(), &self.scores[..]);
        let Scratch { offspring, parents, mask, .. } = &mut self.scratch;
        offspring.resize(2 * pairs * words, 0);
        parents.resize(pairs, [0; 2]);
        mask.resize(words, 0);
        for (pair, parents) in offspring.chunks_exact_mut(2 * words).zip(parents) {
            for parent in parents.iter_mut() {
                let mut digits = random.digits();
                let (a, b) = (digits.below(scores.len()), digits.below(scores.len()));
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

    /// Flips each bit of the offspring with the chance of mutation, by jumping from flip to flip.
    fn mutate(&mut self, random: &mut Random) {
        let offspring = &mut self.scratch.offspring[..];
        let bits = 64 * offspring.len();
        let mut position = 0;
        loop {
            // `min` also turns the NaN of no mutation at all into the end.
            position += (random.exponential() * self.gap_scale).min(bits as f64) as i64 as usize;
            let Some(word) = offspring.get_mut(position / 64) else { break };
            *word ^= 1 << (position % 64);
            position += 1;
        }
        for string in offspring.chunks_exact_mut(self.layout.words()) {
            string.iter_mut().zip(self.layout.used()).for_each(|(word, used)| *word &= used);
        }
    }

    /// The elites and the offspring become the children. Copies of a parent keep its score.
    fn replace(&mut self) {
        let (words, population) = (self.layout.words(), self.scores.len());
        let Scratch { offspring, parents, ranking, .. } = &mut self.scratch;
        let string = |index: usize| &self.strings[index * words..][..words];
        let (mut waiting, mut known) = (0, population);
        let mut place = |genes: &[u64], copy_of: Option<usize>| {
            known -= usize::from(copy_of.is_some());
            let row = if copy_of.is_some() { known } else { waiting };
            waiting += usize::from(copy_of.is_none());
            self.children[row * words..][..words].copy_from_slice(genes);
            self.child_scores[row] = self.scores[copy_of.unwrap_or(0)];
        };

        ranking.clear();
        ranking.extend(self.scores.iter().copied().zip(0..));
        keep_lowest(ranking, self.elites);
        for &(_, elite) in ranking.iter() {
            place(string(elite), Some(elite));
        }
        // Children are drawn independently, so to drop the last is to drop some at random.
        for (index, child) in
            offspring.chunks_exact(words).take(population - self.elites).enumerate()
        {
            let is_copied = |&parent: &usize| {
                string(parent).iter().zip(child).fold(0, |bits, (a, b)| bits | (a ^ b)) == 0
            };
            place(child, parents[index / 2].into_iter().find(is_copied));
        }
        self.cutoffs.resize(waiting, f64::INFINITY);
    }
}

/// Leaves the `count` lowest, in order.
fn keep_lowest(ranking: &mut Vec<(Score, usize)>, count: usize) {
    /// Up to this many, passes over the whole list beat a selection.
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
        self.recombine(&mut random, (self.scores.len() - self.elites).div_ceil(2));
        self.mutate(&mut random);
        self.random = random;
        self.replace();
    }

    fn population(&self) -> (Vec<u64>, Vec<Score>) {
        (self.strings.clone(), self.scores.clone())
    }

    /// Mutation can always take a population on, so it never counts as converged.
    fn convergence(&self, _: &Tolerance) -> Convergence {
        Convergence::None
    }

    fn is_consistent(&self, _: bool) -> bool {
        let population = self.scores.len();
        population >= MIN_POPULATION.max(self.cutoffs.len())
            && self.elites < population
            && self.child_scores.len() == population
            && [self.strings.len(), self.children.len()] == [population * self.layout.words(); 2]
            && self.gap_scale >= 0.0
    }

    fn footprint(&self) -> usize {
        footprint(self.scores.len(), COPIES, self.layout.words()) + 2 * self.layout.substrings()
    }
}
