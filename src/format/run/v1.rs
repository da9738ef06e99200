//! Version 1 of a saved run, in postcard's wire format, which stores positions and no names.
//!
//! Never add, remove, retype or reorder anything here.

use serde::{Deserialize, Serialize};

use super::list::List;

/// The four words of xoshiro256++.
pub type Generator = [u64; 4];
/// A value or a violation, as an integer of the same order.
pub type Score = i64;

#[derive(Serialize, Deserialize)]
pub struct Saved {
    pub run: AnyRun,
    pub sign: f64,
}

#[derive(Serialize, Deserialize)]
pub enum AnyRun {
    Reals(Box<Run<RealSearch, f64>>),
    Bits(Box<Run<Ga, u64>>),
}

#[derive(Serialize, Deserialize)]
pub struct Run<Search, Gene> {
    pub search: Search,
    pub stop: Stop,
    pub told: List<Score>,
    pub next: Next,
    pub best: List<Gene>,
    pub best_score: Score,
    pub history: List<(Score, usize)>,
    pub tried: usize,
    pub infeasible: usize,
    pub recorded: usize,
    pub stagnant: usize,
    pub plateau: usize,
    pub idle: usize,
    pub converged: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Stop {
    pub max_evals: Option<usize>,
    pub tolerance: Option<f64>,
    pub level: Option<(f64, usize)>,
    pub deviation: Option<(f64, f64)>,
    pub target: Option<f64>,
    pub patience: Option<usize>,
    pub generations: Option<usize>,
    pub reports_progress: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Next {
    Nothing,
    Breed,
    Restart,
}

#[derive(Serialize, Deserialize)]
pub enum RealSearch {
    Adaptive(AdaptiveDe),
    Classic(ClassicDe),
    Ga(RealGa),
}

#[derive(Serialize, Deserialize)]
pub struct AdaptiveDe {
    pub pool: Pool,
    pub newest: List<Member>,
    pub oldest: usize,
    pub top: List<Member>,
    pub archive: List<usize>,
    pub trials: List<Trial>,
    pub shade_trials: usize,
    pub holders: List<u8>,
    pub vacant: List<usize>,
    pub success_rate: f64,
    pub rates: [f64; 5],
    pub scales: [f64; 5],
    pub next_memory: usize,
    pub first_size: usize,
    pub budget: Option<usize>,
    pub spent: usize,
}

#[derive(Serialize, Deserialize)]
pub struct ClassicDe {
    pub mutant: Mutant,
    pub crossover: Crossover,
    pub mutation: (f64, f64),
    pub recombination: f64,
    pub immediate: bool,
    pub pool: Pool,
    pub members: List<Member>,
    pub trials: List<Trial>,
    pub best: usize,
    pub turn: usize,
    pub scale: f64,
}

#[derive(Serialize, Deserialize)]
pub enum Mutant {
    Rand1,
    Rand2,
    Best1,
    Best2,
    CurrentToBest1,
    RandToBest1,
}

#[derive(Serialize, Deserialize)]
pub enum Crossover {
    Binomial,
    Exponential,
}

#[derive(Serialize, Deserialize)]
pub struct Pool {
    pub generator: Generator,
    pub space: Space,
    /// Follows from `space`, and is not read.
    pub ranges: List<[[f64; 4]; 2]>,
    /// Each point is padded to a multiple of four genes.
    pub slots: List<[f64; 4]>,
    /// The batch, and four numbers of padding.
    pub genes: List<f64>,
    pub cutoffs: List<f64>,
}

#[derive(Serialize, Deserialize)]
pub struct Space {
    pub bounds: List<(f64, f64)>,
    pub integers: List<usize>,
}

#[derive(Serialize, Deserialize)]
pub struct Member {
    pub score: Score,
    pub slot: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Trial {
    pub slot: usize,
    pub target: Member,
    pub base: usize,
    pub differences: [usize; 4],
    pub scale: f64,
    /// In units of 2^-16.
    pub crossover_rate: i64,
    pub first: usize,
    pub run: usize,
}

#[derive(Serialize, Deserialize)]
pub struct RealGa {
    pub ga: Ga,
    pub space: Space,
    /// Each start's string and its reals.
    pub starts: List<(List<u64>, List<f64>)>,
    pub reals: List<f64>,
}

#[derive(Serialize, Deserialize)]
pub struct Ga {
    /// The first bit and the length of each.
    pub substrings: List<(usize, usize)>,
    /// Follows from `substrings`, and is not read.
    pub used: List<u64>,
    pub generator: Generator,
    pub crossover: f64,
    pub gap_scale: f64,
    pub elites: usize,
    pub strings: List<u64>,
    pub scores: List<Score>,
    pub children: List<u64>,
    pub child_scores: List<Score>,
    pub cutoffs: List<f64>,
}
